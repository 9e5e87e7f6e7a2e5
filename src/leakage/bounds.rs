//! Upper bounds on what the probes of one cycle see: sets of stored expressions.
//!
//! A wire is a function of the sources in its residual cone, so a set of sources that is independent of the
//! secrets clears every wire that it feeds, and none of those needs an expression.
//! A bound that fails says nothing. Each residual gate costs one union of bit sets.

mod cofactors;

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use super::observe::{Leakage, ProbePoint};
use crate::expr::Expr;
use crate::run::Cycle;
use crate::sim::{Cell, Settled, Simulator, Stamped, Term};
pub(crate) use cofactors::Cofactors;

/// The number of a set in this cycle.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub(crate) struct Bound(u32);

impl Bound {
    pub const EMPTY: Bound = Bound(0);

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// Some of 64 leaves in a row.
#[derive(Clone, Copy)]
struct Chunk {
    number: usize,
    bits: u64,
}

/// A set of this cycle's leaves, which are numbered as they are met.
#[derive(Clone, Copy, Default)]
struct Set {
    /// Where its chunks lie in the arena, ascending and none empty.
    start: u32,
    end: u32,
    /// A larger set that contains it, or the empty one.
    within: Bound,
}

pub(crate) struct Bounds {
    leakage: Leakage,
    leaves: Vec<Expr>,
    sets: Vec<Set>,
    arena: Vec<Chunk>,
    /// By chunk number, and all 0 between two unions.
    scratch: Vec<u64>,
    of_leaves: Stamped<Bound>,
    of_gates: Stamped<Bound>,
    of_cells: Vec<Bound>,
    stack: Vec<usize>,
    parts: Vec<Bound>,
}

impl Bounds {
    pub fn new(leakage: Leakage, cells: usize) -> Self {
        Self {
            leakage,
            leaves: Vec::new(),
            sets: Vec::new(),
            arena: Vec::new(),
            scratch: Vec::new(),
            of_leaves: Stamped::default(),
            of_gates: Stamped::default(),
            of_cells: vec![Bound::EMPTY; cells],
            stack: Vec::new(),
            parts: Vec::new(),
        }
    }

    pub fn begin_cycle(&mut self) {
        self.of_leaves.clear();
        self.of_gates.clear();
        self.leaves.clear();
        self.arena.clear();
        self.sets.clear();
        self.sets.push(Set::default());
    }

    pub fn count(&self) -> usize {
        self.sets.len()
    }

    /// Tells whether two runs have met the same expressions in this cycle.
    pub fn fingerprint(&self) -> u64 {
        BuildHasherDefault::<DefaultHasher>::default().hash_one(&self.leaves)
    }

    /// With glitches, the bits must be asked for in order and before the words, and none that glitches left out.
    pub fn of_probe(&mut self, sim: &Simulator, cycle: &Cycle, probe: ProbePoint) -> Bound {
        match probe {
            ProbePoint::Bit(cell) => self.of_bit(sim, cell),
            ProbePoint::Word(word) => {
                let cells = sim.program.words[word].cells.iter().map(|&cell| cell as usize);
                self.union_over(cells, |bounds, cell| match bounds.leakage.glitches {
                    true => bounds.of_input(sim, cell),
                    false => bounds.of_bit(sim, cell),
                })
            }
            ProbePoint::Ram(index, bit) => {
                let pairs = self.leakage.ram_pairs(&cycle.ram[index], bit);
                self.union_over(pairs.into_iter().flatten(), Self::of_expr)
            }
        }
    }

    pub fn of_members(&mut self, members: &[Expr]) -> Bound {
        self.union_over(members.iter().copied(), Self::of_expr)
    }

    pub fn of_bit(&mut self, sim: &Simulator, cell: Cell) -> Bound {
        if self.leakage.glitches && !sim.is_glitching(cell) {
            return self.of_value(sim, sim.value(cell));
        }
        let bound = if self.leakage.glitches && !sim.program.is_source(cell) {
            let [a, b, c] = sim.glitch_inputs(cell);
            let (a, b, c) = (self.of_input(sim, a), self.of_input(sim, b), self.of_input(sim, c));
            let first_two = self.union(a, b);
            self.union(first_two, c)
        } else {
            let now = self.of_value(sim, sim.value(cell));
            let before =
                if self.leakage.transitions { self.of_value(sim, sim.previous(cell)) } else { Bound::EMPTY };
            self.union(now, before)
        };
        self.of_cells[cell] = bound;
        bound
    }

    #[inline(always)]
    fn of_input(&mut self, sim: &Simulator, cell: Cell) -> Bound {
        if sim.is_glitching(cell) {
            self.of_cells[cell]
        } else if sim.carries(cell) {
            self.of_value(sim, sim.value(cell))
        } else {
            Bound::EMPTY
        }
    }

    #[inline]
    fn known(&mut self, value: Settled) -> Result<Bound, usize> {
        match value.term() {
            Term::Literal => Ok(Bound::EMPTY),
            Term::Stored(expr) => Ok(self.of_expr(expr)),
            Term::Gate(gate) => self.of_gates.get(gate).ok_or(gate),
        }
    }

    #[inline]
    fn of_value(&mut self, sim: &Simulator, value: Settled) -> Bound {
        self.known(value).unwrap_or_else(|gate| self.of_gate(sim, gate))
    }

    fn of_gate(&mut self, sim: &Simulator, mut gate: usize) -> Bound {
        loop {
            let [a, b, c] = sim.residual_inputs(gate);
            match [self.known(a), self.known(b), self.known(c)] {
                [Ok(a), Ok(b), Ok(c)] => {
                    let first_two = self.union(a, b);
                    let bound = self.union(first_two, c);
                    self.of_gates.set(gate, bound);
                    match self.stack.pop() {
                        Some(waiting) => gate = waiting,
                        None => return bound,
                    }
                }
                [Err(input), _, _] | [_, Err(input), _] | [_, _, Err(input)] => {
                    self.stack.push(std::mem::replace(&mut gate, input));
                }
            }
        }
    }

    #[inline]
    fn of_expr(&mut self, expr: Expr) -> Bound {
        if expr.is_literal() { Bound::EMPTY } else { self.leaf(expr).unwrap_or_else(|| self.new_leaf(expr)) }
    }

    /// The set of this one expression, if any probe so far sees it.
    pub fn leaf(&self, expr: Expr) -> Option<Bound> {
        self.of_leaves.get(expr.sum_index())
    }

    fn new_leaf(&mut self, expr: Expr) -> Bound {
        let (number, bit) = (self.leaves.len() / 64, self.leaves.len() % 64);
        self.leaves.push(expr.plain());
        self.scratch.resize(self.scratch.len().max(number + 1), 0);
        self.arena.push(Chunk { number, bits: 1 << bit });
        let bound = self.new_set(self.arena.len() - 1);
        self.of_leaves.set(expr.sum_index(), bound);
        bound
    }

    /// Of the chunks from `start` on.
    fn new_set(&mut self, start: usize) -> Bound {
        self.sets.push(Set { start: start as u32, end: self.arena.len() as u32, within: Bound::EMPTY });
        Bound(self.sets.len() as u32 - 1)
    }

    #[inline]
    fn chunks(&self, bound: Bound) -> &[Chunk] {
        let set = self.sets[bound.index()];
        &self.arena[set.start as usize..set.end as usize]
    }

    #[inline]
    fn union(&mut self, a: Bound, b: Bound) -> Bound {
        match (a, b) {
            (Bound::EMPTY, _) => b,
            _ if b == Bound::EMPTY || a == b || self.contains(a, b) => a,
            _ if self.contains(b, a) => b,
            _ => self.new_union(&[a, b]),
        }
    }

    fn union_over<T>(
        &mut self,
        items: impl Iterator<Item = T>,
        mut bound: impl FnMut(&mut Self, T) -> Bound,
    ) -> Bound {
        let mut parts = std::mem::take(&mut self.parts);
        for item in items {
            let part = bound(self, item);
            if part != Bound::EMPTY && parts.last() != Some(&part) {
                parts.push(part);
            }
        }
        let union =
            if parts.len() > 1 { self.new_union(&parts) } else { parts.first().copied().unwrap_or_default() };
        parts.clear();
        self.parts = parts;
        union
    }

    fn new_union(&mut self, parts: &[Bound]) -> Bound {
        let (start, union) = (self.arena.len(), Bound(self.sets.len() as u32));
        for part in parts {
            let set = &mut self.sets[part.index()];
            set.within = union;
            for at in set.start as usize..set.end as usize {
                let chunk = self.arena[at];
                if self.scratch[chunk.number] == 0 {
                    self.arena.push(chunk);
                }
                self.scratch[chunk.number] |= chunk.bits;
            }
        }
        let chunks = &mut self.arena[start..];
        chunks.iter_mut().for_each(|chunk| chunk.bits = std::mem::take(&mut self.scratch[chunk.number]));
        if !chunks.is_sorted_by_key(|chunk| chunk.number) {
            chunks.sort_unstable_by_key(|chunk| chunk.number);
        }
        self.new_set(start)
    }

    #[inline]
    pub fn contains(&self, outer: Bound, inner: Bound) -> bool {
        let (outer, inner) = (self.chunks(outer), self.chunks(inner));
        let mut rest = outer.iter();
        inner.len() <= outer.len()
            && inner.iter().all(|inner| {
                let outer = rest.find(|outer| outer.number >= inner.number);
                outer.is_some_and(|outer| outer.number == inner.number && inner.bits & !outer.bits == 0)
            })
    }

    /// Ascending. A set can contain another only if it has the other's first.
    pub fn chunk_numbers(&self, bound: Bound) -> impl Iterator<Item = usize> {
        self.chunks(bound).iter().map(|chunk| chunk.number)
    }

    fn size(&self, bound: Bound) -> u32 {
        self.chunks(bound).iter().map(|chunk| chunk.bits.count_ones()).sum()
    }

    /// Sorted, and not inverted.
    pub fn members(&self, bound: Bound) -> Vec<Expr> {
        let mut members = Vec::with_capacity(self.size(bound) as usize);
        for chunk in self.chunks(bound) {
            members.extend(
                crate::base::bits::set_bits(chunk.bits).map(|bit| self.leaves[64 * chunk.number + bit]),
            );
        }
        members.sort_unstable();
        members
    }

    /// Sets that together contain every set of this cycle, largest first.
    pub fn maximal(&mut self) -> Vec<Bound> {
        /// Comparing with all larger sets would be quadratic, and the few largest contain most.
        const COMPARED: usize = 48;
        let open = (1..self.sets.len() as u32)
            .map(Bound)
            .filter(|bound| self.sets[bound.index()].within == Bound::EMPTY);
        let mut sized: Vec<(u32, u32)> = open.map(|bound| (!self.size(bound), bound.0)).collect();
        sized.sort_unstable();
        let mut maximal: Vec<Bound> = Vec::new();
        for (_, bound) in sized {
            match maximal.iter().take(COMPARED).find(|&&larger| self.contains(larger, Bound(bound))) {
                Some(&larger) => self.sets[bound as usize].within = larger,
                None => maximal.push(Bound(bound)),
            }
        }
        maximal
    }

    /// Call it right after [`Self::maximal`]. For each set, one of those that contains it.
    pub fn covers(&self) -> Vec<Bound> {
        let mut covers = vec![Bound::EMPTY; self.sets.len()];
        for (number, set) in self.sets.iter().enumerate().rev() {
            covers[number] = match set.within {
                Bound::EMPTY => Bound(number as u32),
                later if later.index() > number => covers[later.index()],
                maximal => maximal,
            };
        }
        covers
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::sim::Stability;

    /// More leaves than one chunk holds, which no exhaustive reference can have.
    #[test]
    fn wide_sets_behave_as_sets() {
        let stability = Stability::Untracked;
        let leakage =
            Leakage { glitches: false, transitions: false, xor: false, words: false, stability, effort: 1 };
        let (mut bounds, mut rng) = (Bounds::new(leakage, 0), fastrand::Rng::with_seed(1));
        for _ in 0..20 {
            bounds.begin_cycle();
            let mut sets = vec![(Bound::EMPTY, BTreeSet::new())];
            for _ in 0..150 {
                let [(a, first), (b, second)] = [(); 2].map(|()| sets[rng.usize(..sets.len())].clone());
                assert_eq!(bounds.contains(a, b), first.is_superset(&second));
                let members: Vec<Expr> = (0..rng.usize(..9)).map(|_| Expr(2 * rng.u32(1..400))).collect();
                sets.extend([
                    (bounds.union(a, b), &first | &second),
                    (bounds.of_members(&members), members.into_iter().collect()),
                ]);
            }
            let (maximal, covers) = (bounds.maximal(), bounds.covers());
            assert!(maximal.is_sorted_by_key(|&bound| std::cmp::Reverse(bounds.members(bound).len())));
            for (bound, set) in sets.into_iter().filter(|(_, set)| !set.is_empty()) {
                assert_eq!(bounds.members(bound), Vec::from_iter(set));
                assert!(
                    maximal.contains(&covers[bound.index()]) && bounds.contains(covers[bound.index()], bound)
                );
            }
        }
    }
}
