//! The `scan` step, from a change to a report.

mod attributes;
mod history;
mod kinds;

use crate::support::{Project, RunOutput};

const SAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/sample.diff");

const SCAN: &str = "steps: {scan: {type: scan}}";

fn findings(ran: &RunOutput) -> Vec<String> {
    let brief = |found: &serde_json::Value| {
        format!("{} {}:{}", found["ruleId"].as_str().unwrap(), found["file"].as_str().unwrap(), found["line"])
    };
    ran.step("scan")["issues"].as_array().unwrap().iter().map(brief).collect()
}

#[test]
fn the_sample_change_has_findings_without_a_key_or_a_config() {
    let project = Project::new();
    let expected = [
        "scan/workflow-injection .github/workflows/notify.yml:11",
        "scan/aws-access-key shop/settings.py:6",
        "scan/merge-conflict shop/settings.py:7",
        "global_fail_if system:0",
    ];
    assert_eq!(findings(&project.run(&["--diff", SAMPLE]).exits(1)), expected);
    let table = project.visor(&["--diff", SAMPLE]).run();
    table.prints(r#"6 | AWS_ACCESS_KEY_ID = "[redacted AWS access key]""#).prints("skipped  overview");
}

#[test]
fn a_leaked_token_fails_the_run_and_is_never_printed() {
    let project = Project::with_config(SCAN);
    project.repo.write("deploy.sh", ["TOKEN=ghp_", &"q8Zr3LmV0pXa".repeat(3)].concat());
    for format in ["table", "json", "markdown", "sarif"] {
        let ran = project.visor(&["--debug", "--output", format]).run().exits(1).prints("scan/github-token");
        assert!(!format!("{ran:?}").contains("q8Zr3"), "{ran:#?}");
    }
}

#[test]
fn a_suppression_counts_in_a_diff_that_is_not_applied() {
    let project = Project::with_config(SCAN);
    let diff = "--- a/x\n+++ b/x\n@@ -40 +40,5 @@\n # visor-disable\n+>>>>>>> a\n+\n+\n+>>>>>>> b\n";
    let ran = project.visor(&["--diff", "-", "--output", "json"]).stdin(diff).run();
    assert_eq!(findings(&ran), ["scan/merge-conflict x:44"]);
}

#[test]
fn a_users_rule_sees_added_lines_only_and_can_fail_the_run() {
    let project = Project::with_config(
        r"
steps:
  scan:
    type: scan
    fail_if: output.issues.some(i => i.severity === 'error')
    rules:
      - {id: focused, pattern: '\.only\(', paths: ['*.test.ts'], message: Unfocus it., severity: error}
",
    );
    project.repo.write("src/a.test.ts", "it.only(1)\n").commit("Old");
    project.repo.write("src/a.test.ts", "it.only(1)\nit.only(2)\n").write("src/a.ts", "it.only(3)\n");
    let ran = project.run(&[]).exits(1).prints("Unfocus it.");
    assert_eq!(findings(&ran), ["scan/focused src/a.test.ts:2", "scan_fail_if system:0"]);
}

#[test]
fn what_a_diff_leaves_out_is_reported_as_not_scanned() {
    let project = Project::with_config(SCAN);
    let ran = project.visor(&["--diff", "-"]).stdin("Only in new: keys.txt\n").run();
    ran.exits(1).prints("nothing could be reviewed").prints("new/keys.txt");
    let diff = "Only in new: keys.txt\n--- old/a\n+++ new/a\n@@ -1 +1 @@\n-a\n+b\n";
    project
        .visor(&["--diff", "-"])
        .stdin(diff)
        .run()
        .exits(1)
        .prints("The scan is incomplete")
        .prints("new/keys.txt");
}
