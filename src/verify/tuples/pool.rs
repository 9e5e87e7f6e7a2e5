//! What the probes of a whole run see, as few items as possible.
//!
//! An item starts as a bound on many probes. The probes under it are found by replay, and only if a set with
//! that bound cannot be proved.

use std::collections::BTreeMap;
use std::sync::Arc;

use hashbrown::{HashMap, HashSet};

use super::family::ItemNumber;
use crate::expr::Expr;
use crate::leakage::{Bound, Bounds};
use crate::leakage::{Due, Leakage, Observation, ProbePoint};
use crate::netlist::Location;
use crate::policy::{Notion, Scope};
use crate::run::Design;
use crate::run::{Captured, Checked, Cycle, OutputShare};
use crate::sim::Simulator;

/// Probes combine only within one of these.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum Partition {
    Run,
    Cycle(u64),
    Wire(ProbePoint),
    RamWire(&'static str, Option<usize>),
}

impl Partition {
    fn of(scope: Scope, cycle: &Cycle, probe: ProbePoint) -> Self {
        match (scope, probe) {
            (Scope::All, _) => Self::Run,
            (Scope::Cycle, _) => Self::Cycle(cycle.number),
            (Scope::Wire, ProbePoint::Ram(index, bit)) => Self::RamWire(cycle.ram[index].name, bit),
            (Scope::Wire, _) => Self::Wire(probe),
        }
    }
}

pub(super) enum ProbeSite {
    Internal(Arc<Cycle>, ProbePoint),
    Output(u64, Location),
}

pub(super) enum Detail {
    Bound {
        cycles: Vec<u64>,
        group: usize,
    },
    /// A bound whose probes are these items.
    Refined(Arc<[ItemNumber]>),
    Probe(ProbeSite),
}

pub(super) struct Item {
    pub seen: Observation,
    pub detail: Detail,
}

pub(super) struct ProbeGroup {
    reach: Partition,
    pub internal: Vec<ItemNumber>,
    /// Each with the index of its share.
    pub outputs: Vec<(usize, ItemNumber)>,
}

/// Lists the probes that see more than they did one cycle ago, each with its bound.
pub(super) struct ProbeLister {
    leakage: Leakage,
    scope: Scope,
    bounds: Bounds,
    due: Due,
    /// The last cycle in which all probes counted.
    complete: Option<u64>,
}

impl ProbeLister {
    pub fn new(leakage: Leakage, scope: Scope, sim: &Simulator) -> Self {
        let bounds = Bounds::new(leakage, sim.program.cell_count());
        Self { leakage, scope, bounds, due: Due::default(), complete: None }
    }

    /// Call it in every checked cycle. Says whether the previous one stands for all unchanged wires.
    fn advance(&mut self, cycle: &Cycle) -> bool {
        let now = (cycle.checked == Checked::Everything).then_some(cycle.step());
        let follows = std::mem::replace(&mut self.complete, now).is_some_and(|last| last + 1 == cycle.step());
        follows && !cycle.rewritten && self.scope != Scope::Cycle
    }

    fn probes(&mut self, sim: &Simulator, cycle: &Cycle, follows: bool) -> Vec<(ProbePoint, Bound)> {
        self.due.list(sim, cycle, &self.leakage, !follows);
        self.bounds.begin_cycle();
        self.due.cells.iter().for_each(|&cell| _ = self.bounds.of_bit(sim, cell as usize));
        let probes = self.due.probes(sim, cycle, &self.leakage).into_iter();
        let bounded = probes.map(|probe| (probe, self.bounds.of_probe(sim, cycle, probe)));
        bounded.filter(|&(_, bound)| bound != Bound::EMPTY).collect()
    }
}

#[derive(Default)]
pub(super) struct Pool {
    pub items: Vec<Item>,
    pub groups: Vec<ProbeGroup>,
    /// The cycles in which an output was declassified.
    pub rewritten: Vec<u64>,
    /// By step, of the expressions that the bounds are made of.
    fingerprints: HashMap<u64, u64>,
    group_numbers: HashMap<Partition, usize>,
    bound_numbers: HashMap<(usize, Vec<Expr>), ItemNumber>,
}

fn is_subset(inner: &[Expr], outer: &[Expr]) -> bool {
    inner.iter().all(|member| outer.binary_search(member).is_ok())
}

/// For each of the sorted `sets`, the position of one that contains it and that no other contains.
fn dominators(sets: &[&[Expr]]) -> Vec<usize> {
    /// Missing a superset only costs time, and so would a long search for one.
    const COMPARED: usize = 200;
    let mut order: Vec<usize> = (0..sets.len()).collect();
    order.sort_by_key(|&set| std::cmp::Reverse(sets[set].len()));
    let mut holders: HashMap<Expr, Vec<usize>> = HashMap::new();
    let mut dominators = vec![0; sets.len()];
    for set in order {
        let lists = sets[set].iter().map(|member| holders.get(member).map_or(&[][..], Vec::as_slice));
        let mut candidates = lists.min_by_key(|list| list.len()).unwrap_or_default().iter().take(COMPARED);
        dominators[set] =
            candidates.find(|&&other| is_subset(sets[set], sets[other])).map_or(set, |&other| other);
        if dominators[set] == set {
            sets[set].iter().for_each(|&member| holders.entry(member).or_default().push(set));
        }
    }
    dominators
}

impl Pool {
    fn group(&mut self, reach: Partition) -> usize {
        *self.group_numbers.entry(reach).or_insert_with(|| {
            self.groups.push(ProbeGroup { reach, internal: Vec::new(), outputs: Vec::new() });
            self.groups.len() - 1
        })
    }

    fn push(&mut self, seen: Observation, detail: Detail) -> ItemNumber {
        self.items.push(Item { seen, detail });
        self.items.len() - 1
    }

    pub fn add_cycle(&mut self, lister: &mut ProbeLister, sim: &Simulator, cycle: &Cycle) {
        self.rewritten.extend(cycle.rewritten.then_some(cycle.number));
        let follows = lister.advance(cycle);
        let mut probes = lister.probes(sim, cycle, follows);
        self.fingerprints.insert(cycle.step(), lister.bounds.fingerprint());
        if let (Scope::All | Scope::Cycle, Some(&(any, _))) = (lister.scope, probes.first()) {
            probes = lister.bounds.maximal().into_iter().map(|bound| (any, bound)).collect();
        }
        for (probe, bound) in probes {
            let group = self.group(Partition::of(lister.scope, cycle, probe));
            let next = self.items.len();
            let item = *self.bound_numbers.entry((group, lister.bounds.members(bound))).or_insert(next);
            if item == next {
                self.push(Observation::default(), Detail::Bound { cycles: Vec::new(), group });
                self.groups[group].internal.push(item);
            }
            self.add_cycles(item, &[cycle.step()]);
        }
    }

    fn add_cycles(&mut self, item: ItemNumber, more: &[u64]) {
        if let Detail::Bound { cycles, .. } = &mut self.items[item].detail {
            cycles.extend(more);
        }
    }

    /// The output probes of a netlist's cycle.
    pub fn add_outputs(
        &mut self,
        design: &Design,
        lister: &ProbeLister,
        notion: Notion,
        sim: &mut Simulator,
        cycle: &Cycle,
    ) {
        for OutputShare { index, nets } in &cycle.outputs {
            for nets in nets.chunks(output_width(notion, lister.leakage.words)) {
                let cells: Vec<_> = nets.iter().map(|&net| sim.program.cell(net)).collect();
                let seen = lister.leakage.observe_cells(sim, &cells);
                let site = ProbeSite::Output(cycle.number, design.netlist().locate(nets[0]));
                self.add_output(
                    Partition::of(lister.scope, cycle, ProbePoint::Bit(cells[0])),
                    *index,
                    seen,
                    site,
                );
            }
        }
    }

    /// The output probes of firmware, which see the shares where the run left them.
    pub fn add_results(&mut self, lister: &ProbeLister, notion: Notion, cycle: u64, outputs: &[Captured]) {
        let reach = if lister.scope == Scope::All { Partition::Run } else { Partition::Cycle(cycle) };
        for Captured { output, shares } in outputs {
            for (index, bits) in shares.iter().enumerate() {
                for bits in bits.chunks(output_width(notion, lister.leakage.words)) {
                    let name = format!("share {index} of the output {}", output.name);
                    let site = ProbeSite::Output(cycle, Location { name, source: None });
                    self.add_output(reach, index, Observation::of(bits.iter().copied()), site);
                }
            }
        }
    }

    fn add_output(&mut self, reach: Partition, index: usize, seen: Observation, site: ProbeSite) {
        let (group, item) = (self.group(reach), self.push(seen, Detail::Probe(site)));
        self.groups[group].outputs.push((index, item));
    }

    /// Call it after the last cycle. Merges each bound into one that contains it.
    pub fn close(&mut self) {
        for ((_, members), item) in std::mem::take(&mut self.bound_numbers) {
            self.items[item].seen.members = members;
        }
        for group in 0..self.groups.len() {
            let items = std::mem::take(&mut self.groups[group].internal);
            let sets: Vec<&[Expr]> = items.iter().map(|&item| &self.items[item].seen.members[..]).collect();
            for (&item, dominator) in items.iter().zip(dominators(&sets)) {
                if item == items[dominator] {
                    self.groups[group].internal.push(item);
                    continue;
                }
                let gone = Item { seen: Observation::default(), detail: Detail::Refined(Arc::default()) };
                if let Detail::Bound { cycles, .. } = std::mem::replace(&mut self.items[item], gone).detail {
                    self.add_cycles(items[dominator], &cycles);
                }
            }
        }
    }
}

/// PINI hands out whole shares.
fn output_width(notion: Notion, words: bool) -> usize {
    match (notion, words) {
        (Notion::Pini, _) => usize::MAX,
        (_, true) => 32,
        (_, false) => 1,
    }
}

#[derive(Default)]
struct Found {
    probes: Vec<Item>,
    known: HashSet<(Vec<Expr>, bool)>,
    /// One of the probes sees the whole bound, so the others add nothing.
    complete: bool,
}

/// Finds the probes under some bounds, as a run is replayed in the same store.
pub(super) struct Refinement {
    by_cycle: BTreeMap<u64, Vec<ItemNumber>>,
    found: BTreeMap<ItemNumber, Found>,
}

impl Refinement {
    pub fn new(pool: &Pool, bounds: impl Iterator<Item = ItemNumber>) -> Self {
        let found: BTreeMap<ItemNumber, Found> = bounds.map(|item| (item, Found::default())).collect();
        let mut by_cycle: BTreeMap<u64, Vec<ItemNumber>> = BTreeMap::new();
        for &item in found.keys() {
            if let Detail::Bound { cycles, .. } = &pool.items[item].detail {
                cycles.iter().for_each(|&cycle| by_cycle.entry(cycle).or_default().push(item));
            }
        }
        by_cycle.values_mut().for_each(Vec::dedup);
        Self { by_cycle, found }
    }

    pub fn is_done(&self) -> bool {
        self.by_cycle.is_empty()
    }

    pub fn add_cycle(&mut self, pool: &Pool, lister: &mut ProbeLister, sim: &mut Simulator, cycle: Cycle) {
        let follows = lister.advance(&cycle);
        let mut wanted = self.by_cycle.remove(&cycle.step()).unwrap_or_default();
        wanted.retain(|item| !self.found[item].complete);
        if wanted.is_empty() {
            return;
        }
        let (probes, cycle) = (lister.probes(sim, &cycle, follows), Arc::new(cycle));
        // A replay may store a value as another expression, such as gates in the place of a block. The bounds then cannot
        // tell which probes are theirs, so each gets all.
        let has_diverged = pool.fingerprints.get(&cycle.step()) != Some(&lister.bounds.fingerprint());
        for item in wanted {
            let (Item { seen: whole, detail: Detail::Bound { group, .. } }, Some(found)) =
                (&pool.items[item], self.found.get_mut(&item))
            else {
                continue;
            };
            let outer = lister.bounds.of_members(&whole.members);
            let mut inside: Vec<(ProbePoint, Bound)> = probes.clone();
            inside.retain(|&(probe, bound)| {
                (has_diverged || lister.bounds.contains(outer, bound))
                    && Partition::of(lister.scope, &cycle, probe) == pool.groups[*group].reach
            });
            inside.sort_by_cached_key(|&(_, bound)| !lister.bounds.contains(bound, outer));
            for (probe, _) in inside {
                let seen = lister.leakage.observe(sim, &cycle, probe);
                found.complete = !seen.doubtful && seen.members == whole.members;
                if found.complete {
                    found.probes.clear();
                }
                if !seen.members.is_empty() && found.known.insert((seen.members.clone(), seen.doubtful)) {
                    found.probes.push(Item {
                        seen,
                        detail: Detail::Probe(ProbeSite::Internal(cycle.clone(), probe)),
                    });
                }
                if found.complete {
                    break;
                }
            }
        }
    }

    pub fn apply(self, pool: &mut Pool) {
        for (item, Found { mut probes, complete, .. }) in self.found {
            if complete {
                pool.items[item] = probes.remove(0);
                continue;
            }
            let dominators =
                dominators(&probes.iter().map(|probe| &probe.seen.members[..]).collect::<Vec<_>>());
            // A doubtful set cannot refute, so it does not stand in for others.
            let kept: Vec<bool> = dominators
                .iter()
                .enumerate()
                .map(|(at, &other)| at == other || probes[other].seen.doubtful)
                .collect();
            let probes = probes.into_iter().zip(kept).filter(|(_, kept)| *kept);
            let numbers = probes.map(|(probe, _)| pool.push(probe.seen, probe.detail)).collect();
            pool.items[item].detail = Detail::Refined(numbers);
        }
    }
}
