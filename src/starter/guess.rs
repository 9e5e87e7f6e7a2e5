//! What the names of ports and variables suggest.

use std::collections::{HashMap, HashSet};

/// Places whose names differ only in a share's number.
pub(super) struct ShareGuess {
    pub name: String,
    pub places: Vec<String>,
    /// Of each place.
    pub size: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Guess {
    Secret,
    Mask,
    Public,
    Output,
    Reset,
    LowReset,
    Start,
    Enable,
    Nothing,
}

/// The first row with a word of the name decides, so `key_mask` is no mask and `rst_n` is active low.
const MEANINGS: [(Guess, &[&str]); 8] = [
    (Guess::LowReset, &["rstn", "resetn", "nrst", "nreset", "aresetn"]),
    (Guess::Reset, &["rst", "reset", "areset"]),
    (Guess::Start, &["start", "load", "go"]),
    (Guess::Enable, &["en", "enable", "valid", "ready"]),
    (Guess::Secret, &["key", "keys", "secret", "share", "shares"]),
    (Guess::Mask, &["r", "z", "m", "rnd", "rand", "random", "randomness", "fresh", "mask", "masks"]),
    (Guess::Public, &["plain", "plaintext", "pt", "nonce", "iv", "public", "message"]),
    (Guess::Output, &["c", "out", "output", "result", "cipher", "ciphertext", "ct", "product"]),
];

/// `rdi` is the random port of NIST's interface for lightweight ciphers.
const GENERATORS: &[&str] = &["rng", "prng", "trng", "hwrng", "csrng", "drbg", "entropy", "lfsr", "rdi"];

/// In lower case. A word ends at all but a letter, and where a capital follows a small letter.
fn words(name: &str) -> Vec<String> {
    let words = name.split(|c: char| !c.is_ascii_alphabetic()).map(str::as_bytes);
    let words = words.flat_map(|word| word.chunk_by(|a, b| a.is_ascii_uppercase() || b.is_ascii_lowercase()));
    words.map(|word| String::from_utf8_lossy(word).to_lowercase()).collect()
}

/// Whether a variable of firmware stands for a generator's data register, which gives new bits at each read. Where no
/// debug information tells whether it is `volatile`, its name must say so.
pub(super) fn is_generator(name: &str, bytes: usize, is_volatile: Option<bool>) -> bool {
    let words = words(name);
    let has = |known: &[&str]| words.iter().any(|word| known.contains(&word.as_str()));
    let is_named =
        has(GENERATORS) || is_volatile.is_some() && has(&["rand", "random", "rnd", "randomness", "fresh"]);
    bytes <= 8
        && is_named
        && is_volatile != Some(false)
        && !has(&["seed", "state", "status", "ctrl", "control", "sr", "cr"])
}

pub(super) fn meaning(name: &str) -> Guess {
    let words = words(name);
    let has = |known: &[&str]| words.iter().any(|word| known.contains(&word.as_str()));
    match MEANINGS.iter().find(|(_, known)| has(known)) {
        Some((Guess::Reset, _)) if has(&["n", "ni", "b"]) => Guess::LowReset,
        Some((Guess::Public | Guess::Output, _)) | None if has(GENERATORS) => Guess::Mask,
        Some((guess, _)) => *guess,
        None => Guess::Nothing,
    }
}

pub(super) fn is_masked_function(name: &str) -> bool {
    ["crypt", "masked", "secure"].iter().any(|part| name.to_lowercase().contains(part))
}

/// Splits `key_s1_i` into `key_i` and 1.
fn without_share_number(name: &str) -> Option<(String, u32)> {
    let end = name.rfind(|c: char| c.is_ascii_digit())? + 1;
    let stem = name[..end].trim_end_matches(|c: char| c.is_ascii_digit());
    let number = name[stem.len()..end].parse().ok()?;
    let stem = ["_share", "_sh", "_s"].iter().find_map(|tag| stem.strip_suffix(tag)).unwrap_or(stem);
    // `a[1]` is one bit of a port, not a share.
    (!stem.is_empty() && !name.ends_with(']'))
        .then(|| (stem.trim_end_matches('_').to_owned() + &name[end..], number))
}

/// Groups names of equal size, in the order of their first members. The groups' names are distinct.
pub(super) fn groups(names: Vec<(String, usize)>) -> Vec<ShareGuess> {
    /// A stem, the size of each member, and the members with their numbers.
    type Family = (String, usize, Vec<(u32, String)>);
    let mut members: Vec<Family> = Vec::new();
    let mut by_stem = HashMap::new();
    let mut taken = HashSet::new();
    for (name, size) in names.into_iter().filter(|(name, _)| taken.insert(name.clone())) {
        let (stem, number) =
            without_share_number(&name).map_or((name.clone(), None), |(stem, n)| (stem, Some(n)));
        let index = *by_stem.entry((stem.clone(), size, number.is_some())).or_insert(members.len());
        if index == members.len() {
            members.push((stem, size, Vec::new()));
        }
        members[index].2.push((number.unwrap_or(0), name));
    }
    let group = |(stem, size, mut numbered): Family| {
        numbered.sort();
        let places: Vec<String> = numbered.into_iter().map(|(_, name)| name).collect();
        let name = if places.len() > 1 && taken.insert(stem.clone()) { stem } else { places[0].clone() };
        ShareGuess { name, places, size }
    };
    members.into_iter().map(group).collect()
}
