//! The tools that models, scripts and hooks call.

mod scripts;

use serde_json::{Value, json};
use visor_testkit::{FakeModel, ModelReply};

use crate::support::mcp::{TOKEN, project};
use crate::support::{Project, RunOutput};

const GREET: &str = r#"
tools:
  greet:
    inputSchema: {type: object, properties: {who: {type: string}}, required: [who]}
    exec: echo "Hello, {{ args.who }}" | tee -a "$TRACE"
"#;

/// Runs the project with a model that makes `calls`, one in each round.
fn converse(project: &Project, calls: &[(&str, Value)]) -> (RunOutput, FakeModel) {
    let model = FakeModel::start();
    for (name, arguments) in calls {
        model.reply(ModelReply::call(name, arguments.clone()));
    }
    model.always("Done.");
    let visor = project.visor(&["--output", "json"]).env("SERVICE_TOKEN", TOKEN);
    (model.env().iter().fold(visor, |visor, (name, value)| visor.env(name, value)).run(), model)
}

#[track_caller]
fn assert_shown(model: &FakeModel, texts: &[&str]) {
    let last = model.requests().pop().unwrap();
    for text in texts {
        assert!(last.shows(text), "the model was not shown {text:?}:\n{}", last.text());
    }
}

/// The tools that an AI step with `keys` offers.
fn offered(keys: &str) -> String {
    let project = project(&format!("{GREET}steps: {{ask: {{prompt: Look., {keys}}}}}"));
    let (ran, model) = converse(&project, &[]);
    ran.exits(0);
    model.requests()[0].tools().join(" ")
}

#[test]
fn a_models_arguments_are_checked_and_stay_data_in_the_shell() {
    let project =
        project(&format!("{GREET}steps: {{ask: {{prompt: Greet., ai_custom_tools: [greet, absent]}}}}"));
    let who = r#""; echo injected >> "$TRACE"; $(echo also) `echo too` {{ env.HOME }}"#;
    let (ran, model) =
        converse(&project, &[("greet", json!({ "who": 7 })), ("greet", json!({ "who": who }))]);
    ran.exits(0).traces(&[&format!("Hello, {who}")]).logs("no tool or workflow named `absent`");
    assert_shown(&model, &["do not match `inputSchema`: at /who", "Hello, "]);
}

#[test]
fn a_model_shares_a_server_with_an_mcp_step_and_sees_no_secret_in_its_results() {
    let project = project(
        "
ai_mcp_servers: {sh: {command: SERVER}}
steps:
  first: {type: mcp, command: SERVER, method: echo}
  ask: {prompt: Look., depends_on: [first]}",
    );
    let (ran, model) =
        converse(&project, &[("sh_token", json!({})), ("sh_fail", json!({})), ("sh_x", json!({}))]);
    ran.exits(0).traces(&["started "]);
    assert_shown(&model, &["the token is ***", "no such ticket", "there is no tool `sh_x`"]);
    assert!(!model.was_shown(TOKEN));
}

#[test]
fn a_server_that_does_not_start_fails_the_step_before_any_request() {
    let project =
        project("steps: {ask: {prompt: Look., ai: {mcpServers: {gone: {command: no-such-server}}}}}");
    let (ran, model) = converse(&project, &[]);
    ran.exits(1).prints("`no-such-server` was not found");
    assert!(model.requests().is_empty());
}

#[test]
fn allowed_tools_pick_among_every_kind_of_tool() {
    let with = |allowed: &str| {
        let ai =
            "allowEdit: true, allowBash: true, mcpServers: {sh: {command: SERVER, blockedMethods: ['tok*']}}";
        offered(&format!("ai_custom_tools: [greet], ai: {{{ai}, allowedTools: {allowed}}}"))
    };
    assert_eq!(with("['*', '!bash', '!*edit']"), "search read list greet sh_echo sh_fail create");
    assert_eq!(with("['mcp__sh__*']"), "sh_echo sh_fail");
    assert_eq!(with("[mcp__sh_echo, read, bash]"), "read sh_echo bash");
    assert_eq!(with("['*', '!mcp__sh', '!mcp__greet']"), "search read list edit multi_edit create bash");
    assert_eq!(with("[]"), "");
    assert_eq!(offered("ai: {disableTools: true, mcpServers: {gone: {command: no-such-server}}}"), "");
    assert_eq!(
        offered("ai: {allowedTools: [read, bash, edit], mcpServers: {gone: {command: no-such-server}}}"),
        "read"
    );
}

#[test]
fn javascript_chooses_tools_servers_and_commands() {
    let keys = [
        "ai_custom_tools_js: '[`greet`]'",
        "ai_mcp_servers_js: '({sh: {command: `SERVER`, allowedMethods: [`echo`]}, own: {tools: [`greet`]}})'",
        "ai_allowed_tools_js: '[`*`, `!search`, `!list`]'",
        "ai_bash_config_js: '({allow: [`make`]})'",
    ];
    assert_eq!(offered(&keys.join(", ")), "read greet sh_echo own_greet bash");
}

#[test]
fn edits_land_in_the_workspace_where_the_read_tools_and_later_steps_see_them() {
    let project = project(
        "
steps:
  fix: {prompt: Fix., ai: {allowEdit: true}}
  after: {type: command, depends_on: [fix], exec: 'cat a.txt new/b.txt >> $TRACE'}",
    );
    project.repo.write("a.txt", "old\n").commit("Add a file");
    let calls = [
        ("list", json!({})),
        ("edit", json!({ "file_path": "a.txt", "old_string": "old", "new_string": "edited" })),
        ("create", json!({ "file_path": "new/b.txt", "content": "created\n" })),
        ("create", json!({ "file_path": ".git/hooks/pre-commit", "content": "" })),
        ("search", json!({ "pattern": "^(edited|created)" })),
    ];
    let (ran, model) = converse(&project, &calls);
    ran.exits(0).traces(&["edited", "created"]);
    assert_shown(&model, &["belongs to git", "a.txt:1: edited", "new/b.txt:1: created"]);
    assert_eq!(project.repo.git(&["status", "--short"]), "");
}

#[test]
fn bash_runs_what_is_allowed_and_nothing_that_comes_along() {
    let project = project(
        "steps: {ask: {prompt: Look., ai: {allowBash: true, bashConfig: {allow: ['printenv:*', sleep], deny: [cat], timeout: 5000}}}}",
    );
    let trace = project.scratch("trace").display().to_string();
    let commands = [
        "git log --format=%s | head -1".to_owned(),
        "printenv SERVICE_TOKEN".to_owned(),
        format!("ls; echo x | tee {trace}"),
        format!("echo x >> {trace}"),
        "cat visor.yaml".to_owned(),
        "sleep 600".to_owned(),
    ];
    let (ran, model) = converse(&project, &commands.map(|command| ("bash", json!({ "command": command }))));
    ran.exits(0).traces(&[]);
    let refusals = ["is not allowed", "redirection is not available", "denied by the pattern `cat`"];
    assert_shown(&model, &refusals);
    assert_shown(
        &model,
        &["(exit code 0)\nAdd the configuration", "(exit code 0)\n***", "timed out after 5000 ms"],
    );
}

#[test]
fn bash_shows_a_model_nothing_of_the_users_env_files() {
    let project = project("steps: {ask: {prompt: Look., ai: {allowBash: true}}}");
    let repo = &project.repo;
    repo.write("app/prod.env", "SHOP=\n")
        .write(".env.example", "SHOP=sample\n")
        .write("a.py", "")
        .commit("Add");
    repo.write(".env.local", "SHOP=private-one\n").write("app/prod.env", "SHOP=private-two\n");
    repo.write("a.py", "SHOP=edited\n").git(&["add", "app"]);
    let commands = [
        "cat .env.local",
        "git show :app/prod.env",
        "grep -rn SHOP .",
        "grep -r --include='*.env' -- SHOP",
        "git grep --untracked SHOP",
        "git diff HEAD",
        "git diff --cached -- app",
    ];
    let (ran, model) = converse(&project, &commands.map(|command| ("bash", json!({ "command": command }))));
    ran.exits(0);
    let found = ["./.env.example:1:SHOP=sample", "a.py:SHOP=edited", "+SHOP=edited", "the user's secrets"];
    assert_shown(&model, &found);
    assert!(!model.was_shown("private-one") && !model.was_shown("private-two"));
}

#[test]
fn an_extra_folder_can_be_read_but_not_one_that_a_link_of_the_project_leads_to() {
    let project =
        project("steps: {ask: {prompt: Look., ai: {extra_allowed_folders: [$HOME/notes, vendor]}}}");
    let file_in = |name: &str| {
        let folder = project.scratch(name);
        std::fs::create_dir(&folder).unwrap();
        std::fs::write(folder.join("a.txt"), format!("text of {name}")).unwrap();
        ("read", json!({ "path": folder.canonicalize().unwrap().join("a.txt") }))
    };
    let calls = [file_in("notes"), file_in("private")];
    std::os::unix::fs::symlink(project.scratch("private"), project.repo.path().join("vendor")).unwrap();
    let (ran, model) = converse(&project, &calls);
    ran.exits(0).logs("the model is not given `vendor`");
    assert_shown(&model, &["text of notes"]);
    assert!(!model.was_shown("text of private"));
}

#[test]
fn a_workflow_runs_as_a_tool_in_the_only_slot_with_its_fixed_inputs() {
    let project = project(
        "
max_parallelism: 1
imports: [deploy.yaml]
steps: {ask: {prompt: Deploy., ai_custom_tools: [{workflow: deploy, args: {stage: test}}]}}",
    );
    let workflow = "
id: deploy
name: Deploy
inputs: [{name: stage, schema: {type: string}}, {name: version, schema: {type: integer}}]
steps: {run: {type: command, exec: 'echo {{ inputs.version }} is on {{ inputs.stage }}'}}";
    project.repo.write("deploy.yaml", workflow);
    let (ran, model) = converse(&project, &[("deploy", json!({ "version": 7, "stage": "production" }))]);
    ran.exits(0);
    assert_shown(&model, &["7 is on test"]);
    assert!(!model.requests()[0].body["tools"].to_string().contains("stage"));
}

#[test]
fn the_example_runs() {
    let project = Project::new();
    project.repo.write("visor.yaml", include_str!("../../examples/steps/tools.yaml"));
    let ran = project.run(&[]).exits(0).prints("Lines in the README: 1");
    assert_eq!((&ran.step("step")["output"], &ran.step("script")["output"]["lines"]), (&json!(1), &json!(1)));

    let model = FakeModel::start();
    model.reply(ModelReply::call("count-lines", json!({ "path": "README.md" }))).reply("One line.");
    let visor = project.visor(&["--check", "ask"]);
    model
        .env()
        .iter()
        .fold(visor, |visor, (name, value)| visor.env(name, value))
        .run()
        .exits(0)
        .prints("One line.");
}

#[test]
fn a_snippet_that_throws_fails_the_step_only_where_going_on_would_allow_more() {
    let run = |key: &str, ai: &str| {
        let config = format!("steps: {{ask: {{prompt: Look., {key}: 'null.x', ai: {{{ai}}}}}}}");
        converse(&project(&config), &[])
    };
    for key in ["ai_custom_tools_js", "ai_mcp_servers_js", "ai_extra_allowed_folders_js", "ai_bash_config_js"]
    {
        let (ran, model) = run(key, "");
        let ran = ran.exits(0);
        assert!((ran.stdout + &ran.stderr).contains(&format!("went on without `{key}`")));
        assert_eq!(model.requests()[0].tools(), ["search", "read", "list"]);
    }
    for (key, ai) in [("ai_allowed_tools_js", ""), ("ai_bash_config_js", "allowBash: true")] {
        let (ran, model) = run(key, ai);
        ran.exits(1).prints(key);
        assert!(model.requests().is_empty());
    }
}
