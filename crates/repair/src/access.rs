//! The GitHub token: where it comes from, and who gets to see it.

use std::time::Duration;

use visor::Environment;
use visor_change::GIT_LOCATION_VARIABLES;
use visor_github::{Client, Credentials, RepoName, RetryPolicy, Settings};
use visor_host::{Ending, Process, Secret, text};

use crate::git::Git;
use crate::{Error, Host, Target};

const TOKEN_VARIABLES: [&str; 4] =
    ["GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"];
/// A shorter one is a placeholder, which any text may happen to contain.
const SHORTEST_TOKEN: usize = 8;
const GH_TIMEOUT: Duration = Duration::from_secs(30);

/// The way to one repository, by the API and by git.
pub(crate) struct Access {
    pub client: Client,
    pub server: String,
    /// Without one, only public repositories can be read.
    pub token: Option<Secret>,
}

impl Access {
    pub async fn to(target: &Target, host: &Host) -> Result<Self, Error> {
        let (server, api_url) = visor_github::addresses(&host.env);
        let token = find_token(&server, host).await;
        let settings = Settings {
            api_url,
            graphql_url: None,
            repository: target.repository(),
            credentials: Credentials::Token(Secret::new(token.clone().unwrap_or_default())),
            masker: host.masker.clone(),
            publish: true,
            retry: RetryPolicy::default(),
        };
        Ok(Self { client: Client::connect(settings).await?, server, token: token.map(Secret::new) })
    }

    pub fn git_url(&self, repository: &RepoName) -> String {
        format!("{}/{repository}.git", self.server)
    }

    /// Git with the token. It must never run in a repository that the agent has had.
    pub fn signed_in_git(&self, host: &Host) -> Git {
        let Some(token) = &self.token else { return Git::new(host.env.clone(), host) };
        let helper = format!("credential.{}.helper", self.server);
        // The empty helper drops those before it, which could store the token.
        let settings = [(&helper, ""), (&helper, visor_github::CREDENTIAL_HELPER)];
        Git::new(host.env.with([("GITHUB_TOKEN", token.expose())]).with_git_settings(settings), host)
    }
}

async fn find_token(server: &str, host: &Host) -> Option<String> {
    if let Some(token) = TOKEN_VARIABLES[..2].iter().find_map(|name| host.env.non_empty(name)) {
        return Some(token.to_owned());
    }
    let hostname = server.split_once("://").map_or(server, |(_, hostname)| hostname);
    let gh = Process::program("gh", ["auth", "token", "--hostname", hostname]);
    let output = gh.env(host.env.clone()).timeout(GH_TIMEOUT).run(&host.cancel).await.ok()?;
    let token = text(&output.stdout).trim().to_owned();
    (output.ending == Ending::Exited(0) && !token.is_empty()).then_some(token)
}

/// `env` without the variables that hold a GitHub token, under whatever name.
pub(crate) fn without_tokens(env: &Environment, found: Option<&Secret>) -> Environment {
    let named = TOKEN_VARIABLES.iter().filter_map(|name| env.non_empty(name));
    let tokens: Vec<_> = named.chain(found.map(Secret::expose)).collect();
    let holds = |value: &str, token: &str| {
        value.trim() == token || (token.len() >= SHORTEST_TOKEN && value.contains(token))
    };
    let holds_token = |value: &str| tokens.iter().any(|token| holds(value, token));
    // Git refuses a list of settings that has a gap.
    let kept =
        env.iter().filter(|(name, value)| !holds_token(value) || name.starts_with("GIT_CONFIG_VALUE_"));
    kept.map(|(name, value)| (name, if holds_token(value) { "" } else { value })).collect()
}

/// The environment of the agent and of `--verify`, in which neither `git` nor `gh` is signed in.
pub(crate) fn signed_out(env: &Environment, found: Option<&Secret>) -> Environment {
    let signs_in = |name: &str| {
        ["GIT_ASKPASS", "SSH_ASKPASS", "SSH_AUTH_SOCK", "GIT_CONFIG_COUNT", "GIT_CONFIG_PARAMETERS"]
            .contains(&name)
            || ["GIT_CONFIG_KEY_", "GIT_CONFIG_VALUE_"].iter().any(|prefix| name.starts_with(prefix))
    };
    without_tokens(&env.without_app_key(), found)
        .without(|name| signs_in(name) || GIT_LOCATION_VARIABLES.contains(&name))
        .with([("GH_CONFIG_DIR", "/nonexistent"), ("GIT_TERMINAL_PROMPT", "0")])
        .with_git_settings([("credential.helper", "")])
}
