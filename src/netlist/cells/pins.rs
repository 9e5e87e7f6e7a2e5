//! A leaf cell's pins and parameters, checked as they are read.

use hashbrown::HashMap;

use crate::base::error::{Error, Result, bail};
use crate::base::text::counted;
use crate::netlist::circuit::{Circuit, PAD, WireId, check_size};
use crate::netlist::flatten::{Flat, Instance, Leaf};
use crate::netlist::gate::Net;
use crate::netlist::json::{JsonBit, JsonValue};
use crate::netlist::names::NameTable;

/// The default of each parameter in the Verilog declaration of a library cell. It reads as no parameter at all.
pub(in crate::netlist) const UNSET: &str = "unset";

#[derive(Clone, Copy)]
pub(in crate::netlist) struct Pins<'a> {
    pub flat: &'a Flat<'a>,
    pub leaf: &'a Leaf<'a>,
    pub starts: &'a HashMap<WireId, bool>,
    /// Its place in the table of cell names.
    pub number: u32,
    pub one_bit: bool,
}

/// An input of a word-level cell.
#[derive(Clone)]
pub(in crate::netlist) struct WordInput {
    pub wires: Vec<WireId>,
    pub signed: bool,
}

impl WordInput {
    pub fn unsigned(wires: Vec<WireId>) -> WordInput {
        WordInput { wires, signed: false }
    }

    /// What it is extended with.
    pub fn sign(&self) -> WireId {
        self.wires.last().copied().filter(|_| self.signed).unwrap_or(PAD)
    }

    pub fn extended(&self, width: usize) -> Vec<WireId> {
        self.wires.iter().copied().chain(std::iter::repeat(self.sign())).take(width).collect()
    }

    /// The same number without the high bits that only extend it.
    pub fn trimmed(mut self) -> WordInput {
        while let Some(Net::ZERO | PAD) = self.wires.last().copied() {
            self.wires.pop();
            self.signed = false;
        }
        while self.signed && matches!(self.wires[..], [.., a, b] if a == b) {
            self.wires.pop();
        }
        self
    }
}

/// Yosys puts a backslash before a name that starts with a digit.
fn unescaped(pin: &str) -> &str {
    pin.strip_prefix('\\').unwrap_or(pin)
}

impl<'a> Pins<'a> {
    pub fn kind(&self) -> &'a str {
        &self.leaf.cell.kind
    }

    pub fn instance(&self) -> &'a Instance<'a> {
        &self.flat.instances[self.leaf.instance]
    }

    /// The pins that are connected to anything.
    pub fn connected(&self) -> impl Iterator<Item = &'a str> {
        self.leaf.cell.connections.iter().filter(|(_, bits)| !bits.is_empty()).map(|(pin, _)| unescaped(pin))
    }

    pub fn bits(&self, pin: &str) -> Result<&'a [JsonBit]> {
        match self.leaf.cell.connections.iter().find(|(name, _)| unescaped(name) == pin) {
            Some((_, bits)) => Ok(bits),
            None => bail!("it has no pin `{pin}`"),
        }
    }

    /// The bits of a pin that must have this width.
    pub fn sized_bits(&self, pin: &str, width: usize) -> Result<&'a [JsonBit]> {
        let bits = self.bits(pin)?;
        if bits.len() != width {
            bail!("its pin `{pin}` has {}, but should have {width}", counted(bits.len(), "bit"));
        }
        Ok(bits)
    }

    /// Reads bits as inputs, which counts the undefined ones.
    pub fn read(&self, bits: &[JsonBit]) -> Vec<WireId> {
        self.flat.count_undefined(bits);
        bits.iter().map(|&bit| self.flat.root(self.instance().wire(bit))).collect()
    }

    pub fn input(&self, pin: &str) -> Result<Vec<WireId>> {
        Ok(self.read(self.bits(pin)?))
    }

    pub fn sized(&self, pin: &str, width: usize) -> Result<Vec<WireId>> {
        Ok(self.read(self.sized_bits(pin, width)?))
    }

    pub fn bit(&self, pin: &str) -> Result<WireId> {
        Ok(self.sized(pin, 1)?[0])
    }

    /// An input of a library cell. Unconnected, it is a `z`. An unsized constant comes as 32 bits.
    pub fn open_or_sized(&self, pin: &str, width: usize) -> Result<Vec<WireId>> {
        match self.bits(pin) {
            Ok(bits) if bits.len() > width && bits.iter().all(|bit| matches!(bit, JsonBit::Constant(_))) => {
                Ok(self.read(&bits[..width]))
            }
            Ok([_, ..]) => self.sized(pin, width),
            _ => Ok(self.read(&vec![JsonBit::Floating; width])),
        }
    }

    /// The width of `pin`, which must agree with the parameter `PIN_WIDTH`, or else `WIDTH`.
    pub fn width(&self, pin: &str) -> Result<usize> {
        let stated = self.parameter(&format!("{pin}_WIDTH")).or_else(|| self.parameter("WIDTH"));
        match stated {
            Some(width) => Ok(self.sized_bits(pin, width.integer() as usize)?.len()),
            None => Ok(self.bits(pin)?.len()),
        }
    }

    pub(super) fn operand(&self, pin: &str) -> Result<WordInput> {
        Ok(WordInput {
            wires: self.sized(pin, self.width(pin)?)?,
            signed: self.flag(&format!("{pin}_SIGNED")),
        })
    }

    /// A and B, which count as signed only if both are.
    pub(super) fn operands(&self) -> Result<(WordInput, WordInput)> {
        let (a, b) = (self.operand("A")?, self.operand("B")?);
        let signed = a.signed && b.signed;
        Ok((WordInput { signed, ..a }, WordInput { signed, ..b }))
    }

    pub fn polarity(&self, pin: &str) -> bool {
        self.parameter(&format!("{pin}_POLARITY")).is_none_or(JsonValue::is_true)
    }

    pub fn parameter(&self, name: &str) -> Option<&'a JsonValue<'a>> {
        self.leaf.cell.parameters.get(name).filter(|value| value.text() != UNSET)
    }

    pub fn flag(&self, name: &str) -> bool {
        self.parameter(name).is_some_and(JsonValue::is_true)
    }

    /// A parameter that must be there and hold bits.
    pub fn value(&self, name: &str) -> Result<&'a JsonValue<'a>> {
        match self.parameter(name) {
            Some(value) if value.is_bits() => Ok(value),
            Some(value) => bail!("its parameter `{name}` is `{}`, which is not a number", value.text()),
            None => bail!("it has no parameter `{name}`"),
        }
    }

    pub fn count(&self, name: &str) -> Result<usize> {
        match usize::try_from(self.value(name)?.integer()) {
            Ok(count) => Ok(count),
            Err(_) => bail!("its parameter `{name}` is negative"),
        }
    }

    /// Bits of a parameter as literals.
    pub fn constant(&self, name: &str, range: std::ops::Range<usize>) -> Result<Vec<WireId>> {
        let value = self.value(name)?;
        let bits: Vec<JsonBit> =
            range.map(|index| value.bit(index).map_or(JsonBit::Unknown, JsonBit::Constant)).collect();
        Ok(self.read(&bits))
    }

    /// The wires on an output pin; `None` for a bit that is left open.
    pub fn targets(&self, pin: &str) -> Vec<Option<WireId>> {
        let target = |&bit: &JsonBit| {
            matches!(bit, JsonBit::Net(_)).then(|| self.flat.root(self.instance().wire(bit)))
        };
        self.bits(pin).unwrap_or(&[]).iter().map(target).collect()
    }

    /// The `init` value on each bit of an output pin.
    pub fn start_values(&self, pin: &str) -> Vec<Option<bool>> {
        self.targets(pin).into_iter().map(|wire| self.starts.get(&wire?).copied()).collect()
    }

    /// Drives an output pin. That of a word-level cell is a word; that of a one-bit cell may be unconnected.
    pub fn drive(&self, circuit: &mut Circuit, pin: &str, values: &[WireId]) -> Result<()> {
        self.drive_with(circuit, pin, values, Circuit::drive)
    }

    /// Drives a bus with `values`, which are 0 unless `enable` is 1.
    pub fn drive_bus(
        &self,
        circuit: &mut Circuit,
        pin: &str,
        values: &[WireId],
        enable: WireId,
    ) -> Result<()> {
        circuit.bus_enables.extend(self.targets(pin).into_iter().flatten().map(|bus| (bus, enable)));
        self.drive_with(circuit, pin, values, Circuit::drive_tristate)
    }

    /// Drives one bit of a library cell's pin, given as its name, the position and its width. With `enable`, the bit
    /// is one driver of a bus, as in [`Pins::drive_bus`].
    pub fn drive_bit(
        &self,
        circuit: &mut Circuit,
        (pin, position, width): (&str, usize, usize),
        value: WireId,
        enable: Option<WireId>,
    ) -> Result<()> {
        let targets = self.targets(pin);
        if !targets.is_empty() {
            self.sized_bits(pin, width)?;
        }
        match (targets.get(position).copied().flatten(), enable) {
            (Some(target), None) => circuit.drive(target, value),
            (Some(target), Some(enable)) => {
                circuit.bus_enables.push((target, enable));
                circuit.drive_tristate(target, value);
            }
            (None, _) => {}
        }
        Ok(())
    }

    fn drive_with(
        &self,
        circuit: &mut Circuit,
        pin: &str,
        values: &[WireId],
        drive: fn(&mut Circuit, WireId, WireId),
    ) -> Result<()> {
        let targets = self.targets(pin);
        if !self.one_bit || !targets.is_empty() {
            self.sized_bits(pin, values.len())?;
        }
        if !self.one_bit {
            circuit.add_word(values);
        }
        for (target, &value) in targets.into_iter().zip(values) {
            target.into_iter().for_each(|target| drive(circuit, target, value));
        }
        Ok(())
    }
}

/// What can go wrong with any cell.
pub(in crate::netlist) fn check_cell(circuit: &Circuit, names: &NameTable) -> Result<()> {
    match circuit.conflict {
        Some(wire) if wire.is_literal() => bail!("it drives a net that is also tied to a constant"),
        Some(wire) => {
            let other = names.describe_cell(circuit.origins[wire.index()]);
            bail!(
                "{} has several drivers; another is {}",
                names.of_wire(wire),
                other.replacen('`', "the `", 1)
            )
        }
        None => check_size(circuit.nodes.len()),
    }
}

pub(in crate::netlist) fn in_cell(error: Error, pins: &Pins, names: &NameTable) -> Error {
    let Leaf { name, cell, .. } = pins.leaf;
    let source = names.cell(pins.number).and_then(|cell| names.source(cell.position));
    let source = source.map_or_else(String::new, |source| format!(" ({source})"));
    error.within(format!("cell `{}{name}` of type `{}`{source}", pins.instance().prefix, cell.kind))
}
