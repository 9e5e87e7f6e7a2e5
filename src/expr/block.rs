//! Arithmetic that is kept whole: one atom for each bit that is stored, and nothing for the gates before it.
//!
//! A block's output is an exact function of its inputs, like a table's, so every method may evaluate or open it. It only
//! gives up the normal form: two blocks with one function are different atoms. All outputs count as depending on all
//! inputs until a question is [flattened](super::flatten).

use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;

use super::{Edge, Expr, Formula, Node, Step, Store};

/// A formula on operands. Each output is 0 where all operands are, as every atom must be.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct GateBlock {
    hash: u64,
    /// Shared by all blocks with these gates, such as the multiplications by one constant.
    pub formula: Arc<Formula>,
    pub inputs: Box<[Expr]>,
}

impl Hash for GateBlock {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.hash);
    }
}

impl GateBlock {
    pub fn evaluate(&self, output: u32, operands: impl Iterator<Item = u64>) -> u64 {
        let operands: Vec<u64> = operands.collect();
        self.formula.outputs[output as usize].word(&self.formula.slots(|input| operands[input]))
    }

    /// The gates of one output.
    pub fn cone(&self, output: u32) -> Formula {
        self.formula.cone(&[self.formula.outputs[output as usize]])
    }
}

impl Store {
    /// The outputs of `formula`, as blocks that share no gate, or as sums where those are only XORs. No input may be literal or inverted.
    pub fn blocks(&mut self, formula: &Formula, inputs: &[Expr]) -> Vec<Expr> {
        let mut exprs = vec![Expr::ZERO; formula.outputs.len()];
        for group in formula.independent_outputs(Some) {
            let mut part = formula.cone(&group.iter().map(|&at| formula.outputs[at]).collect::<Vec<_>>());
            let inputs: Box<[Expr]> = part.renumber_inputs().into_iter().map(|at| inputs[at]).collect();
            let is_linear = part.steps.iter().all(|step| matches!(step, Step::Input(_) | Step::Xor(_)));
            let outputs = if is_linear { self.expand(&part, &inputs) } else { self.block(part, inputs) };
            group.into_iter().zip(outputs).for_each(|(at, output)| exprs[at] = output);
        }
        exprs
    }

    fn block(&mut self, mut formula: Formula, inputs: Box<[Expr]>) -> Vec<Expr> {
        self.count(super::Rule::Block, 1);
        let at_zero = formula.slots(|_| 0);
        let wanted = std::mem::take(&mut formula.outputs);
        let is_inverted = |edge: Edge| edge.word(&at_zero) != 0;
        // A sign that is extended must stay one atom.
        let mut position = |edge: Edge| {
            let known = formula.outputs.iter().position(|&known| known == edge);
            known.unwrap_or_else(|| (formula.outputs.len(), formula.outputs.push(edge)).0)
        };
        let positions: Vec<usize> =
            wanted.iter().map(|&edge| position(edge.inverted_if(is_inverted(edge)))).collect();
        let signatures = formula.evaluate(|input| self.signature(inputs[input]));
        let block = self.apply_formula(Arc::new(formula), inputs);
        let atoms: Vec<Expr> = (0..)
            .zip(signatures)
            .map(|(output, signature)| self.block_output(&block, output, signature))
            .collect();
        positions.into_iter().zip(wanted).map(|(at, edge)| atoms[at].inverted_if(is_inverted(edge))).collect()
    }

    pub(super) fn apply_formula(&mut self, formula: Arc<Formula>, inputs: Box<[Expr]>) -> Arc<GateBlock> {
        let formula = self.formulas.get_or_insert(formula).clone();
        let hash = self.hasher.hash_one((formula.steps.len(), &formula.outputs, &inputs));
        self.weight += inputs.len() as u64 / 2;
        Arc::new(GateBlock { hash, formula, inputs })
    }

    /// An output of `block`, which may be another store's, on other operands.
    pub(super) fn reapply_block(&mut self, block: &GateBlock, output: u32, operands: &[Expr]) -> Expr {
        if operands.iter().any(|operand| operand.is_literal() || operand.is_inverted()) {
            return self.expand(&block.cone(output), operands)[0];
        }
        // Its outputs mostly come one after another, and should share their copy.
        let newest =
            self.atom_count().checked_sub(1).and_then(|atom| self.block_of(super::Atom(atom as u32)));
        let known =
            newest.filter(|known| known.formula == block.formula && *known.inputs == *operands).cloned();
        let block = known.unwrap_or_else(|| self.apply_formula(block.formula.clone(), operands.into()));
        self.atom(Node::Output { block, output })
    }

    /// Whether a block is in the sum, or inside its atoms.
    pub fn has_block(&self, expr: Expr) -> bool {
        self.sum(expr).meets(&self.block_holders)
    }

    /// The block that an atom is an output of.
    pub fn block_of(&self, atom: super::Atom) -> Option<&Arc<GateBlock>> {
        if let Node::Output { block, .. } = self.node(atom) { Some(block) } else { None }
    }
}
