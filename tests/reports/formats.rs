//! SARIF, JUnit, VCD and `aleak inspect`, each read back by other code than wrote it.

use std::collections::HashMap;
use std::path::Path;

use serde_json::{Value, json};

use crate::common::Sandbox;
use crate::designs::{self, DESIGN};
use crate::program::{KEY, Program};
use crate::{ROOT, read, tool};

/// Validates against the OASIS schema, as the pinned package `serde-sarif` carries it.
#[track_caller]
fn valid_sarif(sandbox: &Sandbox, name: &str) -> Value {
    let manifest = format!("--manifest-path={ROOT}/Cargo.toml");
    let metadata = tool(sandbox, env!("CARGO"), &["metadata", "--locked", "--format-version=1", &manifest]);
    let metadata: Value = serde_json::from_str(&metadata).unwrap();
    let package =
        metadata["packages"].as_array().unwrap().iter().find(|package| package["name"] == "serde-sarif");
    let schema =
        Path::new(package.unwrap()["manifest_path"].as_str().unwrap()).with_file_name("src/schema.json");
    tool(sandbox, "jsonschema", &["--instance", name, schema.to_str().unwrap()]);
    serde_json::from_str::<Value>(&read(sandbox, name)).unwrap()["runs"][0].take()
}

fn xpath(sandbox: &Sandbox, query: &str) -> String {
    tool(sandbox, "xmllint", &["--xpath", query, "out.xml"]).trim().to_owned()
}

/// Each variable's values by its path, one for each cycle, after a round trip through GTKWave's converters.
fn waves(sandbox: &Sandbox) -> HashMap<String, Vec<u64>> {
    tool(sandbox, "vcd2fst", &["out.vcd", "out.fst"]);
    let text = tool(sandbox, "fst2vcd", &["out.fst"]);
    let (mut scopes, mut names) = (Vec::new(), Vec::new());
    let (mut current, mut values) = (HashMap::new(), HashMap::<String, Vec<u64>>::new());
    for line in text.lines() {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["$scope", _, name, "$end"] => scopes.push(name),
            ["$upscope", "$end"] => _ = scopes.pop(),
            ["$var", _, _, code, name, ..] => names.push((format!("{}.{name}", scopes.join(".")), code)),
            [time] if time.starts_with('#') => {
                for (name, code) in names.iter().filter(|_| !current.is_empty()) {
                    values.entry(name.clone()).or_default().resize(time[1..].parse().unwrap(), current[code]);
                }
            }
            [bits, code] if bits.starts_with('b') => {
                current.insert(code, u64::from_str_radix(&bits[1..], 2).unwrap_or(u64::MAX));
            }
            [bit] if !names.is_empty() && bit.starts_with(['0', '1']) => {
                current.insert(&bit[1..], u64::from(bit.starts_with('1')));
            }
            _ => {}
        }
    }
    values
}

#[test]
fn firmware_findings_point_at_their_source_lines() {
    let program = Program::assembly("first: get t1, share0\nflush\nsecond: get t1, share1\nflush");
    let arguments = "--model transition --sarif out.sarif --junit out.xml --vcd out.vcd";
    let report = program.policy(KEY).expect("ibex", arguments, "leak");
    let sandbox = &program.sandbox;
    let line =
        |label| read(sandbox, "program.S").lines().position(|line| line.starts_with(label)).unwrap() + 1;
    let result = &valid_sarif(sandbox, "out.sarif")["results"][0];
    assert_eq!(result["ruleId"], "overwrite");
    let place = &result["locations"][0]["physicalLocation"];
    assert_eq!(place["artifactLocation"]["uri"], "program.S");
    assert_eq!([&place["region"]["startLine"], &place["region"]["endLine"]], [line("second"); 2]);
    assert_eq!(result["relatedLocations"][0]["physicalLocation"]["region"]["startLine"], line("first"));
    assert_eq!(xpath(sandbox, "count(//failure)"), report.findings().len().to_string());

    let waves = waves(sandbox);
    let marked: Vec<usize> =
        (0..).zip(&waves["aleak.leak"]).filter(|(_, on)| **on == 1).map(|(at, _)| at).collect();
    assert_eq!(marked, report.leaking_cycles());
    assert_eq!(format!("{:#x}", waves["aleak.pc"][marked[0] - 1]), program.address("second"));
}

#[test]
fn a_waveform_has_values_stability_and_markers() {
    let sandbox = designs::two_leaks();
    let report = sandbox.verify(&format!("{DESIGN} --model value --vcd out.vcd")).report();
    let all = waves(&sandbox);
    assert_eq!(all["design.strong.sum"], [0xb, 0, 0]);
    assert_eq!(all["design.kept"], [0, 0xb, 0]);
    assert_eq!(all["design.kept__stable"], [0xf, 0, 0]);
    assert_eq!(all["design.strong.sum__stable"], [0, 0, 0xf]);
    assert_eq!(all["aleak.leak"], [1, 1, 0]);
    let weak = report.findings().iter().find(|finding| finding["secrets"][0] == "a").unwrap();
    assert_eq!(all[&format!("aleak.leak_{}", weak["id"].as_str().unwrap())], [1, 0, 0]);

    let part =
        sandbox.aleak(&["verify", DESIGN, "--vcd=-", "--vcd-signals=strong.*", "--vcd-cycles=1-1"]).stdout;
    assert!(part.starts_with("$version") && part.contains(" sum ") && !part.contains("kept"), "{part}");
    assert_eq!(part.lines().filter(|line| line.starts_with('#')).collect::<Vec<_>>(), ["#1", "#2"]);
    sandbox
        .verify(&format!("{DESIGN} --vcd out.vcd --vcd-signals kpet"))
        .assert_refused(&["did you mean `kept`"]);
}

#[test]
fn every_format_takes_a_proof_an_undecided_run_and_a_merge() {
    let (sandbox, formats) = (designs::two_leaks(), "--sarif out.sarif --junit out.xml --html out.html");
    let outcomes = || ["testcase", "failure", "error"].map(|tag| xpath(&sandbox, &format!("count(//{tag})")));
    let secure = format!("{ROOT}/netlists/dom_and/dom_and.json");
    assert_eq!(sandbox.aleak(&["verify", &secure, "--sarif=out.sarif", "--junit=out.xml"]).status, Some(0));
    assert_eq!(valid_sarif(&sandbox, "out.sarif")["results"], json!([]));
    assert_eq!(outcomes(), ["1", "0", "0"]);

    sandbox.verify(&format!("{DESIGN} --shard 2/2 {formats}")).report().assert_verdict("unknown");
    assert_eq!(valid_sarif(&sandbox, "out.sarif")["results"][0]["level"], "warning");
    assert_eq!(outcomes(), ["1", "0", "1"]);

    for shard in [1, 2] {
        sandbox
            .write(&format!("{shard}.json"), sandbox.verify(&format!("{DESIGN} --shard {shard}/2")).stdout);
    }
    let merge = format!("merge 1.json 2.json --json - {formats}");
    let merged = sandbox.aleak(&merge.split(' ').collect::<Vec<_>>()).report();
    assert_eq!(merged.findings(), sandbox.verify(DESIGN).report().findings());
    assert_eq!(outcomes()[1], merged.findings().len().to_string());
}

#[test]
fn sarif_has_what_code_scanning_reads_and_no_result_for_an_accepted_leak() {
    let sandbox = designs::two_leaks();
    let report = sandbox.verify(&format!("{DESIGN} --model value --sarif out.sarif")).report();
    let run = valid_sarif(&sandbox, "out.sarif");
    for rule in run["tool"]["driver"]["rules"].as_array().unwrap() {
        let texts = ["shortDescription", "fullDescription", "help"].map(|key| &rule[key]["text"]);
        let grades =
            ["precision", "problem.severity", "security-severity"].map(|key| &rule["properties"][key]);
        assert!(texts.iter().chain(&grades).all(|field| field.is_string()), "{rule}");
    }
    for finding in report.findings() {
        let hash = format!("{}:1", finding["id"].as_str().unwrap());
        let mut results = run["results"].as_array().unwrap().iter();
        let result = results.find(|it| it["partialFingerprints"]["primaryLocationLineHash"] == hash).unwrap();
        let region = &result["locations"][0]["physicalLocation"]["region"];
        assert!(["startLine", "startColumn", "endLine", "endColumn"].iter().all(|key| region[key].is_u64()));
    }

    sandbox.verify(&format!("{DESIGN} --model value --sarif out.sarif --baseline known.toml --accept known"));
    let run = valid_sarif(&sandbox, "out.sarif");
    assert_eq!(run["results"], json!([]));
    assert_eq!(run["properties"]["accepted"].as_array().unwrap().len(), report.findings().len());
}

#[test]
fn hostile_names_stay_text() {
    let sandbox = designs::hostile();
    let formats =
        ["--sarif=out.sarif", "--junit=out.xml", "--vcd=out.vcd", "--baseline=known.toml", "--accept=x"];
    let outcome = sandbox.aleak(&[&["verify", DESIGN, "--verbose"], &formats[..]].concat());
    assert_eq!(outcome.status, Some(0), "{outcome}");
    assert_eq!(sandbox.aleak(&["verify", DESIGN, formats[0]]).status, Some(1));
    let result = &valid_sarif(&sandbox, "out.sarif")["results"][0];
    assert_eq!(result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"], "a%20%3Cb%3E%26%25.v");
    let message = result["message"]["text"].as_str().unwrap();
    assert!(message.contains("{{0}}") && !message.contains("]("), "{message}");
    for text in [
        &outcome.stdout,
        message,
        &xpath(&sandbox, "string(//testcase/@name)"),
        &read(&sandbox, "known.toml"),
    ] {
        assert!(text.contains("</script><img src=x") && text.contains("]]>&amp;"), "{text}");
        assert!(!text.contains(['\u{1b}', '\u{202e}']), "{text}");
    }
    assert_eq!(waves(&sandbox).keys().filter(|name| name.contains("onerror")).count(), 2);
}

#[test]
fn a_report_is_written_whole_or_not_at_all() {
    let sandbox = designs::two_leaks();
    for format in ["json", "html", "vcd", "sarif"] {
        sandbox.write("out/report", "earlier");
        // A limit on the size of files stands in for a full disk.
        let script =
            format!("trap '' XFSZ; ulimit -f 1; \"$0\" verify {DESIGN} --{format} out/report 2>&1; echo $?");
        let printed = tool(&sandbox, "sh", &["-c", &script, env!("CARGO_BIN_EXE_aleak")]);
        assert!(printed.contains("out/report: cannot be written") && printed.ends_with("2\n"), "{printed}");
        assert_eq!(read(&sandbox, "out/report"), "earlier");
        assert_eq!(std::fs::read_dir(sandbox.path("out")).unwrap().count(), 1);
    }
    let refuses =
        |formats: &str, fragment| sandbox.verify(&format!("{DESIGN} {formats}")).assert_refused(&[fragment]);
    refuses("--html a --sarif ./a", "two options");
    refuses("--junit -", "two options");
    refuses("--vcd design.json", "is an input");
    refuses("--html absent/a", "folder does not exist");
}

#[test]
fn inspect_prints_the_four_domains() {
    let sandbox = designs::two_leaks();
    let text = sandbox.aleak(&["inspect", DESIGN, "strong.sum[3:2]"]).stdout;
    let bit = "strong.sum[3]\n  concrete    1\n  expression  b[3]\n  stability   unstable\n  glitch set  {b0[3], b1[3]}\n";
    assert!(text.starts_with("strong.sum[3:2] in cycle 0 is 0x2\n") && text.ends_with(bit), "{text}");
    let json = sandbox.aleak(&["inspect", DESIGN, "strong.sum[0]", "--cycle=2", "--json"]).stdout;
    let held = json!({ "name": "strong.sum[0]", "concrete": false, "expression": "0", "stable": true, "glitch_set": [] });
    assert_eq!(serde_json::from_str::<Value>(&json).unwrap()["bits"], json!([held]));
    sandbox.aleak(&["inspect", DESIGN, "kpet"]).assert_refused(&["did you mean `kept`"]);
    sandbox.aleak(&["inspect", DESIGN, "kept", "--cycle=3"]).assert_refused(&["no cycle 3"]);
}
