//! Arguments, progress and exit status.

mod cpu;
mod example;
mod formats;
mod harden;
mod hazards;
mod init;
mod inspect;
mod interrupt;
mod manual;
mod output;
mod progress;
mod schema;
mod suite;
mod timing;
mod traces;
mod verify;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::base::error::Result;
use crate::policy::{self, Options};
use crate::report::Verdict;

const BAD_INPUT: u8 = 2;

/// Proves masked hardware and firmware free of power side channels at gate level.
#[derive(Parser)]
#[command(name = "aleak", version, args_override_self = true)]
#[command(after_help = "Exit status: 0 secure, 1 leak, 2 bad usage or input, 3 unknown.")]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Prove a netlist or firmware secure, or show its leaks
    Verify(Box<verify::Verify>),
    /// Print the value, expression, stability and glitch set of a signal in one cycle
    Inspect(Box<inspect::Inspect>),
    /// Add instructions to assembly until it is proved secure
    Harden(Box<harden::Harden>),
    /// Learn how a core leaks, and print the rules for its assembly
    Hazards(Box<hazards::Hazards>),
    /// Prove firmware constant-time on a core, or measure and explain its timing leak
    Timing(Box<timing::Timing>),
    /// Simulate power traces and run t-tests on them, or rank the findings by a lab's traces
    Traces(Box<traces::Traces>),
    /// Write a starter policy from a netlist's ports or an ELF's symbols
    Init(init::Init),
    /// Verify samples with known verdicts, and score the results
    Suite(suite::Suite),
    /// Join the JSON reports of runs with --shard
    Merge(verify::Merge),
    /// List, build or export the CPU cores
    Cpu(cpu::Cpu),
    /// Write out an example to start from
    Example(example::Example),
    /// Print the JSON Schema of a file format
    Schema(schema::Schema),
    /// Print a script that completes commands and options in a shell
    Completions(manual::Completions),
    /// Print or install the man pages
    Man(manual::Man),
}

/// Runs the `aleak` command on the arguments of this process.
pub fn command_line() -> ExitCode {
    run(Arguments::parse().command).unwrap_or_else(|error| {
        // Ctrl-C also reaches Yosys and pip, whose failure is then no fault of the input.
        if crate::base::limits::is_interrupted() {
            output::print_error(&format!("unknown: interrupted, with no report: {error}"));
            return exit_status(Verdict::Unknown);
        }
        if error.is_limit() {
            output::print_error(&format!("unknown: {error}"));
            return exit_status(Verdict::Unknown);
        }
        output::print_error(&format!("error: {error}"));
        ExitCode::from(BAD_INPUT)
    })
}

fn run(command: Command) -> Result<ExitCode> {
    match command {
        Command::Verify(verify) => verify.run(),
        Command::Inspect(inspect) => inspect.run(),
        Command::Init(init) => init.run(),
        Command::Suite(suite) => suite.run(),
        Command::Merge(merge) => merge.run(),
        Command::Cpu(cpu) => cpu.run(),
        Command::Example(example) => example.run(),
        Command::Schema(schema) => schema.run(),
        Command::Completions(completions) => completions.run(),
        Command::Man(man) => man.run(),
        Command::Harden(harden) => harden.run(),
        Command::Hazards(hazards) => hazards.run(),
        Command::Timing(timing) => timing.run(),
        Command::Traces(traces) => traces.run(),
    }
}

/// The files that the policy of `input` leads to. A policy in a pipe can be read only once, and the run needs it.
fn files_of(input: &Path, options: &Options) -> Vec<PathBuf> {
    let loaded =
        options.policy_file(input).is_file().then(|| crate::run::load_policy(input, options).ok()).flatten();
    loaded.map(|(policy, settings)| policy::files(input, &policy, &settings)).unwrap_or_default()
}

fn exit_status(verdict: Verdict) -> ExitCode {
    ExitCode::from(match verdict {
        Verdict::Secure => 0,
        Verdict::Leak => 1,
        Verdict::Unknown => 3,
    })
}
