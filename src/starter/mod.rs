//! Writes a starter policy, with labels guessed from names.

mod guess;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::base::text::printable;
use crate::firmware::{Firmware, Qualifier};
use crate::isa::Architecture;
use crate::netlist::{LoadOptions, Netlist, Signal, Verilog};
use guess::{Guess, ShareGuess};

/// More names than this in a comment help nobody.
const MOST_LISTED: usize = 40;

const PREAMBLE: &str = "\
# A starter policy for aleak. Every label below is a guess from a name: check each one.
# A verdict holds only for these labels, so a secret that is labelled public or mask goes unchecked.
#
# A place is name, name[high:low] or name[i]. A list of places is their concatenation, lowest first.
version = 1
# model = \"robust\"          # or value, transition, glitch; any option may stand here
# order = 1
";

/// The policy repeats how the netlist was read. The last of the sources is the input itself.
pub(crate) fn for_netlist(
    netlist: &Netlist,
    options: &LoadOptions,
    verilog: &Verilog,
    file_lists: &[PathBuf],
    policy_file: &Path,
) -> String {
    let key = |key: &str, value: Option<String>| value.map(|value| format!("{key} = {}\n", quoted(&value)));
    let list = |key: &str, values: Vec<String>| {
        (!values.is_empty()).then(|| format!("{key} = {}\n", toml::Value::from(values)))
    };
    let relative =
        |path: &PathBuf| seen_from(policy_file, path).as_ref().unwrap_or(path).display().to_string();
    let mut text = PREAMBLE.to_owned();
    text.extend(key("cells", options.cells.map(|family| format!("{family:?}").to_lowercase())));
    text.extend(match &options.liberty[..] {
        [only] => key("liberty", Some(relative(only))),
        files => list("liberty", files.iter().map(relative).collect()),
    });
    text += "\n[netlist]\n";
    text.extend(key("top", options.top.clone()));
    text.extend(key("clock", options.clock.clone()));
    text.extend(list("sources", verilog.sources[..verilog.sources.len() - 1].iter().map(relative).collect()));
    text.extend(list("file_lists", file_lists.iter().map(relative).collect()));
    text.extend(list("library_folders", verilog.library_folders.iter().map(relative).collect()));
    text.extend(list("include", verilog.include.iter().map(relative).collect()));
    text.extend(list("define", verilog.define.clone()));
    text +=
        "# The run lasts until the labelled data has come to rest. If it never does, give one of these:\n";
    text += "# until = { at = \"done\" }   # end once this port is 1\n";
    text += "# cycles = 100              # or after this many\n";

    let sized = |signals: &'_ [Signal]| -> Vec<(String, usize)> {
        signals.iter().map(|signal| (signal.name.clone(), signal.nets.len())).collect()
    };
    for group in guess::groups(sized(&netlist.inputs)) {
        text += &input_entry(&group);
    }
    for group in guess::groups(sized(&netlist.outputs)) {
        text += &shared("output", &group);
    }
    text
}

/// The way from the folder of `file` to `target`, so that the two can move together.
fn seen_from(file: &Path, target: &Path) -> Option<PathBuf> {
    let folder = std::path::absolute(file).ok()?.parent()?.canonicalize().ok()?;
    let target = target.canonicalize().ok()?;
    let (climbs, common) = folder.ancestors().enumerate().find(|(_, above)| target.starts_with(above))?;
    let way = PathBuf::from("../".repeat(climbs)).join(target.strip_prefix(common).ok()?);
    Some(if way.as_os_str().is_empty() { ".".into() } else { way })
}

fn input_entry(group: &ShareGuess) -> String {
    let each = |table, keys| group.places.iter().map(|place| unshared(table, place, keys)).collect();
    match (guess::meaning(&group.name), group.places.len()) {
        (Guess::Mask, _) => each("mask", "fresh = true                # new bits in each cycle\n"),
        (Guess::Reset, _) => {
            each("fixed", "value = 1\ncycles = [0, 0]             # 0 in the other cycles\n")
        }
        (Guess::LowReset, _) => each("fixed", "value = 1\ncycles = [1, \"end\"]         # 0 before\n"),
        (Guess::Start, _) => {
            each("fixed", "value = 1\ncycles = [1, 1]             # 0 in the other cycles\n")
        }
        (Guess::Enable, _) => each("fixed", "value = 1\n"),
        (Guess::Public, 1) => each("public", ""),
        (Guess::Public, _) => shared("public", group),
        (_, 1) => {
            let advice = "# Taken as an unshared secret, which leaks. If it holds several shares, list their bit\n\
                          # ranges. If it is no secret, make it [[mask]], [[public]] or [[fixed]], with `at`.\n";
            shared("secret", group) + advice
        }
        _ => shared("secret", group),
    }
}

pub(crate) fn for_firmware(firmware: &Firmware, cpu: Option<&str>) -> String {
    let default_cpu = match firmware.architecture {
        Architecture::Rv32 => "ibex",
        Architecture::Armv7m => "cortex-m4",
    };
    let mut text = format!("{PREAMBLE}cpu = {}\n", quoted(cpu.unwrap_or(default_cpu)));
    let own = || {
        firmware
            .symbols()
            .iter()
            .filter(|symbol| symbol.size > 0 && !symbol.spelling().starts_with(['_', '$', '.']))
    };
    let functions: BTreeSet<&str> =
        own().filter(|symbol| symbol.is_code).map(|symbol| symbol.spelling()).collect();
    let likely = functions.iter().find(|name| guess::is_masked_function(name)).or(functions.first());
    let example = quoted(likely.unwrap_or(&"encrypt"));
    text += &format!(
        "\n[firmware]\n\
         # By default the program runs from its entry, and is checked from `main` to its end.\n\
         # call = {example}          # call only this function\n\
         # args = [\"buffer\", 16]     # with these arguments\n\
         # within = [{example}]      # check only these functions; or give `from` and `to`\n\
         # stop = \"main.c:40\"        # end the run here\n"
    );
    text += &comment_list("Functions:", functions.iter().map(|name| name.to_string()).collect());
    if firmware.section(crate::policy::MARKS_SECTION).is_some() {
        return text + "\n# The program has marks from aleak.h. This file adds to them.\n";
    }

    let data = own()
        .filter(|symbol| !symbol.is_code)
        .map(|symbol| (symbol.spelling().to_owned(), symbol.size as usize));
    let mut others = Vec::new();
    for group in guess::groups(data.collect()) {
        let each = |table| group.places.iter().map(|place| unshared(table, place, "")).collect::<String>();
        let qualifier =
            firmware.symbol(&group.places[0]).ok().and_then(|it| firmware.debug().qualifier(it.address));
        let is_generator =
            guess::is_generator(&group.name, group.size, qualifier.map(|it| it == Qualifier::Volatile));
        match (guess::meaning(&group.name), group.places.len()) {
            (Guess::Mask, _) if is_generator => {
                let fresh = "fresh = true                # a generator: new bits at each read\n";
                text.extend(group.places.iter().map(|place| unshared("mask", place, fresh)));
            }
            (Guess::Mask, _) => text += &each("mask"),
            (Guess::Output, _) => text += &shared("output", &group),
            (Guess::Public, 1) => text += &each("public"),
            (Guess::Public, _) => text += &shared("public", &group),
            (Guess::Secret, 1) => {
                text += &shared("secret", &group);
                text += "# Taken as an unshared secret, which leaks. If it holds shares, list their bit ranges.\n";
            }
            (_, 1) => others.push(format!("{} ({} bytes)", group.name, group.size)),
            _ => text += &shared("secret", &group),
        }
    }
    text += "\n# [[secret]]\n# name = \"key\"\n# shares = [\"keys[127:0]\", \"keys+16[127:0]\"]\n";
    text += "# bytes = \"000102030405060708090a0b0c0d0e0f\"   # its value in the concrete run\n";
    text += "\n# [[mask]]\n# at = \"0x50060808[31:0]\"   # a generator's data register\n# fresh = true\n";
    text + &comment_list("Without a label, these keep the content that the ELF gives them:", others)
}

fn quoted(text: &str) -> String {
    toml::Value::from(text).to_string()
}

fn shared(table: &str, group: &ShareGuess) -> String {
    let shares: Vec<String> = group.places.iter().map(|place| quoted(place)).collect();
    format!("\n[[{table}]]\nname = {}\nshares = [{}]\n", quoted(&group.name), shares.join(", "))
}

fn unshared(table: &str, place: &str, keys: &str) -> String {
    format!("\n[[{table}]]\nat = {}\n{keys}", quoted(place))
}

fn comment_list(title: &str, mut items: Vec<String>) -> String {
    if items.is_empty() {
        return String::new();
    }
    if items.len() > MOST_LISTED {
        let hidden = items.split_off(MOST_LISTED).len();
        items.push(format!("and {hidden} more"));
    }
    let rows = items.chunks(4).map(|row| format!("#   {}\n", printable(&row.join(", "))));
    format!("\n# {title}\n{}", rows.collect::<String>())
}
