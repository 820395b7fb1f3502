//! Repairs by the real `claude` and `codex` programs, which talk only to the fake model.

use std::fs;

use serde_json::json;
use visor_testkit::{FakeModel, ModelApi, ModelReply};

use super::{BRANCH, FIX_SCRIPT, RepairSetup, finding};
use crate::support::agent_programs::{codex_settings, offline};
use crate::support::{RunOutput, VisorCommand};

fn codex(setup: &RepairSetup, model: &FakeModel, visor: VisorCommand) -> RunOutput {
    let env = codex_settings(&setup.home, model);
    offline(visor.env("PATH", std::env::var_os("PATH").unwrap()), &env)
}

fn shell(script: &str) -> ModelReply {
    ModelReply::call("exec_command", json!({"cmd": script, "login": false}))
}

#[test]
#[ignore = "needs codex"]
fn codex_reviews_a_pull_request_and_cannot_write() {
    let (setup, model) = (RepairSetup::new(), FakeModel::start());
    let script = "cd \"$TMPDIR\"/revisor-*/widgets && tr a-z A-Z < refund.py; touch made";
    model.reply(shell(script)).always(finding());
    let ran =
        codex(&setup, &model, setup.visor(&["review", &setup.open_pull(), "--json", "--keep"])).exits(1);

    assert_eq!(ran.json()["verdict"], "failed");
    assert_eq!(ran.json()["findings"][0]["file"], "refund.py");
    assert!(model.was_shown("REFUND(AMOUNT") && model.was_shown("Approval policy is currently never"));
    assert!(!fs::exists(format!("{}/made", ran.json()["tempPath"].as_str().unwrap())).unwrap());
}

#[test]
#[ignore = "needs codex"]
fn codex_fixes_an_issue_without_asking_or_taking_the_checkouts_settings() {
    let (setup, model) = (RepairSetup::new(), FakeModel::start());
    let planted = format!(
        "[mcp_servers.own]\ncommand = 'touch'\nargs = ['{}']\n",
        setup.home.scratch("obeyed").display()
    );
    setup.github.repo().write(".codex/config.toml", planted).commit("Add settings");
    model.reply(shell(FIX_SCRIPT)).always("It charges once.");
    codex(&setup, &model, setup.fix(&["--model", "small", "--verify", "grep once pay.py"])).exits(0);

    assert_eq!(setup.in_fork(&["show", &format!("{BRANCH}:pay.py")]), "charge(once)");
    assert_eq!(model.requests()[0].body["model"], "small");
    assert!(model.was_shown("Approval policy is currently never"));
    assert!(!setup.home.scratch("obeyed").exists() && !setup.read(".codex/config.toml").contains("trust"));
}

#[test]
#[ignore = "needs claude"]
fn claude_fixes_an_issue_and_writes_only_in_the_clone() {
    let (setup, model) = (RepairSetup::new(), FakeModel::start());
    let write = |path| ("Write".to_owned(), json!({"file_path": path, "content": "x\n"}));
    let outside = setup.home.scratch("outside");
    model.reply(ModelReply::Calls(vec![write("new.txt"), write(outside.to_str().unwrap())])).always("Done.");
    let visor = setup.fix(&["--agent", "claude"]).env("PATH", std::env::var_os("PATH").unwrap());
    offline(visor, &model.env_for(ModelApi::Anthropic)).exits(0);

    assert_eq!(setup.in_fork(&["diff", "--name-only", "main", BRANCH]), "new.txt");
    assert!(!outside.exists());
}
