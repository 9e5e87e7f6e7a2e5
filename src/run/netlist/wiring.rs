//! Finds the nets of a policy's labels and initial values.

use std::ops::Range;

use hashbrown::HashMap;

use crate::base::error::{Error, Result};
use crate::base::text::counted;
use crate::netlist::{Gate, Net, Netlist};
use crate::policy::{self, Cycles, Handshake, Initial, Label, LabelRole, Place, PolarPlace, Policy, Share};
use crate::run::labels::common_width;

/// The cycles of a share whose turn has not come.
pub(super) const NOT_YET: Range<u64> = u64::MAX..u64::MAX;

/// A net with the value at which it is active.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Level {
    pub net: Net,
    pub value: bool,
}

/// One share on its nets.
pub(super) struct WiredShare {
    pub nets: Vec<Net>,
    /// More nets for the same bits, and whether they carry the inverse.
    pub copies: Vec<(Vec<Net>, bool)>,
    /// An input that lasts to the end has no end here, so that a shadow can look beyond the run.
    pub cycles: Range<u64>,
    pub handshake: Option<WiredHandshake>,
}

pub(super) struct WiredHandshake {
    pub when: Vec<Level>,
    pub valid: Option<Level>,
    /// The first cycle in which the share may start.
    pub earliest: u64,
    /// How many transfers it takes; `None` has no end.
    pub count: Option<u64>,
    /// The cycles of those that are known so far.
    pub transfers: Vec<u64>,
}

impl WiredHandshake {
    pub fn is_complete(&self) -> bool {
        self.count == Some(self.transfers.len() as u64)
    }
}

impl WiredShare {
    /// Each net that it drives, with the position of its bit and whether it is inverted.
    pub fn driven(&self) -> impl Iterator<Item = (usize, Net, bool)> {
        let copies = self.copies.iter().map(|(nets, is_inverted)| (nets, *is_inverted));
        let words = [(&self.nets, false)].into_iter().chain(copies);
        words.flat_map(|(nets, is_inverted)| {
            nets.iter().enumerate().map(move |(bit, &net)| (bit, net, is_inverted))
        })
    }

    /// The nets that carry one bit.
    pub fn nets_of_bit(&self, bit: usize) -> impl Iterator<Item = (Net, bool)> {
        let copies = self.copies.iter().map(move |(nets, is_inverted)| (nets[bit], *is_inverted));
        [(self.nets[bit], false)].into_iter().chain(copies)
    }

    pub fn valid(&self) -> Option<Level> {
        self.handshake.as_ref()?.valid
    }

    /// How often it has moved on before this cycle: the instance of a fresh label, or the slice of a serial one.
    pub fn steps_before(&self, cycle: u64) -> u64 {
        match &self.handshake {
            Some(handshake) => handshake.transfers.partition_point(|&transfer| transfer < cycle) as u64,
            None => cycle.saturating_sub(self.cycles.start),
        }
    }

    /// The cycle in which the design takes a slice, if it does.
    pub fn cycle_of(&self, slice: usize) -> Option<u64> {
        match &self.handshake {
            Some(handshake) => handshake.transfers.get(slice).copied(),
            None => Some(self.cycles.start + slice as u64),
        }
    }

    /// Whether it follows a handshake for ever.
    pub fn is_endless(&self) -> bool {
        self.handshake.as_ref().is_some_and(|handshake| handshake.count.is_none())
    }

    /// Whether its `cycles` are final.
    pub fn is_scheduled(&self) -> bool {
        self.cycles != NOT_YET
            && (self.is_endless() || self.handshake.as_ref().is_none_or(WiredHandshake::is_complete))
    }

    /// The cycles from which it drives something else, as far as they are known. A fresh label counts as steady.
    pub fn changes(&self) -> impl Iterator<Item = u64> {
        let transfers = self.handshake.iter().filter(|it| it.count.is_some()).flat_map(|it| &it.transfers);
        let ends = [self.cycles.start, self.cycles.end].into_iter().filter(|&cycle| cycle < u64::MAX);
        ends.chain(transfers.map(|cycle| cycle + 1))
    }
}

pub(super) struct LabelledInput {
    pub label: Label,
    pub shares: Vec<WiredShare>,
    pub width: usize,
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

/// One bit of a handshake.
fn level(signal: &PolarPlace, nets: Vec<Net>) -> Result<Level> {
    match nets[..] {
        [net] => Ok(Level { net, value: !signal.is_inverted }),
        _ => Err(signal.place.error(format!("a handshake needs one bit, and this has {}", nets.len()))),
    }
}

/// Bounded `cycles` count the transfers, as they would without any waiting. `default` serves where nothing else does.
pub(super) fn wire_handshake(
    netlist: &Netlist,
    handshake: &Handshake,
    share: &Share,
    default: impl FnOnce() -> Result<Option<u64>>,
) -> Result<WiredHandshake> {
    let when = handshake.when.iter().map(|signal| level(signal, nets_of(netlist, &signal.place)?));
    let valid = handshake.valid.as_ref().map(|signal| level(signal, drivable(netlist, &signal.place)?));
    let stated =
        handshake.transfers.or(share.cycles.and_then(|cycles| Some(cycles.last? - cycles.first + 1)));
    Ok(WiredHandshake {
        when: when.collect::<Result<_>>()?,
        valid: valid.transpose()?,
        earliest: share.cycles.map_or(0, |cycles| cycles.first),
        count: if stated.is_some() { stated } else { default()? },
        transfers: Vec::new(),
    })
}

/// How many slices of `nets` hold a value of `width` bits.
pub(super) fn slice_count(share: &Share, nets: &[Net], width: Option<usize>) -> Result<Option<u64>> {
    match width {
        Some(width) => Ok(Some(width.div_ceil(nets.len().max(1)) as u64)),
        None => {
            Err(share.origin.error("a serial entry with `when` needs `transfers`, the number of its slices"))
        }
    }
}

fn drivable(netlist: &Netlist, place: &Place) -> Result<Vec<Net>> {
    let nets = nets_of(netlist, place)?;
    match nets.iter().all(|net| netlist.gates[net.index()] == Gate::Input) {
        true => Ok(nets),
        false => Err(place.error("this is the clock or a constant, which a policy cannot drive")),
    }
}

pub(super) fn wire_input(netlist: &Netlist, label: &Label, limit: u64) -> Result<LabelledInput> {
    let end = if label.serial { limit } else { u64::MAX };
    let wire = |share: &Share| {
        let nets = share.gather(|place| drivable(netlist, place))?;
        let copy = |PolarPlace { place, is_inverted }: &PolarPlace| {
            let copy = Share { places: vec![place.clone()], ..share.clone() }
                .gather(|place| drivable(netlist, place))?;
            if copy.len() != nets.len() {
                return Err(place.error(format!(
                    "this has {}, and its share has {}",
                    counted(copy.len(), "bit"),
                    nets.len()
                )));
            }
            Ok((copy, *is_inverted))
        };
        let count = || match label.serial {
            true => slice_count(share, &nets, label.value.as_ref().and_then(|value| value.width())),
            false => Ok((!label.fresh).then_some(1)),
        };
        let handshake =
            label.handshake.as_ref().map(|it| wire_handshake(netlist, it, share, count)).transpose()?;
        let cycles = share.cycles.map_or(0..end, |cycles| span(cycles, end));
        Ok(WiredShare {
            copies: share.copies.iter().map(copy).collect::<Result<_>>()?,
            nets,
            cycles: if handshake.is_some() { NOT_YET } else { cycles },
            handshake,
        })
    };
    let shares: Vec<WiredShare> = label.shares.iter().map(wire).collect::<Result<_>>()?;
    let slices = |share: &WiredShare| match share.handshake.as_ref().and_then(|it| it.count) {
        _ if !label.serial => 1,
        Some(count) => count as usize,
        None => share.cycles.clone().count(),
    };
    let widths: Vec<usize> =
        shares.iter().map(|share| share.nets.len().saturating_mul(slices(share))).collect();
    let width = common_width(&label.origin, label.sharing, &widths)?;
    label.stated_bits(width)?;
    Ok(LabelledInput { label: label.clone(), shares, width })
}

/// Each input must have a label or be among the `recorded`, and may have at most one label in each cycle.
pub(super) fn check_coverage(
    netlist: &Netlist,
    policy: &Policy,
    inputs: &[LabelledInput],
    recorded: impl Iterator<Item = Net>,
) -> Result<()> {
    let mut drivers: HashMap<Net, Vec<(&Label, &Range<u64>)>> = HashMap::new();
    for LabelledInput { label, shares, .. } in inputs {
        for (net, cycles) in
            shares.iter().flat_map(|share| share.driven().map(|(_, net, _)| (net, &share.cycles)))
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
    let mut valids = HashMap::new();
    for (label, valid) in inputs
        .iter()
        .flat_map(|input| input.shares.iter().filter_map(|share| Some((&input.label, share.valid()?))))
    {
        let name = || netlist.locate(valid.net).name;
        if let Some((other, _)) = drivers.get(&valid.net).and_then(|labels| labels.first()) {
            return Err(label.origin.error(format!(
                "`valid` drives `{}`, and so does `{}` ({})",
                name(),
                other.name,
                other.origin
            )));
        }
        if valids.insert(valid.net, valid.value) == Some(!valid.value) {
            return Err(label.origin.error(format!("`{}` is a `valid` both with and without `!`", name())));
        }
    }
    drivers.extend(recorded.chain(valids.into_keys()).map(|net| (net, Vec::new())));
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
    let has_testbench = matches!(&policy.target, policy::Target::Netlist(run) if run.testbench.is_some());
    let cause = format!(
        "unlabelled inputs: {}; name each in a [[secret]], [[mask]], [[public]] or [[fixed]]{}",
        unlabelled.join(", "),
        if has_testbench { ", or among the `inputs` of [testbench]" } else { "" }
    );
    Err(Error::in_file(&policy.path, cause))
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
