//! The patterns: each pair of places, and each instruction that meets two shares at once.

use super::catalogue::{Catalogue, Holding, JointUse, Packing, ShareSite, mentions};

/// The offsets in the buffer of A's and B's input. The second half of a share follows 16 bytes on.
const INPUTS: [u32; 2] = [0, 32];
const OUTPUTS: [u32; 2] = [64, 80];

/// One share, and the code that handles it.
#[derive(Clone, Copy)]
pub(super) struct ShareSide {
    pub holding: Holding,
    pub code: &'static str,
    /// `$s`, `$t` and `$d`.
    pub registers: [u8; 3],
    pub input: u32,
    pub output: u32,
}

impl ShareSide {
    /// Those that hold the share, or may after its code.
    pub fn used_registers(&self) -> impl Iterator<Item = u8> {
        let is_used = ["$s", "$t", "$d"].map(|placeholder| mentions(self.code, placeholder));
        let is_used = [is_used[0] || self.holding != Holding::Word, is_used[1], is_used[2]];
        self.registers.into_iter().zip(is_used).filter_map(|(register, is_used)| is_used.then_some(register))
    }
}

#[derive(Clone, Copy)]
pub(super) enum PatternKind {
    /// Only A is handled, to see whether the core can take a share there at all.
    Alone(&'static ShareSite),
    /// A in one place, and later B in another.
    Pair([&'static ShareSite; 2]),
    Joint(&'static JointUse),
}

#[derive(Clone)]
pub(super) struct LeakPattern {
    pub kind: PatternKind,
    /// A and B, for each choice of registers.
    pub variants: Vec<[ShareSide; 2]>,
}

fn side(catalogue: &Catalogue, index: usize, holding: Holding, code: &'static str) -> ShareSide {
    let registers = catalogue.share_registers[index];
    ShareSide { holding, code, registers, input: INPUTS[index], output: OUTPUTS[index] }
}

impl LeakPattern {
    pub fn alone(catalogue: &Catalogue, site: &'static ShareSite) -> Self {
        let sides = [side(catalogue, 0, site.holding, site.code), side(catalogue, 1, Holding::Word, "")];
        Self { kind: PatternKind::Alone(site), variants: vec![sides] }
    }

    pub fn pair(catalogue: &Catalogue, sites: [&'static ShareSite; 2]) -> Self {
        let sides = [0, 1].map(|index| side(catalogue, index, sites[index].holding, sites[index].code));
        Self { kind: PatternKind::Pair(sites), variants: vec![sides] }
    }

    pub fn joint(catalogue: &Catalogue, joint: &'static JointUse) -> Self {
        let mut sides =
            [side(catalogue, 0, joint.holdings[0], ""), side(catalogue, 1, joint.holdings[1], joint.code)];
        sides[1].input = match joint.packing {
            Packing::Apart | Packing::Narrow => INPUTS[1],
            Packing::Adjacent => INPUTS[0] + 4,
            Packing::OneWord => INPUTS[0] + 2,
        };
        let registers = catalogue.swept_registers;
        let pairs = registers.iter().flat_map(|&a| registers.iter().map(move |&b| [a, b]));
        let with_registers =
            |pair: [u8; 2]| [0, 1].map(|index| ShareSide { registers: [pair[index]; 3], ..sides[index] });
        let variants = match joint.swept {
            true => pairs.filter(|[a, b]| a != b).map(with_registers).collect(),
            false => vec![sides],
        };
        Self { kind: PatternKind::Joint(joint), variants }
    }

    /// Fit for a file's name and a symbol, and the same on each core.
    pub fn id(&self) -> String {
        match self.kind {
            PatternKind::Alone(site) => site.id.into(),
            PatternKind::Pair([first, second]) => format!("{}__{}", first.id, second.id),
            PatternKind::Joint(joint) => joint.id.into(),
        }
    }

    /// The width of a share.
    pub fn bits(&self) -> u32 {
        match self.kind {
            PatternKind::Joint(JointUse { packing: Packing::Narrow | Packing::OneWord, .. }) => 16,
            _ => 32,
        }
    }
}
