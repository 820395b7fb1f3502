//! The real client against a scripted server on loopback.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use http::StatusCode;
use serde_json::{Value, json};
use visor_host::{FileError, FileSource, Redactor, Secret};

use crate::*;

#[derive(Default)]
struct Script {
    replies: VecDeque<Response>,
    requests: Vec<String>,
}

struct Server(Arc<Mutex<Script>>);

impl Server {
    /// The requests so far, without the repository's prefix.
    fn requests(&self) -> Vec<String> {
        let script = self.0.lock().unwrap();
        script.requests.iter().map(|line| line.replace("/api/v3/repos/acme/widgets/", "")).collect()
    }
}

async fn answer(State(script): State<Arc<Mutex<Script>>>, request: Request) -> Response {
    let mut script = script.lock().unwrap();
    script.requests.push(format!("{} {}", request.method(), request.uri()));
    script.replies.pop_front().unwrap_or_else(|| StatusCode::IM_A_TEAPOT.into_response())
}

/// The API's root has a path, as on Enterprise Server.
async fn connect(token: &str, publish: bool, replies: Vec<Response>) -> (Client, Server) {
    let script = Arc::new(Mutex::new(Script { replies: replies.into(), requests: Vec::new() }));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let api_url = format!("http://{}/api/v3", listener.local_addr().unwrap());
    let app = axum::Router::new().fallback(answer).with_state(script.clone());
    tokio::spawn(async { axum::serve(listener, app).await });
    let settings = ClientSettings {
        api_url,
        graphql_url: None,
        repository: "acme/widgets".parse().unwrap(),
        credentials: GithubCredentials::Token(Secret::new(token.to_owned())),
        redactor: Redactor::default(),
        publish,
        retry: RetryPolicy { first_backoff: Duration::ZERO, ..RetryPolicy::default() },
    };
    (Client::connect(settings).await.unwrap(), Server(script))
}

async fn job(replies: Vec<Response>) -> (Client, Server) {
    connect("ghs_job", true, replies).await
}

fn ok(body: Value) -> Response {
    axum::Json(body).into_response()
}

fn status(code: u16) -> Response {
    StatusCode::from_u16(code).unwrap().into_response()
}

fn comment(id: u64, login: &str, body: &str) -> Value {
    json!({ "id": id, "user": { "login": login }, "body": body })
}

fn listed(comments: &[Value]) -> Vec<GithubComment> {
    serde_json::from_value(json!(comments)).unwrap()
}

#[tokio::test]
async fn paging_follows_the_link_but_stays_on_our_host() {
    let link = r#"<http://127.0.0.1:1/api/v3/repos/acme/widgets/issues/7/comments?page=2>; rel="next""#;
    let first = ([("link", link)], ok(json!([comment(1, "a", "")]))).into_response();
    let (client, server) = job(vec![first, status(502), ok(json!([comment(2, "a", "")]))]).await;
    assert_eq!(client.comments(7).await.unwrap().len(), 2);
    assert_eq!(server.requests()[1..], ["GET issues/7/comments?page=2", "GET issues/7/comments?page=2"]);
}

#[tokio::test]
async fn a_comment_that_landed_despite_an_error_is_not_posted_again() {
    let stored = ok(json!([comment(5, ACTIONS_BOT, "hello"), comment(6, "stranger", "hello")]));
    let (client, server) = job(vec![status(502), stored]).await;
    assert_eq!(client.create_comment(7, "hello").await.unwrap().id, 5);
    assert_eq!(server.requests(), ["POST issues/7/comments", "GET issues/7/comments?per_page=100"]);
}

#[tokio::test]
async fn a_rate_limited_comment_is_sent_again_without_a_search() {
    let limited = ([("retry-after", "0")], status(403)).into_response();
    let (client, server) = job(vec![limited, ok(comment(5, ACTIONS_BOT, "hello"))]).await;
    client.create_comment(7, "hello").await.unwrap();
    assert_eq!(server.requests(), ["POST issues/7/comments", "POST issues/7/comments"]);
}

#[tokio::test]
async fn a_batch_of_annotations_is_repeated_only_if_the_count_did_not_grow() {
    let note = Annotation {
        path: "a.rs".into(),
        start_line: 1,
        end_line: 1,
        annotation_level: AnnotationLevel::Notice,
        title: "t".into(),
        message: "m".into(),
        raw_details: None,
    };
    let result =
        CheckResult { conclusion: Conclusion::Success, title: "t", summary: "s", annotations: &[note] };
    let with_count = |count: u32| ok(json!({ "id": 9, "output": { "annotations_count": count } }));
    let (client, server) = job(vec![status(502), with_count(50), status(502), with_count(51)]).await;
    client.update_check_run(9, result, 50).await.unwrap();
    let round = ["PATCH check-runs/9", "GET check-runs/9"];
    assert_eq!(server.requests(), [round, round].concat());
}

#[tokio::test]
async fn a_server_that_stays_down_gets_five_tries() {
    let (client, server) = job((0..9).map(|_| status(503)).collect()).await;
    let error = client.pull_request(7).await.unwrap_err();
    assert_eq!((error.kind, server.requests().len()), (ErrorKind::Unavailable, 5));
}

#[tokio::test]
async fn a_personal_token_edits_its_owners_comment_and_not_an_earlier_copy() {
    let body = marker::wrap("id", "old");
    let comments = listed(&[comment(1, ACTIONS_BOT, &body), comment(2, "mia", &body)]);
    let replies = vec![ok(json!({ "login": "mia" })), ok(comment(2, "mia", ""))];
    let (client, server) = connect("ghp_personal", true, replies).await;
    client.put_comment(7, &comments, "id", |_| Some("new".into())).await.unwrap();
    assert_eq!(server.requests(), ["GET /api/v3/user", "PATCH issues/comments/2"]);
}

#[tokio::test]
async fn an_apps_token_that_is_known_only_by_writing_still_ends_with_one_comment() {
    let comments = listed(&[comment(1, "acme[bot]", &marker::wrap("id", "old"))]);
    let replies = vec![ok(comment(2, "acme[bot]", "")), ok(comment(1, "acme[bot]", "")), status(204)];
    let (client, server) = job(replies).await;
    let kept = client.put_comment(7, &comments, "id", |_| Some("new".into())).await.unwrap();
    assert_eq!(kept.unwrap().id, 1);
    assert_eq!(server.requests()[1..], ["PATCH issues/comments/1", "DELETE issues/comments/2"]);
}

#[tokio::test]
async fn a_comment_deleted_meanwhile_is_posted_anew_and_an_unchanged_one_is_left() {
    let comments = listed(&[comment(1, ACTIONS_BOT, &marker::wrap("id", "old"))]);
    let (client, server) = job(vec![status(404), ok(comment(2, ACTIONS_BOT, ""))]).await;
    client.put_comment(7, &comments, "id", |_| Some("old".into())).await.unwrap();
    client.put_comment(7, &comments, "id", |_| Some("new".into())).await.unwrap();
    assert_eq!(server.requests(), ["PATCH issues/comments/1", "POST issues/7/comments"]);
}

#[tokio::test]
async fn without_publishing_writes_are_recorded_and_not_sent() {
    let (client, server) = connect("ghs_job", false, Vec::new()).await;
    client.create_comment(7, "hello").await.unwrap();
    client.remove_label(7, "a/b").await.unwrap();
    let writes = client.withheld_writes();
    assert_eq!(writes[0].body, Some(json!({ "body": "hello" })));
    assert_eq!(writes[1].request, "DELETE /repos/acme/widgets/issues/7/labels/a%2Fb");
    assert!(server.requests().is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_commits_files_are_requested_once_and_a_folder_is_no_file() {
    let folder = ok(json!([{ "path": "src/a", "type": "file" }]));
    let (client, server) = job(vec![vec![0xff, 0].into_response(), folder]).await;
    let files = RemoteFiles::new(client, "abc");
    assert_eq!(files.read("a b#.png").unwrap(), [0xff, 0]);
    assert_eq!(files.read("./a b#.png").unwrap(), [0xff, 0]);
    assert!(matches!(files.read("src"), Err(FileError::NotFound { .. })));
    assert!(matches!(files.read("../x"), Err(FileError::Outside { .. })));
    assert_eq!(server.requests(), ["GET contents/a%20b%23.png?ref=abc", "GET contents/src?ref=abc"]);
}
