//! Finds `NAME.sample.toml` files and expands them into cases.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use crate::base::error::{Error, Result};
use crate::policy::{self, Document, Options, TomlField, TomlTable, choice};
use crate::report::Verdict;

const VERSION: u64 = 1;
const SUFFIX: &str = ".sample.toml";

choice! {
    /// Where an expected verdict comes from.
    pub(crate) Truth {
        /// Every value of every label was tried.
        Exhaustion = "exhaustion",
        /// A proof or an attack on paper.
        Paper = "paper",
        /// Only an earlier verdict of aleak.
        Regression = "regression",
    }
}

/// One run with a known verdict.
#[derive(Debug, Clone)]
pub(crate) struct Case {
    /// The sample's path below the folder, without its suffix.
    pub sample: String,
    pub file: PathBuf,
    pub input: PathBuf,
    pub tags: Vec<String>,
    pub options: Options,
    pub slow: bool,
    pub expected: Verdict,
    /// Set for a run of `aleak timing`: how many classes of cycle counts there are.
    pub classes: Option<usize>,
    pub truth: Truth,
}

impl Case {
    pub fn policy_file(&self) -> PathBuf {
        self.options.policy_file(&self.input)
    }

    /// The options that the sample states, as on a command line.
    pub fn arguments(&self) -> String {
        fn flag(name: &str, value: Option<impl std::fmt::Display>) -> Option<String> {
            value.map(|value| format!("--{name} {value}"))
        }
        let options = &self.options;
        let cpu = options.cpu.as_deref().map(short_cpu);
        let flags = [
            self.classes.map(|classes| format!("(timing, classes: {classes})")),
            flag("cpu", cpu),
            flag("model", options.model),
            flag("order", options.order),
            flag("probe", options.probe),
            flag("notion", options.notion),
            flag("scope", options.scope),
            flag("transition", options.transition),
            options.no_stability.map(|off| format!("--no-stability{}", if off { "" } else { "=false" })),
            flag("effort", options.effort),
            flag("epsilon", options.epsilon),
        ];
        flags.into_iter().flatten().collect::<Vec<_>>().join(" ")
    }
}

/// A core's name, or the end of a profile's path, which is the same wherever the suite lies.
fn short_cpu(cpu: &str) -> String {
    let parts: Vec<_> = Path::new(cpu).iter().map(|part| part.to_string_lossy()).collect();
    let kept = if cpu.ends_with("profile.toml") { 2 } else { 1 };
    parts[parts.len().saturating_sub(kept)..].join("/")
}

/// The cases of all samples in or below `roots`, in the order of their paths.
pub(crate) fn find(roots: &[PathBuf]) -> Result<Vec<Case>> {
    let mut cases = Vec::new();
    let mut seen = HashSet::new();
    for root in roots {
        let mut files = Vec::new();
        if root.is_file() {
            files.push(root.clone());
        } else {
            collect(root, &mut files, &mut HashSet::new())?;
        }
        if files.is_empty() {
            return Err(Error::in_file(root, format!("holds no sample: no file is named NAME{SUFFIX}")));
        }
        // Names stay the same wherever the folders lie.
        let base = if roots.len() == 1 && root.is_dir() { root } else { root.parent().unwrap_or(root) };
        for file in files.iter().filter(|file| seen.insert(file.canonicalize().ok())) {
            let name = file.strip_prefix(base).unwrap_or(file).to_string_lossy();
            cases.extend(Document::read(file)?.parse(|top| read(&top, file, name.trim_end_matches(SUFFIX)))?);
        }
    }
    Ok(cases)
}

/// `visited` keeps a cycle of symbolic links from going on for ever.
fn collect(folder: &Path, files: &mut Vec<PathBuf>, visited: &mut HashSet<PathBuf>) -> Result<()> {
    let unreadable = |cause| Error::in_file(folder, cause);
    if !visited.insert(folder.canonicalize().map_err(unreadable)?) {
        return Ok(());
    }
    let entries = folder.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = entries.map_err(unreadable)?;
    paths.sort();
    for path in paths {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if name.starts_with('.') || path.join("CACHEDIR.TAG").exists() {
            continue;
        }
        if path.is_dir() {
            collect(&path, files, visited)?;
        } else if name.ends_with(SUFFIX) {
            files.push(path);
        }
    }
    Ok(())
}

fn read(top: &TomlTable<'_>, file: &Path, name: &str) -> Result<Vec<Case>> {
    const TITLE: &str = "[[expect]]";
    top.check_version(VERSION)?;
    top.allow(&["version", "input", "policy", "tags", "expect"], "a sample")?;
    let input = top.require("input", "a sample")?.path()?;
    let policy = top.optional("policy", TomlField::path)?;
    let mut tags = top.list("tags", TomlField::string)?;
    tags.sort();
    tags.dedup();

    let mut cases: Vec<Case> = Vec::new();
    for table in top.list("expect", TomlField::table)? {
        let options =
            ["cpu", "model", "order", "probe", "notion", "scope", "transition", "no_stability", "effort"];
        table.allow(&[&options[..], &["slow", "verdict", "truth", "classes", "epsilon"]].concat(), TITLE)?;
        let verdict =
            table.require("verdict", TITLE)?.parsed(|text| policy::choose(text, &["secure", "leak"]))?;
        let classes = table.optional("classes", |field| match field.positive()? {
            classes if (classes > 1) == (verdict == 1) => Ok(classes),
            _ => Err(field.error("one class goes with `secure`, and more go with `leak`")),
        })?;
        let others = if classes.is_some() { &options[1..options.len() - 1] } else { &["epsilon"] };
        table.refuse(others, "`classes` makes a run of `aleak timing`, which has `epsilon` but no probes")?;
        let common = Case {
            sample: name.to_owned(),
            file: file.to_owned(),
            input: input.clone(),
            tags: tags.clone(),
            options: Options { policy: policy.clone(), ..Options::read_refinements(&table)? },
            slow: table.flag("slow")?,
            expected: [Verdict::Secure, Verdict::Leak][verdict],
            classes,
            truth: table.require("truth", TITLE)?.parsed(str::parse)?,
        };
        for cpu in alternatives(&table, "cpu", policy::read_cpu)? {
            for model in alternatives(&table, "model", |field| field.parsed(str::parse))? {
                let options = Options { cpu: cpu.clone(), model, ..common.options.clone() };
                let case = Case { options, ..common.clone() };
                if cases.iter().any(|earlier| {
                    earlier.options == case.options && earlier.classes.is_some() == classes.is_some()
                }) {
                    return Err(table
                        .origin
                        .error(format!("the run `{}` is already expected above", case.arguments())));
                }
                cases.push(case);
            }
        }
    }
    if cases.is_empty() {
        return Err(top.origin.error(format!("a sample needs at least one {TITLE}")));
    }
    Ok(cases)
}

/// Each listed value, or one `None` where the key is absent.
fn alternatives<T>(
    table: &TomlTable<'_>,
    key: &str,
    read: fn(&TomlField<'_>) -> Result<T>,
) -> Result<Vec<Option<T>>> {
    match table.get(key) {
        None => Ok(vec![None]),
        Some(field) if field.items().is_empty() => Err(field.mismatch("at least one name")),
        Some(_) => table.list(key, |field| read(field).map(Some)),
    }
}
