//! Xilinx's distributed RAMs, which are LUTs with a write port. They read without a clock.

use super::array::{ArrayRead, ArrayWrite, MemoryArray};
use super::primitive::{FpgaCell, FpgaPrimitive, memory, numbered};
use crate::base::error::Result;
use crate::netlist::circuit::{Circuit, WireId};
use crate::netlist::names::NameTable;

const PARAMETERS: &str = "INIT LOC MSGON XON";

pub(super) fn primitives() -> Vec<(String, FpgaPrimitive)> {
    let mut all = Vec::new();
    for bits in 4..=9 {
        // The larger ones have a bus for an address.
        let address =
            |stem, most_pins| if bits > most_pins { format!("{stem}:{bits}") } else { numbered(stem, bits) };
        let single = format!("WCLK~ WE D {} > O; {PARAMETERS}", address("A", 7));
        let dual = format!("WCLK~ WE D {} {} > SPO DPO; {PARAMETERS}", address("A", 6), address("DPRA", 6));
        for edge in ["", "_1"] {
            all.push(memory(&format!("RAM{}X1S{edge}", 1 << bits), &single, one_bit_wide));
            all.push(memory(&format!("RAM{}X1D{edge}", 1 << bits), &dual, one_bit_wide));
        }
    }
    for (name, ports, bits, width) in
        [("RAM32M", 4, 5, 2), ("RAM32M16", 8, 5, 2), ("RAM64M", 4, 6, 1), ("RAM64M8", 8, 6, 1)]
    {
        let each = |pattern: String| {
            ('A'..).take(ports).map(|port| pattern.replace('#', &port.to_string())).collect::<String>()
        };
        let [inputs, outputs, contents] =
            [format!("ADDR#:{bits} DI#:{width} "), format!("DO#:{width} "), "INIT_# ".to_owned()].map(each);
        all.push(memory(name, &format!("WCLK~ WE {inputs} > {outputs}; {contents} LOC"), many_ports));
    }
    // Vivado breaks the others down into these.
    let parts = [
        ("RAMS32", numbered("ADR", 5)),
        ("RAMD32", numbered("RADR", 5) + &numbered("WADR", 5)),
        ("RAMS64E", numbered("ADR", 6) + "WADR6 WADR7"),
        ("RAMD64E", numbered("RADR", 6) + &numbered("WADR", 8)),
    ];
    for (name, addresses) in parts {
        let notation = format!("CLK~ WE I {addresses} > O; {PARAMETERS} RAM_ADDRESS_MASK RAM_ADDRESS_SPACE");
        all.push(memory(name, &notation, single_lut));
    }
    all
}

fn write_port(cell: &FpgaCell, address: Vec<WireId>, data: &str) -> Result<ArrayWrite> {
    let mut clock = cell.control(if cell.has("WCLK") { "WCLK" } else { "CLK" })?;
    clock.positive ^= cell.pins.kind().ends_with("_1");
    Ok(ArrayWrite {
        clock,
        address,
        data: cell.input(data)?,
        enable: vec![cell.bit("WE")?; cell.width(data)],
    })
}

/// `reads` are pairs of an address and an output. `contents` is the parameter with the start values.
fn build(
    cell: &FpgaCell,
    (write, contents): (ArrayWrite, &str),
    reads: &[(&str, &str)],
    circuit: &mut Circuit,
    names: &mut NameTable,
) -> Result<()> {
    let width = write.data.len();
    let read = |(address, _): &(&str, &str)| {
        Ok(ArrayRead { address: cell.input(address)?, width, shows_write: None })
    };
    let array = MemoryArray {
        contents: cell.bits(contents, width << write.address.len())?,
        writes: vec![write],
        reads: reads.iter().map(read).collect::<Result<_>>()?,
    };
    let outputs = array.build(cell, &contents.replace("INIT", "mem").to_lowercase(), circuit, names)?;
    reads.iter().zip(outputs).try_for_each(|((_, pin), data)| cell.drive(circuit, pin, &data))
}

fn one_bit_wide(cell: &FpgaCell, circuit: &mut Circuit, names: &mut NameTable) -> Result<()> {
    let reads = if cell.has("O") { &[("A", "O")][..] } else { &[("A", "SPO"), ("DPRA", "DPO")] };
    build(cell, (write_port(cell, cell.input("A")?, "D")?, "INIT"), reads, circuit, names)
}

/// Each port has a LUT of its own, and all are written at the last port's address.
fn many_ports(cell: &FpgaCell, circuit: &mut Circuit, names: &mut NameTable) -> Result<()> {
    let last = if cell.has("ADDRH") { 'H' } else { 'D' };
    for port in 'A'..=last {
        let write = write_port(cell, cell.input(&format!("ADDR{last}"))?, &format!("DI{port}"))?;
        build(
            cell,
            (write, &format!("INIT_{port}")),
            &[(&format!("ADDR{port}"), &format!("DO{port}"))],
            circuit,
            names,
        )?;
    }
    Ok(())
}

fn single_lut(cell: &FpgaCell, circuit: &mut Circuit, names: &mut NameTable) -> Result<()> {
    let (read, written) = if cell.has("ADR0") { ("ADR", "ADR") } else { ("RADR", "WADR") };
    let address = cell.input(written)?.into_iter().take(6).collect();
    let mut write = write_port(cell, address, "I")?;
    // In a deeper RAM, the two highest address bits say which LUT is written.
    let (ignored, wanted) = (cell.number("RAM_ADDRESS_MASK", 0)?, cell.number("RAM_ADDRESS_SPACE", 0)?);
    for (bit, pin) in ["WADR6", "WADR7"]
        .into_iter()
        .enumerate()
        .filter(|&(bit, pin)| cell.has(pin) && ignored >> bit & 1 == 0)
    {
        let level = cell.bit(pin)?;
        let is_chosen = if wanted >> bit & 1 == 1 { level } else { circuit.not(level) };
        write.enable[0] = circuit.and(write.enable[0], is_chosen);
    }
    build(cell, (write, "INIT"), &[(read, "O")], circuit, names)
}
