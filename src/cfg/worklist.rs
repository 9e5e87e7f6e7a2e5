//! Reachability in a graph that is given by its successor function.

use std::hash::Hash;

use hashbrown::HashSet;

/// `starts` and all that they lead to. `successors` is asked once for each node.
pub(crate) fn reachable<N: Copy + Eq + Hash, S: IntoIterator<Item = N>>(
    starts: impl IntoIterator<Item = N>,
    mut successors: impl FnMut(N) -> S,
) -> HashSet<N> {
    let (mut seen, mut waiting) = (HashSet::new(), Vec::from_iter(starts));
    while let Some(node) = waiting.pop() {
        if seen.insert(node) {
            waiting.extend(successors(node));
        }
    }
    seen
}
