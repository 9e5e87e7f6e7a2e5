//! Verifies samples whose verdicts are known, and scores the results.

mod junit;
mod sample;
mod summary;
mod text;

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::time::Instant;

use sha2::{Digest, Sha256};

use crate::base::error::{Result, bail, suggestion};
use crate::base::input::FileKind;
use crate::base::progress::Progress;
use crate::policy::{self, Model, Options, Shard};
use crate::report::{Verdict, hex};
use crate::verify::verify;
pub(crate) use sample::{Case, find};
use summary::CaseResult;
pub(crate) use summary::{Outcome, Summary, is_summary};

/// Which cases to run. An empty list lets every case pass; otherwise one item must match.
#[derive(Debug, Default, clap::Args)]
#[command(next_help_heading = "Selection")]
pub(crate) struct Filter {
    /// Only samples with one of these tags
    #[arg(long, value_name = "TAG", value_delimiter = ',')]
    tag: Vec<String>,
    /// Only firmware on one of these cores
    #[arg(long, value_delimiter = ',', value_parser = policy::cpu_name)]
    cpu: Vec<String>,
    /// Only runs in one of these models
    #[arg(long, value_delimiter = ',')]
    model: Vec<Model>,
    /// Leave out the runs marked `slow`
    #[arg(long)]
    quick: bool,
}

impl Filter {
    /// Fails if a name matches nothing, since a suite that ran less than was meant must not pass.
    pub fn apply(&self, cases: Vec<Case>) -> Result<Vec<Case>> {
        let tags = cases.iter().flat_map(|case| &case.tags).map(String::as_str).collect();
        require_known(&self.tag, &tags, "has the tag")?;
        // What a sample leaves open, its policy may choose. One that cannot be read stays, and fails.
        let needs_policy = !self.cpu.is_empty() || !self.model.is_empty();
        let setups: Vec<Option<(Option<String>, Model)>> = (cases.iter())
            .map(|case| {
                needs_policy.then(|| crate::run::load_policy(&case.input, &case.options).ok()).flatten()
            })
            .map(|loaded| loaded.map(|(_, settings)| (settings.cpu, settings.model)))
            .collect();
        let stated = cases.iter().filter_map(|case| case.options.cpu.as_deref());
        let cpus = setups.iter().flatten().filter_map(|(cpu, _)| cpu.as_deref()).chain(stated).collect();
        require_known(&self.cpu, &cpus, "runs on")?;

        let wanted = |(case, setup): &(Case, Option<(Option<String>, Model)>)| {
            let fits = |(cpu, model): &(Option<String>, Model)| {
                (self.cpu.is_empty() || cpu.as_ref().is_some_and(|cpu| self.cpu.contains(cpu)))
                    && (self.model.is_empty() || self.model.contains(model))
            };
            !(self.quick && case.slow)
                && (self.tag.is_empty() || case.tags.iter().any(|tag| self.tag.contains(tag)))
                && setup.as_ref().is_none_or(fits)
        };
        let selected: Vec<Case> =
            cases.into_iter().zip(setups).filter(wanted).map(|(case, _)| case).collect();
        if selected.is_empty() {
            bail!("no run matches all the filters");
        }
        Ok(selected)
    }
}

fn require_known(names: &[String], known: &BTreeSet<&str>, relation: &str) -> Result<()> {
    match names.iter().find(|name| !known.contains(name.as_str())) {
        Some(name) => bail!("no sample {relation} `{name}`{}", suggestion(name, known.iter().copied())),
        None => Ok(()),
    }
}

/// The cases of one shard, with their numbers. Slow ones are dealt out first, for balance.
pub(crate) fn cases_of_shard(cases: &[Case], shard: Option<Shard>) -> Vec<(usize, &Case)> {
    let mut numbered: Vec<(usize, &Case)> = cases.iter().enumerate().collect();
    numbered.sort_by_key(|(_, case)| Reverse(case.slow));
    let dealt = numbered.into_iter().zip(0..).filter(|&(_, turn)| shard.is_none_or(|shard| shard.owns(turn)));
    let mut own: Vec<_> = dealt.map(|(case, _)| case).collect();
    own.sort_by_key(|&(number, _)| number);
    own
}

/// Runs one shard of `cases`. `limits` holds the options that apply to every run.
pub(crate) fn run(
    cases: &[Case],
    shard: Option<Shard>,
    limits: &Options,
    allow_unknown: bool,
    progress: &dyn Progress,
) -> Summary {
    let own = cases_of_shard(cases, shard);
    progress.stage("verifying samples", Some(own.len() as u64));
    let planned = own.len();
    let runs =
        own.into_iter().take_while(|_| !crate::base::limits::is_interrupted()).map(|(number, case)| {
            let run = run_case(number, case, limits, &NoticesOnly(progress));
            progress.advance(1);
            run
        });
    // The run that Ctrl-C cut short says nothing about its sample.
    let runs: Vec<CaseResult> = runs.take_while(|_| !crate::base::limits::is_interrupted()).collect();
    let incomplete =
        (runs.len() < planned).then(|| format!("interrupted after {} of {planned} runs", runs.len()));
    Summary::new(runs, shard.filter(|shard| shard.count > 1), fingerprint(cases), allow_unknown, incomplete)
}

fn run_case(number: usize, case: &Case, limits: &Options, progress: &dyn Progress) -> CaseResult {
    let started = Instant::now();
    // A shard in a sample's policy would leave most of its run out.
    let options = Options { shard: Some(Shard { index: 1, count: 1 }), ..limits.over(case.options.clone()) };
    let result = match case.classes {
        None => verify(&case.input, &options, progress)
            .map(|report| (report.verdict, None, report.to_text(false))),
        Some(_) => crate::timing::timing(&case.input, &options, progress)
            .map(|report| (report.verdict, Some(report.classes.len()), report.to_text(false))),
    };
    let (verdict, classes) =
        result.as_ref().map_or((None, None), |(verdict, classes, _)| (Some(*verdict), *classes));
    let outcome = match verdict {
        None => Outcome::Error,
        Some(Verdict::Leak) if classes < case.classes => Outcome::MissedLeak,
        Some(Verdict::Leak) if classes > case.classes => Outcome::FalseAlarm,
        Some(verdict) if verdict == case.expected => Outcome::Correct,
        Some(Verdict::Secure) => Outcome::MissedLeak,
        Some(Verdict::Leak) => Outcome::FalseAlarm,
        Some(Verdict::Unknown) => Outcome::Unknown,
    };
    CaseResult {
        number,
        sample: case.sample.clone(),
        options: case.arguments(),
        tags: case.tags.clone(),
        truth: case.truth,
        expected: case.expected,
        verdict,
        outcome,
        detail: (outcome != Outcome::Correct)
            .then(|| result.map_or_else(|error| error.to_string(), |(.., text)| text)),
        seconds: started.elapsed().as_secs_f64(),
    }
}

/// Tells suites apart, wherever their files lie.
fn fingerprint(cases: &[Case]) -> String {
    let mut hash = Sha256::new_with_prefix(env!("CARGO_PKG_VERSION"));
    for case in cases {
        hash.update(format!("{} {} {} {}\n", case.sample, case.arguments(), case.expected, case.slow));
        let loaded = crate::run::load_policy(&case.input, &case.options);
        let files = loaded.map(|(policy, settings)| crate::policy::files(&case.input, &policy, &settings));
        for file in &files.unwrap_or_else(|_| vec![case.input.clone(), case.policy_file()]) {
            // A file that cannot be read is the error of its own run.
            hash.update(Sha256::digest(FileKind::Design.read(file).unwrap_or_default()));
        }
    }
    hex(&hash.finalize())
}

/// Keeps a single run's stages from replacing the suite's own progress.
struct NoticesOnly<'p>(&'p dyn Progress);

impl Progress for NoticesOnly<'_> {
    fn notice(&self, message: &str) {
        self.0.notice(message);
    }
}
