//! The tutorials do what they say.
//!
//! A block whose fence names a file is saved, a `diff` block edits the last such file, and the commands of a
//! `console` block run. The lines shown must occur in their output in that order, where `...` is any text.

use crate::common::Sandbox;
use crate::fixtures::{edited, project_text};

/// The words after each opening fence, and the lines of its block.
pub fn code_blocks(markdown: &str) -> impl Iterator<Item = (&str, &str)> {
    markdown.split("\n```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap())
}

fn matches(shown: &str, printed: &str) -> bool {
    let Some((head, tail)) = shown.split_once("...") else { return shown == printed };
    let Some(rest) = printed.strip_prefix(head) else { return false };
    (0..=rest.len()).filter_map(|skipped| rest.get(skipped..)).any(|rest| matches(tail, rest))
}

fn follow(tutorial: &str) {
    let (sandbox, markdown) = (Sandbox::new(), project_text(tutorial));
    let (mut file, mut functions, mut verdicts) = ("", String::new(), Vec::new());
    for (fence, block) in code_blocks(&markdown) {
        match fence.split_once(' ') {
            Some((_, name)) => {
                file = name;
                sandbox.write(file, format!("{block}\n"));
            }
            None if fence == "diff" => {
                let side =
                    |sign| block.lines().filter_map(|line| line.strip_prefix(sign)).collect::<Vec<_>>();
                sandbox
                    .write(file, edited(&sandbox.read(file), &side('-').join("\n"), &side('+').join("\n")));
            }
            None => {
                assert_eq!(fence, "console", "this block would go untested");
                for step in block.strip_prefix("$ ").unwrap().split("\n$ ") {
                    let (command, shown) = step.split_once('\n').unwrap_or((step, ""));
                    let outcome = sandbox.shell(&format!("{functions}{command}"));
                    let mut printed = outcome.assert_prints(shown.starts_with("leak").into(), &[]).lines();
                    for line in shown.lines() {
                        assert!(printed.any(|printed| matches(line, printed)), "no {line:?}\n{outcome}");
                    }
                    functions.extend(command.contains("() {").then(|| format!("{command}\n")));
                    verdicts.extend(command.starts_with("aleak verify").then_some(outcome.status));
                }
            }
        }
    }
    assert!(
        verdicts.contains(&Some(1)) && verdicts.last() == Some(&Some(0)),
        "no way from a leak to a proof"
    );
}

#[test]
fn from_c_to_a_proof() {
    follow("docs/tutorial-firmware.md");
}

#[test]
fn from_verilog_to_a_proof() {
    follow("docs/tutorial-verilog.md");
}

#[test]
fn the_walkthrough_shows_what_is_printed() {
    let (sandbox, markdown) = (Sandbox::new(), project_text("docs/walkthrough.md"));
    for name in ["dom_and.json", "dom_and.aleak.toml", "dom_and_leaky.json", "dom_and_leaky.aleak.toml"] {
        sandbox.write(name, project_text(&format!("netlists/dom_and/{name}")));
    }
    let steps: Vec<_> = code_blocks(&markdown).filter(|(fence, _)| *fence == "console").collect();
    assert!(!steps.is_empty());
    for (_, block) in steps {
        let (command, shown) = block.strip_prefix("$ ").unwrap().split_once('\n').unwrap();
        assert_eq!(sandbox.shell(command).stdout.trim_end(), shown);
    }
}
