//! Cuts an observation down to small independent parts, and decides each exactly.
//!
//! Substitution and elimination shrink the cone. Rows that share no mask are independent, so their joint distribution
//! is the same under all secrets exactly if each group's is. A group is then counted, which is exponential in its
//! variables, or averaged over the masks in a decision diagram, whose size cannot be known beforehand. The two take
//! turns with growing budgets.

use super::memo::remembered;
use super::substitute::{PlainParts, StandIns, substitute};
use super::witness::{Candidate, Parity, Scenario};
use super::{Combination, Goal, Rows, count};
use crate::expr::{Atom, Bdd, Diagram, PUBLIC_VALUES, Role, Rule, Store, Sum, Variable};

const CONE_ATOMS: usize = 6000;
const SUBSTITUTION_PASSES: usize = 6;
/// What a question counts as in the work of a whole run.
const NOMINAL_SMALL_STEPS: u64 = 50_000;
const NOMINAL_STEPS: u64 = 2_000_000;
const STANDARD_STEPS: u64 = 400_000;
const NO_SECRETS: &str =
    "it leaks for some values deep in the run, and no secrets were found that give those";
pub(super) const SMALL_CONE_ATOMS: usize = 1500;

/// A method, with the steps that it may take.
enum Stage {
    Count(u64),
    Diagram(u64),
}

/// The cost of counting is known beforehand, and diagrams are quick where they work at all.
const STAGES: [Stage; 4] =
    [Stage::Count(1 << 22), Stage::Diagram(60_000), Stage::Count(1 << 32), Stage::Diagram(3_000_000)];

/// How far the exact methods go.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum CountingEffort {
    /// For a fraction of a second, once the verdict of the run is settled.
    Brief,
    Full,
}

const BRIEF_STAGES: [Stage; 3] = [Stage::Count(1 << 22), Stage::Diagram(150_000), Stage::Count(1 << 27)];

/// Enough for a byte that is looked up under one mask and comes out under another.
const TABLE_STAGES: [Stage; 2] = [Stage::Count(1 << 26), Stage::Diagram(60_000)];

pub(super) enum Dependence {
    Allowed,
    /// One candidate for each secret variable that the goal cannot do without.
    Forbidden(Vec<Candidate>),
    TooLarge(String),
}

/// The rows take these values with another probability once `variable` is flipped, and perhaps other secrets.
pub(super) struct Sensitivity {
    pub variable: Variable,
    pub points: [Vec<(Variable, bool)>; 2],
    pub values: Vec<bool>,
}

impl Sensitivity {
    pub fn candidate(self, rows: &Rows) -> Candidate {
        Candidate { scenarios: self.points.map(Scenario::with), event: event(rows, self.values) }
    }
}

fn event(rows: &Rows, values: impl IntoIterator<Item = bool>) -> Vec<Parity> {
    rows.0.iter().zip(values).map(|(row, value)| Parity { members: row.members().collect(), value }).collect()
}

/// What is left of a question once masks are changed and eliminated.
enum Remainder {
    Proved,
    TooLarge,
    Parts(Box<Store>, Vec<Rows>, StandIns),
}

fn simplify(store: &Store, rows: &Rows, goal: Goal, unmasked: PlainParts, limit: usize) -> Remainder {
    let Some((mut store, mut rows, stand_ins)) = substitute(store, rows, unmasked, limit) else {
        return Remainder::TooLarge;
    };
    let mut size = usize::MAX;
    for _ in 0..SUBSTITUTION_PASSES {
        if rows.eliminate(&store, goal) {
            return Remainder::Proved;
        }
        let previous = std::mem::replace(&mut size, store.cone(&rows.atoms()).len());
        let Some(smaller) = substitute(&store, &rows, PlainParts::Keep, limit).filter(|_| size < previous)
        else {
            break;
        };
        (store, rows, _) = smaller;
    }
    if rows.clone().prove_by_opening(&store, goal) {
        return Remainder::Proved;
    }
    let mut parts = independent_parts(&store, rows);
    parts.retain(|part| !part.meet(&store, Goal::NoSecret));
    Remainder::Parts(Box::new(store), parts, stand_ins)
}

/// With a small budget, for a question that may well fail. `true` is a proof that the rows show no secret.
pub(super) fn proves_cheaply(store: &Store, rows: &Rows, horizon: u32) -> bool {
    store.spend(NOMINAL_SMALL_STEPS);
    match simplify(store, rows, Goal::NoSecret, PlainParts::Abstract(horizon), SMALL_CONE_ATOMS) {
        Remainder::Proved => true,
        Remainder::TooLarge => false,
        Remainder::Parts(copy, parts, _) => parts.iter().all(|part| {
            let (stages, mut is_new) =
                (if copy.has_tables() { &TABLE_STAGES[..] } else { &STAGES[..2] }, false);
            let has_no_secret = || {
                is_new = true;
                Some(sensitivities(&copy, part, Goal::NoSecret, stages, 1)?.is_empty())
            };
            let is_proved = remembered(&copy, part, has_no_secret) == Some(true);
            store.count(Rule::RememberedWithTables, usize::from(is_proved && !is_new && copy.has_tables()));
            is_proved
        }),
    }
}

pub(super) fn decide(
    store: &Store,
    rows: &Rows,
    goal: Goal,
    unmasked: PlainParts,
    counting: CountingEffort,
    effort: u64,
) -> Dependence {
    let (stages, nominal) = match counting {
        CountingEffort::Brief => (&BRIEF_STAGES[..], 2 * NOMINAL_SMALL_STEPS),
        CountingEffort::Full => (&STAGES[..], NOMINAL_STEPS),
    };
    store.spend(nominal);
    let limit = CONE_ATOMS.saturating_mul(effort as usize);
    match simplify(store, rows, goal, unmasked, limit) {
        Remainder::Proved => Dependence::Allowed,
        Remainder::TooLarge => Dependence::TooLarge(format!("the expressions have more than {limit} terms")),
        Remainder::Parts(copy, parts, _) if unmasked == PlainParts::Keep => {
            decide_parts(&copy, parts, goal, stages, effort)
        }
        Remainder::Parts(copy, parts, stand_ins) => {
            let values = |variable| stand_ins.get(&variable).map(|sum| store.standard_values_of(sum));
            let mut dependence = Dependence::Allowed;
            for part in parts {
                let steps = STANDARD_STEPS.saturating_mul(effort);
                match decide_parts(&copy, vec![part.clone()], goal, stages, effort) {
                    Dependence::Allowed => {}
                    Dependence::Forbidden(_) => match among_standard_values(&copy, &part, values, steps) {
                        Some(candidate) => return Dependence::Forbidden(vec![candidate]),
                        None => dependence = Dependence::TooLarge(NO_SECRETS.into()),
                    },
                    too_large => return too_large,
                }
            }
            dependence
        }
    }
}

/// Counting took the plain values for free variables. Only under the standard values of the labels is it known
/// what they really are, so this looks for two of those that give different distributions.
fn among_standard_values(
    store: &Store,
    rows: &Rows,
    values: impl Fn(Variable) -> Option<[u64; PUBLIC_VALUES]>,
    steps: u64,
) -> Option<Candidate> {
    let (mut bdd, probability, levels) = distribution(store, rows, steps)?;
    let values: Vec<_> = bdd.levels.iter().map(|atom| values(store.as_variable((*atom)?)?)).collect();
    (0..PUBLIC_VALUES).find_map(|public| {
        let mut under = |secret: u8| {
            let fixed = values.iter().map(|values| values.map(|values| values[public] >> secret & 1 == 1));
            bdd.restrict(probability, &fixed.collect::<Vec<_>>())
        };
        let first = under(0)?;
        let (secret, other) =
            (1..64).find_map(|secret| Some((secret, under(secret).filter(|&other| other != first)?)))?;
        let point = bdd.separating_point(first, other);
        let scenarios = [0, secret].map(|secret| Scenario::standard(public as u8, secret));
        Some(Candidate { scenarios, event: event(rows, levels.iter().map(|&level| point[level])) })
    })
}

fn decide_parts(store: &Store, parts: Vec<Rows>, goal: Goal, stages: &[Stage], effort: u64) -> Dependence {
    let (mut needed, mut candidates, mut too_large) = (Vec::new(), Vec::new(), None);
    for part in parts {
        let Some(sensitivities) = sensitivities(store, &part, goal, stages, effort) else {
            let variables =
                store.cone(&part.atoms()).atoms().filter_map(|atom| store.as_variable(atom)).count();
            too_large = Some(format!(
                "{} bits that depend on {variables} variables are too many to count",
                part.0.len()
            ));
            continue;
        };
        for sensitivity in sensitivities {
            if !needed.contains(&sensitivity.variable) {
                needed.push(sensitivity.variable);
                candidates.push(sensitivity.candidate(&part));
            }
            if !matches!(goal, Goal::AtMost(accepts) if accepts(&needed)) {
                return Dependence::Forbidden(candidates);
            }
        }
    }
    too_large.map_or(Dependence::Allowed, Dependence::TooLarge)
}

/// Groups of rows that share no mask, smallest first. Their joint distribution is the product of theirs.
fn independent_parts(store: &Store, rows: Rows) -> Vec<Rows> {
    let (reduced, given) = (linked_rows(store, rows.clone().reduced(store)), linked_rows(store, rows));
    if reduced.len() > given.len() { reduced } else { given }
}

fn linked_rows(store: &Store, rows: Rows) -> Vec<Rows> {
    let mut parts: Vec<(Sum, Vec<Combination>)> = Vec::new();
    for row in rows.0 {
        let mut masks = store.cone(&row.sum).sift(&store.masks);
        let linked: Vec<_> =
            parts.extract_if(.., |(other, _)| other.newest_common(&masks).is_some()).collect();
        let mut members = Vec::new();
        for (other_masks, others) in linked {
            masks = masks.or(&other_masks);
            members.extend(others);
        }
        members.push(row);
        parts.push((masks, members));
    }
    parts.sort_by_key(|(masks, _)| masks.len());
    parts.into_iter().map(|(_, rows)| Rows(rows)).collect()
}

fn sensitivities(
    store: &Store,
    rows: &Rows,
    goal: Goal,
    stages: &[Stage],
    effort: u64,
) -> Option<Vec<Sensitivity>> {
    // Counting stops at the first difference, so it cannot list all the secrets that matter.
    let counted = |steps| {
        let found = count::difference(store, rows, steps)?;
        (found.is_none() || matches!(goal, Goal::NoSecret)).then(|| Vec::from_iter(found))
    };
    stages.iter().find_map(|stage| match *stage {
        Stage::Count(steps) => counted(steps.saturating_mul(effort)),
        Stage::Diagram(steps) => by_diagram(store, rows, steps.saturating_mul(effort)),
    })
}

/// The probability of each value of the rows, as a function of the publics and the secrets, and each row's level.
fn distribution(store: &Store, rows: &Rows, steps: u64) -> Option<(Bdd, Diagram, Vec<usize>)> {
    // The first row orders the variables. The one with the most terms tells best which belong together.
    let mut order: Vec<usize> = (0..rows.0.len()).collect();
    let widest = (0..order.len()).rev().max_by_key(|&row| store.cone(&rows.0[row].sum).len());
    order[..=widest?].rotate_right(1);
    let sums: Vec<&Sum> = order.iter().map(|&row| &rows.0[row].sum).collect();
    let (mut bdd, functions) = Bdd::of(store, &sums, steps)?;
    let mut levels = vec![0; order.len()];
    order.iter().zip(&bdd.sum_levels).for_each(|(&row, &level)| levels[row] = level as usize);
    let mut functions: Vec<(u32, Diagram)> = bdd.sum_levels.iter().copied().zip(functions).collect();
    functions.sort_unstable();
    let mut relation = Diagram::TRUE;
    for (level, function) in functions.into_iter().rev() {
        let value = bdd.variable(level);
        let differs = bdd.xor(function, value)?;
        let agrees = bdd.xor(differs, Diagram::TRUE)?;
        relation = bdd.and(relation, agrees)?;
    }
    let is_mask = |atom: &Option<Atom>| atom.is_some_and(|atom| store.has_mask(store.sum(store.alone(atom))));
    let masks: Vec<bool> = bdd.levels.iter().map(is_mask).collect();
    let probability = bdd.average(relation, &masks)?;
    Some((bdd, probability, levels))
}

pub(super) fn by_diagram(store: &Store, rows: &Rows, steps: u64) -> Option<Vec<Sensitivity>> {
    let (bdd, probability, levels) = distribution(store, rows, steps)?;
    let variables: Vec<Option<Variable>> =
        bdd.levels.iter().map(|atom| store.as_variable((*atom)?)).collect();
    let has_role = |level: usize, role| variables[level].is_some_and(|variable| variable.role == role);
    let points = bdd.sensitive_points(probability, |level| has_role(level, Role::Secret));
    let sensitivity = |(flipped, point): (usize, Vec<bool>)| {
        let assignment = |flip: bool| {
            let levels = (0..variables.len()).filter(|&level| !has_role(level, Role::Mask));
            levels
                .filter_map(|level| Some((variables[level]?, point[level] ^ (flip && level == flipped))))
                .collect()
        };
        let values = levels.iter().map(|&level| point[level]).collect();
        Some(Sensitivity { variable: variables[flipped]?, points: [false, true].map(assignment), values })
    };
    points.into_iter().map(sensitivity).collect()
}
