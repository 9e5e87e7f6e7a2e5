//! DiagramNode diagrams whose leaves are probabilities, so that masks can be averaged out exactly.
//!
//! Averaging a mask replaces each of its nodes by the mean of the two branches. What is left is the probability of each
//! value as a function of the secrets and publics, and since diagrams are canonical, it has a secret's node exactly if it
//! depends on that secret. The size can be exponential, so each operation spends steps.
//!
//! Written here because its budget must count steps: a verdict may not depend on when a collector ran.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use hashbrown::{HashMap, HashSet};

use super::{Algebra, Atom, Expr, Node, Store, Sum, Truth};

/// Probabilities are multiples of the inverse of this, which is exact for up to 126 masks.
const ONE_IN_FIXED_POINT: u128 = 1 << 126;
/// Operations recurse once for each level.
const MAX_LEVELS: usize = 1500;
const LEAF: u32 = u32::MAX;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Diagram(u32);

impl Diagram {
    pub const FALSE: Diagram = Diagram(0);
    pub const TRUE: Diagram = Diagram(1);
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct DiagramNode {
    level: u32,
    /// In a leaf, the number of its value.
    low: Diagram,
    high: Diagram,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum BddOperation {
    And,
    Xor,
    Mean,
    Highest,
    Lowest,
    /// The absolute difference.
    Distance,
}

/// Every method that builds returns `None` once the steps are spent.
pub(crate) struct Bdd {
    branches: Vec<DiagramNode>,
    numbers: HashMap<DiagramNode, Diagram>,
    values: Vec<u128>,
    leaves: HashMap<u128, Diagram>,
    results: HashMap<(BddOperation, Diagram, Diagram), Diagram>,
    steps: u64,
    halt: Arc<AtomicBool>,
    /// From the top: a variable of the store, or `None` for one that stands for a sum's value.
    pub levels: Vec<Option<Atom>>,
    /// The level that stands for each sum, just below all variables of that sum.
    pub sum_levels: Vec<u32>,
}

impl Bdd {
    /// One whose levels stand for no atoms.
    pub fn with_levels(store: &Store, levels: usize, steps: u64) -> Self {
        let mut bdd = Self {
            branches: Vec::new(),
            numbers: HashMap::new(),
            values: Vec::new(),
            leaves: HashMap::new(),
            results: HashMap::new(),
            steps,
            halt: store.halt_flag(),
            levels: vec![None; levels],
            sum_levels: Vec::new(),
        };
        bdd.leaf(0);
        bdd.leaf(ONE_IN_FIXED_POINT);
        bdd
    }

    /// The diagrams of `sums`, with variables in the order in which a depth-first walk meets them.
    pub fn of(store: &Store, sums: &[&Sum], steps: u64) -> Option<(Self, Vec<Diagram>)> {
        let mut bdd = Self::with_levels(store, 0, steps);
        let cone = bdd.choose_order(store, sums)?;
        let mut atoms = HashMap::new();
        for (level, atom) in bdd.levels.clone().into_iter().enumerate() {
            atoms.extend(atom.map(|atom| (atom, bdd.variable(level as u32))));
        }
        let mut operands: HashMap<Expr, Diagram> = HashMap::new();
        for atom in cone.atoms() {
            let mut inputs = Vec::new();
            for operand in store.node(atom).operands() {
                if !operands.contains_key(operand) {
                    operands.insert(*operand, bdd.total(store.sum(*operand), &atoms)?);
                }
                inputs.push(operands[operand]);
            }
            match store.node(atom) {
                Node::Variable(_) => None,
                Node::And(_) => atoms.insert(atom, bdd.and(inputs[0], inputs[1])?),
                Node::Match { pattern, .. } => atoms.insert(atom, bdd.matches(*pattern, &inputs)?),
                Node::Table { table, .. } => {
                    atoms.insert(atom, bdd.look_up(store.truth(*table), &inputs, 0)?)
                }
                Node::Output { block, output } => {
                    atoms.insert(atom, block.cone(*output).replay(&mut bdd, |_, input| inputs[input])?[0])
                }
            };
        }
        let diagrams = sums.iter().map(|sum| bdd.total(sum, &atoms)).collect::<Option<_>>()?;
        Some((bdd, diagrams))
    }

    /// Deep atoms go first, which puts the bits of two addends side by side along their carry chain.
    fn choose_order(&mut self, store: &Store, sums: &[&Sum]) -> Option<Sum> {
        let (mut seen, mut variables) = (HashSet::new(), Vec::new());
        // The place of each variable of the earlier sums. A later sum puts its own next to those that they meet.
        let mut places: HashMap<Atom, usize> = HashMap::new();
        for sum in sums {
            let (earlier, mut stack) = (variables.len(), Vec::new());
            let push = |stack: &mut Vec<(Atom, Option<usize>)>, atoms: &Sum, neighbour: Option<usize>| {
                let neighbour =
                    atoms.atoms().filter_map(|atom| places.get(&atom).copied()).max().or(neighbour);
                let first = stack.len();
                stack.extend(atoms.atoms().map(|atom| (atom, neighbour)));
                stack[first..].sort_by_key(|&(atom, _)| store.depth(atom));
            };
            push(&mut stack, sum, None);
            while let Some((atom, neighbour)) = stack.pop() {
                self.spend()?;
                if !seen.insert(atom) {
                    continue;
                }
                if store.as_variable(atom).is_some() {
                    variables.push((neighbour.unwrap_or(variables.len()), atom));
                }
                match store.node(atom) {
                    // Each input of a wide AND has variables of its own, which belong together.
                    Node::Match { inputs, .. } => {
                        inputs.iter().for_each(|&input| push(&mut stack, store.sum(input), neighbour));
                    }
                    _ => push(&mut stack, &store.operand_atoms(std::iter::once(atom)), neighbour),
                }
            }
            places.extend(variables[earlier..].iter().map(|&(place, atom)| (atom, place)));
        }
        variables.sort_by_key(|&(place, _)| place);
        let variables: Vec<Atom> = variables.into_iter().map(|(_, atom)| atom).collect();
        (variables.len() + sums.len() <= MAX_LEVELS).then_some(())?;
        let cone: Sum = seen.into_iter().collect();
        // For each atom, how many variables come before all of its own are known.
        let mut ends: HashMap<Atom, usize> = variables.iter().copied().zip(1..).collect();
        let end =
            |ends: &HashMap<Atom, usize>, sum: &Sum| sum.atoms().map(|atom| ends[&atom]).max().unwrap_or(0);
        for atom in cone.atoms() {
            let last =
                store.node(atom).operands().iter().map(|&operand| end(&ends, store.sum(operand))).max();
            ends.extend(last.map(|last| (atom, last)));
        }
        let places = sums.iter().enumerate().map(|(at, sum)| (end(&ends, sum), Err(at)));
        let mut places: Vec<_> =
            places.chain(variables.iter().map(|&atom| (ends[&atom], Ok(atom)))).collect();
        places.sort_unstable();
        self.sum_levels = vec![0; sums.len()];
        for (level, (_, place)) in (0..).zip(places) {
            self.levels.push(place.map_err(|sum| self.sum_levels[sum] = level).ok());
        }
        Some(cone)
    }

    /// Starts a new budget.
    pub fn allow(&mut self, steps: u64) {
        self.steps = steps;
    }

    pub fn is_halted(&self) -> bool {
        self.halt.load(Ordering::Relaxed)
    }

    fn spend(&mut self) -> Option<()> {
        self.steps = self.steps.checked_sub(1)?;
        (!self.is_halted()).then_some(())
    }

    fn total(&mut self, sum: &Sum, atoms: &HashMap<Atom, Diagram>) -> Option<Diagram> {
        sum.atoms().try_fold(Diagram::FALSE, |total, atom| self.xor(total, atoms[&atom]))
    }

    fn matches(&mut self, pattern: u32, inputs: &[Diagram]) -> Option<Diagram> {
        let mut inputs: Vec<(usize, Diagram)> = inputs.iter().copied().enumerate().collect();
        // From the bottom up, each step costs only the new input's nodes.
        inputs.sort_by_key(|&(_, input)| std::cmp::Reverse(self.level(input)));
        let all = inputs.into_iter().try_fold(Diagram::TRUE, |all, (at, input)| {
            let agrees = self.xor(input, Diagram(!pattern >> at & 1))?;
            self.and(all, agrees)
        })?;
        self.xor(all, Diagram((pattern == 0).into()))
    }

    fn look_up(&mut self, truth: &Truth, inputs: &[Diagram], index: usize) -> Option<Diagram> {
        self.spend()?;
        let Some((&last, rest)) = inputs.split_last() else {
            return Some(Diagram(truth.get(index).into()));
        };
        let low = self.look_up(truth, rest, index)?;
        let high = self.look_up(truth, rest, index | 1 << rest.len())?;
        let difference = self.xor(low, high)?;
        let change = self.and(last, difference)?;
        self.xor(low, change)
    }

    fn leaf(&mut self, value: u128) -> Diagram {
        *self.leaves.entry(value).or_insert_with(|| {
            let number = Diagram(self.values.len() as u32);
            self.values.push(value);
            self.branches.push(DiagramNode { level: LEAF, low: number, high: number });
            Diagram(self.branches.len() as u32 - 1)
        })
    }

    fn branch(&mut self, level: u32, low: Diagram, high: Diagram) -> Diagram {
        if low == high {
            return low;
        }
        *self.numbers.entry(DiagramNode { level, low, high }).or_insert_with_key(|&branch| {
            self.branches.push(branch);
            Diagram(self.branches.len() as u32 - 1)
        })
    }

    pub fn variable(&mut self, level: u32) -> Diagram {
        self.branch(level, Diagram::FALSE, Diagram::TRUE)
    }

    fn level(&self, diagram: Diagram) -> u32 {
        self.branches[diagram.0 as usize].level
    }

    fn value(&self, leaf: Diagram) -> u128 {
        self.values[self.branches[leaf.0 as usize].low.0 as usize]
    }

    pub fn cofactors(&self, diagram: Diagram, level: u32) -> [Diagram; 2] {
        let branch = self.branches[diagram.0 as usize];
        if branch.level == level { [branch.low, branch.high] } else { [diagram; 2] }
    }

    pub fn and(&mut self, a: Diagram, b: Diagram) -> Option<Diagram> {
        self.apply(BddOperation::And, a, b)
    }

    pub fn xor(&mut self, a: Diagram, b: Diagram) -> Option<Diagram> {
        self.apply(BddOperation::Xor, a, b)
    }

    fn apply(&mut self, operation: BddOperation, a: Diagram, b: Diagram) -> Option<Diagram> {
        let (a, b) = (a.min(b), a.max(b));
        match (operation, a) {
            (BddOperation::Xor | BddOperation::Distance, _) if a == b => return Some(Diagram::FALSE),
            (BddOperation::And, Diagram::FALSE) => return Some(a),
            (BddOperation::And, Diagram::TRUE) | (BddOperation::Xor, Diagram::FALSE) => return Some(b),
            _ if a == b => return Some(a),
            _ => {}
        }
        if let Some(&result) = self.results.get(&(operation, a, b)) {
            return Some(result);
        }
        self.spend()?;
        let level = self.level(a).min(self.level(b));
        if level == LEAF {
            let (a, b) = (self.value(a), self.value(b));
            return Some(self.leaf(match operation {
                BddOperation::Mean => (a + b) / 2,
                BddOperation::Highest => a.max(b),
                BddOperation::And | BddOperation::Lowest => a.min(b),
                BddOperation::Xor | BddOperation::Distance => a.abs_diff(b),
            }));
        }
        let ([a_low, a_high], [b_low, b_high]) = (self.cofactors(a, level), self.cofactors(b, level));
        let (low, high) = (self.apply(operation, a_low, b_low)?, self.apply(operation, a_high, b_high)?);
        let result = self.branch(level, low, high);
        self.results.insert((operation, a, b), result);
        Some(result)
    }

    pub fn distance(&mut self, a: Diagram, b: Diagram) -> Option<Diagram> {
        self.apply(BddOperation::Distance, a, b)
    }

    /// The mean of `diagram` over the levels that `averaged` marks. It is exact while all means that led to it were over
    /// no more than [`Self::EXACT_LEVELS`] together.
    pub fn average(&mut self, diagram: Diagram, averaged: &[bool]) -> Option<Diagram> {
        let exact = averaged.iter().filter(|&&marked| marked).count() <= Self::EXACT_LEVELS;
        exact.then(|| self.quantify(BddOperation::Mean, diagram, averaged, &mut HashMap::new()))?
    }

    pub const EXACT_LEVELS: usize = ONE_IN_FIXED_POINT.ilog2() as usize;

    /// The maximum over the marked levels.
    pub fn highest(&mut self, diagram: Diagram, marked: &[bool]) -> Option<Diagram> {
        self.quantify(BddOperation::Highest, diagram, marked, &mut HashMap::new())
    }

    pub fn lowest(&mut self, diagram: Diagram, marked: &[bool]) -> Option<Diagram> {
        self.quantify(BddOperation::Lowest, diagram, marked, &mut HashMap::new())
    }

    fn quantify(
        &mut self,
        operation: BddOperation,
        diagram: Diagram,
        marked: &[bool],
        done: &mut HashMap<Diagram, Diagram>,
    ) -> Option<Diagram> {
        let DiagramNode { level, low, high } = self.branches[diagram.0 as usize];
        if level == LEAF {
            return Some(diagram);
        }
        if let Some(&result) = done.get(&diagram) {
            return Some(result);
        }
        self.spend()?;
        let (low, high) =
            (self.quantify(operation, low, marked, done)?, self.quantify(operation, high, marked, done)?);
        let result = match marked[level as usize] {
            true => self.apply(operation, low, high)?,
            false => self.branch(level, low, high),
        };
        done.insert(diagram, result);
        Some(result)
    }

    /// The top level and the two branches. `None` for a leaf.
    pub fn split(&self, diagram: Diagram) -> Option<(usize, [Diagram; 2])> {
        let DiagramNode { level, low, high } = self.branches[diagram.0 as usize];
        (level != LEAF).then_some((level as usize, [low, high]))
    }

    /// The greatest value of `diagram`, and values of all levels under which it has that.
    pub fn peak(&mut self, mut diagram: Diagram) -> Option<(f64, Vec<bool>)> {
        let (all, mut done) = (vec![true; self.levels.len()], HashMap::new());
        let peak = self.quantify(BddOperation::Highest, diagram, &all, &mut done)?;
        let mut point = vec![false; all.len()];
        while let Some((level, branches)) = self.split(diagram) {
            point[level] = *done.get(&branches[0]).unwrap_or(&branches[0]) != peak;
            diagram = branches[usize::from(point[level])];
        }
        Some((self.value(peak) as f64 / ONE_IN_FIXED_POINT as f64, point))
    }

    /// `diagram` where the levels that `fixed` gives a value have it.
    pub fn restrict(&mut self, diagram: Diagram, fixed: &[Option<bool>]) -> Option<Diagram> {
        self.restrict_below(diagram, fixed, &mut HashMap::new())
    }

    fn restrict_below(
        &mut self,
        diagram: Diagram,
        fixed: &[Option<bool>],
        done: &mut HashMap<Diagram, Diagram>,
    ) -> Option<Diagram> {
        let DiagramNode { level, low, high } = self.branches[diagram.0 as usize];
        if let Some(&result) = done.get(&diagram).or((level == LEAF).then_some(&diagram)) {
            return Some(result);
        }
        self.spend()?;
        let result = match fixed[level as usize] {
            Some(value) => self.restrict_below(if value { high } else { low }, fixed, done)?,
            None => {
                let low = self.restrict_below(low, fixed, done)?;
                let high = self.restrict_below(high, fixed, done)?;
                self.branch(level, low, high)
            }
        };
        done.insert(diagram, result);
        Some(result)
    }

    /// For each level that `diagram` depends on and `wanted` accepts, values of all levels under which
    /// flipping that one changes the result.
    pub fn sensitive_points(
        &self,
        diagram: Diagram,
        wanted: impl Fn(usize) -> bool,
    ) -> Vec<(usize, Vec<bool>)> {
        let mut points: Vec<(usize, Vec<bool>)> = Vec::new();
        let mut reached_from: HashMap<Diagram, (Diagram, bool)> = HashMap::new();
        let mut stack = vec![diagram];
        while let Some(here) = stack.pop() {
            let DiagramNode { level, low, high } = self.branches[here.0 as usize];
            if level == LEAF {
                continue;
            }
            if wanted(level as usize) && points.iter().all(|(known, _)| *known != level as usize) {
                let mut point = self.separating_point(low, high);
                let mut child = here;
                while let Some(&(parent, value)) = reached_from.get(&child) {
                    point[self.level(parent) as usize] = value;
                    child = parent;
                }
                points.push((level as usize, point));
            }
            for (child, value) in [(low, false), (high, true)] {
                if reached_from.try_insert(child, (here, value)).is_ok() {
                    stack.push(child);
                }
            }
        }
        points
    }

    /// Values of all levels under which two different diagrams differ.
    pub fn separating_point(&self, mut a: Diagram, mut b: Diagram) -> Vec<bool> {
        let mut point = vec![false; self.levels.len()];
        loop {
            let level = self.level(a).min(self.level(b));
            if level == LEAF {
                return point;
            }
            let (of_a, of_b) = (self.cofactors(a, level), self.cofactors(b, level));
            let side = of_a[0] == of_b[0];
            point[level as usize] = side;
            (a, b) = (of_a[usize::from(side)], of_b[usize::from(side)]);
        }
    }
}

impl Algebra for Bdd {
    type Value = Diagram;

    fn constant(value: bool) -> Diagram {
        Diagram(value.into())
    }

    fn invert(&mut self, a: Diagram) -> Option<Diagram> {
        self.xor(a, Diagram::TRUE)
    }

    fn product(&mut self, a: Diagram, b: Diagram) -> Option<Diagram> {
        self.and(a, b)
    }

    fn difference(&mut self, a: Diagram, b: Diagram) -> Option<Diagram> {
        self.xor(a, b)
    }
}
