//! Finds a core's free-running counters by running one loop, so no profile has to name them.
//!
//! The answer only chooses which flip-flops a search of paths takes for publics, which is sound for any of them.

use hashbrown::HashMap;

use super::registers::marked_bus;
use super::{LinkedCore, Trace};
use crate::sim::{Program, Simulator, Stability};

/// The first rounds still fill the pipeline.
const ROUNDS: std::ops::Range<usize> = 3..12;
const MOST_CYCLES: usize = 2000;
/// Anything shorter that counts is a pointer into a queue, or steers the core.
const FEWEST_BITS: usize = 16;

/// By their positions among the netlist's registers.
pub(crate) fn find_counters(core: &LinkedCore) -> Vec<usize> {
    let netlist = &core.netlist;
    let flops: HashMap<_, usize> =
        netlist.registers.iter().map(|register| register.output).zip(0..).collect();
    let is_register =
        |word: &&Vec<_>| word.len() >= FEWEST_BITS && word.iter().all(|net| flops.contains_key(net));
    let words = Vec::from_iter(netlist.words.iter().filter(is_register));
    let mut sim = Simulator::new(Program::new(netlist, Stability::Untracked, false));
    let (mut bus, _) = marked_bus(core, &mut sim, 0, |marked| core.sequences().busy_loop(marked - 4));
    let (mut trace, mut rounds) = (Trace::new(core, 1), Vec::<Vec<Option<u32>>>::new());
    bus.reset(&mut sim);
    let mut step = || {
        let requests = bus.requests(&mut sim).ok()?;
        if trace.step(&mut sim, &requests).ok()?.surely.is_some()
            && trace.pc == core.sequences().scratch_top()
        {
            rounds.push(words.iter().map(|word| sim.literal(word)).collect());
        }
        bus.serve(&mut sim, &requests).ok()?;
        bus.tick(&mut sim);
        (rounds.len() < ROUNDS.end).then_some(())
    };
    (0..MOST_CYCLES).try_for_each(|_| step());
    let Some(rounds) = rounds.get(ROUNDS) else { return Vec::new() };
    let rises = |&at: &usize| rounds.windows(2).all(|pair| pair[0][at] < pair[1][at]);
    let mut counters =
        Vec::from_iter((0..words.len()).filter(rises).flat_map(|at| words[at]).map(|net| flops[net]));
    counters.sort_unstable();
    counters.dedup();
    with_upper_words(core, counters)
}

/// A word has at most 32 bits, and the loop is too short to carry into the next. So each counter is made symbolic for a
/// while, and whatever that reaches is a counter too.
fn with_upper_words(core: &LinkedCore, mut counters: Vec<usize>) -> Vec<usize> {
    let mut sim = Simulator::new(Program::new(&core.netlist, Stability::Untracked, false));
    let (mut bus, marks) = marked_bus(core, &mut sim, 0, |marked| core.sequences().busy_loop(marked - 4));
    bus.reset(&mut sim);
    for _ in 0..if counters.is_empty() { 0 } else { MOST_CYCLES } {
        // A carry passes through ones, and a single variable keeps the expressions small.
        counters.iter().for_each(|&flop| sim.force(flop, marks[0]));
        sim.settle();
        if bus.requests(&mut sim).ok().and_then(|requests| bus.serve(&mut sim, &requests).ok()).is_none() {
            return Vec::new();
        }
        bus.tick(&mut sim);
        if !sim.changed_sources().is_empty() {
            let is_reached =
                |flop: &usize| counters.binary_search(flop).is_ok() || !sim.content(*flop).is_literal();
            counters = (0..core.netlist.registers.len()).filter(is_reached).collect();
        }
    }
    counters
}
