//! The block RAMs of Xilinx's 7 series and UltraScale.
//!
//! A block has two arrays: its data, and a parity bit for each byte. Each of its two ports reads into an output latch,
//! which is a register here, and may have a second register behind that. A port that reads a word while the other port
//! writes it gets the old word.

use super::array::{ArrayRead, ArrayWrite, MemoryArray, folded};
use super::primitive::{FpgaCell, FpgaPrimitive, memory};
use crate::base::error::{Result, bail};
use crate::netlist::cells::FlipFlop;
use crate::netlist::circuit::{Circuit, ControlPin, PAD, WireId};
use crate::netlist::names::NameTable;

/// The pins of one port.
struct BlockPort {
    letter: char,
    clock: &'static str,
    enable: &'static str,
    address: &'static str,
    write_enable: &'static str,
    latch_reset: &'static str,
    register_reset: &'static str,
    register_enable: &'static str,
    /// For the data and for the parity, each as the 7 series and as UltraScale spell it.
    inputs: [[&'static str; 2]; 2],
    outputs: [[&'static str; 2]; 2],
}

const PORTS: [BlockPort; 2] = [
    BlockPort {
        letter: 'A',
        clock: "CLKARDCLK",
        enable: "ENARDEN",
        address: "ADDRARDADDR",
        write_enable: "WEA",
        latch_reset: "RSTRAMARSTRAM",
        register_reset: "RSTREGARSTREG",
        register_enable: "REGCEAREGCE",
        inputs: [["DIADI", "DINADIN"], ["DIPADIP", "DINPADINP"]],
        outputs: [["DOADO", "DOUTADOUT"], ["DOPADOP", "DOUTPADOUTP"]],
    },
    BlockPort {
        letter: 'B',
        clock: "CLKBWRCLK",
        enable: "ENBWREN",
        address: "ADDRBWRADDR",
        write_enable: "WEBWE",
        latch_reset: "RSTRAMB",
        register_reset: "RSTREGB",
        register_enable: "REGCEB",
        inputs: [["DIBDI", "DINBDIN"], ["DIPBDIP", "DINPBDINP"]],
        outputs: [["DOBDO", "DOUTBDOUT"], ["DOPBDOP", "DOUTPBDOUTP"]],
    },
];

/// Features without a model, each with the value that turns it off.
const MUST_BE_OFF: [(&str, &str); 10] = [
    ("INIT_FILE", "NONE"),
    ("EN_ECC_READ", "FALSE"),
    ("EN_ECC_WRITE", "FALSE"),
    ("EN_ECC_PIPE", "FALSE"),
    ("RAM_EXTENSION_A", "NONE"),
    ("RAM_EXTENSION_B", "NONE"),
    ("CASCADE_ORDER_A", "NONE"),
    ("CASCADE_ORDER_B", "NONE"),
    ("ENADDRENA", "FALSE"),
    ("ENADDRENB", "FALSE"),
];

/// With `#` for the letter of each port.
const PARAMETERS: &str =
    "DO#_REG INIT_# SRVAL_# READ_WIDTH_# WRITE_WIDTH_# WRITE_MODE_# RSTREG_PRIORITY_# RDADDRCHANGE#";
const SHARED_PARAMETERS: &str =
    "RAM_MODE RDADDR_COLLISION_HWCONFIG SIM_COLLISION_CHECK SIM_DEVICE CLOCK_DOMAINS SLEEP_ASYNC LOC";

pub(super) fn primitives() -> Vec<(String, FpgaPrimitive)> {
    let primitive = |(name, bytes, series, address_bits): (&str, usize, usize, usize)| {
        let bits = 8 * bytes;
        let mut inputs = format!("WEA:{bytes} WEBWE:{} ", 2 * bytes);
        inputs += "SLEEP=0 ECCPIPECE=0 INJECTDBITERR=0 INJECTSBITERR=0 CASINDBITERR=0 CASINSBITERR=0";
        let mut outputs = "DBITERR SBITERR ECCPARITY:8 RDADDRECC:9 CASOUTDBITERR CASOUTSBITERR".to_owned();
        let mut parameters = format!("{SHARED_PARAMETERS} {}", MUST_BE_OFF.map(|(name, _)| name).join(" "));
        for port in &PORTS {
            let BlockPort {
                letter: x,
                clock,
                enable,
                address,
                latch_reset,
                register_reset,
                register_enable,
                ..
            } = port;
            let [[data_in, parity_in], [data_out, parity_out]] =
                [port.inputs, port.outputs].map(|pins| pins.map(|pin| pin[series]));
            inputs += &format!(
                " {clock}~ {enable}~ {latch_reset}~ {register_reset}~ {register_enable} {address}:{address_bits} \
                 {data_in}:{bits} {parity_in}:{bytes} CASCADEIN{x}=0 ADDREN{x}=1 CASDIN{x}:{bits}=0 CASDINP{x}:{bytes}=0 \
                 CASDIMUX{x}=0 CASDOMUX{x}=0 CASDOMUXEN_{x}=0 CASOREGIMUX{x}=0 CASOREGIMUXEN_{x}=0"
            );
            outputs += &format!(
                " {data_out}:{bits} {parity_out}:{bytes} CASCADEOUT{x} CASDOUT{x}:{bits} CASDOUTP{x}:{bytes}"
            );
            parameters += &format!(" {}", PARAMETERS.replace('#', &x.to_string()));
        }
        parameters.extend((0..32 * bytes).map(|row| format!(" INIT_{row:02X}")));
        parameters.extend((0..4 * bytes).map(|row| format!(" INITP_{row:02X}")));
        memory(name, &format!("{inputs} > {outputs}; {parameters}"), lower)
    };
    [("RAMB18E1", 2, 0, 14), ("RAMB36E1", 4, 0, 16), ("RAMB18E2", 2, 1, 14), ("RAMB36E2", 4, 1, 15)]
        .map(primitive)
        .into()
}

/// One of the two arrays of a block.
struct BlockPlane<'a> {
    cell: &'a FpgaCell<'a>,
    is_parity: bool,
    is_ultrascale: bool,
    /// The width of a port's pins: 16 or 32 bits of data.
    port_bits: usize,
}

fn lower(cell: &FpgaCell, circuit: &mut Circuit, names: &mut NameTable) -> Result<()> {
    if let Some((name, off)) = MUST_BE_OFF.iter().find(|(name, off)| cell.word(name, off) != *off) {
        bail!("a block RAM is supported only with `{name}` set to {off}");
    }
    if folded(circuit, cell.bit("SLEEP")?) != PAD {
        bail!("a block RAM is supported only with its pin `SLEEP` tied to 0");
    }
    let (is_ultrascale, port_bits) = (cell.pins.kind().ends_with('2'), 8 * cell.width("WEA"));
    [false, true].into_iter().try_for_each(|is_parity| {
        BlockPlane { cell, is_parity, is_ultrascale, port_bits }.build(circuit, names)
    })
}

impl BlockPlane<'_> {
    /// How many bits of this array go with `data_bits` bits of data.
    fn share(&self, data_bits: usize) -> usize {
        if self.is_parity { data_bits / 8 } else { data_bits }
    }

    fn pin(&self, spellings: &[[&'static str; 2]; 2]) -> &'static str {
        spellings[usize::from(self.is_parity)][usize::from(self.is_ultrascale)]
    }

    /// The bits of data in a port's word. Only port A reads, and only port B writes, with the pins of both.
    fn data_bits(&self, access: &str, port: &BlockPort) -> Result<usize> {
        let parameter = format!("{access}_WIDTH_{}", port.letter);
        let most =
            if (access == "READ") == (port.letter == 'A') { 2 * self.port_bits } else { self.port_bits };
        match self.cell.number(&parameter, 0)? {
            width @ (0 | 1 | 2 | 4) => Ok(width),
            width @ (9 | 18 | 36 | 72) if width / 9 * 8 <= most => Ok(width / 9 * 8),
            width => bail!("its `{parameter}` cannot be {width}"),
        }
    }

    fn address(&self, port: &BlockPort, data_bits: usize) -> Result<Vec<WireId>> {
        Ok(self.cell.input(port.address)?
            [data_bits.ilog2() as usize..(1024 * self.port_bits).ilog2() as usize]
            .to_vec())
    }

    /// The port's enable for each byte that it writes.
    fn byte_enables(&self, port: &BlockPort, data_bits: usize, circuit: &Circuit) -> Result<Vec<WireId>> {
        let pins = self.cell.input(port.write_enable)?;
        Ok(pins[..data_bits.div_ceil(8)].iter().map(|&pin| folded(circuit, pin)).collect())
    }

    fn build(&self, circuit: &mut Circuit, names: &mut NameTable) -> Result<()> {
        let cell = self.cell;
        let stem = if self.is_parity { "INITP" } else { "INIT" };
        let rows =
            (0..self.share(4 * self.port_bits)).map(|row| cell.bits(&format!("{stem}_{row:02X}"), 256));
        let mut array = MemoryArray {
            contents: rows.collect::<Result<Vec<_>>>()?.concat(),
            writes: Vec::new(),
            reads: Vec::new(),
        };
        // In the simple dual-port mode, port A only reads and port B only writes.
        let widest = self.data_bits("READ", &PORTS[0])?.max(self.data_bits("WRITE", &PORTS[1])?);
        let is_simple = widest > self.port_bits || cell.word("RAM_MODE", "TDP") == "SDP";
        let mut readers = Vec::new();
        for port in &PORTS {
            let bits = |access, idle| {
                if is_simple && port.letter == idle { Ok(0) } else { self.data_bits(access, port) }
            };
            let (written, read) = (bits("WRITE", 'A')?, bits("READ", 'B')?);
            let enable = cell.level(circuit, port.enable)?;
            let enable = folded(circuit, enable);
            let bytes = self.byte_enables(port, written, circuit)?;
            let mode = cell.word(
                &format!("WRITE_MODE_{}", port.letter),
                if self.is_ultrascale { "NO_CHANGE" } else { "WRITE_FIRST" },
            );
            if !["WRITE_FIRST", "READ_FIRST", "NO_CHANGE"].contains(&&*mode) {
                bail!("its `WRITE_MODE_{}` cannot be {mode}", port.letter);
            }
            let mut shows_write = None;
            if self.share(written) > 0 {
                let sources = if written > self.port_bits { &PORTS[..] } else { std::slice::from_ref(port) };
                let data = sources
                    .iter()
                    .map(|source| cell.input(self.pin(&source.inputs)))
                    .collect::<Result<Vec<_>>>()?;
                let data = data.concat()[..self.share(written)].to_vec();
                let enables: Vec<WireId> = bytes.iter().map(|&byte| circuit.and(enable, byte)).collect();
                let enable = (0..data.len()).map(|bit| enables[bit / self.share(8)]).collect();
                shows_write = (mode == "WRITE_FIRST").then_some(array.writes.len());
                array.writes.push(ArrayWrite {
                    clock: cell.control(port.clock)?,
                    address: self.address(port, written)?,
                    data,
                    enable,
                });
            }
            if self.share(read) > 0 {
                let writing = if mode == "NO_CHANGE" { circuit.any(&bytes) } else { PAD };
                let index = (enable != PAD).then_some(array.reads.len());
                if index.is_some() {
                    array.reads.push(ArrayRead {
                        address: self.address(port, read)?,
                        width: self.share(read),
                        shows_write,
                    });
                }
                readers.push((port, read, index, [enable, writing]));
            }
        }
        let words = array.build(cell, if self.is_parity { "parity" } else { "mem" }, circuit, names)?;
        for (port, read, index, controls) in readers {
            let word = index.map_or_else(|| vec![PAD; self.share(read)], |index| words[index].clone());
            let half = read.min(self.port_bits);
            for (pins, word) in
                PORTS.iter().skip_while(|pins| pins.letter != port.letter).zip(word.chunks(self.share(half)))
            {
                let output = self.output(port, (pins.letter, half), word, controls, circuit)?;
                cell.drive(circuit, self.pin(&pins.outputs), &output)?;
            }
        }
        Ok(())
    }

    /// The registers between the array and the output pins of port `letter`, which carry `data_bits` bits of data.
    fn output(
        &self,
        port: &BlockPort,
        (letter, data_bits): (char, usize),
        word: &[WireId],
        [enable, writing]: [WireId; 2],
        circuit: &mut Circuit,
    ) -> Result<Vec<WireId>> {
        let cell = self.cell;
        // In these two parameters, the parity bits lie above the data.
        let first = if self.is_parity { data_bits } else { 0 };
        let starts = cell.bits(&format!("INIT_{letter}"), first + word.len())?;
        let resets = cell.table(&format!("SRVAL_{letter}"), first + word.len())?;
        let has_register = cell.number(&format!("DO{}_REG", port.letter), self.is_ultrascale.into())? == 1;
        let enable_wins = cell.word(&format!("RSTREG_PRIORITY_{}", port.letter), "RSTREG") == "REGCE";
        let clock = Some(cell.control(port.clock)?);
        let mut outputs = Vec::new();
        for ((&data, &start), &value) in word.iter().zip(&starts[first..]).zip(&resets[first..]) {
            let mut stages = vec![vec![
                (ControlPin { wire: writing, positive: false }, None),
                (cell.control(port.latch_reset)?, Some(value)),
                (ControlPin::high(enable), None),
            ]];
            if has_register {
                let (enable, reset) = (
                    (cell.control(port.register_enable)?, None),
                    (cell.control(port.register_reset)?, Some(value)),
                );
                stages.push(if enable_wins { vec![reset, enable] } else { vec![enable, reset] });
            }
            outputs.push(stages.into_iter().fold(data, |data, synchronous| {
                match enable {
                    // The clock of a port that is never enabled may be anything.
                    PAD if !has_register => start.map_or(cell.pins.flat.undefined, WireId::literal),
                    _ => FlipFlop { clock, start, synchronous, asynchronous: Vec::new() }
                        .build(circuit, |_, _| data),
                }
            }));
        }
        circuit.add_word(&outputs);
        Ok(outputs)
    }
}
