//! A design in one cycle after another: its inputs, its clock, and what each wire holds.
//!
//! Its stability errs on the side of glitches, because it takes two different expressions for different
//! functions. That is enough for a proof; [`Simulator::glitches`] is exact, and serves refutations.

use std::cell::RefCell;

use super::arithmetic::{Arithmetic, is_sticky};
use super::blocks::LANES;
use super::compile::Pin;
use super::counters::FreeCounters;
use super::frames::{Frames, state_at};
use super::glitch::Walked;
use super::logic::Opcode;
use super::program::{Cell, Program, Stability};
use super::prune::Pruner;
use super::residual::{Settled, Term};
use super::settle::Settler;
use super::state::{self, CARRIES, ONE, SYMBOLIC, UNSTABLE};
use super::values::{Tense, Values};
use crate::expr::{Expr, Rule, Store};
use crate::netlist::{Net, Netlist};

/// Why a run keeps an expression from one cycle to the next.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Holder {
    /// It is a stored bit, which may be written over new masks.
    State,
    /// Its masks must stay, as those of an address by which memory is indexed.
    Pinned,
    /// It only has to outlive a collection.
    Record,
}

/// Is shown the expressions that a run keeps, and gives what takes the place of each: the same function.
pub(crate) type Visitor<'a> = &'a mut dyn FnMut(Expr, Holder) -> Expr;

/// What a run does to a design from outside.
#[derive(Clone, Copy)]
pub(crate) enum StimulusEvent {
    Drive(Net, Expr),
    /// Of a flip-flop, by its position among the netlist's registers.
    Force(usize, Expr),
    /// A cycle begins with a clock edge, or the first one without.
    Edge,
    Start,
}

pub(crate) struct Simulator {
    pub program: Program,
    pub(super) store: Store,
    settler: Settler,
    values: RefCell<Values>,
    pub(super) walked: Walked,
    is_settled: bool,
    /// Whether each flip-flop holds what its input had one cycle ago.
    was_clocked: bool,
    changed_sources: Vec<u32>,
    loads: (Vec<u32>, Vec<Expr>),
    arithmetic: Arithmetic,
    stimulus: Option<Vec<StimulusEvent>>,
    pub(super) counters: FreeCounters,
}

impl Simulator {
    /// Registers hold their start values and inputs are 0, but nothing has settled.
    pub fn new(program: Program) -> Self {
        let mut frames = Frames::new(&program.blocks, program.stability);
        let starts = program.flops.iter().map(|flop| (flop.output, flop.start));
        for (cell, start) in (1..program.first_gate).map(|cell| (cell, false)).chain(starts) {
            for frame in [&mut frames.now, &mut frames.before] {
                frame[cell / LANES].0[cell % LANES] = state::source(program.stability, start.into(), false);
            }
        }
        Self {
            store: Store::new(),
            settler: Settler::new(frames),
            values: RefCell::new(Values::new(&program)),
            walked: Walked::default(),
            is_settled: false,
            was_clocked: false,
            changed_sources: Vec::new(),
            loads: Default::default(),
            arithmetic: Arithmetic::default(),
            stimulus: None,
            counters: FreeCounters::default(),
            program,
        }
    }

    /// From now on, a cycle settles only what the next state and the outputs of `netlist` need, unless more is asked for.
    pub fn prune(&mut self, netlist: &Netlist) {
        if self.program.latched.is_empty() {
            self.settler.prune_with(Pruner::new(&self.program, netlist));
        }
    }

    /// Whether only those gates have settled.
    pub(super) fn is_pruned(&self) -> bool {
        self.settler.is_pruned()
    }

    /// The store that holds every expression of this run.
    #[inline]
    pub fn store(&self) -> &Store {
        &self.store
    }

    /// To build further expressions. After a collection, call [`Self::forget_gates`].
    #[inline]
    pub fn store_mut(&mut self) -> &mut Store {
        &mut self.store
    }

    /// Ends the run, and keeps its expressions.
    pub fn into_store(self) -> Store {
        self.store
    }

    /// From now on the wires get only the values of the concrete run, and the expressions go into a record.
    pub fn record_stimulus(&mut self) {
        self.stimulus = Some(Vec::new());
    }

    /// What was recorded since the last call.
    pub fn take_stimulus(&mut self) -> Vec<StimulusEvent> {
        self.stimulus.as_mut().map(std::mem::take).unwrap_or_default()
    }

    /// What a wire gets for `expr`.
    #[inline]
    fn admit(&mut self, event: StimulusEvent, expr: Expr) -> Expr {
        let Some(stimulus) = &mut self.stimulus else { return expr };
        stimulus.push(event);
        Expr::literal(self.store.concrete(expr))
    }

    /// Gives an input its value for this cycle.
    #[inline]
    pub fn drive(&mut self, input: Net, expr: Expr) {
        let expr = self.admit(StimulusEvent::Drive(input, expr), expr);
        self.set_source(self.program.cell(input), expr);
    }

    /// Overwrites the content of a flip-flop, by its position among the netlist's registers.
    pub fn force(&mut self, flop: usize, expr: Expr) {
        let expr = self.admit(StimulusEvent::Force(flop, expr), expr);
        self.set_source(self.program.flops[flop].output, expr);
        self.was_clocked = false;
    }

    pub fn content(&mut self, flop: usize) -> Expr {
        self.expr_of(self.value(self.program.flops[flop].output))
    }

    fn sources(&self) -> std::ops::Range<Cell> {
        1..self.program.first_gate
    }

    /// What the flip-flops and inputs hold.
    fn state(&mut self) -> Vec<Expr> {
        self.sources().map(|cell| self.expr_of(self.value(cell))).collect()
    }

    /// Replaces the [`Self::state`] after a cycle is checked. The next cycle takes it for the previous one.
    fn set_state(&mut self, state: &[Expr]) {
        self.begin_cycle();
        self.sources().zip(state).for_each(|(cell, &expr)| self.set_source(cell, expr));
        self.settle();
    }

    /// Replaces what the sources hold now and held one cycle ago, so that no probe sees the change.
    pub fn rewrite(&mut self, replace: impl Fn(&Store, Expr) -> Expr) {
        let before: Vec<Expr> = self.sources().map(|cell| self.expr_of(self.previous(cell))).collect();
        for state in [before, self.state()] {
            self.set_state(&state.into_iter().map(|expr| replace(&self.store, expr)).collect::<Vec<_>>());
        }
    }

    /// What the sources held one cycle ago and hold now, from cell 1 on. Counters are given as 0.
    pub fn snapshot(&mut self) -> [Vec<Expr>; 2] {
        let before: Vec<Expr> = self.sources().map(|cell| self.expr_of(self.previous(cell))).collect();
        let mut states = [before, self.state()];
        for state in &mut states {
            self.counters.cells.iter().for_each(|&cell| state[cell as usize - 1] = Expr::ZERO);
        }
        states
    }

    /// Goes back to a [`Self::snapshot`], and settles it.
    pub fn restore(&mut self, states: &[Vec<Expr>; 2]) {
        for mut state in states.clone() {
            self.counters.values.swap(0, 1);
            for (&cell, &value) in self.counters.cells.iter().zip(&self.counters.values[0]) {
                state[cell as usize - 1] = value;
            }
            self.set_state(&state);
        }
        self.forget_gates();
    }

    /// Shows what the sources hold now and held one cycle ago. No wire changes its state.
    pub fn visit(&mut self, visitor: Visitor) {
        self.counters.visit(visitor);
        let (blocks, values) = (&self.program.blocks, self.values.get_mut());
        let [now, before] = &mut values.sources;
        let frames = [&self.settler.leader.now, &self.settler.leader.before];
        let mut is_changed = false;
        self.settler.leader.find(blocks.source_groups, SYMBOLIC, true, |group, lanes| {
            for cell in blocks.cells(group, lanes) {
                let [is_now, was] = frames.map(|frame| state_at(frame, cell) & SYMBOLIC != 0);
                let (now, before) = (&mut now[cell as usize], &mut before[cell as usize]);
                // What is gone by now matters to no later cycle.
                let past = if is_now && now == before { Holder::State } else { Holder::Record };
                for (value, holder, is_symbolic) in [(now, Holder::State, is_now), (before, past, was)] {
                    if let (Term::Stored(expr), true) = (value.term(), is_symbolic) {
                        let new = Settled::of(visitor(expr, holder).inverted_if(value.is_inverted()));
                        is_changed |= std::mem::replace(value, new) != new;
                    }
                }
            }
        });
        if is_changed {
            self.forget_gates();
        }
    }

    /// Gates are worked out again when they are asked for. Call it when the store has been collected.
    pub fn forget_gates(&mut self) {
        self.values.get_mut().forget();
        self.walked.forget();
    }

    #[inline]
    pub(super) fn set_source(&mut self, cell: Cell, expr: Expr) {
        let (now, before) = (
            &mut self.settler.leader.now[cell / LANES].0[cell % LANES],
            state_at(&self.settler.leader.before, cell as u32),
        );
        let (stability, value) = (self.program.stability, Settled::of(expr));
        self.is_settled = false;
        if expr.is_literal() && (*now | before) & SYMBOLIC == 0 {
            *now = state::source(stability, value.0 as u8, value.0 as u8 != before & ONE);
            return;
        }
        let [present, past] = &mut self.values.get_mut().sources;
        if *now & SYMBOLIC != 0 && present[cell] == value {
            return;
        }
        let old = if before & SYMBOLIC != 0 { past[cell] } else { Settled((before & ONE).into()) };
        let was_symbolic = before & SYMBOLIC != 0 && stability != Stability::Untracked;
        *now =
            state::source(stability, if expr.is_literal() { value.0 as u8 } else { SYMBOLIC }, value != old)
                | if was_symbolic { CARRIES } else { 0 };
        present[cell] = value;
        self.changed_sources.push(cell as u32);
    }

    /// Propagates what was driven. May be called again in a cycle, after driving more.
    pub fn settle(&mut self) {
        if !self.is_settled {
            self.propagate();
            (0..self.program.latched.len()).for_each(|round| self.load_latched(round));
        }
    }

    fn propagate(&mut self) {
        self.is_settled = true;
        self.values.get_mut().forget_present();
        self.walked.forget();
        self.settler.settle(&self.program);
    }

    fn load_latched(&mut self, round: usize) {
        let cells: Vec<Cell> = self.program.latched[round].iter().map(|pin| pin.cell()).collect();
        let exprs: Vec<Expr> = cells
            .iter()
            .map(|&cell| self.lasting(self.pin_value(self.program.operations[cell].inputs[0])))
            .collect();
        for (cell, expr) in cells.into_iter().zip(exprs) {
            self.set_source(cell, expr);
            // A latch closes before its data moves, so it blocks in the very step in which it closes.
            if expr.is_literal() && self.program.operations[cell].inputs[1] == Pin::ONE {
                self.settler.leader.now[cell / LANES].0[cell % LANES] &= ONE;
            }
        }
        self.propagate();
    }

    /// Says whether the next clock edges store the steps of a division. That only chooses the form of their expressions.
    pub fn set_dividing(&mut self, is_dividing: bool) {
        self.arithmetic.is_dividing = is_dividing;
    }

    /// Begins the next cycle with a clock edge.
    pub fn tick(&mut self) {
        self.settle();
        let (mut cells, mut exprs) = std::mem::take(&mut self.loads);
        self.settler.leader.list_loads(self.settler.blocks(&self.program), !self.was_clocked, &mut cells);
        self.leave_out_counters(&mut cells);
        if self.store.has_ranges() {
            let stored =
                Vec::from_iter(cells.iter().map(|&cell| self.pin_value(self.program.next[cell as usize])));
            self.arithmetic.build(&mut self.values.get_mut().residual, &mut self.store, &stored);
        }
        exprs
            .extend(cells.iter().map(|&cell| self.lasting(self.pin_value(self.program.next[cell as usize]))));
        if self.store.has_ranges() {
            for (&cell, expr) in cells.iter().zip(&mut exprs).filter(|(_, expr)| !expr.is_literal()) {
                if self.store.signature(expr.plain()) == 0 && is_sticky(&self.program, cell as usize) {
                    *expr = self.store.folded_by_sweeping(*expr);
                }
            }
        }
        self.advance(true);
        cells.drain(..).zip(exprs.drain(..)).for_each(|(cell, expr)| self.set_source(cell as usize, expr));
        self.advance_counters();
        self.loads = (cells, exprs);
    }

    /// Begins the next cycle without a clock edge.
    pub fn begin_cycle(&mut self) {
        self.settle();
        self.advance(false);
    }

    fn advance(&mut self, edge: bool) {
        if let Some(stimulus) = &mut self.stimulus {
            stimulus.push(if edge { StimulusEvent::Edge } else { StimulusEvent::Start });
        }
        self.store.count(Rule::PrunedCycle, self.is_pruned().into());
        self.settler.advance(&self.program, edge);
        self.values.get_mut().advance(&self.changed_sources);
        self.changed_sources.clear();
        (self.was_clocked, self.is_settled) = (edge, false);
    }

    #[inline(always)]
    fn state_of(&self, cell: Cell) -> u8 {
        debug_assert!(self.is_settled || self.program.is_source(cell), "a gate is read after it has settled");
        self.settler.states(&self.program, cell).now(cell)
    }

    /// The same with its true stability, which takes all gates.
    #[inline(always)]
    fn flags_of(&self, cell: Cell) -> u8 {
        debug_assert!(self.is_settled, "stability is read after the gates have settled");
        state_at(&self.settler.whole(&self.program).now, self.program.blocks.slots[cell])
    }

    #[inline]
    pub(super) fn pin_value(&self, pin: Pin) -> Settled {
        Settled(self.value(pin.cell()).0 ^ pin.inversion())
    }

    #[inline]
    pub fn value(&self, cell: Cell) -> Settled {
        match self.state_of(cell) {
            literal if literal & SYMBOLIC == 0 => Settled((literal & ONE).into()),
            _ => self.value_at(cell, Tense::Now),
        }
    }

    /// The value one cycle ago.
    pub fn previous(&self, cell: Cell) -> Settled {
        self.value_at(cell, Tense::Before)
    }

    fn value_at(&self, cell: Cell, moment: Tense) -> Settled {
        self.values.borrow_mut().get(&self.program, self.settler.states(&self.program, cell), cell, moment)
    }

    #[inline]
    pub fn expr_of(&mut self, value: Settled) -> Expr {
        let expr = self.values.get_mut().residual.expr(&mut self.store, value);
        if let Term::Gate(_) = value.term() { self.store.simplified(expr) } else { expr }
    }

    pub fn expr(&mut self, net: Net) -> Expr {
        self.expr_of(self.pin_value(self.program.pin(net)))
    }

    /// The expression of a net, in the form in which a register or the memory keeps it.
    #[inline]
    pub fn stored(&mut self, net: Net) -> Expr {
        let value = self.pin_value(self.program.pin(net));
        if value.is_literal() { Expr::literal(value.is_inverted()) } else { self.lasting(value) }
    }

    fn lasting(&mut self, value: Settled) -> Expr {
        let expr = self.expr_of(value);
        if let Term::Gate(_) = value.term() { self.store.representative(expr) } else { expr }
    }

    /// The number on `nets`, if they are all literal.
    pub fn literal(&self, nets: &[Net]) -> Option<u32> {
        let (mut number, mut states) = (0, 0);
        for pin in nets.iter().rev().map(|&net| self.program.pin(net)) {
            let state = self.state_of(pin.cell());
            (number, states) = (number << 1 | u32::from(state & ONE) ^ pin.inversion(), states | state);
        }
        if states & SYMBOLIC == 0 {
            return Some(number);
        }
        let mut values = nets.iter().rev().map(|&net| self.pin_value(self.program.pin(net)));
        values.try_fold(0, |number, value| value.is_literal().then_some(number << 1 | value.0))
    }

    #[inline]
    pub fn residual_inputs(&self, gate: usize) -> [Settled; 3] {
        self.values.borrow().residual.inputs(gate)
    }

    pub fn residual_kind(&self, gate: usize) -> Opcode {
        self.values.borrow().residual.kind(gate)
    }

    pub fn is_stable(&self, cell: Cell) -> bool {
        self.program.stability == Stability::Untracked || self.flags_of(cell) & UNSTABLE == 0
    }

    #[inline]
    pub fn is_glitching(&self, cell: Cell) -> bool {
        self.flags_of(cell) & (UNSTABLE | CARRIES) == UNSTABLE | CARRIES
    }

    /// Whether the glitch set may have more than constants.
    #[inline]
    pub fn carries(&self, cell: Cell) -> bool {
        self.flags_of(cell) & CARRIES != 0
    }

    /// The cells whose glitch sets make up that of an unstable gate. The literal 0 fills the list.
    #[inline]
    pub fn glitch_inputs(&self, cell: Cell) -> [Cell; 3] {
        let operation = &self.program.operations[cell];
        let [select, low, high] = operation.inputs;
        match (operation.kind, self.flags_of(select.cell()) ^ select.inversion() as u8) {
            (Opcode::Mux, 0) => [low.cell(), 0, 0],
            (Opcode::Mux, ONE) => [high.cell(), 0, 0],
            _ => [select.cell(), low.cell(), high.cell()],
        }
    }

    /// The sources whose value changed in this cycle, from or to a symbolic one. Some may repeat.
    pub fn changed_sources(&self) -> &[u32] {
        &self.changed_sources
    }

    /// Whether the value of any cell changed in this cycle, from or to a symbolic one.
    pub fn has_changed(&self) -> bool {
        let is_changed = |&cell: &u32| {
            let [old, new] = [self.previous(cell as Cell), self.value(cell as Cell)];
            old != new && !(old.is_literal() && new.is_literal())
        };
        let (mut cells, mut has_symbols) = (Vec::new(), false);
        self.settler
            .leader
            .find(self.program.blocks.source_groups, SYMBOLIC, true, |_, _| has_symbols = true);
        // The sources mostly tell, and the other cells would take all gates.
        self.changed_sources.iter().any(is_changed)
            || has_symbols && {
                self.list_changing(true, &mut cells);
                cells.iter().any(is_changed)
            }
    }

    /// Appends what the sources hold, and with `previous` what they held. Not inverted, and without literals.
    pub fn list_source_exprs(&self, previous: bool, exprs: &mut Vec<Expr>) {
        let (blocks, values) = (&self.program.blocks, self.values.borrow());
        let stored = |value: Settled| if let Term::Stored(expr) = value.term() { Some(expr) } else { None };
        self.settler.leader.find(blocks.source_groups, SYMBOLIC, false, |group, lanes| {
            exprs.extend(
                blocks.cells(group, lanes).filter_map(|cell| stored(values.sources[0][cell as usize])),
            );
        });
        drop(values);
        if previous {
            exprs
                .extend(self.changed_sources.iter().filter_map(|&cell| stored(self.previous(cell as usize))));
        }
    }

    /// Appends the cells that may have a new symbolic value, in order; with `lately`, also those that lost one.
    pub fn list_changing(&self, lately: bool, cells: &mut Vec<u32>) {
        self.list(SYMBOLIC | UNSTABLE, lately, cells);
    }

    /// Appends the unstable cells whose glitch set has more than constants, in order.
    pub fn list_glitching(&self, cells: &mut Vec<u32>) {
        self.list(UNSTABLE | CARRIES, false, cells);
    }

    /// Appends the cells that are symbolic or glitching, in order; with `lately`, also those that were symbolic.
    pub fn list_symbolic(&self, lately: bool, cells: &mut Vec<u32>) {
        self.list(
            if self.program.stability == Stability::Untracked { SYMBOLIC } else { CARRIES },
            lately,
            cells,
        );
    }

    fn list(&self, bits: u8, lately: bool, cells: &mut Vec<u32>) {
        let blocks = &self.program.blocks;
        self.settler.whole(&self.program).find(blocks.cell_groups(), bits, lately, |group, lanes| {
            cells.extend(blocks.cells(group, lanes))
        });
    }
}
