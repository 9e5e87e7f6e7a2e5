//! The variables behind a policy's labels, their sharings, and their names.

mod bit_names;
mod numbers;
mod tested;

use std::collections::BTreeMap;

use hashbrown::HashMap;

use crate::base::error::Result;
use crate::expr::{Expr, MaskDomain, Modulus, Role, Store, Variable, noise};
use crate::policy::{self, Label, Literal, NumberLayout, Origin, Sharing};
use crate::sim::{Holder, Visitor};
use bit_names::{BitNames, bit_name};
pub(crate) use numbers::list as list_numbers;

/// The variables of one value or of one share.
pub(crate) struct VariableGroup {
    pub name: String,
    /// What reports call it, where another group has taken `name`.
    alias: Option<Box<str>>,
    /// The name of the label, which all its shares and instances have in common.
    pub label: String,
    pub role: Role,
    /// That of its variables. A ranged mask is no mask to the store.
    variable_role: Role,
    /// For the last share of numbers modulo q: the group of those numbers, which are in no expression.
    pub value: Option<usize>,
    /// It was made at a branch or where paths join, and no label of the policy will bring it back.
    pub is_of_path: bool,
    layout: Option<NumberLayout>,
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
            variable_role: role,
            value: None,
            is_of_path: false,
            layout: None,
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
            role: self.variable_role,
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
    /// A last share and a clamped number are no variables, but the user knows them by name.
    compound_bits: HashMap<Expr, String>,
    bit_names: BitNames,
    domains: HashMap<Modulus, MaskDomain>,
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
    if width.saturating_mul(widths.len()) > policy::MOST_BITS {
        return Err(origin.error(format!("an entry may have at most {} bits", policy::MOST_BITS)));
    }
    if width == 0 {
        return Err(origin.error("the place has no bits; give a range such as [31:0]"));
    }
    sharing.check_width(origin, width).map(|()| width)
}

/// `first` combined with each of `others`, or with their inverses.
pub(crate) fn combine(
    store: &mut Store,
    sharing: Sharing,
    first: &[Expr],
    others: &[Vec<Expr>],
    inverse: bool,
) -> Vec<Expr> {
    if let Sharing::Modular(layout) = sharing {
        let operands = Vec::from_iter([first].into_iter().chain(others.iter().map(Vec::as_slice)));
        return numbers::add(store, layout, &operands, inverse);
    }
    others.iter().fold(first.to_vec(), |total, other| match sharing {
        Sharing::Arithmetic { bits } => {
            let lane = bits.map_or(total.len(), |bits| bits as usize);
            total.chunks(lane).zip(other.chunks(lane)).flat_map(|(a, b)| store.add(a, b, inverse)).collect()
        }
        _ => total.iter().zip(other).map(|(&a, &b)| store.xor(a, b)).collect(),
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
            compound_bits: HashMap::new(),
            bit_names: BitNames::default(),
            domains: HashMap::new(),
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

    fn group(&mut self, store: &mut Store, group: VariableGroup, concrete: &[bool]) -> Vec<Expr> {
        match group.layout {
            Some(layout) if group.role == Role::Mask && !layout.modulus.q.is_power_of_two() => {
                self.ranged_numbers(store, group, concrete, None)
            }
            Some(_) => self.free_numbers(store, group, concrete),
            None => {
                let number = self.register(store, group, concrete);
                self.groups[number].variables().map(|variable| store.variable(variable)).collect()
            }
        }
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
    pub fn sharing(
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

    /// The shares of each label and instance so far, in no order.
    pub fn sharings(&self) -> impl Iterator<Item = (&str, u64, &[Vec<Expr>])> {
        self.sharings.iter().map(|((label, instance), (_, shares))| (label.as_str(), *instance, &shares[..]))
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
                self.compound_bits.remove(&bit.plain());
            }
        }
    }

    pub fn visit(&mut self, visitor: Visitor) {
        for (sharing, shares) in self.sharings.values_mut() {
            // No names make both shares of a number simple, so the carries keep their masks.
            let holder =
                if matches!(sharing, Sharing::Arithmetic { .. }) { Holder::Pinned } else { Holder::Record };
            shares.iter_mut().flatten().for_each(|bit| *bit = visitor(*bit, holder));
        }
        let names = std::mem::take(&mut self.compound_bits).into_iter();
        self.compound_bits = names.map(|(share, name)| (visitor(share, Holder::Record), name)).collect();
    }

    fn share(
        &mut self,
        store: &mut Store,
        label: &Label,
        width: usize,
        instance: u64,
    ) -> Result<Vec<Vec<Expr>>> {
        let named = |name: &str| if label.fresh { format!("{name}@{instance}") } else { name.to_owned() };
        let group = |name: &str, printed: &str, role, share, layout| VariableGroup {
            alias: (printed != name).then(|| named(printed).into()),
            layout,
            ..VariableGroup::new(named(name), &label.name, role, share)
        };
        let literals = |bits: &[bool]| bits.iter().map(|&bit| Expr::literal(bit)).collect::<Vec<_>>();
        let random = |name: &str, layout: Option<NumberLayout>| match layout {
            Some(layout) => self.random_numbers(&named(name), layout, width),
            None => self.random(&named(name), width),
        };
        let concrete =
            label.stated_bits(width)?.unwrap_or_else(|| random(&label.name, label.sharing.layout()));
        let role = match label.role {
            policy::LabelRole::Fixed => return Ok(vec![literals(&concrete)]),
            policy::LabelRole::Secret => Role::Secret,
            policy::LabelRole::Mask => Role::Mask,
            policy::LabelRole::Public => Role::Public,
        };
        let (sharing, last) = (self.sharing_count, label.shares.len() - 1);
        let modular = label.sharing.layout().filter(|_| matches!(label.sharing, Sharing::Modular(_)));
        let mut values: Vec<Vec<bool>> =
            (0..last).map(|share| random(&format!("{} {share}", label.name), modular)).collect();
        let separate = self.separate_shares && role == Role::Secret;
        let is_ranged = modular.is_some() && last > 0 && !separate;
        if separate || is_ranged {
            let others: Vec<Vec<Expr>> = values.iter().map(|bits| literals(bits)).collect();
            let rest = combine(store, label.sharing, &literals(&concrete), &others, true);
            values.push(rest.into_iter().map(|bit| bit == Expr::ONE).collect());
        }
        let share_role = if separate { Role::Secret } else { Role::Mask };
        // The secret has the first claim to its name.
        let value = (!separate).then(|| VariableGroup {
            number_as_written: label
                .value
                .as_ref()
                .filter(|value| value.width().is_none())
                .cloned()
                .map(Box::new),
            ..group(
                &label.name,
                &self.bit_names.choose(label, None, &label.name, width),
                role,
                None,
                label.sharing.layout(),
            )
        });
        let share_group = |(share, bits): (usize, Vec<bool>)| {
            let name = share_name(label, share);
            let printed = self.bit_names.choose(label, Some(share), &name, width);
            (group(&name, &printed, share_role, Some((sharing, share)), modular), bits)
        };
        let groups: Vec<_> = values.into_iter().enumerate().map(share_group).collect();
        let value = match value {
            Some(value) if is_ranged => return Ok(self.modular_shares(store, (value, concrete), groups)),
            value => value,
        };
        let mut shares: Shares =
            groups.into_iter().map(|(group, bits)| self.group(store, group, &bits)).collect();
        if let Some(value) = value {
            let value = self.group(store, value, &concrete);
            if last == 0 {
                return Ok(vec![value]);
            }
            shares.push(combine(store, label.sharing, &value, &shares, true));
            let name = named(&self.bit_names.choose(label, Some(last), &share_name(label, last), width));
            self.compound_bits.extend(
                (0..).zip(&shares[last]).map(|(bit, expr)| (expr.plain(), bit_name(&name, bit, width))),
            );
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
        let name = |variable: Variable| self.group_of(variable).bit_name(variable.bit);
        variable.map(name).or_else(|| self.compound_bits.get(&expr).cloned())
    }

    /// The values of those `groups` that are numbers in a range, or that the policy wrote as numbers, in its notation.
    pub fn numbers(
        &self,
        groups: &[usize],
        value: impl Fn(Variable) -> bool,
        is_chosen: impl Fn(Variable) -> bool,
    ) -> BTreeMap<String, String> {
        let number = |group: &VariableGroup| {
            if let Some(numbers) = group.numbers(&value).filter(|_| group.role != Role::Mask) {
                return Some((group.printed_name().to_owned(), group.notate(&numbers, &is_chosen)));
            }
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
        let bytes = |group: &VariableGroup| match group.numbers(&value) {
            Some(numbers) => {
                hex(numbers.iter().flat_map(|&it| Modulus::write(it, group.width / numbers.len())))
            }
            None => hex(group.variables().map(&value)),
        };
        groups.map(|group| (group.printed_name().to_owned(), bytes(group))).collect()
    }
}
