//! VHDL, through GHDL.

use std::fs;
use std::process::Command;
use std::time::Duration;

use crate::common::Sandbox;

pub const HEADER: &str = "library ieee; use ieee.std_logic_1164.all; use ieee.numeric_std.all;";

/// Runs a simulator in the sandbox.
pub fn simulate(sandbox: &Sandbox, script: &str) {
    let output = Command::new("sh").args(["-ec", script]).current_dir(sandbox.root()).output().unwrap();
    assert!(output.status.success(), "{script}: {output:?}");
}

const REFRESH: &str = "
entity d is
  generic (MASKED : boolean := true);
  port (clk : in std_logic; a : in std_logic_vector(1 to 3); y : out std_logic);
end;
architecture rtl of d is
  signal t : std_logic := '0';
begin
  process (clk) begin
    if rising_edge(clk) then
      if MASKED then t <= a(1) xor a(3); else t <= a(1); end if;
      y <= t xor a(2);
    end if;
  end process;
end;";

const POLICY: &str = "model = 'value'
secret = { name = 'a', shares = ['a[1]', 'a[2]'] }
mask = { at = 'a[3]' }
[netlist]
";

#[test]
fn a_design_is_proved_and_its_leak_is_placed_in_the_source() {
    let sandbox = Sandbox::new();
    let saved = format!("\u{feff}-- größe\n{HEADER}{REFRESH}").replace('\n', "\r\n");
    sandbox.write("my rtl/d.vhd", saved);
    let verify = |keys: &str| {
        sandbox.write("my rtl/d.aleak.toml", format!("{POLICY}{keys}"));
        sandbox.aleak(&["verify", "my rtl/d.vhd", "--json", "-"])
    };
    verify("top = 'D'").report().assert_verdict("secure");
    let leak = verify("parameters = { MASKED = false }").report();
    leak.assert_verdict("leak").assert_mentions("findings", "my rtl/d.vhd:13");
    verify("parameters = { maskd = 'false' }").assert_refused(&["d.vhd", "maskd"]);
    verify("define = ['X']").assert_refused(&["d.aleak.toml:5", "the input is VHDL"]);
}

#[test]
fn libraries_and_the_older_standard_are_read_and_count_in_the_fingerprint() {
    let sandbox = Sandbox::new();
    // `default` became a keyword in 2008.
    let gadget = |note: &str| {
        let text = format!(
            "{HEADER} entity mix is port (a, default : in std_logic; y : out std_logic); end; -- {note}
             architecture rtl of mix is begin y <= a xor default; end;"
        );
        sandbox.write("mix.vhd", text);
    };
    sandbox.write(
        "d.vhd",
        format!(
            "{HEADER} library gadgets;
             entity d is port (a : in std_logic_vector(3 downto 1); y : out std_logic); end;
             architecture rtl of d is begin u : entity gadgets.mix port map (a(1), a(3), y); end;"
        ),
    );
    sandbox.write("d.aleak.toml", format!("{POLICY}vhdl_libraries.gadgets = 'mix.vhd'"));
    let fingerprints = ["one", "two"].map(|note| {
        gadget(note);
        let report = sandbox.verify("d.vhd --shard 1/2").report();
        report.json["fingerprint"].as_str().unwrap().to_owned()
    });
    assert_ne!(fingerprints[0], fingerprints[1]);
}

#[test]
fn what_cannot_be_read_is_placed() {
    let sandbox = Sandbox::new();
    sandbox.write("d.aleak.toml", POLICY);
    let unbound = "component box is port (y : out std_logic); end component; begin u : box port map (y);";
    let wrapping = "signal u, v : unsigned(1 downto 0); signal w : unsigned(7 downto 0); begin u <= unsigned(a(1 to 2)); \
        w <= u & u & not u & u; v <= w(to_integer(u + 1) + 3 downto to_integer(u + 1) + 2); y <= v(0);";
    for (body, fragments) in [
        ("begin y <= b;", &["d.vhd:3", "\"b\""][..]),
        (unbound, &["d.vhd:3", "`box` has no entity"]),
        (wrapping, &["d.vhd:3", "a signal of its own"]),
        ("begin y <= a(1) when a(2) = '1';", &["d.vhd:", "latch"]),
    ] {
        let entity = "entity d is port (a : in std_logic_vector(1 to 3); y : out std_logic); end;";
        sandbox.write("d.vhd", format!("{HEADER}\n{entity}\narchitecture rtl of d is {body} end;"));
        sandbox.verify("d.vhd").assert_refused(fragments);
    }
}

#[test]
fn a_missing_ghdl_is_explained() {
    let sandbox = Sandbox::new();
    sandbox.write("d.vhd", format!("{HEADER}{REFRESH}"));
    sandbox.write("d.aleak.toml", POLICY);
    simulate(&sandbox, "mkdir bin; ln -s \"$(python3 -c 'import sys; print(sys.executable)')\" bin/python3");
    let mut aleak = Command::new(env!("CARGO_BIN_EXE_aleak"));
    aleak.args(["verify", "d.vhd"]).env("PATH", sandbox.path("bin")).current_dir(sandbox.root());
    let output = aleak.output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("apt install ghdl"), "{output:?}");
}

#[test]
fn ghdl_does_not_outlive_aleak() {
    fn wait_for<T>(found: impl Fn() -> Option<T>) -> T {
        let mut polls = (0..3000).map(|_| std::thread::sleep(Duration::from_millis(10)));
        polls.find_map(|()| found()).expect("it happens within half a minute")
    }
    let sandbox = Sandbox::new();
    sandbox.write("d.vhd", format!("{HEADER}{REFRESH}"));
    sandbox.write("d.aleak.toml", POLICY);
    sandbox.write("bin/ghdl", "#!/bin/sh\necho $$ > pid\nexec sleep 100");
    simulate(&sandbox, "chmod +x bin/ghdl");
    let path = format!("{}:{}", sandbox.path("bin").display(), std::env::var("PATH").unwrap());
    let mut command = Command::new(env!("CARGO_BIN_EXE_aleak"));
    let mut aleak =
        command.args(["verify", "d.vhd"]).env("PATH", path).current_dir(sandbox.root()).spawn().unwrap();
    let ghdl: u32 = wait_for(|| fs::read_to_string(sandbox.path("pid")).ok()?.trim().parse().ok());
    aleak.kill().and_then(|()| aleak.wait()).unwrap();
    let is_gone =
        || fs::read_to_string(format!("/proc/{ghdl}/stat")).map_or(true, |state| state.contains(") Z"));
    wait_for(|| is_gone().then_some(()));
}

/// One output for each kind of cell, of the inputs `a`, `b` and `s`. `b` is never 0.
const OPERATORS: [&str; 43] = [
    "a and b",
    "(a or b) xor (a nand b)",
    "(a nor b) xnor not a",
    "a + b - 3",
    "resize(a * b, 8)",
    "a / b",
    "a mod b",
    "\tunsigned(resize(signed(a) * signed(b(3 downto 0)), 8))",
    "unsigned(signed(a) / signed(b))",
    "unsigned(signed(a) mod signed(b))",
    "unsigned(signed(a) rem signed(b))",
    "unsigned(-signed(a))",
    "unsigned(abs signed(a))",
    "unsigned(resize(signed(a(3 downto 0)), 8))",
    "shift_left(a, i)",
    "shift_right(a, i)",
    "unsigned(shift_right(signed(a), i))",
    "rotate_left(a, i)",
    "rotate_right(a, i)",
    "minimum(a, b) - maximum(a, b)",
    "to_unsigned(minimum(to_integer(signed(a)), to_integer(signed(b))) + 128, 8)",
    "(a ?< b) & (a ?<= b) & (a ?> b) & (a ?>= b) & (a(1 downto 0) ?= s) & (a(1 downto 0) ?/= s) & \"01\"",
    "a when signed(a) < signed(b) else b when signed(a) >= -3 else x\"5a\"",
    "a when signed(a) > 7 else b when signed(a) <= signed(b) else x\"a5\"",
    "(or a(1 downto 0)) & (and a(1 downto 0)) & (xor a) & a(i) & b(3 downto 0)",
    "resize(shift_right(WIDE, i * 20 + 4), 8)",
    "ROM(to_integer(a(2 downto 0)))",
    "both(12 + i downto 5 + i)",
    "both(15 - 2 * i downto 8 - 2 * i)",
    "resize(both(2 * i + 9 downto 2 * i + 8) & rising(2 + 3 * i to 4 + 3 * i), 8)",
    "patched(15 downto 8)",
    "patched(7 downto 0)",
    "flags & marks",
    "lanes(1)(11 downto 4) xor lanes(0)(15 downto 8)",
    "resize(lanes(to_integer(a(0 downto 0)))(4 * i + 3 downto 4 * i), 8)",
    "resize(rotate_left(a(6 downto 0), to_integer(b(2 downto 0))), 8)",
    "resize(pins, 8)",
    "a when s < 4 and a(2 downto 0) /= 9 and signed(s) > -7 else b",
    "a when s < to_integer(b(2 downto 0)) or signed(s) = to_integer(signed(a(2 downto 0))) else b",
    "chosen",
    "counter",
    "read_first",
    "write_first",
];

const STATE: &str = "
  type words is array (natural range <>) of unsigned(7 downto 0);
  constant WIDE : unsigned(71 downto 0) := x\"0123456789abcdef77\";
  constant ROM : words(0 to 7) := (x\"63\", x\"7c\", x\"77\", x\"7b\", x\"f2\", x\"6b\", x\"6f\", x\"c5\");
  signal ram : words(0 to 3) := (x\"01\", x\"02\", x\"03\", x\"04\");
  signal chosen, read_first, write_first : unsigned(7 downto 0);
  signal counter : unsigned(7 downto 0) := x\"35\";
  signal i : natural range 0 to 3;
  type halves is array (0 to 1) of unsigned(15 downto 0);
  signal lanes : halves;
  signal both, patched : unsigned(15 downto 0);
  signal rising : unsigned(0 to 15);
  signal flags, marks : unsigned(3 downto 0) := x\"6\";
begin
  both <= a & b;
  rising <= a & b;
  process (all) begin patched <= both; patched(2 * i + 8 downto 2 * i + 6) <= not b(2 downto 0); end process;
  process (clk) begin if rising_edge(clk) then flags(i) <= a(0); end if; end process;
  process (clk) begin if rising_edge(clk) then pins(i) <= a(5); end if; end process;
  process (clk) begin
    if rising_edge(clk) and a(1) = '1' then marks(i) <= a(2); marks(to_integer(b(1 downto 0))) <= a(3); end if;
  end process;
  process (clk) begin
    if rising_edge(clk) then
      if a(2 downto 0) = 0 then lanes <= (both, not both);
      else for k in 0 to 1 loop lanes(k)(2 * i + 7 downto 2 * i + 6) <= b(k + 1 downto k); end loop; end if;
    end if;
  end process;
  i <= to_integer(s);
  with s select chosen <= a when \"00\", b when \"10\", x\"c3\" when others;
  process (clk, reset) begin
    if reset = '1' then counter <= x\"81\"; elsif rising_edge(clk) then counter <= counter + a; end if;
  end process;
  process (clk) begin
    if rising_edge(clk) then
      if a(7) = '1' then ram(i) <= b; end if;
      read_first <= ram(to_integer(a(1 downto 0)));
    end if;
  end process;
  process (clk) variable table : words(3 downto 0) := (others => x\"11\"); begin
    if rising_edge(clk) then
      if a(6) = '1' then table(i) := b; end if;
      write_first <= table(to_integer(a(1 downto 0)));
    end if;
  end process;
";

/// GHDL's simulator shares nothing with our reading of its netlist.
#[test]
fn every_kind_of_cell_does_what_the_simulator_does() {
    let sandbox = Sandbox::new();
    let names: Vec<String> = (0..OPERATORS.len()).map(|number| format!("y{number}")).collect();
    let (outputs, assignments) = (names.join(", "), names.iter().zip(OPERATORS));
    let assignments: String = assignments.map(|(name, value)| format!("{name} <= {value};\n")).collect();
    sandbox.write(
        "d.vhd",
        format!(
            "{HEADER} entity d is port (clk, reset, k0, k1 : in std_logic; a, b : in unsigned(7 downto 0);
               s : in unsigned(1 downto 0); z0, z1 : out std_logic; pins : out unsigned(3 downto 0);
               {outputs} : out unsigned(7 downto 0)); end;
             architecture rtl of d is {STATE} z0 <= k0; z1 <= k1; {assignments} end;"
        ),
    );
    sandbox.write(
        "tb.vhd",
        format!(
            "{HEADER} entity tb is end;
             architecture run of tb is
               signal clk, reset : std_logic := '0';
               signal x : unsigned(31 downto 0) := x\"12345678\";
               signal b : unsigned(7 downto 0) := x\"01\";
             begin
               dut : entity work.d port map (clk, reset, '0', '1', x(31 downto 24), b, x(15 downto 14));
               process begin
                 for cycle in 0 to 199 loop
                   wait for 5 ns; clk <= '1'; wait for 5 ns; clk <= '0';
                   x <= resize(x * 1664525, 32) + 1013904223;
                   b <= x(23 downto 16) or x\"10\";
                   reset <= '1' when cycle mod 50 = 20 else '0';
                 end loop;
                 wait;
               end process;
             end;"
        ),
    );
    simulate(&sandbox, "ghdl -c --std=08 d.vhd tb.vhd -r tb --vcd=tb.vcd");
    sandbox.write(
        "d.aleak.toml",
        "secret = { name = 'k', shares = ['k0', 'k1'] }\ntestbench = { file = 'tb.vcd', inputs = '*' }",
    );
    let report = sandbox.verify("d.vhd").report();
    report.assert_verdict("secure").assert_mentions("assumptions", "Over 200 cycles");
    for name in names {
        report.assert_mentions("assumptions", &format!("`{name}`"));
    }
}
