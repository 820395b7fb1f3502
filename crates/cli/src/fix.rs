//! `--fix`: applies the fixes that the findings suggest, and logs the result of each.

use std::collections::BTreeSet;
use std::path::Path;

use tracing::{info, warn};
use visor::{RunResult, STEP_LOG_TARGET};
use visor_findings::{apply_fixes, count, visible};
use visor_host::{FileSource, Folder};

/// `staged` are the staged files, if steps saw those.
pub fn apply(root: &Path, result: &RunResult, staged: Option<&dyn FileSource>) {
    if result.interrupted {
        warn!("The run was interrupted, so no fix was applied.");
        return;
    }
    // A fix for the staged version may break the edits that were held back, as by removing an import that they use.
    let fixed = result.findings().filter(|it| it.replacement.is_some()).map(|it| it.file.as_str());
    let mut edited: BTreeSet<_> = fixed.collect();
    edited.retain(|path| staged.is_some_and(|staged| !has_same_lines(staged, &Folder::new(root), path)));
    for path in &edited {
        warn!("Did not fix {}: it has edits that are not staged", visible(path));
    }
    let outcomes = apply_fixes(root, result.findings().filter(|it| !edited.contains(it.file.as_str())));
    for (finding, outcome) in &outcomes {
        let name = format!("{} ({})", finding.location().unwrap_or_default(), finding.rule_id);
        match outcome {
            Ok(()) => info!(target: STEP_LOG_TARGET, "Fixed {}", visible(&name)),
            Err(reason) => warn!("{}", visible(&format!("Did not fix {name}: {reason}"))),
        }
    }
    let applied = outcomes.iter().filter(|(_, outcome)| outcome.is_ok()).count();
    match outcomes.len() {
        0 if !edited.is_empty() => {}
        0 => info!(target: STEP_LOG_TARGET, "No finding has a fix."),
        total => info!(target: STEP_LOG_TARGET, "Applied {applied} of {}.", count(total, "suggestion")),
    }
    if staged.is_some() && applied > 0 {
        warn!("The fixes are in your files, and are not staged; add them with `git add`.");
    }
}

fn has_same_lines(one: &dyn FileSource, other: &dyn FileSource, path: &str) -> bool {
    one.read_text(path)
        .is_ok_and(|text| other.read_text(path).is_ok_and(|other| text.lines().eq(other.lines())))
}
