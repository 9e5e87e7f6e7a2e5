//! The source's instructions as places where something can be added, with what holds at each.

use std::ops::Range;

use hashbrown::HashMap;

use super::dialect::{Context, Dialect};
use super::layout::{SiteMap, SiteSpan};
use super::listing::{Id, Listing};
use super::plan::{Addition, Remedy};
use super::source::BuiltSource;
use super::survey::SourceUsage;
use super::syntax::StatementKind;
use crate::cfg::{Boundary, FlowGraph, FlowNode};
use crate::firmware::Firmware;
use crate::isa::{Abi, Effect, Flow, Registers, Stack, numbers};

/// A load's offset addresses a read port with its low five bits, so those of the scratch word are zero.
const SCRATCH_ALIGNMENT: i32 = 32;

/// An instruction of the source, or one word of a transfer of several.
#[derive(Clone)]
pub(super) struct Site {
    pub id: Id,
    pub address: u32,
    /// Its machine instructions, and the effect of the last.
    pub nodes: Range<usize>,
    pub effect: Effect,
    pub source: String,
    canonical: String,
    /// All sites of its statement.
    pub pieces: Range<usize>,
    /// The site of the `it` that the source has for it.
    pub block: Option<usize>,
    pub condition: Option<&'static str>,
    /// The label that must stay on it, so that additions go before that.
    pub anchor: Option<Id>,
    /// The labels between it and the instruction before.
    pub labels: Vec<Id>,
    /// It uses a macro that was not expanded.
    pub is_opaque: bool,
    /// Nothing may be put before it.
    pub is_fixed: bool,
    pub live: Registers,
    labelled: Registers,
    /// It reaches a device, where the number and the order of accesses matter.
    pub is_volatile: bool,
    /// How often the policy's run passes it.
    pub visits: usize,
}

/// A function whose use of the stack is understood.
pub(super) struct StackFrame {
    pub function: usize,
    /// For each node, how far the stack pointer is below its value at the entry.
    pub depths: HashMap<usize, i32>,
    /// The label of a loop that starts at the entry, and must not set up the frame again.
    pub first_loop: Option<Id>,
}

pub(super) struct SiteList<'a> {
    pub listing: &'a Listing,
    pub dialect: &'static dyn Dialect,
    /// With no additions.
    pub firmware: &'a Firmware,
    pub graph: FlowGraph,
    /// In the order of the source.
    pub sites: Vec<Site>,
    /// For each node, its site.
    pub owners: Vec<Option<usize>>,
    /// The functions that can be given stack slots. Empty until they have been sought.
    pub frames: Vec<StackFrame>,
    scratch: i32,
    /// The source keeps data below the stack pointer, which a push would overwrite.
    uses_red_zone: bool,
}

impl<'a> SiteList<'a> {
    pub fn new(original: &'a BuiltSource, usage: &SourceUsage, boundary: &Boundary) -> Self {
        let graph = FlowGraph::new(&original.firmware, boundary);
        let offsets = graph.nodes.iter().filter_map(|node| match node.effect.stack {
            Some(Stack::Access { offset, .. }) => Some(offset),
            _ => None,
        });
        let lowest = offsets.fold(0, i32::min);
        let stack_pointer = original.firmware.architecture.abi().stack;
        let is_below_stack = |FlowNode { effect, .. }: &FlowNode| {
            effect.writes & stack_pointer == 0
                && effect.access.is_some_and(|it| 1 << it.base == stack_pointer && it.offset < 0)
        };
        let mut program = Self {
            listing: &original.listing,
            dialect: original.dialect,
            firmware: &original.firmware,
            uses_red_zone: graph.nodes.iter().any(is_below_stack),
            owners: vec![None; graph.nodes.len()],
            graph,
            sites: Vec::new(),
            frames: Vec::new(),
            scratch: (lowest - 4) & -SCRATCH_ALIGNMENT,
        };
        let mut labels = Vec::new();
        for id in original.listing.leaves() {
            if let Some(extent) = original.extents.get(&id) {
                program.add_sites(id, extent, std::mem::take(&mut labels), original.opaque.contains(&id));
            } else if original.listing.statement(id).kind == StatementKind::Label {
                labels.push(id);
            }
        }
        program.observe(usage);
        program
    }

    pub fn abi(&self) -> &'static Abi {
        self.firmware.architecture.abi()
    }

    fn add_sites(&mut self, id: Id, extent: &Range<u32>, labels: Vec<Id>, is_opaque: bool) {
        let (graph, number) = (&self.graph, self.sites.len());
        let position = |address| graph.nodes.partition_point(|node| node.address < address);
        let nodes = position(extent.start)..position(extent.end);
        let (first, last) = (&graph.nodes[nodes.start], &graph.nodes[nodes.end - 1]);
        self.owners[nodes.clone()].fill(Some(number));
        let is_explicit = |&site: &usize| self.sites[site].nodes.len() == 1;
        let block = first.block.and_then(|(it, _)| self.owners[graph.node_at(it)?]).filter(is_explicit);
        let is_macro_in_block = first.block.is_some() && (is_opaque || nodes.len() > 1);
        let mut site = Site {
            id,
            address: extent.start,
            effect: last.effect,
            source: self.listing.statement(id).code.clone(),
            canonical: self.firmware.disassemble_alone(last.address).map(|it| it.text).unwrap_or_default(),
            pieces: number..number + 1,
            block,
            condition: last.block.map(|(_, condition)| condition),
            anchor: None,
            labels,
            is_opaque,
            // A jump to itself ends a run.
            is_fixed: is_macro_in_block || first.effect.flow == Flow::Jump(first.address),
            live: first.live,
            labelled: 0,
            is_volatile: false,
            visits: 0,
            nodes,
        };
        let is_function = |&label: &Id| {
            let symbol = self.firmware.symbol(&self.listing.statement(label).code);
            symbol.is_ok() && graph.functions.iter().any(|function| function.entry == site.nodes.start)
        };
        if self.dialect.is_anchor(&self.context(&site)) {
            site.anchor = site.labels.last().copied().filter(|label| label + 1 == id && !is_function(label));
        }
        let is_single = site.nodes.len() == 1 && !is_opaque;
        let pieces = if is_single { self.dialect.split(&self.context(&site)) } else { Vec::new() };
        site.pieces.end = number + pieces.len().max(1);
        if pieces.is_empty() {
            return self.sites.push(site);
        }
        for piece in pieces {
            let effect = Effect { kills: piece.writes, ..site.effect };
            self.sites.push(Site {
                source: piece.text.clone(),
                canonical: piece.text,
                effect,
                ..site.clone()
            });
            site.live |= piece.writes;
            site.labels.clear();
        }
    }

    /// Where the sites lie with no additions.
    pub fn layout(&self) -> SiteMap {
        let whole = self.sites.iter().enumerate().filter(|(number, site)| site.pieces.start == *number);
        SiteMap::new(whole.map(|(site, Site { address, nodes, .. })| {
            let last = &self.graph.nodes[nodes.end - 1];
            SiteSpan {
                site,
                start: *address,
                added: *address,
                own: *address,
                end: last.address + last.effect.size,
            }
        }))
    }

    fn observe(&mut self, usage: &SourceUsage) {
        for (number, site) in self.sites.iter_mut().enumerate() {
            let used = usage.of(site.id);
            site.labelled =
                used.labelled_before | if number > site.pieces.start { used.labelled_after } else { 0 };
            site.visits = used.visits;
            site.is_volatile = usage.of(self.listing.origin(site.id)).is_volatile;
        }
    }

    pub fn context<'s>(&self, site: &'s Site) -> Context<'s> {
        Context {
            source: &site.source,
            canonical: &site.canonical,
            effect: &site.effect,
            condition: site.condition,
            live: site.live,
            public: !site.labelled,
            scratch: self.scratch,
        }
    }

    /// Whether every build passes the site equally often, so that it can measure how far a run has got.
    pub fn counts_progress(&self, site: usize) -> bool {
        let opens_block = self.sites.get(site + 1).is_some_and(|next| next.block == Some(site));
        self.sites[site].pieces.start == site && !opens_block
    }

    pub fn is_live(&self, site: usize, register: u8) -> bool {
        self.sites[site].live >> register & 1 == 1
    }

    /// Whether the addition can be made without changing what the program computes.
    pub fn allows(&self, &Addition { site: number, remedy }: &Addition) -> bool {
        let (site, abi) = (&self.sites[number], self.abi());
        let has_frame = || self.frames.iter().any(|frame| frame.depths.contains_key(&site.nodes.start));
        let mut block = site
            .block
            .into_iter()
            .flat_map(|it| self.sites[it + 1..].iter().take_while(move |other| other.block == Some(it)));
        if site.is_fixed || block.any(|member| member.is_fixed) {
            return false;
        }
        match remedy {
            Remedy::Clear(register) if !numbers(abi.general).any(|it| it == register) => false,
            Remedy::Clear(register) if self.is_live(number, register) => {
                let is_needed = |node| self.graph.needs(node) >> register & 1 == 1;
                has_frame() && !site.nodes.clone().any(is_needed)
            }
            Remedy::WipeSlot => has_frame(),
            Remedy::Split => site.pieces.len() > 1 && site.pieces.start == number,
            Remedy::Wipe | Remedy::Reroute if site.is_opaque => false,
            Remedy::Wipe if site.is_volatile => false,
            _ => self.dialect.code(remedy, &self.context(site)).is_some_and(|code| {
                !(self.uses_red_zone
                    && code.before.iter().any(|line| line.starts_with("push") || line.starts_with("sub sp")))
            }),
        }
    }

    /// Such as ``line 12 (`xor a0, a0, a1`)``, with the line of the C source if the compiler left it.
    pub fn describe(&self, site: usize) -> String {
        let Site { id, address, .. } = self.sites[site];
        let code = self.listing.statement(id).code.split_whitespace().collect::<Vec<_>>().join(" ");
        let frame = self.firmware.frames(address).swap_remove(0);
        let is_assembly =
            |file: &String| [".s", ".sx", ".asm"].iter().any(|end| file.to_lowercase().ends_with(end));
        let origin = frame.file.filter(|file| !is_assembly(file)).zip(frame.line);
        let origin = origin.map_or(String::new(), |(file, line)| format!(", from {file}:{line}"));
        format!("line {} (`{code}`{origin})", self.listing.line(id))
    }
}
