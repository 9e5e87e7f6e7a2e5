//! The id of a finding: a hash of what stays the same when the code around it changes.
//!
//! Users keep these ids in their baselines. Whatever goes into the hash must therefore keep its exact text, from
//! one release to the next. Where a report has come to name another instruction or function than release 0.1.0 did, the
//! finding keeps the former one too, and a baseline tries both ids.

use std::collections::HashMap;

use sha2::{Digest, Sha256};

use super::cause::Mechanism;
use super::finding::Finding;
use super::instruction::Instruction;
use super::names::without_bit;

const ID_BYTES: usize = 6;

/// An instruction without what the linker decides: its address, its offsets and the length of its encoding.
fn without_addresses(at: &Instruction) -> String {
    let mut words = at.text.split([' ', '\t', ',']).filter(|word| !word.is_empty());
    let mnemonic = words.next().unwrap_or_default().trim_start_matches("c.").trim_end_matches(".w");
    let register = words.next().filter(|word| word.starts_with(char::is_alphabetic)).unwrap_or_default();
    let callers = at.inlined_at.iter().map(|frame| &frame.function);
    let functions: Vec<_> = std::iter::once(&at.function).chain(callers).flatten().cloned().collect();
    format!("{} {register} in {}", mnemonic.trim_end_matches("sp"), functions.join(" in "))
}

impl Finding {
    /// What stays the same when code moves, lines shift or cycles are added.
    fn stable_key(&self, culprit: Option<&Instruction>, secrets: &[String]) -> String {
        let (mechanism, signals) = match &self.cause {
            Some(cause) => (cause.mechanism.to_string(), std::slice::from_ref(&cause.signal)),
            None if self.probe_cycles.is_empty() => {
                (String::new(), &self.signals[..self.signals.len().min(1)])
            }
            None => (String::new(), &self.signals[..]),
        };
        let words: Vec<&str> = signals.iter().map(|name| without_bit(name)).collect();
        let parts = (self.verdict, self.kind, mechanism, words, secrets, culprit.map(without_addresses));
        super::to_json(&parts)
    }
}

/// Findings with one key are numbered in the order of their addresses, so each further one has a new id.
fn numbered(keys: &[(Option<&Instruction>, String)]) -> Vec<String> {
    let mut order: Vec<usize> = (0..keys.len()).collect();
    order.sort_by_key(|&at| keys[at].0.map(|culprit| (culprit.pc.len(), &culprit.pc)));
    let (mut counts, mut ids) = (HashMap::new(), vec![String::new(); keys.len()]);
    for at in order {
        let key = &keys[at].1;
        let number = *counts.entry(key).and_modify(|count| *count += 1).or_insert(0u32);
        ids[at] = super::hex(&Sha256::digest(format!("{key}{number}"))[..ID_BYTES]);
    }
    ids
}

pub(super) fn identify(findings: &mut [Finding]) {
    let keys = findings.iter().map(|it| (it.culprit(), it.stable_key(it.culprit(), &it.secrets)));
    let ids = numbered(&keys.collect::<Vec<_>>());
    findings.iter_mut().zip(ids).for_each(|(finding, id)| finding.id = id);
}

/// The id that release 0.1.0 gave each finding. It made one finding of all values that it blamed on one instruction, so
/// several may share an id.
pub(super) fn former_ids(findings: &[Finding]) -> Vec<String> {
    let (mut groups, mut by_address) =
        (Vec::<(&Finding, Option<&Instruction>, Vec<String>)>::new(), HashMap::new());
    let mut group_of = Vec::new();
    for finding in findings {
        let culprit = finding.former_instruction.as_ref().or(finding.culprit());
        let is_value = finding.cause.as_ref().is_some_and(|cause| cause.mechanism == Mechanism::Value);
        let group = match culprit.filter(|_| is_value) {
            Some(culprit) => *by_address.entry(&culprit.pc).or_insert(groups.len()),
            None => groups.len(),
        };
        match groups.get_mut(group) {
            Some((.., secrets)) => {
                secrets.extend_from_slice(&finding.secrets);
                secrets.sort();
                secrets.dedup();
            }
            None => groups.push((finding, culprit, finding.secrets.clone())),
        }
        group_of.push(group);
    }
    let keys = groups.iter().map(|(first, culprit, secrets)| (*culprit, first.stable_key(*culprit, secrets)));
    let ids = numbered(&keys.collect::<Vec<_>>());
    group_of.into_iter().map(|group| ids[group].clone()).collect()
}
