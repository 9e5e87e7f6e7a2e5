//! The files that a report can be written as.
//!
//! A format is a function from a [`Report`] to text, and a row of [`FORMATS`]. The row gives `aleak verify` and
//! `aleak merge` their option, with its help, its checks and its way of writing.

pub(crate) mod html;
pub(crate) mod junit;
mod sarif;

use std::path::PathBuf;

use super::Report;
use crate::base::error::Result;
use html::SourceView;

pub(crate) struct ReportFormat {
    /// The name of its option, which takes the file.
    pub option: &'static str,
    pub help: &'static str,
    /// Whether it needs [`Attachments::code`], which takes reading the ELF and the sources.
    pub shows_code: bool,
    pub write: fn(&Report, &Attachments) -> Result<String>,
}

/// What a format may need besides the report. The caller gathers it, so that no format opens a file.
pub(crate) struct Attachments {
    pub code: SourceView,
    /// The working directory. A file under it is named relative to it.
    pub root: Option<PathBuf>,
}

pub(crate) const FORMATS: &[ReportFormat] = &[
    ReportFormat {
        option: "json",
        help: "Write the JSON report to a file; `-` prints it in place of the text, as for each format",
        shows_code: false,
        write: |report, _| Ok(report.to_json()),
    },
    ReportFormat {
        option: "html",
        help: "Write one page with a timeline, the causes and the code, which works offline",
        shows_code: true,
        write: |report, attachments| Ok(html::page(report, &attachments.code)),
    },
    ReportFormat {
        option: "sarif",
        help: "Write SARIF 2.1.0, for code scanning and editors",
        shows_code: false,
        write: |report, attachments| Ok(sarif::log(report, attachments.root.as_deref())),
    },
    ReportFormat {
        option: "junit",
        help: "Write JUnit XML, with a test case for each finding",
        shows_code: false,
        write: |report, _| junit::findings(report),
    },
];
