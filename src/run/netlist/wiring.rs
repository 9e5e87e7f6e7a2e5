//! Finds the nets of a policy's labels, outputs and initial values.

use std::ops::Range;

use hashbrown::HashMap;

use crate::base::error::{Error, Result};
use crate::netlist::{Gate, Net, Netlist};
use crate::policy::{self, Cycles, Initial, Label, LabelRole, Output, Place, Policy, Share};
use crate::run::Captured;
use crate::run::labels::common_width;

/// One share on its nets.
pub(super) struct WiredShare {
    pub nets: Vec<Net>,
    /// An input that lasts to the end has no end here, so that a shadow can look beyond the run.
    pub cycles: Range<u64>,
}

pub(super) struct LabelledInput {
    pub label: Label,
    pub shares: Vec<WiredShare>,
    pub width: usize,
}

pub(super) struct WiredOutput {
    pub shares: Vec<WiredShare>,
    pub captured: Captured,
}

impl LabelledInput {
    /// Whether its bits are masks or shares.
    pub fn is_labelled(&self) -> bool {
        matches!(self.label.role, LabelRole::Secret | LabelRole::Mask)
            || self.label.role == LabelRole::Public && self.shares.len() > 1
    }
}

pub(super) fn span(cycles: Cycles, limit: u64) -> Range<u64> {
    cycles.first..cycles.last.map_or(limit, |last| last.saturating_add(1))
}

pub(super) fn nets_of(netlist: &Netlist, place: &Place) -> Result<Vec<Net>> {
    Ok(netlist.place(&place.text).map_err(|cause| place.origin.error(cause))?.nets)
}

pub(super) fn wire_input(netlist: &Netlist, label: &Label, limit: u64) -> Result<LabelledInput> {
    let drivable = |place: &Place| {
        let nets = nets_of(netlist, place)?;
        match nets.iter().all(|net| netlist.gates[net.index()] == Gate::Input) {
            true => Ok(nets),
            false => Err(place.error("this is the clock or a constant, which a policy cannot drive")),
        }
    };
    let end = if label.serial { limit } else { u64::MAX };
    let wire = |share: &Share| {
        Ok(WiredShare {
            nets: share.gather(drivable)?,
            cycles: share.cycles.map_or(0..end, |cycles| span(cycles, end)),
        })
    };
    let shares: Vec<WiredShare> = label.shares.iter().map(wire).collect::<Result<_>>()?;
    let slices = |share: &WiredShare| if label.serial { share.cycles.clone().count() } else { 1 };
    let widths: Vec<usize> =
        shares.iter().map(|share| share.nets.len().saturating_mul(slices(share))).collect();
    let width = common_width(&label.origin, label.sharing, &widths)?;
    label.value.as_ref().map(|value| value.bits(width)).transpose()?;
    Ok(LabelledInput { label: label.clone(), shares, width })
}

/// Each input must have a label, and at most one in each cycle.
pub(super) fn check_coverage(netlist: &Netlist, policy: &Policy, inputs: &[LabelledInput]) -> Result<()> {
    let mut drivers: HashMap<Net, Vec<(&Label, &Range<u64>)>> = HashMap::new();
    for LabelledInput { label, shares, .. } in inputs {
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

pub(super) fn wire_output(netlist: &Netlist, output: &Output, limit: u64) -> Result<WiredOutput> {
    let wire = |share: &Share| {
        let nets = share.gather(|place| nets_of(netlist, place))?;
        Ok(WiredShare { nets, cycles: share.cycles.map_or(0..limit, |cycles| span(cycles, limit)) })
    };
    let shares: Vec<WiredShare> = output.shares.iter().map(wire).collect::<Result<_>>()?;
    let widths: Vec<usize> = shares.iter().map(|share| share.nets.len()).collect();
    common_width(&output.origin, policy::Sharing::Boolean, &widths)?;
    Ok(WiredOutput {
        captured: Captured { output: output.clone(), shares: vec![Vec::new(); shares.len()] },
        shares,
    })
}

/// The start value of each register, where the design or the policy gives one.
pub(super) fn start_values(netlist: &Netlist, initial: &Initial) -> Result<Vec<Option<bool>>> {
    let mut starts: Vec<Option<bool>> =
        netlist.registers.iter().map(|register| Some(register.start)).collect();
    netlist.undefined.iter().for_each(|&register| starts[register] = initial.all);
    let registers = netlist.registers.iter().enumerate();
    let named: HashMap<Net, usize> =
        registers.map(|(index, register)| (netlist.visible(register.output), index)).collect();
    for (place, value) in &initial.places {
        let nets = nets_of(netlist, place)?;
        for (net, bit) in nets.iter().zip(value.bits(nets.len())?) {
            let register = named.get(net).ok_or_else(|| {
                place.error("only a register or a net without a driver has an initial value")
            })?;
            starts[*register] = Some(bit);
        }
    }
    Ok(starts)
}

/// Joins names such as `a[0]` and `a[1]` that follow each other into `a[1:0]`, each with its positions in `names`.
pub(super) fn bit_ranges(names: impl Iterator<Item = String>) -> Vec<(String, Range<usize>)> {
    fn split(name: &str) -> Option<(&str, i64)> {
        let (word, bit) = name.strip_suffix(']')?.rsplit_once('[')?;
        Some((word, bit.parse().ok()?))
    }
    let (names, mut start): (Vec<String>, _) = (names.collect(), 0);
    let follows = |low: &String, high: &String| {
        split(low).is_some_and(|(word, bit)| split(high) == Some((word, bit + 1)))
    };
    let join = |run: &[String]| {
        let name = match split(&run[0]) {
            Some((word, low)) if run.len() > 1 => format!("{word}[{}:{low}]", low + run.len() as i64 - 1),
            _ => run[0].clone(),
        };
        start += run.len();
        (name, start - run.len()..start)
    };
    names.chunk_by(follows).map(join).collect()
}
