//! Verilog in, a netlist out: declares the library's cells to the reader, and refuses mistakes that the reader ignores.

use super::graph::Netlist;
use super::library::Library;
use super::options::LoadOptions;
use super::{build, json};
use crate::base::error::{Result, bail};
use crate::base::input::FileKind;
use crate::base::text::printable;
use crate::yosys::{self, Elaborated, Verilog};

const WARNINGS_SHOWN: usize = 10;

/// Elaborates Verilog with the pinned Yosys. Its warnings go to standard error.
pub(crate) fn from_verilog(verilog: &Verilog, options: &LoadOptions) -> Result<Netlist> {
    let mut library = Library::load(options, verilog)?;
    let read = yosys::elaborate(verilog, options.top.as_deref(), &mut library)?;
    read.warnings
        .iter()
        .take(WARNINGS_SHOWN)
        .for_each(|warning| eprintln!("warning: {}", printable(warning)));
    if let Some(more @ 1..) = read.warnings.len().checked_sub(WARNINGS_SHOWN) {
        eprintln!("warning: and {more} more from the Verilog reader");
    }
    let netlist = json::parse(&read.json).and_then(|design| {
        let netlist = build::design(&design, Some(&read), &library, options)?;
        check_parameters(verilog, &read, &design).map(|()| netlist)
    });
    netlist.map_err(|error| error.within(verilog.name().display()))
}

/// The reader ignores a value for a parameter that the top module lacks, and would verify the default.
fn check_parameters(verilog: &Verilog, read: &Elaborated, design: &json::JsonDesign) -> Result<()> {
    if verilog.parameters.is_empty() {
        return Ok(());
    }
    let texts =
        read.files.iter().map(|file| FileKind::Design.lossy_text(file)).collect::<Result<Vec<_>>>()?;
    let is_top = |name: &&str| design.modules.get(name).is_some_and(json::Module::is_marked_top);
    let mut known = Vec::new();
    for text in &texts {
        let tokens: Vec<_> = yosys::tokens(text).collect();
        // After a dot, a name is another module's.
        let own = tokens.iter().enumerate().filter(|&(index, _)| index == 0 || tokens[index - 1].text != ".");
        let words: Vec<&str> = own.filter_map(|(_, token)| token.name()).collect();
        // A header may declare parameters inside the module.
        let is_header = !words.iter().any(|word| ["module", "package"].contains(word));
        let modules =
            words.split(|&word| word == "module").filter(|rest| is_header || rest.iter().take(2).any(is_top));
        known.extend(modules.flatten());
    }
    match verilog.parameters.keys().find(|name| !known.contains(&name.as_str())) {
        Some(name) => {
            bail!("the top module has no parameter `{name}`{}", crate::base::error::suggestion(name, known))
        }
        None => Ok(()),
    }
}
