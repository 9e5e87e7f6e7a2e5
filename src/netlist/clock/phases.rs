//! The level of each wire of the clock tree just before and just after the clock edge.

use hashbrown::HashMap;

use crate::netlist::circuit::{Circuit, CircuitNode, PAD, PAD_ONE, WireId, as_pad, is_pad};
use crate::netlist::gate::{Gate, Net};

/// Both levels are functions of this cycle's values; a constant one is padding.
#[derive(Clone, Copy)]
pub(super) struct Phases {
    pub before: WireId,
    /// After the clock has moved and before any flip-flop has.
    pub after: WireId,
    /// It comes through a latch, and so may change while the clock rests.
    pub latched: bool,
    /// `after` lasts only while this is 1: it comes through a latch that a gated clock closes.
    pub only_while: Option<WireId>,
}

impl Phases {
    fn steady(level: WireId) -> Phases {
        Phases { before: level, after: level, latched: false, only_while: None }
    }

    pub fn is_still(&self) -> bool {
        self.before == self.after && is_pad(self.before)
    }

    /// For a clock pin: whether it can only fall where the design's edge should make it rise.
    pub fn is_on_other_edge(&self) -> bool {
        !self.is_still() && (self.before == PAD_ONE || self.after == PAD)
    }
}

pub(super) struct PhaseAnalysis {
    idle: bool,
    /// For wires that do not follow the clock: the gate that drives them, or padding if they are constant.
    steady: Vec<WireId>,
    moving: HashMap<WireId, Phases>,
}

impl PhaseAnalysis {
    /// `idle` is the clock's level before its edge.
    pub fn new(circuit: &mut Circuit, order: &[WireId], clock: Option<WireId>, idle: bool) -> PhaseAnalysis {
        let mut analysis =
            PhaseAnalysis { idle, steady: steady_levels(circuit, order), moving: HashMap::new() };
        let Some(clock) = clock else { return analysis };
        let (before, after) = (as_pad(Net::literal(idle)), as_pad(Net::literal(!idle)));
        analysis.moving.insert(clock, Phases { before, ..Phases::steady(after) });
        for &wire in order {
            if circuit.node(wire).inputs().any(|input| analysis.follows_clock(input)) {
                let phases = analysis.through(circuit, wire);
                if phases.before != phases.after || (phases.latched && !phases.is_still()) {
                    analysis.moving.insert(wire, phases);
                } else {
                    analysis.steady[wire.index()] = phases.before;
                }
            } else if let CircuitNode::Alias(driver) = circuit.node(wire) {
                analysis.steady[wire.index()] = analysis.steady[driver.index()];
            }
        }
        analysis
    }

    pub fn idle_level(&self) -> bool {
        self.idle
    }

    pub fn follows_clock(&self, wire: WireId) -> bool {
        self.moving.contains_key(&wire)
    }

    pub fn is_plain_clock(&self, wire: WireId) -> bool {
        self.moving.get(&wire).is_some_and(|phases| is_pad(phases.before) && is_pad(phases.after))
    }

    pub fn phases(&self, wire: WireId) -> Phases {
        self.moving.get(&wire).copied().unwrap_or_else(|| Phases::steady(self.steady[wire.index()]))
    }

    /// Each domain's clock as if it were active on the rising edge, or `None` if it is another clock.
    pub fn clock_pins(&self, circuit: &mut Circuit) -> Vec<Option<Phases>> {
        let clocks: Vec<_> = circuit.domains.iter().map(|domain| domain.clock).collect();
        let pins = clocks.into_iter().map(|clock| {
            let pin = self.phases(clock.wire);
            let mut rising = |level| if clock.positive { level } else { fold(circuit, Gate::Not(level)) };
            let pin = Phases { before: rising(pin.before), after: rising(pin.after), ..pin };
            (self.follows_clock(clock.wire) || pin.is_still()).then_some(pin)
        });
        pins.collect()
    }

    fn through(&self, circuit: &mut Circuit, wire: WireId) -> Phases {
        let gate = match circuit.node(wire) {
            CircuitNode::Alias(driver) => return self.phases(driver),
            CircuitNode::Latch { enable, .. } => {
                let closed = fold(circuit, Gate::Not(self.phases(enable).after));
                return Phases {
                    latched: true,
                    only_while: (closed != PAD_ONE).then_some(closed),
                    ..Phases::steady(wire)
                };
            }
            CircuitNode::Gate(gate) => gate,
            // The clock reaches a flip-flop's data. Any two different levels get that refused.
            CircuitNode::Clocked { .. } | CircuitNode::Undriven => {
                return Phases { before: PAD, ..Phases::steady(wire) };
            }
        };
        let inputs: Vec<Phases> = gate.inputs().map(|input| self.phases(input)).collect();
        let mut only_while = None;
        for needed in inputs.iter().filter_map(|input| input.only_while) {
            // The other input may block the latch's output whenever the latch is open.
            let blocking = match gate {
                Gate::And(..) => Some(needed),
                Gate::Or(..) => Some(fold(circuit, Gate::Not(needed))),
                _ => None,
            };
            if !inputs.iter().any(|input| input.only_while.is_none() && Some(input.after) == blocking) {
                only_while = Some(only_while.map_or(needed, |other| fold(circuit, Gate::And(other, needed))));
            }
        }
        Phases {
            before: fold(circuit, gate.map(|input| self.phases(input).before)),
            after: fold(circuit, gate.map(|input| self.phases(input).after)),
            latched: inputs.iter().any(|input| input.latched),
            only_while,
        }
    }
}

/// Sees through aliases and finds constants, such as a test mode that is tied off. Changes no gate.
pub(super) fn steady_levels(circuit: &Circuit, order: &[WireId]) -> Vec<WireId> {
    let mut levels = vec![PAD; circuit.nodes.len()];
    for &wire in order {
        levels[wire.index()] = match circuit.node(wire) {
            CircuitNode::Undriven => PAD,
            CircuitNode::Alias(driver) => levels[driver.index()],
            CircuitNode::Gate(Gate::Literal) => as_pad(wire),
            CircuitNode::Gate(gate) => constant(gate.map(|input| levels[input.index()])).unwrap_or(wire),
            CircuitNode::Latch { .. } | CircuitNode::Clocked { .. } => wire,
        };
    }
    levels
}

pub(super) fn constant(gate: Gate) -> Option<WireId> {
    match gate {
        Gate::Not(PAD_ONE) | Gate::And(PAD, _) | Gate::And(_, PAD) | Gate::Or(PAD, PAD) => Some(PAD),
        Gate::Not(PAD) | Gate::Or(PAD_ONE, _) | Gate::Or(_, PAD_ONE) | Gate::And(PAD_ONE, PAD_ONE) => {
            Some(PAD_ONE)
        }
        Gate::Xor(a, b) if is_pad(a) && is_pad(b) => Some(as_pad(Net::literal(a != b))),
        Gate::Mux { select: PAD, low: chosen, .. } | Gate::Mux { select: PAD_ONE, high: chosen, .. } => {
            is_pad(chosen).then_some(chosen)
        }
        Gate::Mux { low, high, .. } => (low == high && is_pad(low)).then_some(low),
        _ => None,
    }
}

/// Builds a gate in a form in which equal levels mostly come out as one wire.
fn fold(circuit: &mut Circuit, gate: Gate) -> WireId {
    match gate {
        Gate::Not(inner) => match circuit.node(inner) {
            CircuitNode::Gate(Gate::Not(twice)) => twice,
            _ => circuit.shared(gate),
        },
        Gate::Mux { select, low: PAD, high: PAD_ONE } => select,
        Gate::Mux { low, high, .. } if low == high => low,
        _ => circuit.shared(gate),
    }
}
