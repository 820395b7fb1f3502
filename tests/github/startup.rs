//! A job that cannot start says why, and never looks like a clean review.

mod subfolder;

use std::fs;

use crate::support::Project;
use crate::support::action::site::*;

#[test]
fn action_mode_in_a_plain_shell_asks_for_the_payload() {
    Project::new().visor(&["--mode", "github-actions"]).run().exits(1).prints("GITHUB_EVENT_PATH");
}

#[test]
fn a_missing_or_broken_payload_is_named() {
    let site = Site::new(&linter("lint", ""));
    let path = site.shared("event.json");
    let job = || site.opening().env("GITHUB_EVENT_PATH", path.to_str().unwrap());
    job().fails("event.json");
    for (payload, cause) in
        [("", "EOF"), ("{\"action\": ", "EOF"), ("[]", "pull_request"), ("{\"issue\": {}}", "pull_request")]
    {
        fs::write(&path, payload).unwrap();
        job().fails(cause).ran(&[]);
    }
    assert_eq!(site.github.requests().len(), 0);

    let payload = format!("{:#}", site.github.pull_request(PULL, "opened").payload);
    fs::write(&path, format!("\u{feff}{}", payload.replace('\n', "\r\n"))).unwrap();
    job().succeeds().ran(&["lint"]);
}

#[test]
fn a_broken_config_fails_the_job_on_its_line_and_does_not_fall_back_to_the_default() {
    let site = Site::new("  lint:\n    type: comand\n");
    let job = site.opening().fails("comand");
    assert_eq!(job.commands("error file=.visor.yaml,line=4,").len(), 1, "{}", job.log());
    assert_eq!((site.model.requests().len(), site.check_names().len()), (0, 0));

    site.saying(PULL, MEMBER, "/review").fails("comand");
    site.comment_with("comand");
}

#[test]
fn a_change_that_cannot_be_read_fails_the_job() {
    use visor_testkit::{Fault, Operation, Requests};

    let site = Site::new(&linter("lint", ""));
    site.github.fail(Requests::Every(Operation::ListFiles), Fault::Error(404));
    site.opening().fails("changed files").ran(&[]);
    assert_eq!(site.github.reactions(PULL), [""; 0]);
}
