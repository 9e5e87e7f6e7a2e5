//! The logic primitives of Xilinx FPGAs: LUTs, carry chains, flip-flops, shift registers and buffers.

use super::declare::{Interface, check_pins};
use crate::base::error::{Result, bail};
use crate::netlist::cells::{FlipFlop, Pins, latch, lookup, mux_tree};
use crate::netlist::circuit::{Circuit, ControlPin, WireId};
use crate::netlist::gate::Net;

type Lowering = fn(&Pins, &mut Circuit) -> Result<()>;

const NAMES: &str = "GND VCC BUF IBUF OBUF IBUFG BUFG BUFGP BUFH INV MUXF5 MUXF6 MUXF7 MUXF8 MUXF9 MUXCY XORCY \
    MULT_AND LUT1 LUT2 LUT3 LUT4 LUT5 LUT6 LUT6_2 CARRY4 CARRY8 BUFGCE BUFHCE SRL16E SRLC16E SRLC32E";
const FLIP_FLOPS: &str = "FD FDE FDR FDS FDC FDP FDRE FDSE FDCE FDPE";
const OUTPUTS: [&str; 10] = ["G", "P", "O", "LO", "O5", "O6", "CO", "Q", "Q15", "Q31"];
/// Besides `INIT` and the inversions. Only `CARRY_TYPE` bears on a function.
const PARAMETERS: &str = "CARRY_TYPE CAPACITANCE CCIO_EN CE_TYPE DRIVE IBUF_DELAY_VALUE IBUF_LOW_PWR IFD_DELAY_VALUE \
    INIT_OUT IOSTANDARD LOC MSGON SIM_DEVICE SLEW STARTUP_SYNC XON";

/// A primitive's pins and its lowering.
fn primitive(kind: &str) -> Option<(&'static str, Lowering)> {
    Some(match kind {
        "GND" => ("G", |pins, circuit| pins.drive(circuit, "G", &[Net::ZERO])),
        "VCC" => ("P", |pins, circuit| pins.drive(circuit, "P", &[Net::ONE])),
        "BUF" | "IBUF" | "OBUF" | "IBUFG" | "BUFG" | "BUFGP" | "BUFH" => {
            ("I O", |pins, circuit| gate(pins, circuit, ["I"], "O", |_, [input]| input))
        }
        "INV" => {
            ("I O", |pins, circuit| gate(pins, circuit, ["I"], "O", |circuit, [input]| circuit.not(input)))
        }
        "MUXF5" | "MUXF6" | "MUXF7" | "MUXF8" | "MUXF9" => {
            ("I0 I1 S O", |pins, circuit| gate(pins, circuit, ["S", "I0", "I1"], "O", mux))
        }
        "MUXCY" => ("DI CI S O", |pins, circuit| gate(pins, circuit, ["S", "DI", "CI"], "O", mux)),
        "XORCY" => ("CI LI O", |pins, circuit| {
            gate(pins, circuit, ["CI", "LI"], "O", |circuit, [a, b]| circuit.xor(a, b))
        }),
        "MULT_AND" => ("I0 I1 LO", |pins, circuit| {
            gate(pins, circuit, ["I0", "I1"], "LO", |circuit, [a, b]| circuit.and(a, b))
        }),
        "LUT1" => ("O I0", lut),
        "LUT2" => ("O I0 I1", lut),
        "LUT3" => ("O I0 I1 I2", lut),
        "LUT4" => ("O I0 I1 I2 I3", lut),
        "LUT5" => ("O I0 I1 I2 I3 I4", lut),
        "LUT6" => ("O I0 I1 I2 I3 I4 I5", lut),
        "LUT6_2" => ("O5 O6 I0 I1 I2 I3 I4 I5", lut),
        "CARRY4" => ("CI CYINIT DI S O CO", carry_chain),
        "CARRY8" => ("CI CI_TOP DI S O CO", carry_chain),
        "BUFGCE" | "BUFHCE" => ("I CE O", clock_gate),
        "SRL16E" => ("CLK CE D A0 A1 A2 A3 Q", shift_register),
        "SRLC16E" => ("CLK CE D A0 A1 A2 A3 Q Q15", shift_register),
        "SRLC32E" => ("CLK CE D A Q Q31", shift_register),
        _ => match kind.strip_suffix("_1").unwrap_or(kind) {
            "FD" => ("C D Q", flip_flop),
            "FDE" => ("C D Q CE", flip_flop),
            "FDR" => ("C D Q R", flip_flop),
            "FDS" => ("C D Q S", flip_flop),
            "FDC" => ("C D Q CLR", flip_flop),
            "FDP" => ("C D Q PRE", flip_flop),
            "FDRE" => ("C D Q CE R", flip_flop),
            "FDSE" => ("C D Q CE S", flip_flop),
            "FDCE" => ("C D Q CE CLR", flip_flop),
            "FDPE" => ("C D Q CE PRE", flip_flop),
            _ => return None,
        },
    })
}

pub(super) fn names() -> impl Iterator<Item = String> {
    let falling = FLIP_FLOPS.split(' ').map(|name| format!("{name}_1"));
    NAMES.split_whitespace().chain(FLIP_FLOPS.split(' ')).map(str::to_owned).chain(falling)
}

pub(super) fn interface(kind: &str) -> Option<Interface<'static>> {
    let pins = || primitive(kind).into_iter().flat_map(|(pins, _)| pins.split(' '));
    let width = |pin| match (kind, pin) {
        ("CARRY4", "DI" | "S" | "O" | "CO") => 4,
        ("CARRY8", "DI" | "S" | "O" | "CO") => 8,
        ("SRLC32E", "A") => 5,
        _ => 1,
    };
    let (outputs, inputs) = pins().map(|pin| (pin, width(pin))).partition(|(pin, _)| OUTPUTS.contains(pin));
    let starts_set = kind.starts_with("FD") && pins().any(|pin| ["S", "PRE"].contains(&pin));
    let others = PARAMETERS
        .split_whitespace()
        .map(str::to_owned)
        .chain(pins().map(|pin| format!("IS_{pin}_INVERTED")));
    let parameters = others.map(|name| (name, 0)).chain([("INIT".to_owned(), starts_set.into())]).collect();
    knows(kind).then(|| Interface { inputs, outputs, optional: Vec::new(), parameters })
}

pub(super) fn knows(kind: &str) -> bool {
    primitive(kind).is_some()
}

pub(super) fn lower(pins: &Pins, circuit: &mut Circuit) -> Result<()> {
    let Some((known, lower)) = primitive(pins.kind()) else { bail!("unknown cell type `{}`", pins.kind()) };
    check_pins(pins, known.split(' '))?;
    lower(pins, circuit)
}

fn has_pin(pins: &Pins, pin: &str) -> bool {
    primitive(pins.kind()).is_some_and(|(known, _)| known.split(' ').any(|known| known == pin))
}

fn control(pins: &Pins, pin: &str) -> Result<ControlPin> {
    Ok(ControlPin { wire: pins.open_or_bit(pin)?, positive: !pins.flag(&format!("IS_{pin}_INVERTED")) })
}

/// The `INIT` parameter, which is 0 by default.
fn contents(pins: &Pins, width: usize) -> Result<Vec<WireId>> {
    if pins.parameter("INIT").is_some() {
        pins.constant("INIT", 0..width)
    } else {
        Ok(vec![Net::ZERO; width])
    }
}

/// The pins `I0`, `I1`, ... that the primitive has.
fn numbered_inputs(pins: &Pins, letter: char) -> Result<Vec<WireId>> {
    let names = (0..).map(|index| format!("{letter}{index}")).take_while(|pin| has_pin(pins, pin));
    names.map(|pin| pins.open_or_bit(&pin)).collect()
}

fn mux(circuit: &mut Circuit, [select, low, high]: [WireId; 3]) -> WireId {
    circuit.mux(select, low, high)
}

fn gate<const N: usize>(
    pins: &Pins,
    circuit: &mut Circuit,
    inputs: [&str; N],
    output: &str,
    function: fn(&mut Circuit, [WireId; N]) -> WireId,
) -> Result<()> {
    let mut wires = [Net::ZERO; N];
    for (wire, pin) in wires.iter_mut().zip(inputs) {
        *wire = pins.open_or_bit(pin)?;
    }
    let value = function(circuit, wires);
    pins.drive(circuit, output, &[value])
}

fn lut(pins: &Pins, circuit: &mut Circuit) -> Result<()> {
    let select = numbered_inputs(pins, 'I')?;
    let table = contents(pins, 1 << select.len())?;
    let outputs = if has_pin(pins, "O") { &[("O", select.len())][..] } else { &[("O5", 5), ("O6", 6)] };
    for &(pin, inputs) in outputs {
        let value = circuit.opaque(|circuit| lookup(circuit, &table[..1 << inputs], &select[..inputs]));
        pins.drive(circuit, pin, &[value])?;
    }
    Ok(())
}

fn carry_chain(pins: &Pins, circuit: &mut Circuit) -> Result<()> {
    let width = if pins.kind() == "CARRY4" { 4 } else { 8 };
    let (generate, propagate) = (pins.open_or_sized("DI", width)?, pins.open_or_sized("S", width)?);
    let mut carry = pins.open_or_bit("CI")?;
    if width == 4 {
        carry = circuit.or(carry, pins.open_or_bit("CYINIT")?);
    }
    let in_halves = pins.parameter("CARRY_TYPE").is_some_and(|kind| kind.text() == "DUAL_CY4");
    let (mut sums, mut carries) = (Vec::new(), Vec::new());
    for bit in 0..width {
        if bit == 4 && in_halves {
            carry = pins.open_or_bit("CI_TOP")?;
        }
        sums.push(circuit.xor(propagate[bit], carry));
        carry = circuit.mux(propagate[bit], generate[bit], carry);
        carries.push(carry);
    }
    pins.drive(circuit, "O", &sums)?;
    pins.drive(circuit, "CO", &carries)
}

fn clock_gate(pins: &Pins, circuit: &mut Circuit) -> Result<()> {
    if pins.flag("INIT_OUT") || pins.parameter("CE_TYPE").is_some_and(|kind| kind.text() != "SYNC") {
        bail!("only a clock buffer with a synchronous enable that rests at 0 is supported");
    }
    let mut level = |pin| -> Result<WireId> {
        let control = control(pins, pin)?;
        Ok(if control.positive { control.wire } else { circuit.not(control.wire) })
    };
    let (clock, enable) = (level("I")?, level("CE")?);
    let open = latch(circuit, ControlPin { wire: clock, positive: false }, enable);
    let gated = circuit.and(clock, open);
    pins.drive(circuit, "O", &[gated])
}

fn flip_flop(pins: &Pins, circuit: &mut Circuit) -> Result<()> {
    let mut clock = control(pins, "C")?;
    clock.positive ^= pins.kind().ends_with("_1");
    let starts_set = has_pin(pins, "S") || has_pin(pins, "PRE");
    let start = if pins.parameter("INIT").is_some() { pins.value("INIT")?.is_true() } else { starts_set };
    let mut flop = FlipFlop { clock: Some(clock), start: Some(start), ..FlipFlop::default() };
    for pin in ["CE", "R", "S", "CLR", "PRE"].into_iter().filter(|pin| has_pin(pins, pin)) {
        let (control, value) = (control(pins, pin)?, Net::literal(starts_set));
        match pin {
            "CE" => flop.synchronous.push((control, None)),
            "R" | "S" => flop.synchronous.push((control, Some(value))),
            _ => flop.asynchronous.push((control, value)),
        }
    }
    let data = control(pins, "D")?;
    let output =
        flop.build(circuit, |circuit, _| if data.positive { data.wire } else { circuit.not(data.wire) });
    pins.drive(circuit, "Q", &[output])
}

fn shift_register(pins: &Pins, circuit: &mut Circuit) -> Result<()> {
    let address = if has_pin(pins, "A") { pins.open_or_sized("A", 5)? } else { numbered_inputs(pins, 'A')? };
    let (clock, enable) = (control(pins, "CLK")?, control(pins, "CE")?);
    let (mut stages, mut data) = (Vec::new(), pins.open_or_bit("D")?);
    for start in contents(pins, 1 << address.len())? {
        let synchronous = vec![(enable, None)];
        let flop = FlipFlop {
            clock: Some(clock),
            start: start.is_literal().then_some(start == Net::ONE),
            synchronous,
            asynchronous: Vec::new(),
        };
        data = flop.build(circuit, |_, _| data);
        stages.push(data);
    }
    let tapped = circuit.opaque(|circuit| mux_tree(circuit, &stages, &address));
    pins.drive(circuit, "Q", &[tapped])?;
    pins.drive(circuit, &format!("Q{}", stages.len() - 1), &[data])
}
