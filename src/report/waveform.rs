//! A value change dump: concrete values, stability and leak markers, at one nanosecond a cycle.

use std::io::{self, Write};

use vcd::{IdCode, ReferenceIndex, TimescaleUnit, Value, VarType};

use super::{Report, Verdict};

/// Further causes show only in the marker of all leaks.
const MARKED_CAUSES: usize = 100;

/// A name for a bundle of wires. Several may show the same bundle.
pub(crate) struct WaveName {
    pub name: String,
    pub bundle: usize,
    /// The HDL indices of the highest and the lowest bit.
    pub range: [i64; 2],
}

struct WaveVariable {
    code: IdCode,
    width: usize,
    shown: Vec<bool>,
}

pub(crate) struct Waveform<'a> {
    writer: vcd::Writer<&'a mut dyn Write>,
    /// Each bundle's value and stability, then those of the `aleak` scope.
    variables: Vec<WaveVariable>,
    checked: usize,
    pc: Option<usize>,
    markers: Vec<(usize, &'a [u64])>,
    /// The length of a cycle, and the end of the latest, in the file's unit.
    period: u64,
    end: u64,
}

/// VCD splits at white space, takes `$` for a keyword and brackets for a range, and has no escapes.
fn identifier(name: &str) -> String {
    let safe = |c: char| match c {
        '[' => '(',
        ']' => ')',
        '$' | '\\' => '_',
        _ if c.is_ascii_graphic() => c,
        _ => '_',
    };
    if name.is_empty() { "_".to_owned() } else { name.chars().map(safe).collect() }
}

impl<'a> Waveform<'a> {
    /// Writes the declarations. `widths` has one entry for each bundle.
    pub fn new(
        out: &'a mut dyn Write,
        report: &'a Report,
        widths: &[usize],
        traces: &[WaveName],
        has_halves: bool,
    ) -> io::Result<Self> {
        let mut writer = vcd::Writer::new(out);
        writer.version(concat!("aleak ", env!("CARGO_PKG_VERSION")))?;
        let (period, count, unit) =
            if has_halves { (10, 100, TimescaleUnit::PS) } else { (1, 1, TimescaleUnit::NS) };
        writer.timescale(count, unit)?;
        let mut waveform =
            Self { writer, variables: Vec::new(), checked: 0, pc: None, markers: Vec::new(), period, end: 0 };
        widths.iter().flat_map(|&width| [width; 2]).for_each(|width| _ = waveform.variable(width));
        waveform.declare_markers(report)?;
        waveform.declare_design(traces)?;
        waveform.writer.enddefinitions()?;
        Ok(waveform)
    }

    fn variable(&mut self, width: usize) -> usize {
        let code = self.variables.last().map_or(IdCode::FIRST, |last| last.code.next());
        // A code that starts like a keyword confuses simple readers.
        let code = if code.to_string().starts_with('$') { code.next() } else { code };
        self.variables.push(WaveVariable { code, width, shown: Vec::new() });
        self.variables.len() - 1
    }

    fn declare(&mut self, variable: usize, name: &str, [high, low]: [i64; 2]) -> io::Result<usize> {
        let WaveVariable { code, width, .. } = self.variables[variable];
        let range = i32::try_from(high).ok().zip(i32::try_from(low).ok()).filter(|_| width > 1);
        let range = range.map(|(high, low)| ReferenceIndex::Range(high, low));
        self.writer.var_def(VarType::Wire, width as u32, code, &identifier(name), range)?;
        Ok(variable)
    }

    fn declare_new(&mut self, name: &str, width: usize) -> io::Result<usize> {
        let variable = self.variable(width);
        self.declare(variable, name, [width as i64 - 1, 0])
    }

    fn declare_markers(&mut self, report: &'a Report) -> io::Result<()> {
        self.writer.add_module("aleak")?;
        self.checked = self.declare_new("checked", 1)?;
        self.pc = report.cpu.as_ref().map(|_| self.declare_new("pc", 32)).transpose()?;
        let leaks = report.ranked().into_iter().filter(|finding| finding.verdict == Verdict::Leak);
        let causes =
            leaks.take(MARKED_CAUSES).map(|finding| (format!("leak_{}", finding.id), &finding.cycles));
        let totals =
            [("leak".to_owned(), &report.leaking_cycles), ("unknown".to_owned(), &report.unknown_cycles)];
        for (name, cycles) in totals.into_iter().chain(causes) {
            let variable = self.declare_new(&name, 1)?;
            self.markers.push((variable, cycles));
        }
        self.writer.upscope()
    }

    fn declare_design(&mut self, traces: &[WaveName]) -> io::Result<()> {
        let mut paths: Vec<(Vec<&str>, &str, &WaveName)> = Vec::new();
        for trace in traces {
            let mut scopes: Vec<&str> = std::iter::once("design").chain(trace.name.split('.')).collect();
            let name = scopes.pop().unwrap_or_default();
            paths.push((scopes, name, trace));
        }
        paths.sort_by(|a, b| (&a.0, a.1).cmp(&(&b.0, b.1)));
        let mut open: &[&str] = &[];
        for (scopes, name, trace) in &paths {
            let common = open.iter().zip(scopes).take_while(|(a, b)| a == b).count();
            open[common..].iter().try_for_each(|_| self.writer.upscope())?;
            scopes[common..].iter().try_for_each(|scope| self.writer.add_module(&identifier(scope)))?;
            open = scopes;
            self.declare(2 * trace.bundle, name, trace.range)?;
            self.declare(2 * trace.bundle + 1, &format!("{name}__stable"), trace.range)?;
        }
        open.iter().try_for_each(|_| self.writer.upscope())
    }

    fn show(&mut self, variable: usize, bits: &[bool]) -> io::Result<()> {
        let WaveVariable { code, shown, .. } = &mut self.variables[variable];
        if shown == bits {
            return Ok(());
        }
        bits.clone_into(shown);
        match bits {
            &[bit] => self.writer.change_scalar(*code, bit),
            _ => self.writer.change_vector(*code, bits.iter().rev().map(|&bit| Value::from(bit))),
        }
    }

    pub fn begin_cycle(
        &mut self,
        cycle: u64,
        is_second_half: bool,
        checked: bool,
        pc: Option<u32>,
    ) -> io::Result<()> {
        self.writer.timestamp(cycle * self.period + u64::from(is_second_half) * self.period / 2)?;
        self.end = (cycle + 1) * self.period;
        self.show(self.checked, &[checked])?;
        if let Some((variable, pc)) = self.pc.zip(pc) {
            self.show(variable, &std::array::from_fn::<_, 32, _>(|bit| pc >> bit & 1 == 1))?;
        }
        (0..self.markers.len()).try_for_each(|marker| {
            let (variable, cycles) = self.markers[marker];
            self.show(variable, &[cycles.binary_search(&cycle).is_ok()])
        })
    }

    /// Lowest bit first.
    pub fn bundle(&mut self, bundle: usize, values: &[bool], stable: &[bool]) -> io::Result<()> {
        self.show(2 * bundle, values)?;
        self.show(2 * bundle + 1, stable)
    }

    /// Gives the last cycle its length.
    pub fn finish(mut self) -> io::Result<()> {
        self.writer.timestamp(self.end)
    }
}
