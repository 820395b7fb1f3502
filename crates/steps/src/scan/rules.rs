//! The rules that users add to a `scan` step.

use regex::Regex;
use visor_change::ChangedFile;
use visor_config::ScanRule;
use visor_findings::{Finding, Severity};

use crate::path_set::PathSet;

pub(super) struct UserRule {
    id: String,
    pattern: Regex,
    /// Empty for every file.
    paths: PathSet,
    message: String,
    severity: Severity,
}

impl UserRule {
    pub(super) fn compile(rule: &ScanRule) -> Result<Self, String> {
        let invalid = |error: &dyn std::fmt::Display| format!("the rule `{}` is invalid: {error}", rule.id);
        Ok(Self {
            id: rule.id.clone(),
            pattern: Regex::new(&rule.pattern).map_err(|error| invalid(&error))?,
            paths: PathSet::new(&rule.paths).map_err(|error| invalid(&error))?,
            message: rule
                .message
                .clone()
                .unwrap_or_else(|| format!("This line matches the rule {}.", rule.id)),
            severity: rule.severity,
        })
    }

    pub(super) fn check(&self, file: &ChangedFile) -> Vec<Finding> {
        if !self.paths.admits(&file.path) {
            return Vec::new();
        }
        let matching = file.added_lines().filter(|(_, text)| self.pattern.is_match(text));
        matching
            .map(|(line, _)| Finding::new(&file.path, line, &self.id, self.severity, &self.message))
            .collect()
    }
}
