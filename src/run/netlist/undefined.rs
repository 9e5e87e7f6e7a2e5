//! Covers every value of the bits that nobody gave: registers without an initial value, `x`, and undriven nets.
//!
//! Such a bit is a public variable. Most are reset or overwritten before they meet a mask or a share, and as variables
//! they would only slow the proof. So a shadow first finds those that meet one, in a value or in a glitch. The others
//! may stay 0: whatever they are, each labelled wire has the same expression and glitch set, and all else is constant.

use super::shadow::{Repeats, ShadowValue};
use super::stimulus::Stimulus;
use super::wiring::bit_ranges;
use crate::netlist::{Gate, Net};
use crate::policy::Until;
use crate::sim::Logic;

/// A shadow can take a signal for undefined that a reset does define. So `until` waits this long even then.
const PATIENCE: u64 = 64;

#[derive(Default)]
pub(super) struct Undefined {
    /// The registers that need a variable, by the name of each run of bits.
    pub variables: Vec<(String, Vec<usize>)>,
    /// Before this cycle, the signal of `until` is undefined.
    pub until_from: u64,
    /// Before this one it may be, and its expression tells.
    pub until_doubtful: u64,
}

/// What is known of a net's stability, for all values of the undefined bits.
#[derive(Clone, Copy, Default)]
struct Steadiness {
    is_held: bool,
    is_unstable: bool,
    /// Its glitch set may hold a mask or a share.
    carries: bool,
    /// The undefined bits that may decide whether it is stable or held.
    doubt: u64,
    /// Its value, if that is a constant.
    constant: Option<bool>,
    is_undefined: bool,
}

impl Steadiness {
    fn join(self, other: Self) -> Self {
        Self {
            is_held: self.is_held && other.is_held,
            is_unstable: self.is_unstable || other.is_unstable,
            carries: self.carries || other.carries,
            doubt: self.doubt | other.doubt,
            ..Self::default()
        }
    }

    /// Whether it may hold an AND at 0.
    fn may_block(self) -> bool {
        !self.is_unstable && self.constant.map_or(self.is_undefined, |value| !value)
    }
}

/// Passes stability through gates. It leaves their values to the shadow.
struct StabilityLogic {
    /// The undefined bits that have met a mask or a share.
    met: u64,
    /// What the present gate would be as a source.
    as_source: Steadiness,
}

impl Logic for StabilityLogic {
    type Bit = Steadiness;

    fn zero(&self) -> Steadiness {
        Steadiness { is_held: true, constant: Some(false), ..Steadiness::default() }
    }

    fn not(&self, a: Steadiness) -> Steadiness {
        Steadiness { constant: a.constant.map(|value| !value), ..a }
    }

    fn mux(&mut self, select: Steadiness, low: Steadiness, high: Steadiness) -> Steadiness {
        if select.is_held {
            return if select.constant == Some(false) { low } else { high };
        }
        let all = select.join(low).join(high);
        self.met |= if all.carries { select.doubt } else { 0 };
        Steadiness { is_unstable: select.is_unstable, ..all }
    }

    fn and(&mut self, a: Steadiness, b: Steadiness) -> Steadiness {
        let both = a.join(b);
        let open = Steadiness { is_unstable: both.is_unstable && !a.may_block() && !b.may_block(), ..both };
        [a, b].into_iter().find(|input| input.may_block() && input.is_held).unwrap_or(open)
    }

    fn xor(&mut self, a: Steadiness, b: Steadiness) -> Steadiness {
        a.join(b)
    }

    fn latch(&mut self, _: Steadiness, open: Steadiness, data: Steadiness) -> Steadiness {
        let passed = Steadiness { is_unstable: false, ..data.join(open) };
        if open.constant == Some(false) { self.as_source } else { self.as_source.join(passed) }
    }
}

fn surely_differ(before: ShadowValue, now: ShadowValue) -> bool {
    before.is_labelled != now.is_labelled || !before.is_symbolic && !now.is_symbolic && before != now
}

/// The undefined bits that meet a mask or a share in one step.
fn meetings(gates: &[Gate], [before, now]: [&[ShadowValue]; 2], motions: &mut [Steadiness]) -> u64 {
    let mut logic = StabilityLogic { met: 0, as_source: Steadiness::default() };
    for (net, &gate) in gates.iter().enumerate() {
        let (before, now) = (before[net], now[net]);
        logic.as_source = Steadiness {
            is_held: !now.is_symbolic && before == now,
            carries: before.is_labelled || now.is_labelled,
            doubt: before.undefined | now.undefined,
            ..Steadiness::default()
        };
        let mut motion = logic.gate(gate, |input| motions[input.index()]).unwrap_or(logic.as_source);
        (motion.constant, motion.is_undefined) = (now.constant(), now.undefined != 0);
        motion.is_unstable |= surely_differ(before, now);
        motion.doubt = if motion.is_unstable { 0 } else { motion.doubt };
        logic.met |=
            if motion.carries { motion.doubt } else { 0 } | if now.is_labelled { now.undefined } else { 0 };
        motions[net] = motion;
    }
    logic.met
}

impl Undefined {
    /// For a run of at most `limit` cycles.
    pub fn find(stimulus: &Stimulus, mut limit: u64, until: Option<&(Until, Net)>) -> Self {
        let all = stimulus.undefined().fold(0, |all, (_, bit)| all | bit);
        if all == 0 {
            return Self::default();
        }
        let (gates, mut shadow) = (stimulus.graph().gates, stimulus.start());
        let (mut motions, mut repeats) = (vec![Steadiness::default(); gates.len()], Repeats::default());
        let (mut met, mut before_until, mut until_from, mut cycle) = (0, 0, None, 0);
        while cycle < limit && (met != all || until.is_some() && until_from.is_none()) {
            if cycle == stimulus.look_ahead {
                met |= stimulus.state.iter().fold(0, |left, net| {
                    left | shadow.now[net.index()].undefined | shadow.before[net.index()].undefined
                });
                break;
            }
            stimulus.step(&mut shadow, cycle);
            for (before, now) in [&shadow.before[..]].into_iter().chain(shadow.steps()).zip(shadow.steps()) {
                met |= meetings(gates, [before, now], &mut motions);
            }
            if let Some((until, net)) = until.filter(|(until, _)| cycle >= until.from) {
                let signal = shadow.at(*net);
                *if until_from.is_some() { &mut met } else { &mut before_until } |= signal.undefined;
                until_from = until_from.or((signal.undefined == 0).then_some(cycle));
                if signal.constant() == Some(true) {
                    limit = limit.min(cycle.saturating_add(until.extra).saturating_add(1));
                }
            }
            let is_defined =
                |net: &Net| shadow.now[net.index()].undefined | shadow.before[net.index()].undefined == 0;
            let is_steady = cycle >= stimulus.steady.max(until.map_or(0, |(until, _)| until.from));
            if stimulus.state.iter().all(is_defined)
                || is_steady && repeats.is_repeat(stimulus.signature(&shadow))
            {
                until_from = until_from.or(stimulus.state.iter().all(is_defined).then_some(cycle));
                break;
            }
            cycle += 1;
        }
        met |= if until_from.is_none() { before_until } else { 0 };
        let needed: Vec<usize> =
            stimulus.undefined().filter(|(_, bit)| met & bit != 0).map(|(register, _)| register).collect();
        Self {
            variables: name(stimulus, &needed),
            until_from: until_from.unwrap_or(0),
            until_doubtful: until_from.unwrap_or(cycle + PATIENCE),
        }
    }
}

fn name(stimulus: &Stimulus, registers: &[usize]) -> Vec<(String, Vec<usize>)> {
    let netlist = &stimulus.netlist;
    let names = registers.iter().map(|&register| netlist.locate(netlist.registers[register].output).name);
    let named = |(name, range): (String, std::ops::Range<usize>)| {
        let is_register = netlist.registers[registers[range.start]].next
            != netlist.registers[registers[range.start]].output
            || netlist.place(&name).is_ok();
        (
            if is_register { format!("{name}@start") } else { format!("x at {name}") },
            registers[range].to_vec(),
        )
    };
    bit_ranges(names).into_iter().map(named).collect()
}
