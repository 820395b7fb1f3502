//! The Action's inputs, with command-line flags laid over them.

use std::path::PathBuf;

use visor::{Environment, FailLevel, Format, RunOptions};
use visor_config::{AiEffort, OpenAiApi};

use super::GithubLogin;
use crate::error::Error;

const FORMATS: &str = "table, json, markdown or sarif";
const EFFORTS: &str = "none, minimal, low, medium, high, xhigh, max or default";
const PROVIDERS: &str = "google, anthropic, openai, bedrock, azure, vertex, claude-code, codex or mock";

/// The command-line flags that apply in Action mode. Each overrides the Action's matching input.
#[derive(Default)]
pub struct ActionFlags {
    pub config: Option<PathBuf>,
    pub checks: Vec<String>,
    pub tags: Option<Vec<String>>,
    pub exclude_tags: Option<Vec<String>>,
    /// Print what would be published, and write nothing to GitHub.
    pub no_publish: bool,
    pub no_remote_extends: bool,
    pub allowed_remote_patterns: Vec<String>,
    pub output: Option<Format>,
    pub output_file: Option<PathBuf>,
    pub options: RunOptions,
    pub login: GithubLogin,
}

/// Every setting of a job but its credentials.
pub(crate) struct Inputs {
    pub config_path: Option<PathBuf>,
    /// The steps to run; empty for all of them.
    pub checks: Vec<String>,
    pub tags: Vec<String>,
    pub exclude_tags: Vec<String>,
    pub ai_provider: Option<String>,
    pub ai_model: Option<String>,
    pub ai_effort: Option<AiEffort>,
    pub ai_api: Option<OpenAiApi>,
    pub options: RunOptions,
    pub allowed_remote_patterns: Vec<String>,
    pub remote_extends: bool,
    pub output_format: Format,
    pub output_file: Option<PathBuf>,
    /// Relative to the runner's workspace, where an upload step looks for it.
    pub sarif_file: Option<PathBuf>,
    pub publish: bool,
    pub auto_review: bool,
    pub comment_on_pr: bool,
    pub create_check: bool,
    pub add_labels: bool,
    pub add_reactions: bool,
    pub fail_on_critical: bool,
    pub fail_on_api_error: bool,
}

/// Reads inputs as the runner passes them: `INPUT_` and the name in capitals, hyphens kept.
pub(crate) struct InputReader<'a>(pub &'a Environment);

impl InputReader<'_> {
    pub fn text(&self, name: &str) -> Option<String> {
        self.0.non_empty(&variable(name)).map(String::from)
    }

    fn list(&self, name: &str) -> Vec<String> {
        let text = self.text(name).unwrap_or_default();
        text.split([',', '\n']).map(str::trim).filter(|item| !item.is_empty()).map(String::from).collect()
    }

    fn switch(&self, name: &'static str, default: bool) -> Result<bool, Error> {
        Ok(parse(name, self.text(name), "true or false", |_| self.0.flag(&variable(name)))?
            .unwrap_or(default))
    }
}

fn variable(input: &str) -> String {
    format!("INPUT_{}", input.to_ascii_uppercase())
}

fn parse<T>(
    name: &'static str,
    value: Option<String>,
    expected: &'static str,
    read: impl FnOnce(&str) -> Option<T>,
) -> Result<Option<T>, Error> {
    value.map(|value| read(&value).ok_or(Error::Input { name, value, expected })).transpose()
}

pub(super) fn positive<T: std::str::FromStr + Default + PartialOrd>(
    name: &'static str,
    value: Option<String>,
) -> Result<Option<T>, Error> {
    parse(name, value, "a positive whole number", |text| text.parse().ok().filter(|it| *it > T::default()))
}

fn means_all(checks: &[String]) -> bool {
    checks.is_empty() || checks.iter().any(|name| name.eq_ignore_ascii_case("all"))
}

impl Inputs {
    pub fn read(env: &Environment, flags: &ActionFlags) -> Result<Self, Error> {
        let input = InputReader(env);
        let mut checks = flags.checks.clone();
        if checks.is_empty() {
            checks = input.list("checks");
            // `checks` defaults to `all`, which must not hide a value given under the old name.
            if means_all(&checks) {
                checks = input.list("visor-checks");
            }
        }
        let output_format = match flags.output {
            None => parse("output-format", input.text("output-format"), FORMATS, |text| text.parse().ok())?,
            given => given,
        };
        let mut allowed_remote_patterns = flags.allowed_remote_patterns.clone();
        if allowed_remote_patterns.is_empty() {
            allowed_remote_patterns = input.list("allowed-remote-patterns");
        }
        let mut options = RunOptions { skip_without_key: true, ..flags.options.clone() };
        if options.max_parallelism.is_none() {
            options.max_parallelism = positive("max-parallelism", input.text("max-parallelism"))?;
        }
        if options.fail_on.is_none() {
            options.fail_on =
                parse("fail-on", input.text("fail-on"), FailLevel::NAMES, |it| it.parse().ok())?;
        }
        options.debug = options.debug || input.switch("debug", false)?;
        options.fail_fast = options.fail_fast || input.switch("fail-fast", false)?;
        let config_input = input.text("config-path").or_else(|| input.text("visor-config-path"));
        Ok(Self {
            config_path: flags.config.clone().or(config_input.map(PathBuf::from)),
            checks: if means_all(&checks) { Vec::new() } else { checks },
            tags: flags.tags.clone().unwrap_or_else(|| input.list("tags")),
            exclude_tags: flags.exclude_tags.clone().unwrap_or_else(|| input.list("exclude-tags")),
            ai_provider: parse("ai-provider", input.text("ai-provider"), PROVIDERS, |name| {
                visor_ai::is_provider(name.trim()).then(|| name.to_owned())
            })?,
            ai_model: input.text("ai-model"),
            ai_effort: parse("ai-effort", input.text("ai-effort"), EFFORTS, |text| text.parse().ok())?,
            ai_api: parse("ai-api", input.text("ai-api"), "responses or chat", |text| text.parse().ok())?,
            options,
            allowed_remote_patterns,
            remote_extends: !flags.no_remote_extends,
            output_format: output_format.unwrap_or(Format::Json),
            output_file: flags.output_file.clone(),
            sarif_file: input.text("sarif-file").map(PathBuf::from),
            publish: !flags.no_publish,
            auto_review: input.switch("auto-review", true)?,
            comment_on_pr: input.switch("comment-on-pr", true)?,
            create_check: input.switch("create-check", true)?,
            add_labels: input.switch("add-labels", true)?,
            add_reactions: input.switch("add-reactions", true)?,
            fail_on_critical: input.switch("fail-on-critical", false)?,
            fail_on_api_error: input.switch("fail-on-api-error", false)?,
        })
    }
}

#[cfg(test)]
mod tests {
    use visor_github::GithubCredentials;

    use super::*;
    use crate::runner::credentials;

    fn env(inputs: &[(&str, &str)]) -> Environment {
        inputs.iter().map(|(name, value)| (variable(name), *value)).collect()
    }

    fn read(inputs: &[(&str, &str)]) -> Result<Inputs, String> {
        Inputs::read(&env(inputs), &ActionFlags::default()).map_err(|error| error.to_string())
    }

    #[test]
    fn the_old_names_work_beside_the_defaults_of_the_new_ones() {
        let old =
            [("checks", "all"), ("visor-checks", "a, b\n"), ("config-path", ""), ("visor-config-path", "x")];
        let inputs = read(&old).unwrap();
        assert_eq!((inputs.checks, inputs.config_path), (vec!["a".into(), "b".into()], Some("x".into())));
    }

    #[test]
    fn a_value_that_makes_no_sense_is_named() {
        let error_of = |input| read(&[input]).err().unwrap();
        let error = error_of(("create-check", "nope"));
        assert_eq!(error, "the input `create-check` is `nope`, but must be true or false");
        assert!(error_of(("ai-provider", "antropic")).contains("`ai-provider` is `antropic`"));
        for name in ["Gemini", "openai", "claude-code", "codex", "mock"] {
            assert_eq!(read(&[("ai-provider", name)]).unwrap().ai_provider.unwrap(), name);
        }
        assert!(error_of(("ai-effort", "hard")).contains("low, medium, high"));
        assert!(error_of(("ai-api", "rest")).contains("responses or chat"));
        assert!(error_of(("max-parallelism", "0")).contains("positive"));
        assert!(error_of(("output-format", "xml")).contains("sarif"));
        assert!(!read(&[("create-check", " False ")]).unwrap().create_check);
    }

    #[test]
    fn flags_outrank_inputs() {
        let env =
            env(&[("checks", "a"), ("tags", "x"), ("app-id", "1"), ("private-key", "-----BEGIN\\nkey")]);
        let login = GithubLogin { token: Some("token".to_owned()), ..GithubLogin::default() };
        let flags =
            ActionFlags { checks: vec!["all".into()], tags: Some(vec![]), login, ..ActionFlags::default() };
        let inputs = Inputs::read(&env, &flags).unwrap();
        assert!(inputs.checks.is_empty() && inputs.tags.is_empty());
        assert!(matches!(credentials(&env, &flags.login), Ok(Some(GithubCredentials::Token(_)))));
        let app = credentials(&env, &GithubLogin::default());
        assert!(
            matches!(app, Ok(Some(GithubCredentials::App { private_key, .. })) if private_key.expose() == "-----BEGIN\nkey")
        );
    }

    #[test]
    fn half_an_app_falls_back_to_the_token() {
        let env = env(&[("app-id", "1"), ("private-key", ""), ("github-token", "t")]);
        assert!(matches!(credentials(&env, &GithubLogin::default()), Ok(Some(GithubCredentials::Token(_)))));
    }
}
