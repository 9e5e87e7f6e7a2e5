//! Picks, among a net's many names, the one that its designer would recognise.

use hashbrown::HashMap;

use super::gate::{Gate, Net};
use super::graph::{Location, Netlist};
use super::names::{CellName, Index, NameEntry, NameRole, RtlLine};

/// How Yosys and other tools name what the designer did not: `_123_`, `n123`, `N45`, `f$func$a.v:3$1.x`.
pub(super) fn is_made_up(name: &str) -> bool {
    let last = name.rsplit('.').next().unwrap_or(name);
    let number = last.strip_prefix(['n', 'N']).or_else(|| last.strip_prefix('_')?.strip_suffix('_'));
    number.is_some_and(|number| number.trim_start_matches('_').parse::<u64>().is_ok())
        || name.contains("$func$")
}

impl Index {
    fn new(netlist: &Netlist) -> Index {
        let names = &netlist.names;
        let mut mentions = Vec::new();
        for (entry, name) in
            names.entries.iter().enumerate().filter(|(_, name)| name.role != NameRole::Hidden)
        {
            let nets = names.nets(name).iter().zip(0..).filter(|(net, _)| !net.is_literal());
            mentions.extend(nets.map(|(&net, position)| (net, entry as u32, position)));
        }
        mentions.sort_unstable();

        let mut stored_in: Vec<Net> = vec![Net::ZERO; netlist.gates.len()];
        for register in &netlist.registers {
            stored_in[register.output.index()] = register.next;
        }
        let mut nearest = vec![Net::ZERO; netlist.gates.len()];
        let mut queue: Vec<Net> = mentions.iter().map(|mention| mention.0).collect();
        queue.dedup();
        for &net in &queue {
            nearest[net.index()] = net;
        }
        let mut done = 0;
        while let Some(&net) = queue.get(done) {
            done += 1;
            for input in netlist.gates[net.index()].inputs().chain([stored_in[net.index()]]) {
                if !input.is_literal() && nearest[input.index()].is_literal() {
                    nearest[input.index()] = nearest[net.index()];
                    queue.push(input);
                }
            }
        }
        Index { mentions, nearest }
    }
}

impl Netlist {
    pub fn locate(&self, net: Net) -> Location {
        if net.is_literal() {
            return Location { name: format!("1'b{}", net.0), source: None };
        }
        self.locate_nets(&[net], self.names.cell(self.names.origins[net.index()]))
    }

    pub fn locate_word(&self, word: usize) -> Location {
        self.locate_nets(&self.words[word], self.names.cell(self.word_cells[word]))
    }

    /// The names that hold `net`, and where in them.
    pub(super) fn mentions(&self, net: Net) -> impl Iterator<Item = (&NameEntry, usize)> {
        let (net, mentions) = (self.names.visible(net), &self.index().mentions);
        let from_first = &mentions[mentions.partition_point(|mention| mention.0 < net)..];
        let own = from_first.iter().take_while(move |mention| mention.0 == net);
        own.map(|&(_, entry, position)| (&self.names.entries[entry as usize], position as usize))
    }

    fn index(&self) -> &Index {
        self.names.index.get_or_init(|| Index::new(self))
    }

    fn locate_nets(&self, nets: &[Net], cell: Option<&CellName>) -> Location {
        let names = &self.names;
        let cell_source = cell.and_then(|cell| names.source(cell.position));
        if let Some((name, declared)) = self.best_name(nets) {
            let origin = || names.source(names.cell(names.origins[nets[0].index()])?.position);
            return Location { name, source: cell_source.or_else(origin).or_else(|| names.source(declared)) };
        }
        let Some(cell) = cell else {
            if nets.len() == 1 {
                return Location { name: format!("net {}", nets[0].0), source: None };
            }
            let first = self.locate(nets[0]);
            return Location { name: format!("{}-bit word with {}", nets.len(), first.name), ..first };
        };
        let fed: Vec<Net> = nets.iter().map(|net| self.index().nearest[net.index()]).collect();
        let fed = self.best_name(&fed).or_else(|| fed.iter().find_map(|&net| self.best_name(&[net])));
        let (kind, own_name) = (names.text(cell.kind), names.text(cell.name));
        let name = match (&fed, own_name.strip_suffix('.')) {
            (_, None) if !own_name.is_empty() && cell.one_bit => format!("{own_name} ({kind})"),
            (Some((fed, _)), _) => format!("{kind} before {fed}"),
            (None, Some(scope)) => format!("{kind} in {scope}"),
            (None, None) => format!("{kind} {own_name}").trim_end().to_owned(),
        };
        Location { name, source: cell_source.or_else(|| names.source(fed?.1)) }
    }

    /// The part of the best name that holds all of `nets`, and where that name is declared.
    fn best_name(&self, nets: &[Net]) -> Option<(String, RtlLine)> {
        // For each name of the first net: how many of the nets it holds, and its highest and lowest position.
        let key = |name: &NameEntry| std::ptr::from_ref(name);
        let mut held: HashMap<_, _> =
            self.mentions(nets[0]).map(|(name, at)| (key(name), (1, at, at))).collect();
        for (seen, &net) in nets.iter().enumerate().skip(1) {
            for (name, at) in self.mentions(net) {
                if let Some(span) = held.get_mut(&key(name)).filter(|span| span.0 == seen) {
                    *span = (seen + 1, span.1.max(at), span.2.min(at));
                }
            }
        }
        let complete =
            self.mentions(nets[0]).map(|(name, _)| name).filter(|name| held[&key(name)].0 == nets.len());
        let name = complete.min_by_key(|name| self.rank(name, nets[0]))?;
        let (_, high, low) = held[&key(name)];
        Some((self.names.part_text(name, high, low), name.position))
    }

    /// Lower is better. Yosys keeps no owner among the names of a net, but the name that a cell drives is
    /// mostly the one declared last before it in the same file.
    fn rank(&self, name: &NameEntry, net: Net) -> impl Ord {
        let text = self.names.text(name.text);
        let cell = self.names.cell(self.names.origins[net.index()]);
        let is_register = cell.is_some_and(|cell| self.names.text(cell.kind).to_lowercase().contains("ff"))
            || self.gates[net.index()] == Gate::Register;
        let is_own_port = name.role == NameRole::Input || (name.role == NameRole::Output && !is_register);
        let same_file =
            cell.map(|cell| cell.position).filter(|at| at.line > 0 && at.file == name.position.file);
        let lines_above = same_file.and_then(|at| at.line.checked_sub(name.position.line));
        let is_bundle = self.names.nets(name).len() > 64;
        let is_passed_on =
            ["_i", "_o"].iter().any(|suffix| text.ends_with(suffix)) || text.contains("unused");
        (
            (name.role == NameRole::Glue, is_made_up(text), !is_own_port || (is_bundle && cell.is_some())),
            (lines_above.is_none(), is_passed_on, is_bundle, lines_above),
            (text.matches('.').count(), text.len()),
        )
    }
}
