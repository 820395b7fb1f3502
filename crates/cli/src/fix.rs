//! `--fix`: applies the fixes that the findings suggest, and logs the result of each.

use std::path::Path;

use tracing::{info, warn};
use visor::{RunResult, STEP_LOG_TARGET};
use visor_findings::{apply_fixes, count, visible};

pub fn apply(root: &Path, result: &RunResult, is_staged: bool) {
    if result.interrupted {
        warn!("The run was interrupted, so no fix was applied.");
        return;
    }
    let outcomes = apply_fixes(root, result.findings());
    for (finding, outcome) in &outcomes {
        let name = format!("{} ({})", finding.location().unwrap_or_default(), finding.rule_id);
        match outcome {
            Ok(()) => info!(target: STEP_LOG_TARGET, "Fixed {}", visible(&name)),
            Err(reason) => warn!("{}", visible(&format!("Did not fix {name}: {reason}"))),
        }
    }
    let applied = outcomes.iter().filter(|(_, outcome)| outcome.is_ok()).count();
    match outcomes.len() {
        0 => info!(target: STEP_LOG_TARGET, "No finding has a fix."),
        total => info!(target: STEP_LOG_TARGET, "Applied {applied} of {}.", count(total, "suggestion")),
    }
    if is_staged && applied > 0 {
        warn!("The fixes are in your files, and are not staged; add them with `git add`.");
    }
}
