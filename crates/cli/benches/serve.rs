//! A benchmark of webhook deliveries to `visor serve`, on SQLite.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use futures::future::join_all;
use reqwest::{Client, RequestBuilder};
use serde_json::json;
use tokio::runtime::Builder;
use visor_testkit::Repo;

use crate::measure::{ResourceUsage, visor};
use crate::report::{BenchmarkReport, PerformanceTarget, SizeResult};

const CONNECTIONS: usize = 64;

const CONFIG: &str = "
version: '1.0'
steps:
  hook: {type: http_input, endpoint: /hook}
  done: {type: noop, depends_on: hook}
";

pub fn deliveries() -> BenchmarkReport {
    // The database goes under `target`, because `/tmp` may be in memory, where synchronous writes are free.
    let (repo, disk) = (Repo::new(), tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap());
    repo.write("visor.yaml", CONFIG);
    let mut idle = 0.0;
    let rows = [10_000, 100_000].map(|count| {
        let server = RunningServer::start(&repo, disk.path().join(format!("{count}.db")).to_str().unwrap());
        let client = Client::builder().no_proxy().build().unwrap();
        let runtime = Builder::new_current_thread().enable_all().build().unwrap();
        let health = |_| client.get(format!("{}/healthz", server.url));
        runtime.block_on(send(1, health));
        idle = server.megabytes("VmRSS:");

        let floor = runtime.block_on(send(count, health));
        let cpu_before = server.cpu();
        let wall = runtime.block_on(send(count, |number| {
            let body = json!({"number": number, "padding": "x".repeat(1000)});
            client.post(format!("{}/hook", server.url)).header("Idempotency-Key", number).json(&body)
        }));
        let measured =
            ResourceUsage { wall, cpu: server.cpu() - cpu_before, megabytes: server.megabytes("VmHWM:") };
        assert_eq!(server.kill_and_count(&repo), count);
        SizeResult::new(count, "request", measured, floor)
    });
    let [usual, tenfold] = rows.each_ref().map(|row| row.visor);
    BenchmarkReport {
        work: "Stores and acknowledges 1 KB webhooks with keys from 64 connections on SQLite, while it runs them",
        floor: "As many requests for `/healthz` on the same connections",
        targets: vec![
            PerformanceTarget::at_least(
                "Deliveries a second",
                100_000.0 / tenfold.wall.as_secs_f64(),
                1000.0,
                "",
            ),
            PerformanceTarget::at_most("Memory, idle", idle, 30.0, " MB"),
            PerformanceTarget::at_most(
                "Memory at 100,000 over 10,000",
                tenfold.megabytes / usual.megabytes,
                1.2,
                "×",
            ),
        ],
        rows,
    }
}

/// Sends `count` requests, which must all succeed, and returns how long that took.
async fn send(count: usize, request: impl Fn(usize) -> RequestBuilder) -> Duration {
    let (next, started) = (AtomicUsize::new(0), Instant::now());
    let connection = async |_| {
        while let number = next.fetch_add(1, Relaxed)
            && number < count
        {
            request(number).send().await.unwrap().error_for_status().unwrap().bytes().await.unwrap();
        }
    };
    join_all((0..CONNECTIONS).map(connection)).await;
    started.elapsed()
}

struct RunningServer {
    child: Child,
    url: String,
    database: String,
}

impl RunningServer {
    fn start(repo: &Repo, database: &str) -> Self {
        let mut command = visor(repo.path(), &["serve", "--port", "0", "--database", database]);
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let url = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Self { child, url, database: database.to_owned() }
    }

    fn megabytes(&self, field: &str) -> f64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id())).unwrap();
        let value = status.lines().find_map(|line| line.strip_prefix(field)?.strip_suffix("kB")).unwrap();
        value.trim().parse::<f64>().unwrap() / 1024.0
    }

    fn cpu(&self) -> Duration {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.child.id())).unwrap();
        let hundredths = stat.split(' ').skip(13).take(2).map(|field| field.parse::<u64>().unwrap());
        Duration::from_millis(10 * hundredths.sum::<u64>())
    }

    /// Kills the server with SIGKILL, and returns how many runs its database holds.
    fn kill_and_count(self, repo: &Repo) -> usize {
        let list = ["runs", "--database", &self.database, "--limit", "1000000", "--output", "json"];
        let mut list = visor(repo.path(), &list);
        drop(self);
        serde_json::from_slice::<Vec<serde::de::IgnoredAny>>(&list.output().unwrap().stdout).unwrap().len()
    }
}

impl Drop for RunningServer {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
