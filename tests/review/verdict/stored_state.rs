//! A comment that the first release wrote can still be read, with its findings and dismissals.

use super::*;

/// Written by f7f77ae for the pull request of [`as_it_was`]: one finding is open, one dismissed, and one
/// held from a linter that broke on the second commit.
const COMMENT: &str = include_str!("comment-v1.md");
const DISMISSED: &str = "The audit is not awaited";
const HELD: &str = "Unused name";

fn as_it_was() -> Site {
    let lint = linter_after(r#"[ -z "$BROKEN" ] || exit 3"#, "lint", "");
    let site = flawed(&format!("{AI_STEP}{lint}{FAIL_ON_ERRORS}"));
    site.report("lint", &[warning(1, HELD)]);
    let audit = json!({
        "file": PAY, "line": 2, "evidence": "audit(card)", "severity": "error",
        "ruleId": "logic/no-await", "message": DISMISSED,
    });
    reports(&site, &[objection("error"), audit]);
    site
}

#[test]
fn its_findings_keep_their_ids_and_its_dismissal_holds() {
    let site = as_it_was();
    site.github.comment(PULL, FakeGitHub::ACTIONS_BOT, COMMENT);
    let ids = [MESSAGE, HELD].map(|message| finding_id(&site, message));
    site.pushing().succeeds();
    assert_has(&review_comment(&site), &["0 new, 2 still open, 0 fixed, 1 dismissed"]);
    assert_lacks(&review_comment(&site), &[DISMISSED]);
    assert_eq!([MESSAGE, HELD].map(|message| finding_id(&site, message)), ids);
}

#[test]
fn its_open_finding_ends_only_on_evidence() {
    for (line, counts, conclusion) in
        [(FLAW, "2 still open, 0 fixed", "failure"), ("pass", "1 still open, 1 fixed", "success")]
    {
        let site = as_it_was();
        site.github.comment(PULL, FakeGitHub::ACTIONS_BOT, COMMENT);
        reports(&site, &[]);
        pushing_edit(&site, |repo| _ = repo.write(PAY, format!("import os\n{}", pay_with(line)))).succeeds();
        assert_has(&review_comment(&site), &[counts]);
        assert_eq!(site.conclusion("ask"), conclusion);
    }
}
