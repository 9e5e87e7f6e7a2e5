//! The value, expression, stability and glitch set of any wire in any cycle, answered by replaying the run.

use std::collections::BTreeMap;
use std::path::Path;

use crate::base::error::{Error, Result, bail, suggestion};
use crate::explain::describe::Wording;
use crate::expr::{Expr, Lanes, Variable};
use crate::leakage::{Leakage, Session};
use crate::policy::{Options, Policy, Settings};
use crate::report::without_bit;
use crate::run::{Captured, Design, unshare};
use crate::sim::Stability;

/// A design with its policy, ready to be replayed.
pub struct Simulation {
    pub(super) design: Design,
    policy: Policy,
    settings: Settings,
}

/// One wire in one cycle. Expressions are in the policy's label names, and shortened where long.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Wire {
    /// With its index, if the signal has more than one bit.
    pub name: String,
    /// Its value in the concrete run.
    pub concrete: bool,
    /// Its settled value as a function of the labelled bits.
    pub expression: String,
    /// Whether it cannot glitch.
    pub stable: bool,
    /// What its glitches show, without constants and up to inversion. In the transition and robust models
    /// that includes the previous values of unstable sources.
    pub glitch_set: Vec<String>,
}

/// The outputs of a finished run, as functions of the labels.
pub struct Outputs {
    session: Session,
    values: BTreeMap<String, Vec<Expr>>,
}

impl Simulation {
    /// Loads a netlist or firmware and its policy, as [`verify`](crate::verify) does.
    pub fn open(input: &Path, options: &Options) -> Result<Self> {
        let (policy, settings) = crate::run::load_policy(input, options)?;
        Ok(Self { design: Design::load(input, &policy, &settings)?, policy, settings })
    }

    /// A new run that tracks stability, whatever the model.
    pub(super) fn replay(&self) -> Result<(Session, Leakage)> {
        let mut leakage = Leakage::new(&self.settings);
        if leakage.stability == Stability::Untracked {
            leakage.stability =
                if self.settings.stability { Stability::Unchanged } else { Stability::Nothing };
        }
        Ok((Session::start(&self.design, &self.policy, &self.settings, &leakage)?, leakage))
    }

    /// The bits of `name`, `name[i]` or `name[hi:lo]` in a cycle, lowest first. Of a cycle with two halves, each bit
    /// shows the second, or the first if it is stable in the second.
    pub fn wire(&self, name: &str, cycle: u64) -> Result<Vec<Wire>> {
        let signal = self.design.netlist().place(name)?;
        let word = if self.design.netlist().signal(name).is_some() { name } else { without_bit(name) };
        let (mut session, leakage) = self.replay()?;
        let (mut wires, mut reached): (Vec<Wire>, _) = (Vec::new(), 0);
        while reached <= cycle {
            let Some(step) = session.step()? else {
                bail!("there is no cycle {cycle}: the run has only {reached}")
            };
            reached += u64::from(step.is_complete());
            if step.number < cycle {
                continue;
            }
            let Session { sim, labels, .. } = &mut session;
            let wire = |(position, &net)| {
                let expr = sim.expr(net);
                let glitches = sim.glitches(&[sim.program.cell(net)], leakage.transitions, leakage.effort);
                let wording = Wording { store: sim.store(), labels };
                let index = signal.index_of(position);
                Wire {
                    name: if signal.nets.len() == 1 { name.to_owned() } else { format!("{word}[{index}]") },
                    concrete: sim.store().concrete(expr),
                    expression: wording.expr(expr),
                    stable: glitches.stable,
                    glitch_set: glitches.members.iter().map(|&member| wording.expr(member)).collect(),
                }
            };
            let mut earlier = wires.into_iter();
            let latest = |wire: Wire| earlier.next().filter(|_| wire.stable).unwrap_or(wire);
            wires = signal.nets.iter().enumerate().map(wire).map(latest).collect();
        }
        Ok(wires)
    }

    /// Runs to the end. Fails if the run could not be followed symbolically that far.
    pub fn outputs(&self) -> Result<Outputs> {
        let leakage = Leakage { stability: Stability::Untracked, ..Leakage::new(&self.settings) };
        let mut session = Session::start(&self.design, &self.policy, &self.settings, &leakage)?;
        while session.step()?.is_some() {}
        let ending = session.run.finish(&mut session.sim)?;
        if ending.concrete || !ending.stops.is_empty() {
            bail!("the run cannot be followed symbolically to its end; `aleak verify` says why");
        }
        let value = |Captured { output, shares }| {
            (output.name, unshare(session.sim.store_mut(), output.sharing, &shares))
        };
        let values = ending.outputs.into_iter().map(value).collect();
        Ok(Outputs { session, values })
    }
}

impl Outputs {
    /// The unshared value of an output, lowest byte first.
    ///
    /// `assignment` gives bytes, lowest first, by the name of a label or by the place of any share but the
    /// last. All others keep their values from the concrete run.
    pub fn value_under(&self, output: &str, assignment: &BTreeMap<String, Vec<u8>>) -> Result<Vec<u8>> {
        let Session { sim, labels, .. } = &self.session;
        let unknown = |what: &str, name: &str, known: Vec<&str>| {
            Error::new(format!("no {what} `{name}`{}", suggestion(name, known)))
        };
        let bits = self
            .values
            .get(output)
            .ok_or_else(|| unknown("output", output, self.values.keys().map(String::as_str).collect()))?;
        if let Some(name) =
            assignment.keys().find(|&name| labels.groups.iter().all(|group| group.name != *name))
        {
            return Err(unknown(
                "label",
                name,
                labels.groups.iter().map(|group| group.name.as_str()).collect(),
            ));
        }
        let given = |variable: Variable| match assignment.get(&labels.group_of(variable).name) {
            Some(bytes) => {
                bytes.get(variable.bit as usize / 8).is_some_and(|byte| byte >> (variable.bit % 8) & 1 == 1)
            }
            None => variable.concrete,
        };
        let assign = |variable: Variable, _| u64::from(labels.tied(variable, given));
        let mut lanes = Lanes::new(1);
        let mut bytes = vec![0; bits.len().div_ceil(8)];
        for (position, &bit) in bits.iter().enumerate() {
            let value =
                (lanes.evaluate(sim.store(), sim.store().sum(bit), assign)[0] & 1 == 1) != bit.is_inverted();
            bytes[position / 8] |= u8::from(value) << (position % 8);
        }
        Ok(bytes)
    }
}
