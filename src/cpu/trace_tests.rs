//! Checks each RV32 profile's trace ports, cycle by cycle, against QEMU's instruction trace.

#[path = "../../tests/cores/program.rs"]
mod program;

use std::collections::HashMap;
use std::path::Path;
use std::process::Command;

use super::LinkedCore;
use crate::firmware::Firmware;
use crate::netlist::{Gate, LoadOptions, Net};

/// A plain two-valued simulation of a core and its RAM.
struct Machine<'a> {
    core: &'a LinkedCore,
    values: Vec<bool>,
    memory: HashMap<u32, u8>,
    cycle: u32,
}

impl<'a> Machine<'a> {
    fn new(core: &'a LinkedCore, firmware: &Firmware) -> Self {
        let mut memory = HashMap::new();
        for segment in firmware.segments.iter() {
            memory.extend((segment.run_address..).zip(segment.bytes.iter().copied()));
        }
        // `lui t0, ...; jr ...(t0)` to the entry.
        let jump = [(firmware.entry + 0x800) & !0xfff | 0x2b7, firmware.entry << 20 | 0x28067];
        memory.extend((core.profile.reset_address..).zip(jump.into_iter().flat_map(u32::to_le_bytes)));
        let mut values = vec![false; core.netlist.gates.len()];
        values[Net::ONE.index()] = true;
        core.netlist.registers.iter().for_each(|register| values[register.output.index()] = register.start);
        let mut machine = Self { core, values, memory, cycle: 0 };
        machine.settle();
        machine
    }

    fn nets(&self, place: &str) -> Vec<Net> {
        self.core.netlist.place(place).unwrap().nets
    }

    fn value(&self, nets: &[Net]) -> u32 {
        nets.iter().rev().fold(0, |word, net| word << 1 | u32::from(self.values[net.index()]))
    }

    fn get(&self, port: &str) -> u32 {
        self.value(&self.nets(port))
    }

    fn set(&mut self, port: &str, word: u32) {
        for (bit, net) in self.nets(port).into_iter().enumerate() {
            self.values[net.index()] = word >> bit & 1 == 1;
        }
    }

    fn settle(&mut self) {
        self.set("reset", u32::from(self.cycle < self.core.profile.reset_cycles));
        for (index, gate) in self.core.netlist.gates.iter().enumerate() {
            let get = |net: Net| self.values[net.index()];
            self.values[index] = match *gate {
                Gate::Not(a) => !get(a),
                Gate::And(a, b) => get(a) & get(b),
                Gate::Or(a, b) => get(a) | get(b),
                Gate::Xor(a, b) => get(a) ^ get(b),
                Gate::Mux { select, low, high } => get(if get(select) { high } else { low }),
                _ => continue,
            };
        }
    }

    fn clock(&mut self) {
        assert!(self.cycle < 20_000, "the core hangs");
        let mut answers = Vec::new();
        for master in &self.core.profile.masters {
            let port = |suffix| self.get(&format!("{}_{suffix}", master.name));
            let (address, lowest_lane) = (port("addr") & !3, port("addr") & 3);
            if port("req") == 1 && master.writes && port("we") == 1 {
                let (lanes, bytes) = (port("be"), port("wdata").to_le_bytes());
                assert_eq!(lowest_lane, lanes.trailing_zeros());
                let written = (0..4).filter(|lane| lanes >> lane & 1 == 1);
                self.memory.extend(written.map(|lane| (address + lane, bytes[lane as usize])));
            } else if port("req") == 1 {
                let bytes = [0, 1, 2, 3].map(|lane| self.memory.get(&(address + lane)).copied().unwrap_or(0));
                answers.push((format!("{}_rdata", master.name), u32::from_le_bytes(bytes)));
            }
        }
        let registers = &self.core.netlist.registers;
        let next: Vec<bool> = registers.iter().map(|register| self.values[register.next.index()]).collect();
        registers.iter().zip(next).for_each(|(register, bit)| self.values[register.output.index()] = bit);
        answers.iter().for_each(|(port, word)| self.set(port, *word));
        self.cycle += 1;
        self.settle();
    }

    fn is_at(&self, address: u32) -> bool {
        self.get("pc_valid") == 1 && self.get("pc") == address
    }
}

/// The state before one instruction.
struct Step {
    pc: u32,
    registers: Vec<u32>,
}

fn run_tool(dir: &Path, command: &str) {
    let words: Vec<&str> = command.split(' ').collect();
    let output =
        Command::new(words[0]).args(&words[1..]).current_dir(dir).output().expect("see scripts/test");
    assert!(output.status.success(), "{command}: {}", String::from_utf8_lossy(&output.stderr));
}

fn assemble(dir: &Path, source: &str) -> Firmware {
    std::fs::write(dir.join("a.S"), source).unwrap();
    run_tool(
        dir,
        "riscv64-unknown-elf-gcc -march=rv32imc_zicsr -mabi=ilp32 -mno-relax -nostdlib a.S -o a.elf",
    );
    Firmware::load(&dir.join("a.elf")).unwrap()
}

fn qemu_steps(dir: &Path) -> Vec<Step> {
    // QEMU 8.1 renamed the option, and each version reads only its own variable.
    run_tool(dir, "env QEMU_SINGLESTEP=1 QEMU_ONE_INSN_PER_TB=1 qemu-riscv32 -d cpu,nochain -D log a.elf");
    let log = std::fs::read_to_string(dir.join("log")).unwrap();
    let words: Vec<&str> = log.split_whitespace().collect();
    let mut steps = Vec::new();
    for pair in words.windows(2) {
        match u32::from_str_radix(pair[1], 16) {
            Ok(pc) if pair[0] == "pc" => steps.push(Step { pc, registers: Vec::new() }),
            Ok(value) if pair[0].starts_with('x') => steps.last_mut().unwrap().registers.push(value),
            _ => {}
        }
    }
    steps
}

fn check_trace(
    core: &LinkedCore,
    misaligned: bool,
    most_pending: usize,
    register_place: impl Fn(usize) -> String,
) {
    let dir = tempfile::tempdir().unwrap();
    let firmware =
        assemble(dir.path(), &program::random_program(&mut fastrand::Rng::with_seed(1), 500, misaligned));
    let steps = qemu_steps(dir.path());
    let step_at =
        |label| steps.iter().position(|step| step.pc == firmware.symbol(label).unwrap().address).unwrap();
    let (first, last) = (step_at("body"), step_at("body_end"));
    let text = |step: &Step| firmware.disassemble(step.pc).unwrap().text;
    let target = |step: &Step| match firmware.bytes_from(step.pc) {
        [low, high, ..] if low & 3 == 3 => usize::from(u16::from_le_bytes([*low, *high]) >> 7 & 31),
        _ => 0,
    };
    let mut machine = Machine::new(core, &firmware);
    let registers: Vec<_> = (1..32).map(|number| (number, machine.nets(&register_place(number)))).collect();
    while !machine.is_at(firmware.entry) {
        machine.clock();
    }
    let (mut issued, mut highest_pending) = (0, 0);
    while issued < last {
        let (pending, valid) = (machine.get("pending") as usize, machine.get("pc_valid") as usize);
        let context =
            format!("cycle {}, before `{}` at {:#x}", machine.cycle, text(&steps[issued]), steps[issued].pc);
        assert!(valid == 0 || machine.get("pc") == steps[issued].pc, "wrong pc in {context}");
        assert!(machine.get("issue") as usize <= valid && machine.get("trap") == 0, "{context}");
        let finished = issued.saturating_sub(pending);
        if finished >= first {
            // An unfinished instruction may have written its target, or only part of its result.
            for (number, nets) in &registers {
                let is_open = steps[finished..issued].iter().any(|step| target(step) == *number);
                let is_right = steps[finished..=issued]
                    .iter()
                    .any(|step| step.registers[*number] == machine.value(nets));
                assert!(is_open || is_right, "wrong x{number} in {context}");
            }
            let is_store =
                |step| ["sb ", "sh ", "sw ", "c.sw"].iter().any(|name| text(step).starts_with(name));
            let is_writing = machine.get("data_req") & machine.get("data_we") == 1;
            assert!(
                !is_writing || steps[finished..issued + valid].iter().any(is_store),
                "late store in {context}"
            );
        }
        highest_pending = highest_pending.max(pending);
        issued += machine.get("issue") as usize;
        machine.clock();
    }
    assert_eq!(highest_pending, most_pending);
}

/// `trap` rises after the faulting instruction has shown on `pc`, and before any other does.
fn check_traps(core: &LinkedCore) {
    for fault in [".word 0xffffffff", "ecall", "ebreak"] {
        let dir = tempfile::tempdir().unwrap();
        let firmware =
            assemble(dir.path(), &format!(".globl _start\n_start: j fault\n.word 0\nfault: {fault}\nnop\n"));
        let mut machine = Machine::new(core, &firmware);
        let mut last_pc = None;
        while machine.get("trap") == 0 {
            last_pc = (machine.get("pc_valid") == 1).then(|| machine.get("pc")).or(last_pc);
            machine.clock();
        }
        assert_eq!(last_pc, Some(firmware.symbol("fault").unwrap().address), "{fault}");
    }
}

fn check(cpu: &str, misaligned: bool, most_pending: usize, register_place: impl Fn(usize) -> String) {
    let core = super::load(cpu, None, &LoadOptions::default()).unwrap();
    assert!(core.has_trace);
    check_trace(&core, misaligned, most_pending, register_place);
    check_traps(&core);
}

fn word_of(array: &str, index: usize) -> String {
    format!("{array}[{}:{}]", 32 * index + 31, 32 * index)
}

#[test]
fn ibex() {
    check("ibex", true, 0, |number| word_of("gen_regfile_ff.register_file_i.rf_reg", 31 - number));
}

#[test]
fn ibex_opentitan() {
    check("ibex-opentitan", true, 1, |number| {
        format!("gen_regfile_ff.register_file_i.g_rf_flops[{number}].rf_reg_q[31:0]")
    });
}

#[test]
fn cv32e40p() {
    check("cv32e40p", true, 2, |number| word_of("core_i.id_stage_i.register_file_i.mem", number));
}

#[test]
fn picorv32() {
    check(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/picorv32"), false, 1, |number| {
        format!("cpuregs[{number}]")
    });
}
