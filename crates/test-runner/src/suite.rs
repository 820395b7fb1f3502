//! Reads a suite file. Each kind of case (single, `flow` or `conversation`) becomes a list of stages.

mod case;
mod config;
mod conversation;
pub(crate) mod expect;

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Map, Value};
use visor_config::{Diagnostic, Key, Level, LoadError, TagFilter, YamlFile, limits, reference};

use self::expect::Expect;
use crate::fixture::Fixture;
use crate::github::GithubFaults;
use crate::hooks::{CaseHooks, SuiteHooks};
use crate::setup::MOCK_PROVIDER;

/// Top-level keys that the configuration's loader refuses with an explanation. They are let through here,
/// so that the user gets that explanation instead of "unknown key".
const REFUSED_CONFIG_KEYS: [&str; 2] = ["sandbox", "policy"];

pub struct Suite {
    pub warnings: Vec<Diagnostic>,
    pub(crate) path: PathBuf,
    pub(crate) file: YamlFile,
    pub(crate) defaults: Defaults,
    pub(crate) hooks: SuiteHooks,
    pub(crate) cases: Vec<Case>,
}

/// The suite's `tests.defaults`.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Defaults {
    strict: Option<bool>,
    ai_provider: Option<String>,
    ai_include_code_context: bool,
    tags: Vec<String>,
    exclude_tags: Vec<String>,
    frontends: Vec<Value>,
    github_recorder: GithubFaults,
    pub llm_judge: JudgeModel,
    pub max_parallel: Option<u32>,
    #[serde(rename = "macros")]
    _macros: IgnoredAny,
    #[serde(rename = "fail_on_unexpected_calls")]
    _fail_on_unexpected_calls: IgnoredAny,
}

impl Defaults {
    pub fn ai_provider(&self) -> &str {
        self.ai_provider.as_deref().unwrap_or(MOCK_PROVIDER)
    }

    pub fn publishes_on_github(&self) -> bool {
        self.frontends.iter().any(is_github)
    }
}

/// An entry of `frontends` is either a name or a mapping with a `name`.
fn is_github(frontend: &Value) -> bool {
    frontend.get("name").unwrap_or(frontend) == "github"
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct JudgeModel {
    pub model: Option<String>,
    pub provider: Option<String>,
}

pub(crate) struct Case {
    pub at: Key,
    pub name: String,
    pub skip: bool,
    pub requires: Vec<String>,
    pub strict: bool,
    /// True if the prompts of AI steps include the pull request or issue, as they do outside tests.
    pub keeps_context: bool,
    pub faults: GithubFaults,
    pub hooks: CaseHooks,
    /// The variables that the case's hooks get.
    pub env: IndexMap<String, String>,
    pub stages: Vec<Stage>,
}

/// One run of the engine.
#[derive(Default)]
pub(crate) struct Stage {
    pub at: Key,
    /// `None` for the only stage of a single case. The stages of a flow or a conversation have names.
    pub name: Option<String>,
    /// In a conversation, the number of the user's turn, counted from 1.
    pub turn: Option<usize>,
    pub fixture: Fixture,
    pub env: IndexMap<String, String>,
    pub mocks: Map<String, Value>,
    pub inputs: Map<String, Value>,
    pub tags: TagFilter,
    pub max_loops: Option<u32>,
    pub expect: Expect,
}

impl Stage {
    pub fn is_in_flow(&self) -> bool {
        self.name.is_some()
    }
}

impl Suite {
    /// Reads the file at `path`, without loading the configuration under test. Messages call it `name`.
    pub fn read(path: &Path, name: &str) -> Result<Self, LoadError> {
        let mut bytes = Vec::new();
        let read =
            File::open(path).and_then(|it| it.take(limits::FILE_BYTES as u64 + 1).read_to_end(&mut bytes));
        read.map_err(|cause| LoadError {
            diagnostics: vec![Diagnostic::new(Level::Error, format!("cannot read {name}: {cause}"))],
        })?;
        let mut file = YamlFile::parse(name, &visor_host::text(&bytes))?;
        check_top_keys(&mut file);

        let tests = Key::default().key("tests");
        check_keys(&mut file, &tests, &["cases", "defaults", "hooks", "fixtures"]);
        warn_ignored(&mut file, &tests, &["fixtures"], "change a built-in fixture with `overrides`");
        let (at_defaults, at_cases) = (tests.key("defaults"), tests.key("cases"));
        let defaults: Defaults = file.read(&at_defaults);
        warn_ignored(&mut file, &at_defaults, &["macros"], "share expectations with YAML anchors");
        warn_ignored(&mut file, &at_defaults, &["fail_on_unexpected_calls"], "`strict` does that for steps");
        for (at, frontend) in file.items(&at_defaults.key("frontends")).iter().zip(&defaults.frontends) {
            if !is_github(frontend) {
                file.warning(at, "only the `github` front end is recorded", None);
            }
        }
        let hooks = file.read(&tests.key("hooks"));
        let cases: Vec<_> =
            file.items(&at_cases).iter().map(|at| case::read(&mut file, at, &defaults)).collect();
        if cases.is_empty() {
            let help = "list at least one under `tests.cases`, each with a `name` and an `event`";
            file.error(&at_cases, "the suite has no cases", help.to_owned());
        }
        Ok(Self { warnings: file.conclude()?, path: path.to_owned(), file, defaults, hooks, cases })
    }

    /// Returns the name of each case that `filter` selects, followed by its selected stages as `case#stage`.
    pub fn names(&self, filter: &str) -> Vec<String> {
        let names_of = |case: &Case| {
            let stages = case.select(filter);
            let own = stages.first().map(|_| case.name.clone());
            own.into_iter().chain(stages.iter().filter_map(|stage| case.name_of(stage))).collect::<Vec<_>>()
        };
        self.cases.iter().flat_map(names_of).collect()
    }

    pub fn case_count(&self) -> usize {
        self.cases.len()
    }

    pub(crate) fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }
}

impl Case {
    pub fn name_of(&self, stage: &Stage) -> Option<String> {
        stage.name.as_ref().map(|name| format!("{}#{name}", self.name))
    }

    /// Returns the stages that `filter` selects. It is `CASE` or `CASE#STAGE`, where each is a part of a
    /// name, and `STAGE` may also be a number from 1.
    pub fn select(&self, filter: &str) -> Vec<&Stage> {
        let contains = |name: &str, part: &str| name.to_lowercase().contains(&part.trim().to_lowercase());
        let wanted = match filter.rsplit_once('#') {
            // This comes first because the name of a case may itself contain `#`.
            _ if contains(&self.name, filter) => "",
            Some((case, stage)) if contains(&self.name, case) => stage.trim(),
            _ => return Vec::new(),
        };
        let is_wanted = |(number, stage): &(usize, &Stage)| match (&stage.name, wanted.parse::<usize>()) {
            (None, _) => wanted.is_empty(),
            (Some(_), Ok(wanted)) => wanted == *number,
            (Some(name), Err(_)) => contains(name, wanted),
        };
        (1..).zip(&self.stages).filter(is_wanted).map(|(_, stage)| stage).collect()
    }
}

fn check_top_keys(file: &mut YamlFile) {
    let (top, config_keys) = (Key::default(), reference::keys());
    let known = config_keys.iter().map(String::as_str).filter(|key| !key.contains('.'));
    let known: Vec<_> = known.chain(REFUSED_CONFIG_KEYS).collect();
    for key in keys_of(file, &top) {
        if !holds_anchors(&key) && !known.contains(&key.as_str()) {
            let help = visor_config::nearest(&key, known.iter().copied())
                .map_or("a suite has `tests`, beside the keys of a configuration".to_owned(), did_you_mean);
            file.error(&top.key(&key), format!("unknown key `{key}`"), help);
        }
    }
}

/// True for a top-level key that exists only to define YAML anchors.
fn holds_anchors(key: &str) -> bool {
    key.starts_with("x-") || key.starts_with('.')
}

pub(crate) fn did_you_mean(name: &str) -> String {
    format!("did you mean `{name}`?")
}

/// Returns the mapping at `at`, including its null values. Notes an error if another kind of value is there.
pub(crate) fn mapping(file: &mut YamlFile, at: &Key) -> Map<String, Value> {
    keys_of(file, at);
    file.get(at).and_then(Value::as_object).cloned().unwrap_or_default()
}

fn keys_of(file: &mut YamlFile, at: &Key) -> Vec<String> {
    match file.get(at) {
        Some(Value::Object(entries)) => entries.keys().cloned().collect(),
        _ => file.read::<IndexMap<String, IgnoredAny>>(at).into_keys().collect(),
    }
}

pub(crate) fn check_keys(file: &mut YamlFile, at: &Key, known: &[&str]) {
    for key in keys_of(file, at).iter().filter(|key| !known.contains(&key.as_str())) {
        file.unknown_key(&at.key(key), known);
    }
}

fn has(file: &YamlFile, at: &Key, key: &str) -> bool {
    file.get(&at.key(key)).is_some_and(|value| !value.is_null())
}

fn require(file: &mut YamlFile, at: &Key, key: &str) {
    if file.get(at).is_some_and(Value::is_object) && !has(file, at, key) {
        file.error(at, format!("`{key}` is missing"), None);
    }
}

/// Warns that each of `keys` has no effect, if the mapping at `at` has it.
fn warn_ignored(file: &mut YamlFile, at: &Key, keys: &[&str], help: &str) {
    for key in keys {
        if has(file, at, key) {
            file.warning(&at.key(key), format!("`{key}` has no effect here"), help.to_owned());
        }
    }
}
