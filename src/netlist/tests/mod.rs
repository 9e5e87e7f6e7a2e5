//! Tests of the importer, mostly against Yosys's own evaluation, and what they share.

mod bad_input;
mod cells;
mod fpga;
mod json_format;
mod libraries;
mod linking;
mod models;
mod naming;
mod probes;
mod sequential;
mod verilog;

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use super::{Gate, LoadOptions, Net, Netlist, from_json};
use crate::base::error::Result;

/// A folder in which Yosys runs.
struct Folder(tempfile::TempDir);

impl Folder {
    fn with(files: &[(&str, &str)]) -> Folder {
        let folder = Folder(tempfile::tempdir().unwrap());
        for (name, text) in files {
            std::fs::create_dir_all(folder.file(name).parent().unwrap()).unwrap();
            std::fs::write(folder.file(name), text).unwrap();
        }
        folder
    }

    fn path(&self) -> &Path {
        self.0.path()
    }

    fn file(&self, name: &str) -> PathBuf {
        self.path().join(name)
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.file(name)).unwrap()
    }

    fn pinned_yosys(&self, script: &str) -> String {
        crate::yosys::run(script, self.path()).unwrap_or_else(|error| panic!("{error}"))
    }

    /// The system's Yosys stands for the older versions: Debian 12 has 0.23.
    fn system_yosys(&self, script: &str) -> String {
        std::fs::write(self.file("script.ys"), script).unwrap();
        let output = Command::new("yosys").arg("script.ys").current_dir(self.path()).output();
        let output = output.expect("these tests need `yosys` on the PATH");
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).into_owned()
    }

    fn load(&self, name: &str, options: &LoadOptions) -> Netlist {
        super::load(&self.file(name), options).unwrap_or_else(|error| panic!("{error}"))
    }
}

/// The JSON of a design with the module `top`, after `proc` and then `passes`.
fn json_of(verilog: &str, passes: &str) -> String {
    let folder = Folder::with(&[("top.v", verilog)]);
    folder.system_yosys(&format!(
        "read_verilog -sv top.v; hierarchy -top top; proc; {passes}; write_json top.json"
    ));
    folder.read("top.json")
}

fn import(json: &str) -> Result<Netlist> {
    from_json(json.as_bytes(), &LoadOptions::default())
}

/// A module with these ports (name, direction, bits) and cells (type, connections).
fn module(ports: &[(&str, &str, Value)], cells: &[(&str, Value)]) -> Value {
    let port = |(name, direction, bits): &(&str, &str, Value)| {
        ((*name).to_owned(), json!({"direction": direction, "bits": bits}))
    };
    let cell = |(index, (kind, pins)): (usize, &(&str, Value))| {
        (format!("c{index}"), json!({"type": kind, "connections": pins}))
    };
    let ports: serde_json::Map<_, _> = ports.iter().map(port).collect();
    let cells: serde_json::Map<_, _> = cells.iter().enumerate().map(cell).collect();
    json!({"ports": ports, "cells": cells})
}

fn design(top: Value) -> String {
    json!({"modules": {"top": top}}).to_string()
}

#[track_caller]
fn assert_refused<T>(result: Result<T>, parts: &[&str]) {
    let Err(error) = result else { panic!("accepted, but expected {parts:?}") };
    let message = error.to_string();
    assert!(parts.iter().all(|part| message.contains(part)), "expected {parts:?} in: {message}");
}

/// Runs a netlist on concrete values. Bit strings are highest bit first.
struct Run<'a> {
    netlist: &'a Netlist,
    values: Vec<bool>,
}

impl Run<'_> {
    fn new(netlist: &Netlist) -> Run<'_> {
        let mut values = vec![false; netlist.gates.len()];
        values[Net::ONE.index()] = true;
        netlist.registers.iter().for_each(|register| values[register.output.index()] = register.start);
        let mut run = Run { netlist, values };
        run.settle();
        run
    }

    fn set(&mut self, place: &str, bits: &str) -> &mut Self {
        let nets = self.netlist.place(place).unwrap().nets;
        assert_eq!(nets.len(), bits.len());
        nets.iter().zip(bits.chars().rev()).for_each(|(net, bit)| self.values[net.index()] = bit == '1');
        self.settle();
        self
    }

    fn get(&self, place: &str) -> String {
        let nets = self.netlist.place(place).unwrap().nets;
        nets.iter().rev().map(|net| if self.values[net.index()] { '1' } else { '0' }).collect()
    }

    /// A whole cycle.
    fn tick(&mut self) -> &mut Self {
        if self.netlist.phase.is_some() { self.step().step() } else { self.step() }
    }

    fn step(&mut self) -> &mut Self {
        let old = self.values.clone();
        self.netlist
            .registers
            .iter()
            .for_each(|flop| self.values[flop.output.index()] = old[flop.next.index()]);
        self.settle();
        self
    }

    fn settle(&mut self) {
        for (net, gate) in self.netlist.gates.iter().enumerate() {
            let value = |net: Net| self.values[net.index()];
            self.values[net] = match *gate {
                Gate::Literal | Gate::Input | Gate::Register => continue,
                Gate::Not(a) => !value(a),
                Gate::And(a, b) => value(a) & value(b),
                Gate::Or(a, b) => value(a) | value(b),
                Gate::Xor(a, b) => value(a) ^ value(b),
                Gate::Mux { select, low, high } => value(if value(select) { high } else { low }),
                Gate::Latch { value: stored, .. } => value(stored),
            };
        }
    }
}

/// Yosys may leave bits undefined.
fn agrees(ours: &str, theirs: &str) -> bool {
    ours.len() == theirs.len()
        && ours.chars().zip(theirs.chars()).all(|(a, b)| a == b || b == 'x' || b == 'z')
}

fn random_bits(random: &mut fastrand::Rng, width: usize) -> String {
    (0..width).map(|_| if random.bool() { '1' } else { '0' }).collect()
}
