//! Runs a netlist on the lanes, and counts its toggles.
//!
//! The run of a proof knows all about resets, handshakes and testbenches. It is made once, on concrete values, and what it
//! puts on the inputs is kept as a script. Each batch plays that script with its own values of the labels. So all runs have
//! the timing of the concrete one, as they must in a proof.

use hashbrown::HashMap;

use super::draw::Draws;
use super::record::{BatchEnd, SampleSink};
use crate::base::error::{Error, Result};
use crate::base::lanes::{LANES, LaneRow};
use crate::base::limits::Limits;
use crate::expr::Expr;
use crate::leakage::{Leakage, Session};
use crate::netlist::Net;
use crate::policy::{Notion, Policy, Settings};
use crate::run::{Checked, Design, Termination};
use crate::sim::{Stability, StimulusEvent, ToggleCircuit, ToggleSimulator};

#[derive(Clone, Copy)]
enum ScriptBit {
    Literal(bool),
    Label { label: u32, share: u32, instance: u32, position: u32, is_inverted: bool },
}

/// A cycle, or a half of one.
struct ScriptStep {
    events: Vec<StimulusEvent>,
    /// Where it ends a cycle: whether that is checked.
    is_checked: Option<bool>,
}

pub(super) struct NetlistRuns {
    circuit: ToggleCircuit,
    starts: Vec<bool>,
    script: Vec<ScriptStep>,
    /// What each expression of the script stands for.
    bits: HashMap<Expr, ScriptBit>,
    /// For each label: its width, or 0 if it is never driven, and how many instances it has.
    pub widths: Vec<usize>,
    instances: Vec<u64>,
}

impl NetlistRuns {
    /// The script ends with the run, or with the cycle `last`.
    pub fn new(
        design: &Design,
        policy: &Policy,
        settings: &Settings,
        last: u64,
        limits: &Limits,
    ) -> Result<Self> {
        // To declassify an output changes expressions, but no value.
        let mut policy = policy.clone();
        policy.outputs.iter_mut().for_each(|output| output.declassify = None);
        let settings = Settings { notion: Notion::Probing, ..settings.clone() };
        let leakage = Leakage { stability: Stability::Untracked, words: false, ..Leakage::new(&settings) };
        let mut session = Session::start(design, &policy, &settings, &leakage)?;
        session.sim.record_stimulus();
        let mut script = Vec::new();
        while let Some(cycle) = session.step()?.filter(|cycle| cycle.number <= last) {
            if limits.is_hit() {
                return Err(Error::limit(format!(
                    "{} before the first trace",
                    limits.reason().unwrap_or_default()
                )));
            }
            let is_checked = cycle.is_complete().then_some(cycle.checked != Checked::Nothing);
            script.push(ScriptStep { events: session.sim.take_stimulus(), is_checked });
        }

        let (mut widths, mut instances) = (vec![0; policy.labels.len()], vec![0; policy.labels.len()]);
        let numbers: HashMap<&str, usize> =
            policy.labels.iter().map(|it| it.name.as_str()).zip(0..).collect();
        let mut bits = HashMap::new();
        for (name, instance, shares) in session.labels.sharings() {
            let label = numbers[name];
            (widths[label], instances[label]) = (shares[0].len(), instances[label].max(instance + 1));
            for (share, exprs) in (0..).zip(shares) {
                for (position, expr) in (0..).zip(exprs).filter(|(_, expr)| !expr.is_literal()) {
                    let (label, instance, is_inverted) = (label as u32, instance as u32, expr.is_inverted());
                    bits.insert(
                        expr.plain(),
                        ScriptBit::Label { label, share, instance, position, is_inverted },
                    );
                }
            }
        }
        // The rest are literals, and bits that nobody gave.
        for event in script.iter().flat_map(|step| &step.events) {
            if let StimulusEvent::Drive(_, expr) | StimulusEvent::Force(_, expr) = *event {
                let concrete = || ScriptBit::Literal(session.sim.store().concrete(expr.plain()));
                bits.entry(expr.plain()).or_insert_with(concrete);
            }
        }
        let netlist = design.netlist();
        let inputs: Vec<Net> = netlist.inputs.iter().flat_map(|port| &port.nets).copied().collect();
        let starts = netlist.registers.iter().map(|register| register.start).collect();
        Ok(Self { circuit: ToggleCircuit::new(netlist, &inputs), starts, script, bits, widths, instances })
    }

    /// Plays the script to its end, or until `sink` has enough.
    pub fn run(&self, draws: &Draws, sink: &mut dyn SampleSink) -> BatchEnd {
        let mut sim = ToggleSimulator::new(&self.circuit, self.starts.iter().copied());
        // Of each share, its latest instance.
        let mut shares: HashMap<(u32, u32), (Option<u32>, Vec<LaneRow>)> = HashMap::new();
        let mut row = |expr: Expr| match self.bits[&expr.plain()] {
            ScriptBit::Literal(bit) => LaneRow::filled(bit != expr.is_inverted()),
            ScriptBit::Label { label, share, instance, position, is_inverted } => {
                let (latest, rows) = shares.entry((label, share)).or_default();
                if latest.replace(instance) != Some(instance) {
                    *rows = draws.share(label as usize, share as usize, instance.into());
                }
                rows[position as usize] ^ LaneRow::filled(is_inverted != expr.is_inverted())
            }
        };
        let (mut cycles, mut samples) = (0, [0; LANES]);
        for step in &self.script {
            for &event in &step.events {
                match event {
                    StimulusEvent::Drive(net, expr) => sim.drive(net, row(expr)),
                    StimulusEvent::Force(flop, expr) => sim.force(flop, row(expr)),
                    StimulusEvent::Edge => sim.clock(),
                    StimulusEvent::Start => {
                        sim.settle();
                        sim.take_toggles();
                    }
                }
            }
            sim.settle();
            let toggles = sim.take_toggles();
            samples.iter_mut().enumerate().for_each(|(lane, sample)| *sample += toggles.get(lane));
            let Some(is_checked) = step.is_checked else { continue };
            cycles += 1;
            if !sink.take(cycles - 1, is_checked, &std::mem::replace(&mut samples, [0; LANES])) {
                break;
            }
        }
        BatchEnd {
            ends: vec![Some((Termination::Finished, cycles)); LANES],
            instances: self.instances.clone(),
        }
    }
}
