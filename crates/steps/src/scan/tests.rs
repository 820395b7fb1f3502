//! Tests of what `scan` reports, and of the lookalikes that it must not report.

use visor_change::{ChangedFile, FileStatus, Patch};
use visor_config::ScanRule;
use visor_findings::Finding;
use visor_host::MemoryFiles;

use super::workflow::expression::source_in;
use super::{UserRule, scan_files};

const WORKFLOW: &str = ".github/workflows/ci.yml";
const NOTHING: [&str; 0] = [];

fn token() -> String {
    ["ghp_", &"q8Zr3LmV0pXa".repeat(3)].concat()
}

fn key_line() -> String {
    "Mk9q8Zr3LmV0pXa7".repeat(4)
}

fn brief(findings: Vec<Finding>) -> Vec<String> {
    findings.iter().map(|found| format!("{} {} {}", found.line, found.severity, found.rule_id)).collect()
}

fn scan_file(file: ChangedFile, on_disk: impl Into<Vec<u8>>) -> Vec<String> {
    let code = MemoryFiles::from([(file.path.clone(), on_disk)]);
    let scanned = scan_files([&file], &code, &[]);
    [brief(scanned.findings), scanned.gaps].concat()
}

pub(super) fn new_file(path: &str, text: &str) -> Vec<String> {
    scan_file(ChangedFile::added(path, text.as_bytes()), text)
}

fn edited(path: &str, patch: &str, on_disk: &str) -> Vec<String> {
    scan_file(ChangedFile::new(path, FileStatus::Modified, Patch::Text(patch.into())), on_disk)
}

#[test]
fn only_an_added_credential_is_reported() {
    let patch = format!("@@ -1,2 +1,2 @@\n a = {0}\n-b = {0}\n+c = {0} or {0}", token());
    assert_eq!(edited("a.py", &patch, ""), ["2 critical github-token"]);
}

#[test]
fn a_private_key_needs_a_body_and_matters_less_in_tests() {
    let header = ["-----BEGIN ", "PRIVATE KEY-----"].concat();
    let key = format!("{header}\n{}\n", key_line());
    assert_eq!(new_file("deploy/id", &key), ["1 critical private-key"]);
    assert_eq!(new_file("tests/tls/server.key", &key), ["1 info private-key"]);
    assert_eq!(new_file("a.rs", &format!("const SAMPLE_KEY: &str = \"{key}")), ["1 info private-key"]);
    let around_tests = format!("{key}mod tests {{\n{key}");
    assert_eq!(new_file("a.rs", &around_tests), ["1 critical private-key", "4 info private-key"]);
    assert_eq!(new_file("pem.rs", &format!("const HEADER: &str = \"{header}\";\n")), NOTHING);
    let rotated = format!("@@ -1,2 +1,2 @@\n {header}\n-old\n+{}", key_line());
    assert_eq!(edited("deploy/id", &rotated, ""), ["2 critical private-key"]);
}

#[test]
fn a_conflict_is_one_finding_and_lookalikes_are_none() {
    let conflict = "<<<<<<< HEAD\r\na\r\n=======\r\nb\r\n>>>>>>> topic\r\n";
    assert_eq!(
        new_file("a.rs", &format!("{conflict}>>>>>>> 1a2b3c\n")),
        ["1 error merge-conflict", "6 error merge-conflict"]
    );
    assert_eq!(new_file("a.md", &format!("```\n{conflict}```\n{conflict}")), ["8 error merge-conflict"]);
    assert_eq!(new_file("a.rs", &format!("let merged = \"{conflict}\";")), NOTHING);
    assert_eq!(new_file("a.rst", "License\n=======\n\nHeading\n>>>>>>>\n<<<<<<< banner >>>>>>>\n"), NOTHING);
}

#[test]
fn direction_characters_are_reported_except_as_typography() {
    assert_eq!(new_file("a.js", "/*\u{202E} } \u{2066}if (admin)\u{2069} */"), ["1 error bidi-character"]);
    assert_eq!(new_file("a.py", "''' שלום \u{2067}''' ;return"), ["1 error bidi-character"]);
    assert_eq!(new_file("he.json", "\"שלום \u{2068}{name}\u{2069}\""), NOTHING);
    assert_eq!(new_file("en.ftl", "hi = Hi \u{2068}{ $name }\u{2069}"), NOTHING);
}

#[test]
fn untrusted_values_are_reported_in_run_and_nowhere_else() {
    let workflow = "\
jobs:
  run:
    name: $TITLE
    steps:
    - run: echo $TITLE
      env:
        run: $TITLE
    - name: $TITLE
      run: |
        name: $TITLE

        echo ${{ github.sha }} ${{
          github.head_ref }}
      if: $TITLE
    - uses: some/action@v1
      with:
        run: $TITLE
        body: |
          steps:
            - run: $TITLE
    # - run: $TITLE
    - run: make # not $TITLE
    - { name: x, run: 'echo $TITLE' }
"
    .replace("$TITLE", "${{ github.event.pull_request.title }}");
    let expected = [5, 10, 12, 23].map(|line| format!("{line} error workflow-injection"));
    assert_eq!(new_file(WORKFLOW, &workflow), expected);
    assert_eq!(new_file("tools/setup/action.yaml", &workflow), expected);
    assert_eq!(new_file("docs/example.yml", &workflow), NOTHING);
}

#[test]
fn the_file_decides_where_a_hunk_lacks_context() {
    let line = "      echo ${{ github.event.issue.body }}";
    let patch = format!("@@ -3,1 +3,2 @@\n       one\n+{line}");
    let file = |key: &str| format!("steps:\n  - {key}: |\n      one\n{line}\n");
    assert_eq!(edited(WORKFLOW, &patch, &file("run")), ["4 error workflow-injection"]);
    assert_eq!(edited(WORKFLOW, &patch, &file("name")), NOTHING);
    assert_eq!(edited(WORKFLOW, &patch, "another file"), ["4 warning workflow-injection"]);
}

#[test]
fn an_expression_is_untrusted_only_if_the_text_reaches_its_result() {
    for expression in [
        "GitHub.Event.Comment.Body",
        "github.event['issue']['title']",
        "github.event.commits[0].message",
        "github.head_ref || github.ref_name",
        "format('{0}', github.event.review.body)",
        "contains(a, 'b') && github.event.issue.title || ''",
        "toJSON(github.event)",
    ] {
        assert!(source_in(expression, false).is_some(), "{expression}");
    }
    for expression in [
        "github.event.pull_request.number",
        "github.event.pull_request.head.sha",
        "contains(toJSON(github.event.issue.title), ')')",
        "github.head_ref == 'main'",
        "github.head_ref && 'pr' || 'push'",
        "'github.head_ref'",
        "steps.github.head_ref",
    ] {
        assert_eq!(source_in(expression, false), None, "{expression}");
    }
}

#[test]
fn a_file_without_a_patch_is_read_whole_or_named() {
    let without = |status| ChangedFile::new("big.js", status, Patch::Unavailable("too large".into()));
    assert_eq!(scan_file(without(FileStatus::Added), token()), ["1 critical github-token"]);
    assert_eq!(
        scan_file(without(FileStatus::Modified), token()),
        ["The changed lines of these files are unknown: big.js (too large)."]
    );
    let utf16: Vec<u8> = format!("\u{feff}A={}", token()).encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(
        scan_file(ChangedFile::new(".env", FileStatus::Added, Patch::Binary), utf16),
        ["1 critical github-token"]
    );
}

#[test]
fn a_users_rule_applies_to_its_paths() {
    let files = ["a.js", "src/b.js", "src/deep/c.js", "src/d.ts"]
        .map(|path| ChangedFile::added(path, b"debugger;\r\n"));
    let matched = |paths: &[&str]| -> Vec<String> {
        let paths = paths.iter().map(|path| path.to_string()).collect();
        let rule = ScanRule {
            id: "r".into(),
            pattern: "^debugger;$".into(),
            paths,
            message: None,
            severity: Default::default(),
        };
        let findings =
            scan_files(&files, &MemoryFiles::default(), &[UserRule::compile(&rule).unwrap()]).findings;
        findings.into_iter().map(|finding| finding.file).collect()
    };
    assert_eq!(matched(&[]).len(), 4);
    assert_eq!(matched(&["*.js"]), ["a.js", "src/b.js", "src/deep/c.js"]);
    assert_eq!(matched(&["!*.js"]), ["src/d.ts"]);
    assert_eq!(matched(&["*.js", "!deep/"]), ["a.js", "src/b.js"]);
    assert_eq!(matched(&["src/*.js"]), ["src/b.js"]);
    assert_eq!(matched(&["./src/deep/", "**/*.ts"]), ["src/deep/c.js", "src/d.ts"]);
}

#[test]
fn the_script_of_github_script_is_code_and_that_of_another_action_is_not() {
    let workflow = "\
steps:
- uses: actions/github-script@v7
  env:
    script: $TITLE
  with:
    github-token: $TITLE
    script: |
      const title = process.env.TITLE
      core.info(`$TITLE`)
- with:
    script: core.info('$TITLE')
  uses: 'Actions/GitHub-Script@60a0d83' # v7
-
  with:
    script: $TITLE
  uses: some/action@v1
- uses: actions/github-script@v7
  with: { retries: 1, script: 'f($TITLE)' }
- { uses: actions/github-script@v7, with: { script: 'f($TITLE)' } }
- { uses: some/action@v1, with: { script: 'f($TITLE)', run: '$TITLE' } }
"
    .replace("$TITLE", "${{ github.event.issue.title }}");
    let expected =
        |severity: &str| [9, 11, 18, 19].map(|line| format!("{line} {severity} workflow-injection"));
    assert_eq!(new_file(WORKFLOW, &workflow), expected("error"));
    assert_eq!(new_file(WORKFLOW, &workflow.replace('\n', "\r\n")), expected("error"));
    assert_eq!(new_file(".github/workflows/test.yml", &workflow), expected("error"));
    assert_eq!(new_file(".github/actions/test/action.yml", &workflow), expected("error"));
    assert_eq!(new_file("testdata/app/.github/workflows/ci.yml", &workflow), expected("warning"));

    let patch = "@@ -8,1 +8,2 @@\n     with:\n+      script: f('${{ github.head_ref }}')";
    assert_eq!(edited(WORKFLOW, patch, ""), ["9 warning workflow-injection"]);
}

#[test]
fn a_conflict_or_an_override_in_a_tests_data_does_not_block() {
    let conflict = "<<<<<<< HEAD\na\n=======\nb\n>>>>>>> topic\n";
    assert_eq!(new_file("merge/testdata/a.go", conflict), ["1 warning merge-conflict"]);
    for (path, opening, closing) in [
        ("tests/test_a.py", "A = \"\"\"", "\"\"\""),
        ("a_test.go", "a := `", "`"),
        ("tests/a.rs", "let a = r#\"", "\"#;"),
        ("t/merge.sh", "cat >a <<-\\EOF", "EOF"),
    ] {
        let text = format!("{opening}\n{conflict}{closing}\n{conflict}");
        assert_eq!(new_file(path, &text), ["2 warning merge-conflict", "8 error merge-conflict"], "{path}");
    }
    assert_eq!(new_file("tests/urls.json", "\"a\u{202E}b\""), ["1 warning bidi-character"]);
}

#[test]
fn json_is_safe_in_the_code_of_a_script_but_not_in_its_strings() {
    let found = |script: &str| {
        let step = format!("steps:\n- uses: actions/github-script@v7\n  with:\n    script: {script}\n");
        let step = step.replace('~', "\n      ").replace("JSON!", "${{ toJSON(github.event.issue.title) }}");
        new_file(WORKFLOW, &step).len()
    };
    for safe in
        ["|~const t = JSON!;", "|~// It's fine~f('a', `${b}`, { t: JSON! }, JSON!)", "'f(''a'', JSON!)'"]
    {
        assert_eq!(found(safe), 0, "{safe}");
    }
    for open in [
        "f('JSON!')",
        "|~f(\"a\\\" JSON!\")",
        "|~f(`a~JSON!`)",
        "|~f(`${a ? `JSON!` : ''}`)",
        "|~/* JSON! */",
        "'f(''JSON!'')'",
        "f(${{ fromJSON(toJSON(github.head_ref)) }})",
    ] {
        assert_eq!(found(open), 1, "{open}");
    }
    assert_eq!(new_file(WORKFLOW, "steps:\n- run: echo ${{ toJSON(github.head_ref) }}").len(), 1);
}
