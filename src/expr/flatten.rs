//! Writes expressions as one [`Formula`] over independent draws, each uniform over its own domain.
//!
//! Blocks and plain names are opened, so the formula shows what each bit truly depends on. A uniform mask is a draw of one
//! digit. The last share of a number is a draw too, which is exact unless all its other shares occur:
//! [`Flattened::tie_shares`] then puts the secret minus those in its place. The cost is linear in the gates.

use std::sync::Arc;

use hashbrown::{HashMap, HashSet};

use super::{
    Atom, Edge, Expr, Formula, MaskDomain, Node, Role, Store, Sum, Truth, ValueSet, Variable, noise,
};

/// An output of a block stands for about as many gates as so many other atoms do.
const ATOMS_PER_OUTPUT: usize = 16;

#[derive(Clone, Copy)]
pub(crate) struct FlatInput {
    /// For the digit of a draw that stands for no variable, one that it was made from.
    pub variable: Variable,
    /// `None` for a secret or a public.
    pub draw: Option<usize>,
    /// Its place in a number, where that is known.
    pub digit: Option<usize>,
}

#[derive(Clone)]
pub(crate) struct Draw {
    pub domain: MaskDomain,
    /// The input of its lowest digit. The others follow.
    pub first: usize,
    /// Draws with the same may be bits of one random word. A number of the user's is a word of its own, and has none.
    pub origin: Option<u32>,
}

impl Draw {
    pub fn inputs(&self) -> std::ops::Range<usize> {
        self.first..self.first + self.domain.digits
    }
}

/// What became of the names whose definitions are forgotten. Each is an input that takes any value.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Forgotten {
    Nothing,
    /// Proofs hold, but a counterexample may use values that never occur.
    Plain,
    /// They depend on draws, so only identities hold.
    Drawn,
}

#[derive(Clone)]
pub(crate) struct Flattened {
    pub formula: Formula,
    pub inputs: Vec<FlatInput>,
    pub draws: Vec<Draw>,
    pub forgotten: Forgotten,
}

/// The label of the masks that a value depends on, if it depends on nothing else.
type SoleLabel = Option<u32>;

struct Flattener<'a> {
    store: &'a Store,
    flat: Flattened,
    atoms: HashMap<Atom, (Edge, SoleLabel)>,
    operands: HashMap<Expr, (Edge, SoleLabel)>,
    /// With their places in `block_outputs`.
    blocks: HashMap<*const super::GateBlock, (usize, SoleLabel)>,
    block_outputs: Vec<Vec<Edge>>,
    /// By label and lowest bit.
    numbers: HashMap<(u32, usize), Vec<Edge>>,
    bit: MaskDomain,
}

impl Store {
    /// The outputs are `sums`. `None` past `limit` outputs of blocks or as many gates in other atoms, and where masks that lie far apart cannot be related.
    pub fn flattened(&self, sums: &[&Sum], limit: usize) -> Option<Flattened> {
        let (flat, _) = self.flattened_with_blocks(sums, limit)?;
        Some(Flattened { formula: flat.formula.cone(&flat.formula.outputs), ..flat })
    }

    /// The same with all gates of each block, also those that no output needs. The outputs of the blocks come with it.
    pub fn flattened_with_blocks(&self, sums: &[&Sum], limit: usize) -> Option<(Flattened, Vec<Vec<Edge>>)> {
        let top = Sum::union(sums.iter().copied());
        // A definition has only masks that were alive just before its name was born.
        let epoch = self.first_death(&top);
        let is_open = |atom: Atom| !self.masks.has(atom) || self.birth(atom) >= epoch;
        let (mut cone, mut stack) = (HashSet::new(), Vec::from_iter(top.atoms()));
        let (mut seen_parts, mut seen_blocks, mut block_outputs) = (HashSet::new(), HashSet::new(), 0);
        while let Some(atom) = stack.pop() {
            (block_outputs + cone.len() / ATOMS_PER_OUTPUT <= limit && !self.is_halted()).then_some(())?;
            block_outputs += usize::from(self.block_of(atom).is_some() && !cone.contains(&atom));
            if cone.insert(atom)
                && is_open(atom)
                && self.block_of(atom).is_none_or(|block| seen_blocks.insert(Arc::as_ptr(block)))
            {
                (!self.masks.has(atom) || self.definition(atom).is_some()).then_some(())?;
                let parts = self.parts(atom).filter(|&part| seen_parts.insert(part));
                stack.extend(parts.flat_map(|part| self.sum(part).atoms()));
            }
        }
        let mut cone = Vec::from_iter(cone);
        cone.sort_unstable();
        let flat = Flattened {
            formula: Formula::default(),
            inputs: Vec::new(),
            draws: Vec::new(),
            forgotten: Forgotten::Nothing,
        };
        let ((atoms, operands, blocks, block_outputs, numbers), bit) =
            (Default::default(), ValueSet::full(1));
        let mut flattener =
            Flattener { store: self, flat, atoms, operands, blocks, block_outputs, numbers, bit };
        for atom in cone {
            let value = match self.definition(atom).filter(|_| is_open(atom)) {
                Some(definition) => flattener.operand(definition),
                None => flattener.atom(atom),
            };
            flattener.atoms.insert(atom, value);
        }
        flattener.flat.formula.outputs = sums.iter().map(|sum| flattener.sum(sum).0).collect();
        self.spend(flattener.flat.formula.steps.len() as u64);
        Some((flattener.flat, flattener.block_outputs))
    }
}

fn common_label(mut labels: impl Iterator<Item = SoleLabel>) -> SoleLabel {
    let first = labels.next()??;
    labels.all(|label| label == Some(first)).then_some(first)
}

impl Flattener<'_> {
    /// The terms of one label are added up first, so that what is computed from one random word stays apart.
    fn sum(&mut self, sum: &Sum) -> (Edge, SoleLabel) {
        let mut terms: Vec<(Edge, SoleLabel)> = sum.atoms().map(|atom| self.atoms[&atom]).collect();
        terms.sort_by_key(|&(_, label)| label);
        let formula = &mut self.flat.formula;
        let total = terms.chunk_by(|a, b| a.1 == b.1).fold(Edge::ZERO, |total, terms| {
            let part = terms.iter().fold(Edge::ZERO, |part, &(term, _)| formula.xor(part, term));
            formula.xor(total, part)
        });
        (total, common_label(terms.iter().map(|&(_, label)| label)))
    }

    fn operand(&mut self, operand: Expr) -> (Edge, SoleLabel) {
        if let Some(&known) = self.operands.get(&operand) {
            return known;
        }
        let value = self.sum(self.store.sum(operand));
        *self.operands.entry(operand).or_insert(value)
    }

    fn atom(&mut self, atom: Atom) -> (Edge, SoleLabel) {
        let node = self.store.node(atom);
        if let Node::Output { block, output } = node
            && let Some(&(place, label)) = self.blocks.get(&Arc::as_ptr(block))
        {
            return (self.block_outputs[place][*output as usize], label);
        }
        let (inputs, labels): (Vec<Edge>, Vec<SoleLabel>) =
            node.operands().iter().map(|&operand| self.operand(operand)).unzip();
        let (formula, label) = (&mut self.flat.formula, common_label(labels.into_iter()));
        let edge = match node {
            Node::Variable(variable) => return self.variable(atom, *variable),
            Node::And(_) => formula.and(inputs[0], inputs[1]),
            Node::Table { table, .. } => formula.look_up(self.store.truth(*table), &inputs, 0),
            Node::Match { pattern, .. } => {
                let agree = |all, (at, input): (usize, &Edge)| {
                    formula.and(all, input.inverted_if(pattern >> at & 1 == 0))
                };
                inputs.iter().enumerate().fold(Edge::ONE, agree).inverted_if(*pattern == 0)
            }
            Node::Output { block, output } => {
                self.blocks.insert(Arc::as_ptr(block), (self.block_outputs.len(), label));
                self.block_outputs.push(formula.inline(&block.formula, |_, input| inputs[input]));
                self.block_outputs[self.block_outputs.len() - 1][*output as usize]
            }
        };
        (edge, label)
    }

    fn variable(&mut self, atom: Atom, variable: Variable) -> (Edge, SoleLabel) {
        let flat = &mut self.flat;
        if let Some(group) = self.store.ranged_group(variable.label) {
            let (first, digit) =
                (variable.bit as usize / group.width * group.width, variable.bit as usize % group.width);
            let digits = self.numbers.entry((variable.label, first)).or_insert_with(|| {
                let digits = (0..group.domain.digits).map(|digit| {
                    let bit = first + digit;
                    (Variable { bit: bit as u32, concrete: group.concrete[bit], ..variable }, Some(digit))
                });
                flat.draw(group.domain.clone(), group.origin, digits)
            });
            return (digits[digit], Some(self.store.origin(variable.label)));
        }
        if variable.role == Role::Mask {
            let origin = Some(variable.label);
            return (flat.draw(self.bit.clone(), origin, [(variable, None)])[0], origin);
        }
        if variable.is_name() {
            let is_drawn = self.store.is_ranged(&Sum::of(atom));
            flat.forgotten = flat.forgotten.max(if is_drawn { Forgotten::Drawn } else { Forgotten::Plain });
        }
        (flat.add_input(FlatInput { variable, draw: None, digit: None }), None)
    }
}

impl Formula {
    fn look_up(&mut self, truth: &Truth, inputs: &[Edge], index: usize) -> Edge {
        let Some((&last, rest)) = inputs.split_last() else { return Edge::literal(truth.get(index)) };
        let [low, high] = [0, 1 << rest.len()].map(|offset| self.look_up(truth, rest, index | offset));
        self.mux(last, low, high)
    }
}

impl Flattened {
    fn add_input(&mut self, input: FlatInput) -> Edge {
        self.inputs.push(input);
        self.formula.input(self.inputs.len() - 1)
    }

    /// The digits of a new draw.
    pub fn draw(
        &mut self,
        domain: MaskDomain,
        origin: Option<u32>,
        digits: impl IntoIterator<Item = (Variable, Option<usize>)>,
    ) -> Vec<Edge> {
        let draw = Some(self.draws.len());
        self.draws.push(Draw { domain, first: self.inputs.len(), origin });
        digits
            .into_iter()
            .map(|(variable, digit)| self.add_input(FlatInput { variable, draw, digit }))
            .collect()
    }

    pub fn first_digit(&self, draw: usize) -> Variable {
        self.inputs[self.draws[draw].first].variable
    }

    /// Whether two draws may be bits of one random word.
    pub fn are_of_one_word(&self, [a, b]: [usize; 2]) -> bool {
        a == b || self.draws[a].origin.is_some_and(|it| self.draws[b].origin == Some(it))
    }

    /// Turns the `chosen` draws into secrets that take any value of their domains. All gates stay.
    pub fn vary_draws(&mut self, chosen: impl Fn(usize) -> bool) {
        let old = std::mem::take(&mut self.formula);
        let mut edges = self.formula.inputs(0..self.inputs.len());
        for draw in (0..self.draws.len()).filter(|&draw| chosen(draw)) {
            let (domain, inputs) = (&self.draws[draw].domain, self.draws[draw].inputs());
            let (is_valid, fallback) =
                (domain.holds(&mut self.formula, &edges[inputs.clone()]), domain.lowest());
            for (digit, input) in inputs.enumerate() {
                edges[input] =
                    self.formula.mux(is_valid, Edge::literal(fallback >> digit & 1 == 1), edges[input]);
                (self.inputs[input].draw, self.inputs[input].variable.role) = (None, Role::Secret);
            }
        }
        self.formula.outputs = self.formula.inline(&old, |_, input| edges[input]);
    }

    /// Those that the outputs depend on, in order.
    pub fn used_draws(&self) -> Vec<usize> {
        let mut draws: Vec<usize> =
            self.formula.input_numbers().filter_map(|input| self.inputs[input].draw).collect();
        draws.sort_unstable();
        draws.dedup();
        draws
    }

    /// The secrets and publics that the outputs depend on, with their inputs.
    pub fn given(&self) -> impl Iterator<Item = (usize, Variable)> {
        let given = self.formula.input_numbers().filter(|&input| self.inputs[input].draw.is_none());
        given.map(|input| (input, self.inputs[input].variable))
    }

    /// The same for some of the outputs.
    pub fn part(&self, outputs: &[usize]) -> Self {
        let formula =
            self.formula.cone(&outputs.iter().map(|&at| self.formula.outputs[at]).collect::<Vec<_>>());
        Self { formula, inputs: self.inputs.clone(), draws: self.draws.clone(), forgotten: self.forgotten }
    }

    /// Where all shares of a number occur, computes the last from the number and the others. Then all draws are independent.
    pub fn tie_shares(&mut self, store: &Store) {
        let lowest = |draw: usize| self.first_digit(draw);
        let by_place: HashMap<(u32, u32), usize> = self
            .used_draws()
            .into_iter()
            .map(|draw| ((lowest(draw).label, lowest(draw).bit), draw))
            .collect();
        let lasts: Vec<(usize, Variable)> =
            self.used_draws().into_iter().map(|draw| (draw, lowest(draw))).collect();
        let old = std::mem::take(&mut self.formula);
        let mut edges = self.formula.inputs(0..self.inputs.len());
        for (draw, Variable { label, bit: first, .. }) in lasts {
            let share = store.ranged_group(label).and_then(|group| group.share.as_ref());
            let Some(share) = share.filter(|share| share.is_last()) else { continue };
            let others = (share.value + 1..label).map(|other| by_place.get(&(other, first)).copied());
            let Some(others) = others.collect::<Option<Vec<usize>>>() else { continue };
            let digit = |digit: usize| {
                let bit = first as usize + digit;
                let variable = Variable {
                    role: share.role,
                    label: share.value,
                    bit: bit as u32,
                    concrete: share.concrete[bit],
                };
                self.add_input(FlatInput { variable, draw: None, digit: Some(digit) })
            };
            let value: Vec<Edge> = (0..share.modulus.digits()).map(digit).collect();
            let mut rest = share.modulus.clamp(&mut self.formula, &value);
            for other in others {
                rest =
                    share.modulus.add(&mut self.formula, [&rest, &edges[self.draws[other].inputs()]], true);
            }
            edges[self.draws[draw].inputs()].copy_from_slice(&rest);
        }
        let outputs = self.formula.inline(&old, |_, input| edges[input]);
        self.formula = self.formula.cone(&outputs);
    }

    /// For each input, its value in 64 runs. `seed` chooses the `draws`, and other draws are 0.
    pub fn sample(&self, draws: &[usize], seed: u64, given: impl Fn(Variable) -> u64) -> Vec<u64> {
        let word = |input: &FlatInput| if input.draw.is_none() { given(input.variable) } else { 0 };
        let mut words: Vec<u64> = self.inputs.iter().map(word).collect();
        for (number, draw) in draws.iter().map(|&draw| &self.draws[draw]).enumerate() {
            words[draw.inputs()].copy_from_slice(&draw.domain.draw_lanes(noise(seed) ^ number as u64));
        }
        words
    }
}
