//! The rules that users add to a `scan` step.

use regex::Regex;
use visor_change::ChangedFile;
use visor_config::ScanRule;
use visor_findings::{Finding, Severity};
use visor_review::PathSet;

#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub(super) enum InvalidScanRule {
    Pattern(#[from] regex::Error),
    Paths(#[from] globset::Error),
}

pub(super) struct UserRule {
    id: String,
    pattern: Regex,
    /// The files that the rule applies to. An empty set means all files.
    paths: PathSet,
    message: String,
    severity: Severity,
}

impl UserRule {
    pub(super) fn compile(rule: &ScanRule) -> Result<Self, InvalidScanRule> {
        let default_message = || format!("This line matches the rule {}.", rule.id);
        Ok(Self {
            id: rule.id.clone(),
            pattern: Regex::new(&rule.pattern)?,
            paths: PathSet::new(&rule.paths)?,
            message: rule.message.clone().unwrap_or_else(default_message),
            severity: rule.severity,
        })
    }

    pub(super) fn check(&self, file: &ChangedFile) -> Vec<Finding> {
        if !self.paths.admits(&file.path) {
            return Vec::new();
        }
        let finding = |(line, _)| Finding::new(&file.path, line, &self.id, self.severity, &self.message);
        file.added_lines().filter(|(_, text)| self.pattern.is_match(text)).map(finding).collect()
    }
}
