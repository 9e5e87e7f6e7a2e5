//! A symbolic address as a list of the places that it can name.

use super::{Fault, Word};
use crate::expr::{Basis, Constancy, Cut, Expr, Store, Truth};

/// The most bits that the address of a load may depend on.
const WIDEST: usize = 16;
/// Enough to undo the carries of several additions.
const CUT_STEPS: usize = 400;

pub(crate) struct Address {
    pub bits: Word,
    /// Independent expressions that determine the address.
    pub forms: Vec<Expr>,
    /// The byte address for each value of the forms. Some values may never occur.
    pub targets: Vec<u32>,
    pub concrete: u32,
}

impl Address {
    pub fn literal(address: u32) -> Self {
        let bits = std::array::from_fn(|bit| Expr::literal(address >> bit & 1 == 1));
        Self { bits, forms: Vec::new(), targets: vec![address], concrete: address }
    }

    pub fn is_symbolic(&self) -> bool {
        !self.forms.is_empty()
    }

    /// The targets of the byte whose address differs by an XOR with `distance`.
    pub fn targets_at(&self, distance: u32) -> Vec<u32> {
        self.targets.iter().map(|target| target ^ distance).collect()
    }

    /// A target that is `wanted`, unless it is proved that no values of the labels lead to any such.
    pub fn may_reach(&self, store: &mut Store, effort: u64, wanted: impl Fn(u32) -> bool) -> Option<u32> {
        let target = self.targets.iter().copied().find(|&target| wanted(target))?;
        let reaches =
            store.table(&Truth::from_fn(self.forms.len(), |case| wanted(self.targets[case])), &self.forms);
        (store.constancy(reaches, effort) != Constancy::Constant(false)).then_some(target)
    }

    pub fn new(store: &mut Store, bits: Word) -> Result<Self, Fault> {
        let concrete =
            bits.iter().rev().fold(0, |address, &bit| address << 1 | u32::from(store.concrete(bit)));
        let cut = Cut::of_address(store, &bits, CUT_STEPS);
        if cut.rank() > WIDEST {
            return Err(Fault::TooWide { bits: cut.rank(), limit: WIDEST });
        }
        let mut targets = vec![0; 1 << cut.rank()];
        for (bit, truth) in
            cut.tabulate(store, &bits).iter().enumerate().filter(|(_, truth)| !truth.is_zero())
        {
            targets
                .iter_mut()
                .enumerate()
                .for_each(|(case, target)| *target |= u32::from(truth.get(case)) << bit);
        }
        let mut address = Self { bits, forms: cut.forms(store), targets, concrete };
        address.use_index_bits(store);
        Ok(address)
    }

    /// Takes the bits of the index as the forms, where they are XORs of the present ones. All look-ups in a
    /// table then have the same targets and share one summary.
    fn use_index_bits(&mut self, store: &mut Store) {
        let rank = self.forms.len();
        let lowest = self.targets.iter().copied().min().unwrap_or(0);
        let varying = self.targets.iter().fold(0, |varying, target| varying | (target - lowest));
        let index_bit =
            |bit: u32| Truth::from_fn(rank, |case| (self.targets[case] - lowest) >> bit & 1 == 1).as_affine();
        let index_bits = (0..32).filter(|bit| varying >> bit & 1 == 1).filter_map(index_bit);
        let mut candidates: Vec<Expr> =
            index_bits.map(|(chosen, offset)| store.pick(chosen, &self.forms).inverted_if(offset)).collect();
        candidates.extend(&self.forms);
        let mut basis = Basis::default();
        candidates.retain(|&form| {
            let known = basis.members.len();
            basis.insert(store, form);
            basis.members.len() > known
        });
        if let Some(cases) = basis.tabulate(store, &self.forms, rank) {
            let inverted =
                candidates.iter().rev().fold(0, |bits, form| bits << 1 | usize::from(form.is_inverted()));
            self.targets = (0..1 << rank).map(|case| self.targets[cases[case ^ inverted] as usize]).collect();
            self.forms = candidates;
        }
    }
}
