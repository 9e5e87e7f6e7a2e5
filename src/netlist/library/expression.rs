//! Boolean expressions, and Liberty's syntax for them.
//!
//! Every library's functions are kept in this form, and [`Expression::build`] is
//! their only evaluator. It builds them gate for gate as they are written.

use crate::base::error::{Result, bail};
use crate::netlist::circuit::{Circuit, WireId};
use crate::netlist::gate::{Gate, Net};

#[derive(Clone, PartialEq)]
pub(super) enum Expression {
    Constant(bool),
    Name(String),
    Not(Box<Expression>),
    /// A gate over two or more operands.
    Chain(Operator, Vec<Expression>),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Operator {
    And,
    Or,
    Xor,
}

pub(super) const MAX_NESTING: usize = 64;

impl Expression {
    pub fn parse(text: &str) -> Result<Expression> {
        let mut parser = ExpressionParser { rest: text, nesting: 0 };
        let expression = parser.chain(0)?;
        match parser.peek() {
            None => Ok(expression),
            Some(letter) => bail!("unexpected `{letter}`"),
        }
    }

    pub fn name(name: &str) -> Expression {
        Expression::Name(name.to_owned())
    }

    /// `operator` over any number of operands.
    pub fn chain(operator: Operator, mut operands: Vec<Expression>) -> Expression {
        match operands.len() {
            0 => Expression::Constant(operator == Operator::And),
            1 => operands.remove(0),
            _ => Expression::Chain(operator, operands),
        }
    }

    pub fn constant(&self) -> Option<bool> {
        if let Expression::Constant(value) = self { Some(*value) } else { None }
    }

    /// Each use of a name, and whether it lies behind an odd number of inverters.
    pub fn uses(&self) -> Vec<(&str, bool)> {
        match self {
            Expression::Constant(_) => Vec::new(),
            Expression::Name(name) => vec![(name, false)],
            Expression::Not(inner) => {
                inner.uses().into_iter().map(|(name, inverted)| (name, !inverted)).collect()
            }
            Expression::Chain(_, operands) => operands.iter().flat_map(Expression::uses).collect(),
        }
    }

    pub fn inverted_if(self, invert: bool) -> Expression {
        if invert { Expression::Not(Box::new(self)) } else { self }
    }

    /// Calls `visit` on each name, which it may change.
    pub fn for_each_name(&mut self, visit: &mut impl FnMut(&mut String)) {
        match self {
            Expression::Constant(_) => {}
            Expression::Name(name) => visit(name),
            Expression::Not(inner) => inner.for_each_name(visit),
            Expression::Chain(_, operands) => {
                operands.iter_mut().for_each(|operand| operand.for_each_name(visit))
            }
        }
    }

    pub fn build(&self, circuit: &mut Circuit, wire_of: &impl Fn(&mut Circuit, &str) -> WireId) -> WireId {
        match self {
            Expression::Constant(value) => Net::literal(*value),
            Expression::Name(name) => wire_of(circuit, name),
            Expression::Not(inner) => {
                let inner = inner.build(circuit, wire_of);
                circuit.not(inner)
            }
            Expression::Chain(operator, operands) => {
                let gate = match operator {
                    Operator::And => Gate::And,
                    Operator::Or => Gate::Or,
                    Operator::Xor => Gate::Xor,
                };
                let operands: Vec<WireId> =
                    operands.iter().map(|operand| operand.build(circuit, wire_of)).collect();
                circuit.reduce(&operands, gate, Net::ZERO)
            }
        }
    }
}

struct ExpressionParser<'a> {
    rest: &'a str,
    nesting: usize,
}

fn is_in_name(letter: char) -> bool {
    letter.is_alphanumeric() || "_[].$".contains(letter)
}

impl ExpressionParser<'_> {
    fn peek(&mut self) -> Option<char> {
        self.rest = self.rest.trim_start_matches(|letter: char| letter.is_whitespace() || letter == '\\');
        self.rest.chars().next()
    }

    fn accept(&mut self, marks: &str) -> bool {
        let found = self.peek().is_some_and(|letter| marks.contains(letter));
        self.rest = &self.rest[usize::from(found)..];
        found
    }

    /// OR binds loosest, then AND, which a mere space also means, then XOR.
    fn chain(&mut self, level: usize) -> Result<Expression> {
        let (marks, operator) = match level {
            0 => ("|+", Operator::Or),
            1 => ("&*", Operator::And),
            2 => ("^", Operator::Xor),
            _ => return self.operand(),
        };
        let starts_operand = |letter: char| is_in_name(letter) || "!(\"".contains(letter);
        let mut operands = vec![self.chain(level + 1)?];
        while self.accept(marks) || (level == 1 && self.peek().is_some_and(starts_operand)) {
            operands.push(self.chain(level + 1)?);
        }
        Ok(Expression::chain(operator, operands))
    }

    fn operand(&mut self) -> Result<Expression> {
        let mut inverted = false;
        while self.accept("!") {
            inverted = !inverted;
        }
        let operand = if self.accept("(") {
            self.nesting += 1;
            if self.nesting > MAX_NESTING {
                bail!("it is nested more than {MAX_NESTING} deep");
            }
            let inner = self.chain(0)?;
            self.nesting -= 1;
            if !self.accept(")") {
                bail!("a `)` is missing");
            }
            inner
        } else if self.accept("\"") {
            // A name that starts with a digit stands in escaped quotes.
            let Some((name, rest)) = self.rest.split_once('"') else { bail!("a `\"` is missing") };
            self.rest = rest;
            Expression::name(name.trim_end_matches('\\'))
        } else {
            let (name, rest) =
                self.rest.split_at(self.rest.find(|letter| !is_in_name(letter)).unwrap_or(self.rest.len()));
            self.rest = rest;
            match name {
                "" => bail!("an operand is missing"),
                "0" | "1" => Expression::Constant(name == "1"),
                _ => Expression::name(name),
            }
        };
        while self.accept("'") {
            inverted = !inverted;
        }
        Ok(operand.inverted_if(inverted))
    }
}
