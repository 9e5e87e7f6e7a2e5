//! Signal names as a person wants to read them.

use std::collections::BTreeSet;

/// Splits `word[3]` or `word[7:0]`.
fn split_index(name: &str) -> Option<(&str, &str)> {
    name.strip_suffix(']')?.rsplit_once('[')
}

pub(crate) fn without_bit(name: &str) -> &str {
    split_index(name).map_or(name, |(word, _)| word)
}

/// Joins the bits of each word into ranges, such as `bus[31,7:0]`. Each word comes with its first bit's name.
pub(super) fn by_word<'n>(names: impl IntoIterator<Item = &'n String>) -> Vec<(String, &'n String)> {
    let mut words: Vec<(&str, &String, BTreeSet<i64>)> = Vec::new();
    let names: Vec<&String> = names.into_iter().collect();
    for &name in &names {
        let bit = split_index(name).and_then(|(word, bit)| Some((word, bit.parse::<i64>().ok()?)));
        // A word that is named as a whole stands for its bits.
        let bit = bit.filter(|(word, _)| names.iter().all(|other| other != word));
        let whole = names.iter().find(|other| other.as_str() == without_bit(name)).unwrap_or(&name);
        let word = bit.map_or(whole.as_str(), |(word, _)| word);
        let at = words.iter().position(|(known, ..)| *known == word).unwrap_or(words.len());
        if at == words.len() {
            words.push((word, name, BTreeSet::new()));
        }
        words[at].2.extend(bit.map(|(_, bit)| bit));
    }
    let text = |word: &str, bits: BTreeSet<i64>| {
        let bits: Vec<i64> = bits.into_iter().rev().collect();
        let range = |run: &[i64]| match run {
            [high, .., low] => format!("{high}:{low}"),
            _ => run[0].to_string(),
        };
        let ranges: Vec<String> = bits.chunk_by(|high, low| high - 1 == *low).map(range).collect();
        if ranges.is_empty() { word.to_owned() } else { format!("{word}[{}]", ranges.join(",")) }
    };
    words.into_iter().map(|(word, first, bits)| (text(word, bits), first)).collect()
}

/// The named signal in a description such as `$mul before core.alu.result[3]`.
pub(crate) fn named_part(name: &str) -> &str {
    [" before ", "-bit word with "].iter().fold(name, |name, joint| name.rsplit(joint).next().unwrap_or(name))
}

/// The instances and blocks around a signal, outermost first. A name that a tool made up may hold a file's name.
fn scopes(signal: &str) -> impl DoubleEndedIterator<Item = &str> {
    let designed = signal.split('$').next().unwrap_or(signal);
    designed.rsplit_once('.').into_iter().flat_map(|(scopes, _)| scopes.split('.'))
}

/// The instance that a signal lies in, or its word if it lies at the top.
pub(crate) fn unit(name: &str) -> &str {
    let word = without_bit(named_part(name));
    let is_generated = |scope: &str| {
        scope.ends_with(']') || ["g_", "gen_", "genblk"].iter().any(|start| scope.starts_with(start))
    };
    let instance = scopes(word).rfind(|scope| !is_generated(scope));
    instance.or_else(|| scopes(word).next().map(without_bit)).unwrap_or(word)
}

/// Leaves out all but the innermost scope.
pub(super) fn short(name: &str) -> String {
    let signal = named_part(name);
    let outer: usize = scopes(signal).rev().skip(1).map(|scope| scope.len() + 1).sum();
    format!("{}{}", &name[..name.len() - signal.len()], &signal[outer..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bits_join_into_ranges() {
        let names = ["a[1]", "b", "a[0]", "a[7]", "c[2]", "c", "d[3:0]", "a[2]"].map(String::from);
        let words: Vec<String> = by_word(&names).into_iter().map(|(word, _)| word).collect();
        assert_eq!(words, ["a[7,2:0]", "b", "c", "d[3:0]"]);
    }

    #[test]
    fn a_unit_is_the_innermost_instance() {
        assert_eq!(unit("$mul before core.ex.multiplier.product[3]"), "multiplier");
        assert_eq!(unit("core.file.g_flops[3].q[0]"), "file");
        assert_eq!(short("f$func$a.v:3$1.x"), "f$func$a.v:3$1.x");
        assert_eq!(unit("bus[3]"), "bus");
        assert_eq!(short("$mul before core.ex.multiplier.product[3]"), "$mul before multiplier.product[3]");
    }
}
