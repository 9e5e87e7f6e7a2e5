//! The variables behind a policy's labels, their sharings, and their names.

use std::collections::BTreeMap;

use hashbrown::HashMap;

use super::bit_names::{BitNames, bit_name};
use crate::base::error::Result;
use crate::expr::{Expr, Role, Store, Variable, noise};
use crate::policy::{self, Label, Literal, Origin, Sharing};
use crate::sim::{Holder, Visitor};

/// The variables of one value or of one share.
pub(crate) struct VariableGroup {
    pub name: String,
    /// What reports call it, where another group has taken `name`.
    alias: Option<Box<str>>,
    /// The name of the label, which all its shares and instances have in common.
    pub label: String,
    pub role: Role,
    /// For a share: the number of its sharing, and its position in it.
    pub share: Option<(usize, usize)>,
    number: u32,
    width: usize,
    /// The values of the concrete run, eight to a byte, since a long run has many fresh groups.
    concrete: Box<[u8]>,
    /// For an unshared value that the policy wrote as a number.
    number_as_written: Option<Box<Literal>>,
}

impl VariableGroup {
    fn new(name: String, label: &str, role: Role, share: Option<(usize, usize)>) -> Self {
        Self {
            name,
            alias: None,
            label: label.to_owned(),
            role,
            share,
            number: 0,
            width: 0,
            concrete: Box::default(),
            number_as_written: None,
        }
    }

    fn printed_name(&self) -> &str {
        self.alias.as_deref().unwrap_or(&self.name)
    }

    pub fn variables(&self) -> impl Iterator<Item = Variable> {
        (0..self.width).map(|bit| Variable {
            role: self.role,
            label: self.number,
            bit: bit as u32,
            concrete: self.concrete[bit / 8] >> (bit % 8) & 1 == 1,
        })
    }
}

/// The bits of each share.
type Shares = Vec<Vec<Expr>>;

pub(crate) struct Labels {
    seed: u64,
    /// For the composition notions, each share of a secret is an input of its own.
    separate_shares: bool,
    /// Indexed by [`Variable::label`].
    pub groups: Vec<VariableGroup>,
    sharings: HashMap<(String, u64), (Sharing, Shares)>,
    /// How many there have been.
    sharing_count: usize,
    /// By label: the instances from 1 to before this one are gone.
    dropped: HashMap<String, u64>,
    /// The last share of a sharing is a sum, but the user knows it by name.
    last_shares: HashMap<Expr, String>,
    bit_names: BitNames,
}

fn bytes(bits: &[bool]) -> impl Iterator<Item = u8> {
    bits.chunks(8).map(|bits| bits.iter().rev().fold(0, |byte, &bit| byte << 1 | u8::from(bit)))
}

/// Lowest byte first.
pub(crate) fn hex(bits: impl IntoIterator<Item = bool>) -> String {
    bytes(&bits.into_iter().collect::<Vec<_>>()).map(|byte| format!("{byte:02x}")).collect()
}

/// Fails unless all shares have one width, which the sharing can divide into numbers.
pub(super) fn common_width(origin: &Origin, sharing: Sharing, widths: &[usize]) -> Result<usize> {
    let width = widths[0];
    if widths.iter().any(|&other| other != width) {
        let widths: Vec<String> = widths.iter().map(usize::to_string).collect();
        return Err(origin.error(format!("the shares have unequal widths: {} bits", widths.join(", "))));
    }
    match sharing {
        _ if width.saturating_mul(widths.len()) > policy::MOST_BITS => {
            Err(origin.error(format!("an entry may have at most {} bits", policy::MOST_BITS)))
        }
        _ if width == 0 => Err(origin.error("the place has no bits; give a range such as [31:0]")),
        Sharing::Arithmetic { bits: Some(bits) } if !width.is_multiple_of(bits as usize) => {
            Err(origin.error(format!("shares of {width} bits do not divide into numbers modulo 2^{bits}")))
        }
        _ => Ok(width),
    }
}

/// `first` combined with each of `others`, or with their inverses.
pub(crate) fn combine(
    store: &mut Store,
    sharing: Sharing,
    first: &[Expr],
    others: &[Vec<Expr>],
    inverse: bool,
) -> Vec<Expr> {
    others.iter().fold(first.to_vec(), |total, other| match sharing {
        Sharing::Boolean => total.iter().zip(other).map(|(&a, &b)| store.xor(a, b)).collect(),
        Sharing::Arithmetic { bits } => {
            let lane = bits.map_or(total.len(), |bits| bits as usize);
            total.chunks(lane).zip(other.chunks(lane)).flat_map(|(a, b)| store.add(a, b, inverse)).collect()
        }
    })
}

pub(crate) fn unshare(store: &mut Store, sharing: Sharing, shares: &[Vec<Expr>]) -> Vec<Expr> {
    combine(store, sharing, &shares[0], &shares[1..], false)
}

fn share_name(label: &Label, share: usize) -> String {
    match &label.shares[share].places[..] {
        [place] if label.shares.iter().filter(|other| other.places[0].text == place.text).count() == 1 => {
            place.text.clone()
        }
        _ => format!("{}.share{share}", label.name),
    }
}

impl Labels {
    pub fn new(seed: u64, separate_shares: bool) -> Self {
        Self {
            seed,
            separate_shares,
            groups: Vec::new(),
            sharings: HashMap::new(),
            sharing_count: 0,
            dropped: HashMap::new(),
            last_shares: HashMap::new(),
            bit_names: BitNames::default(),
        }
    }

    /// Keeps the names of these labels from being given to the shares of others.
    pub fn reserving(mut self, labels: &[Label]) -> Self {
        self.bit_names.labels.extend(labels.iter().map(|label| label.name.clone()));
        self
    }

    pub fn random(&self, name: &str, width: usize) -> Vec<bool> {
        let seed = name.bytes().fold(noise(self.seed), |seed, byte| noise(seed ^ u64::from(byte)));
        (0..width as u64).map(|bit| noise(seed.wrapping_add(bit)) & 1 == 1).collect()
    }

    fn group(&mut self, store: &mut Store, mut group: VariableGroup, concrete: &[bool]) -> Vec<Expr> {
        (group.number, group.width) = (self.groups.len() as u32, concrete.len());
        group.concrete = bytes(concrete).collect();
        store.declare(group.number, &group.label);
        let exprs = group.variables().map(|variable| store.variable(variable)).collect();
        self.groups.push(group);
        exprs
    }

    /// New variables that no entry of the policy names.
    pub fn add(&mut self, store: &mut Store, label: &str, role: Role, concrete: &[bool]) -> Vec<Expr> {
        let earlier = self.groups.iter().filter(|group| group.label == label).count();
        let name = if earlier == 0 { label.to_owned() } else { format!("{label}@{earlier}") };
        self.group(store, VariableGroup::new(name, label, role, None), concrete)
    }

    /// The same for one of many instances, which the caller counts.
    pub(super) fn add_instance(
        &mut self,
        store: &mut Store,
        label: &str,
        instance: u64,
        role: Role,
        concrete: &[bool],
    ) -> Vec<Expr> {
        self.group(store, VariableGroup::new(format!("{label}@{instance}"), label, role, None), concrete)
    }

    /// The shares of a label. `instance` counts those of a fresh one, and is otherwise 0.
    pub(super) fn sharing(
        &mut self,
        store: &mut Store,
        label: &Label,
        width: usize,
        instance: u64,
    ) -> Result<&[Vec<Expr>]> {
        let key = (label.name.clone(), instance);
        if !self.sharings.contains_key(&key) {
            let is_dropped = self.dropped.get(&label.name).is_some_and(|&next| (1..next).contains(&instance));
            assert!(!is_dropped, "an instance that was dropped would come back as a new one");
            let shares = self.share(store, label, width, instance)?;
            self.sharing_count += 1;
            self.sharings.insert(key.clone(), (label.sharing, shares));
        }
        Ok(&self.sharings[&key].1)
    }

    /// Lets go of the earlier instances of a fresh label, but the first and the last of them.
    pub(super) fn drop_before(&mut self, label: &Label, instance: u64) {
        let dropped = self.dropped.entry(label.name.clone()).or_insert(1);
        for spent in *dropped..instance.saturating_sub(1) {
            *dropped = spent + 1;
            for bit in self
                .sharings
                .remove(&(label.name.clone(), spent))
                .iter()
                .flat_map(|(_, shares)| shares)
                .flatten()
            {
                self.last_shares.remove(&bit.plain());
            }
        }
    }

    pub fn visit(&mut self, visitor: Visitor) {
        for (sharing, shares) in self.sharings.values_mut() {
            // No names make both shares of a number simple, so the carries keep their masks.
            let holder = if *sharing == Sharing::Boolean { Holder::Record } else { Holder::Pinned };
            shares.iter_mut().flatten().for_each(|bit| *bit = visitor(*bit, holder));
        }
        let names = std::mem::take(&mut self.last_shares).into_iter();
        self.last_shares = names.map(|(share, name)| (visitor(share, Holder::Record), name)).collect();
    }

    fn share(
        &mut self,
        store: &mut Store,
        label: &Label,
        width: usize,
        instance: u64,
    ) -> Result<Vec<Vec<Expr>>> {
        let named = |name: &str| if label.fresh { format!("{name}@{instance}") } else { name.to_owned() };
        let group = |name: &str, printed: &str, role, share| VariableGroup {
            alias: (printed != name).then(|| named(printed).into()),
            ..VariableGroup::new(named(name), &label.name, role, share)
        };
        let literals = |bits: &[bool]| bits.iter().map(|&bit| Expr::literal(bit)).collect::<Vec<_>>();
        let concrete = label
            .value
            .as_ref()
            .map_or_else(|| Ok(self.random(&named(&label.name), width)), |value| value.bits(width))?;
        let role = match label.role {
            policy::LabelRole::Fixed => return Ok(vec![literals(&concrete)]),
            policy::LabelRole::Secret => Role::Secret,
            policy::LabelRole::Mask => Role::Mask,
            policy::LabelRole::Public => Role::Public,
        };
        let (sharing, last) = (self.sharing_count, label.shares.len() - 1);
        let mut values: Vec<Vec<bool>> =
            (0..last).map(|share| self.random(&named(&format!("{} {share}", label.name)), width)).collect();
        let separate = self.separate_shares && role == Role::Secret;
        if separate {
            let others: Vec<Vec<Expr>> = values.iter().map(|bits| literals(bits)).collect();
            let rest = combine(store, label.sharing, &literals(&concrete), &others, true);
            values.push(rest.into_iter().map(|bit| bit == Expr::ONE).collect());
        }
        let share_role = if separate { Role::Secret } else { Role::Mask };
        // The secret has the first claim to its name.
        let value_name = (!separate).then(|| self.bit_names.choose(label, None, &label.name, width));
        let mut shares: Vec<Vec<Expr>> = Vec::new();
        for (share, bits) in values.iter().enumerate() {
            let name = share_name(label, share);
            let printed = self.bit_names.choose(label, Some(share), &name, width);
            shares.push(self.group(store, group(&name, &printed, share_role, Some((sharing, share))), bits));
        }
        if let Some(printed) = value_name {
            let number_as_written =
                label.value.as_ref().filter(|value| value.width().is_none()).cloned().map(Box::new);
            let value = self.group(
                store,
                VariableGroup { number_as_written, ..group(&label.name, &printed, role, None) },
                &concrete,
            );
            shares.push(combine(store, label.sharing, &value, &shares, true));
            if last > 0 {
                let name = named(&self.bit_names.choose(label, Some(last), &share_name(label, last), width));
                self.last_shares.extend(
                    (0..).zip(&shares[last]).map(|(bit, expr)| (expr.plain(), bit_name(&name, bit, width))),
                );
            }
        }
        Ok(shares)
    }

    pub fn group_of(&self, variable: Variable) -> &VariableGroup {
        &self.groups[variable.label as usize]
    }

    /// The user's name for a variable or a last share.
    pub fn name(&self, store: &Store, expr: Expr) -> Option<String> {
        let sum = store.sum(expr);
        let variable = sum
            .newest()
            .and_then(|atom| store.as_variable(atom))
            .filter(|at| sum.len() == 1 && !at.is_name());
        let name = |variable: Variable| {
            let group = self.group_of(variable);
            bit_name(group.printed_name(), variable.bit, group.width)
        };
        variable.map(name).or_else(|| self.last_shares.get(&expr).cloned())
    }

    /// The values of those `groups` that the policy wrote as numbers, in its notation.
    pub fn numbers(&self, groups: &[usize], value: impl Fn(Variable) -> bool) -> BTreeMap<String, String> {
        let number = |group: &VariableGroup| {
            let written = group.number_as_written.as_ref()?;
            Some((
                group.printed_name().to_owned(),
                written.notate(&group.variables().map(&value).collect::<Vec<_>>())?,
            ))
        };
        groups.iter().filter_map(|&group| number(&self.groups[group])).collect()
    }

    /// The hex values of those `groups` that have the role.
    pub fn values(
        &self,
        groups: &[usize],
        role: Role,
        value: impl Fn(Variable) -> bool,
    ) -> BTreeMap<String, String> {
        let groups = groups.iter().map(|&group| &self.groups[group]).filter(|group| group.role == role);
        groups.map(|group| (group.printed_name().to_owned(), hex(group.variables().map(&value)))).collect()
    }
}
