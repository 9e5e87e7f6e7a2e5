//! Counts how often each shortcut served, for the statistics of a report.

use std::sync::atomic::{AtomicU64, Ordering};

use super::Store;

/// The steps that are counted, so that tests can see each of them at work.
#[derive(Clone, Copy)]
pub(crate) enum Rule {
    ByCases,
    StoredByCases,
    Pivot,
    Operand,
    Forced,
    Component,
    Plain,
    Cancelled,
    Updated,
    Collected,
    HiddenBesideOperands,
    HiddenByNewer,
    OpenedName,
    Unfolded,
    RememberedWithTables,
    ShareWise,
    ShareWiseByNumber,
    CountedInRange,
    FewVariables,
    Blinded,
    PastCut,
    Narrowed,
    NarrowedAtBlock,
    Block,
    FoldedInRange,
    Swept,
    Demoted,
    Tolerated,
    BesideTable,
    BySelects,
    ByCofactors,
    PrunedCycle,
}

impl Rule {
    const NAMES: [&str; 32] = [
        "proofs_by_cases",
        "stores_by_cases",
        "named_by_pivot",
        "named_operands",
        "named_by_force",
        "named_by_table",
        "named_plain",
        "cancelled_masks",
        "updated_stale",
        "collections",
        "hidden_beside_operands",
        "proofs_across_epochs",
        "proofs_by_definitions",
        "decided_unfolded",
        "remembered_with_tables",
        "share_wise",
        "share_wise_by_number",
        "counted_in_range",
        "counted_whole",
        "blinded_numbers",
        "pasts_cut",
        "narrowed_masks",
        "narrowed_at_blocks",
        "blocks",
        "folded_in_range",
        "swept_flags",
        "demoted_masks",
        "tolerated",
        "beside_tables",
        "proofs_by_selects",
        "proofs_by_cofactors",
        "pruned_cycles",
    ];
}

#[derive(Default)]
pub(super) struct Tally([AtomicU64; Rule::NAMES.len()]);

impl Store {
    pub fn count(&self, rule: Rule, times: usize) {
        self.names.tally.0[rule as usize].fetch_add(times as u64, Ordering::Relaxed);
    }

    /// How often each rule was used, where it was.
    pub fn tally(&self) -> impl Iterator<Item = (&'static str, u64)> {
        let counts = self.names.tally.0.iter().map(|count| count.load(Ordering::Relaxed));
        Rule::NAMES.into_iter().zip(counts).filter(|&(_, count)| count > 0)
    }
}
