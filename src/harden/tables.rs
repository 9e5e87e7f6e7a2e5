//! Finds the targets of the jumps that a `switch` compiles to.
//!
//! The source shows each table: a label, and then data that names labels in the code. The machine code shows which jump
//! uses it: every definition that reaches the jump's register must be an entry loaded from that table. A jump that does
//! not fit stays a computed one, before which all registers are live. Each jump costs a few walks back through its function.

use hashbrown::{HashMap, HashSet};

use super::listing::{Id, Listing};
use super::source::BuiltSource;
use super::syntax::StatementKind;
use crate::cfg::{FlowGraph, reachable};
use crate::isa::text::{names, operands, split_name};
use crate::isa::{Constant, FLAGS, Flow, Registers, numbers};

const DATA: [&str; 7] = [".word", ".4byte", ".long", ".byte", ".2byte", ".short", ".hword"];
/// How many instructions may lie between the address of a table and the jump.
const LONGEST_CHAIN: usize = 8;

/// What a register holds, by the label of a table.
#[derive(Clone, Copy, PartialEq, Eq)]
enum TableValue<'a> {
    Address(&'a str),
    Entry(&'a str),
}

/// The statements of the source in order.
struct Statements<'a> {
    original: &'a BuiltSource,
    listing: &'a Listing,
    order: Vec<Id>,
    /// By name, the positions in `order`. Only a numeric label has several.
    labels: HashMap<&'a str, Vec<usize>>,
}

impl<'a> Statements<'a> {
    fn new(original: &'a BuiltSource) -> Self {
        let (listing, order) = (&original.listing, original.listing.leaves());
        let mut labels: HashMap<&str, Vec<usize>> = HashMap::new();
        for (position, statement) in order.iter().map(|&id| listing.statement(id)).enumerate() {
            if statement.kind == StatementKind::Label {
                labels.entry(&statement.code).or_default().push(position);
            }
        }
        Self { original, listing, order, labels }
    }

    fn code(&self, position: usize) -> &'a str {
        &self.listing.statement(self.order[position]).code
    }

    /// The position of the label that `name` means in the statement at `from`.
    fn label(&self, name: &str, from: usize) -> Option<usize> {
        if !name.starts_with(|first: char| first.is_ascii_digit()) {
            return self.labels.get(name).filter(|places| places.len() == 1).map(|places| places[0]);
        }
        let mut places = self.labels.get(&name[..name.len() - 1])?.iter().copied();
        match name.chars().last()? {
            'f' => places.find(|&place| place > from),
            'b' => places.rfind(|&place| place < from),
            _ => None,
        }
    }

    /// The data that follows a statement, each entry with its position.
    fn data_after(&self, position: usize) -> Vec<(&'a str, usize)> {
        let kind = |at: usize| &self.listing.statement(self.order[at]).kind;
        let is_data = |at: &usize| DATA.contains(&split_name(self.code(*at)).0);
        let is_padding = |at: &usize| *kind(*at) == StatementKind::Label || self.code(*at).contains("align");
        let data = (position + 1..self.order.len()).skip_while(is_padding).take_while(is_data);
        data.flat_map(|at| operands(split_name(self.code(at)).1).into_iter().map(move |it| (it, at)))
            .collect()
    }

    /// The address that an entry leads to: a label, alone or less a base, perhaps with the Thumb bit.
    fn case(&self, entry: &str, position: usize) -> Option<u32> {
        let (name, rest) = split_name(entry.trim_start_matches(['(', ' ']));
        let rest = rest.strip_prefix("+1").unwrap_or(rest).trim_start_matches([')', ' ']);
        let base = rest.strip_prefix('-').and_then(|rest| names(rest).next());
        (rest.is_empty() || base.is_some_and(|base| self.label(base, position).is_some())).then_some(())?;
        // A table of functions may be a variable that the program changes.
        if self.original.firmware.symbol(name).is_ok_and(|symbol| symbol.is_function) {
            return None;
        }
        let following = &self.order[self.label(name, position)?..];
        let mut code = following
            .iter()
            .take_while(|&&id| !DATA.contains(&split_name(&self.listing.statement(id).code).0));
        code.find_map(|id| self.original.extents.get(id)).map(|extent| extent.start)
    }

    /// The targets of the table that follows a statement, if that is one.
    fn table_after(&self, position: usize) -> Option<Vec<u32>> {
        let entries = self.data_after(position);
        let cases: Option<Vec<u32>> = entries.into_iter().map(|(entry, at)| self.case(entry, at)).collect();
        cases.filter(|cases| !cases.is_empty())
    }
}

struct TableFinder<'a> {
    statements: Statements<'a>,
    graph: &'a FlowGraph,
    tables: HashMap<&'a str, Vec<u32>>,
    /// By node: the position of its statement, and the nodes that may run just before it.
    positions: HashMap<usize, usize>,
    predecessors: Vec<Vec<usize>>,
    entries: HashSet<usize>,
}

impl<'a> TableFinder<'a> {
    /// The table that a node's statement names, itself or through a word in a literal pool.
    fn named_table(&self, node: usize) -> Option<&'a str> {
        let (statements, &position) = (&self.statements, self.positions.get(&node)?);
        let operand = split_name(statements.code(position)).1;
        let effect = &self.graph.nodes[node].effect;
        if effect.literal.is_none() || !effect.loads() || operand.contains('=') {
            return names(operand).find(|name| self.tables.contains_key(name));
        }
        let (pool, offset) = split_name(operands(operand).last()?);
        let offset: usize = if offset.is_empty() { 0 } else { offset.strip_prefix('+')?.parse().ok()? };
        let &(word, _) = statements.data_after(statements.label(pool, position)?).get(offset / 4)?;
        Some(word).filter(|word| self.tables.contains_key(word))
    }

    /// What `register` holds on every path to `node`.
    fn value(&self, node: usize, register: u8, chain: usize) -> Option<TableValue<'a>> {
        let defines = |at: usize| self.graph.writes(at) >> register & 1 == 1 && !self.is_jump(at);
        let before = |at: usize| self.predecessors[at].iter().copied();
        let visited = reachable(before(node), |at| before(at).filter(move |_| !defines(at)));
        let mut passed = visited.iter().copied().filter(|&at| !defines(at)).chain([node]);
        if passed.any(|at| self.entries.contains(&at) || self.predecessors[at].is_empty()) {
            return None;
        }
        let mut results = visited.iter().filter(|&&at| defines(at)).map(|&at| self.result(at, chain));
        let first = results.next()??;
        results.all(|other| other == Some(first)).then_some(first)
    }

    fn is_jump(&self, node: usize) -> bool {
        self.graph.nodes[node].effect.is_computed_jump()
    }

    /// What a node computes or loads, or where it jumps.
    fn result(&self, node: usize, chain: usize) -> Option<TableValue<'a>> {
        use TableValue::{Address, Entry};
        let effect = self.graph.nodes[node].effect;
        let is_plain = effect.flow == Flow::Next && !effect.is_conditional && !effect.stores();
        (chain < LONGEST_CHAIN && (is_plain || chain == 0)).then_some(())?;
        let loads = effect.loads() && effect.literal.is_none();
        if let Some(table) = self.named_table(node) {
            return Some(if loads { Entry(table) } else { Address(table) });
        }
        let sources: Registers = effect.reads & !FLAGS;
        let values: Vec<_> = numbers(sources).map(|register| self.value(node, register, chain + 1)).collect();
        let copies = chain == 0 || matches!(effect.constant, Some(Constant::Sum(_, 0)));
        match values[..] {
            [Some(Address(table))] | [Some(Address(table)), None] | [None, Some(Address(table))] => {
                Some(if loads { Entry(table) } else { Address(table) })
            }
            _ if loads => None,
            [Some(Entry(table))] if copies => Some(Entry(table)),
            // An entry that is relative to its table.
            [Some(Entry(a)), Some(Address(b))] | [Some(Address(a)), Some(Entry(b))] if a == b => {
                Some(Entry(a))
            }
            _ => None,
        }
    }

    fn cases(&self, jump: usize) -> Option<Vec<u32>> {
        let &position = self.positions.get(&jump)?;
        let text = self.statements.original.firmware.disassemble_alone(self.graph.nodes[jump].address)?.text;
        if text.starts_with("tbb [pc") || text.starts_with("tbh [pc") {
            return self.statements.table_after(position);
        }
        match self.result(jump, 0)? {
            TableValue::Entry(table) => Some(self.tables[table].clone()),
            TableValue::Address(_) => None,
        }
    }
}

/// By the address of each jump through a table, where it may lead. `graph` knows none of them yet.
pub(super) fn find_all(original: &BuiltSource, graph: &FlowGraph) -> HashMap<u32, Vec<u32>> {
    let statements = Statements::new(original);
    let mut positions = HashMap::new();
    for (position, id) in statements.order.iter().enumerate() {
        let extent = original.extents.get(id).cloned().unwrap_or_default();
        positions.extend(extent.step_by(2).filter_map(|address| Some((graph.node_at(address)?, position))));
    }
    let jumps: Vec<usize> =
        positions.keys().copied().filter(|&at| graph.nodes[at].effect.is_computed_jump()).collect();
    if jumps.is_empty() {
        return HashMap::new();
    }
    let unique = statements.labels.iter().filter(|(_, places)| places.len() == 1);
    let tables: HashMap<&str, Vec<u32>> =
        unique.filter_map(|(&name, places)| Some((name, statements.table_after(places[0])?))).collect();
    let mut predecessors = vec![Vec::new(); graph.nodes.len()];
    for (at, node) in graph.nodes.iter().enumerate() {
        node.successors().for_each(|next| predecessors[next].push(at));
    }
    // Until it is known which jump uses which table, each may lead to every case in its function.
    let function = |address| original.firmware.symbol_at(address).map(|symbol| symbol.address);
    for &jump in &jumps {
        let inline = statements.table_after(positions[&jump]).unwrap_or_default();
        let cases = tables.values().flatten().chain(&inline);
        let own = cases.filter(|&&case| function(case) == function(graph.nodes[jump].address));
        own.filter_map(|&case| graph.node_at(case)).for_each(|case| predecessors[case].push(jump));
    }
    // The graph takes each case for a function, since nothing that it knows leads there.
    let cases: HashSet<u32> = (0..graph.nodes.len())
        .filter(|&at| predecessors[at].iter().any(|it| jumps.contains(it)))
        .map(|at| graph.nodes[at].address)
        .collect();
    let is_called = |entry: usize| {
        graph.nodes.iter().filter_map(|node| node.callee).any(|callee| graph.functions[callee].entry == entry)
    };
    let entries = graph.functions.iter().map(|function| function.entry);
    let entries =
        entries.filter(|&entry| !cases.contains(&graph.nodes[entry].address) || is_called(entry)).collect();
    let finder = TableFinder { statements, graph, tables, positions, predecessors, entries };
    jumps.into_iter().filter_map(|jump| Some((graph.nodes[jump].address, finder.cases(jump)?))).collect()
}
