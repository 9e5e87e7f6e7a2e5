//! Turns a model into a standard cell, by writing each output in terms of the inputs and the stored bits.
//!
//! Only what the outputs depend on is looked at. So the gates that serve timing checks, and notifiers, drop out.

use hashbrown::HashMap;
use yosys_netlist_json::PortDirection;

use super::parse::{Definitions, ModelBody, NetDriver};
use super::primitive::PrimitiveFunction;
use crate::base::error::{Error, Result, bail};
use crate::netlist::library::expression::Expression;
use crate::netlist::library::standard::{OutputPin, StandardCell, Storage};
use crate::yosys::{is_supply, supply_level};

/// Bounds on the instances and operands of one cell, and on how deep they lie.
const MAX_SIZE: usize = 10_000;
const MAX_DEPTH: usize = 200;

/// A net of an inner instance has the prefix `"3 "`, since no name in Verilog holds a blank.
#[derive(Clone, PartialEq)]
enum NetSource {
    Input,
    Logic(NetDriver),
    Stored(Box<Storage>),
}

struct Inliner<'a> {
    definitions: &'a Definitions,
    sources: HashMap<String, Result<NetSource>>,
    storage: Vec<Storage>,
    size: usize,
}

pub(super) fn cell(name: &str, definitions: &Definitions) -> Result<StandardCell> {
    let body = definitions[name].body.as_ref().map_err(Error::clone)?;
    let mut inliner = Inliner { definitions, sources: HashMap::new(), storage: Vec::new(), size: 0 };
    inliner.add_body(body, "", 0)?;
    let mut cell = StandardCell { order: body.ports.clone(), ..StandardCell::default() };
    let mut outputs = Vec::new();
    for port in &body.ports {
        match body.directions[port] {
            PortDirection::Output => outputs.push(port),
            _ if is_supply(port) => {
                cell.other_pins.push(port.clone());
                let level = Expression::Constant(supply_level(port) == Some(true));
                inliner.sources.insert(port.clone(), Ok(NetSource::Logic(level.into())));
            }
            PortDirection::Input => {
                cell.inputs.push(port.clone());
                inliner.drive(port.clone(), Ok(NetSource::Input));
            }
            PortDirection::InOut => bail!("its pin `{port}` is bidirectional"),
        }
    }
    for pin in outputs {
        let NetDriver { value, released } = inliner.driver(pin, 0)?;
        cell.outputs.push(OutputPin { pin: pin.clone(), function: value, released });
    }
    cell.storage = inliner.storage;
    cell.check_names().map(|()| cell)
}

fn with_prefix(prefix: &str, expression: &mut Expression) {
    expression.for_each_name(&mut |name| name.insert_str(0, prefix));
}

impl Inliner<'_> {
    fn grow(&mut self, size: usize, depth: usize) -> Result<()> {
        self.size += size;
        if self.size > MAX_SIZE || depth > MAX_DEPTH {
            bail!("it holds a loop of gates, or is too large for a library cell");
        }
        Ok(())
    }

    fn drive(&mut self, net: String, source: Result<NetSource>) {
        let source = match self.sources.get(&net) {
            Some(other) if other.as_ref().ok() != source.as_ref().ok() => {
                Err(Error::new(format!("its net `{}` has several drivers", own_name(&net))))
            }
            _ => source,
        };
        self.sources.insert(net, source);
    }

    fn add_logic(&mut self, net: String, prefix: &str, mut driver: NetDriver) {
        [&mut driver.value]
            .into_iter()
            .chain(&mut driver.released)
            .for_each(|part| with_prefix(prefix, part));
        self.drive(net, Ok(NetSource::Logic(driver)));
    }

    fn add_body(&mut self, body: &ModelBody, prefix: &str, depth: usize) -> Result<()> {
        self.grow(1 + body.drivers.len(), depth)?;
        let own = |net: &str| format!("{prefix}{net}");
        match &body.table {
            Some(PrimitiveFunction::Gate(function)) => {
                self.add_logic(own(&body.ports[0]), prefix, function.clone().into())
            }
            Some(PrimitiveFunction::Storage(storage)) => {
                let mut storage = storage.clone();
                storage.expressions().for_each(|expression| with_prefix(prefix, expression));
                self.drive(own(&body.ports[0]), Ok(NetSource::Stored(storage)));
            }
            None => {}
        }
        for (net, driver) in &body.drivers {
            match driver {
                Ok(driver) => self.add_logic(own(net), prefix, driver.clone()),
                Err(error) => self.drive(own(net), Err(error.clone())),
            }
        }
        for instance in &body.instances {
            let Some(definition) = self.definitions.get(&instance.kind) else {
                bail!("it uses `{}`, which no file of the library defines", instance.kind)
            };
            let inner = format!("{} ", self.size);
            let child = match &definition.body {
                Ok(child) => child,
                Err(error) => {
                    let error = error.clone().within(format!("`{}` ({})", instance.kind, definition.place));
                    // A primitive's only output comes first. It may serve just the timing checks.
                    match instance.connections.first() {
                        Some((None, Some(Expression::Name(net)))) if definition.is_primitive => {
                            self.drive(own(net), Err(error));
                            continue;
                        }
                        _ => return Err(error),
                    }
                }
            };
            for (position, (port, outer)) in instance.connections.iter().enumerate() {
                let port = port.as_ref().or(child.ports.get(position));
                match (port.and_then(|port| child.directions.get_key_value(port)), outer) {
                    (None, _) => bail!("its connections do not fit the ports of `{}`", instance.kind),
                    (_, None) => {}
                    (Some((port, PortDirection::Output)), Some(Expression::Name(net))) => {
                        self.add_logic(own(net), &inner, Expression::name(port).into());
                    }
                    (Some((port, direction)), Some(outer))
                        if *direction == PortDirection::Input || is_supply(port) =>
                    {
                        self.add_logic(format!("{inner}{port}"), prefix, outer.clone().into());
                    }
                    (Some((port, _)), _) => {
                        bail!("the port `{port}` of `{}` is bidirectional or drives no net", instance.kind)
                    }
                }
            }
            self.add_body(child, &inner, depth + 1)?;
        }
        Ok(())
    }

    /// What drives `net`, in terms of inputs and stored bits.
    fn driver(&mut self, net: &str, depth: usize) -> Result<NetDriver> {
        self.grow(1, depth)?;
        let Some(source) = self.sources.get(net) else { bail!("nothing drives its net `{}`", own_name(net)) };
        match source.clone()? {
            NetSource::Input => Ok(Expression::name(net).into()),
            NetSource::Logic(NetDriver { value: Expression::Name(other), released: None }) => {
                self.driver(&other, depth + 1)
            }
            NetSource::Logic(mut driver) => {
                for part in [&mut driver.value].into_iter().chain(&mut driver.released) {
                    self.substitute(part, depth)?;
                }
                Ok(driver)
            }
            NetSource::Stored(mut storage) => {
                // From now on the state is a name like an input's, also for its own next value.
                storage.names[0] = format!("{net} state");
                let state = Expression::name(&storage.names[0]);
                self.sources.insert(storage.names[0].clone(), Ok(NetSource::Input));
                self.sources.insert(net.to_owned(), Ok(NetSource::Logic(state.clone().into())));
                storage.expressions().try_for_each(|expression| self.substitute(expression, depth))?;
                self.storage.push(*storage);
                Ok(state.into())
            }
        }
    }

    fn substitute(&mut self, expression: &mut Expression, depth: usize) -> Result<()> {
        match expression {
            Expression::Constant(_) => {}
            Expression::Name(net) => match self.driver(net, depth + 1)? {
                NetDriver { value, released: None } => *expression = value,
                _ => bail!("its net `{}` can float, and feeds a gate", own_name(net)),
            },
            Expression::Not(inner) => {
                self.substitute(inner, depth + 1)?;
                // A pin behind two inverters is the pin, so that a reset or a clock keeps its plain polarity.
                *expression = match &**inner {
                    Expression::Not(twice) => (**twice).clone(),
                    _ => return Ok(()),
                };
            }
            Expression::Chain(_, operands) => {
                operands.iter_mut().try_for_each(|operand| self.substitute(operand, depth + 1))?;
            }
        }
        Ok(())
    }
}

fn own_name(net: &str) -> &str {
    net.rsplit(' ').next().unwrap_or(net)
}
