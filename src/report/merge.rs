//! Joins the reports of a run that was split with `--shard`.

use std::collections::{BTreeMap, HashMap, HashSet};

use sha2::{Digest, Sha256};

use super::{Finding, Kind, Report};
use crate::base::error::{Result, bail};
use crate::policy::Shard;

/// Checks that `parts` are distinct shards of one split, and describes those that are missing.
pub(crate) fn missing_shards<'p>(
    parts: impl IntoIterator<Item = (&'p str, Option<Shard>)>,
) -> Result<Option<String>> {
    const LISTED: usize = 10;
    let mut seen = HashMap::new();
    let mut split = None;
    for (name, shard) in parts {
        let Shard { index, count } = shard.unwrap_or(Shard { index: 1, count: 1 });
        let (first, expected) = *split.get_or_insert((name, count));
        if count != expected || !(1..=count).contains(&index) {
            bail!("{name}: is shard {index}/{count}, but {first} is part of a split into {expected}");
        }
        if let Some(earlier) = seen.insert(index, name) {
            bail!("{name}: is shard {index}/{count}, and so is {earlier}");
        }
    }
    let Some((_, count)) = split else { bail!("there is no report to merge") };
    let absent = count as usize - seen.len();
    let mut listed: Vec<String> = (1..=count)
        .filter(|index| !seen.contains_key(index))
        .take(LISTED)
        .map(|i| format!("{i}/{count}"))
        .collect();
    if absent > LISTED {
        listed.push(format!("and {} more", absent - LISTED));
    }
    Ok((absent > 0).then(|| {
        format!("the merge lacks {}: {}", crate::base::text::counted(absent, "shard"), listed.join(", "))
    }))
}

impl Report {
    /// Adds the loaded circuit to a shard's fingerprint, in case a file that shaped it is not among those hashed.
    pub(crate) fn add_to_fingerprint(&mut self, circuit: impl FnOnce() -> Vec<u8>) {
        if let Some(fingerprint) = &mut self.fingerprint {
            *fingerprint =
                super::hex(&Sha256::new_with_prefix(&*fingerprint).chain_update(circuit()).finalize());
        }
    }

    /// Joins the shards of one run, each with a name for messages.
    ///
    /// If a shard is missing, the result is at best `unknown`. Shards of different runs are an error.
    pub fn merge(mut parts: Vec<(String, Report)>) -> Result<Report> {
        let missing = missing_shards(parts.iter().map(|(name, part)| (name.as_str(), part.shard)))?;
        for (_, part) in &mut parts {
            part.baseline = None;
            part.findings.iter_mut().for_each(|finding| finding.accepted = None);
        }
        parts.sort_by_key(|(_, part)| part.shard.map(|shard| shard.index));
        let (first_name, first) = &parts[0];
        for (name, part) in &parts {
            if let Some(what) = first.differs_from(part) {
                bail!("{name}: is not from the same run as {first_name}: they differ in {what}");
            }
            if part.verdict != part.derived_verdict() {
                bail!("{name}: its verdict does not follow from its findings, so it is damaged");
            }
        }
        if first.shard.is_none() {
            return Ok(first.clone());
        }

        let stats = parts.iter().map(|(_, part)| serde_json::json!(part.stats)).collect();
        let stats = BTreeMap::from([("shards".to_owned(), stats)]);
        let mut whole =
            Report { shard: None, fingerprint: None, findings: Vec::new(), stats, ..first.clone() };
        let mut by_cause = HashMap::new();
        for (_, part) in parts {
            whole.cycles = whole.cycles.max(part.cycles);
            whole.leaking_cycles.extend(part.leaking_cycles);
            whole.unknown_cycles.extend(part.unknown_cycles);
            whole.outputs.extend(part.outputs);
            whole.numbers.extend(part.numbers);
            for assumption in part.assumptions {
                if !whole.assumptions.contains(&assumption) {
                    whole.assumptions.push(assumption);
                }
            }
            for finding in part.findings.into_iter().filter(|finding| finding.kind != Kind::Shard) {
                let index = *by_cause.entry(finding.merge_key()).or_insert(whole.findings.len());
                match whole.findings.get_mut(index) {
                    Some(known) => known.absorb(finding),
                    None => whole.findings.push(finding),
                }
            }
        }
        whole.findings.extend(missing.map(|reason| Finding::unknown(Kind::Shard, reason)));
        Ok(whole.conclude())
    }

    fn differs_from(&self, other: &Report) -> Option<&'static str> {
        let same = [
            ("their files, --effort or aleak's version", self.fingerprint == other.fingerprint),
            ("the core", self.cpu == other.cpu),
            ("--model", self.model == other.model),
            ("--order", self.order == other.order),
            ("--probe", self.probe == other.probe),
            ("--notion", self.notion == other.notion),
            ("--scope", self.scope == other.scope),
            ("--transition", self.transition == other.transition),
            ("--no-stability", self.stability == other.stability),
            ("--tolerance", self.tolerance == other.tolerance),
            ("--seed", self.seed == other.seed),
        ];
        same.into_iter().find(|(_, same)| !same).map(|(what, _)| what)
    }
}

impl Finding {
    /// Equal for findings that differ only in when they occur.
    fn merge_key(&self) -> String {
        if let Some(cause) = &self.cause {
            let pc = cause.instruction.as_ref().map(|at| &at.pc);
            let former = self.former_instruction.as_ref().map(|at| &at.pc);
            return format!("{:?}", (cause.mechanism, super::without_bit(&cause.signal), pc, former));
        }
        let pcs = [&self.instruction, &self.previous].map(|at| at.as_ref().map(|at| &at.pc));
        let Self { verdict, kind, signals, probe_cycles, secrets, reason, .. } = self;
        format!("{:?}", (verdict, kind, signals, probe_cycles, secrets, reason, pcs))
    }

    /// Keeps the details of the earlier one, and the cycles of both.
    fn absorb(&mut self, mut other: Finding) {
        if other.cycle < self.cycle {
            std::mem::swap(self, &mut other);
        }
        if let Some((extent, more)) = self.extent.as_mut().zip(other.extent) {
            let listed: HashSet<&String> = self.signals.iter().chain(&other.signals).collect();
            extent.signals = extent.signals.max(more.signals).max(listed.len());
            extent.cycles += more.cycles;
        }
        self.cycles.append(&mut other.cycles);
        self.secrets.append(&mut other.secrets);
        self.secrets.sort();
        self.secrets.dedup();
    }
}
