//! The vector code against the rules for one gate at a time.

use fastrand::Rng;
use fearless_simd::Level;

use crate::sim::blocks::{Blocks, LANES};
use crate::sim::compile::{Operation, Pin};
use crate::sim::frames::{Frames, state_at};
use crate::sim::logic::Opcode;
use crate::sim::program::Stability;
use crate::sim::schedule::schedule;
use crate::sim::state::{CARRIES, FLAGS, ONE, SYMBOLIC, UNSTABLE, VALUE, normal};

const SOURCES: usize = 70;

fn rule(kind: Opcode, [a, b, c]: [u8; 3]) -> u8 {
    let (symbolic, flags) = ((a | b | c) & SYMBOLIC, (a | b | c) & FLAGS);
    normal(match kind {
        Opcode::And if a == 0 || b == 0 => 0,
        Opcode::And if a & VALUE == 0 || b & VALUE == 0 => flags,
        Opcode::And => ONE | symbolic | flags,
        Opcode::Xor => (a ^ b) & ONE | symbolic | flags,
        Opcode::Mux if a == 0 => b,
        Opcode::Mux if a == ONE => c,
        Opcode::Mux if a & VALUE == 0 || b & VALUE == c & VALUE => b | flags,
        Opcode::Mux if a & VALUE == ONE => c | flags,
        Opcode::Mux | Opcode::Source => SYMBOLIC | flags,
    })
}

/// Random gates, and chains of ANDs with random inversions.
fn random_program(rng: &mut Rng) -> (Vec<Operation>, Blocks) {
    let mut operations = vec![Operation { inputs: [Pin::ZERO; 3], kind: Opcode::Source }; SOURCES];
    while operations.len() < 1500 {
        let reach = 2 * operations.len() as u32;
        for link in 0..if rng.usize(..40) == 0 { rng.usize(1..80) } else { 1 } {
            let kind =
                if link > 0 { Opcode::And } else { [Opcode::And, Opcode::Xor, Opcode::Mux][rng.usize(..3)] };
            let limit = if rng.bool() { reach } else { 2 * SOURCES as u32 };
            let mut inputs = [(); 3].map(|()| Pin(rng.u32(..limit)));
            inputs[kind.arity()..].fill(Pin::ZERO);
            if link > 0 {
                inputs[rng.usize(..2)] = Pin(2 * operations.len() as u32 - rng.u32(1..=2));
            }
            operations.push(Operation { inputs, kind });
        }
    }
    let (operations, starts) = schedule(&operations, Vec::new(), std::iter::empty());
    let blocks = Blocks::new(&operations, starts, &[Pin::ZERO; SOURCES], &[]);
    (operations, blocks)
}

fn follows_the_rules(level: Level, stability: Stability, rng: &mut Rng) {
    let (operations, blocks) = random_program(rng);
    assert!(blocks.groups.iter().any(|group| group.links.count_ones() > 16));
    let mut frames = Frames::with(&blocks, stability, level);
    let mut expected = vec![0; operations.len()];
    for cycle in 0..600 {
        let before = expected.clone();
        for state in &mut expected[1..SOURCES] {
            // Rare changes let groups fall asleep.
            let value = [0, ONE, ONE, SYMBOLIC][rng.usize(..4)];
            *state = match rng.usize(..if cycle % 256 < 100 { 300 } else { 6 }) {
                0 => normal(value | UNSTABLE | ((*state & SYMBOLIC) * (CARRIES / SYMBOLIC))),
                _ => normal(*state & VALUE),
            };
        }
        (1..SOURCES).for_each(|cell| frames.now[cell / LANES].0[cell % LANES] = expected[cell]);
        frames.settle(&blocks);
        for (cell, operation) in operations.iter().enumerate().skip(SOURCES) {
            let input = |pin: Pin| normal(expected[pin.cell()] ^ pin.inversion() as u8);
            let (rule, found) = (
                rule(operation.kind, operation.inputs.map(input)),
                state_at(&frames.now, blocks.slots[cell]),
            );
            expected[cell] = rule;
            if stability == Stability::Untracked {
                assert_eq!(found & VALUE, rule & VALUE, "{operation:?}");
                assert!(cycle == 0 || found & UNSTABLE != 0 || rule & VALUE == before[cell] & VALUE);
            } else {
                assert_eq!(found, rule, "{operation:?}");
            }
        }
        frames.advance(&blocks, false);
    }
}

#[test]
fn the_vector_code_follows_the_rules() {
    let mut rng = Rng::with_seed(1);
    for level in [Level::new(), Level::baseline()] {
        follows_the_rules(level, Stability::Unchanged, &mut rng);
        follows_the_rules(level, Stability::Untracked, &mut rng);
    }
}
