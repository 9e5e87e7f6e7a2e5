//! Gives each labelled bit a variable, and each input its function in each cycle.

use crate::circuit::{Circuit, Label, Renewal, Role};
use crate::truth::{Function, Tables, ZERO};

/// Every share is a variable of its own, and the unshared value is a function of them. Given that value,
/// the shares are then distributed just as the model says.
pub struct Stimulus {
    /// By cycle, port and bit.
    pub ports: Vec<Vec<Vec<Function>>>,
    /// By port and bit: what the inputs hold before cycle 0.
    pub before: Vec<Vec<Function>>,
    pub secret_bits: Vec<Function>,
    pub public_bits: Vec<Function>,
    pub share_bits: Vec<ShareBit>,
}

#[derive(Clone, Copy)]
pub struct ShareBit {
    pub function: Function,
    pub sharing: usize,
    pub index: usize,
}

impl Stimulus {
    pub fn new(circuit: &Circuit, tables: &mut Tables) -> Self {
        let idle: Vec<Vec<Function>> = circuit.port_widths.iter().map(|&width| vec![ZERO; width]).collect();
        let mut stimulus = Self {
            ports: vec![idle.clone(); circuit.cycles],
            before: idle,
            secret_bits: vec![],
            public_bits: vec![],
            share_bits: vec![],
        };
        let mut stride = 1;
        for label in &circuit.labels {
            let width = circuit.label_width(label);
            if let Role::Fixed(value) = label.role {
                let bits: Vec<Function> =
                    (0..width).map(|bit| Function::constant(value >> bit & 1 == 1)).collect();
                if label.shares[0].cycles.contains(&0) {
                    stimulus.before[label.shares[0].port].clone_from(&bits);
                }
                stimulus.drive(label, 0, &[bits]);
                continue;
            }
            for instance in 0..Circuit::instances(label) {
                let shares = stimulus.add_sharing(circuit, label, stride, tables);
                stride *= circuit.radices(label).iter().product::<usize>();
                stimulus.drive(label, instance, &shares);
            }
        }
        stimulus
    }

    /// Takes the digits of a row's number from `first` on, and returns them share by share.
    fn add_sharing(
        &mut self,
        circuit: &Circuit,
        label: &Label,
        first: usize,
        tables: &mut Tables,
    ) -> Vec<Vec<Function>> {
        let (radices, modulus) = (circuit.radices(label), circuit.modulus_of(label));
        let digit = |index: usize, row: usize| {
            row / first / radices[..index].iter().product::<usize>() % radices[index]
        };
        let mut word = |value: &dyn Fn(usize) -> usize| -> Vec<Function> {
            (0..circuit.label_width(label))
                .map(|bit| tables.tabulate(|row| value(row) >> bit & 1 == 1))
                .collect()
        };
        let (indices, last) = (0..label.shares.len(), label.shares.len() - 1);
        let share_in_row = |index: usize, row: usize| match modulus {
            Some(modulus) if !modulus.is_boolean => modulus.encode(digit(index, row)),
            Some(modulus) if index == last => {
                (0..last).fold(modulus.encode(digit(last, row)), |share, other| share ^ digit(other, row))
            }
            _ => digit(index, row),
        };
        let shares: Vec<_> = indices.clone().map(|index| word(&|row| share_in_row(index, row))).collect();
        let unshared = word(&|row| {
            let digits = indices.clone().map(|index| digit(index, row));
            match modulus {
                Some(modulus) if modulus.is_boolean => digit(last, row),
                _ if label.arithmetic => digits.sum::<usize>() % radices[0],
                _ => digits.fold(0, |left, right| left ^ right),
            }
        });
        match label.role {
            Role::Secret => {
                self.secret_bits.extend(unshared);
                for index in indices {
                    self.share_bits.extend(
                        word(&|row| digit(index, row)).into_iter().map(|function| ShareBit {
                            function,
                            sharing: first,
                            index,
                        }),
                    );
                }
            }
            Role::Public => self.public_bits.extend(unshared),
            Role::Mask | Role::Fixed(_) => {}
        }
        shares
    }

    fn drive(&mut self, label: &Label, instance: usize, values: &[Vec<Function>]) {
        for (share, value) in label.shares.iter().zip(values) {
            for (position, cycle) in share.cycles.clone().enumerate() {
                if label.renewal == Renewal::Never || position == instance {
                    self.ports[cycle][share.port].clone_from(value);
                }
            }
        }
    }
}
