//! Calls the firmware from a stub, as often as the policy says.

use super::layout::{Layout, STUB_SIZE};
use super::window::Points;
use crate::base::error::{Error, Result};
use crate::cpu::{Trace, TraceStep};
use crate::isa::{Call, Stub};
use crate::policy;

/// The stub that calls the firmware, and how far it has got.
#[derive(Clone)]
pub(super) struct Caller {
    pub stub: Stub,
    address: u32,
    pub target: u32,
    stack_pointer: u32,
    stack_arguments: Vec<u8>,
    pub calls: u64,
    pub made: u64,
    pub in_call: bool,
}

impl Caller {
    pub fn new(layout: &Layout, run: &policy::FirmwareSection) -> Result<Self> {
        let target = run.call.as_ref().map_or(Ok(layout.firmware.entry), |call| layout.callee(call))?;
        if layout.firmware.is_a32(target) {
            let name = layout
                .firmware
                .symbol_at(target)
                .map_or(format!("{target:#x}"), |it| format!("`{}`", it.name));
            return Err(Error::in_file(
                &layout.firmware.path,
                format!(
                    "{name} is A32 code, and a Cortex-M runs only Thumb code; compile and link with `-mthumb -mcpu=cortex-m4` or `cortex-m3`"
                ),
            ));
        }
        let architecture = layout.firmware.architecture;
        let (in_registers, on_stack) = architecture.abi().assign(&layout.arguments(&run.args)?);
        let stack_arguments: Vec<u8> = on_stack.iter().flat_map(|word| word.to_le_bytes()).collect();
        // Start-up code for a hosted system reads a few words above the stack pointer.
        let stack_pointer = layout.stack.end.wrapping_sub(stack_arguments.len() as u32 + 64) & !15;
        let thread_pointer = layout.thread_locals;
        let call = Call {
            global_pointer: layout.firmware.c_symbol("__global_pointer$").map(|symbol| symbol.address),
            target,
            stack_pointer,
            thread_pointer,
            arguments: &in_registers,
        };
        let (stub, calls) = (architecture.sequences().stub(&call), run.calls.unwrap_or(1));
        Ok(Self {
            stub,
            address: layout.stub,
            target,
            stack_pointer,
            stack_arguments,
            calls,
            made: 0,
            in_call: false,
        })
    }

    /// Where the labels are applied.
    pub fn start(&self, layout: &Layout, run: &policy::FirmwareSection) -> Result<Points> {
        let main = layout.firmware.c_symbol("main").filter(|main| run.call.is_none() && main.is_code);
        match &run.start {
            Some(start) => Points::new(layout, [start]),
            None => Ok(Points::at(main.map_or(self.target, |main| main.address))),
        }
    }

    /// Whether no earlier instruction can overwrite a label that is applied in a register now.
    pub fn leaves_registers_alone(&self, trace: &Trace, step: &TraceStep) -> bool {
        // The stub's last writes are to the return address. Without a trace, the latest fetch may lie past its end.
        let from_stub = trace.previous_pc.wrapping_sub(self.address) < STUB_SIZE;
        from_stub || trace.pending <= u64::from(step.jumped) && trace.is_exact()
    }

    /// Says whether the last call has returned. `load` puts bytes into memory.
    pub fn step(&mut self, step: &TraceStep, mut load: impl FnMut(u32, &[u8])) -> bool {
        let is_at =
            |address| step.jumped && step.surely.as_ref().is_some_and(|range| range.contains(&address));
        let return_address = self.address + self.stub.code.len() as u32;
        if !self.in_call && self.made < self.calls && is_at(self.target) {
            (self.in_call, self.made) = (true, self.made + 1);
            load(self.stack_pointer, &self.stack_arguments);
            load(return_address, if self.made < self.calls { &self.stub.again } else { &self.stub.stay });
        } else if self.in_call && is_at(return_address) {
            self.in_call = false;
        }
        !self.in_call && self.made == self.calls
    }
}
