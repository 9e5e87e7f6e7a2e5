//! Writes the assembly that a plan gives.

use super::dialect::Context;
use super::layout::{SpanPoint, marker};
use super::listing::{Edits, comment, line};
use super::patch::Patch;
use super::plan::{Addition, Plan, Remedy};
use super::sites::SiteList;
use super::{relax, riscv, spill};

/// What a remedy does, as the start of a sentence.
pub(super) fn action(program: &SiteList, remedy: Remedy) -> String {
    let action = match remedy {
        Remedy::Clear(register) => {
            return format!("clears {}", program.abi().names[register as usize]);
        }
        Remedy::Pause | Remedy::Settle(_) => "clears the operands",
        Remedy::Multiplier => "clears the multiplier",
        Remedy::Divider => "clears the divider",
        Remedy::WriteBus => "clears the write bus",
        Remedy::ReadBus if program.dialect.spills() => "clears the read bus",
        Remedy::ReadBus => "clears the data buses",
        Remedy::CodeBus => "clears the bus of the code memory",
        Remedy::Flags => "clears the flags",
        Remedy::Wipe => "wipes what is overwritten",
        Remedy::WipeSlot => "wipes the slot",
        Remedy::Reroute => "renames the address register",
        Remedy::Split => "moves one word at a time",
    };
    action.to_owned()
}

/// A plan, worked out into lines.
pub(super) struct Rewrite<'a> {
    program: &'a SiteList<'a>,
    patches: Vec<Patch>,
    /// To other statements than sites.
    edits: Edits,
}

impl<'a> Rewrite<'a> {
    pub fn new(program: &'a SiteList, plan: &Plan) -> Self {
        let mut patches = vec![Patch::default(); program.sites.len()];
        program.frames.iter().for_each(|frame| spill::write(frame, program, plan, &mut patches));
        for (&Addition { site: number, remedy }, reason) in plan {
            let (site, about) =
                (&program.sites[number], format!("{}; {}", action(program, remedy), reason.text));
            let is_inside = number > site.pieces.start || remedy >= Remedy::Wipe;
            patches[site.pieces.start].is_split |= site.pieces.len() > 1 && is_inside;
            let patch = &mut patches[number];
            let source = patch.moved.as_deref().unwrap_or(&site.source);
            let Some(code) = program.dialect.code(remedy, &Context { source, ..program.context(site) })
            else {
                continue;
            };
            let lines = |code: &[String]| code.iter().map(|code| line(code, &about)).collect::<Vec<_>>();
            // A clearing of the read bus can use the stack word that one of the write bus has just made.
            let release = riscv::move_stack(-program.context(site).scratch);
            let shares_word =
                remedy == Remedy::ReadBus && patch.remedies.pop_if(|it| it.starts_with(&release)).is_some();
            if remedy >= Remedy::Wipe { &mut patch.last } else { &mut patch.remedies }
                .extend(lines(&code.before[usize::from(shares_word)..]));
            patch.instead = code.instead.map(|code| lines(&[code])).or(patch.instead.take());
            patch.after.splice(..0, lines(&code.after));
        }
        for (number, site) in program.sites.iter().enumerate() {
            let is_split = patches[site.pieces.start].is_split;
            let patch = &mut patches[number];
            if let Some(moved) = &patch.moved {
                patch.instead.get_or_insert(vec![line(moved, "its offset skips the saved registers")]);
            } else if is_split {
                let first = Addition { site: site.pieces.start, remedy: Remedy::Pause };
                let reason = plan.range(first..).next().map_or("", |(_, reason)| &reason.text);
                let about = format!(
                    "splits `{}`; {reason}",
                    program.listing.statement(site.id).code.replace('\t', " ")
                );
                patch.instead.get_or_insert(vec![line(&site.source, &about)]);
            }
        }
        let edits = relax::relax(program, &mut patches);
        let mut rewrite = Self { program, patches, edits };
        rewrite.dissolve_blocks();
        rewrite
    }

    /// Nothing can be added inside an IT block, so each of its instructions gets an `it` of its own.
    fn dissolve_blocks(&mut self) {
        let sites = &self.program.sites;
        let edited = (0..sites.len()).filter(|&site| self.patches[site].added() > 0);
        let blocks: Vec<usize> = edited.filter_map(|site| sites[site].block).collect();
        for (number, site) in sites.iter().enumerate() {
            let patch = &mut self.patches[number];
            if blocks.contains(&number) {
                patch.instead = Some(vec![comment(&format!(
                    "`{}` is split, to make room",
                    site.source.replace('\t', " ")
                ))]);
            } else if let Some(condition) = site.condition.filter(|_| patch.instead.is_none())
                && site.block.is_some_and(|block| blocks.contains(&block))
            {
                patch.last.push(line(&format!("it {condition}"), "part of that block"));
            }
        }
    }

    /// Whether the addition gives any code.
    pub fn shows(&self, addition: &Addition) -> bool {
        addition.remedy != Remedy::WipeSlot || self.patches[addition.site].has_saves
    }

    /// With `marked`, a [`Layout`](super::layout::Layout) can be read from its build.
    pub fn text(&self, marked: bool) -> String {
        let mut edits = Edits::new();
        for (id, edit) in &self.edits {
            edits.entry(*id).or_default().instead.clone_from(&edit.instead);
        }
        for (number, (site, patch)) in self.program.sites.iter().zip(&self.patches).enumerate() {
            let is_split = self.patches[site.pieces.start].is_split;
            if site.pieces.start != number && !is_split {
                continue;
            }
            let mark = |point, lines: Vec<String>| match marked && !lines.is_empty() {
                true => [vec![marker(point, number)], lines].concat(),
                false => lines,
            };
            let [own, end] = [SpanPoint::Own, SpanPoint::End]
                .map(|point| Vec::from_iter(marked.then(|| marker(point, number))));
            let (entry, added) =
                (mark(SpanPoint::Start, patch.entry.clone()), mark(SpanPoint::Added, patch.before()));
            let after = [patch.after.clone(), end].concat();
            if is_split {
                let lines = [added, own, patch.instead.clone().unwrap_or_default(), after].concat();
                edits.entry(site.id).or_default().instead.get_or_insert_default().extend(lines);
                continue;
            }
            let places = [patch.entry_before.unwrap_or(site.id), site.anchor.unwrap_or(site.id), site.id];
            for (id, lines) in
                places.into_iter().zip([entry, added, own]).filter(|(_, lines)| !lines.is_empty())
            {
                edits.entry(id).or_default().before.extend(lines);
            }
            if patch.instead.is_some() || !after.is_empty() {
                let edit = edits.entry(site.id).or_default();
                (edit.instead, edit.after) = (patch.instead.clone(), after);
            }
        }
        self.program.listing.render(&edits)
    }
}
