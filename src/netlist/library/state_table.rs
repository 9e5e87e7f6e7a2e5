//! Finds the gate, latch or flip-flop that a table describes: a Verilog `primitive` or a Liberty `statetable`.
//!
//! The table is tried on every combination of 0 and 1 at its inputs, and on every change of one input. Rows about `x`
//! only make a simulation less pessimistic, so they never match. Where the state ends up the same whatever it was, it
//! is *forced*: that is an open latch, or an asynchronous reset. An edge that changes the state anywhere else is the
//! clock. A table with two clocks, or with an `x` where a value is needed, is refused. The cost doubles with each input.

use bitvec::vec::BitVec;

use super::expression::{Expression, Operator};
use super::standard::Storage;
use crate::base::error::{Result, bail};
use crate::yosys::supply_level;

const MAX_INPUTS: usize = 10;

/// What an entry accepts of one input: a set of the pairs of its old and its new level.
pub(super) type Transitions = u8;

pub(super) const RISES: Transitions = 0b0010;
pub(super) const FALLS: Transitions = 0b0100;
pub(super) const LOW: Transitions = 0b0001 | FALLS;
pub(super) const HIGH: Transitions = 0b1000 | RISES;
pub(super) const ANY: Transitions = LOW | HIGH;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum NextState {
    Level(bool),
    Hold,
    Unknown,
}

pub(super) struct TableRow {
    pub inputs: Vec<Transitions>,
    /// [`LOW`], [`HIGH`] or both.
    pub state: Transitions,
    pub next: NextState,
}

/// The first row that matches counts. An *assignment* has a bit for each of `inputs`.
pub(super) struct CellStateTable {
    /// The pins that bear on the function.
    inputs: Vec<String>,
    rows: Vec<TableRow>,
}

/// A product of inputs: those in `cares`, each at its level in `levels`.
#[derive(Clone, Copy)]
struct Implicant {
    cares: usize,
    levels: usize,
}

fn accepts(entry: Transitions, old: bool, new: bool) -> bool {
    entry >> (2 * u8::from(old) + u8::from(new)) & 1 == 1
}

impl Implicant {
    fn covers(self, assignment: usize) -> bool {
        (assignment ^ self.levels) & self.cares == 0
    }
}

impl CellStateTable {
    /// Each row has an entry for each pin. Supplies are taken to be on, and a notifier never to change.
    pub fn new(pins: &[&str], mut rows: Vec<TableRow>) -> Result<Self> {
        rows.retain(|row| row.state != 0 && !row.inputs.contains(&0));
        let mut is_kept = Vec::new();
        for (pin, name) in pins.iter().enumerate() {
            let only_spoils = |row: &TableRow| {
                let entry = row.inputs[pin];
                entry == ANY || (entry & !(RISES | FALLS) == 0 && row.next == NextState::Unknown)
            };
            let level = supply_level(name).or(rows.iter().all(only_spoils).then_some(false));
            rows.retain(|row| level.is_none_or(|level| accepts(row.inputs[pin], level, level)));
            is_kept.push(level.is_none());
        }
        let kept = || (0..pins.len()).filter(|&pin| is_kept[pin]);
        if kept().count() > MAX_INPUTS {
            bail!("its table has more than {MAX_INPUTS} inputs");
        }
        rows.iter_mut().for_each(|row| row.inputs = kept().map(|pin| row.inputs[pin]).collect());
        Ok(Self { inputs: kept().map(|pin| pins[pin].to_owned()).collect(), rows })
    }

    /// The function of a table without a state.
    pub fn function(&self) -> Result<Expression> {
        let values = self.tabulate(|inputs| self.next(inputs, inputs, false))?;
        if let Some(inputs) = values.iter().position(Option::is_none) {
            bail!("its table gives x for {}", self.describe(inputs));
        }
        Ok(self.expression(&cover(&values)))
    }

    /// The latch or flip-flop of a table with a state, which gets the name `state`.
    pub fn storage(&self, state: &str) -> Result<Storage> {
        let by_level = self.tabulate(|inputs| {
            [false, true].into_iter().find(|&level| {
                self.next(inputs, inputs, !level) == Some(level)
                    && self.next(inputs, inputs, level) != Some(!level)
            })
        })?;
        // Each change of one input that ends in `after`, from each state that is possible before it.
        let arrivals = |after: usize| {
            let by_level = &by_level;
            (0..self.inputs.len()).flat_map(move |pin| {
                let before = after ^ 1 << pin;
                let states = [false, true].into_iter().filter(move |&old| by_level[before] != Some(!old));
                // Tables often leave out the changes that do nothing.
                states.map(move |old| (pin, old, self.next(before, after, old).unwrap_or(old)))
            })
        };
        let forced = self.tabulate(|inputs| {
            let always = |level: &bool| {
                arrivals(inputs).all(|(_, _, new)| new == *level)
                    && arrivals(inputs).any(|(_, old, _)| old != *level)
            };
            by_level[inputs].or_else(|| [false, true].into_iter().find(always))
        })?;
        let mut edges = Vec::new();
        for inputs in (0..forced.len()).filter(|&inputs| forced[inputs].is_none()) {
            let changes = arrivals(inputs)
                .filter(|&(pin, old, new)| old != new && forced[inputs ^ 1 << pin] != Some(new));
            edges.extend(changes.map(|(pin, ..)| (pin, inputs >> pin & 1 == 1)));
        }
        edges.sort_unstable();
        edges.dedup();
        match edges[..] {
            [] if forced.iter().all(Option::is_none) => bail!("its table never stores a value"),
            [] => {
                let is_open: Vec<_> = forced.iter().map(|level| Some(level.is_some())).collect();
                Ok(Storage::latch(state, self.expression(&cover(&is_open)), self.expression(&cover(&forced))))
            }
            [(clock, rising)] => self.flip_flop(state, clock, rising, &forced),
            _ => bail!("its table stores on more than one clock edge"),
        }
    }

    fn flip_flop(&self, state: &str, clock: usize, rising: bool, forced: &[Option<bool>]) -> Result<Storage> {
        // The next state is a function of the inputs and of the state, which takes the clock's place in an assignment.
        let edge = |inputs: usize| {
            let (low, high) = (inputs & !(1 << clock), inputs | 1 << clock);
            if rising { (low, high) } else { (high, low) }
        };
        let next = self.tabulate(|inputs| {
            let (before, after) = edge(inputs);
            self.next(before, after, inputs >> clock & 1 == 1).filter(|_| forced[after].is_none())
        })?;
        // Where the table gives x, as it may while both are active, a set or a reset may count as active.
        let is_open = |inputs: usize| next[inputs].is_none() && next[inputs ^ 1 << clock].is_none();
        let [clear, preset] = [false, true].map(|level| {
            let is_active = |inputs: usize| {
                (forced[inputs].is_some() || !is_open(inputs)).then_some(forced[inputs] == Some(level))
            };
            cover(&(0..forced.len()).map(is_active).collect::<Vec<_>>())
        });
        let is_decided = |inputs: &usize| {
            next[*inputs].is_some()
                || clear.iter().chain(&preset).any(|product| product.covers(edge(*inputs).1))
        };
        if let Some(inputs) = (0..next.len()).find(|inputs| !is_decided(inputs)) {
            bail!("its table gives x at the clock edge for {}", self.describe(edge(inputs).1));
        }
        let mut data = self.expression(&cover(&next));
        data.for_each_name(&mut |name| {
            if *name == self.inputs[clock] {
                *name = state.to_owned();
            }
        });
        let [clear, preset] =
            [clear, preset].map(|cover| (!cover.is_empty()).then(|| self.expression(&cover)));
        let clock = Expression::name(&self.inputs[clock]).inverted_if(!rising);
        Ok(Storage { is_latch: false, clear, preset, ..Storage::latch(state, clock, data) })
    }

    /// `None` is x.
    fn next(&self, before: usize, after: usize, state: bool) -> Option<bool> {
        let matches = |row: &&TableRow| {
            let mut entries = row.inputs.iter().enumerate();
            accepts(row.state, state, state)
                && entries.all(|(pin, &entry)| accepts(entry, before >> pin & 1 == 1, after >> pin & 1 == 1))
        };
        match self.rows.iter().find(matches)?.next {
            NextState::Level(level) => Some(level),
            NextState::Hold => Some(state),
            NextState::Unknown => None,
        }
    }

    fn tabulate(&self, value: impl Fn(usize) -> Option<bool>) -> Result<Vec<Option<bool>>> {
        (0..1 << self.inputs.len())
            .map(|inputs| crate::base::cancel::check().map(|()| value(inputs)))
            .collect()
    }

    fn describe(&self, assignment: usize) -> String {
        let level = |(pin, name)| format!("{name} = {}", assignment >> pin & 1);
        self.inputs.iter().enumerate().map(level).collect::<Vec<_>>().join(", ")
    }

    fn expression(&self, cover: &[Implicant]) -> Expression {
        let product = |product: &Implicant| {
            let pins = self.inputs.iter().enumerate().filter(|(pin, _)| product.cares >> pin & 1 == 1);
            let factors =
                pins.map(|(pin, name)| Expression::name(name).inverted_if(product.levels >> pin & 1 == 0));
            Expression::chain(Operator::And, factors.collect())
        };
        Expression::chain(Operator::Or, cover.iter().map(product).collect())
    }
}

/// Prime implicants whose sum has these values, none of them redundant. `None` may be either.
fn cover(values: &[Option<bool>]) -> Vec<Implicant> {
    let [zeros, ones] =
        [false, true].map(|level| values.iter().map(|&value| value == Some(level)).collect::<BitVec>());
    let mut products: Vec<Implicant> = Vec::new();
    for levels in ones.iter_ones() {
        if products.iter().any(|product| product.covers(levels)) {
            continue;
        }
        let mut product = Implicant { cares: values.len() - 1, levels };
        for pin in 0..values.len().ilog2() {
            let wider = Implicant { cares: product.cares & !(1 << pin), levels };
            if !zeros.iter_ones().any(|zero| wider.covers(zero)) {
                product = wider;
            }
        }
        products.push(product);
    }
    for index in (0..products.len()).rev() {
        let product = products.remove(index);
        if ones.iter_ones().any(|one| product.covers(one) && !products.iter().any(|other| other.covers(one)))
        {
            products.insert(index, product);
        }
    }
    products
}
