//! Starts the real server on a free port of loopback, and talks to it with a real client.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Stdio};
use std::sync::LazyLock;

use reqwest::header::HeaderMap;
use reqwest::{Client, Method, RequestBuilder};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tokio::runtime::Runtime;

use crate::support::{Project, wait_until};

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

/// A running `visor serve`. Dropping it kills the process, as `kill -9` would.
pub struct Server {
    child: Child,
    log: PathBuf,
    client: Client,
    pub url: String,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
}

impl Server {
    /// Runs `visor serve` on loopback, with further `args` and variables.
    pub fn start(project: &Project, args: &[&str], env: &[(&str, &str)]) -> Self {
        Self::launch(project, &[&["serve", "--host", "127.0.0.1"], args].concat(), env)
    }

    /// Runs `visor` with `args` and `--port 0`, and waits until the port is open.
    pub fn launch(project: &Project, args: &[&str], env: &[(&str, &str)]) -> Self {
        let log = project.scratch(&format!("server-{}.log", fastrand::u64(..)));
        let mut command = project.visor(&[args, &["--port", "0"]].concat()).into_command();
        command.envs(env.iter().copied()).stdin(Stdio::null()).stdout(Stdio::piped());
        let mut child = command.stderr(File::create(&log).unwrap()).spawn().unwrap();
        let line = BufReader::new(child.stdout.take().unwrap()).lines().next();
        let client = Client::builder().no_proxy().pool_max_idle_per_host(0).build().unwrap();
        let mut server = Self { child, log, client, url: String::new() };
        server.url = line.unwrap_or_else(|| panic!("the server did not start:\n{}", server.log())).unwrap();
        server
    }

    /// Returns the server's address as `HOST:PORT`.
    pub fn address(&self) -> &str {
        self.url.split_once("://").unwrap().1
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Returns what the server has written to standard error so far.
    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    pub fn request(&self, method: Method, path: &str, headers: &[(&str, &str)]) -> RequestBuilder {
        let request = self.client.request(method, format!("{}{path}", self.url));
        headers.iter().fold(request, |request, (name, value)| request.header(*name, *value))
    }

    #[track_caller]
    pub fn post(&self, path: &str, headers: &[(&str, &str)], body: impl Into<reqwest::Body>) -> Reply {
        send(self.request(Method::POST, path, headers).body(body)).unwrap()
    }

    #[track_caller]
    pub fn get(&self, path: &str, headers: &[(&str, &str)]) -> Reply {
        send(self.request(Method::GET, path, headers)).unwrap()
    }

    /// Waits for the run with this id to end, and returns its record from `/runs`.
    #[track_caller]
    pub fn finished(&self, id: &str, headers: &[(&str, &str)]) -> Value {
        let record = || self.get(&format!("/runs/{id}"), headers).is(200).json();
        wait_until(|| record().get("finishedAt").is_some());
        record()
    }

    /// Sends SIGTERM.
    pub fn terminate(&self) {
        kill_process(Pid::from_child(&self.child), Signal::TERM).unwrap();
    }

    /// Waits for the server to exit, asserts that it succeeded, and returns its log.
    #[track_caller]
    pub fn exits(mut self) -> String {
        let (status, log) = (self.child.wait().unwrap(), self.log());
        assert!(status.success() && !log.contains("panicked at"), "{status}:\n{log}");
        log
    }

    /// Sends SIGTERM, waits for the server to exit, and returns its log.
    #[track_caller]
    pub fn stop(self) -> String {
        self.terminate();
        self.exits()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

/// Sends a request, which may fail if the server is gone.
pub fn send(request: RequestBuilder) -> reqwest::Result<Reply> {
    RUNTIME.block_on(async {
        let response = request.send().await?;
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        Ok(Reply { status, headers, text: response.text().await? })
    })
}

impl Reply {
    #[track_caller]
    pub fn is(self, status: u16) -> Self {
        assert_eq!(self.status, status, "{self:#?}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_else(|error| panic!("{error}: {self:#?}"))
    }

    /// Asserts that the delivery was accepted, and returns the id of its run.
    #[track_caller]
    pub fn id(self) -> String {
        self.is(200).json()["id"].as_str().unwrap().to_owned()
    }
}
