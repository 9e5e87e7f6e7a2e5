//! One libFuzzer target for each parser, chosen by `ALEAK_FUZZ`. Any result is right but a panic, a hang or a huge allocation.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use serde_json::{Map, json};

use crate::harden::listing::{Edit, Listing};
use crate::harden::macros::{Macro, repetition};
use crate::netlist::library::{Library, files, models::Models};
use crate::netlist::{LoadOptions, Verilog, build, json};
use crate::policy::{self, Options};
use crate::yosys::ghdl::{dump, ranges, translate};
use crate::yosys::{rewrite, scan};

static TARGET: LazyLock<String> = LazyLock::new(|| std::env::var("ALEAK_FUZZ").expect("ALEAK_FUZZ names a target"));

#[unsafe(no_mangle)]
unsafe extern "C" fn LLVMFuzzerTestOneInput(data: *const u8, size: usize) -> i32 {
    // SAFETY: libFuzzer passes a buffer of that size.
    let bytes = unsafe { std::slice::from_raw_parts(data, size) };
    let text = &*String::from_utf8_lossy(bytes);
    // Some inputs name further files, which must stay in this folder.
    let starts_path = |rest: &str| rest.starts_with(|next: char| !next.is_whitespace() && !"/*".contains(next));
    if text.split('/').skip(1).any(starts_path) && ["liberty", "models", "file_list"].contains(&&**TARGET) {
        return -1;
    }
    match &**TARGET {
        "liberty" => library("cells.lib", text),
        "expression" => library("cells.lib", &LIBERTY_CELL.replace('@', &text.replace('"', ""))),
        "models" => library("cells.v", text),
        "table" => library("cells.v", &TABLE_CELL.replace('@', &text.replace('`', ""))),
        "file_list" => {
            write("top.v", "");
            drop(Verilog::default().with_file_lists(&[write("files.f", text)]));
        }
        "verilog" => {
            drop((scan::marked_tops(text), rewrite::for_reader(text), scan::pinless_cells(&[text.to_owned()])));
            scan::yosys_cells(text).chain(scan::supply_pins(text)).for_each(drop);
        }
        "netlist_policy" => read_policy(None, text),
        "firmware_policy" => read_policy(Some(&[]), &format!("cpu = 'ibex'\n{}", text.replace("cpu =", "# ="))),
        "place_value_relation" => {
            let (slot, value) = text.split_once('\n').unwrap_or(("", text));
            let mut fields = ["x+4:2", "0x1f", "x[0] < 2", "a-z", "f.c:12", "<start>[0-9]"];
            fields[slot.len() % fields.len()] = value;
            let quoted = |field: &str| toml::Value::from(field).to_string();
            read_policy(Some(&[]), &fields.iter().fold(FIRMWARE_POLICY.to_owned(), |text, field| text.replacen('\0', &quoted(field), 1)));
        }
        "marks" => read_policy(Some(bytes), "cpu = 'ibex'"),
        "assembly" => ['#', '@'].into_iter().for_each(|comment| assembly(text, comment)),
        "ghdl_dump" => drop(dump::parse(text).and_then(|it| translate::design(&it, &ranges::of_ports(text), &str::to_owned))),
        "netlist_json" => drop(import(bytes, &LoadOptions::default())),
        other => panic!("there is no target `{other}`"),
    }
    0
}

const LIBERTY_CELL: &str = r#"library (l) { cell (c) { pin (A, B, C) { direction : input; }
    ff (IQ, IQN) { clocked_on : "C"; next_state : "@"; } pin (Y) { direction : output; function : "@"; } } }"#;
const TABLE_CELL: &str = "primitive s (q, a, b, c); output q; reg q; input a, b, c; table @ endtable endprimitive
    primitive f (y, a, b, c); output y; input a, b, c; table @ endtable endprimitive
    module stores (output Q, input A, B, C); s u (Q, A, B, C); endmodule
    module computes (output Y, input A, B, C); f u (Y, A, B, C); endmodule";
const FIRMWARE_POLICY: &str = "cpu = 'ibex'\n[[secret]]\nname = 'x'\nshares = [\0]\nvalue = \0\n[[constraint]]\nholds = [\0]
    [[constraint]]\nfield = 'x'\nalphabet = \0\n[firmware]\nfrom = \0\n[[constraint]]\nfield = 'x'\ngrammar = { start = ['a', \0] }";

fn write(name: &str, text: &str) -> PathBuf {
    std::fs::write(name, text).expect("the working folder is writable");
    name.into()
}

fn import(json: &[u8], options: &LoadOptions) -> crate::Result<crate::netlist::Netlist> {
    build::design(&json::parse(json)?, None, &Library::load(options, &Verilog::default())?, options)
}

/// Reads a library, and imports a design of each of its first cells.
fn library(name: &str, text: &str) {
    let options = LoadOptions { liberty: vec![write(name, text)], ..LoadOptions::default() };
    let cells = files::cells(&options.liberty, Models::new(&[], &[])).unwrap_or_default();
    for (kind, cell) in cells.iter().filter_map(|(kind, cell)| Some((kind, cell.as_ref().ok()?))).take(3) {
        let (mut ports, mut connections, mut bits) = (Map::new(), Map::new(), 2..);
        for pin in cell.interface().pins.iter().take(64) {
            let bits: Vec<u32> = bits.by_ref().take(pin.width).collect();
            let direction = if pin.role == crate::netlist::library::declare::PinRole::Output { "output" } else { "input" };
            ports.insert(pin.name.clone(), json!({ "direction": direction, "bits": bits }));
            connections.insert(pin.name.clone(), json!(bits));
        }
        let top = json!({ "ports": ports, "cells": { "u": { "type": kind, "connections": connections } } });
        drop(import(json!({ "modules": { "top": top } }).to_string().as_bytes(), &options));
    }
}

fn read_policy(marks: Option<&[u8]>, text: &str) {
    let options = Options { policy: Some(write("policy.toml", text)), ..Options::default() };
    let Ok((policy, _)) = policy::load(Path::new("design.json"), marks, &options) else { return };
    policy.labels.iter().filter_map(|label| label.value.as_ref()).for_each(|value| drop(value.bits(32)));
}

/// Expands one level of macros, and writes the source again with an edit at each statement.
fn assembly(text: &str, comment: char) {
    let (mut listing, mut macros) = (Listing::new(text.to_owned(), comment), Vec::new());
    for id in listing.leaves() {
        let (statement, body) = (listing.statement(id), listing.body(id));
        macros.extend(Macro::defined_by(statement, body));
        drop(crate::harden::thumb::split::split(&statement.code));
        let used = || Some(macros.iter().find(|it| it.is_used_by(&statement.code))?.expand(&statement.code, id, &listing));
        let expansion = body.and_then(|body| repetition(&statement.code, body, 2)).or_else(used);
        expansion.into_iter().filter(|text| text.len() < 1 << 12).for_each(|text| listing.expand(id, text));
    }
    let edit = |id| (id, Edit { before: vec!["nop".into()], instead: (id % 3 == 0).then(Vec::new), after: vec!["nop".into()] });
    listing.render(&listing.leaves().into_iter().map(edit).collect());
}
