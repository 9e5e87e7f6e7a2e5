//! Reads the disassembly and the source lines around a report's findings, for the HTML page.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::base::text::printable;
use crate::firmware::Firmware;
use crate::report::format::html::{CodeListing, SourceView, marked_instructions, marked_lines};
use crate::report::{Instruction, Report};

/// A longer function or file is cut to the surroundings of its marked lines.
const WHOLE_LINES: usize = 600;
const CONTEXT_LINES: usize = 12;
const MOST_LINES: usize = 12_000;
const LONGEST_LINE: usize = 240;
const LARGEST_SOURCE: u64 = 8 << 20;
const LARGEST_FUNCTION: u32 = 1 << 18;
/// An ELF or a netlist can name any file, and a page gets passed around, so only source code is copied into it.
const SOURCE_EXTENSIONS: [&str; 17] = [
    "c", "h", "cc", "cpp", "cxx", "hpp", "s", "asm", "inc", "rs", "jazz", "v", "sv", "vh", "svh", "vhd",
    "vhdl",
];

/// Leaves out what is gone or has changed, since a merged report may come from another machine.
pub(crate) fn code_around(report: &Report) -> SourceView {
    let input = Path::new(&report.input);
    SourceView {
        functions: functions(input, &marked_instructions(report)),
        files: files(input, &marked_lines(report)),
    }
}

fn excerpt<T>(
    all: &[T],
    marked: &BTreeSet<usize>,
    show: impl Fn(usize, &T) -> [String; 3],
) -> Vec<Option<[String; 3]>> {
    let is_near =
        |at: usize| marked.range(at.saturating_sub(CONTEXT_LINES)..=at + CONTEXT_LINES).next().is_some();
    let line = |(at, line)| (all.len() <= WHOLE_LINES || is_near(at)).then(|| show(at, line));
    let mut lines: Vec<_> = all.iter().enumerate().map(line).collect();
    lines.dedup_by(|a, b| a.is_none() && b.is_none());
    lines
}

fn within_budget(listings: impl Iterator<Item = CodeListing>) -> Vec<CodeListing> {
    let cut = |left: &mut usize, mut listing: CodeListing| {
        listing.lines.truncate(*left);
        *left -= listing.lines.len();
        Some(listing).filter(|listing| !listing.lines.is_empty())
    };
    listings.scan(MOST_LINES, cut).collect()
}

/// The functions that hold `instructions`. None, if the ELF is gone or is no longer the one that was verified.
fn functions(elf: &Path, instructions: &[&Instruction]) -> Vec<CodeListing> {
    let Some(firmware) = instructions.first().and_then(|_| Firmware::load(elf).ok()) else {
        return Vec::new();
    };
    let distinct: BTreeSet<_> = instructions.iter().map(|at| (at.address(), &at.text)).collect();
    let mut spans: BTreeMap<(u32, u32, &str), BTreeSet<u32>> = BTreeMap::new();
    for (pc, text) in distinct {
        let Some(pc) = pc else { continue };
        if firmware.disassemble(pc).is_some_and(|found| found.text == *text) {
            let symbol = firmware.symbol_at(pc).filter(|symbol| symbol.size <= LARGEST_FUNCTION);
            let span = symbol.map_or((pc, 4, ""), |symbol| (symbol.address, symbol.size, symbol.spelling()));
            spans.entry(span).or_default().insert(pc);
        }
    }
    let listing = |((start, size, name), pcs): ((u32, u32, &str), BTreeSet<u32>)| {
        let (mut all, mut offset) = (Vec::new(), 0);
        while offset < size {
            let address = start.wrapping_add(offset);
            let decoded = firmware.disassemble(address);
            // Data among the code must not carry the decoder past an instruction that ran.
            let next_known =
                pcs.range(address.saturating_add(1)..).next().map_or(u32::MAX, |pc| pc - address);
            offset += decoded.as_ref().map_or(2, |found| found.size).min(next_known);
            all.extend(decoded.map(|found| (address, found.text)));
        }
        let marked = (0..all.len()).filter(|&at| pcs.contains(&all[at].0)).collect();
        let show = |_, (address, text): &(u32, String)| {
            let frame = firmware.frames(*address).swap_remove(0);
            let file = frame.file.as_deref().and_then(|file| file.rsplit('/').next());
            let source = file.zip(frame.line).map(|(file, line)| printable(&format!("{file}:{line}")));
            [format!("{address:#x}"), text.clone(), source.unwrap_or_default()]
        };
        CodeListing { title: printable(name), prefix: String::new(), lines: excerpt(&all, &marked, show) }
    };
    within_budget(spans.into_iter().map(listing))
}

/// Looks for a relative name from the working directory, then from the input's folder upwards.
fn read_source(input: &Path, file: &str) -> Option<String> {
    let input = std::path::absolute(input).ok()?;
    let folders = std::iter::once(Path::new("")).chain(input.ancestors().skip(1));
    let path = folders.map(|folder| folder.join(file)).find(|path| path.is_file())?.canonicalize().ok()?;
    let extension = path.extension()?.to_str()?.to_lowercase();
    (SOURCE_EXTENSIONS.contains(&&*extension) && path.metadata().ok()?.len() <= LARGEST_SOURCE)
        .then_some(())?;
    crate::base::input::FileKind::Large.lossy_text(&path).ok()
}

/// The files that hold these lines, as far as they can be read.
fn files(input: &Path, lines: &[(&str, usize)]) -> Vec<CodeListing> {
    let mut marks: BTreeMap<&str, BTreeSet<usize>> = BTreeMap::new();
    for &(file, line) in lines {
        marks.entry(file).or_default().insert(line - 1);
    }
    let listing = |(file, marked): (&str, BTreeSet<usize>)| {
        let text = read_source(input, file)?;
        let show = |at: usize, line: &&str| {
            let line: String = line.chars().take(LONGEST_LINE).collect();
            [(at + 1).to_string(), printable(&line.replace('\t', "    ")), String::new()]
        };
        let lines = excerpt(&text.lines().collect::<Vec<_>>(), &marked, show);
        Some(CodeListing { title: printable(file), prefix: format!("{file}:"), lines })
    };
    within_budget(marks.into_iter().filter_map(listing))
}
