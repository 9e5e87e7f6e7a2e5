//! Finds code that may belong to a window although the compiler has put it elsewhere.
//!
//! A mark stops the compiler's loads and stores but not its arithmetic, and a line stops nothing. The line table mostly
//! tells where an instruction came from, but GCC may put off a computation until its result is needed, and then gives it
//! the later line. That shows in a variable without a value at the window's end. Without debug information, an inlined copy of a `within` function can be anywhere.

use std::ops::Range;
use std::path::Path;

use hashbrown::HashMap;

use crate::base::error::Result;
use crate::firmware::{Firmware, InlinedFrame};
use crate::policy::{self, CodePoint, Position};
use crate::run::layout::Layout;

/// Where an instruction stands in the source.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum SourceOrigin {
    Outside,
    /// Its line is outside, but the compiler may have put off a part of the window.
    Suspect,
    /// It is in a function with a mark, and its line is not known or says nothing.
    Unsure,
    Inside,
    /// It may be part of an inlined copy.
    Undescribed,
}

/// The lines of one window, and the compiled functions that hold it.
#[derive(Clone)]
struct WindowLines {
    file: String,
    from: Option<u32>,
    to: Option<u32>,
    /// The addresses of `to`.
    ends: Vec<u32>,
    functions: Vec<Range<u32>>,
}

#[derive(Clone)]
pub(super) struct CodeMotion {
    spans: Vec<WindowLines>,
    /// A `within` function that a compiler may have inlined unseen.
    pub undescribed: Option<String>,
    origins: HashMap<u32, SourceOrigin>,
    /// By the number of a span and the start of a function: what an instruction with a line outside the span is.
    outside: HashMap<(usize, u32), SourceOrigin>,
}

fn source_line(point: &CodePoint) -> Option<(String, u32)> {
    match &point.position {
        Position::Line { file, line } => Some((file.clone(), *line)),
        Position::Copies(_) => Some((point.origin.file.to_string(), point.origin.line as u32)),
        Position::Address(_) | Position::Symbol { .. } => None,
    }
}

fn is_described(firmware: &Firmware, address: u32) -> bool {
    firmware.debug().described().any(|range| range.contains(&address))
}

impl WindowLines {
    fn line_of(&self, frame: &InlinedFrame) -> Option<u32> {
        let is_ours = |file: &String| Path::new(file).file_name() == Path::new(&self.file).file_name();
        frame.line.filter(|_| frame.file.as_ref().is_some_and(is_ours))
    }

    /// With one end only, the lines of other functions would count too, so inlined ones are left out.
    fn holds(&self, frames: &[InlinedFrame]) -> bool {
        let skipped = if self.from.is_some() && self.to.is_some() { 0 } else { frames.len() - 1 };
        let lines = self.from.unwrap_or(0)..self.to.unwrap_or(u32::MAX);
        frames[skipped..].iter().filter_map(|frame| self.line_of(frame)).any(|line| lines.contains(&line))
    }

    /// What an instruction of `function` is if its line lies outside.
    fn outside(&self, firmware: &Firmware, function: &Range<u32>) -> SourceOrigin {
        let frames: Vec<Vec<InlinedFrame>> =
            function.clone().step_by(2).map(|address| firmware.frames(address)).collect();
        let first_line = frames.first().and_then(|frames| self.line_of(frames.last()?));
        let is_direct = first_line.is_some_and(|first| Some(first) <= self.from.or(self.to));
        // Marks that stand in helper functions have none of the window's lines between them.
        if !((is_direct || self.from.and(self.to).is_some())
            && frames.iter().any(|frames| self.holds(frames)))
        {
            return SourceOrigin::Unsure;
        }
        let is_inlined = !frames.iter().any(|frames| self.holds(&frames[frames.len() - 1..]));
        let mut ends = self.ends.iter().filter(|end| function.contains(end));
        let is_complete = ends.all(|&end| firmware.has_computed_locals(end, self.to.unwrap_or(0)));
        if is_complete && !is_inlined { SourceOrigin::Outside } else { SourceOrigin::Suspect }
    }
}

impl CodeMotion {
    pub fn new(layout: &Layout, run: &policy::FirmwareSection) -> Result<Self> {
        let firmware = layout.firmware;
        let mut motion =
            Self { spans: Vec::new(), undescribed: None, origins: HashMap::new(), outside: HashMap::new() };
        // Where nothing else closes the window, the end of the run does.
        let stops = run.stop.iter().filter(|_| run.to.is_empty() && run.within.is_empty());
        let closing = run.to.iter().chain(stops).map(|point| (point, false));
        let mut marks = Vec::new();
        for (point, opens) in run.from.iter().map(|point| (point, true)).chain(closing) {
            let is_assembly =
                |file: &str| [".s", ".sx", ".asm"].iter().any(|end| file.to_lowercase().ends_with(end));
            if let Some(place) = source_line(point).filter(|(file, _)| !is_assembly(file)) {
                marks.push((place, opens, layout.code(point)?));
            }
        }
        marks.sort_by(|a, b| (&a.0, a.1).cmp(&(&b.0, b.1)));
        let mut marks = marks.into_iter().peekable();
        while let Some(((file, line), opens, addresses)) = marks.next() {
            let end = match opens {
                true => marks
                    .next_if(|((other, _), reopens, _)| !reopens && *other == file)
                    .map(|it| (it.0.1, it.2)),
                false => Some((line, addresses.clone())),
            };
            let (to, ends) = end.map_or((None, Vec::new()), |(line, ends)| (Some(line), ends));
            let symbols = addresses.iter().chain(&ends).filter_map(|&address| firmware.symbol_at(address));
            let functions =
                symbols.map(|symbol| symbol.address..symbol.address.saturating_add(symbol.size)).collect();
            motion.spans.push(WindowLines { file, from: opens.then_some(line), to, ends, functions });
        }
        // The lines before a lone end belong to the window only if that is open from the start.
        for span in motion.spans.iter_mut().filter(|_| !(run.from.is_empty() && run.within.is_empty())) {
            span.from = span.from.or(span.to);
        }
        let may_be_inlined = |point: &&CodePoint| {
            let Position::Symbol { name, offset: 0 } = &point.position else { return false };
            let symbols = firmware.symbol_and_clones(name).unwrap_or_default();
            symbols.iter().any(|it| it.is_function && !is_described(firmware, it.address))
                && firmware.is_compiled()
        };
        motion.undescribed = run.within.iter().find(may_be_inlined).map(|point| point.to_string());
        Ok(motion)
    }

    pub fn is_possible(&self) -> bool {
        !self.spans.is_empty() || self.undescribed.is_some()
    }

    pub fn origin(&mut self, firmware: &Firmware, address: u32) -> SourceOrigin {
        if let Some(&known) = self.origins.get(&address) {
            return known;
        }
        let mut origin = SourceOrigin::Outside;
        for (number, span) in self.spans.iter().enumerate() {
            let Some(function) = span.functions.iter().find(|function| function.contains(&address)) else {
                continue;
            };
            let frames = firmware.frames(address);
            let outside = *self
                .outside
                .entry((number, function.start))
                .or_insert_with(|| span.outside(firmware, function));
            origin = origin.max(match outside {
                SourceOrigin::Outside | SourceOrigin::Suspect if span.holds(&frames) => SourceOrigin::Inside,
                _ if frames[0].line.is_none() => SourceOrigin::Unsure,
                _ => outside,
            });
        }
        if self.undescribed.is_some() && !is_described(firmware, address) {
            origin = SourceOrigin::Undescribed;
        }
        self.origins.insert(address, origin);
        origin
    }
}
