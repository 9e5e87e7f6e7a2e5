//! Parses a comparison of sums over labelled fields, such as `size == length(text) + 1`.

use std::cmp::Ordering;

use super::model::{Label, LabelRole};
use super::number::integer;
use super::rule::{Measure, Relation, Summand};
use crate::base::error::{Result, bail, suggestion};

/// Longer spellings come first.
const COMPARISONS: [(&str, &[Ordering]); 6] = [
    ("==", &[Ordering::Equal]),
    ("!=", &[Ordering::Less, Ordering::Greater]),
    ("<=", &[Ordering::Less, Ordering::Equal]),
    (">=", &[Ordering::Greater, Ordering::Equal]),
    ("<", &[Ordering::Less]),
    (">", &[Ordering::Greater]),
];

struct RelationParser<'a> {
    rest: &'a str,
    labels: &'a [Label],
}

fn is_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

impl<'a> RelationParser<'a> {
    fn take(&mut self, token: &str) -> bool {
        self.rest.strip_prefix(token).map(|rest| self.rest = rest.trim_start()).is_some()
    }

    fn expect(&mut self, token: &str) -> Result<()> {
        if !self.take(token) {
            bail!("expected `{token}` before `{}`", self.rest);
        }
        Ok(())
    }

    fn word(&self) -> &'a str {
        &self.rest[..self.rest.find(|character| !is_word(character)).unwrap_or(self.rest.len())]
    }

    /// A label's name may be a place, such as `state+4[7:0]`, so the longest one that fits is taken.
    fn label(&self) -> Option<&'a str> {
        let fits = |name: &&str| self.rest.strip_prefix(*name).is_some_and(|rest| !rest.starts_with(is_word));
        self.labels.iter().map(|label| label.name.as_str()).filter(fits).max_by_key(|name| name.len())
    }

    fn field(&mut self) -> Result<String> {
        let name = self.label().unwrap_or(self.word());
        if name.is_empty() {
            bail!("expected a label or a number before `{}`", self.rest);
        }
        self.take(name);
        variable(name, self.labels)
    }

    fn number(&mut self) -> Result<Option<u64>> {
        let word = self.word();
        let Some(number) = integer(word).filter(|_| self.label().is_none()) else { return Ok(None) };
        let Ok(number) = u64::try_from(number) else { bail!("{word} has more than 64 bits") };
        self.take(word);
        Ok(Some(number))
    }

    fn summand(&mut self, factor: i128) -> Result<Summand> {
        if self.take("length(") {
            let field = self.field()?;
            self.expect(")")?;
            return Ok(Summand { factor, field, measure: Measure::Length });
        }
        let field = self.field()?;
        if !self.take("[") {
            return Ok(Summand { factor, field, measure: Measure::Value });
        }
        let Some(index) = self.number()? else { bail!("expected the number of a byte after `{field}[`") };
        self.expect("]")?;
        Ok(Summand { factor, field, measure: Measure::Byte(index as usize) })
    }

    fn add_side(&mut self, relation: &mut Relation, side: i128) -> Result<()> {
        let mut sign = if self.take("-") { -side } else { side };
        loop {
            match self.number()? {
                Some(factor) if self.take("*") => {
                    let Ok(factor) = u32::try_from(factor) else { bail!("{factor} is too large a factor") };
                    relation.summands.push(self.summand(sign * i128::from(factor))?);
                }
                Some(number) => relation.constant += sign * i128::from(number),
                None => relation.summands.push(self.summand(sign)?),
            }
            match [("+", side), ("-", -side)].into_iter().find(|(token, _)| self.take(token)) {
                Some((_, next)) => sign = next,
                None => return Ok(()),
            }
        }
    }
}

impl Relation {
    pub(super) fn parse(text: &str, labels: &[Label]) -> Result<Self> {
        let mut parser = RelationParser { rest: text.trim(), labels };
        let mut relation = Self { summands: Vec::new(), constant: 0, allowed: &[] };
        parser.add_side(&mut relation, 1)?;
        let Some((_, allowed)) = COMPARISONS.into_iter().find(|(token, _)| parser.take(token)) else {
            bail!("expected one of ==, !=, <, <=, > and >= in `{text}`")
        };
        parser.add_side(&mut relation, -1)?;
        if !parser.rest.is_empty() {
            bail!("unexpected `{}`; give several comparisons as a list", parser.rest);
        }
        relation.summands.retain(|summand| summand.factor != 0);
        if relation.summands.is_empty() {
            bail!("`{text}` depends on no label");
        }
        Ok(Self { allowed, ..relation })
    }
}

/// The name of a label that can be constrained.
pub(super) fn variable(name: &str, labels: &[Label]) -> Result<String> {
    match labels.iter().find(|label| label.name == name) {
        None => {
            let names = labels.iter().map(|label| label.name.as_str());
            bail!("no secret, public or mask is named `{name}`{}", suggestion(name, names))
        }
        Some(label) if label.role == LabelRole::Fixed => bail!("`{name}` is fixed, so it has only one value"),
        Some(label) if label.fresh => bail!("`{name}` is fresh, and a fresh label cannot be constrained"),
        Some(_) => Ok(name.to_owned()),
    }
}
