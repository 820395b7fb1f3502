//! Who may send deliveries and read runs, and which address the server listens on.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::{TRACING_STEPS, begin_delivery, project, status_on, stored_runs};
use crate::support::server::Server;

#[test]
fn a_bearer_token_guards_everything_but_the_health_check() {
    let project = project("auth: {type: bearer_token, secret: '${HOOK_WORD}'}", TRACING_STEPS);
    let server = Server::start(&project, &[], &[("HOOK_WORD", "open-sesame\n")]);
    for wrong in
        ["", "Bearer", "Bearer ${HOOK_WORD}", "Bearer open-sesam", "Basic open-sesame", "open-sesame"]
    {
        let reply = server.post("/hook", &[("Authorization", wrong)], "{}").is(401);
        assert_eq!(reply.headers["www-authenticate"], r#"Bearer realm="Visor""#);
    }
    server.post("/unknown", &[], "{}").is(401);
    assert_eq!(status_on(&begin_delivery(&server, "Content-Length: 1000")), 401);
    assert_eq!(stored_runs(&project), 0);

    let token = [("Authorization", "bearer  open-sesame")];
    let id = server.post("/hook", &token, r#"{"name": "open-sesame"}"#).id();
    assert_eq!(server.finished(&id, &token)["result"]["hook"][0]["output"]["name"], "***");
    server.get(&format!("/runs/{id}"), &[]).is(401);
    server.get("/metrics", &[]).is(401);
    server.get("/healthz", &[]).is(200);
}

#[test]
fn a_basic_password_may_hold_a_colon_and_a_dollar() {
    let project = project("auth: {type: basic, username: zoë, password: 'a:b$UNSET'}", TRACING_STEPS);
    let server = Server::start(&project, &[], &[]);
    for (pair, status) in [("zoë:a:b$UNSET", 200), ("zoë:a", 401), ("zoë:a:b", 401), ("eve:a:b$UNSET", 401)]
    {
        let header = format!("Basic {}", BASE64_STANDARD.encode(pair));
        server.post("/hook", &[("Authorization", &header)], "{}").is(status);
    }
    assert_eq!(stored_runs(&project), 1);
}

#[test]
fn a_signature_covers_the_bytes_that_were_sent() {
    let project = project("auth: {type: hmac, secret: Jefe}", TRACING_STEPS);
    let server = Server::start(&project, &[], &[]);
    // The second test case of RFC 4231.
    let known = "sha256=5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843";
    for name in ["X-Webhook-Signature", "X-Hub-Signature-256"] {
        server.post("/hook", &[(name, known)], "what do ya want for nothing?").is(200);
        server.post("/hook", &[(name, known)], "what do ya want for nothing!").is(401);
    }
    let body = format!("{{ \"name\" :\t\"\\u00e9\", \"padding\": \"{}\" }}", " ".repeat(300_000));
    let key = aws_lc_rs::hmac::Key::new(aws_lc_rs::hmac::HMAC_SHA256, b"Jefe");
    let tag = aws_lc_rs::hmac::sign(&key, body.as_bytes());
    let signature: String = tag.as_ref().iter().map(|byte| format!("{byte:02X}")).collect();
    let signature = format!("sha256={signature}");
    server.post("/hook", &[("X-Webhook-Signature", &signature)], body.clone()).is(200);
    server.post("/unknown", &[("X-Webhook-Signature", &signature)], body.clone()).is(404);
    for wrong in ["", "sha256=", &signature[..40], &signature[7..]] {
        server.post("/hook", &[("X-Webhook-Signature", wrong)], body.clone()).is(401);
    }
    assert_eq!(stored_runs(&project), 3);
}

#[test]
fn under_hmac_a_derived_token_reads_and_cannot_deliver() {
    let project = project("auth: {type: hmac, secret: Jefe}", TRACING_STEPS);
    let server = Server::start(&project, &[], &[]);
    let digest = aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, b"visor-read:Jefe");
    let digits: String = digest.as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
    let token = [("Authorization", &*format!("Bearer {digits}"))];
    server.get("/metrics", &token).is(200);
    server.get("/runs/none", &token).is(404);
    server.get("/runs/none", &[("Authorization", "Bearer Jefe")]).is(401);
    server.post("/hook", &token, "{}").is(401);
}

#[test]
fn a_secret_that_yields_nothing_stops_the_start() {
    for (secret, problem) in [
        ("${UNSET}", "needs the variable UNSET, which is unset or empty"),
        ("$UNSET", "needs the variable UNSET"),
        ("prefix-${{ env.BLANK }}", "needs the variable BLANK"),
        ("${lower}", "is not expanded"),
        ("{{ env.BLANK }}", "is not expanded"),
        (" ", "is missing or empty"),
    ] {
        let project = project(&format!("auth: {{type: hmac, secret: '{secret}'}}"), TRACING_STEPS);
        let ran = project.visor(&["serve", "--host", "127.0.0.1", "--port", "0"]).env("BLANK", " ").run();
        ran.exits(1).logs(&format!("`http_server.auth.secret` {problem}"));
    }
}

#[test]
fn without_auth_only_an_explicit_host_leaves_loopback_and_it_draws_a_warning() {
    let steps = "\n  hook: {type: http_input, endpoint: /hook}";
    for (keys, host, warns) in [
        ("", "127.0.0.1", false),
        ("host: 0.0.0.0", "0.0.0.0", true),
        ("auth: {type: hmac, secret: s}", "0.0.0.0", false),
    ] {
        let project = project(keys, steps);
        let server = Server::launch(&project, &["serve"], &[]);
        assert!(server.url.starts_with(&format!("http://{host}:")), "{}", server.url);
        assert_eq!(server.stop().contains("anyone who can reach"), warns);
    }
}
