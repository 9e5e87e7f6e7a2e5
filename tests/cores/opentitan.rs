//! What `ibex-opentitan` has beyond the plain Ibex.

use std::fs;

use fastrand::Rng;

use crate::common::{Compiler, Report, Sandbox, for_each_seed};
use crate::{assert_same_memory, program, succeed, verify};

const CORE: &str = "ibex-opentitan";
const MARCH: &str = "-march=rv32imc_zicsr_zifencei_zba_zbb_zbc_zbs_zbkb_zbkx";

const BINARY: [&str; 23] = [
    "sh1add", "sh2add", "sh3add", "andn", "orn", "xnor", "min", "minu", "max", "maxu", "rol", "ror", "clmul",
    "clmulh", "clmulr", "bclr", "bext", "binv", "bset", "pack", "packh", "xperm4", "xperm8",
];
const UNARY: [&str; 11] =
    ["clz", "ctz", "cpop", "sext.b", "sext.h", "zext.h", "orc.b", "rev8", "brev8", "zip", "unzip"];
const IMMEDIATE: [&str; 5] = ["rori", "bclri", "bexti", "binvi", "bseti"];
/// `funct3` and `funct7`, which the assembler has no names for: `shfl`, `unshfl`, `slo`, `sro`, `gorc` and `grev`,
/// which also take an immediate, then `xperm.h`, `packu` and `bfp`.
const DRAFTS: [(u32, u32); 9] =
    [(1, 0x04), (5, 0x04), (1, 0x10), (5, 0x10), (5, 0x14), (5, 0x34), (6, 0x14), (4, 0x24), (7, 0x24)];

fn bit_manipulation(random: &mut Rng, [target, a, b, c]: [u32; 4]) -> String {
    let with_immediate = |function, immediate: u32| {
        format!(".insn i 0x13, {function}, x{target}, x{a}, {}", (immediate << 20) as i32 >> 20)
    };
    match random.u32(..13) {
        0..4 => format!("{} x{target}, x{a}, x{b}", random.choice(BINARY).unwrap()),
        4 | 5 => format!("{} x{target}, x{a}", random.choice(UNARY).unwrap()),
        6 => format!("{} x{target}, x{a}, {}", random.choice(IMMEDIATE).unwrap(), random.u32(..32)),
        7 | 8 => {
            let (function, upper) = random.choice(DRAFTS).unwrap();
            format!(".insn r 0x33, {function}, {upper}, x{target}, x{a}, x{b}")
        }
        9 => {
            let (function, upper) = DRAFTS[random.usize(..6)];
            with_immediate(function, upper << 5 | random.u32(..if upper == 4 { 16 } else { 32 }))
        }
        // `crc32` and `crc32c` in each width, and `fsri`.
        10 if random.bool() => with_immediate(1, 0x610 | random.u32(..2) << 3 | random.u32(..3)),
        10 => with_immediate(5, c << 7 | 1 << 6 | random.u32(..64)),
        // `cmix`, `cmov`, `fsl` and `fsr`.
        _ => {
            let (function, kind) = (random.choice([1, 5]).unwrap(), random.u32(2..4));
            format!(".insn r4 0x33, {function}, {kind}, x{target}, x{a}, x{b}, x{c}")
        }
    }
}

#[test]
fn random_programs_with_bit_manipulation_run_as_under_qemu() {
    let sandbox = Sandbox::new();
    sandbox.write("drafts.c", include_str!("drafts.c"));
    sandbox.compile(Compiler::Gcc, "-O1 -c drafts.c", "drafts.o");
    for_each_seed(2, |random| {
        sandbox.write("random.S", program::extended_program(random, 800, true, Some(bit_manipulation)));
        let arguments = format!("{MARCH} random.S drafts.o -Wl,--entry=start_with_drafts");
        sandbox.compile(Compiler::Gcc, &arguments, "random.elf");
        assert_same_memory(&sandbox, &[CORE], "random.elf");
    });
}

#[test]
fn the_parameters_are_those_of_the_packages_configuration() {
    let sandbox = Sandbox::new();
    succeed(&sandbox, &["cpu", "export", CORE, "--sources", "rtl", "--profile", "mine"]);
    let [configurations, top, profile] =
        ["rtl/ibex/ibex_configs.yaml", "rtl/ibex/rtl/ibex_top.sv", "mine/ibex-opentitan/profile.toml"]
            .map(|name| fs::read_to_string(sandbox.path(name)).unwrap());
    let lines = configurations.lines().skip_while(|line| *line != "opentitan:").skip(1);
    let parameters: Vec<_> = lines.map_while(|line| line.split_once(" : ")).collect();
    assert_eq!(parameters.len(), 17);
    let mut given = 0;
    for (name, value) in parameters.into_iter().map(|(name, value)| (name.trim(), value.trim_matches('"'))) {
        if profile.contains(&format!("-G {name}={value} ")) {
            given += 1;
        } else {
            let declaration = top.lines().find(|line| line.contains(&format!(" {name} "))).unwrap();
            let default = declaration.split_once("= ").unwrap().1.trim_start_matches("1'b");
            assert_eq!(default, format!("{},", value.trim_start_matches("ibex_pkg::")), "{name}");
        }
    }
    assert_eq!(profile.matches("-G ").count(), given);
}

/// The function `f`, with shares at `x` and `y`.
fn function(body: &str, policy: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox
        .write("f.S", format!(".data\nx: .word 0\ny: .word 0\n.text\n.globl f\nf: la t0, x\n{body}\nret\n"));
    sandbox.compile(Compiler::Gcc, &format!("{MARCH} f.S -Wl,--entry=f"), "f.elf");
    sandbox.write("f.aleak.toml", format!("cpu = '{CORE}'\nfirmware.call = 'f'\n{policy}"));
    sandbox
}

const SHARED: &str = "[[secret]]\nname = 'key'\nshares = ['x[7:0]', 'y[7:0]']";

fn values(sandbox: &Sandbox) -> Report {
    verify(sandbox, &[CORE], &["--model", "value", "f.elf"])
}

#[test]
fn the_report_says_what_is_off_and_firmware_cannot_turn_it_on_unseen() {
    for (control, verdict) in [(0, "secure"), (1, "unknown"), (2, "secure"), (4, "unknown")] {
        let report =
            values(&function(&format!("csrsi 0x7c0, {control}; fence.i; lw t1, (t0); lw t2, 4(t0)"), SHARED));
        report.assert_verdict(verdict);
        for part in ["lockstep", "instruction cache", "dummy instructions", "Data-independent timing", "PMP"]
        {
            report.assert_mentions("assumptions", part);
        }
        if verdict == "unknown" {
            report.assert_mentions("findings", "csrsi 1984");
        }
    }
}

#[test]
fn a_division_takes_constant_time_once_the_firmware_asks_for_it() {
    for (control, status) in [(0, 1), (2, 0)] {
        let body = format!("csrsi 0x7c0, {control}; lw t1, (t0); li t2, 9; divu t2, t2, t1");
        let outcome =
            function(&body, "[[secret]]\nname = 'key'\nshares = ['x[3:0]']").aleak(&["timing", "f.elf"]);
        assert_eq!(
            (outcome.status, outcome.stdout.contains("divu")),
            (Some(status), status == 1),
            "{outcome}"
        );
    }
}

#[test]
fn a_finding_names_the_instruction_that_executes_and_not_the_one_that_writes_back() {
    let loads = "lw t1, (t0); lw t2, 4(t0); nop; li a0, 1";
    values(&function(&format!("{loads}; andn a1, t1, t2"), SHARED))
        .assert_verdict("leak")
        .assert_mentions("findings", r#""instruction":"andn a1, t1, t2""#);
    let report = values(&function(&format!("{loads}; bltu t1, t2, 1f; nop; 1:"), SHARED));
    let control = report.findings().iter().find(|finding| finding["kind"] == "control");
    assert!(control.is_some_and(|it| it["instruction"].as_str().unwrap().starts_with("bltu")), "{report}");
}

#[test]
fn labels_and_windows_begin_while_the_instruction_before_writes_back() {
    let body = "li a0, 1; first: lw t1, (t0); lw t2, 4(t0); nop; li a0, 2; second: xor zero, t1, t2; third: li a0, 3";
    for (window, verdict) in
        [("start = 'first'", "leak"), ("from = 'second'", "leak"), ("to = 'third'", "leak")]
    {
        values(&function(body, &format!("firmware.{window}\n{SHARED}"))).assert_verdict(verdict);
    }
}

#[test]
fn a_label_in_a_register_reaches_its_check_bits() {
    // Bits 0 and 2 of a word meet only in its first check bit.
    let policy = "probes.include = ['*g_rf_flops[10].rf_reg_q']\n[[secret]]\nname = 'key'\nshares = ['reg:a0[0]', 'reg:a1[2]']";
    let sandbox = function("mv a0, a1", policy);
    let report = verify(&sandbox, &[CORE], &["--model", "transition", "--probe", "bit", "f.elf"]);
    report.assert_verdict("leak").assert_mentions("findings", "rf_reg_q[32]");
    let traces = sandbox.aleak(&["traces", "f.elf", "--count", "2000", "-o", "traces"]);
    assert_eq!(traces.status, Some(1), "{traces}");
}

#[test]
fn firmware_for_an_extension_that_the_core_would_misread_is_refused() {
    let sandbox = function("lw t1, (t0); lw t2, 4(t0)", SHARED);
    // Older assemblers do not know Zicond, so it takes the place of a name of its length.
    sandbox.compile(Compiler::Gcc, "-march=rv32imc_zicbom f.S -Wl,--entry=f", "f.elf");
    values(&sandbox).assert_verdict("secure");
    let mut file = fs::read(sandbox.path("f.elf")).unwrap();
    let at = file.windows(6).position(|name| name == b"zicbom").unwrap();
    file[at..at + 6].copy_from_slice(b"zicond");
    sandbox.write("f.elf", file);
    sandbox.verify("f.elf").assert_refused(&["f.elf", "zicond", CORE, "-march"]);
    verify(&sandbox, &["ibex"], &["--model", "value", "f.elf"]).assert_verdict("secure");
}

/// Returns the hardened text.
fn harden_bit_manipulation(model: &str) -> String {
    // `cmix a0, t3, t1, t4` reads `t4` from the field where other instructions have their function.
    let body = "li t3, 0xf; lw t4, (t0); rori t1, t4, 4; .insn r4 0x33, 1, 3, a0, t1, t3, t4; sw a0, (t0)
                lw t4, 4(t0); rori t1, t4, 4; .insn r4 0x33, 1, 3, a0, t1, t3, t4; sw a0, 4(t0); li a0, 0";
    let output = "value = 0xa7\n[[output]]\nname = 'mixed'\nshares = ['x[7:0]', 'y[7:0]']";
    let sandbox = function(&body.replace("; ", "\n"), &format!("model = '{model}'\n{SHARED}\n{output}"));
    let build = format!(
        "riscv64-unknown-elf-gcc {MARCH} -mabi=ilp32 -mno-relax -nostdlib -e f {{source}} -o {{elf}}"
    );
    verify(&sandbox, &[CORE], &["f.elf"]).assert_verdict("leak");
    succeed(&sandbox, &["harden", "f.S", "--policy", "f.aleak.toml", "--build", &build, "-o", "fixed.S"]);
    sandbox.compile(Compiler::Gcc, &format!("{MARCH} fixed.S -Wl,--entry=f"), "f.elf");
    assert_eq!(verify(&sandbox, &[CORE], &["f.elf"]).assert_verdict("secure").output("mixed"), "aa");
    fs::read_to_string(sandbox.path("fixed.S")).unwrap()
}

#[test]
#[ignore = "many proofs on a large core"]
fn harden_clears_what_a_rotation_leaves() {
    let fixed = harden_bit_manipulation("transition");
    assert!(fixed.contains("mul zero"), "{fixed}");
}

#[test]
#[ignore = "many proofs on a large core"]
fn harden_keeps_a_third_source_while_it_clears_registers() {
    harden_bit_manipulation("robust");
}
