//! The lines that are added around one instruction.

use super::listing::Id;

/// The lines around one site, in their order.
#[derive(Default, Clone)]
pub(super) struct Patch {
    /// Sets up a function's frame, before that label if there is one.
    pub entry: Vec<String>,
    pub entry_before: Option<Id>,
    /// For a branch that counted bytes.
    pub label: Option<String>,
    pub remedies: Vec<String>,
    pub reloads: Vec<String>,
    /// What must come just before the instruction.
    pub last: Vec<String>,
    /// The instruction with its stack offset moved past the slots.
    pub moved: Option<String>,
    pub instead: Option<Vec<String>>,
    pub after: Vec<String>,
    pub has_saves: bool,
    pub is_split: bool,
}

impl Patch {
    /// All that comes between the set-up of a frame and the instruction.
    pub fn before(&self) -> Vec<String> {
        [self.label.as_slice(), &self.remedies, &self.reloads, &self.last].concat()
    }

    /// The number of added instructions, or a little more.
    pub fn added(&self) -> usize {
        let rewritten = self.instead.as_ref().map_or(usize::from(self.moved.is_some()), Vec::len);
        self.entry.len()
            + self.remedies.len()
            + self.reloads.len()
            + self.last.len()
            + rewritten
            + self.after.len()
    }
}
