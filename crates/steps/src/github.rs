//! The `github` step: labels and comments on the pull request or issue of the run.

use std::sync::{Arc, LazyLock};

use async_trait::async_trait;
use regex::{Captures, Regex};
use serde_json::Value;
use visor_config::GithubOp;
use visor_engine::{Job, LogLevel, Provider, SkipReason, StepError, StepOutput};
use visor_expr::Data;
use visor_findings::{credentials, markdown};
use visor_github::{MAX_NOTE_BYTES, OperationError, ThreadOperations};

/// GitHub refuses longer labels.
const MAX_LABEL_CHARS: usize = 50;

/// Runs `github` steps.
#[derive(Default)]
pub struct GithubProvider {
    thread: Option<Arc<dyn ThreadOperations>>,
}

impl GithubProvider {
    /// A provider that acts on `thread`. The default one has none, and skips its steps.
    pub fn new(thread: Arc<dyn ThreadOperations>) -> Self {
        Self { thread: Some(thread) }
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

impl GithubProvider {
    /// What it acts on; without that, the step is skipped.
    pub(crate) fn thread(&self) -> Result<&dyn ThreadOperations, SkipReason> {
        let absent =
            || SkipReason::Unavailable("there is no pull request or issue on GitHub to act on".into());
        self.thread.as_deref().ok_or_else(absent)
    }

    /// Carries out `op` with `values`, which the configuration's text `source` produced.
    pub(crate) async fn perform(
        &self,
        job: &Job,
        op: GithubOp,
        values: &[String],
        source: &str,
    ) -> Result<(), StepError> {
        let thread = self.thread()?;
        let masked = |value: &String| credentials::redact(&job.masker().mask(value)).into_owned();
        let values: Vec<_> = values.iter().map(masked).collect();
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
            Err(OperationError::Declined(reason)) => Err(SkipReason::Unavailable(reason).into()),
            Err(OperationError::Failed(cause)) => Err(StepError::execution("github/op_failed", cause)),
        }
    }
}

/// The labels in the step's values; when there are none, those that its dependencies suggest.
fn labels_of(job: &Job, values: &[String], source: &str) -> Vec<String> {
    let mut labels = clean_labels(values, source);
    if labels.is_empty()
        && let Some(Data::Object(outputs)) = job.context().get("outputs")
    {
        let outputs = job.step().dependencies().filter_map(|name| outputs.get(name));
        let suggested = outputs.flat_map(|output| suggested_labels(&output.to_json()));
        labels = clean_labels(
            &suggested.map(|label| job.masker().mask(&label).into_owned()).collect::<Vec<_>>(),
            "",
        );
    }
    for label in labels.extract_if(.., |label| label.chars().count() > MAX_LABEL_CHARS) {
        job.log(
            LogLevel::Warn,
            &format!("left out the label `{label}`: it is over {MAX_LABEL_CHARS} characters"),
        );
    }
    labels
}

/// Splits lists and lines. A label that `source` spells out stays as it is; others keep only plain characters.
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
    match output["labels"].as_array().filter(|labels| !labels.is_empty()) {
        Some(labels) => labels.iter().filter_map(scalar).collect(),
        None => {
            let effort =
                scalar(&output["tags"]["review-effort"]).map(|effort| format!("review/effort:{effort}"));
            scalar(&output["tags"]["label"]).into_iter().chain(effort).collect()
        }
    }
}

fn scalar(value: &Value) -> Option<String> {
    value.as_str().map(String::from).or_else(|| value.as_number().map(ToString::to_string))
}

/// Safe Markdown, in which only the mentions that the config itself asks for notify anyone:
/// the names that `template` spells out, and the author's if it mentions a variable.
fn comment(rendered: &str, template: &str, author: &str) -> String {
    static MENTION: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"@(?:&#8203;)?([A-Za-z0-9][\w/-]*)").expect("the pattern is a constant")
    });

    let safe = markdown::prose(rendered.trim());
    let is_asked_for = |name: &str| {
        (name == author && template.contains("@{{"))
            || MENTION.captures_iter(template).any(|it| &it[1] == name)
    };
    let restore = |found: &Captures| match is_asked_for(&found[1]) {
        true => format!("@{}", &found[1]),
        false => found[0].to_owned(),
    };
    if safe.len() > MAX_NOTE_BYTES {
        // Escaping makes text longer, so it is the source that is cut, until the result fits.
        let kept = rendered.len().min(MAX_NOTE_BYTES) * 9 / 10;
        return comment(&format!("{}…", &rendered[..rendered.floor_char_boundary(kept)]), template, author);
    }
    MENTION.replace_all(&safe, restore).into_owned()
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
