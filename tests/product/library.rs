//! A program that was written against the library of release 0.1.0 still compiles and works.
//!
//! This file names each public item, field and variant that the release had. It stands for users' programs, so
//! lines are added to it and never changed.

use std::collections::BTreeMap;
use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::str::FromStr;
use std::sync::Mutex;
use std::time::Duration;

use aleak::{Accuracy, Cause, Comparison, Distributions, Element, Mechanism, Operand, Stop, Strength};
use aleak::{Cells, Error, Model, Notion, Options, Probe, Progress, Result, Scope, Shard, Transition};
use aleak::{Core, Finding, Frame, Instruction, Kind, Method, Report, Verdict, Witness};
use aleak::{Outputs, Simulation, Wire, command_line, verify};
use serde::Serialize;
use serde::de::DeserializeOwned;

const SECURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/netlists/dom_and/dom_and.json");
const LEAKY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/netlists/dom_and/dom_and_leaky.json");

#[track_caller]
fn assert_words<T>(variants: &[T], words: &str)
where
    T: Copy + Debug + Display + Ord + Hash + FromStr<Err = Error> + Serialize + DeserializeOwned,
    T: schemars::JsonSchema + clap::builder::ValueParserFactory,
{
    assert_eq!(variants.iter().map(T::to_string).collect::<Vec<_>>().join(" "), words);
    for (variant, word) in variants.iter().zip(words.split(' ')) {
        assert_eq!(word.to_uppercase().parse(), Ok(*variant));
        assert_eq!(serde_json::to_value(variant).unwrap(), word);
    }
    assert!(variants.is_sorted() && "other".parse::<T>().is_err());
}

#[test]
fn every_variant_keeps_its_word_and_its_order() {
    use Element::{And, Input, Multiplexer, Not, Or, Ram, Register, Xor};
    use Kind::{Control, Memory, Run, Uniformity};
    let models = [Model::Value, Model::Transition, Model::Glitch, Model::Robust];
    assert_words(&models, "value transition glitch robust");
    assert_words(&[Probe::Bit, Probe::Word], "bit word");
    assert_words(&[Scope::All, Scope::Cycle, Scope::Wire], "all cycle wire");
    assert_words(&[Notion::Probing, Notion::Ni, Notion::Sni, Notion::Pini], "probing ni sni pini");
    assert_words(&[Transition::Pair, Transition::Xor], "pair xor");
    assert_words(&[Cells::Nangate45, Cells::Xilinx], "nangate45 xilinx");
    assert_words(&[Verdict::Secure, Verdict::Unknown, Verdict::Leak], "secure unknown leak");
    let kinds = [Kind::Probe, Control, Memory, Run, Uniformity, Kind::Shard];
    assert_words(&kinds, "probe control memory run uniformity shard");
    assert_words(&[Method::Exact, Method::Sampled], "exact sampled");
    assert_words(&[Mechanism::Value, Mechanism::Overwrite, Mechanism::Glitch], "value overwrite glitch");
    let elements = [And, Or, Xor, Not, Multiplexer, Register, Input, Ram];
    assert_words(&elements, "and or xor not multiplexer register input ram");
    assert_words(&[Accuracy::Exact, Accuracy::Sampled, Accuracy::Partial], "exact sampled partial");
}

#[derive(Default)]
struct Recorder(Mutex<Vec<String>>);

impl Progress for Recorder {
    fn stage(&self, name: &str, _steps: Option<u64>) {
        self.0.lock().unwrap().push(name.to_owned());
    }

    fn advance(&self, steps: u64) {
        self.0.lock().unwrap().push(steps.to_string());
    }

    fn notice(&self, message: &str) {
        self.0.lock().unwrap().push(message.to_owned());
    }
}

#[test]
fn every_option_reaches_the_report() -> Result<()> {
    let options = Options {
        policy: Some(Path::new(LEAKY).with_extension("aleak.toml")),
        cpu: None::<String>,
        model: Some(Model::Glitch),
        probe: Some(Probe::Bit),
        order: Some(1usize),
        scope: Some(Scope::All),
        notion: Some(Notion::Probing),
        transition: None::<Transition>,
        no_stability: Some(true),
        netlist: None::<PathBuf>,
        liberty: None::<PathBuf>,
        cells: None::<Cells>,
        jobs: Some(1usize),
        timeout: Some(Duration::from_secs(600)),
        max_memory: Some(1u64 << 36),
        seed: Some(7u64),
        effort: Some(2u64),
        shard: None::<Shard>,
        all_causes: true,
        epsilon: None::<u64>,
        ..Options::default()
    };
    let progress = Recorder::default();
    let report: Report = verify(Path::new(LEAKY), &options, &progress)?;
    assert_eq!(progress.0.lock().unwrap()[..2], ["cycles", "1"]);
    assert!(report.to_text(true).starts_with("leak: "));
    assert_eq!(serde_json::from_str::<Report>(&report.to_json()).unwrap().findings, report.findings);

    let Report { version, verdict, input, model, order, probe, notion, scope, transition, .. } = &report;
    assert_eq!((*version, *verdict, input.as_str(), *model), (1u32, Verdict::Leak, LEAKY, Model::Glitch));
    assert_eq!((*order, *probe, *notion), (1usize, Probe::Bit, Notion::Probing));
    assert_eq!((*scope, *transition), (Scope::All, Transition::Pair));
    let Report { stability, seed, cpu, shard, fingerprint, baseline, .. } = report.clone();
    assert_eq!((stability, seed, cpu, shard), (false, 7u64, None::<Core>, None::<Shard>));
    assert_eq!((fingerprint, baseline), (None::<String>, None::<Comparison>));
    let Report { cycles, leaking_cycles, unknown_cycles, assumptions, outputs, stats, .. } = report;
    assert!(leaking_cycles[0] < cycles && unknown_cycles == [0u64; 0] && assumptions == [""; 0]);
    assert!(outputs.contains_key("c") && stats["seconds"].is_f64());
    Ok(())
}

#[test]
fn a_finding_has_all_its_fields() -> Result<()> {
    let stored = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/product/stored/firmware/report-1.json");
    let Report { cpu, findings, baseline, .. } = Report::read(Path::new(stored))?;
    let Core { name, versions, netlist_sha256 } = cpu.unwrap();
    assert!(name == "ibex" && versions.contains_key("Yosys") && netlist_sha256.len() == 64);
    let Comparison { file, accepted, new, unused, .. } = baseline.unwrap();
    assert_eq!((file.ends_with(".toml"), accepted, new, unused), (true, findings.len(), 0usize, vec![]));

    let Finding { id, verdict, kind, cycle, cycles, cycle_count, secrets, .. } = findings[0].clone();
    assert_eq!((id.len(), verdict, kind), (12, Verdict::Leak, Kind::Probe));
    assert!(cycle == Some(cycles[0]) && cycle_count == cycles.len() && !secrets.is_empty());
    let Finding { signals, probe_cycles, signal_sources, expression, .. } = findings[0].clone();
    assert!(probe_cycles.is_empty() && signal_sources.contains_key(&signals[0]) && expression.is_some());
    let Finding { reason, option, notes, accepted, .. } = findings[0].clone();
    assert_eq!((reason.or(option), notes.len(), accepted.as_deref()), (None::<String>, 0, Some("Stored")));

    let Finding { instruction, previous, witness, cause, .. } = findings[0].clone();
    assert_ne!(instruction, previous);
    let Instruction { pc, text, function, source, inlined_at } = instruction.unwrap();
    assert!(pc.starts_with("0x") && !text.is_empty() && !inlined_at.contains(&Frame { function, source }));

    let Witness { method, probabilities, samples, false_alarm_log2, public, secrets, event, .. } =
        witness.unwrap();
    assert_eq!((method, samples, false_alarm_log2), (Method::Exact, None::<u64>, None::<f64>));
    assert!(probabilities[0] != probabilities[1] && secrets[0] != secrets[1]);
    assert!(public.is_empty() && event.contains(" = "));

    let Cause { mechanism, signal, element, source, address, instruction, values, strength, distributions } =
        cause.unwrap();
    assert!(mechanism != Mechanism::Glitch && element != Element::Ram && !signal.is_empty());
    assert!(source.is_some() && address.is_none() && instruction.is_some());
    let Operand { expression, old, holder, since, instruction, path } = values[0].clone();
    assert!(!expression.is_empty() && (old || instruction.is_some()) && since <= cycle);
    assert!(!path.contains(&Stop { signal: holder.signal, element: holder.element }));
    let Strength { bits, accuracy } = strength.unwrap();
    assert!(bits > 0.0 && accuracy == Accuracy::Exact && strength.unwrap().to_string().contains(" bit"));
    let Distributions { bits, probabilities } = distributions.unwrap();
    assert_eq!(probabilities.map(|side: Vec<f64>| side.len()), [1 << bits.len(); 2]);
    Ok(())
}

#[test]
fn shards_merge() -> Result<()> {
    let part = |index: u32| -> Result<(String, Report)> {
        let shard = Shard { index, count: 2u32 };
        assert_eq!(shard.to_string().parse(), Ok(shard));
        let options = Options { shard: Some(shard), ..Options::default() };
        Ok((index.to_string(), verify(Path::new(SECURE), &options, &())?))
    };
    assert_eq!(Report::merge(vec![part(1)?, part(2)?])?.verdict, Verdict::Secure);
    let error: Box<dyn std::error::Error + Send + Sync> = Report::merge(vec![]).unwrap_err().clone().into();
    assert!(error.to_string().contains("no report"));
    Ok(())
}

#[test]
fn a_simulation_shows_wires_and_outputs() -> Result<()> {
    let simulation: Simulation = Simulation::open(Path::new(LEAKY), &Options::default())?;
    let wires: Vec<Wire> = simulation.wire("c[0]", 0u64)?;
    let Wire { name, concrete, expression, stable, glitch_set, .. } = wires[0].clone();
    assert!(name == "c[0]" && expression.contains('r') && !stable && glitch_set.len() == 4);
    assert_eq!(serde_json::to_value(&wires[0]).unwrap()["concrete"], concrete);

    let outputs: Outputs = simulation.outputs()?;
    let and = |a: u8, b: u8| {
        outputs.value_under("c", &BTreeMap::from([("a".into(), vec![a]), ("b".into(), vec![b])]))
    };
    assert_eq!([and(1, 0)?, and(1, 1)?], [[0u8], [1]]);
    Ok(())
}

/// It reads the arguments of the process, so the tests of the binary are what run it.
const _: fn() -> ExitCode = command_line;

/// A program may offer aleak's options on its own command line.
#[test]
fn the_options_are_clap_arguments() {
    use clap::{Args, FromArgMatches};
    let arguments = ["own", "--model", "value", "--liberty", "a.lib", "--all-causes"];
    let options = Options::from_arg_matches(
        &Options::augment_args(clap::Command::new("own")).get_matches_from(arguments),
    );
    let options = options.unwrap();
    assert_eq!((options.model, options.all_causes), (Some(Model::Value), true));
}
