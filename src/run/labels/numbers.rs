//! The variables of labels that are numbers in a range.
//!
//! A secret or a public takes any value, so it is free bits that are [clamped](Modulus::clamp) to the range. A mask and
//! each share modulo q must be uniform there, and are [ranged](RangedGroup) variables.

use super::bit_names::bit_name;
use super::{Labels, Shares, VariableGroup, bytes};
use crate::expr::{Edge, Expr, Formula, ModularShare, Modulus, RangedGroup, Store, ValueSet, Variable};
use crate::policy::NumberLayout;

/// A witness lists a longer value in part.
const LISTED_NUMBERS: usize = 8;
/// Bits beyond the modulus's, which leave no bias to speak of in the concrete run.
const SPARE_BITS: usize = 32;

/// Applies `gates` to the same number of each operand.
fn for_each_number(
    store: &mut Store,
    layout: NumberLayout,
    operands: &[&[Expr]],
    gates: impl Fn(&mut Formula, &[Vec<Edge>]) -> Vec<Edge>,
) -> Vec<Expr> {
    let (mut formula, width) = (Formula::default(), layout.width(operands[0].len()));
    let numbers = Vec::from_iter((0..operands.len()).map(|at| formula.inputs(at * width..(at + 1) * width)));
    let digits = gates(&mut formula, &numbers);
    let formula = formula.cone(&layout.modulus.extend(&digits, width, Edge::ZERO));
    let number = |first: usize| {
        store.expand(
            &formula,
            &Vec::from_iter(operands.iter().flat_map(|bits| &bits[first..][..width]).copied()),
        )
    };
    (0..operands[0].len()).step_by(width).flat_map(number).collect()
}

/// The reduced sums or differences. The operands may be any numbers that fit their bits.
pub(super) fn add(
    store: &mut Store,
    layout: NumberLayout,
    operands: &[&[Expr]],
    subtract: bool,
) -> Vec<Expr> {
    for_each_number(store, layout, operands, |formula, numbers| {
        let residues = Vec::from_iter(numbers.iter().map(|number| layout.modulus.residue(formula, number)));
        let total =
            residues.into_iter().reduce(|total, it| layout.modulus.add(formula, [&total, &it], subtract));
        total.expect("there is an operand")
    })
}

/// One number, or a list of them.
pub(crate) fn list(numbers: &[i128]) -> String {
    let shown = Vec::from_iter(numbers.iter().take(LISTED_NUMBERS).map(i128::to_string)).join(", ");
    match numbers.len() {
        1 => shown,
        count => format!("[{shown}{}]", if count > LISTED_NUMBERS { ", .." } else { "" }),
    }
}

impl VariableGroup {
    /// The numbers that its free bits stand for.
    pub(super) fn numbers(&self, value: impl Fn(Variable) -> bool) -> Option<Vec<i128>> {
        let (layout, bits) = (self.layout?, Vec::from_iter(self.variables().map(value)));
        let number = |bits: &[bool]| layout.modulus.read(&bits[..layout.modulus.digits()]);
        let clamped = |number: i128| if layout.modulus.range().contains(&number) { number } else { 0 };
        Some(bits.chunks(layout.width(self.width)).map(number).map(clamped).collect())
    }

    /// Of many numbers, only those that `is_chosen` has a bit of, by their index.
    pub(super) fn notate(&self, numbers: &[i128], is_chosen: impl Fn(Variable) -> bool) -> String {
        let chosen = self.variables().filter(|&variable| is_chosen(variable));
        let mut chosen =
            Vec::from_iter(chosen.map(|variable| variable.bit as usize * numbers.len() / self.width));
        chosen.dedup();
        if numbers.len() <= LISTED_NUMBERS || chosen.is_empty() {
            return list(numbers);
        }
        format!(
            "{{{}}}",
            Vec::from_iter(chosen.into_iter().map(|at| format!("{at}: {}", numbers[at]))).join(", ")
        )
    }

    /// Bit 3 of number 2 is `x[2][3]`.
    pub(super) fn bit_name(&self, bit: u32) -> String {
        match self
            .layout
            .map(|layout| layout.width(self.width) as u32)
            .filter(|&it| it as usize != self.width)
        {
            Some(width) => format!("{}[{}][{}]", self.printed_name(), bit / width, bit % width),
            None => bit_name(self.printed_name(), bit, self.width),
        }
    }
}

impl Labels {
    /// `width` bits of numbers in the range.
    pub(super) fn random_numbers(&self, name: &str, layout: NumberLayout, width: usize) -> Vec<bool> {
        let (own, wide) = (layout.width(width), layout.modulus.digits() + SPARE_BITS);
        let bits = self.random(name, width / own * wide);
        bits.chunks(wide)
            .flat_map(|bits| Modulus::write(layout.modulus.reduce(layout.modulus.read(bits)), own))
            .collect()
    }

    /// `value` of the variable, unless it is in a last share modulo q. That follows from the number and the other shares.
    pub fn tied(&self, variable: Variable, value: impl Fn(Variable) -> bool) -> bool {
        let group = self.group_of(variable);
        let (Some(first), Some(layout)) = (group.value, group.layout) else { return value(variable) };
        let (width, bit) = (layout.width(group.width), variable.bit as usize);
        let number = |group: &VariableGroup| group.numbers(&value).map_or(0, |numbers| numbers[bit / width]);
        let rest =
            self.groups[first..variable.label as usize].iter().map(number).reduce(|rest, share| rest - share);
        layout.modulus.reduce(rest.unwrap_or(0)) >> (bit % width) & 1 == 1
    }

    /// Lists a group, and makes none of its variables.
    pub(super) fn register(
        &mut self,
        store: &mut Store,
        mut group: VariableGroup,
        concrete: &[bool],
    ) -> usize {
        (group.number, group.width) = (self.groups.len() as u32, concrete.len());
        group.concrete = bytes(concrete).collect();
        store.declare(group.number, &group.label);
        store.declare_range(group.number, group.layout.is_some(), group.share.is_some());
        self.groups.push(group);
        self.groups.len() - 1
    }

    /// The bits of numbers that take any value in the range, or of uniform masks that fill theirs.
    pub(super) fn free_numbers(
        &mut self,
        store: &mut Store,
        group: VariableGroup,
        concrete: &[bool],
    ) -> Vec<Expr> {
        let layout = group.layout.expect("the group holds numbers");
        let (number, digits, width) =
            (self.register(store, group, concrete), layout.modulus.digits(), concrete.len());
        let group = &self.groups[number];
        let is_digit = |variable: &Variable| variable.bit as usize % layout.width(width) < digits;
        let free = group
            .variables()
            .map(|variable| if is_digit(&variable) { store.variable(variable) } else { Expr::ZERO });
        let free = Vec::from_iter(free);
        let bits = for_each_number(store, layout, &[&free], |formula, numbers| {
            match layout.modulus.q.is_power_of_two() {
                true => numbers[0][..digits].to_vec(),
                false => layout.modulus.clamp(formula, &numbers[0][..digits]),
            }
        });
        let named = group.variables().zip(&bits).filter(|(variable, _)| is_digit(variable));
        self.compound_bits.extend(named.map(|(variable, bit)| (bit.plain(), group.bit_name(variable.bit))));
        bits
    }

    /// The bits of numbers that are uniform in the range.
    pub(super) fn ranged_numbers(
        &mut self,
        store: &mut Store,
        group: VariableGroup,
        concrete: &[bool],
        share: Option<ModularShare>,
    ) -> Vec<Expr> {
        let layout = group.layout.expect("the group holds numbers");
        let (modulus, width) = (layout.modulus, layout.width(concrete.len()));
        let domain = self.domains.entry(modulus).or_insert_with(|| ValueSet::modulo(modulus)).clone();
        let value = share.as_ref().filter(|share| share.is_last()).map(|share| share.value as usize);
        let ranged = RangedGroup { domain, width, concrete: concrete.to_vec(), share, origin: None };
        let number =
            self.register(store, VariableGroup { variable_role: ranged.role(), value, ..group }, concrete);
        let numbers = store.ranged_variables(number as u32, &self.groups[number].label, ranged);
        numbers.iter().flat_map(|digits| modulus.extend(digits, width, Expr::ZERO)).collect()
    }

    /// Each share is a group of its own. They come with their concrete bits, as `value` does.
    pub(super) fn modular_shares(
        &mut self,
        store: &mut Store,
        (value, concrete): (VariableGroup, Vec<bool>),
        shares: Vec<(VariableGroup, Vec<bool>)>,
    ) -> Shares {
        let (modulus, role, count) =
            (value.layout.expect("the group holds numbers").modulus, value.role, shares.len());
        let value = self.register(store, value, &concrete) as u32;
        let share = |(index, (group, bits)): (usize, (VariableGroup, Vec<bool>))| {
            let share = ModularShare { modulus, value, role, concrete: concrete.clone(), index, count };
            self.ranged_numbers(store, group, &bits, Some(share))
        };
        shares.into_iter().enumerate().map(share).collect()
    }
}
