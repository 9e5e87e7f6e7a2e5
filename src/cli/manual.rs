//! `aleak completions` and `aleak man`, both made from the definition of the command line.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::CommandFactory;

use super::Arguments;
use super::output::{Destination, print};
use crate::base::error::{Error, Result, suggestion};

#[derive(clap::Args)]
pub(super) struct Completions {
    /// The shell that will source the script
    #[arg(ignore_case = true)]
    shell: clap_complete::Shell,
}

#[derive(clap::Args)]
pub(super) struct Man {
    /// Print this command's page, such as `verify`, in place of the main one
    command: Vec<String>,
    /// Write all pages into this folder, such as ~/.local/share/man/man1
    #[arg(long, short, value_name = "DIR", conflicts_with = "command")]
    output: Option<PathBuf>,
}

impl Completions {
    pub fn run(self) -> Result<ExitCode> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Arguments::command(), "aleak", &mut script);
        print(&String::from_utf8_lossy(&script))?;
        Ok(ExitCode::SUCCESS)
    }
}

impl Man {
    pub fn run(self) -> Result<ExitCode> {
        let mut main = Arguments::command().disable_help_subcommand(true);
        main.build();
        if let Some(folder) = &self.output {
            std::fs::create_dir_all(folder).map_err(|cause| Error::in_file(folder, cause))?;
            let mut commands = vec![&main];
            while let Some(command) = commands.pop() {
                let name = command.get_display_name().unwrap_or(command.get_name());
                Destination(&folder.join(format!("{name}.1"))).write(&page(command))?;
                commands.extend(command.get_subcommands().filter(|inner| !inner.is_hide_set()));
            }
        } else {
            print(&page(self.command.iter().try_fold(&main, |outer, name| inner(outer, name))?))?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn inner<'c>(outer: &'c clap::Command, name: &str) -> Result<&'c clap::Command> {
    outer.find_subcommand(name).ok_or_else(|| {
        let hint = suggestion(name, outer.get_subcommands().map(clap::Command::get_name));
        Error::new(format!("there is no command `{name}`{hint}"))
    })
}

fn page(command: &clap::Command) -> String {
    let page = clap_mangen::Man::new(command.clone()).source(concat!("aleak ", env!("CARGO_PKG_VERSION")));
    let mut roff = Vec::new();
    page.render(&mut roff).expect("writing to memory cannot fail");
    String::from_utf8_lossy(&roff).into_owned()
}
