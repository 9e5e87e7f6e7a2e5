//! Drives a netlist's inputs as its policy says.

use std::ops::Range;

use hashbrown::HashMap;

use super::declassify::{self, Declassified};
use super::labels::{Labels, common_width};
use super::{Captured, Checked, Cycle, Ending, Obstacle, OutputShare, Run, RunEnd, Stop, Unchecked};
use crate::cpu::control;
use crate::error::{Error, Result};
use crate::expr::Expr;
use crate::netlist::{Gate, Net, Netlist};
use crate::policy::{self, Cycles, Label, Moment, Output, Place, Policy, Role, Share};
use crate::sim::Simulator;

/// For a run with `until` and without `cycles`.
const MOST_CYCLES: u64 = 100_000;

/// One share on its nets.
struct Wired {
    nets: Vec<Net>,
    cycles: Range<u64>,
}

struct Input {
    label: Label,
    shares: Vec<Wired>,
    width: usize,
}

struct Reading {
    shares: Vec<Wired>,
    captured: Captured,
}

pub(crate) struct NetlistRun {
    inputs: Vec<Input>,
    readings: Vec<Reading>,
    until: Option<(policy::Until, Net)>,
    check: Range<u64>,
    limit: u64,
    /// The number of cycles, once it is known.
    length: Option<u64>,
    next: u64,
    effort: u64,
    unchecked: Unchecked,
    ending: Ending,
}

fn span(cycles: Cycles, limit: u64) -> Range<u64> {
    cycles.first..cycles.last.map_or(limit, |last| last.saturating_add(1))
}

fn nets_of(netlist: &Netlist, place: &Place) -> Result<Vec<Net>> {
    Ok(netlist.place(&place.text).map_err(|cause| place.origin.error(cause))?.nets)
}

fn cycle_limit(netlist: &Netlist, policy: &Policy, run: &policy::NetlistRun) -> Result<u64> {
    let shares = policy.labels.iter().flat_map(|label| &label.shares);
    let timings = shares
        .chain(policy.outputs.iter().flat_map(|output| &output.shares))
        .filter_map(|share| share.cycles);
    match run.cycles {
        Some(cycles) => Ok(cycles),
        None if run.until.is_some() => Ok(MOST_CYCLES),
        None if netlist.registers.is_empty() => {
            Ok(timings.map(|cycles| cycles.last.unwrap_or(cycles.first).saturating_add(2)).fold(1, u64::max))
        }
        None => Err(Error::in_file(
            &policy.path,
            "the design has registers, so [netlist] needs `cycles`: how many to run",
        )),
    }
}

fn wire_input(netlist: &Netlist, label: &Label, limit: u64) -> Result<Input> {
    let drivable = |place: &Place| {
        let nets = nets_of(netlist, place)?;
        match nets.iter().all(|net| netlist.gates[net.index()] == Gate::Input) {
            true => Ok(nets),
            false => Err(place.error("this is the clock or a constant, which a policy cannot drive")),
        }
    };
    let wire = |share: &Share| {
        Ok(Wired {
            nets: share.gather(drivable)?,
            cycles: share.cycles.map_or(0..limit, |cycles| span(cycles, limit)),
        })
    };
    let shares: Vec<Wired> = label.shares.iter().map(wire).collect::<Result<_>>()?;
    let slices = |share: &Wired| if label.serial { share.cycles.clone().count() } else { 1 };
    let widths: Vec<usize> =
        shares.iter().map(|share| share.nets.len().saturating_mul(slices(share))).collect();
    let width = common_width(&label.origin, label.sharing, &widths)?;
    label.value.as_ref().map(|value| value.bits(width)).transpose()?;
    Ok(Input { label: label.clone(), shares, width })
}

/// Each input must have a label, and at most one in each cycle.
fn check_coverage(netlist: &Netlist, policy: &Policy, inputs: &[Input]) -> Result<()> {
    let mut drivers: HashMap<Net, Vec<(&Label, &Range<u64>)>> = HashMap::new();
    for Input { label, shares, .. } in inputs {
        for (net, cycles) in
            shares.iter().flat_map(|share| share.nets.iter().map(|&net| (net, &share.cycles)))
        {
            let earlier = drivers.entry(net).or_default();
            if let Some((other, when)) =
                earlier.iter().find(|(_, when)| when.start < cycles.end && cycles.start < when.end)
            {
                return Err(label.origin.error(format!(
                    "`{}` overlaps `{}` ({}): both drive `{}` in cycle {}",
                    label.name,
                    other.name,
                    other.origin,
                    netlist.locate(net).name,
                    when.start.max(cycles.start)
                )));
            }
            earlier.push((label, cycles));
        }
    }
    let mut unlabelled = Vec::new();
    for port in &netlist.inputs {
        let is_missing =
            |net: &&Net| netlist.gates[net.index()] == Gate::Input && !drivers.contains_key(*net);
        match port.nets.iter().filter(is_missing).collect::<Vec<_>>()[..] {
            [] => {}
            ref nets if nets.len() == port.nets.len() => unlabelled.push(format!("`{}`", port.name)),
            [first, ref rest @ ..] => {
                unlabelled.push(format!(
                    "`{}` and {} more bits of `{}`",
                    netlist.locate(*first).name,
                    rest.len(),
                    port.name
                ));
            }
        }
    }
    if unlabelled.is_empty() {
        return Ok(());
    }
    let cause = format!(
        "unlabelled inputs: {}; name each in a [[secret]], [[mask]], [[public]] or [[fixed]]",
        unlabelled.join(", ")
    );
    Err(Error::in_file(&policy.path, cause))
}

fn wire_output(netlist: &Netlist, output: &Output, limit: u64) -> Result<Reading> {
    let wire = |share: &Share| {
        let nets = share.gather(|place| nets_of(netlist, place))?;
        Ok(Wired { nets, cycles: share.cycles.map_or(0..limit, |cycles| span(cycles, limit)) })
    };
    let shares: Vec<Wired> = output.shares.iter().map(wire).collect::<Result<_>>()?;
    let widths: Vec<usize> = shares.iter().map(|share| share.nets.len()).collect();
    common_width(&output.origin, policy::Sharing::Boolean, &widths)?;
    Ok(Reading {
        captured: Captured { output: output.clone(), shares: vec![Vec::new(); shares.len()] },
        shares,
    })
}

impl NetlistRun {
    pub fn new(netlist: &Netlist, policy: &Policy, run: &policy::NetlistRun, effort: u64) -> Result<Self> {
        let limit = cycle_limit(netlist, policy, run)?;
        let inputs: Vec<Input> =
            policy.labels.iter().map(|label| wire_input(netlist, label, limit)).collect::<Result<_>>()?;
        check_coverage(netlist, policy, &inputs)?;
        let until = run.until.as_ref().map(|until| match nets_of(netlist, &until.at)?[..] {
            [net] => Ok((until.clone(), net)),
            ref nets => Err(until.at.error(format!("`until` needs one bit, and this has {}", nets.len()))),
        });
        Ok(Self {
            inputs,
            readings: policy
                .outputs
                .iter()
                .map(|output| wire_output(netlist, output, limit))
                .collect::<Result<_>>()?,
            until: until.transpose()?,
            check: run.check.map_or(0..limit, |cycles| span(cycles, limit)),
            limit,
            length: run.until.is_none().then_some(limit),
            next: 0,
            effort,
            unchecked: Unchecked::default(),
            ending: Ending::default(),
        })
    }

    fn drive(&self, sim: &mut Simulator, labels: &mut Labels, cycle: u64, only_fixed: bool) -> Result<()> {
        let shares = self.inputs.iter().flat_map(|input| &input.shares);
        for share in shares.filter(|share| share.cycles.end == cycle) {
            share.nets.iter().for_each(|&net| sim.drive(net, Expr::ZERO));
        }
        for Input { label, shares, width } in
            self.inputs.iter().filter(|input| !only_fixed || input.label.role == Role::Fixed)
        {
            for (number, share) in
                shares.iter().enumerate().filter(|(_, share)| share.cycles.contains(&cycle))
            {
                let elapsed = cycle - share.cycles.start;
                if elapsed > 0 && !label.serial && !label.fresh {
                    continue;
                }
                let (instance, slice) = if label.serial { (0, elapsed as usize) } else { (elapsed, 0) };
                let bits = &labels.sharing(&mut sim.store, label, *width, instance)?[number]
                    [slice * share.nets.len()..];
                share.nets.iter().zip(bits).for_each(|(&net, &bit)| sim.drive(net, bit));
            }
        }
        sim.settle();
        Ok(())
    }

    fn stop(&mut self, cycle: u64, obstacle: Obstacle) {
        self.ending.stops.push(Stop { obstacle, cycle, pc: None });
    }

    fn declassify(
        &mut self,
        sim: &mut Simulator,
        labels: &mut Labels,
        reading: usize,
        cycle: u64,
    ) -> Result<()> {
        let Reading { shares, captured: Captured { output, .. } } = &self.readings[reading];
        let read = |sim: &mut Simulator, share: &Wired| {
            share.nets.iter().map(|&net| sim.stored(net)).collect::<Vec<_>>()
        };
        let old: Vec<Vec<Expr>> = shares.iter().map(|share| read(sim, share)).collect();
        match Declassified::new(&mut sim.store, labels, output, &old, self.effort)? {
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
        let Some((until, net)) =
            self.until.as_ref().filter(|(until, _)| self.length.is_none() && cycle >= until.from)
        else {
            return;
        };
        match control(sim, &[*net], &until.at.text, self.effort) {
            Ok(0) => {}
            Ok(_) => self.length = Some(cycle.saturating_add(until.extra).saturating_add(1)),
            Err(steering) => self.stop(cycle, Obstacle::Control(steering)),
        }
    }

    fn read_outputs(&mut self, sim: &mut Simulator, cycle: u64) -> Vec<OutputShare> {
        let mut read = Vec::new();
        let is_last = self.length == Some(cycle + 1);
        for Reading { shares, captured } in &mut self.readings {
            let Captured { output, shares: values } = captured;
            for (index, ((wired, share), bits)) in shares.iter().zip(&output.shares).zip(values).enumerate() {
                let timed = output.serial || share.cycles.is_some_and(|cycles| cycles.last.is_some());
                if if timed { wired.cycles.contains(&cycle) } else { is_last } {
                    bits.truncate(if output.serial { bits.len() } else { 0 });
                    bits.extend(wired.nets.iter().map(|&net| sim.stored(net)));
                    read.push(OutputShare { index, nets: wired.nets.clone() });
                }
            }
        }
        read
    }
}

impl Run for NetlistRun {
    fn step(&mut self, sim: &mut Simulator, labels: &mut Labels) -> Result<Option<Cycle>> {
        let number = self.next;
        if number >= self.length.unwrap_or(u64::MAX).min(self.limit) || !self.ending.stops.is_empty() {
            return Ok(None);
        }
        self.next += 1;
        if number == 0 {
            self.drive(sim, labels, 0, true)?;
            sim.begin_cycle();
        } else {
            sim.tick();
        }
        self.drive(sim, labels, number, false)?;
        let mut rewritten = false;
        for reading in 0..self.readings.len() {
            if self.readings[reading].captured.output.declassify == Some(Moment::Cycle(number)) {
                self.declassify(sim, labels, reading, number)?;
                rewritten = true;
            }
        }
        self.watch_until(sim, number);
        let outputs = self.read_outputs(sim, number);
        let checked = if self.check.contains(&number) { Checked::Everything } else { Checked::Nothing };
        let cycle = Cycle {
            number,
            checked,
            pcs: None,
            pipeline: Default::default(),
            ram: Vec::new(),
            outputs,
            rewritten,
        };
        self.unchecked.record(sim, &cycle);
        Ok(Some(cycle))
    }

    fn finish(&mut self, _: &mut Simulator) -> Result<Ending> {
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
            None => "that is the last cycle that the policy asks for".into(),
        };
        ending.coverage.end = Some(RunEnd { cycle: self.next - 1, pc: None, reason, is_complete: true });
        for Reading { captured, .. } in self.readings.drain(..) {
            let Output { origin, name, shares, sharing, .. } = &captured.output;
            let timings = shares.iter().filter_map(|share| share.cycles);
            if let Some(late) =
                timings.map(|cycles| cycles.last.unwrap_or(cycles.first)).find(|&last| last >= self.next)
            {
                return Err(origin.error(format!(
                    "`{name}` is read in cycle {late}, but the last cycle is {}",
                    self.next - 1
                )));
            }
            common_width(origin, *sharing, &captured.shares.iter().map(Vec::len).collect::<Vec<_>>())?;
            ending.outputs.push(captured);
        }
        Ok(ending)
    }

    fn length(&self) -> Option<u64> {
        self.length
    }

    fn still_to_come(&self, labels: &Labels) -> Option<Vec<Expr>> {
        let is_read_at_once = |Reading { shares, captured }: &Reading| {
            !captured.output.serial && shares.iter().all(|share| share.cycles == shares[0].cycles)
        };
        let mut uniform = self.readings.iter().filter(|reading| reading.captured.output.uniform);
        uniform.all(is_read_at_once).then_some(())?;
        let mut exprs = Vec::new();
        for Input { label, shares, .. } in &self.inputs {
            for (number, share) in shares.iter().enumerate().filter(|(_, share)| self.next < share.cycles.end)
            {
                let elapsed = self.next.saturating_sub(share.cycles.start);
                let (instances, first_bit) = match (label.serial, label.fresh) {
                    (true, _) => (0..1, elapsed as usize * share.nets.len()),
                    (false, true) => (elapsed..u64::MAX, 0),
                    (false, false) => (elapsed..1, 0),
                };
                let sharings = instances.map_while(|instance| labels.existing(label, instance));
                exprs.extend(sharings.flat_map(|sharing| &sharing[number][first_bit..]));
            }
        }
        Some(exprs)
    }
}
