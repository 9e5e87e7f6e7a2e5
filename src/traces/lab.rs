//! Tests a lab's traces: fixed against random if they have groups, and for each finding by its witness's event.

use std::ops::Range;
use std::path::Path;

use bitvec::vec::BitVec;
use rayon::prelude::*;

use super::Job;
use super::folder::{GROUPS_FILE, TRACES_FILE};
use super::npy::NpyReader;
use super::welch::PowerSums;
use crate::base::error::{Error, Result};

/// So many samples are read at once.
const CHUNK_SAMPLES: usize = 1 << 20;
/// The tests of one pass over the file hold the sums of about this many samples, of 64 bytes each.
const SAMPLES_PER_PASS: usize = 1 << 21;

pub(super) struct LabTraces {
    pub file: NpyReader,
    /// For each trace, whether its secrets were random.
    pub groups: Option<BitVec<u64>>,
}

/// One t-test.
#[derive(PartialEq)]
pub(super) struct LabTest<'a> {
    pub classes: &'a BitVec<u64>,
    /// The traces that take part, if not all.
    pub among: Option<&'a BitVec<u64>>,
    pub samples: Range<usize>,
}

/// Ranges of rows that are small enough to read.
fn chunks(file: &NpyReader) -> impl Iterator<Item = Range<usize>> {
    let step = CHUNK_SAMPLES.div_ceil(file.columns());
    (0..file.rows()).step_by(step).map(move |first| first..file.rows().min(first + step))
}

fn read_groups(path: &Path, traces: usize) -> Result<BitVec<u64>> {
    let file = NpyReader::open(path)?;
    if (file.rows(), file.columns()) != (traces, 1) {
        return Err(file.misshapen(format!("({traces},): a 0 or a 1 for each row of {TRACES_FILE}")));
    }
    let mut groups = BitVec::new();
    for rows in chunks(&file) {
        for (row, group) in rows.clone().zip(file.numbers(rows)?) {
            if group != 0.0 && group != 1.0 {
                return Err(file.error(format!("[{row}] is {group}; a group is 0 for fixed or 1 for random")));
            }
            groups.push(group == 1.0);
        }
    }
    Ok(groups)
}

impl LabTraces {
    pub fn open(folder: &Path) -> Result<Self> {
        if !folder.is_dir() {
            return Err(Error::in_file(
                folder,
                format!("is no folder; --lab takes the one that holds {TRACES_FILE}"),
            ));
        }
        let file = NpyReader::open(&folder.join(TRACES_FILE))?;
        if file.shape.len() != 2 {
            return Err(file.misshapen("two axes: (traces, samples)"));
        }
        let path = folder.join(GROUPS_FILE);
        let groups = path.symlink_metadata().is_ok().then(|| read_groups(&path, file.rows())).transpose()?;
        Ok(Self { file, groups })
    }

    /// The sums of each test.
    pub fn run<T>(&self, job: &Job, tests: &[LabTest], result: impl Fn(&PowerSums) -> T) -> Result<Vec<T>> {
        let (width, centre) = (self.file.columns(), self.file.numbers(0..1)?);
        let (mut results, mut rest) = (Vec::new(), tests);
        while !rest.is_empty() {
            let held =
                rest.iter().scan(0, |held, test| Some(std::mem::replace(held, *held + test.samples.len())));
            let (pass, later) = rest.split_at(held.take_while(|&held| held < SAMPLES_PER_PASS).count());
            let mut sums: Vec<PowerSums> =
                pass.iter().map(|test| PowerSums::new(test.samples.len())).collect();
            job.progress.stage("traces", Some(self.file.rows() as u64));
            for rows in chunks(&self.file) {
                if job.limits.is_hit() {
                    let reason = job.limits.reason().unwrap_or_default();
                    return Err(Error::limit(format!("{reason} while the traces were tested")));
                }
                let mut traces = self.file.numbers(rows.clone())?;
                for trace in traces.chunks_mut(width) {
                    trace.iter_mut().zip(&centre).for_each(|(sample, centre)| *sample -= centre);
                }
                sums.par_iter_mut().zip(pass).for_each(|(sums, test)| {
                    let takes_part = |(row, _): &(usize, _)| test.among.is_none_or(|among| among[*row]);
                    for (row, trace) in rows.clone().zip(traces.chunks(width)).filter(takes_part) {
                        sums.counts[usize::from(test.classes[row])] += 1;
                        sums.add(test.classes[row], 0, trace[test.samples.clone()].iter().copied());
                    }
                });
                job.progress.advance(rows.len() as u64);
            }
            results.extend(sums.iter().map(&result));
            rest = later;
        }
        Ok(results)
    }
}
