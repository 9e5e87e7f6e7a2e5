//! Any clocking that comes from one input: both edges, latches, divided clocks, and gates that an input drives.
//!
//! The clock stays in the circuit, as a flip-flop that toggles, and one step of a run is half a cycle. A flip-flop's pin can
//! rise at two moments of a step. It rises *early* if the clock's own edge makes it; that is known one step ahead, so it
//! is an enable. It rises *late* if the new values of flip-flops, latches or inputs make it. Then the output is a
//! [`Gate::Latch`] that picks the data of the previous step. Either way the data is that from before the clock's edge.
//!
//! All gates that are added here are unprobed, and the design's own gates read only sources and latches. So this
//! bookkeeping adds nothing to any glitch set. It costs twice the steps, and one hidden flip-flop for each late one.

use hashbrown::HashMap;

use super::cones::{Images, copy, implied, is_low, sources_behind};
use super::find::is_clock_name;
use super::phases::steady_levels;
use crate::base::error::{Result, bail};
use crate::netlist::circuit::{Circuit, CircuitNode, Flop, NO_CELL, PAD, PAD_ONE, WireId, is_pad};
use crate::netlist::gate::{Gate, Net};
use crate::netlist::import::Import;
use crate::netlist::names::NameTable;

/// The wires that stand for one latch.
#[derive(Clone, Copy)]
struct LatchWires {
    /// Its value in the previous step, and in this one.
    held: WireId,
    value: WireId,
    /// That value as a source, with no way through it for glitches.
    closed: WireId,
}

/// The circuit as it is while some wires have given levels, and so some latches are closed.
///
/// Latches that are never open together may feed each other. Each reads its data through the view of its own enable, in
/// which the way through the others is cut, and so the gates still form no loop.
#[derive(Default)]
struct LatchView {
    levels: Images,
    /// Copies that give a wire's value, and copies that also give its glitches.
    values: Images,
    glitches: Images,
}

/// When the pin of a clock domain rises. Each is 1 or 0 for a whole step.
#[derive(Clone, Copy)]
struct Rises {
    /// As the next step begins.
    early: WireId,
    /// As this step began.
    late: WireId,
}

struct Halves<'a> {
    circuit: &'a mut Circuit,
    clock: Option<WireId>,
    steady: Vec<WireId>,
    latches: HashMap<WireId, LatchWires>,
    views: HashMap<Vec<(WireId, WireId)>, LatchView>,
    /// Applied at the end, since until then the copies must see the design as it was.
    rewrites: Vec<(WireId, CircuitNode)>,
}

/// Says whether a cycle begins at the rising edge.
pub(super) fn resolve(import: &mut Import, order: &[WireId], clock: Option<WireId>) -> Result<bool> {
    let Import { circuit, names, inputs, assumptions, .. } = import;
    let (steady, designed) = (steady_levels(circuit, order), circuit.flops.len());
    let mut halves = Halves {
        circuit,
        clock,
        steady,
        latches: HashMap::new(),
        views: HashMap::new(),
        rewrites: Vec::new(),
    };
    let pins = halves.pins();
    halves.refuse_other_clocks(names, order, &pins)?;
    let begins_high = halves.begins_high(&pins);
    halves.declare_latches(order);
    let rises: Vec<Rises> = pins.iter().map(|&(pin, _)| halves.rises(pin)).collect();
    order.iter().for_each(|&wire| halves.connect_latch(wire));
    halves.connect_flops(names, order, designed, &rises, begins_high)?;
    halves.finish(begins_high);

    if let Some(clock) = clock {
        inputs
            .iter_mut()
            .flat_map(|port| &mut port.nets)
            .filter(|net| **net == clock)
            .for_each(|net| *net = Net::ZERO);
        let edge = if begins_high { "rising" } else { "falling" };
        assumptions.push(format!(
            "A cycle begins at the {edge} edge of {}, where the inputs change, and its two halves are probed apart.",
            names.of_wire(clock)
        ));
    }
    if rises.iter().any(|rises| rises.late != PAD) {
        let balanced = "Divided and gated clocks are balanced: their flip-flops take the data from before the clock's edge.";
        assumptions.push(balanced.to_owned());
    }
    import.phase = clock;
    Ok(begins_high)
}

impl Halves<'_> {
    /// For each domain, a wire that rises at its edge, and its first cell.
    fn pins(&mut self) -> Vec<(WireId, u32)> {
        let domains: Vec<_> = self.circuit.domains.iter().map(|domain| (domain.clock, domain.cell)).collect();
        let rising = domains.into_iter().map(|(pin, cell)| {
            let level = self.steady[pin.wire.index()];
            let wire = if is_pad(level) { level } else { pin.wire };
            (if pin.positive { wire } else { self.circuit.not(wire) }, cell)
        });
        rising.collect()
    }

    /// A flip-flop's clock must come from the design's clock, or from storage. A latch may also open on data.
    fn refuse_other_clocks(&self, names: &NameTable, order: &[WireId], pins: &[(WireId, u32)]) -> Result<()> {
        let circuit = &*self.circuit;
        let enables = order.iter().filter_map(|&wire| match circuit.node(wire) {
            CircuitNode::Latch { enable, .. } => {
                Some((self.steady[enable.index()], circuit.origins[wire.index()], true))
            }
            _ => None,
        });
        let mut seen = hashbrown::HashSet::new();
        let controls = pins.iter().map(|&(pin, cell)| (pin, cell, false)).chain(enables);
        for (pin, cell, is_latch) in controls.filter(|&(pin, ..)| !is_pad(pin) && seen.insert(pin)) {
            let sources = sources_behind(circuit, &self.steady, vec![pin]);
            if self.clock.is_some_and(|clock| sources.contains(&clock)) {
                continue;
            }
            let is_input = |wire: &WireId| circuit.node(*wire) == CircuitNode::Gate(Gate::Input);
            let is_stored =
                |wire: &WireId| circuit.flops.iter().any(|flop| flop.output == *wire && flop.next != *wire);
            let inputs = names.of_wires(sources.iter().copied().filter(is_input));
            let other = inputs.iter().find(|name| is_clock_name(name));
            if other.is_some() || !is_latch && !sources.iter().any(is_stored) {
                let other =
                    other.or(inputs.first()).map_or_else(|| names.of_wire(pin), |name| format!("`{name}`"));
                let clock =
                    self.clock.map_or("an input".to_owned(), |it| format!("the clock {}", names.of_wire(it)));
                bail!(
                    "several clocks: the {} is clocked by {other}, which does not come from {clock}; all clocks must be \
                     made from one input",
                    names.describe_cell(cell)
                );
            }
        }
        Ok(())
    }

    /// A cycle begins at the rising edge, unless the clock's own flip-flops all use the falling one.
    fn begins_high(&mut self, pins: &[(WireId, u32)]) -> bool {
        let Some(clock) = self.clock else { return true };
        let (mut rising, mut falling) = (false, false);
        for &(pin, _) in pins.iter().filter(|(pin, _)| !is_pad(*pin)) {
            let inverse = self.circuit.not(pin);
            for (level, opposite, found) in [(PAD_ONE, PAD, &mut rising), (PAD, PAD_ONE, &mut falling)] {
                *found |= is_low(self.circuit, pin, &mut Images::from([(clock, opposite)]))
                    || is_low(self.circuit, inverse, &mut Images::from([(clock, level)]));
            }
        }
        rising || !falling
    }

    /// A hidden flip-flop that loads in every step.
    fn delay(&mut self, next: WireId, start: Option<bool>) -> WireId {
        let output = self.circuit.add(CircuitNode::Gate(Gate::Register));
        self.circuit.flops.push(Flop { output, visible: output, next, start, domain: None });
        output
    }

    fn declare_latches(&mut self, order: &[WireId]) {
        for &wire in order {
            if let CircuitNode::Latch { .. } = self.circuit.node(wire) {
                self.circuit.begin_cell(self.circuit.origins[wire.index()], false);
                let (visible, start) = self.circuit.latches.get(&wire).copied().unwrap_or((wire, None));
                let (held, value) = (self.delay(visible, start), self.circuit.add(CircuitNode::Undriven));
                self.circuit.flops.last_mut().expect("it was just added").visible = visible;
                let closed = self.circuit.add(CircuitNode::Gate(opaque(value)));
                self.latches.insert(wire, LatchWires { held, value, closed });
            }
        }
        self.circuit.begin_cell(NO_CELL, false);
    }

    /// A copy of `root` that is right while the wires of `given` have their levels.
    fn through_view(&mut self, given: &[(WireId, WireId)], root: WireId, with_glitches: bool) -> WireId {
        let new = || LatchView { levels: given.iter().copied().collect(), ..LatchView::default() };
        let LatchView { levels, values, glitches } = self.views.entry(given.to_vec()).or_insert_with(new);
        copy(self.circuit, root, if with_glitches { glitches } else { values }, |circuit, wire| {
            let CircuitNode::Latch { enable, .. } = circuit.node(wire) else { return None };
            let LatchWires { held, value, closed } = self.latches[&wire];
            Some(match (is_low(circuit, enable, levels), with_glitches) {
                (true, true) => closed,
                (true, false) => held,
                (false, true) => wire,
                (false, false) => value,
            })
        })
    }

    fn connect_latch(&mut self, wire: WireId) {
        let CircuitNode::Latch { enable, data } = self.circuit.node(wire) else { return };
        let mut given = implied(self.circuit, &self.steady, enable);
        // The words of a register file then share one view.
        if let Some(&phase) = given.iter().find(|(source, _)| Some(*source) == self.clock) {
            given = vec![phase];
        }
        let LatchWires { held, value, .. } = self.latches[&wire];
        let [open, new] = [enable, data].map(|root| self.through_view(&given, root, false));
        let data = self.through_view(&given, data, true);
        let chosen = self.circuit.mux(open, held, new);
        self.rewrites.extend([
            (value, CircuitNode::Alias(chosen)),
            (wire, CircuitNode::Gate(Gate::Latch { value, open, data })),
        ]);
    }

    fn rises(&mut self, pin: WireId) -> Rises {
        let clock = self.clock;
        let flip = |circuit: &mut Circuit, wire| (Some(wire) == clock).then(|| circuit.not(wire));
        let after_edge = copy(self.circuit, pin, &mut Images::new(), flip);
        let was_low = self.circuit.not(pin);
        let early = if after_edge == pin { PAD } else { self.circuit.and(was_low, after_edge) };
        // A clock gate's latch is closed whenever the pin is high, so it cannot make the pin rise.
        let given = implied(self.circuit, &self.steady, pin);
        let level = self.through_view(&given, pin, false);
        let sources = sources_behind(self.circuit, &self.steady, vec![level]);
        let is_held = |source: &WireId| {
            Some(*source) == clock || self.latches.values().any(|latch| latch.held == *source)
        };
        if sources.iter().all(is_held) {
            return Rises { early, late: PAD };
        }
        // No edge has passed before the first step.
        let was_high = self.delay(after_edge, Some(true));
        let stayed_low = self.circuit.not(was_high);
        Rises { early, late: self.circuit.and(stayed_low, level) }
    }

    /// Gives the first `designed` flip-flops their edges. The probed gates in front of them see a clock that always fires.
    fn connect_flops(
        &mut self,
        names: &NameTable,
        order: &[WireId],
        designed: usize,
        rises: &[Rises],
        begins_high: bool,
    ) -> Result<()> {
        // The wires behind a clock pin's multiplexer: a copy with the early edges, and the late edge if there is only one.
        let mut clocked: HashMap<WireId, (WireId, Option<WireId>)> = HashMap::new();
        for &wire in order {
            let node = self.circuit.node(wire);
            let image = |input: WireId| clocked.get(&input).map_or(input, |image| image.0);
            let mut lates: Vec<_> = node.inputs().filter_map(|input| Some(clocked.get(&input)?.1)).collect();
            let early = match node {
                CircuitNode::Clocked { domain, hold, take } => {
                    self.rewrites.push((wire, CircuitNode::Alias(take)));
                    lates.push(Some(rises[domain as usize].late));
                    self.circuit.mux(rises[domain as usize].early, image(hold), image(take))
                }
                CircuitNode::Alias(driver) if !lates.is_empty() => image(driver),
                CircuitNode::Gate(gate) if !lates.is_empty() => self.circuit.gate(gate.map(image)),
                _ => continue,
            };
            clocked.insert(wire, (early, lates[0].filter(|_| lates.iter().all(|late| *late == lates[0]))));
        }
        for index in 0..designed {
            let Flop { output, visible, next, .. } = self.circuit.flops[index];
            let cell = self.circuit.origins[output.index()];
            self.circuit.begin_cell(cell, false);
            let (early, late) = match (clocked.get(&next), self.clock) {
                (Some(&(early, Some(late))), _) => (early, late),
                (Some(_), _) => bail!(
                    "the {} has several clocks, of which one is divided or gated without a latch",
                    names.describe_cell(cell)
                ),
                // Yosys's global clock ticks once a cycle.
                (None, Some(clock)) if next != output => {
                    let [low, high] = if begins_high { [next, visible] } else { [visible, next] };
                    (self.circuit.mux(clock, low, high), PAD)
                }
                (None, _) => continue,
            };
            self.circuit.flops[index].next = early;
            if late != PAD {
                let (kept, sampled) =
                    (self.circuit.add(CircuitNode::Gate(Gate::Register)), self.delay(next, Some(false)));
                self.circuit.flops[index].output = kept;
                let value = self.circuit.mux(late, kept, sampled);
                self.rewrites.push((output, CircuitNode::Gate(opaque(value))));
            }
        }
        Ok(())
    }

    fn finish(self, begins_high: bool) {
        let Self { circuit, clock, rewrites, .. } = self;
        circuit.begin_cell(NO_CELL, false);
        rewrites.into_iter().for_each(|(wire, node)| circuit.nodes[wire.index()] = node);
        if let Some(clock) = clock {
            circuit.nodes[clock.index()] = CircuitNode::Gate(Gate::Register);
            let next = circuit.not(clock);
            circuit.flops.push(Flop {
                output: clock,
                visible: clock,
                next,
                start: Some(begins_high),
                domain: None,
            });
        }
        circuit.flops.sort_by_key(|flop| flop.output);
    }
}

/// A source that takes `value` in the same step.
fn opaque(value: WireId) -> Gate {
    Gate::Latch { value, open: Net::ZERO, data: Net::ZERO }
}
