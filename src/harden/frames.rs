//! Finds the functions whose use of the stack is understood well enough to add spill slots, on RISC-V.
//!
//! Slots go between a function's frame and its caller's. That is safe if the stack pointer has one known depth at each
//! instruction, and no pointer can lead from one frame into the other. Any other function gets no slots.

use hashbrown::HashMap;

use super::riscv::with_address;
use super::sites::{SiteList, StackFrame};
use crate::cfg::Function;
use crate::isa::riscv::ABI;
use crate::isa::text::operands;
use crate::isa::{Constant, Flow, Registers, Stack};

const FRAME_POINTER: u8 = ABI.frame.ilog2() as u8;
/// A variadic function, or one with a struct that is partly on the stack, stores this just below its caller's frame.
const LAST_ARGUMENT: Registers = 1 << ABI.arguments.ilog2();
/// With a slot for each register on top, an offset still fits in a load.
const DEEPEST: i32 = 1900;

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
            == Some(Stack::Access { register: ABI.link.ilog2() as u8, offset: depth - 4 })
    })
}

pub(super) fn find_all(program: &SiteList) -> Vec<StackFrame> {
    let mut owners = vec![0; program.graph.nodes.len()];
    program.graph.functions.iter().flat_map(|function| &function.body).for_each(|&node| owners[node] += 1);
    let functions = program.graph.functions.iter().enumerate();
    let own = functions.filter(|(_, function)| function.body.iter().all(|&node| owners[node] == 1));
    own.filter_map(|(number, function)| find(program, number, function)).collect()
}

fn find(program: &SiteList, number: usize, function: &Function) -> Option<StackFrame> {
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
            _ if node.leads_anywhere() => false,
            (Flow::Return, _) => depth == 0,
            (Flow::Jump(_), _) if node.callee.is_some() => {
                depth == 0 && site.nodes.clone().all(|node| !nodes[node].effect.is_conditional)
            }
            (Flow::Call(_), _) => node.effect.kills & !ABI.link == 0,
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
            _ => (node.effect.reads | node.effect.writes) & ABI.stack == 0,
        };
        (is_understood && !site.is_opaque && (0..DEEPEST).contains(&depth)).then_some(())?;
        if node.successors().any(|next| next == function.entry) {
            loops.push(*operands(&site.source).last()?.split_whitespace().collect::<Vec<_>>().last()?);
        }
        let after = if let Some(Stack::Adjust(bytes)) = node.effect.stack { depth - bytes } else { depth };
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
    (first != Some(0)).then(|| StackFrame {
        function: number,
        depths,
        first_loop: first.map(|at| entry.labels[at]),
    })
}
