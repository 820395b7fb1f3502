//! A run of only some steps, or of only some files, is never reported as a complete review.

use crate::support::action::site::*;

const SINGLE: &str = "output: { github_checks: { per_check: false } }";
const ON_PUSHES: &str = "on: [pr_opened, pr_updated]";

#[test]
fn the_single_check_stays_red_until_the_step_that_failed_passes() {
    let steps = linter("bad", "on: [pr_opened], fail_if: output.issues.length > 0")
        + &linter("lint", ON_PUSHES)
        + &linter("bye", "on: [pr_closed]");
    let site = Site::new(&(steps + SINGLE));
    site.report("bad", &[warning(4, "Unused name")]).opening().input("comment-on-pr", "false").succeeds();
    let closing = site.job(site.github.pull_request(PULL, "closed"));
    for job in [site.saying(PULL, MEMBER, "/review"), site.opening().input("checks", "lint"), closing] {
        job.succeeds();
        assert_eq!(site.conclusion("Code Review"), "failure");
        assert_has(&site.check("Visor: Code Review").summary, &["Unused name"]);
    }
    site.report("bad", &[]).opening().input("checks", "bad").succeeds();
    assert_eq!(site.conclusion("Code Review"), "success");
}

#[test]
fn a_step_that_lost_its_dependency_is_named_and_its_last_verdict_counts() {
    for (fails, headline, conclusion) in [(true, "failed", "failure"), (false, "incomplete", "success")] {
        let steps = linter("lint", "")
            + &linter("build", "on: [pr_opened]")
            + &linter("audit", &format!("{ON_PUSHES}, depends_on: [build], fail_if: '{fails}'"));
        let site = Site::new(&(steps + SINGLE));
        site.report("lint", &[warning(4, "Unused name")]).opening().succeeds();
        let job = site.pushing().succeeds().ran(&["lint"]);
        assert_has(&job.commands("warning").concat(), &["`audit` does not run", "`build`"]);
        site.comment_with(&format!("Review: {headline}"));
        site.comment_with("`audit` **last ran on an older commit**");
        assert_eq!(site.conclusion("Code Review"), conclusion);
    }
}

#[test]
fn a_comment_is_incomplete_until_every_step_has_seen_the_commit() {
    let site = Site::new(&(linter("lint", "") + &linter("types", "")));
    site.report("lint", &[warning(4, "Unused name")]).says(MEMBER, "/review lint").ran(&["lint"]);
    assert_has(&site.comment_with("incomplete").body, &["`types` **did not run**"]);
    site.says(MEMBER, "/types");
    assert_lacks(&site.comment_with("Unused name").body, &["incomplete", "did not run"]);
    site.github.push(PULL, |repo| _ = repo.write("NOTES", "More"));
    site.says(MEMBER, "/lint");
    assert_has(&site.comment_with("incomplete").body, &["`types` **last ran on an older commit**"]);
}

#[test]
fn a_verdict_stands_when_the_steps_condition_is_false_on_a_rerun() {
    for findings in [&[warning(4, "Unused name")][..], &[]] {
        let site = Site::new(&linter("audit", r#"fail_if: 'true', if: "event.name == 'pr_opened'""#));
        site.report("audit", findings).opening().succeeds();
        site.says(MEMBER, "/review").ran(&[]);
        assert_eq!(site.conclusion("audit"), "failure");
        site.comment_with("Review: failed");
    }
}

#[test]
fn the_table_of_steps_counts_findings_once() {
    let site = Site::new(&(linter("lint", "fail_if: output.issues.length > 0") + &linter("types", "")));
    site.report("lint", &[warning(4, "Unused name")]).opening().succeeds();
    site.comment_with("failed, 1 finding: fail");
}

#[test]
fn a_stray_nul_hides_no_source_and_skipped_files_are_named() {
    let site = Site::on(visor_testkit::FakeGitHub::start(), AI_STEP).with_pull(MEMBER, |repo| {
        repo.write("pay.js", "/*\0*/ eval(first)\n").write(SOURCE, "# \0\neval(second)\n");
        repo.write("auth.py", "# @generated\nrun()\n").write("logo.png", "\0PNG");
    });
    site.opening().succeeds();
    assert!(site.model.requests().iter().any(|it| it.shows("eval(first)") && it.shows("eval(second)")));
    let named = ["Marked as generated: `auth.py`", "Binary: `logo.png`"];
    assert_has(&site.check("Visor: ask").summary, &named);
    assert_has(&site.replies(PULL)[0].body, &named);
    assert_eq!(site.conclusion("ask"), "success");

    site.github.push(PULL, |repo| _ = repo.write("pay.js", format!("/*{}*/ eval(x)\n", "\0".repeat(99))));
    site.job(site.github.pull_request(PULL, "synchronize")).succeeds();
    site.comment_with("Not reviewed: `pay.js`");
    assert_eq!(site.conclusion("ask"), "failure");
}
