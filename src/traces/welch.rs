//! Welch's t-test between two classes of traces, at each sample, in one pass and in constant memory.
//!
//! Order 1 compares the means. Order 2 compares the variances, as the means of the centred squares. Both follow from the
//! first four power sums, which are taken around a typical trace so that they lose no precision to its offset.

/// The threshold of the usual test vector leakage assessment.
const USUAL_THRESHOLD: f64 = 4.5;
/// The chance that traces without any leak pass the threshold somewhere.
const FALSE_ALARMS: f64 = 0.01;
/// With fewer in a class, t is far from normal and the threshold means nothing.
pub(super) const FEWEST_TRACES: u64 = 30;
/// A variance below this part of the raw moment that it comes from is rounding error.
const PRECISION: f64 = 1e-12;

/// The usual threshold, or a higher one where so many tests would pass that by chance.
pub(super) fn threshold(tests: usize) -> f64 {
    let both_tails = |t: f64| (2.0 / std::f64::consts::PI).sqrt() * (-t * t / 2.0).exp() / t;
    let mut candidates = (0..).map(|step| (10.0 * USUAL_THRESHOLD + f64::from(step)) / 10.0);
    candidates.find(|&t| tests as f64 * both_tails(t) <= FALSE_ALARMS).expect("the tails vanish")
}

#[derive(Clone)]
pub(super) struct PowerSums {
    /// The traces of each class. The caller counts them, as a trace may be added in pieces.
    pub counts: [u64; 2],
    /// By class and sample.
    sums: [Vec<[f64; 4]>; 2],
}

impl PowerSums {
    pub fn new(samples: usize) -> Self {
        Self { counts: [0; 2], sums: [(); 2].map(|()| vec![[0.0; 4]; samples]) }
    }

    /// Adds a piece of a trace, from sample `first` on, less the typical trace.
    #[inline]
    pub fn add(&mut self, class: bool, first: usize, deviations: impl Iterator<Item = f64>) {
        for (sums, x) in self.sums[usize::from(class)][first..].iter_mut().zip(deviations) {
            let square = x * x;
            *sums = [sums[0] + x, sums[1] + square, sums[2] + square * x, sums[3] + square * square];
        }
    }

    pub fn merge(&mut self, other: &Self) {
        for class in 0..2 {
            self.counts[class] += other.counts[class];
            let theirs = other.sums[class].as_flattened();
            self.sums[class].as_flattened_mut().iter_mut().zip(theirs).for_each(|(sum, more)| *sum += more);
        }
    }

    /// The mean of what `order` compares, and the variance of that mean.
    fn estimate(&self, class: usize, sample: usize, order: usize) -> (f64, f64) {
        let count = self.counts[class] as f64;
        let [mean, second, third, fourth] = self.sums[class][sample].map(|sum| sum / count);
        let variance = second - mean * mean;
        if order == 1 {
            return (mean, variance.max(PRECISION * second) / count);
        }
        let central = fourth - 4.0 * mean * third + 6.0 * mean * mean * second - 3.0 * mean.powi(4);
        (variance, (central - variance * variance).max(PRECISION * fourth) / count)
    }

    /// For orders 1 and 2, t at each sample: positive where class 0 has more. `None` if a class has too few traces.
    pub fn t(&self) -> Option<[Vec<f64>; 2]> {
        let t = |sample, order| {
            let [(a, of_a), (b, of_b)] = [0, 1].map(|class| self.estimate(class, sample, order));
            let t = if of_a + of_b > 0.0 { (a - b) / (of_a + of_b).sqrt() } else { 0.0 };
            // The last digits differ between platforms, and nobody reads them. Adding 0 clears the sign of -0.
            (t * 1000.0).round() / 1000.0 + 0.0
        };
        let curve = |order| (0..self.sums[0].len()).map(|sample| t(sample, order)).collect();
        self.counts.iter().all(|&count| count >= FEWEST_TRACES).then(|| [1, 2].map(curve))
    }
}
