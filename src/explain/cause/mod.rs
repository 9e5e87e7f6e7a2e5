//! Traces a leak back to the first place where its values meet. It runs while the leaking cycle is still in the
//! simulator, and once for each cause.

mod circuit;
mod history;
mod measure;
mod shrink;
mod tell;

use crate::expr::Expr;
use crate::leakage::{Leakage, Observation, ProbePoint};
use crate::netlist::{Gate, Net};
use crate::prove::{Distinguisher, Prover};
use crate::report::Mechanism;
use crate::run::Cycle;
use crate::run::Design;
use crate::sim::Simulator;
use circuit::{FanIn, Trail};
use history::Arrival;
pub(crate) use history::History;
use shrink::Evidence;
pub(crate) use tell::Narrator;

/// A gate with more operands than this is described by the first ones.
const MOST_OPERANDS: usize = 4;

#[derive(Clone, Copy)]
enum Holding {
    Net(Net),
    /// Among the netlist's words.
    Word(usize),
    /// As in [`ProbePoint::Ram`].
    Ram(usize, Option<usize>),
}

/// A leak, traced back.
pub(crate) struct Meeting {
    place: Holding,
    evidence: Evidence,
    pub mechanism: Mechanism,
    /// Those of a RAM word have no nets.
    operands: Vec<(Trail, Arrival)>,
    /// The instruction that brings the operands together.
    pub culprit: Option<u32>,
    /// The place only holds or passes on what leaks.
    pub is_passive: bool,
}

impl Meeting {
    /// The fewest bits that leak.
    pub fn core(&self) -> Vec<Expr> {
        self.evidence.core()
    }
}

pub(crate) struct Tracer<'a> {
    design: &'a Design,
    leakage: Leakage,
    prover: &'a Prover,
    history: &'a History,
    cycle: &'a Cycle,
    circuit: FanIn<'a>,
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

    pub fn trace(&mut self, probe: ProbePoint, observed: &[Expr], witness: &Distinguisher) -> Meeting {
        let program = &self.circuit.sim.program;
        let mut place = match probe {
            ProbePoint::Bit(cell) => {
                Holding::Net(program.probe(cell).expect("only probed cells are examined"))
            }
            ProbePoint::Word(word) => Holding::Word(program.words[word].index),
            ProbePoint::Ram(index, bit) => Holding::Ram(index, bit),
        };
        let evidence = Evidence { members: observed.to_vec(), witness: witness.clone() };
        let evidence = evidence.shrink(self.prover, self.circuit.sim.store());
        if let Holding::Net(net) = &mut place {
            *net = self.first_gate(*net, &evidence.core());
        }
        let meeting = self.meeting(place, evidence);
        self.intended(&meeting).unwrap_or(meeting)
    }

    fn observe(&mut self, place: Holding) -> Observation {
        let nets = self.nets(place);
        let sim = &mut *self.circuit.sim;
        match place {
            Holding::Ram(index, bit) => self.leakage.observe(sim, self.cycle, ProbePoint::Ram(index, bit)),
            _ => {
                let cells: Vec<_> = nets.into_iter().map(|net| sim.program.cell(net)).collect();
                self.leakage.observe_cells(sim, &cells)
            }
        }
    }

    fn nets(&self, place: Holding) -> Vec<Net> {
        match place {
            Holding::Net(net) => vec![net],
            Holding::Word(word) => self.circuit.netlist.words[word].clone(),
            Holding::Ram(..) => Vec::new(),
        }
    }

    /// The old and the new value of each bit. Without transitions, the old ones are 0.
    fn pairs(&mut self, place: Holding) -> Vec<[Expr; 2]> {
        if let Holding::Ram(index, bit) = place {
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
                    let seen = self.observe(Holding::Net(input));
                    !seen.doubtful && core.iter().all(|member| seen.members.contains(member))
                }
            };
            match inputs.into_iter().find(shows_all) {
                Some(input) => net = input,
                None => return net,
            }
        }
    }

    fn meeting(&mut self, place: Holding, evidence: Evidence) -> Meeting {
        let core = evidence.core();
        let pairs = self.pairs(place);
        let (mechanism, old) = self.mechanism(&pairs, &core);
        let mut trails = match (place, mechanism) {
            (Holding::Net(net), Mechanism::Value) => self.operands_of(net, old),
            (_, Mechanism::Glitch) => self.circuit.glitch_trails(&self.nets(place), &core),
            _ => self.settled_trails(place, &pairs, &core),
        };
        trails.truncate(MOST_OPERANDS);
        trails.sort_by_key(|trail| !trail.old);
        let is_passive = mechanism != Mechanism::Glitch
            && trails.iter().all(|trail| match trail.nets.last() {
                Some(&holder) => self.is_source(holder) && pairs.as_flattened().contains(&trail.expr),
                None => true,
            });
        let operands: Vec<_> = trails.into_iter().map(|trail| (self.arrival(place, &trail), trail)).collect();
        let latest = operands.iter().map(|(arrival, _)| arrival).max_by_key(|arrival| arrival.cycle);
        let is_kept = operands.iter().all(|(_, trail)| self.is_kept(place, trail));
        let user = || self.history.user(self.design, *operands.last()?.1.nets.first()?, old);
        let culprit = match latest.and_then(|arrival| arrival.pc) {
            Some(writer) if is_passive && (is_kept || mechanism == Mechanism::Value) => Some(writer),
            _ => user().or(self.cycle.pcs.map(|[pc, _]| pc)),
        };
        let operands = operands.into_iter().map(|(arrival, trail)| (trail, arrival)).collect();
        Meeting { place, evidence, mechanism, operands, culprit, is_passive }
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
    fn is_kept(&self, place: Holding, trail: &Trail) -> bool {
        let holder = trail.nets.last().filter(|&&net| self.is_source(net));
        matches!(place, Holding::Ram(..)) || holder.is_some() && trail.nets.len() == 1
    }

    fn is_source(&self, net: Net) -> bool {
        matches!(self.circuit.netlist.gates[net.index()], Gate::Input | Gate::Register)
    }

    /// What the gate that computes the value of `net` works on, or else that value itself.
    fn operands_of(&mut self, net: Net, old: bool) -> Vec<Trail> {
        let own = self.circuit.trail(vec![net], old);
        let mut inputs = self.circuit.inputs(own.nets[own.nets.len() - 1]);
        inputs.retain(|&input| self.circuit.is_symbolic(input, old));
        if inputs.is_empty() {
            return vec![own];
        }
        let trail = |input| self.circuit.trail([&own.nets[..], &[input]].concat(), old);
        inputs.into_iter().take(MOST_OPERANDS).map(trail).collect()
    }

    /// Those old and new values of a place that `core` is made of.
    fn settled_trails(&mut self, place: Holding, pairs: &[[Expr; 2]], core: &[Expr]) -> Vec<Trail> {
        let nets = self.nets(place);
        let mut trails: Vec<Trail> = Vec::new();
        for (bit, &[old, new]) in pairs.iter().enumerate() {
            let both = (pairs.len() == 1 && !nets.is_empty())
                || self.leakage.xor && core.contains(&self.circuit.sim.store_mut().xor(old, new));
            for (expr, old) in [(new, false), (old, true)] {
                let is_new = !expr.is_literal() && trails.iter().all(|trail| trail.expr != expr);
                if is_new && (both || core.contains(&expr)) {
                    trails.push(match nets.get(bit) {
                        Some(&net) => self.circuit.trail(vec![net], old),
                        None => Trail { expr, old, nets: Vec::new() },
                    });
                }
            }
        }
        trails
    }

    fn arrival(&self, place: Holding, trail: &Trail) -> Arrival {
        match (place, trail.nets.last()) {
            (Holding::Ram(index, _), _) => {
                self.history.ram_arrival(self.design, &self.cycle.ram[index], trail.old)
            }
            (_, Some(&net)) if self.is_source(net) => {
                self.history.arrival(self.design, net, self.circuit.sim.program.cell(net), trail.old)
            }
            (_, Some(&net)) => Arrival { cycle: None, pc: self.history.user(self.design, net, trail.old) },
            (_, None) => Arrival::default(),
        }
    }

    /// A core's operands meet in its multiplier, its adder and its logic unit at once. The programmer knows
    /// the gate whose result the instruction keeps, and failing that, a plain XOR.
    fn intended(&mut self, meeting: &Meeting) -> Option<Meeting> {
        let [(a, _), (b @ Trail { old: false, .. }, _)] = &meeting.operands[..] else { return None };
        // A register or a bus needs its own repair, whatever the instruction does with the values.
        if self.design.firmware().is_none() || self.is_kept(meeting.place, b) {
            return None;
        }
        let mut gates = self.circuit.gates_on([a.expr, b.expr]);
        let used = if gates.is_empty() { return None } else { self.circuit.used() };
        let is_xor = |net: &Net| matches!(self.circuit.netlist.gates[net.index()], Gate::Xor(..));
        gates.retain(|net| used.contains(net) || is_xor(net) && meeting.mechanism == Mechanism::Value);
        let best = gates.into_iter().min_by_key(|net| (!used.contains(net), !is_xor(net)))?;
        let seen = Some(self.observe(Holding::Net(best))).filter(|seen| !seen.doubtful)?;
        let evidence = Evidence::find(self.prover, self.circuit.sim.store(), seen.members)?;
        let evidence = evidence.shrink(self.prover, self.circuit.sim.store());
        Some(self.meeting(Holding::Net(best), evidence)).filter(|found| found.mechanism == Mechanism::Value)
    }
}
