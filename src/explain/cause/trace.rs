//! Follows a leaking probe back to the first place where its values meet, and from there to the instruction.

use super::fan_in::{BitPath, FanIn};
use super::history::{Arrival, History};
use super::shrink::Evidence;
use crate::expr::Expr;
use crate::leakage::{Leakage, Observation, ProbePoint};
use crate::netlist::{Gate, Net};
use crate::prove::{Distinguisher, Prover};
use crate::report::Mechanism;
use crate::run::{Cycle, Design};
use crate::sim::Simulator;

/// A gate with more operands than this is described by the first ones.
const MOST_OPERANDS: usize = 4;

/// Where values can meet.
#[derive(Clone, Copy)]
pub(super) enum LeakPlace {
    Net(Net),
    /// Among the netlist's words.
    Word(usize),
    /// As in [`ProbePoint::Ram`].
    Ram(usize, Option<usize>),
}

/// A leak, traced back.
pub(crate) struct TracedLeak {
    pub(super) place: LeakPlace,
    pub(super) evidence: Evidence,
    pub mechanism: Mechanism,
    /// Those of a RAM word have no nets.
    pub(super) operands: Vec<(BitPath, Arrival)>,
    /// The instruction that brings the operands together.
    pub culprit: Option<u32>,
    /// If that came before the window and left the value behind: the instruction at work when the leak shows.
    pub bystander: Option<u32>,
    /// The place only holds or passes on what leaks.
    pub is_passive: bool,
}

impl TracedLeak {
    /// The witness of the report, with the expressions that its event numbers.
    pub fn evidence(&self) -> (&[Expr], &Distinguisher) {
        (&self.evidence.members, &self.evidence.witness)
    }

    /// The fewest bits that leak.
    pub fn core(&self) -> Vec<Expr> {
        self.evidence.core()
    }
}

pub(crate) struct Tracer<'a> {
    pub(super) design: &'a Design,
    leakage: Leakage,
    prover: &'a Prover,
    history: &'a History,
    pub(super) cycle: &'a Cycle,
    pub(super) circuit: FanIn<'a>,
}

impl<'a> Tracer<'a> {
    pub fn new(
        design: &'a Design,
        leakage: Leakage,
        prover: &'a Prover,
        history: &'a History,
        sim: &'a mut Simulator,
        cycle: &'a Cycle,
    ) -> Self {
        Self { design, leakage, prover, history, cycle, circuit: FanIn { netlist: design.netlist(), sim } }
    }

    pub fn trace(&mut self, probe: ProbePoint, observed: &[Expr], witness: &Distinguisher) -> TracedLeak {
        let program = &self.circuit.sim.program;
        let mut place = match probe {
            ProbePoint::Bit(cell) => {
                LeakPlace::Net(program.probe(cell).expect("only probed cells are examined"))
            }
            ProbePoint::Word(word) => LeakPlace::Word(program.words[word].index),
            ProbePoint::Ram(index, bit) => LeakPlace::Ram(index, bit),
        };
        let evidence = Evidence { members: observed.to_vec(), witness: witness.clone() };
        let evidence = evidence.shrink(self.prover, self.circuit.sim.store());
        if let LeakPlace::Net(net) = &mut place {
            *net = self.first_gate(*net, &evidence.core());
        }
        let leak = self.trace_at(place, evidence);
        self.at_intended_gate(&leak).unwrap_or(leak)
    }

    pub(super) fn observe(&mut self, place: LeakPlace) -> Observation {
        let nets = self.nets(place);
        let sim = &mut *self.circuit.sim;
        match place {
            LeakPlace::Ram(index, bit) => self.leakage.observe(sim, self.cycle, ProbePoint::Ram(index, bit)),
            _ => {
                let cells: Vec<_> = nets.into_iter().map(|net| sim.program.cell(net)).collect();
                self.leakage.observe_cells(sim, &cells)
            }
        }
    }

    pub(super) fn nets(&self, place: LeakPlace) -> Vec<Net> {
        match place {
            LeakPlace::Net(net) => vec![net],
            LeakPlace::Word(word) => self.circuit.netlist.words[word].clone(),
            LeakPlace::Ram(..) => Vec::new(),
        }
    }

    /// The old and the new value of each bit. Without transitions, the old ones are 0.
    pub(super) fn pairs(&mut self, place: LeakPlace) -> Vec<[Expr; 2]> {
        if let LeakPlace::Ram(index, bit) = place {
            let pairs = self.leakage.ram_pairs(&self.cycle.ram[index], bit);
            return pairs.into_iter().map(|pair| pair.map(Expr::plain)).collect();
        }
        let nets = self.nets(place);
        let pair = |net| {
            let old = if self.leakage.transitions { self.circuit.expr(net, true) } else { Expr::ZERO };
            [old, self.circuit.expr(net, false)]
        };
        nets.into_iter().map(pair).collect()
    }

    /// Goes back from `net` for as long as one input alone shows all of `core`.
    fn first_gate(&mut self, mut net: Net, core: &[Expr]) -> Net {
        loop {
            let inputs = self.circuit.inputs(net);
            let shows_all = |&input: &Net| {
                self.circuit.netlist.probed[input.index()] && {
                    let seen = self.observe(LeakPlace::Net(input));
                    !seen.doubtful && core.iter().all(|member| seen.members.contains(member))
                }
            };
            match inputs.into_iter().find(shows_all) {
                Some(input) => net = input,
                None => return net,
            }
        }
    }

    fn trace_at(&mut self, place: LeakPlace, evidence: Evidence) -> TracedLeak {
        let core = evidence.core();
        let pairs = self.pairs(place);
        let (mechanism, old) = self.mechanism(&pairs, &core);
        let mut paths = match (place, mechanism) {
            (LeakPlace::Net(net), Mechanism::Value) => self.operands_of(net, old),
            (_, Mechanism::Glitch) => self.circuit.glitch_paths(&self.nets(place), &core),
            _ => self.settled_paths(place, &pairs, &core),
        };
        paths.truncate(MOST_OPERANDS);
        paths.sort_by_key(|path| !path.old);
        let is_passive = mechanism != Mechanism::Glitch
            && paths.iter().all(|path| match path.nets.last() {
                Some(&holder) => self.is_source(holder) && pairs.as_flattened().contains(&path.expr),
                None => true,
            });
        let operands: Vec<_> = paths.into_iter().map(|path| (self.arrival(place, &path), path)).collect();
        let latest = operands.iter().map(|(arrival, _)| arrival).max_by_key(|arrival| arrival.cycle);
        let is_kept = operands.iter().all(|(_, path)| self.is_kept(place, path));
        let user = || self.history.user(self.design, *operands.last()?.1.nets.first()?, old);
        let at_work = || user().or(self.cycle.pcs.map(|[pc, _]| pc));
        let (culprit, bystander) = match latest {
            Some(&Arrival { pc: writer @ Some(_), is_leftover, .. }) if is_passive => match mechanism {
                Mechanism::Value => (writer, is_leftover.then(at_work).flatten()),
                _ if is_kept && !is_leftover => (writer, None),
                _ => (at_work(), None),
            },
            _ => (at_work(), None),
        };
        let operands = operands.into_iter().map(|(arrival, path)| (path, arrival)).collect();
        TracedLeak { place, evidence, mechanism, operands, culprit, bystander, is_passive }
    }

    /// Also says whether the leak is a value of the previous cycle.
    fn mechanism(&self, pairs: &[[Expr; 2]], core: &[Expr]) -> (Mechanism, bool) {
        let leaks = |moments: &[usize]| {
            let seen: Vec<Expr> =
                moments.iter().flat_map(|&at| pairs.iter().map(move |pair| pair[at])).collect();
            core.iter().all(|member| seen.contains(member))
                || pairs.len() == 1 && Evidence::find(self.prover, self.circuit.sim.store(), seen).is_some()
        };
        match self.leakage {
            _ if leaks(&[1]) => (Mechanism::Value, false),
            Leakage { transitions: false, .. } => (Mechanism::Glitch, false),
            _ if leaks(&[0]) => (Mechanism::Value, true),
            Leakage { glitches: true, .. } if !leaks(&[0, 1]) => (Mechanism::Glitch, false),
            _ => (Mechanism::Overwrite, false),
        }
    }

    /// Whether the place itself holds the value.
    fn is_kept(&self, place: LeakPlace, path: &BitPath) -> bool {
        let holder = path.nets.last().filter(|&&net| self.is_source(net));
        matches!(place, LeakPlace::Ram(..)) || holder.is_some() && path.nets.len() == 1
    }

    fn is_source(&self, net: Net) -> bool {
        let gate = self.circuit.netlist.gates[net.index()];
        matches!(gate, Gate::Input | Gate::Register | Gate::Latch { open: Net::ZERO, .. })
    }

    /// What the gate that computes the value of `net` works on, or else that value itself.
    fn operands_of(&mut self, net: Net, old: bool) -> Vec<BitPath> {
        let own = self.circuit.path(vec![net], old);
        let mut inputs = self.circuit.inputs(own.nets[own.nets.len() - 1]);
        inputs.retain(|&input| self.circuit.is_symbolic(input, old));
        if inputs.is_empty() {
            return vec![own];
        }
        let path = |input| self.circuit.path([&own.nets[..], &[input]].concat(), old);
        inputs.into_iter().take(MOST_OPERANDS).map(path).collect()
    }

    /// Those old and new values of a place that `core` is made of.
    fn settled_paths(&mut self, place: LeakPlace, pairs: &[[Expr; 2]], core: &[Expr]) -> Vec<BitPath> {
        let nets = self.nets(place);
        let mut paths: Vec<BitPath> = Vec::new();
        for (bit, &[old, new]) in pairs.iter().enumerate() {
            let both = (pairs.len() == 1 && !nets.is_empty())
                || self.leakage.xor && core.contains(&self.circuit.sim.store_mut().xor(old, new));
            for (expr, old) in [(new, false), (old, true)] {
                let is_new = !expr.is_literal() && paths.iter().all(|path| path.expr != expr);
                if is_new && (both || core.contains(&expr)) {
                    paths.push(match nets.get(bit) {
                        Some(&net) => self.circuit.path(vec![net], old),
                        None => BitPath { expr, old, nets: Vec::new() },
                    });
                }
            }
        }
        paths
    }

    fn arrival(&self, place: LeakPlace, path: &BitPath) -> Arrival {
        match (place, path.nets.last()) {
            (LeakPlace::Ram(index, _), _) => {
                self.history.ram_arrival(self.design, &self.cycle.ram[index], path.old)
            }
            (_, Some(&net)) if self.is_source(net) => {
                self.history.arrival(self.design, net, self.circuit.sim.program.cell(net), path.old)
            }
            (_, Some(&net)) => {
                Arrival { pc: self.history.user(self.design, net, path.old), ..Arrival::default() }
            }
            (_, None) => Arrival::default(),
        }
    }

    /// A core's operands meet in its multiplier, its adder and its logic unit at once. This moves the
    /// cause to the gate that the programmer would recognise: the one whose result is kept, or else a plain XOR.
    fn at_intended_gate(&mut self, leak: &TracedLeak) -> Option<TracedLeak> {
        let [(a, _), (b @ BitPath { old: false, .. }, _)] = &leak.operands[..] else { return None };
        // A register or a bus needs its own repair, whatever the instruction does with the values.
        if self.design.firmware().is_none() || self.is_kept(leak.place, b) {
            return None;
        }
        let mut gates = self.circuit.gates_on([a.expr, b.expr]);
        let used = if gates.is_empty() { return None } else { self.circuit.used() };
        let is_xor = |net: &Net| matches!(self.circuit.netlist.gates[net.index()], Gate::Xor(..));
        gates.retain(|net| used.contains(net) || is_xor(net) && leak.mechanism == Mechanism::Value);
        let best = gates.into_iter().min_by_key(|net| (!used.contains(net), !is_xor(net)))?;
        let seen = Some(self.observe(LeakPlace::Net(best))).filter(|seen| !seen.doubtful)?;
        let evidence = Evidence::find(self.prover, self.circuit.sim.store(), seen.members)?;
        let evidence = evidence.shrink(self.prover, self.circuit.sim.store());
        Some(self.trace_at(LeakPlace::Net(best), evidence))
            .filter(|found| found.mechanism == Mechanism::Value)
    }
}
