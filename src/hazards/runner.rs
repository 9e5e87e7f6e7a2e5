//! Verifies one vector after another on a core that is loaded and compiled once.

use std::collections::BTreeSet;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use super::vector::TestVector;
use crate::base::error::Result;
use crate::base::limits::Limits;
use crate::cpu::LinkedCore;
use crate::explain::describe;
use crate::firmware::Firmware;
use crate::leakage::Leakage;
use crate::policy::{self, Options, Settings, Target};
use crate::prove::{Distinguisher, Prover};
use crate::report::{Verdict, named_part, unit, without_bit};
use crate::run::{Checked, Design, Ending, FirmwareRun, Labels, Obstacle, Run};
use crate::sim::{Program, Simulator};
use crate::verify::{FailedProbe, FirstOrder, Sink};

/// A signal on which a probe sees both shares.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Meeting {
    /// The instance that it lies in.
    pub component: String,
    pub signal: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum VectorOutcome {
    Secure {
        cycles: u64,
    },
    /// The earliest comes first.
    Leak(Vec<Meeting>),
    /// The named control signal depends on a share, which ends a proof.
    Steers(String),
    /// The core lacks an instruction or a register, or refuses an access.
    Traps,
    Unknown(String),
}

impl VectorOutcome {
    pub fn is_secure(&self) -> bool {
        self.verdict() == Verdict::Secure
    }

    pub fn verdict(&self) -> Verdict {
        match self {
            Self::Secure { .. } => Verdict::Secure,
            Self::Leak(_) => Verdict::Leak,
            Self::Steers(_) | Self::Traps | Self::Unknown(_) => Verdict::Unknown,
        }
    }

    /// Why it is neither proved nor refuted.
    pub fn doubt(&self) -> Option<String> {
        match self {
            Self::Secure { .. } | Self::Leak(_) => None,
            Self::Steers(signal) => Some(format!("{signal} depends on the share, which ends a proof")),
            Self::Traps => Some("the core trapped".into()),
            Self::Unknown(reason) => Some(reason.clone()),
        }
    }
}

/// How much of a leaking vector is looked at.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum LeakSearch {
    FirstFailure,
    AllCycles,
}

pub(super) struct VectorRunner<'a> {
    /// Its firmware is empty.
    design: Design,
    options: &'a Options,
    settings: &'a Settings,
    limits: &'a Limits,
    halt: Arc<AtomicBool>,
    /// Compiling a core takes longer than a vector, so each thread hands its copy back.
    programs: Mutex<Vec<Program>>,
}

impl<'a> VectorRunner<'a> {
    pub fn new(
        core: LinkedCore,
        options: &'a Options,
        settings: &'a Settings,
        limits: &'a Limits,
        halt: Arc<AtomicBool>,
    ) -> Self {
        let firmware = Firmware::of_code(core.profile.architecture, 0, Vec::new(), &[]);
        let design = Design::Firmware(Box::new(core), Box::new(firmware));
        Self { design, options, settings, limits, halt, programs: Mutex::default() }
    }

    pub fn core(&self) -> &LinkedCore {
        let Design::Firmware(core, _) = &self.design else { unreachable!("it was made from a core") };
        core
    }

    /// `None` once a limit is hit.
    pub fn verify(&self, vector: &TestVector, search: LeakSearch) -> Result<Option<VectorOutcome>> {
        if self.limits.is_hit() {
            return Ok(None);
        }
        let leakage = Leakage::new(self.settings);
        let program = self.programs.lock().expect("no holder panics").pop();
        let compile = || Program::new(self.design.netlist(), leakage.stability, leakage.words);
        let mut sim = Simulator::new(program.unwrap_or_else(compile));
        sim.store_mut().halt_on(self.halt.clone());
        let outcome = self.run(&mut sim, vector, leakage, search);
        self.programs.lock().expect("no holder panics").push(sim.program);
        Ok(Some(outcome?).filter(|_| !self.limits.is_hit()))
    }

    fn run(
        &self,
        sim: &mut Simulator,
        vector: &TestVector,
        leakage: Leakage,
        search: LeakSearch,
    ) -> Result<VectorOutcome> {
        let (policy, _) = policy::of_generated_firmware(&vector.policy(), self.options)?;
        let Target::Firmware(section) = &policy.target else { unreachable!("it is a policy for firmware") };
        let (firmware, effort) = (vector.firmware(), self.settings.effort);
        let mut run =
            FirmwareRun::new(self.core(), &firmware, &policy, section, leakage.transitions, effort)?;
        let mut labels = Labels::new(self.settings.seed, false).reserving(&policy.labels);
        let prover = Prover::new(effort);
        let mut checker = FirstOrder::new(leakage, &prover, self.limits, sim);
        if search == LeakSearch::FirstFailure {
            checker.seek_one_failure();
        }
        let mut failures =
            MeetingList { design: &self.design, meetings: Vec::new(), undecided: BTreeSet::new() };
        let mut cycles = 0;
        while let Some(cycle) = run.step(sim, &mut labels)? {
            if cycle.checked != Checked::Nothing {
                cycles += 1;
                checker.check(sim, &cycle, &mut failures);
            }
            let is_over = search == LeakSearch::FirstFailure || cycle.checked == Checked::Nothing;
            if is_over && !failures.meetings.is_empty() {
                break;
            }
            let doubt = failures.undecided.first().filter(|_| search == LeakSearch::FirstFailure).cloned();
            if let Some(reason) = self.limits.reason().or(doubt) {
                return Ok(VectorOutcome::Unknown(reason));
            }
        }
        if !failures.meetings.is_empty() {
            return Ok(VectorOutcome::Leak(failures.meetings));
        }
        let Ending { stops, coverage, .. } = run.finish(sim)?;
        let undecided = failures.undecided.pop_first();
        Ok(match (stops.into_iter().next().map(|stop| stop.obstacle), undecided, coverage.grant()) {
            (Some(Obstacle::Control(control)), ..) => VectorOutcome::Steers(control.signal),
            (Some(Obstacle::Trap(_)), ..) => VectorOutcome::Traps,
            (Some(Obstacle::Run { reason, .. }), ..) | (_, Some(reason), _) => VectorOutcome::Unknown(reason),
            (Some(_), ..) => VectorOutcome::Unknown("a memory access cannot be followed".into()),
            (None, None, Ok(_)) => VectorOutcome::Secure { cycles },
            (None, None, Err(gaps)) => VectorOutcome::Unknown(
                gaps.into_iter().next().map_or("the run did not come to its end".into(), |gap| gap.reason),
            ),
        })
    }
}

struct MeetingList<'a> {
    design: &'a Design,
    meetings: Vec<Meeting>,
    undecided: BTreeSet<String>,
}

impl Sink for MeetingList<'_> {
    fn wants_all_causes(&self) -> bool {
        false
    }

    fn leak(&mut self, sim: &mut Simulator, failed: &FailedProbe, _: &Distinguisher) {
        let name = describe::locate(self.design, sim, failed.cycle, failed.probe).name;
        let meeting = Meeting {
            component: without_bit(unit(&name)).into(),
            signal: without_bit(named_part(&name)).into(),
        };
        if !self.meetings.contains(&meeting) {
            self.meetings.push(meeting);
        }
    }

    fn unknown(&mut self, _: &Simulator, _: &FailedProbe, limit: &str) {
        self.undecided.insert(limit.into());
    }
}
