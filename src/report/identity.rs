//! The id of a finding: a hash of what stays the same when the code around it changes.
//!
//! Users keep these ids in their baselines. Whatever goes into the hash must therefore keep its exact text, from
//! one release to the next.

use std::collections::HashMap;

use sha2::{Digest, Sha256};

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
    fn stable_key(&self) -> String {
        let (mechanism, signals) = match &self.cause {
            Some(cause) => (cause.mechanism.to_string(), std::slice::from_ref(&cause.signal)),
            None if self.probe_cycles.is_empty() => {
                (String::new(), &self.signals[..self.signals.len().min(1)])
            }
            None => (String::new(), &self.signals[..]),
        };
        let words: Vec<&str> = signals.iter().map(|name| without_bit(name)).collect();
        let parts =
            (self.verdict, self.kind, mechanism, words, &self.secrets, self.culprit().map(without_addresses));
        super::to_json(&parts)
    }
}

/// Findings with one key are numbered in the order of their addresses, so each further one has a new id.
pub(super) fn identify(findings: &mut [Finding]) {
    let mut order: Vec<&mut Finding> = findings.iter_mut().collect();
    order.sort_by_cached_key(|finding| finding.culprit().map(|at| (at.pc.len(), at.pc.clone())));
    let mut counts = HashMap::new();
    for finding in order {
        let key = finding.stable_key();
        let number = *counts.entry(key.clone()).and_modify(|count| *count += 1).or_insert(0u32);
        finding.id = super::hex(&Sha256::digest(format!("{key}{number}"))[..ID_BYTES]);
    }
}
