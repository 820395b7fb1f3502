//! The `http_input` step: yields what a webhook delivered.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::Value;
use visor_engine::{Delivery, Failure, Job, Provider, StepError, StepOutput};
use visor_expr::Context;

const TRANSFORM_RULE: &str = "webhook_input/transform_error";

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
            (None, Some(liquid)) => render_json(job, "`transform`", liquid, &context).await?,
            (None, None) => Value::clone(&webhook),
        };
        Ok(if job.step().for_each { StepOutput::data(payload) } else { with_data_field(payload) })
    }
}

/// Makes an output that has the payload's fields, and the whole payload again as `data`. A schema checks the
/// payload alone.
fn with_data_field(payload: Value) -> StepOutput {
    let mut fields = payload.as_object().cloned().unwrap_or_default();
    fields.insert("data".to_owned(), payload.clone());
    StepOutput { whole: Some(payload), ..StepOutput::data(Value::Object(fields)) }
}

/// Returns the delivered body after its endpoint's `transform`. If that fails, the step fails too: the raw
/// body would let the sender set fields that the transform overrides or removes.
async fn endpoint_payload(job: &Job, delivery: &Delivery) -> Result<Arc<Value>, Failure> {
    let mut endpoints = job.top_config().http_server.endpoints.iter();
    let endpoint = endpoints.find(|endpoint| endpoint.path == delivery.endpoint);
    let Some(liquid) = endpoint.and_then(|endpoint| endpoint.transform.as_ref()) else {
        return Ok(delivery.webhook.clone());
    };
    let name = format!("the `transform` of `{}`", delivery.endpoint);
    render_json(job, &name, liquid, &context(job, delivery, &delivery.webhook)).await.map(Arc::new)
}

fn context(job: &Job, delivery: &Delivery, webhook: &Arc<Value>) -> Context {
    job.context()
        .with("webhook", webhook.clone())
        .with("output", webhook.clone())
        .with("headers", delivery.headers.clone())
        .with("timestamp", Value::from(delivery.timestamp.as_str()))
}

/// Renders `liquid` and parses the result as JSON. Error messages call the template `name`.
async fn render_json(job: &Job, name: &str, liquid: &str, context: &Context) -> Result<Value, Failure> {
    let failed = |problem: String| Failure::execution(TRANSFORM_RULE, format!("{name}: {problem}"));
    let rendered =
        job.evaluator().render(liquid, context).await.map_err(|error| failed(error.to_string()))?;
    serde_json::from_str(&rendered).map_err(|error| {
        let help = "write each value as `{{ webhook.name | json }}`, \
            or as `{{ webhook.name | json | default: \"null\" }}` if it may be absent";
        failed(format!("it did not yield JSON ({error}); {help}"))
    })
}
