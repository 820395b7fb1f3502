//! What a run prints and writes.

use serde_json::json;

use super::{project, run};

const SUITE: &str = r#"
steps:
  gate: {type: noop, if: "false"}
  leak: {type: script, content: "({text: 'key ' + env.DEPLOY_TOKEN})"}
  ask: {type: ai, prompt: "::error::Hello"}
tests:
  cases:
    - name: "a <b> & *c*"
      event: manual
      expect:
        calls:
          - {step: gate, exactly: 1}
          - {step: leak}
        outputs:
          - step: leak
            path: text
            equals: none
    - {name: later, event: manual, skip: true}
    - name: flow
      flow:
        - {event: manual, expect: {calls: [{step: gate}]}}
        - {event: manual, expect: {calls: [{step: ask}], prompts: [{step: ask, contains: [Bye]}]}}"#;

#[test]
fn a_failure_shows_its_line_and_what_was_expected_beside_what_happened() {
    let visor = project(SUITE);
    let ran = visor.visor(&["test"]).env("DEPLOY_TOKEN", "hunter2-hunter2").run().exits(1);
    let expected = r#"it.tests.yaml
  FAIL a <b> & *c*
       it.tests.yaml:12: the runs of `gate`
         expected: exactly 1
         actual:   0
         note:     it did not run: `if: false` does not hold
       it.tests.yaml:17: `text` in the output of `leak`
         expected: "none"
         actual:   "key ***"
  SKIP later (`skip` is set)
  FAIL flow
    PASS flow#stage-1
    FAIL flow#stage-2
         it.tests.yaml:22: the prompt of `ask`
           expected: text with "Bye"
           actual:
             | <context>
"#;
    ran.prints(expected).prints("| ::error::Hello\n").prints("\n0 passed, 2 failed, 1 skipped\n");
}

#[test]
fn json_lists_cases_or_after_a_search_suites() {
    let project = project(SUITE);
    let report = run(&project, &[]).exits(1).json();
    assert_eq!(report["failures"], 2);
    assert_eq!(report["results"][0]["errors"][0], "the runs of `gate`: expected exactly 1, got 0");
    assert_eq!(report["results"][1], json!({"name": "later", "passed": true, "skipped": true}));
    assert_eq!(report["results"][2]["stages"][0], json!({"name": "flow#stage-1"}));
    let searched = project.visor(&["test", "--json", "-"]).run().exits(1).json();
    assert_eq!(searched, json!({"failures": 1, "results": [report]}));
}

#[test]
fn junit_and_markdown_keep_text_as_text() {
    let project = project(SUITE);
    project.repo.write("z.tests.yaml", "tests: [");
    let flags = ["test", "--report", "junit:out/a.xml", "--summary", "md:out/a.md", "--json", "out/a.json"];
    project.visor(&flags).env("DEPLOY_TOKEN", "hunter<2>\"hunter2").run().exits(1);
    let [junit, markdown, json] =
        ["xml", "md", "json"].map(|kind| project.repo.read(format!("out/a.{kind}")));
    for part in [
        r#"tests="4""#,
        r#"failures="2" errors="1""#,
        r#"name="a &lt;b&gt; &amp; *c*""#,
        "<skipped",
        "yaml:12",
    ] {
        assert!(junit.contains(part), "{part} is not in {junit}");
    }
    assert!(
        markdown.contains("  - ✅ flow") && !markdown.contains("<b>") && !markdown.contains(" *c*"),
        "{markdown}"
    );
    assert!(
        [junit, markdown, json].iter().all(|report| report.contains("key ***") && !report.contains("hunter"))
    );
    project.visor(&["test", "--report", "out.xml"]).run().exits(1).logs("write it as junit:PATH");
}
