//! Numbers the bits of a module, and joins those that are one wire.
//!
//! GHDL has cells for slices, concatenations, constants and named signals. They hold no gate, so they must give no probe.

use hashbrown::HashMap;

use super::dump::{GhdlInstance, GhdlModule, GhdlNet, plain};
use crate::base::error::{Error, Result, bail};

/// Bits are numbered as Yosys does, and these come first.
pub(super) const CONSTANTS: [&str; 4] = ["0", "1", "z", "x"];
pub(super) const UNKNOWN: usize = 3;
/// Of one module.
const MOST_BITS: usize = 1 << 26;

pub(super) struct ModuleWires<'m> {
    /// The driver of each net, and the number of its first bit.
    nets: HashMap<GhdlNet, (&'m GhdlInstance<'m>, usize)>,
    /// For each bit, the one that it is a wire from, or itself.
    sources: Vec<usize>,
    /// The nets that are a clock edge, alone or in an AND, each with that edge and the other operands.
    edges: HashMap<GhdlNet, (&'m GhdlInstance<'m>, Vec<GhdlNet>)>,
}

pub(super) const SIGNALS: [&str; 4] = ["$signal", "$isignal", "$output", "$ioutput"];

fn find_edges<'m>(module: &'m GhdlModule) -> HashMap<GhdlNet, (&'m GhdlInstance<'m>, Vec<GhdlNet>)> {
    let of_kind =
        |kinds: &'static [&str]| module.instances.iter().filter(|instance| kinds.contains(&instance.kind));
    let mut edges: HashMap<_, _> = of_kind(&["$posedge", "$negedge"])
        .filter_map(|edge| Some((*edge.outputs.first()?, (edge, Vec::new()))))
        .collect();
    loop {
        let count = edges.len();
        for gate in of_kind(&["$and"]) {
            let ([Some(a), Some(b)], &[output]) = (&gate.inputs[..], &gate.outputs[..]) else { continue };
            let mut orders = [(a, b), (b, a)].into_iter();
            let found = orders.find_map(|(own, &other)| {
                edges.get(own).map(|(edge, rest)| (*edge, [&rest[..], &[other]].concat()))
            });
            edges.extend(found.map(|found| (output, found)));
        }
        if edges.len() == count {
            return edges;
        }
    }
}

impl<'m> ModuleWires<'m> {
    pub fn new(module: &'m GhdlModule) -> Result<Self> {
        let (mut nets, mut count) = (HashMap::new(), CONSTANTS.len());
        for instance in &module.instances {
            for &net in &instance.outputs {
                nets.insert(net, (instance, count));
                count = count.saturating_add(net.width);
            }
        }
        if count > MOST_BITS {
            bail!("the entity `{}` is too large: it has more than {MOST_BITS} bits", plain(module.name));
        }
        Ok(Self { nets, sources: (0..count).collect(), edges: find_edges(module) })
    }

    /// Joins a cell's outputs to its inputs if it is only wiring, and tells whether it is.
    pub fn join(&mut self, instance: &GhdlInstance) -> Result<bool> {
        let Some(bits) = self.wiring(instance)? else { return Ok(false) };
        for &net in &instance.outputs {
            self.raw_bits(net).zip(&bits).for_each(|(target, &source)| self.sources[target] = source);
        }
        Ok(true)
    }

    fn raw_bits(&self, net: GhdlNet) -> std::ops::Range<usize> {
        let first = self.nets[&net].1;
        first..first + net.width
    }

    /// The instance that drives an input.
    pub fn driver(&self, instance: &GhdlInstance, pin: usize) -> Result<(GhdlNet, &'m GhdlInstance<'m>)> {
        let net = instance.inputs.get(pin).copied().flatten();
        let found = net.and_then(|net| Some((net, self.nets.get(&net)?.0)));
        found.ok_or_else(|| Error::new(format!("GHDL left an input of `{}` open", plain(instance.name))))
    }

    pub fn input(&self, instance: &GhdlInstance, pin: usize) -> Result<Vec<usize>> {
        self.bits(self.driver(instance, pin)?.0)
    }

    fn bits(&self, net: GhdlNet) -> Result<Vec<usize>> {
        if self.edges.contains_key(&net) {
            bail!(
                "GHDL made logic of a clock edge here, and no register; give this signal a clocked process of its own"
            );
        }
        Ok(self.raw_bits(net).map(|bit| self.sources[bit]).collect())
    }

    pub fn output(&self, instance: &GhdlInstance, pin: usize) -> Result<Vec<usize>> {
        let Some(&net) = instance.outputs.get(pin) else {
            bail!("GHDL's cell `{}` lacks an output", instance.kind)
        };
        Ok(self.raw_bits(net).map(|bit| self.sources[bit]).collect())
    }

    /// The clock on an input, and whether its rising edge counts.
    pub fn clock(&self, instance: &GhdlInstance, pin: usize) -> Result<(Vec<usize>, usize)> {
        match self.driver(instance, pin)?.1 {
            edge if ["$posedge", "$negedge"].contains(&edge.kind) => {
                Ok((self.input(edge, 0)?, usize::from(edge.kind == "$posedge")))
            }
            _ => bail!("this register's clock is no edge of a signal"),
        }
    }

    /// The integer operand of a comparison before GHDL cut it, and whether it is signed.
    pub fn whole_operand(&self, comparison: &GhdlInstance, pin: usize) -> Option<(Vec<usize>, bool)> {
        let (net, cut) = self.driver(comparison, pin).ok()?;
        (comparison.compares_whole && cut.place == comparison.place && net.width < 32).then_some(())?;
        match (cut.kind, &cut.parameters[..]) {
            ("$const_UB32" | "$const_SB32", &[value]) => {
                let bits = (0..32).map(|bit| (value >> bit & 1) as usize).collect::<Vec<_>>();
                let is_signed = cut.kind == "$const_SB32";
                let fill = if is_signed { bits[net.width.saturating_sub(1)] } else { 0 };
                bits[net.width..].iter().any(|&bit| bit != fill).then_some((bits, is_signed))
            }
            ("$utrunc" | "$strunc", _) => Some((self.input(cut, 0).ok()?, cut.kind == "$strunc")),
            _ => None,
        }
    }

    /// The clock edge in the enable of an assignment at a variable index. GHDL 2.0 leaves it there, and makes no register.
    pub fn edge_in_enable(&self, insert: &GhdlInstance) -> Option<&'m GhdlInstance<'m>> {
        let enable = insert.inputs.get(3).copied().flatten().filter(|_| insert.kind == "$dyn_insert_en")?;
        Some(self.edges.get(&enable)?.0)
    }

    /// The edge on which such an assignment stores into a signal, which is then a register.
    pub fn edge_of_signal(&self, signal: &GhdlInstance) -> Option<&'m GhdlInstance<'m>> {
        self.edge_in_enable(self.driver(signal, 0).ok().filter(|_| SIGNALS.contains(&signal.kind))?.1)
    }

    /// The bits that must be 1 for an assignment at a variable index, but for its clock edge.
    pub fn enables(&self, insert: &GhdlInstance) -> Result<Vec<usize>> {
        let Some(edge) = self.edge_in_enable(insert) else {
            return if insert.kind == "$dyn_insert_en" { self.input(insert, 3) } else { Ok(Vec::new()) };
        };
        // The edge may be left out only if the old word comes from the register, which has it.
        let is_own = |other: Option<&GhdlInstance>| other.is_some_and(|other| other.outputs == edge.outputs);
        let mut old = self.driver(insert, 0)?.1;
        for _ in 0..self.nets.len() {
            if !is_own(self.edge_in_enable(old)) {
                break;
            }
            old = self.driver(old, 0)?.1;
        }
        if !is_own(self.edge_of_signal(old)) {
            return self.input(insert, 3);
        }
        let conditions = &self.edges[&self.driver(insert, 3)?.0].1;
        Ok(conditions.iter().map(|&net| self.bits(net)).collect::<Result<Vec<_>>>()?.concat())
    }

    /// The bits that a cell passes on, lowest first, if it is only wiring.
    fn wiring(&self, instance: &GhdlInstance) -> Result<Option<Vec<usize>>> {
        let width = instance.outputs.first().map_or(0, |net| net.width);
        let word = |index: usize| instance.parameters.get(index).copied().unwrap_or(0);
        let bit_of = |index: usize, bit: usize| (word(index) >> (bit % 32) & 1) as usize;
        let constant = |bit: &dyn Fn(usize) -> usize| (0..width).map(bit).collect();
        let is_connected = |pin: usize| instance.inputs.get(pin).is_some_and(Option::is_some);
        Ok(Some(match instance.kind {
            _ if self.edge_of_signal(instance).is_some() => return Ok(None),
            _ if instance.outputs.first().is_some_and(|net| self.edges.contains_key(net)) => Vec::new(),
            "$const_UB32" | "$const_bit" => constant(&|bit| bit_of(bit / 32, bit)),
            "$const_SB32" => constant(&|bit| bit_of(0, bit.min(31))),
            // Words of values alternate with words that turn a 0 into z and a 1 into x.
            "$const_UL32" | "$const_log" => {
                constant(&|bit| bit_of(bit / 32 * 2, bit) + 2 * bit_of(bit / 32 * 2 + 1, bit))
            }
            "$const_Z" => vec![2; width],
            "$const_X" => vec![UNKNOWN; width],
            "$signal" | "$isignal" | "$output" | "$ioutput" | "$port" | "$nop" | "$inout" | "$iinout" => {
                // Without a driver, a signal keeps its initial value, if it has one.
                match (0..2)
                    .find(|&pin| is_connected(pin))
                    .map(|pin| self.input(instance, pin))
                    .transpose()?
                {
                    Some(bits) => bits,
                    None => vec![UNKNOWN; width],
                }
            }
            "$extract" => self.input(instance, 0)?.into_iter().skip(word(0) as usize).take(width).collect(),
            "$resize" => {
                let mut bits = self.input(instance, 0)?;
                let sign = bits.pop();
                bits.truncate(width.saturating_sub(1));
                bits.into_iter().chain(sign).collect()
            }
            "$utrunc" | "$strunc" | "$uextend" | "$sextend" => {
                let mut bits = self.input(instance, 0)?;
                bits.resize(width, bits.last().copied().filter(|_| instance.kind == "$sextend").unwrap_or(0));
                bits
            }
            "$concat2" | "$concat3" | "$concat4" | "$concatn" => {
                self.joined(instance, (0..instance.inputs.len()).rev())?
            }
            "$memidx" | "$addidx" | "$assert" | "$assume" | "$cover" | "$assert_cover" => Vec::new(),
            _ => return Ok(None),
        }))
    }

    fn joined(&self, instance: &GhdlInstance, pins: impl Iterator<Item = usize>) -> Result<Vec<usize>> {
        Ok(pins.map(|pin| self.input(instance, pin)).collect::<Result<Vec<_>>>()?.concat())
    }

    /// Makes each bit name its real driver. A ring of mere wires has none, and so stays a net without a driver.
    pub fn shorten(&mut self) {
        let mut path = Vec::new();
        for mut bit in 0..self.sources.len() {
            while self.sources[bit] != bit {
                path.push(bit);
                bit = std::mem::replace(&mut self.sources[bit], bit);
            }
            path.drain(..).for_each(|passed| self.sources[passed] = bit);
        }
    }

    pub fn new_bits(&mut self, width: usize) -> Vec<usize> {
        let bits = self.sources.len()..self.sources.len() + width;
        self.sources.extend(bits.clone());
        bits.collect()
    }
}
