//! The `log` step, which renders a message.

use async_trait::async_trait;
use serde_json::json;
use visor_engine::{Job, LogLevel, Provider, StepError, StepOutput};

const PR_SUMMARY: &str = "pull request #{{ pr.number }} {{ pr.title }}: {{ fileCount }} files, \
    +{{ pr.totalAdditions }} -{{ pr.totalDeletions }}";
const DEPENDENCY_SUMMARY: &str = "{% for dependency in dependencies %}after {{ dependency[0] }} ({{ dependency[1].issueCount }} issues) {% endfor %}";
const METADATA_SUMMARY: &str =
    "at {{ metadata.timestamp }} on {{ metadata.platform }} in {{ metadata.workingDirectory }}";

pub struct Log;

#[async_trait]
impl Provider for Log {
    async fn run(&self, job: &Job) -> Result<StepOutput, StepError> {
        let step = crate::step_keys!(job, Log)?;
        let message = job.render("message", &step.message, &job.context()).await?;
        job.log(step.level, message.trim_end());
        if job.debug() {
            let summaries = [
                (step.include_pr_context, PR_SUMMARY),
                (step.include_dependencies && !job.step().depends_on.is_empty(), DEPENDENCY_SUMMARY),
                (step.include_metadata, METADATA_SUMMARY),
            ];
            for (_, summary) in summaries.into_iter().filter(|(wanted, _)| *wanted) {
                job.log(LogLevel::Debug, job.render("message", summary, &job.context()).await?.trim_end());
            }
        }
        let output = if job.step().group() == "chat" { Some(json!({"text": message})) } else { None };
        Ok(StepOutput { content: Some(message), ..StepOutput::data(output) })
    }
}
