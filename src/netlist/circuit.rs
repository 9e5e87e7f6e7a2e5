//! The graph while it is built: wires may be read before they are driven, and the clock is still a wire.
//!
//! Nothing that the designer wrote is simplified here, because a gate on a constant is still a gate that can be probed
//! and can pass a glitch. Only the constants that a lowering brings in itself, called padding, fold away.

use hashbrown::{HashMap, HashSet};

use super::gate::{Gate, Net};
use crate::base::error::{Result, bail};

/// An index into [`Circuit::nodes`]. Ordering the circuit turns wires into nets.
pub(super) type WireId = Net;

/// A 0 that a lowering brings in itself, to extend an operand for instance. Gates on it fold away, whereas
/// gates on the design's own constants stay, because they may pass glitches on.
pub(super) const PAD: WireId = Net(2);
pub(super) const PAD_ONE: WireId = Net(3);
/// An `x` or `z` in the user's design.
pub(super) const UNDEFINED: WireId = Net(4);
pub(super) const RESERVED_WIRES: u32 = 5;

/// The origin of what no cell made.
pub(super) const NO_CELL: u32 = u32::MAX;

/// Bounds the memory that a small file can ask for, with a huge RAM or a deep hierarchy.
const MAX_WIRES: usize = 1 << 26;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum CircuitNode {
    Gate(Gate),
    Undriven,
    Alias(WireId),
    /// Transparent while `enable` is 1.
    Latch {
        enable: WireId,
        data: WireId,
    },
    /// `take` where the clock pin `domain` sees an edge at the end of this cycle, else `hold`.
    Clocked {
        domain: u32,
        hold: WireId,
        take: WireId,
    },
}

/// A control pin with its polarity.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct ControlPin {
    pub wire: WireId,
    /// Active high, or on the rising edge.
    pub positive: bool,
}

pub(super) struct Domain {
    pub clock: ControlPin,
    /// The first cell on this clock, for messages.
    pub cell: u32,
}

pub(super) struct Flop {
    pub output: WireId,
    /// What the design sees: `output` behind the multiplexers of asynchronous resets.
    pub visible: WireId,
    pub next: WireId,
    pub start: Option<bool>,
    pub domain: Option<u32>,
}

#[derive(Default)]
pub(super) struct Circuit {
    pub nodes: Vec<CircuitNode>,
    pub probed: Vec<bool>,
    /// The cell that made each node.
    pub origins: Vec<u32>,
    pub flops: Vec<Flop>,
    /// For a latch, its output behind any set or reset, and its initial value.
    pub latches: HashMap<WireId, (WireId, Option<bool>)>,
    pub domains: Vec<Domain>,
    /// Outputs of word-level cells, with the cell.
    pub words: Vec<(Vec<WireId>, u32)>,
    /// Wires that ignore their drivers.
    pub cuts: HashSet<WireId>,
    /// Each cut wire with the output of the driver that it was cut from.
    pub cut_drivers: Vec<(WireId, WireId)>,
    /// What flows into black boxes, each with its cell.
    pub unseen: Vec<(WireId, u32)>,
    /// Buses, which may have several drivers.
    pub tristates: HashSet<WireId>,
    /// Each tristate bus with the enable of one of its drivers.
    pub bus_enables: Vec<(WireId, WireId)>,
    /// The AND gates of multiplexers that are built from ANDs and ORs, each with a select that it depends on.
    pub case_gates: Vec<(WireId, WireId)>,
    /// A wire that was given a second driver.
    pub conflict: Option<WireId>,
    /// Whether new gates are probed.
    pub probing: bool,
    cell: u32,
    domain_numbers: HashMap<ControlPin, u32>,
    shared: HashMap<Gate, WireId>,
}

/// Refuses a design past the size limit. Every step that adds wires calls it, so it also checks for a timeout.
pub(super) fn check_size(wires: usize) -> Result<()> {
    if wires > MAX_WIRES {
        bail!("the design is too large: it has more than {MAX_WIRES} wires as one-bit gates");
    }
    crate::base::cancel::check()
}

pub(super) fn is_pad(wire: WireId) -> bool {
    wire == PAD || wire == PAD_ONE
}

/// Lets a constant of the design fold like padding, where no probe can tell the difference.
pub(super) fn as_pad(wire: WireId) -> WireId {
    match wire {
        Net::ZERO => PAD,
        Net::ONE => PAD_ONE,
        _ => wire,
    }
}

impl Circuit {
    /// The literals, the padding, and undriven wires up to `wire_count`.
    pub fn new(wire_count: usize) -> Circuit {
        let literal = CircuitNode::Gate(Gate::Literal);
        let mut nodes = vec![
            literal,
            literal,
            CircuitNode::Alias(Net::ZERO),
            CircuitNode::Alias(Net::ONE),
            CircuitNode::Alias(Net::ZERO),
        ];
        nodes.resize(wire_count, CircuitNode::Undriven);
        let (probed, origins) = (vec![false; wire_count], vec![NO_CELL; wire_count]);
        Circuit { nodes, probed, origins, cell: NO_CELL, ..Circuit::default() }
    }

    /// Attributes the nodes that are added from now on to `cell`.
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

    pub fn node(&self, wire: WireId) -> CircuitNode {
        self.nodes[wire.index()]
    }

    pub fn add(&mut self, node: CircuitNode) -> WireId {
        self.nodes.push(node);
        self.probed.push(self.probing);
        self.origins.push(self.cell);
        Net(self.nodes.len() as u32 - 1)
    }

    /// Drops the newest wires, which nothing older may read.
    pub fn truncate(&mut self, wire_count: usize) {
        self.nodes.truncate(wire_count);
        self.probed.truncate(wire_count);
        self.origins.truncate(wire_count);
    }

    pub fn make_input(&mut self, wire: WireId) {
        self.nodes[wire.index()] = CircuitNode::Gate(Gate::Input);
        self.probed[wire.index()] = true;
    }

    pub fn drive(&mut self, wire: WireId, value: WireId) {
        if self.node(wire) == CircuitNode::Undriven {
            self.nodes[wire.index()] = CircuitNode::Alias(value);
            self.origins[wire.index()] = self.cell;
        } else if self.cuts.contains(&wire) {
            self.cut_drivers.push((wire, value));
        } else {
            self.conflict.get_or_insert(wire);
        }
    }

    /// A released driver gives 0, so a bus is the OR of its drivers.
    pub fn drive_tristate(&mut self, wire: WireId, value: WireId) {
        match self.node(wire) {
            CircuitNode::Alias(others) if self.tristates.contains(&wire) => {
                self.nodes[wire.index()] = CircuitNode::Alias(self.or(others, value));
            }
            _ => self.drive(wire, value),
        }
        self.tristates.insert(wire);
    }

    pub fn add_word(&mut self, wires: &[WireId]) {
        if self.probing {
            self.words.push((wires.to_vec(), self.cell));
        }
    }

    /// Builds the function of a one-bit cell: of its new gates only the result is probed.
    pub fn opaque(&mut self, function: impl FnOnce(&mut Circuit) -> WireId) -> WireId {
        let probing = std::mem::replace(&mut self.probing, false);
        let result = function(self);
        self.probing = probing;
        if self.origins[result.index()] == self.cell && matches!(self.node(result), CircuitNode::Gate(_)) {
            self.probed[result.index()] = probing;
        }
        result
    }

    pub fn domain(&mut self, clock: ControlPin) -> u32 {
        *self.domain_numbers.entry(clock).or_insert_with(|| {
            self.domains.push(Domain { clock, cell: self.cell });
            self.domains.len() as u32 - 1
        })
    }

    pub fn gate(&mut self, gate: Gate) -> WireId {
        let simpler = if gate.inputs().any(is_pad) { self.without_padding(gate) } else { None };
        simpler.unwrap_or_else(|| self.add(CircuitNode::Gate(gate)))
    }

    /// Builds each distinct gate once in a cell. Equal gates carry the same signal, so no probe is lost.
    pub fn shared(&mut self, gate: Gate) -> WireId {
        if let Some(&wire) = self.shared.get(&gate) {
            return wire;
        }
        let wire = self.gate(gate);
        self.shared.insert(gate, wire);
        wire
    }

    fn without_padding(&mut self, gate: Gate) -> Option<WireId> {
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

    pub fn not(&mut self, a: WireId) -> WireId {
        self.gate(Gate::Not(a))
    }

    pub fn and(&mut self, a: WireId, b: WireId) -> WireId {
        self.gate(Gate::And(a, b))
    }

    pub fn or(&mut self, a: WireId, b: WireId) -> WireId {
        self.gate(Gate::Or(a, b))
    }

    pub fn xor(&mut self, a: WireId, b: WireId) -> WireId {
        self.gate(Gate::Xor(a, b))
    }

    pub fn mux(&mut self, select: WireId, low: WireId, high: WireId) -> WireId {
        self.gate(Gate::Mux { select, low, high })
    }

    /// Records that the AND gates from the wire `first` on pass a multiplexer's cases under `select`.
    pub fn mark_cases(&mut self, first: usize, select: WireId) {
        let ands = (first..self.nodes.len())
            .filter(|&wire| matches!(self.nodes[wire], CircuitNode::Gate(Gate::And(..))));
        self.case_gates.extend(ands.map(|wire| (Net(wire as u32), select)));
    }

    /// A multiplexer whose arms swap for an active-low control, so that it needs no inverter.
    pub fn choose(&mut self, control: ControlPin, inactive: WireId, active: WireId) -> WireId {
        let (low, high) = if control.positive { (inactive, active) } else { (active, inactive) };
        self.mux(control.wire, low, high)
    }

    /// A balanced tree of `gate` over neighbours, or `empty`.
    pub fn reduce(&mut self, wires: &[WireId], gate: fn(WireId, WireId) -> Gate, empty: WireId) -> WireId {
        let mut level = wires.to_vec();
        while level.len() > 1 {
            let join = |pair: &[WireId]| if let [a, b] = *pair { self.gate(gate(a, b)) } else { pair[0] };
            level = level.chunks(2).map(join).collect();
        }
        level.first().copied().unwrap_or(empty)
    }

    pub fn any(&mut self, wires: &[WireId]) -> WireId {
        self.reduce(wires, Gate::Or, PAD)
    }

    pub fn all(&mut self, wires: &[WireId]) -> WireId {
        self.reduce(wires, Gate::And, PAD_ONE)
    }
}

impl ControlPin {
    pub fn high(wire: WireId) -> ControlPin {
        ControlPin { wire, positive: true }
    }
}
