//! Spells each cell of GHDL's netlist as the cell of Yosys that does the same.

use serde_json::{Map, Value, json};

use super::dump::{GhdlInstance, GhdlModule, plain};
use super::dynamic::Expander;
use super::json::{ModuleJson, binary, literal, spelt};
use super::ranges::PortRange;
use super::wires::{CONSTANTS, ModuleWires, SIGNALS, UNKNOWN};
use crate::base::error::{Result, bail};

/// `rename` gives the user's name to the file in a place.
pub(super) fn design(
    modules: &[GhdlModule],
    ranges: &[PortRange],
    rename: &dyn Fn(&str) -> String,
) -> Result<Vec<u8>> {
    let mut written = Map::new();
    for (number, module) in modules.iter().enumerate().filter(|(_, module)| !module.instances.is_empty()) {
        let translator = ModuleTranslator {
            modules,
            module,
            rename,
            wires: ModuleWires::new(module)?,
            json: ModuleJson::default(),
        };
        let mut json = translator.translate(if number == 0 { ranges } else { &[] })?;
        if number == 0 {
            json["attributes"]["top"] = "1".into();
        }
        written.insert(plain(module.name), json);
    }
    Ok(json!({ "creator": "GHDL", "modules": written }).to_string().into_bytes())
}

struct ModuleTranslator<'m> {
    modules: &'m [GhdlModule<'m>],
    module: &'m GhdlModule<'m>,
    rename: &'m dyn Fn(&str) -> String,
    wires: ModuleWires<'m>,
    json: ModuleJson,
}

impl ModuleTranslator<'_> {
    fn translate(mut self, ranges: &[PortRange]) -> Result<Value> {
        let (own, instances) = self.module.instances.split_first().expect("a module with a body");
        let mut cells = Vec::new();
        for instance in instances {
            let is_wiring =
                self.wires.join(instance).map_err(|cause| cause.within(self.place_of(instance)))?;
            cells.extend((!is_wiring).then_some(instance));
        }
        self.wires.shorten();
        let ports = self.ports(own, ranges)?;
        for instance in instances.iter().filter(|instance| ["$signal", "$isignal"].contains(&instance.kind)) {
            self.json.place = self.place_of(instance);
            // A name that ends in a number is GHDL's own.
            let hidden = if instance.name.rsplit('.').next().is_some_and(|last| last.starts_with('%')) {
                "$"
            } else {
                ""
            };
            self.json.name(
                &format!("{hidden}{}", plain(instance.name)),
                &self.wires.output(instance, 0)?,
                None,
            );
        }
        for instance in cells {
            self.json.place = self.place_of(instance);
            self.instance(instance).map_err(|cause| cause.within(&self.json.place))?;
        }
        let attributes = json!({ "src": self.place_of(own) });
        let ModuleJson { cells, names, memories, .. } = self.json;
        Ok(
            json!({ "attributes": attributes, "ports": ports, "cells": cells, "memories": memories, "netnames": names }),
        )
    }

    /// `file:line`.
    fn place_of(&self, instance: &GhdlInstance) -> String {
        let place = if instance.place.is_empty() { self.module.instances[0].place } else { instance.place };
        (self.rename)(place.rsplit_once(':').map_or(place, |(line, _)| line))
    }

    fn ports(&mut self, own: &GhdlInstance, ranges: &[PortRange]) -> Result<Map<String, Value>> {
        let (module, mut ports) = (self.module, Map::new());
        self.json.place = self.place_of(own);
        let inputs = module
            .inputs
            .iter()
            .enumerate()
            .map(|(pin, name)| Ok((name, "input", self.wires.output(own, pin)?)));
        let outputs = module.outputs.iter().enumerate().map(|(pin, name)| {
            if self.wires.driver(own, pin)?.1.kind.ends_with("inout")
                && self.wires.input(own, pin)?.iter().any(|&bit| bit < CONSTANTS.len())
            {
                bail!(
                    "{}: the inout port `{}` is not supported; make it an input or an output",
                    self.json.place,
                    plain(name)
                );
            }
            Ok((name, "output", self.wires.input(own, pin)?))
        });
        for (name, direction, bits) in inputs.chain(outputs).collect::<Result<Vec<_>>>()? {
            let (name, mut port) = (plain(name), json!({ "direction": direction, "bits": spelt(&bits) }));
            self.json.name(&name, &bits, None);
            if let Some(range) = ranges.iter().find(|range| name.eq_ignore_ascii_case(&range.port)) {
                for entry in [&mut port, &mut self.json.names[&name]] {
                    (entry["offset"], entry["upto"]) = (range.lowest.into(), u8::from(range.ascends).into());
                }
            }
            ports.insert(name, port);
        }
        Ok(ports)
    }

    fn instance(&mut self, instance: &GhdlInstance) -> Result<()> {
        match instance.kind {
            kind if !kind.starts_with('$') => self.entity(instance),
            "$dff" | "$idff" | "$adff" | "$iadff" => self.register(instance),
            "$memory" | "$memory_init" | "$mem_multiport" => Ok(()),
            "$mem_rd" | "$mem_rd_sync" | "$mem_wr_sync" => self.memory_port(instance),
            "$dyn_extract" | "$dyn_insert" | "$dyn_insert_en" | "$rol" | "$ror" => {
                Expander { wires: &mut self.wires, json: &mut self.json }.expand(instance)
            }
            kind if SIGNALS.contains(&kind) => self.stored_signal(instance),
            _ => self.logic(instance),
        }
    }

    fn logic(&mut self, instance: &GhdlInstance) -> Result<()> {
        let (name, result) = (&instance.kind[1..], self.wires.output(instance, 0)?);
        let (mut signed, mut inputs) = ([name.starts_with('s') && name != "sub"; 2], Vec::new());
        for pin in 0..instance.inputs.len() {
            inputs.push(match self.wires.whole_operand(instance, pin) {
                Some((bits, is_signed)) => {
                    signed = [signed[0] || is_signed && ["eq", "ne"].contains(&name); 2];
                    bits
                }
                None => self.wires.input(instance, pin)?,
            });
        }
        let (inputs, width) = (Vec::from_iter(inputs.iter().map(Vec::as_slice)), binary(result.len()));
        match (name, &inputs[..]) {
            _ if result.is_empty() => {}
            ("and" | "or" | "xor" | "xnor" | "add" | "sub" | "eq" | "ne", [_, _]) | ("not" | "neg", [_]) => {
                self.json.operator(instance.kind, signed, &inputs, &result)
            }
            ("ult" | "ule" | "ugt" | "uge" | "umul" | "udiv" | "umod", [_, _])
            | ("slt" | "sle" | "sgt" | "sge" | "smul" | "sdiv", [_, _]) => {
                self.json.operator(&format!("${}", &name[1..]), signed, &inputs, &result)
            }
            ("srem", [_, _]) => self.json.operator("$mod", signed, &inputs, &result),
            ("smod", [_, _]) => self.json.operator("$modfloor", signed, &inputs, &result),
            ("lsl", [_, _]) => self.json.operator("$shl", signed, &inputs, &result),
            ("lsr", [_, _]) => self.json.operator("$shr", signed, &inputs, &result),
            ("asr", [_, _]) => self.json.operator("$sshr", [true, false], &inputs, &result),
            ("red_and" | "red_or" | "red_xor", [_]) => {
                self.json.operator(&format!("$reduce{}", &name[3..]), signed, &inputs, &result)
            }
            ("nand" | "nor", [_, _]) => {
                let inverse = self.wires.new_bits(result.len());
                self.json.operator(&format!("${}", &name[1..]), signed, &inputs, &inverse);
                self.json.operator("$not", signed, &[&inverse], &result);
            }
            ("umin" | "smin" | "umax" | "smax", [a, b]) => {
                let takes_a = self.wires.new_bits(1);
                self.json.operator(
                    if name.ends_with("min") { "$lt" } else { "$gt" },
                    signed,
                    &inputs,
                    &takes_a,
                );
                self.json.mux(&takes_a, b, a, &result);
            }
            ("abs", [number @ [.., sign]]) => {
                let negated = self.wires.new_bits(result.len());
                self.json.operator("$neg", signed, &inputs, &negated);
                self.json.mux(&[*sign], number, &negated, &result);
            }
            ("mux2", [select, low, high]) => self.json.mux(select, low, high, &result),
            ("mux4", [select, arms @ ..]) => {
                let pins = [("S", *select), ("A", &arms.concat()), ("Y", &result)];
                self.json.cell("$bmux", json!({ "WIDTH": width, "S_WIDTH": binary(2) }), &pins);
            }
            ("pmux", [select, default, arms @ ..]) => {
                let pins = [("S", *select), ("A", default), ("B", &arms.concat()), ("Y", &result)];
                self.json.cell("$pmux", json!({ "WIDTH": width, "S_WIDTH": binary(select.len()) }), &pins);
            }
            _ => bail!("GHDL makes a cell `{name}` of this, which is not supported"),
        }
        Ok(())
    }

    /// The inputs are the clock and the data, then any asynchronous reset with its value, then any initial value.
    fn register(&mut self, instance: &GhdlInstance) -> Result<()> {
        let ((clock, rising), data, stored) =
            (self.wires.clock(instance, 0)?, self.wires.input(instance, 1)?, self.wires.output(instance, 0)?);
        let mut parameters = json!({ "WIDTH": binary(stored.len()), "CLK_POLARITY": binary(rising) });
        let pins = [("CLK", &clock[..]), ("D", &data), ("Q", &stored)];
        if instance.kind.ends_with("adff") {
            let (reset, value) = (self.wires.input(instance, 2)?, self.wires.input(instance, 3)?);
            if let Some(value) = literal(&value) {
                (parameters["ARST_POLARITY"], parameters["ARST_VALUE"]) = (binary(1), value.into());
                self.json.cell("$adff", parameters, &[&pins[..], &[("ARST", &reset)]].concat());
            } else {
                parameters["ALOAD_POLARITY"] = binary(1);
                self.json.cell(
                    "$aldff",
                    parameters,
                    &[&pins[..], &[("ALOAD", &reset), ("AD", &value)]].concat(),
                );
            }
        } else {
            self.json.cell("$dff", parameters, &pins);
        }
        self.start_value(instance, &stored)
    }

    /// A signal that a clocked process assigns at a variable index.
    fn stored_signal(&mut self, signal: &GhdlInstance) -> Result<()> {
        let edge = self.wires.edge_of_signal(signal).expect("any other signal is wiring");
        let (clock, data, stored) =
            (self.wires.input(edge, 0)?, self.wires.input(signal, 0)?, self.wires.output(signal, 0)?);
        let parameters = json!({ "WIDTH": binary(stored.len()), "CLK_POLARITY": binary((edge.kind == "$posedge").into()) });
        self.json.cell("$dff", parameters, &[("CLK", &clock), ("D", &data), ("Q", &stored)]);
        self.start_value(signal, &stored)
    }

    /// The cells whose names start with `$i` have one on their last input.
    fn start_value(&mut self, instance: &GhdlInstance, stored: &[usize]) -> Result<()> {
        if instance.kind.starts_with("$i") {
            let start = self.wires.input(instance, instance.inputs.len() - 1)?;
            self.json.name(&format!("$start${}", self.json.names.len()), stored, literal(&start));
        }
        Ok(())
    }

    fn entity(&mut self, instance: &GhdlInstance) -> Result<()> {
        let Some(module) =
            self.modules.iter().find(|module| module.name == instance.kind && !module.instances.is_empty())
        else {
            bail!("the component `{}` has no entity; add its file to `sources`", plain(instance.kind));
        };
        let connected = module
            .inputs
            .iter()
            .enumerate()
            .filter(|(pin, _)| matches!(instance.inputs.get(*pin), Some(Some(_))));
        let inputs = connected.map(|(pin, name)| Ok((plain(name), self.wires.input(instance, pin)?)));
        let outputs = module
            .outputs
            .iter()
            .enumerate()
            .map(|(pin, name)| Ok((plain(name), self.wires.output(instance, pin)?)));
        let pins: Vec<_> = inputs.chain(outputs).collect::<Result<_>>()?;
        let pins: Vec<_> = pins.iter().map(|(name, bits)| (name.as_str(), &bits[..])).collect();
        self.json.named_cell(&plain(instance.name), &plain(module.name), json!({}), &pins);
        Ok(())
    }

    /// The ports of a memory form a chain from it, in the order in which they act within a cycle.
    fn memory_port(&mut self, port: &GhdlInstance) -> Result<()> {
        let (mut memory, mut earlier_writes) = (self.wires.driver(port, 0)?.1, 0);
        for _ in 0..self.module.instances.len() {
            match memory.kind {
                "$mem_rd" | "$mem_rd_sync" => {}
                "$mem_wr_sync" => earlier_writes += 1,
                _ => break,
            }
            memory = self.wires.driver(memory, 0)?.1;
        }
        if !memory.kind.starts_with("$memory")
            || self.wires.driver(memory, 0).is_ok_and(|(_, last)| last.kind == "$mem_multiport")
        {
            bail!("a memory that several processes share is not supported");
        }
        let is_write = port.kind == "$mem_wr_sync";
        let (address, data) = (
            self.wires.input(port, 1)?,
            if is_write { self.wires.input(port, 4)? } else { self.wires.output(port, 1)? },
        );
        let name = self.declare_memory(memory, data.len())?;
        let is_clocked = port.kind != "$mem_rd";
        let ((clock, rising), enable) = if is_clocked {
            (self.wires.clock(port, 2)?, self.wires.input(port, 3)?)
        } else {
            ((vec![UNKNOWN], 1), vec![1])
        };
        let mut parameters = json!({
            "MEMID": name,
            "WIDTH": binary(data.len()),
            "ABITS": binary(address.len()),
            "CLK_ENABLE": binary(is_clocked.into()),
            "CLK_POLARITY": binary(rising),
        });
        let (kind, enable) = if is_write {
            parameters["PORTID"] = binary(earlier_writes);
            ("$memwr_v2", enable.repeat(data.len()))
        } else {
            parameters["TRANSPARENCY_MASK"] = format!("0{}", "1".repeat(earlier_writes)).into();
            ("$memrd_v2", enable)
        };
        self.json.cell(
            kind,
            parameters,
            &[("ADDR", &address), ("DATA", &data), ("CLK", &clock), ("EN", &enable)],
        );
        Ok(())
    }

    /// Returns its `MEMID`.
    fn declare_memory(&mut self, memory: &GhdlInstance, width: usize) -> Result<String> {
        let (name, bits) = (plain(memory.name), self.wires.output(memory, 0)?.len());
        let (id, size) = (format!("\\{name}"), bits / width.max(1));
        let entry = json!({ "hide_name": 0, "attributes": {}, "width": width, "start_offset": 0, "size": size, "net": memory.outputs[0].id });
        match self.json.memories.insert(name.clone(), entry.clone()) {
            Some(earlier) if earlier != entry => {
                bail!("the memory `{name}` has ports of different widths, or a namesake")
            }
            None if memory.kind == "$memory_init" => {
                let parameters = json!({ "MEMID": id, "WIDTH": binary(width), "ABITS": binary(1), "WORDS": binary(size), "PRIORITY": binary(0) });
                self.json.cell(
                    "$meminit",
                    parameters,
                    &[("ADDR", &[0]), ("DATA", &self.wires.input(memory, 1)?)],
                );
            }
            _ => {}
        }
        Ok(id)
    }
}
