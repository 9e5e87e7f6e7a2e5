//! Expressions as text, shortened where they are long.
//!
//! A part that is nested too deeply to show becomes `f_TAG(..)`, a function of the variables or labels that it lists. Its
//! tag comes from its values in the store's random runs, so one part has one tag throughout a report.

use super::{Atom, Expr, Node, Role, Store, Sum, noise};

/// Names every variable of the user's, and may name other expressions.
type Namer<'a> = &'a dyn Fn(Expr) -> Option<String>;

/// How many terms of a sum are shown at each level of nesting.
const TERMS: [usize; 3] = [8, 4, 2];
const LONGEST: usize = 160;
/// A sum of this many variables is never shortened.
const SHORT_SUM: usize = 2;
/// A part that is left out lists its variables if they are this few, and else its labels.
const LISTED_NAMES: usize = 4;
const SMALL_CONE: usize = 16;

impl Store {
    pub fn print(&self, expr: Expr, name: Namer) -> String {
        match (expr.as_literal(), expr.is_inverted()) {
            (Some(value), _) => u8::from(value).to_string(),
            (None, true) => format!("{} ^ 1", self.print_sum(self.sum(expr), name)),
            (None, false) => self.print_sum(self.sum(expr), name),
        }
    }

    /// With as much nesting as fits a line or two.
    pub fn print_sum(&self, sum: &Sum, name: Namer) -> String {
        let mut texts = (1..=TERMS.len()).rev().map(|levels| self.terms(sum, &TERMS[..levels], name));
        texts.find(|text| text.len() <= LONGEST).unwrap_or_else(|| self.terms(sum, &TERMS[1..2], name))
    }

    fn terms(&self, sum: &Sum, levels: &[usize], name: Namer) -> String {
        let (&shown, deeper) = levels.split_first().unwrap_or((&SHORT_SUM, &[]));
        // Variables say most to the user, so they go first.
        let (variables, others): (Vec<Atom>, Vec<Atom>) =
            sum.atoms().partition(|&atom| self.depth(atom) == 0);
        let atoms = variables.iter().chain(others.iter().rev());
        let mut terms: Vec<String> = atoms.take(shown).map(|&atom| self.term(atom, deeper, name)).collect();
        if sum.len() > shown {
            terms.push(format!("({} more)", sum.len() - shown));
        }
        terms.join(" ^ ")
    }

    /// An operand, with the brackets that it needs.
    fn factor(&self, operand: Expr, levels: &[usize], name: Namer) -> String {
        let sum = self.sum(operand);
        let is_short = sum.len() <= SHORT_SUM && sum.atoms().all(|atom| self.as_variable(atom).is_some());
        name(operand).unwrap_or_else(|| match sum.newest() {
            Some(atom) if is_short && sum.len() == 1 => self.term(atom, levels, name),
            _ if levels.is_empty() && !is_short => self.left_out(operand, name),
            _ => format!("({})", self.terms(sum, levels, name)),
        })
    }

    fn left_out(&self, operand: Expr, name: Namer) -> String {
        let sum = self.sum(operand);
        let variables = self.cone_within(sum, SMALL_CONE).and_then(|cone| {
            let variables = cone.atoms().filter(|&atom| self.as_variable(atom).is_some());
            let names: Vec<String> = variables.map(|atom| name(self.alone(atom))).collect::<Option<_>>()?;
            (names.len() <= LISTED_NAMES).then(|| names.join(", "))
        });
        let inputs = variables.unwrap_or_else(|| {
            let labels = self.labels_in(sum);
            let more = if labels.len() > LISTED_NAMES { ", .." } else { "" };
            labels[..labels.len().min(LISTED_NAMES)].join(", ") + more
        });
        // A long product is 0 in all runs, so the text goes into the tag too.
        let tag = inputs
            .bytes()
            .fold(noise(self.signature(operand.plain())), |tag, byte| noise(tag ^ u64::from(byte)));
        format!("f_{:04x}({inputs})", tag as u16)
    }

    fn term(&self, atom: Atom, levels: &[usize], name: Namer) -> String {
        let factor = |&operand: &Expr| self.factor(operand, levels, name);
        match self.node(atom) {
            Node::Variable(variable) => match (self.name_of(*variable), self.definition(atom)) {
                (None, _) => name(self.alone(atom)).unwrap_or_default(),
                (Some(_), Some(definition)) if !levels.is_empty() => factor(&definition),
                (Some(known), _) => {
                    let kind = if variable.role == Role::Mask { "masked" } else { "unmasked" };
                    format!("{kind}{}({})", known.serial, self.labels_in(&Sum::of(atom)).join(", "))
                }
            },
            Node::And([a, b]) => {
                name(self.alone(atom)).unwrap_or_else(|| format!("{} & {}", factor(a), factor(b)))
            }
            Node::Match { pattern, inputs } => {
                let (first, relation) = (factor(&inputs[0]), if *pattern == 0 { "!=" } else { "==" });
                format!("({{{first} and {} more}} {relation} {pattern:#x})", inputs.len() - 1)
            }
            Node::Output { .. } => self.left_out(self.alone(atom), name),
            Node::Table { table, inputs } => {
                let lowest = match name(inputs[0]) {
                    None if !levels.is_empty() => self.terms(self.sum(inputs[0]), levels, name),
                    _ => factor(&inputs[0]),
                };
                let (symbol, bit) = self.table_name(atom, *table);
                format!("{symbol}({lowest}, ..){bit}")
            }
        }
    }
}
