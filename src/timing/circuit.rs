//! A booted core as a list of multiplexers, so that a simulator's inner loop has one operation and no branch.

use hashbrown::HashMap;

use crate::cpu::Request;
use crate::netlist::{Gate, Net, Netlist};
use crate::run::Script;

/// So many gates in a row are sorted by level. More would push their values out of the fastest cache.
const STRETCH: usize = 1024;

/// A node above one bit that inverts it. Node 0 is the literal 0; then come the flip-flops, the read buses
/// and the gates.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct MuxPin(pub u32);

impl MuxPin {
    const ZERO: MuxPin = MuxPin(0);
    const ONE: MuxPin = MuxPin(1);

    pub fn of(node: usize) -> Self {
        Self(node as u32 * 2)
    }

    pub fn node(self) -> usize {
        self.0 as usize / 2
    }

    pub fn inversion(self) -> u32 {
        self.0 & 1
    }

    fn inverted_by(self, inversion: u32) -> Self {
        Self(self.0 ^ inversion)
    }
}

/// Select, low, high. Only the last may be inverted.
pub(super) type Mux = [MuxPin; 3];

/// One bus master.
pub(super) struct MasterPins {
    pub fetches: bool,
    /// Request and write.
    pub handshake: Vec<MuxPin>,
    pub enables: Vec<MuxPin>,
    pub address: Vec<MuxPin>,
    pub write_data: Vec<MuxPin>,
    /// The first of its 32 nodes.
    pub read_data: usize,
}

impl MasterPins {
    /// `address` is asked only for a fetch.
    pub fn request<E>(&self, handshake: u32, address: impl FnOnce() -> Result<u32, E>) -> Result<Request, E> {
        Ok(match handshake {
            0 | 2 => Request::Idle,
            3 => Request::Store,
            _ if self.fetches => Request::Fetch(address()?),
            _ => Request::Load,
        })
    }
}

pub(super) struct MuxCircuit {
    /// The node of the first gate.
    pub sources: usize,
    /// Each comes after its inputs, and most of them soon after.
    pub gates: Vec<Mux>,
    /// What each flip-flop takes at the clock edge.
    pub next: Vec<MuxPin>,
    pub ports: Vec<MasterPins>,
    pub status: Vec<MuxPin>,
    pub pc: Vec<MuxPin>,
    /// The words of 32 flip-flops, among which are the processor's registers.
    pub registers: Vec<Vec<MuxPin>>,
}

pub(super) fn flop_node(flop: usize) -> usize {
    1 + flop
}

struct MuxBuilder {
    sources: usize,
    gates: Vec<Mux>,
    known: HashMap<Mux, MuxPin>,
}

impl MuxBuilder {
    fn mux(&mut self, select: MuxPin, low: MuxPin, high: MuxPin) -> MuxPin {
        if select.inversion() == 1 {
            return self.mux(select.inverted_by(1), high, low);
        }
        if select == MuxPin::ZERO || low == high {
            return low;
        }
        let inversion = low.inversion();
        let gate = [select, low.inverted_by(inversion), high.inverted_by(inversion)];
        if gate[1..] == [MuxPin::ZERO, MuxPin::ONE] {
            return select.inverted_by(inversion);
        }
        let add = || {
            self.gates.push(gate);
            MuxPin::of(self.sources + self.gates.len() - 1)
        };
        self.known.entry(gate).or_insert_with(add).inverted_by(inversion)
    }
}

/// The gates that `roots` need, depth first.
fn needed(built: &MuxBuilder, roots: impl Iterator<Item = MuxPin>) -> Vec<usize> {
    let gate_of = |pin: MuxPin| pin.node().checked_sub(built.sources);
    let (mut order, mut is_seen) = (Vec::new(), vec![false; built.gates.len()]);
    for root in roots.filter_map(gate_of) {
        let mut stack = vec![(root, false)];
        while let Some((gate, is_ready)) = stack.pop() {
            if is_ready {
                order.push(gate);
            } else if !std::mem::replace(&mut is_seen[gate], true) {
                stack.push((gate, true));
                stack.extend(built.gates[gate].into_iter().rev().filter_map(gate_of).map(|it| (it, false)));
            }
        }
    }
    order
}

/// Sorts each stretch of gates by level, so that a gate seldom waits for the one just before it.
fn interleave(built: &MuxBuilder, order: &mut [usize]) {
    let mut levels = vec![0; built.sources + built.gates.len()];
    for stretch in order.chunks_mut(STRETCH) {
        for &gate in stretch.iter() {
            levels[built.sources + gate] =
                1 + built.gates[gate].iter().fold(0, |most, pin| levels[pin.node()].max(most));
        }
        stretch.sort_by_key(|gate| levels[built.sources + gate]);
        stretch.iter().for_each(|gate| levels[built.sources + gate] = 0);
    }
}

impl MuxCircuit {
    pub fn new(netlist: &Netlist, script: &Script) -> Self {
        let flops = netlist.registers.len();
        let read_data = |master: usize| flop_node(flops) + 32 * master;
        let sources = read_data(script.masters.len());
        // The only other input is the reset, which stays 0.
        let mut pins = vec![MuxPin::ZERO; netlist.gates.len()];
        for (flop, register) in netlist.registers.iter().enumerate() {
            pins[register.output.index()] = MuxPin::of(flop_node(flop));
        }
        for (master, wires) in script.masters.iter().enumerate() {
            for (bit, net) in wires.read_data.iter().enumerate() {
                pins[net.index()] = MuxPin::of(read_data(master) + bit);
            }
        }
        let mut built = MuxBuilder { sources, gates: Vec::new(), known: HashMap::new() };
        for (net, gate) in netlist.gates.iter().enumerate() {
            let pin = |net: Net| pins[net.index()];
            let sorted = |a, b| (pin(a).min(pin(b)), pin(a).max(pin(b)));
            pins[net] = match *gate {
                Gate::Literal => MuxPin((net == Net::ONE.index()).into()),
                Gate::Input | Gate::Register => continue,
                Gate::Not(a) => pin(a).inverted_by(1),
                Gate::And(a, b) => built.mux(sorted(a, b).0, MuxPin::ZERO, sorted(a, b).1),
                Gate::Or(a, b) => built.mux(sorted(a, b).0, sorted(a, b).1, MuxPin::ONE),
                Gate::Xor(a, b) => built.mux(pin(a), pin(b), pin(b).inverted_by(1)),
                Gate::Mux { select, low, high } => built.mux(pin(select), pin(low), pin(high)),
            };
        }
        let words = netlist.words.iter().map(|nets| nets.iter().map(|net| pins[net.index()]).collect());
        let is_flop = |pin: &MuxPin| (flop_node(0)..flop_node(flops)).contains(&pin.node());
        let mut registers: Vec<Vec<MuxPin>> =
            words.filter(|word: &Vec<MuxPin>| word.len() == 32 && word.iter().all(is_flop)).collect();
        registers.sort();
        registers.dedup();

        let buses = script
            .masters
            .iter()
            .flat_map(|it| [&it.request, &it.write, &it.enables, &it.address, &it.write_data]);
        let next: Vec<Net> = netlist.registers.iter().map(|register| register.next).collect();
        let roots = buses.flatten().chain(script.driver.trace.nets().into_iter().flatten()).chain(&next);
        let mut order = needed(&built, roots.map(|net| pins[net.index()]));
        interleave(&built, &mut order);
        let mut nodes: Vec<usize> = (0..sources + built.gates.len()).collect();
        order.iter().zip(sources..).for_each(|(gate, node)| nodes[sources + gate] = node);
        let renamed = |pin: MuxPin| MuxPin::of(nodes[pin.node()]).inverted_by(pin.inversion());
        let place = |nets: &[Net]| nets.iter().map(|net| renamed(pins[net.index()])).collect();
        let ports = script.masters.iter().enumerate().map(|(master, wires)| MasterPins {
            fetches: wires.fetches,
            handshake: place(&[&wires.request[..], &wires.write].concat()),
            enables: place(&wires.enables),
            address: place(&wires.address),
            write_data: place(&wires.write_data),
            read_data: read_data(master),
        });
        let [status, pc] = script.driver.trace.nets().map(place);
        let gates = order.iter().map(|&gate| built.gates[gate].map(renamed)).collect();
        Self { sources, gates, next: place(&next), ports: ports.collect(), status, pc, registers }
    }

    /// All that is read after the gates have settled.
    pub fn outputs(&self) -> impl Iterator<Item = MuxPin> {
        let ports = self.ports.iter();
        let ports = ports.flat_map(|port| [&port.handshake, &port.enables, &port.address, &port.write_data]);
        ports.chain([&self.status, &self.pc, &self.next]).flatten().copied()
    }
}
