//! Writes to the terminal and to files, without panics or half-written files.

use std::fs;
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use crate::base::error::{Error, Result};
use crate::base::text::printable;

/// The permissions of the reports that were removed, which their successors get.
static REMOVED: Mutex<Vec<(PathBuf, fs::Permissions)>> = Mutex::new(Vec::new());

/// Writes to standard output. A reader that has gone, such as `head`, is no error.
pub(super) fn print(text: &str) -> Result<()> {
    let mut out = io::stdout().lock();
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Err(cause) if cause.kind() != ErrorKind::BrokenPipe => {
            Err(Error::new(format!("standard output: {cause}")))
        }
        _ => Ok(()),
    }
}

/// Writes a message to standard error, with the control characters of names escaped.
pub(super) fn print_error(message: &str) {
    for line in message.lines() {
        // There is nowhere left to report a failure.
        let _ = writeln!(io::stderr(), "{}", printable(&line.replace('\t', "    ")));
    }
}

/// Where a report goes: a file, or standard output for `-`.
pub(super) struct Destination<'p>(pub &'p Path);

impl Destination<'_> {
    pub fn is_stdout(&self) -> bool {
        self.0 == Path::new("-") || self.0 == Path::new("/dev/stdout")
    }

    /// Fails now, not after a long run, if the file cannot be written or is one of `inputs`.
    pub fn check<'i>(&self, inputs: impl IntoIterator<Item = &'i PathBuf>) -> Result<()> {
        if self.is_stream() {
            return Ok(());
        }
        let target = self.target();
        if target.is_dir() {
            return Err(Error::in_file(self.0, "is a folder; name a file to write"));
        }
        if inputs.into_iter().any(|input| input.canonicalize().is_ok_and(|input| input == target)) {
            return Err(Error::in_file(self.0, "is an input of this run, and is not overwritten"));
        }
        draft(&target, "").map(drop).map_err(|cause| self.unwritable(&cause))
    }

    /// As [`check`](Self::check), and removes an earlier report. A run that fails or is killed would leave that one to
    /// pass for its own.
    pub fn clear<'i>(&self, inputs: impl IntoIterator<Item = &'i PathBuf>) -> Result<()> {
        self.check(inputs)?;
        let (target, mut first) = (self.target(), [0]);
        if self.is_stream()
            || fs::File::open(&target).and_then(|mut file| file.read_exact(&mut first)).is_err()
        {
            return Ok(());
        }
        // JSON, markup or a waveform. Anything else is no report, and stays until there is one.
        if b"{<$".contains(&first[0]) {
            let permissions = fs::metadata(&target).map(|found| found.permissions());
            fs::remove_file(&target).map_err(|cause| self.unwritable(&cause))?;
            REMOVED
                .lock()
                .expect("no holder panics")
                .extend(permissions.map(|permissions| (target, permissions)));
        }
        Ok(())
    }

    /// Fails if [`create`](Self::create) would.
    pub fn check_new(&self) -> Result<()> {
        if !self.is_stdout() && self.0.symlink_metadata().is_ok() {
            return Err(self.unwritable(&ErrorKind::AlreadyExists.into()));
        }
        self.check([])
    }

    /// Replaces the file in one step.
    pub fn write(&self, text: &str) -> Result<()> {
        if self.is_stdout() {
            return print(text);
        }
        self.write_with(|out| out.write_all(text.as_bytes()))
    }

    /// Like [`write`](Self::write), for content that is too large to hold in memory.
    pub fn write_with(&self, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        let buffered = |out: &mut dyn Write| {
            let mut out = io::BufWriter::new(out);
            fill(&mut out).and_then(|()| out.flush())
        };
        let target = self.target();
        let written = match (self.is_stdout(), self.is_stream()) {
            (true, _) => buffered(&mut io::stdout().lock()),
            (_, true) => fs::File::create(self.0).and_then(|mut file| buffered(&mut file)),
            _ => draft(&target, "").and_then(|mut file| {
                // Some file systems report a full disk only when the data must be on it.
                buffered(&mut file).and_then(|()| file.as_file().sync_data())?;
                Ok(file.persist(&target).map(drop)?)
            }),
        };
        match written {
            Err(cause) if self.is_stdout() && cause.kind() == ErrorKind::BrokenPipe => Ok(()),
            written => written.map_err(|cause| self.unwritable(&cause)),
        }
    }

    /// Like [`write`](Self::write), but never replaces a file.
    pub fn create(&self, text: &str) -> Result<()> {
        if self.is_stdout() {
            return print(text);
        }
        let created = draft(self.0, text).and_then(|file| Ok(file.persist_noclobber(self.0).map(drop)?));
        created.map_err(|cause| self.unwritable(&cause))
    }

    /// A pipe or a device must be written to, not replaced.
    pub fn is_stream(&self) -> bool {
        self.is_stdout() || fs::metadata(self.0).is_ok_and(|found| !found.is_file() && !found.is_dir())
    }

    /// The file behind any symbolic link. Equal for two spellings of one file, whether it exists or not.
    pub fn target(&self) -> PathBuf {
        const MOST_LINKS: usize = 40;
        let follow = |path: &PathBuf| Some(path.with_file_name(fs::read_link(path).ok()?));
        let path = std::iter::successors(Some(self.0.to_owned()), follow)
            .take(MOST_LINKS)
            .last()
            .unwrap_or_default();
        let beside =
            || Some(std::path::absolute(&path).ok()?.parent()?.canonicalize().ok()?.join(path.file_name()?));
        path.canonicalize().ok().or_else(beside).unwrap_or(path)
    }

    fn unwritable(&self, cause: &io::Error) -> Error {
        let cause = match cause.kind() {
            ErrorKind::NotFound => "its folder does not exist".to_owned(),
            ErrorKind::AlreadyExists => "it exists already, and is not overwritten".to_owned(),
            ErrorKind::Other => cause.to_string(),
            kind => kind.to_string(),
        };
        Error::in_file(self.0, format!("cannot be written: {cause}"))
    }
}

/// A temporary file beside `target`, with the permissions that `target` has or would get.
fn draft(target: &Path, text: &str) -> io::Result<tempfile::NamedTempFile> {
    let folder = target.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let mut file =
        tempfile::Builder::new().prefix(".aleak").make_in(folder, |path| fs::File::create_new(path))?;
    let removed = || Some(REMOVED.lock().ok()?.iter().find(|(path, _)| path == target)?.1.clone());
    if let Some(permissions) = fs::metadata(target).ok().map(|found| found.permissions()).or_else(removed) {
        file.as_file().set_permissions(permissions)?;
    }
    file.write_all(text.as_bytes())?;
    Ok(file)
}

/// Fails unless `folder` is new or empty.
pub(super) fn check_new_folder(folder: &Path) -> Result<()> {
    if folder.exists() && !fs::read_dir(folder).is_ok_and(|mut children| children.next().is_none()) {
        return Err(Error::in_file(folder, "exists already, and is not overwritten; name a new folder"));
    }
    Ok(())
}

/// Fills `folder`, which must be new or empty, only once `fill` has succeeded.
pub(super) fn create_folder<T>(folder: &Path, fill: impl FnOnce(&Path) -> Result<T>) -> Result<T> {
    check_new_folder(folder)?;
    let exists = folder.exists();
    let unwritable = |cause| Error::in_file(folder, format!("cannot be written: {cause}"));
    let target = std::path::absolute(folder).map_err(unwritable)?;
    let parent = target.parent().filter(|_| !exists).unwrap_or(&target);
    fs::create_dir_all(parent).map_err(unwritable)?;
    let scratch = tempfile::Builder::new().prefix(".aleak").tempdir_in(parent).map_err(unwritable)?;
    // A folder of its own, since a temporary one has tighter permissions.
    let draft = scratch.path().join("draft");
    fs::create_dir(&draft).map_err(unwritable)?;
    let filled = fill(&draft)?;
    if !exists {
        return fs::rename(&draft, &target).map(|()| filled).map_err(unwritable);
    }
    // The folder itself stays, since it may be a shell's working directory.
    let mut children = fs::read_dir(&draft).map_err(unwritable)?;
    let move_up = |child: fs::DirEntry| fs::rename(child.path(), target.join(child.file_name()));
    children.try_for_each(|child| move_up(child?)).map(|()| filled).map_err(unwritable)
}
