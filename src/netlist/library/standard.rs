//! A standard cell's function, and its lowering. Only its outputs and what its flip-flop stores are probed.

use hashbrown::HashMap;

use super::declare::{Interface, PinRole, check_pins};
use super::expression::Expression;
use crate::base::error::{Result, bail};
use crate::netlist::cells::{FlipFlop, Pins};
use crate::netlist::circuit::{Circuit, ControlPin, WireId};
use crate::netlist::gate::Net;

/// By name. A cell that cannot be modelled is an error only for a design that uses it.
pub(super) type CellTable = HashMap<String, Result<StandardCell>>;

#[derive(Default)]
pub(super) struct StandardCell {
    /// Here and in `outputs`, each bit of a bus stands alone.
    pub inputs: Vec<String>,
    /// Power and internal pins.
    pub other_pins: Vec<String>,
    /// Several for a multi-bit flip-flop.
    pub storage: Vec<Storage>,
    pub outputs: Vec<OutputPin>,
    /// Each bus with the names of its bits, lowest first.
    pub buses: Vec<(String, Vec<String>)>,
    /// The ports by position. Liberty gives them no order, and leaves this empty.
    pub order: Vec<String>,
}

#[derive(PartialEq)]
pub(super) struct OutputPin {
    pub pin: String,
    pub function: Expression,
    /// Where this is 1, the pin drives nothing.
    pub released: Option<Expression>,
}

#[derive(Clone, PartialEq)]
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
    pub start: Option<bool>,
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
    /// Whether two definitions of one name agree.
    pub fn is_same_as(&self, other: &StandardCell) -> bool {
        let has_all = |a: &Self, b: &Self| a.outputs.iter().all(|output| b.outputs.contains(output));
        self.storage == other.storage && has_all(self, other) && has_all(other, self)
    }

    /// Every name must be an input, a state or an earlier output, in the order in which the cell is built.
    pub fn check_names(&self) -> Result<()> {
        let check = |known: &[&str], expression: &Expression| match expression
            .uses()
            .iter()
            .find(|(name, _)| !known.contains(name))
        {
            Some((name, _)) => {
                bail!(
                    "its function uses `{name}`, which is no input and no flip-flop or latch that aleak can read"
                )
            }
            None => Ok(()),
        };
        let mut known: Vec<&str> = self.inputs.iter().map(String::as_str).collect();
        for storage in &self.storage {
            let controls = [&storage.clock].into_iter().chain(&storage.clear).chain(&storage.preset);
            controls
                .chain(storage.is_latch.then_some(&storage.data))
                .try_for_each(|control| check(&known, control))?;
            known.extend(storage.names.iter().map(String::as_str));
            check(&known, &storage.data)?;
        }
        for output in &self.outputs {
            [&output.function]
                .into_iter()
                .chain(&output.released)
                .try_for_each(|function| check(&known, function))?;
            known.push(&output.pin);
        }
        Ok(())
    }

    /// The port that holds a pin, the pin's position in it, and its width.
    fn port<'a>(&'a self, pin: &'a str) -> (&'a str, usize, usize) {
        let in_bus = |(bus, bits): &'a (String, Vec<String>)| {
            Some((&**bus, bits.iter().position(|bit| bit == pin)?, bits.len()))
        };
        self.buses.iter().find_map(in_bus).unwrap_or((pin, 0, 1))
    }

    fn pins(&self) -> impl Iterator<Item = (&str, PinRole)> + Clone {
        let inputs = self.inputs.iter().map(|pin| (&**pin, PinRole::Input));
        let outputs = self.outputs.iter().map(|output| (&*output.pin, PinRole::Output));
        inputs.chain(outputs).chain(self.other_pins.iter().map(|pin| (&**pin, PinRole::Optional(false))))
    }

    pub fn interface(&self) -> Interface {
        let mut interface = Interface { is_ordered: !self.order.is_empty(), ..Interface::default() };
        for (pin, role) in self.pins() {
            let (name, _, width) = self.port(pin);
            interface.add(name, width, role);
        }
        interface.pins.sort_by_key(|pin| self.order.iter().position(|name| *name == pin.name));
        interface
    }

    pub fn lower(&self, pins: &Pins, circuit: &mut Circuit) -> Result<()> {
        check_pins(pins, self.pins().map(|(pin, _)| self.port(pin).0))?;
        let mut scope = Scope::default();
        for pin in &self.inputs {
            let (port, position, width) = self.port(pin);
            scope.0.push((pin, pins.open_or_sized(port, width)?[position], false));
        }
        for storage in &self.storage {
            storage.build(circuit, &mut scope, self.start_value(storage, pins).or(storage.start));
        }
        for output in &self.outputs {
            let first = circuit.nodes.len();
            let value = scope.build(circuit, &output.function);
            // A library writes a multiplexer with ANDs and ORs. Its selects are the pins that it uses in both polarities.
            let uses = output.function.uses();
            for &(pin, wire, _) in &scope.0 {
                if uses.contains(&(pin, false)) && uses.contains(&(pin, true)) {
                    circuit.mark_cases(first, wire);
                }
            }
            scope.0.push((&output.pin, value, false));
            let (port, position, width) = self.port(&output.pin);
            match &output.released {
                None => pins.drive_bit(circuit, (port, position, width), value, None)?,
                Some(released) => {
                    let probing = std::mem::replace(&mut circuit.probing, false);
                    let enable = scope.build(circuit, &released.clone().inverted_if(true));
                    circuit.probing = probing;
                    let driven = circuit.and(value, enable);
                    pins.drive_bit(circuit, (port, position, width), driven, Some(enable))?;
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
            let (port, position, _) = self.port(&output.pin);
            Some((*pins.start_values(port).get(position)?)? != inverted)
        };
        self.outputs.iter().find_map(from_output)
    }
}

impl Storage {
    /// A latch with no set, no reset and no inverse output.
    pub fn latch(state: &str, enable: Expression, data: Expression) -> Storage {
        Storage {
            names: [state.to_owned(), String::new()],
            is_latch: true,
            clock: enable,
            data,
            clear: None,
            preset: None,
            under_both: [false, true],
            start: None,
        }
    }

    pub fn expressions(&mut self) -> impl Iterator<Item = &mut Expression> {
        [&mut self.clock, &mut self.data].into_iter().chain(&mut self.clear).chain(&mut self.preset)
    }

    fn build<'a>(&'a self, circuit: &mut Circuit, scope: &mut Scope<'a>, start: Option<bool>) {
        let with_state = |scope: &mut Scope<'a>, state| {
            scope.0.extend([(self.names[0].as_str(), state, false), (self.names[1].as_str(), state, true)]);
        };
        let clock = scope.control(circuit, &self.clock);
        let forces = [(&self.preset, Net::ONE), (&self.clear, Net::ZERO)].into_iter();
        let mut asynchronous: Vec<(ControlPin, WireId)> = forces
            .filter_map(|(condition, value)| Some((scope.control(circuit, condition.as_ref()?), value)))
            .collect();
        if self.under_both[0] {
            asynchronous.reverse();
        }
        let flop = FlipFlop { clock: Some(clock), start, synchronous: Vec::new(), asynchronous };
        let state = if self.is_latch {
            let data = scope.build(circuit, &self.data);
            let state = flop.build_latch(circuit, data);
            with_state(scope, state);
            state
        } else {
            flop.build(circuit, |circuit, state| {
                with_state(scope, state);
                scope.build(circuit, &self.data)
            })
        };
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
