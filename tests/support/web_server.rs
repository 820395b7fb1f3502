//! A loopback HTTP server whose replies a test chooses, and a check of steps against servers that misbehave.

use std::convert::Infallible;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::body::{Body, Bytes};
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use futures::stream;
use serde_json::Value;
use tokio::runtime::Runtime;

use super::{Project, RunOutput, loopback};

/// The value of `$SERVICE_KEY`. Visor does not treat a variable of that name as a secret by default.
pub const KEY: &str = "k3y-0f-the-serv1ce";

/// A request as the server received it.
#[derive(Clone, Debug)]
pub struct ReceivedRequest {
    /// The method and the URI, such as `GET /items?page=2`.
    pub line: String,
    pub path: String,
    pub headers: HeaderMap,
    pub body: String,
    /// How many requests for this path came before it.
    pub repeat: usize,
}

impl ReceivedRequest {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }
}

pub struct WebServer {
    pub url: String,
    seen: Arc<Mutex<Vec<ReceivedRequest>>>,
    _runtime: Runtime,
}

impl WebServer {
    pub fn start(answer: impl Fn(&ReceivedRequest) -> Response + Send + Sync + 'static) -> Self {
        let seen = Arc::new(Mutex::new(Vec::<ReceivedRequest>::new()));
        let (log, answer) = (seen.clone(), Arc::new(answer));
        let handler = move |method: Method, uri: Uri, headers: HeaderMap, body: Bytes| async move {
            let mut log = log.lock().unwrap();
            let repeat = log.iter().filter(|earlier| earlier.path == uri.path()).count();
            log.push(ReceivedRequest {
                line: format!("{method} {uri}"),
                path: uri.path().into(),
                headers,
                body: visor_host::text(&body),
                repeat,
            });
            answer(log.last().unwrap())
        };
        let (url, runtime) = loopback::serve(Router::new().fallback(handler));
        Self { url, seen, _runtime: runtime }
    }

    pub fn seen(&self) -> Vec<ReceivedRequest> {
        self.seen.lock().unwrap().clone()
    }

    /// Returns the method and the URI of each request, oldest first.
    pub fn lines(&self) -> Vec<String> {
        self.seen().into_iter().map(|seen| seen.line).collect()
    }

    /// Runs `config` with this server as `$SERVICE_URL`.
    pub fn run(&self, config: &str) -> RunOutput {
        run_against(&Project::with_config(config), &self.url)
    }
}

/// Runs the project with `url` as `$SERVICE_URL` and [`KEY`] as `$SERVICE_KEY`.
pub fn run_against(project: &Project, url: &str) -> RunOutput {
    project.visor(&["--output", "json"]).env("SERVICE_URL", url).env("SERVICE_KEY", KEY).run()
}

/// Creates a project whose configuration is `examples/steps/<name>.yaml`.
pub fn example(name: &str) -> Project {
    let path = format!("{}/../../examples/steps/{name}.yaml", env!("CARGO_MANIFEST_DIR"));
    let project = Project::new();
    project.repo.write("visor.yaml", std::fs::read_to_string(path).unwrap()).commit("Add the example");
    project
}

pub fn json(value: Value) -> Response {
    axum::Json(value).into_response()
}

pub fn status(code: u16, headers: &[(&'static str, &str)]) -> Response {
    let headers: HeaderMap =
        headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
    (StatusCode::from_u16(code).unwrap(), headers).into_response()
}

/// Returns a reply whose headers are sent but whose body never arrives.
pub fn hang() -> Response {
    Body::from_stream(stream::pending::<Result<Bytes, Infallible>>()).into_response()
}

/// Replies with the fault that the first segment of the path names.
fn misbehave(seen: &ReceivedRequest) -> Response {
    let declared_json = [("content-type", "application/json")];
    match seen.path.split('/').nth(1).unwrap() {
        "hang" => hang(),
        "die" => Body::from_stream(stream::iter([Ok("{"), Err("gone")])).into_response(),
        "flood" => Body::from_stream(stream::repeat(Ok::<_, Infallible>(Bytes::from(vec![b' '; 1 << 20]))))
            .into_response(),
        "nonsense" => (declared_json, "<html>Sign in</html>").into_response(),
        "circle" => status(307, &[("location", &seen.path)]),
        _ => (StatusCode::INTERNAL_SERVER_ERROR, format!("oops: {} {:?}", seen.line, seen.headers))
            .into_response(),
    }
}

/// Runs a step with these `keys` against each kind of faulty server, whose URL replaces `PEER`. Asserts that
/// the step fails with the right cause and shows no credentials.
/// `one_second` is one second in the unit of the step's `timeout`. `nonsense` is the error that the step
/// should give for HTML labelled as JSON, or `None` to leave that fault out.
pub fn assert_survives_bad_peers(keys: &str, one_second: u32, nonsense: Option<&str>) {
    const SECRET_PATH: &str = "T0AbCdEfGhIjKlMnOpQr";
    let causes = [
        ("hang", Some("timed out after 1000 ms")),
        ("die", Some(" failed: ")),
        ("flood", Some("more than the response limit of 64 MB")),
        ("circle", Some("more than 10 redirects")),
        ("echo", Some("answered 500 Internal Server Error: oops")),
        ("nonsense", nonsense),
    ];
    let causes = causes.into_iter().filter_map(|(fault, cause)| Some((fault, cause?)));
    let server = WebServer::start(misbehave);
    let address = server.url.replace("//", "//user:pa55w0rd-in-url@");
    let step = |(fault, _)| {
        let keys = keys.replace("PEER", &format!("{address}/{fault}/{SECRET_PATH}?sig=s1gnature-value"));
        let timeout = if fault == "hang" { one_second } else { one_second * 120 };
        format!("  {fault}: {{ timeout: {timeout}, {keys} }}\n")
    };
    let ran = server.run(&format!("steps:\n{}", causes.clone().map(step).collect::<String>())).exits(1);
    for (fault, cause) in causes {
        assert!(error_of(&ran, fault).contains(cause), "{fault}: {}", error_of(&ran, fault));
    }
    // Warnings that quote the configuration are left out, because the user wrote the credentials there.
    let logs = ran.stderr.lines().filter(|line| !line.contains("timeout: "));
    for shown in logs.chain([ran.stdout.as_str()]) {
        for secret in [KEY, SECRET_PATH, "pa55w0rd-in-url", "s1gnature-value", "dXNlcjpwYTU1"] {
            assert!(!shown.contains(secret), "{secret} is shown in {shown}");
        }
    }
}

/// Returns the error of a step, which must have failed.
#[track_caller]
pub fn error_of(ran: &RunOutput, step: &str) -> String {
    ran.step(step)["error"].as_str().unwrap_or_else(|| panic!("{step} did not fail: {ran:#?}")).to_owned()
}

/// Returns a step's output, without the timestamp `ts` that the engine adds to it.
#[track_caller]
pub fn output_of(ran: &RunOutput, step: &str) -> Value {
    let mut output = ran.step(step)["output"].take();
    output.as_object_mut().map(|fields| fields.shift_remove("ts"));
    output
}
