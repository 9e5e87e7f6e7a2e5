//! Turns slices at a variable index, and rotations by a variable amount, into multiplexers.
//!
//! GHDL can do that itself, but release 2.0 then adds a slice's constant offset in the width of the index, where it
//! overflows: `a(71 + 8*i downto 64 + 8*i)` reads from bit 0. Before that step, its netlist still holds the offset whole.

use super::dump::{GhdlInstance, GhdlModule, GhdlNet};
use super::json::ModuleJson;
use super::wires::{ModuleWires, UNKNOWN};
use crate::base::error::{Result, bail};

/// An index this wide is an integer, in which GHDL's own sum does not overflow.
const INTEGER_BITS: usize = 31;
/// Of the multiplexers of one assignment at a variable index.
const MOST_BITS: usize = 1 << 24;

/// One variable part of an index.
struct Dimension {
    select: Vec<usize>,
    /// For each value of `select`, the bits that it adds. `None` is out of range, which VHDL forbids.
    offsets: Vec<Option<usize>>,
}

/// An output port that is assigned at a variable index may need a register, but GHDL gives it no signal to be one.
pub(super) fn add_port_signals(module: &mut GhdlModule) {
    let ports = module.instances.first().map(|own| own.inputs.clone()).unwrap_or_default();
    let is_port = |net: &GhdlNet| ports.contains(&Some(*net));
    let inserts = module.instances.iter().filter(|instance| instance.kind == "$dyn_insert_en");
    let assigned: Vec<_> =
        inserts.filter_map(|it| Some((it.outputs.first().copied().filter(is_port)?, it.place))).collect();
    for (net, place) in assigned {
        let stored = GhdlNet { id: !net.id, ..net };
        let pins = module.instances.iter_mut().flat_map(|instance| &mut instance.inputs);
        pins.filter(|pin| **pin == Some(net)).for_each(|pin| *pin = Some(stored));
        let (inputs, outputs) = (vec![Some(net)], vec![stored]);
        module.instances.push(GhdlInstance {
            kind: "$output",
            place,
            inputs,
            outputs,
            ..GhdlInstance::default()
        });
    }
}

pub(super) struct Expander<'a, 'm> {
    pub wires: &'a mut ModuleWires<'m>,
    pub json: &'a mut ModuleJson,
}

impl Expander<'_, '_> {
    pub fn expand(&mut self, instance: &GhdlInstance) -> Result<()> {
        let (word, result) = (self.wires.input(instance, 0)?, self.wires.output(instance, 0)?);
        let base = instance.parameters.first().copied().unwrap_or(0) as usize;
        let bits = match instance.kind {
            "$rol" | "$ror" => self.rotate(word, &self.wires.input(instance, 1)?, instance.kind == "$rol"),
            "$dyn_extract" => {
                let dimensions = self.dimensions(instance, 1, word.len())?;
                self.extract(&word, result.len(), base, &dimensions).unwrap_or(vec![UNKNOWN; result.len()])
            }
            _ => self.insert(instance, word, base)?,
        };
        self.json.operator("$pos", [false; 2], &[&bits], &result);
        Ok(())
    }

    fn mux(&mut self, select: usize, low: &[usize], high: &[usize]) -> Vec<usize> {
        if select < 2 {
            return [low, high][select].to_vec();
        }
        let result = self.wires.new_bits(low.len());
        self.json.mux(&[select], low, high, &result);
        result
    }

    fn gate(&mut self, kind: &str, a: &[usize], b: &[usize]) -> usize {
        let result = self.wires.new_bits(1);
        self.json.operator(kind, [false; 2], &[a, b], &result);
        result[0]
    }

    fn rotate(&mut self, mut word: Vec<usize>, amount: &[usize], is_left: bool) -> Vec<usize> {
        let width = word.len().max(1);
        let mut step = 1 % width;
        for &select in amount {
            if step != 0 {
                let mut rotated = word.clone();
                rotated.rotate_right(if is_left { step } else { width - step });
                word = self.mux(select, &word, &rotated);
            }
            step = 2 * step % width;
        }
        word
    }

    /// The parts of the index on a pin, into a word of `width` bits.
    fn dimensions(&self, instance: &GhdlInstance, pin: usize, width: usize) -> Result<Vec<Dimension>> {
        let index = self.wires.driver(instance, pin)?.1;
        let (step, most) = match (index.kind, &index.parameters[..]) {
            ("$addidx", _) => {
                let mut dimensions = self.dimensions(index, 0, width)?;
                dimensions.extend(self.dimensions(index, 1, width)?);
                return Ok(dimensions);
            }
            ("$memidx", &[step, most]) if step > 0 => (step as usize, i64::from(most)),
            _ => bail!("GHDL makes an index `{}` of this, which is not supported", index.kind),
        };
        let (mut select, mut first, mut sign, mut last) = (self.wires.input(index, 0)?, 0, 1, most);
        let sum = self.wires.driver(index, 0)?.1;
        if ["$add", "$sub"].contains(&sum.kind) && sum.place == index.place && select.len() < INTEGER_BITS {
            let constant_pin = usize::from(sum.kind == "$add");
            let constant = self.wires.driver(sum, constant_pin)?.1;
            if let ("$const_SB32", &[offset]) = (constant.kind, &constant.parameters[..]) {
                if index.hides_wrap {
                    bail!(
                        "GHDL drops the overflow of a sum inside a slice's bounds; give that sum a signal of its own"
                    );
                }
                // Where GHDL has capped the highest index by the width of the variable, only the word bounds it.
                last = if most + 1 == 1 << select.len() { i64::MAX } else { most };
                select = self.wires.input(sum, 1 - constant_pin)?;
                (first, sign) = (i64::from(offset as i32), if sum.kind == "$add" { 1 } else { -1 });
            }
        }
        let last = last.min((width / step) as i64);
        let count =
            (if sign == 1 { last - first } else { first } + 1).clamp(1, 1 << select.len().min(INTEGER_BITS));
        if count > MOST_BITS as i64 {
            bail!("this index has too wide a range");
        }
        select.truncate((count as usize).next_power_of_two().ilog2() as usize);
        let indices = (0..count).map(|value| first + sign * value);
        let offsets =
            indices.map(|index| (0..=last).contains(&index).then(|| index as usize * step)).collect();
        Ok(vec![Dimension { select, offsets }])
    }

    /// A tree of multiplexers over the slices in range, if there is one.
    fn extract(
        &mut self,
        word: &[usize],
        width: usize,
        base: usize,
        dimensions: &[Dimension],
    ) -> Option<Vec<usize>> {
        let Some((Dimension { select, offsets }, rest)) = dimensions.split_first() else {
            return word.get(base..base + width).map(<[usize]>::to_vec);
        };
        let mut arms: Vec<_> =
            offsets.iter().map(|&offset| self.extract(word, width, base + offset?, rest)).collect();
        for &bit in select {
            let join = |pair: &[Option<Vec<usize>>]| match pair {
                [Some(low), Some(high)] => Some(self.mux(bit, low, high)),
                _ => pair.iter().flatten().next().cloned(),
            };
            arms = arms.chunks(2).map(join).collect();
        }
        arms.pop().flatten()
    }

    /// The inputs are the old word, the data, the index, and perhaps an enable.
    fn insert(&mut self, instance: &GhdlInstance, mut word: Vec<usize>, base: usize) -> Result<Vec<usize>> {
        let (data, conditions) = (self.wires.input(instance, 1)?, self.wires.enables(instance)?);
        let enable = conditions.into_iter().reduce(|a, b| self.gate("$and", &[a], &[b])).unwrap_or(1);
        let mut targets = vec![(base, enable)];
        for Dimension { select, offsets } in self.dimensions(instance, 2, word.len())? {
            if targets.len().saturating_mul(offsets.len()).saturating_mul(data.len()) > MOST_BITS {
                bail!("this index has too wide a range");
            }
            let mut narrowed = Vec::new();
            for (value, offset) in
                offsets.iter().enumerate().filter_map(|(value, offset)| Some((value, (*offset)?)))
            {
                let constant: Vec<usize> = (0..select.len()).map(|bit| value >> bit & 1).collect();
                let is_chosen = if select.is_empty() { 1 } else { self.gate("$eq", &select, &constant) };
                for &(base, enable) in &targets {
                    narrowed.push((base + offset, self.gate("$and", &[enable], &[is_chosen])));
                }
            }
            targets = narrowed;
        }
        for (offset, enable) in targets {
            if let Some(old) = word.get_mut(offset..offset + data.len()) {
                let new = self.mux(enable, old, &data);
                old.copy_from_slice(&new);
            }
        }
        Ok(word)
    }
}
