//! Firmware is `secure` only for what its run really checked. Most programs here leak, and each kind has a twin that
//! does not.

#[path = "../common/mod.rs"]
pub mod common;

mod ends;
mod generated;
mod harden;
mod labels;
mod timing;
mod windows;

use std::process::Command;

use common::{Outcome, Report, Sandbox};

const IBEX: &str = "ibex";
const CV32E40P: &str = "cv32e40p";
const M3: &str = "cortex-m3";
const M4: &str = "cortex-m4";
const CORES: [&str; 4] = [IBEX, CV32E40P, M3, M4];

/// The variables that most programs use, and the label of the first two.
const VARIABLES: &str = "#include \"aleak.h\"\nvolatile unsigned x0, x1, out, ready;\n";
const X: &str = "[[secret]]\nname = 'x'\nshares = ['x0', 'x1']\n";
const CALL: &str = "[firmware]\ncall = 'f'\n";

fn is_arm(core: &str) -> bool {
    core.starts_with("cortex")
}

/// The command that builds for a core, without its sources.
fn compiler(core: &str, clang: bool) -> String {
    let target = match (is_arm(core), clang) {
        (true, false) => format!("arm-none-eabi-gcc -mcpu={core} -mthumb"),
        (true, true) => format!("clang --target=arm-none-eabi -mcpu={core} -mthumb -mfloat-abi=soft"),
        (false, false) => "riscv64-unknown-elf-gcc -march=rv32imc -mabi=ilp32 -mno-relax".into(),
        (false, true) => "clang --target=riscv32-unknown-elf -march=rv32imc -mabi=ilp32 -mno-relax".into(),
    };
    let linker = if clang { "-fuse-ld=lld" } else { "-Wl,--no-warn-rwx-segments" };
    format!("{target} {linker} -ffreestanding -nostdlib")
}

/// A sandbox that holds `t.elf` and its policy.
struct Firmware {
    sandbox: Sandbox,
    core: &'static str,
}

impl Firmware {
    fn empty(core: &'static str) -> Self {
        let sandbox = Sandbox::new();
        sandbox.write("aleak.h", include_str!("../../include/aleak.h"));
        Self { sandbox, core }
    }

    /// Builds `source` with GCC, after the [`VARIABLES`]. `flags` must name the entry.
    #[track_caller]
    fn c(core: &'static str, flags: &str, source: &str, policy: &str) -> Self {
        Self::of(core, false, "t.c", flags, &format!("{VARIABLES}{source}"), policy)
    }

    #[track_caller]
    fn assembly(core: &'static str, code: &str, policy: &str) -> Self {
        let start = if is_arm(core) { ".syntax unified\n.thumb\n.thumb_func" } else { ".option norvc" };
        Self::of(
            core,
            false,
            "t.S",
            "-e f",
            &format!("#include \"aleak.h\"\n.globl f\n{start}\nf: {code}\n"),
            policy,
        )
    }

    #[track_caller]
    fn of(core: &'static str, clang: bool, name: &str, flags: &str, source: &str, policy: &str) -> Self {
        let firmware = Self::empty(core);
        firmware.sandbox.write(name, source);
        firmware.sandbox.write("t.aleak.toml", policy);
        firmware.run(&format!("{} -g {flags} {name} -o t.elf", compiler(core, clang)));
        firmware
    }

    /// Runs a command, split at spaces.
    #[track_caller]
    fn run(&self, command: &str) {
        let words: Vec<&str> = command.split_whitespace().collect();
        let output = Command::new(words[0]).args(&words[1..]).current_dir(self.sandbox.root()).output();
        let output = output.unwrap_or_else(|error| panic!("cannot run {command}; see scripts/test: {error}"));
        assert!(output.status.success(), "{command}\n{}", String::from_utf8_lossy(&output.stderr));
    }

    /// In the value model, unless `options` name another.
    fn verify(&self, options: &str) -> Outcome {
        let model = if options.contains("--model") { "" } else { "--model value" };
        self.sandbox.verify(&format!("--cpu {} {model} {options} t.elf", self.core))
    }

    #[track_caller]
    fn expect(&self, verdict: &str) -> Report {
        let report = self.verify("").report();
        report.assert_verdict(verdict);
        report
    }

    #[track_caller]
    fn expect_unknown(&self, reason: &str) {
        self.expect("unknown").assert_mentions("findings", reason);
    }

    #[track_caller]
    fn timing(&self) -> Report {
        self.sandbox
            .aleak(&["timing", "--cpu", self.core, "--json", "-", "--timeout", "20", "t.elf"])
            .report()
    }
}
