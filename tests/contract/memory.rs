//! Symbolic memory against exhaustive concrete runs of random programs with small tables.

use fastrand::Rng;

use crate::common::for_each_seed;
use crate::interpreter::{Access, Instruction, Operation, Register, interpret};
use crate::program::{CORES, Program};

const ARRAY_SIZE: usize = 128;
const ENTRIES: u32 = 8;
/// The labelled inputs: two shares and two masks, each an index into a table.
const INPUTS: [(&str, Register); 4] = [("share0", 10), ("share1", 11), ("mask", 12), ("spare", 13)];
const INPUT_BITS: usize = 3;
const RESULTS: [Register; 3] = [14, 15, 16];
const INDEX: Register = 6;
const ENTRY: Register = 7;

const LABELS: &str = r#"
    [[secret]]
    name = "key"
    shares = ["share0[2:0]", "share1[2:0]"]
    [[mask]]
    at = "mask[2:0]"
    [[mask]]
    at = "spare[2:0]"
    [[output]]
    name = "array"
    shares = ["array"]
"#;

#[derive(Clone, Copy)]
struct Table {
    offset: usize,
    size: usize,
}

struct Case {
    /// Bytes before the array, which move the carries in its addresses.
    padding: usize,
    array: Vec<u8>,
    code: Vec<Instruction>,
}

impl Case {
    /// The array ends with the result registers. Tables may overlap.
    fn random(rng: &mut Rng) -> Self {
        let limit = [8, 8, 255][rng.usize(..3)];
        let array = (0..ARRAY_SIZE).map(|_| rng.u8(..=limit)).collect();
        let mut case = Self { padding: 4 * rng.usize(..2) * rng.usize(..256), array, code: vec![] };
        let tables = [(); 3].map(|()| {
            let size = 1 << rng.usize(..3);
            // A table of words may also be misaligned, which takes two transfers an access.
            let alignment =
                [size, size, size * ENTRIES as usize, if size == 4 { 1 } else { size }][rng.usize(..4)];
            Table { offset: rng.usize(..=80) / alignment * alignment, size }
        });
        for _ in 0..rng.usize(3..=8) {
            case.add_step(rng, &tables);
        }
        for (slot, from) in RESULTS.into_iter().enumerate() {
            case.code.push(Instruction::Store {
                from,
                to: Access { index: 0, offset: ARRAY_SIZE - 4 - 4 * slot, size: 4 },
            });
        }
        case
    }

    fn add_step(&mut self, rng: &mut Rng, tables: &[Table]) {
        let [table, source] = [(); 2].map(|()| tables[rng.usize(..tables.len())]);
        let values = [INPUTS.map(|(_, register)| register).as_slice(), &RESULTS].concat();
        let [first, second] = [(); 2].map(|()| values[rng.usize(..values.len())]);
        let to = RESULTS[rng.usize(..RESULTS.len())];
        match rng.usize(..8) {
            0 | 1 => self.fill(rng, table, source, first, second),
            2 => {
                let to = self.entry(table, first);
                self.code.push(Instruction::Store { from: second, to });
            }
            3 => {
                let operation =
                    [Operation::Add, Operation::Xor, Operation::And, Operation::Or, Operation::Srl]
                        [rng.usize(..5)];
                self.code.push(Instruction::Compute(operation, to, first, second));
            }
            _ => {
                let from = self.entry(table, first);
                self.code.push(Instruction::Load { to, from, signed: rng.bool() });
            }
        }
    }

    /// Copies `source` under two masks, by masked stores or masked loads, now and then only in part.
    fn fill(
        &mut self,
        rng: &mut Rng,
        table: Table,
        source: Table,
        input_mask: Register,
        output_mask: Register,
    ) {
        let masked_stores = rng.bool();
        let masking = if rng.usize(..4) == 0 { Operation::Add } else { Operation::Xor };
        for position in 0..ENTRIES - u32::from(rng.usize(..5) == 0) {
            let entry = |case: &mut Self, table: Table, masked: bool| {
                case.code.push(Instruction::Immediate(
                    masking,
                    INDEX,
                    if masked { input_mask } else { 0 },
                    position,
                ));
                case.entry(table, INDEX)
            };
            let from = entry(self, source, !masked_stores);
            self.code.push(Instruction::Load { to: ENTRY, from, signed: false });
            self.code.push(Instruction::Compute(masking, ENTRY, ENTRY, output_mask));
            let to = entry(self, table, masked_stores);
            self.code.push(Instruction::Store { from: ENTRY, to });
        }
    }

    fn entry(&mut self, Table { offset, size }: Table, index: Register) -> Access {
        self.code.push(Instruction::Immediate(Operation::And, INDEX, index, ENTRIES - 1));
        self.code.push(Instruction::Immediate(Operation::Sll, INDEX, INDEX, size.ilog2()));
        Access { index: INDEX, offset, size }
    }

    /// From `reveal` on, the core holds nothing but the array's word at `offset`. Half of a misaligned load
    /// stays in the core until the next one.
    fn build(&self, offset: usize) -> Program {
        let inputs = INPUTS.map(|(name, register)| format!("get x{register}, {name}\n")).concat();
        let results = RESULTS.map(|register| format!("li x{register}, 0\n")).concat();
        let code: Vec<String> = self.code.iter().map(Instruction::to_string).collect();
        let array: Vec<String> = self.array.iter().map(u8::to_string).collect();
        let body = format!(
            "la s1, array\n{inputs}{results}{}
             la t0, zeros; lw zero, 1(t0)
             .irp register, 5, 6, 7, 10, 11, 12, 13, 14, 15, 16; li x\\register, 0; .endr; flush
             reveal: lw a0, {offset}(s1); flush
             .data; .zero {}; array: .byte {}; .size array, {ARRAY_SIZE}; zeros: .zero 8",
            code.join("\n"),
            self.padding,
            array.join(", "),
        );
        println!("{body}");
        Program::assembly(&body)
    }

    fn run(&self, inputs: [u32; 4]) -> Vec<u8> {
        let mut registers = [0; 32];
        for ((_, register), value) in INPUTS.into_iter().zip(inputs) {
            registers[register] = value;
        }
        let mut array = self.array.clone();
        interpret(&self.code, registers, &mut array);
        array
    }
}

fn all_inputs() -> impl Iterator<Item = [u32; 4]> {
    (0..1 << (4 * INPUT_BITS))
        .map(|row: u32| std::array::from_fn(|input| (row >> (input * INPUT_BITS)) % ENTRIES))
}

#[test]
fn a_word_of_memory_leaks_exactly_if_its_concrete_distribution_does() {
    let mut counts = [0, 0];
    for_each_seed(24, |rng| {
        let case = Case::random(rng);
        let runs: Vec<(u32, Vec<u8>)> =
            all_inputs().map(|inputs| (inputs[0] ^ inputs[1], case.run(inputs))).collect();
        let distribution = |offset: usize, key: u32| {
            let mut words: Vec<&[u8]> =
                runs.iter().filter(|run| run.0 == key).map(|run| &run.1[offset..offset + 4]).collect();
            words.sort_unstable();
            words
        };
        let leaks =
            |offset: usize| (1..ENTRIES).any(|key| distribution(offset, key) != distribution(offset, 0));
        // The word with the most values is the hardest to decide, but a leaking one is rarer.
        let want_leak = rng.usize(..3) > 0;
        let interest = |&offset: &usize| {
            (leaks(offset) == want_leak, distribution(offset, 0).chunk_by(|a, b| a == b).count())
        };
        let offset = (0..ARRAY_SIZE).step_by(4).max_by_key(interest).expect("a word");
        let program = case.build(offset);
        let report = program
            .policy(&format!("from = \"reveal\"{LABELS}"))
            .run(CORES[rng.usize(..2)], "--model value")
            .report();
        if report.verdict() == "unknown" && !leaks(offset) {
            // Nothing that is made from the key has reached this word, so the window has no secret to check.
            report.assert_mentions("findings", "no secret or share reached");
        } else {
            counts[usize::from(leaks(offset))] += 1;
            report.assert_verdict(if leaks(offset) { "leak" } else { "secure" });
        }
        assert!(report.unknown_cycles().is_empty(), "undecided cycles\n{report}");
    });
    println!("{counts:?} secure and leaking");
    assert!(!counts.contains(&0), "only one verdict occurred: {counts:?}");
}
