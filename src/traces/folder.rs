//! The folder of a set of traces, which `aleak traces` writes and a lab fills in the same way.

use std::ops::Range;
use std::path::{Path, PathBuf};

use hashbrown::HashSet;

use super::draw::Draws;
use super::npy::NpyWriter;
use super::report::ArrayFile;
use crate::base::error::{Error, Result};
use crate::base::lanes::LaneWords;
use crate::policy::{Label, LabelRole};

pub(super) const TRACES_FILE: &str = "traces.npy";
pub(super) const GROUPS_FILE: &str = "groups.npy";
pub(super) const LABELS_FOLDER: &str = "labels";
const LONGEST_STEM: usize = 100;
/// So many bytes of each lane's values are held before they are written.
const TILE_BYTES: usize = 4096;

/// Where the values of each label go. A label's name may be any text, and some file systems ignore case.
pub(super) struct LabelFiles(Vec<String>);

impl LabelFiles {
    pub fn new(labels: &[Label]) -> Self {
        let mut taken = HashSet::new();
        let stem = |label: &Label| {
            let safe = |letter: char| {
                if letter.is_ascii_alphanumeric() || "+-".contains(letter) { letter } else { '_' }
            };
            let stem: String = label.name.chars().map(safe).take(LONGEST_STEM).collect();
            let mut candidates =
                std::iter::once(stem.clone()).chain((2..).map(|count| format!("{stem}-{count}")));
            candidates.find(|it| taken.insert(it.to_lowercase())).expect("there are enough numbers")
        };
        Self(labels.iter().map(stem).collect())
    }

    /// The file of a label's unshared value or of one share, within the folder.
    pub fn name(&self, label: usize, share: Option<usize>) -> String {
        let share = share.map(|share| format!(".share{share}")).unwrap_or_default();
        format!("{LABELS_FOLDER}/{}{share}.npy", self.0[label])
    }
}

/// A folder that is filled under another name, and gets its own once it is whole.
#[derive(Clone, Copy)]
pub(crate) struct DraftFolder<'a> {
    pub draft: &'a Path,
    pub name: &'a Path,
}

struct LabelArray {
    label: usize,
    share: Option<usize>,
    instances: u64,
    bytes: usize,
}

pub(super) struct FolderWriter {
    /// The traces, the groups, and then those of `labels`.
    files: Vec<(ArrayFile, NpyWriter)>,
    labels: Vec<LabelArray>,
}

impl FolderWriter {
    /// `instances` has their number for each label.
    pub fn create(folder: DraftFolder, samples: usize, draws: &Draws, instances: &[u64]) -> Result<Self> {
        let shown = |name: &str| -> PathBuf { folder.name.join(name) };
        std::fs::create_dir(folder.draft.join(LABELS_FOLDER))
            .map_err(|cause| Error::in_file(&shown(LABELS_FOLDER), format!("cannot be written: {cause}")))?;
        let create = |name: &str, descr, row_shape| -> Result<_> {
            let writer = NpyWriter::create(&folder.draft.join(name), shown(name), descr, row_shape)?;
            Ok((ArrayFile { name: name.to_owned(), shape: Vec::new(), label: None, share: None }, writer))
        };
        // SCALib takes classes as 16-bit numbers.
        let mut files =
            vec![create(TRACES_FILE, "<i2", vec![samples])?, create(GROUPS_FILE, "<u2", Vec::new())?];
        let drawn = &draws.sampler.labels;
        let (names, mut labels) =
            (LabelFiles::new(&Vec::from_iter(drawn.iter().map(|it| it.label.clone()))), Vec::new());
        for (number, drawn) in drawn
            .iter()
            .enumerate()
            .filter(|(at, it)| it.label.role != LabelRole::Fixed && instances[*at] > 0)
        {
            let (label, instances, bytes) =
                (&drawn.label, instances[number], drawn.concrete.len().div_ceil(8));
            let shares = (0..label.shares.len()).filter(|_| label.shares.len() > 1).map(Some);
            for share in std::iter::once(None).chain(shares) {
                let row_shape = if label.fresh { vec![instances as usize, bytes] } else { vec![bytes] };
                let (file, writer) = create(&names.name(number, share), "|u1", row_shape)?;
                files.push((ArrayFile { label: Some(label.name.clone()), share, ..file }, writer));
                labels.push(LabelArray { label: number, share, instances, bytes });
            }
        }
        Ok(Self { files, labels })
    }

    pub fn traces(&self) -> &NpyWriter {
        &self.files[0].1
    }

    /// Writes the groups and the labels' values of a batch, whose first lanes fill `rows`.
    pub fn write_inputs(&self, draws: &Draws, rows: Range<usize>) -> Result<()> {
        let groups = (0..rows.len()).flat_map(|lane| u16::from(draws.is_random.get(lane)).to_le_bytes());
        self.files[1].1.write(rows.start, 0, 2, &Vec::from_iter(groups))?;
        for (&LabelArray { label, share, instances, bytes }, (_, file)) in
            self.labels.iter().zip(&self.files[2..])
        {
            let per_tile = TILE_BYTES.div_ceil(bytes);
            for first in (0..instances as usize).step_by(per_tile) {
                let width = bytes * per_tile.min(instances as usize - first);
                let mut tile = vec![0; width * rows.len()];
                for (instance, start) in (first as u64..).zip((0..width).step_by(bytes)) {
                    let bits = share
                        .map_or_else(|| draws.value(label, instance), |it| draws.share(label, it, instance));
                    for (word, start) in bits.chunks(32).zip((start..).step_by(4)) {
                        let (numbers, length) =
                            (LaneWords::of_rows(word.iter().copied()), word.len().div_ceil(8));
                        for (lane, row) in tile.chunks_mut(width).enumerate() {
                            row[start..][..length]
                                .copy_from_slice(&numbers.get(lane).to_le_bytes()[..length]);
                        }
                    }
                }
                file.write(rows.start, first * bytes, width, &tile)?;
            }
        }
        Ok(())
    }

    /// Keeps so many rows of each file.
    pub fn finish(self, rows: usize) -> Result<Vec<ArrayFile>> {
        self.files
            .into_iter()
            .map(|(file, writer)| Ok(ArrayFile { shape: writer.finish(rows)?, ..file }))
            .collect()
    }
}
