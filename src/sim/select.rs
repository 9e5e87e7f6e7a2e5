//! "The byte at this position of that list" as eight expressions, for a symbolic position.

use std::sync::Arc;

use hashbrown::HashMap;

use crate::expr::{Cut, Expr, Shape, Store, Sum, Truth};

pub(super) type Byte = [Expr; 8];

/// The most inputs of one truth table.
pub(super) const WIDEST_TABLE: usize = 20;
/// Unrelated entries cost one truth table each. This bounds the bits of all those together.
const SELECTOR_BITS: usize = 1 << 24;

/// The number of a byte's expressions. A literal byte is its own number.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct ByteId(pub u32);

impl ByteId {
    /// Nothing is here, so a selection may give anything.
    pub const ABSENT: ByteId = ByteId(u32::MAX);

    pub fn is_symbolic(self) -> bool {
        (256..u32::MAX).contains(&self.0)
    }
}

#[derive(Clone)]
pub(super) struct Contents {
    bytes: Vec<Byte>,
    numbers: HashMap<Byte, ByteId>,
}

impl Default for Contents {
    fn default() -> Self {
        let literal = |byte: u32| std::array::from_fn(|bit| Expr::literal(byte >> bit & 1 == 1));
        let bytes: Vec<Byte> = (0..256).map(literal).collect();
        Self { numbers: bytes.iter().copied().zip((0..).map(ByteId)).collect(), bytes }
    }
}

impl Contents {
    pub fn byte(&self, content: ByteId) -> Byte {
        self.bytes.get(content.0 as usize).copied().unwrap_or([Expr::ZERO; 8])
    }

    pub fn number(&mut self, byte: Byte) -> ByteId {
        *self.numbers.entry(byte).or_insert_with(|| {
            self.bytes.push(byte);
            ByteId(self.bytes.len() as u32 - 1)
        })
    }
}

/// `factor & shape(position, parameters)`.
struct Part {
    factor: Expr,
    shape: Arc<Shape>,
    parameters: Vec<Expr>,
}

/// One bit of the selected byte: what the entries have in common, XOR some parts.
struct SelectedBit {
    common: Expr,
    parts: Vec<Part>,
}

/// A list of bytes, digested once so that each look-up in it is cheap.
pub(super) struct ListSummary {
    bits: Vec<SelectedBit>,
    present: Arc<Shape>,
}

impl ListSummary {
    /// `entries` has a power of two as its length. `None` where they are too many and too unrelated.
    pub fn new(store: &mut Store, contents: &Contents, entries: &[ByteId]) -> Option<Self> {
        let arity = entries.len().ilog2() as usize;
        let mut distinct: Vec<ByteId> = Vec::new();
        let mut numbers: HashMap<ByteId, usize> = HashMap::new();
        let mut number = |entry: ByteId| {
            *numbers.entry(entry).or_insert_with(|| {
                distinct.push(entry);
                distinct.len() - 1
            })
        };
        let choices: Vec<usize> =
            entries.iter().map(|&entry| if entry == ByteId::ABSENT { 0 } else { number(entry) }).collect();
        distinct.resize(distinct.len().max(1), ByteId::ABSENT);
        let bits = (0..8).map(|bit| {
            let entries: Vec<Expr> = distinct.iter().map(|&entry| contents.byte(entry)[bit]).collect();
            SelectedBit::new(store, arity, &choices, &entries)
        });
        let bits = bits.collect::<Option<_>>()?;
        Some(Self { bits, present: store.shape(Truth::from_fn(arity, |at| entries[at] != ByteId::ABSENT)) })
    }

    pub fn is_present(&self, store: &mut Store, position: &[Expr]) -> Expr {
        store.shaped(&self.present, position)
    }

    pub fn select(&self, store: &mut Store, position: &[Expr]) -> Byte {
        std::array::from_fn(|bit| {
            self.bits[bit].parts.iter().fold(self.bits[bit].common, |total, part| {
                let selector = store.shaped(&part.shape, &[position, &part.parameters].concat());
                let term = store.and(selector, part.factor);
                store.xor(total, term)
            })
        })
    }
}

impl SelectedBit {
    fn new(store: &mut Store, arity: usize, choices: &[usize], entries: &[Expr]) -> Option<Self> {
        let less = |store: &mut Store, common: Expr| -> Vec<Expr> {
            entries.iter().map(|&entry| store.total(&[common, entry])).collect()
        };
        let differences = less(store, entries[0]);
        let mut symbolic: Vec<Expr> =
            differences.iter().map(|entry| entry.plain()).filter(|&entry| entry != Expr::ZERO).collect();
        symbolic.sort_unstable();
        symbolic.dedup();
        // Entries like `table(i ^ m) ^ r` are many functions of few forms, and join the position in one table.
        let cut = Cut::narrowest(store, &symbolic, 4 * symbolic.len());
        if cut.rank() < symbolic.len() && arity + cut.rank() <= WIDEST_TABLE {
            // So does the first entry's own look-up, or `m` could not cancel against a position `x ^ m`.
            let rest: Sum = store.sum(entries[0]).atoms().filter(|&atom| !cut.has_opened(atom)).collect();
            let common = store.expr_of(rest);
            let own = less(store, common);
            let truths = cut.tabulate(store, &own);
            let truth =
                Truth::from_fn(arity + cut.rank(), |at| truths[choices[at % choices.len()]].get(at >> arity));
            let part = Part { factor: Expr::ONE, shape: store.shape(truth), parameters: cut.forms(store) };
            return Some(Self { common, parts: vec![part] });
        }
        (symbolic.len() << arity <= SELECTOR_BITS).then_some(())?;
        let part = |factor: Expr| {
            let has_factor =
                |entry: Expr| if factor == Expr::ONE { entry.is_inverted() } else { entry.plain() == factor };
            let truth = Truth::from_fn(arity, |at| has_factor(differences[choices[at]]));
            (!truth.is_zero()).then(|| Part { factor, shape: store.shape(truth), parameters: Vec::new() })
        };
        Some(Self {
            common: entries[0],
            parts: [Expr::ONE].into_iter().chain(symbolic).filter_map(part).collect(),
        })
    }
}
