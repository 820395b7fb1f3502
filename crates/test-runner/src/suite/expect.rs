//! Reads an `expect` block.

use indexmap::IndexMap;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use visor_config::{Key, YamlFile};

use super::{check_keys, did_you_mean, has, require, warn_ignored};
use crate::check::pattern;
use crate::github;

const EVALUATED: [&str; 6] = ["calls", "no_calls", "prompts", "outputs", "workflow_output", "llm_judge"];
const NEVER_EVALUATED: [&str; 3] = ["fail", "strict_violation", "use"];
const TEXT_MATCHERS: [&str; 3] = ["contains", "not_contains", "matches"];
const VALUE_MATCHERS: [&str; 10] = [
    "equals",
    "equalsDeep",
    "matches",
    "contains",
    "not_contains",
    "contains_unordered",
    "gt",
    "gte",
    "lt",
    "lte",
];

/// The entries of a list, each with its place in the suite file.
pub(crate) type Entries<T> = Vec<(Key, T)>;

#[derive(Default)]
pub(crate) struct Expect {
    pub calls: Entries<ExpectedCalls>,
    /// Each of these is read as an entry with `exactly: 0`.
    pub no_calls: Entries<ExpectedCalls>,
    pub prompts: Entries<ExpectedPrompt>,
    pub outputs: Entries<ExpectedOutput>,
    pub workflow_output: Entries<ExpectedOutput>,
    pub llm_judge: Entries<Judgement>,
}

impl Expect {
    pub fn called_steps(&self) -> impl Iterator<Item = &str> {
        self.calls.iter().filter_map(|(_, calls)| calls.step.as_deref())
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct ExpectedCalls {
    pub step: Option<String>,
    pub provider: Option<String>,
    pub op: Option<String>,
    args: Map<String, Value>,
    /// The labels under `args.contains`, all of which one call must add.
    #[serde(skip)]
    pub labels: Vec<String>,
    pub exactly: Option<u32>,
    pub at_least: Option<u32>,
    pub at_most: Option<u32>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct ExpectedPrompt {
    pub step: String,
    pub index: Index,
    #[serde(rename = "where")]
    pub filter: Option<TextMatchers>,
    pub contains: Vec<String>,
    pub not_contains: Vec<String>,
    pub matches: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct TextMatchers {
    pub contains: Vec<String>,
    pub not_contains: Vec<String>,
    pub matches: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct ExpectedOutput {
    pub step: String,
    pub path: String,
    pub index: Index,
    pub turn: Option<Turn>,
    #[serde(rename = "where")]
    pub filter: Option<OutputFilter>,
    pub equals: Option<Value>,
    #[serde(rename = "equalsDeep")]
    pub equals_deep: Option<Value>,
    pub matches: Option<String>,
    pub contains: Vec<String>,
    pub not_contains: Vec<String>,
    pub contains_unordered: Option<Value>,
    pub gt: Option<f64>,
    pub gte: Option<f64>,
    pub lt: Option<f64>,
    pub lte: Option<f64>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct OutputFilter {
    pub path: String,
    pub equals: Option<Value>,
    pub matches: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Judgement {
    pub prompt: String,
    pub step: Option<String>,
    pub index: Index,
    pub turn: Option<Turn>,
    pub path: Option<String>,
    pub workflow_output: bool,
    pub model: Option<String>,
    pub provider: Option<String>,
    pub schema: Value,
    pub assert: IndexMap<String, Value>,
}

/// Which of a step's prompts or outputs is meant.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(try_from = "String")]
pub(crate) enum Index {
    At(usize),
    #[default]
    Last,
}

impl TryFrom<String> for Index {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        match text.as_str() {
            "first" => Ok(Self::At(0)),
            "last" => Ok(Self::Last),
            number => number.parse().map(Self::At).or(Err("expected `first`, `last` or a number from 0")),
        }
    }
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub(crate) enum Turn {
    Number(usize),
    Current,
}

impl TryFrom<String> for Turn {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        match text.parse() {
            Ok(number @ 1..) => Ok(Self::Number(number)),
            _ if text == "current" => Ok(Self::Current),
            _ => Err("expected `current` or a number from 1"),
        }
    }
}

pub(super) fn read(file: &mut YamlFile, at: &Key) -> Expect {
    check_keys(file, at, &[&EVALUATED[..], &NEVER_EVALUATED].concat());
    warn_ignored(file, at, &NEVER_EVALUATED, "it is accepted, and never evaluated");
    Expect {
        calls: entries(file, &at.key("calls"), &[], |file, at, calls: &mut ExpectedCalls| {
            let has_count = calls.exactly.or(calls.at_least).or(calls.at_most).is_some();
            if calls.step.is_none() && calls.provider.is_some() && !has_count {
                let help = "add `exactly`, `at_least` or `at_most`".to_owned();
                file.warning(at, "the entry has no count, so it checks nothing", help);
            }
            finish_calls(file, at, calls);
        }),
        no_calls: entries(file, &at.key("no_calls"), &[], |file, at, calls| {
            warn_ignored(file, at, &["exactly", "at_least", "at_most", "args"], "use `calls`");
            finish_calls(file, at, calls);
            calls.exactly = Some(0);
            calls.labels.clear();
        }),
        prompts: entries(file, &at.key("prompts"), &["step"], |file, at, _| {
            check_patterns(file, at);
            warn_without_matcher(file, at, &[at, &at.key("where")], &TEXT_MATCHERS);
        }),
        outputs: entries(file, &at.key("outputs"), &["step", "path"], |file, at, output| {
            finish_output(file, at, output);
            warn_without_matcher(file, at, &[at, &at.key("where")], &VALUE_MATCHERS);
        }),
        workflow_output: entries(file, &at.key("workflow_output"), &[], |file, at, output| {
            warn_ignored(file, at, &["step", "index", "turn", "where"], "use `outputs`");
            finish_output(file, at, output);
            warn_without_matcher(file, at, &[at], &VALUE_MATCHERS);
        }),
        llm_judge: entries(file, &at.key("llm_judge"), &["prompt"], |file, at, judgement: &mut Judgement| {
            if judgement.step.is_none() && !judgement.workflow_output {
                file.error(at, "the judge needs `step` or `workflow_output: true`", None);
            }
        }),
    }
}

fn entries<T: DeserializeOwned + Default>(
    file: &mut YamlFile,
    at: &Key,
    required: &[&str],
    finish: impl Fn(&mut YamlFile, &Key, &mut T),
) -> Entries<T> {
    let places = file.items(at).into_iter();
    let read = |at: Key| {
        let mut entry = file.read(&at);
        required.iter().for_each(|key| require(file, &at, key));
        if file.get(&at).is_some_and(Value::is_object) {
            finish(file, &at, &mut entry);
        }
        (at, entry)
    };
    places.map(read).collect()
}

fn finish_calls(file: &mut YamlFile, at: &Key, calls: &mut ExpectedCalls) {
    if [calls.exactly, calls.at_least, calls.at_most].iter().flatten().count() > 1 {
        let help = "for a range, write two entries".to_owned();
        file.error(at, "an entry takes only one of `exactly`, `at_least` and `at_most`", help);
    }
    let operation = calls.op.as_deref().map(github::operation);
    match (calls.provider.as_deref(), operation) {
        _ if calls.step.is_some() => warn_ignored(file, at, &["provider", "op"], "the entry counts a `step`"),
        (None, _) => {
            file.warning(at, "the entry names neither `step` nor `provider`, so it checks nothing", None)
        }
        (Some("github"), Some(name)) if !github::operations().any(|known| known == name) => {
            let help = visor_config::nearest(name, github::operations()).map(did_you_mean);
            file.warning(&at.key("op"), format!("Visor makes no GitHub call named `{name}`"), help);
        }
        (Some("github"), _) => {}
        (Some("slack"), _) => file.warning(at, "Slack is not connected, so it gets no calls", None),
        (Some(other), _) => {
            let help = "only `github` calls are recorded".to_owned();
            file.warning(&at.key("provider"), format!("the calls of `{other}` are not checked"), help);
        }
    }
    let adds_labels = calls.step.is_none() && operation.is_none_or(|name| name == github::ADD_LABELS);
    if adds_labels {
        calls.labels = file.read(&at.key("args").key("contains"));
    }
    let unread = calls.args.keys().map(String::as_str).filter(|key| !(adds_labels && *key == "contains"));
    let help = "only the labels of `labels.add` are checked";
    warn_ignored(file, &at.key("args"), &unread.collect::<Vec<_>>(), help);
}

/// Rereads `equals` and `equalsDeep`, because `YamlFile::read` drops a null, and `equals: null` is a check.
fn finish_output(file: &mut YamlFile, at: &Key, output: &mut ExpectedOutput) {
    output.equals = file.get(&at.key("equals")).cloned();
    output.equals_deep = file.get(&at.key("equalsDeep")).cloned();
    if let Some(filter) = &mut output.filter {
        filter.equals = file.get(&at.key("where").key("equals")).cloned();
    }
    check_patterns(file, at);
}

/// Warns that `entry` checks nothing, unless one of `matchers` is set at one of `places`.
fn warn_without_matcher(file: &mut YamlFile, entry: &Key, places: &[&Key], matchers: &[&str]) {
    // Null or an empty list checks something only as the value of `equals` or `equalsDeep`.
    let is_set = |at: &Key, name: &str| {
        file.get(&at.key(name)).is_some_and(|value| {
            name.starts_with("equals") || !(value.is_null() || value.as_array().is_some_and(Vec::is_empty))
        })
    };
    if !places.iter().any(|at| matchers.iter().any(|name| is_set(at, name))) {
        let help = format!("add one of `{}`", matchers.join("`, `"));
        file.warning(entry, "the entry has no matcher, so it checks nothing", help);
    }
}

fn check_patterns(file: &mut YamlFile, entry: &Key) {
    for at in [entry.clone(), entry.key("where")] {
        if has(file, &at, "matches")
            && let Err(cause) = pattern(&file.read::<String>(&at.key("matches")))
        {
            let message = format!("the pattern is invalid, so it never matches: {cause}");
            file.warning(&at.key("matches"), message, None);
        }
    }
}
