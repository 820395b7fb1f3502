//! What an accepted delivery runs, and what its steps see.

use serde_json::{Value, json};

use super::{TRACING_STEPS, project, stored_runs};
use crate::support::server::Server;
use crate::support::wait_until;
use crate::support::web_server::example;

/// Delivers `body`, waits for its run, and returns the output of `step`.
fn output_of(server: &Server, step: &str, headers: &[(&str, &str)], body: &'static str) -> Value {
    let run = server.finished(&server.post("/hook", headers, body).id(), &[]);
    assert_eq!(run["status"], "passed", "{run:#}");
    run["result"][step][0]["output"].clone()
}

#[test]
fn the_example_announces_a_deployment() {
    let project = example("http_input");
    let server = Server::start(&project, &[], &[("WEBHOOK_SECRET", "change-me-please")]);
    let token = [("Authorization", "Bearer change-me-please")];
    let reply = server.post("/hooks/deploy?from=ci", &token, r#"{"release": {"tag": "v1.4.0"}}"#).is(200);
    let id = reply.json()["id"].as_str().unwrap().to_owned();
    assert_eq!(reply.json(), json!({"status": "success", "endpoint": "/hooks/deploy", "id": id}));
    let run = server.finished(&id, &token);
    assert_eq!([&run["status"], &run["event"]], ["passed", "webhook_received"]);
    let log = server.stop();
    assert!(log.contains(&format!("run {id}: announce: v1.4.0 is now in production")), "{log}");
}

#[test]
fn simultaneous_deliveries_each_run_their_own_steps_on_their_own_payload() {
    let others = "
  other: {type: http_input, endpoint: /other}
  after-other: {type: command, depends_on: [other], exec: echo other >> $TRACE}
  unrelated: {type: command, exec: echo unrelated >> $TRACE}";
    let project = project("", &format!("{TRACING_STEPS}{others}"));
    let server = Server::start(&project, &[], &[]);
    let names: Vec<_> = (10..22).map(|number| format!("{number} it's \"$(id)\" {{{{ 1 }}}} é")).collect();
    std::thread::scope(|scope| {
        for name in &names {
            let body = json!({ "name": name }).to_string();
            scope.spawn(|| server.finished(&server.post("/hook", &[], body).id(), &[]));
        }
    });
    let mut noted = project.trace();
    noted.sort();
    assert_eq!(noted, names);
}

#[test]
fn a_payload_is_read_directly_or_as_data_and_text_stays_text() {
    let steps = "
  hook: {type: http_input, endpoint: /hook}
  see: {type: script, depends_on: [hook], content: 'return [outputs.hook.n, outputs.hook.data]'}";
    let project = project("", steps);
    let server = Server::start(&project, &[], &[]);
    for (body, seen) in [
        (r#"{"n": 1}"#, json!([1, {"n": 1}])),
        ("\u{feff}{\"n\": 1}\r\n", json!([1, {"n": 1}])),
        (r#"{"n": 1, "data": 2}"#, json!([1, {"n": 1, "data": 2}])),
        ("[1, 2]", json!([null, [1, 2]])),
        ("a=1&b=2", json!([null, "a=1&b=2"])),
        ("", json!([null, ""])),
    ] {
        assert_eq!(output_of(&server, "see", &[], body), seen);
    }
}

#[test]
fn transforms_see_the_headers_without_credentials_and_the_endpoints_comes_first() {
    let endpoint = r#"{"n": {{ webhook.n | plus: 1 }}, "headers": {{ headers | json }}}"#;
    let steps = r#"
  hook:
    type: http_input
    endpoint: /hook
    transform: '{"n": {{ webhook.n | times: 10 }}, "seen": {{ webhook.headers | json }}, "at": "{{ timestamp }}"}'"#;
    let project = project(&format!("endpoints: [{{path: /hook, transform: '{endpoint}'}}]"), steps);
    let server = Server::start(&project, &[], &[]);
    let hidden = ["Authorization", "Cookie", "X-Hub-Signature", "X-Gitlab-Token", "X-Api-Key"];
    let headers = [&hidden.map(|name| (name, "private"))[..], &[("X-Kind", "a"), ("X-Kind", "b")]].concat();
    let output = output_of(&server, "hook", &headers, r#"{"n": 1}"#);
    assert_eq!((&output["n"], &output["seen"]["x-kind"]), (&json!(20), &json!("a, b")));
    assert!(!output.to_string().contains("private") && output["at"].as_str().unwrap().ends_with('Z'));
}

#[test]
fn a_transform_that_breaks_fails_the_step_whether_it_is_the_endpoints_or_the_steps() {
    let transform = r#"transform: '{"name": "{{ webhook.name }}"}'"#;
    let step = |keys: &str| format!("\n  hook: {{type: http_input, endpoint: /hook, {keys}}}");
    for project in [
        project(&format!("endpoints: [{{path: /hook, {transform}}}]"), &step("")),
        project("endpoints: [{path: /hook}]", &step(transform)),
    ] {
        let server = Server::start(&project, &[], &[]);
        assert_eq!(output_of(&server, "hook", &[], r#"{"name": "plain"}"#)["name"], "plain");
        let run = server.finished(&server.post("/hook", &[], r#"{"name": "a \" quote"}"#).id(), &[]);
        assert_eq!(run["status"], "failed");
        assert_eq!(run["result"]["hook"][0]["issues"][0]["ruleId"], "hook/webhook_input/transform_error");
    }
}

#[test]
fn a_schema_judges_the_payload_and_for_each_walks_it() {
    let steps = "
  hook:
    type: http_input
    endpoint: /hook
    schema: {type: object, required: [name], properties: {name: {}}, additionalProperties: false}
  list: {type: http_input, endpoint: /the lïst, forEach: true, transform_js: webhook.names}
  each: {type: command, depends_on: [list], exec: 'echo {{ outputs.list }} >> $TRACE'}";
    let project = project("", steps);
    let server = Server::start(&project, &[], &[]);
    let status = |path, body| server.finished(&server.post(path, &[], body).id(), &[])["status"].clone();
    assert_eq!(status("/hook", r#"{"name": 1}"#), "passed");
    assert_eq!(status("/hook", r#"{"other": 1}"#), "failed");
    assert_eq!(status("/the lïst", r#"{"names": ["a", "b"]}"#), "passed");
    assert_eq!(project.trace(), ["a", "b"]);
}

#[test]
fn a_repeated_key_runs_once() {
    let project = project("", TRACING_STEPS);
    let server = Server::start(&project, &[], &[]);
    for key in [[("Idempotency-Key", "one")], [("X-GitHub-Delivery", "two")]] {
        let id = server.post("/hook", &key, r#"{"name": "first"}"#).id();
        let again = server.post("/hook", &key, r#"{"name": "second"}"#).is(200).json();
        assert_eq!(again, json!({"status": "success", "endpoint": "/hook", "id": id, "repeated": true}));
        server.finished(&id, &[]);
    }
    assert_eq!((stored_runs(&project), project.trace()), (2, vec!["first".to_owned(); 2]));
    let blank = || server.post("/hook", &[("Idempotency-Key", "")], "{}").id();
    assert_ne!(blank(), blank());
}

#[test]
fn a_single_run_has_no_payload_and_points_to_the_server() {
    let ran = project("", TRACING_STEPS)
        .run(&[])
        .exits(0)
        .traces(&[""])
        .logs("takes no webhooks; `visor serve` does");
    assert_eq!(ran.step("hook").get("output"), None);
}

#[test]
fn the_recipe_for_an_optional_field_keeps_false_and_empty_values() {
    let recipe = r#"{{ webhook.name | json | default: "null" }}"#;
    let steps = format!(
        "
  hook: {{type: http_input, endpoint: /hook, transform: '[{recipe}]'}}
  bare: {{type: http_input, endpoint: /bare, transform: '{{{{ webhook.name | json }}}}'}}"
    );
    let project = project("", &steps);
    let server = Server::start(&project, &[], &[]);
    let run = |path, body: Value| server.finished(&server.post(path, &[], body.to_string()).id(), &[]);
    for body in
        [json!({"name": false}), json!({"name": ""}), json!({"name": []}), json!({"name": 0}), json!({})]
    {
        assert_eq!(run("/hook", body.clone())["result"]["hook"][0]["output"]["data"], json!([body["name"]]));
    }
    let failed = run("/bare", json!({}));
    assert!(failed["error"].as_str().unwrap().contains(recipe), "{failed}");
}

#[test]
fn the_result_of_a_deeply_nested_payload_is_still_an_object() {
    let project = project("", "\n  hook: {type: http_input, endpoint: /hook}");
    let server = Server::start(&project, &[], &[]);
    for (open, close) in [(r#"{"a":"#, "}"), ("[", "]")] {
        let body = format!("{}1{}", open.repeat(126), close.repeat(126));
        let id = server.post("/hook", &[], body.clone()).id();
        let record = || server.get(&format!("/runs/{id}"), &[]).is(200).text;
        wait_until(|| record().contains("finishedAt"));
        assert!(record().contains(r#""result":{"#) && record().contains(&body), "{}", record());
        project.visor(&["runs", &id]).run().exits(0).prints("hook: passed");
        project.visor(&["runs", &id, "-o", "json"]).run().exits(0).prints(r#""result": {"#);
    }
}
