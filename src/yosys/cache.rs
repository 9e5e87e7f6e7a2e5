//! The user's cache: folders that appear whole or not at all, and never change afterwards.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;
use sha2::{Digest, Sha256};

use crate::base::error::{Error, Result};

pub(crate) struct Cache {
    root: PathBuf,
}

impl Cache {
    /// `ALEAK_CACHE`, or else `aleak` in the platform's cache folder.
    pub fn open() -> Result<Self> {
        let root = match std::env::var_os("ALEAK_CACHE").filter(|path| !path.is_empty()) {
            Some(path) => PathBuf::from(path),
            None => etcetera::choose_base_strategy()
                .map_err(|_| {
                    Error::new("there is no home folder for the cache; set ALEAK_CACHE to a folder")
                })?
                .cache_dir()
                .join("aleak"),
        };
        // Tools that run in other folders are handed paths into the cache.
        let root = std::path::absolute(&root).map_err(|cause| Error::in_file(&root, cause))?;
        Ok(Self { root })
    }

    /// Where the entry `name` is, or will be.
    pub fn path(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    /// The folder `name`, which `fill` makes if it is not there. Reading needs no right to write.
    pub fn entry(&self, name: &str, fill: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
        self.checked_entry(name, |_| true, fill)
    }

    /// Like [`Cache::entry`], but replaces a folder that `is_sound` rejects.
    pub fn checked_entry(
        &self,
        name: &str,
        is_sound: impl Fn(&Path) -> bool,
        fill: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<PathBuf> {
        let folder = self.path(name);
        let is_ready = || folder.is_dir() && is_sound(&folder);
        if is_ready() {
            return Ok(folder);
        }
        let unwritable = |cause: std::io::Error| {
            let advice = "set ALEAK_CACHE to a folder that you can write";
            Error::in_file(&self.root, format!("cannot write the cache: {cause}; {advice}"))
        };
        let _lock = self.lock(name).map_err(unwritable)?;
        if is_ready() {
            return Ok(folder);
        }
        // An interrupted run leaves its files here. Its child process may still be writing,
        // so each run works under a name of its own, and a failure to clean up is harmless.
        let scratch = self.path(&format!("{name}.partial"));
        let _ = fs::remove_dir_all(&scratch);
        fs::create_dir_all(&scratch).map_err(unwritable)?;
        let outcome = tempfile::tempdir_in(&scratch).map_err(unwritable).and_then(|own| {
            let staged = own.path().join("new");
            fs::create_dir(&staged).map_err(unwritable)?;
            fill(&staged)?;
            if folder.exists() {
                fs::rename(&folder, own.path().join("damaged")).map_err(unwritable)?;
            }
            fs::rename(&staged, &folder).map_err(unwritable)
        });
        let _ = fs::remove_dir_all(&scratch);
        outcome.map(|()| folder)
    }

    /// The system drops the lock with the process, so a killed run blocks nobody.
    fn lock(&self, name: &str) -> std::io::Result<File> {
        let path = self.path(&format!("{name}.lock"));
        fs::create_dir_all(path.parent().unwrap_or(&self.root))?;
        let file = File::options().create(true).append(true).open(path)?;
        match file.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => {
                eprintln!("aleak: waiting for another run that is making {}", self.path(name).display());
                while matches!(file.try_lock(), Err(TryLockError::WouldBlock)) {
                    crate::base::cancel::check().map_err(std::io::Error::other)?;
                    std::thread::sleep(std::time::Duration::from_millis(20));
                }
                file.lock()?;
            }
            Err(TryLockError::Error(cause)) => return Err(cause),
        }
        Ok(file)
    }
}

/// SHA-256 in lower-case hex.
pub(crate) fn sha256(bytes: &[u8]) -> String {
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}
