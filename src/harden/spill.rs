//! Moves live registers to the stack and back, for cores whose register file lets any two registers meet.
//!
//! A plan only says where a register is cleared. The reloads follow from the uses that a clearing can reach,
//! and the saves from the writes that a reload can go back to, on every path. The slots lie between the
//! function's own frame and its caller's.

use hashbrown::HashMap;

use super::listing::line;
use super::patch::Patch;
use super::plan::{Addition, Plan, Remedy};
use super::riscv::{move_stack, reload, save, with_address};
use super::sites::{SiteList, StackFrame};
use crate::isa::{Flow, Registers, Stack, numbers};

const ALIGNMENT: u32 = 16;

/// Adds the frame, saves and reloads that the plan's clearings of live registers need.
pub(super) fn write(frame: &StackFrame, program: &SiteList, plan: &Plan, patches: &mut [Patch]) {
    let (graph, abi) = (&program.graph, program.abi());
    let function = &graph.functions[frame.function];
    let (mut cleared, mut reasons) = (HashMap::new(), HashMap::new());
    for (&Addition { site, remedy }, reason) in plan {
        let node = program.sites[site].nodes.start;
        if let Remedy::Clear(register) = remedy
            && frame.depths.contains_key(&node)
            && program.is_live(site, register)
        {
            *cleared.entry(node).or_insert(0) |= 1 << register;
            reasons.entry(register).or_insert(&reason.text);
        }
    }
    let reloads = reloads(frame, program, &cleared);
    let wanted = wanted(frame, program, &reloads);
    let slots = reloads.iter().fold(0, |all, reloaded| all | reloaded);
    let Some(first_reason) = numbers(slots).next().map(|register| reasons[&register]) else { return };
    let size = (4 * slots.count_ones()).next_multiple_of(ALIGNMENT) as i32;
    let slot = |register: u8, depth: i32| depth + 4 * (slots & ((1 << register) - 1)).count_ones() as i32;
    let about = |action: &str, register: u8| {
        format!("{action} {}; {}", abi.names[register as usize], reasons[&register])
    };
    let saves = |site: usize, registers: Registers, depth: i32, patch: &mut Patch| {
        let wipe = plan.get(&Addition { site, remedy: Remedy::WipeSlot });
        patch.has_saves |= registers != 0;
        let lines = numbers(registers).flat_map(|register| {
            let offset = slot(register, depth);
            let wipe = wipe.map(|reason| line(&save(0, offset), &format!("wipes the slot; {}", reason.text)));
            wipe.into_iter().chain([line(&save(register, offset), &about("saves", register))])
        });
        lines.collect::<Vec<_>>()
    };
    for &at in function.body.iter().rev() {
        let (node, depth) = (&graph.nodes[at], frame.depths[&at]);
        let number = program.owners[at].expect("a frame lies in the source");
        let (site, patch) = (&program.sites[number], &mut patches[number]);
        if at == function.entry {
            let room = line(&move_stack(-size), &format!("makes room for saved registers; {first_reason}"));
            patch.entry = [vec![room], saves(number, wanted[at], 0, patch)].concat();
            patch.entry_before = frame.first_loop;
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
            let written = site.nodes.clone().fold(0, |all, node| all | graph.writes(node));
            patch.after = saves(number, node.next.map_or(0, |next| wanted[next]) & written, depth, patch);
        }
    }
}

/// By node, the registers that it needs and that a clearing may have reached.
fn reloads(frame: &StackFrame, program: &SiteList, cleared: &HashMap<usize, Registers>) -> Vec<Registers> {
    let graph = &program.graph;
    let (mut absent, mut reloads) = (vec![0; graph.nodes.len()], vec![0; graph.nodes.len()]);
    let mut changed = !cleared.is_empty();
    while std::mem::take(&mut changed) {
        for &at in graph.functions[frame.function].body.iter().rev() {
            let before: Registers = (absent[at] | cleared.get(&at).unwrap_or(&0)) & graph.nodes[at].live;
            reloads[at] = before & graph.needs(at);
            for next in graph.nodes[at].successors() {
                changed |= before & !reloads[at] & !absent[next] != 0;
                absent[next] |= before & !reloads[at];
            }
        }
    }
    reloads
}

/// By node, the registers whose slots must be up to date before it.
fn wanted(frame: &StackFrame, program: &SiteList, reloads: &[Registers]) -> Vec<Registers> {
    let graph = &program.graph;
    let (mut wanted, mut changed) = (reloads.to_vec(), true);
    while std::mem::take(&mut changed) {
        for &at in &graph.functions[frame.function].body {
            let after = graph.nodes[at].successors().fold(0, |all, next| all | wanted[next]);
            let before = reloads[at] | after & !graph.writes(at);
            changed |= std::mem::replace(&mut wanted[at], before) != before;
        }
    }
    wanted
}
