//! Many short lists in compressed rows.

/// One list for each number, in two allocations.
pub(super) struct Lists<T> {
    starts: Vec<u32>,
    items: Vec<T>,
}

impl<T: Copy> Lists<T> {
    /// The items of each list keep their order.
    pub fn new(count: usize, pairs: &[(u32, T)]) -> Self {
        let mut starts = vec![0u32; count + 2];
        pairs.iter().for_each(|&(list, _)| starts[list as usize + 2] += 1);
        (1..starts.len()).for_each(|at| starts[at] += starts[at - 1]);
        let mut items: Vec<T> = pairs.iter().map(|&(_, item)| item).collect();
        for &(list, item) in pairs {
            items[starts[list as usize + 1] as usize] = item;
            starts[list as usize + 1] += 1;
        }
        Self { starts, items }
    }

    #[inline(always)]
    pub fn get(&self, list: usize) -> &[T] {
        &self.items[self.starts[list] as usize..self.starts[list + 1] as usize]
    }
}
