//! Reads Yosys's forms of a memory, one cell for all of it or one for each port, into a [`Ram`].

use std::collections::BTreeMap;

use bitvec::vec::BitVec;

use super::flop::FlipFlop;
use super::pins::{Pins, WordInput, check_cell, in_cell};
use super::ram::{Ram, ReadPort, WritePort};
use crate::base::error::{Result, bail};
use crate::netlist::circuit::{Circuit, ControlPin, UNDEFINED, WireId, as_pad};
use crate::netlist::gate::Net;
use crate::netlist::json::JsonBit;
use crate::netlist::names::NameTable;

/// The cells of each memory, by instance and name.
#[derive(Default)]
pub(in crate::netlist) struct Memories<'a>(BTreeMap<(usize, &'a str), Vec<Pins<'a>>>);

impl<'a> Memories<'a> {
    pub fn add(&mut self, pins: Pins<'a>) -> Result<()> {
        if !["$mem", "$memrd", "$memwr", "$meminit"].contains(&family(&pins)) {
            bail!("unknown cell type `{}`", pins.kind());
        }
        let Some(name) = pins.parameter("MEMID") else { bail!("it has no parameter `MEMID`") };
        let name = name.text().strip_prefix('\\').unwrap_or(name.text());
        self.0.entry((pins.leaf.instance, name)).or_default().push(pins);
        Ok(())
    }

    pub fn lower(self, circuit: &mut Circuit, names: &mut NameTable) -> Result<()> {
        for ((_, name), mut cells) in self.0 {
            // A later write port or initialiser wins.
            let priority =
                |pins: &Pins| pins.count("PORTID").or_else(|_| pins.count("PRIORITY")).unwrap_or(0);
            cells.sort_by_key(|pins| (family(pins) == "$memrd", priority(pins)));
            let mut ram =
                declare(&cells[0], name, circuit).map_err(|error| in_cell(error, &cells[0], names))?;
            for pins in &cells {
                let added = match family(pins) {
                    "$mem" if cells.len() > 1 => {
                        Err(crate::base::error::Error::new("another cell has the same `MEMID`"))
                    }
                    "$mem" => add_packed(&mut ram, pins),
                    "$meminit" => add_contents(&mut ram, pins),
                    _ => add_port(&mut ram, pins),
                };
                added.map_err(|error| in_cell(error, pins, names))?;
            }
            if ram.writes.is_empty() {
                cells[0].flat.count_undefined(&vec![
                    JsonBit::Unknown;
                    ram.contents.iter().filter(|bit| bit.is_none()).count()
                ]);
            }
            let built = ram
                .build(cells[0].instance(), name, circuit, names)
                .and_then(|()| check_cell(circuit, names));
            built.map_err(|error| in_cell(error, &cells[0], names))?;
        }
        Ok(())
    }
}

fn family<'a>(pins: &Pins<'a>) -> &'a str {
    pins.kind().trim_end_matches("_v2")
}

fn is_set(pins: &Pins, parameter: &str, index: usize) -> bool {
    pins.parameter(parameter).is_some_and(|value| value.bit(index) == Some(true))
}

fn declare(pins: &Pins, name: &str, circuit: &Circuit) -> Result<Ram> {
    let (width, size, offset) = match pins.instance().module.memories.get(name) {
        _ if family(pins) == "$mem" => {
            (pins.count("WIDTH")?, pins.count("SIZE")?, pins.value("OFFSET")?.integer().into())
        }
        Some(memory) => (memory.width, memory.size, memory.start_offset),
        None => bail!("the module declares no memory `{name}`"),
    };
    if width == 0 {
        bail!("the memory `{name}` has a width of 0");
    }
    circuit.reserve(&[width, size, 2])?;
    let contents = vec![None; width * size];
    let (undefined, out_of_range) = (pins.flat.undefined, pins.instance().out_of_range());
    Ok(Ram {
        width,
        offset,
        contents,
        undefined,
        out_of_range,
        cell: pins.number,
        reads: Vec::new(),
        writes: Vec::new(),
    })
}

/// One port's share of a cell's pins and parameters. Those of `$mem` hold all ports side by side.
struct MemoryPort<'a> {
    pins: &'a Pins<'a>,
    /// `RD_`, `WR_` or nothing.
    prefix: &'a str,
    index: usize,
    count: usize,
    /// Which of a wide port's consecutive words this is, and how many it has.
    word: usize,
    words: usize,
    width: usize,
}

impl MemoryPort<'_> {
    fn bits(&self, pin: &str, width: usize) -> Result<&[JsonBit]> {
        let all = self.pins.sized_bits(&format!("{}{pin}", self.prefix), width.saturating_mul(self.count))?;
        Ok(&all[self.index * width..][..width])
    }

    fn control(&self, pin: &str) -> Result<ControlPin> {
        Ok(ControlPin::high(self.pins.read(self.bits(pin, 1)?)[0]))
    }

    fn flag(&self, parameter: &str) -> bool {
        is_set(self.pins, &format!("{}{parameter}", self.prefix), self.index)
    }

    /// Where this word's bits lie in a pin or parameter that has one for each bit of data.
    fn data_range(&self) -> std::ops::Range<usize> {
        let start = (self.index * self.words + self.word) * self.width;
        start..start + self.width
    }

    fn data(&self, pin: &str) -> Result<Vec<WireId>> {
        Ok(self.pins.read(&self.bits(pin, self.words * self.width)?[self.word * self.width..][..self.width]))
    }

    fn clock(&self) -> Result<Option<ControlPin>> {
        let clock = || Ok(ControlPin { positive: self.flag("CLK_POLARITY"), ..self.control("CLK")? });
        self.flag("CLK_ENABLE").then(clock).transpose()
    }

    fn address(&self) -> Result<WordInput> {
        let mut wires = self.pins.read(self.bits("ADDR", self.pins.count("ABITS")?)?);
        for (bit, wire) in wires.iter_mut().enumerate().take(self.words.ilog2() as usize) {
            *wire = as_pad(Net::literal(self.word >> bit & 1 == 1));
        }
        Ok(WordInput::unsigned(wires))
    }

    fn write(&self, id: usize) -> Result<WritePort> {
        let Some(clock) = self.clock()? else {
            bail!("a write port with no clock is a latch, which is not supported")
        };
        let (address, data, enable) = (self.address()?, self.data("DATA")?, self.data("EN")?);
        Ok(WritePort { cell: self.pins.number, id, clock, address, data, enable })
    }

    /// `first_mask_bit` is where this port's row of the transparency mask starts.
    fn read(&self, writes: &[WritePort], first_mask_bit: usize) -> Result<ReadPort> {
        let named = |name| format!("{}{name}", self.prefix);
        self.bits("DATA", self.words * self.width)?;
        let targets = self.pins.targets(&named("DATA"))[self.data_range()].to_vec();
        let (cell, address) = (self.pins.number, self.address()?);
        let Some(clock) = self.clock()? else {
            return Ok(ReadPort { cell, address, targets, flops: Vec::new(), sees_write: BitVec::new() });
        };
        let used = |pin, idle| -> Result<Option<ControlPin>> {
            let present = self.pins.bits(&named(pin)).is_ok();
            Ok(present.then(|| self.control(pin)).transpose()?.filter(|control| control.wire != idle))
        };
        let enable = used("EN", Net::ONE)?.map(|enable| (enable, None));
        let reset = |pin, value| -> Result<Vec<Option<(ControlPin, WireId)>>> {
            let Some(control) = used(pin, Net::ZERO)? else { return Ok(vec![None; self.width]) };
            Ok(self
                .pins
                .constant(&named(value), self.data_range())?
                .into_iter()
                .map(|bit| Some((control, bit)))
                .collect())
        };
        let resets = reset("SRST", "SRST_VALUE")?.into_iter().zip(reset("ARST", "ARST_VALUE")?);
        let flops = resets.zip(self.data_range()).map(|((synchronous, asynchronous), bit)| {
            let reset = synchronous.map(|(control, value)| (control, Some(value)));
            let order = if self.flag("CE_OVER_SRST") { [reset, enable] } else { [enable, reset] };
            FlipFlop {
                clock: Some(clock),
                start: self.pins.parameter(&named("INIT_VALUE")).and_then(|value| value.bit(bit)),
                synchronous: order.into_iter().flatten().collect(),
                asynchronous: asynchronous.into_iter().collect(),
            }
        });
        let sees_write = writes.iter().map(|write| {
            (self.flag("TRANSPARENT") && write.clock == clock)
                || is_set(self.pins, &named("TRANSPARENCY_MASK"), first_mask_bit + write.id)
        });
        Ok(ReadPort { cell, address, targets, flops: flops.collect(), sees_write: sees_write.collect() })
    }
}

fn add_packed(ram: &mut Ram, pins: &Pins) -> Result<()> {
    if let Some(contents) = pins.parameter("INIT") {
        ram.contents.iter_mut().enumerate().for_each(|(index, bit)| *bit = contents.bit(index));
    }
    let (writes, reads, width) = (pins.count("WR_PORTS")?, pins.count("RD_PORTS")?, ram.width);
    let port = |prefix, index, count| MemoryPort { pins, prefix, index, count, word: 0, words: 1, width };
    for index in 0..writes {
        ram.writes.push(port("WR_", index, writes).write(index)?);
    }
    for index in 0..reads {
        ram.reads.push(port("RD_", index, reads).read(&ram.writes, index * writes)?);
    }
    Ok(())
}

fn add_port(ram: &mut Ram, pins: &Pins) -> Result<()> {
    let words = (pins.width("DATA")? / ram.width).max(1);
    for word in 0..words {
        let port = MemoryPort { pins, prefix: "", index: 0, count: 1, word, words, width: ram.width };
        if family(pins) == "$memwr" {
            ram.writes.push(port.write(pins.count("PORTID").unwrap_or(0))?);
        } else {
            ram.reads.push(port.read(&ram.writes, 0)?);
        }
    }
    Ok(())
}

fn add_contents(ram: &mut Ram, pins: &Pins) -> Result<()> {
    let constant = |pin| -> Result<Vec<Option<bool>>> {
        let value = |&bit: &JsonBit| match (bit, pins.flat.root(pins.instance().wire(bit))) {
            (JsonBit::Unknown | JsonBit::Floating, _) | (_, UNDEFINED) => Ok(None),
            (_, wire) if wire.is_literal() => Ok(Some(wire == Net::ONE)),
            _ => bail!("its pin `{pin}` is not constant; run Yosys's `opt_expr` and `opt_clean` first"),
        };
        pins.bits(pin)?.iter().map(value).collect()
    };
    let address = constant("ADDR")?;
    // A negative first index wraps around in the address's width.
    let mask = u64::MAX.checked_shr(64 - address.len().min(64) as u32).unwrap_or(0);
    let address =
        address.iter().take(64).rev().fold(0, |high, &bit| high << 1 | u64::from(bit == Some(true)));
    let first = ((address.wrapping_sub(ram.offset as u64) & mask) as usize).saturating_mul(ram.width);
    let enable = if pins.kind() == "$meminit" { Vec::new() } else { constant("EN")? };
    let width = ram.width;
    for (index, (slot, bit)) in ram.contents.iter_mut().skip(first).zip(constant("DATA")?).enumerate() {
        if enable.get(index % width).is_none_or(|&enable| enable == Some(true)) {
            *slot = bit;
        }
    }
    Ok(())
}
