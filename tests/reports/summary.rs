//! The text that is cut to a screen.

use crate::common::Compiler;
use crate::program::{ELF, KEY, Program};

#[test]
fn the_summary_keeps_the_file_and_line_of_a_long_path() {
    let folders = "a_folder_of_some_length/".repeat(8);
    let source = format!(
        "unsigned share0, share1, out;\n#line 7 \"/{folders}masked/cipher.c\"\n\
         void run(void) {{ out = share0 ^ share1; }}"
    );
    let program = Program::c(&source, Compiler::Gcc, "-O2");
    let command = ["verify", "--cpu=ibex", "--model=value", ELF, "--verbose"];
    let summary = program.policy(KEY).sandbox.aleak(&command[..4]).stdout;
    let line = |start: &str| summary.lines().find(|line| line.trim().starts_with(start)).expect(&summary);
    assert!(
        line("Leak of key at .../a_folder_of_some_length/").contains("/masked/cipher.c:7, "),
        "{summary}"
    );
    assert!(line("instruction").contains("in run (.../a_folder_of_some_length/"), "{summary}");
    assert!(["Leak", "instruction"].iter().all(|start| line(start).len() <= 120), "{summary}");
    let in_full = program.sandbox.aleak(&command).stdout;
    assert!(in_full.contains(&format!("Leak of key at /{folders}masked/cipher.c:7")), "{in_full}");
}
