//! Finds `NAME.sample.toml` files and expands them into cases.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::base::error::{Error, Result};
use crate::policy::{
    self, At, Document, List, Model, Notion, Options, Positive, Probe, Scope, TableOf, Text, Transition,
    Whole, choice, each,
};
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
            cases.extend(read(file, name.trim_end_matches(SUFFIX))?);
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

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SampleFile {
    #[serde(rename = "version")]
    _version: Option<IgnoredAny>,
    input: Text,
    policy: Option<Text>,
    tags: Option<List<Text>>,
    expect: Option<List<TableOf<ExpectTable>>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ExpectTable {
    cpu: Option<List<Text>>,
    model: Option<List<Model>>,
    order: Option<At<Positive<usize>>>,
    probe: Option<At<Probe>>,
    notion: Option<At<Notion>>,
    scope: Option<At<Scope>>,
    transition: Option<At<Transition>>,
    #[serde(alias = "no-stability")]
    no_stability: Option<At<bool>>,
    effort: Option<Positive<u64>>,
    slow: Option<bool>,
    verdict: At<Text>,
    truth: Truth,
    classes: Option<At<Positive<usize>>>,
    epsilon: Option<At<Whole<u64>>>,
}

impl ExpectTable {
    /// The verdict, if the other keys go with it.
    fn checked_verdict(&self, document: &Document) -> Result<Verdict> {
        let is_leak =
            document.check(&self.verdict, |word| policy::choose(&word.0, &["secure", "leak"]))? == 1;
        let reason = "`classes` makes a run of `aleak timing`, which has `epsilon` but no probes";
        match &self.classes {
            None => document.refuse(&self.epsilon, reason)?,
            Some(classes) if (classes.0 > 1) != is_leak => {
                return Err(
                    document.error(classes.span, "one class goes with `secure`, and more go with `leak`")
                );
            }
            Some(_) => {
                document.refuse(&self.model, reason)?;
                document.refuse(&self.order, reason)?;
                document.refuse(&self.probe, reason)?;
                document.refuse(&self.notion, reason)?;
                document.refuse(&self.scope, reason)?;
                document.refuse(&self.transition, reason)?;
                document.refuse(&self.no_stability, reason)?;
            }
        }
        Ok(if is_leak { Verdict::Leak } else { Verdict::Secure })
    }
}

fn read(file: &Path, name: &str) -> Result<Vec<Case>> {
    let document = Document::read(file)?;
    document.check_version(VERSION)?;
    let At { span: top, value: sample }: At<SampleFile> = document.decode("a sample", |_, _| None)?;
    let mut tags = each(sample.tags, |tag| Ok(tag.value.0))?;
    tags.sort();
    tags.dedup();

    let mut cases: Vec<Case> = Vec::new();
    for At { span, value: TableOf(table) } in each(sample.expect, Ok)? {
        let common = Case {
            sample: name.to_owned(),
            file: file.to_owned(),
            input: document.path(&sample.input),
            tags: tags.clone(),
            expected: table.checked_verdict(&document)?,
            options: Options {
                policy: sample.policy.as_ref().map(|path| document.path(path)),
                order: table.order.map(|order| order.0),
                probe: table.probe.map(|probe| probe.value),
                notion: table.notion.map(|notion| notion.value),
                scope: table.scope.map(|scope| scope.value),
                transition: table.transition.map(|transition| transition.value),
                no_stability: table.no_stability.map(|flag| flag.value),
                effort: table.effort.map(|effort| effort.0),
                epsilon: table.epsilon.map(|epsilon| epsilon.0),
                ..Options::default()
            },
            slow: table.slow.unwrap_or(false),
            classes: table.classes.map(|classes| classes.0),
            truth: table.truth,
        };
        let models = alternatives(&document, table.model)?;
        for cpu in alternatives(&document, table.cpu)? {
            for &model in &models {
                let cpu = cpu.as_ref().map(|cpu| policy::read_cpu(&document, cpu));
                let case =
                    Case { options: Options { cpu, model, ..common.options.clone() }, ..common.clone() };
                if cases.iter().any(|earlier| {
                    earlier.options == case.options && earlier.classes.is_some() == case.classes.is_some()
                }) {
                    let cause = format!("the run `{}` is already expected above", case.arguments());
                    return Err(document.origin(span).error(cause));
                }
                cases.push(case);
            }
        }
    }
    if cases.is_empty() {
        return Err(document.origin(top).error("a sample needs at least one [[expect]]"));
    }
    Ok(cases)
}

/// Each listed value, or one `None` where the key is absent.
fn alternatives<T>(document: &Document, key: Option<List<T>>) -> Result<Vec<Option<T>>> {
    let Some(span) = key.as_ref().map(|list| list.span) else { return Ok(vec![None]) };
    let values = each(key, |item| Ok(Some(item.value)))?;
    if values.is_empty() { Err(document.error(span, "expected at least one name")) } else { Ok(values) }
}
