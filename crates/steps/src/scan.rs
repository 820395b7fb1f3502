//! The `scan` step: checks the added lines for mistakes that need no model to recognise, and the
//! branch's commits for credentials.

mod conflicts;
mod detector;
mod direction;
mod history;
mod rules;
mod secrets;
#[cfg(test)]
mod tests;
mod untrusted;
mod workflow;

use async_trait::async_trait;
use visor_engine::{Failure, Job, Provider, StepError, StepOutput, Subject};
use visor_host::FileSource;

use self::detector::Scanned;
use self::rules::UserRule;

/// Finds leaked credentials, conflict markers, hidden direction characters, script injection in
/// workflows, and whatever the step's own `rules` describe.
pub struct Scan;

#[async_trait]
impl Provider for Scan {
    async fn run(&self, job: &Job) -> Result<StepOutput, StepError> {
        let step = crate::step_keys!(job, Scan)?;
        let mut rules = Vec::new();
        for rule in &step.rules {
            let invalid =
                |error| job.invalid_key("rules", &format!("the rule `{}` is invalid: {error}", rule.id));
            rules.push(UserRule::compile(rule).map_err(invalid)?);
        }
        // An empty change is scanned too, because commits that undo each other may still hold a credential.
        let no_change = match job.change_to_review().await {
            Ok(_) => None,
            Err(skipped @ StepError::Skipped(_)) => Some(skipped),
            Err(failed) => return Err(failed),
        };
        let (subject, code) = (job.subject().await.clone(), job.code().clone());
        let Scanned { findings, gaps } = tokio::task::spawn_blocking(move || scan(&subject, &*code, &rules))
            .await
            .map_err(|error| StepError::execution("scan/execution_error", error.to_string()))?;
        let output = StepOutput { findings, ..StepOutput::default() };
        if !gaps.is_empty() {
            let message = format!("The scan is incomplete. {}", gaps.join(" "));
            return Err(StepError::with_output(Failure::execution("scan/not-scanned", message), output));
        }
        match no_change {
            Some(skipped) if output.findings.is_empty() => Err(skipped),
            _ => Ok(output),
        }
    }
}

fn scan(subject: &Subject, code: &dyn FileSource, rules: &[UserRule]) -> Scanned {
    let mut scanned = detector::scan(subject.change.files.iter().chain(&subject.private_files), code, rules);
    scanned.gaps.extend(subject.change.omitted.clone());
    let unread = match &subject.history {
        Some(Ok(commits)) => history::check(commits, &mut scanned.findings).err().map(|it| it.to_string()),
        Some(Err(cause)) => Some(cause.to_string()),
        None => None,
    };
    scanned.gaps.extend(unread.map(|cause| format!("The branch's earlier commits were not read: {cause}.")));
    scanned
}
