//! Conditions, contracts, and what they mean for dependents and the exit status.

use serde_json::json;

use crate::support::Project;

#[test]
fn a_skipped_step_says_which_condition_skipped_it() {
    let ran = Project::with_config(
        "steps:
           a: {type: noop, if: 1 > 2}
           b: {type: noop, assume: ['true', outputs.ghost.ready]}
           c: {type: noop, depends_on: a}
           d: {type: noop, depends_on: c}",
    )
    .run(&[])
    .exits(0);
    let expected = [
        ("a", "if_condition", "`if: 1 > 2` does not hold"),
        ("b", "assume", "`assume: outputs.ghost.ready` threw TypeError"),
        ("d", "dependency_failed", "it needs `a`, which was skipped: `if: 1 > 2`"),
    ];
    for (step, code, words) in expected {
        assert_eq!(ran.step(step)["skipReason"], code);
        assert!(ran.step(step).to_string().contains(words), "{}", ran.step(step));
    }
}

#[test]
fn a_condition_that_cannot_be_evaluated_fails_its_step_and_no_other() {
    let broken = [
        "if: 'a ==='",
        "fail_if: 'while (true) {}'",
        "if: hasMinPermission('MEMBRE')",
        "on_success: {goto_js: '('}",
    ];
    for keys in broken {
        let config = format!("steps:\n  a:\n    type: noop\n    {keys}\n  b: {{type: script, content: '1'}}");
        let ran = Project::with_config(&config).run(&[]).exits(1);
        assert_eq!([&ran.step("a")["status"], &ran.step("b")["status"]], ["failed", "passed"], "{keys}");
    }
}

#[test]
fn fail_if_reads_text_lists_and_objects_alike() {
    let cases = [
        (
            "echo FAILED",
            "output.includes('FAILED') && output.content === 'FAILED' && output.issues.length === 0",
        ),
        ("echo '[1, 2]'", "output.length === 2 && output.items[1] === 2"),
        ("echo '[{\"error\": \"x\"}, 2]'", "output.error === 'x'"),
        ("echo '{\"n\": 3}'", "output.n === 3 && outputs.a.n === 3 && metadata.checkName === 'a'"),
        ("echo 7", "output > 5"),
    ];
    for (exec, fail_if) in cases {
        let step = json!({"type": "command", "exec": exec, "fail_if": fail_if});
        let ran = Project::with_config(&format!("steps: {{a: {step}}}")).run(&[]).exits(1);
        assert_eq!(ran.step("a")["issues"][0]["ruleId"], "a_fail_if", "{fail_if}");
    }
}

#[test]
fn a_broken_contract_takes_on_fail_and_blocks_dependents() {
    let contracts = [
        ("guarantee: output.n > 5", "contract/guarantee_failed"),
        ("schema: {type: object, properties: {n: {type: string}}}", "contract/schema_validation_failed"),
    ];
    for (contract, rule) in contracts {
        let ran = Project::with_config(&format!(
            "steps:
               a: {{type: script, content: '({{n: 1}})', on_fail: {{run: alarm}}, {contract}}}
               b: {{type: command, depends_on: a, exec: echo b >> $TRACE}}
               alarm: {{type: command, exec: echo alarm >> $TRACE}}"
        ))
        .run(&[])
        .exits(1)
        .traces(&["alarm"]);
        assert_eq!(ran.step("a")["issues"][0]["ruleId"], rule);
    }
}

#[test]
fn the_timestamp_does_not_break_a_closed_schema() {
    let step =
        "{type: script, content: '({n: 1})', schema: {properties: {n: {}}, additionalProperties: false}}";
    let ran = Project::with_config(&format!("steps: {{a: {step}}}")).run(&[]).exits(0);
    assert!(ran.step("a")["output"]["ts"].is_number());
}

#[test]
fn failure_conditions_route_without_blocking_and_only_errors_fail_the_run() {
    for (severity, code) in [("error", 1), ("warning", 0)] {
        let ran = Project::with_config(&format!(
            "max_parallelism: 1
steps:
               a:
                 type: noop
                 failure_conditions: {{slow: {{condition: 'true', message: Too slow, severity: {severity}}}}}
                 on_fail: {{run: alarm}}
               alarm: {{type: command, exec: echo alarm >> $TRACE}}
               b: {{type: command, depends_on: a, exec: echo b >> $TRACE}}"
        ))
        .run(&[])
        .exits(code)
        .traces(&["alarm", "b"]);
        let issue = &ran.step("a")["issues"][0];
        assert_eq!(
            [&issue["ruleId"], &issue["message"], &issue["severity"]],
            ["a_slow", "Too slow", severity]
        );
    }
}

#[test]
fn a_tolerated_failure_does_not_trip_the_global_condition_or_fail_fast() {
    Project::with_config(
        "fail_fast: true
fail_if: errorIssues > 0
steps:
           a: {type: command, exec: exit 1, continue_on_failure: true}
           b: {type: command, depends_on: a, exec: echo b >> $TRACE}",
    )
    .run(&[])
    .exits(0)
    .traces(&["b"]);
}

#[test]
fn a_condition_that_counts_findings_waits_for_the_whole_run() {
    let approves_after = |lint: &str| {
        let config = json!({
            "approve": {"type": "command", "if": "totalIssues === 0", "exec": "echo approved >> $TRACE"},
            "lint": {"type": "command", "exec": lint, "continue_on_failure": true},
        });
        !Project::with_config(&format!("steps: {config}")).run(&[]).trace.is_empty()
    };
    assert!(approves_after("true"));
    assert!(!approves_after(r#"echo '{"file": "a", "line": 1, "message": "m"}'"#));
    assert!(!approves_after("exit 1"));
}

#[test]
fn a_gate_that_finds_nothing_and_fails_still_stops_a_count_of_zero() {
    let project = Project::with_config(
        "steps:
           approve: {type: command, if: totalIssues === 0, exec: echo approved >> $TRACE}
           gate: {type: noop, fail_if: 'true'}",
    );
    project.run(&[]).exits(1).traces(&[]);
}

#[test]
fn a_template_renders_the_result_of_any_step() {
    let step =
        "{type: script, content: '({n: 2})', template: {content: ' {{ checkName }} has {{ output.n }} '}}";
    assert_eq!(
        Project::with_config(&format!("steps: {{a: {step}}}")).run(&[]).step("a")["content"],
        "a has 2"
    );
}

#[test]
fn templates_get_no_credentials_and_scripts_do() {
    let project = Project::with_config(
        "steps:
           a: {type: log, message: '[{{ env.GOOGLE_API_KEY }}] {{ env.TEAM }}'}
           b: {type: script, content: env.GOOGLE_API_KEY.length}",
    );
    let ran = project.visor(&["-o", "json"]).env("GOOGLE_API_KEY", "0123456789").env("TEAM", "core").run();
    assert_eq!((&ran.step("a")["content"], &ran.step("b")["output"]), (&json!("[] core"), &json!(10)));
}

#[test]
fn chat_history_merges_steps_in_the_order_of_their_outputs() {
    let ran = Project::with_config(
        r#"steps:
           ask: {type: script, content: '({text: "why?", ts: 1})'}
           reply: {type: script, depends_on: ask, content: '({answer: "because", ts: 2})'}
           show:
             type: log
             depends_on: reply
             message: |
               {%- assign chat = '' | chat_history: 'reply', 'ask', role_map: 'ask=user' -%}
               {%- for m in chat %}{{ m.role }}:{{ m.raw.answer | default: m.text }} {% endfor -%}"#,
    )
    .run(&[]);
    assert_eq!(ran.step("show")["content"], "user:why? assistant:because ");
}

#[test]
fn inside_a_workflow_the_permission_helpers_read_its_event() {
    let project = Project::with_config("steps: {a: {type: script, content: '[isMember(), isOwner()]'}}");
    let event =
        json!({"issue": {"author_association": "MEMBER"}, "comment": {"author_association": "OWNER"}});
    std::fs::write(project.scratch("event.json"), event.to_string()).unwrap();
    let visor = project.visor(&["-o", "json"]).env("GITHUB_ACTIONS", "true");
    let ran = visor.env("GITHUB_EVENT_PATH", project.scratch("event.json")).run();
    assert_eq!(ran.step("a")["output"], json!([true, false]));
}

#[test]
fn a_step_that_lacks_a_key_stops_only_the_run_that_reaches_it() {
    let project = Project::with_config("steps: {a: {type: noop}, b: {type: script, on: [pr_closed]}}");
    project.run(&["--event", "manual"]).exits(0);
    project
        .run(&["--event", "pr_closed"])
        .exits(1)
        .logs("b: the step has type `script`, so it needs `content`");
}

#[test]
fn a_flood_of_log_lines_fails_its_step() {
    let project =
        Project::with_config("steps: {a: {type: script, content: 'while (true) log(\"x\".repeat(1e5))'}}");
    let ran = project.run(&["--quiet"]).exits(1);
    assert!(ran.step("a")["error"].as_str().unwrap().contains("limit of 4 MB"));
}
