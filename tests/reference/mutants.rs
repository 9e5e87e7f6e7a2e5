//! The secure examples with one flaw each. The oracle, or statistics, say which of those leak.

use std::collections::HashMap;
use std::fs;
use std::process::Command;

use fastrand::Rng;
use serde_json::Value;

use crate::circuit::{Circuit, Kind, Label, Register, Renewal, Role, Share, Signal};
use crate::common::{Sandbox, for_each_seed};
use crate::compare::{assert_agreement, keep, verify};
use crate::core::{CORES, Core};
use crate::firmware::{Firmware, Input, gcc};
use crate::oracle::Oracle;
use crate::setting::{Model, Setting};
use crate::statistics::shows_leak;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// Those that are small enough to try every input, each with a model in which it is secure.
const HARDWARE: [(&str, Model); 8] = [
    ("dom_and/dom_and", Model::Robust),
    ("dom_and/dom_and_order2", Model::Glitch),
    ("dom_chi/dom_chi", Model::Robust),
    ("hpc2_and/hpc2_and", Model::Robust),
    ("isw_and/isw_and", Model::Transition),
    ("present_sbox/present_sbox", Model::Robust),
    ("skinny_sbox/skinny_sbox", Model::Robust),
    ("threshold_and/threshold_and", Model::Robust),
];

fn one_bit_cells(example: &str) -> Value {
    let mut yosys = Command::new("yosys");
    yosys.args(["-q", "-b", "json", "-o", "-", "-p", "flatten; simplemap; opt_clean"]);
    let output = yosys
        .arg(format!("{ROOT}/netlists/{example}.json"))
        .output()
        .expect("Yosys, which scripts/test installs");
    let design: Value = serde_json::from_slice(&output.stdout).expect("a netlist");
    design["modules"][example.split('/').next().expect("a folder")].clone()
}

/// The example with its labels, and its order.
fn load(example: &str) -> (Circuit, usize) {
    let module = one_bit_cells(example);
    let policy = fs::read_to_string(format!("{ROOT}/netlists/{example}.aleak.toml")).expect("a policy");
    let policy: Value = toml::from_str(&policy).expect("a policy");
    let number = |value: &Value| value.as_u64().expect("a number") as usize;
    let list = |value: &Value| value.as_array().cloned().unwrap_or_default();
    let mut circuit = Circuit::new(number(&policy["netlist"]["cycles"]));
    let mut signals =
        HashMap::from([false, true].map(|bit| (u8::from(bit).to_string().into(), Signal::Constant(bit))));
    for (role, key) in [(Role::Secret, "secret"), (Role::Mask, "mask")] {
        for entry in list(&policy[key]) {
            let cycles = entry
                .get("cycles")
                .map_or(0..=circuit.cycles - 1, |ends| number(&ends[0])..=number(&ends[1]));
            let share = |place: &Value| {
                let mut parts = place.as_str().expect("a place").split(['[', ':', ']']);
                let nets = list(&module["ports"][parts.next().expect("a port")]["bits"]);
                let ends: Vec<usize> = parts.filter_map(|part| part.parse().ok()).collect();
                let nets = ends.first().map_or(&nets[..], |&high| &nets[ends[ends.len() - 1]..=high]);
                let port = circuit.add_port(nets.len());
                signals.extend(nets.iter().cloned().zip(circuit.port_word(port)));
                Share { port, cycles: cycles.clone() }
            };
            let shares = list(&entry["shares"]).iter().chain(entry.get("at")).map(share).collect();
            let renewal = if entry["fresh"] == true { Renewal::Fresh } else { Renewal::Never };
            circuit.labels.push(Label { role, shares, arithmetic: false, renewal });
        }
    }
    let mut cells: Vec<&Value> = module["cells"].as_object().expect("cells").values().collect();
    while !cells.is_empty() {
        cells.retain(|cell| !add_cell(&mut circuit, cell, &mut signals));
    }
    (circuit, policy.get("order").map_or(1, number))
}

/// Says whether all its inputs were there. These examples have no feedback.
fn add_cell(circuit: &mut Circuit, cell: &Value, signals: &mut HashMap<Value, Signal>) -> bool {
    let pins = |names: &[&str]| {
        names
            .iter()
            .filter_map(|&name| cell["connections"].get(name))
            .map(|nets| nets[0].clone())
            .collect::<Vec<_>>()
    };
    let Some(inputs) =
        pins(&["A", "B", "D"]).iter().map(|net| signals.get(net).copied()).collect::<Option<Vec<_>>>()
    else {
        return false;
    };
    let output = match ["$_AND_", "$_OR_", "$_XOR_", "$_NOT_"].into_iter().find(|&gate| cell["type"] == gate)
    {
        Some(gate) => circuit.gate(gate, &inputs),
        None if cell["type"] == "$_DFF_P_" => {
            circuit.add(Kind::Register(Register::default()), &[&inputs], 1)[0]
        }
        None => panic!("an unexpected cell: {cell}"),
    };
    signals.insert(pins(&["Y", "Q"]).remove(0), output);
    true
}

/// `None` where the circuit has no place for the flaw that was drawn.
fn flawed(mut circuit: Circuit, rng: &mut Rng) -> Option<Circuit> {
    let at = rng.usize(..circuit.cells.len());
    let (cell, side) = (circuit.cells[at].clone(), rng.usize(..circuit.cells[at].operands.len()));
    match (rng.usize(..3), cell.kind, cell.operands[side][0]) {
        (0, Kind::Register(_), data) => circuit.remove_cell(at, &[data]),
        // A mask or a share takes the place of another, everywhere.
        (1, _, old @ Signal::Port { .. }) => {
            let port = rng.usize(..circuit.port_widths.len());
            let new = rng.choice(circuit.port_word(port)).filter(|&new| new != old)?;
            let signals = circuit.cells.iter_mut().flat_map(|cell| &mut cell.operands).flatten();
            signals.filter(|signal| **signal == old).for_each(|signal| *signal = new);
        }
        // `(a . b) ^ c` becomes `(a . c) ^ b`.
        (2, Kind::Gate("$_XOR_"), Signal::Cell { cell: inner, .. }) => {
            let (outer, swapped) = (cell.operands[1 - side].clone(), rng.usize(..2));
            let mut first = circuit.cells[inner].clone();
            let moved = std::mem::replace(first.operands.get_mut(swapped)?, outer);
            circuit.insert_cell(at, first);
            circuit.cells[at + 1].operands = vec![circuit.cell_word(at), moved];
        }
        _ => return None,
    }
    Some(circuit)
}

fn mutant(circuit: &Circuit, rng: &mut Rng) -> Circuit {
    std::iter::repeat_with(|| flawed(circuit.clone(), rng)).flatten().next().expect("a mutant")
}

fn assert_both_occur(verdicts: [usize; 2]) {
    println!("{} secure, {} leaking", verdicts[0], verdicts[1]);
    assert!(!verdicts.contains(&0), "only one verdict occurred: {verdicts:?}");
}

#[test]
fn hardware_with_a_dropped_register_a_reused_mask_or_swapped_operations() {
    let mut verdicts = [0, 0];
    for (example, model) in HARDWARE {
        let (circuit, order) = load(example);
        let (setting, mut oracle) = (Setting { order, ..Setting::new(model) }, Oracle::new(&circuit));
        assert!(!assert_agreement(&circuit, setting, &mut oracle), "{example} leaks");
        for_each_seed(4, |rng| {
            let mutant = mutant(&circuit, rng);
            verdicts[usize::from(assert_agreement(&mutant, setting, &mut Oracle::new(&circuit)))] += 1;
        });
    }
    assert_both_occur(verdicts);
}

#[test]
fn the_aes_sbox_with_such_a_flaw_against_statistics() {
    let (circuit, _) = load("dom_aes_sbox/dom_aes_sbox");
    let setting = Setting { stability: false, ..Setting::new(Model::Glitch) };
    let mut verdicts = [0, 0];
    for_each_seed(12, |rng| {
        // Most single flaws only break the function.
        let mutant = (0..rng.usize(1..8)).fold(circuit.clone(), |circuit, _| mutant(&circuit, rng));
        let outcome = verify(&mutant, &setting.arguments());
        let leaks = match outcome.report().findings().first().filter(|first| first["verdict"] == "leak") {
            // A leak may be faint, and show for few secrets. The witness only says which to try.
            Some(finding) => {
                let secret =
                    |side: usize| finding["witness"]["secrets"][side]["s0"].as_str().expect("a secret");
                let secrets = [0, 1].map(|side| u64::from_str_radix(secret(side), 16).expect("hex"));
                [12, 15, 18, 20].into_iter().any(|bits| shows_leak(&mutant, &secrets, 1 << bits, rng))
            }
            None => {
                let secrets: Vec<u64> = [0].into_iter().chain((0..7).map(|_| rng.u64(..))).collect();
                shows_leak(&mutant, &secrets, 1 << 13, rng)
            }
        };
        let expected = if leaks { "leak" } else { "secure" };
        assert!(outcome.report().verdict() == expected, "expected {expected}\n{outcome}\n{}", keep(&mutant));
        verdicts[usize::from(leaks)] += 1;
    });
    assert_both_occur(verdicts);
}

/// A gadget that is checked on the highest bits of its words, whose carries fall out as those of a whole word do.
struct Gadget {
    name: &'static str,
    function: &'static str,
    secrets: &'static [&'static str],
    masks: &'static [&'static str],
    width: usize,
    /// `aleak harden` has made it secure in the robust model.
    is_hardened: bool,
    /// An edit of the C source that uses a mask twice.
    reuse: Option<[&'static str; 2]>,
}

const REFRESH: Gadget = Gadget {
    name: "refresh",
    function: "refresh",
    secrets: &["in in+4"],
    masks: &["mask"],
    width: 2,
    is_hardened: true,
    reuse: None,
};
const GADGETS: [Gadget; 4] = [
    REFRESH,
    Gadget { name: "masked_and", function: "masked_and", secrets: &["a a+4", "b b+4"], width: 1, ..REFRESH },
    Gadget {
        name: "goubin",
        function: "boolean_to_arithmetic",
        secrets: &["r masked"],
        masks: &["gamma", "guard"],
        width: 2,
        is_hardened: false,
        reuse: Some(["first, guard", "first, gamma"]),
    },
    Gadget {
        name: "dom_and",
        function: "dom_and",
        secrets: &["a a+4 a+8", "b b+4 b+8"],
        masks: &["masks", "masks+4", "masks+8"],
        width: 1,
        is_hardened: false,
        reuse: Some(["term, masks[i + j - 1]", "term, masks[(i + j) % 2]"]),
    },
];

impl Gadget {
    /// Only the steps in inline assembly can be changed, because the code around them computes addresses.
    fn firmware(&self, core: &'static Core, reuses: bool) -> Firmware {
        let (sandbox, name) = (Sandbox::new(), self.name);
        let mut path = format!("{ROOT}/programs/hardened/{name}_{}_robust.s", core.name).into();
        if !self.is_hardened {
            let source = fs::read_to_string(format!("{ROOT}/programs/{name}/{name}.c")).expect("the example");
            let [old, new] = self.reuse.filter(|_| reuses).unwrap_or([name; 2]);
            assert!(!reuses || source.contains(old));
            sandbox.write("gadget.c", source.replace(old, new));
            sandbox.write("masking.h", include_str!("../../programs/common/masking.h"));
            gcc(core, &sandbox, "-O2 -S gadget.c");
            path = sandbox.path("gadget.s");
        }
        let mut is_inline = false;
        let line = |line: &str| {
            let was_inline = is_inline;
            is_inline =
                line.ends_with(".c\" 1") && line.starts_with(['#', '@']) || is_inline && !line.is_empty();
            (line.to_owned(), was_inline && is_inline && !line.contains("push") && !line.contains("pop"))
        };
        let lines = fs::read_to_string(path).expect("assembly").lines().map(line).collect();
        let secrets = self.secrets.iter().map(|shares| Input::new(Role::Secret, shares, 32 - self.width..32));
        let inputs = secrets
            .chain(self.masks.iter().map(|mask| Input::new(Role::Mask, mask, 32 - self.width..32)))
            .collect();
        Firmware { core, function: self.function, lines, inputs }
    }

    fn setting(&self) -> Setting {
        let model = if self.is_hardened { Model::Robust } else { Model::Value };
        Setting { word_probes: true, order: self.secrets[0].split(' ').count() - 1, ..Setting::new(model) }
    }
}

#[test]
fn firmware_with_a_dropped_step_a_reused_mask_or_swapped_steps() {
    let mut verdicts = [0, 0];
    for gadget in &GADGETS {
        let ibex = Core::named(CORES[0]);
        assert!(
            !gadget.firmware(ibex, false).assert_agreement(gadget.setting()).leaks,
            "{} leaks",
            gadget.name
        );
        if gadget.reuse.is_some() {
            verdicts[usize::from(gadget.firmware(ibex, true).assert_agreement(gadget.setting()).leaks)] += 1;
        }
        for_each_seed(if gadget.is_hardened { 6 } else { 2 }, |rng| {
            let mut mutant = gadget.firmware(Core::named(CORES[rng.usize(..CORES.len())]), false);
            let pairs = (1..mutant.lines.len()).filter(|&at| mutant.lines[at - 1].1 && mutant.lines[at].1);
            let at = rng.choice(pairs.collect::<Vec<_>>()).expect("two steps");
            mutant.lines.swap(at - 1, at);
            if rng.bool() {
                mutant.lines.remove(at - rng.usize(..2));
            }
            verdicts[usize::from(mutant.assert_agreement(gadget.setting()).leaks)] += 1;
        });
    }
    assert_both_occur(verdicts);
}
