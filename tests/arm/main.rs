//! The Cortex-M cores through the command line.

mod armistice;
#[path = "../common/mod.rs"]
pub mod common;
mod cycles;
mod licensee;
mod programs;
mod qemu;
mod special;
mod stream;
mod templates;
mod windows;

use std::process::Command;

use common::{Report, Sandbox};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const M3: &str = "cortex-m3";
const M4: &str = "cortex-m4";

const GCC: &str = "arm-none-eabi-gcc -Wl,--no-warn-rwx-segments";
const CLANG: &str = "clang --target=arm-none-eabi -fuse-ld=lld";
const FLASH_AND_RAM: &str = "-Wl,-Ttext=0x08000000,-Tdata=0x20000000";
const THUMB: &str = ".syntax unified\n.thumb\n";

/// Runs a command, split at spaces, in the sandbox and returns its standard output.
fn tool(sandbox: &Sandbox, command: &str) -> Vec<u8> {
    let words: Vec<&str> = command.split_whitespace().collect();
    let output = Command::new(words[0]).args(&words[1..]).current_dir(sandbox.root()).output();
    let output = output.unwrap_or_else(|error| panic!("cannot run {command}; see scripts/test: {error}"));
    assert!(
        output.status.success(),
        "{command}: {}\n{}",
        output.status,
        String::from_utf8_lossy(&output.stderr)
    );
    output.stdout
}

/// Builds `test.elf`, whose function `run` the tests call.
fn compile(sandbox: &Sandbox, compiler: &str, cpu: &str, arguments: &str) {
    let fpu = if cpu == M4 { "-mfpu=fpv4-sp-d16 -mfloat-abi=softfp" } else { "-mfloat-abi=soft" };
    let target = format!("-mthumb -mcpu={cpu} {fpu} -g -ffreestanding -nostdlib");
    tool(sandbox, &format!("{compiler} {target} {arguments} -o test.elf"));
}

/// Builds `run` from `code`, with 64 bytes of RAM named `memory`, and a policy that adds `policy` to the call.
fn assemble(sandbox: &Sandbox, code: &str, policy: &str) {
    let data = ".data\n.balign 8\nmemory: .space 64\n";
    sandbox.write("test.S", format!("{THUMB}{data}.text\n.globl run\n.thumb_func\nrun: {code}\nbx lr\n"));
    sandbox.write("test.aleak.toml", format!("version = 1\n[firmware]\ncall = 'run'\n{policy}"));
    compile(sandbox, GCC, M4, &format!("test.S -Wl,--entry=run {FLASH_AND_RAM}"));
}

/// `cpu` may be followed by more options.
fn verify(sandbox: &Sandbox, cpu: &str) -> Report {
    sandbox.verify(&format!("--model value --cpu {cpu} test.elf")).report()
}

const MEMORY_OUTPUT: &str = "[[output]]\nname = 'memory'\nshares = ['memory']\n";

fn words(report: &Report) -> Vec<u32> {
    let hex = report.output("memory");
    (0..hex.len())
        .step_by(8)
        .map(|at| u32::from_str_radix(&hex[at..at + 8], 16).unwrap().swap_bytes())
        .collect()
}

#[test]
fn an_instruction_that_is_not_modelled_stops_the_run_and_is_named() {
    let sandbox = Sandbox::new();
    for (cpu, code, named, cause) in [
        (M4, "vadd.f32 s0, s1, s2", "vadd.f32 s0, s1, s2", "floating-point arithmetic"),
        (M3, "vmrs r0, fpscr", "vmrs r0, fpscr", "only cortex-m4"),
        (M3, "vmov s0, r1", "vmov s0, r1", "only cortex-m4"),
        (M3, "uadd8 r0, r1, r2", "uadd8 r0, r1, r2", "DSP extension"),
        (M3, "umaal r0, r1, r2, r3", "umaal r0, r1, r2, r3", "DSP extension"),
        (M3, "svc 7", "svc #7", "exceptions are not modelled"),
        (M3, "bl 1f; 1: udf 1", "udf #1", "exceptions are not modelled"),
        (M3, "ldr r0, =memory + 2; ldrd r2, r3, [r0]", "ldrd r2, r3, [r0]", "not aligned"),
        (M3, "adr r0, 1f; bx r0; .balign 4; 1:", "bx r0", "not Thumb code"),
        (M3, "cmp r0, r0; ite ne; movne r0, 1; sxtb16eq r0, r1", "sxtb16eq r0, r1", "DSP extension"),
    ] {
        assemble(&sandbox, code, "");
        let report = verify(&sandbox, cpu);
        report
            .assert_verdict("unknown")
            .assert_mentions("findings", named)
            .assert_mentions("findings", cause);
        report.assert_mentions("findings", "test.S:");
    }
}

#[test]
fn arguments_follow_the_calling_convention_in_each_call() {
    let sandbox = Sandbox::new();
    let source = "unsigned long long memory[6];
        void run(int a, unsigned long long b, int c, unsigned long long d, unsigned long long *to) {
            to[0] = a, to[1] = b, to[2] = c, to[3] = d, to[4]++;
        }";
    sandbox.write("test.c", source);
    let arguments = "[1, { u64 = 0x300000002 }, 4, { u64 = 0x600000005 }, 'memory']";
    let policy =
        format!("version = 1\n[firmware]\ncall = 'run'\ncalls = 3\nargs = {arguments}\n{MEMORY_OUTPUT}");
    sandbox.write("test.aleak.toml", policy);
    // At address 0, the code lies under the vector table that aleak boots from.
    compile(&sandbox, GCC, M3, "-O1 test.c -Wl,--entry=run,-Ttext=0,-Tbss=0x20000000");
    assert_eq!(words(&verify(&sandbox, M3)), [1, 0, 2, 3, 4, 0, 5, 6, 3, 0, 0, 0]);
}

#[test]
fn primask_and_msp_can_be_read_and_written() {
    let sandbox = Sandbox::new();
    let code = "ldr r0, =memory; cpsid i; mrs r1, primask; cpsie i; mrs r2, primask
        msr primask, r1; mrs r3, primask; stm r0!, {r1-r3}
        mrs r1, msp; msr msp, r0; sub r2, sp, r1; add r2, r1; subs r2, r0; msr msp, r1; adds r2, 7; str r2, [r0]";
    assemble(&sandbox, code, MEMORY_OUTPUT);
    assert_eq!(words(&verify(&sandbox, M3))[..4], [1, 0, 1, 7]);
}

#[test]
fn labels_lie_in_core_and_floating_point_registers() {
    let sandbox = Sandbox::new();
    let policy = "[[secret]]\nname = 'a'\nshares = ['reg:ip', 'reg:s17']\n";
    for (code, verdict) in [("vmov r1, s17", "secure"), ("vmov r1, s17; eor r1, ip", "leak")] {
        assemble(&sandbox, code, policy);
        verify(&sandbox, M4).assert_verdict(verdict).assert_mentions("assumptions", "not Arm's RTL");
    }
    sandbox.verify("--cpu cortex-m3 test.elf").assert_refused(&["reg:s17"]);
}

#[test]
fn flags_from_a_share_may_steer_an_it_block_but_not_a_branch() {
    let sandbox = Sandbox::new();
    let policy = "[[secret]]\nname = 'a'\nshares = ['reg:r0[0]', 'reg:r1[0]']\n";
    for (code, verdict) in [
        ("cmp r0, 0; ite eq; moveq r2, 5; addne r2, 9; adds r2, 1", "secure"),
        ("cmp r0, 0; it ne; eorne r1, 1", "leak"),
        ("cbz r0, 1f; nop; 1:", "unknown"),
    ] {
        assemble(&sandbox, code, policy);
        verify(&sandbox, M3).assert_verdict(verdict);
    }
}
