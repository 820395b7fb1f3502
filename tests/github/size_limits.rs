//! Changes and reports that exceed GitHub's size limits.

mod from_git;

use visor_testkit::{FakeGitHub, Repo};

use crate::support::action::site::*;

const LIST_FILES: &str = r#"printf '%s\n' {% for file in files %}"{{ file.filename }} {{ file.additions }}" {% endfor %} > "$SHARED/files""#;

fn with_files(count: usize) -> Site {
    let add = |repo: &Repo| {
        (0..count).for_each(|n| _ = repo.write(format!("parts/{n:04}"), "part\n"));
        repo.write("data/logo.png", b"\x89PNG\0\x01").write("data/rows.csv", "a,b\n".repeat(5000));
    };
    Site::on(FakeGitHub::start(), &linter_after(LIST_FILES, "lint", "")).with_pull(MEMBER, add)
}

#[test]
fn every_finding_is_annotated_once() {
    let site = Site::new(&linter("lint", ""));
    site.report("lint", &Vec::from_iter((1..=151).map(|line| warning(line, &format!("Fault {line}")))));
    site.opening().succeeds();
    let mut lines: Vec<_> = site.check("Visor: lint").annotations.iter().map(|note| note.line).collect();
    lines.sort();
    assert_eq!(lines, Vec::from_iter(1..=151));
}

#[test]
fn a_report_too_large_for_a_comment_keeps_its_gravest_finding() {
    let site = Site::new(&linter("lint", ""));
    let mut findings =
        Vec::from_iter((1..=160).map(|line| warning(line, &format!("{line} {}", "長い説明 ".repeat(400)))));
    findings.extend([warning(161, &"ü".repeat(50_000)), finding("critical", 162, "Data is lost")]);
    site.report("lint", &findings).opening().succeeds();
    assert_has(&site.shows("lint", "Data is lost").body, &["no room"]);
    assert_eq!(site.check("Visor: lint").annotations.len(), 162);
}

#[test]
fn steps_see_every_page_of_files_and_git_supplies_a_missing_patch() {
    let site = with_files(320);
    let job = site.opening().succeeds();
    let seen = site.read_shared("files");
    assert_eq!(seen.lines().count(), 322);
    assert_has(&seen, &["parts/0319 1", "data/rows.csv 5000", "data/logo.png 0"]);
    assert_eq!(job.commands("warning"), [""; 0]);
}

#[test]
fn past_3000_files_git_lists_the_rest_or_the_report_says_what_was_not_seen() {
    let site = with_files(3005);
    site.report("lint", &[warning(1, "Unused name")]).opening().succeeds();
    assert_eq!(site.read_shared("files").lines().count(), 3007);
    assert_lacks(&site.comment_with("Unused name").body, &["Not seen"]);

    let job = site.opening().without_git_access().succeeds();
    assert_eq!(site.read_shared("files").lines().count(), 3000);
    for page in [&site.comment_with("Unused name").body, &site.check("Visor: lint").summary, &job.summary] {
        assert_has(page, &["Not seen", "3000", "data/rows.csv"]);
    }
}
