//! The four output formats, as the binary prints them.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::Project;

const CONFIG: &str = "
steps:
  lint: {type: command, exec: cat findings.json, group: checks}
  broken: {type: command, exec: echo out of disk >&2; exit 3, group: checks}
  after: {type: command, exec: 'true', depends_on: [broken]}
  hello: {type: log, message: Greetings from a log step}
";

fn project() -> Project {
    let project = Project::with_config(CONFIG);
    let findings = json!([
        {"file": "src/é [1].js", "line": "2", "endLine": 3, "severity": "error", "category": "security",
            "rule": "no-eval", "message": "Ask @admin about <b>eval", "replacement": "parse(x)"},
        {"file": "src/é [1].js", "severity": "info", "message": "The file is long"},
        {"severity": "warning", "message": "The lock file is stale"},
    ]);
    project.repo.write("findings.json", findings.to_string()).write("src/é [1].js", "// a\neval(\nx)\n");
    project
}

/// The schema that OASIS publishes, which the serde-sarif crate ships.
fn sarif_schema() -> Value {
    let args = ["metadata", "--format-version=1", "--offline", "--filter-platform=host-tuple"];
    let output = Command::new(env!("CARGO")).args(args).output().unwrap();
    assert!(output.status.success(), "{}", visor_host::text(&output.stderr));
    let metadata: Value = serde_json::from_slice(&output.stdout).unwrap();
    let package =
        metadata["packages"].as_array().unwrap().iter().find(|p| p["name"] == "serde-sarif").unwrap();
    let schema = Path::new(package["manifest_path"].as_str().unwrap()).with_file_name("src/schema.json");
    // Its pattern for language tags has a stray bracket, which a strict validator refuses.
    serde_json::from_str(&std::fs::read_to_string(schema).unwrap().replace("{2}]?$", "{2}$")).unwrap()
}

#[test]
fn the_table_shows_findings_in_their_code_and_what_did_not_run() {
    let ran = project().visor(&[]).run().exits(1);
    assert!(!ran.stdout.contains('\x1b'), "colour went to a pipe");
    ran.prints(
        "error  src/é [1].js:2-3  lint/no-eval  ed458d7e\n  Ask @admin about <b>eval\n    2 | eval(\n    3 | x)\n",
    )
    .prints("Greetings from a log step")
    .prints("The lock file is stale")
    .prints("failed  broken\n")
    .prints("out of disk")
    .prints("skipped  after\n")
    .prints("Failed: 3 findings (1 error, 1 warning, 1 info). 4 steps: 2 passed, 1 failed, 1 skipped.");
}

#[test]
fn json_is_groups_of_results_that_say_how_they_ended() {
    let ran = project().run(&[]).exits(1);
    assert_eq!(ran.json()["checks"].as_array().unwrap().len(), 2);
    assert_eq!(ran.step("lint")["issues"][0]["line"], 2);
    assert!(ran.step("broken")["error"].as_str().unwrap().contains("out of disk"));
    assert_eq!(ran.step("after")["skipReason"], "dependency_failed");
}

#[test]
fn markdown_keeps_a_tools_words_as_text() {
    let ran = project().visor(&["--output", "markdown"]).run().exits(1);
    ran.prints("## Security Issues (1 found)")
        .prints("Ask @&#8203;admin about &lt;b&gt;eval")
        .prints("```js\nparse(x)\n```")
        .prints("| broken | failed |");
}

#[test]
fn sarif_is_valid_and_every_result_can_become_an_alert() {
    let sarif = project().visor(&["--output", "sarif"]).run().exits(1).json();
    let validator = jsonschema::options().should_validate_formats(true).build(&sarif_schema()).unwrap();
    assert_eq!(validator.iter_errors(&sarif).map(|error| error.to_string()).collect::<Vec<_>>(), [""; 0]);

    let run = &sarif["runs"][0];
    let results = run["results"].as_array().unwrap();
    assert_eq!(results.len(), 2);
    for result in results {
        let rule = &run["tool"]["driver"]["rules"][result["ruleIndex"].as_u64().unwrap() as usize];
        assert_eq!(rule["id"], result["ruleId"]);
        assert!(result["partialFingerprints"]["primaryLocationLineHash"].is_string());
        assert_eq!(
            result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"],
            "src/%C3%A9%20%5B1%5D.js"
        );
    }
    let notifications = run["invocations"][0]["toolExecutionNotifications"].to_string();
    assert!(notifications.contains("out of disk") && notifications.contains("The lock file is stale"));
}
