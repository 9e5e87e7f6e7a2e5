//! Runs the user's build command on a temporary copy of the source.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use tempfile::TempDir;

use crate::base::error::{Error, Result, bail};
use crate::firmware::Firmware;

const SHOWN_LINES: usize = 20;

pub(super) struct BuildCommand {
    command: String,
    original: PathBuf,
    source: PathBuf,
    pub elf: PathBuf,
    _folder: TempDir,
}

fn is_plain(character: char) -> bool {
    character.is_ascii_alphanumeric() || "_.-+/".contains(character)
}

/// No name reaches the shell as code: an unusual path goes through a variable.
fn word(path: &Path, variable: &str) -> String {
    path.to_str().filter(|path| path.chars().all(is_plain)).map_or(format!("\"${variable}\""), str::to_owned)
}

impl BuildCommand {
    pub fn new(command: &str, original: &Path) -> Result<Self> {
        if let Some(missing) = ["{source}", "{elf}"].iter().find(|name| !command.contains(**name)) {
            bail!("--build lacks {missing}; write it like 'CC {{source}} -o {{elf}}'");
        }
        let folder = tempfile::Builder::new().prefix("aleak-").tempdir();
        let folder =
            folder.map_err(|cause| Error::new(format!("cannot make a temporary folder: {cause}")))?;
        let root =
            std::path::absolute(folder.path()).map_err(|cause| Error::in_file(folder.path(), cause))?;
        // The extension tells the compiler whether to preprocess, and a policy may name the file's lines.
        let name = original.file_name().unwrap_or_default().to_string_lossy();
        let source = root.join(name.replace(|character| !is_plain(character), "_"));
        let elf = root.join("aleak-build.elf");
        Ok(Self { command: command.to_owned(), original: original.to_owned(), source, elf, _folder: folder })
    }

    fn home(&self) -> &Path {
        self.original.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
    }

    /// Where the source's includes may lie.
    pub fn include_folders(&self) -> Vec<PathBuf> {
        let words: Vec<&str> = self.command.split([' ', '\t', ',']).filter(|word| !word.is_empty()).collect();
        let named = (0..words.len()).filter_map(|at| match words[at].strip_prefix("-I")? {
            "" => words.get(at + 1).copied(),
            folder => Some(folder),
        });
        let named = named.map(|folder| PathBuf::from(folder.trim_matches(['"', '\''])));
        [self.home().to_owned(), ".".into()].into_iter().chain(named).collect()
    }

    pub fn build(&self, text: &str) -> Result<Firmware> {
        fs::write(&self.source, text)
            .map_err(|cause| Error::in_file(&self.source, format!("cannot be written: {cause}")))?;
        // A command that writes nothing must not pass off the previous build.
        fs::write(&self.elf, "")
            .and_then(|()| fs::remove_file(&self.elf))
            .map_err(|cause| Error::in_file(&self.elf, format!("cannot be written: {cause}")))?;
        let line = self.command.replace("{source}", &word(&self.source, "ALEAK_SOURCE"));
        let mut shell = Command::new("sh");
        shell.arg("-c").arg(line.replace("{elf}", &word(&self.elf, "ALEAK_ELF"))).stdin(Stdio::null());
        shell.env("ALEAK_SOURCE", &self.source).env("ALEAK_ELF", &self.elf);
        // The copy must find the headers that lie beside the original.
        let (home, inherited) = (std::path::absolute(self.home()), env::var_os("CPATH"));
        let folders = home.into_iter().chain(inherited.iter().flat_map(env::split_paths));
        shell.envs(env::join_paths(folders).map(|folders| ("CPATH", folders)));
        let output = shell.output().map_err(|cause| Error::new(format!("cannot run --build: {cause}")))?;
        if !output.status.success() {
            let said =
                [output.stderr, output.stdout].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
            let said =
                said.concat().replace(&*self.source.to_string_lossy(), &self.original.to_string_lossy());
            let shown: String = said.lines().take(SHOWN_LINES).map(|line| format!("\n  {line}")).collect();
            bail!("the build command failed ({}): {}{shown}", output.status, self.command);
        }
        if !self.elf.exists() {
            bail!("the build command succeeded, but wrote no file to {{elf}}: {}", self.command);
        }
        Firmware::load(&self.elf).map_err(|cause| self.in_users_terms(&cause))
    }

    /// The user never sees the temporary ELF, so a message names the source.
    pub fn in_users_terms(&self, error: &Error) -> Error {
        let name = format!("the build of {}", self.original.display());
        Error::new(error.to_string().replace(&*self.elf.to_string_lossy(), &name))
    }
}

/// Whether every symbol of `original` has the same address and content in `other`. Headers and notes may differ.
pub(super) fn same_code(original: &Firmware, other: &Firmware) -> bool {
    original.symbols().iter().filter(|symbol| symbol.size > 0).all(|symbol| {
        let [old, new] = [original, other].map(|firmware| {
            let bytes = firmware.bytes_from(symbol.address);
            &bytes[..bytes.len().min(symbol.size as usize)]
        });
        let others = other.symbols();
        let here = &others[others.partition_point(|other| other.address < symbol.address)..];
        old == new && here.first().is_some_and(|other| other.address == symbol.address)
    })
}
