//! The vectors as files: assembly, the policies that verify it, and an index.

use std::collections::BTreeMap;

use serde::Serialize;

use super::CoreStudy;
use super::report::VERSION;
use super::runner::VectorOutcome;
use super::vector::TestVector;
use crate::base::error::Result;
use crate::base::text::printable;
use crate::report::{Verdict, to_json};

#[derive(Serialize)]
struct VectorIndex {
    version: u32,
    vectors: Vec<IndexedVector>,
}

#[derive(Serialize)]
struct IndexedVector {
    file: String,
    function: String,
    policy: String,
    pattern: String,
    verdict: Verdict,
    /// The bytes that were verified, in hex.
    code: String,
}

impl CoreStudy {
    /// Gives `write` the name and the text of each file. What the core could not run is left out.
    pub fn emit(&self, mut write: impl FnMut(&str, &str) -> Result<()>) -> Result<()> {
        let (mut vectors, mut policies) = (Vec::new(), BTreeMap::new());
        // A profile's name must not end the comment that it stands in, not even through a line splice.
        let core = printable(&self.core.name).replace('*', "_");
        for study in &self.studies {
            for trial in study.trials.iter().filter(|trial| trial.outcome != VectorOutcome::Traps) {
                let vector = TestVector { width: trial.width, ..study.vector(trial.variant, &trial.steps) };
                let verdict = trial.outcome.verdict();
                let (name, policy) = (vector.name(), vector.policy_file());
                let file = format!("{name}.S");
                write(&file, &vector.assembly(&format!("The verdict on {core} is `{verdict}`.")))?;
                policies.entry(policy.clone()).or_insert_with(|| vector.policy());
                let code =
                    vector.firmware().segments[0].bytes.iter().map(|byte| format!("{byte:02x}")).collect();
                let (function, pattern) = (format!("aleak_{name}"), study.pattern.id());
                vectors.push(IndexedVector { file, function, policy, pattern, verdict, code });
            }
        }
        policies.iter().try_for_each(|(name, text)| write(name, text))?;
        write("index.json", &to_json(&VectorIndex { version: VERSION, vectors }))
    }
}
