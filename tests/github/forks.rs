//! Pull requests from forks: tokens that cannot write, and jobs whose secrets must stay out of reach.

use visor_testkit::{FakeGitHub, FakeModel};

use crate::support::action::site::*;

fn read_only(steps: &str) -> Site {
    let site = Site::forked(steps);
    site.github.set_rules(|rules| (rules.write_checks, rules.write_threads) = (false, false));
    site
}

#[test]
fn where_check_runs_are_refused_the_comment_carries_the_findings() {
    let site = Site::forked(&linter("lint", ""));
    site.github.set_rules(|rules| rules.write_checks = false);
    let job = site.report("lint", &[warning(4, "Unused name")]).opening().succeeds();
    assert_has(&site.comment_with("Unused name").body, &["Check runs were not published"]);
    assert_eq!(job.outputs["checks-api-available"], "false");
}

#[test]
fn where_nothing_can_be_written_the_job_itself_shows_the_findings() {
    let site = read_only(&linter("lint", ""));
    let job = site.report("lint", &[warning(4, "Unused name")]).opening().succeeds();
    assert_has(&job.summary, &["Unused name"]);
    let notes = job.commands(&format!("warning file={SOURCE},line=4,"));
    assert!(notes.len() == 1 && notes[0].ends_with("::Unused name"), "{}", job.log());
}

#[test]
fn a_failure_that_no_check_run_can_carry_fails_the_job() {
    read_only(&linter("lint", "fail_if: 'true'")).opening().fails("`lint`");
}

#[test]
fn the_default_config_passes_on_a_fork_and_says_that_no_model_looked() {
    let job = read_only("").opening().without_model_key().input("fail-on-api-error", "true").succeeds();
    assert_has(&job.summary, &["`security`", "did not run"]);

    let site = Site::forked("");
    site.opening().without_model_key().succeeds();
    assert_eq!([site.conclusion("scan"), site.conclusion("security")], ["success", "neutral"]);
}

/// The variables that test steps need to write to `$TRACE`. A fork's programs get only the variables that
/// their step lists.
const TRACING: &str = r#"SHARED: "${SHARED}", TRACE: "${TRACE}""#;

/// A fork that brings its own config, prompt and `.env`.
fn meddling_fork(steps: &str) -> Site {
    let site = Site::on(FakeGitHub::start(), steps);
    site.github.repo().write("prompt.liquid", "Our prompt").commit("Add a prompt");
    site.with_pull(OUTSIDER, |repo| {
        add_discounts(repo);
        let config = format!("steps:\n{}commands: {{ permission: anyone }}", linter("theirs", ""));
        repo.write(".visor.yaml", &config).write("visor.yaml", &config);
        repo.write("prompt.liquid", "{{ 'Their' }} prompt").write(".env", "FROM_FORK=1");
    })
}

#[test]
fn a_job_with_secrets_reviews_a_fork_as_data_and_runs_no_program() {
    let site = meddling_fork(&(linter("lint", "") + AI_STEP + "review: { incremental: false }"));
    let jobs = [
        site.job(site.github.pull_request_target(PULL, "opened")),
        site.job(site.github.workflow_run(PULL)),
        site.saying(PULL, MEMBER, "/review"),
    ];
    for (earlier, job) in jobs.into_iter().enumerate() {
        let job = job.succeeds().ran(&[]);
        assert!(site.model.requests()[earlier].shows(NEW_CODE));
        assert_eq!([site.conclusion("ask"), site.conclusion("lint")], ["success", "neutral"]);
        assert_has(&site.comment_with("`lint` **did not run**").body, &["fork"]);
        assert_lacks(&job.project.repo.read(SOURCE), &[NEW_CODE]);
    }
}

#[test]
fn a_job_with_secrets_neither_checks_a_fork_out_nor_starts_claude() {
    let site =
        meddling_fork("  get: { type: git-checkout, ref: main }\n  ask: { type: claude-code, prompt: Hi }");
    site.job(site.github.pull_request_target(PULL, "opened")).succeeds();
    assert_eq!([site.conclusion("get"), site.conclusion("ask")], ["neutral", "neutral"]);
}

#[test]
fn with_the_fork_checked_out_the_config_and_its_files_still_come_from_the_base() {
    let site = meddling_fork(
        &(linter("lint", &format!("env: {{ {TRACING} }}"))
            + "  ask: { type: ai, schema: code-review, prompt: ./prompt.liquid }"),
    );
    let head = site.github.head(PULL);
    site.job(site.github.pull_request_target(PULL, "opened")).checking_out(&head).succeeds().ran(&["lint"]);
    assert!(site.model.was_shown("Our prompt") && !site.model.was_shown("Their prompt"));
    site.saying(PULL, OUTSIDER, "/review").checking_out(&head).succeeds().ran(&[]);
}

#[test]
fn a_forks_programs_get_only_harmless_variables_and_those_that_their_step_names() {
    let dump = |name, named| {
        linter_after(
            &format!(r#"env > "$SHARED/{name}.env""#),
            name,
            &format!("env: {{ {TRACING}, {named} }}"),
        )
    };
    let site = meddling_fork(&(dump("plain", "") + &dump("trusted", r#"MODEL: "${OPENAI_API_KEY}""#)));
    let job = site.job(site.github.pull_request_target(PULL, "opened")).checking_out(&site.github.head(PULL));
    let secrets = ["DEPLOY", "PGPASSWORD", "npm_config__authToken", "GITHUB_PAT", "MYSQL_ROOT", "LC_KEY"];
    secrets
        .into_iter()
        .fold(job, |job, name| job.env(name, "made-up"))
        .env("PIP_INDEX_URL", "https://me:made-up@pypi.example.invalid")
        .env("JAVA_HOME", "/opt/java")
        .env("LANG", "C.UTF-8")
        .succeeds();
    let plain = site.read_shared("plain.env");
    assert_lacks(&plain, &[FakeGitHub::JOB_TOKEN, FakeModel::KEY, "FROM_FORK", "made-up", "GITHUB_OUTPUT"]);
    assert_has(&plain, &["JAVA_HOME=/opt/java", "LANG=C.UTF-8", "CI=true", "GITHUB_SHA="]);
    assert_has(&site.read_shared("trusted.env"), &[&format!("MODEL={}", FakeModel::KEY)]);
    assert_lacks(&site.read_shared("trusted.env"), &[FakeGitHub::JOB_TOKEN]);
}

#[test]
fn a_step_that_may_not_run_leaves_an_earlier_red_check_red() {
    let site = Site::forked(&linter("lint", "fail_if: 'true'"));
    site.opening().succeeds();
    site.says(MEMBER, "/review").ran(&[]);
    assert_eq!(site.conclusion("lint"), "failure");
}

#[test]
fn dependabot_is_not_blamed_for_the_key_that_github_withholds() {
    let site = Site::on(FakeGitHub::start(), AI_STEP).with_pull("dependabot[bot]", add_discounts);
    site.opening().without_model_key().succeeds();
    assert_eq!(site.conclusion("ask"), "neutral");
}
