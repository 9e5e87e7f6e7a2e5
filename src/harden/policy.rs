//! The user's policy, as it applies to each build of the source.

use std::path::Path;

use hashbrown::HashSet;

use super::layout::SiteMap;
use super::sites::SiteList;
use crate::base::error::Result;
use crate::firmware::Firmware;
use crate::isa::Registers;
use crate::policy::{
    Base, CodePoint, FirmwareSection, Moment, Options, Origin, Output, Place, Policy, Position, Share,
    Sharing, Target,
};

/// Without `[[output]]`, variables up to this size are compared.
const LARGEST_COMPARED: u32 = 1 << 16;

/// Loads the policy anew for each build, since its marks and addresses move with the code.
pub(super) struct PolicySource {
    pub options: Options,
    /// The name of the source file.
    pub name: String,
    /// Replaces the policy's number of calls.
    pub calls: Option<u64>,
    /// Hardened code runs longer than the policy may allow.
    pub least_cycles: u64,
}

pub(super) fn run_of(policy: &mut Policy) -> &mut FirmwareSection {
    match &mut policy.target {
        Target::Firmware(run) => run,
        Target::Netlist(_) => unreachable!("the input is an ELF"),
    }
}

fn points(policy: &mut Policy) -> impl Iterator<Item = &mut CodePoint> {
    let Policy { target: Target::Firmware(run), outputs, .. } = policy else {
        unreachable!("the input is an ELF")
    };
    let declassified = outputs.iter_mut().filter_map(|output| match &mut output.declassify {
        Some(Moment::Code(point)) => Some(point),
        _ => None,
    });
    let lists = [&mut run.from, &mut run.to, &mut run.within, &mut run.stop].into_iter().flatten();
    run.call.iter_mut().chain(&mut run.start).chain(lists).chain(declassified)
}

/// The addresses of the labels that the policy names.
pub(super) fn marks(policy: &mut Policy, firmware: &Firmware) -> HashSet<u32> {
    let address = |point: &mut CodePoint| match &point.position {
        Position::Symbol { name, offset: 0 } => Some(firmware.symbol(name).ok()?.address),
        _ => None,
    };
    points(policy).filter_map(address).collect()
}

/// Whether only a part of the run is checked.
pub(super) fn has_windows(policy: &mut Policy) -> bool {
    let run = run_of(policy);
    [&run.from, &run.to, &run.within, &run.stop].iter().any(|points| !points.is_empty())
        || run.start.is_some()
        || policy.outputs.iter().any(|output| output.declassify.is_some())
}

/// The registers that the policy reads outputs from, and whether it may do so in the midst of the code.
pub(super) fn output_registers(policy: &mut Policy, firmware: &Firmware) -> (Registers, bool) {
    let known = firmware.architecture.register_names();
    let places = policy.outputs.iter().flat_map(|output| &output.shares).flat_map(|share| &share.places);
    let numbers =
        places.filter_map(|place| known.iter().find(|(name, _)| place.base == Base::Register(name.clone())));
    let registers = numbers.fold(0, |set, (_, number)| set | 1 << number);
    let declassifies = policy.outputs.iter().any(|output| output.declassify.is_some());
    (registers, declassifies || !run_of(policy).stop.is_empty())
}

/// Makes outputs of all variables and buffers, for a policy that names none.
pub(super) fn watch_all_memory(policy: &mut Policy, original: &Firmware) {
    if !policy.outputs.is_empty() {
        return;
    }
    let is_variable = |symbol: &&crate::firmware::Symbol| {
        let is_plain = !symbol.name.starts_with('_') && original.symbol(&symbol.name).is_ok();
        !symbol.is_code
            && is_plain
            && !symbol.name.contains("stack")
            && (1..=LARGEST_COMPARED).contains(&symbol.size)
    };
    let mut names: Vec<String> =
        original.symbols().iter().filter(is_variable).map(|it| it.name.clone()).collect();
    names.extend(run_of(policy).buffers.iter().map(|buffer| buffer.name.clone()));
    let origin = Origin { file: policy.path.to_string_lossy().into(), line: 1 };
    let output = |name: String| {
        let base = Base::Name(name.clone());
        let places = vec![Place { origin: origin.clone(), text: name.clone(), base, offset: 0, range: None }];
        Output {
            origin: origin.clone(),
            name,
            shares: vec![Share {
                origin: origin.clone(),
                places,
                rotate: 0,
                lane: None,
                cycles: None,
                copies: Vec::new(),
            }],
            handshake: None,
            sharing: Sharing::Boolean,
            expect: None,
            serial: false,
            declassify: None,
            uniform: false,
        }
    };
    policy.outputs = names.into_iter().map(output).collect();
}

impl PolicySource {
    /// With `moved`, the points that count lines or bytes follow their instructions into that build.
    pub fn policy(&self, elf: &Path, moved: Option<(&SiteList, &SiteMap)>) -> Result<Policy> {
        let mut policy = self.as_written(elf, moved)?;
        let run = run_of(&mut policy);
        if self.calls.is_some() {
            run.calls = self.calls;
            // A function that works in place ends a second call with other values.
            policy.outputs.iter_mut().for_each(|output| output.expect = None);
        }
        Ok(policy)
    }

    /// With the policy's own number of calls.
    pub fn as_written(&self, elf: &Path, moved: Option<(&SiteList, &SiteMap)>) -> Result<Policy> {
        let (mut policy, _) = crate::run::load_policy(elf, &self.options)?;
        let limit = &mut run_of(&mut policy).max_cycles;
        *limit = Some(limit.unwrap_or(0).max(self.least_cycles));
        let Some((program, layout)) = moved else { return Ok(policy) };
        for point in points(&mut policy) {
            let Some(addresses) = self.counted(point, program.firmware) else { continue };
            let follow = |&address: &u32| Some(layout.of_site(program.layout().span(address)?.site)?.start);
            if let Some(addresses) = addresses.iter().map(follow).collect() {
                point.position = Position::Copies(addresses);
            }
        }
        Ok(policy)
    }

    /// The original addresses of a point that additions would shift.
    fn counted(&self, point: &CodePoint, original: &Firmware) -> Option<Vec<u32>> {
        match &point.position {
            Position::Address(address) => Some(vec![address & !1]),
            Position::Symbol { name, offset: offset @ 1.. } => {
                Some(vec![original.symbol(name).ok()?.address.wrapping_add(*offset)])
            }
            Position::Line { file, line } if file.ends_with(&self.name) => {
                original.line_addresses(file, *line).ok()
            }
            _ => None,
        }
    }

    /// The points that the user must adapt to the hardened source.
    pub fn shifted_points(&self, policy: &mut Policy, original: &Firmware) -> Vec<String> {
        points(policy)
            .filter(|point| self.counted(point, original).is_some())
            .map(|it| it.to_string())
            .collect()
    }
}
