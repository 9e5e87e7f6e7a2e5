//! Flip-flops of every kind, as a plain flip-flop with multiplexers around it, and latches.

use super::pins::Pins;
use crate::base::error::{Result, bail};
use crate::netlist::circuit::{Circuit, CircuitNode, ControlPin, Flop, WireId};
use crate::netlist::gate::{Gate, Net};

/// One bit of a register.
#[derive(Default)]
pub(in crate::netlist) struct FlipFlop {
    /// `None` is Yosys's global clock.
    pub clock: Option<ControlPin>,
    pub start: Option<bool>,
    /// Multiplexers from the data on: where the control is active, the value; `None` is an enable.
    pub synchronous: Vec<(ControlPin, Option<WireId>)>,
    /// Resets and loads, the strongest last.
    pub asynchronous: Vec<(ControlPin, WireId)>,
}

impl FlipFlop {
    /// Returns the output. `data` may depend on it.
    pub fn build(&self, circuit: &mut Circuit, data: impl FnOnce(&mut Circuit, WireId) -> WireId) -> WireId {
        let overridden = |circuit: &mut Circuit, wire| {
            self.asynchronous
                .iter()
                .fold(wire, |wire, &(control, value)| circuit.choose(control, wire, value))
        };
        let output = circuit.add(CircuitNode::Gate(Gate::Register));
        let visible = overridden(circuit, output);
        let mut next = data(circuit, visible);
        for &(control, value) in &self.synchronous {
            next = match value {
                Some(value) => circuit.choose(control, next, value),
                None => circuit.choose(control, visible, next),
            };
        }
        let domain = self.clock.map(|clock| circuit.domain(clock));
        if let Some(domain) = domain {
            next = circuit.add(CircuitNode::Clocked { domain, hold: visible, take: next });
        }
        let next = overridden(circuit, next);
        circuit.flops.push(Flop { output, visible, next, start: self.start, domain });
        visible
    }

    /// The same bit as a latch, which is open while its `clock` is active. Without one, it is only set and reset.
    pub fn build_latch(&self, circuit: &mut Circuit, data: WireId) -> WireId {
        let output = latch(circuit, self.clock.unwrap_or(ControlPin::high(Net::ZERO)), data);
        let visible = self
            .asynchronous
            .iter()
            .fold(output, |wire, &(control, value)| circuit.choose(control, wire, value));
        circuit.latches.insert(output, (visible, self.start));
        visible
    }
}

/// A latch without an initial value, a set or a reset.
pub(in crate::netlist) fn latch(circuit: &mut Circuit, enable: ControlPin, data: WireId) -> WireId {
    let enable = if enable.positive { enable.wire } else { circuit.not(enable.wire) };
    circuit.add(CircuitNode::Latch { enable, data })
}

/// The controls of a flip-flop type, which gate-level and word-level cells share.
#[derive(Clone, Copy, PartialEq)]
enum Feature {
    Clock,
    /// The enable of a latch.
    Open,
    Enable,
    SyncReset,
    AsyncReset,
    Load,
    Set,
    Clear,
}

/// A type's features, in the order of the letters in its gate-level name.
fn features(family: &str) -> Option<&'static [Feature]> {
    use Feature::*;
    Some(match family {
        "ff" => &[],
        "dff" => &[Clock],
        "dffe" => &[Clock, Enable],
        "adff" => &[Clock, AsyncReset],
        "adffe" => &[Clock, AsyncReset, Enable],
        "sdff" => &[Clock, SyncReset],
        "sdffe" | "sdffce" => &[Clock, SyncReset, Enable],
        "aldff" => &[Clock, Load],
        "aldffe" => &[Clock, Load, Enable],
        "dffsr" => &[Clock, Set, Clear],
        "dffsre" => &[Clock, Set, Clear, Enable],
        "dlatch" => &[Open],
        "adlatch" => &[Open, AsyncReset],
        "dlatchsr" => &[Open, Set, Clear],
        "sr" => &[Set, Clear],
        _ => return None,
    })
}

impl Feature {
    /// Its pin on a word-level cell and on a gate.
    fn pins(self) -> (&'static str, &'static str) {
        match self {
            Feature::Clock => ("CLK", "C"),
            Feature::Enable | Feature::Open => ("EN", "E"),
            Feature::SyncReset => ("SRST", "R"),
            Feature::AsyncReset => ("ARST", "R"),
            Feature::Load => ("ALOAD", "L"),
            Feature::Set => ("SET", "S"),
            Feature::Clear => ("CLR", "R"),
        }
    }
}

pub(super) fn lower(pins: &Pins, circuit: &mut Circuit) -> Result<bool> {
    // `$_DFFE_PN0P_` is the family `adffe` with the polarities P, N, P and the reset value 0.
    let (family, letters) = match pins.kind().strip_prefix("$_") {
        Some(name) => name.split_once('_').unwrap_or((name, "")),
        None => (&pins.kind()[1..], ""),
    };
    let reset_value =
        letters.chars().find_map(|letter| letter.to_digit(2)).map(|digit| Net::literal(digit == 1));
    let mut family = family.to_lowercase();
    if reset_value.is_some() && family.starts_with('d') {
        family.insert(0, 'a');
    }
    let mut polarities = letters.chars().filter(|letter| "PN".contains(*letter)).map(|letter| letter == 'P');
    let mut controls = |feature: Feature, width: usize| -> Result<Vec<ControlPin>> {
        let (word_pin, gate_pin) = feature.pins();
        let positive = if pins.one_bit { polarities.next() } else { Some(pins.polarity(word_pin)) };
        let Some(positive) = positive else { bail!("unknown cell type `{}`", pins.kind()) };
        let pin = if pins.one_bit { gate_pin } else { word_pin };
        let per_bit = matches!(feature, Feature::Set | Feature::Clear);
        let wires = if per_bit { pins.sized(pin, width)? } else { vec![pins.bit(pin)?; width] };
        Ok(wires.into_iter().map(|wire| ControlPin { wire, positive }).collect())
    };
    let Some(features) = features(&family) else { return Ok(false) };
    let width = if pins.one_bit { 1 } else { pins.width("Q")? };
    let data = if family == "sr" { vec![Net::ZERO; width] } else { pins.sized("D", width)? };
    let mut flops: Vec<FlipFlop> = (0..width).map(|_| FlipFlop::default()).collect();
    for &feature in features {
        let values = match (feature, reset_value) {
            (Feature::SyncReset | Feature::AsyncReset, Some(value)) => vec![value],
            (Feature::SyncReset, None) => pins.constant("SRST_VALUE", 0..width)?,
            (Feature::AsyncReset, None) => pins.constant("ARST_VALUE", 0..width)?,
            (Feature::Load, _) => pins.sized("AD", width)?,
            _ => vec![Net::literal(feature == Feature::Set); width],
        };
        for ((flop, control), value) in flops.iter_mut().zip(controls(feature, width)?).zip(values) {
            match feature {
                Feature::Clock | Feature::Open => flop.clock = Some(control),
                Feature::Enable if family == "sdffce" => flop.synchronous.push((control, None)),
                Feature::Enable => flop.synchronous.insert(0, (control, None)),
                Feature::SyncReset => flop.synchronous.push((control, Some(value))),
                _ => flop.asynchronous.push((control, value)),
            }
        }
    }
    for (flop, start) in flops.iter_mut().zip(pins.start_values("Q")) {
        flop.start = start;
    }
    let is_latch = family == "sr" || family.contains("latch");
    let build = |(flop, data): (&FlipFlop, WireId)| {
        if is_latch { flop.build_latch(circuit, data) } else { flop.build(circuit, |_, _| data) }
    };
    let outputs: Vec<WireId> = flops.iter().zip(data).map(build).collect();
    pins.drive(circuit, "Q", &outputs).map(|()| true)
}
