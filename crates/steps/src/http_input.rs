//! The `http_input` step: yields what a webhook delivered.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::Value;
use visor_engine::{Delivery, Failure, Job, Provider, StepError, StepOutput};
use visor_expr::Context;

const TRANSFORM_RULE: &str = "webhook_input/transform_error";

/// Runs `http_input` steps.
pub struct HttpInput;

#[async_trait]
impl Provider for HttpInput {
    async fn run(&self, job: &Job) -> Result<StepOutput, StepError> {
        let step = crate::step_keys!(job, HttpInput)?;
        let delivery = job.trigger().delivery.as_ref().filter(|delivery| delivery.endpoint == step.endpoint);
        let Some(delivery) = delivery else { return Ok(StepOutput::default()) };
        let webhook = endpoint_payload(job, delivery).await?;
        let context = context(job, delivery, &webhook);
        let payload = match (&job.step().transform_js, &job.step().transform) {
            (Some(code), _) => job.eval("transform_js", code, &context).await?.unwrap_or_default(),
            (None, Some(liquid)) => render_json(job, liquid, &context)
                .await
                .map_err(|problem| Failure::execution(TRANSFORM_RULE, format!("`transform`: {problem}")))?,
            (None, None) => Value::clone(&webhook),
        };
        Ok(if job.step().for_each { StepOutput::data(payload) } else { readable_both_ways(payload) })
    }
}

/// The payload's own fields, and all of it as `data`. Contracts judge the payload alone.
fn readable_both_ways(payload: Value) -> StepOutput {
    let mut fields = payload.as_object().cloned().unwrap_or_default();
    fields.insert("data".to_owned(), payload.clone());
    StepOutput { whole: Some(payload), ..StepOutput::data(Value::Object(fields)) }
}

/// The body after its endpoint's `transform`. If that fails, so does the step: the body as it came would
/// let the sender set the fields that the transform fixes, and pass on those that it drops.
async fn endpoint_payload(job: &Job, delivery: &Delivery) -> Result<Arc<Value>, Failure> {
    let mut endpoints = job.top_config().http_server.endpoints.iter();
    let endpoint = endpoints.find(|endpoint| endpoint.path == delivery.endpoint);
    let Some(liquid) = endpoint.and_then(|endpoint| endpoint.transform.as_ref()) else {
        return Ok(delivery.webhook.clone());
    };
    let payload = render_json(job, liquid, &context(job, delivery, &delivery.webhook)).await;
    payload.map(Arc::new).map_err(|problem| {
        Failure::execution(TRANSFORM_RULE, format!("the `transform` of `{}`: {problem}", delivery.endpoint))
    })
}

fn context(job: &Job, delivery: &Delivery, webhook: &Arc<Value>) -> Context {
    job.context()
        .with("webhook", webhook.clone())
        .with("output", webhook.clone())
        .with("headers", delivery.headers.clone())
        .with("timestamp", Value::from(delivery.timestamp.as_str()))
}

async fn render_json(job: &Job, liquid: &str, context: &Context) -> Result<Value, String> {
    let rendered = job.evaluator().render(liquid, context).await.map_err(|error| error.to_string())?;
    serde_json::from_str(&rendered).map_err(|error| {
        let help = "write each value as `{{ webhook.name | json }}`, \
            or as `{{ webhook.name | json | default: \"null\" }}` if it may be absent";
        format!("it did not yield JSON ({error}); {help}")
    })
}
