//! `aleak` against the oracle on seeded random circuits.

use fastrand::Rng;

use crate::common::{Sandbox, for_each_seed};
use crate::compare::{assert_agreement, verify};
use crate::draft::Draft;
use crate::files;
use crate::generate::Grower;
use crate::setting::{Model, Notion, Scope, Setting};

/// Checks each circuit under the settings that come with it. Both verdicts must be common, or the test would
/// pass for an engine that always gives the same one.
fn check(count: u64, case: impl Fn(&mut Rng) -> (Grower, Vec<Setting>)) {
    let (mut secure, mut leaking) = (0, 0);
    for_each_seed(count, |rng| {
        let (mut grower, settings) = case(rng);
        let circuit = grower.circuit().clone();
        for setting in settings {
            *if assert_agreement(&circuit, setting, &mut grower.oracle) {
                &mut leaking
            } else {
                &mut secure
            } += 1;
        }
    });
    println!("{secure} secure, {leaking} leaking");
    assert!(secure < 6 * leaking && leaking < 6 * secure, "{secure} secure, {leaking} leaking");
}

fn grown(rng: &mut Rng, setting: Setting) -> Grower {
    let mut grower = Grower::new(rng, setting);
    grower.grow(rng);
    grower
}

#[test]
fn first_order_cycle_by_cycle() {
    check(200, |rng| {
        let settings: Vec<Setting> = (0..3).map(|_| Setting::random(rng)).collect();
        (grown(rng, settings[0]), settings)
    });
}

#[test]
fn in_the_check_mode_and_without_vector_instructions() {
    check(150, |rng| {
        let setting = Setting {
            environment: "ALEAK_CHECK=1 ALEAK_PORTABLE=1 ALEAK_EAGER=99999999",
            ..Setting::random(rng)
        };
        let mut grower = Grower::new(rng, setting);
        if rng.bool() {
            grower.grow(rng)
        } else {
            grower.grow_watched(rng)
        }
        (grower, vec![setting])
    });
}

#[test]
fn deep_logic_behind_a_few_probes() {
    check(200, |rng| {
        let setting = Setting { word_probes: true, ..Setting::random(rng) };
        let mut grower = Grower::new(rng, setting);
        grower.grow_watched(rng);
        (grower, vec![setting, Setting::random(rng)])
    });
}

#[test]
fn xors_that_are_built_from_other_gates() {
    check(120, |rng| {
        let (setting, watched) = (Setting::random(rng), rng.bool());
        let mut grower = Grower::new(rng, setting);
        grower.grow_mapped(rng, watched);
        (grower, vec![setting, Setting::random(rng)])
    });
}

#[test]
fn both_edges_latches_and_derived_clocks() {
    check(80, |rng| {
        let environment = ["", "ALEAK_CHECK=1 ALEAK_EAGER=99999999"][rng.usize(..2)];
        let (order, scope, notion) = match rng.usize(..8) {
            0 => (2, [Scope::All, Scope::Cycle, Scope::Wire][rng.usize(..3)], Notion::Probing),
            1 => (1, Scope::All, Notion::Sni),
            _ => (1, Scope::All, Notion::Probing),
        };
        let setting = Setting { order, scope, notion, environment, ..Setting::random(rng) };
        let mut grower = Grower::new(rng, setting);
        grower.grow_clocked(rng);
        if notion == Notion::Sni {
            grower.add_output(rng, false);
        }
        (grower, vec![setting, Setting::random(rng)])
    });
}

#[test]
fn second_order_in_each_scope() {
    check(60, |rng| {
        let model = Setting { order: 2, ..Setting::random(rng) };
        let settings = [Scope::All, Scope::Cycle, Scope::Wire].map(|scope| Setting { scope, ..model });
        let target = settings[rng.usize(..3)];
        (grown(rng, target), settings.to_vec())
    });
}

#[test]
fn third_order() {
    check(20, |rng| {
        let setting = Setting { order: 3, ..Setting::random(rng) };
        let mut grower = Grower::new(rng, setting);
        grower.extend(rng, 4, false, Draft::grow);
        let flaws = rng.usize(..2);
        grower.extend(rng, flaws, true, Draft::grow);
        (grower, vec![setting])
    });
}

#[test]
fn composition_notions() {
    check(80, |rng| {
        let model =
            [Model::Value, Model::Value, Model::Glitch, Model::Glitch, Model::Transition, Model::Robust]
                [rng.usize(..6)];
        let base = Setting { order: rng.usize(1..=2), ..Setting::new(model) };
        let settings = [Notion::Ni, Notion::Sni, Notion::Pini].map(|notion| Setting { notion, ..base });
        let target = settings[rng.usize(..3)];
        let mut grower = grown(rng, target);
        grower.add_output(rng, false);
        (grower, settings.to_vec())
    });
}

#[test]
fn output_uniformity() {
    check(100, |rng| {
        let setting = Setting::new(Model::Value);
        let mut grower = Grower::new(rng, setting);
        let steps = rng.usize(1..=4);
        grower.extend(rng, steps, false, Draft::gadget);
        grower.add_output(rng, true);
        (grower, vec![setting])
    });
}

#[test]
fn the_report_is_the_same_for_any_number_of_jobs() {
    for_each_seed(30, |rng| {
        let grower = grown(rng, Setting::new(Model::Value));
        let arguments = Setting { order: rng.usize(1..=2), ..Setting::random(rng) }.arguments();
        let report = |jobs: usize| {
            verify(grower.circuit(), &format!("{arguments} --jobs {jobs}")).report().without_stats()
        };
        assert_eq!(report(1), report(rng.usize(2..=5)), "{arguments}");
    });
}

#[test]
fn the_shards_of_a_higher_order_merge_to_the_verdict() {
    for_each_seed(30, |rng| {
        let setting = Setting { order: 2, ..Setting::random(rng) };
        let mut grower = grown(rng, setting);
        let (circuit, sandbox) = (grower.circuit().clone(), Sandbox::new());
        files::write(&circuit, &sandbox);
        for shard in 1..=3 {
            let part =
                sandbox.verify(&format!("{} {} --shard {shard}/3", files::DESIGN, setting.arguments()));
            sandbox.write(&format!("{shard}.json"), part.stdout);
        }
        let verdict = if grower.oracle.judge(&circuit, setting).leaks { "leak" } else { "secure" };
        let merged = sandbox.aleak(&["merge", "--json", "-", "1.json", "2.json", "3.json"]).report();
        assert_eq!(crate::compare::of_probes(&merged), verdict, "{merged}");
        let part = sandbox.aleak(&["merge", "--json", "-", "1.json", "3.json"]).report();
        assert_ne!(crate::compare::of_probes(&part), "secure");
    });
}
