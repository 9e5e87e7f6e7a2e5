//! A standard cell's function, and its lowering. Only its outputs and what its flip-flop stores are probed.

use hashbrown::HashMap;

use super::declare::{Interface, check_pins};
use super::expression::Expression;
use crate::base::error::Result;
use crate::netlist::cells::{FlipFlop, Pins, latch};
use crate::netlist::circuit::{Circuit, ControlPin, WireId};
use crate::netlist::gate::Net;

/// By name. A cell that cannot be modelled is an error only for a design that uses it.
pub(super) type CellTable = HashMap<String, Result<StandardCell>>;

pub(super) struct StandardCell {
    pub inputs: Vec<String>,
    /// Power and internal pins.
    pub other_pins: Vec<String>,
    /// Several for a multi-bit flip-flop.
    pub storage: Vec<Storage>,
    pub outputs: Vec<OutputPin>,
}

pub(super) struct OutputPin {
    pub pin: String,
    pub function: Expression,
    /// Where this is 1, the pin drives nothing.
    pub released: Option<Expression>,
}

pub(super) struct Storage {
    /// The names of the state and of its inverse in the cell's expressions.
    pub names: [String; 2],
    pub is_latch: bool,
    /// A flip-flop's clock or a latch's enable.
    pub clock: Expression,
    pub data: Expression,
    pub clear: Option<Expression>,
    pub preset: Option<Expression>,
    /// The state and its inverse while both `clear` and `preset` are 1.
    pub under_both: [bool; 2],
}

/// The wires that names stand for, and whether inverted. An inverter is built only where it is used.
#[derive(Default, Clone)]
struct Scope<'a>(Vec<(&'a str, WireId, bool)>);

impl Scope<'_> {
    fn build(&self, circuit: &mut Circuit, expression: &Expression) -> WireId {
        let wire_of = |circuit: &mut Circuit, name: &str| {
            let found = self.0.iter().rfind(|entry| entry.0 == name);
            let &(_, wire, inverted) = found.expect("a cell's names are checked when the library is read");
            if inverted { circuit.not(wire) } else { wire }
        };
        circuit.opaque(|circuit| expression.build(circuit, &wire_of))
    }

    fn control(&self, circuit: &mut Circuit, expression: &Expression) -> ControlPin {
        match expression {
            Expression::Not(inner) => ControlPin { wire: self.build(circuit, inner), positive: false },
            _ => ControlPin::high(self.build(circuit, expression)),
        }
    }
}

impl StandardCell {
    pub fn interface(&self) -> Interface<'_> {
        Interface {
            inputs: self.inputs.iter().map(|pin| (pin.as_str(), 1)).collect(),
            outputs: self.outputs.iter().map(|output| (output.pin.as_str(), 1)).collect(),
            optional: self.other_pins.iter().map(String::as_str).collect(),
            parameters: Vec::new(),
        }
    }

    pub fn lower(&self, pins: &Pins, circuit: &mut Circuit) -> Result<()> {
        let outputs = self.outputs.iter().map(|output| &output.pin);
        check_pins(pins, self.inputs.iter().chain(&self.other_pins).chain(outputs).map(String::as_str))?;
        let mut scope = Scope::default();
        for pin in &self.inputs {
            scope.0.push((pin, pins.open_or_bit(pin)?, false));
        }
        for storage in &self.storage {
            storage.build(circuit, &mut scope, self.start_value(storage, pins));
        }
        for output in &self.outputs {
            let value = scope.build(circuit, &output.function);
            scope.0.push((&output.pin, value, false));
            match &output.released {
                None => pins.drive(circuit, &output.pin, &[value])?,
                Some(released) => {
                    let probing = std::mem::replace(&mut circuit.probing, false);
                    let enable = scope.build(circuit, &released.clone().inverted_if(true));
                    circuit.probing = probing;
                    let driven = circuit.and(value, enable);
                    pins.drive_bus(circuit, &output.pin, &[driven], enable)?;
                }
            }
        }
        Ok(())
    }

    /// From the `init` attribute of a net on Q or QN.
    fn start_value(&self, storage: &Storage, pins: &Pins) -> Option<bool> {
        let from_output = |output: &OutputPin| {
            let Expression::Name(name) = &output.function else { return None };
            let inverted = storage.names.iter().position(|own| own == name)? == 1;
            Some((*pins.start_values(&output.pin).first()?)? != inverted)
        };
        self.outputs.iter().find_map(from_output)
    }
}

impl Storage {
    fn build<'a>(&'a self, circuit: &mut Circuit, scope: &mut Scope<'a>, start: Option<bool>) {
        let with_state = |scope: &mut Scope<'a>, state| {
            scope.0.extend([(self.names[0].as_str(), state, false), (self.names[1].as_str(), state, true)]);
        };
        let clock = scope.control(circuit, &self.clock);
        if self.is_latch {
            let data = scope.build(circuit, &self.data);
            return with_state(scope, latch(circuit, clock, data));
        }
        let forces = [(&self.preset, Net::ONE), (&self.clear, Net::ZERO)].into_iter();
        let mut asynchronous: Vec<(ControlPin, WireId)> = forces
            .filter_map(|(condition, value)| Some((scope.control(circuit, condition.as_ref()?), value)))
            .collect();
        if self.under_both[0] {
            asynchronous.reverse();
        }
        let flop = FlipFlop { clock: Some(clock), start, synchronous: Vec::new(), asynchronous };
        let state = flop.build(circuit, |circuit, state| {
            with_state(scope, state);
            scope.build(circuit, &self.data)
        });
        // Under both, the weaker control may still force the inverse output.
        if let [(weaker, _), _] = flop.asynchronous[..]
            && self.under_both[0] == self.under_both[1]
        {
            let inverse = circuit.opaque(|circuit| {
                let inverse = circuit.not(state);
                circuit.choose(weaker, inverse, Net::literal(self.under_both[1]))
            });
            scope.0.push((&self.names[1], inverse, false));
        }
    }
}
