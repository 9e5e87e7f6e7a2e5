//! Follows the real drivers of masks on cut nets, so that a mask is new only when its generator has stepped.
//!
//! A generator with a labelled seed steps when its expression changes. One with a constant seed has only concrete bits,
//! and half of those keep their value in a step. So a flip-flop counts as stepping if it loads, and it or one that it
//! loads from, directly or through others that load, changes. A generator that is disabled, held in reset or stuck
//! at zero never does.

use hashbrown::{HashMap, HashSet};

use super::shadow::{GateGraph, Shadow, ShadowValue, mix, open_inputs};
use super::stimulus::Stimulus;
use crate::netlist::{Gate, Net, Register};
use crate::policy::LabelRole;

/// The most gates between a flip-flop and its own input that are taken for an enable.
const HOLD_DEPTH: usize = 12;

struct Tap {
    /// In the generators' own graph.
    driver: Net,
    /// The label on it, with whose other bits it forms a word.
    word: usize,
    is_constant: bool,
    /// When it last got a mask, and the driver's id then.
    renewed: Option<(u64, u64)>,
    is_stale: bool,
}

/// The logic behind the cuts, as a graph of its own in which the cuts are joined again.
pub(super) struct Generators {
    gates: Vec<Gate>,
    registers: Vec<Register>,
    clock: Option<Net>,
    /// From the netlist's numbers.
    numbers: HashMap<Net, Net>,
    taps: Vec<Tap>,
    tap_of: HashMap<Net, usize>,
    shadow: Shadow,
    /// For each net, the last cycle in which a source behind it stepped, and in which one loaded.
    stepped: Vec<u64>,
    loaded: Vec<u64>,
    words_seen: HashSet<(usize, u64)>,
}

impl Generators {
    /// `None` if no mask lies on a net with a driver.
    pub fn new(stimulus: &Stimulus) -> Option<Self> {
        let (graph, all_drivers): (_, HashMap<Net, Net>) =
            (stimulus.graph(), stimulus.netlist.cut_drivers.iter().copied().collect());
        let masks =
            stimulus.inputs.iter().enumerate().filter(|(_, input)| input.label.role == LabelRole::Mask);
        let cuts = masks.flat_map(|(word, input)| input.shares[0].nets.iter().map(move |&net| (net, word)));
        let mut cuts: Vec<(Net, usize)> = cuts.filter(|(net, _)| all_drivers.contains_key(net)).collect();
        cuts.sort_unstable();
        cuts.dedup_by_key(|cut| cut.0);
        let drivers: HashMap<Net, Net> = cuts.iter().map(|(cut, _)| (*cut, all_drivers[cut])).collect();
        (!cuts.is_empty()).then_some(())?;

        let (gates, numbers, originals) = rejoin(graph, &drivers, cuts.iter().map(|cut| cut.0).collect());
        let renumber = |&register: &usize| {
            let Register { output, next, start } = graph.registers[register];
            Register { output: numbers[&output], next: numbers[&next], start }
        };
        let registers: Vec<Register> = originals.iter().map(renumber).collect();
        let clock = graph.clock.and_then(|clock| numbers.get(&clock).copied());
        let (own, starts) =
            (GateGraph { gates: &gates, registers: &registers, clock }, stimulus.start_flows());
        let mut free = Shadow::new(own, []);
        (2..gates.len()).for_each(|net| free.now[net] = ShadowValue::symbol(mix(0, net as u64)));
        free.propagate(own);
        let tap = |&(cut, word): &(Net, usize)| {
            let driver = numbers[&cut];
            Tap { driver, word, is_constant: !free.at(driver).is_symbolic, renewed: None, is_stale: false }
        };
        Some(Self {
            taps: cuts.iter().map(tap).collect(),
            tap_of: cuts.iter().enumerate().map(|(tap, cut)| (cut.0, tap)).collect(),
            shadow: Shadow::new(own, originals.iter().map(|&register| starts[register])),
            stepped: vec![0; gates.len()],
            loaded: vec![0; gates.len()],
            words_seen: HashSet::new(),
            gates,
            registers,
            clock,
            numbers,
        })
    }

    /// Call it once in each cycle, before [`Self::renew`].
    pub fn step(&mut self, stimulus: &Stimulus, cycle: u64) {
        let graph = GateGraph { gates: &self.gates, registers: &self.registers, clock: self.clock };
        if cycle > 0 {
            self.shadow.tick(graph);
        }
        let shadow = &mut self.shadow;
        let inputs = || (0..graph.gates.len()).filter(|&net| graph.gates[net] == Gate::Input);
        inputs().for_each(|net| shadow.now[net] = ShadowValue::literal(false));
        stimulus.each_bit(cycle, |share, net, flow| {
            if let Some(net) = self.numbers.get(&net).filter(|net| graph.gates[net.index()] == Gate::Input) {
                let id = share.filter(|_| flow.is_fresh).map_or(flow.id, |share| mix(flow.id, share.elapsed));
                shadow.now[net.index()] = ShadowValue { id, is_fresh: false, ..flow };
            }
        });
        shadow.settle(graph);

        let loads: Vec<&Register> = (graph.registers.iter())
            .filter(|register| {
                let mut edges =
                    [&shadow.before, &shadow.first_half].into_iter().filter(|flows| !flows.is_empty());
                edges.any(|flows| !holds(graph.gates, flows, register.next, register.output, HOLD_DEPTH))
            })
            .collect();
        let steps = stepping(graph, shadow, &loads);
        for net in
            loads.iter().map(|register| register.output.index()).chain(inputs().filter(|&net| steps[net]))
        {
            self.loaded[net] = cycle;
            self.stepped[net] = if steps[net] { cycle } else { self.stepped[net] };
        }
        for (net, &gate) in graph.gates.iter().enumerate().filter(|(_, gate)| gate.inputs().next().is_some())
        {
            self.stepped[net] =
                open_inputs(&shadow.now, gate).map(|input| self.stepped[input.index()]).max().unwrap_or(0);
            self.loaded[net] = gate.inputs().map(|input| self.loaded[input.index()]).max().unwrap_or(0);
        }
        self.judge_taps();
    }

    fn judge_taps(&mut self) {
        // Tables and mapped XORs hide which concrete bits a driver is made of. A word that is new speaks for its bits.
        let mut words: HashMap<usize, u64> = HashMap::new();
        for tap in &self.taps {
            let word = words.entry(tap.word).or_default();
            *word = mix(*word, self.shadow.at(tap.driver).id);
        }
        words.retain(|&word, &mut value| self.words_seen.insert((word, value)));
        for tap in &mut self.taps {
            let (driver, flow) = (tap.driver.index(), self.shadow.at(tap.driver));
            tap.is_stale = tap.renewed.is_some_and(|(cycle, id)| match flow.is_symbolic {
                true => self.stepped[driver] <= cycle || flow.id == id || flow.id == !id,
                false => {
                    let is_in_new_word =
                        words.contains_key(&tap.word) && !tap.is_constant && self.loaded[driver] > cycle;
                    self.stepped[driver] <= cycle && !is_in_new_word
                }
            });
        }
    }

    /// Whether `cut` may get a new mask in this cycle. If so, it is taken to have got one.
    pub fn renew(&mut self, cut: Net, cycle: u64) -> bool {
        let Some(tap) = self.tap_of.get(&cut).map(|&tap| &mut self.taps[tap]) else { return true };
        if !tap.is_stale {
            tap.renewed = Some((cycle, self.shadow.at(tap.driver).id));
        }
        !tap.is_stale
    }
}

/// The gates behind `roots`, each after its inputs, with each cut in `drivers` replaced by its driver. Also returns
/// their new numbers, and the positions of the flip-flops among them.
fn rejoin(
    graph: GateGraph,
    drivers: &HashMap<Net, Net>,
    mut roots: Vec<Net>,
) -> (Vec<Gate>, HashMap<Net, Net>, Vec<usize>) {
    let (mut gates, mut registers) = (vec![Gate::Literal; 2], Vec::new());
    let mut numbers: HashMap<Net, Net> = [Net::ZERO, Net::ONE].into_iter().map(|net| (net, net)).collect();
    let (mut path, mut entered) = (Vec::new(), HashSet::new());
    while let Some(net) = path.last().copied().or_else(|| roots.pop().inspect(|&root| path.push(root))) {
        let (gate, driver) = (graph.gates[net.index()], drivers.get(&net));
        // A cut that is entered again lies on a loop through its own driver, and so stays an input.
        let entry = driver.copied().filter(|_| entered.insert(net));
        if numbers.contains_key(&net) {
            path.pop();
        } else if let Some(input) = gate.inputs().chain(entry).find(|input| !numbers.contains_key(input)) {
            path.push(input);
        } else if let Some(&driver) = driver.and_then(|driver| numbers.get(driver)) {
            numbers.insert(net, driver);
        } else {
            gates.push(gate.map(|input| numbers[&input]));
            numbers.insert(net, Net(gates.len() as u32 - 1));
            registers
                .extend(graph.register(net).inspect(|&register| roots.push(graph.registers[register].next)));
        }
    }
    (gates, numbers, registers)
}

/// Whether `net` may be a mere wire from the flip-flop `own`.
fn holds(gates: &[Gate], flows: &[ShadowValue], net: Net, own: Net, depth: usize) -> bool {
    let through = |input| depth > 0 && holds(gates, flows, input, own, depth - 1);
    let is = |net: Net, value| flows[net.index()].constant() == Some(value);
    match gates[net.index()] {
        Gate::Not(a) | Gate::Latch { value: a, .. } => through(a),
        Gate::And(a, b) => is(a, true) && through(b) || is(b, true) && through(a),
        Gate::Or(a, b) => is(a, false) && through(b) || is(b, false) && through(a),
        Gate::Mux { select, low, high } => {
            !is(select, true) && through(low) || !is(select, false) && through(high)
        }
        _ => net == own,
    }
}

/// For each source, whether it stepped at the last clock edge.
fn stepping(graph: GateGraph, shadow: &Shadow, loads: &[&Register]) -> Vec<bool> {
    let has_changed = |net: usize| shadow.now[net].id != shadow.before[net].id;
    let mut steps: Vec<bool> =
        (0..graph.gates.len()).map(|net| graph.gates[net] == Gate::Input && has_changed(net)).collect();
    loads.iter().for_each(|register| steps[register.output.index()] = has_changed(register.output.index()));
    loop {
        for (net, &gate) in graph.gates.iter().enumerate().filter(|(_, gate)| gate.inputs().next().is_some())
        {
            let edges = [&shadow.before, &shadow.first_half].into_iter().filter(|flows| !flows.is_empty());
            steps[net] = edges.flat_map(|flows| open_inputs(flows, gate)).any(|input| steps[input.index()]);
        }
        let mut has_grown = false;
        for Register { output, next, .. } in
            loads.iter().filter(|register| !shadow.at(register.output).is_symbolic)
        {
            has_grown |= steps[next.index()] && !std::mem::replace(&mut steps[output.index()], true);
        }
        if !has_grown {
            return steps;
        }
    }
}
