//! Puts the start values on a netlist's registers, and each cycle's labels on its inputs.

use hashbrown::HashSet;

use super::NetlistRun;
use super::stimulus::Stimulus;
use super::wiring::{self, LabelledInput, WiredShare};
use crate::base::error::Result;
use crate::expr::{self, Expr};
use crate::netlist::Net;
use crate::policy::LabelRole;
use crate::run::{Gap, Labels};
use crate::sim::Simulator;

fn drive_bit(sim: &mut Simulator, share: &WiredShare, position: usize, bit: Expr) {
    share
        .nets_of_bit(position)
        .for_each(|(net, is_inverted)| sim.drive(net, if is_inverted { !bit } else { bit }));
}

impl NetlistRun {
    /// The names of the bits that nobody gave and that are variables of this run, and how many there are.
    pub fn ungiven(&self) -> (Vec<String>, usize) {
        let labels = self.stimulus.inputs.iter().filter(|input| input.label.is_ungiven);
        let registers =
            self.undefined.variables.iter().map(|(name, registers)| (name.clone(), registers.len()));
        let (names, widths): (_, Vec<usize>) =
            labels.map(|input| (input.label.name.clone(), input.width)).chain(registers).unzip();
        (names, widths.iter().sum())
    }

    /// With a choice, the constants for those bits: from the first of an input on, or past all inputs the registers'.
    fn chosen(&self, input: usize) -> Option<impl Iterator<Item = Expr> + use<>> {
        let (choice, earlier) = (self.choice?, self.stimulus.inputs.iter().take(input));
        let first: usize = earlier.filter(|input| input.label.is_ungiven).map(|input| input.width).sum();
        Some((first..).map(move |bit| Expr::literal(choice >> (bit % 64) & 1 == 1)))
    }

    /// Gives the registers their start values.
    pub(super) fn power_up(&self, sim: &mut Simulator, labels: &mut Labels) {
        for (index, (register, &start)) in
            self.stimulus.netlist.registers.iter().zip(&self.stimulus.starts).enumerate()
        {
            if let Some(start) = start.filter(|&start| start != register.start) {
                sim.force(index, Expr::literal(start));
            }
        }
        if let Some(bits) = self.chosen(usize::MAX) {
            let registers = self.undefined.variables.iter().flat_map(|(_, registers)| registers);
            return registers.zip(bits).for_each(|(&register, bit)| sim.force(register, bit));
        }
        for (name, registers) in &self.undefined.variables {
            let bits = labels.add(sim.store_mut(), name, expr::Role::Public, &vec![false; registers.len()]);
            registers.iter().zip(bits).for_each(|(&register, bit)| sim.force(register, bit));
        }
    }

    pub(super) fn drive(
        &mut self,
        sim: &mut Simulator,
        labels: &mut Labels,
        cycle: u64,
        only_fixed: bool,
    ) -> Result<()> {
        let shares = self.stimulus.inputs.iter().flat_map(|input| &input.shares);
        for share in shares.filter(|share| share.cycles.end == cycle) {
            share.driven().for_each(|(_, net, _)| sim.drive(net, Expr::ZERO));
        }
        self.drive_background(sim, labels, cycle, only_fixed);
        let inputs = self.stimulus.inputs.iter().enumerate();
        for (input, LabelledInput { label, shares, width }) in inputs.filter(|(_, input)| {
            !only_fixed || input.label.role == LabelRole::Fixed || input.label.is_ungiven
        }) {
            for (number, share) in
                shares.iter().enumerate().filter(|(_, share)| share.cycles.contains(&cycle))
            {
                let (elapsed, is_first) = (share.steps_before(cycle), cycle == share.cycles.start);
                if !is_first && (!label.serial && !label.fresh || elapsed == share.steps_before(cycle - 1)) {
                    continue;
                }
                let (instance, slice) = if label.serial { (0, elapsed as usize) } else { (elapsed, 0) };
                if let Some(bits) = label.is_ungiven.then(|| self.chosen(input)).flatten() {
                    let bits = bits.skip(slice * share.nets.len());
                    (0..share.nets.len())
                        .zip(bits)
                        .for_each(|(position, bit)| drive_bit(sim, share, position, bit));
                    continue;
                }
                let bits = &labels.sharing(sim.store_mut(), label, *width, instance)?[number]
                    [slice * share.nets.len()..];
                let mut generators = self.generators.as_mut().filter(|_| label.role == LabelRole::Mask);
                let mut is_stalled = false;
                for (position, (&net, &bit)) in share.nets.iter().zip(bits).enumerate() {
                    let is_new = generators.as_mut().is_none_or(|generators| generators.renew(net, cycle));
                    is_stalled |= !is_new;
                    if is_new || is_first {
                        drive_bit(sim, share, position, bit);
                    }
                }
                if is_stalled && is_first {
                    let reason = format!(
                        "`{}` is no new mask: its driver has not stepped since the one before",
                        label.name
                    );
                    let gap = Gap::new(reason).with_remedy("Label the net once, with `fresh = true`.");
                    self.ending.coverage.gaps.push(gap.at(cycle, None));
                } else if is_stalled {
                    *self.stalls.entry(input).or_default() += 1;
                }
            }
        }
        sim.settle();
        Ok(())
    }

    /// A bit that the waveform leaves undefined is a public, which keeps its value for as long as that lasts.
    fn drive_background(&self, sim: &mut Simulator, labels: &mut Labels, cycle: u64, only_fixed: bool) {
        let Stimulus { background, inputs, netlist, .. } = &self.stimulus;
        let before = cycle.checked_sub(1).into_iter().flat_map(|cycle| background.levels(inputs, cycle));
        let was_undefined: HashSet<Net> =
            before.filter(|(_, level)| level.is_none()).map(|(net, _)| net).collect();
        let mut undefined = Vec::new();
        for (net, level) in background.levels(inputs, cycle) {
            match level {
                Some(level) => sim.drive(net, Expr::literal(level)),
                None if only_fixed || was_undefined.contains(&net) => {}
                None => undefined.push(net),
            }
        }
        for (name, range) in wiring::bit_ranges(undefined.iter().map(|&net| netlist.locate(net).name)) {
            let (name, zeros) = (format!("{name}@{cycle}"), vec![false; range.len()]);
            let bits = labels.add(sim.store_mut(), &name, expr::Role::Public, &zeros);
            undefined[range].iter().zip(bits).for_each(|(&net, bit)| sim.drive(net, bit));
        }
    }
}
