//! Parses what `ghdl --synth --out=dump` prints: modules, and their instances with the nets on each pin.

use crate::base::error::{Error, Result};

/// A word of wires, written `{n12w8}`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct GhdlNet {
    pub id: u32,
    pub width: usize,
}

#[derive(Default)]
pub(super) struct GhdlModule<'t> {
    /// The user's start with `\`, and GHDL's own cells with `$`.
    pub name: &'t str,
    pub inputs: Vec<&'t str>,
    pub outputs: Vec<&'t str>,
    /// The first is the module itself, seen from inside: it drives the inputs and reads the outputs. A component
    /// that is bound to no entity has none.
    pub instances: Vec<GhdlInstance<'t>>,
}

#[derive(Default)]
pub(super) struct GhdlInstance<'t> {
    pub name: &'t str,
    pub kind: &'t str,
    /// `file:line:column`, or empty.
    pub place: &'t str,
    /// Of GHDL's own cells only.
    pub parameters: Vec<u32>,
    /// `None` is not connected.
    pub inputs: Vec<Option<GhdlNet>>,
    pub outputs: Vec<GhdlNet>,
    /// For an index: its source converts a sum to an integer, and GHDL takes no note that the sum may wrap.
    pub hides_wrap: bool,
    /// For a comparison: an integer in it counts whole, though GHDL cuts it to the width of the other operand.
    pub compares_whole: bool,
}

/// The user's modules. The first is the top.
pub(super) fn parse(text: &str) -> Result<Vec<GhdlModule<'_>>> {
    let (mut modules, mut place) = (Vec::new(), "");
    for line in text.lines().map(str::trim) {
        add_line(&mut modules, &mut place, line).ok_or_else(|| {
            let shown: String = line.chars().take(80).collect();
            Error::new(format!("this release of GHDL writes a netlist that aleak cannot read: `{shown}`"))
        })?;
    }
    modules.retain(|module| module.name.starts_with('\\'));
    if modules.is_empty() { Err(Error::new("GHDL found no entity to synthesise")) } else { Ok(modules) }
}

fn add_line<'t>(modules: &mut Vec<GhdlModule<'t>>, place: &mut &'t str, line: &'t str) -> Option<()> {
    let (keyword, rest) = line.split_once(' ').unwrap_or((line, ""));
    if keyword == "module" {
        modules.push(GhdlModule { name: rest.split_once("} ")?.1, ..GhdlModule::default() });
        return Some(());
    }
    // The design's own `report`s come before the first module.
    let Some(module) = modules.last_mut() else { return Some(()) };
    let port = || {
        let declared = rest.strip_suffix(';')?;
        Some(
            declared
                .strip_suffix(']')
                .and_then(|rest| rest.rsplit_once('['))
                .map_or(declared, |(name, _)| name),
        )
    };
    match (keyword, module.instances.last_mut()) {
        ("input", None) => module.inputs.push(port()?),
        ("output" | "inout", None) => module.outputs.push(port()?),
        ("#", _) => *place = rest,
        ("instance", _) => {
            let (name, rest) = rest.rsplit_once("{i")?;
            let (name, kind, place) = (name.trim_end(), rest.split_once("}: ")?.1, std::mem::take(place));
            // The dump ends with the root, which holds all modules.
            if kind != "$top" {
                module.instances.push(GhdlInstance { name, kind, place, ..GhdlInstance::default() });
            }
        }
        ("parameters", Some(instance)) if instance.kind.starts_with('$') => {
            let number = |text: &str| text.rsplit('=').next()?.parse().ok();
            instance.parameters = rest.split_whitespace().map(number).collect::<Option<_>>()?;
        }
        ("input", Some(instance)) => instance.inputs.push(nets(rest.split_once("<-")?.1)?.pop()),
        ("outputs", Some(instance)) => instance.outputs = nets(rest)?,
        ("" | "parameter" | "parameters" | "connect" | "attribute", _) => {}
        _ => return None,
    }
    Some(())
}

fn nets(text: &str) -> Option<Vec<GhdlNet>> {
    let net = |text: &str| {
        let (id, width) = text.split_once('}')?.0.split_once('w')?;
        Some(GhdlNet { id: id.parse().ok()?, width: width.parse().ok()? })
    };
    text.split("{n").skip(1).map(net).collect()
}

/// `\round.\state` is `round.state`, and `\lane.%1.\x` in the first copy of a generate loop is `lane#1.x`.
pub(super) fn plain(name: &str) -> String {
    name.replace('\\', "").replace(".%", "#")
}
