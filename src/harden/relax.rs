//! Branch relaxation: rewrites the branches and literal loads whose targets the additions may push out of range.
//!
//! Distances are bounded from above, so a branch may be lengthened without need, but none is missed. One longer branch
//! can push out another, so this repeats until nothing changes.

use super::listing::{Edit, Edits, Id, line};
use super::patch::Patch;
use super::sites::{Site, SiteList};
use super::syntax::StatementKind;
use crate::isa::Flow;
use crate::isa::text::{names, operands, split_name};

/// No instruction is longer, and none that the assembler widens grows by more.
const LONGEST: u32 = 4;
const ABOUT: &str = "reaches past the additions";

/// The `.byte` directives of a table branch.
fn table(program: &SiteList, site: &Site) -> Vec<Id> {
    let listing = program.listing;
    let following = listing.leaves().into_iter().skip_while(|&id| id != site.id).skip(1);
    let data = following.take_while(|&id| listing.statement(id).kind != StatementKind::Instruction);
    data.filter(|&id| split_name(&listing.statement(id).code).0 == ".byte").collect()
}

fn is_table_branch(program: &SiteList, site: &Site) -> bool {
    program.context(site).canonical.starts_with("tbb [pc")
}

/// The address that a site refers to; of several, the farthest.
fn target(program: &SiteList, site: &Site) -> Option<u32> {
    match site.effect.flow {
        Flow::Jump(target) | Flow::Call(Some(target)) => Some(target),
        _ if is_table_branch(program, site) => {
            let count = |id| operands(split_name(&program.listing.statement(id).code).1).len();
            let entries = program.firmware.bytes_from(site.address + 4).iter();
            let farthest = entries.take(table(program, site).into_iter().map(count).sum()).max()?;
            Some(site.address + 4 + 2 * u32::from(*farthest))
        }
        _ => site.effect.literal,
    }
}

/// Returns the edits to branch tables.
pub(super) fn relax(program: &SiteList, patches: &mut [Patch]) -> Edits {
    let mut by_address: Vec<usize> = (0..program.sites.len()).collect();
    by_address.sort_by_key(|&site| program.sites[site].address);
    let position = |address| by_address.partition_point(|&site| program.sites[site].address < address);
    let targets: Vec<Option<u32>> = program.sites.iter().map(|site| target(program, site)).collect();
    let (mut edits, mut changed) = (Edits::new(), true);
    let mut table_growth = vec![0; patches.len()];
    while std::mem::take(&mut changed) {
        // Running totals of the added bytes, and of those that the assembler may add in turn.
        let mut totals = vec![[0, 0]];
        for &site in &by_address {
            let may_widen = targets[site].is_some() || program.sites[site].block.is_some();
            let [added, widened] = totals[totals.len() - 1];
            let growth = LONGEST * patches[site].added() as u32 + table_growth[site];
            totals.push([added + growth, widened + LONGEST * u32::from(may_widen)]);
        }
        for (number, site) in program.sites.iter().enumerate() {
            let is_open = patches[number].instead.is_none() && !site.is_opaque;
            let Some(target) = targets[number].filter(|_| is_open) else { continue };
            let (low, high) =
                (position(site.address.min(target)), position(site.address.max(target).saturating_add(1)));
            let [added, widened] = [0, 1].map(|part| totals[high][part] - totals[low][part]);
            let written = operands(split_name(&site.source).1).last().copied().unwrap_or_default();
            let (context, label) =
                (program.context(site), |site| format!(".Laleak{}_{site}", program.listing.len()));
            let distance = site.address.abs_diff(target) + added + widened + 2 * LONGEST;
            let is_far = program.dialect.reach(&context).is_some_and(|reach| distance > reach);
            let counts_bytes = names(written).any(|name| name == ".") && target != site.address;
            if added == 0 || !(is_far || counts_bytes) {
                continue;
            }
            let goal = by_address.get(position(target)).copied();
            let goal = goal.filter(|&goal| counts_bytes && program.sites[goal].address == target);
            goal.into_iter().for_each(|goal| patches[goal].label = Some(format!("{}:", label(goal))));
            let name = goal.map_or(written.to_owned(), label);
            let lines = match is_far {
                true => program.dialect.far(&context, &name, &format!("{}_skip", label(number))),
                false => {
                    let opening = site.condition.map(|condition| format!("it {condition}"));
                    let rest = site.source.strip_suffix(written).unwrap_or_default();
                    goal.map(|_| opening.into_iter().chain([format!("{rest}{name}")]).collect())
                }
            };
            let Some(lines) = lines else { continue };
            patches[number].instead = Some(lines.iter().map(|code| line(code, ABOUT)).collect());
            changed = true;
            for id in if is_table_branch(program, site) { table(program, site) } else { Vec::new() } {
                let entries = split_name(&program.listing.statement(id).code).1;
                table_growth[number] += operands(entries).len() as u32;
                edits
                    .insert(id, Edit { instead: Some(vec![format!(".2byte {entries}")]), ..Edit::default() });
            }
        }
    }
    edits
}
