//! NumPy's `.npy` files, read and written in tiles so that no array is ever in memory whole.
//!
//! An array is taken as a matrix: a row for each trace, and all further axes as its columns. The crate `npyz` only
//! streams elements in order, and brings a parser generator for the one line of the header.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::base::error::{Error, Result};

const MAGIC: &[u8] = b"\x93NUMPY";
/// Of the files that we write. It has room for any shape, so that the number of rows can be filled in last.
const HEADER_BYTES: usize = 128;
const LONGEST_HEADER: usize = 1 << 16;

/// As Python writes it: `(3,)` or `(3, 4)`.
pub(super) fn shape_text(shape: &[usize]) -> String {
    let lengths: Vec<String> = shape.iter().map(usize::to_string).collect();
    format!("({}{})", lengths.join(", "), if shape.len() == 1 { "," } else { "" })
}

pub(super) struct NpyWriter {
    file: File,
    /// As the user will know it.
    name: PathBuf,
    /// NumPy's name for the type, which ends in its size.
    descr: &'static str,
    row_shape: Vec<usize>,
    row_bytes: usize,
}

impl NpyWriter {
    pub fn create(path: &Path, name: PathBuf, descr: &'static str, row_shape: Vec<usize>) -> Result<Self> {
        let size: usize = descr[2..].parse().expect("a type with a size");
        let file = File::create_new(path).map_err(|cause| unwritable(&name, &cause))?;
        Ok(Self { file, name, descr, row_bytes: size * row_shape.iter().product::<usize>(), row_shape })
    }

    /// Writes `tile`, which has `width` bytes of each row from `first_row` on, at byte `offset` of those rows.
    pub fn write(&self, first_row: usize, offset: usize, width: usize, tile: &[u8]) -> Result<()> {
        let start = |row: usize| (HEADER_BYTES + row * self.row_bytes + offset) as u64;
        let pieces = tile.chunks(if width == self.row_bytes { tile.len() } else { width });
        let written =
            (first_row..).zip(pieces).try_for_each(|(row, it)| self.file.write_all_at(it, start(row)));
        written.map_err(|cause| unwritable(&self.name, &cause))
    }

    /// Keeps so many rows, and returns the shape.
    pub fn finish(&self, rows: usize) -> Result<Vec<usize>> {
        let shape = [&[rows], &self.row_shape[..]].concat();
        let fields = format!(
            "{{'descr': '{}', 'fortran_order': False, 'shape': {}, }}",
            self.descr,
            shape_text(&shape)
        );
        let length = HEADER_BYTES - MAGIC.len() - 4;
        let fields = format!("{fields:<0$}\n", length - 1);
        let header = [MAGIC, &[1, 0], &(length as u16).to_le_bytes(), fields.as_bytes()].concat();
        (self.file.write_all_at(&header, 0))
            .and_then(|()| self.file.set_len((HEADER_BYTES + rows * self.row_bytes) as u64))
            // Some file systems report a full disk only when the data must be on it.
            .and_then(|()| self.file.sync_data())
            .map_err(|cause| unwritable(&self.name, &cause))?;
        Ok(shape)
    }
}

fn unwritable(path: &Path, cause: &io::Error) -> Error {
    Error::in_file(path, format!("cannot be written: {}", cause.kind()))
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum NumberKind {
    Unsigned,
    Signed,
    Float,
}

#[derive(Deserialize)]
struct NpyHeader {
    descr: serde_json::Value,
    fortran_order: bool,
    shape: Vec<usize>,
}

impl NpyHeader {
    /// The header is a Python dictionary, which differs from JSON only in these spellings.
    fn parse(text: &str) -> Option<Self> {
        let spellings = [
            (" ", ""),
            ("'", "\""),
            ("(", "["),
            (")", "]"),
            (",]", "]"),
            (",}", "}"),
            ("True", "true"),
            ("False", "false"),
        ];
        let json = spellings.iter().fold(text.to_owned(), |text, (python, json)| text.replace(python, json));
        serde_json::from_str(&json).ok()
    }

    /// The kind and size of an element, and whether its highest byte comes first.
    fn element(&self) -> std::result::Result<(NumberKind, usize, bool), &'static str> {
        let descr = self.descr.as_str().ok_or("records")?;
        let (order, code) = descr.split_at_checked(1).unwrap_or_default();
        let (kind, size) = match code {
            "b1" | "u1" | "u2" | "u4" | "u8" => (NumberKind::Unsigned, &code[1..]),
            "i1" | "i2" | "i4" | "i8" => (NumberKind::Signed, &code[1..]),
            "f4" | "f8" => (NumberKind::Float, &code[1..]),
            _ => {
                return Err(match code.chars().next() {
                    Some('f') => "floats of neither 32 nor 64 bits",
                    Some('c') => "complex numbers",
                    Some('O') => "Python objects, such as rows of unequal length",
                    Some('S' | 'U') => "strings",
                    _ => "elements that are no numbers",
                });
            }
        };
        Ok((kind, size.parse().expect("a digit"), order == ">"))
    }
}

pub(super) struct NpyReader {
    file: File,
    path: PathBuf,
    /// At least one axis, and none is empty.
    pub shape: Vec<usize>,
    pub kind: NumberKind,
    /// Of an element, in bytes.
    pub size: usize,
    is_big_endian: bool,
    is_column_major: bool,
    start: u64,
}

/// The header's text, and where the data begins.
fn read_header(mut file: &File) -> io::Result<Option<(String, u64)>> {
    let mut start = Vec::new();
    file.by_ref().take(LONGEST_HEADER as u64).read_to_end(&mut start)?;
    let (length, rest) = match start.strip_prefix(MAGIC) {
        Some([1, _, a, b, rest @ ..]) => (u32::from_le_bytes([*a, *b, 0, 0]), rest),
        Some([2 | 3, _, a, b, c, d, rest @ ..]) => (u32::from_le_bytes([*a, *b, *c, *d]), rest),
        _ => return Ok(None),
    };
    let end = (start.len() - rest.len()) as u64 + u64::from(length);
    Ok(rest.get(..length as usize).map(|text| (String::from_utf8_lossy(text).into_owned(), end)))
}

impl NpyReader {
    pub fn open(path: &Path) -> Result<Self> {
        let bad = |cause: String| Error::in_file(path, cause);
        let found = path.metadata().map_err(|cause| bad(cause.to_string()))?;
        if !found.is_file() {
            return Err(bad("is not a regular file".into()));
        }
        let file = File::open(path).map_err(|cause| bad(cause.to_string()))?;
        let header = read_header(&file).map_err(|cause| bad(cause.to_string()))?;
        let Some((header, start)) = header.and_then(|(text, start)| Some((NpyHeader::parse(&text)?, start)))
        else {
            return Err(bad(
                "is not a NumPy array; write it with `numpy.save`, and unpack an .npz first".into()
            ));
        };
        let (kind, size, is_big_endian) = header.element().map_err(|what| {
            bad(format!("holds {what} (dtype {}); it needs integers, float32 or float64", header.descr))
        })?;
        let (shape, text) = (header.shape.clone(), shape_text(&header.shape));
        if shape.is_empty() || shape.contains(&0) {
            return Err(bad(format!("has the shape {text}; it needs a row for each trace")));
        }
        let (needed, present) =
            (shape.iter().try_fold(size, |all, &it| all.checked_mul(it)), found.len() - start);
        if needed.is_none_or(|needed| needed as u64 != present) {
            return Err(bad(format!(
                "has {present} bytes of data, which do not fit its shape {text} of {size}-byte elements; it may be cut off"
            )));
        }
        let is_column_major = header.fortran_order;
        Ok(Self { file, path: path.to_owned(), shape, kind, size, is_big_endian, is_column_major, start })
    }

    pub fn error(&self, cause: impl std::fmt::Display) -> Error {
        Error::in_file(&self.path, cause)
    }

    /// An error that names the shape, and what it should be.
    pub fn misshapen(&self, wanted: impl std::fmt::Display) -> Error {
        self.error(format!("has the shape {}; it needs {wanted}", shape_text(&self.shape)))
    }

    pub fn rows(&self) -> usize {
        self.shape[0]
    }

    pub fn columns(&self) -> usize {
        self.shape[1..].iter().product()
    }

    /// Where a column comes in a file whose first axis varies fastest.
    fn stored_column(&self, column: usize) -> usize {
        let axes = self.shape[1..].iter().rev();
        axes.fold((column, 0), |(rest, stored), &length| (rest / length, stored * length + rest % length)).1
    }

    /// The elements of a tile, row by row, each with its lowest byte first.
    pub fn bytes(&self, rows: Range<usize>, columns: Range<usize>) -> Result<Vec<u8>> {
        let (size, width) = (self.size, columns.len() * self.size);
        let read = |bytes: &mut [u8], element: usize| {
            self.file
                .read_exact_at(bytes, self.start + (element * size) as u64)
                .map_err(|cause| self.error(cause))
        };
        let mut tile = vec![0; rows.len() * width];
        if self.is_column_major {
            let mut stored = vec![0; rows.len() * size];
            for (at, column) in columns.enumerate() {
                read(&mut stored, self.stored_column(column) * self.rows() + rows.start)?;
                for (row, element) in tile.chunks_mut(width).zip(stored.chunks(size)) {
                    row[at * size..][..size].copy_from_slice(element);
                }
            }
        } else {
            let piece = if columns.len() == self.columns() { tile.len() } else { width };
            for (row, bytes) in rows.zip(tile.chunks_mut(piece)) {
                read(bytes, row * self.columns() + columns.start)?;
            }
        }
        if self.is_big_endian {
            tile.chunks_mut(size).for_each(<[u8]>::reverse);
        }
        Ok(tile)
    }

    /// Whole rows as numbers. Fails on one that is not finite.
    pub fn numbers(&self, rows: Range<usize>) -> Result<Vec<f64>> {
        fn each<const SIZE: usize>(bytes: &[u8], number: impl Fn([u8; SIZE]) -> f64) -> Vec<f64> {
            bytes.as_chunks().0.iter().map(|&element| number(element)).collect()
        }
        let bytes = self.bytes(rows.clone(), 0..self.columns())?;
        let numbers = match (self.kind, self.size) {
            (NumberKind::Float, 4) => each(&bytes, |it| f32::from_le_bytes(it).into()),
            (NumberKind::Float, _) => each(&bytes, f64::from_le_bytes),
            (NumberKind::Signed, 1) => each(&bytes, |it| i8::from_le_bytes(it).into()),
            (NumberKind::Signed, 2) => each(&bytes, |it| i16::from_le_bytes(it).into()),
            (NumberKind::Signed, 4) => each(&bytes, |it| i32::from_le_bytes(it).into()),
            (NumberKind::Signed, _) => each(&bytes, |it| i64::from_le_bytes(it) as f64),
            (NumberKind::Unsigned, 1) => each(&bytes, |it| u8::from_le_bytes(it).into()),
            (NumberKind::Unsigned, 2) => each(&bytes, |it| u16::from_le_bytes(it).into()),
            (NumberKind::Unsigned, 4) => each(&bytes, |it| u32::from_le_bytes(it).into()),
            (NumberKind::Unsigned, _) => each(&bytes, |it| u64::from_le_bytes(it) as f64),
        };
        // The fourth powers of larger ones would overflow.
        match numbers.iter().position(|number| number.is_nan() || number.abs() > 1e60) {
            None => Ok(numbers),
            Some(at) => {
                let (row, column) = (rows.start + at / self.columns(), at % self.columns());
                Err(self.error(format!("[{row}, {column}] is {:e}, which is no measurement", numbers[at])))
            }
        }
    }
}
