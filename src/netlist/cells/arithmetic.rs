//! Adders, comparators, multipliers and dividers. Every carry ripples.

use std::collections::VecDeque;

use super::logic::{bitwise, invert};
use super::pins::{Pins, WordInput};
use crate::base::error::{Result, bail};
use crate::netlist::circuit::{Circuit, PAD, PAD_ONE, WireId, as_pad};
use crate::netlist::gate::Gate;

pub(super) fn lower(pins: &Pins, circuit: &mut Circuit) -> Result<bool> {
    let trimmed = || pins.operands().map(|(a, b)| (a.trimmed(), b.trimmed()));
    let values = match pins.kind() {
        "$add" | "$sub" => {
            let ((a, b), width) = (trimmed()?, pins.width("Y")?);
            let subtract = if pins.kind() == "$sub" { PAD_ONE } else { PAD };
            add_or_subtract(circuit, &a.extended(width), &b.extended(width), subtract)
        }
        "$neg" => negate_if(circuit, &pins.operand("A")?.trimmed().extended(pins.width("Y")?), PAD_ONE),
        "$lt" | "$le" | "$gt" | "$ge" => {
            let (a, b) = trimmed()?;
            let holds = match pins.kind() {
                "$gt" => exceeds(circuit, &a, &b, PAD),
                "$ge" => exceeds(circuit, &a, &b, PAD_ONE),
                "$lt" => exceeds(circuit, &b, &a, PAD),
                _ => exceeds(circuit, &b, &a, PAD_ONE),
            };
            WordInput::unsigned(vec![holds]).extended(pins.width("Y")?)
        }
        "$alu" => {
            let ((a, b), width) = (trimmed()?, pins.width("Y")?);
            let (invert, carry) = (as_pad(pins.bit("BI")?), as_pad(pins.bit("CI")?));
            let (a, b) =
                (a.extended(width), bitwise(circuit, &b.extended(width), &vec![invert; width], Gate::Xor));
            let (propagate, generate) =
                (bitwise(circuit, &a, &b, Gate::Xor), bitwise(circuit, &a, &b, Gate::And));
            let carries = ripple(circuit, &propagate, &generate, carry);
            pins.drive(circuit, "X", &propagate)?;
            pins.drive(circuit, "CO", &carries[1..])?;
            bitwise(circuit, &propagate, &carries, Gate::Xor)
        }
        "$lcu" => {
            let width = pins.width("CO")?;
            let carries =
                ripple(circuit, &pins.sized("P", width)?, &pins.sized("G", width)?, pins.bit("CI")?);
            return pins.drive(circuit, "CO", &carries[1..]).map(|()| true);
        }
        "$fa" => {
            let width = pins.width("Y")?;
            let (a, b, c) = (pins.sized("A", width)?, pins.sized("B", width)?, pins.sized("C", width)?);
            let (sums, carries): (_, Vec<WireId>) =
                (0..width).map(|bit| full_adder(circuit, a[bit], b[bit], c[bit])).unzip();
            pins.drive(circuit, "X", &carries)?;
            sums
        }
        "$mul" => {
            let (a, b) = pins.operands()?;
            multiply(circuit, a, b, pins.width("Y")?)?
        }
        "$macc" => accumulate(pins, circuit)?,
        "$macc_v2" => accumulate_v2(pins, circuit)?,
        "$div" | "$mod" | "$divfloor" | "$modfloor" => {
            let (a, b) = trimmed()?;
            divide(circuit, pins.kind(), &a, &b, pins.width("Y")?)?
        }
        "$pow" => power(circuit, &pins.operand("A")?, &pins.operand("B")?.trimmed(), pins.width("Y")?)?,
        _ => return Ok(false),
    };
    pins.drive(circuit, "Y", &values).map(|()| true)
}

/// The sum and the carry.
fn full_adder(circuit: &mut Circuit, a: WireId, b: WireId, c: WireId) -> (WireId, WireId) {
    let (propagate, generate) = (circuit.xor(a, b), circuit.and(a, b));
    (circuit.xor(propagate, c), ripple(circuit, &[propagate], &[generate], c)[1])
}

/// The carry into each bit, and out of the last that `generate` has.
fn ripple(
    circuit: &mut Circuit,
    propagate: &[WireId],
    generate: &[WireId],
    mut carry: WireId,
) -> Vec<WireId> {
    let mut carries = vec![carry];
    for (&propagate, &generate) in propagate.iter().zip(generate) {
        let passed = circuit.and(propagate, carry);
        carry = circuit.or(generate, passed);
        carries.push(carry);
    }
    carries
}

/// `a - b` where `subtract` is 1, else `a + b`, in their common width.
fn add_or_subtract(circuit: &mut Circuit, a: &[WireId], b: &[WireId], subtract: WireId) -> Vec<WireId> {
    let b = bitwise(circuit, b, &vec![subtract; b.len()], Gate::Xor);
    let propagate = bitwise(circuit, a, &b, Gate::Xor);
    let generate = bitwise(circuit, &a[..a.len().saturating_sub(1)], &b, Gate::And);
    let carries = ripple(circuit, &propagate, &generate, subtract);
    bitwise(circuit, &propagate, &carries, Gate::Xor)
}

fn negate_if(circuit: &mut Circuit, value: &[WireId], condition: WireId) -> Vec<WireId> {
    add_or_subtract(circuit, &vec![PAD; value.len()], value, condition)
}

/// `a > b`, or `a >= b` with `or_equal`: the carry out of `a + !b + or_equal`.
fn exceeds(circuit: &mut Circuit, a: &WordInput, b: &WordInput, or_equal: WireId) -> WireId {
    let signed = a.signed || b.signed;
    let needed = |operand: &WordInput| operand.wires.len() + usize::from(signed && !operand.signed);
    let width = needed(a).max(needed(b));
    let (mut a, mut b) = (a.extended(width), b.extended(width));
    if signed && width > 0 {
        // A sign bit weighs against its number.
        std::mem::swap(&mut a[width - 1], &mut b[width - 1]);
    }
    let b = invert(circuit, &b);
    let (propagate, generate) = (bitwise(circuit, &a, &b, Gate::Xor), bitwise(circuit, &a, &b, Gate::And));
    ripple(circuit, &propagate, &generate, or_equal)[width]
}

/// A sum of weighted bits, modulo 2 to its width.
struct WeightedSum {
    columns: Vec<VecDeque<WireId>>,
    /// A constant for each column, with carries not yet passed on.
    constants: Vec<i64>,
}

impl WeightedSum {
    fn new(width: usize) -> WeightedSum {
        WeightedSum { columns: vec![VecDeque::new(); width], constants: vec![0; width] }
    }

    /// Adds or subtracts `a * b`. A bit of negative weight is added as `!bit - 1`, which saves sign extension.
    fn add_product(
        &mut self,
        circuit: &mut Circuit,
        a: WordInput,
        b: WordInput,
        subtract: bool,
    ) -> Result<()> {
        let (a, b, width) = (a.trimmed(), b.trimmed(), self.columns.len());
        circuit.reserve(&[a.wires.len().min(width), b.wires.len().min(width), 6])?;
        let is_sign = |operand: &WordInput, index: usize| operand.signed && index + 1 == operand.wires.len();
        for (row, &factor) in b.wires.iter().enumerate().take(width) {
            for (index, &wire) in a.wires.iter().enumerate().take(width - row) {
                let mut bit = circuit.and(wire, factor);
                if subtract ^ is_sign(&a, index) ^ is_sign(&b, row) {
                    bit = circuit.not(bit);
                    self.constants[row + index] -= 1;
                }
                self.columns[row + index].push_back(bit);
            }
        }
        Ok(())
    }

    fn add(&mut self, circuit: &mut Circuit, term: WordInput, subtract: bool) -> Result<()> {
        self.add_product(circuit, term, WordInput::unsigned(vec![PAD_ONE]), subtract)
    }

    /// Reduces each column by full adders, oldest bits first; their carries join the next column.
    fn total(self, circuit: &mut Circuit) -> Vec<WireId> {
        let width = self.columns.len();
        let (mut total, mut carries, mut constant) = (Vec::new(), Vec::new(), 0);
        for (mut column, own_constant) in self.columns.into_iter().zip(self.constants) {
            constant = (constant >> 1) + own_constant;
            column.extend((constant & 1 == 1).then_some(PAD_ONE));
            column.extend(carries.drain(..));
            while column.len() > 1 && total.len() + 1 < width {
                let [a, b, c] = [(); 3].map(|()| column.pop_front().unwrap_or(PAD));
                let (sum, carry) = full_adder(circuit, a, b, c);
                column.push_back(sum);
                carries.push(carry);
            }
            total.push(circuit.reduce(column.make_contiguous(), Gate::Xor, PAD));
        }
        total
    }
}

fn multiply(circuit: &mut Circuit, a: WordInput, b: WordInput, width: usize) -> Result<Vec<WireId>> {
    let mut sum = WeightedSum::new(width);
    sum.add_product(circuit, a, b, false)?;
    Ok(sum.total(circuit))
}

/// Takes the next term off a pin that holds several.
fn next_term(pin: &mut &[WireId], width: usize, signed: bool) -> Result<WordInput> {
    match pin.split_off(..width) {
        Some(wires) => Ok(WordInput { wires: wires.to_vec(), signed }),
        None => bail!("its parameters describe more bits than its pins have"),
    }
}

fn field(pins: &Pins, parameter: &str, start: usize, width: usize) -> Result<usize> {
    let value = pins.value(parameter)?;
    Ok((0..width).map(|bit| usize::from(value.bit(start + bit) == Some(true)) << bit).sum())
}

/// `CONFIG` holds the width of a size field, then for each term: signed, subtracted, and two sizes.
fn accumulate(pins: &Pins, circuit: &mut Circuit) -> Result<Vec<WireId>> {
    let (mut sum, factors) = (WeightedSum::new(pins.width("Y")?), pins.input("A")?);
    let mut factors = &factors[..];
    let config = |start, width| field(pins, "CONFIG", start, width);
    let size_bits = config(0, 4)?.max(1);
    let (stride, config_width) = (2 + 2 * size_bits, pins.count("CONFIG_WIDTH")?);
    circuit.reserve(&[config_width])?;
    for start in (0..config_width.saturating_sub(4) / stride).map(|term| 4 + term * stride) {
        let (signed, subtract) = (config(start, 1)? == 1, config(start + 1, 1)? == 1);
        let a = next_term(&mut factors, config(start + 2, size_bits)?, signed)?;
        let b = next_term(&mut factors, config(start + 2 + size_bits, size_bits)?, signed)?;
        if b.wires.is_empty() {
            sum.add(circuit, a, subtract)?
        } else {
            sum.add_product(circuit, a, b, subtract)?
        }
    }
    for bit in pins.input("B")? {
        sum.add(circuit, WordInput::unsigned(vec![bit]), false)?;
    }
    Ok(sum.total(circuit))
}

fn accumulate_v2(pins: &Pins, circuit: &mut Circuit) -> Result<Vec<WireId>> {
    let mut sum = WeightedSum::new(pins.width("Y")?);
    let (a, b, c) = (pins.input("A")?, pins.input("B")?, pins.input("C")?);
    let (mut a, mut b, mut c) = (&a[..], &b[..], &c[..]);
    let flag = |parameter, term| field(pins, parameter, term, 1).map(|bit| bit == 1);
    let width = |parameter, term: usize| field(pins, parameter, 16 * term, 16);
    circuit.reserve(&[pins.count("NPRODUCTS")? + pins.count("NADDENDS")?])?;
    for term in 0..pins.count("NPRODUCTS")? {
        let signed = flag("A_SIGNED", term)? && flag("B_SIGNED", term)?;
        let left = next_term(&mut a, width("A_WIDTHS", term)?, signed)?;
        let right = next_term(&mut b, width("B_WIDTHS", term)?, signed)?;
        sum.add_product(circuit, left, right, flag("PRODUCT_NEGATED", term)?)?;
    }
    for term in 0..pins.count("NADDENDS")? {
        let addend = next_term(&mut c, width("C_WIDTHS", term)?, flag("C_SIGNED", term)?)?;
        sum.add(circuit, addend, flag("ADDEND_NEGATED", term)?)?;
    }
    Ok(sum.total(circuit))
}

/// Restoring division of the magnitudes, then the signs.
fn divide(
    circuit: &mut Circuit,
    kind: &str,
    a: &WordInput,
    b: &WordInput,
    width: usize,
) -> Result<Vec<WireId>> {
    circuit.reserve(&[a.wires.len(), b.wires.len() + 2, 8])?;
    let dividend = negate_if(circuit, &a.wires, a.sign());
    let divisor = WordInput::unsigned(negate_if(circuit, &b.wires, b.sign()));
    // One bit for the shifted remainder and one for the sign of the difference.
    let trial_width = b.wires.len() + 2;
    let (mut quotient, mut remainder) = (vec![PAD; dividend.len()], Vec::new());
    for (index, &bit) in dividend.iter().enumerate().rev() {
        remainder.insert(0, bit);
        let shifted = WordInput::unsigned(remainder.clone()).extended(trial_width);
        let difference = add_or_subtract(circuit, &shifted, &divisor.extended(trial_width), PAD_ONE);
        quotient[index] = circuit.not(difference[trial_width - 1]);
        let kept = remainder.iter().zip(difference).take(b.wires.len());
        remainder = kept.map(|(&old, new)| circuit.mux(quotient[index], old, new)).collect();
    }
    let signs_differ = circuit.xor(a.sign(), b.sign());
    let rounds_down = if kind.ends_with("floor") && signs_differ != PAD {
        let inexact = circuit.any(&remainder);
        circuit.and(signs_differ, inexact)
    } else {
        PAD
    };
    Ok(if kind.starts_with("$div") {
        let quotient = negate_if(circuit, &WordInput::unsigned(quotient).extended(width), signs_differ);
        add_or_subtract(circuit, &quotient, &vec![rounds_down; width], PAD)
    } else {
        let remainder = negate_if(circuit, &WordInput::unsigned(remainder).extended(width), a.sign());
        let correction = bitwise(circuit, &b.extended(width), &vec![rounds_down; width], Gate::And);
        add_or_subtract(circuit, &remainder, &correction, PAD)
    })
}

/// Square and multiply, from the exponent's lowest bit.
fn power(circuit: &mut Circuit, base: &WordInput, exponent: &WordInput, width: usize) -> Result<Vec<WireId>> {
    let product = |circuit: &mut Circuit, a: &[WireId], b: &[WireId]| {
        multiply(circuit, WordInput::unsigned(a.to_vec()), WordInput::unsigned(b.to_vec()), width)
    };
    let (mut result, mut square) = (WordInput::unsigned(vec![PAD_ONE]).extended(width), base.extended(width));
    for (index, &bit) in exponent.wires.iter().enumerate() {
        if index > 0 {
            square = product(circuit, &square, &square)?;
        }
        let multiplied = product(circuit, &result, &square)?;
        result = result.iter().zip(multiplied).map(|(&old, new)| circuit.mux(bit, old, new)).collect();
    }
    if exponent.sign() == PAD {
        return Ok(result);
    }
    // A negative power is 0, but for 1 and -1, whose powers the exponent's low bit decides as above.
    let bits = base.extended(base.wires.len() + 2);
    let (any_high, all_high) = (circuit.any(&bits[1..]), circuit.all(&bits[1..]));
    let no_high = circuit.not(any_high);
    let high_agree = circuit.or(no_high, all_high);
    let is_unit = circuit.and(bits[0], high_agree);
    let keep = circuit.mux(exponent.sign(), PAD_ONE, is_unit);
    Ok(bitwise(circuit, &result, &vec![keep; width], Gate::And))
}
