//! Writes the cells and names of one module as Yosys JSON.

use serde_json::{Map, Value, json};

use super::wires::CONSTANTS;

#[derive(Default)]
pub(super) struct ModuleJson {
    pub cells: Map<String, Value>,
    pub names: Map<String, Value>,
    pub memories: Map<String, Value>,
    /// The `file:line` of what is added next.
    pub place: String,
}

impl ModuleJson {
    /// Names some bits. `start` is their initial value.
    pub fn name(&mut self, name: &str, bits: &[usize], start: Option<String>) {
        let mut entry = json!({ "hide_name": u8::from(name.starts_with('$')), "bits": spelt(bits), "attributes": { "src": self.place } });
        if let Some(start) = start {
            entry["attributes"]["init"] = start.into();
        }
        let name = unique(&self.names, name);
        self.names.insert(name, entry);
    }

    /// Adds a cell, and a parameter for the width of each of `A`, `B` and `Y` that it does not state.
    pub fn cell(&mut self, kind: &str, mut parameters: Value, pins: &[(&str, &[usize])]) {
        if parameters.get("WIDTH").is_none() {
            pins.iter().for_each(|(pin, bits)| parameters[format!("{pin}_WIDTH")] = binary(bits.len()));
        }
        self.named_cell(&format!("{kind}${}", self.cells.len()), kind, parameters, pins);
    }

    pub fn named_cell(&mut self, name: &str, kind: &str, parameters: Value, pins: &[(&str, &[usize])]) {
        let connections: Map<_, _> =
            pins.iter().map(|(pin, bits)| ((*pin).to_owned(), spelt(bits))).collect();
        let cell = json!({
            "hide_name": u8::from(name.starts_with('$')),
            "type": kind,
            "parameters": parameters,
            "attributes": { "src": self.place },
            "connections": connections,
        });
        let name = unique(&self.cells, name);
        self.cells.insert(name, cell);
    }

    pub fn operator(&mut self, kind: &str, signed: [bool; 2], operands: &[&[usize]], result: &[usize]) {
        let mut pins: Vec<(&str, &[usize])> = ["A", "B"].into_iter().zip(operands.iter().copied()).collect();
        let signs = pins
            .iter()
            .zip(signed)
            .map(|((pin, _), signed)| (format!("{pin}_SIGNED"), binary(signed.into())));
        let parameters = Value::Object(signs.collect());
        pins.push(("Y", result));
        self.cell(kind, parameters, &pins);
    }

    pub fn mux(&mut self, select: &[usize], low: &[usize], high: &[usize], result: &[usize]) {
        let pins = [("S", select), ("A", low), ("B", high), ("Y", result)];
        self.cell("$mux", json!({ "WIDTH": binary(result.len()) }), &pins);
    }
}

pub(super) fn binary(number: usize) -> Value {
    format!("{number:032b}").into()
}

pub(super) fn spelt(bits: &[usize]) -> Value {
    bits.iter().map(|&bit| CONSTANTS.get(bit).map_or(Value::from(bit), |&constant| constant.into())).collect()
}

/// As Yosys writes a constant, highest bit first.
pub(super) fn literal(bits: &[usize]) -> Option<String> {
    bits.iter().rev().map(|&bit| CONSTANTS.get(bit).copied()).collect()
}

/// The copies of a generate loop can share a name.
fn unique(taken: &Map<String, Value>, name: &str) -> String {
    if taken.contains_key(name) { format!("{name}#{}", taken.len()) } else { name.to_owned() }
}
