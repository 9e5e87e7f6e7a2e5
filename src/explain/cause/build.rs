//! Puts a traced leak into the user's terms.

use hashbrown::HashMap;

use super::fan_in::BitPath;
use super::measure::LeakMeter;
use super::trace::{LeakPlace, TracedLeak, Tracer};
use crate::explain::describe::{self, Wording};
use crate::expr::Expr;
use crate::leakage::ProbePoint;
use crate::netlist::{Gate, Location, Net, Netlist};
use crate::report::{Cause, Distributions, Element, Finding, Operand, Stop, without_bit};
use crate::run::Labels;

/// The signals that are named between an operand's holder and the meeting place.
const STOPS: usize = 2;
/// A probe that sees more bits is measured by those of its witness.
const MEASURED_BITS: usize = 256;
const LEFTOVER: &str = "A value was left there before the window opened. Clear it before that point.";

/// Keeps what the causes of one run have in common.
#[derive(Default)]
pub(crate) struct CauseBuilder {
    locations: HashMap<Net, Location>,
    registers: Vec<bool>,
    meter: LeakMeter,
}

impl CauseBuilder {
    /// Call it when the store has been collected.
    pub fn forget(&mut self) {
        self.meter = LeakMeter::default();
    }

    fn locate_net(&mut self, netlist: &Netlist, net: Net) -> &Location {
        self.locations.entry(net).or_insert_with(|| netlist.locate(net))
    }

    fn locate(&mut self, tracer: &Tracer, place: LeakPlace) -> Location {
        let netlist = tracer.circuit.netlist;
        match place {
            LeakPlace::Net(net) => self.locate_net(netlist, net).clone(),
            LeakPlace::Word(word) => netlist.locate_word(word),
            LeakPlace::Ram(index, bit) => {
                describe::locate(tracer.design, tracer.circuit.sim, tracer.cycle, ProbePoint::Ram(index, bit))
            }
        }
    }

    fn element(&mut self, netlist: &Netlist, net: Net) -> Element {
        if self.registers.is_empty() {
            self.registers = netlist.register_outputs();
        }
        match netlist.gates[net.index()] {
            _ if self.registers[net.index()] => Element::Register,
            Gate::Literal | Gate::Input | Gate::Register => Element::Input,
            Gate::Latch { .. } => Element::Register,
            Gate::Not(_) => Element::Not,
            Gate::And(..) => Element::And,
            Gate::Or(..) => Element::Or,
            Gate::Xor(..) => Element::Xor,
            Gate::Mux { .. } => Element::Multiplexer,
        }
    }

    fn stop(&mut self, netlist: &Netlist, net: Net) -> Stop {
        Stop { signal: self.locate_net(netlist, net).name.clone(), element: self.element(netlist, net) }
    }

    /// The name of the meeting place, without a bit index.
    pub fn place_name(&mut self, tracer: &Tracer, leak: &TracedLeak) -> String {
        without_bit(&self.locate(tracer, leak.place).name).to_owned()
    }

    /// The names of the words that hold the operands.
    pub fn holder_names(&mut self, tracer: &Tracer, leak: &TracedLeak) -> Vec<String> {
        let holder =
            |(path, _): &(BitPath, _)| path.nets.last().map_or(leak.place, |&net| LeakPlace::Net(net));
        let places = leak.operands.iter().map(holder);
        let name = |place| match self.widen(tracer, place) {
            // A register file may have one name, and then the range tells its words apart.
            word @ LeakPlace::Word(_) => self.locate(tracer, word).name,
            bit => without_bit(&self.locate(tracer, bit).name).to_owned(),
        };
        let mut names: Vec<String> = places.map(name).collect();
        names.sort();
        names.dedup();
        names
    }

    /// The word that has the name of a bit, if words are probed.
    fn widen(&mut self, tracer: &Tracer, place: LeakPlace) -> LeakPlace {
        let LeakPlace::Net(net) = place else { return place };
        let (netlist, program) = (tracer.circuit.netlist, &tracer.circuit.sim.program);
        let name = without_bit(&self.locate_net(netlist, net).name);
        let mut words =
            program.words_of(program.cell(net)).iter().map(|&word| program.words[word as usize].index);
        let is_namesake = |&word: &usize| {
            let found = netlist.locate_word(word).name;
            found == name || without_bit(&found) == name
        };
        words.find(is_namesake).map_or(place, LeakPlace::Word)
    }

    /// Prefers signals that the designer named, and those near the meeting place.
    fn path(&mut self, netlist: &Netlist, nets: &[Net]) -> Vec<Stop> {
        let mut stops: Vec<Stop> = nets.iter().map(|&net| self.stop(netlist, net)).collect();
        stops.dedup_by(|a, b| without_bit(&a.signal) == without_bit(&b.signal));
        stops.pop();
        let mut stops: Vec<Stop> =
            stops.into_iter().skip(1).filter(|stop| stop.element != Element::Not).collect();
        if stops.len() > STOPS {
            stops.retain(|stop| !stop.signal.starts_with('$'));
        }
        stops.truncate(STOPS);
        stops.reverse();
        stops
    }

    /// Fills in the first signal, the witness and the cause. Returns the unmasked bits of the place.
    pub fn build(
        &mut self,
        tracer: &mut Tracer,
        labels: &Labels,
        leak: &TracedLeak,
        finding: &mut Finding,
    ) -> Vec<Expr> {
        let (design, netlist, core) = (tracer.design, tracer.circuit.netlist, leak.core());
        let (narrow, wide) = (self.locate(tracer, leak.place), self.widen(tracer, leak.place));
        let (seen, pairs) = (tracer.observe(wide), tracer.pairs(wide));
        let store = tracer.circuit.sim.store();
        let wording = Wording { store, labels };
        let witness = &leak.evidence.witness;
        wording.explain(finding, &leak.evidence.members, witness);

        let instruction = |pc: Option<u32>| describe::instruction(design, pc?);
        let values = leak.operands.iter().map(|(path, arrival)| Operand {
            expression: wording.expr(path.expr),
            old: path.old,
            holder: match path.nets.last() {
                Some(&net) => self.stop(netlist, net),
                None => Stop { signal: narrow.name.clone(), element: Element::Ram },
            },
            since: arrival.cycle,
            instruction: instruction(arrival.pc),
            path: self.path(netlist, &path.nets),
        });
        let values = values.collect();
        let is_measured = !seen.doubtful && seen.members.len() <= MEASURED_BITS;
        let strength = is_measured.then(|| self.meter.strength(store, &seen.members)).flatten();
        let distributions = self.meter.distributions(store, &core, &witness.scenarios).map(|probabilities| {
            Distributions { bits: core.iter().map(|&bit| wording.expr(bit)).collect(), probabilities }
        });
        let driver = leak.operands.iter().find_map(|(path, _)| path.nets.first().copied());
        let driver = driver.or(tracer.nets(leak.place).first().copied());
        let Location { name, source } = self.locate(tracer, wide);
        finding.cause = Some(Cause {
            mechanism: leak.mechanism,
            signal: name,
            element: driver.map_or(Element::Ram, |net| self.element(netlist, net)),
            source,
            address: address(tracer, wide),
            instruction: instruction(leak.culprit),
            values,
            strength: strength.or_else(|| self.meter.strength(store, &core)),
            distributions,
        });
        finding.former_instruction = instruction(leak.bystander);
        if leak.operands.iter().any(|(_, arrival)| arrival.is_leftover && arrival.pc.is_some()) {
            finding.notes.push(LEFTOVER.into());
        }
        describe::add_signal(finding, narrow);
        let is_unmasked = |&bit: &Expr| store.has_secret(store.sum(bit)) && !store.has_mask(store.sum(bit));
        pairs.into_iter().map(|[_, new]| new).filter(is_unmasked).collect()
    }
}

fn address(tracer: &Tracer, place: LeakPlace) -> Option<String> {
    let LeakPlace::Ram(index, _) = place else { return None };
    let address = tracer.cycle.ram[index].target?;
    Some(match tracer.design.firmware()?.symbol_at(address) {
        Some(symbol) if symbol.address == address => symbol.spelling().to_owned(),
        Some(symbol) => format!("{}+{}", symbol.spelling(), address - symbol.address),
        None => format!("{address:#x}"),
    })
}
