//! HTTPS, with certificates that `openssl` makes.

use std::fs;
use std::process::Command;

use reqwest::{Certificate, Client, Identity};
use tempfile::TempDir;

use super::{TRACING_STEPS, project};
use crate::support::server::{Server, send};
use crate::support::wait_until;

/// A folder with `NAME.pem` and `NAME.key` for four names: the authority `ca`, `server` and `client`, which
/// it signed, and `stranger`, which it did not.
struct Certificates(TempDir);

impl Certificates {
    fn new() -> Self {
        let dir = TempDir::new().unwrap();
        let leaf = "-addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1";
        let signed = format!("{leaf} -CA ca.pem -CAkey ca.key");
        for (name, more) in [("ca", ""), ("server", &signed), ("client", &signed), ("stranger", leaf)] {
            let args = format!(
                "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} \
                 -keyout {name}.key -out {name}.pem {more}"
            );
            let made =
                Command::new("openssl").args(args.split_whitespace()).current_dir(&dir).output().unwrap();
            assert!(made.status.success(), "{made:?}");
        }
        Self(dir)
    }

    fn path(&self, name: &str) -> String {
        self.0.path().join(name).to_str().unwrap().to_owned()
    }

    fn text(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Whether a client that trusts `ca`, and shows the certificate `shown`, can deliver.
    fn can_deliver(&self, server: &Server, shown: Option<&str>) -> bool {
        let authority = Certificate::from_pem(self.text("ca.pem").as_bytes()).unwrap();
        let mut client = Client::builder().no_proxy().tls_certs_only([authority]);
        if let Some(name) = shown {
            let pem = self.text(&format!("{name}.pem")) + &self.text(&format!("{name}.key"));
            client = client.identity(Identity::from_pem(pem.as_bytes()).unwrap());
        }
        let request = client.build().unwrap().post(format!("{}/hook", server.url)).body("{}");
        send(request).map(|reply| reply.is(200)).is_ok()
    }
}

#[test]
#[ignore = "needs openssl"]
fn a_certificate_is_a_path_a_variable_or_text() {
    let made = Certificates::new();
    let (cert, key) = (made.text("server.pem"), made.text("server.key"));
    fs::write(made.path("saved on windows.pem"), format!("\u{feff}{}", cert.replace('\n', "\r\n"))).unwrap();
    let env = [("CERT", &*made.path("server.pem")), ("KEY", &key.replace('\n', "\\n"))];
    for keys in [
        format!("cert: {}, key: {}", made.path("saved on windows.pem"), made.path("server.key")),
        "enabled: true, cert: '${CERT}', key: '${KEY}'".to_owned(),
        format!("cert: {cert:?}, key: {key:?}"),
    ] {
        let project = project(&format!("tls: {{{keys}}}"), TRACING_STEPS);
        let server = Server::start(&project, &[], &env);
        assert!(server.url.starts_with("https://") && made.can_deliver(&server, None), "{}", server.log());
        let plain = Client::builder().no_proxy().build().unwrap();
        assert!(send(plain.post(format!("http://{}/hook", server.address()))).is_err());
        server.stop();
    }
}

#[test]
#[ignore = "needs openssl"]
fn with_an_authority_a_client_needs_its_certificate() {
    let made = Certificates::new();
    let [cert, key, ca] = ["server.pem", "server.key", "ca.pem"].map(|name| made.path(name));
    for (more, admitted) in [("", [true, false, false]), (", rejectUnauthorized: false", [true; 3])] {
        let project = project(&format!("tls: {{cert: {cert}, key: {key}, ca: {ca}{more}}}"), TRACING_STEPS);
        let server = Server::start(&project, &[], &[]);
        assert_eq!(
            [Some("client"), Some("stranger"), None].map(|name| made.can_deliver(&server, name)),
            admitted
        );
    }
}

#[test]
#[ignore = "needs openssl"]
fn an_unusable_certificate_stops_the_start() {
    let made = Certificates::new();
    for (cert, key, problem) in [
        ("server.pem", "client.key", "`http_server.tls.key` cannot be used with `cert`"),
        ("server.pem", "server.pem", "`http_server.tls.key` holds no private key"),
        ("server.key", "server.key", "`http_server.tls.cert` holds no certificate"),
        ("absent.pem", "server.key", "`http_server.tls.cert` is neither PEM text nor a readable file"),
    ] {
        let project =
            project(&format!("tls: {{cert: {}, key: {}}}", made.path(cert), made.path(key)), TRACING_STEPS);
        project.visor(&["serve", "--port", "0"]).run().exits(1).logs(problem);
    }
}

#[test]
#[ignore = "needs openssl"]
fn a_refused_handshake_is_logged_with_its_reason() {
    let made = Certificates::new();
    let [cert, key, ca] = ["server.pem", "server.key", "ca.pem"].map(|name| made.path(name));
    let project = project(&format!("tls: {{cert: {cert}, key: {key}, ca: {ca}}}"), TRACING_STEPS);
    let server = Server::start(&project, &[], &[]);
    for (shown, reason) in
        [(None, "peer sent no certificates"), (Some("stranger"), "invalid peer certificate")]
    {
        assert!(!made.can_deliver(&server, shown));
        wait_until(|| server.log().contains(&format!("failed: {reason}")));
    }

    // Our own client would not send such a certificate. OpenSSL makes one by default until 3.2.
    let openssl = |args: &str| {
        Command::new("openssl").args(args.split_whitespace()).current_dir(&made.0).output().unwrap()
    };
    openssl("req -new -key client.key -subj /CN=old -out old.csr");
    if !openssl("req -x509v1 -in old.csr -CA ca.pem -CAkey ca.key -out old.pem").status.success() {
        openssl("x509 -req -in old.csr -CA ca.pem -CAkey ca.key -out old.pem");
    }
    openssl(&format!("s_client -connect {} -cert old.pem -key client.key", server.address()));
    wait_until(|| server.log().contains("the certificate is not X.509 v3"));
}
