//! What `mcp` and `utcp` steps share: rendering a tool's arguments, and turning its result into the step's.

use serde_json::Value;
use visor_config::MethodCall;
use visor_engine::{Failure, Job, StepOutput};
use visor_tools::Arguments;
use visor_tools::json::{strings_in, value_or_text};

/// Renders the tool's arguments from `argsTransform`, or else from the strings in `methodArgs`.
pub(crate) async fn arguments(job: &Job, call: &MethodCall) -> Result<Arguments, Failure> {
    let context = job.context();
    if let Some(liquid) = &call.args_transform {
        let rule = format!("{}/args_transform_error", job.step().kind.type_name());
        let failed = |problem: String| Failure::execution(&rule, format!("`argsTransform`: {problem}"));
        let rendered =
            job.evaluator().render(liquid, &context).await.map_err(|error| failed(error.to_string()))?;
        let help = "write values as `{{ value | json }}`";
        let not_json = |error| failed(format!("it does not render to a JSON object ({error}); {help}"));
        return serde_json::from_str(&rendered).map_err(not_json);
    }
    let mut args = call.method_args.clone();
    for text in Vec::from_iter(args.values_mut().flat_map(strings_in)) {
        *text = job.render("methodArgs", text, &context).await?;
    }
    Ok(args)
}

/// Applies `transform` and then `transform_js` to a tool's result, and separates the findings from the rest.
pub(crate) async fn output(job: &Job, mut value: Value) -> Result<StepOutput, Failure> {
    if let Some(liquid) = &job.step().transform {
        let rendered = job.render("transform", liquid, &job.context().with("output", value)).await?;
        value = value_or_text(rendered.trim());
    }
    if let Some(code) = &job.step().transform_js {
        match job.eval("transform_js", code, &job.context().with("output", value)).await? {
            Some(returned) => value = returned,
            None => return Ok(StepOutput::default()),
        }
    }
    if job.step().for_each {
        return Ok(StepOutput::data(value));
    }
    let content = value.as_str().or(value["content"].as_str()).map(str::to_owned);
    let extracted = visor_findings::extract_with_rule(value, "tool");
    Ok(StepOutput { findings: extracted.findings, content, ..StepOutput::data(extracted.output) })
}
