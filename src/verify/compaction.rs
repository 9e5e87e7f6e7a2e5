//! Decides when to rename masks and when to collect expressions, between two cycles of a first-order run.
//!
//! Both replace expressions by equal ones, so nothing here can change a verdict from `leak` to `secure` or back.

use hashbrown::HashMap;

use super::lookahead::Lookahead;
use crate::base::error::Result;
use crate::base::self_check::eager_history;
use crate::expr::{Expr, Liveness, Renamed};
use crate::leakage::Session;
use crate::run::{Cycle, PathState};
use crate::sim::{Holder, Simulator, Term};

/// A store may grow by half of what the last collection left, or else by this many bytes.
const SLACK: u64 = 6 << 20;
/// The bytes that are kept of old plain values, and of old changes of masks.
const HISTORY: u64 = 3 << 20;
/// Shares modulo q are plain values, and a proof across shares needs their past.
const RANGED_HISTORY_FACTOR: u64 = 8;
/// A witness about them needs their whole past. A run that lacked it is made again with so many times as much, which holds
/// an NTT.
pub(super) const SECOND_RUN_FACTOR: u64 = 20;
/// A comparison sets no more bits than this.
const FLAGS: usize = 3;
const LONGEST_PAUSE: u32 = 1024;

/// Exponential back-off: how many more triggers of a pass to ignore, and how many after the next useless pass.
#[derive(Default)]
struct BackOff {
    left: u32,
    next: u32,
}

pub(crate) struct Compaction {
    history: u64,
    collect_at: u64,
    /// The last pass found a threshold sharing, which is cheapest to check when it is renamed in every cycle.
    is_eager: bool,
    /// By instruction. The carries of an address call for a pass again and again, and it never helps.
    pauses: HashMap<Option<u32>, BackOff>,
    lookahead: Option<Lookahead>,
    has_added_masks: bool,
}

impl Compaction {
    pub fn new(factor: u64) -> Self {
        let history = HISTORY.saturating_mul(factor);
        let collect_at = history.saturating_add(SLACK);
        Self {
            history,
            collect_at,
            is_eager: false,
            pauses: HashMap::new(),
            lookahead: None,
            has_added_masks: false,
        }
    }

    /// Call it after each cycle, and say if that needed a proof by counting, as threshold sharings do. After
    /// a whole pass, says whether all live bits are shallow again. `start` begins the same run anew.
    pub fn rename(
        &mut self,
        start: impl Fn() -> Result<Session>,
        session: &mut Session,
        cycle: &Cycle,
        has_counted: bool,
    ) -> Result<Option<bool>> {
        let is_forced = eager_history().is_some();
        let is_eager = (self.is_eager || has_counted) && cycle.pcs.is_none() || is_forced;
        let (values, has_flags) = (new_values(&session.sim), cycle.pcs.is_some() && !is_forced);
        if !session.sim.store_mut().calls_for_renaming(values, u32::from(!is_eager), has_flags) {
            return Ok(None);
        }
        self.has_added_masks = self.has_added_masks || has_sum_of_masks(&session.sim);
        let pause = self.pauses.entry(cycle.pcs.map(|[pc, _]| pc)).or_default();
        if pause.left > 0 && !is_forced {
            pause.left -= 1;
            return Ok(None);
        }
        let held = roots(session);
        if self.lookahead.is_none() && cycle.pcs.is_some() && session.sim.store().is_hard_to_guess(&held[0]) {
            self.lookahead = Some(Lookahead::new(start()?));
        }
        let liveness = self.lookahead.as_mut().map(|lookahead| lookahead.liveness(cycle.step()));
        let mut renamed = rename(session, held, liveness, is_eager);
        if renamed.needs_liveness {
            let lookahead = self.lookahead.insert(Lookahead::new(start()?));
            let held = roots(session);
            renamed = rename(session, held, Some(lookahead.liveness(cycle.step())), is_eager);
        }
        *pause = match renamed.has_helped || renamed.used_tables {
            true => BackOff::default(),
            false => BackOff { left: pause.next / 2, next: (2 * pause.next + 1).min(LONGEST_PAUSE) },
        };
        self.is_eager = renamed.used_tables;
        Ok((!session.sim.store().is_halted()).then_some(renamed.is_shallow))
    }

    /// Whether the run has stored a sum of masks alone, with its carries.
    pub fn has_added_masks(&self) -> bool {
        self.has_added_masks
    }

    pub fn is_due(&self, session: &Session) -> bool {
        eager_history().is_some() || session.sim.store().size() > self.collect_at
    }

    /// Call it after each cycle. Says whether the store was collected, which voids all expressions but those of
    /// the session and of `others`.
    pub fn collect(&mut self, session: &mut Session, others: &mut [&mut PathState]) -> bool {
        let is_due = self.is_due(session);
        if is_due {
            let factor = if session.sim.store().has_ranges() { RANGED_HISTORY_FACTOR } else { 1 };
            collect(session, others, eager_history().unwrap_or(self.history.saturating_mul(factor)));
            let size = session.sim.store().size();
            self.collect_at = size + SLACK.max(size / 2);
        }
        is_due
    }
}

/// What the sources have got in this cycle, without inversions. Some may repeat.
pub(super) fn new_values(sim: &Simulator) -> Vec<Expr> {
    let stored = |&cell: &u32| {
        if let Term::Stored(expr) = sim.value(cell as usize).term() { Some(expr) } else { None }
    };
    sim.changed_sources().iter().filter_map(stored).collect()
}

fn has_sum_of_masks(sim: &Simulator) -> bool {
    let sums = new_values(sim).into_iter().map(|value| sim.store().sum(value));
    sums.filter(|sum| !sim.store().has_secret(sum) && sim.store().nesting(sum) > 1).nth(FLAGS).is_some()
}

fn replace(session: &mut Session, images: &HashMap<Expr, Expr>, holders: impl Fn(Holder) -> bool) {
    session.visit(&mut |expr, holder| match images.get(&expr.plain()) {
        Some(image) if holders(holder) => image.inverted_if(expr.is_inverted()),
        _ => expr,
    });
}

/// The bits of the state, and those whose masks must stay.
fn roots(session: &mut Session) -> [Vec<Expr>; 2] {
    let (mut state, mut pinned) = (Vec::new(), Vec::new());
    session.visit(&mut |expr, holder| {
        match holder {
            Holder::State => state.push(expr),
            Holder::Pinned => pinned.push(expr),
            Holder::Record => {}
        }
        expr
    });
    [state, pinned]
}

fn rename(
    session: &mut Session,
    [state, pinned]: [Vec<Expr>; 2],
    liveness: Option<&Liveness>,
    eagerly: bool,
) -> Renamed {
    let renamed = session.sim.store_mut().rename(&state, &pinned, liveness, eagerly);
    if !renamed.images.is_empty() {
        replace(session, &renamed.images, |holder| holder == Holder::State);
    }
    renamed
}

pub(super) fn collect(session: &mut Session, others: &mut [&mut PathState], history: u64) {
    let mut roots = Vec::new();
    session.run.drop_spent_labels(&mut session.labels);
    session.visit(&mut |expr, _| {
        roots.push(expr);
        expr
    });
    others.iter_mut().for_each(|state| roots.extend(state.roots()));
    let images = session.sim.store_mut().collect(&roots, history);
    for state in others {
        assert!(state.replace(session.sim.store(), &images), "a collection keeps an address's forms apart");
    }
    replace(session, &images, |_| true);
    session.sim.forget_gates();
    session.run.forget(session.sim.store());
}
