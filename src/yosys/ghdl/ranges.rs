//! Finds the index ranges of the top entity's ports, since GHDL's netlist counts each from 0.

/// How a port's bits are numbered.
pub(super) struct PortRange {
    /// In lower case.
    pub port: String,
    pub lowest: i64,
    /// The leftmost bit has the lowest index.
    pub ascends: bool,
}

const VECTORS: [&str; 5] = ["std_logic_vector", "std_ulogic_vector", "bit_vector", "unsigned", "signed"];

/// The vectors of bits whose lowest index is a plain number. `vhdl` is GHDL's output, which starts with the top
/// entity as it was declared, with one declaration to a line.
pub(super) fn of_ports(vhdl: &str) -> Vec<PortRange> {
    let lines =
        vhdl.lines().skip_while(|line| line.trim() != "port (").take_while(|line| !line.starts_with("end"));
    lines.filter_map(|line| declaration(&line.to_lowercase())).flatten().collect()
}

/// Such as `a, b: in std_logic_vector (n downto 1);`.
fn declaration(line: &str) -> Option<Vec<PortRange>> {
    let (names, subtype) = line.split_once(':')?;
    let (mark, range) = subtype.split(":=").next()?.split_once('(')?;
    VECTORS.contains(&mark.split_whitespace().last()?).then_some(())?;
    let range = range.rsplit_once(')')?.0;
    let (lowest, ascends) = match range.split_once(" downto ") {
        Some((_, right)) => (right, false),
        None => (range.split_once(" to ")?.0, true),
    };
    let lowest = lowest.replace([' ', '_'], "").parse().ok()?;
    Some(names.split(',').map(|name| PortRange { port: name.trim().to_owned(), lowest, ascends }).collect())
}
