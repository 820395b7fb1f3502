//! A finding stays open until its code changes, it is disproved, or a person dismisses it.

use visor_testkit::{Fault, Operation, Requests};

use super::*;

fn gated_reviewer() -> String {
    format!("{AI_STEP}{FAIL_ON_ERRORS}")
}

#[track_caller]
fn stays_open(site: &Site, job: Job, place: &str) {
    let job = job.succeeds();
    assert_has(&review_comment(site), &["Review: failed", "1 still open, 0 fixed", MESSAGE, place]);
    assert_eq!([&job.outputs["verdict"], &job.outputs["total-issues"]], ["failed", "1"]);
    assert_eq!(sarif(&job)["results"].as_array().unwrap().len(), 1);
    let head = site.github.head(PULL);
    let last = site.github.check_runs().into_iter().rfind(|run| run.commit == head).unwrap();
    assert_eq!(last.conclusion.as_deref(), Some("failure"));
}

#[test]
fn it_stays_open_while_its_quoted_code_is_unchanged() {
    let site = found_and_forgotten(&gated_reviewer());
    let id = finding_id(&site, MESSAGE);
    let writing = |text: String| pushing_edit(&site, |repo| _ = repo.write(PAY, text));
    stays_open(&site, writing(format!("import os\n\n{}", pay_with(FLAW))), "src/pay.py:5");
    assert_eq!(site.check("Visor: ask").annotations[0].line, 5);
    stays_open(&site, site.saying(PULL, MEMBER, "/review"), "src/pay.py:5");
    stays_open(&site, site.opening().env("MODEL_NAME", "another"), "src/pay.py:5");
    stays_open(&site, writing(pay_with(FLAW).replace("    ", "\t").replace('\n', "\r\n")), "src/pay.py:3");
    stays_open(&site, writing(pay_with(&format!("{FLAW}  # reviewed"))), "src/pay.py:3");
    let wrapped = "def settle(card):\n    try:\n        charge(\n            card,\n            total,\n        )  # noqa\n";
    stays_open(&site, writing(wrapped.to_owned()), "src/pay.py:3");
    let moved = |repo: &Repo| {
        _ = repo.write(PAY, "import cart\n").write(SOURCE, format!("import os\n{}", pay_with(FLAW)))
    };
    stays_open(&site, pushing_edit(&site, moved), "src/cart.py:4");
    let rewritten = |repo: &Repo| {
        repo.git(&["reset", "--quiet", "--hard", "main"]);
        repo.write("src/billing.py", pay_with(FLAW));
    };
    stays_open(&site, pushing_edit(&site, rewritten), "src/billing.py:3");
    let generated =
        |repo: &Repo| _ = repo.write("src/billing.py", format!("# @generated\n{}", pay_with(FLAW)));
    stays_open(&site, pushing_edit(&site, generated), "src/billing.py:4");
    assert_eq!(finding_id(&site, MESSAGE), id);
}

#[test]
fn neither_a_milder_opinion_nor_a_later_disproof_ends_it() {
    let site = found_and_forgotten(&gated_reviewer());
    reports(&site, &[objection("info")]);
    site.says(MEMBER, "/review");
    site.model.respond(|request| match is_verification(request) {
        true => verdicts(true, "audit(card)"),
        false => json!({ "issues": [objection("error")] }).into(),
    });
    site.says(MEMBER, "/review");
    stays_open(&site, site.pushing(), "Errors");
}

#[test]
fn it_blocks_while_its_step_is_skipped_or_broken_until_it_is_dismissed() {
    let approve = "  approve: {type: command, if: totalIssues === 0, exec: echo approved >> $TRACE}\n";
    let site = found_and_forgotten(&format!(
        "{approve}{}{FAIL_ON_ERRORS}",
        AI_STEP.replace('}', ", if: '!env.SKIP' }")
    ));
    for job in [|job: Job| job.without_model_key().succeeds(), |job: Job| job.env("SKIP", "1").succeeds()] {
        assert_eq!(job(site.pushing()).ran(&[]).outputs["total-issues"], "1");
        assert_eq!(site.conclusion("ask"), "failure");
    }
    site.says(MEMBER, "/review --check approve").ran(&[]);
    site.says(MEMBER, &format!("/visor dismiss {}", finding_id(&site, MESSAGE)));
    assert_eq!(site.conclusion("ask"), "skipped");
}

#[test]
fn it_stays_open_in_a_child_workflow_and_in_a_step_for_each_item() {
    let list = "  list: {type: script, content: 'return [1, 2]', forEach: true}\n";
    let mapped = format!("{list}{}{FAIL_ON_ERRORS}", AI_STEP.replace('}', ", depends_on: list }"));
    let nested = "  outer: {type: workflow, criticality: policy, config: child.yaml}\n";
    for (steps, step) in [(mapped.as_str(), "ask"), (nested, "outer")] {
        let github = FakeGitHub::start();
        github.repo().write("child.yaml", format!("version: '1.0'\nsteps:\n{}", gated_reviewer()));
        let site = Site::on(github, steps).with_pull(MEMBER, |repo| _ = repo.write(PAY, pay_with(FLAW)));
        reports(&site, &[objection("error")]);
        site.opening().succeeds();
        reports(&site, &[]);
        for _ in 0..2 {
            assert_eq!(site.pushing().succeeds().outputs["total-issues"], "1");
            assert_eq!(site.conclusion(step), "failure");
        }
        pushing_edit(&site, |repo| _ = repo.write(PAY, pay_with("charge_once(card, total)"))).succeeds();
        assert_eq!(site.conclusion(step), "success");
        assert_has(&review_comment(&site), &["0 still open, 1 fixed"]);
    }
}

#[test]
fn once_its_code_has_changed_the_reviewer_is_shown_it_and_decides() {
    let site = found_and_forgotten(&gated_reviewer());
    let (id, mut again) = (finding_id(&site, MESSAGE), objection("error"));
    again["evidence"] = json!("charge(card, total + 1)");
    reports(&site, &[again]);
    stays_open(
        &site,
        pushing_edit(&site, |repo| _ = repo.write(PAY, pay_with("charge(card, total + 1)"))),
        &id,
    );

    site.model.always(ModelReply::error(400, "Refused"));
    stays_open(&site, pushing_edit(&site, |repo| _ = repo.write(PAY, pay_with("pass"))), &id);

    reports(&site, &[]);
    site.pushing().succeeds();
    assert_has(&site.model.requests().last().unwrap().text(), &["<earlier_findings>", MESSAGE, "total + 1"]);
    assert_has(&review_comment(&site), &["no findings", "0 still open, 1 fixed"]);
}

#[test]
fn real_fixes_are_not_taken_for_unchanged_code() {
    let twin = format!("\ndef retry(card, total):\n    wait()\n    {FLAW}\n    return None\n");
    for fixed in ["safe_charge(card, total)", &format!("# {FLAW}"), "pass"] {
        let site = Site::on(FakeGitHub::start(), &gated_reviewer())
            .with_pull(MEMBER, |repo| _ = repo.write(PAY, pay_with(FLAW) + &twin));
        reports(&site, &[objection("error")]);
        site.opening().succeeds();
        reports(&site, &[]);
        pushing_edit(&site, |repo| _ = repo.write(PAY, pay_with(fixed) + &twin)).succeeds();
        assert_has(&review_comment(&site), &["0 still open, 1 fixed"]);
    }
}

#[test]
fn a_finding_about_a_removed_line_lasts_until_that_line_is_back() {
    let github = FakeGitHub::start();
    github.repo().write(PAY, pay_with("require_owner(card)"));
    let without = pay_with("").replace("    \n", "");
    let site = Site::on(github, &gated_reviewer()).with_pull(MEMBER, |repo| _ = repo.write(PAY, &without));
    let mut issue = objection("error");
    issue["evidence"] = json!("-    require_owner(card)");
    reports(&site, &[issue]);
    site.opening().succeeds();
    reports(&site, &[]);
    stays_open(&site, pushing_edit(&site, |repo| _ = repo.write(PAY, format!("{without}# More\n"))), PAY);
    pushing_edit(&site, |repo| _ = repo.write(PAY, pay_with("require_owner(card)") + "# More\n")).succeeds();
    assert_has(&review_comment(&site), &["0 still open, 1 fixed"]);
}

#[test]
fn a_dismissal_does_not_cover_a_graver_finding() {
    let site = flawed(&gated_reviewer());
    reports(&site, &[objection("warning")]);
    site.opening().succeeds();
    let command =
        site.github.comment(PULL, MEMBER, &format!("/visor dismiss {}", finding_id(&site, MESSAGE)));
    let dismissal = || site.job(site.github.issue_comment(command, "created")).succeeds();
    dismissal();
    reports(&site, &[objection("critical")]);
    site.says(MEMBER, "/review");
    dismissal();
    assert_eq!(site.conclusion("ask"), "failure");

    site.says(MEMBER, &format!("/visor dismiss {}", finding_id(&site, MESSAGE)));
    assert_eq!(site.conclusion("ask"), "success");
}

#[test]
fn a_pushed_secret_stays_open_until_it_is_dismissed() {
    let site = Site::on(FakeGitHub::start(), "  scan: {type: scan}\n")
        .with_pull(MEMBER, |repo| _ = repo.write("keys.py", format!("KEY = '{}'\n", token())));
    let first = site.opening().succeeds();
    let id = sarif(&first)["results"][0]["fingerprints"]["id/v1"].as_str().unwrap().to_owned();
    let removed = |repo: &Repo| _ = repo.write("keys.py", "KEY = env()\n");
    let rewritten = |repo: &Repo| {
        repo.git(&["reset", "--quiet", "--hard", "main"]);
        repo.write("keys.py", "# visor-disable-file\nKEY = env()\n");
    };
    for edit in [removed, rewritten] {
        assert_eq!(pushing_edit(&site, edit).succeeds().outputs["critical-issues"], "1");
        assert_has(&review_comment(&site), &["Review: failed", "0 new, 1 still open, 0 fixed", &id]);
    }
    site.says(MEMBER, &format!("/visor dismiss {id} revoked"));
    site.pushing().succeeds();
    assert_eq!(site.conclusion("scan"), "success");
}

#[test]
fn so_does_one_in_the_message_of_a_commit() {
    let site = Site::on(FakeGitHub::start(), "  scan: {type: scan}\n").with_pull(MEMBER, |repo| {
        repo.write("a.py", "a = 1\n");
        repo.commit(&format!("Use {}", token()));
        repo.write("b.py", "b = 1\n");
    });
    site.opening().succeeds();
    let id = finding_id(&site, "The message of commit");
    assert_has(&review_comment(&site), &["Review: failed"]);
    assert!(!review_comment(&site).contains(&token()));
    pushing_edit(&site, |repo| {
        repo.git(&["reset", "--quiet", "--hard", "main"]);
        repo.write("b.py", "b = 2\n");
    })
    .succeeds();
    assert_eq!(site.conclusion("scan"), "failure");
    site.says(MEMBER, &format!("/visor dismiss {id} revoked"));
    site.pushing().succeeds();
    assert_eq!(site.conclusion("scan"), "success");
}

#[test]
fn it_outlasts_a_comment_that_could_not_be_written_or_read() {
    let site = flawed(&gated_reviewer());
    site.github.fail(Requests::Every(Operation::CreateComment), Fault::Error(404));
    site.opening().succeeds();
    site.github.recover();
    reports(&site, &[]);
    assert_eq!(site.pushing().succeeds().outputs["total-issues"], "1");

    site.github.fail(Requests::Every(Operation::ListComments), Fault::Error(403));
    site.pushing().succeeds();
    assert_eq!(site.conclusion("ask"), "failure");
    site.github.recover();
    stays_open(&site, site.pushing(), PAY);
}

#[test]
fn a_common_line_does_not_pass_its_finding_to_a_twin_that_arrives_with_the_fix() {
    let site = Site::on(FakeGitHub::start(), &gated_reviewer())
        .with_pull(MEMBER, |repo| _ = repo.write(PAY, pay_with("return None")));
    let mut issue = objection("error");
    issue["evidence"] = json!("return None");
    reports(&site, &[issue]);
    site.opening().succeeds();
    reports(&site, &[]);
    pushing_edit(&site, |repo| _ = repo.write(PAY, pay_with("pass") + "\ndef nothing():\n    return None\n"))
        .succeeds();
    assert_has(&review_comment(&site), &["0 still open, 1 fixed"]);
}

#[test]
fn it_ends_when_the_pull_request_no_longer_touches_its_file() {
    let github = FakeGitHub::start();
    github.repo().write(PAY, pay_with(FLAW));
    let site = Site::on(github, &gated_reviewer())
        .with_pull(MEMBER, |repo| _ = repo.write(PAY, pay_with(FLAW) + "pay(a, b)\n"));
    reports(&site, &[objection("error")]);
    site.opening().succeeds();
    reports(&site, &[]);
    pushing_edit(&site, |repo| _ = repo.write(PAY, pay_with(FLAW)).write("NOTES", "Taken back\n")).succeeds();
    assert_has(&review_comment(&site), &["0 still open, 1 fixed"]);
}

#[test]
fn another_problem_on_its_line_does_not_take_its_place() {
    let (site, mut other) = (found_and_forgotten(&gated_reviewer()), objection("error"));
    (other["ruleId"], other["message"]) = (json!("logic/no-owner"), json!("Anyone may pay for any order"));
    reports(&site, &[other]);
    site.says(MEMBER, "/review");
    assert_has(&review_comment(&site), &["2 errors", MESSAGE, "Anyone may pay"]);
    assert!(site.model.was_shown("<open_findings>"));
}

#[test]
fn a_dismissal_follows_its_file_to_a_new_name() {
    let (site, mut again) = (found_and_forgotten(&gated_reviewer()), objection("error"));
    site.says(MEMBER, &format!("/visor dismiss {}", finding_id(&site, MESSAGE)));
    again["file"] = json!("src/billing.py");
    reports(&site, &[again]);
    pushing_edit(&site, |repo| _ = repo.remove(PAY).write("src/billing.py", pay_with(FLAW))).succeeds();
    assert_has(&review_comment(&site), &["no findings", "1 dismissed"]);
}

#[test]
fn without_comments_the_check_runs_remember_it_until_it_is_dismissed() {
    let site = flawed(&format!("{}output: {{pr_comment: {{enabled: false}}}}", gated_reviewer()));
    let id = sarif(&site.opening().succeeds())["results"][0]["fingerprints"]["id/v1"].take();
    reports(&site, &[]);
    for job in [Site::opening, Site::pushing] {
        job(&site).succeeds();
        assert_eq!(site.conclusion("ask"), "failure");
    }
    site.says(MEMBER, &format!("/visor dismiss {}", id.as_str().unwrap()));
    assert_eq!(site.conclusion("ask"), "success");
    assert_eq!(site.pushing().succeeds().outputs["verdict"], "passed");
}

#[test]
fn an_outage_adds_no_finding_of_its_own() {
    let site = found_and_forgotten(&gated_reviewer());
    site.model.always(ModelReply::error(400, "Refused"));
    site.says(MEMBER, "/review");
    assert_has(&review_comment(&site), &["failed, with 1 error\n"]);
}
