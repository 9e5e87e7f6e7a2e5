//! Where each instruction of the source lies in a build, found through symbols that mark it.

use std::ops::Range;

use hashbrown::HashMap;

use super::listing::{Edit, Edits, Id, Listing};
use super::syntax::StatementKind;
use crate::firmware::Firmware;

const PREFIX: &str = "__aleak_";

/// The points of a [`SiteSpan`].
#[derive(Clone, Copy)]
pub(super) enum SpanPoint {
    Start,
    Added,
    Own,
    End,
}

/// A site with all that was added to it.
#[derive(Debug, Clone, Copy)]
pub(super) struct SiteSpan {
    pub site: usize,
    /// A function's frame is set up from `start`, and the additions before the instruction run from `added`.
    pub start: u32,
    pub added: u32,
    /// The instruction, and up to `end` the saves of its results.
    pub own: u32,
    pub end: u32,
}

/// By address.
pub(super) struct SiteMap(Vec<SiteSpan>);

/// An assignment, because a label would end an implicit IT block and take up a `.thumb_func`.
pub(super) fn marker(point: SpanPoint, number: usize) -> String {
    format!(".set {PREFIX}{}_{number}, .", point as usize)
}

fn markers(firmware: &Firmware) -> HashMap<usize, [Option<u32>; 4]> {
    let mut found: HashMap<usize, [Option<u32>; 4]> = HashMap::new();
    for symbol in firmware.symbols().iter().filter(|symbol| symbol.is_code) {
        let name = symbol.name.strip_prefix(PREFIX).and_then(|name| name.split_once('_'));
        if let Some((Ok(point @ 0..4), Ok(number))) = name.map(|(a, b)| (a.parse::<usize>(), b.parse())) {
            found.entry(number).or_default()[point] = Some(symbol.address);
        }
    }
    found
}

/// The source with a marker on both sides of all that may be an instruction.
pub(super) fn mark_statements(listing: &Listing) -> String {
    let instructions =
        listing.leaves().into_iter().filter(|&id| listing.statement(id).kind == StatementKind::Instruction);
    let around = |id| Edit {
        before: vec![marker(SpanPoint::Own, id)],
        instead: None,
        after: vec![marker(SpanPoint::End, id)],
    };
    listing.render(&instructions.map(|id| (id, around(id))).collect::<Edits>())
}

/// The addresses of the statements that gave code in a build of [`mark_statements`].
pub(super) fn extents(firmware: &Firmware) -> HashMap<Id, Range<u32>> {
    // A macro that changes the section has markers that are far apart.
    let is_code =
        |extent: &Range<u32>| !extent.is_empty() && firmware.bytes_from(extent.start).len() >= extent.len();
    let extents = markers(firmware).into_iter().filter_map(|(id, [_, _, own, end])| Some((id, own?..end?)));
    extents.filter(|(_, extent)| is_code(extent)).collect()
}

impl SiteMap {
    pub fn new(spans: impl Iterator<Item = SiteSpan>) -> Self {
        let mut spans: Vec<SiteSpan> = spans.collect();
        spans.sort_unstable_by_key(|span| (span.start, span.end, span.site));
        Self(spans)
    }

    /// Of a build whose markers are numbered by site.
    pub fn read(firmware: &Firmware) -> Self {
        Self::new(markers(firmware).into_iter().filter_map(|(site, [start, added, own, end])| {
            Some(SiteSpan {
                site,
                start: start.or(added).or(own)?,
                added: added.or(own)?,
                own: own?,
                end: end?,
            })
        }))
    }

    pub fn span(&self, address: u32) -> Option<SiteSpan> {
        self.0[..self.0.partition_point(|span| span.start <= address)]
            .last()
            .copied()
            .filter(|span| address < span.end)
    }

    pub fn of_site(&self, site: usize) -> Option<SiteSpan> {
        self.0.iter().find(|span| span.site == site).copied()
    }
}
