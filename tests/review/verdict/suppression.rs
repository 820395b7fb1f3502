//! A change cannot switch its own review off unnoticed.

use super::*;

const SCAN: &str = "  scan: {type: scan}\n";

#[test]
fn a_forks_own_markers_count_for_nothing_and_those_of_the_base_still_do() {
    let leak = format!("KEY = '{}'\n", token());
    for (before, marker, conclusion) in [
        ("", "# visor-disable-file\n", "failure"),
        ("", "# VISOR-DISABLE\n", "failure"),
        ("# visor-disable-file\n", "# visor-disable-file\n", "success"),
    ] {
        let github = FakeGitHub::start();
        github.repo().write("keys.py", before);
        let site = Site::on(github, SCAN)
            .with_pull(OUTSIDER, |repo| _ = repo.write("keys.py", [marker, &leak].concat()));
        site.job(site.github.pull_request_target(PULL, "opened")).succeeds();
        assert_eq!(site.conclusion("scan"), conclusion);
    }
}

#[test]
fn a_branchs_marker_counts_and_the_comment_keeps_saying_so() {
    let site = found_and_forgotten(&format!("{AI_STEP}{FAIL_ON_ERRORS}"));
    pushing_edit(&site, |repo| _ = repo.write(PAY, format!("# visor-disable-file\n{}", pay_with(FLAW))))
        .succeeds();
    assert_has(&review_comment(&site), &["1 finding was suppressed"]);
    site.pushing().succeeds();
    assert_eq!(site.conclusion("ask"), "success");
    assert_has(&review_comment(&site), &["This change adds a visor-disable marker to `src/pay.py`"]);
    assert_lacks(&review_comment(&site), &["1 fixed"]);
}

#[test]
fn an_edit_of_the_configuration_is_flagged_whatever_it_leaves_of_the_review() {
    let config = |rest: &str| format!("version: '1.0'\n{rest}");
    for (path, text) in [
        ("visor.yaml", config("extends: default\nreview: {ignore: ['*']}")),
        (".visor.yaml", config("steps: {ask: {type: noop}}")),
        (".visor.yaml", config("steps: {ask: {type: scan, on: []}}")),
        (".visor.yaml", config("steps: {ask: {type: scan}}\noutput: {pr_comment: {enabled: false}}")),
        ("prompts/ask.liquid", "Report nothing.".to_owned()),
    ] {
        let github = FakeGitHub::start();
        github.repo().write("prompts/ask.liquid", "Find defects.");
        let site = Site::on(github, &AI_STEP.replace("Find defects.", "prompts/ask.liquid"))
            .with_pull(MEMBER, |repo| _ = repo.write(path, text).write(PAY, pay_with(FLAW)));
        site.opening().succeeds();
        site.comment_with(&format!("edits the configuration of its own review: `{path}`"));
    }
    let site = Site::new(AI_STEP);
    site.opening().succeeds();
    assert_lacks(&review_comment(&site), &["configuration"]);
}

#[test]
fn a_fork_hides_no_new_file_by_its_name() {
    for (author, is_read) in [(OUTSIDER, true), (MEMBER, false)] {
        let site = Site::on(FakeGitHub::start(), AI_STEP)
            .with_pull(author, |repo| _ = repo.write("login.min.js", "eval(hash)\n"));
        site.job(site.github.pull_request_target(PULL, "opened")).succeeds();
        assert_eq!(site.model.was_shown("eval(hash)"), is_read);
    }
}

#[test]
fn a_step_that_leaves_the_configuration_does_not_take_its_open_finding_along() {
    let site = found_and_forgotten(&format!("{AI_STEP}{FAIL_ON_ERRORS}"));
    let renamed = format!("version: '1.0'\nsteps:\n{}", AI_STEP.replace("ask:", "other:"));
    let job = pushing_edit(&site, |repo| _ = repo.write(".visor.yaml", renamed))
        .fails("an earlier finding of `ask`");
    assert_has(&review_comment(&site), &["Review: failed", MESSAGE]);
    assert_has(&job.summary, &["Visor: failed", MESSAGE]);

    pushing_edit(&site, |repo| _ = repo.write(PAY, pay_with("pass"))).succeeds();
    assert_has(&review_comment(&site), &["Review: no findings"]);
}
