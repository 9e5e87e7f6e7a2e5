//! Drives a netlist's inputs as its policy says.

mod background;
mod drive;
mod generator;
mod handshake;
mod outputs;
mod reach;
mod reset;
mod rest;
mod review;
mod shadow;
mod stimulus;
mod testbench;
mod undefined;
mod usage;
mod waveform;
mod wiring;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::declassify::{self, Declassified};
use super::labels::Labels;
use super::{
    Captured, Checked, Cycle, EarlyEnd, Ending, Half, Obstacle, OutputShare, Run, RunEnd, Unchecked,
};
use crate::base::error::Result;
use crate::cpu::control;
use crate::expr::Expr;
use crate::netlist::{Net, Netlist};
use crate::policy::{self, Moment, Policy, Settings};
use crate::sim::{Holder, Simulator, Visitor};
use generator::Generators;
use handshake::HandshakeMonitor;
use outputs::{WiredOutput, wire_output};
use rest::Rest;
use stimulus::Stimulus;
use undefined::Undefined;
use wiring::{LabelledInput, WiredShare, check_coverage, nets_of, span, start_values, wire_input};

/// For a run with `until` and without `cycles`.
const MOST_CYCLES: u64 = 100_000;

pub(crate) struct NetlistRun {
    stimulus: Stimulus,
    undefined: Undefined,
    /// Constants for the bits of [`Self::ungiven`].
    choice: Option<u64>,
    generators: Option<Generators>,
    /// For each mask on a cut net, the cycles in which its driver had not stepped.
    stalls: BTreeMap<usize, u64>,
    outputs: Vec<WiredOutput>,
    /// Only where something follows a handshake.
    monitor: Option<HandshakeMonitor>,
    /// Whether the run has the length of the testbench's waveform.
    ends_with_waveform: bool,
    until: Option<(policy::Until, Net)>,
    /// Without `cycles` and `until`.
    rest: Option<Rest>,
    check: Option<Range<u64>>,
    limit: u64,
    /// The number of cycles, once it is known.
    length: Option<u64>,
    next: u64,
    /// Of the latest step.
    half: Option<Half>,
    effort: u64,
    unchecked: Unchecked,
    ending: Ending,
}

/// The cycles that it takes to pass every one that the policy names.
fn least_cycles(policy: &Policy, run: &policy::NetlistSection) -> u64 {
    let shares = policy.labels.iter().flat_map(|label| &label.shares);
    let shares = shares.chain(policy.outputs.iter().flat_map(|output| &output.shares));
    let timings = shares.filter_map(|share| share.cycles).chain(run.check);
    let declassified = policy.outputs.iter().filter_map(|output| match output.declassify {
        Some(Moment::Cycle(cycle)) => Some(cycle),
        _ => None,
    });
    let named = timings.map(|cycles| cycles.last.unwrap_or(cycles.first)).chain(declassified);
    named.map(|cycle| cycle.saturating_add(2)).fold(1, u64::max)
}

impl NetlistRun {
    pub fn new(
        netlist: &Arc<Netlist>,
        policy: &Policy,
        run: &policy::NetlistSection,
        settings: &Settings,
    ) -> Result<Self> {
        let stated = run.cycles.or(run.until.as_ref().map(|_| MOST_CYCLES));
        let least = stated.unwrap_or_else(|| least_cycles(policy, run));
        let wire_inputs = |limit| -> Result<Vec<LabelledInput>> {
            policy.labels.iter().map(|label| wire_input(netlist, label, limit)).collect()
        };
        let inputs = wire_inputs(least)?;
        let until = run.until.as_ref().map(|until| match nets_of(netlist, &until.at)?[..] {
            [net] => Ok((until.clone(), net)),
            ref nets => Err(until.at.error(format!("`until` needs one bit, and this has {}", nets.len()))),
        });
        let (until, starts) = (until.transpose()?, start_values(netlist, &run.initial)?);
        let recorded =
            run.testbench.as_ref().map(|testbench| testbench::read(netlist, testbench, &inputs, &starts));
        let recorded = recorded.transpose()?.unwrap_or_default();
        let ends_with_waveform = stated.is_none() && recorded.cycles.is_some();
        let stated = stated.or(recorded.cycles);
        let least = stated.unwrap_or(least);
        // A serial label without an end fills the run, whose length the waveform has only now told.
        let inputs = if ends_with_waveform { wire_inputs(least)? } else { inputs };

        let handshakes = policy.labels.iter().flat_map(|label| &label.handshake);
        let handshakes = handshakes.chain(policy.outputs.iter().flat_map(|output| &output.handshake));
        let signals =
            handshakes.flat_map(|handshake| &handshake.when).map(|signal| nets_of(netlist, &signal.place));
        let signals = signals.collect::<Result<Vec<_>>>()?.concat();
        let watched = signals.iter().copied().chain(until.as_ref().map(|until| until.1)).collect();
        let mut stimulus =
            Stimulus::new(netlist.clone(), inputs, recorded.inputs, starts, watched, settings.effort)?;
        handshake::schedule(&mut stimulus, stated.unwrap_or(u64::MAX))?;
        stimulus.find_steady();
        let recorded_nets = stimulus.background.traces.iter().flat_map(|trace| trace.nets.iter().copied());
        check_coverage(netlist, policy, &stimulus.inputs, recorded_nets)?;
        let rest = stated.is_none().then(|| rest::find(&stimulus, settings.order));
        let limit = rest.as_ref().map_or(least, |rest| rest.cycles.max(least));
        Ok(Self {
            undefined: Undefined::find(&stimulus, limit, until.as_ref()),
            choice: run.initial.choice,
            generators: Generators::new(&stimulus),
            monitor: (!signals.is_empty()).then(|| HandshakeMonitor::new(&stimulus)),
            ends_with_waveform,
            stimulus,
            stalls: BTreeMap::new(),
            outputs: policy
                .outputs
                .iter()
                .map(|output| wire_output(netlist, output, limit))
                .collect::<Result<_>>()?,
            until,
            rest,
            check: run.check.map(|cycles| span(cycles, limit)),
            limit,
            length: run.until.is_none().then_some(limit),
            next: 0,
            half: None,
            effort: settings.effort,
            unchecked: Unchecked::default(),
            ending: Ending { assumptions: recorded.assumptions, ..Ending::default() },
        })
    }

    fn is_checked(&self, cycle: u64) -> bool {
        self.check.as_ref().is_none_or(|check| check.contains(&cycle))
    }

    /// Notes this cycle's transfers, or ends the run at a handshake that depends on a label.
    fn follow_handshakes(&mut self, cycle: u64) {
        let Some(monitor) = &mut self.monitor else { return };
        let followed = handshake::follow(&mut self.stimulus, monitor, cycle);
        if let Err(net) = followed.and_then(|()| outputs::follow(&mut self.outputs, monitor, cycle)) {
            let reason = format!(
                "the handshake on `{}` depends on a label or on an undefined bit, so it has no single timing",
                self.stimulus.netlist.locate(net).name
            );
            self.stop(cycle, Obstacle::Run { reason, option: Some("a [[fixed]] value for what decides it") });
        }
    }

    /// Passes the clock's main edge and drives the inputs. Says whether there is another cycle.
    fn begin_cycle(&mut self, sim: &mut Simulator, labels: &mut Labels) -> Result<bool> {
        let number = self.next;
        if number >= self.length.unwrap_or(u64::MAX).min(self.limit) || !self.ending.stops.is_empty() {
            return Ok(false);
        }
        self.next += 1;
        if let Some(generators) = &mut self.generators {
            generators.step(&self.stimulus, number);
        }
        if number == 0 {
            self.power_up(sim, labels);
            self.drive(sim, labels, 0, true)?;
            sim.begin_cycle();
        } else {
            sim.tick();
        }
        self.drive(sim, labels, number, false)?;
        Ok(true)
    }

    /// Reads what the policy asks for in this cycle. Also says whether expressions were replaced.
    fn end_cycle(
        &mut self,
        sim: &mut Simulator,
        labels: &mut Labels,
        number: u64,
    ) -> Result<(Vec<OutputShare>, bool)> {
        let mut rewritten = false;
        for output_index in 0..self.outputs.len() {
            if self.outputs[output_index].captured.output.declassify == Some(Moment::Cycle(number)) {
                self.declassify(sim, labels, output_index, number)?;
                rewritten = true;
            }
        }
        self.watch_until(sim, number);
        self.follow_handshakes(number);
        let outputs = outputs::read(&mut self.outputs, sim, number, self.length == Some(number + 1));
        Ok((outputs, rewritten))
    }

    fn stop(&mut self, cycle: u64, obstacle: Obstacle) {
        self.ending.stops.push(EarlyEnd { obstacle, cycle, pc: None });
    }

    fn declassify(
        &mut self,
        sim: &mut Simulator,
        labels: &mut Labels,
        output_index: usize,
        cycle: u64,
    ) -> Result<()> {
        let WiredOutput { shares, captured: Captured { output, .. } } = &self.outputs[output_index];
        let read = |sim: &mut Simulator, share: &WiredShare| {
            share.nets.iter().map(|&net| sim.stored(net)).collect::<Vec<_>>()
        };
        let old: Vec<Vec<Expr>> = shares.iter().map(|share| read(sim, share)).collect();
        match Declassified::new(sim.store_mut(), labels, output, &old, self.effort)? {
            Ok(declassified) => {
                sim.rewrite(|_, expr| declassified.replace(expr));
                if read(sim, &shares[shares.len() - 1]) != declassified.share {
                    let cause = "to be declassified, an output's last share must come straight from registers, masked";
                    return Err(output.origin.error(cause));
                }
                self.ending.assumptions.push(declassify::assumption(output, format!("cycle {cycle}")));
            }
            Err(reason) => self.stop(cycle, Obstacle::Run { reason, option: Some("--effort") }),
        }
        Ok(())
    }

    fn watch_until(&mut self, sim: &mut Simulator, cycle: u64) {
        let Some((until, net)) = self
            .until
            .as_ref()
            .filter(|(until, _)| self.length.is_none() && cycle >= until.from.max(self.undefined.until_from))
        else {
            return;
        };
        match control(sim, &[*net], &until.at.text, self.effort) {
            Ok(0) => {}
            Ok(_) => self.length = Some(cycle.saturating_add(until.extra).saturating_add(1)),
            Err(_) if cycle < self.undefined.until_doubtful => {}
            Err(control) => self.stop(cycle, Obstacle::Control(control)),
        }
    }
}

impl Run for NetlistRun {
    fn step(&mut self, sim: &mut Simulator, labels: &mut Labels) -> Result<Option<Cycle>> {
        if self.half == Some(Half::First) {
            sim.tick();
            sim.settle();
            self.half = Some(Half::Second);
        } else if self.begin_cycle(sim, labels)? {
            self.half = self.stimulus.netlist.phase.map(|_| Half::First);
        } else {
            return Ok(None);
        }
        let (number, half) = (self.next - 1, self.half);
        let (outputs, rewritten) =
            if half == Some(Half::First) { Default::default() } else { self.end_cycle(sim, labels, number)? };
        let checked = if self.is_checked(number) { Checked::Everything } else { Checked::Nothing };
        let cycle = Cycle {
            number,
            half,
            checked,
            pcs: None,
            pipeline: Default::default(),
            read_ports: Vec::new(),
            ram: Vec::new(),
            outputs,
            rewritten,
        };
        self.unchecked.record(sim, &cycle);
        Ok(Some(cycle))
    }

    fn finish(&mut self, sim: &mut Simulator) -> Result<Ending> {
        if let Some((until, _)) =
            self.until.as_ref().filter(|_| self.length != Some(self.next) && self.ending.stops.is_empty())
        {
            let reason = format!(
                "the run did not reach its end, which `{}` marks, in {} cycles",
                until.at, self.limit
            );
            self.stop(self.next - 1, Obstacle::Run { reason, option: Some("`cycles` in the policy") });
        }
        let mut ending = std::mem::take(&mut self.ending);
        ending.assumptions.extend(self.unchecked.assumption());
        if !ending.stops.is_empty() {
            return Ok(ending);
        }
        let reason = match &self.until {
            Some((until, _)) => format!("`{}` was 1, and {} more cycles have passed", until.at, until.extra),
            None if self.ends_with_waveform => "the waveform ends there".into(),
            None if self.rest.is_none() => "that is the last cycle that the policy asks for".into(),
            None if self.rest.as_ref().is_some_and(|rest| rest.is_reached) => {
                "the labelled data has come to rest".into()
            }
            None => "the labelled data does not come to rest".into(),
        };
        self.review(sim, &mut ending);
        ending.coverage.end = Some(RunEnd { cycle: self.next - 1, pc: None, reason, is_complete: true });
        // While the design has not taken its inputs, a missing output is no further news.
        let is_stuck = handshake::untaken(&self.stimulus, self.next).is_some();
        for output in self.outputs.drain(..).filter(|_| !is_stuck) {
            ending.outputs.push(output.finish(self.next)?);
        }
        Ok(ending)
    }

    fn length(&self) -> Option<u64> {
        self.length
    }

    fn visit(&mut self, visitor: Visitor) {
        let captured = self.outputs.iter_mut().flat_map(|output| &mut output.captured.shares);
        captured.flatten().for_each(|bit| *bit = visitor(*bit, Holder::State));
        self.ending.stops.iter_mut().for_each(|stop| stop.visit(visitor));
    }

    fn drop_spent_labels(&self, labels: &mut Labels) {
        for LabelledInput { label, shares, .. } in &self.stimulus.inputs {
            let oldest = shares.iter().map(|share| share.steps_before(self.next)).min();
            labels.drop_before(label, oldest.unwrap_or(0));
        }
    }
}
