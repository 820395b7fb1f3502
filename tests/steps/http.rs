//! `http` and `http_client` steps, and the tools that make HTTP requests.

use axum::response::IntoResponse;
use serde_json::json;

use crate::support::Project;
use crate::support::web_server::{
    KEY, WebServer, assert_survives_bad_peers, error_of, example, json, output_of, run_against, status,
};

fn agreeable() -> WebServer {
    WebServer::start(|_| "ok".into_response())
}

#[test]
fn the_http_example_posts_findings_as_valid_json() {
    let server = agreeable();
    run_against(&example("http"), &format!("{}/hook", server.url)).exits(0);
    assert_eq!(server.lines(), ["POST /hook"]);
    assert_eq!(server.seen()[0].header("content-type"), "application/json");
    assert_eq!(server.seen()[0].json(), json!({"text": "1 to fix in 3 files\nREADME.md: Say \"why\" first"}));
}

#[test]
fn a_step_with_only_a_url_runs_in_both_spellings_and_sends_its_dependencies() {
    for keys in ["type: webhook", "type: http\n    method: POST"] {
        let server = WebServer::start(|_| status(204, &[]));
        server.run(&format!("steps:\n  notify:\n    {keys}\n    url: {}\n", server.url)).exits(0);
        assert_eq!(server.seen()[0].json()["text"], "Visor: notify");
    }
    let server = agreeable();
    let config = r#"steps:
  count: { type: script, content: "({n: 2})" }
  unrelated: { type: noop }
  notify: { type: http, url: $SERVICE_URL, depends_on: [count] }
"#;
    server.run(config).exits(0);
    let results = &server.seen()[0].json()["results"];
    assert_eq!(results.as_object().unwrap().keys().collect::<Vec<_>>(), ["count"]);
    assert_eq!((&results["count"]["issues"], &results["count"]["output"]["n"]), (&json!([]), &json!(2)));
}

#[test]
fn a_text_body_sees_whole_results_and_comments_come_back_as_findings() {
    let comments =
        json!([{"message": "Too long", "category": "style"}, {"file": "a.rs", "line": 3, "message": "No"}]);
    let server = WebServer::start(move |_| json(json!({"comments": comments})));
    let config = r#"steps:
  items: { type: script, content: "[{id: 7}]", forEach: true }
  notify:
    type: http
    depends_on: [items]
    url: $SERVICE_URL
    metadata: { team: core }
    body: "{{ metadata.team }} {{ outputs.items.output.id }} {{ outputs.items.id }} {{ outputs.items.issues.size }}"
"#;
    let issues = server.run(config).exits(0).step("notify")["issues"].take();
    assert_eq!(server.seen()[0].json(), json!({"message": "core 7 7 0"}));
    let summary =
        |index: usize| ["file", "severity", "ruleId"].map(|key| issues[index][key].as_str().unwrap());
    assert_eq!(summary(0), ["unknown", "info", "notify/webhook/style"]);
    assert_eq!(summary(1), ["a.rs", "info", "notify/webhook/logic"]);
}

#[test]
fn the_http_client_example_fetches_each_ticket() {
    let server = WebServer::start(|seen| match seen.path.as_str() {
        "/tickets" => json(json!({"tickets": [{"id": 1}, {"id": "a/b c"}]})),
        path => json(json!({"title": path})),
    });
    let ran = run_against(&example("http_client"), &server.url).exits(0);
    assert_eq!(server.lines(), ["GET /tickets?state=open", "GET /tickets/1", "GET /tickets/a%2Fb%20c"]);
    assert_eq!(server.seen()[2].header("authorization"), format!("Bearer {KEY}"));
    assert_eq!(output_of(&ran, "ticket"), json!(["/tickets/1", "/tickets/a%2Fb%20c"]));
}

#[test]
fn interpolated_values_and_variables_stay_text() {
    let server = agreeable();
    let config = r#"steps:
  value: { type: script, content: '"$SERVICE_KEY&b=1\r\nX-Added: yes"' }
  send:
    type: http_client
    depends_on: [value]
    method: put
    url: $SERVICE_URL/x?first=1
    query: { a: "{{ outputs.value }}", list: [1, 2] }
    headers: { X-Note: "{{ outputs.value }}", X-Odd: "${ODD} {{ 1 | plus: 1 }}" }
    body: { text: "{{ outputs.value }}", key: "${{ env.SERVICE_KEY }}" }
"#;
    let project = Project::with_config(config);
    project
        .visor(&[])
        .env("SERVICE_URL", &server.url)
        .env("SERVICE_KEY", KEY)
        .env("ODD", "{{ a }}{%")
        .run()
        .exits(0);
    let seen = &server.seen()[0];
    assert_eq!(seen.line, "PUT /x?first=1&a=%24SERVICE_KEY%26b%3D1%0D%0AX-Added%3A+yes&list=1&list=2");
    let headers = ["x-note", "x-added", "x-odd"].map(|name| seen.header(name));
    assert_eq!(headers, ["$SERVICE_KEY&b=1  X-Added: yes", "", "{{ a }}{% 2"]);
    assert_eq!(seen.json(), json!({"text": "$SERVICE_KEY&b=1\r\nX-Added: yes", "key": KEY}));
}

#[test]
fn an_oauth_token_is_shared_masked_and_renewed_when_refused() {
    let server = WebServer::start(|seen| match (seen.path.as_str(), seen.repeat) {
        ("/token", count) => {
            json(json!({"access_token": format!("granted-token-{count}"), "expires_in": 3600}))
        }
        (_, 2) => status(401, &[]),
        _ => json(json!({"you": seen.header("authorization")})),
    });
    let config = r#"steps:
  items: { type: script, content: "[1, 2, 3]", forEach: true }
  get:
    type: http_client
    depends_on: [items]
    url: $SERVICE_URL/data
    auth:
      type: oauth2_client_credentials
      token_url: $SERVICE_URL/token
      client_id: me
      client_secret: ${SERVICE_KEY}
      scopes: [read, write]
"#;
    let ran = server.run(config).exits(0).prints("Bearer ***");
    assert!(!ran.stdout.contains("granted-token"));
    let seen = server.seen();
    let sent: Vec<_> = seen.iter().map(|seen| seen.header("authorization")).collect();
    let (basic, first) = ("Basic bWU6azN5LTBmLXRoZS1zZXJ2MWNl", "Bearer granted-token-0");
    assert_eq!(sent, [basic, first, first, first, basic, "Bearer granted-token-1"]);
    assert_eq!(seen[0].body, "grant_type=client_credentials&scope=read+write");
}

#[test]
fn only_a_request_that_was_turned_away_is_repeated() {
    let server = WebServer::start(|seen| match (seen.path.as_str(), seen.repeat) {
        ("/busy", 0) => status(429, &[("retry-after", "0")]),
        ("/busy", 1) => status(503, &[("retry-after", "Thu, 01 Jan 2015 00:00:00 GMT")]),
        ("/busy", _) => "done".into_response(),
        ("/later", _) => status(429, &[("retry-after", "3600")]),
        ("/never", _) => status(429, &[]),
        _ => status(500, &[]),
    });
    let config = "steps:
  busy: { type: http_client, url: $SERVICE_URL/busy, rate_limit: { initial_delay_ms: 99000 } }
  later: { type: http_client, url: $SERVICE_URL/later }
  never: { type: http_client, url: $SERVICE_URL/never, rate_limit: { max_retries: 2, initial_delay_ms: 1 } }
  broken: { type: http, url: $SERVICE_URL/broken }
";
    let ran = server.run(config).exits(1).logs("503 Service Unavailable; trying again in 0 ms");
    assert_eq!(output_of(&ran, "busy"), "done");
    assert!(error_of(&ran, "later").ends_with("429 Too Many Requests (Retry-After: 3600)"));
    let tries = |path| server.seen().iter().filter(|seen| seen.path == path).count();
    assert_eq!(["/busy", "/later", "/never", "/broken"].map(tries), [3, 1, 3, 1]);
}

#[test]
fn a_step_and_a_tool_with_one_key_share_its_rate_limit() {
    let server = agreeable();
    let config = "tools:
  api: { type: http_client, base_url: $SERVICE_URL, rate_limit: &limit { key: k, requests: 1, per: hour } }
steps:
  first: { type: mcp, transport: custom, method: api, methodArgs: { path: /first } }
  second: { type: http_client, depends_on: [first], url: $SERVICE_URL/second, rate_limit: *limit, timeout: 1000 }
";
    assert!(error_of(&server.run(config).exits(1), "second").contains("timed out"));
    assert_eq!(server.lines(), ["GET /first"]);
}

#[test]
fn a_request_that_outlasts_the_step_always_gives_the_same_result() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = silent.local_addr().unwrap();
    let step = |number| format!("  s{number}: {{type: http_client, url: 'http://{address}', timeout: 50}}\n");
    let ran = agreeable().run(&format!("steps:\n{}", (0..40).map(step).collect::<String>())).exits(1);
    for number in 0..40 {
        assert_eq!(output_of(&ran, &format!("s{number}"))["timeout"], true);
    }
}

#[test]
fn a_redirect_takes_neither_headers_nor_a_body_to_another_host() {
    let other = agreeable();
    let elsewhere = format!("{}/landed", other.url);
    let server = WebServer::start(move |seen| match seen.path.as_str() {
        "/moved" => status(301, &[("location", "/away")]),
        _ => status(307, &[("location", &elsewhere)]),
    });
    let config = "steps:
  get:
    type: http_client
    url: $SERVICE_URL/moved
    headers: { X-Custom: $SERVICE_KEY }
    auth: { type: bearer, token: $SERVICE_KEY }
  post: { type: http, depends_on: [get], url: $SERVICE_URL/moved, body: private }
";
    let ran = server.run(config).exits(1);
    assert_eq!(output_of(&ran, "get"), "ok");
    assert!(error_of(&ran, "post").contains(&format!("a redirect to another host, {}", other.url)));
    assert_eq!(server.lines(), ["GET /moved", "GET /away", "POST /moved", "POST /away"]);
    assert_eq!(server.seen()[1].header("x-custom"), KEY);
    assert_eq!(other.lines(), ["GET /landed"]);
    assert!(!format!("{:?}", other.seen()).contains(KEY));
}

#[test]
fn a_download_lands_whole_where_commands_run_or_not_at_all() {
    let server = WebServer::start(|seen| match seen.path.as_str() {
        "/file" => vec![0xff_u8, 0, 1].into_response(),
        _ => status(404, &[]),
    });
    let config = r#"steps:
  first: { type: http_client, url: $SERVICE_URL/file, output_file: out/a.bin }
  again: { type: http_client, depends_on: [first], url: $SERVICE_URL/file, output_file: out/a.bin }
  missing:
    { type: http_client, depends_on: [again], url: $SERVICE_URL/no, output_file: out/b.bin, continue_on_failure: true }
  look: { type: command, depends_on: [missing], exec: "ls -A out >> $TRACE; od -An -tx1 out/a.bin >> $TRACE" }
  name: { type: script, content: "'../escaped'" }
  climb: { type: http_client, depends_on: [name], url: $SERVICE_URL/file, output_file: "{{ outputs.name }}" }
"#;
    let ran = server.run(config).traces(&["a.bin", " ff 00 01"]);
    assert_eq!(server.lines(), ["GET /file", "GET /no"]);
    assert_eq!(["first", "again"].map(|step| output_of(&ran, step)["cached"].take()), [false, true]);
    assert!(error_of(&ran, "climb").contains("a value put `..` into `output_file`"));
}

#[test]
fn an_unset_address_is_explained() {
    let ran =
        Project::with_config("steps:\n  get: { type: http_client, url: '${NOWHERE}/x' }\n").run(&[]).exits(1);
    assert!(error_of(&ran, "get").contains("is a variable that it names unset?"));
}

#[test]
fn a_bad_peer_fails_an_http_step() {
    assert_survives_bad_peers("type: http, url: 'PEER', headers: { X-Key: $SERVICE_KEY }", 1000, None);
}

#[test]
fn a_bad_peer_fails_an_http_client_step() {
    let keys = "type: http_client, url: 'PEER', headers: { Authorization: Token $SERVICE_KEY }";
    assert_survives_bad_peers(
        keys,
        1000,
        Some("invalid JSON (expected value at line 1 column 1): <html>Sign in"),
    );
}

const PETS: &str = r##"
openapi: 3.0.3
servers: [{ url: /v1 }]
security: [{ key: [] }]
components:
  securitySchemes:
    key: { type: apiKey, in: header, name: X-Pet-Key }
    admin: { type: http, scheme: basic }
  schemas:
    Pet: { type: object, required: [name], properties: { name: { type: string }, mother: { $ref: "#/components/schemas/Pet" } } }
paths:
  /pets/{id}:
    parameters: [{ name: id, in: path, schema: { type: string } }]
    get:
      operationId: getPet
      parameters: [{ name: fields, in: query, schema: { type: array } }, { name: X-Trace, in: header }]
    put:
      security: [{ admin: [] }]
      requestBody: { required: true, content: { application/json: { schema: { $ref: "#/components/schemas/Pet" } } } }
    delete: { operationId: deletePet }
"##;

#[test]
fn an_openapi_document_becomes_tools() {
    let server = WebServer::start(|seen| match seen.path.as_str() {
        "/openapi.yaml" => PETS.into_response(),
        _ => json(json!({"fine": true})),
    });
    let config = r#"tools:
  pets:
    type: api
    spec: ${SERVICE_URL}/openapi.yaml
    overlays: [{ actions: [{ target: "$.paths['/pets/{id}'].put", update: { operationId: putPet } }] }]
    blacklist: ["DELETE:/pets/{id}"]
    namePrefix: shop_
    apiKey: ${SERVICE_KEY}
    securityCredentials: { admin: "root:hunter22" }
steps:
  get: { type: mcp, transport: custom, method: shop_getPet, methodArgs: { id: a/b, fields: [x, y], X-Trace: t } }
  put: { type: mcp, depends_on: [get], transport: custom, method: shop_putPet, methodArgs: { id: "1", requestBody: { name: Rex } } }
  nameless: { type: mcp, depends_on: [put], transport: custom, method: shop_putPet, methodArgs: { id: "1", requestBody: {} } }
  delete: { type: mcp, depends_on: [put], transport: custom, method: shop_deletePet, methodArgs: { id: "1" } }
"#;
    let ran = server.run(config).exits(1);
    assert_eq!(
        server.lines(),
        ["GET /openapi.yaml", "GET /v1/pets/a%2Fb?fields=x&fields=y", "PUT /v1/pets/1"]
    );
    let seen = server.seen();
    assert_eq!(["x-pet-key", "x-trace", "x-mcp"].map(|name| seen[1].header(name)), [KEY, "t", "1"]);
    assert_eq!(
        ["x-pet-key", "authorization"].map(|name| seen[2].header(name)),
        ["", "Basic cm9vdDpodW50ZXIyMg=="]
    );
    assert_eq!(seen[2].json(), json!({"name": "Rex"}));
    assert_eq!(output_of(&ran, "get"), json!({"fine": true}));
    assert!(error_of(&ran, "nameless").contains("\"name\" is a required property"));
    assert!(error_of(&ran, "delete").contains("shop_deletePet"));
}

#[test]
fn an_http_client_tool_stays_below_its_base_url() {
    let server = agreeable();
    let config = "tools:
  tracker: { type: http_client, base_url: $SERVICE_URL/api, auth: { type: bearer, token: $SERVICE_KEY } }
steps:
  inside: { type: mcp, transport: custom, method: tracker, methodArgs: { path: /a, method: POST, query: { q: x y }, body: [1] } }
  outside: { type: mcp, transport: custom, method: tracker, methodArgs: { path: ../admin } }
";
    let ran = server.run(config).exits(1);
    assert_eq!(server.lines(), ["POST /api/a?q=x+y"]);
    assert_eq!(
        (server.seen()[0].header("authorization"), server.seen()[0].json()),
        (&*format!("Bearer {KEY}"), json!([1]))
    );
    assert!(error_of(&ran, "outside").contains("the path leads out of the base URL"));
}

#[test]
fn a_compressed_reply_is_named_as_the_cause() {
    for kind in ["application/json", "text/plain"] {
        let headers = [("content-encoding", "gzip"), ("content-type", kind)];
        let server = WebServer::start(move |_| (headers, &b"\x1f\x8b\x08"[..]).into_response());
        let ran = server.run("steps: {get: {type: http_client, url: $SERVICE_URL}}").exits(1);
        let error = error_of(&ran, "get");
        assert!(error.contains("`Content-Encoding: gzip`") && !error.contains("JSON"), "{error}");
    }
}

#[test]
fn a_header_that_an_unset_variable_leaves_empty_is_warned_of() {
    let headers = "{Authorization: 'Bearer ${UNSET}', X-Team: '${UNSET}', X-Version: 'v1${UNSET}'}";
    let config = format!("steps: {{get: {{type: http_client, url: $SERVICE_URL, headers: {headers}}}}}");
    let ran = agreeable().run(&config).exits(0);
    let ran = ran.logs("`Authorization` has no value, as UNSET is not set").logs("`X-Team` has no value");
    assert!(!ran.stderr.contains("X-Version"), "{}", ran.stderr);
}
