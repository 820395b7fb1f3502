//! One report, in each format.

use std::time::Duration;

use serde_json::json;
use visor_host::MemoryFiles;

use super::*;
use crate::{
    ChangeSummary, Completeness, Covered, Severity, Shortfall, SkippedFor, Status, StepReport, Verdict,
};

const FORMATS: [Format; 4] = [Format::Table, Format::Json, Format::Markdown, Format::Sarif];
const CODE: &str = "fn main() {\n    query(name);\n}\n";

fn step(name: &str, status: Status, detail: &str) -> StepReport {
    let detail = Some(detail.to_owned()).filter(|detail| !detail.is_empty());
    let (verdict, completeness) = match status {
        Status::Passed => (Verdict::Passed, Completeness::default()),
        Status::Failed => (Verdict::Failed, Completeness::lacking(Shortfall::Broke, "")),
        Status::Skipped => (Verdict::Skipped, Completeness::default()),
        Status::Cancelled => (Verdict::Incomplete, Completeness::lacking(Shortfall::Cancelled, "")),
    };
    StepReport {
        name: name.into(),
        group: "review".into(),
        status,
        verdict,
        completeness,
        detail,
        ..StepReport::default()
    }
}

fn report_of(issues: Vec<Finding>) -> Report {
    Report { steps: vec![StepReport { issues, ..step("lint", Status::Passed, "") }], ..Report::default() }
}

fn full_report() -> Report {
    let mut finding = Finding::new("src/a b.rs", 2, "lint/sql", Severity::Error, "The name is not escaped.");
    finding.suggestion = Some("Bind it.".into());
    finding.replacement = Some("    query(bind(name));\n".into());
    let mut report = report_of(vec![finding]);
    let failure = Finding {
        is_explained: true,
        ..Finding::system("test/execution_error", Severity::Error, "exit status 2")
    };
    report.steps.extend([
        StepReport { content: "Adds a query.".into(), ..step("overview", Status::Passed, "") },
        StepReport { issues: vec![failure], ..step("test", Status::Failed, "exit status 2") },
        step("security", Status::Skipped, "No model key is set."),
        step("style", Status::Skipped, "No model key is set."),
    ]);
    let (title, base, head) = ("Local change".into(), "main".into(), "topic".into());
    report.change = Some(ChangeSummary { title, base, head, files: 1, additions: 3, deletions: 0 });
    report.duration = Duration::from_millis(1200);
    report
}

fn render(report: &Report, format: Format, code: &str) -> String {
    let redactor = Redactor::default();
    redactor.add("open_*sesame*");
    let code = MemoryFiles::from([("src/a b.rs", code)]);
    let options =
        RenderOptions { code: &code, redactor: &redactor, width: 80, max_cell: 200, max_code_lines: 9 };
    let styles = regex::Regex::new("\x1b\\[[0-9;]*m").unwrap();
    let report =
        Report { verdict: Verdict::worst(report.steps.iter().map(|step| step.verdict)), ..report.clone() };
    styles.replace_all(&report.render(format, &options), "").into_owned()
}

fn sarif_run(report: &Report, code: &str) -> Value {
    serde_json::from_str::<Value>(&render(report, Format::Sarif, code)).unwrap()["runs"][0].take()
}

#[test]
fn the_table_shows_source_lines_and_ends_with_what_did_not_run() {
    let expected = "\
Local change
topic against main: 1 file, +3 -0

overview
  Adds a query.

error  src/a b.rs:2  lint/sql
  The name is not escaped.
    2 |     query(name);
  Suggestion: Bind it.
  Fix:
    + |     query(bind(name));

failed  test
  exit status 2
skipped  security, style
  No model key is set.

Failed: 1 finding (1 error). 5 steps: 2 passed, 1 failed, 2 skipped. Took 1.2 s.
";
    assert_eq!(render(&full_report(), Format::Table, CODE), expected);
}

#[test]
fn a_run_that_reviewed_nothing_does_not_look_clean() {
    let report = Report { steps: vec![step("ai", Status::Skipped, "No key.")], ..Report::default() };
    for format in [Format::Table, Format::Markdown] {
        let shown = render(&report, format, "");
        assert!(shown.contains("Skipped") && shown.contains("No key."), "{shown}");
        assert!(!shown.contains("No Issues") && !shown.contains("no findings"), "{shown}");
    }
}

#[test]
fn untrusted_text_cannot_drive_the_terminal() {
    let finding = Finding::new("src/a b.rs", 1, "r\nPassed", Severity::Info, "a\x1b[2J\rb");
    let shown = render(&report_of(vec![finding]), Format::Table, "x \u{202E} y\x07");
    assert!(
        shown.contains("r<U+000A>Passed\n  a<U+001B>[2J<U+000D>b\n    1 | x <U+202E> y<U+0007>"),
        "{shown}"
    );
}

#[test]
fn no_format_prints_a_secret() {
    let token = ["ghp_", &"q8Zr3LmV0pXa".repeat(3)].concat();
    let leak = format!("{token} open_*sesame*");
    let mut finding = Finding::new("src/a b.rs", 1, "r", Severity::Error, &leak);
    (finding.suggestion, finding.replacement) = (Some(leak.clone()), Some(leak.clone()));
    let mut report = report_of(vec![finding]);
    let output = Some(Arc::new(json!({"nested": [leak]})));
    report.steps.push(StepReport { content: leak.clone(), output, ..step("b", Status::Failed, &leak) });
    for format in FORMATS {
        let shown = render(&report, format, &leak);
        assert!(!shown.contains("q8Zr3") && !shown.contains("sesame"), "{shown}");
    }
}

#[test]
fn json_groups_steps_and_says_how_each_ended() {
    let document: Value = serde_json::from_str(&render(&full_report(), Format::Json, CODE)).unwrap();
    let steps = &document["review"];
    assert_eq!(steps[0]["issues"][0]["ruleId"], "lint/sql");
    assert_eq!((&steps[2]["status"], &steps[2]["error"]), (&json!("failed"), &json!("exit status 2")));
    let skipped = json!({"checkName": "style", "content": "", "group": "review", "issues": [],
        "status": "skipped", "verdict": "skipped", "skipMessage": "No model key is set.", "durationMs": 0});
    assert_eq!(steps[4], skipped);
    assert_eq!(render(&Report::default(), Format::Json, ""), "{}\n");
}

#[test]
fn markdown_folds_all_but_five_findings_of_a_category() {
    let findings = (1..=7).map(|line| Finding::new("x.rs", line, "r", Severity::Info, "m")).collect();
    let shown = render(&report_of(findings), Format::Markdown, "");
    let (open, folded) = shown.split_once("<details>\n<summary>2 more</summary>").unwrap();
    assert!(open.contains("## Logic Issues (7 found)"));
    assert_eq!((open.matches("### `x.rs:").count(), folded.matches("### `x.rs:").count()), (5, 2));
}

#[test]
fn sarif_has_the_rule_the_fix_and_the_failures() {
    let run = sarif_run(&full_report(), CODE);
    let [result] = &run["results"].as_array().unwrap()[..] else { panic!("{run}") };
    assert_eq!(run["tool"]["driver"]["rules"][0]["id"], result["ruleId"]);
    assert_eq!(result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"], "src/a%20b.rs");
    let replacement = &result["fixes"][0]["artifactChanges"][0]["replacements"][0];
    assert_eq!(replacement["insertedContent"]["text"], "    query(bind(name));");
    assert_eq!(run["invocations"][0]["executionSuccessful"], false);
    let failure = json!({"level": "error", "message": {"text": "test failed: exit status 2"}});
    assert_eq!(run["invocations"][0]["toolExecutionNotifications"][0], failure);
}

#[test]
fn a_problem_that_two_steps_report_is_shown_once_under_one_id() {
    let by = |name: &str, id: &str, severity| {
        let finding = Finding::new("src/a b.rs", 2, format!("{name}/sql"), severity, "It is not escaped.");
        let issues = vec![Finding { id: Some(id.into()), check_name: Some(name.into()), ..finding }];
        StepReport { issues, ..step(name, Status::Passed, "") }
    };
    let steps =
        vec![by("quality", "11111111", Severity::Warning), by("security", "22222222", Severity::Error)];
    let report = Report { steps, ..Report::default() };
    let unmerged = Report { keep_duplicates: true, ..report.clone() };
    for format in FORMATS {
        let shown = render(&report, format, CODE);
        assert!(shown.contains("22222222"), "{shown}");
        assert_eq!(shown.contains("11111111"), format == Format::Json, "{shown}");
        assert!(render(&unmerged, format, CODE).contains("11111111"));
    }
    assert!(render(&report, Format::Table, CODE).contains("Also reported by quality."));
}

#[test]
fn a_review_with_gaps_says_so_with_what_it_dropped_and_cost() {
    let mut report = report_of(Vec::new());
    let (lock, failed) =
        (Covered::Skipped { reason: SkippedFor::LockFile }, Covered::Failed { cause: "HTTP 500".into() });
    let step = &mut report.steps[0];
    step.coverage = Some(Coverage::from_iter([("a", Covered::Reviewed), ("b", lock), ("c", failed)]));
    let finding = Finding::new("z", 1, "r", Severity::Error, "m");
    step.dropped.push(Dropped::rejected(finding, "no such file"));
    let usage = json!({"requests": 2, "inputTokens": 12_040, "outputTokens": 7, "costUsd": 0.031});
    step.usage = serde_json::from_value(usage).ok();
    (step.verdict, step.completeness) =
        (Verdict::Incomplete, Completeness::lacking(Shortfall::Unseen, "Cut."));
    let expected = "incomplete  lint   Cut.  Reviewed 1 of 3 files; skipped 1 (1 lock file); 1 failed. c failed: HTTP 500. \
        Dropped 1 finding; the JSON output says why. \
        Used 12,040 input tokens and 7 output tokens in 2 requests, about $0.03. Incomplete: no findings in";
    let table = render(&report, Format::Table, "").replace('\n', " ");
    assert!(table.starts_with(expected), "{table}");
    let markdown = render(&report, Format::Markdown, "");
    assert!(markdown.contains("Reviewed 1 of 3 files") && !markdown.contains("No Issues"), "{markdown}");
    assert_eq!(sarif_run(&report, "")["invocations"][0]["executionSuccessful"], false);
    let json: Value = serde_json::from_str(&render(&report, Format::Json, "")).unwrap();
    assert_eq!(
        json["review"][0]["coverage"][1],
        json!({"file": "b", "status": "skipped", "reason": "lock_file"})
    );
    assert_eq!(json["review"][0]["dropped"][0]["reason"], "no such file");
}
