//! Runs the real `claude` and `codex` programs against the fake model, with no other network access.

use std::fs;

use visor_testkit::FakeModel;

use super::web_server::{WebServer, status};
use super::{Project, RunOutput, VisorCommand};

/// Runs Visor behind a proxy that refuses everything but loopback, and asserts that nothing tried to use it.
pub fn offline(visor: VisorCommand, env: &[(String, String)]) -> RunOutput {
    let proxy = WebServer::start(|_| status(403, &[]));
    let mut visor = visor.env("NO_PROXY", "127.0.0.1");
    for name in ["HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY"] {
        visor = visor.env(name, &proxy.url);
    }
    visor = visor.env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
    let ran = env.iter().fold(visor, |visor, (name, value)| visor.env(name, value)).run();
    assert!(proxy.seen().is_empty(), "{:#?}", proxy.seen());
    ran
}

/// Points `codex` at `model`, and returns the variables that it then needs.
pub fn codex_settings(project: &Project, model: &FakeModel) -> [(String, String); 2] {
    let settings = format!(
        r#"model_provider = "fake"
check_for_update_on_startup = false
analytics.enabled = false
features = {{ plugins = false, apps = false }}
model_providers.fake = {{ name = "fake", base_url = "{}/v1", env_key = "FAKE_API_KEY" }}"#,
        model.url()
    );
    fs::create_dir(project.scratch(".codex")).unwrap();
    fs::write(project.scratch(".codex/config.toml"), settings).unwrap();
    [("USE_CODEX", "true"), ("FAKE_API_KEY", FakeModel::KEY)].map(|(name, value)| (name.into(), value.into()))
}
