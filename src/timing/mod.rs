//! `aleak timing`: proves that firmware takes constant time on a core, or else measures and explains the leak.

mod batch;
mod breed;
mod conclude;
mod condition;
mod explain;
mod findings;
mod grammar;
mod group;
mod html;
mod lanes;
mod mutate;
mod proof;
mod report;
mod rules;
mod search;
mod space;
mod text;
mod validity;
mod walk;

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use fastrand::Rng;

use crate::base::error::{Error, Result};
use crate::base::limits::Limits;
use crate::base::progress::Progress;
use crate::cohort::{Buses, ShareValues};
use crate::cpu::LinkedCore;
use crate::firmware::Firmware;
use crate::netlist::{Net, Netlist};
use crate::policy::Options;
use crate::policy::{self, LabelRole, Policy, Settings, Target};
use crate::report::Instruction;
use crate::run::Design;
use crate::run::{BootState, Coverage, Grant};
use crate::sim::{LaneSchedule, Program, Readers, Trit};
use proof::ProofAttempt;
use report::Method;
pub(crate) use report::TimingReport;
use search::TimingSearch;
use space::{Space, TestInput};
use validity::Validity;
use walk::Walk;

/// Without `--timeout`, the search begins no generation after this long.
const DEFAULT_SEARCH_TIME: Duration = Duration::from_secs(60);
/// The parts of `--timeout` after which no generation begins, and one is cut short. The rest is for explaining.
const SEARCH_SHARES: [f64; 2] = [0.75, 0.9];
/// The part after which a symbolic proof gives way to the search, and is tried again later.
const EARLY_PROOF_SHARE: f64 = 0.4;
/// One class without a proof is worth this many times the usual wait.
const LAST_PATIENCE: u64 = 3;
const CYCLES_BETWEEN_CLOCK_READINGS: u64 = 64;
const OUT_OF_TIME: &str = "a limit was reached (--timeout or --max-memory), or the run was interrupted";

/// The user's limits, and perhaps an earlier time.
#[derive(Clone, Copy)]
struct Deadline<'a> {
    limits: &'a Limits,
    at: Option<Instant>,
}

impl Deadline<'_> {
    fn has_passed(self) -> bool {
        self.limits.is_hit() || self.at.is_some_and(|at| Instant::now() >= at)
    }

    /// The same for a simulator, which asks in every cycle.
    fn interrupts(self, cycle: u64) -> bool {
        cycle.is_multiple_of(CYCLES_BETWEEN_CLOCK_READINGS) && self.has_passed()
    }
}

/// What every part of the analysis reads.
struct Machine<'a> {
    design: &'a Design,
    core: &'a LinkedCore,
    firmware: &'a Firmware,
    run: &'a policy::FirmwareSection,
    settings: &'a Settings,
    progress: &'a dyn Progress,
    boot: BootState,
    program: Program,
    schedule: LaneSchedule,
    readers: Readers,
    /// For each master, its request bit and then its write bit if it has one.
    handshakes: Vec<Vec<Net>>,
    registers: Vec<Vec<Net>>,
    space: Space,
    validity: Validity,
    /// A valid input, with the values that the policy states if it can have them.
    first: TestInput,
    /// A run of the search has read a peripheral, of whose values it tried only one.
    has_sampled_peripherals: AtomicBool,
}

/// The distinct words of 32 flip-flops, among which are the processor's registers.
fn register_words(netlist: &Netlist, program: &Program, inputs: &[Net]) -> Vec<Vec<Net>> {
    let others: Vec<_> = inputs.iter().chain([&Net::ZERO]).map(|&net| program.cell(net)).collect();
    let is_flop = |&net: &Net| program.is_source(program.cell(net)) && !others.contains(&program.cell(net));
    let mut seen = hashbrown::HashSet::new();
    let words = netlist.words.iter().filter(|nets| nets.len() == 32 && nets.iter().all(is_flop));
    words.filter(|nets| seen.insert(program.pins_of(nets))).cloned().collect()
}

impl<'a> Machine<'a> {
    fn new(
        design: &'a Design,
        policy: &'a Policy,
        settings: &'a Settings,
        progress: &'a dyn Progress,
    ) -> Result<Self> {
        let (Design::Firmware(core, firmware), Target::Firmware(run)) = (design, &policy.target) else {
            unreachable!("the input is an ELF file")
        };
        let boot = BootState::new(core, firmware, policy, run)?;
        let space = Space::new(&boot, settings.seed)?;
        let (validity, mut rng) =
            (Validity::new(&space, &policy.constraints)?, Rng::with_seed(settings.seed));
        let stated = space.as_stated(space.random(&mut rng));
        let first = validity.first(&space, stated, &mut rng)?;
        let read_data = Buses::inputs(&boot);
        let program = Program::of_values(&core.netlist, &read_data);
        Ok(Self {
            design,
            core,
            firmware,
            run,
            settings,
            progress,
            schedule: LaneSchedule::new(&program, Buses::outputs(&boot), &boot.flops),
            readers: Readers::new(&program),
            has_sampled_peripherals: AtomicBool::default(),
            handshakes: Buses::handshakes(&boot),
            registers: register_words(&core.netlist, &program, &read_data),
            boot,
            program,
            space,
            validity,
            first,
        })
    }

    fn known(&self, input: &[u8], label: usize, instance: u64) -> Vec<Vec<Trit>> {
        let shares = self.space.shares(input, label, instance).into_iter();
        shares.map(|bits| bits.into_iter().map(Trit::known).collect()).collect()
    }

    fn replay<'w>(
        &'w self,
        input: &'w TestInput,
        deadline: Deadline<'w>,
    ) -> Walk<'w, impl ShareValues<Trit> + 'w> {
        Walk::new(
            self,
            &self.boot.driver,
            deadline,
            move |label, instance| self.known(input, label, instance),
            true,
        )
    }

    /// What the run of one input covers. It speaks for all inputs as far as they take the same path.
    fn coverage_of_one(&self, deadline: Deadline) -> Result<Coverage> {
        let values = |label, instance| self.known(&self.first, label, instance);
        let mut walk = Walk::new(self, &self.boot.monitored, deadline, values, true);
        let halt = walk.run();
        proof::coverage(self, &mut walk, &halt)
    }

    fn instruction(&self, pc: u32) -> Instruction {
        crate::explain::describe::instruction(self.design, pc).unwrap_or_default()
    }
}

/// The attempts at a proof, of which only the last can have succeeded, and the search if there was one.
struct Analysis<'a> {
    attempts: Vec<ProofAttempt>,
    search: Option<TimingSearch<'a>>,
    /// Of one input, where the search has tried them all.
    exhausted: Option<Coverage>,
}

impl<'a> Analysis<'a> {
    fn run(machine: &'a Machine<'a>, policy: &Policy, limits: &'a Limits, started: Instant) -> Result<Self> {
        let until = |at| Deadline { limits, at };
        let after = |share: f64| machine.settings.timeout.map(|timeout| started + timeout.mul_f64(share));
        let mut attempts = vec![proof::by_ternary(machine, until(None))?];
        let (proved, past_window) = (attempts[0].grant.is_some(), attempts[0].past_window);
        if proved && !past_window && !attempts[0].may_stray {
            return Ok(Self { attempts, search: None, exhausted: None });
        }
        let [gentle, hard] = SEARCH_SHARES.map(after);
        let gentle = until(gentle.or(Some(Instant::now() + DEFAULT_SEARCH_TIME)));
        let mut search = TimingSearch::new(machine, [gentle, until(hard)]);
        if proved && !past_window {
            search.breed(1);
            if search.findings.is_uniform() {
                return Ok(Self { attempts, search: Some(search), exhausted: None });
            }
        }
        let has_window = !(machine.run.to.is_empty() && machine.run.within.is_empty());
        let is_open = |search: &TimingSearch| {
            let TimingSearch { findings, lockstep, .. } = search;
            !proved && findings.is_uniform() && findings.longest.is_some() && (*lockstep || has_window)
        };
        let by_symbols = |at: Option<Instant>| {
            proof::by_symbols(machine, policy, until(at.or(Some(Instant::now() + DEFAULT_SEARCH_TIME))))
        };
        // A symbolic run costs about one generation. Where it proves all, more of them could find nothing.
        search.begin();
        let early = is_open(&search).then(|| by_symbols(after(EARLY_PROOF_SHARE))).transpose()?;
        let has_timed_out =
            |attempt: &ProofAttempt| attempt.obstacle.as_ref().is_some_and(|it| it.reason == OUT_OF_TIME);
        if early.as_ref().is_none_or(|attempt| attempt.grant.is_none() || attempt.past_window) {
            search.run(1)?;
        }
        if is_open(&search) {
            attempts.push(
                early
                    .filter(|it| hard.is_none() || !has_timed_out(it))
                    .map_or_else(|| by_symbols(hard), Ok)?,
            );
        }
        let mut analysis = Self { attempts, search: Some(search), exhausted: None };
        if analysis.search.as_ref().is_some_and(|search| search.exhaustive && search.lockstep)
            && !machine.has_sampled_peripherals.load(Ordering::Relaxed)
        {
            analysis.exhausted = Some(machine.coverage_of_one(until(None))?);
        }
        let is_undecided = analysis.proof().is_none();
        if let Some(search) = analysis.search.as_mut().filter(|it| is_undecided && !it.findings.has_leak()) {
            search.run(LAST_PATIENCE)?;
        }
        Ok(analysis)
    }

    /// A proof stands only if no run contradicts what it takes for granted.
    fn proof(&self) -> Option<(Method, Grant)> {
        let proved = self.attempts.iter().find_map(|attempt| Some((attempt.method, attempt.grant?)));
        let Some(search) = &self.search else { return proved };
        let exhausted = self.exhausted.as_ref().and_then(|it| Some((Method::Exhaustion, it.grant().ok()?)));
        proved.or(exhausted).filter(|_| search.findings.is_uniform() && search.findings.longest.is_some())
    }
}

/// Analyses how long firmware takes on a core.
pub(crate) fn timing(input: &Path, options: &Options, progress: &dyn Progress) -> Result<TimingReport> {
    let started = Instant::now();
    if !policy::is_firmware(input)? {
        return Err(Error::in_file(input, "is not an ELF file; `aleak timing` runs firmware on a core"));
    }
    let (policy, settings) = crate::run::load_policy(input, options)?;
    if policy.labels.iter().all(|label| label.role != LabelRole::Secret) {
        return Err(Error::in_file(&policy.path, "nothing is secret; add a [[secret]]"));
    }
    let pool = settings.thread_pool()?;
    // A core that is already built loads well within this, so even the shortest limit gives a report on it.
    let timeout = settings.timeout.map(|limit| limit.max(Duration::from_secs(1)));
    let design = match Design::load(input, &policy, &Settings { timeout, ..settings.clone() }) {
        Err(limit) if limit.is_limit() => {
            return Ok(TimingReport::unstarted(input, &settings, &limit, started));
        }
        design => design?,
    };
    let machine = Machine::new(&design, &policy, &settings, progress)?;
    let (limits, loaded) = (settings.start_limits(), Instant::now());
    let mut report = pool.install(|| {
        let analysis = Analysis::run(&machine, &policy, &limits, loaded)?;
        conclude::report(&machine, &policy, analysis, Deadline { limits: &limits, at: None }, started)
    })?;
    report.input = input.display().to_string();
    report.stats.seconds = started.elapsed().as_secs_f64();
    Ok(report)
}
