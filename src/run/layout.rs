//! Where things lie: the firmware's symbols and points in code, and the stub, buffers and stack that aleak adds.

use std::ops::Range;

use crate::base::error::{Error, Result, suggestion};
use crate::firmware::{Firmware, Segment};
use crate::isa::ResolvedArgument;
use crate::policy::{self, Argument, Base, CodePoint, Place, Policy, Position};
use crate::sim::Memory;

pub(super) const STUB_SIZE: u32 = 0x1000;
const STACK_SIZE: u32 = 1 << 20;
/// Unmapped bytes around each part, so that an overrun is reported.
const GAP: u32 = 0x1000;

pub(super) struct Layout<'a> {
    pub firmware: &'a Firmware,
    pub stub: u32,
    pub stack: Range<u32>,
    /// A block of their own, since the linker gives those that start as zero no room in the image.
    pub thread_locals: Option<u32>,
    buffers: Vec<(&'a str, Range<u32>)>,
}

impl<'a> Layout<'a> {
    pub fn new(firmware: &'a Firmware, policy: &Policy, run: &'a policy::FirmwareSection) -> Result<Self> {
        let padded = |size: u32| u64::from(size).next_multiple_of(GAP.into()) + u64::from(GAP);
        let thread_locals = firmware.thread_locals.as_ref().map(|it| it.bytes.len() as u32 + it.bss_size);
        let sizes =
            run.buffers.iter().map(|buffer| buffer.size).chain(thread_locals).chain([STUB_SIZE, STACK_SIZE]);
        let size: u64 = sizes.map(padded).sum();
        let shares = policy.labels.iter().flat_map(|label| &label.shares);
        let places = shares
            .chain(policy.outputs.iter().flat_map(|output| &output.shares))
            .flat_map(|share| &share.places);
        let named = places.filter_map(|place| match place.base {
            Base::Address(address) => Some((
                address,
                u64::from(place.offset) + place.range.map_or(4, |range| range.left as u64 / 8 + 1),
            )),
            _ => None,
        });
        let segments = firmware.segments.iter().flat_map(|segment| {
            let length = segment.bytes.len() as u64;
            [(segment.load_address, length), (segment.run_address, length + u64::from(segment.bss_size))]
        });
        let taken: Vec<(u32, u64)> = named.chain(segments).collect();
        // Firmware often puts its own stack or heap just past its image, so that is left free too.
        let is_free = |start: &u64| {
            taken.iter().all(|&(first, length)| {
                start + size <= first.into() || u64::from(first) + length + (1 << 24) <= *start
            })
        };
        let top = firmware.architecture.sequences().scratch_top();
        let mut starts = (0..u64::from(top >> 24)).rev().map(|block| block << 24);
        let stub = starts.find(|start| start + size <= top.into() && is_free(start));
        let stub = stub.ok_or_else(|| {
            Error::in_file(&policy.path, "there is no room beside the firmware for the stack and the buffers")
        })?;
        let mut next = stub + padded(STUB_SIZE);
        let mut allocate = |size: u32| {
            let start = next as u32;
            next += padded(size);
            start..start + size
        };
        let mut buffers = Vec::new();
        for buffer in &run.buffers {
            if firmware.symbols().iter().any(|symbol| symbol.name == buffer.name) {
                return Err(buffer
                    .origin
                    .error(format!("the ELF already has a symbol named `{}`", buffer.name)));
            }
            buffers.push((buffer.name.as_str(), allocate(buffer.size)));
        }
        let stack = allocate(STACK_SIZE);
        let thread_locals = thread_locals.map(|size| allocate(size).start);
        Ok(Self { firmware, stub: stub as u32, stack, thread_locals, buffers })
    }

    /// Data lies at both of its addresses, so it is there whether or not start-up code copies it.
    pub fn fill(&self, memory: &mut Memory) {
        self.firmware.segments.iter().for_each(|segment| memory.load(segment.load_address, &segment.bytes));
        for segment in self.firmware.segments.iter() {
            memory.load(segment.run_address, &segment.bytes);
            memory.map_zeroes(segment.run_address.wrapping_add(segment.bytes.len() as u32), segment.bss_size);
        }
        if let Some((start, segment)) = self.thread_locals.zip(self.firmware.thread_locals.as_ref()) {
            memory.load(start, &segment.bytes);
            memory.map_zeroes(start + segment.bytes.len() as u32, segment.bss_size);
        }
        for range in self.buffers.iter().map(|(_, range)| range).chain([&self.stack]) {
            memory.map_zeroes(range.start, range.end - range.start);
        }
    }

    /// The address of a place in memory, and the size of what it lies in, from there on, if that is known.
    pub fn locate(&self, place: &Place) -> Result<(u32, Option<u32>)> {
        let (start, size) = match &place.base {
            Base::Address(address) => (*address, None),
            Base::Register(_) => return Err(place.error("a register has no address")),
            Base::Name(name) => match self.buffers.iter().find(|(buffer, _)| buffer == name) {
                Some((_, range)) => (range.start, Some(range.end - range.start)),
                None => {
                    let advice = suggestion(name, self.buffers.iter().map(|(buffer, _)| *buffer));
                    let symbol = self
                        .firmware
                        .symbol(name)
                        .map_err(|cause| place.origin.error(format!("{cause}{advice}")))?;
                    (symbol.address, Some(symbol.size))
                }
            },
        };
        let address =
            start.checked_add(place.offset).ok_or_else(|| place.error("this lies past the end of memory"))?;
        Ok((address, size.map(|size| size.saturating_sub(place.offset))))
    }

    /// The ELF's segments, the buffers and the stack.
    pub fn memory(&self) -> impl Iterator<Item = Range<u32>> {
        let size = |segment: &Segment| segment.bytes.len() as u32 + segment.bss_size;
        let image = self
            .firmware
            .segments
            .iter()
            .map(move |it| it.run_address..it.run_address.saturating_add(size(it)));
        image.chain(self.buffers.iter().map(|(_, range)| range.clone())).chain([self.stack.clone()])
    }

    pub fn is_buffer(&self, address: u32) -> bool {
        self.buffers.iter().any(|(_, range)| range.start <= address && address <= range.end)
    }

    /// Every address that the point stands for.
    pub fn code(&self, point: &CodePoint) -> Result<Vec<u32>> {
        let addresses = match &point.position {
            Position::Address(address) => Ok(vec![address & !1]),
            Position::Copies(addresses) => Ok(addresses.iter().map(|address| address & !1).collect()),
            Position::Line { file, line } => self.firmware.line_addresses(file, *line),
            Position::Symbol { name, offset: 0 } => self
                .firmware
                .symbol_and_clones(name)
                .map(|symbols| symbols.iter().map(|symbol| symbol.address).collect()),
            Position::Symbol { name, offset } => {
                self.firmware.symbol(name).map(|symbol| vec![symbol.address.wrapping_add(*offset)])
            }
        };
        addresses.map_err(|cause| point.origin.error(cause))
    }

    /// The one address that `call` names.
    pub fn callee(&self, point: &CodePoint) -> Result<u32> {
        match &point.position {
            Position::Symbol { name, offset: 0 } => {
                Ok(self.firmware.symbol(name).map_err(|cause| point.origin.error(cause))?.address)
            }
            _ => self.code(point)?.into_iter().min().ok_or_else(|| point.error("there is no code here")),
        }
    }

    pub fn arguments(&self, arguments: &[Argument]) -> Result<Vec<ResolvedArgument>> {
        let resolve = |argument: &Argument| match argument {
            Argument::Pointer(place) => Ok(ResolvedArgument::Word(self.locate(place)?.0)),
            Argument::Word(word) => Ok(ResolvedArgument::Word(*word)),
            Argument::DoubleWord(pair) => Ok(ResolvedArgument::DoubleWord(*pair)),
        };
        arguments.iter().map(resolve).collect()
    }
}

/// A sentence for each `file:line` that has no code, and stands for a later line.
pub(crate) fn moved_points(firmware: &Firmware, run: &policy::FirmwareSection) -> Vec<String> {
    let points = run.call.iter().chain(&run.start).chain(&run.from).chain(&run.to);
    let sentence = |point: &CodePoint| {
        let Position::Line { file, line } = &point.position else { return None };
        let next = firmware.line_with_code(file, *line).ok().filter(|next| next != line)?;
        Some(format!("The compiler left no code of {file}:{line}, so line {next} stands for it."))
    };
    points.chain(&run.within).chain(&run.stop).filter_map(sentence).collect()
}
