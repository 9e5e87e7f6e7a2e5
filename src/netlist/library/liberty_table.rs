//! Liberty's `statetable`.

use super::standard::Storage;
use super::state_table::{ANY, CellStateTable, FALLS, HIGH, LOW, NextState, RISES, TableRow, Transitions};
use super::syntax::LibertyGroup;
use crate::base::error::{Result, bail};

/// One latch or flip-flop for each of the table's nodes, which may not depend on one another.
pub(super) fn storage(table: &LibertyGroup) -> Result<Vec<Storage>> {
    let ([inputs, nodes], Some(text)) = (&table.arguments[..], table.value("table")) else {
        bail!("its `statetable` needs inputs, nodes and a `table`")
    };
    let [inputs, nodes] = [inputs, nodes].map(|names| names.split_whitespace().collect::<Vec<_>>());
    let text = text.replace('\\', " ");
    let mut storage = Vec::new();
    for (node, name) in nodes.iter().enumerate() {
        let mut rows = Vec::new();
        for line in text.split(',').map(str::trim).filter(|line| !line.is_empty()) {
            // A row with `L/H` stands for two.
            for side in 0..=usize::from(line.contains('/')) {
                match row(line, side, node, nodes.len()).filter(|row| row.inputs.len() == inputs.len()) {
                    Some(row) => rows.push(row),
                    None => bail!("cannot read the row `{line}` of its `statetable`"),
                }
            }
        }
        storage.push(CellStateTable::new(&inputs, rows)?.storage(name)?);
    }
    Ok(storage)
}

fn row(line: &str, side: usize, node: usize, nodes: usize) -> Option<TableRow> {
    let symbols = |field| {
        str::split_whitespace(field).map(|symbol| symbol.split('/').nth(side).unwrap_or(symbol)).collect()
    };
    let fields: Vec<Vec<&str>> = line.split(':').map(symbols).collect();
    let [inputs, states, next] = &fields[..] else { return None };
    let ignores_others = states.iter().enumerate().all(|(other, &level)| other == node || level == "-");
    if !ignores_others || states.len() != nodes || next.len() != nodes {
        return None;
    }
    let next = match next[node] {
        "L" | "H" => NextState::Level(next[node] == "H"),
        "N" => NextState::Hold,
        "X" | "-" => NextState::Unknown,
        _ => return None,
    };
    let inputs = inputs.iter().map(|symbol| entry(symbol)).collect::<Option<_>>()?;
    Some(TableRow { inputs, state: entry(states[node])?, next })
}

fn entry(symbol: &str) -> Option<Transitions> {
    Some(match symbol {
        "L" => LOW,
        "H" => HIGH,
        "-" => ANY,
        "R" => RISES,
        "F" => FALLS,
        "~R" => ANY & !RISES,
        "~F" => ANY & !FALLS,
        _ => return None,
    })
}
