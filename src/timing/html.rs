//! The timing report as one page that loads nothing else.

use super::report::{TimeClass, TimingReport};
use super::text::{assignments, counts, place};
use crate::base::text::printable;

const WIDTH: f64 = 900.0;
const HEIGHT: f64 = 200.0;
const WIDEST_BAR: f64 = 60.0;
const STYLE: &str = "
:root { color-scheme: light dark }
body { font: 16px/1.5 system-ui, sans-serif; max-width: 60rem; margin: 2rem auto; padding: 0 1rem }
h1 { font-size: 1.3rem; border-left: .4rem solid; padding-left: .7rem; overflow-wrap: anywhere }
h1.leak { border-color: #d1453b } h1.secure { border-color: #2e9e5b } h1.unknown { border-color: #d99a1e }
h2 { font-size: 1.1rem; margin-top: 2rem }
p { margin: .3rem 0; white-space: pre-wrap; overflow-wrap: anywhere }
svg { width: 100%; fill: currentColor; font-size: 13px } rect { fill: #4a7fd1 } line { stroke: gray }
table { border-collapse: collapse; width: 100%; font-size: .9rem }
th, td { text-align: left; vertical-align: top; padding: .2rem .6rem; border-bottom: 1px solid #8884 }
td { font-family: ui-monospace, monospace } td:nth-child(n+3) { overflow-wrap: anywhere }
";

fn escape(text: &str) -> String {
    printable(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

fn paragraphs(lines: &[String]) -> String {
    lines.iter().map(|line| format!("<p>{}</p>\n", escape(line))).collect()
}

/// A bar for each class, at its place on the axis of cycles.
fn histogram(classes: &[TimeClass]) -> String {
    let (lowest, highest) = (classes[0].cycles, classes[classes.len() - 1].cycles);
    let most = classes.iter().map(|class| class.runs).fold(1, u64::max);
    let scale = (WIDTH - WIDEST_BAR) / (highest - lowest).max(1) as f64;
    let nearest = classes.windows(2).map(|pair| pair[1].cycles - pair[0].cycles).min().unwrap_or(1);
    let width = (0.8 * scale * nearest as f64).clamp(1.0, WIDEST_BAR);
    let (mut shapes, mut free_from) = (String::new(), 0.0);
    for class in classes {
        let middle = WIDEST_BAR / 2.0 + scale * (class.cycles - lowest) as f64;
        let height = (HEIGHT * class.runs as f64 / most as f64).max(2.0);
        let (left, top) = (middle - width / 2.0, HEIGHT - height);
        shapes += &format!(
            "<rect x=\"{left:.1}\" y=\"{top:.1}\" width=\"{width:.1}\" height=\"{height:.1}\">\
             <title>{} cycles: {} runs</title></rect>\n",
            counts(std::slice::from_ref(class)),
            class.runs
        );
        if middle >= free_from {
            let (below, cycles) = (HEIGHT + 18.0, class.cycles);
            shapes +=
                &format!("<text x=\"{middle:.1}\" y=\"{below}\" text-anchor=\"middle\">{cycles}</text>\n");
            free_from = middle + 12.0 * (highest.max(10).ilog10() + 1) as f64;
        }
    }
    format!(
        "<svg viewBox=\"0 0 {WIDTH} {}\" role=\"img\" aria-label=\"Runs by cycle count\">\n{shapes}\
         <line x1=\"0\" x2=\"{WIDTH}\" y1=\"{HEIGHT}\" y2=\"{HEIGHT}\"/></svg>\n\
         <p>Runs of the search by cycle count. The tallest bar has {most}.</p>\n",
        HEIGHT + 24.0
    )
}

fn table(classes: &[TimeClass]) -> String {
    let rows = classes.iter().map(|class| {
        let parting =
            class.parts_at.as_ref().map(|it| format!("cycle {}, {}", it.cycle, place(&it.instruction)));
        let cells = [
            counts(std::slice::from_ref(class)),
            class.runs.to_string(),
            assignments(&class.secrets, true),
            parting.unwrap_or_default(),
        ];
        format!("<tr>{}</tr>\n", cells.map(|cell| format!("<td>{}</td>", escape(&cell))).concat())
    });
    format!(
        "<table>\n<tr><th>Cycles</th><th>Runs</th><th>Example</th><th>Parts from the one before</th></tr>\n{}</table>\n",
        rows.collect::<String>()
    )
}

impl TimingReport {
    pub fn to_html(&self) -> String {
        let (headline, has_classes) =
            (escape(&self.headline()), self.proof.is_none() && !self.classes.is_empty());
        let mut body =
            format!("<h1 class=\"{}\">{headline}</h1>\n{}", self.verdict, paragraphs(&self.summary()));
        if has_classes {
            body += &format!("<h2>Histogram</h2>\n{}", histogram(&self.classes));
        }
        for (title, lines) in self.sections().into_iter().filter(|(_, lines)| !lines.is_empty()) {
            body += &format!("<h2>{title}</h2>\n{}", paragraphs(&lines));
        }
        if has_classes {
            body += &format!("<h2>Classes</h2>\n{}", table(&self.classes));
        }
        format!(
            "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
             <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
             <title>{headline}</title>\n<style>{STYLE}</style>\n</head>\n<body>\n{body}</body>\n</html>\n"
        )
    }
}
