//! Verilog's preprocessor, as far as cell models use it: conditions, includes, and macros without arguments.
//!
//! Any other macro stays in the text, which makes the module around it unreadable and harms no other.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use hashbrown::HashMap;

use crate::base::error::{Result, bail};
use crate::base::input::FileKind;
use crate::yosys::tokens;

/// Of includes and macros together.
const MAX_NESTING: usize = 32;
/// Bounds what a small file can expand to.
const MAX_TOKENS: usize = 1 << 24;

/// Directives whose arguments run to the end of the line, and which do not bear on a cell's function.
const LINE_DIRECTIVES: &str = "`timescale `default_nettype `line `pragma `begin_keywords `unconnected_drive \
    `default_decay_time `default_trireg_strength";
const BARE_DIRECTIVES: &str = "`celldefine `endcelldefine `resetall `end_keywords `nounconnected_drive `protect \
    `endprotect `suppress_faults `nosuppress_faults `enable_portfaults `disable_portfaults `delay_mode_path \
    `delay_mode_distributed `delay_mode_unit `delay_mode_zero `accelerate `noaccelerate";

#[derive(Clone)]
pub(super) struct ModelToken {
    pub text: Rc<str>,
    pub file: Rc<Path>,
    pub line: usize,
}

pub(super) struct Preprocessor {
    include: Vec<PathBuf>,
    /// `None` for a macro with arguments.
    macros: HashMap<String, Option<Rc<str>>>,
    /// How many tokens were looked at.
    work: usize,
}

/// One `ifdef` that is open.
struct Conditional {
    is_active: bool,
    /// Whether no later branch can be active.
    is_done: bool,
}

impl Preprocessor {
    pub fn new(include: &[PathBuf], define: &[String]) -> Self {
        let defined = define.iter().map(String::as_str).chain(["SYNTHESIS"]).map(|define| {
            let (name, value) = define.split_once('=').unwrap_or((define, "1"));
            (name.to_owned(), Some(value.into()))
        });
        Self { include: include.to_vec(), macros: defined.collect(), work: 0 }
    }

    pub fn run(&mut self, path: &Path, text: &str) -> Result<Vec<ModelToken>> {
        let mut output = Vec::new();
        self.work = 0;
        self.expand(text, &path.into(), None, 0, &mut output).map(|()| output)
    }

    /// The tokens of a macro get the line `used_at`.
    fn expand(
        &mut self,
        text: &str,
        file: &Rc<Path>,
        used_at: Option<usize>,
        depth: usize,
        output: &mut Vec<ModelToken>,
    ) -> Result<()> {
        let mut open: Vec<Conditional> = Vec::new();
        let mut rest = tokens(text).peekable();
        while let Some(token) = rest.next() {
            let line = used_at.unwrap_or(token.line);
            self.work += usize::from(depth > 0);
            if depth > MAX_NESTING || self.work > MAX_TOKENS {
                bail!("{}:{line}: macros or includes expand without end", file.display());
            }
            let is_active = open.last().is_none_or(|branch| branch.is_active);
            let is_among = |directives: &str| directives.split_whitespace().any(|known| known == token.text);
            let mut is_defined = || rest.next().is_some_and(|name| self.macros.contains_key(name.text));
            match token.text {
                "`ifdef" | "`ifndef" => {
                    let holds = is_defined() == (token.text == "`ifdef");
                    open.push(Conditional { is_active: is_active && holds, is_done: !is_active || holds });
                }
                "`elsif" | "`else" => {
                    let holds = token.text == "`else" || is_defined();
                    if let Some(branch) = open.last_mut() {
                        *branch = Conditional {
                            is_active: !branch.is_done && holds,
                            is_done: branch.is_done || holds,
                        };
                    }
                }
                "`endif" => drop(open.pop()),
                "`define" => {
                    let Some(name) = rest.next() else { break };
                    let (mut last_line, mut body) = (name.line, String::new());
                    while let Some(part) = rest.next_if(|part| part.line == last_line) {
                        last_line += usize::from(part.text == "\\");
                        body.extend([part.text, " "].into_iter().filter(|_| part.text != "\\"));
                    }
                    if is_active {
                        let has_arguments = text[name.end()..].starts_with('(');
                        self.macros.insert(name.text.to_owned(), (!has_arguments).then(|| body.into()));
                    }
                }
                _ if !is_active => {}
                "`undef" => drop(rest.next().map(|name| self.macros.remove(name.text))),
                "`include" => {
                    let name = rest.next().map_or("", |name| name.text.trim_matches('"'));
                    let folders = file.parent().into_iter().chain(self.include.iter().map(PathBuf::as_path));
                    // What a missing file would define is reported by the cell that needs it.
                    if let Some(path) = folders.map(|folder| folder.join(name)).find(|path| path.is_file()) {
                        self.expand(
                            &FileKind::Design.lossy_text(&path)?,
                            &path.into(),
                            None,
                            depth + 1,
                            output,
                        )?;
                    }
                }
                directive if directive.starts_with('`') && is_among(LINE_DIRECTIVES) => {
                    while rest.next_if(|argument| argument.line == token.line).is_some() {}
                }
                directive if directive.starts_with('`') && is_among(BARE_DIRECTIVES) => {}
                text => match text.strip_prefix('`').and_then(|name| self.macros.get(name)?.clone()) {
                    Some(body) => self.expand(&body, file, Some(line), depth + 1, output)?,
                    None => output.push(ModelToken { text: text.into(), file: file.clone(), line }),
                },
            }
        }
        Ok(())
    }
}
