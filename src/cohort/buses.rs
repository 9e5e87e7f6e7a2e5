//! The signals between the cores of all lanes and their memories.

use super::LaneHost;
use crate::base::lanes::LaneWords;
use crate::cpu::Request;
use crate::netlist::Net;
use crate::run::BootState;

/// All that steers the run in one cycle.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct ControlSignals {
    pub requests: Vec<Request>,
    pub status: u32,
    pub arrival: Option<u32>,
}

/// What a master asks for, by its request and write bits. `address` is read only for a fetch.
pub(crate) fn request<E>(
    fetches: bool,
    handshake: u32,
    address: impl FnOnce() -> Result<u32, E>,
) -> Result<Request, E> {
    Ok(match handshake {
        0 | 2 => Request::Idle,
        3 => Request::Store,
        _ if fetches => Request::Fetch(address()?),
        _ => Request::Load,
    })
}

/// What the cores of all lanes put out in a cycle, and what they get in the next.
pub(crate) struct Buses {
    handshakes: Vec<Vec<Net>>,
    /// For each master: handshake, address, enables and data.
    pub(super) ports: Vec<[LaneWords; 4]>,
    pub(super) status: LaneWords,
    pub(super) pc: LaneWords,
    /// The read data of each master.
    pub answers: Vec<LaneWords>,
}

impl Buses {
    /// What a simulator must let us drive. The only other input is the reset, which stays 0 once the core has booted.
    pub fn inputs(boot: &BootState) -> Vec<Net> {
        boot.masters.iter().flat_map(|wires| &wires.read_data).copied().collect()
    }

    /// What it must let us read.
    pub fn outputs(boot: &BootState) -> impl Iterator<Item = Net> {
        let buses = boot
            .masters
            .iter()
            .flat_map(|it| [&it.request, &it.write, &it.enables, &it.address, &it.write_data]);
        buses.flatten().chain(boot.driver.trace.nets().into_iter().flatten()).copied()
    }

    /// For each master, its request bit and then its write bit if it has one.
    pub fn handshakes(boot: &BootState) -> Vec<Vec<Net>> {
        boot.masters.iter().map(|wires| [&wires.request[..], &wires.write].concat()).collect()
    }

    pub(super) fn new(boot: &BootState) -> Self {
        let answers = boot.answers.iter().map(|&answer| LaneWords::filled(answer)).collect();
        Self {
            handshakes: Self::handshakes(boot),
            ports: Vec::new(),
            status: LaneWords::filled(0),
            pc: LaneWords::filled(0),
            answers,
        }
    }

    pub(super) fn sample(&mut self, boot: &BootState, host: &impl LaneHost) {
        let ports = boot.masters.iter().zip(&self.handshakes).map(|(wires, handshake)| {
            [handshake, &wires.address, &wires.enables, &wires.write_data].map(|nets| host.read(nets))
        });
        self.ports.splice(.., ports);
        [self.status, self.pc] = boot.driver.trace.nets().map(|nets| host.read(nets));
    }

    /// Whether a driver does the same for `lane` as for `leader`, whose signals are `control`.
    pub(super) fn agree(
        &self,
        boot: &BootState,
        control: &ControlSignals,
        leader: usize,
        lane: usize,
    ) -> bool {
        let is_same = |words: &LaneWords| words.get(lane) == words.get(leader);
        let is_plain_memory = |address: u32| {
            boot.word(address & !3).is_some()
                && !boot.places.fresh.contains_key(&(address & !3))
                && !boot.places.peripherals.contains(address)
        };
        let port_agrees = |([handshake, address, ..], request): (&[LaneWords; 4], &Request)| match request {
            Request::Idle => handshake.get(lane) & 1 == 0,
            Request::Fetch(_) => is_same(handshake) && is_same(address),
            Request::Load | Request::Store => {
                is_same(handshake)
                    && (is_same(address) || [leader, lane].iter().all(|&at| is_plain_memory(address.get(at))))
            }
        };
        is_same(&self.status)
            && (control.arrival.is_none() || is_same(&self.pc))
            && self.ports.iter().zip(&control.requests).all(port_agrees)
    }
}
