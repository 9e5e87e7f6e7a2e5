//! One-bit gates, and the word-level cells that work bit by bit or reduce a word to one bit.

use super::pins::{Pins, WordInput};
use super::select::{lookup, mux_tree};
use crate::base::error::Result;
use crate::netlist::circuit::{Circuit, PAD, WireId, as_pad};
use crate::netlist::gate::Gate;

type GateLowering = fn(&mut Circuit, &[WireId]) -> WireId;

/// Lowers a one-bit combinational cell. Like its siblings, it returns whether it knows the type.
pub(super) fn gate(pins: &Pins, circuit: &mut Circuit) -> Result<bool> {
    let output = match pins.kind() {
        "$lut" => {
            let select = pins.sized("A", pins.width("A")?)?;
            circuit.reserve(&[1usize.checked_shl(select.len() as u32).unwrap_or(usize::MAX)])?;
            let table = pins.constant("LUT", 0..1 << select.len())?;
            circuit.opaque(|circuit| lookup(circuit, &table, &select))
        }
        "$sop" => sum_of_products(pins, circuit)?,
        "$_TBUF_" => {
            let driven = circuit.and(pins.bit("A")?, pins.bit("E")?);
            return pins.drive_bus(circuit, "Y", &[driven], pins.bit("E")?).map(|()| true);
        }
        kind => {
            let Some((letters, inverted, function)) = simple_gate(kind) else { return Ok(false) };
            let inputs: Vec<WireId> =
                (0..letters.len()).map(|at| pins.bit(&letters[at..=at])).collect::<Result<_>>()?;
            circuit.opaque(|circuit| {
                let value = function(circuit, &inputs);
                if inverted { circuit.not(value) } else { value }
            })
        }
    };
    pins.sized_bits("Y", 1)?;
    pins.drive(circuit, "Y", &[output]).map(|()| true)
}

/// A gate's input pins, whether its output is inverted, and its function before that.
fn simple_gate(kind: &str) -> Option<(&'static str, bool, GateLowering)> {
    let name = kind.strip_prefix("$_")?.strip_suffix('_')?;
    let (pins, function): (_, GateLowering) = match name {
        "BUF" | "NOT" => ("A", |_, x| x[0]),
        "AND" | "NAND" => ("AB", |c, x| c.and(x[0], x[1])),
        "OR" | "NOR" => ("AB", |c, x| c.or(x[0], x[1])),
        "XOR" | "XNOR" => ("AB", |c, x| c.xor(x[0], x[1])),
        "ANDNOT" => ("AB", |c, x| {
            let inverse = c.not(x[1]);
            c.and(x[0], inverse)
        }),
        "ORNOT" => ("AB", |c, x| {
            let inverse = c.not(x[1]);
            c.or(x[0], inverse)
        }),
        "MUX" | "NMUX" => ("ABS", |c, x| c.mux(x[2], x[0], x[1])),
        "MUX4" => ("ABCDST", |c, x| mux_tree(c, &x[..4], &x[4..])),
        "MUX8" => ("ABCDEFGHSTU", |c, x| mux_tree(c, &x[..8], &x[8..])),
        "MUX16" => ("ABCDEFGHIJKLMNOPSTUV", |c, x| mux_tree(c, &x[..16], &x[16..])),
        "AOI3" | "AOI4" => (&"ABCD"[..if name == "AOI3" { 3 } else { 4 }], |c, x| {
            let products: Vec<WireId> = x.chunks(2).map(|pair| c.all(pair)).collect();
            c.any(&products)
        }),
        "OAI3" | "OAI4" => (&"ABCD"[..if name == "OAI3" { 3 } else { 4 }], |c, x| {
            let sums: Vec<WireId> = x.chunks(2).map(|pair| c.any(pair)).collect();
            c.all(&sums)
        }),
        _ => return None,
    };
    Some((pins, name.starts_with('N') || name == "XNOR" || name.contains('I'), function))
}

fn sum_of_products(pins: &Pins, circuit: &mut Circuit) -> Result<WireId> {
    let (inputs, depth) = (pins.sized("A", pins.width("A")?)?, pins.count("DEPTH")?);
    let table = pins.value("TABLE")?;
    circuit.reserve(&[depth, inputs.len() + 1])?;
    Ok(circuit.opaque(|circuit| {
        let products = (0..depth).map(|row| {
            let mut factors = Vec::new();
            for (column, &input) in inputs.iter().enumerate() {
                let needs = |value| table.bit(2 * (row * inputs.len() + column) + value) == Some(true);
                factors.extend(needs(0).then(|| circuit.shared(Gate::Not(input))));
                factors.extend(needs(1).then_some(input));
            }
            circuit.all(&factors)
        });
        let products: Vec<WireId> = products.collect();
        circuit.any(&products)
    }))
}

/// Lowers a word-level cell that needs no carries and no multiplexer tree.
pub(super) fn word(pins: &Pins, circuit: &mut Circuit) -> Result<bool> {
    let kind = pins.kind();
    let values = match kind {
        "$pos" => pins.operand("A")?.extended(pins.width("Y")?),
        "$not" => invert(circuit, &pins.operand("A")?.extended(pins.width("Y")?)),
        "$and" | "$or" | "$xor" | "$xnor" | "$bweqx" => {
            let ((a, b), width) = (pins.operands()?, pins.width("Y")?);
            let gate = match kind {
                "$and" => Gate::And,
                "$or" => Gate::Or,
                _ => Gate::Xor,
            };
            let values = bitwise(circuit, &a.extended(width), &b.extended(width), gate);
            if matches!(kind, "$xnor" | "$bweqx") { invert(circuit, &values) } else { values }
        }
        "$slice" => {
            let input = pins.operand("A")?.wires.into_iter().skip(pins.count("OFFSET")?);
            input.take(pins.width("Y")?).collect()
        }
        "$concat" => [pins.operand("A")?.wires, pins.operand("B")?.wires].concat(),
        "$tribuf" => {
            let input = pins.operand("A")?.wires;
            let driven = bitwise(circuit, &input, &vec![pins.bit("EN")?; input.len()], Gate::And);
            return pins.drive_bus(circuit, "Y", &driven, pins.bit("EN")?).map(|()| true);
        }
        _ => match truth_value(pins, circuit)? {
            Some(value) => WordInput::unsigned(vec![value]).extended(pins.width("Y")?),
            None => return Ok(false),
        },
    };
    pins.drive(circuit, "Y", &values).map(|()| true)
}

fn truth_value(pins: &Pins, circuit: &mut Circuit) -> Result<Option<WireId>> {
    let kind = pins.kind();
    let value = match kind {
        "$reduce_and" => circuit.all(&pins.operand("A")?.wires),
        "$reduce_or" | "$reduce_bool" | "$logic_not" => circuit.any(&pins.operand("A")?.wires),
        "$reduce_xor" | "$reduce_xnor" => circuit.reduce(&pins.operand("A")?.wires, Gate::Xor, PAD),
        "$logic_and" | "$logic_or" => {
            let (a, b) = pins.operands()?;
            let (a, b) = (circuit.any(&a.wires), circuit.any(&b.wires));
            if kind == "$logic_and" { circuit.and(a, b) } else { circuit.or(a, b) }
        }
        "$eq" | "$eqx" | "$ne" | "$nex" => {
            let (a, b) = pins.operands()?;
            differs(circuit, &a, &b)
        }
        _ => return Ok(None),
    };
    let inverted = matches!(kind, "$logic_not" | "$reduce_xnor" | "$eq" | "$eqx");
    Ok(Some(if inverted { circuit.not(value) } else { value }))
}

/// An XOR with a literal is a wire or an inverter to every probe, so it is built as one.
pub(super) fn differs(circuit: &mut Circuit, a: &WordInput, b: &WordInput) -> WireId {
    let width = a.wires.len().max(b.wires.len());
    let padded =
        |operand: &WordInput| operand.extended(width).into_iter().map(as_pad).collect::<Vec<WireId>>();
    let differences = bitwise(circuit, &padded(a), &padded(b), Gate::Xor);
    circuit.any(&differences)
}

pub(super) fn bitwise(
    circuit: &mut Circuit,
    a: &[WireId],
    b: &[WireId],
    gate: fn(WireId, WireId) -> Gate,
) -> Vec<WireId> {
    a.iter().zip(b).map(|(&a, &b)| circuit.gate(gate(a, b))).collect()
}

pub(super) fn invert(circuit: &mut Circuit, wires: &[WireId]) -> Vec<WireId> {
    wires.iter().map(|&wire| circuit.not(wire)).collect()
}
