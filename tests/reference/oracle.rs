//! The verdicts of the leakage model, found by trying every set of probes on every assignment.

use std::collections::{BTreeSet, HashMap};

use crate::circuit::{Circuit, Output};
use crate::domains::{Domains, simulate};
use crate::gates::{Gates, Wire};
use crate::halves;
use crate::setting::{Model, Notion, Scope, Setting};
use crate::stimulus::Stimulus;
use crate::truth::{Function, FunctionSet, ONE, Tables, ZERO};

type Simulate = fn(&Gates, &Stimulus, Setting, &mut Tables) -> Vec<Vec<Domains>>;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Probe {
    sees: FunctionSet,
    /// Probes are combined only within one group: a cycle or a wire, as the scope says.
    group: usize,
    /// The index of the output share that it sits on.
    output_share: Option<usize>,
}

/// What the probes of a run have seen so far.
#[derive(Default)]
pub struct Sightings {
    probes: BTreeSet<Probe>,
    leaking_cycles: Vec<usize>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Verdict {
    pub leaks: bool,
    /// Only for first-order probing.
    pub leaking_cycles: Vec<usize>,
}

/// Judges any circuit that has the cycles, ports and labels of the one it was made for.
pub struct Oracle {
    pub tables: Tables,
    pub stimulus: Stimulus,
    /// A probe leaks only if two secrets lie further apart than this statistical distance.
    pub tolerance: f64,
    /// The rows in which firmware takes the path that is being watched. Each probe also shows whether it does.
    pub path: Function,
    /// For each row, the secret bits and then the public ones as a number.
    secrets: Vec<usize>,
    /// For each row, the share bits and then the public ones as a number.
    shares: Vec<usize>,
    leaks: HashMap<FunctionSet, bool>,
    needs: HashMap<FunctionSet, Vec<usize>>,
}

impl Oracle {
    pub fn new(circuit: &Circuit) -> Self {
        let mut tables = Tables::new(circuit.rows());
        let stimulus = Stimulus::new(circuit, &mut tables);
        let with_publics = |bits: &[Function]| tables.pack(&[bits, &stimulus.public_bits].concat());
        let secrets = with_publics(&stimulus.secret_bits);
        let shares = with_publics(&stimulus.share_bits.iter().map(|bit| bit.function).collect::<Vec<_>>());
        Self {
            tables,
            stimulus,
            tolerance: 0.0,
            path: ONE,
            secrets,
            shares,
            leaks: HashMap::new(),
            needs: HashMap::new(),
        }
    }

    pub fn judge(&mut self, circuit: &Circuit, setting: Setting) -> Verdict {
        let gates = Gates::new(circuit);
        let (simulate, per_cycle) =
            if circuit.has_halves() { (halves::simulate as Simulate, 2) } else { (simulate as Simulate, 1) };
        let steps = simulate(&gates, &self.stimulus, setting, &mut self.tables);
        let cycles: Vec<&[Vec<Domains>]> = steps.chunks(per_cycle).collect();
        let (sites, mut sightings) = (gates.sites(setting), Sightings::default());
        for cycle in circuit.checked.clone() {
            cycles[cycle].iter().for_each(|wires| self.watch(cycle, &sites, wires, setting, &mut sightings));
        }
        if let Some(output) = &circuit.output {
            for (index, share) in output.shares.iter().enumerate() {
                let wires = gates.wires(share);
                // PINI hands out a whole share for each output index.
                let size = match setting.notion {
                    Notion::Sni => 1,
                    Notion::Pini => wires.len(),
                    Notion::Probing | Notion::Ni => break,
                };
                for wires in wires.chunks(size) {
                    let sees = self.observe(wires, &cycles[output.cycle][per_cycle - 1], setting.model);
                    sightings.probes.insert(Probe { sees, group: 0, output_share: Some(index) });
                }
            }
        }
        let uneven = circuit
            .output
            .as_ref()
            .is_some_and(|output| output.must_be_uniform && !self.is_uniform(circuit, output));
        let verdict = self.conclude(sightings, setting);
        Verdict { leaks: uneven || verdict.leaks, ..verdict }
    }

    /// Puts a probe on each site in one cycle.
    pub fn watch(
        &mut self,
        cycle: usize,
        sites: &[Vec<Wire>],
        wires: &[Domains],
        setting: Setting,
        sightings: &mut Sightings,
    ) {
        for (number, site) in sites.iter().enumerate() {
            let sees = self.observe(site, wires, setting.model);
            if sees.is_empty() {
                continue;
            }
            if setting.lists_cycles() && sightings.leaking_cycles.last() != Some(&cycle) && self.leaks(&sees)
            {
                sightings.leaking_cycles.push(cycle);
            }
            let group = match setting.scope {
                Scope::All => 0,
                Scope::Cycle => cycle,
                Scope::Wire => number,
            };
            sightings.probes.insert(Probe { sees, group, output_share: None });
        }
    }

    pub fn conclude(&mut self, Sightings { probes, leaking_cycles }: Sightings, setting: Setting) -> Verdict {
        let probes: Vec<Probe> = probes.into_iter().collect();
        Verdict { leaks: self.any_set_fails(&probes, &mut vec![], setting), leaking_cycles }
    }

    /// Whether the XOR of the output's shares is a function of the secrets and publics alone.
    pub fn is_sharing(&mut self, circuit: &Circuit, output: &Output) -> bool {
        let shares = self.output_functions(circuit, output);
        let xor = |left: Vec<Function>, right: Vec<Function>| {
            left.into_iter().zip(right).map(|(left, right)| self.tables.xor(left, right)).collect()
        };
        let value = shares.into_iter().reduce(xor).unwrap_or_default();
        self.tables.distributions(&value, &self.secrets).iter().all(|list| list.first() == list.last())
    }

    /// Whether, for all secrets and publics, each sharing of the output's value is equally likely.
    fn is_uniform(&mut self, circuit: &Circuit, output: &Output) -> bool {
        let free = self.output_functions(circuit, output)[1..].concat();
        self.tables.distributions(&free, &self.secrets).iter().all(|list| {
            list.chunk_by(|left, right| left == right).all(|run| run.len() << free.len() == list.len())
        })
    }

    fn output_functions(&mut self, circuit: &Circuit, output: &Output) -> Vec<Vec<Function>> {
        let gates = Gates::new(circuit);
        let cycles = simulate(&gates, &self.stimulus, Setting::new(Model::Value), &mut self.tables);
        let functions =
            |share: &Vec<_>| gates.wires(share).iter().map(|&wire| cycles[output.cycle][wire].now).collect();
        output.shares.iter().map(functions).collect()
    }

    fn observe(&mut self, wires: &[Wire], cycle: &[Domains], model: Model) -> FunctionSet {
        let mut sees = Vec::new();
        for wire in wires.iter().map(|&wire| &cycle[wire]) {
            match model {
                Model::Value => sees.push(wire.now),
                Model::Transition => sees.extend([wire.before, wire.now]),
                Model::TransitionXor => sees.push(self.tables.xor(wire.before, wire.now)),
                Model::Glitch | Model::Robust => sees.extend(wire.glitches.iter()),
            }
        }
        let sees = FunctionSet::from_iter(sees);
        if self.path == ONE || sees.is_empty() {
            return sees;
        }
        sees.iter().map(|&seen| self.tables.mux(self.path, ZERO, seen)).chain([self.path]).collect()
    }

    /// Tries every way to extend `chosen` from `candidates`, up to the order.
    fn any_set_fails<'a>(
        &mut self,
        candidates: &'a [Probe],
        chosen: &mut Vec<&'a Probe>,
        setting: Setting,
    ) -> bool {
        chosen.len() < setting.order
            && candidates.iter().enumerate().any(|(position, probe)| {
                if chosen.first().is_some_and(|first| first.group != probe.group) {
                    return false;
                }
                chosen.push(probe);
                let fails = self.set_fails(chosen, setting.notion)
                    || self.any_set_fails(&candidates[position + 1..], chosen, setting);
                chosen.pop();
                fails
            })
    }

    fn set_fails(&mut self, probes: &[&Probe], notion: Notion) -> bool {
        let sees: FunctionSet = probes.iter().flat_map(|probe| probe.sees.iter().copied()).collect();
        if notion == Notion::Probing {
            return self.leaks(&sees);
        }
        let needed = self.needed_shares(&sees);
        let internal = probes.iter().filter(|probe| probe.output_share.is_none()).count();
        if notion == Notion::Pini {
            let is_free = |index: usize| probes.iter().any(|probe| probe.output_share == Some(index));
            let indices: BTreeSet<usize> =
                needed.iter().map(|&(_, index)| index).filter(|&index| !is_free(index)).collect();
            return indices.len() > internal;
        }
        needed
            .iter()
            .any(|(sharing, _)| needed.iter().filter(|(other, _)| other == sharing).count() > internal)
    }

    pub fn leaks(&mut self, sees: &FunctionSet) -> bool {
        if !self.leaks.contains_key(sees) {
            let secret_bits = influences(&self.tables, sees, &self.secrets, self.stimulus.secret_bits.len());
            let leaks =
                !secret_bits.is_empty() && (self.tolerance == 0.0 || self.distance(sees) > self.tolerance);
            self.leaks.insert(sees.clone(), leaks);
        }
        self.leaks[sees]
    }

    /// The greatest statistical distance between two secrets under one public.
    fn distance(&self, sees: &FunctionSet) -> f64 {
        let lists = self.tables.distributions(sees, &self.secrets);
        let between = |left: &[u32], right: &[u32]| {
            let count = |list: &[u32], it: u32| {
                list.partition_point(|&x| x <= it) - list.partition_point(|&x| x < it)
            };
            let excess =
                left.chunk_by(|a, b| a == b).map(|run| run.len().saturating_sub(count(right, run[0])));
            excess.sum::<usize>() as f64 / left.len() as f64
        };
        let under_each_public = lists.chunks(1 << self.stimulus.secret_bits.len());
        let pairs = under_each_public
            .flat_map(|lists| lists.iter().flat_map(move |a| lists.iter().map(move |b| (a, b))));
        pairs.filter(|(a, b)| !a.is_empty() && !b.is_empty()).map(|(a, b)| between(a, b)).fold(0.0, f64::max)
    }

    /// The shares, as (sharing, index), without which no simulator can match the observation's distribution.
    fn needed_shares(&mut self, sees: &FunctionSet) -> BTreeSet<(usize, usize)> {
        let bits = &self.stimulus.share_bits;
        let needs = self
            .needs
            .entry(sees.clone())
            .or_insert_with(|| influences(&self.tables, sees, &self.shares, bits.len()));
        needs.iter().map(|&bit| (bits[bit].sharing, bits[bit].index)).collect()
    }
}

/// Those of the condition's lowest `bit_count` bits that, flipped alone, can change the distribution.
fn influences(tables: &Tables, sees: &FunctionSet, condition: &[usize], bit_count: usize) -> Vec<usize> {
    let lists = tables.distributions(sees, condition);
    // A number in a range has values that never occur. All others lead to 0 by clearing one bit after another.
    let list = |value: usize| lists.get(value).filter(|list| !list.is_empty());
    let differ = |value: usize, other: usize| list(value).zip(list(other)).is_some_and(|(a, b)| a != b);
    (0..bit_count).filter(|bit| (0..lists.len()).any(|value| differ(value, value ^ 1 << bit))).collect()
}
