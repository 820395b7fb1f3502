//! Traces, as a collector on loopback receives them.

use serde_json::{Value, json};
use visor_testkit::{FakeModel, ModelReply};

use crate::support::web_server::{WebServer, hang, status};
use crate::support::{Project, VisorCommand};

const ONE_STEP: &str = "steps: {only: {type: noop}}";

fn collector() -> WebServer {
    WebServer::start(|_| status(200, &[]))
}

fn traced(project: &Project, collector: &WebServer) -> VisorCommand {
    let visor = project.visor(&["--output", "json"]).env("OTEL_EXPORTER_OTLP_ENDPOINT", &collector.url);
    visor.env("VISOR_TELEMETRY_ENABLED", "true")
}

fn spans(collector: &WebServer) -> Vec<Value> {
    let of_request = |body: &str| {
        let export: Value = serde_json::from_str(body).unwrap();
        export["resourceSpans"][0]["scopeSpans"][0]["spans"].as_array().unwrap().clone()
    };
    collector.seen().iter().flat_map(|request| of_request(&request.body)).collect()
}

fn attribute(span: &Value, key: &str) -> String {
    let found = span["attributes"].as_array().unwrap().iter().find(|attribute| attribute["key"] == key);
    let value = found.and_then(|attribute| attribute["value"].as_object()?.values().next());
    value.map(|value| value.to_string().replace('"', "")).unwrap_or_default()
}

/// Describes each span by the names from the root span down to it, and by those of `keys` that it has.
fn outline(spans: &[Value], keys: &[&str]) -> Vec<String> {
    let line = |span: &Value| {
        let parent = |child: &&Value| spans.iter().find(|span| span["spanId"] == child["parentSpanId"]);
        let mut names: Vec<_> =
            std::iter::successors(Some(span), parent).map(|it| it["name"].as_str().unwrap()).collect();
        names.reverse();
        let values = keys.iter().map(|key| attribute(span, key)).filter(|value| !value.is_empty());
        format!("{}: {}", names.join(" > "), values.collect::<Vec<_>>().join(" "))
    };
    let mut lines: Vec<_> = spans.iter().map(line).collect();
    lines.sort();
    lines
}

#[test]
fn items_attempts_and_child_workflows_each_have_a_span_within_the_run() {
    let project = Project::with_config(
        "
steps:
  list: {type: script, forEach: true, content: 'return [1, 2]'}
  each: {type: command, depends_on: [list], exec: 'true'}
  flaky: {type: command, exec: 'echo private-words; exit 1', on_fail: {retry: {max: 1}}}
  outer: {type: workflow, config: child.yaml}
  unwanted: {type: noop, if: 'false'}
",
    );
    project.repo.write("child.yaml", "version: '1.0'\nsteps: {inner: {type: noop}}");
    let collector = collector();
    traced(&project, &collector).env("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json").run().exits(1);

    let spans = spans(&collector);
    assert_eq!(
        outline(&spans, &["visor.step.item", "visor.step.attempt", "visor.outcome", "error.type"]),
        [
            "visor.run > step each: 0 1 passed",
            "visor.run > step each: 1 1 passed",
            "visor.run > step flaky: 1 failed command/execution_error",
            "visor.run > step flaky: 2 failed command/execution_error",
            "visor.run > step list: 1 passed",
            "visor.run > step outer > step outer.inner: 1 passed",
            "visor.run > step outer: 1 passed",
            "visor.run > step unwanted: 1 skipped",
            "visor.run: failed",
        ]
    );
    assert_eq!(spans.iter().filter(|span| span["status"]["code"] == 2).count(), 3);
    assert!(!json!(spans).to_string().contains("private-words"));
}

#[test]
fn each_model_request_has_a_span_with_its_tokens_and_none_of_its_text() {
    let project = Project::with_config("steps: {ask: {type: ai, ai_model: small, prompt: private-question}}");
    let (collector, model) = (collector(), FakeModel::start());
    model.reply(ModelReply::error(503, "private-complaint")).reply("private-answer");
    let visor = traced(&project, &collector).env("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json");
    model.env().iter().fold(visor, |visor, (name, value)| visor.env(name, value)).run().exits(0);

    let spans = spans(&collector);
    let keys =
        ["gen_ai.provider.name", "gen_ai.usage.input_tokens", "gen_ai.usage.output_tokens", "error.type"];
    assert_eq!(
        outline(&spans, &keys)[..2],
        ["visor.run > step ask > chat small: openai 100 20", "visor.run > step ask > chat small: openai 503"]
    );
    let sent = json!(spans).to_string();
    assert!(!sent.contains("private-") && !sent.contains(FakeModel::KEY), "{sent}");
}

#[test]
fn the_standard_variables_apply_also_from_a_dotenv_file() {
    let (project, collector) = (Project::with_config(ONE_STEP), collector());
    project.repo.write(".env", "OTEL_SERVICE_NAME=nightly-audit\nOTEL_EXPORTER_OTLP_HEADERS=team=payments\n");
    assert_eq!(traced(&project, &collector).run().exits(0).stderr, "");

    let [request] = &collector.seen()[..] else { panic!("one export was expected") };
    assert_eq!(request.path, "/v1/traces");
    assert_eq!(request.headers["content-type"], "application/x-protobuf");
    assert_eq!(request.headers["team"], "payments");
    assert!(request.body.contains("nightly-audit"));
}

#[test]
fn nothing_is_sent_or_written_unless_it_is_asked_for() {
    let (project, collector) = (Project::with_config(ONE_STEP), collector());
    for (name, value) in
        [("VISOR_TELEMETRY_ENABLED", ""), ("VISOR_TELEMETRY_ENABLED", "false"), ("OTEL_SDK_DISABLED", "true")]
    {
        traced(&project, &collector).env(name, value).run().exits(0);
    }
    assert!(collector.seen().is_empty());
    assert_eq!(project.repo.git(&["status", "--porcelain", "--ignored"]), "");
}

#[test]
fn a_collector_that_refuses_or_hangs_only_costs_a_warning() {
    let project = Project::with_config(ONE_STEP);
    let refusing = WebServer::start(|_| status(403, &[]));
    for collector in [refusing, WebServer::start(|_| hang())] {
        traced(&project, &collector).run().exits(0).logs("warning: traces were not delivered");
    }
}

#[test]
fn a_protocol_that_is_not_supported_is_named() {
    let (project, collector) = (Project::with_config(ONE_STEP), collector());
    let ran = traced(&project, &collector).env("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc").run();
    ran.exits(0).logs("telemetry is off: OTEL_EXPORTER_OTLP_PROTOCOL is `grpc`");
}

#[test]
fn a_collectors_redirect_is_reported_and_not_followed() {
    let elsewhere = collector();
    let location = elsewhere.url.clone();
    let redirecting = WebServer::start(move |_| status(307, &[("location", &location)]));
    let project = Project::with_config(ONE_STEP);
    let visor = traced(&project, &redirecting).env("OTEL_EXPORTER_OTLP_HEADERS", "x-team=private");
    visor.run().exits(0).logs("traces were not delivered");
    assert_eq!(redirecting.seen()[0].header("x-team"), "private");
    assert!(elsewhere.seen().is_empty());
}
