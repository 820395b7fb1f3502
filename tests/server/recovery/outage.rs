//! The server keeps working after its database was unavailable for a while.

use std::net::SocketAddr;
use std::path::Path;

use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;
use tokio::sync::watch;
use visor_testkit::Database;

use super::{GATED, ending, open_gate, serve};
use crate::support::server::Server;
use crate::support::{Project, wait_until};

#[derive(Clone, Copy, PartialEq)]
enum Link {
    Up,
    /// Connections are closed, as by a server that has stopped.
    Closed,
    /// Nothing is answered, as on a network that drops packets.
    Silent,
}

/// A proxy between the servers and their database, with which a test cuts the connection.
struct Proxy {
    url: String,
    link: watch::Sender<Link>,
    _runtime: Runtime,
}

impl Proxy {
    fn before(database: &Database) -> Self {
        let (runtime, link) = (Runtime::new().unwrap(), watch::Sender::new(Link::Up));
        let target = database.url.rsplit_once('@').unwrap().1.split_once('/').unwrap().0.to_owned();
        let listener = runtime.block_on(TcpListener::bind(SocketAddr::from(([127, 0, 0, 1], 0)))).unwrap();
        let url = database.url.replace(&target, &listener.local_addr().unwrap().to_string());
        let state = link.subscribe();
        runtime.spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(relay(client, target.clone(), state.clone()));
            }
        });
        Self { url, link, _runtime: runtime }
    }

    fn serve(&self, project: &Project) -> Server {
        Server::start(project, &["--database", &self.url], &[])
    }

    fn set(&self, link: Link) {
        self.link.send_replace(link);
    }
}

async fn relay(mut client: TcpStream, target: String, mut link: watch::Receiver<Link>) {
    let mut server = TcpStream::connect(target).await.unwrap();
    tokio::select! {
        biased;
        _ = link.wait_for(|link| *link != Link::Up) => {}
        _ = tokio::io::copy_bidirectional(&mut client, &mut server) => {}
    }
    _ = link.wait_for(|link| *link != Link::Silent).await;
}

fn wait_for_health(server: &Server, status: u16) {
    wait_until(|| server.get("/healthz", &[]).status == status);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn deliveries_are_refused_and_results_are_kept_until_the_database_is_back() {
    let (project, database) = (Project::with_config(GATED), Database::postgres());
    let proxy = Proxy::before(&database);
    let server = proxy.serve(&project);
    let under_way = server.post("/gate", &[], "before").id();
    wait_until(|| project.trace().len() == 1);

    for outage in [Link::Silent, Link::Closed] {
        proxy.set(outage);
        wait_for_health(&server, 503);
        server.post("/gate", &[], "refused").is(503);
    }
    open_gate(&project);
    wait_until(|| server.log().contains("cannot record the state of the run yet"));

    proxy.set(Link::Up);
    wait_for_health(&server, 200);
    let later = server.post("/gate", &[], "after").id();
    for id in [under_way, later] {
        assert_eq!(ending(&server, &id), ("passed".into(), 1));
    }
    assert_eq!((database.count("true"), project.trace().len()), (2, 2));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn long_outage_makes_no_replica_take_the_run_of_another() {
    let project = Project::with_config(&format!("http_server: {{concurrency: 1}}{GATED}"));
    let database = Database::postgres();
    let proxies = [Proxy::before(&database), Proxy::before(&database)];
    let busy = proxies[0].serve(&project);
    let id = busy.post("/gate", &[], "long").id();
    wait_until(|| project.trace().len() == 1);
    let idle = proxies[1].serve(&project);
    wait_for_health(&idle, 200);

    proxies.iter().for_each(|proxy| proxy.set(Link::Closed));
    let silent = "SELECT count(*) FROM apalis.workers WHERE now() - last_seen > '16 seconds'";
    wait_until(|| {
        std::thread::sleep(std::time::Duration::from_millis(200));
        database.numbers(silent) == [2]
    });
    for (proxy, server) in proxies.iter().zip([&busy, &idle]).rev() {
        proxy.set(Link::Up);
        wait_until(|| server.log().contains("the database is back"));
    }
    open_gate(&project);
    assert_eq!(ending(&idle, &id), ("passed".into(), 1));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn replica_that_is_cut_off_stops_its_scheduled_run_before_another_starts_it() {
    let project = Project::with_config(
        r#"
workspace: {enabled: false}
http_server: {enabled: true, drain_timeout: 50}
steps:
  nightly:
    type: command
    schedule: '* * * * * *'
    timeout: 600000
    exec: echo $$ >> "$TRACE"; while [ -e "$TRACE" ]; do sleep 0.1; done
"#,
    );
    let database = Database::postgres();
    let proxy = Proxy::before(&database);
    let cut_off = proxy.serve(&project);
    wait_until(|| project.trace().len() == 1);
    let other = serve(&project, &database);

    proxy.set(Link::Silent);
    wait_until(|| project.trace().len() == 2);
    assert!(!Path::new("/proc").join(&project.trace()[0]).exists(), "{}", cut_off.log());
    assert_eq!(database.count("true"), 1);
    other.stop();
    cut_off.stop();
}
