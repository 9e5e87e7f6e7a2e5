//! Walks backwards through the gates of the present cycle.

use std::collections::VecDeque;

use hashbrown::{HashMap, HashSet};

use crate::expr::Expr;
use crate::netlist::{Gate, Net, Netlist};
use crate::sim::{Settled, Simulator, Term};

pub(super) struct FanIn<'a> {
    pub netlist: &'a Netlist,
    pub sim: &'a mut Simulator,
}

/// The way of one bit to a meeting place.
pub(super) struct BitPath {
    pub expr: Expr,
    pub old: bool,
    /// From the meeting place back to the net that holds or computes the bit.
    pub nets: Vec<Net>,
}

/// Equal for symbolic values that differ by an inversion at most.
fn identity(value: Settled) -> Option<(bool, usize)> {
    match value.term() {
        Term::Literal => None,
        Term::Stored(expr) => Some((true, expr.sum_index())),
        Term::Gate(number) => Some((false, number)),
    }
}

impl FanIn<'_> {
    fn value(&self, net: Net, old: bool) -> Settled {
        let cell = self.sim.program.cell(net);
        if old { self.sim.previous(cell) } else { self.sim.value(cell) }
    }

    /// Without its inversion.
    pub fn expr(&mut self, net: Net, old: bool) -> Expr {
        self.sim.expr_of(self.value(net, old)).plain()
    }

    pub fn is_symbolic(&self, net: Net, old: bool) -> bool {
        !self.value(net, old).is_literal()
    }

    /// The expression of a net that only passes on the content of a register or an input.
    pub fn stored(&self, net: Net) -> Option<Expr> {
        if let Term::Stored(expr) = self.value(net, false).term() { Some(expr) } else { None }
    }

    fn is_glitching(&self, net: Net) -> bool {
        self.sim.is_glitching(self.sim.program.cell(net))
    }

    fn is_live(&self, net: Net) -> bool {
        self.is_symbolic(net, false) || self.is_symbolic(net, true) || self.is_glitching(net)
    }

    /// The input of a multiplexer that a literal select picks.
    fn chosen(&self, net: Net) -> Option<(Net, Net)> {
        let Gate::Mux { select, low, high } = self.netlist.gates[net.index()] else { return None };
        Some((select, if self.sim.literal(&[select])? == 1 { high } else { low }))
    }

    /// The inputs that anything labelled reaches, seen through inverters and the inner gates of a cell.
    pub fn inputs(&self, net: Net) -> Vec<Net> {
        let gates = &self.netlist.gates;
        let (mut inputs, mut seen) = (Vec::new(), HashSet::new());
        let mut queue: VecDeque<Net> = gates[net.index()].inputs().collect();
        while let Some(net) = queue.pop_front() {
            if !self.is_live(net) || !seen.insert(net) {
                continue;
            }
            match gates[net.index()] {
                Gate::Input | Gate::Register => inputs.push(net),
                Gate::Not(input) => queue.push_front(input),
                _ if self.netlist.probed[net.index()] => inputs.push(net),
                gate => queue.extend(gate.inputs()),
            }
        }
        inputs
    }

    /// Extends `nets` back through the gates that only pass the last one's value on.
    pub fn path(&mut self, mut nets: Vec<Net>, old: bool) -> BitPath {
        let mut net = nets[nets.len() - 1];
        let (expr, wanted) = (self.expr(net, old), identity(self.value(net, old)));
        loop {
            let chosen = self.chosen(net).map(|(_, input)| input);
            let mut inputs = chosen.into_iter().chain(self.netlist.gates[net.index()].inputs());
            match inputs.find(|&input| identity(self.value(input, old)) == wanted) {
                Some(input) => net = input,
                None => return BitPath { expr, old, nets },
            }
            nets.push(net);
        }
    }

    /// The shortest ways on which glitches bring each of `wanted` to `nets`.
    pub fn glitch_paths(&mut self, nets: &[Net], wanted: &[Expr]) -> Vec<BitPath> {
        let mut readers: HashMap<Net, Option<Net>> = nets.iter().map(|&net| (net, None)).collect();
        let mut queue: VecDeque<Net> = nets.iter().copied().collect();
        let mut paths: Vec<BitPath> = Vec::new();
        while let Some(net) = queue.pop_front().filter(|_| paths.len() < wanted.len()) {
            let gate = self.netlist.gates[net.index()];
            let is_stable = |net| self.sim.is_stable(self.sim.program.cell(net));
            if is_stable(net) || matches!(gate, Gate::Input | Gate::Register | Gate::Latch { .. }) {
                for old in [false, true] {
                    let expr = self.expr(net, old);
                    if wanted.contains(&expr) && paths.iter().all(|path| path.expr != expr) {
                        let mut way: Vec<Net> =
                            std::iter::successors(Some(net), |net| readers[net]).collect();
                        way.reverse();
                        paths.push(self.path(way, old));
                    }
                }
                if let Gate::Latch { open, data, .. } = gate
                    && self.sim.literal(&[open]) != Some(0)
                    && !readers.contains_key(&data)
                {
                    readers.insert(data, Some(net));
                    queue.push_back(data);
                }
                continue;
            }
            let held = self.chosen(net).filter(|&(select, _)| is_stable(select));
            for input in gate.inputs().filter(|&input| held.is_none_or(|(_, chosen)| input == chosen)) {
                if self.is_live(input) && !readers.contains_key(&input) {
                    readers.insert(input, Some(net));
                    queue.push_back(input);
                }
            }
        }
        paths
    }

    /// The symbolic nets whose settled values go into a register at the next edge.
    pub fn used(&self) -> HashSet<Net> {
        let mut used = HashSet::new();
        let mut stack: Vec<Net> = self.netlist.registers.iter().map(|register| register.next).collect();
        while let Some(net) = stack.pop() {
            if self.is_symbolic(net, false) && used.insert(net) {
                match self.chosen(net) {
                    Some((_, input)) => stack.push(input),
                    None => stack.extend(self.netlist.gates[net.index()].inputs()),
                }
            }
        }
        used
    }

    /// The probed gates that combine exactly these two stored values.
    pub fn gates_on(&self, [a, b]: [Expr; 2]) -> Vec<Net> {
        let combines = |&(net, gate): &(Net, &Gate)| match *gate {
            Gate::And(x, y) | Gate::Or(x, y) | Gate::Xor(x, y) => {
                let inputs = (self.stored(x), self.stored(y));
                (inputs == (Some(a), Some(b)) || inputs == (Some(b), Some(a)))
                    && self.netlist.probed[net.index()]
            }
            _ => false,
        };
        (0..).map(Net).zip(&self.netlist.gates).filter(combines).map(|(net, _)| net).collect()
    }
}
