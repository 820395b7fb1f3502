//! Workflows that call workflows and tools, routes with arguments, and memory.

use serde_json::json;

use crate::support::Project;

const GREETER: &str = "
id: greeter
name: Greeter
inputs:
  - {name: who, schema: {type: string}}
  - {name: times, default: 1}
outputs:
  - {name: line, value: '{{ outputs.say }}'}
  - {name: sizes, value_js: '({line: steps.say.length, times: inputs.times})'}
steps:
  say: {type: command, exec: 'test {{ inputs.who }} != nobody && echo hello {{ inputs.who }}'}
  lint: {type: command, exec: 'echo ''{\"file\": \"a.rs\", \"line\": 1, \"message\": \"inner finding\"}'''}
";

fn with_greeter(steps: &str) -> Project {
    let project =
        Project::with_config(&format!("imports: [greeter.yaml]\nmax_parallelism: 1\nsteps:\n  {steps}"));
    project.repo.write("greeter.yaml", GREETER);
    project
}

#[test]
fn a_workflow_takes_inputs_and_gives_outputs_and_findings() {
    let ran = with_greeter(
        "call:
    type: workflow
    workflow: greeter
    args: {who: '{{ \"ada\" | capitalize }}', times: {expression: 1 + 1}}
    output_mapping: {text: line, times: sizes.times}
  show: {type: script, depends_on: call, content: '[outputs.call.text, outputs.call.times, outputs[\"call.say\"]]'}",
    )
    .run(&[])
    .exits(0);
    assert_eq!(ran.step("show")["output"], json!(["hello Ada", 2, "hello Ada"]));
    assert_eq!(ran.step("call")["issues"][0]["message"], "inner finding");
}

#[test]
fn a_bad_input_or_an_inner_failure_fails_the_calling_step() {
    let cases = [
        ("{}", "`who` is required"),
        ("{who: 3}", "`who` is invalid"),
        ("{who: nobody}", "its step `say` failed"),
    ];
    for (args, cause) in cases {
        with_greeter(&format!("call: {{type: workflow, workflow: greeter, args: {args}}}"))
            .run(&[])
            .exits(1)
            .logs(cause);
    }
}

#[test]
fn a_workflow_that_calls_itself_stops_at_the_depth_limit() {
    let project =
        Project::with_config("imports: [again.yaml]\nsteps: {call: {type: workflow, workflow: again}}");
    project
        .repo
        .write("again.yaml", "{id: again, name: Again, steps: {call: {type: workflow, workflow: again}}}");
    project.run(&[]).exits(1).logs("limits.max_workflow_depth");
}

#[test]
fn on_init_calls_tools_and_workflows_with_arguments_as_data() {
    let ran = with_greeter(
        r#"main:
    type: script
    on_init:
      run:
        - {tool: echo, with: {text: 'a; b'}, as: echoed}
        - {workflow: greeter, with: {who: '{{ outputs.echoed.size }}'}}
    content: '[outputs.echoed, outputs.greeter.line]'
tools:
  echo: {exec: 'echo ''"{{ args.text }}"''', parseJson: true, inputSchema: {required: [text]}}"#,
    )
    .run(&[])
    .exits(0);
    assert_eq!(ran.step("main")["output"], json!(["a; b", "hello 4"]));
}

#[test]
fn a_route_runs_its_target_once_for_each_set_of_arguments() {
    Project::with_config(
        "steps:
           a:
             type: script
             content: '({n: 1})'
             on_success:
               run: [{step: tell, with: {text: 'n={{ output.n }}'}}, {step: tell, with: {text: again}}]
           tell: {type: command, on: [], exec: 'echo {{ args.text }} >> $TRACE'}",
    )
    .run(&[])
    .traces(&["n=1", "again"]);
}

#[test]
fn routing_defaults_reach_a_step_with_no_block_of_its_own() {
    Project::with_config(
        "routing: {defaults: {on_fail: {retry: {max: 1}}}}
steps: {a: {type: command, exec: 'echo {{ attempt }} >> $TRACE; test {{ attempt }} = 2'}}",
    )
    .run(&[])
    .exits(0)
    .traces(&["1", "2"]);
}

#[test]
fn memory_files_carry_values_from_run_to_run() {
    for format in ["json", "csv"] {
        let project = Project::with_config(&format!(
            "memory: {{storage: file, file: state/memory.{format}, format: {format}}}
steps:
               count: {{type: memory, operation: increment, key: runs}}
               note: {{type: memory, depends_on: count, operation: append, key: notes, value_js: '`run\\n${{outputs.count}}`'}}"
        ));
        project.run(&[]).exits(0);
        assert_eq!(
            project.run(&[]).step("note")["output"],
            json!(["run\\n1", "run\\n2"].map(|it| it.replace("\\n", "\n")))
        );
    }
}

#[test]
fn a_memory_error_fails_its_step() {
    Project::with_config(
        "steps:
           set: {type: memory, operation: set, key: k, value: text}
           add: {type: memory, depends_on: set, operation: increment, key: k}",
    )
    .run(&[])
    .exits(1)
    .logs("must be numbers");
}
