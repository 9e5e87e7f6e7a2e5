//! A verdict covers every value of the bits that nobody gave.

use fastrand::Rng;

use crate::common::{Bit, MODELS, Module, Sandbox, for_each_seed};
use crate::design::{SECRET, design, expect, fixed, gated};

#[test]
fn a_fixed_label_without_a_value_has_every_value() {
    let sandbox = design(&gated("dbg,", "", "dbg"), "cycles = 10", &format!("{SECRET}[[fixed]]\nat = 'dbg'"));
    for seed in 0..4 {
        sandbox.verify(&format!("d.v --seed {seed}")).report().assert_verdict("leak");
    }
    expect("secure", &gated("dbg,", "", "dbg"), "cycles = 10", &(fixed("dbg", 0, "0, 'end'") + SECRET));
}

#[test]
fn a_register_without_a_reset_has_every_value_until_it_is_given_one() {
    let verilog = gated("", "reg dbg; always @(posedge clk) dbg <= dbg;", "dbg");
    expect("leak", &verilog, "cycles = 6", SECRET).assert_mentions("findings", "dbg@start");
    for (initial, verdict) in [("0", "secure"), ("{ dbg = 0 }", "secure"), ("{ dbg = 1, '*' = 0 }", "leak")] {
        expect(verdict, &verilog, &format!("initial = {initial}"), SECRET);
    }
    expect("secure", &verilog.replace("reg dbg;", "reg dbg = 0;"), "", SECRET);
    design(&verilog, "initial = { a0 = 0 }", SECRET)
        .verify("d.v")
        .assert_refused(&["d.aleak.toml:2", "only a register"]);
    let memory = "reg ram [0:1]; always @(posedge clk) ram[0] <= 0;";
    expect("leak", &gated("", memory, "ram[1]"), "", SECRET);
}

#[test]
fn an_x_reads_the_same_however_it_is_written() {
    let labels = fixed("en", 0, "0, 'end'") + SECRET;
    for body in [
        "wire v;",
        "reg v;",
        "wire v = 1'bx;",
        "wire v = en ? 1'b0 : 1'bz;",
        "wire v = en ? 1'b0 : 1'bx;",
        "reg v; always @* if (en) v = 0; else v = 1'bx;",
        "reg v; always @* begin v = 1'bx; if (en) v = 0; end",
        "reg v; always @* case ({en, en}) 3: v = 0; 2: v = en; default: v = 1'bx; endcase",
        "wire [2:0] w = 0; wire v = w[{!en, !en}];",
        "reg rom [0:2]; initial rom[0] = 0; wire v = rom[{!en, en}];",
    ] {
        expect("leak", &gated("en,", body, "v"), "", &labels);
    }
}

#[test]
fn a_multiplexer_with_an_x_stays() {
    let verilog = "module top(input clk, en, a0, a1, r, output reg q); reg m, t;
                   always @* if (en) m = r; else m = 1'bx;
                   always @(posedge clk) begin t <= a0 ^ m; q <= t ^ a1; end endmodule";
    for (enable, verdict) in [(0, "leak"), (1, "secure")] {
        let labels =
            format!("{}{SECRET}cycles = [0, 0]\n[[mask]]\nat = 'r'", fixed("en", enable, "0, 'end'"));
        let labels =
            labels.replace("['a0', 'a1']\ncycles = [0, 0]", "['a0', { at = 'a1', cycles = [1, 'end'] }]");
        design(verilog, "cycles = 3", &labels).verify("d.v --model value").report().assert_verdict(verdict);
    }
}

#[test]
fn a_held_public_is_an_assumption() {
    let verilog = gated("p,", "", "0 & p");
    expect("secure", &verilog, "", &format!("{SECRET}[[public]]\nat = 'p'"))
        .assert_mentions("assumptions", "`p`");
    let fresh = expect("secure", &verilog, "", &format!("{SECRET}[[public]]\nat = 'p'\nfresh = true"));
    assert!(!fresh.json["assumptions"].to_string().contains("`p`"));
}

const REGISTERS: usize = 3;

/// Gates over two shares, a mask, a fixed pulse and registers without a start value.
fn random_netlist(rng: &mut Rng) -> String {
    let mut module = Module::default();
    let (clock, state) = (module.input("clk", 1), module.nets(REGISTERS));
    module.name("state", &state);
    let mut nets: Vec<Bit> =
        ["a0", "a1", "r", "pulse"].into_iter().flat_map(|name| module.input(name, 1)).collect();
    module.output("shares", &nets[..2]);
    nets.extend(state.iter().chain(&[nets[3], Bit::Constant(false)]));
    for _ in 0..rng.usize(2..=6) {
        let (kind, pins) =
            rng.choice([("$_AND_", 2), ("$_OR_", 2), ("$_XOR_", 2), ("$_MUX_", 3), ("$_NOT_", 1)]).unwrap();
        let inputs: Vec<Bit> = (0..pins).map(|_| nets[rng.usize(..nets.len())]).collect();
        nets.push(module.gate(kind, &inputs));
    }
    let next: Vec<Bit> = (0..REGISTERS).map(|_| nets[rng.usize(2..nets.len())]).collect();
    let parameters = [("WIDTH", REGISTERS), ("CLK_POLARITY", 1)];
    module.cell("$dff", &parameters, &[("CLK", &clock), ("D", &next)], ("Q", &state));
    module.to_json()
}

#[test]
fn what_is_secure_without_start_values_is_secure_with_each() {
    let mut depends_on_the_start = 0;
    for_each_seed(60, |rng| {
        let (sandbox, model) = (Sandbox::new(), rng.choice(MODELS).unwrap());
        sandbox.write("d.json", random_netlist(rng));
        let [secret, mask, pulse] =
            [(); 3].map(|()| rng.u64(..3)).map(|first| format!("{first}, {}", first + rng.u64(..3)));
        let labels = format!(
            "{SECRET}cycles = [{secret}]\n[[mask]]\nat = 'r'\ncycles = [{mask}]\n{}",
            fixed("pulse", 1, &pulse)
        );
        let leaks = |initial: &str| {
            sandbox
                .write("d.aleak.toml", format!("[netlist]\ncycles = 5\ncheck = [0, 4]\n{initial}\n{labels}"));
            sandbox.verify(&format!("d.json --model {model} --jobs 1")).report().leaking_cycles()
        };
        let all = leaks("");
        let each: Vec<_> =
            (0..1 << REGISTERS).map(|start| leaks(&format!("initial = {{ state = {start} }}"))).collect();
        assert!(each.iter().flatten().all(|cycle| all.contains(cycle)), "{all:?} lacks some of {each:?}");
        assert!(all.is_empty() || each.iter().any(|cycles| !cycles.is_empty()), "no start value leaks");
        depends_on_the_start += usize::from(each.iter().any(|cycles| *cycles != each[0]));
    });
    assert!(depends_on_the_start > 0);
}

#[test]
fn a_select_that_nobody_gave_holds_glitches_back_at_each_of_its_values() {
    let verilog = |width: usize, select: &str| {
        format!(
            "module m(input clk, pin, a0, a1, output y); reg [{width}:1] mode; always @(posedge clk) mode <= mode;
             assign y = {select} ? a0 : a1; endmodule"
        )
    };
    let labels = format!("{SECRET}[[fixed]]\nat = 'pin'");
    expect("secure", &verilog(2, "^mode ^ pin"), "", &labels);
    expect("unknown", &verilog(9, "^mode"), "", &labels).assert_mentions("findings", "mode[9:1]@start");
    expect("leak", &verilog(2, "(&mode && pin ? a0 : 1'b0)"), "", &labels);
}
