//! What all FPGA primitives share: a short notation for their pins, and the reading of pins and parameters.

use hashbrown::HashMap;

use crate::base::error::Result;
use crate::netlist::cells::Pins;
use crate::netlist::circuit::{Circuit, ControlPin, WireId};
use crate::netlist::gate::Net;
use crate::netlist::library::declare::{Interface, PinRole, check_pins};
use crate::netlist::names::NameTable;

pub(in crate::netlist::library) type PrimitiveTable = HashMap<String, FpgaPrimitive>;

type LogicLowering = fn(&FpgaCell, &mut Circuit) -> Result<()>;
type MemoryLowering = fn(&FpgaCell, &mut Circuit, &mut NameTable) -> Result<()>;

enum PrimitiveLowering {
    Logic(LogicLowering),
    Memory(MemoryLowering),
}

pub(in crate::netlist::library) struct FpgaPrimitive {
    pub interface: Interface,
    lowering: PrimitiveLowering,
}

/// `notation` is `inputs > outputs; parameters`. `A:5` has five bits, `E=1` is 1 if it is left out, `P=pad` is
/// bidirectional, and `C~` has the parameter `IS_C_INVERTED`.
fn interface(notation: &str) -> Interface {
    let (pins, parameters) = notation.split_once(';').unwrap_or((notation, ""));
    let mut interface = Interface::default();
    interface.parameters.extend(parameters.split_whitespace().map(str::to_owned));
    for (list, role) in pins.split('>').zip([PinRole::Input, PinRole::Output]) {
        for pin in list.split_whitespace() {
            let (pin, role) = match pin.split_once('=') {
                Some((pin, "pad")) => (pin, PinRole::Pad),
                Some((pin, level)) => (pin, PinRole::Optional(level == "1")),
                None => (pin, role),
            };
            let (name, width) = pin.split_once(':').unwrap_or((pin, "1"));
            interface.parameters.extend(name.strip_suffix('~').map(|name| format!("IS_{name}_INVERTED")));
            interface.add(name.trim_end_matches('~'), width.parse().expect("a built-in width"), role);
        }
    }
    interface
}

pub(super) fn logic(name: &str, notation: &str, lowering: LogicLowering) -> (String, FpgaPrimitive) {
    (
        name.to_owned(),
        FpgaPrimitive { interface: interface(notation), lowering: PrimitiveLowering::Logic(lowering) },
    )
}

pub(super) fn memory(name: &str, notation: &str, lowering: MemoryLowering) -> (String, FpgaPrimitive) {
    (
        name.to_owned(),
        FpgaPrimitive { interface: interface(notation), lowering: PrimitiveLowering::Memory(lowering) },
    )
}

/// `A0 A1 A2`.
pub(super) fn numbered(stem: &str, count: usize) -> String {
    (0..count).map(|index| format!("{stem}{index} ")).collect()
}

impl FpgaPrimitive {
    pub fn is_memory(&self) -> bool {
        matches!(self.lowering, PrimitiveLowering::Memory(_))
    }

    pub fn lower(&self, pins: &Pins, circuit: &mut Circuit, names: &mut NameTable) -> Result<()> {
        check_pins(pins, self.interface.pins.iter().map(|pin| pin.name.as_str()))?;
        let cell = FpgaCell { pins, interface: &self.interface };
        match self.lowering {
            PrimitiveLowering::Logic(lower) => lower(&cell, circuit),
            PrimitiveLowering::Memory(lower) => lower(&cell, circuit, names),
        }
    }
}

/// An instance of a primitive.
pub(super) struct FpgaCell<'a> {
    pub pins: &'a Pins<'a>,
    interface: &'a Interface,
}

impl FpgaCell<'_> {
    /// 0 if the primitive lacks the pin.
    pub fn width(&self, pin: &str) -> usize {
        self.interface.pin(pin).map_or(0, |pin| pin.width)
    }

    pub fn has(&self, pin: &str) -> bool {
        self.width(pin) > 0
    }

    /// The pin `name`, or else the pins `name0`, `name1` and so on.
    pub fn input(&self, name: &str) -> Result<Vec<WireId>> {
        let Some(pin) = self.interface.pin(name) else {
            let pins = (0..).map(|index| format!("{name}{index}")).take_while(|pin| self.has(pin));
            return pins.map(|pin| self.bit(&pin)).collect();
        };
        match pin.role {
            PinRole::Optional(level) if self.pins.targets(name).is_empty() => {
                Ok(vec![Net::literal(level); pin.width])
            }
            _ => self.pins.open_or_sized(name, pin.width),
        }
    }

    pub fn bit(&self, pin: &str) -> Result<WireId> {
        Ok(self.input(pin)?[0])
    }

    pub fn control(&self, pin: &str) -> Result<ControlPin> {
        Ok(ControlPin { wire: self.bit(pin)?, positive: !self.pins.flag(&format!("IS_{pin}_INVERTED")) })
    }

    /// A pin behind its optional inverter.
    pub fn level(&self, circuit: &mut Circuit, pin: &str) -> Result<WireId> {
        let control = self.control(pin)?;
        Ok(if control.positive { control.wire } else { circuit.not(control.wire) })
    }

    /// The low bits of a parameter that is 0 by default. `None` is x.
    pub fn bits(&self, parameter: &str, width: usize) -> Result<Vec<Option<bool>>> {
        let value = self.pins.parameter(parameter).map(|_| self.pins.value(parameter)).transpose()?;
        Ok((0..width).map(|index| value.map_or(Some(false), |value| value.bit(index))).collect())
    }

    /// The same as literals.
    pub fn table(&self, parameter: &str, width: usize) -> Result<Vec<WireId>> {
        match self.pins.parameter(parameter) {
            Some(_) => self.pins.constant(parameter, 0..width),
            None => Ok(vec![Net::ZERO; width]),
        }
    }

    pub fn number(&self, parameter: &str, default: usize) -> Result<usize> {
        self.pins.parameter(parameter).map_or(Ok(default), |_| self.pins.count(parameter))
    }

    /// A string, in upper case.
    pub fn word(&self, parameter: &str, default: &str) -> String {
        self.pins.parameter(parameter).map_or(default, |value| value.text()).trim().to_uppercase()
    }

    /// Drives the low bits of an output, and leaves the others without a driver.
    pub fn drive(&self, circuit: &mut Circuit, pin: &str, values: &[WireId]) -> Result<()> {
        let mut bits = values.iter().enumerate();
        bits.try_for_each(|(position, &value)| {
            self.pins.drive_bit(circuit, (pin, position, self.width(pin)), value, None)
        })
    }

    /// Lowers a cell with one output, whose inner gates are not probed.
    pub fn gate<const N: usize>(
        &self,
        circuit: &mut Circuit,
        inputs: [&str; N],
        output: &str,
        function: fn(&mut Circuit, [WireId; N]) -> WireId,
    ) -> Result<()> {
        let mut wires = [Net::ZERO; N];
        for (wire, pin) in wires.iter_mut().zip(inputs) {
            *wire = self.bit(pin)?;
        }
        let value = circuit.opaque(|circuit| function(circuit, wires));
        self.drive(circuit, output, &[value])
    }
}
