//! Samples the ports of a design in a simulator's waveform, once in each clock cycle.

use std::cell::Cell;
use std::io::Cursor;
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;
use std::sync::Once;

use wellen::{Hierarchy, Scope, SignalRef, TimeTableIdx, Var};

use crate::base::error::{Error, Result, bail, suggestion};
use crate::base::input::{FileKind, decode};
use crate::netlist::{Net, Netlist, Signal};

/// The values of one port. A bit that is neither 0 nor 1 is `None`.
#[derive(PartialEq)]
pub(super) struct PortTrace {
    pub name: String,
    pub nets: Vec<Net>,
    /// Each value with the first cycle that has it. The first is that of cycle 0.
    changes: Vec<(u64, Vec<Option<bool>>)>,
}

impl PortTrace {
    /// After the end of the waveform, the last value stays.
    pub fn at(&self, cycle: u64) -> &[Option<bool>] {
        &self.changes[self.changes.partition_point(|(first, _)| *first <= cycle) - 1].1
    }

    pub fn change_cycles(&self) -> impl Iterator<Item = u64> {
        self.changes.iter().map(|(cycle, _)| *cycle)
    }
}

/// The ports that a waveform has. A cycle ends at a clock edge, and holds the values from just before it.
#[derive(PartialEq)]
pub(super) struct Sampled {
    pub inputs: Vec<PortTrace>,
    pub outputs: Vec<PortTrace>,
    /// For each cycle, the time of the edge that ends it, in the file's unit.
    pub edges: Vec<u64>,
}

/// Where the design lies in a waveform, and what clocks it.
pub(super) struct Viewpoint<'a> {
    pub scope: Option<&'a str>,
    pub clock: &'a str,
    pub is_rising: bool,
}

pub(super) fn sample(path: &Path, netlist: &Netlist, viewpoint: &Viewpoint) -> Result<Sampled> {
    let mut bytes = FileKind::Large.read(path)?;
    if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("vcd")) {
        bytes = decode(&bytes).0.into_owned().into_bytes();
    }
    let read = || {
        let waves = wellen::simple::read_from_reader(Cursor::new(bytes));
        let mut waves = waves.map_err(|cause| {
            Error::new(format!("is no sound VCD or FST file: {}", cause.to_string().replace('\n', " ")))
        })?;
        let scopes = find_scopes(waves.hierarchy(), netlist, viewpoint)?;
        let pieces = scopes.iter().flat_map(|scope| scope.ports.iter().flatten()).map(|piece| piece.signal);
        waves.load_signals(&pieces.chain(scopes.iter().map(|scope| scope.clock)).collect::<Vec<_>>());
        let sampled = sample_scope(&waves, &scopes[0], netlist, viewpoint)?;
        for other in &scopes[1..] {
            if sample_scope(&waves, other, netlist, viewpoint).is_ok_and(|other| other != sampled) {
                bail!(
                    "`{}` and `{}` both have the design's ports; choose with `scope`",
                    scopes[0].name,
                    other.name
                );
            }
        }
        Ok(sampled)
    };
    without_panic(read)
        .unwrap_or_else(|| Err(Error::new("is damaged or cut short")))
        .map_err(|cause| cause.within(path.display()))
}

/// `wellen` panics on some damaged files, which are bad input and no fault of aleak's.
fn without_panic<T>(read: impl FnOnce() -> T) -> Option<T> {
    thread_local!(static IS_READING: Cell<bool> = const { Cell::new(false) });
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !IS_READING.get() {
                report(panic)
            }
        }));
    });
    IS_READING.set(true);
    let result = panic::catch_unwind(AssertUnwindSafe(read));
    IS_READING.set(false);
    result.ok()
}

/// A variable of the waveform, with the position in its port of each of its bits, lowest first.
struct PortPiece {
    signal: SignalRef,
    positions: Vec<usize>,
}

struct MatchedScope {
    name: String,
    clock: SignalRef,
    /// For each input and then each output, its variables. Some simulators write one for each bit.
    ports: Vec<Vec<PortPiece>>,
}

/// VHDL simulators write names in lower case, and Verilog ones may keep the backslash of an escaped name.
fn named<'h>(hierarchy: &'h Hierarchy, scope: &'h Scope, name: &str) -> Vec<&'h Var> {
    let with = |equals: fn(&str, &str) -> bool| {
        let variables = scope.vars(hierarchy).map(|variable| &hierarchy[variable]);
        Vec::from_iter(
            variables
                .filter(|it| it.is_bit_vector() && equals(it.name(hierarchy).trim_start_matches('\\'), name)),
        )
    };
    Some(with(str::eq)).filter(|exact| !exact.is_empty()).unwrap_or_else(|| with(str::eq_ignore_ascii_case))
}

fn pieces(variables: &[&Var], port: &Signal, netlist: &Netlist) -> Option<Vec<PortPiece>> {
    let piece = |variable: &&Var| {
        let positions = if variable.length()? as usize == port.nets.len() {
            (0..port.nets.len()).collect()
        } else {
            let index = variable.index()?;
            let nets = netlist.place(&format!("{}[{}:{}]", port.name, index.msb(), index.lsb())).ok()?.nets;
            nets.iter().map(|net| port.nets.iter().position(|own| own == net)).collect::<Option<_>>()?
        };
        Some(PortPiece { signal: variable.signal_ref(), positions })
    };
    let pieces: Vec<PortPiece> = variables.iter().map(piece).collect::<Option<_>>()?;
    (pieces.iter().map(|piece| piece.positions.len()).sum::<usize>() >= port.nets.len()).then_some(pieces)
}

/// The named scope, or else all that have the clock and the most ports.
fn find_scopes(hierarchy: &Hierarchy, netlist: &Netlist, viewpoint: &Viewpoint) -> Result<Vec<MatchedScope>> {
    let names: Vec<String> = hierarchy.iter_scopes().map(|scope| scope.full_name(hierarchy)).collect();
    let is_wanted = |name: &String| viewpoint.scope.is_none_or(|wanted| wanted.eq_ignore_ascii_case(name));
    if let Some(wanted) = viewpoint.scope.filter(|_| !names.iter().any(is_wanted)) {
        bail!("has no scope `{wanted}`{}", suggestion(wanted, names.iter().map(String::as_str)));
    }
    let matched = |(scope, name): (&Scope, &String)| {
        let clock =
            named(hierarchy, scope, viewpoint.clock).into_iter().find(|clock| clock.is_1bit())?.signal_ref();
        let port =
            |port: &Signal| pieces(&named(hierarchy, scope, &port.name), port, netlist).unwrap_or_default();
        Some(MatchedScope {
            name: name.clone(),
            clock,
            ports: netlist.inputs.iter().chain(&netlist.outputs).map(port).collect(),
        })
    };
    let mut scopes: Vec<_> =
        hierarchy.iter_scopes().zip(&names).filter(|(_, name)| is_wanted(name)).filter_map(matched).collect();
    let score = |scope: &MatchedScope| scope.ports.iter().filter(|pieces| !pieces.is_empty()).count();
    let Some(best) = scopes.iter().map(score).max() else {
        let place = viewpoint.scope.map(|scope| format!(" in `{scope}`")).unwrap_or_default();
        bail!("has no clock `{}`{place}; name it with `clock` under [testbench]", viewpoint.clock)
    };
    scopes.retain(|scope| score(scope) == best);
    Ok(scopes)
}

/// Lowest bit first. VHDL's weak levels count as their strong ones.
fn levels(value: wellen::SignalValue) -> Vec<Option<bool>> {
    let level = |digit| match digit {
        '0' | 'l' => Some(false),
        '1' | 'h' => Some(true),
        _ => None,
    };
    value.to_bit_string().unwrap_or_default().chars().rev().map(level).collect()
}

fn sample_scope(
    waves: &wellen::simple::Waveform,
    scope: &MatchedScope,
    netlist: &Netlist,
    viewpoint: &Viewpoint,
) -> Result<Sampled> {
    let loaded = |signal| waves.get_signal(signal).expect("every signal of the scope was loaded");
    let (mut edges, mut level): (Vec<TimeTableIdx>, _) = (Vec::new(), None);
    for (time, value) in loaded(scope.clock).iter_changes() {
        let before = std::mem::replace(&mut level, levels(value)[0]);
        if time > 0 && before == Some(!viewpoint.is_rising) && level == Some(viewpoint.is_rising) {
            edges.push(time);
        }
    }
    if edges.is_empty() {
        bail!("the clock `{}.{}` has no edge", scope.name, viewpoint.clock);
    }
    let trace = |(port, pieces): (&Signal, &Vec<PortPiece>)| {
        let mut changes: Vec<(u64, Vec<Option<bool>>)> = Vec::new();
        for (cycle, edge) in (0..).zip(&edges).filter(|_| !pieces.is_empty()) {
            let mut bits = vec![None; port.nets.len()];
            for PortPiece { signal, positions } in pieces {
                let signal = loaded(*signal);
                let value = signal
                    .get_offset(edge - 1)
                    .map(|offset| signal.get_value_at(&offset, offset.elements - 1));
                positions
                    .iter()
                    .zip(value.map(levels).unwrap_or_default())
                    .for_each(|(&at, bit)| bits[at] = bit);
            }
            if changes.last().is_none_or(|(_, last)| *last != bits) {
                changes.push((cycle, bits));
            }
        }
        (!changes.is_empty()).then(|| PortTrace { name: port.name.clone(), nets: port.nets.clone(), changes })
    };
    let (inputs, outputs) = scope.ports.split_at(netlist.inputs.len());
    Ok(Sampled {
        inputs: netlist.inputs.iter().zip(inputs).filter_map(trace).collect(),
        outputs: netlist.outputs.iter().zip(outputs).filter_map(trace).collect(),
        edges: edges.iter().map(|&edge| waves.time_table()[edge as usize]).collect(),
    })
}
