//! Times the labels and outputs that follow a handshake.
//!
//! A label with `when` offers its value and moves on after each transfer, which is a cycle in which `when` is 1. A
//! shadow finds those cycles, and the run then is that of a policy that names them by number. So a proof gains no
//! assumption. It needs `when` to be constant in each cycle: one that depends on a label has no single timing, and
//! ends the run as `unknown`. The cost is one shadow ahead of the run and one beside it.

use hashbrown::HashSet;

use super::reset;
use super::shadow::{Repeats, Shadow};
use super::stimulus::Stimulus;
use super::wiring::{Level, NOT_YET, WiredShare};
use crate::base::error::Result;
use crate::base::text::counted;
use crate::netlist::Net;
use crate::run::Gap;

/// Tells the cycles with a transfer.
pub(super) struct HandshakeMonitor {
    shadow: Shadow,
    /// Nothing is transferred while one of these is active.
    resets: Vec<Level>,
    /// Before a signal is first defined, it counts as not ready.
    defined: HashSet<Net>,
}

impl HandshakeMonitor {
    pub fn new(stimulus: &Stimulus) -> Self {
        Self { shadow: stimulus.start(), resets: reset::by_name(stimulus), defined: HashSet::new() }
    }

    pub fn step(&mut self, stimulus: &Stimulus, cycle: u64) {
        stimulus.step(&mut self.shadow, cycle);
    }

    /// Whether all of `when` hold in this cycle. Fails with the signal that depends on a label.
    pub fn is_transfer(&mut self, when: &[Level]) -> std::result::Result<bool, Net> {
        let is = |shadow: &Shadow, level: &Level| {
            shadow.at(level.net).constant().map(|value| value == level.value)
        };
        let mut is_waiting = self.resets.iter().any(|reset| is(&self.shadow, reset) == Some(true));
        let mut unknown = None;
        for level in when {
            let flow = self.shadow.at(level.net);
            if flow.undefined == 0 {
                self.defined.insert(level.net);
            }
            match is(&self.shadow, level) {
                Some(holds) => is_waiting |= !holds,
                None if self.defined.contains(&level.net) || flow.is_labelled => unknown = Some(level.net),
                None => is_waiting = true,
            }
        }
        unknown.filter(|_| !is_waiting).map_or(Ok(!is_waiting), Err)
    }
}

/// A share by the position of its label, and its own.
type ShareIndex = (usize, usize);

fn share(stimulus: &Stimulus, (input, share): ShareIndex) -> &WiredShare {
    &stimulus.inputs[input].shares[share]
}

/// The shares with a handshake in the order of the policy, each with the earlier ones that use one of its nets.
fn queue(stimulus: &Stimulus) -> Result<Vec<(ShareIndex, Vec<ShareIndex>)>> {
    let label = |(input, _): ShareIndex| &stimulus.inputs[input].label;
    let mut all: Vec<ShareIndex> = stimulus.with_handshake().collect();
    all.sort_by_key(|&index| (&label(index).origin, index));
    let entry = |(position, &index): (usize, &ShareIndex)| {
        let nets: HashSet<Net> = share(stimulus, index).driven().map(|(_, net, _)| net).collect();
        let collides =
            |&other: &ShareIndex| share(stimulus, other).driven().any(|(_, net, _)| nets.contains(&net));
        let earlier: Vec<ShareIndex> = all[..position].iter().copied().filter(collides).collect();
        if let Some(&endless) = earlier.iter().find(|&&other| share(stimulus, other).is_endless()) {
            let (own, other) = (label(index), label(endless));
            return Err(own.origin.error(format!(
                "`{}` never gets its turn on the port, since `{}` ({}) has no end; give that one `transfers`",
                own.name, other.name, other.origin
            )));
        }
        Ok((index, earlier))
    };
    all.iter().enumerate().map(entry).collect()
}

/// Gives each share with a handshake its cycles, as far as they come before `limit`. Those of a share without an end
/// are left to [`follow`].
pub(super) fn schedule(stimulus: &mut Stimulus, limit: u64) -> Result<()> {
    let mut pending = queue(stimulus)?;
    if pending.is_empty() {
        return Ok(());
    }
    let signals =
        pending.iter().flat_map(|(index, _)| &share(stimulus, *index).handshake).flat_map(|it| &it.when);
    let bears = stimulus.graph().upstream(signals.map(|level| level.net));
    let control: Vec<Net> = stimulus
        .netlist
        .registers
        .iter()
        .map(|register| register.output)
        .filter(|net| bears[net.index()])
        .collect();
    let (mut monitor, mut repeats, mut last_progress) = (None, Repeats::default(), 0);
    for cycle in 0..limit {
        for ((input, number), earlier) in &pending {
            let is_free = earlier.iter().all(|&other| share(stimulus, other).cycles.end <= cycle);
            let own = &mut stimulus.inputs[*input].shares[*number];
            if is_free
                && own.cycles == NOT_YET
                && own.handshake.as_ref().is_some_and(|it| it.earliest <= cycle)
            {
                (own.cycles.start, last_progress) = (cycle, cycle);
            }
        }
        let monitor = monitor.get_or_insert_with(|| HandshakeMonitor::new(stimulus));
        monitor.step(stimulus, cycle);
        for &((input, number), _) in &pending {
            let own = &mut stimulus.inputs[input].shares[number];
            let is_offered = own.cycles.contains(&cycle) && !own.is_endless();
            let Some(handshake) = own.handshake.as_mut().filter(|_| is_offered) else { continue };
            match monitor.is_transfer(&handshake.when) {
                // The run meets the same signal, and says so.
                Err(_) => return Ok(()),
                Ok(false) => continue,
                Ok(true) => handshake.transfers.push(cycle),
            }
            last_progress = cycle;
            if handshake.is_complete() {
                own.cycles.end = cycle + 1;
            }
        }
        pending.retain(|&(index, _)| !share(stimulus, index).is_scheduled());
        if last_progress == cycle {
            repeats = Repeats::default();
        }
        let latest =
            |&(index, _): &(ShareIndex, _)| share(stimulus, index).handshake.as_ref().map(|it| it.earliest);
        let quiet_from =
            pending.iter().filter_map(latest).fold(stimulus.steady.max(last_progress + 1), u64::max);
        let is_stuck = cycle >= quiet_from
            && (cycle - quiet_from > stimulus.look_ahead
                || repeats.is_repeat(monitor.shadow.hash(&control, |flow| flow.signature())));
        if pending.is_empty() || is_stuck {
            break;
        }
    }
    Ok(())
}

/// Notes this cycle's transfers of the shares that have no end. Fails as [`HandshakeMonitor::is_transfer`] does.
pub(super) fn follow(
    stimulus: &mut Stimulus,
    monitor: &mut HandshakeMonitor,
    cycle: u64,
) -> std::result::Result<(), Net> {
    monitor.step(stimulus, cycle);
    let shares = stimulus.inputs.iter_mut().flat_map(|input| &mut input.shares);
    for handshake in
        shares.filter(|share| share.cycles.contains(&cycle)).filter_map(|share| share.handshake.as_mut())
    {
        if monitor.is_transfer(&handshake.when)? && handshake.count.is_none() {
            handshake.transfers.push(cycle);
        }
    }
    Ok(())
}

/// The first label that the design had not taken whole when the run ended.
pub(super) fn untaken(stimulus: &Stimulus, length: u64) -> Option<Gap> {
    let is_left = |&index: &ShareIndex| {
        let share = share(stimulus, index);
        if share.is_endless() { share.cycles.start >= length } else { share.cycles.end > length }
    };
    let (input, number) =
        stimulus.with_handshake().filter(is_left).min_by_key(|&index| share(stimulus, index).cycles.start)?;
    let (label, handshake) =
        (&stimulus.inputs[input].label, share(stimulus, (input, number)).handshake.as_ref()?);
    let reason = format!(
        "the run ends while `{}` waits for {}, after {} of {}",
        label.name,
        label.handshake.as_ref()?.signals(),
        handshake.transfers.partition_point(|&cycle| cycle < length),
        counted(handshake.count.unwrap_or(1) as usize, "transfer")
    );
    Some(
        Gap::new(reason)
            .with_remedy("Check the inputs that the design waits for, or let the run last longer."),
    )
}
