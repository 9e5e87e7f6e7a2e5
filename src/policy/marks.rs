//! Reads the marks that `aleak.h` leaves in an ELF file.
//!
//! The section `.aleak` is a list of ELF notes named `aleak`, whose type is the format's version. A
//! note holds seven 32-bit words (kind, share, address, size, count, stride, line) and three C strings
//! (file, name, text). With size 0, the text is a place; otherwise it only describes the address.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::document::{Document, Origin};
use super::entries::EntryReader;
use super::format::advice;
use super::model::{FirmwareSection, Label, LabelRole, Moment, Output, Share};
use super::place::{CodePoint, Position};
use crate::base::error::{Error, Result, bail, suggestion};

pub(crate) const MARKS_SECTION: &str = ".aleak";
const VERSION: u32 = 1;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum MarkKind {
    Label { role: LabelRole, fresh: bool },
    Output,
    Set,
    Call,
    Within,
    Begin,
    End,
    Stop,
    Declassify,
}

/// In the order of their numbers in the header, from 1.
const KINDS: [MarkKind; 13] = [
    MarkKind::Label { role: LabelRole::Secret, fresh: false },
    MarkKind::Label { role: LabelRole::Mask, fresh: false },
    MarkKind::Label { role: LabelRole::Mask, fresh: true },
    MarkKind::Label { role: LabelRole::Public, fresh: false },
    MarkKind::Label { role: LabelRole::Fixed, fresh: false },
    MarkKind::Output,
    MarkKind::Set,
    MarkKind::Call,
    MarkKind::Within,
    MarkKind::Begin,
    MarkKind::End,
    MarkKind::Stop,
    MarkKind::Declassify,
];

/// One use of a macro.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Mark {
    origin: Origin,
    kind: MarkKind,
    name: String,
}

/// One share of a mark, or one copy of it in the code.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Note {
    share: u32,
    address: u32,
    size: u32,
    count: u32,
    stride: u32,
    text: String,
}

/// Sorted, since compilers emit marks in any order, and without the repeats of a shared header.
type Notes = BTreeMap<Mark, BTreeSet<Note>>;

#[derive(Default)]
pub(super) struct Marks {
    pub labels: Vec<Label>,
    pub outputs: Vec<Output>,
    pub run: FirmwareSection,
    /// By the name of an output, which may be in the policy file.
    pub declassified: Vec<(String, CodePoint)>,
}

impl Marks {
    /// `section` is the content of [`MARKS_SECTION`] in the file `elf`.
    pub fn read(elf: &Path, section: &[u8]) -> Result<Self> {
        let notes = decode(section)
            .map_err(|cause| Error::in_file(elf, format!("section {MARKS_SECTION}: {cause}")))?;
        let mut marks = Self::default();
        for (mark, parts) in &notes {
            marks.add(mark, parts, &notes)?;
        }
        Ok(marks)
    }

    fn add(&mut self, mark: &Mark, parts: &BTreeSet<Note>, all: &Notes) -> Result<()> {
        let point =
            |text: &str, position| CodePoint { origin: mark.origin.clone(), text: text.to_owned(), position };
        let copies =
            |text| point(text, Position::Copies(parts.iter().map(|note| note.address & !1).collect()));
        match mark.kind {
            MarkKind::Label { role, .. } => {
                let document = &as_entry(mark, parts, all)?;
                let table = document.decode(role.title(), advice)?;
                let mut label = EntryReader { document, firmware: true }.label(role, table)?;
                name_places(&mut label.shares, parts);
                self.labels.push(label);
            }
            MarkKind::Output => {
                let document = &as_entry(mark, parts, all)?;
                let table = document.decode("[[output]]", advice)?;
                let mut output = EntryReader { document, firmware: true }.output(table)?;
                name_places(&mut output.shares, parts);
                self.outputs.push(output);
            }
            MarkKind::Set => {
                let names = || {
                    all.keys().filter(|other| other.kind <= MarkKind::Output).map(|other| other.name.as_str())
                };
                if !names().any(|name| name == mark.name) {
                    let hint = suggestion(&mark.name, names());
                    return Err(mark.origin.error(format!("no mark is named `{}`{hint}", mark.name)));
                }
            }
            MarkKind::Call => {
                for note in parts {
                    let call = point(&note.text, Position::Address(note.address & !1));
                    if let Some(earlier) = self.run.call.replace(call) {
                        return Err(mark
                            .origin
                            .error(format!("there is already an ALEAK_CALL, at {}", earlier.origin)));
                    }
                }
            }
            // By name, so that the compiler's clones of the function count too.
            MarkKind::Within => self.run.within.extend(
                parts
                    .iter()
                    .map(|note| point(&note.text, Position::Symbol { name: note.text.clone(), offset: 0 })),
            ),
            MarkKind::Begin => self.run.from.push(copies("ALEAK_BEGIN")),
            MarkKind::End => self.run.to.push(copies("ALEAK_END")),
            MarkKind::Stop => self.run.stop.push(copies("ALEAK_STOP")),
            MarkKind::Declassify => self.declassified.push((mark.name.clone(), copies("ALEAK_DECLASSIFY"))),
        }
        Ok(())
    }
}

pub(super) fn declassify(outputs: &mut [Output], points: Vec<(String, CodePoint)>) -> Result<()> {
    for (name, point) in points {
        let Some(output) = outputs.iter_mut().find(|output| output.name == name) else {
            let hint = suggestion(&name, outputs.iter().map(|output| output.name.as_str()));
            return Err(point.error(format!("no output is named `{name}`{hint}")));
        };
        if output.declassify.is_some() {
            return Err(point.error(format!("`{name}` is already declassified at another point")));
        }
        output.declassify = Some(Moment::Code(point));
    }
    Ok(())
}

/// Spells a mark as the entry of a policy, so that one reader checks both.
fn as_entry(mark: &Mark, parts: &BTreeSet<Note>, all: &Notes) -> Result<Document> {
    if !parts.iter().zip(0..).all(|(note, share)| note.share == share) {
        let cause = format!(
            "`{}` marks several objects; keep the mark out of headers that define statics",
            mark.name
        );
        return Err(mark.origin.error(cause));
    }
    let quoted = |text: &str| toml::Value::from(text).to_string();
    let share = |note: &Note| {
        let place = match u64::from(note.size) * 8 {
            0 => note.text.clone(),
            width => format!("{:#x}[{}:0]", note.address, width - 1),
        };
        format!("{{ at = {}, count = {}, stride = {} }}", quoted(&place), note.count, note.stride.max(1))
    };
    let shares = parts.iter().map(share).collect::<Vec<_>>().join(", ");
    let mut keys = vec![format!("name = {}", quoted(&mark.name))];
    match mark.kind {
        MarkKind::Label { role: LabelRole::Mask | LabelRole::Fixed, fresh } => {
            keys.push(format!("at = {shares}"));
            keys.extend(fresh.then(|| "fresh = true".to_owned()));
        }
        _ => keys.push(format!("shares = [{shares}]")),
    }
    let own = keys.into_iter().map(|key| (key, mark.origin.clone()));
    let settings = all.iter().filter(|(other, _)| other.kind == MarkKind::Set && other.name == mark.name);
    let added =
        settings.flat_map(|(set, keys)| keys.iter().map(|key| (key.text.clone(), set.origin.clone())));
    Ok(Document::from_lines(own.chain(added)))
}

/// Makes messages speak of the source's objects, not of their addresses.
fn name_places(shares: &mut [Share], parts: &BTreeSet<Note>) {
    for (share, note) in shares.iter_mut().zip(parts) {
        share.places.iter_mut().for_each(|place| place.text.clone_from(&note.text));
    }
}

fn decode(mut section: &[u8]) -> Result<Notes> {
    let damaged = || Error::new("it is damaged");
    let mut notes = Notes::new();
    while !section.is_empty() {
        let [name_size, size, version] = words(&mut section).ok_or_else(damaged)?;
        if name_size != 6 || section.split_off(..8) != Some(b"aleak\0\0\0") {
            return Err(damaged());
        }
        if version != VERSION {
            bail!("this aleak reads version {VERSION} of aleak.h, not version {version}");
        }
        let padded = section.split_off(..(size as usize).next_multiple_of(4)).ok_or_else(damaged)?;
        let (mark, note) = decode_note(padded).ok_or_else(damaged)?;
        notes.entry(mark).or_default().insert(note);
    }
    Ok(notes)
}

fn decode_note(mut bytes: &[u8]) -> Option<(Mark, Note)> {
    let [kind, share, address, size, count, stride, line] = words(&mut bytes)?;
    let mut strings = bytes.split(|&byte| byte == 0).map(String::from_utf8_lossy);
    let origin = Origin { file: strings.next()?.into(), line: line as usize };
    let mark =
        Mark { origin, kind: *KINDS.get(kind.checked_sub(1)? as usize)?, name: strings.next()?.into() };
    Some((mark, Note { share, address, size, count, stride, text: strings.next()?.into() }))
}

fn words<const N: usize>(bytes: &mut &[u8]) -> Option<[u32; N]> {
    let (words, _) = bytes.split_off(..4 * N)?.as_chunks();
    Some(std::array::from_fn(|index| u32::from_le_bytes(words[index])))
}
