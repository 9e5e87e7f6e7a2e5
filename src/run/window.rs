//! Opens and closes the checked window as the program passes the policy's points.

use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use super::Checked;
use super::calls::Calls;
use super::layout::Layout;
use crate::base::error::Result;
use crate::cpu::{Fence, Trace, TraceStep};
use crate::policy::{self, CodePoint, Position};

/// Points in code, and whether the run has come to each.
#[derive(Clone, Default)]
pub(super) struct Points(Vec<WindowPoint>);

#[derive(Clone)]
struct WindowPoint {
    /// `None` for one that aleak chose.
    written: Option<CodePoint>,
    addresses: Vec<u32>,
    /// For a function of `within`, the code of its inlined copies.
    inlined: Arc<[Range<u32>]>,
    reached: bool,
}

impl WindowPoint {
    fn lies_in(&self, range: Option<&RangeInclusive<u32>>) -> bool {
        range.is_some_and(|range| self.addresses.iter().any(|address| range.contains(address)))
    }
}

impl Points {
    pub fn new<'a>(layout: &Layout, points: impl IntoIterator<Item = &'a CodePoint>) -> Result<Self> {
        let resolve = |point: &CodePoint| {
            let (written, addresses) = (Some(point.clone()), layout.code(point)?);
            Ok(WindowPoint { written, addresses, inlined: Arc::default(), reached: false })
        };
        points.into_iter().map(resolve).collect::<Result<_>>().map(Self)
    }

    pub fn at(address: u32) -> Self {
        Self(vec![WindowPoint {
            written: None,
            addresses: vec![address],
            inlined: Arc::default(),
            reached: false,
        }])
    }

    /// As [`Self::new`], and a function's name also stands for its inlined copies, even if there is nothing else of it.
    fn of_functions(layout: &Layout, points: &[CodePoint]) -> Result<Self> {
        let resolve = |point: &CodePoint| {
            let inlined: Arc<[Range<u32>]> = match &point.position {
                Position::Symbol { name, offset: 0 } => {
                    layout.firmware.debug().copies_of(name).flatten().cloned().collect()
                }
                _ => Arc::default(),
            };
            let is_only_inlined = !inlined.is_empty()
                && matches!(&point.position, Position::Symbol { name, .. } if !layout.firmware.has_symbol(name));
            let addresses = if is_only_inlined { Vec::new() } else { layout.code(point)? };
            Ok(WindowPoint { written: Some(point.clone()), addresses, inlined, reached: false })
        };
        points.iter().map(resolve).collect::<Result<_>>().map(Self)
    }

    pub fn addresses(&self) -> Vec<u32> {
        self.0.iter().flat_map(|point| &point.addresses).copied().collect()
    }

    fn is_in_copy(&mut self, begun: &RangeInclusive<u32>) -> bool {
        let overlaps = |code: &Range<u32>| code.start <= *begun.end() && *begun.start() < code.end;
        let met = self.0.iter_mut().filter(|point| point.inlined.iter().any(overlaps));
        met.map(|point| point.reached = true).count() > 0
    }

    /// For what must not happen too late.
    pub fn perhaps_met(&mut self, step: &TraceStep) -> bool {
        let met = self.0.iter_mut().filter(|point| point.lies_in(step.perhaps.as_ref()));
        met.map(|point| point.reached = true).count() > 0
    }

    /// For what must not happen too early.
    pub fn surely_met(&mut self, step: &TraceStep) -> bool {
        self.perhaps_met(step);
        self.0.iter().any(|point| point.lies_in(step.surely.as_ref()))
    }

    pub fn add_reached(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(ours, theirs)| ours.reached |= theirs.reached);
    }

    pub fn require_all(&self) -> Result<()> {
        let missed = self.0.iter().filter(|point| !point.reached).find_map(|point| point.written.as_ref());
        missed.map_or(Ok(()), |point| Err(point.error("the run never reached this point")))
    }

    pub fn require_any(&self) -> Result<()> {
        if self.0.iter().any(|point| point.reached) { Ok(()) } else { self.require_all() }
    }
}

/// How much of a claim the code has to be checked.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Certainty {
    Closed,
    /// It may belong to a window. A proof must cover it, but a leak in it refutes nothing.
    Doubtful,
    Open,
}

/// What the window makes of one cycle.
pub(super) struct WindowState {
    pub checked: Checked,
    /// The first instruction of a window is reading its operands, while earlier ones are still at work.
    pub reads_operands: bool,
    pub is_doubtful: bool,
    /// It adds to the time of a run.
    pub counts: bool,
}

#[derive(Clone)]
pub(super) struct Window {
    from: Points,
    to: Points,
    within: Points,
    /// The window opens where the labels are applied.
    from_start: bool,
    /// The core's read ports can be probed apart from the rest.
    has_read_ports: bool,
    /// Where functions start, in order.
    entries: Arc<[u32]>,
    /// The latest of the points `from` and `to` was a `from`.
    is_marked: bool,
    /// The depth of the calls at which a function of `within` was entered.
    entered_at: Option<usize>,
    /// What the latest instruction's own address calls for, and its depth.
    own: (Certainty, usize),
    /// The same for a function that such an instruction has called.
    inherited: Option<(Certainty, usize)>,
    level: Certainty,
    /// In program order, the changes that are waiting for earlier instructions, and whether each is a rise.
    waiting: Vec<(Fence, Certainty, bool)>,
    pub has_closed: bool,
}

impl Window {
    pub fn new(layout: &Layout, run: &policy::FirmwareSection, has_read_ports: bool) -> Result<Self> {
        let functions = layout.firmware.symbols().iter().filter(|symbol| symbol.is_function);
        let mut from = Points::of_functions(layout, &run.from)?;
        // Its first instruction may be in any of a copy's pieces.
        for point in &mut from.0 {
            point.addresses.extend(std::mem::take(&mut point.inlined).iter().map(|piece| piece.start));
        }
        Ok(Self {
            from,
            to: Points::new(layout, &run.to)?,
            within: Points::of_functions(layout, &run.within)?,
            from_start: run.from.is_empty() && run.within.is_empty(),
            has_read_ports,
            entries: functions.map(|symbol| symbol.address).collect(),
            is_marked: false,
            entered_at: None,
            own: (Certainty::Closed, 0),
            inherited: None,
            level: Certainty::Closed,
            waiting: Vec::new(),
            has_closed: false,
        })
    }

    pub fn follows_calls(&self) -> bool {
        !self.within.0.is_empty()
    }

    /// Call it once a cycle, and then [`advance`](Self::advance).
    pub fn pass_points(&mut self, trace: &Trace, step: &TraceStep, at_start: bool, calls: &Calls) {
        let Some(begun) = &step.perhaps else { return };
        let depth = calls.depth();
        self.entered_at.take_if(|entered_at| depth < *entered_at);
        self.inherited.take_if(|(_, called_at)| depth < *called_at);
        let (level, caller_depth) = self.own;
        let is_tail_call =
            || step.jumped && depth == caller_depth && self.entries.binary_search(&trace.pc).is_ok();
        if level > Certainty::Closed && trace.is_exact() && (depth > caller_depth || is_tail_call()) {
            self.inherited = self.inherited.filter(|(earlier, _)| *earlier >= level).or(Some((level, depth)));
        }
        self.is_marked &= !self.to.surely_met(step);
        self.is_marked |= self.from.perhaps_met(step) || at_start && self.from_start;
        let is_in_copy = self.within.is_in_copy(begun);
        self.own = (if is_in_copy { Certainty::Open } else { Certainty::Closed }, depth);
        let entered = self.within.perhaps_met(step) || is_in_copy && !trace.is_exact();
        if entered {
            self.entered_at.get_or_insert(depth);
        }
        if entered || at_start && self.from_start {
            self.level = Certainty::Open;
            self.waiting.clear();
        }
    }

    /// The policy asks for the latest instruction to be checked.
    pub fn is_asked_for(&self) -> bool {
        self.is_marked || self.is_in_function()
    }

    /// The latest instruction is part of a function of `within`, or of a callee.
    pub fn is_in_function(&self) -> bool {
        self.entered_at.is_some()
            || self.own.0 == Certainty::Open
            || matches!(self.inherited, Some((Certainty::Open, _)))
    }

    /// A window opens once the earlier instructions have finished, or its first one executes if that is
    /// sooner. It closes once its last has finished.
    pub fn advance(
        &mut self,
        trace: &Trace,
        step: &TraceStep,
        is_doubtful: bool,
        calls: &Calls,
    ) -> WindowState {
        if step.perhaps.is_some() {
            self.own = (
                self.own.0.max(if is_doubtful { Certainty::Doubtful } else { Certainty::Closed }),
                calls.depth(),
            );
            let inherited = self.inherited.map_or(Certainty::Closed, |(level, _)| level);
            let wanted = if self.is_asked_for() { Certainty::Open } else { self.own.0.max(inherited) };
            if wanted != self.latest() {
                self.waiting.push((trace.fence(), wanted, wanted > self.latest()));
            }
        }
        let is_due = |&(fence, _, rises): &(Fence, Certainty, bool)| {
            if rises { trace.has_passed(fence) } else { trace.has_drained(fence) }
        };
        // A rise that is due does not cut short a higher level whose last instruction is still at work.
        let is_effective = |change: &(Fence, Certainty, bool)| {
            is_due(change) && (change.1 >= self.level || trace.has_drained(change.0))
        };
        let due = self.waiting.iter().rposition(is_effective).map_or(0, |last| last + 1);
        let mut highest = self.level;
        for (_, level, _) in self.waiting.drain(..due) {
            (self.level, highest) = (level, highest.max(level));
        }
        self.has_closed |= highest == Certainty::Open && self.level != Certainty::Open;
        let coming = self.waiting.iter().map(|change| change.1).max().unwrap_or(Certainty::Closed);
        let reads_operands = self.level == Certainty::Closed && coming > Certainty::Closed;
        let checked = match (self.level, highest) {
            (Certainty::Closed, _) if reads_operands && !self.has_read_ports => Checked::Everything,
            (Certainty::Closed, Certainty::Closed) if reads_operands => Checked::Operands,
            (Certainty::Closed, Certainty::Closed) => Checked::Nothing,
            (Certainty::Closed, _) => Checked::Sources,
            _ => Checked::Everything,
        };
        let is_doubtful = match checked {
            Checked::Nothing => false,
            Checked::Operands => coming != Certainty::Open,
            Checked::Sources => highest != Certainty::Open,
            Checked::Everything => self.level != Certainty::Open,
        };
        WindowState { checked, reads_operands, is_doubtful, counts: highest == Certainty::Open }
    }

    /// Appends all that its future depends on.
    pub fn key(&self, trace: &Trace, key: &mut Vec<u64>) {
        let level = |(level, depth): (Certainty, usize)| 4 * depth as u64 + level as u64;
        key.extend([self.is_marked.into(), self.has_closed.into(), self.level as u64, level(self.own)]);
        key.extend(
            [self.entered_at.map(|depth| depth as u64), self.inherited.map(level)].map(|it| it.unwrap_or(!0)),
        );
        key.push(self.waiting.len() as u64);
        key.extend(
            self.waiting
                .iter()
                .flat_map(|&(fence, to, rises)| [trace.key_of(fence), to as u64, rises.into()]),
        );
    }

    /// Counts the points that another path has come to as reached.
    pub fn add_reached(&mut self, other: &Self) {
        self.from.add_reached(&other.from);
        self.to.add_reached(&other.to);
        self.within.add_reached(&other.within);
    }

    fn latest(&self) -> Certainty {
        self.waiting.last().map_or(self.level, |&(_, level, _)| level)
    }

    pub fn is_open(&self) -> bool {
        self.level == Certainty::Open
    }

    /// No instruction that is at work is checked.
    pub fn is_closed(&self) -> bool {
        self.level == Certainty::Closed && self.waiting.is_empty()
    }

    pub fn opens_at(&self, address: u32) -> bool {
        let opens = |point: &WindowPoint| {
            point.addresses.contains(&address) || point.inlined.iter().any(|it| it.contains(&address))
        };
        self.from.0.iter().chain(&self.within.0).any(opens)
    }

    pub fn require_reached(&self) -> Result<()> {
        [&self.from, &self.to, &self.within].into_iter().try_for_each(Points::require_all)
    }
}
