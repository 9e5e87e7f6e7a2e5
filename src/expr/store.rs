//! Hash-consed expressions: a flat XOR of atoms, possibly inverted.
//!
//! An XOR is a set, so a mask that is added twice is gone without any search. Products are not multiplied out, which
//! keeps the size linear in the circuit. Equal expressions have equal numbers, but equal functions need not. Each
//! expression carries a *signature*, its values in 64 runs, which tells most different functions apart at no cost.

use std::cmp::Reverse;
use std::hash::BuildHasher;
use std::ops::Not;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use hashbrown::{DefaultHashBuilder, HashMap, HashSet};

use super::constant::Equalities;
use super::contacts::Contacts;
use super::known::KnownTables;
use super::names::Names;
use super::numbers::Interner;
use super::order::ShuffleOrder;
use super::outcome::PathFacts;
use super::ranged::Ranges;
use super::sum::AtomSet;
use super::sweep::Sweeps;
use super::table::Tables;
use super::{Formula, GateBlock, Sum, Truth, noise};

/// A variable, a product, a table look-up or the output of a block. An atom is newer than all that is inside it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Atom(pub u32);

impl Atom {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// The number of a sum, above one bit that inverts it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Expr(pub u32);

impl Expr {
    pub const ZERO: Expr = Expr(0);
    pub const ONE: Expr = Expr(1);

    pub fn literal(value: bool) -> Self {
        Self(value.into())
    }

    pub fn as_literal(self) -> Option<bool> {
        (self.0 < 2).then_some(self.0 == 1)
    }

    pub fn is_literal(self) -> bool {
        self.0 < 2
    }

    pub fn is_inverted(self) -> bool {
        self.0 & 1 == 1
    }

    pub fn inverted_if(self, invert: bool) -> Self {
        Self(self.0 ^ u32::from(invert))
    }

    /// The same sum without the inversion, which an observer cannot tell apart.
    pub fn plain(self) -> Self {
        Self(self.0 & !1)
    }

    pub fn sum_index(self) -> usize {
        self.0 as usize / 2
    }
}

impl Not for Expr {
    type Output = Self;

    fn not(self) -> Self {
        self.inverted_if(true)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Role {
    Secret,
    Mask,
    Public,
}

/// One labelled bit, or a [name](super::names).
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Variable {
    pub role: Role,
    /// Which of the caller's labels the bit belongs to.
    pub label: u32,
    pub bit: u32,
    /// Its value in the concrete run.
    pub concrete: bool,
}

impl Variable {
    /// Reproducible random bits for this variable, different for each `stream`.
    pub fn noise(self, stream: u64) -> u64 {
        noise(noise(u64::from(self.label) << 32 | u64::from(self.bit)) ^ stream)
    }
}

/// Operands are never literal or inverted.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) enum Node {
    Variable(Variable),
    And([Expr; 2]),
    Table {
        table: u32,
        inputs: Box<[Expr]>,
    },
    /// A wide AND, such as a zero flag: whether the inputs are the bits of `pattern`. It is inverted for the
    /// pattern 0, since every atom is 0 where all variables are.
    Match {
        pattern: u32,
        inputs: Box<[Expr]>,
    },
    Output {
        block: Arc<GateBlock>,
        output: u32,
    },
}

impl Node {
    pub fn operands(&self) -> &[Expr] {
        match self {
            Node::Variable(_) => &[],
            Node::And(operands) => operands,
            Node::Table { inputs, .. } | Node::Match { inputs, .. } => inputs,
            Node::Output { block, .. } => &block.inputs,
        }
    }
}

struct AtomEntry {
    node: Node,
    alone: Expr,
}

/// Fixed-size facts that spare the prover a walk through an atom.
#[derive(Clone, Copy, Default)]
pub(super) struct AtomFacts {
    pub age: u32,
    pub depth: u32,
    /// As `depth`, but only atoms with a mask inside count.
    pub nesting: u32,
    /// The epoch in which its newest name for a mask was born.
    pub born: u32,
    /// It is a function of the secrets, the publics, and so many of the user's masks in the order of drawing.
    pub drawn: u32,
    /// One bit for each of the user's labels that it may depend on.
    pub families: u64,
    /// The [shares modulo q](super::ranged) and other secrets that it may depend on.
    pub shares: u32,
}

impl AtomFacts {
    fn join(self, other: Self) -> Self {
        Self {
            age: self.age.max(other.age),
            depth: self.depth.max(other.depth),
            nesting: self.nesting.max(other.nesting),
            born: self.born.max(other.born),
            drawn: self.drawn.max(other.drawn),
            families: self.families | other.families,
            shares: self.shares | other.shares,
        }
    }
}

/// What the run has done with a sum. It guides renaming, and no verdict rests on it.
#[derive(Clone, Copy, Default)]
pub(super) struct SumUsage {
    /// It went into an XOR. A product says less, since every result goes into the zero flag.
    pub is_consumed: bool,
    /// Higher for a value that was stored later. 0 until it is screened.
    pub stamp: u32,
    /// It was part of the state when masks were renamed.
    pub is_settled: bool,
    /// It gets no name and keeps no mask: a flag, or a bit whose mask a newer value has taken.
    pub is_passive: bool,
}

struct SumEntry {
    sum: Sum,
    signature: u64,
}

/// The age of a mask that no atom contains yet.
const UNUSED: u32 = u32::MAX;

pub(crate) struct Store {
    atoms: Vec<AtomEntry>,
    pub(super) facts: Vec<AtomFacts>,
    /// For each chunk of atoms, the greatest age of its products and look-ups.
    chunk_ages: Vec<u32>,
    atom_numbers: Interner,
    sums: Vec<SumEntry>,
    pub(super) usage: Vec<SumUsage>,
    sum_numbers: Interner,
    pub(super) hasher: DefaultHashBuilder,
    operand_facts: HashMap<Expr, AtomFacts>,
    masks_used: u32,
    /// The weight of all sums.
    pub(super) weight: u64,
    steps: AtomicU64,
    halt: Arc<AtomicBool>,
    /// The uniform masks that may be eliminated.
    pub masks: AtomSet,
    /// Products and look-ups with a mask inside.
    pub mask_holders: AtomSet,
    /// Atoms that are a secret or have one inside.
    pub secret_holders: AtomSet,
    /// Atoms that are a name for a plain value or have one inside.
    pub(super) name_holders: AtomSet,
    /// Atoms that are the output of a block or have one inside.
    pub(super) block_holders: AtomSet,
    pub(super) formulas: HashSet<Arc<Formula>>,
    pub(super) ranges: Ranges,
    pub(super) sweeps: Sweeps,
    pub(super) names: Names,
    pub(super) tables: Tables,
    pub(super) known_tables: KnownTables,
    pub(super) equalities: Equalities,
    pub(super) contacts: Option<Box<Contacts>>,
    pub(super) path: PathFacts,
    pub order: ShuffleOrder,
}

impl Store {
    pub fn new() -> Self {
        Self {
            atoms: Vec::new(),
            facts: Vec::new(),
            chunk_ages: Vec::new(),
            atom_numbers: Interner::default(),
            sums: vec![SumEntry { sum: Sum::default(), signature: 0 }],
            usage: vec![SumUsage::default()],
            sum_numbers: Interner::default(),
            hasher: DefaultHashBuilder::default(),
            operand_facts: HashMap::new(),
            masks_used: 0,
            weight: 0,
            steps: AtomicU64::new(0),
            halt: Arc::default(),
            masks: AtomSet::default(),
            mask_holders: AtomSet::default(),
            secret_holders: AtomSet::default(),
            name_holders: AtomSet::default(),
            block_holders: AtomSet::default(),
            formulas: HashSet::new(),
            ranges: Ranges::default(),
            sweeps: Sweeps::default(),
            names: Names::default(),
            tables: Tables::default(),
            known_tables: KnownTables::default(),
            equalities: Equalities::default(),
            contacts: None,
            path: PathFacts::default(),
            order: ShuffleOrder::default(),
        }
    }

    /// An empty store that halts when this one does.
    pub fn scratch(&self) -> Self {
        Self { halt: self.halt.clone(), ..Self::new() }
    }

    /// Once `flag` is set, every long computation on this store gives up as if its budget were spent.
    pub fn halt_on(&mut self, flag: Arc<AtomicBool>) {
        self.halt = flag;
    }

    pub fn is_halted(&self) -> bool {
        self.halt.load(Ordering::Relaxed)
    }

    pub(super) fn halt_flag(&self) -> Arc<AtomicBool> {
        self.halt.clone()
    }

    /// Roughly the bytes that the expressions take.
    pub fn size(&self) -> u64 {
        8 * self.weight + 56 * self.sums.len() as u64 + 160 * self.atoms.len() as u64
    }

    pub fn atom_count(&self) -> usize {
        self.atoms.len()
    }

    /// Records work on these expressions. The total does not depend on which thread did what.
    pub fn spend(&self, steps: u64) {
        self.steps.fetch_add(steps, Ordering::Relaxed);
    }

    pub fn steps(&self) -> u64 {
        self.steps.load(Ordering::Relaxed)
    }

    pub fn sum_count(&self) -> usize {
        self.sums.len()
    }

    pub fn node(&self, atom: Atom) -> &Node {
        &self.atoms[atom.index()].node
    }

    pub fn as_product(&self, atom: Atom) -> Option<[Expr; 2]> {
        if let Node::And(factors) = self.node(atom) { Some(*factors) } else { None }
    }

    pub fn as_variable(&self, atom: Atom) -> Option<Variable> {
        match self.node(atom) {
            Node::Variable(variable) => Some(*variable),
            _ => None,
        }
    }

    pub fn alone(&self, atom: Atom) -> Expr {
        self.atoms[atom.index()].alone
    }

    pub fn sum(&self, expr: Expr) -> &Sum {
        &self.sums[expr.sum_index()].sum
    }

    pub fn has_tables(&self) -> bool {
        !self.tables.is_empty()
    }

    pub fn truth(&self, table: u32) -> &Truth {
        self.tables.truth(table)
    }

    /// The values in 64 runs: the concrete one in the lowest bit, then random ones. The upper half repeats the
    /// lower with other masks.
    pub fn signature(&self, expr: Expr) -> u64 {
        self.sums[expr.sum_index()].signature ^ u64::from(expr.is_inverted()).wrapping_neg()
    }

    /// Linear in the expression, and 0 if no mask changes it. So two shares of a value have the same.
    pub(super) fn mask_signature(&self, expr: Expr) -> u32 {
        let signature = self.signature(expr);
        (signature ^ signature >> 32) as u32
    }

    pub fn concrete(&self, expr: Expr) -> bool {
        self.signature(expr) & 1 == 1
    }

    pub fn has_secret(&self, sum: &Sum) -> bool {
        sum.meets(&self.secret_holders)
    }

    pub fn has_mask(&self, sum: &Sum) -> bool {
        sum.meets(&self.masks) || sum.meets(&self.mask_holders)
    }

    /// The masks in a sum, and the atoms with a mask inside.
    pub fn masked_part(&self, sum: &Sum) -> Sum {
        sum.sift(&self.masks).or(&sum.sift(&self.mask_holders))
    }

    /// Those of them whose [`Self::age`] is above `horizon`.
    pub fn masked_after(&self, sum: &Sum, horizon: u32) -> Sum {
        let masked = self.masked_part(sum);
        if horizon == 0 { masked } else { masked.atoms().filter(|&atom| self.age(atom) > horizon).collect() }
    }

    /// The masked atoms in `top` and inside them, down to `horizon`, unless they are more than `limit`.
    pub fn masked_cone(&self, top: &Sum, horizon: u32, limit: usize) -> Option<Sum> {
        let mut cone = self.masked_after(top, horizon);
        let mut layer = cone.clone();
        while !layer.is_empty() && cone.len() <= limit {
            layer = self.masked_after(&self.operand_atoms(layer.atoms()), horizon).without(&cone);
            cone = cone.or(&layer);
        }
        layer.is_empty().then_some(cone)
    }

    /// Masks are numbered as they first come inside an atom, and an atom has the age of its latest mask.
    /// So a mask of a greater age than an atom is not inside it.
    pub fn age(&self, atom: Atom) -> u32 {
        self.facts[atom.index()].age
    }

    /// The `holders` of at least this `age`, or if those are more than `most`, of the lowest age that keeps them
    /// to that. Returns that age too.
    pub fn latest(&self, holders: &Sum, mut age: u32, most: usize) -> (Vec<Atom>, u32) {
        let mut latest: Vec<Atom> = Vec::new();
        let cut = |latest: &mut Vec<Atom>| {
            let (_, &mut first_cut, _) =
                latest.select_nth_unstable_by_key(most, |&atom| Reverse(self.age(atom)));
            latest.retain(|&atom| self.age(atom) > self.age(first_cut));
            self.age(first_cut) + 1
        };
        for (chunk, atoms) in holders.chunks() {
            if self.chunk_ages[chunk] >= age {
                latest.extend(atoms.filter(|&atom| self.age(atom) >= age));
                if latest.len() / 2 > most {
                    age = cut(&mut latest);
                }
            }
        }
        if latest.len() > most {
            age = cut(&mut latest);
        }
        (latest, age)
    }

    /// How many products and look-ups are nested in the atom.
    pub fn depth(&self, atom: Atom) -> u32 {
        self.facts[atom.index()].depth
    }

    /// How many products and look-ups with a mask inside are nested in the sum.
    pub fn nesting(&self, sum: &Sum) -> u32 {
        sum.among(&self.mask_holders).map(|atom| self.facts[atom.index()].nesting).max().unwrap_or(0)
    }

    pub(super) fn facts_of(&self, sum: &Sum) -> AtomFacts {
        sum.atoms().fold(AtomFacts::default(), |total, atom| total.join(self.facts[atom.index()]))
    }

    /// All atoms in `top` and inside them.
    pub fn cone(&self, top: &Sum) -> Sum {
        self.cone_within(top, usize::MAX).unwrap_or_default()
    }

    /// The cone, unless it has more than `limit` atoms.
    pub fn cone_within(&self, top: &Sum, limit: usize) -> Option<Sum> {
        let mut cone = top.clone();
        let mut layer = top.clone();
        while !layer.is_empty() {
            if cone.len() > limit {
                return None;
            }
            layer = self.operand_atoms(layer.atoms()).without(&cone);
            cone = cone.or(&layer);
        }
        Some(cone)
    }

    /// The atoms that stand directly in an operand of any of `atoms`.
    pub fn operand_atoms(&self, atoms: impl Iterator<Item = Atom>) -> Sum {
        let mut operands: Vec<Expr> = atoms.flat_map(|atom| self.node(atom).operands()).copied().collect();
        // Products share their operands, which may be long.
        operands.sort_unstable();
        operands.dedup();
        Sum::union(operands.into_iter().map(|operand| self.sum(operand)))
    }

    pub fn variable(&mut self, variable: Variable) -> Expr {
        self.atom(Node::Variable(variable))
    }

    pub fn find_variable(&self, variable: Variable) -> Option<Expr> {
        let node = Node::Variable(variable);
        let number =
            self.atom_numbers.find(self.hasher.hash_one(&node), |number| self.atoms[number].node == node);
        number.map(|number| self.alone(Atom(number)))
    }

    pub fn xor(&mut self, a: Expr, b: Expr) -> Expr {
        if !a.is_literal() && !b.is_literal() {
            [a, b].iter().for_each(|operand| self.usage[operand.sum_index()].is_consumed = true);
        }
        self.add_up(a, b)
    }

    /// An XOR that the design does not compute.
    pub(super) fn add_up(&mut self, a: Expr, b: Expr) -> Expr {
        if a.is_literal() || b.is_literal() || a.plain() == b.plain() {
            return Expr(a.0 ^ b.0);
        }
        let inverted = a.is_inverted() != b.is_inverted();
        let signature = self.signature(a.plain()) ^ self.signature(b.plain());
        self.intern(self.sum(a).xor(self.sum(b)), signature).inverted_if(inverted)
    }

    /// The XOR of `terms`.
    pub fn total(&mut self, terms: &[Expr]) -> Expr {
        let inverted = terms.iter().fold(false, |inverted, term| inverted != term.is_inverted());
        let signature = terms.iter().fold(0, |signature, term| signature ^ self.signature(term.plain()));
        self.intern(Sum::total(terms.iter().map(|&term| self.sum(term))), signature).inverted_if(inverted)
    }

    /// The product or look-up of `atom` on other operands.
    pub fn reapply(&mut self, atom: Atom, operands: &[Expr]) -> Expr {
        match *self.node(atom) {
            Node::Variable(_) => self.alone(atom),
            Node::And(_) => self.and(operands[0], operands[1]),
            Node::Table { table, .. } => self.look_up(&self.truth(table).clone(), operands),
            Node::Match { pattern, .. } => self.matches(pattern, operands),
            Node::Output { ref block, output } => self.reapply_block(&block.clone(), output, operands),
        }
    }

    /// What a [`Node::Match`] is on any inputs.
    pub(super) fn matches(&mut self, pattern: u32, inputs: &[Expr]) -> Expr {
        let terms = inputs.iter().enumerate().map(|(at, input)| input.inverted_if(pattern >> at & 1 == 0));
        self.all(terms.collect()).inverted_if(pattern == 0)
    }

    /// The AND of `terms`. Multiplied out, one of 32 inverted bits would take some hundred long sums.
    pub fn all(&mut self, mut terms: Vec<Expr>) -> Expr {
        terms.retain(|&term| term != Expr::ONE);
        terms.sort_unstable();
        terms.dedup();
        if terms.contains(&Expr::ZERO) || terms.windows(2).any(|pair| pair[0] == !pair[1]) {
            return Expr::ZERO;
        }
        terms.chunks(32).fold(Expr::ONE, |product, terms| {
            if terms.len() <= 2 {
                return terms.iter().fold(product, |product, &term| self.and(product, term));
            }
            let pattern = terms.iter().rev().fold(0, |bits, term| bits << 1 | u32::from(!term.is_inverted()));
            let atom =
                self.atom(Node::Match { pattern, inputs: terms.iter().map(|term| term.plain()).collect() });
            self.and(product, atom.inverted_if(pattern == 0))
        })
    }

    /// A product or look-up in 64 lanes, from the lanes of its operands.
    #[inline]
    pub fn evaluate(&self, node: &Node, operands: impl Iterator<Item = u64>) -> u64 {
        let spread = |bit: bool| u64::from(bit).wrapping_neg();
        match *node {
            Node::Variable(_) => unreachable!("a variable has no operands to be computed from"),
            Node::And(_) => operands.fold(u64::MAX, |product, operand| product & operand),
            Node::Table { table, .. } => self.truth(table).look_up(operands),
            Node::Match { pattern, .. } => {
                let agrees =
                    operands.enumerate().map(|(at, operand)| operand ^ spread(pattern >> at & 1 == 0));
                agrees.fold(u64::MAX, |all, agrees| all & agrees) ^ spread(pattern == 0)
            }
            Node::Output { ref block, output } => block.evaluate(output, operands),
        }
    }

    /// Inversions are multiplied out, so that all products of two sums share one atom and can cancel.
    pub fn and(&mut self, a: Expr, b: Expr) -> Expr {
        let (a, b) = (a.min(b), a.max(b));
        if a == Expr::ZERO || a == !b {
            return Expr::ZERO;
        }
        if a == Expr::ONE || a == b {
            return b;
        }
        let mut product = self.atom(Node::And([a.plain(), b.plain()]));
        if a.is_inverted() {
            product = self.add_up(product, b);
        }
        if b.is_inverted() {
            product = self.add_up(product, a.plain());
        }
        product
    }

    pub fn mux(&mut self, select: Expr, low: Expr, high: Expr) -> Expr {
        if let Some(select) = select.as_literal() {
            return if select { high } else { low };
        }
        let difference = self.xor(low, high);
        let change = self.and(select, difference);
        self.xor(low, change)
    }

    /// The sum of two little-endian numbers of one width, or their difference, modulo that width.
    pub fn add(&mut self, a: &[Expr], b: &[Expr], subtract: bool) -> Vec<Expr> {
        let mut carry = Expr::literal(subtract);
        let mut total = Vec::with_capacity(a.len());
        for (&a, &b) in a.iter().zip(b) {
            let half = self.xor(a, b.inverted_if(subtract));
            total.push(self.xor(half, carry));
            carry = self.mux(half, a, carry);
        }
        total
    }

    pub fn expr_of(&mut self, sum: Sum) -> Expr {
        let signature = sum.atoms().fold(0, |signature, atom| signature ^ self.signature(self.alone(atom)));
        self.intern(sum, signature)
    }

    /// The expression with this sum, if there is one yet.
    pub fn find(&self, sum: &Sum) -> Option<Expr> {
        self.find_hashed(sum, self.hasher.hash_one(sum))
    }

    fn find_hashed(&self, sum: &Sum, hash: u64) -> Option<Expr> {
        self.sum_numbers.find(hash, |number| self.sums[number].sum == *sum).map(|number| Expr(number * 2))
    }

    pub(super) fn intern(&mut self, mut sum: Sum, signature: u64) -> Expr {
        if sum.is_empty() {
            return Expr::ZERO;
        }
        let hash = self.hasher.hash_one(&sum);
        if let Some(known) = self.find_hashed(&sum, hash) {
            return known;
        }
        let number = self.sums.len() as u32;
        sum.shrink();
        self.weight += sum.weight();
        self.sums.push(SumEntry { sum, signature });
        self.usage.push(SumUsage::default());
        self.sum_numbers.insert(hash, number);
        Expr(number * 2)
    }

    pub(super) fn atom(&mut self, node: Node) -> Expr {
        self.atom_with(node, Self::node_signature)
    }

    /// A variable of the user's whose values in the runs are not just any bits.
    pub(super) fn variable_with_runs(&mut self, variable: Variable, runs: u64) -> Expr {
        self.atom_with(Node::Variable(variable), |_, _| repeat_lower_half(runs))
    }

    pub(super) fn block_output(&mut self, block: &Arc<GateBlock>, output: u32, signature: u64) -> Expr {
        self.atom_with(Node::Output { block: block.clone(), output }, |_, _| signature)
    }

    /// The newest atom, if it is another output of the same block. It knows all about their operands.
    fn sibling(&self, node: &Node) -> Option<Atom> {
        let Node::Output { block, .. } = node else { return None };
        let newest = Atom(self.atoms.len().checked_sub(1)? as u32);
        self.block_of(newest).is_some_and(|other| Arc::ptr_eq(block, other)).then_some(newest)
    }

    #[inline]
    fn atom_with(&mut self, node: Node, signature: impl FnOnce(&Self, &Node) -> u64) -> Expr {
        let hash = self.hasher.hash_one(&node);
        if let Some(number) = self.atom_numbers.find(hash, |number| self.atoms[number].node == node) {
            return self.alone(Atom(number));
        }
        let facts = match (&node, self.sibling(&node)) {
            (&Node::Variable(variable), _) => {
                AtomFacts { shares: self.ranges.facts(variable), ..self.names.draw(variable) }
            }
            (_, Some(sibling)) => self.facts[sibling.index()],
            _ => self.facts_above(node.operands()),
        };
        let signature = signature(self, &node);
        self.push(node, hash, signature, facts)
    }

    /// A new variable whose values in the runs are not its own: a name, or a copy from another store.
    pub(super) fn variable_like(&mut self, variable: Variable, signature: u64, facts: AtomFacts) -> Expr {
        let node = Node::Variable(variable);
        let hash = self.hasher.hash_one(&node);
        self.push(node, hash, signature, AtomFacts { age: 0, depth: 0, nesting: 0, ..facts })
    }

    fn push(&mut self, node: Node, hash: u64, signature: u64, mut facts: AtomFacts) -> Expr {
        let atom = Atom(self.atoms.len() as u32);
        let variable = if let Node::Variable(variable) = node { Some(variable) } else { None };
        let role = variable.map(|variable| variable.role);
        let sibling = self.sibling(&node);
        let holds = |set: &AtomSet| match sibling {
            Some(sibling) => set.has(sibling),
            None => node.operands().iter().any(|&operand| self.sum(operand).meets(set)),
        };
        let holds_block =
            matches!(node, Node::Output { .. }) || !self.formulas.is_empty() && holds(&self.block_holders);
        let (holds_secret, holds_name) = (holds(&self.secret_holders), holds(&self.name_holders));
        let holds_order = self.has_order() && (holds(&self.order.atoms) || holds(&self.order.holders));
        let is_mask = role == Some(Role::Mask) && facts.shares == 0;
        self.masks.record(atom, is_mask);
        self.order.record(atom, [false, holds_order]);
        self.mask_holders.record(atom, facts.nesting > 0);
        self.secret_holders.record(atom, holds_secret || role == Some(Role::Secret));
        self.name_holders.record(atom, holds_name || variable.is_some_and(Variable::is_plain_name));
        self.block_holders.record(atom, holds_block);
        self.names.add_atom(atom);
        let alone = self.intern(Sum::of(atom), signature);
        self.chunk_ages.resize(atom.chunk() + 1, 0);
        self.chunk_ages[atom.chunk()] = self.chunk_ages[atom.chunk()].max(facts.age);
        if is_mask {
            facts.age = UNUSED;
        }
        self.facts.push(facts);
        self.atoms.push(AtomEntry { node, alone });
        self.atom_numbers.insert(hash, atom.0);
        alone
    }

    /// From now on `masks` count as plain, with these bits in their facts, and so do the atoms that hold no other mask.
    pub(super) fn make_plain(&mut self, masks: &Sum, shares: u32) {
        let is_held = masks.atoms().any(|mask| self.age(mask) != UNUSED);
        for mask in masks.atoms() {
            self.masks.remove(mask);
            self.facts[mask.index()] = AtomFacts { age: 0, shares, ..self.facts[mask.index()] };
        }
        let Some(oldest) = masks.atoms().min().filter(|_| is_held) else { return };
        let mut changed = AtomSet::default();
        changed.record(Atom(self.atoms.len() as u32), false);
        masks.atoms().for_each(|mask| changed.record(mask, true));
        self.operand_facts.retain(|&operand, _| self.sums[operand.sum_index()].sum.newest() < Some(oldest));
        for atom in (oldest.0..self.atoms.len() as u32).map(Atom) {
            if self.node(atom).operands().iter().any(|&operand| self.sum(operand).meets(&changed)) {
                let facts = self.facts_above(self.node(atom).operands().to_vec().as_slice());
                changed.record(atom, true);
                self.mask_holders.remove(atom);
                self.mask_holders.record(atom, facts.nesting > 0);
                self.facts[atom.index()] = facts;
            }
        }
    }

    #[inline]
    fn facts_above(&mut self, operands: &[Expr]) -> AtomFacts {
        let inner =
            operands.iter().map(|&it| self.use_as_operand(it)).fold(AtomFacts::default(), AtomFacts::join);
        AtomFacts { depth: inner.depth + 1, nesting: inner.nesting + u32::from(inner.age > 0), ..inner }
    }

    fn use_as_operand(&mut self, operand: Expr) -> AtomFacts {
        *self.operand_facts.entry(operand).or_insert_with(|| {
            let mut total = AtomFacts::default();
            for atom in self.sums[operand.sum_index()].sum.atoms() {
                let facts = &mut self.facts[atom.index()];
                if facts.age == UNUSED {
                    self.masks_used += 1;
                    facts.age = self.masks_used;
                }
                total = total.join(*facts);
            }
            total
        })
    }

    fn node_signature(&self, node: &Node) -> u64 {
        match node {
            Node::Variable(variable) => {
                let runs = variable.noise(0) & !1 | u64::from(variable.concrete);
                if variable.role == Role::Mask { runs } else { repeat_lower_half(runs) }
            }
            _ => self.evaluate(node, node.operands().iter().map(|&operand| self.signature(operand))),
        }
    }
}

fn repeat_lower_half(runs: u64) -> u64 {
    runs << 32 | runs & u64::from(u32::MAX)
}
