//! Expands macros and repetitions, so that each instruction has a statement of its own.
//!
//! The user's assembler stays the judge: it tells which statements are assembled and what a count is, and an
//! expansion is kept only if the program comes out byte for byte the same.

use std::fs;
use std::path::PathBuf;

use hashbrown::{HashMap, HashSet};

use super::build::{BuildCommand, same_code};
use super::listing::{Edit, Edits, Id, Listing};
use super::macros::{Macro, repetition};
use super::syntax::{Statement, StatementKind};
use crate::base::error::{Result, bail};
use crate::firmware::Firmware;
use crate::isa::text::split_name;

const PROBE: &str = "__aleak_probe";
const DEEPEST: usize = 100;
const MOST_STATEMENTS: usize = 500_000;

/// What an expansion rests on. If one comes out wrong, all that share this are given up.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Premise {
    Macro(Macro),
    Repetition(String),
}

struct MacroExpander<'a> {
    builder: &'a BuildCommand,
    original: &'a Firmware,
    folders: Vec<PathBuf>,
    failed: HashSet<Premise>,
    /// The statements that are assembled, each with its count if it is a `.rept`.
    assembled: HashMap<Id, u32>,
    /// The uses of macros that stay as they are.
    opaque: HashSet<Id>,
}

/// Returns the statements that use a macro which could not be expanded.
pub(super) fn expand(
    listing: &mut Listing,
    builder: &BuildCommand,
    original: &Firmware,
) -> Result<HashSet<Id>> {
    let mut expander = MacroExpander {
        builder,
        original,
        folders: builder.include_folders(),
        failed: HashSet::new(),
        assembled: listing.leaves().into_iter().map(|id| (id, 1)).collect(),
        opaque: HashSet::new(),
    };
    if expander.proposals(listing).is_empty() {
        return Ok(expander.opaque);
    }
    if !expander.try_out(listing, &[]) {
        bail!("the program changes, or no longer builds, when aleak adds its own symbols to the source");
    }
    for _ in 0..DEEPEST {
        let mut proposals = expander.proposals(listing);
        if proposals.is_empty() || listing.len() > MOST_STATEMENTS {
            break;
        }
        if !expander.try_out(listing, &proposals) {
            proposals.sort();
            for group in proposals.chunk_by(|a, b| a.0 == b.0) {
                if !expander.try_out(listing, group) {
                    expander.failed.insert(group[0].0.clone());
                }
            }
        }
    }
    Ok(expander.opaque)
}

impl MacroExpander<'_> {
    /// Applies the expansions, if they leave the program as it is.
    fn try_out(&mut self, listing: &mut Listing, proposals: &[(Premise, Id, String)]) -> bool {
        let mut trial = listing.clone();
        proposals.iter().for_each(|(_, id, text)| trial.expand(*id, text.clone()));
        let probe = |id: Id| {
            let statement = trial.statement(id);
            let (name, rest) = split_name(&statement.code);
            let value = match statement.kind {
                StatementKind::Block(_) if name.to_ascii_lowercase().starts_with(".rep") => rest,
                StatementKind::Label => return None,
                StatementKind::Directive if name != ".include" => return None,
                StatementKind::Preprocessor if !["define", "include"].contains(&split_name(&rest[1..]).0) => {
                    return None;
                }
                _ => "1",
            };
            Some((id, Edit { before: vec![format!(".set {PROBE}{id}, {value}")], ..Edit::default() }))
        };
        let edits: Edits = trial.leaves().into_iter().filter_map(probe).collect();
        let built = self.builder.build(&trial.render(&edits));
        let Some(built) = built.ok().filter(|built| same_code(self.original, built)) else {
            return false;
        };
        let probes = built.symbols().iter();
        self.assembled =
            probes.filter_map(|it| Some((it.name.strip_prefix(PROBE)?.parse().ok()?, it.address))).collect();
        *listing = trial;
        true
    }

    fn proposals(&mut self, listing: &Listing) -> Vec<(Premise, Id, String)> {
        let (mut macros, mut proposals, mut read) = (Vec::new(), Vec::new(), HashSet::new());
        self.opaque.clear();
        for id in listing.leaves() {
            let (statement, Some(&count)) = (listing.statement(id), self.assembled.get(&id)) else {
                continue;
            };
            self.learn(listing, statement, listing.body(id), &mut macros, &mut read);
            if let Some(text) = listing.body(id).and_then(|body| repetition(&statement.code, body, count)) {
                proposals.push((Premise::Repetition(statement.code.clone()), id, text));
            } else if statement.kind == StatementKind::Instruction {
                let is_nested =
                    listing.lineage(id).skip(1).any(|outer| listing.statement(outer).code == statement.code);
                let mut known =
                    macros.iter().rev().filter(|it: &&Macro| it.is_used_by(&statement.code)).peekable();
                self.opaque.extend(known.peek().map(|_| id));
                let usable = known.find(|&it| !self.failed.contains(&Premise::Macro(it.clone())));
                if let Some(found) = usable.filter(|found| !(is_nested && found.is_preprocessed)) {
                    let text = found.expand(&statement.code, id, listing);
                    proposals.push((Premise::Macro(found.clone()), id, text));
                }
            }
        }
        proposals.retain(|(basis, ..)| !self.failed.contains(basis));
        proposals
    }

    /// Collects the macros that a statement defines or includes.
    fn learn(
        &self,
        listing: &Listing,
        statement: &Statement,
        body: Option<&str>,
        macros: &mut Vec<Macro>,
        read: &mut HashSet<PathBuf>,
    ) {
        macros.extend(Macro::defined_by(statement, body));
        let (directive, file) = split_name(statement.code.trim_start_matches('#'));
        if !["include", ".include"].contains(&directive) {
            return;
        }
        let mut paths = self.folders.iter().map(|folder| folder.join(file.trim_matches(['"', '<', '>'])));
        let path = paths.find(|path| path.is_file()).and_then(|path| path.canonicalize().ok());
        let text =
            path.filter(|path| read.insert(path.clone())).and_then(|path| fs::read_to_string(path).ok());
        let Some(text) = text else { return };
        for inner in listing.parse(&text) {
            let body =
                if let StatementKind::Block(body) = &inner.kind { Some(&text[body.clone()]) } else { None };
            self.learn(listing, &inner, body, macros, read);
        }
    }
}
