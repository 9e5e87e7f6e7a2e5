//! The driver's backend on the symbolic simulator.

use super::driver::{Backend, Targets};
use super::labels::Labels;
use super::peripherals::{PeripheralDoubt, PeripheralRead};
use super::places::{self, FreshBit, PlaceBit, Places};
use super::polling::Polling;
use crate::base::bits::set_bits;
use crate::cpu::{Bus, RegisterBit};
use crate::expr::{Atom, Expr, Store};
use crate::sim::{Address, Fault, Simulator};

/// The core and its memory for one call of the driver.
pub(super) struct Symbolic<'a> {
    pub sim: &'a mut Simulator,
    pub labels: &'a mut Labels,
    pub bus: &'a mut Bus,
    pub places: &'a Places,
    pub polling: &'a mut Polling,
    pub is_concrete: bool,
    pub address: Option<Address>,
}

impl Symbolic<'_> {
    pub fn write(
        &mut self,
        contents: impl IntoIterator<Item = (PlaceBit, Expr)>,
    ) -> std::result::Result<(), Fault> {
        contents.into_iter().try_for_each(|(bit, expr)| {
            let expr = if self.is_concrete { Expr::literal(self.sim.store().concrete(expr)) } else { expr };
            if let PlaceBit::Register(bit) = bit {
                self.places.check_bits.update(self.sim, bit, expr);
            }
            places::write(self.sim, &mut self.bus.memory, bit, expr)
        })
    }
}

/// Whether masks alone have chosen among secrets or shares.
fn is_shuffled(store: &Store, labels: &Labels, address: &Address, loaded: &[Expr]) -> bool {
    let has_secret = |exprs: &[Expr]| exprs.iter().any(|&expr| store.has_secret(store.sum(expr)));
    let has_share = |exprs: &[Expr]| {
        store
            .variables_from(exprs, Atom(0))
            .into_iter()
            .any(|variable| labels.group_of(variable).share.is_some())
    };
    let is_random = |&form: &Expr| store.has_mask(store.sum(form)) || store.is_ranged(store.sum(form));
    let forms = &address.forms;
    !has_secret(forms)
        && forms.iter().any(is_random)
        && !has_share(forms)
        && (has_secret(loaded) || has_share(loaded))
}

impl Backend for Symbolic<'_> {
    type Fault = Fault;

    fn is_concrete(&self) -> bool {
        self.is_concrete
    }

    fn write_bytes(&mut self, address: u32, bytes: &[u8]) {
        self.bus.memory.load(address, bytes);
    }

    /// Code is read as it is in the concrete run.
    fn code_at(&self, address: u32) -> u32 {
        self.bus.memory.concrete_word(self.sim.store(), address)
    }

    fn is_mapped(&self, address: u32) -> bool {
        self.bus.memory.is_mapped(address)
    }

    fn register(&mut self, bits: &[RegisterBit]) -> Option<u32> {
        bits.iter().rev().try_fold(0, |value, bit| {
            let content = self.sim.content(bit.flop).inverted_if(bit.inverted);
            content.is_literal().then_some(value << 1 | u32::from(content == Expr::ONE))
        })
    }

    fn label_registers(&mut self, call: u64) {
        let contents = self.places.contents(self.sim.store_mut(), self.labels, true, call);
        self.write(contents).expect("only memory has faults");
        self.sim.settle();
    }

    fn label_memory(&mut self) -> std::result::Result<(), Fault> {
        let contents = self.places.contents(self.sim.store_mut(), self.labels, false, 0);
        self.write(contents)
    }

    fn fetch(&mut self, master: usize, address: u32) -> std::result::Result<(), Fault> {
        self.bus.fetch(self.sim, master, address)
    }

    fn locate(&mut self, master: usize, targets: &mut Targets) -> std::result::Result<(), Fault> {
        let address = self.address.insert(self.bus.data_address(self.sim, master)?);
        targets.known = Some(address.concrete);
        if address.is_symbolic() {
            // Some targets may never occur, as one just below a table.
            let is_volatile = |target: u32| {
                self.places.fresh.contains_key(&(target & !3)) || self.places.peripherals.contains(target)
            };
            let may_be_volatile = address.may_reach(self.sim.store_mut(), 1, is_volatile).is_some();
            targets
                .possible
                .extend(address.targets.iter().filter(|&&target| may_be_volatile || !is_volatile(target)));
        }
        Ok(())
    }

    fn renew(&mut self, bits: &[FreshBit], instance: u64) -> std::result::Result<(), Fault> {
        if self.address.as_ref().is_some_and(Address::is_symbolic) {
            return Err(Fault::Volatile);
        }
        let contents = self.places.fresh_contents(self.sim.store_mut(), self.labels, bits, instance);
        self.write(contents)
    }

    fn read_peripheral(&mut self, read: PeripheralRead) -> std::result::Result<(), Fault> {
        let PeripheralRead { address, unnamed, doubt, .. } = read;
        match doubt {
            _ if self.address.as_ref().is_some_and(Address::is_symbolic) => return Err(Fault::Volatile),
            Some(PeripheralDoubt::Alias) => return Err(Fault::BitBand(address)),
            Some(PeripheralDoubt::ReadBack) if !self.is_concrete => return Err(Fault::ReadBack(address)),
            _ => {}
        }
        let store = self.sim.store_mut();
        let variables = self.polling.read(store, self.labels, read);
        set_bits(unnamed.into()).try_for_each(|bit| {
            self.bus.memory.set_bit(store, address + bit as u32 / 8, bit % 8, variables[bit])
        })
    }

    fn stores_labels(&mut self, master: usize) -> bool {
        let wires = &self.bus.masters[master];
        let mut bits = self.address.as_ref().expect("the access was located").bits.to_vec();
        for (&enable, lane) in wires.enables.iter().zip(wires.write_data.chunks(8)) {
            let enable = self.sim.stored(enable);
            bits.push(enable);
            bits.extend(lane.iter().filter(|_| enable != Expr::ZERO).map(|&net| self.sim.stored(net)));
        }
        self.polling.has_labels(self.sim.store(), &bits)
    }

    fn load(&mut self, master: usize) -> std::result::Result<(), Fault> {
        let address = self.address.as_ref().expect("the access was located");
        self.bus.load(self.sim, master, address)?;
        let (store, answer) = (self.sim.store_mut(), self.bus.masters[master].answer);
        if address.is_symbolic() && answer.is_some_and(|word| is_shuffled(store, self.labels, address, &word))
        {
            store.mark_order(&address.forms);
        }
        Ok(())
    }

    fn store(&mut self, master: usize) -> std::result::Result<u32, Fault> {
        let address = self.address.as_ref().expect("the access was located");
        self.polling.note_store(address.concrete, self.places.peripherals.contains(address.concrete));
        self.bus.store(self.sim, master, address)
    }
}
