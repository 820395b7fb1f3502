//! The formats, and the reader of each.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    LinterPattern, LinterReport, Unreadable, cargo, checkstyle, diff, eslint, gcc, github, msvc, rdjson,
    sarif, stylish, text,
};

/// How a linter prints its findings.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum LinterFormat {
    /// SARIF.
    Sarif,
    /// Checkstyle's XML.
    Checkstyle,
    /// Reviewdog's JSON.
    Rdjson,
    /// Reviewdog's JSON, one finding a line.
    Rdjsonl,
    /// ESLint's JSON.
    Eslint,
    /// Cargo's JSON messages.
    Cargo,
    /// `file:line:column: message`.
    Gcc,
    /// `file(line,column): error CODE: message`, as from `tsc` and `dotnet`.
    Msvc,
    /// The workflow commands of GitHub Actions, such as `::error file=…::message`.
    Github,
    /// ESLint's default layout: a path, then a row for each finding.
    Stylish,
    /// A formatter's patch.
    Diff,
    /// Whatever the user's regular expression matches. It has a key of its own, and no name.
    #[serde(skip)]
    Pattern(LinterPattern),
}

impl LinterFormat {
    /// True if the findings are lines among whatever else the command prints, on either stream.
    pub fn is_text(&self) -> bool {
        matches!(self, Self::Gcc | Self::Msvc | Self::Github | Self::Stylish | Self::Pattern(_))
    }

    /// True if a linter that uses this format prints a report even when it finds nothing.
    pub fn is_document(&self) -> bool {
        !self.is_text() && !matches!(self, Self::Diff | Self::Rdjsonl)
    }

    pub(super) fn read(&self, stdout: &str, stderr: &str) -> Result<LinterReport, Unreadable> {
        let mut report: LinterReport = match self {
            Self::Sarif => sarif::read(stdout)?,
            Self::Checkstyle => checkstyle::read(stdout)?,
            Self::Rdjson => rdjson::read(stdout)?.into(),
            Self::Rdjsonl => rdjson::read_lines(stdout)?.into(),
            Self::Eslint => eslint::read(stdout)?.into(),
            Self::Cargo => cargo::read(stdout)?,
            Self::Diff => diff::read(stdout)?.into(),
            Self::Gcc => text::read(stdout, stderr, gcc::read),
            Self::Msvc => text::read(stdout, stderr, msvc::read),
            Self::Github => text::read(stdout, stderr, github::read),
            Self::Stylish => text::read(stdout, stderr, stylish::read),
            Self::Pattern(pattern) => text::read(stdout, stderr, |printed| pattern.read(printed)),
        };
        // No patch or no line is how these two say "clean", so findings in another format would go unseen.
        if matches!(self, Self::Diff | Self::Rdjsonl) && report.is_empty() {
            report.leftover = text::read(stdout, stderr, |_| {}).leftover;
        }
        Ok(report)
    }
}
