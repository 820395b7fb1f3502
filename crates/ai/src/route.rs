//! Which models to ask, at which addresses and with which credentials.

mod resolver;

use reqwest::Url;
use visor_config::{AiFallback, AiRetry, FallbackProvider, OpenAiApi};
use visor_host::{Environment, Secret};

use self::resolver::{Resolver, entry, provider_named};
use crate::provider::Provider;
use crate::sigv4::AwsKeys;
use crate::wire::Api;
use crate::{Agent, AiError};

const MOCK: &str = "mock";
const KEY_WITHOUT_PROVIDER: &str = "`ai.apiKey` needs `ai.provider` to say whose key it is";

/// What a step asks for. Whatever it leaves out comes from the environment.
#[derive(Clone, Debug, Default)]
pub struct Choice {
    /// The provider's name.
    pub provider: Option<String>,
    /// The model's name.
    pub model: Option<String>,
    /// The provider's key.
    pub api_key: Option<Secret>,
    /// Which of OpenAI's APIs to call.
    pub api: Option<OpenAiApi>,
    /// How failed requests are repeated.
    pub retry: AiRetry,
    /// Where to turn when the provider keeps failing.
    pub fallback: Option<AiFallback>,
}

impl Choice {
    /// Whether it comes to the mock, which asks nobody.
    pub fn is_mock(&self, env: &Environment) -> bool {
        let (provider, model) = self.names(env);
        provider.is_some_and(|name| name.eq_ignore_ascii_case(MOCK)) || model == Some(MOCK)
    }

    /// The provider and the model that are named, here or in `env`.
    pub(crate) fn names<'a>(&'a self, env: &'a Environment) -> (Option<&'a str>, Option<&'a str>) {
        let provider = given(self.provider.as_deref()).or_else(|| variable(env, "FORCE_PROVIDER"));
        (provider, given(self.model.as_deref()).or_else(|| variable(env, "MODEL_NAME")))
    }
}

/// The models to try, in order.
#[derive(Debug)]
pub struct Route {
    /// Empty for the mock, and for a program.
    pub(crate) targets: Vec<Target>,
    pub(crate) agent: Option<Agent>,
    pub(crate) retry: AiRetry,
    pub(crate) max_total_attempts: u32,
}

/// One model, and how to reach it.
#[derive(Clone, Debug)]
pub(crate) struct Target {
    pub provider: Provider,
    pub api: Api,
    pub model: String,
    pub base_url: Url,
    pub credentials: Credentials,
    pub max_retries: u32,
}

#[derive(Clone, Debug)]
pub(crate) enum Credentials {
    None,
    Header(&'static str, Secret),
    Bearer(Secret),
    Aws(AwsKeys),
}

impl Route {
    /// Settles `choice` against the environment. Only `fallback` ever brings in a second provider.
    pub fn resolve(choice: &Choice, env: &Environment) -> Result<Self, AiError> {
        let (named, model) = choice.names(env);
        let max_total_attempts =
            choice.fallback.as_ref().map_or(u32::MAX, |fallback| fallback.max_total_attempts);
        let mut route =
            Self { targets: Vec::new(), agent: None, retry: choice.retry.clone(), max_total_attempts };
        if choice.is_mock(env) {
            return Ok(route);
        }

        let resolver = Resolver { choice, env };
        let provider = named.map(provider_named).transpose()?.or_else(|| resolver.detect());
        let first = provider.ok_or(AiError::NoKey).and_then(|provider| {
            // A key whose provider the config does not name could reach the wrong vendor.
            let api_key = choice.provider.as_ref().and(choice.api_key.clone());
            if api_key.is_none() && choice.api_key.is_some() {
                tracing::warn!("{KEY_WITHOUT_PROVIDER}, so it is not used.");
            }
            resolver.target(&FallbackProvider { api_key, ..entry(provider, model) })
        });
        let missing = match first {
            Ok(target) => {
                route.targets.push(target);
                None
            }
            Err(error @ (AiError::NoKey | AiError::MissingKey { .. })) => Some(error),
            Err(error) => return Err(error),
        };
        if let Some(fallback) = &choice.fallback {
            resolver.add_fallbacks(fallback, &mut route.targets)?;
        }
        match missing {
            Some(AiError::NoKey) if route.targets.is_empty() && choice.api_key.is_some() => {
                Err(AiError::Setting(KEY_WITHOUT_PROVIDER.into()))
            }
            Some(error) if route.targets.is_empty() => Err(error),
            Some(error @ AiError::MissingKey { .. }) => {
                tracing::warn!("{error}. Using `ai.fallback` instead.");
                Ok(route)
            }
            _ => Ok(route),
        }
    }

    /// The model that is asked first; none for the mock.
    pub fn model(&self) -> Option<&str> {
        self.targets.first().map(|target| target.model.as_str())
    }

    /// Who may answer, without credentials. `None` if answers depend on more than their requests, or cost
    /// nothing, so that they must not be reused.
    pub fn identity(&self) -> Option<String> {
        let name = |target: &Target| format!("{:?} {} {}\n", target.api, target.base_url, target.model);
        (!self.targets.is_empty()).then(|| self.targets.iter().map(name).collect())
    }

    /// Whether the mock answers, which asks nobody.
    pub fn is_mock(&self) -> bool {
        self.targets.is_empty() && self.agent.is_none()
    }

    /// Who may answer, whether models, a program or the mock. It holds no credentials.
    pub fn describe(&self) -> String {
        let agent = self.agent.as_ref().map(|agent| format!("{:?} {:?}", agent.program, agent.model));
        self.identity().or(agent).unwrap_or_else(|| MOCK.to_owned())
    }

    /// Whether a program answers, which runs tools of its own.
    pub fn is_program(&self) -> bool {
        self.agent.is_some()
    }

    /// The credentials that the route uses, so that they can be masked.
    pub fn secrets(&self) -> impl Iterator<Item = &Secret> {
        self.targets.iter().flat_map(|target| target.credentials.secrets())
    }
}

impl Credentials {
    pub fn secrets(&self) -> Vec<&Secret> {
        match self {
            Self::None => Vec::new(),
            Self::Header(_, key) | Self::Bearer(key) => vec![key],
            Self::Aws(keys) => std::iter::once(&keys.secret).chain(&keys.session_token).collect(),
        }
    }
}

/// Whether `name` is that of a provider, a program or the mock.
pub fn is_provider(name: &str) -> bool {
    let choice = Choice { provider: Some(name.to_owned()), ..Choice::default() };
    let env = &Environment::default();
    Provider::named(name).is_some()
        || choice.is_mock(env)
        || crate::Program::asked_for(&choice, env).is_some()
}

fn variable<'a>(env: &'a Environment, name: &str) -> Option<&'a str> {
    given(env.get(name))
}

/// Blank means unset: that is how GitHub passes a secret that it withholds.
fn given(value: Option<&str>) -> Option<&str> {
    value.map(str::trim).filter(|value| !value.is_empty())
}

#[cfg(test)]
mod tests;
