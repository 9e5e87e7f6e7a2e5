//! Pinned Python wheels, used as plain archives: pip only downloads them.

use std::fs::{self, File};
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};

use super::cache::{Cache, sha256};
use super::process;
use super::python::Python;
use crate::base::error::{Error, Result, bail};

const FILE_NAME: &str = "package.whl";

pub(crate) struct Wheel<'a> {
    pub name: &'a str,
    pub version: &'a str,
    /// The file must have one of these hashes.
    pub sha256: Vec<&'a str>,
}

impl Wheel<'_> {
    /// Unpacks into `target` each file that `place` gives a path for. Only the first use downloads.
    pub fn unpack(
        &self,
        cache: &Cache,
        target: &Path,
        place: impl Fn(&Path) -> Option<PathBuf>,
    ) -> Result<()> {
        let pins = sha256(self.sha256.concat().as_bytes());
        let folder = cache.checked_entry(
            &format!("wheels/{}-{}-{}", self.name, self.version, &pins[..12]),
            |folder| self.check(&folder.join(FILE_NAME)).is_ok(),
            |folder| {
                let file = self.download(&Python::find()?, folder)?;
                fs::rename(&file, folder.join(FILE_NAME)).map_err(|cause| Error::in_file(&file, cause))
            },
        )?;
        unpack(&folder.join(FILE_NAME), target, place)
    }

    /// Downloads into the empty `folder` and checks the hash.
    pub(super) fn download(&self, python: &Python, folder: &Path) -> Result<PathBuf> {
        let requirement = format!("{}=={}", self.name, self.version);
        eprintln!("aleak: installing {} {} into the cache (first use only)", self.name, self.version);
        // With `--only-binary`, pip runs none of a package's code before we have checked it.
        let mut pip = python.command();
        pip.args(["-m", "pip", "download", "--no-deps", "--only-binary", ":all:", "--no-input"]).args([
            "--disable-pip-version-check",
            "--retries",
            "2",
            "--dest",
            ".",
            &requirement,
        ]);
        let output = process::output(pip.current_dir(folder))
            .map_err(|cause| Error::new(format!("cannot run pip: {cause}")))?;
        if !output.status.success() {
            return Err(download_failure(&requirement, &String::from_utf8_lossy(&output.stderr)));
        }
        let files = fs::read_dir(folder).map_err(|cause| Error::in_file(folder, cause))?;
        let mut paths = files.flatten().map(|file| file.path());
        let Some(file) = paths.find(|path| path.extension().is_some_and(|end| end == "whl")) else {
            bail!("pip reported success, but left no wheel of {requirement}");
        };
        self.check(&file)?;
        Ok(file)
    }

    fn check(&self, file: &Path) -> Result<()> {
        let found = sha256(&fs::read(file).map_err(|cause| Error::in_file(file, cause))?);
        if self.sha256.iter().any(|pinned| pinned.eq_ignore_ascii_case(&found)) {
            return Ok(());
        }
        let pinned = match self.sha256[..] {
            [only] => format!("not the pinned {only}"),
            _ => "which is not among the pinned ones".to_owned(),
        };
        bail!(
            "{} has the SHA-256 {found}, {pinned}, so it was not installed. Check which package index pip \
             uses (`python3 -m pip config list`)",
            file.file_name().unwrap_or_default().display()
        )
    }
}

fn download_failure(requirement: &str, stderr: &str) -> Error {
    if stderr.contains("No module named pip") {
        return Error::new(format!(
            "cannot download {requirement}: this Python has no pip. Install it (`python3 -m ensurepip`, or on \
             Debian or Ubuntu `apt install python3-pip`), or set ALEAK_PYTHON to an interpreter that has it"
        ));
    }
    Error::new(format!(
        "cannot download {requirement}:\n{}\nThe first use needs a network, and a wheel for this platform \
         (Linux or macOS, x86-64 or 64-bit Arm). Without a network, run `python3 -m pip download --no-deps \
         {requirement}` elsewhere, copy the file into a folder here, and set PIP_NO_INDEX=1 and \
         PIP_FIND_LINKS=/that/folder",
        process::error_lines(stderr, "")
    ))
}

pub(super) fn unpack(wheel: &Path, target: &Path, place: impl Fn(&Path) -> Option<PathBuf>) -> Result<()> {
    let unpack_all = || -> io::Result<()> {
        let mut archive = zip::ZipArchive::new(BufReader::new(File::open(wheel)?))?;
        for index in 0..archive.len() {
            let mut member = archive.by_index(index)?;
            let Some(path) =
                member.enclosed_name().filter(|_| member.is_file()).and_then(|name| place(&name))
            else {
                continue;
            };
            let path = target.join(path);
            fs::create_dir_all(path.parent().unwrap_or(target))?;
            let mut options = File::options();
            // Yosys starts ABC as a program of its own.
            #[cfg(unix)]
            if member.unix_mode().is_some_and(|mode| mode & 0o100 != 0) {
                std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o755);
            }
            io::copy(&mut member, &mut options.write(true).create(true).truncate(true).open(path)?)?;
        }
        Ok(())
    };
    unpack_all()
        .map_err(|cause| Error::in_file(wheel, format!("cannot unpack into {}: {cause}", target.display())))
}
