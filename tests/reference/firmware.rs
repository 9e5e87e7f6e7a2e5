//! Compares `aleak` with the oracle on one function of firmware, and shrinks a disagreement.

use std::fs;
use std::ops::Range;
use std::process::Command;

use object::{Object, ObjectSegment, ObjectSymbol};

use crate::circuit::{Circuit, Label, Modulus, Renewal, Role, Share};
use crate::common::{Outcome, Report, Sandbox};
use crate::core::Core;
use crate::files::range_keys;
use crate::machine::{Machine, Ram};
use crate::oracle::{Oracle, Verdict};
use crate::setting::Setting;
use crate::truth::Function;

/// The oracle starts at reset and aleak in code of its own, so `run` first overwrites what that leaves behind.
const RISCV_FRAME: &str = "
    .section .boot, \"ax\"; j run
    .text; .globl run, end
    run: li ra, 0; li gp, 0; la sp, stack; lw zero, 0(sp); sw zero, 0(sp); nop; nop; call FUNCTION
    end: ebreak; .zero 16
    .data; .balign 16; .zero 128; stack: .zero 16
";
const THUMB_FRAME: &str = "
    .syntax unified; .thumb
    .section .boot, \"ax\"; .word 0, run
    .text; .globl run, end; .thumb_func
    run: ldr ip, =0xe000ed88; mov lr, #0xf00000; str lr, [ip]; dsb; isb
    ldr sp, =stack; ldr ip, [sp]; str ip, [sp]; nop; nop; bl FUNCTION
    end: bkpt; .zero 16; .ltorg
    .data; .balign 16; .zero 128; stack: .zero 16
";

/// Some bits of some words in memory. All their other bits are fixed.
#[derive(Clone, Debug)]
pub struct Input {
    pub role: Role,
    /// Symbols, perhaps with an offset such as `+4`.
    pub shares: Vec<String>,
    pub bits: Range<usize>,
    /// All inputs that have one have the same.
    pub modulus: Option<Modulus>,
}

impl Input {
    pub fn new(role: Role, shares: &str, bits: Range<usize>) -> Self {
        Self { role, shares: shares.split(' ').map(str::to_owned).collect(), bits, modulus: None }
    }

    fn entry(&self, number: usize) -> String {
        let places: Vec<String> = self
            .shares
            .iter()
            .map(|share| format!("{share}[{}:{}]", self.bits.end - 1, self.bits.start))
            .collect();
        let range = self.modulus.map(|modulus| range_keys(modulus, places.len())).unwrap_or_default();
        let entry = match self.role {
            Role::Secret => format!("[[secret]]\nname = \"s{number}\"\nshares = {places:?}\n"),
            role => format!("[[{}]]\nat = {:?}\n", format!("{role:?}").to_lowercase(), places[0]),
        };
        entry + &range
    }
}

#[derive(Clone)]
pub struct Firmware {
    pub core: &'static Core,
    pub function: &'static str,
    /// Assembly. Those marked `true` can be left out.
    pub lines: Vec<(String, bool)>,
    pub inputs: Vec<Input>,
}

/// A compiler for the core, in the sandbox.
pub fn gcc(core: &Core, sandbox: &Sandbox, arguments: &str) {
    let (program, target) = match core.is_arm() {
        true => {
            ("arm-none-eabi-gcc", "-mcpu=cortex-m3 -mthumb -Wl,--section-start=.boot=0,-Tdata=0x20000000")
        }
        false => (
            "riscv64-unknown-elf-gcc",
            "-march=rv32imc -mabi=ilp32 -mno-relax -Wl,--section-start=.boot=0x80",
        ),
    };
    let mut command = Command::new(program);
    command.args(format!("{target} -ffreestanding -nostdlib {arguments}").split_whitespace());
    let output =
        command.current_dir(sandbox.root()).output().expect("a compiler, which scripts/test installs");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

/// Of a symbol, perhaps with an offset.
pub fn address(elf: &[u8], place: &str) -> usize {
    let (symbol, offset) = place.split_once('+').unwrap_or((place, "0"));
    let file = object::File::parse(elf).expect("an ELF");
    let start = file.symbol_by_name(symbol).expect("a symbol").address() as usize & !1;
    start + offset.parse::<usize>().expect("an offset")
}

impl Firmware {
    /// Panics with a shrunk program unless `aleak` agrees with the oracle.
    pub fn assert_agreement(&self, setting: Setting) -> Verdict {
        let (mut small, mut details) = match self.compare(setting) {
            Ok(verdict) => return verdict,
            Err(details) => (self.clone(), details),
        };
        for line in (0..self.lines.len()).rev().filter(|&line| self.lines[line].1) {
            let mut smaller = small.clone();
            smaller.lines.remove(line);
            if let Err(other) = smaller.compare(setting)
                && other.0 == details.0
            {
                (small, details) = (smaller, other);
            }
        }
        panic!(
            "{}\nfiles in {}\n{}\n{}",
            details.0,
            small.build().keep().display(),
            small.source(),
            details.1
        );
    }

    pub fn source(&self) -> String {
        self.lines.iter().map(|(line, _)| format!("{line}\n")).collect()
    }

    pub fn build(&self) -> Sandbox {
        let sandbox = Sandbox::new();
        let frame = if self.core.is_arm() { THUMB_FRAME } else { RISCV_FRAME };
        sandbox.write("frame.s", frame.replace("FUNCTION", self.function));
        sandbox.write("program.s", self.source());
        gcc(self.core, &sandbox, "frame.s program.s -Wl,-e,run,-Ttext=0x1000,--nmagic -o program.elf");
        let entries: String =
            self.inputs.iter().enumerate().map(|(number, input)| input.entry(number)).collect();
        sandbox.write(
            "program.aleak.toml",
            format!("version = 1\n[firmware]\ncall = \"run\"\nstop = \"end\"\n{entries}"),
        );
        sandbox
    }

    /// What `aleak` does, and the ELF.
    fn verify(&self, setting: Setting) -> (Outcome, Vec<u8>) {
        let sandbox = self.build();
        let arguments =
            format!("--cpu {} program.elf {} {}", self.core.name, setting.arguments(), setting.environment);
        (sandbox.verify(&arguments), fs::read(sandbox.path("program.elf")).expect("the ELF"))
    }

    pub fn verify_and_judge(&self, setting: Setting) -> (Report, Verdict) {
        let (outcome, elf) = self.verify(setting);
        let report = outcome.report();
        let expected = self.judge(&elf, report.checked_cycles() as usize, setting);
        (report, expected)
    }

    /// The error has the symptom, and what each side said.
    fn compare(&self, setting: Setting) -> Result<Verdict, (&'static str, String)> {
        let (outcome, elf) = self.verify(setting);
        let Some(report) = outcome.try_report() else { return Err(("no report", outcome.to_string())) };
        if report.verdict() == "unknown" || !report.unknown_cycles().is_empty() {
            return Err(("undecided", outcome.to_string()));
        }
        let expected = self.judge(&elf, report.checked_cycles() as usize, setting);
        let symptom = match (report.verdict() == "leak", expected.leaks) {
            (false, true) => "a missed leak",
            (true, false) => "a false alarm",
            _ if setting.lists_cycles() && report.leaking_cycles() != expected.leaking_cycles => {
                "wrong leaking cycles"
            }
            _ => return Ok(expected),
        };
        Err((symptom, format!("expected {expected:?}\nfound {:?}\n{report}", report.leaking_cycles())))
    }

    pub fn oracle(&self) -> Oracle {
        let mut circuit = Circuit::new(1);
        circuit.modulus = self.inputs.iter().find_map(|input| input.modulus);
        for input in &self.inputs {
            let shares = input
                .shares
                .iter()
                .map(|_| Share { port: circuit.add_port(input.bits.len()), cycles: 0..=0 })
                .collect();
            circuit.labels.push(Label {
                role: input.role,
                shares,
                arithmetic: input.modulus.is_some(),
                renewal: Renewal::Never,
            });
        }
        Oracle::new(&circuit)
    }

    /// With `values` in the places of the inputs' shares.
    pub fn ram(&self, elf: &[u8], values: &[Vec<Function>]) -> Ram {
        let mut ram = Ram::default();
        let file = object::File::parse(elf).expect("an ELF");
        for segment in file.segments() {
            for (address, byte) in (segment.address() as usize..).zip(segment.data().expect("a segment")) {
                (0..8).for_each(|bit| ram.set_bit(address, bit, Function::constant(byte >> bit & 1 == 1)));
            }
        }
        let places =
            self.inputs.iter().flat_map(|input| input.shares.iter().map(|place| (place, input.bits.clone())));
        for ((place, bits), values) in places.zip(values) {
            bits.zip(values).for_each(|(bit, &value)| ram.set_bit(address(elf, place), bit, value));
        }
        ram
    }

    fn judge(&self, elf: &[u8], cycles: usize, setting: Setting) -> Verdict {
        let mut oracle = self.oracle();
        let ram = self.ram(elf, &oracle.stimulus.ports[0]);
        let machine = Machine::boot(self.core, ram, address(elf, "run"), &mut oracle.tables);
        let sightings = machine.watch(cycles, address(elf, "end"), setting, &mut oracle);
        oracle.conclude(sightings, setting)
    }
}
