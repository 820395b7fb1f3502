//! Separates a linter's safe fixes from those that may change what the code does.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use super::json;
use crate::Finding;

/// These tools have unsafe fixes, and write them into SARIF or rdjson just as they write the safe ones.
const HIDE_UNSAFE_FIXES: [&str; 4] = ["biome", "clippy", "oxlint", "rubocop"];

/// Whether a report says that a fix is safe to apply.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Safety {
    Safe,
    Unsafe,
    /// Ruff rates its fixes only in its own JSON format, so it must be run again to find out.
    AskRuff,
}

impl Safety {
    /// Rates a fix by `tool`. `remarks` are the JSON objects in which the report may say that it is unsafe.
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

/// A fix of Ruff's that is held back until Ruff has rated it.
#[derive(Debug)]
pub struct UnratedFix {
    /// The index of the fix's finding in the selected findings.
    pub(super) position: usize,
    pub(super) column: u32,
    /// A copy of the finding that includes the fix.
    pub finding: Finding,
}

/// The fixes that Ruff calls safe, by file, line, column and rule.
pub(super) struct RuffRatings(HashSet<(PathBuf, u32, u32, String)>);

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

impl RuffRatings {
    /// Reads the output of `--output-format json`. If it cannot be read, no fix is safe.
    pub(super) fn read(text: &str) -> Self {
        let entries =
            json::documents::<Vec<RuffEntry>>(text, |text| text.starts_with('[')).unwrap_or_default();
        let safe = entries.into_iter().flatten().filter(|entry| entry.fix["applicability"] == "safe");
        Self(
            safe.filter_map(|it| Some((it.filename, it.location.row, it.location.column, it.code?)))
                .collect(),
        )
    }

    pub(super) fn allows(&self, fix: &UnratedFix, root: &Path) -> bool {
        let Finding { file, line, rule_id, .. } = &fix.finding;
        self.0.contains(&(root.join(file), *line, fix.column, rule_id.clone()))
    }
}
