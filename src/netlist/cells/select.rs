//! Multiplexers, decoders and shifts. Trees take their lowest select bit first.

use hashbrown::HashMap;

use super::pins::Pins;
use crate::base::error::{Result, bail};
use crate::netlist::circuit::{Circuit, PAD, PAD_ONE, WireId};
use crate::netlist::gate::{Gate, Net};

pub(super) fn lower(pins: &Pins, circuit: &mut Circuit) -> Result<bool> {
    let values = match pins.kind() {
        "$mux" | "$bwmux" => {
            let width = pins.width("Y")?;
            let select =
                if pins.kind() == "$mux" { vec![pins.bit("S")?; width] } else { pins.sized("S", width)? };
            let (low, high) = (pins.sized("A", width)?, pins.sized("B", width)?);
            (0..width).map(|bit| circuit.mux(select[bit], low[bit], high[bit])).collect()
        }
        "$pmux" => one_hot(pins, circuit)?,
        "$bmux" => {
            let (width, select) = (pins.width("Y")?, pins.input("S")?);
            let cases = pins.sized("A", times_cases(width, &select)?)?;
            let column = |bit| cases.iter().copied().skip(bit).step_by(width).collect::<Vec<WireId>>();
            (0..width).map(|bit| mux_tree(circuit, &column(bit), &select)).collect()
        }
        "$demux" => {
            let (input, select) = (pins.operand("A")?.wires, pins.input("S")?);
            let outputs = pins.sized_bits("Y", times_cases(input.len(), &select)?)?.len();
            let route = |output: usize| {
                let chosen = decode(circuit, &select, (output / input.len()) as u64);
                circuit.and(input[output % input.len()], chosen)
            };
            (0..outputs).map(route).collect()
        }
        "$shl" | "$sshl" | "$shr" | "$sshr" | "$shift" | "$shiftx" => shift(pins, circuit)?,
        _ => return Ok(false),
    };
    pins.drive(circuit, "Y", &values).map(|()| true)
}

fn times_cases(width: usize, select: &[WireId]) -> Result<usize> {
    match 1usize.checked_shl(select.len() as u32).and_then(|cases| cases.checked_mul(width)) {
        Some(product) => Ok(product),
        None => bail!("its pin `S` is too wide"),
    }
}

/// AND-OR: each case under its select bit, and A where no bit is set.
fn one_hot(pins: &Pins, circuit: &mut Circuit) -> Result<Vec<WireId>> {
    let (default, mut selects) = (pins.operand("A")?.wires, pins.input("S")?);
    let width = default.len();
    let cases = [pins.sized("B", width.saturating_mul(selects.len()))?, default].concat();
    let any = circuit.any(&selects);
    selects.push(circuit.not(any));
    let column = |bit: usize| {
        let terms = selects.iter().enumerate().map(|(case, &select)| {
            let first = circuit.nodes.len();
            let term = circuit.and(cases[case * width + bit], select);
            circuit.mark_cases(first, select);
            term
        });
        let terms: Vec<WireId> = terms.collect();
        circuit.any(&terms)
    };
    Ok((0..width).map(column).collect())
}

/// `cases[select]`.
pub(in crate::netlist) fn mux_tree(circuit: &mut Circuit, cases: &[WireId], select: &[WireId]) -> WireId {
    sparse_mux_tree(circuit, (0..).zip(cases.iter().copied()).collect(), select, PAD)
}

/// The inside of a LUT. It may be smaller than the full tree, but it is unstable whenever an input is.
pub(in crate::netlist) fn lookup(circuit: &mut Circuit, table: &[WireId], select: &[WireId]) -> WireId {
    let Some((&lowest, rest)) = select.split_first() else { return table[0] };
    let first_level = table.chunks(2).map(|pair| match (pair[0], pair[1]) {
        (Net::ZERO, Net::ONE) if !rest.is_empty() => lowest,
        (low, high) => circuit.shared(Gate::Mux { select: lowest, low, high }),
    });
    let cases: Vec<WireId> = first_level.collect();
    mux_tree(circuit, &cases, rest)
}

/// Selects among cases sorted by their address. Any other address gives `missing`.
pub(super) fn sparse_mux_tree(
    circuit: &mut Circuit,
    mut cases: Vec<(u64, WireId)>,
    select: &[WireId],
    missing: WireId,
) -> WireId {
    for &select in select {
        let pairs = cases.chunk_by(|a, b| a.0 >> 1 == b.0 >> 1).map(|pair| {
            let side = |odd| pair.iter().find(|case| case.0 & 1 == odd).map_or(missing, |case| case.1);
            (pair[0].0 >> 1, circuit.shared(Gate::Mux { select, low: side(0), high: side(1) }))
        });
        cases = pairs.collect();
    }
    cases.first().filter(|case| case.0 == 0).map_or(missing, |case| case.1)
}

/// Whether `select` is `address`: a chain of ANDs from the highest bit, shared between addresses.
pub(in crate::netlist) fn decode(circuit: &mut Circuit, select: &[WireId], address: u64) -> WireId {
    let bit = |index: usize| address.checked_shr(index as u32).unwrap_or(0);
    let fits = if bit(select.len()) == 0 { PAD_ONE } else { PAD };
    select.iter().enumerate().rev().fold(fits, |above, (index, &wire)| {
        let literal = if bit(index) & 1 == 1 { wire } else { circuit.shared(Gate::Not(wire)) };
        circuit.shared(Gate::And(above, literal))
    })
}

/// A stage for each bit of the amount that can keep data in view, then one for all higher bits together.
fn shift(pins: &Pins, circuit: &mut Circuit) -> Result<Vec<WireId>> {
    let (kind, width) = (pins.kind(), pins.width("Y")?);
    let (mut data, mut amount) = (pins.operand("A")?, pins.operand("B")?);
    data.signed &= kind != "$shiftx";
    amount.signed &= kind.starts_with("$shift");
    let amount = amount.trimmed();
    let span = data.wires.len().max(width);
    let useful_bits = span.next_power_of_two().ilog2() as usize;
    circuit.reserve(&[span, useful_bits + 2])?;

    let sign = amount.sign();
    let magnitude = &amount.wires[..amount.wires.len().saturating_sub(usize::from(amount.signed))];
    let (low_bits, high_bits) = magnitude.split_at(useful_bits.min(magnitude.len()));
    let direction = if kind.ends_with("shl") { -1 } else { 1 };
    let mut stages: Vec<(WireId, i64)> =
        low_bits.iter().zip(0..).map(|(&bit, index)| (bit, direction << index)).collect();
    stages.extend((sign != PAD).then_some((sign, -1 << low_bits.len())));
    let beyond: Vec<WireId> = high_bits.iter().map(|&bit| circuit.xor(bit, sign)).collect();
    let beyond = circuit.any(&beyond);

    let below = if kind == "$shiftx" { pins.instance().out_of_range() } else { PAD };
    let fill = if kind == "$sshr" { data.sign() } else { below };
    let data = if below == PAD { data.extended(span) } else { data.wires };
    let mut shifter = Shifter { data, fill, below, stages, built: HashMap::new() };
    let output = |position| {
        let shifted = shifter.bit(circuit, shifter.stages.len(), position);
        circuit.mux(beyond, shifted, fill)
    };
    Ok((0..width as i64).map(output).collect())
}

/// Builds only the multiplexers that the output reads.
struct Shifter {
    data: Vec<WireId>,
    /// What lies above the data, and below it.
    fill: WireId,
    below: WireId,
    /// A select bit, and how far up it moves the position that is read.
    stages: Vec<(WireId, i64)>,
    built: HashMap<(usize, i64), WireId>,
}

impl Shifter {
    /// Recurses once for each stage, and there are at most about 30.
    fn bit(&mut self, circuit: &mut Circuit, stages: usize, position: i64) -> WireId {
        let steps = || self.stages[..stages].iter().map(|stage| stage.1);
        if position + steps().filter(|&step| step > 0).sum::<i64>() < 0 {
            return self.below;
        }
        if position + steps().filter(|&step| step < 0).sum::<i64>() >= self.data.len() as i64 {
            return self.fill;
        }
        let Some(earlier) = stages.checked_sub(1) else { return self.data[position as usize] };
        if let Some(&wire) = self.built.get(&(stages, position)) {
            return wire;
        }
        let (select, step) = self.stages[earlier];
        let (low, high) = (self.bit(circuit, earlier, position), self.bit(circuit, earlier, position + step));
        let wire = circuit.mux(select, low, high);
        self.built.insert((stages, position), wire);
        wire
    }
}
