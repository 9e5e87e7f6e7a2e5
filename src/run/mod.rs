//! Applies a policy to a design, cycle by cycle: labels, windows and outputs. Knows no leakage model.

mod boot;
mod caller;
mod calls;
mod coverage;
mod declassify;
mod design;
mod driver;
mod firmware;
mod labels;
mod layout;
mod monitor;
mod netlist;
mod output;
mod peripherals;
mod places;
mod polling;
mod symbolic;
mod window;

use crate::base::error::Result;
use crate::cpu::{Pipeline, RamProbe, SymbolicControl};
use crate::expr::{Expr, Store};
use crate::netlist::Net;
use crate::policy::Output;
use crate::sim::{Cell, Fault, Holder, Program, Simulator, Visitor};
pub(crate) use boot::BootState;
pub(crate) use coverage::{Coverage, Doubt, Gap, Grant, RunEnd, Usage};
pub(crate) use design::{Design, load_core, load_policy};
pub(crate) use driver::{Backend, CycleEvents, Driver, Targets, Termination};
pub(crate) use firmware::{BranchMode, BranchSite, FirmwareRun, FollowedPath, PathState, Pause, SourceWords};
pub(crate) use labels::{Labels, combine, hex, list_numbers, unshare};
pub(crate) use layout::moved_points;
pub(crate) use netlist::NetlistRun;
pub(crate) use output::check_output;
pub(crate) use peripherals::{PeripheralDoubt, PeripheralRead};
pub(crate) use places::{FreshBit, PlaceBit};
pub(crate) use polling::PeripheralTest;

/// Which probes a cycle has.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Checked {
    #[default]
    Nothing,
    /// Only the [`Cycle::read_ports`], since the other gates still work for instructions before the window.
    Operands,
    /// The cycle that closes a window: it shows the last writes, but its gates work for the next instruction.
    Sources,
    Everything,
}

/// The parts of a cycle, in a netlist that works in both.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Half {
    First,
    Second,
}

/// A cycle, or a half of one, that the simulator has just settled.
pub(crate) struct Cycle {
    pub number: u64,
    pub half: Option<Half>,
    pub checked: Checked,
    /// In firmware, the instruction that is reading its operands and the one before.
    pub pcs: Option<[u32; 2]>,
    pub pipeline: Pipeline,
    /// In order, the cells on which the first instruction of a window reads its operands. They are probed in any case.
    pub read_ports: Vec<Cell>,
    pub ram: Vec<RamProbe>,
    /// The shares of a netlist's outputs that are read in this cycle.
    pub outputs: Vec<OutputShare>,
    /// Expressions were replaced, so what was proved of unchanged wires no longer counts.
    pub rewritten: bool,
}

impl Cycle {
    /// How many the simulator has settled before this one.
    pub fn step(&self) -> u64 {
        self.half.map_or(self.number, |half| 2 * self.number + half as u64)
    }

    /// No other half of its cycle follows.
    pub fn is_complete(&self) -> bool {
        self.half != Some(Half::First)
    }

    pub fn has_probe_on(&self, program: &Program, cell: Cell) -> bool {
        match self.checked {
            Checked::Everything => true,
            Checked::Sources if program.is_source(cell) => true,
            _ => self.read_ports.binary_search(&cell).is_ok(),
        }
    }
}

pub(crate) struct OutputShare {
    /// Its position in the sharing.
    pub index: usize,
    pub nets: Vec<Net>,
}

/// Why a proof does not cover the whole run.
pub(crate) enum Obstacle {
    Control(SymbolicControl),
    /// Control depends on peripherals alone. The list is filled in when the run is over.
    Peripherals(Vec<PeripheralTest>),
    Memory(Fault),
    /// With a sentence on its cause.
    Trap(String),
    Run {
        reason: String,
        option: Option<&'static str>,
    },
}

pub(crate) struct EarlyEnd {
    pub obstacle: Obstacle,
    pub cycle: u64,
    pub pc: Option<u32>,
}

impl EarlyEnd {
    fn visit(&mut self, visitor: Visitor) {
        if let Obstacle::Control(control) = &mut self.obstacle {
            control.members.iter_mut().for_each(|member| *member = visitor(*member, Holder::Record));
        }
    }
}

/// The shares of an output, each lowest bit first.
pub(crate) struct Captured {
    pub output: Output,
    pub shares: Vec<Vec<Expr>>,
}

#[derive(Default)]
pub(crate) struct Ending {
    pub stops: Vec<EarlyEnd>,
    /// Empty unless the run reached its end.
    pub outputs: Vec<Captured>,
    pub assumptions: Vec<String>,
    /// In firmware, the instructions that read a fresh label, or reached outside the ELF, the stack and the buffers.
    pub device_accesses: Vec<u32>,
    /// The outputs hold only the values of the concrete run.
    pub concrete: bool,
    /// With a stop, the run ends there, whatever this says.
    pub coverage: Coverage,
}

impl Ending {
    /// Makes the run `unknown` if it ended well but without expressions for its outputs, which `what` needs.
    pub fn require_symbolic(&mut self, cycle: u64, what: &str) {
        if self.concrete && self.stops.is_empty() {
            let reason = format!("the run cannot be followed symbolically to its end, as {what} would need");
            self.stops.push(EarlyEnd { obstacle: Obstacle::Run { reason, option: None }, cycle, pc: None });
        }
    }
}

pub(crate) trait Run: Send {
    /// Settles the next cycle. `None` after the last.
    fn step(&mut self, sim: &mut Simulator, labels: &mut Labels) -> Result<Option<Cycle>>;

    /// Call it once, after the last cycle.
    fn finish(&mut self, sim: &mut Simulator) -> Result<Ending>;

    /// How many cycles there will be, if that is known.
    fn length(&self) -> Option<u64>;

    /// Shows every expression that the run keeps outside the simulator and the labels. One that is left out
    /// becomes meaningless when the store is collected.
    fn visit(&mut self, visitor: Visitor);

    /// Drops the instances of fresh labels that the run will not ask for again.
    fn drop_spent_labels(&self, labels: &mut Labels);

    /// Drops what it has derived from expressions, after the store was collected.
    fn forget(&mut self, _store: &Store) {}

    fn firmware(&mut self) -> Option<&mut FirmwareRun> {
        None
    }
}

/// The cycles outside the window in which something symbolic moved.
#[derive(Default)]
struct Unchecked {
    spans: Vec<(u64, u64)>,
    count: u64,
}

impl Unchecked {
    const LISTED: usize = 6;
    /// Shorter pauses do not begin a new span.
    const PAUSE: u64 = 16;

    fn record(&mut self, sim: &Simulator, cycle: &Cycle) {
        let is_counted = self.spans.last().is_some_and(|span| span.1 == cycle.number);
        if cycle.checked != Checked::Nothing || is_counted || !sim.has_changed() {
            return;
        }
        self.count += 1;
        let full = self.spans.len() == Self::LISTED;
        match self.spans.last_mut() {
            Some((_, last)) if full || cycle.number <= *last + Self::PAUSE => *last = cycle.number,
            _ => self.spans.push((cycle.number, cycle.number)),
        }
    }

    fn assumption(&self) -> Option<String> {
        let span = |&(first, last): &(u64, u64)| {
            if first == last { first.to_string() } else { format!("{first}-{last}") }
        };
        let spans: Vec<String> = self.spans.iter().map(span).collect();
        (self.count > 0).then(|| {
            format!(
                "Labelled data is handled outside the checked window, in {} of the cycles {}.",
                self.count,
                spans.join(", ")
            )
        })
    }
}
