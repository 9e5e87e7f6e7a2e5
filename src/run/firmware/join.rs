//! Lets one state stand for several paths.
//!
//! **Covering.** A state covers another if they are the same functions once some groups of variables are exchanged for
//! others with the same distribution. Every probe to come is then distributed alike in both. Only variables that no label
//! will bring back are exchanged, and a clean mask stands only for a clean one, so that the same branches may test them. Which
//! groups to pair is a guess; that the states are then equal is proved.
//!
//! **Joining.** Two states become one under a new public: each bit is `path ? theirs : ours`. A proof holds for both values
//! of a public, so it is a proof of both. States that differ in a word that is literal in both are left apart, since that
//! may be a counter or a pointer, and the join would know neither.

use hashbrown::HashMap;

use super::PathState;
use crate::expr::{Atom, Constancy, Expr, Role, Store, Variable};
use crate::netlist::Netlist;
use crate::run::Labels;
use crate::sim::{Program, Word};

/// A shorter word is taken for flags.
const COUNTER_BITS: usize = 8;

/// The sources of a core by their positions in a state, each in its words or else alone.
pub(crate) struct SourceWords(Vec<Vec<usize>>);

impl SourceWords {
    pub fn new(netlist: &Netlist, program: &Program) -> Self {
        let cells =
            netlist.words.iter().map(|word| Vec::from_iter(word.iter().map(|&net| program.cell(net))));
        let sources = cells.filter(|cells| cells.iter().all(|&cell| cell > 0 && program.is_source(cell)));
        let mut words =
            Vec::from_iter(sources.map(|cells| Vec::from_iter(cells.into_iter().map(|cell| cell - 1))));
        let in_words: hashbrown::HashSet<usize> = words.iter().flatten().copied().collect();
        let all = (1..).take_while(|&cell| program.is_source(cell)).map(|cell| cell - 1);
        words.extend(all.filter(|at| !in_words.contains(at)).map(|at| vec![at]));
        Self(words)
    }
}

/// The values of a word that is literal, or that one condition chooses from two, as after a conditional increment.
fn constants(bits: &[Expr], word: &[usize]) -> Option<[u32; 2]> {
    let condition = word.iter().map(|&at| bits[at].plain()).max().filter(|_| word.len() >= COUNTER_BITS);
    let mut values = [0; 2];
    for bit in word.iter().map(|&at| bits[at]) {
        (bit.is_literal() || Some(bit.plain()) == condition).then_some(())?;
        let chosen = [bit.is_inverted(), bit.is_inverted() == bit.is_literal()];
        values = [0, 1].map(|side| values[side] << 1 | u32::from(chosen[side]));
    }
    values.sort_unstable();
    Some(values)
}

type MemoryPairs = Vec<(u32, [Word; 2])>;

impl PathState {
    fn outside_memory(&self) -> impl Iterator<Item = Expr> {
        self.core.iter().rev().flatten().chain(self.bus.registers.as_flattened().as_flattened()).copied()
    }

    /// Each bit beside the same bit of `other`, memory first. That is where the values are that last.
    fn pairs<'a>(
        &'a self,
        other: &'a Self,
        memory: &'a MemoryPairs,
    ) -> impl Iterator<Item = (Expr, Expr)> + 'a {
        let words =
            memory.iter().flat_map(|(_, [ours, theirs])| ours.iter().copied().zip(theirs.iter().copied()));
        let forms = self.bus.memory.overlay_forms().into_iter().zip(other.bus.memory.overlay_forms());
        forms.chain(words).chain(self.outside_memory().zip(other.outside_memory()))
    }

    /// For some groups of `other`, the group that has their part in this state.
    fn guess_groups(
        &self,
        other: &Self,
        memory: &MemoryPairs,
        store: &Store,
        labels: &Labels,
    ) -> HashMap<u32, u32> {
        let is_movable = |variable: &Variable| {
            !variable.is_name() && {
                let group = labels.group_of(*variable);
                group.is_of_path || group.role != Role::Secret && !self.driver.is_placed(&group.label)
            }
        };
        let (mut groups, mut taken) = (HashMap::<u32, u32>::new(), hashbrown::HashSet::new());
        let mut pair = |ours: Variable, theirs: Variable| {
            let is_new = !groups.contains_key(&theirs.label) && !taken.contains(&ours.label);
            let fits = is_new
                && is_movable(&ours)
                && is_movable(&theirs)
                && labels.are_alike(store, [ours.label, theirs.label]);
            if fits {
                groups.insert(theirs.label, ours.label);
                taken.insert(ours.label);
            }
            fits
        };
        let mut different: [Vec<Expr>; 2] = Default::default();
        for (ours, theirs) in self.pairs(other, memory).filter(|(a, b)| !(a.is_literal() && b.is_literal())) {
            if let (Some(ours), Some(theirs)) = (store.sole_variable(ours), store.sole_variable(theirs))
                && ours.bit == theirs.bit
            {
                pair(ours, theirs);
            }
            if ours != theirs {
                different[0].push(ours);
                different[1].push(theirs);
            }
        }
        // What shows only inside other values is paired by its age.
        let [ours, theirs] = different.map(|roots| {
            let mut variables = store.variables_from(&roots, Atom(0));
            variables.sort_by_key(|variable| std::cmp::Reverse(variable.label));
            variables.dedup_by_key(|variable| variable.label);
            variables
        });
        let only = |own: &[Variable], others: &[Variable]| {
            let is_shared =
                |it: &Variable| others.binary_search_by(|other| it.label.cmp(&other.label)).is_ok();
            Vec::from_iter(own.iter().copied().filter(|it| !is_shared(it)))
        };
        let candidates = only(&ours, &theirs);
        only(&theirs, &ours)
            .into_iter()
            .for_each(|theirs| _ = candidates.iter().any(|&ours| pair(ours, theirs)));
        groups.retain(|theirs, ours| theirs != ours);
        groups
    }

    /// `other` over the variables of this state, as far as a guess goes, and the clean masks that it has given up.
    fn aligned(&self, other: &Self, store: &mut Store, labels: &Labels) -> Option<(Self, Vec<Variable>)> {
        let groups =
            self.guess_groups(other, &self.bus.memory.paired_words(&other.bus.memory)?, store, labels);
        let (mut other, mut clean) = (other.clone(), Vec::new());
        let exchanged = || groups.iter().flat_map(|(&theirs, &ours)| [theirs, ours]);
        let oldest = store.first_atom_of(exchanged());
        let has_names = store.epoch() > 0 && store.has_mask_names_from(&other.roots(), oldest);
        store.assume(&[], false);
        let image = |store: &mut Store, variable: Variable, old: Expr| {
            let Some(&group) = groups.get(&variable.label) else {
                // Two variables must not become one.
                return (!groups.values().any(|&taken| taken == variable.label)).then_some(old);
            };
            let new = labels.variable(store, group, variable.bit);
            let is_clean = store.is_clean(old);
            // Only a clean mask is sure to be in no definition, where it could not be exchanged.
            (!has_names || is_clean && labels.group_of(variable).role == Role::Mask).then_some(())?;
            clean.extend(is_clean.then_some(variable));
            // `new` may have met a secret since, on a path that went on from this state.
            let is_as_clean = is_clean || !store.is_clean(new);
            (store.is_unnamed(old) && store.is_unnamed(new) && is_as_clean).then_some(new)
        };
        if !groups.is_empty() {
            other.substitute(store, exchanged(), image)?;
        }
        Some((other, clean))
    }

    /// Whether all that is proved from this state on holds from `other` on. If only the record of coverage stands against
    /// that, `other` takes this one's into its own, so that a loop comes to an end.
    pub fn covers(&self, other: &mut Self, store: &mut Store, labels: &Labels) -> bool {
        let aligned = (self.key == other.key).then(|| self.aligned(other, store, labels)).flatten();
        let Some((aligned, clean)) = aligned else { return false };
        let Some(memory) = self.bus.memory.paired_words(&aligned.bus.memory) else { return false };
        let mut is_same = |ours: Expr, theirs: Expr| {
            store.signature(ours) == store.signature(theirs) && {
                let difference = store.total(&[ours, theirs]);
                store.constancy(difference, 1) == Constancy::Constant(false)
            }
        };
        let is_equal = self.bus.memory.has_overlays_of(&aligned.bus.memory)
            && self.pairs(&aligned, &memory).all(|(ours, theirs)| ours == theirs || is_same(ours, theirs))
            && self.facts.iter().all(|&ours| aligned.facts.iter().any(|&theirs| is_same(ours, theirs)));
        if !is_equal {
            return false;
        }
        if self.driver.clone().absorb(&other.driver) {
            other.driver.absorb(&self.driver);
            return false;
        }
        store.trust(clean);
        true
    }

    /// Whether a join would keep every word literal that is so in both.
    pub fn can_join(&self, other: &Self, words: &SourceWords) -> bool {
        let [ours, theirs] = [&self.core[1], &other.core[1]];
        let conflicts = |word: &Vec<usize>| matches!([ours, theirs].map(|bits| constants(bits, word)), [Some(ours), Some(theirs)] if ours != theirs);
        self.key == other.key
            && !words.0.iter().any(conflicts)
            && self.bus.memory.paired_words(&other.bus.memory).is_some()
    }

    /// Makes this state stand for `other` too, if the memories allow it. Their keys must be equal.
    pub fn join(&mut self, other: &Self, store: &mut Store, labels: &mut Labels) -> bool {
        assert!(self.key == other.key, "only paths that go on alike are joined");
        let (other, clean) =
            self.aligned(other, store, labels).unwrap_or_else(|| (other.clone(), Vec::new()));
        let memory = self.bus.memory.paired_words(&other.bus.memory);
        let Some(memory) = memory.filter(|_| self.bus.memory.has_overlays_of(&other.bus.memory)) else {
            return false;
        };
        store.trust(clean);
        let path = labels.add_of_path(store, ["path", "the path"], Role::Public, &[false])[0];
        let mut choose =
            |ours: Expr, theirs: Expr| if ours == theirs { ours } else { store.mux(path, ours, theirs) };
        for (address, [ours, theirs]) in memory.into_iter().filter(|(_, [ours, theirs])| ours != theirs) {
            self.bus
                .memory
                .set_paired_word(address, &std::array::from_fn(|bit| choose(ours[bit], theirs[bit])));
        }
        let registers = self.bus.registers.as_flattened_mut().as_flattened_mut();
        let ours = self.core.iter_mut().rev().flatten().chain(registers);
        ours.zip(other.outside_memory()).for_each(|(ours, theirs)| *ours = choose(*ours, theirs));
        self.facts.retain(|fact| other.facts.contains(fact));
        self.driver.absorb(&other.driver);
        true
    }
}
