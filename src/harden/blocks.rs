//! Straight runs of ordinary instructions, and the changes within one that leave every result as it is.
//!
//! An instruction may pass another if neither writes what the other reads or writes. Two accesses to memory may pass if
//! neither reaches a device, and both load or they lie at different offsets from one register. A value may take another
//! register if it is made and last used within the block, and that register is dead meanwhile.

use std::ops::Range;

use hashbrown::{HashMap, HashSet};

use super::listing::{Id, Listing};
use super::registers::RegisterNames;
use super::sites::{Site, SiteList};
use super::syntax::StatementKind;
use crate::isa::text::{names, split_name};
use crate::isa::{FLAGS, Flow, Registers, Unit, thumb};

/// One instruction of the source, with all its machine instructions.
pub(super) struct BlockInstruction {
    pub id: Id,
    pub site: usize,
    pub reads: Registers,
    pub writes: Registers,
    pub unit: Option<Unit>,
    live_after: Registers,
    /// Its base register, and the bytes from there, if its address is that simple.
    span: Option<(u8, Range<i32>)>,
    is_volatile: bool,
    is_single: bool,
}

/// What a place in a block holds after a change.
pub(super) struct Placed {
    pub to: Id,
    pub from: Id,
    pub code: String,
    /// What the build must show of it.
    pub reads: Registers,
    pub writes: Registers,
}

pub(super) struct BlockList<'a> {
    program: &'a SiteList<'a>,
    names: RegisterNames,
    /// In the order of the source.
    pub instructions: Vec<BlockInstruction>,
    /// For each of those, all of its block.
    blocks: Vec<Range<usize>>,
    positions: HashMap<Id, usize>,
    /// The registers that a value may be moved to, where they are dead.
    usable: Registers,
}

impl BlockInstruction {
    /// `None` if it must stay as and where it is.
    fn new(program: &SiteList, number: usize) -> Option<Self> {
        let (site, graph, abi) = (&program.sites[number], &program.graph, program.abi());
        let nodes = &graph.nodes[site.nodes.clone()];
        let texts = nodes.iter().map(|node| Some(program.firmware.disassemble_alone(node.address)?.text));
        let texts: Vec<String> = texts.collect::<Option<_>>()?;
        let [reads, writes] = registers(program, site);
        let code = &program.listing.statement(site.id).code;
        let is_ordinary = texts.iter().all(|text| program.dialect.is_ordinary(text))
            && nodes.iter().all(|node| node.effect.flow == Flow::Next && !node.effect.is_conditional);
        let is_tied = site.is_opaque
            || site.is_fixed
            || writes & abi.stack != 0
            || program.dialect.is_anchor(&program.context(site))
            || names(code).any(|name| name == "." || name.eq_ignore_ascii_case(thumb::NAMES[15]));
        let effect = &nodes.last()?.effect;
        let is_single = nodes.len() == 1;
        let access = effect.access.filter(|it| {
            is_single
                && program.dialect.has_plain_address(&texts[0])
                && writes >> it.base & 1 == 0
                && effect.literal.is_none()
        });
        (is_ordinary && !is_tied).then_some(Self {
            id: site.id,
            site: number,
            reads,
            writes,
            unit: effect.unit,
            live_after: graph.nodes[nodes.last()?.next?].live,
            span: access.map(|it| (it.base, it.offset..it.offset + it.width as i32)),
            is_volatile: site.is_volatile,
            is_single,
        })
    }

    fn may_meet_in_memory(&self, other: &Self) -> bool {
        let is_apart = match (&self.span, &other.span) {
            (Some((base, one)), Some((same, two))) => {
                base == same && (one.end <= two.start || two.end <= one.start)
            }
            _ => false,
        };
        match (self.unit, other.unit) {
            (Some(Unit::Load), Some(Unit::Load)) => self.is_volatile || other.is_volatile,
            (Some(Unit::Load | Unit::Store), Some(Unit::Load | Unit::Store)) => {
                self.is_volatile || other.is_volatile || !is_apart
            }
            _ => false,
        }
    }
}

/// What a statement reads, and what it may write.
pub(super) fn registers(program: &SiteList, site: &Site) -> [Registers; 2] {
    let effects = program.graph.nodes[site.nodes.clone()].iter().map(|node| &node.effect);
    effects.fold([0, 0], |[reads, writes], effect| [reads | effect.reads, writes | effect.writes])
}

/// The statements that only tell a debugger where it is: `.loc`, and local labels that nothing else names.
fn debug_statements(listing: &Listing) -> HashSet<Id> {
    let (mut named, mut is_debug_section) = (HashSet::new(), false);
    for id in listing.leaves() {
        let statement = listing.statement(id);
        match split_name(&statement.code) {
            _ if statement.kind == StatementKind::Label => {}
            (".section", name) => is_debug_section = name.starts_with(".debug"),
            (".text" | ".data" | ".bss" | ".previous" | ".pushsection" | ".popsection", _) => {
                is_debug_section = false
            }
            _ if is_debug_section => {}
            _ => named.extend(names(&statement.code).chain(names(listing.body(id).unwrap_or_default()))),
        }
    }
    let is_debug = |&id: &Id| match (&listing.statement(id).kind, &*listing.statement(id).code) {
        (StatementKind::Label, name) => name.starts_with(".L") && !named.contains(name),
        (_, code) => split_name(code).0 == ".loc",
    };
    listing.leaves().into_iter().filter(is_debug).collect()
}

impl<'a> BlockList<'a> {
    /// With `has_windows`, debug information may say what is checked, so nothing passes it.
    pub fn new(program: &'a SiteList, has_windows: bool) -> Self {
        let (listing, graph, abi) = (program.listing, &program.graph, program.abi());
        let own = || program.sites.iter().flat_map(|site| &graph.nodes[site.nodes.clone()]);
        // Such a jump may land on any instruction, and a wider encoding would move its target.
        let counts_bytes = |site: &Site| {
            site.effect.flow != Flow::Next && !site.is_fixed && names(&site.source).any(|name| name == ".")
        };
        let is_known = !own().any(|node| node.leads_anywhere() && !node.effect.traps)
            && !program.sites.iter().any(counts_bytes);
        let written = own().fold(0, |all, node| all | node.effect.writes);
        let mut list = Self {
            program,
            names: RegisterNames::new(program),
            instructions: Vec::new(),
            blocks: Vec::new(),
            positions: HashMap::new(),
            usable: abi.general & !abi.link & !abi.frame & (written | !abi.preserved),
        };
        let passable = if has_windows { HashSet::new() } else { debug_statements(listing) };
        let sites: HashMap<Id, usize> =
            program.sites.iter().map(|site| (site.id, site.pieces.start)).collect();
        let jumps = graph.nodes.iter().flat_map(|node| node.target.iter().chain(&node.cases));
        let targets: HashSet<usize> =
            jumps.chain(graph.functions.iter().map(|it| &it.entry)).copied().collect();
        for id in listing.leaves().into_iter().filter(|id| is_known && !passable.contains(id)) {
            let instruction = sites.get(&id).and_then(|&site| BlockInstruction::new(program, site));
            if instruction.as_ref().is_none_or(|it| targets.contains(&program.sites[it.site].nodes.start)) {
                list.end_block();
            }
            list.positions.extend(instruction.is_some().then_some((id, list.instructions.len())));
            list.instructions.extend(instruction);
        }
        list.end_block();
        list
    }

    fn end_block(&mut self) {
        self.blocks.resize(self.instructions.len(), self.blocks.len()..self.instructions.len());
    }

    pub fn position(&self, site: usize) -> Option<usize> {
        self.positions.get(&self.program.sites[site].id).copied()
    }

    pub fn block(&self, at: usize) -> Range<usize> {
        self.blocks[at].clone()
    }

    fn code(&self, at: usize) -> &str {
        &self.program.listing.statement(self.instructions[at].id).code
    }

    /// Moves an instruction to the place `to` of its block; those in between close up.
    pub fn moved(&self, from: usize, to: usize) -> Option<Vec<Placed>> {
        let (mover, range) = (&self.instructions[from], from.min(to)..=from.max(to));
        let dead_flags = FLAGS & !self.instructions[*range.end()].live_after;
        let is_independent = |at: usize| {
            let other = &self.instructions[at];
            let shared =
                mover.writes & (other.reads | other.writes & !dead_flags) | mover.reads & other.writes;
            at == from || shared == 0 && !mover.may_meet_in_memory(other)
        };
        (from != to && self.block(from).contains(&to) && range.clone().all(is_independent)).then_some(())?;
        let mut order: Vec<usize> = range.clone().filter(|&at| at != from).collect();
        order.insert(to - range.start(), from);
        let place = |(to, from): (usize, usize)| {
            let BlockInstruction { id, reads, writes, .. } = self.instructions[from];
            Placed {
                to: self.instructions[to].id,
                from: id,
                code: self.code(from).replace('\t', " "),
                reads,
                writes,
            }
        };
        Some(range.zip(order).map(place).collect())
    }

    /// Whether the instruction's result in `register` could as well go to another.
    fn defines(&self, at: usize, register: u8) -> bool {
        let (instruction, code) = (&self.instructions[at], self.code(at));
        let is_source_named = || self.names.replace(code, register, register, |at| at > 0).is_some();
        instruction.is_single
            && instruction.unit != Some(Unit::Store)
            && instruction.writes >> register & 1 == 1
            && self.names.is_first_operand(code, register)
            && (instruction.reads >> register & 1 == 0 || is_source_named())
    }

    /// The last use of what an instruction puts into `register`, and the registers that could hold it instead.
    pub fn live_range(&self, first: usize, register: u8) -> Option<(usize, Registers)> {
        let holds = |set: Registers| set >> register & 1 == 1;
        let definition = &self.instructions[first];
        (self.defines(first, register) && holds(definition.live_after)).then_some(())?;
        let mut free = self.usable & !definition.live_after & !definition.writes;
        for at in first + 1..self.block(first).end {
            let instruction = &self.instructions[at];
            free &= !(instruction.reads | instruction.writes);
            let is_touched = holds(instruction.reads | instruction.writes);
            (!is_touched || instruction.is_single && holds(instruction.reads)).then_some(())?;
            if !holds(instruction.live_after) || self.defines(at, register) {
                return Some((at, free));
            }
        }
        None
    }

    /// Gives that value the register `to`.
    pub fn renamed(&self, first: usize, from: u8, to: u8) -> Option<Vec<Placed>> {
        let (last, _) = self.live_range(first, from).filter(|(_, free)| free >> to & 1 == 1)?;
        let swap = |set: Registers, is_renamed: bool| match is_renamed && set >> from & 1 == 1 {
            true => set & !(1 << from) | 1 << to,
            false => set,
        };
        let place = |at: usize| {
            let BlockInstruction { id, reads, writes, .. } = self.instructions[at];
            let (in_sources, in_result) = (at != first, at == first || !self.defines(at, from));
            let wanted = |operand| if operand == 0 { in_result } else { in_sources };
            let code = self.names.replace(self.code(at), from, to, wanted)?;
            Some(Placed {
                to: id,
                from: id,
                code,
                reads: swap(reads, in_sources),
                writes: swap(writes, in_result),
            })
        };
        let is_touched = |&at: &usize| at == first || self.instructions[at].reads >> from & 1 == 1;
        (first..=last).filter(is_touched).map(place).collect()
    }
}
