//! Which `.env` files are read, and that no secret reaches a report, a log or a model.

use serde_json::json;
use visor_testkit::{FakeModel, ModelApi, ModelReply};

use crate::support::{Project, RunOutput, fake_token};

const TRACES_B: &str = r#"steps: {a: {type: command, exec: 'echo "${B:-unset}" >> $TRACE'}}"#;
const REVIEW: &str = "steps:
  ask: {type: ai, schema: code-review, prompt: 'Find defects in {{ pr.files | json }}.'}
  scan: {type: scan}";

fn run_with(project: &Project, env: Vec<(String, String)>) -> RunOutput {
    env.iter().fold(project.visor(&[]), |visor, (name, value)| visor.env(name, value)).run()
}

#[test]
fn a_tracked_dotenv_is_not_read() {
    let project = Project::with_config(TRACES_B);
    let repo = &project.repo;
    repo.write(".env", "B=top\n").write("api/.env", "B=below\n").commit("Add settings");
    let ran = project.run(&[]).exits(0).traces(&["unset"]);
    assert_eq!(ran.stderr.matches(".env is not read, since git tracks it").count(), 1, "{ran:#?}");
    let below = || project.visor(&["--config", "../visor.yaml"]).dir(repo.path().join("api")).run();
    repo.git(&["update-index", "--split-index"]);
    below().traces(&["unset", "unset"]);
    repo.git(&["rm", "--quiet", "--cached", "api/.env"]);
    below().traces(&["unset", "unset", "below"]);
}

#[test]
fn a_line_of_dotenv_that_cannot_be_read_costs_no_other() {
    let project = Project::with_config(TRACES_B);
    let text = "\u{feff}A=it's\r\nC=\"hunter2\r\nexport B=pa$word1\r\n";
    project.repo.write(".env", text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    let ran = project.run(&[]).exits(0).traces(&["pa$word1"]).logs(".env:2 is ignored, since its quote");
    assert!(!ran.stderr.contains("hunter2") && !ran.stderr.contains(".env:1"), "{ran:#?}");
}

#[test]
fn the_users_dotenv_files_are_scanned_and_never_reach_a_model() {
    let project = Project::with_config(REVIEW);
    let repo = &project.repo;
    repo.write("old/.env", "NOTE=private-untracked\n").commit("Add settings by mistake");
    repo.git(&["rm", "--quiet", "--cached", "old/.env"]);
    repo.write("staged.env", "NOTE=private-staged\n").git(&["add", "staged.env"]);
    repo.write(".env", format!("NOTE=private-top\nT={}\n", fake_token(1)))
        .write("api/.env.local", "NOTE=private-below\n")
        .write(".env.example", "NOTE=fill-me-in\n");
    let model = FakeModel::start();
    let claim =
        json!({"file": ".env", "line": 1, "evidence": "NOTE=", "severity": "error", "message": "Odd"});
    model
        .reply(ModelReply::call("read", json!({"path": "api/.env.local"})))
        .reply(ModelReply::call("search", json!({"pattern": "NOTE"})))
        .reply(json!({"issues": [claim]}))
        .always(json!({"issues": []}));
    let ran = run_with(&project, model.env()).exits(1).prints("scan/github-token");
    assert!(model.was_shown("1 +NOTE=fill-me-in") && model.was_shown(".env.example:1: NOTE"));
    assert!(!model.was_shown("private-") && !ran.stdout.contains("private-"), "{ran:#?}");
}

#[test]
fn the_users_dotenv_in_a_given_diff_is_scanned_and_never_reaches_a_model() {
    let project = Project::with_config(REVIEW);
    project
        .repo
        .write("a.py", "shown = 1\n")
        .write("api/.env", format!("NOTE=private-note\nT={}\n", fake_token(1)));
    project.repo.git(&["add", "--all"]);
    let model = FakeModel::start();
    model.always(json!({"issues": []}));
    let visor = project.visor(&["--diff", "-"]).stdin(project.repo.git(&["diff", "--cached"]) + "\n");
    let visor = model.env().iter().fold(visor, |visor, (name, value)| visor.env(name, value));
    visor.run().exits(1).prints("scan/github-token");
    assert!(model.was_shown("shown = 1") && !model.was_shown("private-note"));
}

#[test]
fn what_a_step_prints_of_any_private_dotenv_is_masked() {
    let exec = "cut -d= -f2 .env.local api/.env .envs/.local/.db shared.env | xargs >&2; exit 3";
    let project = Project::with_config(&format!("steps: {{a: {{type: command, exec: '{exec}'}}}}"));
    project
        .repo
        .write(".gitignore", ".env*\n")
        .write("shared.env", "DB_PASS=committed-word\n")
        .commit("Add settings");
    for (file, word) in [(".env.local", "first"), ("api/.env", "second"), (".envs/.local/.db", "third")] {
        project.repo.write(file, format!("DB_PASS={word}-word\n"));
    }
    project.run(&[]).exits(1).prints("*** *** *** committed-word");
}

#[test]
fn what_a_step_prints_of_passwords_and_installation_tokens_is_masked() {
    let exec = "echo $DATABASE_URL $PGPASSWORD $JWT_KEY $SORT_KEY $PLAIN >&2; exit 3";
    let project = Project::with_config(&format!("steps: {{a: {{type: command, exec: '{exec}'}}}}"));
    let part = "q8Zr3LmV0pXa".repeat(3);
    let settings = "DATABASE_URL=pg://app:first-word@db/a\nPGPASSWORD=second-word\nJWT_KEY=third-word";
    project
        .repo
        .write(".env", format!("{settings}\nSORT_KEY=created_at\nPLAIN=ghs_4242_{part}.{part}.{part}"));
    project.run(&[]).exits(1).prints("pg://app:***@db/a *** *** created_at [redacted GitHub token]");
}

#[test]
fn a_suites_steps_get_the_apps_key_under_no_name() {
    let exec = "echo ${GITHUB_APP_PRIVATE_KEY:-none} ${COPY:-none} >> $TRACE";
    let project = Project::with_config(&format!("steps: {{a: {{type: command, exec: '{exec}'}}}}"));
    let suite = "version: '1.0'\nextends: visor.yaml\ntests:\n  cases:\n    - name: runs\n      \
                 event: manual\n      \
                 expect: {calls: [{step: a, exactly: 1}]}\n";
    project.repo.write("a.tests.yaml", suite);
    let visor = project.visor(&["test", "a.tests.yaml", "--no-mocks"]);
    visor.env("GITHUB_APP_PRIVATE_KEY", "a-key").env("COPY", "a-key").run().exits(0).traces(&["none none"]);
}

#[test]
fn gemini_is_asked_not_to_keep_the_request() {
    let project = Project::with_config("steps: {ask: {type: ai, prompt: Say hello.}}");
    let model = FakeModel::start();
    model.always("Hello.");
    run_with(&project, model.env_for(ModelApi::Gemini)).exits(0);
    assert_eq!(model.requests()[0].body["store"], false);
}
