//! The `github` step, and the permission functions that guard it.

use crate::support::action::site::*;

#[test]
fn labels_are_added_and_removed_and_an_absent_one_is_no_error() {
    let site = Site::new(
        "  add: { type: github, op: labels.add, values: ['by:{{ pr.author }}', area/cart, needs review] }
  remove: { type: github, op: labels.remove, values: [area/cart, absent], depends_on: [add] }",
    );
    site.opening().succeeds();
    assert_eq!(site.github.labels(PULL), ["by:mia", "needs review"]);
    assert_eq!((site.check_names().len(), site.replies(PULL).len()), (0, 0));
}

#[test]
fn a_label_that_the_config_spells_out_is_kept_and_a_rendered_one_is_cleaned() {
    let values = "[needs_review, v1.2, c++, 'by_{{ pr.author }}!']";
    let site = Site::new(&format!("  add: {{ type: github, op: labels.add, values: {values} }}"));
    site.opening().succeeds();
    let mut labels = site.github.labels(PULL);
    labels.sort();
    assert_eq!(labels, ["bymia", "c++", "needs_review", "v1.2"]);
}

#[test]
fn a_comment_is_posted_once_for_each_event() {
    let site =
        Site::new("  greet: { type: github, op: comment.create, values: ['Thank you, @{{ pr.author }}'] }");
    site.opening().succeeds();
    site.opening().succeeds();
    site.comment_with("Thank you, @mia");
    site.pushing().succeeds();
    assert_eq!(site.replies(PULL).len(), 2);
}

#[test]
fn a_label_that_the_token_may_not_add_is_a_failure_with_a_remedy() {
    let site = Site::new("  add: { type: github, op: labels.add, values: [ready] }");
    site.github.set_rules(|rules| rules.write_threads = false);
    site.opening().succeeds();
    assert_eq!(site.conclusion("add"), "failure");
    assert_has(&site.check("Visor: add").summary, &["issues: write"]);
}

#[test]
fn the_default_config_labels_only_an_outsider_as_external() {
    for (site, labels) in [(Site::forked(""), &["external"][..]), (Site::new(""), &[])] {
        site.job(site.github.pull_request_target(PULL, "opened")).without_model_key().succeeds();
        assert_eq!(site.github.labels(PULL), labels);
    }
}

#[test]
fn permission_functions_describe_the_author_and_never_the_commenter() {
    let steps = "  inside: { type: github, op: labels.add, values: [member], if: isMember() }
  outside: { type: github, op: labels.add, values: [guest], if: \"!hasMinPermission('CONTRIBUTOR')\" }
commands: { permission: anyone }";
    for (site, commenter, label) in
        [(Site::forked(steps), OWNER, "guest"), (Site::new(steps), OUTSIDER, "member")]
    {
        site.says(commenter, "/review");
        assert_eq!(site.github.labels(PULL), [label]);
    }
}
