//! Lets one thread stop another that is loading a design, along with the tools that it runs.
//!
//! Loading passes through many layers that know no limits. So the request belongs to the loading thread, and the few
//! places that can take long ask for it.

use std::cell::OnceCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use crate::base::error::{Result, bail};

#[derive(Default)]
pub(crate) struct Cancel {
    is_requested: AtomicBool,
    tool_memory: AtomicU64,
}

thread_local! {
    static CURRENT: OnceCell<Arc<Cancel>> = const { OnceCell::new() };
}

impl Cancel {
    /// From now on, the calling thread answers to this.
    pub fn attach(self: Arc<Self>) {
        CURRENT.with(|current| drop(current.set(self)));
    }

    pub fn request(&self) {
        self.is_requested.store(true, Ordering::Relaxed);
    }

    /// The bytes that the thread's child process holds.
    pub fn tool_memory(&self) -> u64 {
        self.tool_memory.load(Ordering::Relaxed)
    }
}

/// Fails once this thread is asked to stop.
pub(crate) fn check() -> Result<()> {
    if CURRENT.with(|current| current.get().is_some_and(|cancel| cancel.is_requested.load(Ordering::Relaxed)))
    {
        bail!("loading was stopped");
    }
    Ok(())
}

pub(crate) fn set_tool_memory(bytes: u64) {
    CURRENT.with(|current| current.get().map(|cancel| cancel.tool_memory.store(bytes, Ordering::Relaxed)));
}
