//! Takes the clock out of a design that works at one edge, so that one step of a run is a whole cycle.
//!
//! Each gated register gets a multiplexer that selects on the edges that its gate really makes.

use hashbrown::{HashMap, HashSet};

use super::cones::sources_behind;
use super::phases::{PhaseAnalysis, Phases};
use crate::base::error::{Result, bail};
use crate::base::text::listing;
use crate::netlist::circuit::{Circuit, CircuitNode, NO_CELL, PAD, PAD_ONE, WireId, as_pad, is_pad};
use crate::netlist::gate::{Gate, Net};
use crate::netlist::import::Import;
use crate::netlist::names::NameTable;

pub(super) struct SingleEdge {
    clock: Option<WireId>,
    analysis: PhaseAnalysis,
    /// For each domain, the wire that is 1 in the cycles at whose end it loads.
    pulses: Vec<WireId>,
    /// The inputs that reach a clock gate with no latch between.
    gating_inputs: Vec<WireId>,
}

fn clock_name(names: &NameTable, clock: Option<WireId>) -> String {
    clock.map_or_else(|| "the clock".to_owned(), |clock| format!("the clock {}", names.of_wire(clock)))
}

/// What each flip-flop and latch takes, with its cell.
fn stored_data(circuit: &Circuit) -> impl Iterator<Item = (WireId, u32)> {
    let latched = circuit.nodes.iter().zip(&circuit.origins).filter_map(|(node, &cell)| match node {
        CircuitNode::Latch { data, .. } => Some((*data, cell)),
        _ => None,
    });
    circuit.flops.iter().map(|flop| (flop.next, circuit.origins[flop.output.index()])).chain(latched)
}

impl SingleEdge {
    /// Only adds gates. The error says why a core cannot have this clocking.
    pub fn plan(import: &mut Import, order: &[WireId], clock: Option<WireId>) -> Result<Self> {
        let Import { circuit, names, .. } = import;
        circuit.begin_cell(NO_CELL, false);

        // The design's one edge is the rising one, unless its first clocked register says otherwise.
        let mut analysis = PhaseAnalysis::new(circuit, order, clock, false);
        let mut pins = analysis.clock_pins(circuit);
        if pins.iter().flatten().find(|pin| !pin.is_still()).is_some_and(|pin| pin.is_on_other_edge()) {
            analysis = PhaseAnalysis::new(circuit, order, clock, true);
            pins = analysis.clock_pins(circuit);
        }
        let mut edges = Edges::new(circuit, &pins);
        check_latches(circuit, names, order, &analysis, &mut edges)?;

        let mut pulses = Vec::new();
        for (domain, pin) in pins.iter().enumerate() {
            let (wire, cell) = (circuit.domains[domain].clock.wire, circuit.domains[domain].cell);
            let register = |cell| names.describe_cell(cell);
            let Some(pin) = pin else {
                bail!(
                    "several clocks: the {} is clocked by {}, which does not come from {} through buffers and \
                 gates; a core may have only one clock",
                    register(cell),
                    names.of_wire(wire),
                    clock_name(names, clock)
                )
            };
            if pin.is_on_other_edge() {
                let first =
                    pins.iter().position(|pin| pin.is_some_and(|pin| !pin.is_still())).unwrap_or(domain);
                bail!(
                    "mixed clock edges: the {} and the {} use different edges of {}; a core may use only one",
                    register(circuit.domains[first].cell),
                    register(cell),
                    clock_name(names, clock)
                );
            }
            circuit.begin_cell(cell, false);
            let Some(pulse) = edges.pulse(circuit, pin) else {
                bail!(
                    "the {} is clocked by {}, which is neither {} nor that clock behind an AND or OR gate",
                    register(cell),
                    names.of_wire(wire),
                    clock_name(names, clock)
                )
            };
            pulses.push(pulse);
        }
        Ok(Self { clock, analysis, pulses, gating_inputs: edges.inputs })
    }

    /// Whether whole cycles show all that the design does: each latch only gates a clock, and no input can make an edge.
    pub fn is_exact(&self, Import { circuit, outputs, .. }: &Import) -> bool {
        let enables =
            sources_behind(circuit, &[], circuit.domains.iter().map(|domain| domain.clock.wire).collect());
        let is_latch = |wire: &WireId| matches!(circuit.node(*wire), CircuitNode::Latch { .. });
        let mut data = stored_data(circuit)
            .map(|(data, _)| data)
            .chain(outputs.iter().flat_map(|port| &port.nets).copied());
        self.gating_inputs.is_empty()
            && (0..circuit.nodes.len() as u32)
                .map(Net)
                .filter(is_latch)
                .all(|latch| enables.binary_search(&latch).is_ok())
            && !data.any(|wire| self.analysis.phases(wire).latched)
    }

    /// Says whether the edge is the rising one.
    pub fn apply(self, import: &mut Import) -> Result<bool> {
        let Self { clock, analysis, pulses, gating_inputs } = self;
        let Import { circuit, names, outputs, assumptions, .. } = import;
        if let Some((_, cell)) = stored_data(circuit).find(|&(data, _)| analysis.follows_clock(data)) {
            bail!("{} is used as data by the {}", clock_name(names, clock), names.describe_cell(cell));
        }
        for port in outputs.iter().filter(|port| port.nets.iter().any(|&wire| analysis.follows_clock(wire))) {
            if !port.nets.iter().all(|&wire| analysis.is_plain_clock(wire) || !analysis.follows_clock(wire)) {
                bail!("{} is used as data by the output `{}`", clock_name(names, clock), port.name);
            }
            assumptions.push(format!("The clock on the output `{}` reads as a constant.", port.name));
        }
        if !gating_inputs.is_empty() {
            let inputs = listing(names.of_wires(gating_inputs));
            assumptions.push(format!(
                "Inputs that gate the clock with no latch make no clock edge of their own: {inputs}."
            ));
        }
        remove_clock(circuit, clock, analysis.idle_level(), &pulses);
        Ok(!analysis.idle_level())
    }
}

fn check_latches(
    circuit: &mut Circuit,
    names: &NameTable,
    order: &[WireId],
    analysis: &PhaseAnalysis,
    edges: &mut Edges,
) -> Result<()> {
    for &wire in order {
        let CircuitNode::Latch { enable, .. } = circuit.node(wire) else { continue };
        let enable = analysis.phases(enable);
        let gates_clock = enable.before == PAD_ONE
            && enable.after != PAD_ONE
            && edges.settled(circuit, enable.after) == enable.after;
        if !gates_clock {
            let driven = (0..circuit.nodes.len() as u32)
                .map(Net)
                .filter(|&net| circuit.node(net) == CircuitNode::Alias(wire));
            let name = names.of_wires(driven).pop().map_or_else(String::new, |name| format!(" for `{name}`"));
            bail!(
                "the {} is a latch{name}; a core may have a latch only in a clock gate, where it is open before \
                 the clock edge",
                names.describe_cell(circuit.origins[wire.index()])
            );
        }
    }
    Ok(())
}

/// What is left of the clock tree sees the clock at rest, with its latches open.
fn remove_clock(circuit: &mut Circuit, clock: Option<WireId>, idle: bool, pulses: &[WireId]) {
    if let Some(clock) = clock {
        circuit.nodes[clock.index()] = CircuitNode::Alias(Net::literal(idle));
    }
    for wire in 0..circuit.nodes.len() {
        match circuit.nodes[wire] {
            CircuitNode::Latch { data, .. } => circuit.nodes[wire] = CircuitNode::Alias(data),
            CircuitNode::Clocked { domain, hold, take } => {
                let select = pulses[domain as usize];
                circuit.nodes[wire] = match select {
                    PAD => CircuitNode::Alias(hold),
                    PAD_ONE => CircuitNode::Alias(take),
                    _ => CircuitNode::Gate(Gate::Mux { select, low: hold, high: take }),
                };
                // A gated clock carries its pulse, so a probe can see that.
                if circuit.probed[wire] && matches!(circuit.node(select), CircuitNode::Gate(_)) {
                    circuit.probed[select.index()] |= circuit.origins[select.index()] == NO_CELL
                        || circuit.origins[select.index()] == circuit.domains[domain as usize].cell;
                }
            }
            _ => {}
        }
    }
}

/// Works out in which cycles a clock pin sees an edge.
struct Edges {
    /// For each flip-flop: its next value, and its clock pin's level just after the edge.
    flops: HashMap<WireId, (WireId, Option<WireId>)>,
    /// Inputs that reach a clock gate with no latch between.
    inputs: Vec<WireId>,
    seen_inputs: HashSet<WireId>,
}

impl Edges {
    fn new(circuit: &Circuit, pins: &[Option<Phases>]) -> Edges {
        let level = |domain: Option<u32>| Some(pins[domain? as usize]?.after);
        let flops = circuit.flops.iter().map(|flop| (flop.output, (flop.next, level(flop.domain)))).collect();
        Edges { flops, inputs: Vec::new(), seen_inputs: HashSet::new() }
    }

    /// 1 in the cycles at whose end the pin rises.
    fn pulse(&mut self, circuit: &mut Circuit, pin: &Phases) -> Option<WireId> {
        if pin.is_still() {
            Some(PAD)
        } else if pin.only_while.is_some() {
            None
        } else if pin.before == PAD {
            // With no latch, an enable that rises just after the clock makes an edge too.
            let late = self.settled(circuit, pin.after);
            Some(if late == pin.after { late } else { circuit.or(pin.after, late) })
        } else if pin.after == PAD_ONE && !pin.latched {
            self.settled(circuit, pin.before);
            Some(circuit.not(pin.before))
        } else {
            None
        }
    }

    /// A copy of `level` once the flip-flops have taken their next values. Those behind the very gate that
    /// `level` describes keep theirs: if they moved, the gate has fired anyway.
    fn settled(&mut self, circuit: &mut Circuit, level: WireId) -> WireId {
        let mut copies: HashMap<WireId, WireId> = HashMap::new();
        let mut pending = vec![level];
        while let Some(&wire) = pending.last() {
            let node = circuit.node(wire);
            let inputs =
                node.inputs().filter(|_| !is_pad(wire) && !matches!(node, CircuitNode::Latch { .. }));
            if let Some(input) = inputs.into_iter().find(|input| !copies.contains_key(input)) {
                pending.push(input);
                continue;
            }
            let copy = match node {
                CircuitNode::Gate(Gate::Register) => match self.flops[&wire] {
                    (_, Some(own_level)) if own_level == level => wire,
                    (next, _) => next,
                },
                CircuitNode::Gate(Gate::Input) => {
                    self.inputs.extend(self.seen_inputs.insert(wire).then_some(wire));
                    wire
                }
                CircuitNode::Alias(driver) if !is_pad(wire) && copies[&driver] != driver => copies[&driver],
                CircuitNode::Gate(gate) if gate.inputs().any(|input| copies[&input] != input) => {
                    circuit.gate(gate.map(|input| as_pad(copies[&input])))
                }
                _ => wire,
            };
            copies.insert(wire, copy);
            pending.pop();
        }
        copies[&level]
    }
}
