//! The timing report for a terminal. The page for a browser takes its sentences from here.

use super::report::{LabelValues, Stop, TimeClass, TimingReport};
use crate::base::text::{counted, printable};
use crate::report::{Instruction, Verdict};

/// More classes than this share the rows of the histogram.
const MOST_ROWS: usize = 40;
const BAR: u64 = 24;
const LONGEST_VALUE: usize = 64;
const LISTED_ITEMS: usize = 12;

pub(super) fn place(instruction: &Instruction) -> String {
    let Instruction { pc, text, function, source, .. } = instruction;
    let function = function.as_ref().map(|function| format!(" in {function}")).unwrap_or_default();
    let source = source.as_ref().map(|source| format!(" at {source}")).unwrap_or_default();
    format!("{pc} `{text}`{function}{source}")
}

pub(super) fn assignments(values: &LabelValues, complete: bool) -> String {
    let show = |(name, value): (&String, &String)| match value.get(..LONGEST_VALUE) {
        Some(start) if !complete && value.len() > LONGEST_VALUE => format!("{name} = {start}..."),
        _ => format!("{name} = {value}"),
    };
    values.iter().map(show).collect::<Vec<_>>().join(", ")
}

/// The counts that some classes in a row cover.
pub(super) fn counts(classes: &[TimeClass]) -> String {
    let (lowest, highest) = (classes[0].cycles, classes[classes.len() - 1].max_cycles);
    if lowest == highest { lowest.to_string() } else { format!("{lowest}-{highest}") }
}

fn percent(part: Option<f64>) -> String {
    // Rounded down, so that only a perfect score shows as 100%.
    part.map_or("undefined".to_owned(), |part| format!("{}%", (part * 1000.0).floor() / 10.0))
}

impl TimingReport {
    pub(super) fn headline(&self) -> String {
        let (input, classes) = (&self.input, self.classes.len());
        match (self.verdict, self.bits) {
            (Verdict::Secure, _) => {
                format!(
                    "constant time: {input}, proved to take {} cycles for all inputs",
                    counts(&self.classes)
                )
            }
            (Verdict::Leak, Some(bits)) => {
                format!(
                    "leak: {input}, {classes} classes of cycle counts, at least {bits:.2} bits from one run"
                )
            }
            (Verdict::Leak, None) => {
                format!("leak: {input}, {classes} classes of cycle counts under fixed masks")
            }
            (Verdict::Unknown, _) if classes == 0 => format!("unknown: {input}, no run finished"),
            (Verdict::Unknown, _) => format!("none found: {input}, one class of cycle counts, but no proof"),
        }
    }

    /// How the verdict came about.
    pub(super) fn summary(&self) -> Vec<String> {
        let mut lines = vec![match self.cpu.netlist_sha256.as_str() {
            "" => format!("on {}", self.cpu.name),
            hash => format!("on {} (netlist {hash:.12})", self.cpu.name),
        }];
        lines.extend(self.proof.map(|method| format!("proved by {method}")));
        lines.push(self.end.to_string());
        lines.extend(self.search.map(|stop| {
            let end = match stop {
                Stop::Exhausted => "every valid input was tried",
                Stop::Settled => "nothing new came any more (--effort searches for longer)",
                Stop::Limit => "a limit was reached (--timeout raises that of time)",
            };
            format!("{} with seed {}, until {end}", counted(self.stats.runs as usize, "run"), self.seed)
        }));
        lines.extend(
            (self.epsilon > 0)
                .then(|| format!("counts within {} of a class's lowest share it", self.epsilon)),
        );
        lines.extend(
            self.least_gap
                .map(|gap| format!("the least gap between classes is {}", counted(gap as usize, "cycle"))),
        );
        if self.proof.is_none() && !self.public.is_empty() && !self.classes.is_empty() {
            lines.push(format!("under the public input {}", assignments(&self.public, false)));
        }
        lines
    }

    fn causes(&self) -> Vec<String> {
        let (mut lines, mut named) = (Vec::new(), Vec::new());
        for pair in self.classes.windows(2) {
            if let Some(parting) = pair[1].parts_at.as_ref().filter(|it| !named.contains(&&it.instruction.pc))
            {
                let [faster, slower] = [counts(&pair[..1]), counts(&pair[1..])];
                let (cycle, place) = (parting.cycle, place(&parting.instruction));
                lines
                    .push(format!("Runs of {faster} and {slower} cycles part in cycle {cycle}, at {place}."));
                named.push(&parting.instruction.pc);
            }
        }
        if let Some(it) = self.explanation.as_ref().and_then(|explanation| explanation.separation.as_ref()) {
            let scope = if it.any_public { "" } else { "Under this public input, " };
            let opening = if it.any_public { "A" } else { "a" };
            lines.push(format!(
                "{scope}{opening} run takes more than {} cycles if: {}",
                it.above, it.condition
            ));
            lines.push(format!(
                "That has precision {} and recall {} on {} unseen inputs, of which {} are that slow.",
                percent(it.precision),
                percent(it.recall),
                it.unseen,
                it.unseen_slow
            ));
        }
        lines
    }

    fn caveats(&self) -> Vec<String> {
        let masks = self.varies_with_masks.iter().flat_map(|it| {
            let runs = it.cycles.iter().zip(&it.masks);
            let runs =
                runs.map(|(cycles, masks)| format!("  {cycles} cycles with {}", assignments(masks, false)));
            let secrets = assignments(&it.secrets, false);
            [format!("The count varies with the masks, so the classes give no bound in bits. For {secrets}:")]
                .into_iter()
                .chain(runs)
        });
        masks.chain(self.notes.iter().cloned()).collect()
    }

    /// All that follows the histogram, by title. Some are empty.
    pub(super) fn sections(&self) -> Vec<(String, Vec<String>)> {
        let obstacles = self.obstacles.iter().filter(|_| self.verdict != Verdict::Leak).map(|it| {
            format!("In {}, {}: cycle {}, at {}.", it.method, it.reason, it.cycle, place(&it.instruction))
        });
        let failures = self.failures.iter().flat_map(|it| {
            let example = assignments(&it.example, false);
            let runs = counted(it.runs as usize, "run");
            [format!("{runs} {}", it.reason), format!("  such as {example}, at {}", place(&it.instruction))]
        });
        let accesses = self.secret_addresses.iter().map(|it| {
            format!(
                "{}: {}, by {}",
                place(&it.instruction),
                counted(it.times as usize, "time"),
                it.labels.join(", ")
            )
        });
        let scope =
            self.secret_addresses_before.map(|cycle| format!(", before cycle {cycle}")).unwrap_or_default();
        vec![
            ("Why".to_owned(), self.causes()),
            ("Why there is no proof".to_owned(), obstacles.collect()),
            ("Notes".to_owned(), self.caveats()),
            ("Inputs that fail, and are in no class".to_owned(), failures.collect()),
            (
                format!("Data addresses that may depend on a secret, which a cache would show{scope}"),
                accesses.collect(),
            ),
            (
                "Outputs".to_owned(),
                self.outputs.iter().map(|(name, value)| format!("{name} = {value}")).collect(),
            ),
            ("Assumptions".to_owned(), self.assumptions.clone()),
        ]
    }

    fn histogram(&self, complete: bool) -> Vec<String> {
        let per_row = if complete { 1 } else { self.classes.len().div_ceil(MOST_ROWS) };
        let rows = self.classes.chunks(per_row).map(|classes| {
            (counts(classes), classes.iter().map(|class| class.runs).sum::<u64>(), &classes[0].secrets)
        });
        let most = rows.clone().map(|(_, runs, _)| runs).max().unwrap_or(1);
        let width = rows.clone().map(|(counts, ..)| counts.len()).fold("cycles".len(), usize::max);
        let row = |counts: &str, runs: &str, bar: &str, example: &str| {
            format!("  {counts:>width$} {runs:>8} {bar:<0$} {example}", BAR as usize)
        };
        let grouping = if per_row > 1 {
            format!("(of {per_row} classes a row; --verbose shows all)")
        } else {
            String::new()
        };
        let mut lines = vec![row("cycles", "runs", "", format!("example {grouping}").trim_end())];
        lines.extend(rows.map(|(counts, runs, secrets)| {
            let bar = "#".repeat((runs * BAR).div_ceil(most) as usize);
            row(&counts, &runs.to_string(), &bar, &assignments(secrets, complete))
        }));
        lines
    }

    /// The report for a person. Unless `complete`, long lists are cut.
    pub fn to_text(&self, complete: bool) -> String {
        let mut lines = vec![format!("{} ({:.2} s)", self.headline(), self.stats.seconds)];
        lines.extend(self.summary().iter().map(|line| format!("  {line}")));
        if self.proof.is_none() && !self.classes.is_empty() {
            lines.push(String::new());
            lines.extend(self.histogram(complete));
        }
        for (title, items) in self.sections().into_iter().filter(|(_, items)| !items.is_empty()) {
            let shown = if complete { items.len() } else { items.len().min(LISTED_ITEMS) };
            lines.extend([String::new(), title]);
            lines.extend(items[..shown].iter().map(|item| format!("  {item}")));
            lines.extend(
                (shown < items.len()).then(|| format!("  and {} more; see --verbose", items.len() - shown)),
            );
        }
        lines.iter().map(|line| printable(line) + "\n").collect()
    }
}
