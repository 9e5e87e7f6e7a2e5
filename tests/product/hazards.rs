//! `aleak hazards` finds the published leaks, its rules are enough for a gadget, and its vectors are what it verified.
//!
//! Each change is tested on some places. The nightly run studies all places on each core.

use std::collections::BTreeSet;
use std::fs;

use serde_json::{Value, json};

use crate::common::Sandbox;
use crate::schemas::validate;

/// How to write and build assembly for an architecture, with the registers that the test vectors use.
struct Toolchain {
    compilers: [&'static str; 2],
    link: &'static str,
    /// Up to the first step of the gadget.
    head: &'static str,
    /// With `X`, `Y` and `MASK` for the offsets of the inputs, and `OUT` for that of `x & y ^ mask`.
    step: &'static str,
    /// Of the registers that a step uses.
    clear: &'static str,
    /// How a vector's instruction that clears a register ends.
    clearing_operands: &'static str,
    tail: &'static str,
}

const RISCV: Toolchain = Toolchain {
    compilers: ["riscv64-unknown-elf-gcc", "clang --target=riscv32-unknown-elf -fuse-ld=lld"],
    link: "-march=rv32imc -mabi=ilp32 -nostdlib -Wl,-e0",
    head: ".option norvc; gadget: mv x8, x10; addi x16, x8, 1; li x12, 77",
    step: "lw x5, X(x8); lw x6, Y(x8); lw x7, MASK(x8); and x5, x5, x6; xor x5, x5, x7; sw x5, OUT(x8)",
    clear: "li x5, 0; li x6, 0; li x7, 0",
    clearing_operands: ", x0, 0",
    tail: "ret",
};

const THUMB: Toolchain = Toolchain {
    compilers: ["arm-none-eabi-gcc", "clang --target=arm-none-eabi -fuse-ld=lld"],
    link: "-mcpu=cortex-m4 -mthumb -nostdlib -Wl,-e0,-Ttext=0x08000000",
    head: ".syntax unified; .thumb_func; gadget: push {r4, r8}; add r12, r0, 1; mov r4, 77",
    step: "ldr r1, [r0, X]; ldr r2, [r0, Y]; ldr r3, [r0, MASK]; and r1, r1, r2; eor r1, r1, r3; str r1, [r0, OUT]",
    clear: "mov r1, 0; mov r2, 0; mov r3, 0",
    clearing_operands: ", #0",
    tail: "pop {r4, r8}; bx lr",
};

const AND_POLICY: &str = r#"
firmware = { call = "gadget", args = ["words"] }
buffer = [{ name = "words", size = 128 }]
secret = [
    { name = "a", shares = ["words[31:0]", "words+4[31:0]"], value = 0x12345678 },
    { name = "b", shares = ["words+8[31:0]", "words+12[31:0]"], value = 0x0ff0ff0f },
]
mask = [{ at = "words+16[31:0]" }]
output = [{ name = "c", shares = ["words+20[31:0]", "words+32[31:0]"], expect = 0x02305608 }]
"#;

/// What the masked AND does with its shares.
const PLACES_OF_THE_AND: [&str; 6] = ["xor_op1", "xor_op2", "xor_result", "load", "store", "replaced"];

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("no list: {value}"))
}

fn texts(value: &Value) -> impl Iterator<Item = &str> {
    list(value).iter().map(|text| text.as_str().unwrap())
}

/// The report, and the text that was printed.
fn study(sandbox: &Sandbox, arguments: &str) -> (Value, String) {
    let outcome = sandbox.run(&format!("hazards --json rules.json {arguments}"));
    outcome.assert_prints(1, &[]);
    let report = sandbox.read_json("rules.json");
    assert_eq!(report["complete"], true, "{outcome}");
    (report, outcome.stdout)
}

#[track_caller]
fn pattern<'a>(core: &'a Value, id: &str) -> &'a Value {
    list(&core["patterns"]).iter().find(|pattern| pattern["id"] == id).unwrap_or_else(|| panic!("no {id}"))
}

/// Returns the pattern's rule.
#[track_caller]
fn assert_leaks<'a>(core: &'a Value, id: &str, signals: &[&str], remedy: &[&str]) -> &'a Value {
    let pattern = pattern(core, id);
    assert_eq!(pattern["verdict"], "leak", "{pattern}");
    for wanted in signals {
        assert!(texts(&pattern["signals"]).any(|signal| signal.contains(wanted)), "no {wanted}: {pattern}");
    }
    let rule = &core["rules"][pattern["rule"].as_u64().unwrap() as usize - 1];
    assert_eq!(rule["remedy"]["steps"], json!(remedy), "{rule}");
    rule
}

/// ISW's AND in four steps. The values of one step are independent of the secrets, and those of two steps are not.
fn masked_and(toolchain: &Toolchain, between: &str) -> String {
    let steps = [[0, 8, 16, 20], [0, 12, 16, 24], [4, 8, 24, 28], [4, 12, 28, 32]].map(|offsets| {
        let fill = |code: String, (name, offset): (&str, u32)| code.replace(name, &offset.to_string());
        ["X", "Y", "MASK", "OUT"].into_iter().zip(offsets).fold(toolchain.step.to_owned(), fill)
    });
    format!("{}\n{}\n{}\n", toolchain.head, steps.join(&format!("\n{between}\n")), toolchain.tail)
}

/// Puts the remedy of each rule that applies between the steps of the AND, and nothing else.
fn assert_rules_make_the_and_secure(sandbox: &Sandbox, toolchain: &Toolchain, core: &Value) {
    let is_used = |places: &Value| texts(places).any(|place| PLACES_OF_THE_AND.contains(&place));
    let applies = |rule: &&Value| {
        let keeps_a_register = |id: &str| id.starts_with("resting") || id.starts_with("overwrite_by");
        is_used(&rule["first"]) && is_used(&rule["second"]) || texts(&rule["patterns"]).any(keeps_a_register)
    };
    let mut between = Vec::new();
    for remedy in list(&core["rules"]).iter().filter(applies).map(|rule| &rule["remedy"]) {
        // The example clears its own registers, and a step of the AND loads its shares anyway.
        let steps = texts(&remedy["steps"]).filter(|step| *step != "late");
        let mut lines = texts(&remedy["code"]).filter(|line| !line.ends_with(toolchain.clearing_operands));
        let code = steps.map(|step| if step == "clear" { toolchain.clear } else { lines.next().unwrap() });
        let code = code.collect::<Vec<_>>().join("; ");
        between.extend((!between.contains(&code)).then_some(code));
    }
    sandbox.write("and.aleak.toml", AND_POLICY);
    for (between, verdict) in [(between.join("\n"), "secure"), (String::new(), "leak")] {
        sandbox.write("and.s", masked_and(toolchain, &between));
        sandbox
            .shell(&format!("{} {} and.s -o and.elf", toolchain.compilers[0], toolchain.link))
            .assert_prints(0, &[]);
        let cpu = core["cpu"]["name"].as_str().unwrap();
        let report = sandbox.verify(&format!("--cpu {cpu} --model robust and.elf")).report();
        assert_eq!(report.verdict(), verdict, "with\n{between}\n{report}");
    }
}

/// Both assemblers give the verified bytes for each statement in `vectors/`, and `aleak verify` gives the first rules'
/// examples their verdicts.
fn assert_vectors_are_what_was_verified(
    sandbox: &Sandbox,
    toolchain: &Toolchain,
    report: &Value,
    rules: usize,
) {
    let index = sandbox.read_json("vectors/index.json");
    let (mut statements, mut source, mut codes) = (BTreeSet::new(), String::new(), Vec::new());
    for vector in list(&index["vectors"]) {
        let text = sandbox.read(&format!("vectors/{}", vector["file"].as_str().unwrap()));
        let known = statements.len();
        statements.extend(
            text.lines().filter(|line| line.starts_with('\t') && !line.contains("aleak_")).map(String::from),
        );
        if statements.len() > known {
            // Each in its own section, as if it were a file.
            let text = text.replace("\t.text", &format!("\t.section .text.{known}, \"ax\""));
            source += &["vector", "begin", "end"]
                .iter()
                .fold(text, |text, it| text.replace(&format!("\n{it}:"), ""));
            codes.push(vector);
        }
    }
    sandbox.write("all.S", source);
    for compiler in toolchain.compilers {
        sandbox.shell(&format!("{compiler} {} all.S -o all.elf", toolchain.link)).assert_prints(0, &[]);
        let built: String =
            fs::read(sandbox.path("all.elf")).unwrap().iter().map(|it| format!("{it:02x}")).collect();
        for vector in &codes {
            assert!(built.contains(vector["code"].as_str().unwrap()), "{compiler}: {vector}");
        }
    }
    for rule in list(&report["rules"]).iter().filter(|rule| rule["verdict"] == "leak").take(rules) {
        for (part, verdict) in [("example", "leak"), ("remedy", "secure")] {
            let file = format!("{}.S", rule[part]["vector"].as_str().unwrap());
            let vector = list(&index["vectors"]).iter().find(|vector| vector["file"] == file).unwrap();
            let build = format!("{} {} vectors/{file} -o one.elf", toolchain.compilers[0], toolchain.link);
            sandbox.shell(&build).assert_prints(0, &[]);
            let [cpu, policy, model] = [&report["cpu"]["name"], &vector["policy"], &report["model"]]
                .map(|text| text.as_str().unwrap());
            let arguments = format!("--cpu {cpu} --model {model} --policy vectors/{policy} one.elf");
            sandbox.verify(&arguments).report().assert_verdict(verdict);
        }
    }
}

fn assert_shows_armistice(m3: &Value) {
    let rule = assert_leaks(m3, "xor_op1__xor_op1", &["read_a", "path_a.operand"], &["alu"]);
    assert_eq!(rule["ends"], json!({ "nops": null, "alu": 2 }));
    assert_leaks(m3, "xor_op2__xor_op2", &["read_b", "path_b.operand"], &["alu"]);
    assert_leaks(m3, "xor_result__xor_result", &["execute.alu"], &["alu"]);
    let path = ["read_b", "path_b.operand", "lsu.store_data", "ram.last_written_word"];
    let rule = assert_leaks(m3, "store__store", &path, &["store"]);
    assert_eq!(rule["ends"], json!({ "nops": null, "alu": null }));
    // Bits 5 to 3 of a 16-bit move's immediate address port B, and bits 2 to 0 do not.
    assert_leaks(m3, "xor_op2__immediate", &["read_b"], &["alu"]);
    assert_leaks(m3, "xor_op2__immediate_upper", &["read_b"], &["alu"]);
    assert_eq!(pattern(m3, "xor_op2__immediate16")["verdict"], "secure");
}

#[test]
fn the_cortex_m3_has_the_leaks_of_armistice() {
    let sandbox = Sandbox::new();
    let places =
        "xor_op?,xor_result,skipped_op1,load,store,immediate,immediate16,immediate_upper,overwrite_by*";
    let (report, text) =
        study(&sandbox, &format!("--cpu cortex-m3 --distance 2 --only {places} --emit vectors"));
    assert_shows_armistice(&report);
    assert!(text.contains("+ str.w r4, [r0, #96]") && text.contains("run a store (1 cycle)"), "{text}");
    assert_rules_make_the_and_secure(&sandbox, &THUMB, &report);
    assert_vectors_are_what_was_verified(&sandbox, &THUMB, &report, 2);
}

fn assert_coco_is_mended(ibex: &Value, hardened: &Value) {
    assert_leaks(ibex, "resting_op1", &["register_file_i.rdata_a_o"], &["clear", "nop"]);
    assert_leaks(ibex, "immediate__immediate", &["register_file_i.rdata_b_o"], &["nop"]);
    assert_leaks(ibex, "load_misaligned__load", &["load_store_unit_i"], &["load"]);
    assert_leaks(ibex, "load_misaligned__load_misaligned", &["load_store_unit_i"], &["misaligned"]);
    assert_leaks(ibex, "xor_op1__xor_op2", &["multdiv_i"], &["nop"]);
    for id in
        ["resting_op1", "immediate__immediate", "load_misaligned__load", "load_misaligned__load_misaligned"]
    {
        assert_eq!(pattern(hardened, id)["verdict"], "secure", "{id}");
    }
    assert!(!pattern(hardened, "xor_op1__xor_op2").to_string().contains("multdiv_i"));
    // What the paper leaves to the software.
    assert_leaks(hardened, "xor_op1__xor_op1", &[], &["nop"]);
    assert_leaks(hardened, "overwrite_by_load", &["register_file_i"], &["clear"]);
}

#[test]
fn the_hazards_that_coco_reports_are_gone_on_the_hardened_ibex() {
    let sandbox = Sandbox::new();
    let places = "xor_op?,skipped_op1,load,load_misaligned,store,immediate,resting_op1,overwrite_by_load";
    let arguments = format!("--cpu ibex --compare ibex-hardened --distance 2 --only {places} --emit vectors");
    let (report, text) = study(&sandbox, &format!("{arguments} --html rules.html"));
    let comparison = &report["comparison"];
    assert_coco_is_mended(&report, &comparison["other"]);
    assert_eq!(comparison["forward"][0]["gone"], json!(["resting_op1"]));
    assert!(text.contains("At rest in a register, A meets B in register_file_i\n    gone\n"), "{text}");
    let page = sandbox.read("rules.html");
    assert_eq!(
        page.matches("<section").count(),
        list(&report["rules"]).len() + list(&comparison["backward"]).len()
    );
    validate(&sandbox, "hazards", std::slice::from_ref(&report)).assert_prints(0, &[]);

    for core in [&report, &comparison["other"]] {
        assert_rules_make_the_and_secure(&sandbox, &RISCV, core);
    }
    assert_vectors_are_what_was_verified(&sandbox, &RISCV, &report, 1);
}

#[test]
fn what_is_not_proved_never_counts_as_no_hazard() {
    let sandbox = Sandbox::new();
    // The time of a division depends on its operands, and the M3 has no floating-point registers.
    let outcome = sandbox.run("hazards --cpu cortex-m3 --only div_op1,float_op2");
    outcome.assert_prints(3, &["Keep shares out", "first operand of udiv", "does not run them: float_op2"]);
    sandbox.run("hazards --cpu cortex-m3 --only float_op2").assert_refused(&["runs none"]);

    for (option, named) in
        [("--timeout 0", "time limit"), ("--timeout 0.5", "time limit"), ("--max-memory 1K", "memory")]
    {
        let outcome = sandbox.run(&format!("hazards --cpu ibex --json rules.json {option}"));
        assert!(!outcome.assert_prints(3, &["are not complete", named]).contains("no hazard"));
        let report = sandbox.read_json("rules.json");
        assert_eq!((&report["verdict"], &report["complete"]), (&json!("unknown"), &json!(false)));
        for pattern in list(&report["patterns"]) {
            assert_eq!(pattern["verdict"] == "secure", pattern["rule"].is_null(), "{pattern}");
        }
    }
}

#[test]
fn bad_usage_is_refused_before_any_work() {
    let sandbox = Sandbox::new();
    sandbox.write("taken/mine.S", "nop");
    for (arguments, message) in [
        ("", "--cpu"),
        ("--cpu ibex --compare ibx", "did you mean `ibex`"),
        ("--cpu ibex --only lod", "did you mean `load`"),
        ("--cpu ibex --order 2", "order 1"),
        ("--cpu ibex --distance 1", "--distance"),
        ("--cpu ibex --emit taken", "not overwritten"),
        ("--cpu ibex --json same --html ./same", "same place"),
    ] {
        sandbox.run(&format!("hazards {arguments}")).assert_refused(&[message]);
    }
}

#[test]
#[ignore = "studies all places on each core"]
fn all_rules_of_each_core() {
    let cores = Sandbox::new().run("cpu list").stdout;
    let cores = cores
        .lines()
        .filter_map(|line| line.split(' ').next())
        .filter(|name| crate::fixtures::project(&format!("cpus/{name}/profile.toml")).is_file());
    let study_whole = |cpu: &str| {
        let (sandbox, toolchain) = (Sandbox::new(), if cpu.starts_with("cortex") { &THUMB } else { &RISCV });
        let (report, _) = study(&sandbox, &format!("--cpu {cpu} --emit vectors"));
        assert_rules_make_the_and_secure(&sandbox, toolchain, &report);
        assert_vectors_are_what_was_verified(&sandbox, toolchain, &report, usize::MAX);
        (cpu.to_owned(), report)
    };
    let reports: Value = cores.map(study_whole).collect();
    assert_shows_armistice(&reports["cortex-m3"]);
    assert_coco_is_mended(&reports["ibex"], &reports["ibex-hardened"]);
    for id in ["resting_op2", "resting_write", "resting_both"] {
        assert_eq!(pattern(&reports["ibex"], id)["verdict"], "leak", "{id}");
        assert_eq!(pattern(&reports["ibex-hardened"], id)["verdict"], "secure", "{id}");
    }
}
