//! What has to be known of Verilog before the reader runs, found by its tokens.

use std::collections::{BTreeMap, BTreeSet};

use super::supplies::is_supply;
use super::tokens::{VerilogToken, is_name_letter, tokens};

/// The modules that have the attribute `top`.
pub(super) fn marked_tops(text: &str) -> Vec<String> {
    let (mut marked, mut rest) = (Vec::new(), tokens(text).map(|token| token.text).peekable());
    let mut is_marked = false;
    while let Some(word) = rest.next() {
        if word == "(" && rest.next_if_eq(&"*").is_some() {
            let attributes: String = rest.by_ref().take_while(|&word| word != ")").collect();
            is_marked |= attributes
                .trim_end_matches('*')
                .split(',')
                .any(|attribute| ["top", "top=1"].contains(&attribute));
        } else if std::mem::take(&mut is_marked) && word == "module" {
            marked.extend(rest.next().map(|name| name.trim_start_matches('\\').to_owned()));
        }
    }
    marked
}

/// The names that could be Yosys's own cell types, as `write_verilog -noexpr` spells them.
pub(super) fn yosys_cells(text: &str) -> impl Iterator<Item = &str> {
    let names = text.match_indices("\\$").filter_map(|(at, _)| text[at + 1..].split_whitespace().next());
    names.filter(|name| {
        name[1..].starts_with(|first: char| first == '_' || first.is_ascii_lowercase())
            && name[1..].chars().all(|letter| letter != '$' && is_name_letter(letter))
    })
}

/// The supply pins that instances connect by name.
pub(super) fn supply_pins(text: &str) -> impl Iterator<Item = &str> {
    let names =
        text.split('.').skip(1).filter_map(|rest| rest.split(|letter| !is_name_letter(letter)).next());
    names.filter(|name| is_supply(name))
}

/// The modules whose instances all connect nothing but supplies, such as taps and fillers, each with those pins.
pub(super) fn pinless_cells(texts: &[String]) -> BTreeMap<&str, BTreeSet<&str>> {
    let (mut pinless, mut others) = (BTreeMap::<_, BTreeSet<_>>::new(), hashbrown::HashSet::new());
    for text in texts {
        let tokens: Vec<VerilogToken> = tokens(text).collect();
        for (index, token) in tokens.iter().enumerate() {
            let Some(name) = token.name() else { continue };
            match supplies_only(&tokens[index + 1..]) {
                Some(pins) => pinless.entry(name).or_default().extend(pins),
                // An instance may have the name of its cell.
                None if tokens.get(index + 1).is_some_and(|next| next.text == "(") => {}
                None => drop(others.insert(name)),
            }
        }
    }
    pinless.retain(|name, _| !others.contains(name));
    pinless
}

/// The pins of `instance (.VDD(net), ...);`, if they are all supplies.
fn supplies_only<'a>(tokens: &[VerilogToken<'a>]) -> Option<Vec<&'a str>> {
    let [instance, open, rest @ ..] = tokens else { return None };
    instance.name().filter(|_| open.text == "(")?;
    let (mut pins, mut rest) = (Vec::new(), rest);
    loop {
        match rest {
            [close, end, ..] if [close.text, end.text] == [")", ";"] => return Some(pins),
            [comma, after @ ..] if comma.text == "," => rest = after,
            [dot, pin, after @ ..] if dot.text == "." && is_supply(pin.text) => {
                pins.push(pin.text);
                rest = &after[after.iter().take(8).position(|token| token.text == ")")? + 1..];
            }
            _ => return None,
        }
    }
}
