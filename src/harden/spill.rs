//! Moves live registers to the stack and back, for cores whose register file lets any two registers meet.
//!
//! A plan only says where a register is cleared. The reloads follow from the uses that a clearing can reach,
//! and the saves from the writes that a reload can go back to, on every path. The slots lie between the
//! function's own frame and its caller's.

use hashbrown::HashMap;

use super::dialect::Remedy;
use super::flow::Function;
use super::listing::Id;
use super::plan::{Addition, Patch, Plan, line};
use super::program::SiteList;
use super::riscv::{move_stack, reload, save, with_address};
use crate::isa::text::operands;
use crate::isa::{Constant, Flow, Registers, Stack, numbers};

const STACK_POINTER: Registers = 1 << 2;
const LINK: Registers = 1 << 1;
const FRAME_POINTER: u8 = 8;
/// A variadic function, or one with a struct that is partly on the stack, stores this just below its caller's frame.
const LAST_ARGUMENT: Registers = 1 << 17;
const ALIGNMENT: u32 = 16;
/// With a slot for each register on top, an offset still fits in a load.
const DEEPEST: i32 = 1900;

/// A function whose use of the stack is understood.
pub(super) struct StackFrame {
    function: usize,
    /// For each node, how far the stack pointer is below its value at the entry.
    depths: HashMap<usize, i32>,
    /// The label of a loop that starts at the entry, and must not set up the frame again.
    pub first_loop: Option<Id>,
}

/// Whether the frame pointer, which points at the caller's frame, serves only for what lies below it.
fn stays_in_frame(program: &SiteList, function: &Function) -> bool {
    let effects = function.body.iter().map(|&at| &program.graph.nodes[at].effect);
    effects.filter(|effect| effect.reads >> FRAME_POINTER & 1 == 1).all(|effect| {
        match (effect.access, effect.constant) {
            (Some(access), _) if access.base == FRAME_POINTER => access.offset < 0,
            (None, Some(Constant::Sum(FRAME_POINTER, offset))) => offset < 0,
            _ => matches!(effect.stack, Some(Stack::Access { register: FRAME_POINTER, .. })),
        }
    })
}

/// Whether the top word of the frame saves the return address, and so is no argument that joins those on the stack.
fn keeps_link_on_top(program: &SiteList, depths: &HashMap<usize, i32>) -> bool {
    depths.iter().any(|(&at, depth)| {
        program.graph.nodes[at].effect.stack
            == Some(Stack::Access { register: LINK.ilog2() as u8, offset: depth - 4 })
    })
}

impl StackFrame {
    pub fn find_all(program: &SiteList) -> Vec<Self> {
        let mut owners = vec![0; program.graph.nodes.len()];
        program
            .graph
            .functions
            .iter()
            .flat_map(|function| &function.body)
            .for_each(|&node| owners[node] += 1);
        let functions = program.graph.functions.iter().enumerate();
        let own = functions.filter(|(_, function)| function.body.iter().all(|&node| owners[node] == 1));
        own.filter_map(|(number, function)| Self::find(program, number, function)).collect()
    }

    fn find(program: &SiteList, number: usize, function: &Function) -> Option<Self> {
        let nodes = &program.graph.nodes;
        let entry = &program.sites[program.owners[function.entry]?];
        // Only a computed jump leads to code that has no symbol.
        let mut names = entry.labels.iter().map(|&label| &program.listing.statement(label).code);
        if entry.anchor.is_some() || !names.any(|name| program.firmware.symbol(name).is_ok()) {
            return None;
        }
        let (mut depths, mut waiting, mut loops) = (HashMap::new(), vec![(function.entry, 0)], Vec::new());
        while let Some((at, depth)) = waiting.pop() {
            if let Some(known) = depths.insert(at, depth) {
                (known == depth).then_some(())?;
                continue;
            }
            let (node, site) = (&nodes[at], &program.sites[program.owners[at]?]);
            let is_understood = match (node.effect.flow, node.effect.stack) {
                (Flow::Unknown, _) => false,
                (Flow::Return, _) => depth == 0,
                (Flow::Jump(_), _) if node.callee.is_some() => {
                    depth == 0 && site.nodes.clone().all(|node| !nodes[node].effect.is_conditional)
                }
                (Flow::Call(_), _) => node.effect.kills & !LINK == 0,
                (_, Some(Stack::Access { offset, .. })) if offset >= depth => {
                    offset < DEEPEST && with_address(&site.source, "").is_some()
                }
                (_, Some(Stack::Address(offset))) if offset < depth => true,
                (_, Some(Stack::Address(offset))) => {
                    offset == depth
                        && node.effect.kills == 1 << FRAME_POINTER
                        && stays_in_frame(program, function)
                }
                (_, Some(Stack::Access { register: 2, .. })) => false,
                (_, Some(Stack::Access { .. })) => true,
                (_, Some(Stack::Adjust(_))) => true,
                _ => (node.effect.reads | node.effect.writes) & STACK_POINTER == 0,
            };
            (is_understood && !site.is_opaque && (0..DEEPEST).contains(&depth)).then_some(())?;
            if node.successors().any(|next| next == function.entry) {
                loops.push(*operands(&site.source).last()?.split_whitespace().collect::<Vec<_>>().last()?);
            }
            let after =
                if let Some(Stack::Adjust(bytes)) = node.effect.stack { depth - bytes } else { depth };
            waiting.extend(node.successors().map(|next| (next, after)));
        }
        // A pointer into the frame could then run on into the caller's, across the slots.
        let has_pointers =
            function.body.iter().any(|&at| matches!(nodes[at].effect.stack, Some(Stack::Address(_))));
        (!has_pointers || function.uses & LAST_ARGUMENT == 0 || keeps_link_on_top(program, &depths))
            .then_some(())?;
        let position = |target: &str| {
            let names = [target, target.trim_end_matches('b')];
            entry.labels.iter().rposition(|&label| names.contains(&&*program.listing.statement(label).code))
        };
        let first = loops.into_iter().map(position).collect::<Option<Vec<_>>>()?.into_iter().min();
        (first != Some(0)).then(|| Self {
            function: number,
            depths,
            first_loop: first.map(|at| entry.labels[at]),
        })
    }

    pub fn covers(&self, node: usize) -> bool {
        self.depths.contains_key(&node)
    }

    /// Adds the frame, saves and reloads that the plan's clearings of live registers need.
    pub fn write(&self, program: &SiteList, plan: &Plan, patches: &mut [Patch]) {
        let (graph, convention) = (&program.graph, program.dialect.convention());
        let function = &graph.functions[self.function];
        let (mut cleared, mut reasons) = (HashMap::new(), HashMap::new());
        for (&Addition { site, remedy }, reason) in plan {
            let node = program.sites[site].nodes.start;
            if let Remedy::Clear(register) = remedy
                && self.covers(node)
                && program.is_live(site, register)
            {
                *cleared.entry(node).or_insert(0) |= 1 << register;
                reasons.entry(register).or_insert(&reason.text);
            }
        }
        let reloads = self.reloads(program, &cleared);
        let wanted = self.wanted(program, &reloads);
        let slots = reloads.iter().fold(0, |all, reloaded| all | reloaded);
        let Some(first_reason) = numbers(slots).next().map(|register| reasons[&register]) else { return };
        let size = (4 * slots.count_ones()).next_multiple_of(ALIGNMENT) as i32;
        let slot = |register: u8, depth: i32| depth + 4 * (slots & ((1 << register) - 1)).count_ones() as i32;
        let about = |action: &str, register: u8| {
            format!("{action} {}; {}", convention.names[register as usize], reasons[&register])
        };
        let saves = |site: usize, registers: Registers, depth: i32, patch: &mut Patch| {
            let wipe = plan.get(&Addition { site, remedy: Remedy::WipeSlot });
            patch.has_saves |= registers != 0;
            let lines = numbers(registers).flat_map(|register| {
                let offset = slot(register, depth);
                let wipe =
                    wipe.map(|reason| line(&save(0, offset), &format!("wipes the slot; {}", reason.text)));
                wipe.into_iter().chain([line(&save(register, offset), &about("saves", register))])
            });
            lines.collect::<Vec<_>>()
        };
        for &at in function.body.iter().rev() {
            let (node, depth) = (&graph.nodes[at], self.depths[&at]);
            let number = program.owners[at].expect("a frame lies in the source");
            let (site, patch) = (&program.sites[number], &mut patches[number]);
            if at == function.entry {
                let room =
                    line(&move_stack(-size), &format!("makes room for saved registers; {first_reason}"));
                patch.entry = [vec![room], saves(number, wanted[at], 0, patch)].concat();
                patch.entry_before = self.first_loop;
            }
            let reloaded =
                numbers(reloads[at]).map(|it| line(&reload(it, slot(it, depth)), &about("reloads", it)));
            patch.reloads.extend(reloaded);
            if node.effect.flow == Flow::Return
                || matches!(node.effect.flow, Flow::Jump(_)) && node.callee.is_some()
            {
                patch.reloads.push(line(&move_stack(size), &format!("gives that room back; {first_reason}")));
            }
            if let Some(Stack::Access { offset, .. }) = node.effect.stack
                && offset >= depth
            {
                patch.moved = with_address(&site.source, &format!("{}(sp)", offset + size));
            }
            if at + 1 == site.nodes.end {
                let written =
                    site.nodes.clone().fold(0, |all, node| all | graph.writes(node, convention.preserved));
                patch.after = saves(number, node.next.map_or(0, |next| wanted[next]) & written, depth, patch);
            }
        }
    }

    /// By node, the registers that it needs and that a clearing may have reached.
    fn reloads(&self, program: &SiteList, cleared: &HashMap<usize, Registers>) -> Vec<Registers> {
        let (graph, preserved) = (&program.graph, program.dialect.convention().preserved);
        let (mut absent, mut reloads) = (vec![0; graph.nodes.len()], vec![0; graph.nodes.len()]);
        let mut changed = !cleared.is_empty();
        while std::mem::take(&mut changed) {
            for &at in graph.functions[self.function].body.iter().rev() {
                let before: Registers = (absent[at] | cleared.get(&at).unwrap_or(&0)) & graph.nodes[at].live;
                reloads[at] = before & graph.needs(at, preserved);
                for next in graph.nodes[at].successors() {
                    changed |= before & !reloads[at] & !absent[next] != 0;
                    absent[next] |= before & !reloads[at];
                }
            }
        }
        reloads
    }

    /// By node, the registers whose slots must be up to date before it.
    fn wanted(&self, program: &SiteList, reloads: &[Registers]) -> Vec<Registers> {
        let (graph, preserved) = (&program.graph, program.dialect.convention().preserved);
        let (mut wanted, mut changed) = (reloads.to_vec(), true);
        while std::mem::take(&mut changed) {
            for &at in &graph.functions[self.function].body {
                let after = graph.nodes[at].successors().fold(0, |all, next| all | wanted[next]);
                let before = reloads[at] | after & !graph.writes(at, preserved);
                changed |= std::mem::replace(&mut wanted[at], before) != before;
            }
        }
        wanted
    }
}
