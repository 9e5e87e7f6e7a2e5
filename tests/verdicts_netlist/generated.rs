//! Random Verilog with resets, handshakes and late stages. None that unmasks is `secure`, and its twin is.

use fastrand::Rng;

use crate::common::{MODELS, Sandbox, for_each_seed};
use crate::design::{SECRET, fixed};

/// What lets the second share through to the first.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Flaw {
    Always,
    InOneRound,
    AfterTimer,
    RegisterWithoutReset,
    FixedWithoutValue,
    Undriven,
    X,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Reset {
    Synchronous,
    AsynchronousLow,
    InitialValues,
}

#[derive(Debug)]
struct Plan {
    width: usize,
    reset: Reset,
    reset_name: &'static str,
    reset_cycles: u64,
    /// How long `valid` waits for `ready`.
    wait: u64,
    rounds: u64,
    refreshes: bool,
    /// `done` is 1 whenever the design is not busy, and not only after its work.
    done_when_idle: bool,
    stages: u64,
    timer: u64,
    holds_secret: bool,
    flaw: Flaw,
}

impl Plan {
    fn random(rng: &mut Rng) -> Self {
        use Flaw::*;
        let flaws = [Always, InOneRound, AfterTimer, RegisterWithoutReset, FixedWithoutValue, Undriven, X];
        Self {
            width: rng.usize(1..=3),
            reset: rng.choice([Reset::Synchronous, Reset::AsynchronousLow, Reset::InitialValues]).unwrap(),
            reset_name: rng.choice(["rst", "sys_reset", "clear", "boot"]).unwrap(),
            reset_cycles: rng.u64(1..=3),
            wait: rng.u64(..4),
            rounds: rng.u64(1..=24),
            refreshes: rng.bool(),
            done_when_idle: rng.bool(),
            stages: rng.u64(..10),
            timer: rng.u64(1..200),
            holds_secret: rng.bool(),
            flaw: rng.choice(flaws).unwrap(),
        }
    }

    fn verilog(&self, is_flawed: bool) -> String {
        let Self { reset_name: reset, wait, rounds, stages, timer, .. } = self;
        let top = self.width - 1;
        let (edge, in_reset, start) = match self.reset {
            Reset::Synchronous => (String::new(), reset.to_string(), ""),
            Reset::AsynchronousLow => (format!(" or negedge {reset}"), format!("!{reset}"), ""),
            Reset::InitialValues => (String::new(), "1'b0".to_owned(), " = 0"),
        };
        let open = match (self.flaw, is_flawed) {
            (Flaw::RegisterWithoutReset, true) => "reg open; always @(posedge clk) open <= open;".into(),
            (Flaw::RegisterWithoutReset, false) => "reg open = 0; always @(posedge clk) open <= open;".into(),
            (Flaw::FixedWithoutValue, _) => "wire open = debug;".into(),
            (_, false) => "wire open = 0;".into(),
            (Flaw::Undriven, _) => "wire open;".into(),
            (Flaw::X, _) => "reg open; always @* if (debug) open = 0; else open = 1'bx;".into(),
            _ => String::from("wire open = 1;"),
        };
        let moment = match self.flaw {
            Flaw::InOneRound => format!("busy && round == {}", timer % rounds),
            Flaw::AfterTimer => format!("idle == {timer}"),
            _ => "finished".into(),
        };
        let next = |share: &str| match (self.refreshes, top) {
            (true, _) => format!("{share} ^ r"),
            (false, 0) => format!("~{share}"),
            (false, _) => format!("{{{share}[0], {share}[{top}:1]}}"),
        };
        let (next0, next1, done) =
            (next("s0"), next("s1"), if self.done_when_idle { "!busy" } else { "finished" });
        let stage = |n| {
            format!(
                "reg [{top}:0] p{n}, q{n}; always @(posedge clk) begin p{n} <= p{0}; q{n} <= q{0}; end\n",
                n - 1
            )
        };
        let pipeline: String = (1..=*stages).map(stage).collect();
        format!(
            "module m(input clk, {reset}, valid, debug, input [{top}:0] a0, a1, r, output done, output reg [{top}:0] y0, y1);
             reg busy{start}, finished{start}; reg [1:0] waited{start}; reg [4:0] round{start}; reg [7:0] idle{start};
             reg [{top}:0] s0, s1, p0, q0;
             wire ready = waited == {wait}, take = valid && ready && !busy && !finished;
             assign done = {done};
             always @(posedge clk{edge})
               if ({in_reset}) begin busy <= 0; finished <= 0; waited <= 0; round <= 0; idle <= 0; end
               else if (take) busy <= 1;
               else if (busy) begin round <= round + 1; if (round == {rounds} - 1) begin busy <= 0; finished <= 1; end end
               else if (finished) begin if (idle != 255) idle <= idle + 1; end
               else if (valid) waited <= waited + 1;
             always @(posedge clk) begin
               if (take) begin s0 <= a0; s1 <= a1; end else if (busy) begin s0 <= {next0}; s1 <= {next1}; end
               p0 <= {moment} ? s0 : 0;
               q0 <= {moment} ? s1 : 0;
             end
             {pipeline}{open}
             always @(posedge clk) begin y0 <= p{stages} ^ (open ? q{stages} : 0); y1 <= q{stages}; end
             endmodule"
        )
    }

    /// A careless policy may end too soon, or never release the reset.
    fn policy(&self, rng: &mut Rng, is_flawed: bool) -> String {
        let is_careless = is_flawed && rng.bool();
        let (first, taken) = (self.reset_cycles, self.reset_cycles + self.wait);
        let tail = self.stages + 4 + if self.flaw == Flaw::AfterTimer { self.timer } else { 0 };
        let (from, extra, cycles) = match is_careless {
            true => (0, rng.u64(..=tail), rng.u64(1..=taken + self.rounds + tail)),
            false => (taken + 1, tail, taken + self.rounds + tail + 1),
        };
        let end = match rng.usize(..3) {
            0 => String::new(),
            1 => format!("cycles = {cycles}"),
            _ => format!("cycles = 300\nuntil = {{ at = 'done', from = {from}, extra = {extra} }}"),
        };
        let is_high_at_first = (self.reset != Reset::AsynchronousLow) != (is_careless && rng.usize(..4) == 0);
        let high = if is_high_at_first { format!("0, {}", first - 1) } else { format!("{first}, 'end'") };
        let debug = if is_flawed && self.flaw == Flaw::FixedWithoutValue { "" } else { "value = 0" };
        let secret = if self.holds_secret { String::new() } else { format!("cycles = [{first}, {taken}]") };
        format!(
            "[netlist]\n{end}\n{SECRET}{secret}\n[[mask]]\nat = 'r'\nfresh = true\n[[fixed]]\nat = 'debug'\n{debug}\n{}{}",
            fixed(self.reset_name, 1, &high),
            fixed("valid", 1, &format!("{first}, {taken}"))
        )
    }
}

#[test]
fn no_design_that_unmasks_is_secure_and_each_twin_is() {
    let (mut pairs, mut leaks) = (0, 0);
    for_each_seed(12, |rng| {
        let (plan, sandbox) = (Plan::random(rng), Sandbox::new());
        let (name, model) = (rng.choice(["d.v", "d.sv"]).unwrap(), rng.choice(MODELS).unwrap());
        for is_flawed in [true, false] {
            let (verilog, policy) = (plan.verilog(is_flawed), plan.policy(rng, is_flawed));
            sandbox.write(name, &verilog);
            sandbox.write("d.aleak.toml", &policy);
            let report = sandbox.verify(&format!("{name} --model {model} --jobs 1")).report();
            assert!((report.verdict() == "secure") != is_flawed, "{plan:?}\n{verilog}\n{policy}\n{report}");
            leaks += usize::from(report.verdict() == "leak");
        }
        pairs += 1;
    });
    println!(
        "{pairs} designs that unmask, of which {leaks} leak and the rest are unknown; all twins are secure"
    );
}
