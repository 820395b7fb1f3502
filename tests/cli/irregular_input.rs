//! Configurations, diffs, reports and events in odd encodings, with odd line endings or with empty fields.

use std::fs;

use serde_json::{Value, json};

use crate::support::Project;
use crate::support::action::site::{MEMBER, PULL, Site, linter, warning};

/// Returns `text` in each encoding in which common editors and shells save it.
fn as_saved(text: &str) -> [Vec<u8>; 5] {
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    [
        text.into(),
        text.trim_end().into(),
        format!("{text}\n \n").into(),
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        windows.into(),
    ]
}

/// Each finding of `step`, as `file:line message`.
fn findings(step: &Value) -> Vec<String> {
    let describe = |it: &Value| {
        format!("{}:{} {}", it["file"].as_str().unwrap(), it["line"], it["message"].as_str().unwrap())
    };
    step["issues"].as_array().unwrap().iter().map(describe).collect()
}

#[test]
fn a_config_runs_the_same_however_it_was_saved() {
    let config = "\
version: '1.0'
steps:
  greet:
    type: command
    env: { NAME: Zoë }
    exec: |
      cat <<END
      hello $NAME
      END
";
    let project = Project::new();
    let path = project.scratch("my config é.YAML");
    for saved in as_saved(config) {
        fs::write(&path, saved).unwrap();
        let ran = project.run(&["--config", path.to_str().unwrap()]).exits(0);
        assert_eq!(ran.step("greet")["output"], "hello Zoë");
    }
}

#[test]
fn a_very_long_step_name_is_listed() {
    let name = "a".repeat(70_000);
    let project = Project::with_config(&format!("steps:\n  ? {name}\n  : {{ type: noop }}\n"));
    project.visor(&["validate"]).run().exits(0).prints(&format!("{name}  noop"));
}

#[test]
fn a_diff_selects_the_same_findings_however_it_was_saved_or_copied() {
    let project = Project::with_config(
        r#"steps:
  lint: { type: command, findings: gcc, exec: "printf 'src/a b.c:%s:1: odd\\n' 1 2" }"#,
    );
    project.repo.write("src/a b.c", "one\né\n").commit("Add the code");
    let diff = "\
--- old/src/a b.c\t2026-01-02 10:00:00 +0000
+++ new/src/a b.c\t2026-01-02 11:00:00 +0000
@@ -1 +1,2 @@
 one
+é
";
    let copied = [diff.replace('\t', "     "), diff.replace('/', "\\"), format!("```diff\n{diff}```\n")];
    for variant in as_saved(diff).into_iter().chain(copied.map(Vec::from)) {
        let ran = project.visor(&["--output", "json", "--diff", "-"]).stdin(variant).run().exits(0);
        assert_eq!(findings(&ran.step("lint")), ["src/a b.c:2 odd"]);
    }
}

#[test]
fn a_report_gives_the_same_findings_however_it_was_saved() {
    let location = json!({"path": "README.md", "range": {"start": {"line": "1", "column": null}}});
    let rdjson = json!({"diagnostics": [{"message": "café", "location": location}]});
    let xml = "<checkstyle>\n<file name='README.md'><error line='1' message='café'/></file>\n</checkstyle>\n";
    for (format, report) in [("rdjson", &*format!("{rdjson:#}\n")), ("checkstyle", xml)] {
        let project = Project::with_config(&format!(
            "steps:\n  lint: {{ type: command, exec: cat $REPORT, findings: {{ format: {format}, filter: all }} }}"
        ));
        for saved in as_saved(report) {
            fs::write(project.scratch("report"), saved).unwrap();
            let ran = project.visor(&["--output", "json"]).env("REPORT", project.scratch("report")).run();
            assert_eq!(findings(&ran.exits(0).step("lint")), ["README.md:1 café"]);
        }
    }
}

#[test]
fn a_pull_request_with_empty_and_odd_fields_is_reviewed() {
    let site = Site::new(&linter("lint", ""));
    site.report("lint", &[warning(3, "Unbounded")]);
    let mut event = site.github.pull_request(PULL, "opened");
    event.payload["sender"] = Value::Null;
    let pull = &mut event.payload["pull_request"];
    for key in ["body", "user", "labels", "draft", "author_association", "changed_files"] {
        pull[key] = Value::Null;
    }
    pull["assignees"] = json!([null]);
    pull["title"] = json!("é😀 \u{202e}\r\n::error::{{ a }} `$(b)` <!-- \0");
    let job = site.job(event).succeeds().ran(&["lint"]);
    assert_eq!(job.commands("error"), [""; 0]);
    site.shows("lint", "Unbounded");
}

#[test]
fn a_command_typed_on_a_phone_runs_the_step_that_it_names() {
    let site = Site::new(&(linter("lint", "") + &linter("types", "")));
    site.says(MEMBER, "\u{200b}/Review\u{a0}–check=“lint”.\r\nThanks").ran(&["lint"]);
}
