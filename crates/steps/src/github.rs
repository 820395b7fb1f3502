//! The `github` step: labels and comments on the pull request or issue of the run.

use std::sync::Arc;

use async_trait::async_trait;
use regex::{Captures, regex};
use serde_json::Value;
use visor_config::GithubOp;
use visor_engine::{Job, LogLevel, Provider, SkipReason, StepError, StepOutput};
use visor_expr::Data;
use visor_findings::markdown;
use visor_github::{MAX_NOTE_BYTES, ThreadOperations};

/// The length of the longest label that GitHub accepts.
const MAX_LABEL_CHARS: usize = 50;

/// Runs `github` steps.
#[derive(Default)]
pub struct GithubProvider {
    thread: Option<Arc<dyn ThreadOperations>>,
}

impl GithubProvider {
    /// Creates a provider that acts on the pull request or issue `thread`. The default provider has none, and
    /// skips its steps.
    pub fn new(thread: Arc<dyn ThreadOperations>) -> Self {
        Self { thread: Some(thread) }
    }

    /// Returns the pull request or issue to act on, or the reason to skip the step if there is none.
    pub(crate) fn thread(&self) -> Result<&dyn ThreadOperations, SkipReason> {
        let absent =
            || SkipReason::Unavailable("there is no pull request or issue on GitHub to act on".into());
        self.thread.as_deref().ok_or_else(absent)
    }

    /// Carries out `op` with `values`. `source` is the template or script that produced them: labels and
    /// mentions that appear in it literally are trusted, and others are sanitised.
    pub(crate) async fn perform(
        &self,
        job: &Job,
        op: GithubOp,
        values: &[String],
        source: &str,
    ) -> Result<(), StepError> {
        let thread = self.thread()?;
        let values: Vec<_> = values.iter().map(|value| job.redactor().redact(value)).collect();
        let outcome = match op {
            GithubOp::CommentCreate => {
                let author = &job.subject().await.author;
                match comment(&values.join("\n"), source, author) {
                    text if text.is_empty() => Ok(()),
                    text => thread.comment(&text).await,
                }
            }
            GithubOp::LabelsAdd | GithubOp::LabelsRemove => match labels_of(job, &values, source) {
                labels if labels.is_empty() => Ok(()),
                labels if op == GithubOp::LabelsAdd => thread.add_labels(&labels).await,
                labels => thread.remove_labels(&labels).await,
            },
        };
        match outcome {
            Ok(()) => Ok(()),
            Err(error) if error.is_declined() => Err(SkipReason::Unavailable(error.to_string()).into()),
            Err(error) => Err(StepError::execution("github/op_failed", error.to_string())),
        }
    }
}

#[async_trait]
impl Provider for GithubProvider {
    async fn run(&self, job: &Job) -> Result<StepOutput, StepError> {
        let step = crate::step_keys!(job, Github)?;
        self.thread()?;
        let context = job.context();
        let mut values = Vec::new();
        for value in &step.values {
            values.push(job.render("values", value, &context).await?);
        }
        self.perform(job, step.op, &values, &step.values.join("\n")).await.map(|()| StepOutput::default())
    }
}

/// Returns the labels in the step's values or, if there are none, those that its dependencies suggest.
fn labels_of(job: &Job, values: &[String], source: &str) -> Vec<String> {
    let mut labels = clean_labels(values, source);
    if labels.is_empty()
        && let Some(Data::Object(outputs)) = job.context().get("outputs")
    {
        let outputs = job.step().dependencies().filter_map(|name| outputs.get(name));
        let suggested = outputs.flat_map(|output| suggested_labels(&output.to_json()));
        let masked: Vec<_> = suggested.map(|label| job.redactor().mask(&label).into_owned()).collect();
        labels = clean_labels(&masked, "");
    }
    for label in labels.extract_if(.., |label| label.chars().count() > MAX_LABEL_CHARS) {
        let warning = format!("left out the label `{label}`: it is over {MAX_LABEL_CHARS} characters");
        job.log(LogLevel::Warn, &warning);
    }
    labels
}

/// Splits lists and lines into labels. One keeps its special characters only if `source` has it literally.
fn clean_labels(values: &[String], source: &str) -> Vec<String> {
    let split = |value: &str| match serde_json::from_str::<Value>(value) {
        Ok(Value::Array(items)) => items.iter().filter_map(scalar).collect(),
        Ok(Value::Null) => Vec::new(),
        _ => value.lines().map(String::from).collect(),
    };
    let written: Vec<String> = source.lines().flat_map(split).collect();
    let mut labels = Vec::new();
    for raw in values.iter().flat_map(|value| split(value)) {
        let mut kept: Vec<_> =
            raw.chars().filter(|c| c.is_ascii_alphanumeric() || " :/-".contains(*c)).collect();
        kept.dedup_by(|a, b| (*a, *b) == ('/', '/'));
        let is_written = written.iter().any(|label| label.trim() == raw.trim());
        let label = if is_written { raw } else { String::from_iter(kept) }.trim().to_owned();
        if !label.is_empty() && !labels.contains(&label) {
            labels.push(label);
        }
    }
    labels
}

fn suggested_labels(output: &Value) -> Vec<String> {
    if let Some(labels) = output["labels"].as_array().filter(|labels| !labels.is_empty()) {
        return labels.iter().filter_map(scalar).collect();
    }
    let effort = scalar(&output["tags"]["review-effort"]).map(|effort| format!("review/effort:{effort}"));
    scalar(&output["tags"]["label"]).into_iter().chain(effort).collect()
}

fn scalar(value: &Value) -> Option<String> {
    value.as_str().map(String::from).or_else(|| value.as_number().map(ToString::to_string))
}

/// Makes safe Markdown of a comment. An @mention notifies someone only if `template` has it literally, or if
/// it names the author and `template` has a mention such as `@{{ pr.author }}`.
fn comment(rendered: &str, template: &str, author: &str) -> String {
    let safe = markdown::prose(rendered.trim());
    if safe.len() > MAX_NOTE_BYTES {
        // Escaping makes text longer, so the unescaped text is cut repeatedly until the result fits.
        let kept = rendered.len().min(MAX_NOTE_BYTES) * 9 / 10;
        return comment(&format!("{}…", &rendered[..rendered.floor_char_boundary(kept)]), template, author);
    }
    let mention = regex!(r"@(?:&#8203;)?([A-Za-z0-9][\w/-]*)");
    let restore = |found: &Captures| {
        let name = &found[1];
        let is_author = name == author && template.contains("@{{");
        let is_written = mention.captures_iter(template).any(|written| &written[1] == name);
        if is_author || is_written { format!("@{name}") } else { found[0].to_owned() }
    };
    mention.replace_all(&safe, restore).into_owned()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn labels_are_split_cleaned_and_listed_once() {
        let values =
            [r#"["bug", 3, null]"#, "area//ui!\n bug \n", "null", "", "<b>review/effort:2"].map(String::from);
        assert_eq!(clean_labels(&values, ""), ["bug", "3", "area/ui", "breview/effort:2"]);
    }

    #[test]
    fn a_dependency_suggests_its_labels_or_else_its_tags() {
        let tags = json!({ "label": "feature", "review-effort": 2 });
        assert_eq!(suggested_labels(&json!({ "tags": tags })), ["feature", "review/effort:2"]);
        assert_eq!(suggested_labels(&json!({ "labels": ["bug"], "tags": tags })), ["bug"]);
        assert!(suggested_labels(&json!("text")).is_empty());
    }

    #[test]
    fn a_comment_keeps_its_punctuation_and_only_the_mentions_of_its_template() {
        let template = "Thanks, @{{ pr.author }}! cc @acme/docs: {{ pr.title }}";
        let text = comment("Thanks, @mia! cc @acme/docs: ping @acme/all, @acme", template, "mia");
        assert_eq!(text, "Thanks, @mia! cc @acme/docs: ping @&#8203;acme/all, @&#8203;acme");
    }

    #[test]
    fn an_oversized_comment_is_cut_to_fit() {
        let text = comment(&"<ü ".repeat(50_000), "", "");
        assert!(text.len() <= MAX_NOTE_BYTES && text.ends_with('…'), "{} bytes", text.len());
    }
}
