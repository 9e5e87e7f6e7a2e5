//! How a long run tells its caller where it is.

/// Receives the progress of a run, from any thread. `()` ignores it.
pub trait Progress: Sync {
    /// A new stage begins, with that many steps if the number is known.
    fn stage(&self, _name: &str, _steps: Option<u64>) {}

    /// That many more steps of the stage are done. Cheap enough to call once a cycle.
    fn advance(&self, _steps: u64) {}

    /// A line that the user must see even in a log, such as what is being installed.
    fn notice(&self, _message: &str) {}
}

impl Progress for () {}
