//! `aleak harden`: its results are proved and compute the same, and what it cannot do is explained.

#[path = "../common/mod.rs"]
pub mod common;
mod rearranging;
mod refusals;
mod results;
mod scale;

use std::fs;
use std::process::Command;

use common::{Outcome, Sandbox};

const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/harden/sources");

/// A core, with a compiler and an emulator for it.
#[derive(Clone, Copy)]
struct Target {
    core: &'static str,
    compiler: &'static str,
    qemu: &'static str,
}

const IBEX: Target = Target {
    core: "ibex",
    compiler: "riscv64-unknown-elf-gcc -march=rv32imc -mabi=ilp32 -mno-relax",
    qemu: "qemu-riscv32",
};
const CV32E40P_CLANG: Target = Target {
    core: "cv32e40p",
    compiler: "clang --target=riscv32-unknown-elf -march=rv32imc -mno-relax -fuse-ld=lld",
    ..IBEX
};
const M3: Target =
    Target { core: "cortex-m3", compiler: "arm-none-eabi-gcc -mcpu=cortex-m3 -mthumb", qemu: "qemu-arm" };
const M4_CLANG: Target =
    Target { core: "cortex-m4", compiler: "clang --target=thumbv7m-none-eabi -fuse-ld=lld", ..M3 };

impl Target {
    fn build(self) -> String {
        format!("{} -nostdlib -Wl,--entry=masked_and {{source}} -o {{elf}}", self.compiler)
    }

    /// Writes `fixed.S`.
    fn harden(self, sandbox: &Sandbox, source: &str, more: &[&str]) -> Outcome {
        let arguments = ["--cpu", self.core, "--policy", "and.aleak.toml", "-o", "fixed.S"];
        sandbox.aleak(&[&["harden", source, "--build", &self.build()], &arguments[..], more].concat())
    }
}

/// A sandbox with a copy of all sources.
fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    for entry in fs::read_dir(SOURCES).unwrap().map(Result::unwrap) {
        sandbox.write(entry.file_name().to_str().unwrap(), fs::read(entry.path()).unwrap());
    }
    sandbox
}

fn read(sandbox: &Sandbox, name: &str) -> String {
    fs::read_to_string(sandbox.path(name)).unwrap()
}

#[track_caller]
fn shell(sandbox: &Sandbox, command: &str) -> Vec<u8> {
    let output = Command::new("sh").args(["-c", command]).current_dir(sandbox.root()).output().unwrap();
    assert!(output.status.success(), "{command}\n{}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

/// `masked_and` for RISC-V around these instructions, with the address of `a` in t0.
fn function(body: &str) -> String {
    format!(".globl masked_and\nmasked_and: la t0, a\n{body}\nret\n#include \"data.h\"\n")
}

/// Keeps only the secret `a` in the policy, for code that computes something else.
fn expect_nothing(sandbox: &Sandbox) {
    let policy = read(sandbox, "and.aleak.toml");
    let (second_secret, _) = policy.match_indices("[[secret]]").nth(1).unwrap();
    sandbox.write("and.aleak.toml", &policy[..second_secret]);
}
