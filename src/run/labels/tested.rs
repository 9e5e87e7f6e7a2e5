//! The variables that paths bring: masks as a branch has narrowed them, and publics that stand for what paths differ in.

use super::{Labels, VariableGroup};
use crate::expr::{Expr, MaskDomain, RangedGroup, Role, Store, Variable};

impl Labels {
    fn group_of_path(&self, name: &str, label: &str, role: Role) -> VariableGroup {
        let group = VariableGroup::new(format!("{name}{}", self.groups.len()), label, role, None);
        VariableGroup { is_of_path: true, ..group }
    }

    /// Uniform masks or publics, which reports call `name` with a number, and count as a part of `label`.
    pub fn add_of_path(
        &mut self,
        store: &mut Store,
        [name, label]: [&str; 2],
        role: Role,
        concrete: &[bool],
    ) -> Vec<Expr> {
        self.group(store, self.group_of_path(name, label, role), concrete)
    }

    /// The digits of one mask that is uniform over `domain`.
    pub fn add_narrowed(
        &mut self,
        store: &mut Store,
        label: &str,
        domain: MaskDomain,
        concrete: &[bool],
        tested: Variable,
    ) -> Vec<Expr> {
        let (width, origin) = (concrete.len(), Some(store.origin(tested.label)));
        let ranged = RangedGroup { domain, width, concrete: concrete.to_vec(), share: None, origin };
        let group =
            VariableGroup { variable_role: ranged.role(), ..self.group_of_path("tested", label, Role::Mask) };
        let number = self.register(store, group, concrete);
        store.ranged_variables(number as u32, label, ranged).concat()
    }

    /// Whether the variables of one group are distributed as those of another.
    pub fn are_alike(&self, store: &Store, groups: [u32; 2]) -> bool {
        let [ours, theirs] = groups.map(|number| {
            let (group, ranged) = (&self.groups[number as usize], store.ranged_group(number));
            (&group.label, group.role, group.width, ranged.map(|ranged| (&ranged.domain, ranged.width)))
        });
        ours == theirs
    }

    /// One variable of a group that is no share. A collection may have dropped it.
    pub fn variable(&self, store: &mut Store, group: u32, bit: u32) -> Expr {
        let (own, bit) = (&self.groups[group as usize], bit as usize);
        let variable = own.variables().nth(bit).expect("the group has this bit");
        match (store.find_variable(variable), store.ranged_group(group).cloned()) {
            (Some(known), _) => known,
            (None, Some(ranged)) => {
                let width = ranged.width;
                store.ranged_variables(group, &own.label, ranged)[bit / width][bit % width]
            }
            (None, None) => store.variable(variable),
        }
    }
}
