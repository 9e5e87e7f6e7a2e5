//! Splits things into the groups that links join, with a union-find forest.

/// The groups of `0..count` that `links` connect.
pub(crate) fn connected(count: usize, links: impl Iterator<Item = [usize; 2]>) -> Vec<Vec<usize>> {
    fn root(parents: &mut [usize], mut at: usize) -> usize {
        while parents[at] != at {
            parents[at] = parents[parents[at]];
            at = parents[at];
        }
        at
    }
    let mut parents: Vec<usize> = (0..count).collect();
    for link in links {
        let [a, b] = link.map(|end| root(&mut parents, end));
        parents[a] = b;
    }
    let mut groups = vec![Vec::new(); count];
    (0..count).for_each(|at| groups[root(&mut parents, at)].push(at));
    groups.retain(|group| !group.is_empty());
    groups
}
