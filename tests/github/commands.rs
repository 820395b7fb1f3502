//! Commands in comments, and who may give them.

use visor_testkit::Operation;

use crate::support::action::site::*;

fn two_linters(config: &str) -> Site {
    let site = Site::new(&(linter("lint", "on: [pr_opened, pr_updated]") + &linter("types", "") + config));
    site.report("lint", &[warning(4, "Unused name")]).report("types", &[warning(8, "Wrong type")]);
    site
}

#[test]
fn review_runs_what_a_push_would_and_reports_on_the_head() {
    let site = two_linters("");
    let command = site.github.comment(PULL, MEMBER, "/review");
    site.job(site.github.issue_comment(command, "created")).succeeds().ran(&["lint", "types"]);
    assert_eq!(site.shows("lint", "Unused name"), site.shows("types", "Wrong type"));
    assert_eq!(site.github.reactions(command), ["+1"]);
}

#[test]
fn a_command_runs_programs_on_the_pull_requests_code_and_leaves_the_checkout_alone() {
    let site = Site::new(&linter_after(&format!(r#"mv {SOURCE} "$SHARED/seen""#), "lint", ""));
    let job = site.says(MEMBER, "/review");
    assert_has(&site.read_shared("seen"), &[NEW_CODE]);
    let checkout = &job.project.repo;
    assert_lacks(&checkout.read(SOURCE), &[NEW_CODE]);
    assert_eq!([checkout.git(&["status", "--porcelain"]), checkout.git(&["for-each-ref"])], ["", ""]);
}

#[test]
fn a_rerun_of_one_step_keeps_what_the_others_said() {
    let site = two_linters("");
    site.opening().succeeds();
    let first = site.comment_with("Wrong type");
    for (round, command) in
        ["/review --check types", "/types", "  /Review --check=types\r\n\r\nThanks"].iter().enumerate()
    {
        let message = format!("Fault {round}");
        site.report("types", &[warning(9, &message)]).says(MEMBER, command).ran(&["types"]);
        let comment = site.shows("types", &message);
        assert_eq!(comment.id, first.id);
        assert_has(&comment.body, &["Unused name"]);
        assert_lacks(&comment.body, &["Wrong type"]);
    }
}

#[test]
fn a_steps_own_command_runs_it_with_its_dependencies() {
    let site = two_linters(&linter("bench", "command: measure, depends_on: [types]"));
    site.says(MEMBER, "/measure please").ran(&["bench", "types"]);
}

#[test]
fn help_status_and_a_mistyped_step_are_answered_without_running_anything() {
    let site = two_linters(&linter("bench", "command: measure"));
    for command in ["/help", "/status", "/review --check spelling"] {
        site.says(MEMBER, command).ran(&[]);
    }
    let replies = site.replies(PULL);
    assert_eq!(replies.len(), 3);
    assert_has(&replies[0].body, &["/review", "/lint", "/measure"]);
    assert_has(&replies[1].body, &["Add discounts", MEMBER, "+200 -2", "topic-1"]);
    assert_has(&replies[2].body, &["spelling", "types"]);
    assert_eq!(site.check_names(), [""; 0]);
}

#[test]
fn an_outsider_is_refused_once_in_a_thread_and_at_no_cost() {
    let site = Site::new(&(linter("lint", "") + AI_STEP));
    for command in ["/review", "/ask", "/review"] {
        site.says(OUTSIDER, command).ran(&[]);
    }
    assert_eq!(site.replies(PULL), [site.comment_with("write permission")]);
    assert_eq!((site.writes(), site.model.requests().len()), (1, 0));

    site.says(MEMBER, "/review").ran(&["lint"]);
    assert_eq!(site.model.requests().len(), 1);
}

#[test]
fn commands_permission_moves_the_bar() {
    let cases = [("admin", MEMBER, false), ("admin", OWNER, true), ("read", OUTSIDER, true)];
    let bots = [("read", "helper[bot]", false), ("anyone", "helper[bot]", true)];
    for (permission, author, is_allowed) in cases.into_iter().chain(bots) {
        let site = Site::new(&format!("{}commands: {{ permission: {permission} }}", linter("lint", "")));
        assert_eq!(
            site.says(author, "/review").trace.len(),
            usize::from(is_allowed),
            "{permission} {author}"
        );
    }
}

#[test]
fn a_command_does_not_run_when_the_permission_cannot_be_read() {
    let site = two_linters("");
    site.github
        .fail(visor_testkit::Requests::Every(Operation::GetPermission), visor_testkit::Fault::Error(403));
    site.saying(PULL, MEMBER, "/review").fails("permission").ran(&[]);
}

#[test]
fn edits_deletions_quotes_and_chatter_start_nothing() {
    let site = two_linters("");
    let command = site.github.comment(PULL, MEMBER, "/review");
    for action in ["edited", "deleted"] {
        site.job(site.github.issue_comment(command, action)).succeeds().ran(&[]);
    }
    for text in ["> /review\n\nWhy?", "Try /review", "```\n/review\n```", "Looks good"] {
        site.says(MEMBER, text).ran(&[]);
    }
    assert_eq!(site.github.requests().len(), 0);
    site.says(OUTSIDER, "/deploy staging").ran(&[]);
    assert_eq!(site.writes(), 0, "another bot's command is not ours to refuse");
}
