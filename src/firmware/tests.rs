use std::process::Command;

use super::*;

const RISCV: &str = "riscv64-unknown-elf-gcc -march=rv32imc -mabi=ilp32";
const ARM: &str = "arm-none-eabi-gcc -mcpu=cortex-m3 -mthumb";

const MAIN: &str = "\
static volatile int twice = 1;
int zeroed[5];
static inline int inner(int x) {
    return x ^ twice;
}
static __attribute__((noinline)) int scaled(int x, int by) { return x * by + zeroed[x]; }
int discarded(int x) { while (twice) x += twice * twice / x + twice % x; return x; }

int other(void);
int start(int x) {
    static volatile int calls;
    calls += scaled(x, 77) + other();
    return inner(x);
}";
const OTHER: &str = "static volatile int twice = 2;\nint other(void) { return twice; }";
const LAYOUT: &str = "ENTRY(start) SECTIONS { .text 0 : { *(.text*) } \
    .data 0x20000000 : AT(0x8000) { *(.data* .sdata*) } .bss : { *(.bss* .sbss*) } }";

fn build(compiler: &str, files: &[(&str, &str)]) -> (tempfile::TempDir, Result<Firmware>) {
    let dir = tempfile::tempdir().unwrap();
    let mut words = compiler.split(' ');
    let mut command = Command::new(words.next().unwrap());
    command.args(words).args(["-nostdlib", "-o", "a.elf", "-T", "layout.ld"]).current_dir(&dir);
    std::fs::write(dir.path().join("layout.ld"), LAYOUT).unwrap();
    for (name, text) in files {
        std::fs::write(dir.path().join(name), format!("{text}\n")).unwrap();
        command.arg(name);
    }
    let output = command.output().expect("the cross compiler is installed by scripts/test");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let firmware = Firmware::load(&dir.path().join("a.elf"));
    (dir, firmware)
}

fn c_program(compiler: &str) -> Firmware {
    let compiler = format!("{compiler} -g -O2 -ffunction-sections -Wl,--gc-sections");
    build(&compiler, &[("main.c", MAIN), ("other.c", OTHER)]).1.unwrap()
}

fn assert_refused<T>(result: Result<T>, parts: &[&str]) {
    let message = result.err().expect("an error").to_string();
    assert!(parts.iter().all(|part| message.contains(part)), "{message}");
}

#[test]
fn segments_and_symbols_of_compiled_code() {
    for (compiler, architecture) in [(RISCV, Architecture::Rv32), (ARM, Architecture::Armv7m)] {
        let firmware = c_program(compiler);
        assert_eq!(firmware.architecture, architecture);
        assert_eq!(firmware.entry, firmware.symbol("start").unwrap().address);
        assert_eq!(firmware.entry % 2, 0);
        let data = firmware.segments.iter().find(|segment| segment.run_address == 0x2000_0000).unwrap();
        assert_eq!(
            (data.load_address, &data.bytes[..], data.bss_size),
            (0x8000, &[1, 0, 0, 0, 2, 0, 0, 0][..], 24)
        );
        assert_eq!(firmware.section(".data").unwrap(), data.bytes);
        assert_eq!(firmware.symbol("zeroed").unwrap().size, 20);
        assert_eq!(firmware.symbol("calls").unwrap().name, "calls.0");
        assert_eq!(firmware.symbol_and_clones("scaled").unwrap()[0].name, "scaled.constprop.0");
        assert_refused(firmware.symbol("twice"), &["0x20000000 in main.c", "0x20000004 in other.c"]);
        assert_refused(firmware.symbol("zerod"), &["a.elf", "did you mean `zeroed`"]);
    }
}

#[test]
fn lines_follow_inlining_and_ignore_discarded_code() {
    for compiler in [RISCV, ARM] {
        let firmware = c_program(compiler);
        let start = firmware.symbol("start").unwrap();
        let chains = (start.address..start.address + start.size).step_by(2).map(|address| {
            let frames = firmware.frames(address).into_iter();
            frames.map(|frame| format!("{}:{}", frame.function.unwrap(), frame.line.unwrap())).collect()
        });
        let chains: Vec<Vec<String>> = chains.collect();
        assert!(chains.iter().any(|chain| chain == &["inner:4", "start:13"]), "{chains:?}");
        assert!(chains.iter().all(|chain| chain.last().unwrap().starts_with("start:1")), "{chains:?}");
        assert_eq!(firmware.frames(0)[0].line, Some(6));
        assert_eq!(
            firmware.line_addresses("other.c", 2).unwrap(),
            [firmware.symbol("other").unwrap().address]
        );
        assert_refused(firmware.line_addresses("main.c", 7), &["did you mean `main.c:10`"]);
        assert_refused(firmware.line_addresses("mian.c", 4), &["did you mean `main.c`"]);
    }
}

#[test]
fn bare_assembly_has_sizes_and_disassembly() {
    let data = ".data\nkey: .space 16\nmask: .space 3";
    let riscv = format!(".globl start\nstart: xor a0, a1, a2\nagain: c.mv a0, a1\nblt a0, a1, again\n{data}");
    let arm =
        format!(".syntax unified\n.globl start\nstart: eor r0, r1, r2\nagain: mov r0, r1\nblt again\n{data}");
    for (compiler, source, expected) in [
        (RISCV, riscv, ["xor a0, a1, a2", "c.mv a0, a1", "blt a0, a1, 0x4"]),
        (ARM, arm, ["eor.w r0, r1, r2", "mov r0, r1", "blt #4"]),
    ] {
        let firmware = build(compiler, &[("a.S", &source)]).1.unwrap();
        assert_eq!(["start", "key", "mask"].map(|name| firmware.symbol(name).unwrap().size), [4, 16, 3]);
        assert_eq!([0, 4, 6].map(|address| firmware.disassemble(address).unwrap().text), expected);
        assert_eq!(firmware.disassemble(4).unwrap().size, 2);
        assert_eq!(firmware.disassemble(0x100), None);
        assert_eq!(
            firmware.frames(6),
            [InlinedFrame { function: Some("again".into()), file: None, line: None }]
        );
        assert_refused(firmware.line_addresses("a.S", 2), &["no line table", "-g"]);
    }
}

#[test]
fn other_files_are_refused_with_the_cause() {
    let source = [("a.S", ".globl start\nstart: nop")];
    assert_refused(build("riscv64-unknown-elf-gcc", &source).1, &["a.elf", "64-bit RISC-V"]);
    assert_refused(build(&format!("{RISCV} -c"), &source).1, &["link it first"]);
    let (dir, big_endian) = build(&format!("{ARM} -mbig-endian"), &source);
    assert_refused(big_endian, &["big-endian"]);
    assert_refused(Firmware::load(&dir.path().join("a.S")), &["a.S", "not an ELF file"]);
}

#[test]
fn damage_gives_an_error_or_a_usable_file() {
    let sound = c_program(RISCV).file.to_vec();
    let parse = |bytes| elf::parse(Path::new("a.elf"), bytes);
    for length in (4..sound.len()).step_by(97) {
        assert_refused(parse(sound[..length].to_vec()), &["damaged"]);
    }
    let mut usable = 0;
    for position in (0..sound.len()).filter(|&position| sound[position] != 0) {
        let mut damaged = sound.clone();
        damaged[position] = 0xff;
        if let Ok(firmware) = parse(damaged) {
            assert!(!firmware.frames(firmware.entry).is_empty());
            usable += usize::from(firmware.line_addresses("main.c", 12).is_ok());
        }
    }
    assert!(usable > 0);
}
