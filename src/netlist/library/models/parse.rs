//! Parses the modules and primitives of cell models.

use hashbrown::HashMap;
use yosys_netlist_json::PortDirection;

use super::cursor::TokenCursor;
use super::preprocess::ModelToken;
use super::primitive::{self, PrimitiveFunction};
use crate::base::error::{Result, bail};
use crate::netlist::library::expression::{Expression, MAX_NESTING, Operator};
use crate::yosys::identifier;

pub(super) type Definitions = HashMap<String, ModelDefinition>;

pub(super) struct ModelDefinition {
    /// `file:line`.
    pub place: String,
    pub is_primitive: bool,
    /// Whether it has a `specify` block.
    pub has_timing: bool,
    /// Whether a timing check drives a net, as `$setuphold` can.
    pub has_delayed_nets: bool,
    pub body: Result<ModelBody>,
}

#[derive(Default)]
pub(super) struct ModelBody {
    /// In the order of the header.
    pub ports: Vec<String>,
    pub directions: HashMap<String, PortDirection>,
    /// Each with the net that it drives. One that cannot be read matters only if an output depends on it.
    pub drivers: Vec<(String, Result<NetDriver>)>,
    pub instances: Vec<ModelInstance>,
    pub table: Option<PrimitiveFunction>,
}

#[derive(Clone, PartialEq)]
pub(super) struct NetDriver {
    pub value: Expression,
    /// Where this is 1, it drives nothing.
    pub released: Option<Expression>,
}

pub(super) struct ModelInstance {
    pub kind: String,
    /// Each with the port's name, unless it goes by position. `None` is an open one.
    pub connections: Vec<(Option<String>, Option<Expression>)>,
}

impl From<Expression> for NetDriver {
    fn from(value: Expression) -> Self {
        NetDriver { value, released: None }
    }
}

/// Adds the definitions in `tokens`, and returns their number. Of two with one name, the first counts.
pub(super) fn definitions(mut tokens: &[ModelToken], found: &mut Definitions) -> Result<usize> {
    let mut count = 0;
    while let Some(first) = tokens.split_off_first() {
        let end = match &*first.text {
            "module" | "macromodule" => "endmodule",
            "primitive" => "endprimitive",
            _ => continue,
        };
        let place = format!("{}:{}", first.file.display(), first.line);
        let Some(length) = tokens.iter().position(|token| &*token.text == end) else {
            bail!("{place}: this `{}` has no `{end}`", first.text)
        };
        let mut cursor = TokenCursor(&tokens[..length]);
        tokens = &tokens[length..];
        let Ok(name) = cursor.name() else { continue };
        let (is_primitive, delayed) = (&*first.text == "primitive", delayed_nets(cursor));
        let has_timing = cursor.0.iter().any(|token| &*token.text == "specify");
        let has_delayed_nets = !delayed.is_empty();
        let body = ModelBody { drivers: delayed, ..ModelBody::default() }.parse(cursor, is_primitive);
        let definition = ModelDefinition { place, is_primitive, has_timing, has_delayed_nets, body };
        found.entry(name.to_owned()).or_insert(definition);
        count += 1;
    }
    Ok(count)
}

/// The last two arguments of `$setuphold` and `$recrem` are delayed copies of the first two.
fn delayed_nets(mut cursor: TokenCursor) -> Vec<(String, Result<NetDriver>)> {
    let mut drivers = Vec::new();
    while !cursor.0.is_empty() {
        let is_check = ["$setuphold", "$recrem"].contains(&cursor.take());
        let Some(Ok(arguments)) = is_check.then(|| cursor.brackets().map(TokenCursor::list)) else {
            continue;
        };
        for (mut event, mut copy) in arguments.iter().copied().zip(arguments.iter().copied().skip(7)) {
            if ["posedge", "negedge", "edge"].into_iter().any(|edge| event.accept(edge)) && event.accept("[")
            {
                event.until("]");
            }
            if let Ok(copy) = copy.name() {
                drivers.push((copy.to_owned(), event.name().map(|net| Expression::name(net).into())));
            }
        }
    }
    drivers
}

fn direction(keyword: &str) -> Option<PortDirection> {
    match keyword {
        "input" => Some(PortDirection::Input),
        "output" => Some(PortDirection::Output),
        "inout" => Some(PortDirection::InOut),
        _ => None,
    }
}

fn is_net_type(keyword: &str) -> bool {
    ["wire", "reg", "logic", "tri", "tri0", "tri1", "supply0", "supply1"].contains(&keyword)
}

impl ModelBody {
    fn parse(mut self, mut cursor: TokenCursor, is_primitive: bool) -> Result<Self> {
        let mut header = cursor.until(";");
        header.skip_delay();
        if !header.0.is_empty() {
            self.ports = self.declare(header.brackets()?)?;
        }
        let mut table = None;
        while !cursor.0.is_empty() {
            cursor.skip_attributes();
            match cursor.peek() {
                "specify" => drop(cursor.until("endspecify")),
                ";" | "parameter" | "localparam" | "specparam" => drop(cursor.until(";")),
                "table" if is_primitive => {
                    cursor.take();
                    table = Some(cursor.until("endtable"));
                }
                "initial" if is_primitive => {
                    cursor.take();
                    self.assign(cursor.until(";"))?;
                }
                "assign" => {
                    cursor.take();
                    cursor.skip_delay();
                    cursor
                        .until(";")
                        .list()
                        .into_iter()
                        .try_for_each(|assignment| self.assign(assignment))?;
                }
                word if direction(word).is_some() || is_net_type(word) => {
                    drop(self.declare(cursor.until(";"))?)
                }
                "always" | "always_ff" | "always_comb" | "always_latch" | "initial" | "generate"
                | "function" => {
                    return Err(cursor.unexpected());
                }
                _ => self.instantiate(cursor.until(";"))?,
            }
        }
        if let Some(port) = self.ports.iter().find(|port| !self.directions.contains_key(*port)) {
            bail!("its port `{port}` has no direction");
        }
        if is_primitive {
            let ports: Vec<&str> = self.ports.iter().map(String::as_str).collect();
            let (Some(table), [output, inputs @ ..]) = (table, &ports[..]) else {
                bail!("it has no table or no port")
            };
            let mut function = primitive::function(output, inputs, table)?;
            // A primitive's only assignment is its initial value.
            if let (PrimitiveFunction::Storage(storage), Some((_, Ok(start)))) =
                (&mut function, self.drivers.pop())
            {
                storage.start = start.value.constant();
            }
            self.table = Some(function);
        }
        Ok(self)
    }

    /// Reads a list of ports or a declaration, and returns its names.
    fn declare(&mut self, list: TokenCursor) -> Result<Vec<String>> {
        let (mut names, mut current, mut supply) = (Vec::new(), None, None);
        for mut item in list.list() {
            item.skip_attributes();
            if let Some(found) = direction(item.peek()) {
                (current, supply) = (Some(found), None);
                item.take();
            }
            if is_net_type(item.peek()) {
                supply = item.take().strip_prefix("supply").map(|level| level == "1");
                item.skip_delay();
            }
            let (whole, name) = (item, item.name()?.to_owned());
            if item.peek() == "=" {
                self.assign(whole)?
            } else {
                item.end()?
            }
            self.directions.extend(current.map(|direction| (name.clone(), direction)));
            self.drivers.extend(supply.map(|level| (name.clone(), Ok(Expression::Constant(level).into()))));
            names.push(name);
        }
        Ok(names)
    }

    fn assign(&mut self, mut cursor: TokenCursor) -> Result<()> {
        let net = cursor.name()?.to_owned();
        if !cursor.accept("=") {
            return Err(cursor.unexpected());
        }
        self.drivers.push((net, driver(cursor)));
        Ok(())
    }

    fn instantiate(&mut self, mut cursor: TokenCursor) -> Result<()> {
        let kind = cursor.name()?;
        let mut ahead = cursor;
        let is_strength =
            |word: &str| ["supply", "strong", "pull", "weak"].contains(&word.trim_end_matches(['0', '1']));
        if ahead.brackets().is_ok_and(|inside| is_strength(inside.peek())) && !ahead.0.is_empty() {
            cursor = ahead;
        }
        cursor.skip_delay();
        for mut instance in cursor.list() {
            if instance.peek() != "(" {
                instance.name()?;
            }
            let connections =
                instance.brackets()?.list().into_iter().map(connection).collect::<Result<Vec<_>>>()?;
            instance.end()?;
            let terminals: Option<Vec<Expression>> = connections.iter().map(|(_, net)| net.clone()).collect();
            let Some((outputs, driver)) = terminals.as_deref().and_then(|terminals| gate(kind, terminals))
            else {
                self.instances.push(ModelInstance { kind: kind.to_owned(), connections });
                continue;
            };
            for output in outputs {
                let Expression::Name(net) = output else { bail!("the output of a `{kind}` is no net") };
                self.drivers.push((net.clone(), Ok(driver.clone())));
            }
        }
        Ok(())
    }
}

fn connection(mut cursor: TokenCursor) -> Result<(Option<String>, Option<Expression>)> {
    let mut port = None;
    if cursor.accept(".") {
        port = Some(cursor.name()?.to_owned());
        cursor = cursor.brackets()?;
    }
    Ok((port, (!cursor.0.is_empty()).then(|| expression(cursor, 0)).transpose()?))
}

/// The outputs of a built-in gate, and what drives them.
fn gate<'a>(kind: &str, terminals: &'a [Expression]) -> Option<(&'a [Expression], NetDriver)> {
    let inverts = kind.starts_with('n') || kind == "xnor";
    let chain = |operator| Expression::chain(operator, terminals[1..].to_vec()).inverted_if(inverts).into();
    let driver = match (kind, terminals) {
        ("buf" | "not", [outputs @ .., input]) => {
            return Some((outputs, input.clone().inverted_if(inverts).into()));
        }
        ("and" | "nand", [_, _, ..]) => chain(Operator::And),
        ("or" | "nor", [_, _, ..]) => chain(Operator::Or),
        ("xor" | "xnor", [_, _, ..]) => chain(Operator::Xor),
        ("pullup" | "pulldown", [_]) => Expression::Constant(kind == "pullup").into(),
        ("bufif0" | "bufif1" | "notif0" | "notif1", [_, input, control]) => NetDriver {
            value: input.clone().inverted_if(inverts),
            released: Some(control.clone().inverted_if(kind.ends_with('1'))),
        },
        _ => return None,
    };
    Some((&terminals[..1], driver))
}

/// The right side of an assignment, which may be a choice between a value and `z`.
fn driver(cursor: TokenCursor) -> Result<NetDriver> {
    let mut rest = cursor;
    let (select, high) = (rest.until("?"), rest.until(":"));
    let is_z = |arm: TokenCursor| arm.0.len() == 1 && arm.peek().eq_ignore_ascii_case("1'bz");
    if !is_z(high) && !is_z(rest) {
        return expression(cursor, 0).map(NetDriver::from);
    }
    let value = expression(if is_z(high) { rest } else { high }, 0)?;
    Ok(NetDriver { value, released: Some(expression(select, 0)?.inverted_if(!is_z(high))) })
}

/// All of `cursor`, as an expression over one-bit nets.
fn expression(mut cursor: TokenCursor, nesting: usize) -> Result<Expression> {
    if nesting > MAX_NESTING {
        bail!("an expression is nested more than {MAX_NESTING} deep");
    }
    let value = chain(&mut cursor, 0, nesting)?;
    if !cursor.accept("?") {
        return cursor.end().map(|()| value);
    }
    // A choice in the first arm needs brackets.
    let (high, low) = (expression(cursor.until(":"), nesting + 1)?, expression(cursor, nesting + 1)?);
    // The condition appears twice, so nesting it would double the size at each level.
    if value.uses().len() > MAX_NESTING {
        bail!("the condition of a `?` is too long");
    }
    let arms = [(value.clone(), high), (value.inverted_if(true), low)];
    let arms = arms.map(|(select, arm)| Expression::Chain(Operator::And, vec![select, arm]));
    Ok(Expression::Chain(Operator::Or, arms.into()))
}

/// Binary operators, from the loosest to the tightest.
fn chain(cursor: &mut TokenCursor, level: usize, nesting: usize) -> Result<Expression> {
    const LEVELS: [(&[&str], Operator); 5] = [
        (&["|", "|"], Operator::Or),
        (&["&", "&"], Operator::And),
        (&["|"], Operator::Or),
        (&["^"], Operator::Xor),
        (&["&"], Operator::And),
    ];
    let Some(&(marks, operator)) = LEVELS.get(level) else { return operand(cursor, nesting) };
    let mut operands = vec![chain(cursor, level + 1, nesting)?];
    loop {
        let mut ahead = *cursor;
        let inverts = operator == Operator::Xor && ahead.accept("~");
        if !ahead.accept_all(marks) || ahead.peek() == marks[0] {
            return Ok(Expression::chain(operator, operands));
        }
        *cursor = ahead;
        operands.push(chain(cursor, level + 1, nesting)?.inverted_if(inverts));
    }
}

fn operand(cursor: &mut TokenCursor, nesting: usize) -> Result<Expression> {
    let mut inverted = false;
    while cursor.accept("~") || cursor.accept("!") {
        inverted = !inverted;
    }
    let operand = match cursor.peek() {
        "(" => return Ok(expression(cursor.brackets()?, nesting + 1)?.inverted_if(inverted)),
        "0" | "1'b0" | "1'B0" | "1'h0" | "1'd0" | "'0" => Expression::Constant(false),
        "1" | "1'b1" | "1'B1" | "1'h1" | "1'd1" | "'1" => Expression::Constant(true),
        token => Expression::name(identifier(token).ok_or_else(|| cursor.unexpected())?),
    };
    cursor.take();
    Ok(operand.inverted_if(inverted))
}
