//! A shadow simulation: constant propagation and taint tracking over a netlist, without expressions.
//!
//! For each net it knows whether the net is constant, and else which labels may flow into it. Only a constant blocks a
//! flow, so a net may be taken for carrying a label that cancels on it, but never the other way round. A cycle costs one
//! pass over the gates, which is cheap enough to run ahead of a proof and past its end.

use hashbrown::HashSet;

use crate::expr::noise;
use crate::netlist::{Gate, Net, Register};
use crate::sim::Logic;

/// What is known of a net in one cycle.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct ShadowValue {
    /// A hash of how the value was computed. Inverting the value inverts it.
    pub id: u64,
    /// A bit for each share of a secret that may flow in.
    pub shares: u64,
    /// A bit for each group of undefined bits that may flow in.
    pub undefined: u64,
    pub is_symbolic: bool,
    /// A mask or a share may flow in.
    pub is_labelled: bool,
    /// A `[[mask]]` may flow in.
    pub is_masked: bool,
    /// A fresh label may flow in. All its instances have one `id`, and each register that loads one gives it another.
    pub is_fresh: bool,
}

pub(super) fn mix(a: u64, b: u64) -> u64 {
    noise(noise(a) ^ b)
}

impl ShadowValue {
    pub fn literal(value: bool) -> Self {
        Self { id: if value { !0 } else { 0 }, ..Self::default() }
    }

    pub fn symbol(id: u64) -> Self {
        Self { id, is_symbolic: true, ..Self::default() }
    }

    pub fn constant(&self) -> Option<bool> {
        (!self.is_symbolic).then_some(self.id != 0)
    }

    pub fn inverted(self) -> Self {
        Self { id: !self.id, ..self }
    }

    /// A value that both flow into.
    pub fn join(self, other: Self, id: u64) -> Self {
        Self {
            id,
            shares: self.shares | other.shares,
            undefined: self.undefined | other.undefined,
            is_symbolic: true,
            is_labelled: self.is_labelled | other.is_labelled,
            is_masked: self.is_masked | other.is_masked,
            is_fresh: self.is_fresh | other.is_fresh,
        }
    }

    /// All but how the value was computed. One cycle's signature decides the next one's.
    pub fn signature(&self) -> u64 {
        let kind =
            self.constant().map_or(2 + u64::from(self.is_labelled) + u64::from(self.is_masked), u64::from);
        if self.is_symbolic { mix(mix(kind, self.shares), self.undefined) } else { kind }
    }
}

/// Only a constant blocks a flow.
struct ShadowLogic;

impl Logic for ShadowLogic {
    type Bit = ShadowValue;

    fn zero(&self) -> ShadowValue {
        ShadowValue::literal(false)
    }

    fn not(&self, a: ShadowValue) -> ShadowValue {
        a.inverted()
    }

    #[inline(always)]
    fn mux(&mut self, select: ShadowValue, low: ShadowValue, high: ShadowValue) -> ShadowValue {
        match select.constant() {
            Some(true) => high,
            Some(false) => low,
            None if !low.is_symbolic && low == high => low,
            None => select.join(low, 0).join(high, mix(select.id, mix(low.id, high.id))),
        }
    }

    #[inline(always)]
    fn and(&mut self, a: ShadowValue, b: ShadowValue) -> ShadowValue {
        match (a.constant(), b.constant()) {
            (Some(false), _) | (_, Some(true)) => a,
            (Some(true), _) | (_, Some(false)) => b,
            _ => a.join(b, mix(a.id, b.id)),
        }
    }

    #[inline(always)]
    fn xor(&mut self, a: ShadowValue, b: ShadowValue) -> ShadowValue {
        ShadowValue { is_symbolic: a.is_symbolic | b.is_symbolic, ..a.join(b, a.id ^ b.id) }
    }
}

/// Gates and flip-flops, numbered as in a netlist.
#[derive(Clone, Copy)]
pub(super) struct GateGraph<'a> {
    pub gates: &'a [Gate],
    pub registers: &'a [Register],
    /// Where a cycle has two halves, the flip-flop that is the clock.
    pub clock: Option<Net>,
}

#[derive(Clone)]
pub(super) struct Shadow {
    /// At the end of this cycle, and of the one before.
    pub now: Vec<ShadowValue>,
    pub before: Vec<ShadowValue>,
    /// In the first half of this cycle, once it has settled. Empty if a cycle has no halves.
    pub first_half: Vec<ShadowValue>,
}

impl Shadow {
    /// Inputs are 0, and nothing has settled.
    pub fn new(graph: GateGraph, starts: impl IntoIterator<Item = ShadowValue>) -> Self {
        let mut now = vec![ShadowValue::literal(false); graph.gates.len()];
        now[Net::ONE.index()] = ShadowValue::literal(true);
        graph.registers.iter().zip(starts).for_each(|(register, start)| now[register.output.index()] = start);
        Self { before: now.clone(), now, first_half: Vec::new() }
    }

    pub fn at(&self, net: Net) -> ShadowValue {
        self.now[net.index()]
    }

    /// The steps of this cycle, in order.
    pub fn steps(&self) -> impl Iterator<Item = &[ShadowValue]> {
        [&self.first_half[..], &self.now].into_iter().filter(|flows| !flows.is_empty())
    }

    /// Runs to the end of this cycle. May be called again, with other inputs.
    pub fn settle(&mut self, graph: GateGraph) {
        let Some(clock) = graph.clock.and_then(|clock| graph.register(clock)) else {
            return self.propagate(graph);
        };
        if !self.first_half.is_empty() {
            graph
                .registers
                .iter()
                .map(|it| it.output.index())
                .for_each(|net| self.now[net] = self.first_half[net]);
        }
        let Register { output, start, .. } = graph.registers[clock];
        self.now[output.index()] = ShadowValue::literal(start);
        self.propagate(graph);
        let previous_cycle = std::mem::replace(&mut self.before, self.now.clone());
        self.load_registers(graph);
        self.propagate(graph);
        self.first_half = std::mem::replace(&mut self.before, previous_cycle);
    }

    /// Evaluates the gates once. No clock edge passes.
    pub fn propagate(&mut self, graph: GateGraph) {
        for (net, &gate) in graph.gates.iter().enumerate() {
            let Some(mut flow) = ShadowLogic.gate(gate, |input| self.at(input)) else { continue };
            if flow.is_symbolic && !flow.is_fresh && self.absorbs(net, gate) {
                flow.id = self.before[net].id;
            }
            self.now[net] = flow;
        }
    }

    /// Whether an AND, an OR or a multiplexer only gets its own last result back, and so repeats it. A register
    /// with a symbolic enable comes to rest that way.
    fn absorbs(&self, net: usize, gate: Gate) -> bool {
        let (fixed, a, b) = match gate {
            Gate::And(a, b) | Gate::Or(a, b) => (Net::ZERO, a, b),
            Gate::Mux { select, low, high } => (select, low, high),
            _ => return false,
        };
        let is_same = |input: Net| self.at(input).id == self.before[input.index()].id;
        let is_result = |input: Net| self.at(input).id == self.before[net].id;
        self.before[net].is_symbolic
            && is_same(fixed)
            && [a, b].into_iter().all(|arm| is_same(arm) || is_result(arm))
    }

    /// Begins the next cycle. Every input must then be set again.
    pub fn tick(&mut self, graph: GateGraph) {
        std::mem::swap(&mut self.now, &mut self.before);
        self.first_half.clear();
        self.load_registers(graph);
    }

    fn load_registers(&mut self, graph: GateGraph) {
        for Register { output, next, .. } in graph.registers {
            let mut flow = self.before[next.index()];
            if flow.is_fresh && flow.id != self.before[output.index()].id {
                flow.id = mix(flow.id, output.0.into());
            }
            self.now[output.index()] = flow;
        }
    }

    pub fn hash(&self, nets: &[Net], of: impl Fn(&ShadowValue) -> u64) -> u64 {
        nets.iter().fold(0, |hash, net| noise(hash ^ of(&self.now[net.index()])))
    }
}

/// The inputs of a gate whose values can reach its output.
pub(super) fn open_inputs(flows: &[ShadowValue], gate: Gate) -> impl Iterator<Item = Net> {
    let constant = |net: Net| flows[net.index()].constant();
    match gate {
        Gate::And(a, b) if constant(a) == Some(false) || constant(b) == Some(false) => Gate::Literal,
        Gate::Or(a, b) if constant(a) == Some(true) || constant(b) == Some(true) => Gate::Literal,
        Gate::Mux { select, low, high } => {
            constant(select).map_or(gate, |one| Gate::Not(if one { high } else { low }))
        }
        Gate::Latch { value, .. } => Gate::Not(value),
        _ => gate,
    }
    .inputs()
}

/// Notices when a hash of the state comes again.
#[derive(Default)]
pub(super) struct Repeats(HashSet<u64>);

impl Repeats {
    pub fn is_repeat(&mut self, hash: u64) -> bool {
        const MOST_KEPT: usize = 1 << 20;
        if self.0.len() == MOST_KEPT {
            self.0.clear();
        }
        !self.0.insert(hash)
    }
}

impl GateGraph<'_> {
    /// The nets that `roots` can reach in any number of cycles.
    pub fn downstream(self, roots: impl IntoIterator<Item = Net>) -> Vec<bool> {
        let gates =
            (0..).zip(self.gates).flat_map(|(net, gate)| gate.inputs().map(move |input| (input, Net(net))));
        let mut edges: Vec<(Net, Net)> =
            gates.chain(self.registers.iter().map(|register| (register.next, register.output))).collect();
        edges.sort_unstable();
        self.closure(roots, |net, pending| {
            let from = &edges[edges.partition_point(|edge| edge.0 < net)..];
            pending.extend(from.iter().take_while(|edge| edge.0 == net).map(|edge| edge.1));
        })
    }

    /// The nets that can reach `roots` in any number of cycles.
    pub fn upstream(self, roots: impl IntoIterator<Item = Net>) -> Vec<bool> {
        self.closure(roots, |net, pending| {
            pending.extend(
                self.gates[net.index()]
                    .inputs()
                    .chain(self.register(net).map(|index| self.registers[index].next)),
            )
        })
    }

    /// The position of the flip-flop that drives `net`.
    pub fn register(self, net: Net) -> Option<usize> {
        let find = || self.registers.binary_search_by_key(&net, |register| register.output).ok();
        (self.gates[net.index()] == Gate::Register).then(find).flatten()
    }

    fn closure(self, roots: impl IntoIterator<Item = Net>, follow: impl Fn(Net, &mut Vec<Net>)) -> Vec<bool> {
        let (mut reached, mut pending) = (vec![false; self.gates.len()], Vec::from_iter(roots));
        while let Some(net) = pending.pop() {
            if !std::mem::replace(&mut reached[net.index()], true) {
                follow(net, &mut pending);
            }
        }
        reached
    }
}
