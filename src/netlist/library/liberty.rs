//! Reads the functions of the cells in a Liberty file.

use super::expression::Expression;
use super::standard::{CellTable, OutputPin, StandardCell, Storage};
use super::syntax::{self, LibertyGroup};
use crate::base::error::{Error, Result, bail};
use crate::netlist::gate::Gate;

const EXPRESSIONS: [&str; 9] = [
    "function",
    "state_function",
    "three_state",
    "clocked_on",
    "next_state",
    "clear",
    "preset",
    "enable",
    "data_in",
];

pub(super) fn cells(text: &str) -> Result<CellTable> {
    let file = syntax::parse(text)?;
    let mut cells = CellTable::new();
    for cell in file.children("library").flat_map(|library| library.children("cell")) {
        let [name] = cell.arguments[..] else { bail!("line {}: a cell needs one name", cell.line) };
        for group in &cell.groups {
            for attribute in EXPRESSIONS {
                expression(group, attribute).map_err(|error| error.within(format!("cell `{name}`")))?;
            }
        }
        let context = format!("line {}: cell `{name}`", cell.line);
        cells.insert(name.to_owned(), CellReader::new(cell).cell().map_err(|error| error.within(context)));
    }
    if cells.is_empty() {
        bail!("no `cell` in a `library` group: this is not a Liberty file");
    }
    Ok(cells)
}

fn expression(group: &LibertyGroup, name: &str) -> Result<Option<Expression>> {
    let Some(attribute) = group.attribute(name) else { return Ok(None) };
    let context = || format!("line {}: cannot read the {name} \"{}\"", attribute.line, attribute.value);
    Expression::parse(attribute.value).map(Some).map_err(|error| error.within(context()))
}

/// A pin's attributes may stand on its bundle.
struct LibertyPin<'a> {
    name: &'a str,
    groups: Vec<&'a LibertyGroup<'a>>,
    /// Its place in its bundle.
    lane: usize,
}

impl<'a> LibertyPin<'a> {
    fn holder(&self, attribute: &str) -> Option<&'a LibertyGroup<'a>> {
        self.groups.iter().copied().find(|group| group.attribute(attribute).is_some())
    }

    fn value(&self, attribute: &str) -> Option<&'a str> {
        self.holder(attribute)?.value(attribute)
    }
}

struct CellReader<'a> {
    cell: &'a LibertyGroup<'a>,
    pins: Vec<LibertyPin<'a>>,
}

impl<'a> CellReader<'a> {
    fn new(cell: &'a LibertyGroup<'a>) -> CellReader<'a> {
        let mut pins = Vec::new();
        for pin in cell.children("pin") {
            pins.extend(pin.arguments.iter().map(|name| LibertyPin { name, groups: vec![pin], lane: 0 }));
        }
        for bundle in cell.children("bundle") {
            for (lane, name) in members(bundle).enumerate() {
                let own = bundle.children("pin").filter(|pin| pin.arguments.contains(&name));
                pins.push(LibertyPin { name, groups: own.chain([bundle]).collect(), lane });
            }
        }
        CellReader { cell, pins }
    }

    fn cell(&self) -> Result<StandardCell> {
        if self.cell.children("bus").next().is_some() {
            bail!("cells with `bus` pins are not supported");
        }
        let power = self.cell.children("pg_pin").flat_map(|pin| &pin.arguments);
        let other_pins = power.map(|&name| name.to_owned()).collect();
        let mut cell =
            StandardCell { inputs: Vec::new(), other_pins, storage: self.storage()?, outputs: Vec::new() };
        let mut without_function = Vec::new();
        for pin in &self.pins {
            let read =
                |name| pin.holder(name).map_or(Ok(None), |group| self.expression(group, name, pin.lane));
            let function = read("function")?.or(read("state_function")?);
            match (pin.value("direction"), function.or(pin.value("internal_node").map(Expression::name))) {
                (Some("input"), _) => cell.inputs.push(pin.name.to_owned()),
                (Some("output" | "inout"), Some(function)) => {
                    cell.outputs.push(OutputPin {
                        pin: pin.name.to_owned(),
                        function,
                        released: read("three_state")?,
                    });
                }
                (Some("output"), None) => without_function.push(pin.name),
                _ => cell.other_pins.push(pin.name.to_owned()),
            }
        }
        let understood = match without_function.first() {
            Some(pin) => Err(Error::new(format!("its output `{pin}` has no function"))),
            None => check_names(&mut cell),
        };
        match (understood, self.cell.value("clock_gating_integrated_cell")) {
            (Ok(()), _) => Ok(cell),
            (Err(error), None) => Err(error),
            (Err(_), Some(style)) => self.clock_gate(cell, style),
        }
    }

    /// An expression for one bit of a multi-bit cell, with internal pins replaced by their states.
    fn expression(&self, group: &LibertyGroup, attribute: &str, lane: usize) -> Result<Option<Expression>> {
        let Some(mut expression) = expression(group, attribute)? else { return Ok(None) };
        expression.for_each_name(&mut |name| {
            let is_named =
                |group: &&LibertyGroup| group.arguments.iter().take(2).any(|argument| argument == name);
            let is_internal =
                |pin: &&LibertyPin| pin.name == name && pin.value("direction") == Some("internal");
            if let Some(member) =
                self.cell.children("bundle").find(is_named).and_then(|bundle| members(bundle).nth(lane))
            {
                *name = member.to_owned();
            } else if self.cell.children("ff_bank").any(|bank| is_named(&bank)) {
                *name = format!("{name} {lane}");
            } else if let Some(node) =
                self.pins.iter().find(is_internal).and_then(|pin| pin.value("internal_node"))
            {
                *name = node.to_owned();
            }
        });
        Ok(Some(expression))
    }

    fn storage(&self) -> Result<Vec<Storage>> {
        let mut storage = Vec::new();
        for group in &self.cell.groups {
            match (group.kind, &group.arguments[..]) {
                ("ff" | "latch", [state, rest @ ..]) => {
                    storage.push(self.element(
                        group,
                        [state, rest.first().unwrap_or(&"")].map(|&name| name.to_owned()),
                        0,
                    )?);
                }
                ("ff_bank", [state, inverse, lanes]) => {
                    for lane in 0..lanes.parse().map_or(0, |lanes: usize| lanes.min(self.pins.len())) {
                        storage.push(self.element(
                            group,
                            [state, inverse].map(|name| format!("{name} {lane}")),
                            lane,
                        )?);
                    }
                }
                _ => {}
            }
        }
        if storage.is_empty() {
            storage.extend(self.cell.children("statetable").filter_map(latch_from_table));
        }
        Ok(storage)
    }

    fn element(&self, group: &LibertyGroup, names: [String; 2], lane: usize) -> Result<Storage> {
        let is_latch = group.kind == "latch";
        let read = |attribute| self.expression(group, attribute, lane);
        let needed = |attribute| {
            read(attribute)?.ok_or_else(|| Error::new(format!("its `{}` has no `{attribute}`", group.kind)))
        };
        let (clear, preset) = (read("clear")?, read("preset")?);
        if is_latch && (clear.is_some() || preset.is_some()) {
            bail!("it is a latch with a set or reset, and a latch is supported only in a clock gate");
        }
        if group.attribute("clocked_on_also").or(group.attribute("enable_also")).is_some() {
            bail!("it has two clocks");
        }
        let state_under_both = group.value("clear_preset_var1") == Some("H");
        let inverse_under_both =
            group.value("clear_preset_var2").map_or(!state_under_both, |level| level == "H");
        Ok(Storage {
            names,
            is_latch,
            clock: needed(if is_latch { "enable" } else { "clocked_on" })?,
            data: needed(if is_latch { "data_in" } else { "next_state" })?,
            clear,
            preset,
            under_both: [state_under_both, inverse_under_both],
        })
    }

    /// A clock gate that only its style and the roles of its pins describe.
    fn clock_gate(&self, cell: StandardCell, style: &str) -> Result<StandardCell> {
        let pin = |role: &str| {
            self.pins.iter().find(|pin| pin.value(&format!("clock_gate_{role}_pin")) == Some("true"))
        };
        let input = |role| pin(role).map(|pin| Expression::name(pin.name));
        let (Some(clock), Some(enable), Some(output), true) =
            (input("clock"), input("enable"), pin("out"), style.starts_with("latch_"))
        else {
            bail!("its clock gate of the style `{style}` has no function, or its pins have no roles")
        };
        let or_test = |wire, here: bool| {
            Expression::Chain(Gate::Or, [wire].into_iter().chain(input("test").filter(|_| here)).collect())
        };
        let (rising, test_after_latch) = (style.contains("posedge"), style.contains("postcontrol"));
        let open = or_test(Expression::name(" state"), test_after_latch).inverted_if(!rising);
        let function =
            Expression::Chain(if rising { Gate::And } else { Gate::Or }, vec![clock.clone(), open]);
        let mut cell = StandardCell {
            storage: vec![plain_latch(
                " state",
                clock.inverted_if(rising),
                or_test(enable, !test_after_latch),
            )],
            outputs: vec![OutputPin { pin: output.name.to_owned(), function, released: None }],
            ..cell
        };
        check_names(&mut cell).map(|()| cell)
    }
}

fn members<'a>(bundle: &'a LibertyGroup<'a>) -> impl Iterator<Item = &'a str> {
    bundle.children("members").flat_map(|members| members.arguments.iter().copied())
}

fn plain_latch(name: &str, enable: Expression, data: Expression) -> Storage {
    let names = [name.to_owned(), String::new()];
    Storage {
        names,
        is_latch: true,
        clock: enable,
        data,
        clear: None,
        preset: None,
        under_both: [false, true],
    }
}

/// A state table of one node that holds at one level of one input and else follows the other inputs.
/// Libraries describe their clock gates so.
fn latch_from_table(table: &LibertyGroup) -> Option<Storage> {
    let [inputs, node] = table.arguments[..] else { return None };
    let inputs: Vec<&str> = inputs.split_whitespace().collect();
    let (mut holds, mut sets) = (Vec::new(), Vec::new());
    let text = table.value("table")?.replace('\\', " ");
    for row in text.split(',').filter(|row| !row.trim().is_empty()) {
        let [levels, "-", next] = row.split(':').map(str::trim).collect::<Vec<_>>()[..] else { return None };
        let levels: Vec<&str> = levels.split_whitespace().collect();
        if levels.len() != inputs.len() || levels.iter().any(|level| !["L", "H", "-"].contains(level)) {
            return None;
        }
        let tests = inputs.iter().zip(levels).filter(|(_, level)| *level != "-");
        let tests: Vec<(&str, bool)> = tests.map(|(&input, level)| (input, level == "H")).collect();
        match next {
            "N" => holds.push(tests),
            "H" => sets.push(tests),
            "L" => {}
            _ => return None,
        }
    }
    let [hold] = &holds[..] else { return None };
    let [(clock, holds_high)] = hold[..] else { return None };
    let product = |tests: &Vec<(&str, bool)>| {
        let factors = tests
            .iter()
            .filter(|test| test.0 != clock)
            .map(|&(input, high)| Expression::name(input).inverted_if(!high));
        Expression::Chain(Gate::And, factors.chain([Expression::Constant(true)]).collect())
    };
    let data = Expression::Chain(Gate::Or, sets.iter().map(product).collect());
    Some(plain_latch(node.trim(), Expression::name(clock).inverted_if(holds_high), data))
}

/// Every name must be an input, a state or an earlier output, in the order in which the cell is built.
fn check_names(cell: &mut StandardCell) -> Result<()> {
    let mut known = cell.inputs.clone();
    let mut unknown = None;
    let mut check = |known: &[String], expression: &mut Expression| {
        expression.for_each_name(&mut |name| {
            unknown = unknown.take().or((!known.contains(name)).then(|| name.clone()))
        });
    };
    for storage in &mut cell.storage {
        [&mut storage.clock]
            .into_iter()
            .chain(&mut storage.clear)
            .chain(&mut storage.preset)
            .for_each(|control| check(&known, control));
        if storage.is_latch {
            check(&known, &mut storage.data);
        }
        known.extend(storage.names.clone());
        check(&known, &mut storage.data);
    }
    for output in &mut cell.outputs {
        [&mut output.function]
            .into_iter()
            .chain(&mut output.released)
            .for_each(|function| check(&known, function));
        known.push(output.pin.clone());
    }
    match unknown {
        Some(name) => bail!(
            "its function uses `{name}`, which is no input and no flip-flop or latch that aleak can read"
        ),
        None => Ok(()),
    }
}
