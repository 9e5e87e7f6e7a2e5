//! What a policy says, as plain data.

use std::path::PathBuf;

use super::document::Origin;
use super::limits::MOST_BITS;
use super::place::{CodePoint, Place};
use super::rule::Constraint;
use super::sharing::Sharing;
use super::value::Literal;
use crate::base::error::Result;
use crate::base::text::glob;

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Policy {
    /// The policy file, or the ELF where only that holds labels.
    pub path: PathBuf,
    /// Secrets, then masks, publics and fixed values, each in the order of the file.
    pub labels: Vec<Label>,
    pub outputs: Vec<Output>,
    pub probes: ProbeFilter,
    /// Only `aleak timing` reads them.
    pub constraints: Vec<Constraint>,
    pub target: Target,
}

#[derive(Debug, Clone, PartialEq)]
#[allow(clippy::large_enum_variant, reason = "a run has one")]
pub(crate) enum Target {
    Netlist(NetlistSection),
    Firmware(FirmwareSection),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum LabelRole {
    Secret,
    Mask,
    Public,
    Fixed,
}

impl LabelRole {
    /// The header of its entries.
    pub(super) fn title(self) -> &'static str {
        match self {
            Self::Secret => "[[secret]]",
            Self::Mask => "[[mask]]",
            Self::Public => "[[public]]",
            Self::Fixed => "[[fixed]]",
        }
    }
}

/// An inclusive range of cycles.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Cycles {
    pub first: u64,
    /// `None` is the end of the run.
    pub last: Option<u64>,
}

impl From<(u64, Option<u64>)> for Cycles {
    fn from((first, last): (u64, Option<u64>)) -> Self {
        Self { first, last }
    }
}

/// One `[[secret]]`, `[[mask]]`, `[[public]]` or `[[fixed]]`.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Label {
    pub origin: Origin,
    pub role: LabelRole,
    /// As stated, else its place as written. No two labels have the same name.
    pub name: String,
    /// At least one; an entry with `at` has exactly one.
    pub shares: Vec<Share>,
    pub sharing: Sharing,
    /// The unshared value in the concrete run; `None` is seeded random. A fixed label has one.
    pub value: Option<Literal>,
    pub fresh: bool,
    pub serial: bool,
    pub handshake: Option<Handshake>,
    /// A public that was written as a `[[fixed]]` without a value.
    pub is_ungiven: bool,
}

impl Label {
    /// Its `value` on `width` bits. Fails if that does not fit them, or its range.
    pub fn stated_bits(&self, width: usize) -> Result<Option<Vec<bool>>> {
        let Some(value) = &self.value else { return Ok(None) };
        let bits = value.bits(width)?;
        self.sharing.check_value(&value.origin, &bits).map(|()| Some(bits))
    }

    /// Every place that it drives.
    pub fn places(&self) -> impl Iterator<Item = &Place> {
        let valid = self.handshake.iter().flat_map(|handshake| &handshake.valid);
        let others = self.shares.iter().flat_map(|share| &share.copies).chain(valid);
        self.shares.iter().flat_map(|share| &share.places).chain(others.map(|other| &other.place))
    }
}

/// `when`: an entry moves on only in the cycles in which the design is ready.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Handshake {
    /// One bit each, and at least one. A cycle in which all hold is a transfer.
    pub when: Vec<PolarPlace>,
    /// An input that holds while the entry is offered.
    pub valid: Option<PolarPlace>,
    /// How many there are, where the entry states that.
    pub transfers: Option<u64>,
}

impl Handshake {
    /// `when`, for a message.
    pub fn signals(&self) -> String {
        self.when.iter().map(|signal| format!("`{signal}`")).collect::<Vec<_>>().join(" and ")
    }
}

/// A place, or with `!` or `~` in front its inverse.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct PolarPlace {
    pub place: Place,
    pub is_inverted: bool,
}

impl std::fmt::Display for PolarPlace {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{}{}", if self.is_inverted { "!" } else { "" }, self.place)
    }
}

/// The bits of one share, or of an `at`.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Share {
    pub origin: Origin,
    /// To be concatenated, lowest first. `count` and `stride` are already expanded.
    pub places: Vec<Place>,
    /// Stored rotated left by this many bits within each lane.
    pub rotate: i64,
    /// In bits; `None` is the whole share.
    pub lane: Option<usize>,
    /// Its own timing, else its entry's. `None` is always for an input, and the last cycle for an output.
    pub cycles: Option<Cycles>,
    /// More places that carry the same bits as `places`.
    pub copies: Vec<PolarPlace>,
}

impl Share {
    /// Where each bit of the share lies, lowest first, given the bits of each place.
    pub fn gather<T>(&self, mut bits_of: impl FnMut(&Place) -> Result<Vec<T>>) -> Result<Vec<T>> {
        let mut bits = Vec::new();
        for place in &self.places {
            bits.extend(bits_of(place)?);
            if bits.len() > MOST_BITS {
                return Err(self.origin.error(format!("an entry may have at most {MOST_BITS} bits")));
            }
        }
        let (width, lane) = (bits.len(), self.lane.unwrap_or(bits.len()).max(1));
        if width % lane != 0 {
            return Err(self.origin.error(format!("{width} bits do not divide into lanes of {lane}")));
        }
        for lane_bits in bits.chunks_mut(lane) {
            lane_bits.rotate_left(self.rotate.rem_euclid(lane as i64) as usize);
        }
        Ok(bits)
    }
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Output {
    pub origin: Origin,
    pub name: String,
    /// `cycle = n` gives each the cycles n to n. Only a serial output has longer ranges.
    pub shares: Vec<Share>,
    pub sharing: Sharing,
    pub expect: Option<Literal>,
    pub serial: bool,
    pub handshake: Option<Handshake>,
    /// From here on the unshared value is public.
    pub declassify: Option<Moment>,
    /// Check that the sharing is uniform.
    pub uniform: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Moment {
    /// In a netlist.
    Cycle(u64),
    /// In firmware.
    Code(CodePoint),
}

/// `[netlist]`.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct NetlistSection {
    /// `None` where the policy has no such table.
    pub origin: Option<Origin>,
    pub top: Option<String>,
    pub clock: Option<String>,
    /// At least 1.
    pub cycles: Option<u64>,
    pub until: Option<Until>,
    pub check: Option<Cycles>,
    pub initial: Initial,
    pub sources: Vec<PathBuf>,
    pub file_lists: Vec<PathBuf>,
    pub library_folders: Vec<PathBuf>,
    pub include: Vec<PathBuf>,
    pub define: Vec<(String, Option<String>)>,
    pub parameters: Vec<(String, String)>,
    /// The sources of VHDL libraries other than `work`.
    pub vhdl_libraries: Vec<(String, Vec<PathBuf>)>,
    pub testbench: Option<Testbench>,
}

/// `[testbench]`.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Testbench {
    pub origin: Origin,
    pub file: PathBuf,
    pub scope: Option<String>,
    pub clock: Option<String>,
    pub inputs: Vec<Pattern>,
    /// `None` is all that the waveform has.
    pub outputs: Option<Vec<Pattern>>,
}

/// `initial`: start values that the design does not give.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Initial {
    /// For each undefined bit that `places` leaves out.
    pub all: Option<bool>,
    pub places: Vec<(Place, Literal)>,
    /// No key of the policy. It gives the bits that are still without a value those of this number, in turn.
    pub choice: Option<u64>,
}

/// The run ends `extra` cycles after `at` is first 1 from cycle `from` on.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Until {
    pub at: Place,
    pub from: u64,
    pub extra: u64,
}

/// `[firmware]` and the buffers.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct FirmwareSection {
    pub call: Option<CodePoint>,
    /// Only with `call`.
    pub args: Vec<Argument>,
    /// At least 1, and more only with `call`; `None` is 1.
    pub calls: Option<u64>,
    pub start: Option<CodePoint>,
    pub from: Vec<CodePoint>,
    pub to: Vec<CodePoint>,
    /// Never together with `from` or `to`.
    pub within: Vec<CodePoint>,
    /// The run ends at whichever it reaches first.
    pub stop: Vec<CodePoint>,
    pub max_cycles: Option<u64>,
    /// The first and last address of each range, besides those of the architecture and the profile.
    pub peripherals: Vec<[u32; 2]>,
    pub buffers: Vec<Buffer>,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Argument {
    /// The address of a symbol or buffer, plus its offset. It has no bit range and is no register.
    Pointer(Place),
    Word(u32),
    DoubleWord(u64),
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Buffer {
    pub origin: Origin,
    pub name: String,
    /// In bytes, at least 1.
    pub size: u32,
}

/// `probes = { include = [..], exclude = [..] }`.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct ProbeFilter {
    /// Empty is everything.
    pub include: Vec<Pattern>,
    pub exclude: Vec<Pattern>,
}

impl ProbeFilter {
    pub fn is_empty(&self) -> bool {
        self.include.is_empty() && self.exclude.is_empty()
    }

    pub fn allows(&self, name: &str) -> bool {
        let any = |patterns: &[Pattern]| patterns.iter().any(|pattern| pattern.matches(name));
        (self.include.is_empty() || any(&self.include)) && !any(&self.exclude)
    }
}

/// A name in which `*` is any text and `?` any character.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Pattern {
    pub origin: Origin,
    pub text: String,
}

impl Pattern {
    /// A pattern that matches a word or an instance also matches its bits and its nets.
    pub fn matches(&self, name: &str) -> bool {
        let mut ends = name.match_indices(['[', '.']).map(|(end, _)| end).chain([name.len()]);
        ends.any(|end| glob(&self.text, &name[..end]))
    }
}
