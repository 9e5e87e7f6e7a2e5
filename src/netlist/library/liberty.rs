//! Reads the functions of the cells in a Liberty file.

use super::expression::{Expression, Operator};
use super::liberty_pins::{LibertyPin, PinList};
use super::liberty_table;
use super::standard::{OutputPin, StandardCell, Storage};
use super::syntax::{self, LibertyGroup};
use crate::base::error::{Error, Result, bail};

pub(super) struct LibertyFile {
    pub cells: Vec<(String, Result<StandardCell>)>,
    /// The files that it brings in with `include_file`.
    pub includes: Vec<String>,
    /// Whether it has a `library` group, as only an included file need not.
    pub is_library: bool,
}

/// Fails only on broken syntax. What is wrong with one cell stays with that cell.
pub(super) fn read(text: &str) -> Result<LibertyFile> {
    let root = syntax::parse(text)?;
    let mut file = LibertyFile { cells: Vec::new(), includes: Vec::new(), is_library: false };
    for library in root.children("library").chain([&root]) {
        file.is_library |= library.kind == "library";
        let includes = library.children("include_file").flat_map(|include| &include.arguments);
        file.includes.extend(includes.map(|&name| name.to_owned()));
        let types: Vec<_> = library.children("type").collect();
        for group in library.children("cell").chain(library.children("model")) {
            crate::base::cancel::check()?;
            let [name] = group.arguments[..] else { continue };
            let cell = PinList::new(group, &types).and_then(|pins| CellReader { cell: group, pins }.cell());
            let context = format!("line {}: cell `{name}`", group.line);
            file.cells.push((name.to_owned(), cell.map_err(|error| error.within(context))));
        }
    }
    Ok(file)
}

fn expression(group: &LibertyGroup, name: &str) -> Result<Option<Expression>> {
    let Some(attribute) = group.attribute(name) else { return Ok(None) };
    let context = || format!("line {}: cannot read the {name} \"{}\"", attribute.line, attribute.value);
    Expression::parse(attribute.value).map(Some).map_err(|error| error.within(context()))
}

struct CellReader<'a> {
    cell: &'a LibertyGroup<'a>,
    pins: PinList<'a>,
}

impl<'a> CellReader<'a> {
    fn cell(&self) -> Result<StandardCell> {
        if self
            .cell
            .groups
            .iter()
            .flat_map(|group| group.groups.iter().chain([group]))
            .any(|group| group.kind == "include_file")
        {
            bail!("`include_file` is supported only outside a cell");
        }
        let power = self.cell.children("pg_pin").flat_map(|pin| &pin.arguments);
        let other_pins = power.map(|&name| name.to_owned()).collect();
        let mut cell = StandardCell {
            other_pins,
            storage: self.storage()?,
            buses: self.pins.buses.clone(),
            ..StandardCell::default()
        };
        let mut without_function = Vec::new();
        for pin in &self.pins.all {
            let read =
                |name| pin.holder(name).map_or(Ok(None), |group| self.expression(group, name, pin.lane));
            let function = read("function")?.or(read("state_function")?);
            match (pin.value("direction"), function.or(pin.value("internal_node").map(Expression::name))) {
                (Some("input"), _) => cell.inputs.push(pin.name.clone()),
                (Some("output" | "inout"), Some(function)) => {
                    cell.outputs.push(OutputPin {
                        pin: pin.name.clone(),
                        function,
                        released: read("three_state")?,
                    });
                }
                (Some("output"), None) => without_function.push(&pin.name),
                _ => cell.other_pins.push(pin.name.clone()),
            }
        }
        let understood = match without_function.first() {
            Some(pin) => Err(Error::new(format!("its output `{pin}` has no function"))),
            None => cell.check_names(),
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
                |pin: &&LibertyPin| pin.name == *name && pin.value("direction") == Some("internal");
            if let Some(member) = self.pins.member(name, lane) {
                *name = member.to_owned();
            } else if self
                .cell
                .children("ff_bank")
                .chain(self.cell.children("latch_bank"))
                .any(|bank| is_named(&bank))
            {
                *name = format!("{name} {lane}");
            } else if let Some(node) =
                self.pins.all.iter().find(is_internal).and_then(|pin| pin.value("internal_node"))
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
                ("ff_bank" | "latch_bank", [state, inverse, lanes]) => {
                    for lane in 0..lanes.parse().map_or(0, |lanes: usize| lanes.min(self.pins.all.len())) {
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
            for table in self.cell.children("statetable") {
                if self.pins.all.iter().any(|pin| pin.value("input_map").is_some()) {
                    bail!("a `statetable` with an `input_map` is not supported");
                }
                let read = liberty_table::storage(table);
                // A clock gate can do without its table.
                if read.is_ok() || self.cell.value("clock_gating_integrated_cell").is_none() {
                    storage.extend(read?);
                }
            }
        }
        Ok(storage)
    }

    fn element(&self, group: &LibertyGroup, names: [String; 2], lane: usize) -> Result<Storage> {
        let is_latch = group.kind.starts_with("latch");
        let read = |attribute| self.expression(group, attribute, lane);
        let needed = |attribute| {
            read(attribute)?.ok_or_else(|| Error::new(format!("its `{}` has no `{attribute}`", group.kind)))
        };
        let (clear, preset) = (read("clear")?, read("preset")?);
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
            start: None,
        })
    }

    /// A clock gate that only its style and the roles of its pins describe.
    fn clock_gate(&self, cell: StandardCell, style: &str) -> Result<StandardCell> {
        let pin = |role: &str| {
            self.pins.all.iter().find(|pin| pin.value(&format!("clock_gate_{role}_pin")) == Some("true"))
        };
        let input = |role| pin(role).map(|pin| Expression::name(&pin.name));
        let (Some(clock), Some(enable), Some(output), true) =
            (input("clock"), input("enable"), pin("out"), style.starts_with("latch_"))
        else {
            bail!("its clock gate of the style `{style}` has no function, or its pins have no roles")
        };
        let or_test = |wire, here: bool| {
            Expression::Chain(
                Operator::Or,
                [wire].into_iter().chain(input("test").filter(|_| here)).collect(),
            )
        };
        let (rising, test_after_latch) = (style.contains("posedge"), style.contains("postcontrol"));
        let open = or_test(Expression::name(" state"), test_after_latch).inverted_if(!rising);
        let function =
            Expression::Chain(if rising { Operator::And } else { Operator::Or }, vec![clock.clone(), open]);
        let cell = StandardCell {
            storage: vec![Storage::latch(
                " state",
                clock.inverted_if(rising),
                or_test(enable, !test_after_latch),
            )],
            outputs: vec![OutputPin { pin: output.name.clone(), function, released: None }],
            ..cell
        };
        cell.check_names().map(|()| cell)
    }
}
