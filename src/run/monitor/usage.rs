//! Whether the program works on the labelled bits, or on something that has taken their place.

use std::collections::BTreeSet;
use std::sync::Arc;

use hashbrown::HashMap;

use crate::firmware::{Firmware, Qualifier};
use crate::policy::{Label, LabelRole};
use crate::run::places::{Granule, PlaceBit, Places};
use crate::run::{Gap, Usage};

#[derive(Clone, Default)]
struct State {
    labels: Vec<usize>,
    /// It is new at each read, whatever was written.
    is_renewed: bool,
    is_read: bool,
    /// It was not read on some other path that leads here.
    is_skipped: bool,
    /// Before the labels were applied.
    was_read_early: bool,
    /// The instruction that overwrote it before any read.
    overwriter: Option<u32>,
    /// It has lost its label, and nothing stands in for that: a register was cleared, or a mask made from other labels.
    is_cleared: bool,
}

#[derive(Clone)]
pub(super) struct PlaceUses {
    places: Arc<Places>,
    cells: HashMap<Granule, State>,
    pub is_labelled: bool,
    /// For each word with a share of a fresh label: that label, and where the other shares of its bits are.
    partners: HashMap<u32, BTreeSet<(usize, Granule)>>,
    reads: HashMap<u32, u64>,
    /// By label, the first.
    gaps: HashMap<usize, Gap>,
}

fn word_of(cell: Granule) -> Granule {
    if let Granule::Byte(address) = cell { Granule::Byte(address & !3) } else { cell }
}

/// The user's name for some bits of a share.
fn part_name(label: &Label, share: usize, width: usize, first: usize, last: usize) -> String {
    let (places, is_whole) = (&label.shares[share].places, last - first + 1 == width);
    let name = match &places[..] {
        [place] if is_whole || !place.text.ends_with(']') && label.shares[share].rotate == 0 => {
            place.text.clone()
        }
        _ => format!("{}.share{share}", label.name),
    };
    if is_whole { name } else { format!("{name}[{last}:{first}]") }
}

impl PlaceUses {
    pub fn new(places: &Arc<Places>) -> Self {
        let (mut cells, mut partners) =
            (HashMap::<Granule, State>::new(), HashMap::<u32, BTreeSet<_>>::new());
        for (number, (label, shares)) in places.labels.iter().enumerate() {
            // A device's register may be written without any effect on what is read there.
            if places.is_fixed_from_reset(label, shares[0][0]) {
                continue;
            }
            for (position, &bit) in shares.iter().flat_map(|bits| bits.iter().enumerate()) {
                let cell = places.cell(bit);
                let state = cells.entry(cell).or_default();
                state.labels.extend((state.labels.last() != Some(&number)).then_some(number));
                if let (Granule::Byte(address), true) = (cell, label.fresh) {
                    state.is_renewed = true;
                    let holders = shares.iter().map(|bits| (number, word_of(places.cell(bits[position]))));
                    partners
                        .entry(address & !3)
                        .or_default()
                        .extend(holders.filter(|it| it.1 != word_of(cell)));
                }
            }
        }
        let (reads, gaps) = (HashMap::new(), HashMap::new());
        Self { places: places.clone(), cells, is_labelled: false, partners, reads, gaps }
    }

    /// Makes it say what holds on this path or on another. Says whether that changed it.
    pub fn absorb(&mut self, other: &Self) -> bool {
        let mut is_changed = false;
        for (cell, ours) in &mut self.cells {
            let theirs = &other.cells[cell];
            let facts =
                |it: &State| (it.is_read, it.is_skipped, it.was_read_early, it.overwriter, it.is_cleared);
            let before = facts(ours);
            ours.is_skipped |= theirs.is_skipped || ours.is_read != theirs.is_read;
            ours.is_read |= theirs.is_read;
            ours.was_read_early |= theirs.was_read_early;
            ours.overwriter = ours.overwriter.or(theirs.overwriter);
            ours.is_cleared &= theirs.is_cleared;
            is_changed |= facts(ours) != before;
        }
        is_changed
    }

    pub fn has_gaps(&self) -> bool {
        !self.gaps.is_empty()
    }

    pub fn has_secret(&self, cell: Granule) -> bool {
        let is_secret = |&label: &usize| self.places.labels[label].0.role == LabelRole::Secret;
        self.cells.get(&cell).is_some_and(|state| !state.is_renewed && state.labels.iter().any(is_secret))
    }

    /// Labels in registers are applied anew for each call.
    pub fn relabel(&mut self, register: usize) {
        self.cells
            .get_mut(&Granule::Register(register))
            .into_iter()
            .for_each(|state| (state.overwriter, state.is_cleared) = (None, false));
    }

    pub fn clear(&mut self, register: usize) {
        self.cells
            .get_mut(&Granule::Register(register))
            .into_iter()
            .for_each(|state| state.is_cleared = true);
    }

    /// With `is_sure` unset, only some values of the labels may lead to this read.
    pub fn read(&mut self, cell: Granule, is_sure: bool, cycle: u64) {
        let Some(state) = self.cells.get_mut(&cell) else { return };
        match state.overwriter {
            _ if state.is_cleared => {}
            _ if !self.is_labelled && matches!(cell, Granule::Byte(_)) => {
                state.was_read_early |= !state.is_renewed
            }
            None => (state.is_read, state.is_skipped) = (true, false),
            Some(pc) if is_sure => {
                for &number in &state.labels {
                    self.gaps.entry(number).or_insert_with(|| {
                        let name = &self.places.labels[number].0.name;
                        Gap::new(format!("`{name}` is overwritten before its first use, and then read"))
                            .with_remedy(
                                "The program works on its own value, and not on the label. Set `start` or `call` to a \
                                 point after this write, or label what the value is made from.",
                            )
                            .at(cycle, Some(pc))
                    });
                }
            }
            Some(_) => {}
        }
    }

    /// `is_derived` says that the new value comes from labels.
    pub fn write(&mut self, cell: Granule, pc: u32, is_derived: bool) {
        let is_labelled = self.is_labelled || matches!(cell, Granule::Register(_));
        if let Some(state) = self
            .cells
            .get_mut(&cell)
            .filter(|it| is_labelled && (!it.is_read || it.is_skipped) && !it.is_renewed)
        {
            let is_mask =
                state.labels.iter().all(|&label| self.places.labels[label].0.role == LabelRole::Mask);
            state.is_cleared |= is_mask && is_derived && state.overwriter.is_none();
            state.overwriter.get_or_insert(pc);
        }
    }

    /// Each read of a fresh word takes its next instance, so the shares fit together only while they are read in step.
    pub fn count_read(&mut self, word: u32) {
        let Some(partners) = self.partners.get(&word) else { return };
        let own = *self.reads.entry(word).and_modify(|reads| *reads += 1).or_insert(1);
        for &(label, partner) in partners {
            if matches!(partner, Granule::Byte(other) if self.reads.get(&other).is_some_and(|&reads| reads > own))
            {
                self.gaps.entry(label).or_insert_with(|| out_of_step(&self.places.labels[label].0));
            }
        }
    }

    /// `calls` is how many instances the shares in registers have had.
    pub fn gaps(&self, firmware: &Firmware, calls: u64) -> Vec<Gap> {
        let mut gaps = self.gaps.clone();
        for (word, &own) in &self.reads {
            for &(label, partner) in &self.partners[word] {
                let other =
                    if let Granule::Byte(other) = partner { self.reads.get(&other) } else { Some(&calls) };
                if other.is_some_and(|&other| other != own) {
                    gaps.entry(label).or_insert_with(|| out_of_step(&self.places.labels[label].0));
                }
            }
        }
        let labels = self.places.labels.iter().enumerate();
        let gap = |(number, (label, shares)): (usize, &(Label, Vec<Vec<PlaceBit>>))| {
            let folded = || shares.iter().find_map(|bits| self.folded(firmware, label, bits));
            gaps.remove(&number).or_else(folded).or_else(|| self.read_too_early(label, shares))
        };
        labels.filter_map(gap).collect()
    }

    fn state(&self, bit: PlaceBit) -> Option<&State> {
        self.cells.get(&self.places.cell(bit))
    }

    fn is_read(&self, bit: PlaceBit) -> bool {
        self.state(bit).is_some_and(|state| state.is_read)
    }

    fn read_too_early(&self, label: &Label, shares: &[Vec<PlaceBit>]) -> Option<Gap> {
        let mut states = shares.iter().flatten().filter_map(|&bit| self.state(bit));
        (label.role == LabelRole::Secret && states.any(|state| state.was_read_early && !state.is_read)).then(
            || {
                Gap::new(format!("a part of `{}` is read only before the labels are laid", label.name))
                    .with_remedy(
                        "The program may go on with the unlabelled copy. Set `start` to an earlier point.",
                    )
            },
        )
    }

    /// A compiler may use the content of a constant without reading it.
    fn folded(&self, firmware: &Firmware, label: &Label, bits: &[PlaceBit]) -> Option<Gap> {
        let addresses = bits
            .iter()
            .filter_map(|bit| if let PlaceBit::Memory { address, .. } = *bit { Some(address) } else { None });
        let mut object = 0..0;
        for address in addresses {
            let Some((section, is_writable)) =
                firmware.initialised_in(address).filter(|_| !object.contains(&address))
            else {
                continue;
            };
            let symbol = firmware.symbol_at(address);
            object = symbol.map_or(address..address.saturating_add(4), |it| {
                it.address..it.address.saturating_add(it.size)
            });
            let is_constant = match firmware.debug().qualifier(object.start) {
                Some(Qualifier::Volatile) => false,
                Some(Qualifier::Const) => true,
                Some(Qualifier::Plain) => !is_writable,
                // RISC-V linkers put small constants among the small variables.
                None => !is_writable || section == ".sdata" && !bits.iter().any(|&bit| self.is_read(bit)),
            };
            if is_constant && firmware.is_compiled() {
                let object = symbol
                    .map_or_else(|| format!("{address:#x}"), |symbol| format!("`{}`", symbol.spelling()));
                let reason = format!(
                    "`{}` lies in the constant {object}, which may be folded into the code",
                    label.name
                );
                return Some(Gap::new(reason).with_remedy(
                    "Label a variable that is neither `const` nor a `static` that nothing writes, or make it \
                     `volatile`, and build with -g.",
                ));
            }
        }
        None
    }

    /// `was_checked` says of a label whether it was in the core during a window.
    pub fn secrets(&self, was_checked: impl Fn(usize) -> bool) -> Vec<Usage> {
        let secrets =
            self.places.labels.iter().enumerate().filter(|(_, (label, _))| label.role == LabelRole::Secret);
        let usage = |(number, (label, shares)): (usize, &(Label, Vec<Vec<PlaceBit>>))| {
            let mut unused = Vec::new();
            for (share, bits) in shares.iter().enumerate() {
                let read: Vec<(usize, bool)> =
                    bits.iter().map(|&bit| self.is_read(bit)).enumerate().collect();
                let runs = read.chunk_by(|a, b| a.1 == b.1).filter(|run| !run[0].1);
                unused.extend(
                    runs.map(|run| part_name(label, share, bits.len(), run[0].0, run[run.len() - 1].0)),
                );
            }
            let is_used = shares.iter().flatten().any(|&bit| self.is_read(bit)) && was_checked(number);
            Usage { secret: label.name.clone(), is_used, unused }
        };
        secrets.map(usage).collect()
    }
}

fn out_of_step(label: &Label) -> Gap {
    Gap::new(format!("the shares of the fresh `{}` are not read in step", label.name)).with_remedy(
        "Each read takes a new instance, so shares of different instances would meet. Read each share once for each \
         value, or take `fresh` off the label.",
    )
}
