//! Holds the source to the rules of docs/architecture.md that the compiler cannot check.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

/// A module may import those before it, and no other.
const LAYERS: &[&str] = &[
    "base", "yosys", "netlist", "expr", "prove", "sim", "isa", "firmware", "cfg", "policy", "cpu", "run",
    "cohort", "leakage", "report", "explain", "verify", "harden", "hazards", "timing", "traces", "suite",
    "starter", "cli",
];

struct Source {
    /// Relative to `src`.
    path: PathBuf,
    /// Without comments and unit tests.
    code: String,
}

fn sources(folder: &Path) -> Vec<Source> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut found = Vec::new();
    for entry in fs::read_dir(root.join(folder)).unwrap() {
        let path = folder.join(entry.unwrap().file_name());
        if path.file_stem().unwrap().to_str().unwrap().ends_with("tests") {
            continue;
        } else if root.join(&path).is_dir() {
            found.extend(sources(&path));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let text = fs::read_to_string(root.join(&path)).unwrap();
            let lines = text.lines().take_while(|line| !line.starts_with("mod tests {"));
            let lines: Vec<_> = lines.filter(|line| !line.trim_start().starts_with("//")).collect();
            found.push(Source { path, code: lines.join("\n") });
        }
    }
    found
}

fn first_word(text: &str) -> &str {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_').next().unwrap()
}

/// What `code` takes from the crate's root, but for the layers up to `own`. A list in braces counts as ``.
fn forbidden_imports<'a>(code: &'a str, own: &str) -> Vec<&'a str> {
    let allowed = &LAYERS[..=LAYERS.iter().position(|&layer| layer == own).expect("a listed layer")];
    code.split("crate::").skip(1).map(first_word).filter(|name| !allowed.contains(name)).collect()
}

#[test]
fn no_import_runs_upward_or_through_the_root() {
    assert_eq!(
        forbidden_imports("use crate::expr::A; crate::run::b(); crate::Error", "sim"),
        ["run", "Error"]
    );
    let mut faults = Vec::new();
    for Source { path, code } in sources(Path::new("")) {
        let own = path.iter().next().unwrap().to_str().unwrap();
        if ["lib.rs", "main.rs"].contains(&own) {
            continue;
        }
        let depth = path.iter().count() - usize::from(path.ends_with("mod.rs"));
        let escapes = code.contains(&"super::".repeat(depth)).then_some("super");
        faults.extend(
            forbidden_imports(&code, own).into_iter().chain(escapes).map(|name| format!("{path:?}: {name}")),
        );
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn each_type_name_has_one_meaning() {
    let mut files: BTreeMap<String, Vec<PathBuf>> = BTreeMap::new();
    for Source { path, code } in sources(Path::new("")) {
        for line in code.lines() {
            let mut words = line.split_whitespace().skip_while(|word| word.starts_with("pub"));
            // An indented `type` belongs to a trait.
            let is_definition = |word| {
                matches!(word, "struct" | "enum" | "trait") || word == "type" && !line.starts_with(' ')
            };
            if words.next().is_some_and(is_definition)
                && let Some(name) = words.next().map(first_word).filter(|name| !name.is_empty())
            {
                files.entry(name.to_owned()).or_default().push(path.clone());
            }
        }
    }
    assert!(files.contains_key("Report"));
    files.retain(|_, paths| paths.len() > 1);
    assert!(files.is_empty(), "{files:#?}");
}
