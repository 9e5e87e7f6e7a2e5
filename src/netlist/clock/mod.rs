//! Finds the design's clock, and turns each clock pin into plain logic around a flip-flop that loads in every step.

mod cones;
mod find;
mod halves;
mod latches;
mod phases;
mod single_edge;

use super::circuit::NO_CELL;
use super::graph::ClockPort;
use super::import::Import;
use super::options::LoadOptions;
use crate::base::error::Result;
pub(super) use latches::simplify_latches;
use single_edge::SingleEdge;

/// A core must do all its work at one edge, since firmware runs it in whole cycles.
pub(super) fn resolve(
    import: &mut Import,
    options: &LoadOptions,
    is_core: bool,
) -> Result<Option<ClockPort>> {
    let order = import.circuit.sorted(&import.names)?;
    let clock = find::clock(import, &order, options)?;
    let port = import.inputs.iter().find(|port| clock.is_some_and(|clock| port.nets.contains(&clock)));
    let port = port.map(|port| port.name.clone());
    let is_rising = match SingleEdge::plan(import, &order, clock) {
        Ok(plan) if is_core || plan.is_exact(import) => plan.apply(import),
        Err(cause) if is_core => Err(cause),
        _ => {
            import.circuit.truncate(order.len());
            import.circuit.begin_cell(NO_CELL, false);
            halves::resolve(import, &order, clock)
        }
    }?;
    Ok(port.map(|name| ClockPort { name, is_rising }))
}
