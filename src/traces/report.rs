//! The result of `aleak traces`, as data. Its JSON form has the same fields.

use std::collections::BTreeMap;
use std::ops::Range;

use schemars::JsonSchema;
use serde::Serialize;

use crate::report::{Core, Finding};

pub(super) const VERSION: u32 = 1;

/// A test can show a leak, but never that there is none.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum TraceVerdict {
    /// A test of at most the policy's order passed the threshold.
    Leak,
    /// None did.
    Unknown,
}

/// What `aleak traces --json` writes.
#[derive(Serialize, JsonSchema)]
pub(crate) struct TraceReport {
    /// Of the JSON format.
    pub(super) version: u32,
    /// What the tests show.
    pub verdict: TraceVerdict,
    /// The netlist or ELF, as it was named.
    pub(super) input: String,
    /// The core that ran the firmware.
    pub(super) cpu: Option<Core>,
    /// Of the labels' values and the noise.
    pub(super) seed: u64,
    /// Tests up to this order decide the verdict.
    pub(super) order: usize,
    /// The folder of measured traces. Null if they were simulated.
    pub(super) lab: Option<String>,
    /// How many traces there are.
    pub(super) traces: usize,
    /// How many samples each has.
    pub(super) samples: usize,
    /// The first and the last cycle that the samples span evenly. Null if that is not known.
    pub(super) cycles: Option<[u64; 2]>,
    /// The standard deviation of the simulated noise, in toggles.
    pub(super) noise: Option<f64>,
    /// How many toggles one step of a simulated sample stands for.
    pub(super) scale: Option<u32>,
    /// How many traces have the fixed secrets, and how many random ones.
    pub(super) groups: Option<[u64; 2]>,
    /// The first and the last sample of each stretch that the test of the groups covers.
    pub(super) tested: Vec<[usize; 2]>,
    /// The |t| above which a sample counts as leaking.
    pub(super) threshold: f64,
    /// Fixed against random, at orders 1 and 2. Empty without groups, or with too few traces.
    pub(super) tests: Vec<GroupTest>,
    /// How the proof was set up. Null with `--no-proof`.
    pub(super) proof: Option<String>,
    /// The proof's findings, by what the traces show of each.
    pub(super) findings: Vec<TestedFinding>,
    /// At each sample, the t furthest from 0 among the findings' own tests. Only for a lab's traces.
    pub(super) specific: Vec<f64>,
    /// The arrays that were written.
    pub(super) files: Vec<ArrayFile>,
    /// Sentences that help to read it.
    pub(super) notes: Vec<String>,
    /// Times: the only part that may differ between two runs.
    pub(super) stats: BTreeMap<String, f64>,
}

/// Welch's t-test between the groups.
#[derive(Serialize, JsonSchema)]
pub(super) struct GroupTest {
    /// 1 compares the means, 2 the variances.
    pub order: usize,
    /// Among the tested samples.
    pub peak: Option<Peak>,
    /// The tested samples in which |t| is above the threshold.
    pub above: Vec<usize>,
    /// At each sample. It is positive where the fixed group has more.
    pub t: Vec<f64>,
}

/// Where t is furthest from 0.
#[derive(Clone, Copy, Serialize, JsonSchema)]
pub(super) struct Peak {
    /// With its sign.
    pub t: f64,
    /// Of the test.
    pub order: usize,
    /// A column of the traces.
    pub sample: usize,
    /// The cycle of that sample, if it is known.
    pub cycle: Option<u64>,
}

/// A finding of the proof, and what the traces show of it.
#[derive(Serialize, JsonSchema)]
pub(super) struct TestedFinding {
    /// In its cycles: of the groups' test for simulated traces, and of the test by its witness's event for a lab's.
    pub peak: Option<Peak>,
    /// In how many of a lab's traces the event is false, and in how many true.
    pub classes: Option<[u64; 2]>,
    /// Why a leak has no peak.
    pub untested: Option<String>,
    /// As in the report of `aleak verify`.
    pub finding: Finding,
}

/// One `.npy` file.
#[derive(Serialize, JsonSchema)]
pub(super) struct ArrayFile {
    /// Within the folder.
    pub name: String,
    /// The length of each axis.
    pub shape: Vec<usize>,
    /// The label whose values it holds.
    pub label: Option<String>,
    /// Which share of it, unless it holds the unshared value.
    pub share: Option<usize>,
}

impl Peak {
    /// The first of those that are furthest from 0.
    pub fn highest(peaks: impl Iterator<Item = Self>) -> Option<Self> {
        peaks.reduce(|best, peak| if peak.t.abs() > best.t.abs() { peak } else { best })
    }
}

impl TraceReport {
    pub(super) fn cycle_of(&self, sample: usize) -> Option<u64> {
        let [first, last] = self.cycles?;
        Some(first + (sample as u128 * u128::from(last - first + 1) / self.samples as u128) as u64)
    }

    pub(super) fn has_sample_per_cycle(&self) -> bool {
        self.cycles.is_some_and(|[first, last]| last - first + 1 == self.samples as u64)
    }

    /// Where a cycle may show: anywhere if the cycles are not known, and nowhere if the traces leave it out.
    pub(super) fn samples_of(&self, cycle: u64) -> Range<usize> {
        let Some([first, last]) = self.cycles else { return 0..self.samples };
        if !(first..=last).contains(&cycle) {
            return 0..0;
        }
        // A probe on a chip sees a cycle late, and the trigger is seldom exact.
        let (slack, cycles) = (u64::from(!self.has_sample_per_cycle()), last - first + 1);
        let start = u128::from((cycle - first).saturating_sub(slack)) * self.samples as u128;
        let end = u128::from((cycle - first + 1 + slack).min(cycles)) * self.samples as u128;
        (start / u128::from(cycles)) as usize..end.div_ceil(cycles.into()) as usize
    }

    /// The highest of `samples` in curves of the orders 1 and 2 that begin at the sample `first`.
    pub(super) fn peak(
        &self,
        curves: &[Vec<f64>],
        first: usize,
        samples: impl Iterator<Item = usize>,
    ) -> Option<Peak> {
        Peak::highest(samples.flat_map(|sample| {
            let peak = move |(order, t): (usize, &Vec<f64>)| Peak {
                t: t[sample - first],
                order,
                sample,
                cycle: None,
            };
            (1..).zip(curves).map(peak)
        }))
        .map(|peak| Peak { cycle: self.cycle_of(peak.sample), ..peak })
    }

    /// The highest of all tests that decide the verdict.
    pub(super) fn deciding_peak(&self) -> Option<Peak> {
        let of_groups = self.tests.iter().take(self.order).filter_map(|test| test.peak);
        Peak::highest(of_groups.chain(self.findings.iter().filter_map(|finding| finding.peak)))
    }

    pub fn to_json(&self) -> String {
        crate::report::to_json(self)
    }
}
