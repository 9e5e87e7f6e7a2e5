//! C++ and Rust names as the source spells them, and which of them a name in a policy means.

use std::fmt;

use cpp_demangle::DemangleOptions;

/// A short mangled name can stand for a huge one.
const LONGEST_NAME: usize = 4096;
const ANONYMOUS: &str = "(anonymous namespace)::";

/// What GCC and Clang put after the name of a function that they copy or rename.
const CLONE_SUFFIXES: [&str; 7] =
    ["constprop", "isra", "part", "lto_priv", "llvm", "specialized", "localalias"];

/// `name` without the suffixes of a clone, such as `.constprop.0`, or of a function's static variable.
pub(super) fn without_clone_suffix(mut name: &str) -> &str {
    while let Some((rest, part)) = name.rsplit_once('.')
        && (CLONE_SUFFIXES.contains(&part) || part.bytes().all(|byte| byte.is_ascii_digit()))
    {
        name = rest;
    }
    name
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct SourceName {
    /// Such as `aes::Cipher<4>::round`.
    pub path: String,
    /// The same with its parameters, which tell overloads apart. `None` where they are not known.
    pub signature: Option<String>,
}

/// How well a written name fits. The better one is the less.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum NameFit {
    Whole,
    /// It leaves out outer namespaces, modules or types.
    Tail,
}

/// One step of a path. Its parts hold no white space, and those that were not written are empty.
#[derive(Debug, PartialEq)]
struct PathStep {
    identifier: String,
    arguments: String,
    parameters: String,
}

struct BoundedText(String);

impl fmt::Write for BoundedText {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        (self.0.len() + text.len() <= LONGEST_NAME).then(|| self.0.push_str(text)).ok_or(fmt::Error)
    }
}

/// Splits at each `separator` that lies outside all brackets.
fn split_outside_brackets<'t>(text: &'t str, separator: &str) -> Vec<&'t str> {
    let (mut parts, mut start, mut depth) = (Vec::new(), 0, 0u32);
    for (at, letter) in text.char_indices() {
        match letter {
            '<' | '(' | '{' => depth += 1,
            '>' | ')' | '}' => depth = depth.saturating_sub(1),
            _ if depth == 0 && at >= start && text[at..].starts_with(separator) => {
                parts.push(&text[start..at]);
                start = at + separator.len();
            }
            _ => {}
        }
    }
    parts.push(&text[start..]);
    parts
}

/// The type in Rust's `<Type as Trait>`, `<impl Trait for Type>` and `<Type>`.
fn implementing_type(step: &str) -> Option<&str> {
    let inner = step.strip_prefix('<')?.strip_suffix('>')?;
    let inner = split_outside_brackets(inner, " as ")[0];
    split_outside_brackets(inner.trim_start_matches("impl "), " for ").pop()
}

fn steps(name: &str) -> Vec<PathStep> {
    let squeezed = |text: &str| text.split_whitespace().collect::<String>();
    // Rust writes the arguments of a function as `f::<u32>`.
    let (impl_marker, turbofish) = ("::<impl ", "::<");
    let name = name.replace(impl_marker, ":: <impl ").replace(turbofish, "<");
    let parts = split_outside_brackets(&name, "::").into_iter().map(str::trim);
    let parts = parts.flat_map(|part| match implementing_type(part) {
        Some(path) => split_outside_brackets(path, "::"),
        None => vec![part],
    });
    let step = |part: &str| {
        let (head, parameters) = part.split_at(part.find('(').unwrap_or(part.len()));
        let (head, arguments) = head.split_at(head.find('<').unwrap_or(head.len()));
        let identifier = head.split("[abi:").next().unwrap_or(head);
        let parameters = squeezed(parameters).replace("(void)", "()");
        PathStep { identifier: squeezed(identifier), arguments: squeezed(arguments), parameters }
    };
    parts.map(step).collect()
}

/// The name of the function or variable itself, without its scopes, arguments and parameters.
pub(super) fn identifier(name: &str) -> String {
    steps(name).pop().map(|step| step.identifier).unwrap_or_default()
}

impl SourceName {
    /// `None` for a name that is not mangled.
    pub(super) fn demangle(symbol: &str) -> Option<Self> {
        let symbol = Some(without_clone_suffix(symbol)).filter(|symbol| symbol.len() <= LONGEST_NAME)?;
        // Rust's older names are valid C++ too, but end in a hash.
        if let Ok(name) = rustc_demangle::try_demangle(symbol)
            && (symbol.starts_with("_R") || format!("{name:#}") != name.to_string())
        {
            let path = format!("{name:#}");
            return (path.len() <= LONGEST_NAME).then(|| Self { signature: Some(path.clone()), path });
        }
        let parsed = cpp_demangle::Symbol::new(symbol).ok().filter(|_| symbol.starts_with("_Z"))?;
        let text = |options: DemangleOptions| {
            let mut text = BoundedText(String::new());
            parsed.structured_demangle(&mut text, &options.no_return_type()).ok()?;
            Some(text.0.replace(ANONYMOUS, ""))
        };
        let options = DemangleOptions::new().hide_expression_literal_types();
        Some(Self { path: text(options.no_params())?, signature: Some(text(options)?) })
    }

    /// With the parameters, where they are known.
    pub fn in_full(&self) -> &str {
        self.signature.as_ref().unwrap_or(&self.path)
    }

    /// `written` may leave out parameters, template arguments and outer scopes. A leading `::` asks for the whole path.
    pub(super) fn fit(&self, written: &str) -> Option<NameFit> {
        let (own, mut wanted) = (steps(self.in_full()), steps(written));
        let is_rooted = wanted.len() > 1 && wanted[0].identifier.is_empty();
        if is_rooted {
            wanted.remove(0);
        }
        // The debug information spells template arguments in another way, and gives no parameters.
        let agrees = |wanted: &str, own: &str| wanted.is_empty() || wanted == own || self.signature.is_none();
        let skipped = own.len().checked_sub(wanted.len()).filter(|&skipped| skipped == 0 || !is_rooted)?;
        let is_same = |(at, (wanted, own)): (usize, (&PathStep, &PathStep))| {
            (wanted.identifier == own.identifier || wanted.identifier == "crate" && skipped + at == 0)
                && agrees(&wanted.arguments, &own.arguments)
                && agrees(&wanted.parameters, &own.parameters)
        };
        let fits = wanted.iter().zip(&own[skipped..]).enumerate().all(is_same);
        fits.then_some(if skipped == 0 { NameFit::Whole } else { NameFit::Tail })
    }

    /// Equal for the overloads of one function, and for the instances of one template.
    pub(super) fn family(&self) -> Vec<String> {
        steps(self.in_full()).into_iter().map(|step| step.identifier).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_fit_as_the_source_spells_them() {
        let method =
            "_ZN55_$LT$fw..aes..Masked$LT$T$GT$$u20$as$u20$fw..Cipher$GT$7encrypt17h0123456789abcdefE";
        let cases: [(&str, &str, &[&str], &[&str]); 7] = [
            (
                "_Z7refreshj.isra.0",
                "refresh",
                &["::refresh", "refresh( unsigned int )"],
                &["refresh(int)", "fresh"],
            ),
            (
                "_ZN3aes3BoxILj4EE3runEv",
                "aes::Box<4>::run",
                &["run(void)", "Box::run"],
                &["Box<5>::run", "::run"],
            ),
            ("_ZN12_GLOBAL__N_13keyE", "key", &["::key"], &["aes::key"]),
            ("_ZZ3mixiE5table", "mix(int)::table", &["table", "mix::table"], &["mix"]),
            (
                "_ZN2fw3aes3KEY17h0123456789abcdefE.llvm.77",
                "fw::aes::KEY",
                &["crate::aes::KEY"],
                &["crate::KEY"],
            ),
            ("_RINvCs1234_2fw3mixmEB2_", "fw::mix::<u32>", &["mix", "mix::<u32>"], &["mix::<u8>"]),
            (
                method,
                "<fw::aes::Masked<T> as fw::Cipher>::encrypt",
                &["Masked::encrypt"],
                &["Plain::encrypt"],
            ),
        ];
        for (symbol, path, fitting, others) in cases {
            let name = SourceName::demangle(symbol).expect(symbol);
            assert_eq!((&*name.path, name.fit(path)), (path, Some(NameFit::Whole)));
            assert!(fitting.iter().all(|written| name.fit(written).is_some()), "{name:?}");
            assert!(others.iter().all(|written| name.fit(written).is_none()), "{name:?}");
        }
        assert_eq!(["main", "i", "_Zx", "_start", ""].map(SourceName::demangle), [const { None }; 5]);
    }
}
