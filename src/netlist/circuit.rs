//! The graph while it is built: wires may be read before they are driven, and the clock is still a wire.

use hashbrown::{HashMap, HashSet};

use super::graph::{Gate, Net};
use crate::error::{Result, bail};

/// An index into [`Circuit::nodes`]. Ordering the circuit turns wires into nets.
pub(super) type Wire = Net;

/// A 0 that a lowering brings in itself, to extend an operand for instance. Gates on it fold away, whereas
/// gates on the design's own constants stay, because they may pass glitches on.
pub(super) const PAD: Wire = Net(2);
pub(super) const PAD_ONE: Wire = Net(3);
/// An `x` or `z` in the user's design.
pub(super) const UNDEFINED: Wire = Net(4);
pub(super) const RESERVED_WIRES: u32 = 5;

/// The origin of what no cell made.
pub(super) const NO_CELL: u32 = u32::MAX;

/// Bounds the memory that a small file can ask for, with a huge RAM or a deep hierarchy.
const MAX_WIRES: usize = 1 << 26;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Node {
    Gate(Gate),
    Undriven,
    Alias(Wire),
    /// Transparent while `enable` is 1. Only a clock gate may hold one.
    Latch {
        enable: Wire,
        data: Wire,
    },
    /// `take` where the clock pin `domain` sees an edge at the end of this cycle, else `hold`.
    Clocked {
        domain: u32,
        hold: Wire,
        take: Wire,
    },
}

/// A control pin with its polarity.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Control {
    pub wire: Wire,
    /// Active high, or on the rising edge.
    pub positive: bool,
}

pub(super) struct Domain {
    pub clock: Control,
    /// The first cell on this clock, for messages.
    pub cell: u32,
}

pub(super) struct Flop {
    pub output: Wire,
    /// What the design sees: `output` behind the multiplexers of asynchronous resets.
    pub visible: Wire,
    pub next: Wire,
    pub start: Option<bool>,
    pub domain: Option<u32>,
}

#[derive(Default)]
pub(super) struct Circuit {
    pub nodes: Vec<Node>,
    pub probed: Vec<bool>,
    /// The cell that made each node.
    pub origins: Vec<u32>,
    pub flops: Vec<Flop>,
    pub domains: Vec<Domain>,
    /// Outputs of word-level cells, with the cell.
    pub words: Vec<(Vec<Wire>, u32)>,
    /// Wires that ignore their drivers.
    pub cuts: HashSet<Wire>,
    /// What those would carry without the cut.
    pub cut_drivers: Vec<(Wire, Wire)>,
    /// What flows into black boxes, each with its cell.
    pub unseen: Vec<(Wire, u32)>,
    pub tristates: HashSet<Wire>,
    /// Each of those with the enable of one of its drivers.
    pub bus_enables: Vec<(Wire, Wire)>,
    /// A wire that was given a second driver.
    pub conflict: Option<Wire>,
    /// Whether new gates are probed.
    pub probing: bool,
    cell: u32,
    domain_numbers: HashMap<Control, u32>,
    shared: HashMap<Gate, Wire>,
}

/// Each step that grows the design comes by here, so this is also where loading can be stopped.
pub(super) fn check_size(wires: usize) -> Result<()> {
    if wires > MAX_WIRES {
        bail!("the design is too large: it has more than {MAX_WIRES} wires as one-bit gates");
    }
    crate::cancel::check()
}

pub(super) fn is_pad(wire: Wire) -> bool {
    wire == PAD || wire == PAD_ONE
}

/// Lets a constant of the design fold like padding, where no probe can tell the difference.
pub(super) fn as_pad(wire: Wire) -> Wire {
    match wire {
        Net::ZERO => PAD,
        Net::ONE => PAD_ONE,
        _ => wire,
    }
}

impl Circuit {
    /// The literals, the padding, and undriven wires up to `wire_count`.
    pub fn new(wire_count: usize) -> Circuit {
        let literal = Node::Gate(Gate::Literal);
        let mut nodes =
            vec![literal, literal, Node::Alias(Net::ZERO), Node::Alias(Net::ONE), Node::Alias(Net::ZERO)];
        nodes.resize(wire_count, Node::Undriven);
        let (probed, origins) = (vec![false; wire_count], vec![NO_CELL; wire_count]);
        Circuit { nodes, probed, origins, cell: NO_CELL, ..Circuit::default() }
    }

    /// What follows belongs to `cell`.
    pub fn begin_cell(&mut self, cell: u32, probing: bool) {
        (self.cell, self.probing) = (cell, probing);
        if !self.shared.is_empty() {
            self.shared = HashMap::new();
        }
    }

    /// Refuses a cell that is about to need `factors`' product of gates.
    pub fn reserve(&self, factors: &[usize]) -> Result<()> {
        let wanted = factors.iter().fold(1usize, |product, &factor| product.saturating_mul(factor));
        check_size(wanted.saturating_add(self.nodes.len()))
    }

    pub fn node(&self, wire: Wire) -> Node {
        self.nodes[wire.index()]
    }

    pub fn add(&mut self, node: Node) -> Wire {
        self.nodes.push(node);
        self.probed.push(self.probing);
        self.origins.push(self.cell);
        Net(self.nodes.len() as u32 - 1)
    }

    pub fn make_input(&mut self, wire: Wire) {
        self.nodes[wire.index()] = Node::Gate(Gate::Input);
        self.probed[wire.index()] = true;
    }

    pub fn drive(&mut self, wire: Wire, value: Wire) {
        if self.node(wire) == Node::Undriven {
            self.nodes[wire.index()] = Node::Alias(value);
            self.origins[wire.index()] = self.cell;
        } else if self.cuts.contains(&wire) {
            self.cut_drivers.push((wire, value));
        } else {
            self.conflict.get_or_insert(wire);
        }
    }

    /// A released driver gives 0, so a bus is the OR of its drivers.
    pub fn drive_tristate(&mut self, wire: Wire, value: Wire) {
        match self.node(wire) {
            Node::Alias(others) if self.tristates.contains(&wire) => {
                self.nodes[wire.index()] = Node::Alias(self.or(others, value));
            }
            _ => self.drive(wire, value),
        }
        self.tristates.insert(wire);
    }

    pub fn add_word(&mut self, wires: &[Wire]) {
        if self.probing {
            self.words.push((wires.to_vec(), self.cell));
        }
    }

    /// Builds the function of a one-bit cell: of its new gates only the result is probed.
    pub fn opaque(&mut self, function: impl FnOnce(&mut Circuit) -> Wire) -> Wire {
        let probing = std::mem::replace(&mut self.probing, false);
        let result = function(self);
        self.probing = probing;
        if self.origins[result.index()] == self.cell && matches!(self.node(result), Node::Gate(_)) {
            self.probed[result.index()] = probing;
        }
        result
    }

    pub fn domain(&mut self, clock: Control) -> u32 {
        *self.domain_numbers.entry(clock).or_insert_with(|| {
            self.domains.push(Domain { clock, cell: self.cell });
            self.domains.len() as u32 - 1
        })
    }

    pub fn gate(&mut self, gate: Gate) -> Wire {
        let simpler = if gate.inputs().any(is_pad) { self.without_padding(gate) } else { None };
        simpler.unwrap_or_else(|| self.add(Node::Gate(gate)))
    }

    /// Builds each distinct gate once in a cell. Twins carry the same signal, so no probe is lost.
    pub fn shared(&mut self, gate: Gate) -> Wire {
        if let Some(&wire) = self.shared.get(&gate) {
            return wire;
        }
        let wire = self.gate(gate);
        self.shared.insert(gate, wire);
        wire
    }

    fn without_padding(&mut self, gate: Gate) -> Option<Wire> {
        Some(match gate {
            Gate::Not(PAD) | Gate::Or(PAD_ONE, _) | Gate::Or(_, PAD_ONE) => PAD_ONE,
            Gate::Not(PAD_ONE) | Gate::And(PAD, _) | Gate::And(_, PAD) => PAD,
            Gate::And(PAD_ONE, other) | Gate::And(other, PAD_ONE) => other,
            Gate::Or(PAD, other) | Gate::Or(other, PAD) => other,
            Gate::Xor(PAD, other) | Gate::Xor(other, PAD) => other,
            Gate::Xor(PAD_ONE, other) | Gate::Xor(other, PAD_ONE) => self.not(other),
            Gate::Mux { select: PAD, low, .. } => low,
            Gate::Mux { select: PAD_ONE, high, .. } => high,
            Gate::Mux { low, high, .. } if low == high => low,
            _ => return None,
        })
    }

    pub fn not(&mut self, a: Wire) -> Wire {
        self.gate(Gate::Not(a))
    }

    pub fn and(&mut self, a: Wire, b: Wire) -> Wire {
        self.gate(Gate::And(a, b))
    }

    pub fn or(&mut self, a: Wire, b: Wire) -> Wire {
        self.gate(Gate::Or(a, b))
    }

    pub fn xor(&mut self, a: Wire, b: Wire) -> Wire {
        self.gate(Gate::Xor(a, b))
    }

    pub fn mux(&mut self, select: Wire, low: Wire, high: Wire) -> Wire {
        self.gate(Gate::Mux { select, low, high })
    }

    /// A multiplexer whose arms swap for an active-low control, so that it needs no inverter.
    pub fn choose(&mut self, control: Control, inactive: Wire, active: Wire) -> Wire {
        let (low, high) = if control.positive { (inactive, active) } else { (active, inactive) };
        self.mux(control.wire, low, high)
    }

    /// A balanced tree of `gate` over neighbours, or `empty`.
    pub fn reduce(&mut self, wires: &[Wire], gate: fn(Wire, Wire) -> Gate, empty: Wire) -> Wire {
        let mut level = wires.to_vec();
        while level.len() > 1 {
            let join = |pair: &[Wire]| if let [a, b] = *pair { self.gate(gate(a, b)) } else { pair[0] };
            level = level.chunks(2).map(join).collect();
        }
        level.first().copied().unwrap_or(empty)
    }

    pub fn any(&mut self, wires: &[Wire]) -> Wire {
        self.reduce(wires, Gate::Or, PAD)
    }

    pub fn all(&mut self, wires: &[Wire]) -> Wire {
        self.reduce(wires, Gate::And, PAD_ONE)
    }
}

impl Control {
    pub fn high(wire: Wire) -> Control {
        Control { wire, positive: true }
    }
}
