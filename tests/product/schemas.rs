//! The JSON Schemas accept our files and refuse wrong ones, as judged by an independent validator.

use serde_json::Value;

use crate::common::{Outcome, Sandbox};
use crate::fixtures::{NETLIST_POLICY, edited, firmware, project, project_text};
use crate::tutorials::code_blocks;

pub fn validate(sandbox: &Sandbox, format: &str, instances: &[Value]) -> Outcome {
    let mut arguments = String::new();
    for (number, instance) in instances.iter().enumerate() {
        sandbox.write(&format!("{number}.json"), instance.to_string());
        arguments += &format!(" -i {number}.json");
    }
    sandbox.shell(&format!(
        "aleak schema {format} > schema.json && jsonschema -o pretty {arguments} schema.json"
    ))
}

#[track_caller]
fn assert_each_is_invalid(sandbox: &Sandbox, format: &str, instances: &[Value]) {
    let outcome = validate(sandbox, format, instances);
    assert_eq!(outcome.assert_prints(1, &[]), "", "{outcome}");
    assert!(outcome.stderr.matches("[ValidationError]").count() >= instances.len(), "{outcome}");
}

fn as_json(policy: &str) -> Value {
    toml::from_str(policy).unwrap_or_else(|error| panic!("{error}"))
}

#[test]
fn every_policy_of_the_project_and_its_reference_page_is_valid() {
    let sandbox = Sandbox::new();
    let find = format!("cd '{}' && find netlists programs tests -name '*.aleak.toml'", project("").display());
    let mut policies: Vec<Value> =
        sandbox.shell(&find).stdout.lines().map(|path| as_json(&project_text(path))).collect();
    assert!(policies.len() > 50);
    policies.extend(code_blocks(&project_text("docs/policy.md")).map(|(_, block)| as_json(block)));
    validate(&sandbox, "policy", &policies).assert_prints(0, &[]);
}

#[test]
fn wrong_policies_are_invalid() {
    let mistakes = [
        ("version = 1", "version = 2"),
        ("version = 1", "model = 'robst'"),
        ("version = 1", "no_stability = 1"),
        ("version = 1", "json = 'report.json'"),
        ("cycles = 2", "cycles = 0"),
        ("name = \"a\"", ""),
        ("\"a[0]\"", "{ at = 'a[0]', rotat = 1 }"),
        ("at = \"r\"", "at = 'r'\ncycles = [1]"),
    ];
    let policies = mistakes.map(|(right, wrong)| as_json(&edited(NETLIST_POLICY, right, wrong)));
    assert_each_is_invalid(&Sandbox::new(), "policy", &policies);
}

#[test]
fn real_reports_are_valid_and_damaged_ones_are_not() {
    let sandbox = firmware();
    sandbox.copy_in("programs/masked_and/masked_and_leaky.elf", "leaky.elf");
    sandbox.copy_in("netlists/dom_and/dom_and_leaky.json", "leaky.json");
    sandbox.write("leaky.aleak.toml", NETLIST_POLICY);
    let runs = [
        "leaky.elf --policy and.aleak.toml",
        "and.elf",
        "and.elf --model robust --shard 1/2",
        "and.elf --timeout 0",
        "leaky.json",
        "leaky.json --baseline known.toml --accept known",
    ];
    let reports = runs.map(|run| serde_json::from_str::<Value>(&sandbox.verify(run).stdout).unwrap());
    validate(&sandbox, "report", &reports).assert_prints(0, &[]);

    let places = ["/verdict", "/leaking_cycles/0", "/findings/0/kind", "/findings/0/witness/probabilities"];
    let damaged = places.map(|place| {
        let mut report = reports[0].clone();
        *report.pointer_mut(place).unwrap() = "other".into();
        report
    });
    assert_each_is_invalid(&sandbox, "report", &damaged);
}

#[test]
fn the_reference_page_names_every_key() {
    let schema: Value = serde_json::from_str(&Sandbox::new().run("schema policy").stdout).unwrap();
    let page = project_text("docs/policy.md");
    // The page on timing has the keys of a constraint.
    let tables = schema["definitions"].as_object().unwrap().iter().filter(|(name, _)| *name != "constraint");
    for table in tables.map(|(_, table)| table).chain([&schema]) {
        for key in table["properties"].as_object().into_iter().flat_map(|keys| keys.keys()) {
            let spellings = [format!("`{key}`"), format!("[{key}]"), format!(" {key} = ")];
            assert!(spellings.iter().any(|spelling| page.contains(spelling)), "docs/policy.md lacks `{key}`");
        }
    }
}
