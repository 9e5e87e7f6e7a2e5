//! Replays a run into a waveform.

use std::io::{self, Write};
use std::ops::RangeInclusive;

use hashbrown::{HashMap, HashSet};

use super::Simulation;
use crate::base::error::{Result, bail, suggestion};
use crate::base::text::glob;
use crate::netlist::{Net, Netlist, Signal};
use crate::report::{Report, WaveName, Waveform, named_part, without_bit};
use crate::run::{Checked, Half};
use crate::sim::{BitSliced, Logic, Simulator, Term};

/// The values of the concrete run. They are worked out on the gates, since building an expression for every wire
/// would be slow.
struct Concrete<'a> {
    netlist: &'a Netlist,
    /// Of this cycle's symbolic gates.
    known: HashMap<Net, bool>,
}

impl Concrete<'_> {
    fn get(&self, sim: &mut Simulator, net: Net) -> std::result::Result<bool, Net> {
        if let Some(literal) = sim.literal(&[net]) {
            return Ok(literal == 1);
        }
        if let Term::Gate(_) = sim.value(sim.program.cell(net)).term() {
            return self.known.get(&net).copied().ok_or(net);
        }
        let expr = sim.expr(net);
        Ok(sim.store().concrete(expr))
    }

    /// The error names an input whose value is needed first.
    fn gate(&self, sim: &mut Simulator, net: Net) -> std::result::Result<bool, Net> {
        let (gate, mut inputs) = (self.netlist.gates[net.index()], [(net, 0); 3]);
        for (slot, input) in inputs.iter_mut().zip(gate.inputs()) {
            *slot = (input, self.get(sim, input)?.into());
        }
        let value = |net| inputs.iter().find(|input| input.0 == net).map_or(0, |input| input.1);
        Ok(BitSliced.gate(gate, value).expect("a source holds a stored value") & 1 == 1)
    }

    fn value(&mut self, sim: &mut Simulator, net: Net) -> bool {
        let mut stack = Vec::new();
        loop {
            let top = match (self.get(sim, net), stack.last()) {
                (Ok(value), _) => return value,
                (_, Some(&top)) | (Err(top), None) => top,
            };
            match self.gate(sim, top) {
                Ok(value) => {
                    self.known.insert(top, value);
                    stack.pop();
                }
                Err(input) => stack.push(input),
            }
        }
    }
}

impl Simulation {
    /// Fails if one of the patterns matches nothing.
    pub(crate) fn check_patterns(&self, patterns: &[String]) -> Result<()> {
        let names = || self.design.netlist().signal_names();
        match patterns.iter().find(|pattern| !names().any(|name| glob(pattern, name))) {
            Some(pattern) => bail!("`{pattern}` matches no signal{}", suggestion(pattern, names())),
            None => Ok(()),
        }
    }

    /// By default all of a netlist, and of a core its ports, its registers and what the findings name.
    fn signals(&self, report: &Report, patterns: &[String]) -> Vec<Signal> {
        let netlist = self.design.netlist();
        let registers = netlist.register_outputs();
        let found = report.findings.iter().flat_map(|finding| &finding.signals).map(|name| named_part(name));
        let found: HashSet<&str> = found.flat_map(|name| [name, without_bit(name)]).collect();
        let is_wanted = |Signal { name, nets, .. }: &Signal| match patterns {
            [] => {
                let is_register = || nets.iter().all(|net| registers[net.index()]);
                self.design.firmware().is_none()
                    || !name.contains('.')
                    || found.contains(&**name)
                    || is_register()
            }
            _ => patterns.iter().any(|pattern| glob(pattern, name)),
        };
        netlist.signals().filter(|signal| !signal.nets.is_empty() && is_wanted(signal)).collect()
    }

    /// Writes those of the `cycles` that the run of `report` reached.
    pub(crate) fn write_vcd(
        &self,
        out: &mut dyn Write,
        report: &Report,
        patterns: &[String],
        cycles: RangeInclusive<u64>,
    ) -> io::Result<()> {
        let signals = self.signals(report, patterns);
        let (mut bundles, mut numbers) = (Vec::<&[Net]>::new(), HashMap::new());
        let mut traces = Vec::new();
        for signal in &signals {
            let bundle = *numbers.entry(&signal.nets).or_insert_with(|| {
                bundles.push(&signal.nets);
                bundles.len() - 1
            });
            let range = [signal.nets.len() - 1, 0].map(|position| signal.index_of(position));
            traces.push(WaveName { name: signal.name.clone(), bundle, range });
        }
        let widths: Vec<usize> = bundles.iter().map(|nets| nets.len()).collect();
        let has_halves = self.design.netlist().phase.is_some();
        let mut waveform = Waveform::new(out, report, &widths, &traces, has_halves)?;
        let (mut session, _) = self.replay().map_err(io::Error::other)?;
        let mut concrete = Concrete { netlist: self.design.netlist(), known: HashMap::new() };
        let (mut values, mut stable) = (Vec::new(), Vec::new());
        let count = report.simulated_cycles().unwrap_or(u64::MAX).min(cycles.end().saturating_add(1));
        for _ in 0..count.saturating_mul(1 + u64::from(has_halves)) {
            let Some(cycle) = session.step().map_err(io::Error::other)? else { break };
            if !cycles.contains(&cycle.number) {
                continue;
            }
            waveform.begin_cycle(
                cycle.number,
                cycle.half == Some(Half::Second),
                cycle.checked != Checked::Nothing,
                cycle.pcs.map(|[pc, _]| pc),
            )?;
            let sim = &mut session.sim;
            concrete.known.clear();
            for (bundle, nets) in bundles.iter().enumerate() {
                values.splice(.., nets.iter().map(|&net| concrete.value(sim, net)));
                stable.splice(.., nets.iter().map(|&net| sim.is_stable(sim.program.cell(net))));
                waveform.bundle(bundle, &values, &stable)?;
            }
        }
        waveform.finish()
    }
}
