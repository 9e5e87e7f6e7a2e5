//! The control-flow graph of a linked program, and which registers are live where.
//!
//! This is backward data flow to a fixed point, on every path. Each function is summarised by what it uses, passes on
//! and clobbers, since compilers keep values in caller-saved registers across calls to functions that they know. Where
//! the code does not show what follows, every register counts as live, so a dead one is surely dead. A sweep is linear
//! in a function's size, and a few suffice.

use std::collections::BTreeMap;

use hashbrown::{HashMap, HashSet};

use super::worklist::reachable;
use crate::firmware::Firmware;
use crate::isa::{Abi, EVERYTHING, Effect, Flow, Registers, Stack, Unit};

/// One machine instruction.
pub(crate) struct FlowNode {
    pub address: u32,
    pub effect: Effect,
    /// In an IT block: the address of the `it`, and the condition.
    pub block: Option<(u32, &'static str)>,
    /// The nodes of its own function that can follow it.
    pub next: Option<usize>,
    pub target: Option<usize>,
    /// Where it leads if it jumps through a table.
    pub cases: Vec<usize>,
    /// The function that it calls or jumps to.
    pub callee: Option<usize>,
    /// Before it runs.
    pub live: Registers,
}

pub(crate) struct Function {
    pub entry: usize,
    /// By falling address, so that one sweep carries liveness far.
    pub body: Vec<usize>,
    /// What is live when it returns.
    pub exit: Registers,
    /// What it reads of its caller's registers, what may come through it unchanged, and what it may change.
    pub uses: Registers,
    pub passes: Registers,
    pub clobbers: Registers,
}

/// What the source and the policy say about the program's edges.
pub(crate) struct Boundary {
    /// Where the source's instructions start, in rising order.
    pub roots: Vec<u32>,
    /// Where unknown code may call, by the calling convention.
    pub entries: HashSet<u32>,
    /// Labels that the policy names. One that code runs into marks a window, and starts no function.
    pub marks: HashSet<u32>,
    /// By the address of each jump through a table, the addresses in that table.
    pub tables: HashMap<u32, Vec<u32>>,
    /// What is read when a call returns or the run ends.
    pub results: Registers,
    /// What the policy reads wherever the run stops.
    pub watched: Registers,
}

pub(crate) struct FlowGraph {
    /// By address.
    pub nodes: Vec<FlowNode>,
    pub functions: Vec<Function>,
    abi: &'static Abi,
}

/// The parameters of the transfer function for one sweep through a function.
#[derive(Clone, Copy)]
struct Transfer {
    exit: Registers,
    /// Whether reading a register makes it live.
    counts_reads: bool,
    /// Saving one of these on the stack is no use of it.
    saved: Registers,
}

impl FlowNode {
    pub fn successors(&self) -> impl Iterator<Item = usize> {
        self.next.into_iter().chain(self.target).chain(self.cases.iter().copied())
    }

    /// It is a computed jump or no instruction, and nothing is known of what follows.
    pub fn leads_anywhere(&self) -> bool {
        self.effect.flow == Flow::Unknown && self.cases.is_empty()
    }
}

fn discover(firmware: &Firmware, boundary: &Boundary) -> Vec<FlowNode> {
    let (mut nodes, mut blocks) = (BTreeMap::new(), HashMap::new());
    let mut waiting: Vec<u32> = boundary.roots.iter().rev().copied().collect();
    while let Some(address) = waiting.pop() {
        if nodes.contains_key(&address) {
            continue;
        }
        let mut effect = firmware.effect_alone(address);
        let block: Option<(u32, &str)> = blocks.get(&address).copied();
        if let Some((_, condition)) = block {
            effect = effect.under(condition);
        }
        if effect.flow == Flow::Halt || effect.flow == Flow::Jump(address) {
            effect.reads |= boundary.results;
        }
        effect.reads |= boundary.watched;
        let next = address.wrapping_add(effect.size);
        let mut member = next;
        for condition in firmware.architecture.conditions(firmware, address) {
            blocks.insert(member, (address, condition));
            member = member.wrapping_add(firmware.effect_alone(member).size);
        }
        if let Flow::Jump(target) | Flow::Call(Some(target)) = effect.flow {
            waiting.push(target);
        }
        waiting.extend(goes_on(&effect, next, boundary).then_some(next));
        nodes.insert(
            address,
            FlowNode {
                address,
                effect,
                block,
                next: None,
                target: None,
                cases: Vec::new(),
                callee: None,
                live: 0,
            },
        );
    }
    nodes.into_values().collect()
}

fn goes_on(effect: &Effect, next: u32, boundary: &Boundary) -> bool {
    let is_function = boundary.entries.contains(&next) && !boundary.marks.contains(&next);
    effect.is_conditional
        || match effect.flow {
            Flow::Next => true,
            Flow::Call(_) => !is_function,
            Flow::Halt => !is_function && boundary.roots.binary_search(&next).is_ok(),
            Flow::Jump(_) | Flow::Return | Flow::Unknown => false,
        }
}

impl FlowGraph {
    pub fn new(firmware: &Firmware, boundary: &Boundary) -> Self {
        let abi = firmware.architecture.abi();
        let nodes = discover(firmware, boundary);
        let mut graph = Self { nodes, functions: Vec::new(), abi };
        graph.link(boundary, abi.preserved | boundary.results);
        graph.summarise();
        graph.find_live_registers();
        graph
    }

    pub fn node_at(&self, address: u32) -> Option<usize> {
        self.nodes.binary_search_by_key(&address, |node| node.address).ok()
    }

    fn link(&mut self, boundary: &Boundary, conventional: Registers) {
        let mut exits: BTreeMap<u32, Registers> =
            boundary.entries.iter().map(|&at| (at, conventional)).collect();
        for at in 0..self.nodes.len() {
            let FlowNode { address, effect, .. } = self.nodes[at];
            let next = address.wrapping_add(effect.size);
            self.nodes[at].next = self.node_at(next).filter(|_| goes_on(&effect, next, boundary));
            let cases = boundary
                .tables
                .get(&address)
                .and_then(|it| it.iter().map(|&case| self.node_at(case)).collect());
            self.nodes[at].cases = cases.unwrap_or_default();
            if self.nodes[at].next.is_some() && boundary.marks.contains(&next) {
                exits.remove(&next);
            }
        }
        for node in &self.nodes {
            if let Flow::Call(Some(target)) = node.effect.flow {
                exits.entry(target).or_insert(0);
            }
        }
        let entries: Vec<_> =
            exits.into_iter().filter_map(|(at, exit)| Some((self.node_at(at)?, exit))).collect();
        for at in 0..self.nodes.len() {
            if let Flow::Jump(address) | Flow::Call(Some(address)) = self.nodes[at].effect.flow {
                let target = self.node_at(address);
                let callee = entries.binary_search_by_key(&target, |&(entry, _)| Some(entry)).ok();
                (self.nodes[at].callee, self.nodes[at].target) =
                    (callee, target.filter(|_| callee.is_none()));
            }
        }
        let mut reached = vec![false; self.nodes.len()];
        entries.into_iter().for_each(|(entry, exit)| self.add_function(entry, exit, &mut reached));
        // Code that only a computed jump leads to returns to callers that are not known.
        let roots: Vec<usize> = boundary.roots.iter().filter_map(|&root| self.node_at(root)).collect();
        let computes_jumps = self
            .nodes
            .iter()
            .any(|node| node.leads_anywhere() && boundary.roots.binary_search(&node.address).is_ok());
        for root in roots {
            if !reached[root] {
                self.add_function(root, if computes_jumps { EVERYTHING } else { conventional }, &mut reached);
            }
        }
    }

    fn add_function(&mut self, entry: usize, exit: Registers, reached: &mut [bool]) {
        let mut body = Vec::from_iter(reachable([entry], |at| self.nodes[at].successors()));
        body.iter().for_each(|&at| reached[at] = true);
        body.sort_unstable_by(|a, b| b.cmp(a));
        self.functions.push(Function { entry, body, exit, uses: 0, passes: 0, clobbers: 0 });
    }

    /// Grows `live` over a function's body until nothing changes.
    fn sweep(&self, function: &Function, transfer: Transfer, live: &mut [Registers]) {
        let counted = if transfer.counts_reads { EVERYTHING } else { 0 };
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &at in &function.body {
                let (node, effect) = (&self.nodes[at], &self.nodes[at].effect);
                let next = node.next.map_or(0, |next| live[next]);
                let through = |after: Registers| match node.callee.map(|callee| &self.functions[callee]) {
                    Some(callee) => callee.uses & counted | after & callee.passes,
                    None => self.abi.arguments & counted | after,
                };
                let taken = match (effect.flow, node.target) {
                    (Flow::Next | Flow::Halt, _) => next,
                    (Flow::Jump(_), Some(target)) => live[target],
                    (Flow::Jump(_), None) => through(transfer.exit),
                    (Flow::Call(_), _) => through(next),
                    (Flow::Return, _) => transfer.exit,
                    (Flow::Unknown, _) if node.leads_anywhere() => EVERYTHING,
                    (Flow::Unknown, _) => node.cases.iter().fold(0, |all, &case| all | live[case]),
                };
                let spared = if effect.unit == Some(Unit::Store) && effect.stack.is_some() {
                    transfer.saved
                } else {
                    0
                };
                let skipped = if effect.is_conditional { next } else { 0 };
                let before = live[at] | effect.reads & counted & !spared | taken & !effect.kills | skipped;
                changed |= std::mem::replace(&mut live[at], before) != before;
            }
        }
    }

    /// Those of `preserved` that a function stores in one stack slot, which it loads only back into them.
    fn saved(&self, function: &Function) -> Registers {
        let accesses = function.body.iter().filter_map(|&at| match self.nodes[at].effect {
            Effect { stack: Some(Stack::Access { register, offset }), unit, .. } => {
                Some((unit?, register, offset))
            }
            _ => None,
        });
        let accesses: Vec<_> = accesses.collect();
        let is_saved = |&&(unit, register, offset): &&(Unit, u8, i32)| {
            let mut loads =
                accesses.iter().filter(|access| (access.0, access.2) == (Unit::Load, offset)).peekable();
            unit == Unit::Store && loads.peek().is_some() && loads.all(|access| access.1 == register)
        };
        let candidates = accesses.iter().filter(|access| self.abi.preserved >> access.1 & 1 == 1);
        candidates.filter(is_saved).fold(0, |saved, access| saved | 1 << access.1)
    }

    fn summarise(&mut self) {
        let saved: Vec<_> = self.functions.iter().map(|function| self.saved(function)).collect();
        let (mut live, mut changed) = (vec![0; self.nodes.len()], true);
        while std::mem::take(&mut changed) {
            for (number, &saved) in saved.iter().enumerate() {
                let function = &self.functions[number];
                let [uses, passes] = [(0, true), (EVERYTHING, false)].map(|(exit, counts_reads)| {
                    function.body.iter().for_each(|&at| live[at] = 0);
                    self.sweep(function, Transfer { exit, counts_reads, saved }, &mut live);
                    live[function.entry]
                });
                let written = function.body.iter().fold(0, |all, &at| all | self.writes(at));
                let summary = (uses, passes | saved, written & !saved);
                let function = &mut self.functions[number];
                changed |= summary != (function.uses, function.passes, function.clobbers);
                (function.uses, function.passes, function.clobbers) = summary;
            }
        }
    }

    /// What a node may change, with all that it calls.
    pub fn writes(&self, at: usize) -> Registers {
        let node = &self.nodes[at];
        node.effect.writes
            | match (node.callee, node.effect.flow) {
                (Some(callee), _) => self.functions[callee].clobbers,
                (None, Flow::Call(_)) => EVERYTHING & !self.abi.preserved,
                _ if node.leads_anywhere() => EVERYTHING,
                _ => 0,
            }
    }

    /// What must be in the registers when a node runs: all that is live, except what merely outlasts it.
    pub fn needs(&self, at: usize) -> Registers {
        let node = &self.nodes[at];
        let handed_over = match (node.effect.flow, node.callee) {
            (Flow::Return, _) | (Flow::Jump(_), Some(_)) => EVERYTHING,
            _ if node.leads_anywhere() => EVERYTHING,
            (Flow::Call(_), Some(callee)) => self.functions[callee].uses,
            (Flow::Call(_), None) => self.abi.arguments,
            _ => 0,
        };
        node.live & (node.effect.reads | handed_over | self.writes(at))
    }

    fn find_live_registers(&mut self) {
        let (mut live, mut changed) = (vec![0; self.nodes.len()], true);
        while std::mem::take(&mut changed) {
            for number in 0..self.functions.len() {
                let (function, old) = (&self.functions[number], live.clone());
                self.sweep(
                    function,
                    Transfer { exit: function.exit, counts_reads: true, saved: 0 },
                    &mut live,
                );
                changed |= live != old;
                let returns = function.body.iter().map(|&at| &self.nodes[at]).filter_map(|node| {
                    let is_call = matches!(node.effect.flow, Flow::Call(_));
                    Some((node.callee?, if is_call { live[node.next?] } else { function.exit }))
                });
                for (callee, after) in returns.collect::<Vec<_>>() {
                    changed |= after & !self.functions[callee].exit != 0;
                    self.functions[callee].exit |= after;
                }
            }
        }
        self.nodes.iter_mut().zip(live).for_each(|(node, live)| node.live = live);
    }
}
