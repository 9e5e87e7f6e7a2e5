//! A small sequential circuit with its labels, and the options it is checked under.

use std::ops::RangeInclusive;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signal {
    Constant(bool),
    /// Only for the logic in front of a [`Storage`] pin.
    Clock,
    Port {
        port: usize,
        bit: usize,
    },
    Cell {
        cell: usize,
        bit: usize,
    },
}

/// Lowest bit first.
pub type Word = Vec<Signal>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A one-bit Yosys cell such as `$_NAND_`, with a one-bit operand for each pin.
    Gate(&'static str),
    /// An unsigned word-level Yosys cell such as `$xor`, with the operands A, B and S that it has.
    Operator(&'static str),
    /// An inverter on a word. If a circuit has any, the policy keeps the probes to their outputs.
    Watch,
    /// The operands are the data, then the enable and the reset if there are such.
    Register(Register),
    /// One bit. The operands are the data and the clock pin.
    Storage(Storage),
    /// No logic: its operand gets a name, which makes it a word.
    Bundle,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Register {
    pub init: u64,
    pub has_enable: bool,
    pub reset: Option<Reset>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reset {
    pub asynchronous: bool,
    pub value: u64,
}

/// A flip-flop or a latch on any clock. With one of these, a cycle has two halves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Storage {
    pub is_latch: bool,
    /// On the rising edge, or open at 1.
    pub is_positive: bool,
    pub init: bool,
}

/// Operands come from earlier cells, except for data that is stored.
#[derive(Clone, Debug)]
pub struct Cell {
    pub kind: Kind,
    pub operands: Vec<Word>,
    pub width: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Secret,
    Mask,
    Public,
    Fixed(u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Renewal {
    Never,
    Fresh,
    Serial,
}

#[derive(Clone, Debug)]
pub struct Share {
    pub port: usize,
    pub cycles: RangeInclusive<usize>,
}

/// One entry of the policy. If it is renewed, all its shares have the same timing.
#[derive(Clone, Debug)]
pub struct Label {
    pub role: Role,
    pub shares: Vec<Share>,
    pub arithmetic: bool,
    pub renewal: Renewal,
}

#[derive(Clone, Debug)]
pub struct Output {
    pub shares: Vec<Word>,
    pub cycle: usize,
    pub must_be_uniform: bool,
}

#[derive(Clone, Debug)]
pub struct Circuit {
    pub cycles: usize,
    pub checked: RangeInclusive<usize>,
    /// A port that no label drives is left out of the files, and reads as a literal 0.
    pub port_widths: Vec<usize>,
    pub labels: Vec<Label>,
    pub cells: Vec<Cell>,
    pub output: Option<Output>,
    /// That of the `arithmetic` labels, masks among them. Without it they fill their bits.
    pub modulus: Option<Modulus>,
}

#[derive(Clone, Copy, Debug)]
pub struct Modulus {
    pub q: usize,
    pub is_signed: bool,
    /// The shares of secrets XOR to a number in the range.
    pub is_boolean: bool,
}

impl Modulus {
    /// The number in the range with this residue, in two's complement.
    pub fn encode(self, residue: usize) -> usize {
        if self.is_signed && 2 * residue >= self.q { residue.wrapping_sub(self.q) } else { residue }
    }

    pub fn digits(self) -> usize {
        self.q.next_power_of_two().ilog2() as usize
    }
}

impl Circuit {
    pub fn new(cycles: usize) -> Self {
        Self {
            cycles,
            checked: 0..=cycles - 1,
            port_widths: vec![],
            labels: vec![],
            cells: vec![],
            output: None,
            modulus: None,
        }
    }

    pub fn add_port(&mut self, width: usize) -> usize {
        self.port_widths.push(width);
        self.port_widths.len() - 1
    }

    pub fn port_word(&self, port: usize) -> Word {
        (0..self.port_widths[port]).map(|bit| Signal::Port { port, bit }).collect()
    }

    pub fn cell_word(&self, cell: usize) -> Word {
        (0..self.cells[cell].width).map(|bit| Signal::Cell { cell, bit }).collect()
    }

    pub fn add(&mut self, kind: Kind, operands: &[&[Signal]], width: usize) -> Word {
        self.cells.push(Cell { kind, operands: operands.iter().map(|word| word.to_vec()).collect(), width });
        self.cell_word(self.cells.len() - 1)
    }

    pub fn gate(&mut self, name: &'static str, inputs: &[Signal]) -> Signal {
        self.add(Kind::Gate(name), &inputs.chunks(1).collect::<Vec<_>>(), 1)[0]
    }

    pub fn is_driven(&self, port: usize) -> bool {
        self.labels.iter().flat_map(|label| &label.shares).any(|share| share.port == port)
    }

    pub fn label_width(&self, label: &Label) -> usize {
        self.port_widths[label.shares[0].port]
    }

    /// How many independent values the label takes in the run.
    pub fn instances(label: &Label) -> usize {
        if label.renewal == Renewal::Never { 1 } else { label.shares[0].cycles.clone().count() }
    }

    pub fn variable_count(&self) -> usize {
        let labelled = self.labels.iter().filter(|label| !matches!(label.role, Role::Fixed(_)));
        labelled.map(|label| self.label_width(label) * label.shares.len() * Self::instances(label)).sum()
    }

    pub fn modulus_of(&self, label: &Label) -> Option<Modulus> {
        let modulus = self.modulus.filter(|_| label.arithmetic)?;
        Some(Modulus { is_boolean: modulus.is_boolean && label.shares.len() > 1, ..modulus })
    }

    /// How many values each share takes. Of Boolean shares in a range, the last counts the numbers.
    pub fn radices(&self, label: &Label) -> Vec<usize> {
        let radix = |share: usize| match self.modulus_of(label) {
            Some(modulus) if !modulus.is_boolean || share + 1 == label.shares.len() => modulus.q,
            _ => 1 << self.label_width(label),
        };
        (0..label.shares.len()).map(radix).collect()
    }

    /// How many assignments the labels have.
    pub fn rows(&self) -> usize {
        let labelled = self.labels.iter().filter(|label| !matches!(label.role, Role::Fixed(_)));
        let own = |label: &Label| {
            self.radices(label).iter().product::<usize>().saturating_pow(Self::instances(label) as u32)
        };
        labelled.map(own).fold(1, usize::saturating_mul)
    }

    pub fn has_halves(&self) -> bool {
        let reads_clock = |cell: &Cell| cell.operands.concat().contains(&Signal::Clock);
        self.cells.iter().any(|cell| matches!(cell.kind, Kind::Storage(_)) || reads_clock(cell))
    }

    pub fn has_watch(&self) -> bool {
        self.cells.iter().any(|cell| cell.kind == Kind::Watch)
    }

    /// Whether all cells are one bit wide in Yosys's sense, so that words come from net names.
    pub fn is_gate_level(&self) -> bool {
        self.cells.iter().all(|cell| match cell.kind {
            Kind::Gate(_) | Kind::Storage(_) | Kind::Bundle => true,
            Kind::Register(_) => cell.width == 1,
            Kind::Operator(_) | Kind::Watch => false,
        })
    }

    fn signals_mut(&mut self) -> impl Iterator<Item = &mut Signal> {
        let operands = self.cells.iter_mut().flat_map(|cell| &mut cell.operands);
        operands.chain(self.output.iter_mut().flat_map(|output| &mut output.shares)).flatten()
    }

    /// `new` reads only earlier cells.
    pub fn insert_cell(&mut self, at: usize, new: Cell) {
        for signal in self.signals_mut() {
            if let Signal::Cell { cell, .. } = signal {
                *cell += usize::from(*cell >= at);
            }
        }
        self.cells.insert(at, new);
    }

    /// Removes a cell. Whatever read its output reads `substitute`, which comes from earlier cells.
    pub fn remove_cell(&mut self, removed: usize, substitute: &[Signal]) {
        self.cells.remove(removed);
        for signal in self.signals_mut() {
            match *signal {
                Signal::Cell { cell, bit } if cell == removed => *signal = substitute[bit % substitute.len()],
                Signal::Cell { cell, bit } if cell > removed => {
                    *signal = Signal::Cell { cell: cell - 1, bit }
                }
                _ => {}
            }
        }
    }
}
