//! The rules in words, for a terminal. The page says the same.

use super::report::{
    CoreComparison, CoreHazards, EndDistance, HazardReport, HazardRule, LeakingComponent, PlaceResult,
    RuleChange,
};
use super::rules::distinct;
use crate::base::text::{counted, printable};
use crate::policy::{Model, Transition};
use crate::report::{LabelledLines, Verdict, abridge, aligned};

const LISTED_SIGNALS: usize = 3;
const NO_REMEDY: &str = "avoid the pattern, for which no remedy is proved";

pub(super) const KEY: [&str; 3] = [
    "A and B are two shares of a secret, or any two values that depend on it together. Keep all rules that apply.",
    "The next instruction has distance 1. A remedy goes after A's instruction, or before the one that meets both.",
    "What a remedy runs must handle public data only.",
];

/// A title, and each rule's heading with what becomes of it on the other core.
pub(super) type ChangeTable = (String, Vec<(String, Vec<String>)>);

/// A line for each role, with its instructions.
fn by_role(places: &[&PlaceResult]) -> Vec<String> {
    let line = |run: &[&PlaceResult]| {
        let instructions: Vec<&str> = run.iter().map(|place| &*place.instruction).collect();
        format!("{} {}", run[0].role, instructions.join(", "))
    };
    places.chunk_by(|a, b| a.role == b.role).map(line).collect()
}

impl CoreHazards {
    pub(super) fn headline(&self) -> String {
        let name = &self.cpu.name;
        let (rules, vectors) = (counted(self.rules.len(), "rule"), counted(self.vectors, "test vector"));
        match (self.complete, self.rules.is_empty()) {
            (false, _) => {
                format!("unknown: the rules for {name} are not complete; {rules} so far, from {vectors}")
            }
            (true, true) => format!("secure: no hazard on {name} in {vectors}"),
            (true, false) => format!("{}: {rules} for {name}, from {vectors}", self.verdict()),
        }
    }

    pub(super) fn summary(&self) -> Vec<String> {
        let count = |verdict| self.patterns.iter().filter(|pattern| pattern.verdict == verdict).count();
        let [proved, leaking, unknown] = [Verdict::Secure, Verdict::Leak, Verdict::Unknown].map(count);
        let all = counted(self.patterns.len(), "pattern");
        let mut lines = Vec::new();
        if !self.cpu.netlist_sha256.is_empty() {
            lines.push(format!("on {}", self.cpu.describe()));
            lines
                .push(format!("of {all}, {leaking} leak, {proved} are proved and {unknown} are not decided"));
        }
        lines.extend(self.limit.iter().map(|limit| format!("cut short: {limit}")));
        if !self.untested.is_empty() {
            lines.push(format!("not tested, since the core does not run them: {}", self.untested.join(", ")));
        }
        lines
    }

    /// A line for each remedy, with the rules that need it.
    pub(super) fn digest(&self) -> Vec<String> {
        let mut remedies: Vec<(&str, Vec<usize>)> = Vec::new();
        for rule in &self.rules {
            let text = rule.remedy.as_ref().map_or(NO_REMEDY, |remedy| &remedy.text);
            match remedies.iter_mut().find(|(known, _)| *known == text) {
                Some((_, numbers)) => numbers.push(rule.number),
                None => remedies.push((text, vec![rule.number])),
            }
        }
        remedies.iter().map(|(text, numbers)| format!("{}: {text}", rule_list(numbers))).collect()
    }

    fn describe_places(&self, ids: &[String]) -> Vec<String> {
        let (named, others): (Vec<_>, Vec<_>) = self.places.iter().partition(|place| ids.contains(&place.id));
        let others: Vec<_> = others.into_iter().filter(|place| place.verdict == Verdict::Secure).collect();
        match by_role(&others) {
            exceptions if exceptions.len() + 1 >= by_role(&named).len() => by_role(&named),
            exceptions if exceptions.is_empty() => vec!["in any place".into()],
            exceptions => [vec!["in any place, unless it is".into()], indented(exceptions)].concat(),
        }
    }
}

/// Such as "rules 2, 5".
fn rule_list(numbers: &[usize]) -> String {
    let numbers: Vec<String> = numbers.iter().map(usize::to_string).collect();
    format!("rule{} {}", if numbers.len() == 1 { "" } else { "s" }, numbers.join(", "))
}

fn indented(lines: Vec<String>) -> Vec<String> {
    lines.into_iter().map(|line| format!("  {line}")).collect()
}

impl LeakingComponent {
    /// Without the instances around it.
    fn short_signals(&self) -> Vec<&str> {
        let start = |signal: &str| signal.find(&format!(".{}.", self.name)).map_or(0, |dot| dot + 1);
        distinct(self.signals.iter().map(|signal| &signal[start(signal)..]))
    }
}

impl HazardRule {
    pub(super) fn heading(&self) -> String {
        format!("Rule {}: {}", self.number, self.title)
    }

    /// With `+` before the lines of the remedy, and `-` before those that it replaces.
    fn listing(&self) -> Vec<String> {
        let remedy = self.remedy.as_ref().map_or(&[][..], |remedy| &remedy.code);
        let between = if remedy.is_empty() { ' ' } else { '-' };
        let example = &self.example;
        let parts =
            [(' ', &example.first[..]), (between, &example.between), ('+', remedy), (' ', &example.second)];
        let code = parts
            .into_iter()
            .flat_map(|(mark, lines)| lines.iter().map(move |line| format!("{mark} {line}")));
        [format!("where {}:", example.legend)].into_iter().chain(code).collect()
    }
}

impl HazardReport {
    pub(super) fn cores(&self) -> impl Iterator<Item = &CoreHazards> {
        [&self.own].into_iter().chain(self.comparison.as_ref().map(|it| &it.other))
    }

    pub(super) fn setup(&self) -> String {
        let mut parts = vec![format!("{} model", self.model)];
        parts.extend(
            (self.model == Model::Transition && self.transition == Transition::Xor)
                .then(|| "XOR only".into()),
        );
        parts.extend((!self.stability).then(|| "no stability".into()));
        parts.push(format!("order 1, {} probes, distances 1 to {}", self.probe, self.distance));
        parts.extend((!self.only.is_empty()).then(|| format!("only the places {}", self.only.join(", "))));
        parts.join(", ")
    }

    fn describe_end(&self, EndDistance { nops, alu }: EndDistance) -> Vec<String> {
        let line = |end: Option<usize>, filler: &str| match end {
            Some(distance) => format!("at distance {distance}, with {filler} between"),
            None => format!("not by distance {}, with {filler} between", self.distance),
        };
        match nops == alu {
            true => vec![line(nops, "nops or ALU instructions")],
            false => vec![line(nops, "nops"), line(alu, "ALU instructions")],
        }
    }

    /// With `verbose`, no list is cut.
    pub(super) fn rows<'a>(
        &self,
        core: &CoreHazards,
        rule: &'a HazardRule,
        verbose: bool,
    ) -> Vec<LabelledLines> {
        let most = |listed: usize| if verbose { usize::MAX } else { listed };
        let combinations = rule.first.len() * rule.second.len();
        let pairs = match rule.patterns.len() {
            count if count >= combinations => Vec::new(),
            count if verbose => {
                vec![format!("{count} of these {combinations}: {}", rule.patterns.join(", "))]
            }
            count => vec![format!("{count} of these {combinations}")],
        };
        let mut components = Vec::new();
        if let Some((main, others)) = rule.components.split_first() {
            components.push(abridge(&main.short_signals(), most(LISTED_SIGNALS)));
            let first_few = |other: &'a LeakingComponent| other.short_signals().into_iter().take(most(1));
            let others: Vec<&str> = others.iter().flat_map(first_few).collect();
            components.extend(
                (!others.is_empty()).then(|| format!("also {}", abridge(&others, most(LISTED_SIGNALS)))),
            );
        }
        let remedy = match &rule.remedy {
            Some(remedy) if remedy.cycles == 0 => remedy.text.clone(),
            Some(remedy) => format!("{} ({})", remedy.text, counted(remedy.cycles as usize, "cycle")),
            None => NO_REMEDY.into(),
        };
        let rows = [
            ("pattern", rule.cases.clone()),
            ("A is", core.describe_places(&rule.first)),
            ("then B is", core.describe_places(&rule.second)),
            ("pairs", pairs),
            ("component", components),
            ("undecided", rule.reason.iter().cloned().collect()),
            ("ends", rule.ends.map(|ends| self.describe_end(ends)).unwrap_or_default()),
            ("remedy", vec![remedy]),
            ("example", rule.listing()),
        ];
        rows.into_iter().filter(|(_, lines)| !lines.is_empty()).collect()
    }

    /// One for each direction.
    pub(super) fn changes<'a>(&'a self, comparison: &'a CoreComparison) -> [ChangeTable; 2] {
        let CoreComparison { other, forward, backward } = comparison;
        // A core may be compared with its own netlist.
        let name = |core: &CoreHazards| match self.own.cpu.name == other.cpu.name {
            true => format!("{} (netlist {:.12})", core.cpu.name, core.cpu.netlist_sha256),
            false => core.cpu.name.clone(),
        };
        [(&self.own, other, forward), (other, &self.own, backward)].map(|(from, to, changes)| {
            let rows = from
                .rules
                .iter()
                .zip(changes)
                .map(|(rule, change)| (rule.heading(), describe_change(rule, change)));
            (format!("The rules for {} on {}", name(from), name(to)), rows.collect())
        })
    }

    pub fn to_text(&self, verbose: bool) -> String {
        let mut lines = Vec::new();
        for core in self.cores() {
            lines.push(core.headline());
            lines.extend(indented([vec![self.setup()], core.summary()].concat()));
            if std::ptr::eq(core, &self.own) {
                lines.push(String::new());
                lines.extend(KEY.map(String::from));
            }
            if !core.rules.is_empty() {
                lines.extend([vec![String::new(), "In short".into()], indented(core.digest())].concat());
            }
            for rule in &core.rules {
                lines.extend([String::new(), rule.heading()]);
                lines.extend(
                    self.rows(core, rule, verbose).into_iter().flat_map(|(label, it)| aligned(label, it)),
                );
            }
            lines.extend([String::new(), "Assumptions".into()]);
            lines.extend(core.assumptions.iter().map(|assumption| format!("  - {assumption}")));
            lines.push(String::new());
        }
        for (title, rules) in self.comparison.iter().flat_map(|comparison| self.changes(comparison)) {
            lines.push(title);
            lines.extend(
                rules.into_iter().flat_map(|(rule, fate)| indented([vec![rule], indented(fate)].concat())),
            );
            lines.push(String::new());
        }
        lines.pop();
        lines.iter().map(|line| printable(line) + "\n").collect()
    }
}

fn describe_change(rule: &HazardRule, change: &RuleChange) -> Vec<String> {
    let (all, mut lines) = (rule.patterns.len(), Vec::new());
    let share = |ids: &[String]| match ids.len() {
        count if count == all => String::new(),
        count => format!(" for {count} of {all} patterns ({})", abridge(ids, LISTED_SIGNALS)),
    };
    let fates =
        [("gone", &change.gone), ("still leaks", &change.remaining), ("not decided", &change.unknown)];
    for (fate, ids) in fates.into_iter().filter(|(_, ids)| !ids.is_empty()) {
        lines.push(format!("{fate}{}", share(ids)));
    }
    if let Some(last) = lines.last_mut().filter(|_| !change.other_rules.is_empty()) {
        *last += &format!("; see its {}", rule_list(&change.other_rules));
    }
    lines
}
