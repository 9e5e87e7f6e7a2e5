//! Labels that follow a handshake, and shares on several ports.

use crate::common::{Outcome, Sandbox};
use crate::vhdl::HEADER;

/// Takes a word in every third cycle, from cycle 3 on: first a command, then data, which it gives back. The command 1
/// has it unmask the data, and 2 lets the data delay it. It is also ready in its reset, where it takes nothing.
const SINK: &str = "
entity d is port (clk, rst, valid : in std_logic; data : in std_logic_vector(7 downto 0);
  ready, done : out std_logic; y : out std_logic_vector(7 downto 0); bare : out std_logic_vector(3 downto 0)); end;
architecture rtl of d is
  signal phase : natural range 0 to 2;
  signal has_command : std_logic;
  signal command : std_logic_vector(1 downto 0);
begin
  ready <= '1' when rst = '1' or phase = 2 else '0';
  process (clk) begin
    if rising_edge(clk) then
      done <= '0';
      if rst = '1' then phase <= 0; has_command <= '0'; command <= \"00\"; y <= x\"00\";
      elsif phase /= 2 then
        if command /= \"10\" or y(0) = '0' then phase <= phase + 1; end if;
      elsif valid = '1' then
        phase <= 0; has_command <= '1'; done <= has_command;
        if has_command = '0' then command <= data(1 downto 0); else y <= data; end if;
      end if;
      bare <= (y(3 downto 0) and command(0)) xor (y(7 downto 4) and command(0));
    end if;
  end process;
end;";

const RESET: &str = "model = 'value'\n[[fixed]]\nat = 'rst'\nvalue = 1\ncycles = [0, 0]\n";
const KEY: &str = "[[secret]]\nname = 'k'\nshares = ['data[3:0]', 'data[7:4]']\n";
const HANDSHAKE: &str = "when = 'ready'\nvalid = 'valid'\n";

fn verify(design: &str, policy: &str) -> Outcome {
    let sandbox = Sandbox::new();
    sandbox.write("d.vhd", format!("{HEADER}{design}"));
    sandbox.write("d.aleak.toml", policy);
    sandbox.verify("d.vhd")
}

fn with_command(command: u8, more: &str) -> Outcome {
    let command = format!("[[fixed]]\nat = 'data'\nvalue = {command}\n{HANDSHAKE}");
    verify(SINK, &format!("{RESET}{command}{KEY}{HANDSHAKE}serial = true\nbytes = '3a c5'\n{more}"))
}

#[test]
fn labels_take_turns_and_outputs_are_read_when_they_are_valid() {
    let output = |name, keys| {
        format!("[[output]]\nname = '{name}'\nshares = ['y[3:0]', 'y[7:4]']\nwhen = 'done'\n{keys}\n")
    };
    let outputs = output("first", "") + &output("rest", "serial = true\ntransfers = 3");
    let report = with_command(0, &outputs).report();
    report.assert_verdict("secure");
    assert_eq!([report.output("first"), report.output("rest")], ["0a", "530c"]);
    with_command(0, &output("long", "serial = true\ntransfers = 5"))
        .assert_refused(&["`long` waits for `done`", "4 of 5"]);
}

#[test]
fn a_leak_lies_in_the_cycles_that_counting_by_hand_gives() {
    let followed = with_command(1, "[netlist]\ncycles = 20").report();
    let words = (0..4).map(|word| {
        KEY.replace("'k'", &format!("'k{word}'"))
            + &format!("cycles = [{}, {}]\n", 4 + 3 * word, 6 + 3 * word)
    });
    let control = "[[fixed]]\nat = 'data'\nvalue = 1\ncycles = [0, 3]\n[[fixed]]\nat = 'valid'\nvalue = 1\ncycles = [0, 15]\n";
    let counted =
        verify(SINK, &format!("{RESET}{control}{}[netlist]\ncycles = 20", words.collect::<String>()))
            .report();
    followed.assert_verdict("leak");
    assert_eq!(followed.leaking_cycles(), counted.leaking_cycles());
}

#[test]
fn a_handshake_that_is_cut_short_or_depends_on_a_share_is_never_secure() {
    let short = with_command(0, "[netlist]\ncycles = 11\ncheck = [0, 'end']").report();
    short
        .assert_verdict("unknown")
        .assert_mentions("findings", "`k` waits for `ready`, after 2 of 4 transfers");
    with_command(2, "").report().assert_verdict("leak").assert_mentions("end", "no single timing");
    let command = "[[fixed]]\nat = 'data'\nvalue = 0\nwhen = ['ready', '!ready']\n";
    let never = verify(SINK, &format!("{RESET}{command}{KEY}{HANDSHAKE}"));
    never.report().assert_verdict("unknown").assert_mentions("findings", "waits for `ready` and `!ready`");
}

/// Masks each share with `r`, one cycle apart, and adds them. It asks for a new mask only in every other cycle.
const THRIFTY: &str = "
entity d is port (clk, a0, a1, r : in std_logic; take, y : out std_logic); end;
architecture rtl of d is
  signal odd, t, u, v : std_logic := '0';
begin
  take <= odd;
  process (clk) begin
    if rising_edge(clk) then odd <= not odd; t <= a0 xor r; u <= t; v <= a1 xor r; y <= u xor v; end if;
  end process;
end;";

#[test]
fn a_mask_is_fresh_only_once_the_design_has_taken_it() {
    let policy =
        "model = 'value'\nsecret = { name = 'a', shares = ['a0', 'a1'] }\n[[mask]]\nat = 'r'\nfresh = true\n";
    verify(THRIFTY, policy).report().assert_verdict("secure");
    let held = verify(THRIFTY, &format!("{policy}when = 'take'\n[netlist]\ncycles = 8")).report();
    assert_eq!(held.leaking_cycles(), [2, 3, 4, 5, 6, 7]);
}

const RAILS: &str = "
entity d is port (a0, a0_n, a1, b : in std_logic; y, z : out std_logic); end;
architecture rtl of d is begin y <= (a0 xnor a0_n) and a0 and a1; z <= a0_n and b; end;";

#[test]
fn a_share_drives_several_ports() {
    let policy = |rail: &str, b: &str| {
        format!("model = 'value'\n[[secret]]\nname = 'a'\nshares = [{{ at = 'a0', also = {rail} }}, {b}]\n")
    };
    let constant = "[[fixed]]\nat = 'b'\nvalue = 1";
    verify(RAILS, &(policy("'!a0_n'", "'a1'") + constant)).report().assert_verdict("secure");
    verify(RAILS, &(policy("'a0_n'", "'a1'") + constant)).report().assert_verdict("leak");
    verify(RAILS, &policy("'~a0_n'", "{ at = 'a1', also = 'b' }")).report().assert_verdict("leak");
    verify(RAILS, &(policy("['!a0_n', 'b']", "'a1'") + constant)).assert_refused(&["overlaps", "`b`"]);
}

#[test]
fn a_number_is_shown_as_the_policy_wrote_it() {
    let sandbox = Sandbox::new();
    let design = "entity d is port (a, b, p : in unsigned(15 downto 0); y : out unsigned(15 downto 0)); end;
        architecture rtl of d is begin y <= (a xor b) and p; end;";
    sandbox.write("d.vhd", format!("{HEADER}{design}"));
    let verify = |expect: &str| {
        let labels = "secret = { name = 'k', shares = ['a', 'b'], value = 0x12_34 }\npublic = { at = 'p', value = 65281 }";
        sandbox.write(
            "d.aleak.toml",
            format!("{labels}\noutput = {{ name = 'y', shares = 'y', expect = {expect} }}"),
        );
        sandbox.aleak(&["verify", "d.vhd"])
    };
    let outcome = verify("0x1200");
    for shown in ["k = 0x12_34", "k = 0xffff", "p = 65281", "y = 0x1200"] {
        assert!(outcome.stdout.contains(shown), "{shown}\n{outcome}");
    }
    verify("0x1201").assert_refused(&["`y` is 0x1200, but `expect` says 0x1201"]);
}
