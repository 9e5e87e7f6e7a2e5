//! The labels' values in a lab's traces, and on which side of a finding's event each trace lies.

use std::ops::Range;
use std::path::Path;

use bitvec::vec::BitVec;
use hashbrown::HashMap;

use super::folder::{LABELS_FOLDER, LabelFiles};
use super::npy::{NpyReader, NumberKind};
use crate::base::error::{Error, Result, suggestion};
use crate::base::limits::Limits;
use crate::base::text::{counted, listing};
use crate::expr::{Atom, Expr, Lanes, Store, Sum, Variable};
use crate::policy::{Label, LabelRole};
use crate::run::{Labels, combine};
use crate::verify::LeakEvent;

/// So many traces are evaluated at once.
const CHUNK_TRACES: usize = 2048;
const FORGOTTEN: &str = "it lies too deep in the cipher, and a higher --effort keeps more of the past";

/// For each trace whether the event holds, or why that cannot be told.
pub(super) type Split = std::result::Result<BitVec<u64>, String>;

/// The values of a label or of a share.
struct ValueFile(NpyReader);

impl ValueFile {
    fn open(path: &Path, label: &Label, traces: usize) -> Result<Self> {
        let file = NpyReader::open(path)?;
        let (axes, wanted) = match label.fresh {
            true => (3..=3, format!("({traces}, instances, bytes), since `{}` is fresh", label.name)),
            false => (1..=2, format!("({traces}, bytes): a row for each trace, or one row for all")),
        };
        if !axes.contains(&file.shape.len()) || ![1, traces].contains(&file.rows()) {
            return Err(file.misshapen(wanted));
        } else if file.kind == NumberKind::Float {
            return Err(file.error("holds floats; a label's value needs integers, such as uint8"));
        }
        Ok(Self(file))
    }

    fn instances(&self) -> usize {
        if self.0.shape.len() == 3 { self.0.shape[1] } else { 1 }
    }

    /// The bytes of a value of `width` bits in each of `rows`, lowest first.
    ///
    /// As many elements as the value has bytes are bytes, whatever their type, since NumPy makes 64-bit elements of a
    /// list of bytes. Fewer divide the value evenly.
    fn read(&self, rows: Range<usize>, instance: usize, width: usize) -> Result<Vec<u8>> {
        let (file, bytes) = (&self.0, width.div_ceil(8));
        let elements = file.columns() / self.instances();
        let step = bytes / elements;
        if !bytes.is_multiple_of(elements) || step > file.size {
            return Err(file.misshapen(format!(
                "the {} of a value in its last axis, as bytes or as words, and has {} of {}",
                counted(bytes, "byte"),
                counted(elements, "element"),
                counted(file.size, "byte")
            )));
        }
        let stored_rows = if file.rows() == 1 { 0..1 } else { rows.clone() };
        let stored = file.bytes(stored_rows.clone(), instance * elements..(instance + 1) * elements)?;
        let mut values = Vec::with_capacity(rows.len() * bytes);
        for (row, stored) in stored_rows.zip(stored.chunks(elements * file.size)) {
            let mut fits = true;
            for (own, rest) in stored.chunks(file.size).map(|element| element.split_at(step)) {
                values.extend(own);
                let is_negative =
                    file.kind == NumberKind::Signed && own[step - 1] > 0x7f && rest.last() == Some(&0xff);
                fits &= rest.iter().all(|&byte| byte == if is_negative { 0xff } else { 0 });
            }
            if !fits || u32::from(values[values.len() - 1]) >> (width - 8 * (bytes - 1)) != 0 {
                return Err(file.error(format!("row {row} holds no value of {}", counted(width, "bit"))));
            }
        }
        Ok(if file.rows() == 1 { values.repeat(rows.len()) } else { values })
    }
}

/// Where a group of variables gets its values.
struct ValueSource<'a> {
    label: &'a Label,
    /// Its own file. Or else those of all shares for a value, and for a share those of the value and the other shares.
    files: Vec<&'a ValueFile>,
    is_share: bool,
    instance: usize,
    width: usize,
}

impl ValueSource<'_> {
    fn read(&self, rows: Range<usize>) -> Result<Vec<u8>> {
        let read = |file: &&ValueFile| file.read(rows.clone(), self.instance, self.width);
        let mut read_parts = self.files.iter().map(read).collect::<Result<Vec<_>>>()?;
        if read_parts.len() == 1 {
            return Ok(read_parts.remove(0));
        }
        let (mut store, bytes) = (Store::new(), self.width.div_ceil(8));
        let mut values = vec![0; read_parts[0].len()];
        for start in (0..values.len()).step_by(bytes) {
            let literals = |share: &Vec<u8>| {
                (0..self.width)
                    .map(|bit| Expr::literal(share[start + bit / 8] >> (bit % 8) & 1 == 1))
                    .collect()
            };
            let parts: Vec<Vec<Expr>> = read_parts.iter().map(literals).collect();
            let value = combine(&mut store, self.label.sharing, &parts[0], &parts[1..], self.is_share);
            for (bit, expr) in value.into_iter().enumerate() {
                values[start + bit / 8] |= u8::from(expr == Expr::ONE) << (bit % 8);
            }
        }
        Ok(values)
    }
}

pub(super) struct LabValues<'a> {
    labels: &'a [Label],
    names: LabelFiles,
    /// By label, and share if it is one.
    files: HashMap<(usize, Option<usize>), ValueFile>,
    traces: usize,
}

/// A name of the store's, with its definition.
type DefinedName = (Atom, Expr);

/// The user's variables under `top`, and the names on the way to them, oldest first. `None` if one was forgotten.
fn support(store: &Store, top: Sum) -> Option<(Vec<Variable>, Vec<DefinedName>)> {
    let (mut reached, mut layer) = (Sum::default(), top);
    while !layer.is_empty() {
        reached = reached.or(&layer);
        let definitions = layer.atoms().filter_map(|atom| store.definition(atom)).map(|it| store.sum(it));
        layer = Sum::union(definitions).or(&store.operand_atoms(layer.atoms())).without(&reached);
    }
    let (mut variables, mut names) = (Vec::new(), Vec::new());
    for atom in reached.atoms() {
        match store.as_variable(atom) {
            Some(variable) if variable.is_name() => names.push((atom, store.definition(atom)?)),
            variable => variables.extend(variable),
        }
    }
    names.sort_unstable();
    Some((variables, names))
}

impl<'a> LabValues<'a> {
    /// Fails on a file that belongs to no label, since its name is then likely misspelt.
    pub fn open(folder: &Path, labels: &'a [Label], traces: usize) -> Result<Self> {
        let (names, mut files, mut known) = (LabelFiles::new(labels), HashMap::new(), Vec::new());
        for (number, label) in labels.iter().enumerate().filter(|(_, label)| label.role != LabelRole::Fixed) {
            let shares = (0..label.shares.len()).filter(|_| label.shares.len() > 1).map(Some);
            for share in std::iter::once(None).chain(shares) {
                let name = names.name(number, share);
                if folder.join(&name).symlink_metadata().is_ok() {
                    files.insert((number, share), ValueFile::open(&folder.join(&name), label, traces)?);
                }
                known.push(name);
            }
        }
        let children = std::fs::read_dir(folder.join(LABELS_FOLDER)).into_iter().flatten().flatten();
        let children = children.map(|child| child.file_name().to_string_lossy().into_owned());
        let arrays = children.filter(|name| name.ends_with(".npy") && !name.starts_with('.'));
        if let Some(stray) =
            arrays.map(|name| format!("{LABELS_FOLDER}/{name}")).filter(|it| !known.contains(it)).min()
        {
            let hint =
                Some(suggestion(&stray, known.iter().map(String::as_str))).filter(|hint| !hint.is_empty());
            let hint = hint.unwrap_or_else(|| format!("; their files are {}", listing(&known)));
            return Err(Error::in_file(
                &folder.join(stray),
                format!("belongs to no label of the policy{hint}"),
            ));
        }
        Ok(Self { labels, names, files, traces })
    }

    pub fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    /// `Err` says what is missing.
    fn source(&self, groups: &Labels, variable: Variable) -> std::result::Result<ValueSource<'_>, String> {
        let group = groups.group_of(variable);
        let Some(number) = self.labels.iter().position(|label| label.name == group.label) else {
            return Err(format!("`{}`, which is no label", group.label));
        };
        let (label, share) = (&self.labels[number], group.share.map(|(_, share)| share));
        let instance =
            group.name.rsplit_once('@').filter(|_| label.fresh).and_then(|(_, it)| it.parse().ok());
        let instance = instance.unwrap_or(0);
        let file = |share| self.files.get(&(number, share));
        let parts = std::iter::once(None).chain((0..label.shares.len()).map(Some));
        let others = || parts.filter(|&part| part != share).map(file).collect();
        let files: Vec<_> =
            file(share).map(|it| vec![it]).or_else(others).ok_or_else(|| self.names.name(number, share))?;
        if files.iter().any(|file| file.instances() <= instance) {
            return Err(format!(
                "{} in {}",
                counted(instance + 1, "instance"),
                self.names.name(number, share)
            ));
        }
        Ok(ValueSource {
            label,
            files,
            is_share: share.is_some(),
            instance,
            width: group.variables().count(),
        })
    }

    pub fn partition(&self, event: &LeakEvent, limits: &Limits) -> Result<Split> {
        let LeakEvent { store, labels, members, witness } = *event;
        let sum_of = |positions: &[usize]| Sum::total(positions.iter().map(|&at| store.sum(members[at])));
        let parities: Vec<(Sum, bool)> =
            witness.event.iter().map(|it| (sum_of(&it.members), it.value)).collect();
        let Some((variables, names)) = support(store, Sum::union(parities.iter().map(|(sum, _)| sum))) else {
            return Ok(Err(FORGOTTEN.into()));
        };
        let groups: HashMap<u32, Variable> =
            variables.iter().map(|variable| (variable.label, *variable)).collect();
        let (mut sources, mut missing) = (Vec::new(), std::collections::BTreeSet::new());
        for (group, variable) in groups {
            match self.source(labels, variable) {
                Ok(source) => sources.push((group, source)),
                Err(what) => _ = missing.insert(what),
            }
        }
        if !missing.is_empty() {
            return Ok(Err(format!("it needs {}", Vec::from_iter(missing).join(", "))));
        }
        sources.sort_by_key(|(group, _)| *group);

        let mut holds = Vec::new();
        for first in (0..self.traces).step_by(CHUNK_TRACES) {
            if limits.is_hit() {
                return Ok(Err(limits.reason().unwrap_or_default()));
            }
            let rows = first..self.traces.min(first + CHUNK_TRACES);
            let read = |(group, it): &(u32, ValueSource)| {
                Ok((*group, (it.read(rows.clone())?, it.width.div_ceil(8))))
            };
            let values = sources.iter().map(read).collect::<Result<HashMap<_, _>>>()?;
            let assign = |variable: Variable, word: usize| {
                let ((values, bytes), bit) = (&values[&variable.label], variable.bit as usize);
                let lanes = values[64 * word * bytes..].chunks(*bytes).take(64).enumerate();
                lanes.fold(0, |bits, (lane, value)| bits | u64::from(value[bit / 8] >> (bit % 8) & 1) << lane)
            };
            let mut all = vec![u64::MAX; rows.len().div_ceil(64)];
            let mut lanes = Lanes::new(all.len());
            for &(name, definition) in &names {
                let words = lanes.evaluate(store, store.sum(definition), assign);
                lanes.assume(name, |word| words[word] ^ u64::from(definition.is_inverted()).wrapping_neg());
            }
            for (sum, value) in &parities {
                let words = lanes.evaluate(store, sum, assign);
                all.iter_mut().zip(words).for_each(|(all, word)| *all &= if *value { word } else { !word });
            }
            holds.extend(all);
        }
        let mut holds = BitVec::from_vec(holds);
        holds.truncate(self.traces);
        Ok(Ok(holds))
    }
}
