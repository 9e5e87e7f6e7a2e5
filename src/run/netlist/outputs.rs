//! Reads a netlist's outputs in the cycles that the policy names, or that their handshakes choose.

use super::handshake::HandshakeMonitor;
use super::wiring::{WiredShare, nets_of, slice_count, span, wire_handshake};
use crate::base::error::Result;
use crate::base::text::counted;
use crate::netlist::{Net, Netlist};
use crate::policy::{self, Output, Share};
use crate::run::labels::common_width;
use crate::run::{Captured, OutputShare};
use crate::sim::Simulator;

pub(super) struct WiredOutput {
    pub shares: Vec<WiredShare>,
    pub captured: Captured,
}

pub(super) fn wire_output(netlist: &Netlist, output: &Output, limit: u64) -> Result<WiredOutput> {
    let wire = |share: &Share| {
        let nets = share.gather(|place| nets_of(netlist, place))?;
        let count = || match output.serial {
            true => slice_count(share, &nets, output.expect.as_ref().and_then(|value| value.width())),
            false => Ok(Some(1)),
        };
        let handshake =
            output.handshake.as_ref().map(|it| wire_handshake(netlist, it, share, count)).transpose()?;
        let cycles = share.cycles.map_or(0..limit, |cycles| span(cycles, limit));
        Ok(WiredShare { nets, copies: Vec::new(), cycles, handshake })
    };
    let shares: Vec<WiredShare> = output.shares.iter().map(wire).collect::<Result<_>>()?;
    let widths: Vec<usize> = shares.iter().map(|share| share.nets.len()).collect();
    common_width(&output.origin, policy::Sharing::Boolean, &widths)?;
    Ok(WiredOutput {
        captured: Captured { output: output.clone(), shares: vec![Vec::new(); shares.len()] },
        shares,
    })
}

/// Notes this cycle's transfers. Shares that are read from one net take their turns in the order of the policy.
/// Fails as [`HandshakeMonitor::is_transfer`] does.
pub(super) fn follow(
    outputs: &mut [WiredOutput],
    monitor: &mut HandshakeMonitor,
    cycle: u64,
) -> std::result::Result<(), Net> {
    let mut busy = hashbrown::HashSet::new();
    for WiredShare { nets, handshake, .. } in outputs.iter_mut().flat_map(|output| &mut output.shares) {
        let Some(handshake) = handshake.as_mut().filter(|it| !it.is_complete()) else { continue };
        let has_turn = handshake.earliest <= cycle && !nets.iter().any(|net| busy.contains(net));
        if has_turn && monitor.is_transfer(&handshake.when)? {
            handshake.transfers.push(cycle);
        }
        busy.extend(nets.iter().copied());
    }
    Ok(())
}

/// Captures the shares that are due in this cycle.
pub(super) fn read(
    outputs: &mut [WiredOutput],
    sim: &mut Simulator,
    cycle: u64,
    is_last: bool,
) -> Vec<OutputShare> {
    let mut read = Vec::new();
    for WiredOutput { shares, captured: Captured { output, shares: values } } in outputs {
        for (index, ((wired, share), bits)) in shares.iter().zip(&output.shares).zip(values).enumerate() {
            let is_timed = output.serial || share.cycles.is_some_and(|cycles| cycles.last.is_some());
            let is_due = match &wired.handshake {
                Some(handshake) => handshake.transfers.last() == Some(&cycle),
                None if is_timed => wired.cycles.contains(&cycle),
                None => is_last,
            };
            if is_due {
                bits.truncate(if output.serial { bits.len() } else { 0 });
                bits.extend(wired.nets.iter().map(|&net| sim.stored(net)));
                read.push(OutputShare { index, nets: wired.nets.clone() });
            }
        }
    }
    read
}

impl WiredOutput {
    /// What a run of `length` cycles read. Fails if that is not all of it.
    pub fn finish(self, length: u64) -> Result<Captured> {
        let Output { origin, name, shares, sharing, handshake, .. } = &self.captured.output;
        let waiting =
            self.shares.iter().filter_map(|share| share.handshake.as_ref()).find(|it| !it.is_complete());
        if let (Some(waiting), Some(handshake)) = (waiting, handshake) {
            return Err(origin.error(format!(
                "the run ends in cycle {} while the output `{name}` waits for {}, after {} of {}",
                length - 1,
                handshake.signals(),
                waiting.transfers.len(),
                counted(waiting.count.unwrap_or(1) as usize, "transfer")
            )));
        }
        let mut lasts = shares.iter().filter_map(|share| share.cycles).map(|it| it.last.unwrap_or(it.first));
        if let Some(late) = lasts.find(|&last| last >= length) {
            return Err(origin
                .error(format!("`{name}` is read in cycle {late}, but the last cycle is {}", length - 1)));
        }
        common_width(origin, *sharing, &self.captured.shares.iter().map(Vec::len).collect::<Vec<_>>())?;
        Ok(self.captured)
    }
}
