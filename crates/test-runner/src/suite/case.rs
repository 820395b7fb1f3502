//! Reads a case, and the stages of a flow.

use serde::Deserialize;
use visor_config::{Key, TagFilter, YamlFile};

use super::{Case, Defaults, Stage, check_keys, conversation, expect, has, mapping, require, warn_ignored};
use crate::fixture;
use crate::github::GithubFaults;

const COMMON_KEYS: [&str; 12] = [
    "name",
    "description",
    "event",
    "fixture",
    "env",
    "mocks",
    "tags",
    "exclude_tags",
    "routing",
    "slack_message",
    "github_recorder",
    "expect",
];
const CASE_KEYS: [&str; 8] = [
    "flow",
    "conversation",
    "skip",
    "requires",
    "strict",
    "workflow_input",
    "ai_include_code_context",
    "hooks",
];
/// The keys that count only on a single case. The stages of a flow or a conversation do not inherit them.
const SINGLE_CASE_KEYS: [&str; 7] =
    ["event", "fixture", "env", "workflow_input", "routing", "slack_message", "expect"];

#[derive(Default, Deserialize)]
#[serde(default)]
struct CaseRouting {
    max_loops: Option<u32>,
}

pub(super) fn read(file: &mut YamlFile, at: &Key, defaults: &Defaults) -> Case {
    check_keys(file, at, &[&COMMON_KEYS[..], &CASE_KEYS].concat());
    require(file, at, "name");
    let stages = stages(file, at, defaults);
    let is_flow = stages.iter().any(Stage::is_in_flow);
    let mut flag = |key: &str| file.read::<Option<bool>>(&at.key(key));
    Case {
        skip: flag("skip") == Some(true),
        strict: flag("strict").or(defaults.strict).unwrap_or(true),
        keeps_context: flag("ai_include_code_context").unwrap_or(defaults.ai_include_code_context) || is_flow,
        at: at.clone(),
        name: file.read(&at.key("name")),
        requires: file.read(&at.key("requires")),
        faults: file
            .read::<Option<GithubFaults>>(&at.key("github_recorder"))
            .unwrap_or(defaults.github_recorder),
        hooks: file.read(&at.key("hooks")),
        env: file.read(&at.key("env")),
        stages,
    }
}

fn stages(file: &mut YamlFile, at: &Key, defaults: &Defaults) -> Vec<Stage> {
    let tags = TagFilter { include: split_tags(&defaults.tags), exclude: split_tags(&defaults.exclude_tags) };
    let suite = Stage { tags, ..Stage::default() };
    let Some(kind) = ["flow", "conversation"].into_iter().find(|key| has(file, at, key)) else {
        if file.get(at).is_some_and(|case| case.is_object()) && !has(file, at, "event") {
            let help = "try `event: manual`".to_owned();
            file.error(at, "the case needs `event`, `flow` or `conversation`", help);
        }
        return vec![Stage { inputs: mapping(file, &at.key("workflow_input")), ..stage(file, at, &suite) }];
    };
    warn_ignored(file, at, &SINGLE_CASE_KEYS, "stages do not inherit it from their case");
    let case = inheriting(file, at, &suite);
    let stages = match kind {
        "flow" => flow(file, at, &case),
        _ => conversation::read(file, &at.key(kind), &case),
    };
    if stages.is_empty() {
        file.error(&at.key(kind), format!("the {kind} has nothing to run"), None);
    }
    for stage in &stages {
        warn_ignored(file, &stage.at.key("expect"), &["workflow_output"], "only a single case has one");
    }
    stages
}

fn flow(file: &mut YamlFile, at_case: &Key, case: &Stage) -> Vec<Stage> {
    warn_ignored(file, at_case, &["conversation"], "a case has a `flow` or a `conversation`");
    let places = file.items(&at_case.key("flow"));
    let read = |(number, at): (usize, &Key)| {
        check_keys(file, at, &[&COMMON_KEYS[..], &["execution_context"]].concat());
        require(file, at, "event");
        warn_ignored(file, at, &["github_recorder"], "set it on the case, whose stages share one recorder");
        let name = file.read::<Option<String>>(&at.key("name")).unwrap_or_else(|| format!("stage-{number}"));
        let mut stage = Stage { name: Some(name), ..stage(file, at, case) };
        stage.fixture.variables.extend(mapping(file, &at.key("execution_context")));
        stage
    };
    (1..).zip(&places).map(read).collect()
}

fn stage(file: &mut YamlFile, at: &Key, parent: &Stage) -> Stage {
    Stage {
        fixture: fixture::read(file, at),
        env: file.read(&at.key("env")),
        max_loops: max_loops(file, at),
        expect: expect::read(file, &at.key("expect")),
        ..inheriting(file, at, parent)
    }
}

pub(super) fn max_loops(file: &mut YamlFile, at: &Key) -> Option<u32> {
    file.read::<CaseRouting>(&at.key("routing")).max_loops
}

/// Returns an otherwise empty stage with the mocks and tags of `parent`, plus those written at `at`.
pub(super) fn inheriting(file: &mut YamlFile, at: &Key, parent: &Stage) -> Stage {
    let mut mocks = parent.mocks.clone();
    mocks.extend(mapping(file, &at.key("mocks")));
    let mut combined =
        |key, parent: &[String]| [parent, &split_tags(&file.read::<Vec<String>>(&at.key(key)))].concat();
    let tags = TagFilter {
        include: combined("tags", &parent.tags.include),
        exclude: combined("exclude_tags", &parent.tags.exclude),
    };
    Stage { at: at.clone(), mocks, tags, ..Stage::default() }
}

fn split_tags(lists: &[String]) -> Vec<String> {
    let tags = lists.iter().flat_map(|list| list.split(',')).map(str::trim);
    tags.filter(|tag| !tag.is_empty()).map(String::from).collect()
}
