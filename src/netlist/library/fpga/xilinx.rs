//! The logic primitives of Xilinx FPGAs: LUTs, carry chains, flip-flops, latches, shift registers and buffers.

use super::primitive::{FpgaCell, FpgaPrimitive, logic, numbered};
use crate::base::error::{Result, bail};
use crate::netlist::cells::{FlipFlop, latch, lookup, mux_tree};
use crate::netlist::circuit::{Circuit, ControlPin, WireId};
use crate::netlist::gate::Net;

/// The parameters of pads and clock buffers. None bears on a function.
const ELECTRICAL: &str = "CAPACITANCE CCIO_EN DIFF_TERM DQS_BIAS DRIVE IBUF_DELAY_VALUE IBUF_LOW_PWR IFD_DELAY_VALUE \
    IOSTANDARD ISTANDARD LOC SIM_DEVICE SIM_INPUT_BUFFER_OFFSET SLEW USE_IBUFDISABLE";
/// `INIT`, and what only a simulator reads.
const STORAGE: &str = "INIT LOC MSGON XON";
const CLOCK_GATE: &str = "CE_TYPE INIT_OUT LOC SIM_DEVICE STARTUP_SYNC";

pub(super) fn primitives() -> Vec<(String, FpgaPrimitive)> {
    let mut all = vec![
        logic("GND", "> G", |cell, circuit| cell.drive(circuit, "G", &[Net::ZERO])),
        logic("VCC", "> P", |cell, circuit| cell.drive(circuit, "P", &[Net::ONE])),
        logic("INV", "I > O; LOC", |cell, circuit| {
            cell.gate(circuit, ["I"], "O", |circuit, [a]| circuit.not(a))
        }),
        logic("MUXCY", "DI CI S > O; LOC", |cell, circuit| cell.gate(circuit, ["S", "DI", "CI"], "O", mux)),
        logic("XORCY", "CI LI > O; LOC", |cell, circuit| {
            cell.gate(circuit, ["CI", "LI"], "O", |circuit, [a, b]| circuit.xor(a, b))
        }),
        logic("ORCY", "CI I > O; LOC", |cell, circuit| {
            cell.gate(circuit, ["CI", "I"], "O", |circuit, [a, b]| circuit.or(a, b))
        }),
        logic("MULT_AND", "I0 I1 > LO; LOC", |cell, circuit| {
            cell.gate(circuit, ["I0", "I1"], "LO", |circuit, [a, b]| circuit.and(a, b))
        }),
        logic("AND2B1L", "DI SRI~ > O; LOC", latch_as_gate),
        logic("OR2L", "DI SRI~ > O; LOC", latch_as_gate),
        logic("LUT6_2", "I0 I1 I2 I3 I4 I5 > O5 O6; INIT LOC", lut),
        logic("CARRY4", "CI=0 CYINIT=0 DI:4 S:4 > O:4 CO:4; LOC", carry_chain),
        logic("CARRY8", "CI CI_TOP DI:8 S:8 > O:8 CO:8; CARRY_TYPE LOC", carry_chain),
        logic("BUFGCE", &format!("I~ CE~ > O; {CLOCK_GATE}"), clock_gate),
        logic("BUFHCE", &format!("I~ CE~ > O; {CLOCK_GATE}"), clock_gate),
        logic("OBUFT", &format!("I T > O; {ELECTRICAL}"), pad),
        logic("IOBUF", &format!("I T IO=pad > O; {ELECTRICAL}"), pad),
        logic("OBUFDS", &format!("I > O OB; {ELECTRICAL}"), buffer),
        logic("SRL16", "CLK~ D A0 A1 A2 A3 > Q; INIT LOC", shift_register),
        logic("SRL16E", "CLK~ CE D A0 A1 A2 A3 > Q; INIT LOC", shift_register),
        logic("SRLC16", "CLK~ D A0 A1 A2 A3 > Q Q15; INIT LOC", shift_register),
        logic("SRLC16E", "CLK~ CE D A0 A1 A2 A3 > Q Q15; INIT LOC", shift_register),
        logic("SRLC32E", "CLK~ CE D A:5 > Q Q31; INIT LOC", shift_register),
        logic("CFGLUT5", "CLK~ CE CDI I0 I1 I2 I3 I4 > O5 O6 CDO; INIT LOC", shift_register),
    ];
    for name in ["BUF", "IBUF", "OBUF", "IBUFG", "BUFG", "BUFGP", "BUFH", "BUFIO"] {
        all.push(logic(name, &format!("I > O; {ELECTRICAL}"), buffer));
    }
    all.extend(["IBUFDS", "IBUFGDS"].map(|name| logic(name, &format!("I IB > O; {ELECTRICAL}"), buffer)));
    for size in 5..=9 {
        let lower = |cell: &FpgaCell, circuit: &mut Circuit| cell.gate(circuit, ["S", "I0", "I1"], "O", mux);
        all.push(logic(&format!("MUXF{size}"), "I0 I1 S > O; LOC", lower));
    }
    for inputs in 1..=6 {
        all.push(logic(&format!("LUT{inputs}"), &format!("{} > O; INIT LOC", numbered("I", inputs)), lut));
    }
    for inputs in 4..=8 {
        all.push(logic(
            &format!("ROM{}X1", 1 << inputs),
            &format!("{} > O; INIT LOC", numbered("A", inputs)),
            lut,
        ));
    }
    let controls = [
        ("", ""),
        ("R", "R~"),
        ("S", "S~"),
        ("RS", "R~ S~"),
        ("C", "CLR~"),
        ("P", "PRE~"),
        ("CP", "CLR~ PRE~"),
    ];
    for (letters, controls) in controls {
        for (letter, enable) in [("", ""), ("E", "CE~")] {
            for edge in ["", "_1"] {
                let notation = format!("C~ D~ {enable} {controls} > Q; {STORAGE}");
                all.push(logic(&format!("FD{letters}{letter}{edge}"), &notation, flip_flop));
                if !letters.contains(['R', 'S']) {
                    let notation = format!("G~ D~ {} {controls} > Q; {STORAGE}", enable.replace("CE", "GE"));
                    all.push(logic(&format!("LD{letters}{letter}{edge}"), &notation, transparent_latch));
                }
            }
        }
    }
    all
}

fn mux(circuit: &mut Circuit, [select, low, high]: [WireId; 3]) -> WireId {
    circuit.mux(select, low, high)
}

/// A differential input is taken from its positive pin.
fn buffer(cell: &FpgaCell, circuit: &mut Circuit) -> Result<()> {
    if cell.has("OB") {
        cell.gate(circuit, ["I"], "OB", |circuit, [input]| circuit.not(input))?;
    }
    cell.drive(circuit, "O", &[cell.bit("I")?])
}

fn pad(cell: &FpgaCell, circuit: &mut Circuit) -> Result<()> {
    let enable = circuit.not(cell.bit("T")?);
    let driven = circuit.and(cell.bit("I")?, enable);
    if !cell.has("IO") {
        return cell.pins.drive_bus(circuit, "O", &[driven], enable);
    }
    cell.pins.drive_bus(circuit, "IO", &[driven], enable)?;
    cell.drive(circuit, "O", &[cell.bit("IO")?])
}

fn latch_as_gate(cell: &FpgaCell, circuit: &mut Circuit) -> Result<()> {
    let forced = Net::literal(cell.pins.kind() == "OR2L");
    let value = circuit.choose(cell.control("SRI")?, cell.bit("DI")?, forced);
    cell.drive(circuit, "O", &[value])
}

fn lut(cell: &FpgaCell, circuit: &mut Circuit) -> Result<()> {
    let select = cell.input(if cell.has("I0") { "I" } else { "A" })?;
    let table = cell.table("INIT", 1 << select.len())?;
    let outputs = if cell.has("O") { &[("O", select.len())][..] } else { &[("O5", 5), ("O6", 6)] };
    for &(pin, inputs) in outputs {
        let value = circuit.opaque(|circuit| lookup(circuit, &table[..1 << inputs], &select[..inputs]));
        cell.drive(circuit, pin, &[value])?;
    }
    Ok(())
}

fn carry_chain(cell: &FpgaCell, circuit: &mut Circuit) -> Result<()> {
    let (generate, propagate) = (cell.input("DI")?, cell.input("S")?);
    let mut carry = cell.bit("CI")?;
    if cell.has("CYINIT") {
        carry = circuit.or(carry, cell.bit("CYINIT")?);
    }
    let in_halves = cell.word("CARRY_TYPE", "") == "DUAL_CY4";
    let (mut sums, mut carries) = (Vec::new(), Vec::new());
    for bit in 0..generate.len() {
        if bit == 4 && in_halves {
            carry = cell.bit("CI_TOP")?;
        }
        sums.push(circuit.xor(propagate[bit], carry));
        carry = circuit.mux(propagate[bit], generate[bit], carry);
        carries.push(carry);
    }
    cell.drive(circuit, "O", &sums)?;
    cell.drive(circuit, "CO", &carries)
}

fn clock_gate(cell: &FpgaCell, circuit: &mut Circuit) -> Result<()> {
    let (clock, enable) = (cell.level(circuit, "I")?, cell.level(circuit, "CE")?);
    if cell.pins.flag("INIT_OUT") {
        bail!("only a clock buffer that rests at 0 is supported");
    }
    let open = match &*cell.word("CE_TYPE", "SYNC") {
        "SYNC" => latch(circuit, ControlPin { wire: clock, positive: false }, enable),
        "ASYNC" => enable,
        other => bail!("a clock buffer with the `CE_TYPE` {other} is not supported"),
    };
    let gated = circuit.and(clock, open);
    cell.drive(circuit, "O", &[gated])
}

/// Without `INIT`, one with only a set starts at 1.
fn start_value(cell: &FpgaCell) -> Result<Option<bool>> {
    match cell.pins.parameter("INIT") {
        Some(_) => Ok(cell.bits("INIT", 1)?[0]),
        None => Ok(Some((cell.has("S") || cell.has("PRE")) && !cell.has("R") && !cell.has("CLR"))),
    }
}

fn flip_flop(cell: &FpgaCell, circuit: &mut Circuit) -> Result<()> {
    let mut clock = cell.control("C")?;
    clock.positive ^= cell.pins.kind().ends_with("_1");
    let mut flop = FlipFlop { clock: Some(clock), start: start_value(cell)?, ..FlipFlop::default() };
    // From the weakest control to the strongest.
    for pin in ["CE", "S", "R", "PRE", "CLR"].into_iter().filter(|pin| cell.has(pin)) {
        let (control, value) = (cell.control(pin)?, Net::literal(["S", "PRE"].contains(&pin)));
        match pin {
            "CE" => flop.synchronous.push((control, None)),
            "R" | "S" => flop.synchronous.push((control, Some(value))),
            _ => flop.asynchronous.push((control, value)),
        }
    }
    let data = cell.control("D")?;
    let output =
        flop.build(circuit, |circuit, _| if data.positive { data.wire } else { circuit.not(data.wire) });
    cell.drive(circuit, "Q", &[output])
}

fn transparent_latch(cell: &FpgaCell, circuit: &mut Circuit) -> Result<()> {
    let (mut open, data) = (cell.level(circuit, "G")?, cell.level(circuit, "D")?);
    if cell.pins.kind().ends_with("_1") {
        open = circuit.not(open);
    }
    if cell.has("GE") {
        let enable = cell.level(circuit, "GE")?;
        open = circuit.and(open, enable);
    }
    let mut latch =
        FlipFlop { clock: Some(ControlPin::high(open)), start: start_value(cell)?, ..FlipFlop::default() };
    for pin in ["PRE", "CLR"].into_iter().filter(|pin| cell.has(pin)) {
        latch.asynchronous.push((cell.control(pin)?, Net::literal(pin == "PRE")));
    }
    let output = latch.build_latch(circuit, data);
    cell.drive(circuit, "Q", &[output])
}

/// Also the LUT whose table is shifted in.
fn shift_register(cell: &FpgaCell, circuit: &mut Circuit) -> Result<()> {
    let is_lut = cell.has("CDI");
    let address = cell.input(if is_lut { "I" } else { "A" })?;
    let clock = Some(cell.control("CLK")?);
    let synchronous = if cell.has("CE") { vec![(cell.control("CE")?, None)] } else { Vec::new() };
    let (mut stages, mut data) = (Vec::new(), cell.bit(if is_lut { "CDI" } else { "D" })?);
    for start in cell.bits("INIT", 1 << address.len())? {
        let flop = FlipFlop { clock, start, synchronous: synchronous.clone(), asynchronous: Vec::new() };
        data = flop.build(circuit, |_, _| data);
        stages.push(data);
    }
    for (pin, bits) in
        [("O5", 4), ("O6", 5), ("Q", address.len())].into_iter().filter(|(pin, _)| cell.has(pin))
    {
        let tapped = circuit.opaque(|circuit| mux_tree(circuit, &stages[..1 << bits], &address[..bits]));
        cell.drive(circuit, pin, &[tapped])?;
    }
    cell.drive(circuit, &if is_lut { "CDO".to_owned() } else { format!("Q{}", stages.len() - 1) }, &[data])
}
