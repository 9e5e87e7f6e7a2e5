//! What becomes of a batch's toggles: a pilot batch finds the shape of the traces, and the others fill it.

use std::ops::Range;

use fastrand::Rng;

use super::draw::Draws;
use super::npy::NpyWriter;
use super::welch::PowerSums;
use crate::base::error::{Error, Result};
use crate::base::lanes::LANES;
use crate::base::limits::Limits;
use crate::run::Termination;

/// So many samples of each lane are held before they are written.
const TILE_SAMPLES: usize = 2048;
/// The pilot gives up on a run after this many times the longest one that ended, and the grace.
const PATIENCE: u64 = 4;
const GRACE_CYCLES: u64 = 500;
/// Room above the pilot's largest count, as a factor, and for noise, in standard deviations.
const HEADROOM: f64 = 1.25;
const NOISE_HEADROOM: f64 = 6.0;

pub(super) trait SampleSink {
    /// Takes the toggles of each lane in the next cycle. Says whether it wants more.
    fn take(&mut self, cycle: u64, is_checked: bool, toggles: &[u32; LANES]) -> bool;

    /// Some lanes have finished, after so many cycles.
    fn note_finish(&mut self, _cycles: u64) {}
}

pub(super) struct BatchEnd {
    /// For each lane, how it ended and after how many cycles. `None` if it was still running.
    pub ends: Vec<Option<(Termination, u64)>>,
    /// For each label, how many instances were used.
    pub instances: Vec<u64>,
}

pub(super) struct Pilot<'a> {
    limits: &'a Limits,
    /// The cycles that were asked for.
    wanted: Range<u64>,
    patience: u64,
    /// From the first wanted cycle on: whether a proof checks it, and the toggles of one lane.
    pub is_checked: Vec<bool>,
    pub typical: Vec<u32>,
    most_toggles: u32,
}

impl<'a> Pilot<'a> {
    pub fn new(wanted: Range<u64>, limits: &'a Limits) -> Self {
        Self {
            limits,
            wanted,
            patience: u64::MAX,
            is_checked: Vec::new(),
            typical: Vec::new(),
            most_toggles: 0,
        }
    }

    /// How many toggles one step of a sample must stand for, so that it fits 16 bits.
    pub fn scale(&self, noise: f64) -> u32 {
        let most = HEADROOM * f64::from(self.most_toggles) + NOISE_HEADROOM * noise;
        (most / f64::from(i16::MAX)).ceil().max(1.0) as u32
    }
}

impl SampleSink for Pilot<'_> {
    fn take(&mut self, cycle: u64, is_checked: bool, toggles: &[u32; LANES]) -> bool {
        if self.wanted.contains(&cycle) {
            self.is_checked.push(is_checked);
            self.typical.push(toggles[0]);
            self.most_toggles = toggles.iter().copied().fold(self.most_toggles, u32::max);
        }
        cycle + 1 < self.wanted.end.min(self.patience) && !self.limits.is_hit()
    }

    fn note_finish(&mut self, cycles: u64) {
        if self.wanted.end == u64::MAX {
            self.patience = PATIENCE * cycles + GRACE_CYCLES;
        }
    }
}

/// What all batches record in the same way.
pub(super) struct TraceFormat {
    pub cycles: Range<u64>,
    /// In toggles.
    pub noise: f64,
    pub scale: u32,
    /// A typical trace, in the unit of the samples.
    pub centre: Vec<f64>,
}

/// Turns toggles into samples, which go to the file and into the t-test tile by tile.
pub(super) struct TraceRecorder<'a> {
    format: &'a TraceFormat,
    file: Option<&'a NpyWriter>,
    limits: &'a Limits,
    draws: &'a Draws<'a>,
    /// Those of the file that the first lanes fill.
    rows: Range<usize>,
    rng: Rng,
    /// The samples of each cycle since the last tile, and how many came before.
    tile: Vec<[i16; LANES]>,
    flushed: usize,
    sums: PowerSums,
    clipped: u64,
    failure: Option<Error>,
}

/// Two independent standard normal numbers, by Marsaglia's polar method.
fn normal_pair(rng: &mut Rng) -> [f64; 2] {
    loop {
        let [x, y] = [(); 2].map(|()| 2.0 * rng.f64() - 1.0);
        let square = x * x + y * y;
        if square > 0.0 && square < 1.0 {
            let factor = (-2.0 * square.ln() / square).sqrt();
            return [x * factor, y * factor];
        }
    }
}

impl<'a> TraceRecorder<'a> {
    pub fn new(
        format: &'a TraceFormat,
        file: Option<&'a NpyWriter>,
        limits: &'a Limits,
        draws: &'a Draws<'a>,
        rows: Range<usize>,
    ) -> Self {
        let (rng, mut sums) = (Rng::with_seed(draws.stream), PowerSums::new(format.centre.len()));
        (0..rows.len()).for_each(|lane| sums.counts[usize::from(draws.is_random.get(lane))] += 1);
        Self {
            format,
            file,
            limits,
            draws,
            rows,
            rng,
            tile: Vec::new(),
            flushed: 0,
            sums,
            clipped: 0,
            failure: None,
        }
    }

    fn push(&mut self, toggles: &[u32; LANES]) {
        let TraceFormat { noise, scale, .. } = *self.format;
        let mut levels = toggles.map(i64::from);
        if noise > 0.0 {
            for pair in levels.as_chunks_mut::<2>().0 {
                let [a, b] = normal_pair(&mut self.rng).map(|it| (it * noise).round() as i64);
                *pair = [pair[0] + a, pair[1] + b];
            }
        }
        if scale > 1 {
            // Rounding at random keeps the mean. Any fixed rule would show the count's parity, which may join two shares.
            levels = levels.map(|level| (level + i64::from(self.rng.u32(..scale))).div_euclid(scale.into()));
        }
        let samples = levels.map(|level| level.clamp(i16::MIN.into(), i16::MAX.into()) as i16);
        let pairs = levels.iter().zip(&samples[..self.rows.len()]);
        self.clipped += pairs.filter(|&(&level, &sample)| level != i64::from(sample)).count() as u64;
        self.tile.push(samples);
        if self.tile.len() == TILE_SAMPLES || self.flushed + self.tile.len() == self.format.centre.len() {
            self.flush();
        }
    }

    fn flush(&mut self) {
        let (first, width) = (self.flushed, self.tile.len());
        let mut bytes = Vec::with_capacity(2 * width * self.rows.len());
        for lane in 0..self.rows.len() {
            let samples = self.tile.iter().map(|samples| samples[lane]);
            bytes.extend(samples.clone().flat_map(i16::to_le_bytes));
            let deviations =
                samples.zip(&self.format.centre[first..]).map(|(it, centre)| f64::from(it) - centre);
            self.sums.add(self.draws.is_random.get(lane), first, deviations);
        }
        if let Some(Err(failure)) =
            self.file.map(|file| file.write(self.rows.start, 2 * first, 2 * width, &bytes))
        {
            self.failure = Some(failure);
        }
        self.flushed += width;
        self.tile.clear();
    }

    /// Pads runs that have all ended. Returns the sums and how many samples were clipped, or `None` after a limit.
    pub fn finish(mut self) -> Result<Option<(PowerSums, u64)>> {
        if self.limits.reason().is_some() {
            return Ok(None);
        }
        while self.flushed < self.format.centre.len() {
            self.push(&[0; LANES]);
        }
        self.failure.map_or(Ok(Some((self.sums, self.clipped))), Err)
    }
}

impl SampleSink for TraceRecorder<'_> {
    fn take(&mut self, cycle: u64, _: bool, toggles: &[u32; LANES]) -> bool {
        if self.format.cycles.contains(&cycle) {
            self.push(toggles);
        }
        cycle + 1 < self.format.cycles.end && self.failure.is_none() && !self.limits.is_hit()
    }
}
