//! Boolean functions of all labelled bits as whole truth tables, and their joint distributions.

use std::collections::HashMap;
use std::ops::Deref;
use std::rc::Rc;

/// Equal functions have equal numbers, however they were computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Function(usize);

pub const ZERO: Function = Function(0);
pub const ONE: Function = Function(1);

impl Function {
    pub fn constant(value: bool) -> Self {
        if value { ONE } else { ZERO }
    }

    pub fn is_constant(self) -> bool {
        self == ZERO || self == ONE
    }
}

/// Sorted and without repeats. A core's multiplier has thousands of large ones in each cycle, for which trees are too slow.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FunctionSet(Vec<Function>);

impl FromIterator<Function> for FunctionSet {
    /// Constants show nothing, and are left out.
    fn from_iter<I: IntoIterator<Item = Function>>(functions: I) -> Self {
        let mut functions = Vec::from_iter(functions.into_iter().filter(|function| !function.is_constant()));
        functions.sort();
        functions.dedup();
        Self(functions)
    }
}

impl Deref for FunctionSet {
    type Target = [Function];

    fn deref(&self) -> &[Function] {
        &self.0
    }
}

/// A table has one row, holding 0 or 1, for each assignment of the variables.
pub struct Tables {
    rows: usize,
    tables: Vec<Rc<[u8]>>,
    numbers: HashMap<Rc<[u8]>, Function>,
    choices: HashMap<[Function; 3], Function>,
}

impl Tables {
    pub fn new(rows: usize) -> Self {
        let mut tables = Self { rows, tables: vec![], numbers: HashMap::new(), choices: HashMap::new() };
        tables.tabulate(|_| false);
        tables.tabulate(|_| true);
        tables
    }

    /// The digits of a row's number are the values of the variables.
    pub fn tabulate(&mut self, value_in_row: impl Fn(usize) -> bool) -> Function {
        let table: Rc<[u8]> = (0..self.rows).map(|row| u8::from(value_in_row(row))).collect();
        *self.numbers.entry(table.clone()).or_insert_with(|| {
            self.tables.push(table);
            Function(self.tables.len() - 1)
        })
    }

    pub fn value(&self, function: Function, row: usize) -> bool {
        self.tables[function.0][row] == 1
    }

    pub fn mux(&mut self, select: Function, low: Function, high: Function) -> Function {
        if select.is_constant() {
            return if select == ONE { high } else { low };
        }
        let key = [select, low, high];
        if let Some(&known) = self.choices.get(&key) {
            return known;
        }
        let [select, low, high] = key.map(|function| self.tables[function.0].clone());
        let result = self.tabulate(|row| [low[row], high[row]][usize::from(select[row])] == 1);
        self.choices.insert(key, result);
        result
    }

    pub fn not(&mut self, input: Function) -> Function {
        self.mux(input, ONE, ZERO)
    }

    pub fn xor(&mut self, left: Function, right: Function) -> Function {
        let inverse = self.not(right);
        self.mux(left, right, inverse)
    }

    /// For each row, the functions' values as the bits of a number.
    pub fn pack(&self, functions: &[Function]) -> Vec<usize> {
        let number =
            |row| functions.iter().rev().fold(0, |high, &bit| high << 1 | usize::from(self.value(bit, row)));
        (0..self.rows).map(number).collect()
    }

    /// For each value of the condition (one number a row), the sorted outcomes of `observed` in its rows.
    /// Two such lists are equal exactly if the joint distributions are.
    pub fn distributions(&self, observed: &[Function], condition: &[usize]) -> Vec<Vec<u32>> {
        let mut lists = vec![vec![]; condition.iter().max().map_or(0, |last| last + 1)];
        for (&value, outcome) in condition.iter().zip(self.outcomes(observed)) {
            lists[value].push(outcome);
        }
        lists.iter_mut().for_each(|list| list.sort_unstable());
        lists
    }

    /// Numbers the rows so that two get the same number exactly if all the functions agree in them.
    fn outcomes(&self, observed: &[Function]) -> Vec<u32> {
        let mut outcomes = vec![0; self.rows];
        let mut count = 1;
        for function in observed {
            let mut refined = vec![None; 2 * count as usize];
            count = 0;
            for (outcome, &bit) in outcomes.iter_mut().zip(self.tables[function.0].iter()) {
                *outcome = *refined[2 * *outcome as usize + usize::from(bit)].get_or_insert_with(|| {
                    count += 1;
                    count - 1
                });
            }
        }
        outcomes
    }
}
