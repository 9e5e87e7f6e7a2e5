//! Expressions as text, shortened where they are long.

use super::{Atom, Expr, Node, Role, Store, Sum};

/// Names every variable of the user's, and may name other expressions.
type Namer<'a> = &'a dyn Fn(Expr) -> Option<String>;

/// How many terms of a sum are shown at each level of nesting.
const TERMS: [usize; 3] = [8, 4, 2];
const LONGEST: usize = 160;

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
        let Some((&shown, deeper)) = levels.split_first() else {
            return "..".into();
        };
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

    fn term(&self, atom: Atom, levels: &[usize], name: Namer) -> String {
        let factor = |&operand: &Expr| {
            name(operand).unwrap_or_else(|| format!("({})", self.terms(self.sum(operand), levels, name)))
        };
        match self.node(atom) {
            Node::Variable(variable) => match (self.name_of(*variable), self.definition(atom)) {
                (None, _) => name(self.alone(atom)).unwrap_or_default(),
                (Some(_), Some(definition)) if !levels.is_empty() => factor(&definition),
                (Some(known), _) => {
                    let kind = if variable.role == Role::Mask { "masked" } else { "unmasked" };
                    format!("{kind}{}({})", known.serial, self.labels_in(&Sum::of(atom)).join(", "))
                }
            },
            Node::And([a, b]) => format!("{} & {}", factor(a), factor(b)),
            Node::Match { pattern, inputs } => {
                let (first, relation) = (factor(&inputs[0]), if *pattern == 0 { "!=" } else { "==" });
                format!("({{{first} and {} more}} {relation} {pattern:#x})", inputs.len() - 1)
            }
            Node::Table { table, inputs } => {
                let index = match self.terms(self.sum(inputs[0]), levels, name) {
                    _ if levels.is_empty() => "..".to_owned(),
                    lowest => format!("{lowest}, .."),
                };
                match self.table_name(*table) {
                    Some((symbol, bit)) => format!("{symbol}({index})[{bit}]"),
                    None => format!("table{table}({index})"),
                }
            }
        }
    }
}
