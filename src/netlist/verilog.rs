//! Verilog in, a netlist out: declares the library's cells to the reader, and refuses mistakes that the reader ignores.

use super::graph::Netlist;
use super::library::Library;
use super::options::LoadOptions;
use super::{build, json};
use crate::base::error::{Result, bail};
use crate::base::text::printable;
use crate::yosys::{self, Elaborated, Verilog};

const WARNINGS_SHOWN: usize = 10;

/// Elaborates Verilog with the pinned Yosys. Its warnings go to standard error.
pub(crate) fn from_verilog(verilog: &Verilog, options: &LoadOptions) -> Result<Netlist> {
    let library = Library::load(options)?;
    let cells = library.declarations();
    let read = yosys::elaborate(verilog, options.top.as_deref(), &cells, |kind| library.lacks(kind))?;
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
    netlist.map_err(|error| error.within(verilog.sources[0].display()))
}

/// The reader ignores a value for a parameter that the top module lacks, and would verify the default.
fn check_parameters(verilog: &Verilog, read: &Elaborated, design: &json::JsonDesign) -> Result<()> {
    if verilog.parameters.is_empty() {
        return Ok(());
    }
    let texts = read.files.iter().map(|file| yosys::code(file)).collect::<Result<Vec<_>>>()?;
    let (sources, headers) = texts.split_at(verilog.sources.len());
    let words = |text| -> Vec<&str> {
        let words = str::split(text, |letter| letter != '.' && !yosys::is_name_letter(letter));
        words.filter(|word| !word.is_empty()).collect()
    };
    // A header may declare parameters inside the module.
    let mut known: Vec<&str> = headers.iter().flat_map(|text| words(text)).collect();
    let is_top = |name: &&str| design.modules.get(name).is_some_and(json::Module::is_marked_top);
    for text in sources {
        let words = words(text);
        let modules = words.split(|&word| word == "module").filter(|rest| rest.iter().take(2).any(is_top));
        known.extend(modules.flatten());
    }
    match verilog.parameters.keys().find(|name| !known.contains(&name.as_str())) {
        Some(name) => {
            bail!("the top module has no parameter `{name}`{}", crate::base::error::suggestion(name, known))
        }
        None => Ok(()),
    }
}
