//! Functions given by a truth table, held as an affine part plus a table over the fewest XOR forms.
//!
//! This normal form is what turns a look-up at `x ^ m` in a table shifted by `m` into `table(x)`. It is an identity,
//! read off the table's Walsh spectrum. That costs `n * 2^n` for `n` inputs, once for each distinct table.

use std::sync::Arc;

use hashbrown::HashMap;

use super::{Echelon, Expr, Node, Store, Sum};

/// For each byte, its eight bits as eight bytes.
const SPREAD: [u64; 256] = {
    let (mut spread, mut byte) = ([0; 256], 1);
    while byte < spread.len() {
        spread[byte] = spread[byte >> 1] << 8 | byte as u64 & 1;
        byte += 1;
    }
    spread
};

/// A function of `arity` bits. The first input is the lowest bit of the index.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Truth {
    pub arity: usize,
    words: Vec<u64>,
}

impl Truth {
    pub fn from_fn(arity: usize, mut value: impl FnMut(usize) -> bool) -> Self {
        let lanes = (1 << arity).min(64);
        let words = (0..Self::word_count(arity))
            .map(|word| (0..lanes).fold(0, |bits, lane| bits | u64::from(value(word * 64 + lane)) << lane));
        Self { arity, words: words.collect() }
    }

    pub fn from_words(arity: usize, mut words: Vec<u64>) -> Self {
        if arity < 6 {
            words[0] &= (1 << (1 << arity)) - 1;
        }
        Self { arity, words }
    }

    pub fn word_count(arity: usize) -> usize {
        1 << arity.saturating_sub(6)
    }

    pub fn get(&self, index: usize) -> bool {
        self.words[index / 64] >> (index % 64) & 1 == 1
    }

    pub fn is_zero(&self) -> bool {
        self.words.iter().all(|&word| word == 0)
    }

    /// Evaluates 64 lanes at once.
    pub fn look_up(&self, inputs: impl Iterator<Item = u64>) -> u64 {
        // Each byte of the indices is made for eight lanes at once.
        let mut planes = [[0u64; 8]; 4];
        for (position, input) in inputs.enumerate() {
            for (lanes, bits) in planes[position / 8].iter_mut().zip(input.to_le_bytes()) {
                *lanes |= SPREAD[bits as usize] << (position % 8);
            }
        }
        let planes = planes.map(|plane| plane.map(u64::to_le_bytes));
        let index =
            |lane: usize| u32::from_le_bytes(std::array::from_fn(|at| planes[at][lane / 8][lane % 8]));
        (0..64).rev().fold(0, |bits, lane| bits << 1 | u64::from(self.get(index(lane) as usize)))
    }

    /// The inputs whose XOR, perhaps inverted, is this function.
    pub fn as_affine(&self) -> Option<(u32, bool)> {
        let offset = self.get(0);
        let inputs = (0..self.arity).fold(0, |set, i| set | u32::from(self.get(1 << i) != offset) << i);
        (0..1 << self.arity)
            .all(|index| self.get(index) == parity(index as u32 & inputs) ^ offset)
            .then_some((inputs, offset))
    }

    fn spectrum(&self) -> Vec<i32> {
        let mut spectrum: Vec<i32> = (0..1 << self.arity).map(|i| 1 - 2 * i32::from(self.get(i))).collect();
        for stride in (0..self.arity).map(|input| 1 << input) {
            for block in spectrum.chunks_exact_mut(2 * stride) {
                let (low, high) = block.split_at_mut(stride);
                for (low, high) in low.iter_mut().zip(high) {
                    (*low, *high) = (*low + *high, *low - *high);
                }
            }
        }
        spectrum
    }
}

fn parity(bits: u32) -> bool {
    bits.count_ones() % 2 == 1
}

/// For each index below `2^columns.len()`: `offset` XOR the columns that its bits pick.
fn linear_images(offset: u32, columns: impl Iterator<Item = u32>) -> Vec<u32> {
    let mut images = vec![offset];
    for column in columns {
        let half = images.len();
        images.extend_from_within(..);
        images[half..].iter_mut().for_each(|image| *image ^= column);
    }
    images
}

/// A function of some inputs as `linear ^ offset ^ core(forms)`, where a set bit picks an input.
#[derive(Debug)]
pub(crate) struct Shape {
    linear: u32,
    offset: bool,
    forms: Vec<u32>,
    core: Truth,
}

impl Shape {
    /// The Walsh spectrum lies in a coset of the forms that the function needs, which gives both parts.
    fn of(truth: &Truth) -> Self {
        if let Some((linear, offset)) = truth.as_affine() {
            return Self { linear, offset, forms: Vec::new(), core: Truth::from_fn(0, |_| false) };
        }
        let spectrum = truth.spectrum();
        let mut support = (0u32..).zip(spectrum).filter(|&(_, weight)| weight != 0).map(|(form, _)| form);
        let first = support.next().unwrap_or(0);
        let pivot = |form: u32| form & form.wrapping_neg();
        // Mirrored, so that the lowest input of a form leads it.
        let mut echelon = Echelon::default();
        for form in support {
            echelon.insert(u64::from((form ^ first).reverse_bits()));
            if echelon.rows().len() == truth.arity {
                break;
            }
        }
        // The shape must be the same for any order of the support, so no form keeps the pivot of another.
        let without_pivots = |forms: &[u32], form: u32| {
            forms.iter().fold(form, |rest, &known| if rest & pivot(known) != 0 { rest ^ known } else { rest })
        };
        let mut forms: Vec<u32> = Vec::new();
        for &form in echelon.rows() {
            forms.insert(0, without_pivots(&forms, (form as u32).reverse_bits()));
        }
        let offset = truth.get(0);
        // `linear` has no pivot, so it is 0 on the points that the core is read from.
        let points = linear_images(0, forms.iter().map(|&form| pivot(form)));
        let core = Truth::from_fn(forms.len(), |index| truth.get(points[index] as usize) != offset);
        Self { linear: without_pivots(&forms, first), offset, forms, core }
    }
}

/// Linearly independent expressions, and how others are composed of them.
#[derive(Default, Clone)]
pub(crate) struct Basis {
    pub members: Vec<Expr>,
    /// Each with the members that it is the XOR of.
    rows: Echelon<(Sum, u64)>,
}

impl Basis {
    /// The most members that a basis can hold.
    pub const CAPACITY: usize = 32;

    /// The members whose XOR is `expr` up to inversion, after adding it if it is new. `None` when full.
    pub fn insert(&mut self, store: &Store, expr: Expr) -> Option<u32> {
        let mut row = (store.sum(expr).clone(), 0);
        let Some(lead) = self.rows.reduce(&mut row) else { return Some(row.1 as u32) };
        let new = 1u32.checked_shl(self.members.len() as u32)?;
        self.rows.hold(lead, (row.0, row.1 | u64::from(new)));
        self.members.push(expr.plain());
        Some(new)
    }

    /// Inserts `inputs`. Then for each value of the members, the value of the inputs, as indices.
    /// `None` where that takes more than `limit` members.
    pub fn tabulate(&mut self, store: &Store, inputs: &[Expr], limit: usize) -> Option<Vec<u32>> {
        let parts: Vec<u32> = inputs.iter().map(|&input| self.insert(store, input)).collect::<Option<_>>()?;
        let pack =
            |bit: &dyn Fn(usize) -> bool| (0..inputs.len()).fold(0, |all, i| all | u32::from(bit(i)) << i);
        let columns = (0..self.members.len()).map(|member| pack(&|i| parts[i] >> member & 1 == 1));
        (self.members.len() <= limit).then(|| linear_images(pack(&|i| inputs[i].is_inverted()), columns))
    }
}

#[derive(Default, Clone)]
pub(super) struct Tables {
    cores: Vec<Truth>,
    numbers: HashMap<Truth, u32>,
    shapes: HashMap<Truth, Arc<Shape>>,
}

impl Tables {
    pub fn is_empty(&self) -> bool {
        self.cores.is_empty()
    }

    pub fn truth(&self, table: u32) -> &Truth {
        &self.cores[table as usize]
    }

    fn number(&mut self, core: &Truth) -> u32 {
        if let Some(&number) = self.numbers.get(core) {
            return number;
        }
        self.cores.push(core.clone());
        self.numbers.insert(core.clone(), self.cores.len() as u32 - 1);
        self.cores.len() as u32 - 1
    }
}

impl Store {
    /// `truth(inputs)` in normal form. The inputs may be literal, inverted or dependent.
    pub fn table(&mut self, truth: &Truth, inputs: &[Expr]) -> Expr {
        let runs = crate::base::self_check::is_on()
            .then(|| truth.look_up(inputs.iter().map(|&input| self.signature(input))));
        let mut basis = Basis::default();
        let indices = basis.tabulate(self, inputs, Basis::CAPACITY).expect("a truth table has few inputs");
        let truth = Truth::from_fn(basis.members.len(), |index| truth.get(indices[index] as usize));
        let shape = self.shape(truth);
        let (affine, forms) = self.split(&shape, &basis.members);
        let core = match forms[..] {
            [] => Expr::ZERO,
            [a, b] => {
                // Not affine and 0 at the origin: the product, plus the inputs on whose axis it is 1.
                let product = self.and(a, b);
                let axes =
                    self.pick(u32::from(shape.core.get(1)) | u32::from(shape.core.get(2)) << 1, &forms);
                self.xor(product, axes)
            }
            _ => {
                let table = self.tables.number(&shape.core);
                self.atom(Node::Table { table, inputs: forms.into() })
            }
        };
        let result = self.xor(affine, core);
        assert!(
            runs.is_none_or(|runs| runs == self.signature(result)),
            "a normal form disagrees with its table"
        );
        result
    }

    /// As [`Store::table`], for the truth table of a [`Node::Table`]. On independent inputs it is normal already.
    pub(super) fn look_up(&mut self, core: &Truth, inputs: &[Expr]) -> Expr {
        let mut basis = Basis::default();
        inputs.iter().for_each(|&input| _ = basis.insert(self, input));
        if basis.members != inputs {
            return self.table(core, inputs);
        }
        let table = self.tables.number(core);
        self.atom(Node::Table { table, inputs: inputs.into() })
    }

    pub fn shape(&mut self, truth: Truth) -> Arc<Shape> {
        self.tables.shapes.entry(truth).or_insert_with_key(|truth| Arc::new(Shape::of(truth))).clone()
    }

    /// As [`Store::table`], for a large table whose shape is worth keeping.
    pub fn shaped(&mut self, shape: &Shape, inputs: &[Expr]) -> Expr {
        let (affine, forms) = self.split(shape, inputs);
        let core = self.table(&shape.core, &forms);
        self.xor(affine, core)
    }

    fn split(&mut self, shape: &Shape, inputs: &[Expr]) -> (Expr, Vec<Expr>) {
        let forms = shape.forms.iter().map(|&form| self.pick(form, inputs)).collect();
        (self.pick(shape.linear, inputs).inverted_if(shape.offset), forms)
    }

    /// The XOR of the `inputs` that the bits of `chosen` name.
    pub fn pick(&mut self, chosen: u32, inputs: &[Expr]) -> Expr {
        let picked = inputs.iter().enumerate().filter(|(position, _)| chosen >> position & 1 == 1);
        picked.fold(Expr::ZERO, |total, (_, &input)| self.xor(total, input))
    }
}
