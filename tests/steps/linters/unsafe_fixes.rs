//! A fix is offered only if the linter marks it as safe and it does not mix tabs with spaces.

use serde_json::{Value, json};

use super::project;

/// The replacement that is offered for the second line of `code`, given a report that replaces that line.
fn offered(format: &str, report: Value, code: &str) -> Value {
    let project = project("cat report", format);
    project.repo.write("a.txt", code).write("report", report.to_string());
    let lint = project.run(&[]).exits(0).step("lint");
    assert_eq!(lint["issues"][0]["line"], 2, "{lint:#}");
    lint["issues"][0]["replacement"].clone()
}

fn rdjson(tool: &str, text: &str, original: Value) -> Value {
    let range = json!({"start": {"line": 2}});
    json!({"source": {"name": tool}, "diagnostics": [{"message": "m", "location": {"path": "a.txt", "range": range},
        "suggestions": [{"range": range, "text": text}], "original_output": original.to_string()}]})
}

fn sarif(tool: &str, properties: Value) -> Value {
    let (file, region) = (json!({"uri": "a.txt"}), json!({"startLine": 2}));
    let change = json!({"artifactLocation": file, "replacements": [{"deletedRegion": region, "insertedContent": {"text": "new"}}]});
    json!({"runs": [{"tool": {"driver": {"name": tool}}, "results": [{"ruleId": "R1",
        "locations": [{"physicalLocation": {"artifactLocation": file, "region": region}}],
        "fixes": [{"artifactChanges": [change], "properties": properties}]}]}]})
}

#[test]
fn a_fix_that_is_unsafe_or_may_be_is_left_out() {
    for (format, report, is_offered) in [
        ("sarif", sarif("lint", json!({"applicability": "safe"})), true),
        ("sarif", sarif("lint", json!({"applicability": "MaybeIncorrect"})), false),
        ("sarif", sarif("ruff", json!({})), false),
        ("sarif", sarif("clippy", json!({})), false),
        ("rdjson", rdjson("eslint", "new", json!({"fix": {}})), true),
        ("rdjson", rdjson("eslint", "new", json!({"suggestions": [{}]})), false),
        ("rdjson", rdjson("ruff", "new", json!({})), false),
        ("rdjson", rdjson("Biome", "new", json!({})), false),
    ] {
        assert_eq!(offered(format, report.clone(), "1\nold\n") == "new", is_offered, "{report}");
    }
}

#[test]
fn a_fix_in_the_other_indentation_is_left_out() {
    let fix = |code| offered("rdjson", rdjson("lint", "    new", json!({})), code);
    assert_eq!([fix("a:\n\told\n\tb\n"), fix("a:\n\told\n    b\n")], [Value::Null, json!("    new")]);
}

#[test]
#[ignore = "needs ruff"]
fn ruff_is_asked_which_of_its_fixes_are_safe() {
    for format in ["sarif", "rdjson"] {
        let project =
            project(&format!("ruff check --no-cache --select E,F --output-format {format}"), format);
        let rest = "print(f'a')\nprint(print == None)\n";
        project.repo.write("ruff.toml", "lint.extend-unsafe-fixes = ['F541']\n");
        project.repo.write("a.py", format!("import os\n{rest}"));
        project.run(&["--fix"]).exits(0).prints("F541").prints("E711");
        assert_eq!(project.repo.read("a.py"), rest);
    }
}
