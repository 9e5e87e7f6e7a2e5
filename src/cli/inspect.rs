//! `aleak inspect`.

use std::path::PathBuf;
use std::process::ExitCode;

use super::output::print;
use crate::base::error::Result;
use crate::base::text::printable;
use crate::explain::Simulation;
use crate::explain::Wire;
use crate::policy::Options;

const VERSION: u32 = 1;

#[derive(clap::Args)]
pub(super) struct Inspect {
    /// A Yosys JSON netlist, a Verilog or VHDL file, or an ELF (with --cpu)
    input: PathBuf,
    /// NAME, NAME[I] or NAME[HI:LO], with its instances as in a report
    signal: String,
    /// The cycle, counted from 0
    #[arg(long, value_name = "N", default_value_t = 0)]
    cycle: u64,
    /// Print JSON in place of the text
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    options: Options,
}

impl Inspect {
    pub fn run(self) -> Result<ExitCode> {
        let wires = Simulation::open(&self.input, &self.options)?.wire(&self.signal, self.cycle)?;
        let json = serde_json::json!({ "version": VERSION, "signal": self.signal, "cycle": self.cycle, "bits": wires });
        print(&if self.json { crate::report::to_json(&json) } else { self.text(&wires) })?;
        Ok(ExitCode::SUCCESS)
    }

    fn text(&self, wires: &[Wire]) -> String {
        let digit =
            |bits: &[Wire]| bits.iter().rev().fold(0, |digit, bit| digit << 1 | u8::from(bit.concrete));
        let value: String = wires.chunks(4).rev().map(|bits| format!("{:x}", digit(bits))).collect();
        let mut lines = vec![format!("{} in cycle {} is 0x{value}", self.signal, self.cycle)];
        let alike = |a: &Wire, b: &Wire| {
            (&a.expression, a.stable, &a.glitch_set) == (&b.expression, b.stable, &b.glitch_set)
        };
        for run in wires.chunk_by(alike) {
            let (wire, last) = (&run[0], &run[run.len() - 1]);
            let names =
                if run.len() == 1 { wire.name.clone() } else { format!("{} to {}", wire.name, last.name) };
            lines.extend([
                String::new(),
                names,
                format!("  concrete    {}", u8::from(wire.concrete)),
                format!("  expression  {}", wire.expression),
                format!("  stability   {}", if wire.stable { "stable" } else { "unstable" }),
                format!("  glitch set  {{{}}}", wire.glitch_set.join(", ")),
            ]);
        }
        lines.iter().map(|line| printable(line) + "\n").collect()
    }
}
