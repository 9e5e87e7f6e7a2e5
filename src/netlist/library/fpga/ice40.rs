//! The primitives of Lattice's iCE40: LUTs, carries, flip-flops, buffers, pads and block RAM.

use super::array::{ArrayRead, ArrayWrite, MemoryArray, folded};
use super::primitive::{FpgaCell, FpgaPrimitive, logic, memory};
use crate::base::error::{Result, bail};
use crate::netlist::cells::{FlipFlop, decode, lookup, mux_tree};
use crate::netlist::circuit::{Circuit, ControlPin, WireId};
use crate::netlist::gate::Net;
use crate::netlist::names::NameTable;

const PAD_PINS: &str = "PACKAGE_PIN=pad LATCH_INPUT_VALUE=0 CLOCK_ENABLE=1 INPUT_CLK=0 OUTPUT_CLK=0 OUTPUT_ENABLE=0 \
    D_OUT_0=0 D_OUT_1=0 > D_IN_0 D_IN_1";
const PAD_PARAMETERS: &str = "PIN_TYPE PULLUP NEG_TRIGGER IO_STANDARD";

pub(super) fn primitives() -> Vec<(String, FpgaPrimitive)> {
    let mut all = vec![
        logic("SB_LUT4", "I0=0 I1=0 I2=0 I3=0 > O; LUT_INIT", |cell, circuit| {
            let (table, select) = (cell.table("LUT_INIT", 16)?, cell.input("I")?);
            let value = circuit.opaque(|circuit| lookup(circuit, &table, &select));
            cell.drive(circuit, "O", &[value])
        }),
        logic("SB_CARRY", "I0 I1 CI > CO", |cell, circuit| {
            cell.gate(circuit, ["I0", "I1", "CI"], "CO", |circuit, [a, b, carry]| {
                let (both, either) = (circuit.and(a, b), circuit.or(a, b));
                let passed = circuit.and(either, carry);
                circuit.or(both, passed)
            })
        }),
        logic("SB_GB", "USER_SIGNAL_TO_GLOBAL_BUFFER > GLOBAL_BUFFER_OUTPUT", |cell, circuit| {
            cell.drive(circuit, "GLOBAL_BUFFER_OUTPUT", &[cell.bit("USER_SIGNAL_TO_GLOBAL_BUFFER")?])
        }),
        logic("SB_IO", &format!("{PAD_PINS}; {PAD_PARAMETERS}"), pad),
        logic("SB_GB_IO", &format!("{PAD_PINS} GLOBAL_BUFFER_OUTPUT; {PAD_PARAMETERS}"), pad),
    ];
    for edge in ["", "N"] {
        for (letter, enable) in [("", ""), ("E", "E=1")] {
            for (letters, control) in [("", ""), ("SR", "R"), ("R", "R"), ("SS", "S"), ("S", "S")] {
                all.push(logic(
                    &format!("SB_DFF{edge}{letter}{letters}"),
                    &format!("C D {enable} {control} > Q"),
                    flip_flop,
                ));
            }
        }
    }
    let contents: String = (0..16).map(|row| format!(" INIT_{row:X}")).collect();
    for (suffix, read, write) in [("", "", ""), ("NR", "N", ""), ("NW", "", "N"), ("NRNW", "N", "N")] {
        let notation = format!(
            "RCLK{read} RCLKE=1 RE=0 RADDR:11 WCLK{write} WCLKE=1 WE=0 WADDR:11 MASK:16=0 WDATA:16 > RDATA:16; \
             READ_MODE WRITE_MODE INIT_FILE{contents}"
        );
        all.push(memory(&format!("SB_RAM40_4K{suffix}"), &notation, block_ram));
    }
    all
}

/// Each starts at 0. A synchronous set or reset acts only while the flip-flop is enabled.
fn flip_flop(cell: &FpgaCell, circuit: &mut Circuit) -> Result<()> {
    let kind = cell.pins.kind();
    let clock = ControlPin { wire: cell.bit("C")?, positive: !kind.starts_with("SB_DFFN") };
    let mut flop = FlipFlop { clock: Some(clock), start: Some(false), ..FlipFlop::default() };
    for pin in ["R", "S"].into_iter().filter(|pin| cell.has(pin)) {
        let (control, value) = (cell.control(pin)?, Net::literal(pin == "S"));
        match kind.ends_with("SR") || kind.ends_with("SS") {
            true => flop.synchronous.push((control, Some(value))),
            false => flop.asynchronous.push((control, value)),
        }
    }
    if cell.has("E") {
        flop.synchronous.push((cell.control("E")?, None));
    }
    let data = cell.bit("D")?;
    let output = flop.build(circuit, |_, _| data);
    cell.drive(circuit, "Q", &[output])
}

/// `PIN_TYPE` holds, from its lowest bit, two bits each for the input, the output's data and the output's enable.
fn pad(cell: &FpgaCell, circuit: &mut Circuit) -> Result<()> {
    let pin_type = cell.number("PIN_TYPE", 0)?;
    let [input, output, enable] = [0, 2, 4].map(|shift| pin_type >> shift & 3);
    let register = |circuit: &mut Circuit, clock: &str, rising: bool, data: WireId| -> Result<WireId> {
        let clock = ControlPin { wire: cell.bit(clock)?, positive: rising != cell.pins.flag("NEG_TRIGGER") };
        let synchronous = vec![(cell.control("CLOCK_ENABLE")?, None)];
        Ok(FlipFlop { clock: Some(clock), synchronous, ..FlipFlop::default() }.build(circuit, |_, _| data))
    };
    let is_connected = |pin| cell.pins.targets(pin).iter().any(Option::is_some);
    if (enable != 0 && output == 0) || (input > 1 && is_connected("LATCH_INPUT_VALUE")) {
        bail!("a pad with an input latch or with double data rate is not supported");
    }
    let outside = cell.bit("PACKAGE_PIN")?;
    cell.drive(circuit, "GLOBAL_BUFFER_OUTPUT", &[outside])?;
    if is_connected("D_IN_0") {
        let value = if input & 1 == 1 { outside } else { register(circuit, "INPUT_CLK", true, outside)? };
        cell.drive(circuit, "D_IN_0", &[value])?;
    }
    if is_connected("D_IN_1") && is_connected("INPUT_CLK") {
        let value = register(circuit, "INPUT_CLK", false, outside)?;
        cell.drive(circuit, "D_IN_1", &[value])?;
    }
    if enable == 0 {
        return Ok(());
    }
    let mut value = cell.bit("D_OUT_0")?;
    if output != 2 {
        value = register(circuit, "OUTPUT_CLK", true, value)?;
    }
    if output == 3 {
        value = circuit.not(value);
    }
    let is_driving = match enable {
        1 => return cell.drive(circuit, "PACKAGE_PIN", &[value]),
        2 => cell.bit("OUTPUT_ENABLE")?,
        _ => register(circuit, "OUTPUT_CLK", true, cell.bit("OUTPUT_ENABLE")?)?,
    };
    let driven = circuit.and(value, is_driving);
    cell.pins.drive_bus(circuit, "PACKAGE_PIN", &[driven], is_driving)
}

/// One side of a block RAM. Its 256 words have 16 bits, which a narrower mode divides into groups of neighbours: each
/// group has one data pin, and the address bits above the eighth choose a bit in it.
struct RamSide {
    clock: ControlPin,
    enable: WireId,
    word: Vec<WireId>,
    in_group: Vec<WireId>,
}

impl RamSide {
    fn new(cell: &FpgaCell, letter: char, mode: &str, circuit: &mut Circuit) -> Result<RamSide> {
        let mode @ 0..=3 = cell.number(mode, 0)? else { bail!("its `{mode}` must be 0, 1, 2 or 3") };
        let positive = cell.has(&format!("{letter}CLK"));
        let clock = ControlPin {
            wire: cell.bit(&format!("{letter}CLK{}", if positive { "" } else { "N" }))?,
            positive,
        };
        let (port, block) = (cell.bit(&format!("{letter}E"))?, cell.bit(&format!("{letter}CLKE"))?);
        let enable = circuit.and(folded(circuit, port), folded(circuit, block));
        let address: Vec<WireId> =
            cell.input(&format!("{letter}ADDR"))?.into_iter().map(|bit| folded(circuit, bit)).collect();
        Ok(RamSide { clock, enable, word: address[..8].to_vec(), in_group: address[8..8 + mode].to_vec() })
    }

    fn group_size(&self) -> usize {
        1 << self.in_group.len()
    }

    /// The data pin of the group that holds `bit`.
    fn data_pin(&self, bit: usize) -> usize {
        bit - bit % self.group_size() + [0, 0, 1, 3][self.in_group.len()]
    }
}

fn block_ram(cell: &FpgaCell, circuit: &mut Circuit, names: &mut NameTable) -> Result<()> {
    if !cell.word("INIT_FILE", "").is_empty() {
        bail!("a block RAM is supported only without an `INIT_FILE`");
    }
    let (read, write) =
        (RamSide::new(cell, 'R', "READ_MODE", circuit)?, RamSide::new(cell, 'W', "WRITE_MODE", circuit)?);
    let (data, mask) = (cell.input("WDATA")?, cell.input("MASK")?);
    let enable = |bit: usize| {
        let is_chosen = match write.in_group.is_empty() {
            true => circuit.not(folded(circuit, mask[bit])),
            false => decode(circuit, &write.in_group, (bit % write.group_size()) as u64),
        };
        circuit.and(write.enable, is_chosen)
    };
    let enable = (0..16).map(enable).collect();
    let data = (0..16).map(|bit| data[write.data_pin(bit)]).collect();
    let array = MemoryArray {
        contents: (0..16)
            .map(|row| cell.bits(&format!("INIT_{row:X}"), 256))
            .collect::<Result<Vec<_>>>()?
            .concat(),
        writes: vec![ArrayWrite { clock: write.clock, address: write.word, data, enable }],
        reads: vec![ArrayRead { address: read.word.clone(), width: 16, shows_write: None }],
    };
    let words = array.build(cell, "mem", circuit, names)?;
    let flop = FlipFlop {
        clock: Some(read.clock),
        synchronous: vec![(ControlPin::high(read.enable), None)],
        ..FlipFlop::default()
    };
    let mut outputs = [Net::ZERO; 16];
    for (group, bits) in words[0].chunks(read.group_size()).enumerate() {
        let chosen = mux_tree(circuit, bits, &read.in_group);
        outputs[read.data_pin(group * read.group_size())] = flop.build(circuit, |_, _| chosen);
    }
    circuit.add_word(&outputs);
    cell.drive(circuit, "RDATA", &outputs)
}
