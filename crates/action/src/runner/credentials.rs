//! Finds the credentials for GitHub in flags, the Action's inputs and environment variables.

use visor_github::{Client, ClientSettings, GithubCredentials, InvalidRepoName, RetryPolicy};
use visor_host::{Environment, Redactor, Secret};

use super::inputs::{InputReader, positive};
use crate::error::Error;

/// Credentials for GitHub as the user wrote them, not yet checked.
#[derive(Default)]
pub struct GithubLogin {
    pub token: Option<String>,
    pub app_id: Option<String>,
    /// The App's private key as PEM text, or the path of its file.
    pub private_key: Option<String>,
    pub installation_id: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum SignInError {
    #[error(transparent)]
    Credentials(#[from] Error),
    #[error("set GITHUB_REPOSITORY or --github-installation-id")]
    NoRepository,
    #[error("GITHUB_REPOSITORY: {0}")]
    Repository(#[from] InvalidRepoName),
    #[error(transparent)]
    Github(#[from] visor_github::Error),
}

/// The credentials of a job, from `flags` or else from its inputs.
pub(crate) fn credentials(
    env: &Environment,
    flags: &GithubLogin,
) -> Result<Option<GithubCredentials>, Error> {
    choose(env, flags, &GithubLogin::default())
}

/// Returns `env` with a GitHub token for the `git` and `gh` that the steps of a local run call.
///
/// A token is added only if `flags` give credentials, or if environment variables give a GitHub App's. An App
/// also needs `GITHUB_REPOSITORY`, unless its installation id is given.
pub async fn sign_in(
    env: &Environment,
    flags: &GithubLogin,
    redactor: &Redactor,
) -> Result<Environment, SignInError> {
    let variable = |name| env.non_empty(name).map(String::from);
    let variables = GithubLogin {
        token: None,
        app_id: variable("GITHUB_APP_ID"),
        private_key: variable("GITHUB_APP_PRIVATE_KEY"),
        installation_id: variable("GITHUB_APP_INSTALLATION_ID"),
    };
    let (server_url, api_url) = visor_github::addresses(env);
    let token = match choose(env, flags, &variables)? {
        Some(GithubCredentials::Token(token)) if flags.token.is_some() => token,
        // A token that was exported for other tools must not displace the user's own git credentials.
        None | Some(GithubCredentials::Token(_)) => return Ok(env.clone()),
        Some(app) => {
            let repository = match (env.non_empty("GITHUB_REPOSITORY"), &app) {
                (Some(name), _) => name,
                // The client needs a repository, but with the installation known no request will use it.
                (None, GithubCredentials::App { installation: Some(_), .. }) => "any/any",
                (None, _) => return Err(SignInError::NoRepository),
            };
            let settings = ClientSettings {
                api_url,
                graphql_url: None,
                repository: repository.parse()?,
                credentials: app,
                redactor: redactor.clone(),
                publish: false,
                retry: RetryPolicy::default(),
            };
            Client::connect(settings).await?.token().await?
        }
    };
    redactor.add(token.expose());
    Ok(visor::github::signed_in(env, &server_url, &token))
}

/// Takes each part from `flags`, else from `variables`, else from the input. An App is preferred to a token,
/// unless the flags give only a token.
fn choose(
    env: &Environment,
    flags: &GithubLogin,
    variables: &GithubLogin,
) -> Result<Option<GithubCredentials>, Error> {
    let given = |part: fn(&GithubLogin) -> &Option<String>, input| {
        part(flags).clone().or(part(variables).clone()).or_else(|| InputReader(env).text(input))
    };
    let only_token_flag = flags.token.is_some() && flags.app_id.is_none() && flags.private_key.is_none();
    match (given(|login| &login.app_id, "app-id"), given(|login| &login.private_key, "private-key")) {
        _ if only_token_flag => {}
        (Some(id), Some(key)) => {
            let installation =
                positive("installation-id", given(|login| &login.installation_id, "installation-id"))?;
            return Ok(Some(GithubCredentials::App { id, private_key: private_key(&key)?, installation }));
        }
        // This is normal for a fork's job, which gets the repository's variables but not its secrets.
        (Some(_), None) => tracing::warn!("`app-id` is set but `private-key` is empty; using the token"),
        (None, Some(_)) => tracing::warn!("`private-key` is set but `app-id` is empty; using the token"),
        (None, None) => {}
    }
    let from_env = || env.non_empty("GITHUB_TOKEN").or(env.non_empty("GH_TOKEN")).map(String::from);
    let token = given(|login| &login.token, "github-token").or_else(from_env);
    Ok(token.map(|token| GithubCredentials::Token(Secret::new(token.trim()))))
}

/// Reads `value` as PEM text, in which line breaks may be written `\n`, or else as the path of a file.
fn private_key(value: &str) -> Result<Secret, Error> {
    if value.contains("-----BEGIN") {
        return Ok(Secret::new(value.replace("\\n", "\n")));
    }
    let file = std::fs::read(value).map_err(Error::PrivateKey)?;
    Ok(Secret::new(visor_host::text(&file)))
}
