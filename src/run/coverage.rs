//! What a run covered, and the one function that grants `secure` from that.
//!
//! A proof that finds no leak says nothing if the run stopped early, checked no cycle or never touched a secret. So the
//! absence of findings is not enough: each command needs a [`Grant`], and only [`Coverage::grant`] makes one. A record
//! that a driver has not filled in grants nothing.

use std::ops::Range;

/// Where and why a run ended.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct RunEnd {
    pub cycle: u64,
    pub pc: Option<u32>,
    /// A clause, such as "`encrypt` returned".
    pub reason: String,
    /// This is the end that the policy asks for.
    pub is_complete: bool,
}

/// How much of one secret a run used.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Usage {
    pub secret: String,
    /// At least one bit of one share.
    pub is_used: bool,
    /// The parts that were not, in the user's names, such as `key1[127:64]`.
    pub unused: Vec<String>,
}

/// Something that the verdict would speak for, and the run did not cover.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Gap {
    pub reason: String,
    /// A sentence on how to close it.
    pub remedy: Option<String>,
    pub cycle: Option<u64>,
    pub pc: Option<u32>,
}

impl Gap {
    pub fn new(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), ..Self::default() }
    }

    pub fn with_remedy(self, remedy: impl Into<String>) -> Self {
        Self { remedy: Some(remedy.into()), ..self }
    }

    pub fn at(self, cycle: u64, pc: Option<u32>) -> Self {
        Self { cycle: Some(cycle), pc, ..self }
    }
}

/// Cycles that were checked because they may belong to a window. A proof covers them, but a leak in them is only a gap.
#[derive(Debug, Clone)]
pub(crate) struct Doubt {
    /// In order.
    pub cycles: Vec<Range<u64>>,
    pub gap: Gap,
}

impl Doubt {
    pub fn contains(&self, cycle: u64) -> bool {
        self.cycles
            .get(self.cycles.partition_point(|it| it.end <= cycle))
            .is_some_and(|it| it.contains(&cycle))
    }
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Coverage {
    pub end: Option<RunEnd>,
    pub checked_cycles: u64,
    /// One for each secret of the policy.
    pub secrets: Vec<Usage>,
    pub gaps: Vec<Gap>,
    pub doubt: Option<Doubt>,
    /// If the run read peripherals that the policy does not name, what it assumes of them.
    pub peripherals: Option<String>,
}

/// The run covered all that its policy describes, so it is `secure` if its checks found nothing.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Grant(());

impl Coverage {
    /// Fails with what is missing. A run that was cut short lists only the gaps that it met, as its end explains the rest.
    pub fn grant(&self) -> Result<Grant, Vec<Gap>> {
        let mut gaps = self.gaps.clone();
        match &self.end {
            None => gaps.push(Gap::new("the run did not come to an end")),
            Some(end) if !end.is_complete => return Err(gaps),
            Some(_) if self.checked_cycles == 0 => gaps.push(Gap::new("no cycle was checked")),
            Some(_) => gaps.extend(self.unused_secrets()),
        }
        if gaps.is_empty() { Ok(Grant(())) } else { Err(gaps) }
    }

    /// Whether a path came to its end without a gap. Whether it used the secrets is asked of all paths together.
    pub fn is_whole(&self) -> bool {
        self.gaps.is_empty() && self.end.as_ref().is_some_and(|end| end.is_complete)
    }

    /// Counts what another path has used and checked.
    pub fn add_path(&mut self, other: &Self) {
        self.checked_cycles = self.checked_cycles.max(other.checked_cycles);
        for (ours, theirs) in self.secrets.iter_mut().zip(&other.secrets) {
            if theirs.is_used && (!ours.is_used || theirs.unused.is_empty()) {
                ours.clone_from(theirs);
            }
        }
    }

    /// For one path of a run that has failed anyway: other paths may use what this one does not.
    pub fn overlook_usage(&mut self) {
        self.checked_cycles = self.checked_cycles.max(1);
        self.secrets.iter_mut().for_each(|usage| (usage.is_used, usage.unused) = (true, Vec::new()));
    }

    fn unused_secrets(&self) -> Option<Gap> {
        let unused = self.secrets.iter().filter(|usage| !usage.is_used);
        let names: Vec<&str> = unused.map(|usage| usage.secret.as_str()).collect();
        if names.len() == self.secrets.len() {
            return Some(Gap::new(
                "no secret or share reached a wire in a checked cycle, so nothing was proved",
            ));
        }
        (!names.is_empty()).then(|| {
            Gap::new(format!(
                "no share of `{}` is used in a checked cycle, so nothing was proved of it",
                names.join("`, `")
            ))
            .with_remedy(
                "Check that the policy names the right places and run, or take the secret out of it.",
            )
        })
    }

    /// Sentences on the parts of used secrets that the verdict says nothing about.
    pub fn unused_parts(&self) -> impl Iterator<Item = String> {
        const LISTED: usize = 6;
        let partly_used = self.secrets.iter().filter(|usage| usage.is_used && !usage.unused.is_empty());
        partly_used.map(|Usage { secret, unused, .. }| {
            let (listed, rest) = unused.split_at(unused.len().min(LISTED));
            let more = if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
            format!("These parts of `{secret}` are never used: `{}`{more}.", listed.join("`, `"))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn usage(secret: &str, is_used: bool) -> Usage {
        Usage { secret: secret.into(), is_used, unused: Vec::new() }
    }

    #[test]
    fn each_part_of_the_record_is_needed() {
        let end = RunEnd { cycle: 9, pc: None, reason: "it returned".into(), is_complete: true };
        let whole = Coverage {
            end: Some(end.clone()),
            checked_cycles: 10,
            secrets: vec![usage("a", true)],
            ..Coverage::default()
        };
        assert!(whole.grant().is_ok());
        let lacking = [
            Coverage::default(),
            Coverage { end: None, ..whole.clone() },
            Coverage { end: Some(RunEnd { is_complete: false, ..end }), ..whole.clone() },
            Coverage { checked_cycles: 0, ..whole.clone() },
            Coverage { secrets: Vec::new(), ..whole.clone() },
            Coverage { secrets: vec![usage("a", true), usage("b", false)], ..whole.clone() },
            Coverage { gaps: vec![Gap::new("a window may follow")], ..whole },
        ];
        lacking.iter().for_each(|coverage| assert!(coverage.grant().is_err(), "{coverage:?}"));
    }
}
