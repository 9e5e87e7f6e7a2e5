//! A map from small numbers that is cleared in one step.

/// An entry counts only if it has the present stamp.
pub(crate) struct Stamped<T> {
    stamp: u32,
    entries: Vec<(u32, T)>,
}

impl<T> Default for Stamped<T> {
    fn default() -> Self {
        Self { stamp: 1, entries: Vec::new() }
    }
}

impl<T: Copy + Default> Stamped<T> {
    #[inline(always)]
    pub fn get(&self, key: usize) -> Option<T> {
        self.entries.get(key).filter(|(stamp, _)| *stamp == self.stamp).map(|&(_, value)| value)
    }

    #[inline(always)]
    pub fn set(&mut self, key: usize, value: T) {
        if key >= self.entries.len() {
            self.entries.resize(key + key / 2 + 1, (0, T::default()));
        }
        self.entries[key] = (self.stamp, value);
    }

    pub fn clear(&mut self) {
        match self.stamp.checked_add(1) {
            Some(stamp) => self.stamp = stamp,
            None => *self = Self::default(),
        }
    }
}
