//! The table of a user-defined primitive (IEEE 1364-2005, clause 8).

use super::cursor::TokenCursor;
use crate::base::error::{Result, bail};
use crate::netlist::library::expression::Expression;
use crate::netlist::library::standard::Storage;
use crate::netlist::library::state_table::{
    ANY, CellStateTable, FALLS, HIGH, LOW, NextState, RISES, TableRow, Transitions,
};

/// In the names of the primitive's own ports.
pub(super) enum PrimitiveFunction {
    Gate(Expression),
    Storage(Box<Storage>),
}

/// `table` is what lies between `table` and `endtable`.
pub(super) fn function(output: &str, inputs: &[&str], mut table: TokenCursor) -> Result<PrimitiveFunction> {
    let (mut rows, mut has_state) = (Vec::new(), false);
    while let Some(first) = table.0.first() {
        let text: String = table.until(";").0.iter().map(|token| token.text.to_ascii_lowercase()).collect();
        let Some(row) = row(&text).filter(|row| row.inputs.len() == inputs.len()) else {
            bail!("line {}: this is no row of a table with the inputs {}", first.line, inputs.join(", "))
        };
        has_state |= text.matches(':').count() == 2;
        rows.push(row);
    }
    // Levels take precedence over edges.
    rows.sort_by_key(|row| row.inputs.iter().any(|&entry| entry & !(RISES | FALLS) == 0));
    let table = CellStateTable::new(inputs, rows)?;
    Ok(match has_state {
        true => PrimitiveFunction::Storage(Box::new(table.storage(output)?)),
        false => PrimitiveFunction::Gate(table.function()?),
    })
}

fn row(text: &str) -> Option<TableRow> {
    let fields: Vec<&[u8]> = text.as_bytes().split(|&letter| letter == b':').collect();
    let (mut entries, state, next) = match fields[..] {
        [entries, &[next]] => (entries, ANY, next),
        [entries, &[state], &[next]] => (entries, level(state)?, next),
        _ => return None,
    };
    let mut inputs = Vec::new();
    while let Some((&symbol, rest)) = entries.split_first() {
        let entry;
        (entry, entries) = match (symbol, rest) {
            (b'(', &[old, new, b')', ref rest @ ..]) => {
                let (old, new) = (level(old)?, level(new)?);
                let leaves = |level, edge| if old & level == level { edge } else { 0 };
                ((leaves(LOW, RISES) | leaves(HIGH, FALLS)) & new, rest)
            }
            (b'r' | b'p', _) => (RISES, rest),
            (b'f' | b'n', _) => (FALLS, rest),
            (b'*', _) => (RISES | FALLS, rest),
            _ => (level(symbol)?, rest),
        };
        inputs.push(entry);
    }
    let next = match next {
        b'0' | b'1' => NextState::Level(next == b'1'),
        b'-' => NextState::Hold,
        b'x' => NextState::Unknown,
        _ => return None,
    };
    Some(TableRow { inputs, state, next })
}

fn level(symbol: u8) -> Option<Transitions> {
    match symbol {
        b'0' => Some(LOW),
        b'1' => Some(HIGH),
        b'?' | b'b' => Some(ANY),
        b'x' => Some(0),
        _ => None,
    }
}
