//! One version of the source with no additions: as it was given, or rearranged.

use std::ops::Range;

use hashbrown::{HashMap, HashSet};

use super::build::{BuildCommand, same_code};
use super::dialect::Dialect;
use super::listing::{Id, Listing};
use super::sites::SiteList;
use super::survey::SourceUsage;
use super::syntax::StatementKind;
use super::{frames, layout, policy, tables};
use crate::base::error::Result;
use crate::cfg::{Boundary, FlowGraph};
use crate::firmware::Firmware;
use crate::isa::text::{names, split_name};
use crate::isa::{Flow, Registers};
use crate::policy::Policy;

pub(super) struct BuiltSource {
    pub listing: Listing,
    pub dialect: &'static dyn Dialect,
    /// The uses of macros that were not expanded.
    pub opaque: HashSet<Id>,
    /// What a function may return to code outside the source.
    pub results: Registers,
    pub firmware: Firmware,
    /// The addresses of each statement that gave code.
    pub extents: HashMap<Id, Range<u32>>,
}

impl BuiltSource {
    /// `firmware` is the build of `listing`. `None` if its instructions cannot be found there.
    pub fn new(
        listing: Listing,
        dialect: &'static dyn Dialect,
        opaque: HashSet<Id>,
        results: Registers,
        firmware: Firmware,
        builder: &BuildCommand,
    ) -> Result<Option<Self>> {
        let marked = builder.build(&layout::mark_statements(&listing));
        let marked =
            marked.map_err(|cause| cause.within("the source builds, but not with aleak's marker symbols"))?;
        let extents = layout::extents(&marked);
        let is_found = !extents.is_empty() && same_code(&firmware, &marked);
        Ok(is_found.then_some(Self { listing, dialect, opaque, results, firmware, extents }))
    }

    /// Finds what is live at each instruction, under the policy's points and outputs.
    pub fn sites(&self, usage: &SourceUsage, policy: &mut Policy) -> SiteList<'_> {
        let (outputs, is_watched) = policy::output_registers(policy, &self.firmware);
        let mut boundary = Boundary {
            roots: self.extents.values().map(|extent| extent.start).collect(),
            entries: self.entries(usage.start),
            marks: policy::marks(policy, &self.firmware),
            tables: HashMap::new(),
            results: outputs | self.results,
            watched: if is_watched { outputs } else { 0 },
        };
        boundary.roots.sort_unstable();
        boundary.tables = tables::find_all(self, &FlowGraph::new(&self.firmware, &boundary));
        let mut program = SiteList::new(self, usage, &boundary);
        if self.dialect.spills() {
            program.frames = frames::find_all(&program);
        }
        program
    }

    /// The labels that more than the source's own branches may lead to.
    fn entries(&self, start: Option<Id>) -> HashSet<u32> {
        let is_branch = |id: Id| {
            let addresses = self.extents.get(&id).cloned().unwrap_or_default();
            let effect = |&at: &u32| self.firmware.effect_alone(at);
            let starts = std::iter::successors(Some(addresses.start), |at| Some(at + effect(at).size));
            let last = starts.take_while(|at| addresses.contains(at)).last();
            last.is_some_and(|at| matches!(effect(&at).flow, Flow::Jump(_) | Flow::Call(Some(_))))
        };
        let code = self.firmware.symbols().iter().filter(|symbol| symbol.is_code);
        let symbols: HashSet<&str> = code.clone().map(|symbol| &*symbol.name).collect();
        let (mut defined, mut mentioned) = (HashSet::new(), HashSet::new());
        for id in self.listing.leaves() {
            let statement = self.listing.statement(id);
            let text = || names(&statement.code).chain(names(self.listing.body(id).unwrap_or_default()));
            if statement.kind == StatementKind::Label {
                defined.insert(&*statement.code);
            } else if ![".type", ".size", ".thumb_func"].contains(&split_name(&statement.code).0)
                && text().any(|name| symbols.contains(name))
                && !is_branch(id)
            {
                mentioned.extend(text());
            }
        }
        // A label that the listing does not show comes from a macro or another file, which may export it.
        let is_open = |name: &str| mentioned.contains(name) || !defined.contains(name);
        let open = code.filter(|symbol| !symbol.name.starts_with("__") || defined.contains(&*symbol.name));
        let first = start.map(|id| self.extents[&id].start);
        open.filter(|symbol| is_open(&symbol.name)).map(|symbol| symbol.address).chain(first).collect()
    }
}
