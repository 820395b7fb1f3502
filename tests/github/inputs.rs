//! Each input and output of `action.yml`. Those for signing in are in `identity`.

use std::fs;

use serde_json::{Value, json};
use visor_testkit::{Fault, ModelApi, ModelReply, Operation, Requests};

use crate::support::action::job::manifest;
use crate::support::action::review::finding_id;
use crate::support::action::site::*;

fn three_linters() -> Site {
    let steps = [
        linter("build", ""),
        linter("lint", "tags: [fast]"),
        linter("test", "tags: [slow], depends_on: [build]"),
    ];
    let site = Site::new(&steps.concat());
    site.report("lint", &[warning(4, "Unused name"), finding("critical", 5, "Data is lost")]);
    site
}

#[test]
fn every_declared_output_is_written_and_true() {
    let site = three_linters();
    let mut outputs = site.opening().succeeds().outputs;
    let declared = manifest()["outputs"].as_object().unwrap().len();
    assert_eq!(outputs.len(), declared);

    let sarif: Value = serde_json::from_str(&outputs.remove("sarif-report").unwrap()).unwrap();
    assert_eq!(sarif["runs"][0]["results"].as_array().unwrap().len(), 2);
    let mut urls: Vec<_> = outputs.remove("check-runs-urls").unwrap().split(',').map(String::from).collect();
    urls.sort();
    assert_eq!(urls, Vec::from_iter(site.github.check_runs().into_iter().map(|run| run.url)));
    let expected = json!({
        "verdict": "failed", "total-issues": "2", "issues-found": "2", "critical-issues": "1", "checks-executed": "3",
        "review-url": site.comment_with("Unused name").url, "incremental-analysis": "false", "pr-action": "opened",
        "check-runs-created": "3", "checks-api-available": "true", "auto-review-completed": "true",
        "review-completed": "true", "error": "", "reviewed-commit": site.github.head(PULL),
        "repo-name": "widgets", "repo-description": "Widgets for everyone", "repo-stars": "12",
    });
    assert_eq!(json!(outputs), expected);

    let idle = site.job(site.github.pull_request(PULL, "labeled")).succeeds().outputs;
    assert_eq!((idle.len(), &*idle["total-issues"], &*idle["review-completed"]), (declared, "0", "false"));
}

#[test]
fn checks_and_tags_choose_the_steps() {
    let site = three_linters();
    site.opening().input("checks", "test").succeeds().ran(&["build", "test"]);
    site.opening().input("checks", " LIN ,\nbuild").succeeds().ran(&["build", "lint"]);
    site.opening().input("visor-checks", "lint").succeeds().ran(&["lint"]);
    site.opening().input("tags", "fast").succeeds().ran(&["build", "lint"]);
    site.opening().input("exclude-tags", "fast").succeeds().ran(&["build", "test"]);
    site.opening().input("checks", "spelling").fails("spelling").ran(&[]);
}

#[test]
fn config_path_names_the_config() {
    let site = three_linters();
    site.github
        .push(PULL, |repo| _ = repo.write("ci/other.yaml", format!("steps:\n{}", linter("other", ""))));
    for input in ["config-path", "visor-config-path"] {
        site.opening().input(input, "ci/other.yaml").succeeds().ran(&["other"]);
    }
    site.opening().input("config-path", "ci/absent.yaml").fails("ci/absent.yaml").ran(&[]);
}

#[test]
fn a_remote_config_loads_only_from_an_allowed_address() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    listener.set_nonblocking(true).unwrap();
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
    runtime.spawn(async {
        let app = axum::Router::new().fallback(async || format!("steps:\n{}", linter("remote", "")));
        axum::serve(tokio::net::TcpListener::from_std(listener).unwrap(), app).await
    });
    let site = Site::new(&format!("{}extends: {url}base.yaml", linter("lint", "")));
    site.opening().fails("allow").ran(&[]);
    site.opening().input("allowed-remote-patterns", &url).succeeds().ran(&["lint", "remote"]);
}

#[test]
fn each_kind_of_write_has_a_switch() {
    let run = |input| {
        let site =
            Site::new(&(linter("lint", "") + "  add: { type: github, op: labels.add, values: [seen] }"));
        site.report("lint", &[warning(4, "Unused name")]).opening().input(input, "false").succeeds();
        let github = &site.github;
        [
            site.replies(PULL).len(),
            github.check_runs().len(),
            github.labels(PULL).len(),
            github.reactions(PULL).len(),
        ]
    };
    assert_eq!(run("comment-on-pr"), [0, 1, 1, 1]);
    assert_eq!(run("create-check"), [1, 0, 1, 1]);
    assert_eq!(run("add-labels"), [1, 1, 0, 1]);
    assert_eq!(run("add-reactions"), [1, 1, 1, 0]);
}

#[test]
fn without_auto_review_only_a_command_reviews() {
    let site = Site::new(&linter("lint", ""));
    site.opening().input("auto-review", "false").succeeds().ran(&[]);
    let job = site.saying(PULL, MEMBER, "/review").input("auto-review", "false").succeeds().ran(&["lint"]);
    assert_eq!([&job.outputs["review-completed"], &job.outputs["auto-review-completed"]], ["true", "false"]);
}

#[test]
fn ai_provider_and_ai_model_reach_the_steps() {
    let site = Site::new(AI_STEP);
    let keys =
        site.model.env_for(ModelApi::Gemini).into_iter().chain(site.model.env_for(ModelApi::Anthropic));
    let job = keys.fold(site.opening(), |job, (name, value)| job.env(&name, &value));
    job.input("ai-provider", "anthropic").input("ai-model", "claude-chosen").succeeds();
    let request = &site.model.requests()[0];
    assert_eq!((request.api, &request.body["model"]), (ModelApi::Anthropic, &json!("claude-chosen")));
}

#[test]
fn ai_effort_and_ai_api_outrank_the_config() {
    let site = Site::new(&format!("{AI_STEP}ai_effort: high\nai_api: chat\n"));
    site.opening().input("ai-effort", "Low").input("ai-api", "responses").succeeds();
    let request = &site.model.requests()[0];
    assert_eq!((request.api, &request.body["reasoning"]["effort"]), (ModelApi::Responses, &json!("low")));
}

#[test]
fn max_parallelism_outranks_the_config() {
    let steps = ["a", "b", "c"].map(|name| AI_STEP.replace("ask", name)).concat();
    let site = Site::new(&format!("{steps}max_parallelism: 1"));
    site.model.always(ModelReply::After(3, Box::new(json!({ "issues": [] }).into())));
    site.opening().input("max-parallelism", "3").args(&["--timeout", "60000"]).succeeds();
    assert_eq!(["a", "b", "c"].map(|step| site.conclusion(step)), ["success"; 3]);
}

#[test]
fn fail_fast_starts_nothing_after_a_failure() {
    let site =
        Site::new(&(linter("first", "fail_if: 'true'") + &linter("second", "") + "max_parallelism: 1"));
    site.opening().input("fail-fast", "true").succeeds().ran(&["first"]);
    assert_eq!([site.conclusion("first"), site.conclusion("second")], ["failure", "cancelled"]);
}

#[test]
fn fail_on_critical_fails_the_job_after_publishing() {
    let site = three_linters();
    let job = site.opening().input("fail-on-critical", "true").fails("fail-on-critical");
    assert_has(&job.outputs["error"], &["critical"]);
    site.shows("lint", "Data is lost");
    site.report("lint", &[finding("error", 4, "Wrong type")])
        .opening()
        .input("fail-on-critical", "true")
        .succeeds();
}

#[test]
fn fail_on_api_error_covers_the_model_its_key_and_github() {
    let site = Site::new(AI_STEP);
    let strict = || site.opening().input("fail-on-api-error", "true");
    strict().without_model_key().fails("`ask`");
    site.model.reply(ModelReply::error(401, "Wrong key"));
    strict().fails("Wrong key");
    site.github.fail(Requests::Every(Operation::UpdateComment), Fault::Error(400));
    strict().fails("fail-on-api-error");
    site.opening().succeeds();
}

#[test]
fn output_format_and_debug_shape_the_log() {
    let site = three_linters();
    let log = |name, value| site.opening().input(name, value).succeeds().log();
    let plain = log("output-format", "json");
    assert_has(&plain, &["\"checkName\""]);
    assert_has(&log("output-format", "sarif"), &["\"partialFingerprints\""]);
    for format in ["markdown", "table"] {
        let text = log("output-format", format);
        assert_has(&text, &["Unused name"]);
        assert_lacks(&text, &["\"checkName\""]);
    }
    assert_lacks(&plain, &["pulls/1/files"]);
    assert_has(&log("debug", "true"), &["pulls/1/files"]);
}

#[test]
fn owner_and_repo_replace_the_workflows_repository() {
    let site = three_linters();
    site.opening()
        .env("GITHUB_REPOSITORY", "other/tools")
        .input("owner", "acme")
        .input("repo", "widgets")
        .succeeds();
    site.shows("lint", "Unused name");
}

#[test]
fn a_value_that_makes_no_sense_fails_the_job_and_names_its_input() {
    let site = three_linters();
    for (input, value) in [("max-parallelism", "many"), ("create-check", "maybe"), ("output-format", "pdf")] {
        site.opening().input(input, value).fails(input).ran(&[]);
    }
}

#[test]
fn visor_mode_outranks_the_input_and_flags_outrank_both() {
    let site = Site::new(&(linter("lint", "") + &linter("types", "")));
    site.opening().env("VISOR_MODE", "cli").succeeds().ran(&["lint", "types"]);
    site.opening().input("mode", "cli").succeeds().ran(&["lint", "types"]);
    assert_eq!(site.github.requests().len(), 0);

    site.opening()
        .input("mode", "cli")
        .env("VISOR_MODE", "github-actions")
        .input("checks", "lint")
        .succeeds();
    assert_eq!(site.check_names(), ["Visor: lint"]);
    let report = site.shared("report.json");
    let flags = ["--mode", "github-actions", "--check", "types", "--output-file", report.to_str().unwrap()];
    site.opening().env("VISOR_MODE", "cli").input("checks", "lint").args(&flags).succeeds().ran(&["types"]);
    assert_eq!(site.check_names(), ["Visor: lint", "Visor: types"]);
    assert_has(&fs::read_to_string(&report).unwrap(), &["\"types\""]);
}

#[test]
fn fail_on_sets_what_fails_the_checks_until_it_is_dismissed() {
    let site = Site::new(&linter("lint", ""));
    site.report("lint", &[warning(4, "Unused name"), finding("info", 9, "Long line")]);
    site.opening().succeeds();
    assert_eq!(site.conclusion("lint"), "success");
    assert_eq!(site.pushing().input("fail-on", " Warning").succeeds().outputs["verdict"], "failed");
    assert_eq!(site.conclusion("lint"), "failure");
    assert!(site.status().starts_with("failure"), "{}", site.status());
    site.pushing().input("fail-on", "warning").input("create-check", "false").fails("`lint` did not pass");

    // The job of a command need not have the input, since each result remembers its level.
    site.pushing().input("fail-on", "warning").succeeds();
    site.says(MEMBER, &format!("/visor dismiss {}", finding_id(&site, "Long line")));
    assert_eq!(site.conclusion("lint"), "failure");
    site.says(MEMBER, &format!("/visor dismiss {}", finding_id(&site, "Unused name")));
    assert_eq!((site.conclusion("lint"), site.status()), ("success".into(), "success: Passed".into()));

    site.report("lint", &[finding("critical", 5, "Data is lost")])
        .pushing()
        .input("fail-on", "none")
        .succeeds();
    assert_eq!(
        (site.conclusion("lint"), site.status()),
        ("success".into(), "success: Passed, with 1 finding".into())
    );
    site.pushing().input("fail-on", "high").fails("must be critical, error, warning, info or none");
}
