//! Random C programs that unmask a secret somewhere in their window, and their twins that do not.
//!
//! In some, set-up code or an error loop keeps the run from the unmasking. Those are no more `secure` than the rest.

use fastrand::Rng;

use super::*;
use crate::common::for_each_seed;

const LEVELS: [&str; 6] = ["-O0", "-O1", "-O2", "-O3", "-Os", "-Og"];
const LINKAGES: [&str; 5] = [
    "",
    "static",
    "static inline",
    "__attribute__((noinline))",
    "static inline __attribute__((always_inline))",
];
const PARKS: [&str; 6] = [
    "for (;;) {}",
    "{ led = 1; for (;;) {} }",
    "for (;;) __asm__ volatile(\"wfi\");",
    "__builtin_trap();",
    "fail();",
    "{ report(0); fail(); }",
];

/// `LEAKY` chooses between the program and its twin.
const PRELUDE: &str = r#"#include "aleak.h"
SHARED unsigned x0, x1, mask, copy[2];
volatile unsigned out, led, depth, choice, yes = 1, no, broken = LEAKY;
ALEAK_SECRET(x, x0, x1);
ALEAK_MASK(mask);
ALEAK_PUBLIC(choice);
#define PARTNER(share) (LEAKY ? (share) : mask)
__attribute__((noinline, noreturn)) void fail(void) { for (;;) {} }
__attribute__((noinline)) void report(unsigned value) { out = value; }
__attribute__((noinline)) void descend(int n) { if (n) { depth++; descend(n - 1); } }
"#;

struct Generator<'a> {
    rng: &'a mut Rng,
    functions: String,
    count: usize,
}

impl Generator<'_> {
    fn pick(&mut self, options: &[&'static str]) -> &'static str {
        options[self.rng.usize(..options.len())]
    }

    /// Defines a function whose body may name it as `SELF`.
    fn define(&mut self, linkage: &str, parameters: &str, body: &str) -> String {
        self.count += 1;
        let name = format!("g{}", self.count);
        self.functions +=
            &format!("{linkage} void {name}({parameters}) {{\n{}\n}}\n", body.replace("SELF", &name));
        name
    }

    fn filler(&mut self) -> String {
        let statement = |it: &mut Self| match it.rng.u8(..6) {
            0 => format!("descend({});\n", it.rng.u8(1..4)),
            1 => format!("if (no) {}\n", it.pick(&PARKS)),
            2 => "for (unsigned i = 0; i < yes + 1; i++) led = i;\n".into(),
            3 => "out = x0;\n".into(),
            4 => "out = x1 ^ mask;\n".into(),
            _ => "if (no) report(1);\n".into(),
        };
        (0..self.rng.u8(..3)).map(|_| statement(self)).collect()
    }

    /// Buries `code` among other statements, where it still runs.
    fn bury(&mut self, code: String, levels: u8) -> String {
        let code = format!("{}{code}\n{}", self.filler(), self.filler());
        if levels == 0 {
            return code;
        }
        let linkage = self.pick(&LINKAGES);
        let code = match self.rng.u8(..6) {
            0 => format!("if (yes) {{\n{code}}}"),
            1 => format!("for (unsigned i = 0; i < 2; i++) if (i == yes) {{\n{code}}}"),
            2 => {
                let body = format!("if (n) SELF(n - 1);\nif (n == {}) {{\n{code}}}", self.rng.u8(..3));
                format!("{}(yes + 1);", self.define("", "unsigned n", &body))
            }
            3 => format!("{{ void (*volatile op)(void) = {}; op(); }}", self.define("", "void", &code)),
            _ => format!("{}();", self.define(linkage, "void", &code)),
        };
        self.bury(code, levels - 1)
    }

    /// The code that the entry function runs, with a window around `site`.
    fn window(&mut self, value: &str, site: String) -> String {
        let levels = self.rng.u8(..3);
        let inside = self.bury(site, levels);
        match self.rng.u8(..7) {
            0 | 1 => inside,
            2 => format!("ALEAK_BEGIN();\n{inside}\nALEAK_END();"),
            3 => format!(
                "ALEAK_BEGIN();\nunsigned t = {value};\nALEAK_END();\nif (yes) {{ report(0); report(t); }}"
            ),
            kind => {
                let linkage = self.pick(&LINKAGES[..4]);
                let name = self.define(linkage, "unsigned n", &format!("out = x0;\nif (n) {{\n{inside}}}"));
                self.functions +=
                    &format!("ALEAK_WITHIN({name});\nvoid (*volatile checked)(unsigned) = {name};\n");
                match kind {
                    4 => format!("checked(yes);\n{name}(0);"),
                    5 => format!("checked(0);\n{name}(1);"),
                    _ => format!("checked(0);\nif (choice & 1) LEAKY ? {name}(1) : report(2);"),
                }
            }
        }
    }

    /// The source, and its entry.
    fn program(mut self) -> (String, &'static str) {
        let (set_up, value) = match self.rng.u8(..6) {
            0 => ("copy[0] = x0;\ncopy[1] = x1;\n", "copy[0] ^ PARTNER(copy[1])"),
            1 => ("if (LEAKY) { x0 = mask; x1 = mask ^ 0x2b7e; }\nreport(0);\n", "x0 ^ PARTNER(x1)"),
            _ => ("", "x0 ^ PARTNER(x1)"),
        };
        let mut site = format!("out = {value};");
        if self.rng.u8(..5) == 0 {
            site = format!("out = x0;\nif (broken) {}\n{}{site}", self.pick(&PARKS), self.filler());
        }
        let body = format!("{set_up}{}{}", self.filler(), self.window(value, site));
        let end = self.pick(&["return 0;", PARKS[0], PARKS[2], "fail();"]);
        let (rest, entry) = match self.rng.u8(..3) {
            0 => (format!("void f(void) {{\n{body}\n}}\nALEAK_CALL(f);"), "f"),
            1 => (format!("int main(void) {{\n{body}\n{end}\n}}"), "main"),
            _ => {
                let start = "void _start(void) { led = 0; main(); for (;;) {} }";
                (format!("__attribute__((noinline)) int main(void) {{\n{body}\n{end}\n}}\n{start}"), "_start")
            }
        };
        let prelude = PRELUDE.replace("SHARED", self.pick(&["", "volatile"]));
        (format!("{prelude}{}{rest}\n", self.functions), entry)
    }
}

fn reason(outcome: &Outcome) -> String {
    outcome.try_report().map_or(outcome.stderr.clone(), |report| report.findings()[0]["reason"].to_string())
}

#[test]
fn no_program_that_unmasks_is_secure_and_nearly_all_twins_are() {
    let (mut pairs, mut alarms) = (0, Vec::new());
    for_each_seed(24, |rng| {
        let (source, entry) = Generator { rng, functions: String::new(), count: 0 }.program();
        let (core, clang) = (CORES[rng.usize(..CORES.len())], rng.bool());
        let flags = format!(
            "{} {} -e {entry}",
            LEVELS[rng.usize(..LEVELS.len())],
            if rng.u8(..6) == 0 { "-g0" } else { "" }
        );
        let seed = format!("--seed {}", rng.u8(..));
        let [leaky, twin] = [1, 0].map(|leaky| {
            Firmware::of(core, clang, "t.c", &format!("{flags} -DLEAKY={leaky}"), &source, "").verify(&seed)
        });
        let case = format!("{} {flags}\n{source}", compiler(core, clang));
        assert!(matches!(leaky.status, Some(1..=3)), "{case}\n{leaky}");
        assert!(matches!(twin.status, Some(0 | 2 | 3)), "{case}\n{twin}");
        pairs += 1;
        alarms.extend((twin.status != Some(0)).then(|| format!("{case}{}\n", reason(&twin))));
    });
    println!("{} of {pairs} twins are not secure\n{}", alarms.len(), alarms.join("\n"));
    // About one twin in twenty lacks debug information that it needs, or has two loops that could be its end.
    assert!(alarms.len() <= 2 + pairs / 16);
}
