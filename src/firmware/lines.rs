//! Source lines from DWARF. Missing or damaged debug information only makes a report plainer.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Mutex};

use gimli::{Dwarf, EndianArcSlice, LittleEndian, Reader};

use super::names::{SourceName, identifier};
use super::{Firmware, Symbol};
use crate::base::error::{Result, bail, suggestion};

pub(super) type Bytes = EndianArcSlice<LittleEndian>;

/// One level of a chain of inlined calls.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct InlinedFrame {
    pub function: Option<String>,
    /// As the compiler recorded it, so relative if it was built with a prefix map.
    pub file: Option<String>,
    pub line: Option<u32>,
}

struct LineRow {
    address: u32,
    file: Arc<str>,
    line: u32,
    is_statement: bool,
}

/// The rows of one stretch of code, by address.
struct Sequence {
    addresses: Range<u64>,
    rows: Vec<LineRow>,
}

pub(super) struct Lines {
    dwarf: Arc<Dwarf<Bytes>>,
    sequences: Vec<Sequence>,
    inlined_calls: Option<Mutex<addr2line::Context<Bytes>>>,
}

impl Lines {
    pub fn read(firmware: &Firmware) -> Self {
        let dwarf = firmware.dwarf();
        let mut sequences = Vec::new();
        let mut headers = dwarf.units();
        while let Ok(Some(header)) = headers.next() {
            // One damaged unit does not spoil the others.
            let _ = dwarf.unit(header).and_then(|unit| read_sequences(&dwarf, &unit, &mut sequences));
        }
        drop_discarded(&mut sequences, firmware);
        let inlined_calls = addr2line::Context::from_arc_dwarf(dwarf.clone()).ok().map(Mutex::new);
        Self { dwarf, sequences, inlined_calls }
    }

    pub fn frames(&self, address: u32, symbol: Option<&Symbol>) -> Vec<InlinedFrame> {
        let mut frames = self.inline_chain(address).unwrap_or_default();
        // A function that the linker discarded still claims the addresses from 0 on.
        let outermost = frames.last().and_then(|frame| frame.function.as_deref());
        let is_own = |name: &str, symbol: &Symbol| {
            symbol.name.starts_with(name) || identifier(symbol.spelling()) == identifier(name)
        };
        if outermost.is_none_or(|name| symbol.is_some_and(|symbol| !is_own(name, symbol))) {
            frames = vec![InlinedFrame { function: symbol.map(|it| it.name.clone()), ..Default::default() }];
        }
        // GCC gives a static function no mangled name in the debug information, so only its symbol has the scopes.
        if let Some((frame, symbol)) = frames.last_mut().zip(symbol.filter(|it| it.source_name.is_some())) {
            frame.function = Some(symbol.name.clone());
        }
        for name in frames.iter_mut().filter_map(|frame| frame.function.as_mut()) {
            *name = SourceName::demangle(name).map_or_else(|| name.clone(), |spelt| spelt.path);
        }
        let row = self.row_at(address).filter(|row| row.line != 0);
        frames[0].file = row.map(|row| row.file.to_string());
        frames[0].line = row.map(|row| row.line);
        frames
    }

    fn row_at(&self, address: u32) -> Option<&LineRow> {
        let sequence = self.sequences.iter().find(|sequence| sequence.addresses.contains(&address.into()))?;
        sequence.rows[..sequence.rows.partition_point(|row| row.address <= address)].last()
    }

    /// With the names as the debug information has them, mangled or not.
    pub fn inline_chain(&self, address: u32) -> Option<Vec<InlinedFrame>> {
        let context = self.inlined_calls.as_ref()?.lock().ok()?;
        let mut found = context.find_frames(address.into()).skip_all_loads().ok()?;
        let mut frames = Vec::new();
        while let Some(frame) = found.next().ok()? {
            frames.push(InlinedFrame {
                function: frame.function.and_then(|name| Some(name.raw_name().ok()?.into_owned())),
                file: frame.location.as_ref().and_then(|place| Some(tidy(Path::new(place.file?)))),
                line: frame.location.and_then(|place| place.line),
            });
        }
        Some(frames)
    }

    /// The rows of a file that lie in code.
    fn rows_of<'a>(&'a self, path: &'a str) -> impl Iterator<Item = &'a LineRow> {
        self.sequences.iter().flat_map(move |sequence| {
            let is_ours = move |row: &&LineRow| {
                *row.file == *path && row.line != 0 && sequence.addresses.contains(&row.address.into())
            };
            sequence.rows.iter().filter(is_ours)
        })
    }

    pub fn with_code(&self, file: &str, line: u32) -> Result<u32> {
        let path = self.only_file(file)?;
        let lines: BTreeSet<u32> = self.rows_of(path).map(|row| row.line).collect();
        match lines.range(line..).next() {
            Some(&next) if next == line || self.is_one_function(path, line, next) => Ok(next),
            next => {
                let near = next.or(lines.last());
                let advice = near.map_or_else(String::new, |near| format!("; did you mean `{file}:{near}`?"));
                bail!("no statement starts at {file}:{line}{advice}")
            }
        }
    }

    /// Whether a function starts at or before the line `first`, and none from there to `last`.
    fn is_one_function(&self, path: &str, first: u32, last: u32) -> bool {
        let (mut headers, mut starts) = (self.dwarf.units(), BTreeSet::new());
        while let Ok(Some(header)) = headers.next() {
            let unit = self.dwarf.unit(header);
            if unit.and_then(|unit| function_starts(&self.dwarf, &unit, path, &mut starts)).is_err() {
                return false;
            }
        }
        starts.range(..=u64::from(last)).next_back().is_some_and(|&start| start <= first.into())
    }

    /// Where each run of the line's statements starts. Optimised code may have instructions of a line and mark none as
    /// a statement, and then those count.
    pub fn addresses(&self, file: &str, line: u32) -> Vec<u32> {
        let Ok(path) = self.only_file(file) else { return Vec::new() };
        let has_statement = self.rows_of(path).any(|row| row.line == line && row.is_statement);
        let mut addresses = BTreeSet::new();
        for sequence in &self.sequences {
            let mut was_on_line = false;
            for row in sequence.rows.iter().filter(|row| row.is_statement || !has_statement) {
                let is_on_line = *row.file == *path
                    && row.line == line
                    && sequence.addresses.contains(&row.address.into());
                if is_on_line && !was_on_line {
                    addresses.insert(row.address);
                }
                was_on_line = is_on_line;
            }
        }
        addresses.into_iter().collect()
    }

    fn only_file(&self, file: &str) -> Result<&str> {
        let known: BTreeSet<&str> =
            self.sequences.iter().flat_map(|sequence| &sequence.rows).map(|row| &*row.file).collect();
        if known.is_empty() {
            bail!("there is no line table to find `{file}` in; compile with `-g`, or name a symbol");
        }
        let tail = tidy(Path::new(file));
        let matching: Vec<&str> =
            known.iter().copied().filter(|path| Path::new(path).ends_with(&tail)).collect();
        match matching[..] {
            [only] => Ok(only),
            [] => {
                let name = |path| Path::new::<str>(path).file_name().and_then(|name| name.to_str());
                let advice =
                    suggestion(name(file).unwrap_or(file), known.iter().filter_map(|path| name(path)));
                bail!("the line table has no code from `{file}`{advice}")
            }
            _ => bail!("`{file}` is ambiguous: there are {}; give more of the path", matching.join(" and ")),
        }
    }
}

fn file_path(
    dwarf: &Dwarf<Bytes>,
    unit: &gimli::Unit<Bytes>,
    header: &gimli::LineProgramHeader<Bytes>,
    file: &gimli::FileEntry<Bytes>,
) -> gimli::Result<String> {
    let text = |value| Ok::<_, gimli::Error>(dwarf.attr_string(unit, value)?.to_string_lossy()?.into_owned());
    let base = unit.comp_dir.as_ref().map(Reader::to_string_lossy).transpose()?.unwrap_or_default();
    let mut path = PathBuf::from(&*base);
    // Folder 0 is the compiler's working folder, which `base` already is.
    if let Some(folder) = file.directory(header).filter(|_| file.directory_index() != 0) {
        path.push(text(folder)?);
    }
    path.push(text(file.path_name())?);
    Ok(tidy(&path))
}

/// Adds the first line of each function of the unit that may lie in the file `path`.
fn function_starts(
    dwarf: &Dwarf<Bytes>,
    unit: &gimli::Unit<Bytes>,
    path: &str,
    starts: &mut BTreeSet<u64>,
) -> gimli::Result<()> {
    let Some(header) = unit.line_program.as_ref().map(|program| program.header()) else { return Ok(()) };
    let mut entries = unit.entries();
    while let Some(entry) = entries.next_dfs()? {
        if entry.tag() != gimli::DW_TAG_subprogram {
            continue;
        }
        // A definition leaves out the file if that is the one of its declaration.
        let file = match entry.attr_value(gimli::DW_AT_decl_file) {
            Some(gimli::AttributeValue::FileIndex(index)) => header.file(index),
            _ => None,
        };
        if file.map(|file| file_path(dwarf, unit, header, file)).transpose()?.is_none_or(|own| own == path) {
            starts.extend(entry.attr_value(gimli::DW_AT_decl_line).and_then(|line| line.udata_value()));
        }
    }
    Ok(())
}

fn read_sequences(
    dwarf: &Dwarf<Bytes>,
    unit: &gimli::Unit<Bytes>,
    sequences: &mut Vec<Sequence>,
) -> gimli::Result<()> {
    let Some(program) = unit.line_program.clone() else { return Ok(()) };
    let mut paths = std::collections::HashMap::<u64, Arc<str>>::new();
    let mut rows = Vec::new();
    let mut machine = program.rows();
    while let Some((header, row)) = machine.next_row()? {
        if row.end_sequence() {
            if let Some(&LineRow { address: start, .. }) = rows.first() {
                let addresses = start.into()..row.address();
                sequences.push(Sequence { addresses, rows: std::mem::take(&mut rows) });
            }
            continue;
        }
        if let (None, Some(file)) = (paths.get(&row.file_index()), row.file(header)) {
            paths.insert(row.file_index(), file_path(dwarf, unit, header, file)?.into());
        }
        rows.push(LineRow {
            address: row.address() as u32,
            file: paths.get(&row.file_index()).cloned().unwrap_or_default(),
            line: row.line().map_or(0, |line| line.get() as u32),
            is_statement: row.is_stmt(),
        });
    }
    Ok(())
}

/// The linker moves the rows of discarded functions to address 0, where firmware may have real code.
fn drop_discarded(sequences: &mut Vec<Sequence>, firmware: &Firmware) {
    sequences.retain(|sequence| !firmware.bytes_from(sequence.addresses.start as u32).is_empty());
    let starts = sequences.iter().map(|sequence| sequence.addresses.start);
    let first_other = starts.filter(|&start| start != 0).min().unwrap_or(u64::MAX);
    let has_code_at_zero = firmware.symbol_at(0).is_some_and(|symbol| symbol.is_code);
    let real_end = sequences
        .iter()
        .map(|sequence| &sequence.addresses)
        .filter(|addresses| has_code_at_zero && addresses.start == 0 && addresses.end <= first_other)
        .map(|addresses| addresses.end)
        .max();
    sequences.retain(|sequence| sequence.addresses.start != 0 || Some(sequence.addresses.end) == real_end);
}

/// Drops `.` and resolves `..`, so that one file has one name.
fn tidy(path: &Path) -> String {
    let mut tidied = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if tidied.file_name().is_some() => drop(tidied.pop()),
            other => tidied.push(other),
        }
    }
    tidied.to_string_lossy().into_owned()
}
