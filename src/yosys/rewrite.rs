//! Respells the few constructs that the reader gets wrong or stops at. Every line stays where it is.

use std::borrow::Cow;
use std::ops::Range;

use hashbrown::HashSet;

use super::supplies::is_supply;
use super::tokens::{VerilogToken, tokens};

pub(super) fn for_reader(text: &str) -> Cow<'_, str> {
    if !["`celldefine", "supply0", "supply1", "tri0", "tri1", "glbl", "inout", "endspecify", "$sdf_annotate"]
        .iter()
        .any(|word| text.contains(word))
    {
        return text.into();
    }
    let tokens: Vec<VerilogToken> = tokens(text).collect();
    let word = |index: usize| tokens.get(index).map_or("", |token| token.text);
    let mut edits: Vec<(Range<usize>, String)> = Vec::new();
    let (mut index, mut inputs) = (0, HashSet::new());
    while let Some(token) = tokens.get(index) {
        let before = word(index.wrapping_sub(1));
        let up_to = |ends: &[&str]| {
            let length = tokens[index..].iter().position(|token| ends.contains(&token.text));
            &tokens[index..length.map_or(tokens.len(), |length| index + length + 1)]
        };
        let mut replace = |replaced: &[VerilogToken], new: String| {
            edits.push((token.start..replaced[replaced.len() - 1].end(), new));
            replaced.len()
        };
        index += match token.text {
            // The reader would take such a module for a black box, but its body is part of the design.
            "`celldefine" => replace(&[*token], String::new()),
            // Xilinx's tools end a netlist with this module, which only their simulation models use.
            "module" if word(index + 1) == "glbl" => replace(up_to(&["endmodule"]), String::new()),
            // Simulators accept much in these blocks that the reader does not.
            "specify" => replace(up_to(&["endspecify"]), String::new()),
            "$sdf_annotate" => replace(up_to(&[";"]), ";".to_owned()),
            // While such a net floats it may now have any value, which includes the one it is pulled to.
            "tri0" | "tri1" => replace(&[*token], "wire".to_owned()),
            "supply0" | "supply1" if ["input", "inout"].contains(&before) => {
                replace(&[*token], "wire".to_owned())
            }
            "supply0" | "supply1" if !["(", ",", "output"].contains(&before) => {
                let declaration = up_to(&[";"]);
                replace(declaration, tied_off(declaration, &inputs))
            }
            "input" | "inout" => {
                let declared = tokens[index + 1..]
                    .iter()
                    .take_while(|token| ![";", "input", "inout", "output"].contains(&token.text));
                let names = declared.filter_map(VerilogToken::name);
                inputs.extend(names.clone());
                // The reader does not flatten a module with an `inout`, and then fails on an escaped instance name.
                if token.text == "inout" && names.into_iter().all(|name| name == "wire" || is_supply(name)) {
                    replace(&[*token], "input".to_owned());
                }
                1
            }
            "endmodule" => {
                inputs.clear();
                1
            }
            _ => 1,
        };
    }
    let (mut result, mut done) = (String::with_capacity(text.len()), 0);
    for (range, new) in edits {
        result.extend([&text[done..range.start], &new]);
        result.extend(text[range.clone()].matches('\n'));
        done = range.end;
    }
    (result + &text[done..]).into()
}

/// The declaration of supply nets as wires with a value. One that is also an input port has its driver outside.
fn tied_off(declaration: &[VerilogToken], inputs: &HashSet<&str>) -> String {
    let value = if declaration[0].text == "supply1" { "-1" } else { "0" };
    let (mut wires, mut assignments) = ("wire".to_owned(), String::new());
    for (index, token) in declaration.iter().enumerate().skip(1) {
        wires.extend([" ", token.text]);
        let ends_item = declaration.get(index + 1).is_some_and(|next| [",", ";"].contains(&next.text));
        if ends_item && token.name().is_some_and(|name| !inputs.contains(name)) {
            assignments += &format!(" assign {} = {value};", token.text);
        }
    }
    wires + &assignments
}
