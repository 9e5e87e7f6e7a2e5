//! Limits probes by name patterns.

use bitvec::vec::BitVec;

use super::gate::Net;
use super::graph::Netlist;
use crate::base::error::{Result, bail, suggestion};
use crate::base::text::{glob, listing};

/// What is known of the named nets that a net is, or feeds through unnamed gates.
const MATCHED: u8 = 1;
const UNMATCHED: u8 = 2;

impl Netlist {
    /// Keeps the probes on nets that `include` matches (all, if it is empty) and `exclude` does not, and
    /// records that among the assumptions. A net matches by any of its names, or by its cell's name.
    /// An unnamed gate is included if it feeds any included net, and excluded if all that it feeds are.
    /// A pattern may also be meant for one of the `outside` probes.
    pub fn restrict_probes(
        &mut self,
        include: &[String],
        exclude: &[String],
        outside: &[&str],
    ) -> Result<()> {
        if include.is_empty() && exclude.is_empty() {
            return Ok(());
        }
        let (included, excluded) = (self.matching(include, outside)?, self.matching(exclude, outside)?);
        for (net, probed) in self.probed.iter_mut().enumerate() {
            *probed &= (include.is_empty() || included[net] & MATCHED != 0) && excluded[net] != MATCHED;
        }
        let matches = |patterns: &[String], name: &str| patterns.iter().any(|pattern| glob(pattern, name));
        let is_left = |name: &&str| matches(include, name) && !matches(exclude, name);
        if !self.probed.contains(&true) && !outside.iter().any(is_left) {
            bail!("the probe patterns leave no wire to probe");
        }
        let words = std::mem::take(&mut self.words).into_iter().zip(std::mem::take(&mut self.word_cells));
        self.set_words(words);
        for (patterns, verb) in [(include, "Only"), (exclude, "No")] {
            if !patterns.is_empty() {
                self.assumptions.push(format!("{verb} wires that match {} are probed.", listing(patterns)));
            }
        }
        Ok(())
    }

    fn matching(&self, patterns: &[String], outside: &[&str]) -> Result<Vec<u8>> {
        let names = &self.names;
        let mut marks = vec![0; self.gates.len()];
        if patterns.is_empty() {
            return Ok(marks);
        }
        let mut used = vec![false; patterns.len()];
        let mut matches = |text: &str| {
            let hits = patterns.iter().zip(&mut used).filter(|(pattern, _)| glob(pattern, text));
            hits.map(|(_, used)| *used = true).count() > 0
        };
        outside.iter().for_each(|name| _ = matches(name));
        let by_bit = patterns.iter().any(|pattern| pattern.contains(['[', ']']));
        for name in names.shown() {
            let whole = matches(names.text(name.text));
            for (position, net) in names.nets(name).iter().enumerate() {
                let hit = whole | (by_bit && matches(&names.part_text(name, position, position)));
                marks[net.index()] = if hit || marks[net.index()] == MATCHED { MATCHED } else { UNMATCHED };
            }
        }
        let cells: BitVec = names
            .cells
            .iter()
            .map(|cell| names.text(cell.name))
            .map(|name| !name.is_empty() && matches(name))
            .collect();
        for (pattern, _) in patterns.iter().zip(used).filter(|(_, used)| !used) {
            let Some(Ok(place)) = names.find_place(pattern) else {
                let hint = suggestion(pattern.trim_matches(['*', '.']), self.signal_names());
                bail!("the probe pattern `{pattern}` matches no net{hint}")
            };
            place.nets.iter().for_each(|net| marks[net.index()] = MATCHED);
        }
        for &(flop, visible) in &names.visible {
            marks[flop.index()] = marks[visible.index()];
        }
        self.spread_to_unnamed(&mut marks);
        for (mark, &cell) in marks.iter_mut().zip(&names.origins) {
            if cells.get(cell as usize).is_some_and(|matches| *matches) {
                *mark = MATCHED;
            }
        }
        Ok(marks)
    }

    /// A net is visited at most twice, once for each mark.
    fn spread_to_unnamed(&self, marks: &mut [u8]) {
        let named: BitVec = marks.iter().map(|&mark| mark != 0).collect();
        let mut stored_in = vec![Net::ZERO; marks.len()];
        for register in &self.registers {
            stored_in[register.output.index()] = register.next;
        }
        let mut pending: Vec<usize> = named.iter_ones().collect();
        while let Some(net) = pending.pop() {
            for input in self.gates[net].inputs().chain([stored_in[net]]).map(Net::index) {
                if !named[input] && marks[net] & !marks[input] != 0 {
                    marks[input] |= marks[net];
                    pending.push(input);
                }
            }
        }
    }
}
