//! The labels' values in each run: masks are random, publics are fixed, and secrets are fixed in half of the runs.
//!
//! A value and all its shares but the last are drawn. The last is the expression that a proof puts on the wires, evaluated
//! on the lanes. A draw depends only on the seed, the batch and the instance, so it can be made again instead of being
//! kept, and on any thread.

use crate::base::error::Result;
use crate::base::lanes::{LANES, LaneRow};
use crate::expr::{Expr, Lanes, MaskDomain, Role, Store, ValueSet, Variable, noise};
use crate::policy::{Label, LabelRole, Sharing};
use crate::run::{Labels, combine, unshare};

pub(super) struct DrawnLabel {
    pub label: Label,
    /// Its unshared value in the concrete run of a proof. Empty if no run uses it.
    pub concrete: Vec<bool>,
    /// What each of its numbers is uniform over, unless that is all values of their bits.
    domain: Option<MaskDomain>,
    /// Over variables whose `label` is 0 for the value, and 1 more than its position for a share.
    last_share: Vec<Expr>,
}

impl DrawnLabel {
    fn new(store: &mut Store, label: &Label, width: usize, seed: u64) -> Result<Self> {
        let domain = label.sharing.layout().map(|layout| ValueSet::modulo(layout.modulus));
        let mut drawn = Self { label: label.clone(), concrete: Vec::new(), domain, last_share: Vec::new() };
        if width > 0 {
            let (mut scratch, mut labels) = (Store::new(), Labels::new(seed, false));
            let mut shares = labels.sharing(&mut scratch, label, width, 0)?.to_vec();
            shares.iter_mut().flatten().for_each(|bit| *bit = Expr::literal(scratch.concrete(*bit)));
            drawn.concrete =
                unshare(&mut scratch, label.sharing, &shares).iter().map(|&it| it == Expr::ONE).collect();
        }
        if width > 0 && label.shares.len() > 1 {
            let variables = |label: u32| {
                let variable =
                    |bit| store.variable(Variable { role: Role::Public, label, bit, concrete: false });
                (0..width as u32).map(variable).collect()
            };
            let parts: Vec<Vec<Expr>> = (0..label.shares.len() as u32).map(variables).collect();
            drawn.last_share = combine(store, label.sharing, &parts[0], &parts[1..], true);
        }
        Ok(drawn)
    }

    /// A uniform value or share in each lane. All the labels' randomness comes from here.
    fn uniform(&self, stream: u64, is_share: bool) -> Vec<LaneRow> {
        let (bits, sharing) = (self.concrete.len(), self.label.sharing);
        let seed = |bit: usize, word: usize| noise(stream ^ (bit * LANES + word) as u64);
        let is_ranged = !is_share || matches!(sharing, Sharing::Modular(_));
        let Some((layout, domain)) = sharing.layout().zip(self.domain.as_ref()).filter(|_| is_ranged) else {
            return (0..bits).map(|bit| LaneRow(std::array::from_fn(|word| seed(bit, word)))).collect();
        };
        let number = |first: usize| {
            let words: [_; LANES / 64] = std::array::from_fn(|word| domain.draw_lanes(seed(first, word)));
            let digits =
                Vec::from_iter((0..domain.digits).map(|digit| LaneRow(words.each_ref().map(|it| it[digit]))));
            layout.modulus.extend(&digits, layout.width(bits), LaneRow::filled(false))
        };
        (0..bits).step_by(layout.width(bits)).flat_map(number).collect()
    }
}

pub(super) struct LabelSampler {
    store: Store,
    /// In the policy's order.
    pub labels: Vec<DrawnLabel>,
    seed: u64,
}

impl LabelSampler {
    /// Takes each label with its width, which is 0 if no run uses it.
    pub fn new<'a>(widths: impl Iterator<Item = (&'a Label, usize)>, seed: u64) -> Result<Self> {
        let mut store = Store::new();
        let labels = widths
            .map(|(label, width)| DrawnLabel::new(&mut store, label, width, seed))
            .collect::<Result<_>>()?;
        Ok(Self { store, labels, seed })
    }

    pub fn batch(&self, number: usize) -> Draws<'_> {
        let stream = noise(noise(self.seed) ^ noise(number as u64).rotate_left(32));
        let is_random = LaneRow(std::array::from_fn(|word| noise(!stream ^ word as u64)));
        Draws { sampler: self, stream, is_random }
    }
}

/// The values of one batch of runs.
pub(super) struct Draws<'a> {
    pub sampler: &'a LabelSampler,
    pub stream: u64,
    /// The lanes whose secrets are random.
    pub is_random: LaneRow,
}

/// The stream of a label's value, which is part 0, or of a share.
fn branch(stream: u64, label: usize, part: usize, instance: u64) -> u64 {
    [label as u64, part as u64, instance].into_iter().fold(noise(stream), |stream, key| noise(stream ^ key))
}

impl Draws<'_> {
    /// The bits of a label's unshared value. `instance` counts the values of a fresh one.
    pub fn value(&self, label: usize, instance: u64) -> Vec<LaneRow> {
        let drawn = &self.sampler.labels[label];
        let uniform = |stream| drawn.uniform(branch(stream, label, 0, instance), false);
        let fixed = || -> Vec<LaneRow> {
            match instance == 0 || drawn.label.value.is_some() {
                true => drawn.concrete.iter().map(|&bit| LaneRow::filled(bit)).collect(),
                false => uniform(self.sampler.seed).iter().map(|row| LaneRow::filled(row.get(0))).collect(),
            }
        };
        match drawn.label.role {
            LabelRole::Mask => uniform(self.stream),
            LabelRole::Public | LabelRole::Fixed => fixed(),
            LabelRole::Secret => {
                let both = fixed().into_iter().zip(uniform(self.stream));
                both.map(|(fixed, random)| self.is_random.select(fixed, random)).collect()
            }
        }
    }

    /// The bits of one of its shares.
    pub fn share(&self, label: usize, share: usize, instance: u64) -> Vec<LaneRow> {
        let (drawn, store) = (&self.sampler.labels[label], &self.sampler.store);
        let random_share =
            |share: usize| drawn.uniform(branch(self.stream, label, 1 + share, instance), true);
        if drawn.last_share.is_empty() {
            return self.value(label, instance);
        } else if share + 1 < drawn.label.shares.len() {
            return random_share(share);
        }
        let parts =
            Vec::from_iter(std::iter::once(self.value(label, instance)).chain((0..share).map(random_share)));
        let assign =
            |variable: Variable, word: usize| parts[variable.label as usize][variable.bit as usize].0[word];
        let mut lanes = Lanes::new(LANES / 64);
        let row = |&bit: &Expr| {
            let words =
                lanes.evaluate(store, store.sum(bit), assign).try_into().expect("a word for 64 lanes");
            LaneRow(words) ^ LaneRow::filled(bit.is_inverted())
        };
        drawn.last_share.iter().map(row).collect()
    }
}
