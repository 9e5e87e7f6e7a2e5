//! What every format says about a finding.

use std::cmp::Reverse;

use super::names::{by_word, short};
use super::{
    Accuracy, Cause, Element, Finding, Instruction, Kind, Mechanism, Method, Operand, Report, Strength,
    Verdict, Witness,
};

const LISTED_ITEMS: usize = 4;

/// A label, such as `witness`, and its lines.
pub(crate) type LabelledLines = (&'static str, Vec<String>);

/// A label and its values, aligned below each other.
pub(crate) fn aligned(label: &str, values: Vec<String>) -> impl Iterator<Item = String> {
    let line = move |(index, value)| format!("  {:<12}{value}", if index == 0 { label } else { "" });
    values.into_iter().enumerate().map(line)
}

pub(crate) fn abridge(items: &[impl AsRef<str>], most: usize) -> String {
    let listed = items.iter().take(most).map(AsRef::as_ref).collect::<Vec<_>>().join(", ");
    if items.len() > most { format!("{listed} and {} more", items.len() - most) } else { listed }
}

/// The first and last cycle of each stretch of sorted cycles.
pub(super) fn stretches(cycles: &[u64]) -> Vec<[u64; 2]> {
    cycles.chunk_by(|a, b| a.checked_add(1) == Some(*b)).map(|run| [run[0], run[run.len() - 1]]).collect()
}

/// "cycle 3", "cycles 3-5, 9, ... (40 in all)".
pub(crate) fn cycle_list(cycles: &[u64], most: usize) -> Option<String> {
    let runs = stretches(cycles);
    let run = |&[first, last]: &[u64; 2]| {
        if first == last { format!("{first}") } else { format!("{first}-{last}") }
    };
    let listed = runs.iter().take(most).map(run).collect::<Vec<_>>().join(", ");
    match cycles.len() {
        0 => None,
        1 => Some(format!("cycle {listed}")),
        all if runs.len() > most => Some(format!("cycles {listed}, ... ({all} in all)")),
        _ => Some(format!("cycles {listed}")),
    }
}

/// Splits `file:line`.
pub(super) fn file_and_line(source: &str) -> Option<(&str, usize)> {
    let (file, line) = source.rsplit_once(':')?;
    Some((file, line.parse().ok().filter(|&line| line > 0)?))
}

impl Report {
    /// The findings by urgency: leaks before the rest and new before accepted ones, then by strength and extent.
    pub(crate) fn ranked(&self) -> Vec<&Finding> {
        let mut findings: Vec<&Finding> = self.findings.iter().collect();
        findings.sort_by_key(|finding| {
            // Floats that are not negative order like their bits.
            let bits = finding.strength().map(|strength| strength.bits.abs().to_bits());
            let stops_the_proof = finding.kind != Kind::Probe;
            (
                finding.accepted.is_some(),
                Reverse((finding.verdict, stops_the_proof, bits, finding.cycle_count)),
            )
        });
        findings
    }
}

impl std::fmt::Display for Strength {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let digits = (2..10).find(|&digits| self.bits * 10f64.powi(digits) >= 10.0).unwrap_or(9) as usize;
        let number = format!("{:.digits$}", self.bits);
        let number = number.trim_end_matches('0').trim_end_matches('.');
        let unit = if number == "1" { "bit" } else { "bits" };
        out.pad(&match self.accuracy {
            Accuracy::Exact => format!("{number} {unit}"),
            Accuracy::Sampled => format!("about {number} {unit}"),
            Accuracy::Partial => format!("{number}+ bits"),
        })
    }
}

impl Instruction {
    fn line(&self) -> String {
        format!("{}  {}{}", self.pc, self.text.replace('\t', " "), place(&self.function, &self.source))
    }

    fn lines(&self) -> Vec<String> {
        let caller =
            |frame: &super::Frame| format!("inlined {}", place(&frame.function, &frame.source).trim());
        std::iter::once(self.line()).chain(self.inlined_at.iter().map(caller)).collect()
    }
}

fn place(function: &Option<String>, source: &Option<String>) -> String {
    match (function, source) {
        (Some(function), Some(source)) => format!("  in {function} ({source})"),
        (Some(only), None) | (None, Some(only)) => format!("  in {only}"),
        (None, None) => String::new(),
    }
}

impl Element {
    /// Whether it holds a value from one cycle to the next.
    fn keeps(self) -> bool {
        matches!(self, Self::Register | Self::Input | Self::Ram)
    }
}

impl Cause {
    /// The signal without its outer instances, or the variable in RAM.
    pub(super) fn short_place(&self) -> String {
        self.address.as_ref().map_or_else(|| short(&self.signal), |address| format!("RAM word {address}"))
    }

    /// Such as "overwrite: one value replaces another in the register `a`".
    fn sentence(&self) -> String {
        let (preposition, noun) = match self.element {
            _ if self.address.is_some() => ("in", "the"),
            Element::And => ("at", "the AND gate"),
            Element::Or => ("at", "the OR gate"),
            Element::Xor => ("at", "the XOR gate"),
            Element::Not => ("at", "the inverter"),
            Element::Multiplexer => ("at", "the multiplexer"),
            Element::Register | Element::Ram => ("in", "the register"),
            Element::Input if self.instruction.is_some() => ("on", "the bus"),
            Element::Input => ("on", "the input"),
        };
        let what = match (self.mechanism, self.values.len()) {
            (Mechanism::Value, 0 | 1) => "a value that depends on the secret is",
            (Mechanism::Value, _) => "these values meet",
            (Mechanism::Overwrite, _) => "one value replaces another",
            (Mechanism::Glitch, _) => "these values can pass together",
        };
        format!("{}: {what} {preposition} {noun} {}", self.mechanism, self.short_place())
    }
}

impl Operand {
    fn row(&self, cause: &Cause) -> LabelledLines {
        let is_elsewhere = super::without_bit(&self.holder.signal) != super::without_bit(&cause.signal);
        let is_named = self.holder.signal == self.expression;
        let holder = (is_elsewhere && !is_named).then(|| format!("from {}", short(&self.holder.signal)));
        let origin = match (&self.instruction, self.since) {
            (Some(at), _) => {
                let source = at.source.as_ref().map(|source| format!(" ({source})")).unwrap_or_default();
                let verb = if self.holder.element.keeps() { "put there" } else { "computed" };
                Some(format!("{verb} by {}  {}{source}", at.pc, at.text.replace('\t', " ")))
            }
            (None, since) => since.map(|cycle| format!("since cycle {cycle}")),
        };
        let through = self.path.last().filter(|_| cause.instruction.is_none());
        let through = through.map(|stop| format!("through {}", short(&stop.signal)));
        let whence = [holder, origin, through].into_iter().flatten().collect::<Vec<_>>().join(", ");
        let label = match (self.old, cause.mechanism) {
            (true, _) => "old value",
            (false, Mechanism::Overwrite) => "new value",
            (false, _) => "value",
        };
        (label, [self.expression.clone(), whence].into_iter().filter(|line| !line.is_empty()).collect())
    }
}

impl Finding {
    /// Such as "Leak of key at aes.c:97".
    pub(super) fn title(&self) -> String {
        let mut title = match (self.verdict, self.kind) {
            (Verdict::Leak, Kind::Uniformity) => "Sharing is not uniform",
            (Verdict::Leak, Kind::Control) => "Leak through control flow",
            (Verdict::Leak, _) => "Leak",
            _ => "Unknown",
        }
        .to_owned();
        if self.verdict == Verdict::Leak && self.kind != Kind::Uniformity && !self.secrets.is_empty() {
            title += &format!(" of {}", abridge(&self.secrets, LISTED_ITEMS));
        }
        match (self.culprit(), &self.cause) {
            (Some(at), _) => title + &format!(" at {}", at.source.as_ref().unwrap_or(&at.pc)),
            (None, Some(cause)) => title + &format!(" on {}", cause.signal),
            (None, None) if self.signals.is_empty() => title,
            (None, None) => title + &format!(" on {}", abridge(&self.signals, 2)),
        }
    }

    /// The cause, or else the reason, in one sentence.
    pub(super) fn summary(&self) -> Option<String> {
        self.cause.as_ref().map(Cause::sentence).or_else(|| self.reason.clone())
    }

    /// At order 1 one line for each word, else one for each probe.
    fn signal_lines(&self) -> Vec<String> {
        let source = |name: &String| {
            self.signal_sources.get(name).map(|source| format!("  ({source})")).unwrap_or_default()
        };
        if !self.probe_cycles.is_empty() {
            let probes = self.signals.iter().zip(&self.probe_cycles);
            return probes.map(|(name, cycle)| format!("{name} in cycle {cycle}{}", source(name))).collect();
        }
        let names = self.cause.iter().map(|cause| &cause.signal).chain(&self.signals);
        let line = |(word, first): (String, &String)| match &self.cause {
            Some(Cause { signal, source: Some(source), .. }) if signal == first => {
                format!("{word}  ({source})")
            }
            _ => word + &source(first),
        };
        by_word(names).into_iter().map(line).collect()
    }

    /// All there is to say, apart from the title and the cycles.
    pub(super) fn rows(&self) -> Vec<LabelledLines> {
        let mut rows: Vec<LabelledLines> = vec![
            ("accepted", self.accepted.iter().cloned().collect()),
            ("cause", self.cause.iter().map(Cause::sentence).collect()),
            ("reason", self.reason.iter().cloned().collect()),
            ("try", self.option.iter().map(|option| format!("a higher {option}")).collect()),
            ("instruction", self.culprit().map(Instruction::lines).unwrap_or_default()),
        ];
        let cause = self.cause.as_ref();
        // What a gate sees may depend on the instruction before; what a register holds does not.
        if self.culprit() == self.instruction.as_ref()
            && cause.is_none_or(|cause| cause.mechanism != Mechanism::Value && !cause.element.keeps())
        {
            rows.push(("after", self.previous.iter().map(Instruction::line).collect()));
        }
        rows.extend(cause.iter().flat_map(|cause| cause.values.iter().map(|value| value.row(cause))));
        rows.extend([
            (if self.probe_cycles.is_empty() { "signal" } else { "probes" }, self.signal_lines()),
            ("expression", self.expression.iter().filter(|_| cause.is_none()).cloned().collect()),
            ("witness", self.witness.as_ref().map(explain).unwrap_or_default()),
            ("note", self.notes.clone()),
        ]);
        rows.retain(|(_, lines)| !lines.is_empty());
        rows
    }

    /// The title with the strength and the first cycles.
    pub(crate) fn heading(&self) -> String {
        let strength = self.strength().map(|strength| strength.to_string());
        let parts = [Some(self.title()), strength, cycle_list(&self.cycles, LISTED_ITEMS)];
        parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }

    /// The rows as lines of safe text.
    pub(crate) fn details(&self) -> String {
        let lines = self.rows().into_iter().flat_map(|(label, lines)| aligned(label, lines));
        lines.map(|line| crate::base::text::printable(&line)).collect::<Vec<_>>().join("\n")
    }
}

/// A smaller gap is hard to read from the two probabilities.
const FAINT: f64 = 0.01;

fn explain(witness: &Witness) -> Vec<String> {
    let assignment = |side, values| abridge(&witness.pairs(side, values), LISTED_ITEMS);
    let method = match (witness.method, witness.samples, witness.false_alarm_log2) {
        (Method::Sampled, Some(samples), Some(bound)) => {
            format!("{samples} samples, false alarm below 2^{}", bound.ceil())
        }
        (method, ..) => method.to_string(),
    };
    let mut lines = vec![format!("{}  ({method})", witness.event)];
    // Two probabilities that differ must not print alike.
    let [first, second] = witness.probabilities;
    let digits =
        (4..17).find(|&digits| format!("{first:.digits$}") != format!("{second:.digits$}")).unwrap_or(17);
    for (side, (probability, secrets)) in witness.probabilities.iter().zip(&witness.secrets).enumerate() {
        let rounded = format!("{probability:.digits$}");
        let rounded = match *probability > 0.0 && *probability < 1e-6 {
            true => format!("{probability:.3e}"),
            false => rounded.trim_end_matches('0').trim_end_matches('.').to_owned(),
        };
        let given =
            if secrets.is_empty() { String::new() } else { format!(" if {}", assignment(side, secrets)) };
        lines.push(format!("has probability {rounded}{given}"));
    }
    if let Some(gap) = witness.gap.filter(|&gap| gap < FAINT) {
        lines.push(format!("a bias of {gap:.1e}, or 2^{:.1}", gap.log2()));
    }
    if let Some(distance) = witness.distance.filter(|&distance| distance < 1.0) {
        lines.push(format!("a statistical distance of {distance:.1e}, or 2^{:.1}", distance.log2()));
    }
    if !witness.public.is_empty() {
        lines.push(format!("with public {}", assignment(0, &witness.public)));
    }
    lines
}
