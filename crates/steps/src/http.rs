//! The `http` step: sends results to a webhook.

use async_trait::async_trait;
use serde_json::{Map, Value, json};
use visor_config::HttpStep;
use visor_engine::{Failure, Job, LogLevel, Provider, StepError, StepOutput};
use visor_expr::{Context, Data};
use visor_findings::{Finding, Severity, count};
use visor_tools::json::strings_in;
use visor_tools::web::{Web, WebError, WebRequest, fill, fill_headers};

const RULE: &str = "webhook/error";

pub struct Http(pub Web);

#[async_trait]
impl Provider for Http {
    async fn run(&self, job: &Job) -> Result<StepOutput, StepError> {
        let step = crate::step_keys!(job, Http)?;
        let failed = |error: WebError| error.into_step_error(RULE);
        let with_secrets = job.context_with_secrets();
        let url = fill(job, "url", &step.url, &with_secrets).await?;
        let headers = fill_headers(job, &step.headers, &with_secrets).await?;
        let request = WebRequest::new(step.method.as_deref().unwrap_or("POST"), &url).map_err(failed)?;
        let mut request = request.headers(&headers).map_err(failed)?.timeout(job.asked_time_limit());
        if request.takes_body() {
            request = with_body(request, step, job).await?;
        }
        let reply = self.0.send(request, job).await.map_err(failed)?;
        // A reply that is not JSON is no error, because most webhooks answer `ok` or nothing.
        let answer = reply.json().unwrap_or_default();
        let findings = answer["comments"].as_array().into_iter().flatten().map(finding).collect();
        Ok(StepOutput { findings, ..StepOutput::default() })
    }
}

async fn with_body(request: WebRequest, step: &HttpStep, job: &Job) -> Result<WebRequest, Failure> {
    let context = job.context().with("outputs", job.results());
    let context = context.with("metadata", Value::Object(step.metadata.clone()));
    let Some(mut body) = step.body.clone() else {
        return Ok(request.encoded(&dependency_results(job, &context).await));
    };
    for text in strings_in(&mut body) {
        *text = job.render("body", text, &context).await?;
    }
    Ok(match body {
        Value::String(text) if request.sends_json() && serde_json::from_str::<Value>(&text).is_err() => {
            if text.trim_start().starts_with('{') {
                let advice = "`body` is not valid JSON once rendered, so it is sent as a `message`; \
                              write values as `{{ value | json }}`, or write `body` as a mapping";
                job.log(LogLevel::Warn, advice);
            }
            request.encoded(&json!({"message": text}))
        }
        body => request.text_or_encoded(&body),
    })
}

/// Builds the default body from the results of the step's dependencies. Chat services display its `text`.
async fn dependency_results(job: &Job, context: &Context) -> Value {
    let (mut results, mut lines) = (Map::new(), vec![format!("Visor: {}", job.full_name())]);
    if let Some(Data::Object(finished)) = context.get("outputs") {
        for (name, result) in job.step().dependencies().filter_map(|name| Some((name, finished.get(name)?))) {
            let result = result.to_json();
            let issues = result["issues"].as_array().map_or(0, Vec::len);
            lines.push(format!("{name}: {}", count(issues, "issue")));
            results.insert(name.to_owned(), result);
        }
    }
    let subject = job.subject().await;
    let mut body = json!({
        "text": lines.join("\n"),
        "step": job.full_name(),
        "pr": {"number": subject.number.unwrap_or(0), "title": subject.title, "base": subject.base, "head": subject.head},
        "metadata": context.get("metadata").map(|metadata| metadata.to_json()),
        "results": results,
    });
    job.redactor().mask_json(&mut body);
    body
}

/// Converts one of the `comments` in a webhook's reply into a finding.
fn finding(comment: &Value) -> Finding {
    let mut fields = json!({"file": "unknown", "severity": "info"});
    match comment.as_object() {
        Some(given) => {
            for (key, value) in given.iter().filter(|(_, value)| !value.is_null()) {
                fields[key] = value.clone();
            }
        }
        None => fields["message"] = comment.clone(),
    }
    let rule = format!("webhook/{}", comment["category"].as_str().unwrap_or("logic"));
    Finding::from_loose(&fields, &rule)
        .unwrap_or_else(|| Finding::new("unknown", 0, rule, Severity::Info, comment.to_string()))
}
