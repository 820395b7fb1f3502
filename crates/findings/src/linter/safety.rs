//! Separates a linter's safe fixes from those that may change what the code does.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use super::{SelectedFindings, json};
use crate::Finding;

/// These tools have unsafe fixes, and write them into SARIF or rdjson just as they write the safe ones.
const HIDE_UNSAFE_FIXES: [&str; 4] = ["biome", "clippy", "oxlint", "rubocop"];

/// Whether a report says that a fix is safe to apply.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Safety {
    #[default]
    Safe,
    Unsafe,
    /// Ruff rates its fixes only in its own JSON format, so it must be run again to find out.
    AskRuff,
}

impl Safety {
    /// Tells whether a fix from `tool` is safe. `remarks` are the parts of the report that may say it is not.
    pub(super) fn of<'a>(tool: &str, remarks: impl IntoIterator<Item = &'a Value>) -> Self {
        let tool = tool.to_lowercase();
        let is_named = |name: &str| tool.split(|c: char| !c.is_alphanumeric()).any(|word| word == name);
        if remarks.into_iter().any(calls_unsafe) || HIDE_UNSAFE_FIXES.into_iter().any(is_named) {
            Self::Unsafe
        } else if is_named("ruff") {
            Self::AskRuff
        } else {
            Self::Safe
        }
    }
}

fn calls_unsafe(remark: &Value) -> bool {
    let is_sure = |rating: &str| {
        ["safe", "always", "automatic", "machineapplicable"]
            .contains(&&*rating.to_lowercase().replace(['-', '_'], ""))
    };
    let description = remark["description"]["text"].as_str().unwrap_or_default();
    remark["applicability"].as_str().is_some_and(|rating| !is_sure(rating))
        || remark["unsafe"] == true
        || remark["safe"] == false
        || description.to_lowercase().starts_with("unsafe fix")
}

/// A fix from Ruff that is not offered until a second run of Ruff has said that it is safe.
#[derive(Debug)]
pub struct UnratedFix {
    /// The index of the fix's finding in the selected findings.
    pub(super) position: usize,
    pub(super) column: u32,
    /// A copy of the finding that includes the fix.
    pub finding: Finding,
}

#[derive(Deserialize)]
struct RuffEntry {
    filename: PathBuf,
    code: Option<String>,
    location: RuffLocation,
    #[serde(default)]
    fix: Value,
}

#[derive(Deserialize)]
struct RuffLocation {
    row: u32,
    column: u32,
}

impl SelectedFindings {
    /// Adds the unrated fixes that are safe according to `ratings`, which Ruff printed with `--output-format
    /// json` for the files below `root`. If that cannot be read, no fix is safe.
    pub fn add_fixes_rated_safe(&mut self, ratings: &str, root: &Path) {
        let entries = json::documents::<Vec<RuffEntry>>(ratings, |text| text.starts_with('['));
        let safe: HashSet<_> = entries
            .unwrap_or_default()
            .into_iter()
            .flatten()
            .filter(|entry| entry.fix["applicability"] == "safe")
            .map(|entry| (entry.filename, entry.location.row, entry.location.column, entry.code))
            .collect();
        for UnratedFix { position, column, finding } in self.unrated.drain(..) {
            if safe.contains(&(root.join(&finding.file), finding.line, column, Some(finding.rule_id.clone())))
            {
                self.findings[position] = finding;
            }
        }
    }
}
