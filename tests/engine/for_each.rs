//! Steps that run once for each item of a list (`forEach`), and their routing.

use serde_json::json;

use crate::support::Project;

fn with_list(items: &str, steps: &str) -> Project {
    let steps = steps.replace("\n             ", "\n");
    Project::with_config(&format!(
        "steps:\n  list: {{type: script, forEach: true, content: '{items}'}}{steps}"
    ))
}

#[test]
fn a_failed_item_fails_the_run_and_is_marked_for_the_reducer() {
    let ran = with_list(
        "[1, 2, 3]",
        "
               check: {type: command, depends_on: list, if: outputs.list < 3, exec: 'test {{ outputs.list }} = 1 && echo ok'}
               next: {type: command, depends_on: check, exec: 'echo {{ outputs.list }} >> $TRACE'}
               sum: {type: script, depends_on: check, content: 'outputs.check.forEachItems.map(o => [o.__failed, o.__skip])'}",
    )
    .run(&[])
    .exits(1)
    .traces(&["1"])
    .logs("1 of 3 items failed; item 2");
    assert_eq!(ran.step("sum")["output"], json!([[null, null], [true, null], [null, true]]));
}

#[test]
fn a_reducer_is_skipped_when_every_item_fails() {
    let steps = "
               check: {type: command, depends_on: list, exec: exit 1}
               sum: {type: script, depends_on: check, content: '1'}";
    assert_eq!(with_list("[1, 2]", steps).run(&[]).step("sum")["skipReason"], "dependency_failed");
}

#[test]
fn an_empty_list_skips_the_mapped_chain_and_runs_the_reducer() {
    let ran = with_list(
        "[]",
        "
               a: {type: command, depends_on: list, exec: echo a >> $TRACE}
               b: {type: command, depends_on: a, exec: echo b >> $TRACE}
               sum: {type: script, depends_on: b, content: outputs_history.b.length}",
    )
    .run(&[])
    .exits(0)
    .traces(&[]);
    assert_eq!(
        (&ran.step("b")["skipReason"], &ran.step("sum")["output"]),
        (&json!("forEach_empty"), &json!(0))
    );
}

#[test]
fn items_side_by_side_keep_their_order() {
    // The first item can end only after the second has.
    let ran = with_list(
        "[1, 2]",
        "
               each:
                 type: command
                 depends_on: list
                 max_parallelism: 2
                 exec: |
                   [ {{ outputs.list }} = 2 ] || until [ -s $TRACE ]; do sleep 0.05; done
                   echo {{ outputs.list }} | tee -a $TRACE
               all: {type: script, depends_on: each, content: outputs_history.each}",
    )
    .run(&[])
    .traces(&["2", "1"]);
    assert_eq!(ran.step("all")["output"], json!([1, 2]));
}

#[test]
fn each_item_has_retries_of_its_own() {
    with_list(
        "[1, 2]",
        "
               each:
                 type: command
                 depends_on: list
                 exec: 'echo {{ outputs.list }}.{{ attempt }} >> $TRACE; test {{ attempt }} -gt {{ outputs.list }}'
                 on_fail: {retry: {max: 2}}",
    )
    .run(&[])
    .exits(0)
    .traces(&["1.1", "2.1", "1.2", "2.2", "2.3"]);
}

#[test]
fn the_history_of_a_list_is_the_list_and_then_its_items() {
    let steps = "
               all: {type: script, depends_on: list, content: '[outputs.list, outputs.history.list]'}";
    assert_eq!(with_list("[1, 2]", steps).run(&[]).step("all")["output"], json!([[1, 2], [[1, 2], 1, 2]]));
}

#[test]
fn too_many_items_are_refused() {
    let project = Project::with_config(
        "steps: {list: {type: script, forEach: true, content: 'Array(100001).fill(0)'}}",
    );
    project.run(&[]).exits(1).logs("limits.max_foreach_items");
}

#[test]
fn a_routed_step_maps_only_if_it_says_so() {
    Project::with_config(
        "max_parallelism: 1
steps:
           list: {type: script, forEach: true, content: '[1, 2]', on_success: {run: [each, once]}}
           each: {type: command, fanout: map, exec: 'echo {{ outputs.list }} >> $TRACE'}
           once: {type: command, exec: 'echo {{ outputs.list }} >> $TRACE'}",
    )
    .run(&[])
    .traces(&["1", "2", "12"]);
}

#[test]
fn on_init_runs_once_before_the_first_item() {
    let steps = "
               prepare: {type: command, on: [], exec: echo prepared | tee -a $TRACE}
               each:
                 type: command
                 depends_on: list
                 on_init: {run: [prepare]}
                 exec: echo {{ outputs.prepare }} {{ outputs.list }} >> $TRACE";
    with_list("[1, 2]", steps).run(&[]).traces(&["prepared", "prepared 1", "prepared 2"]);
}

#[test]
fn a_mapped_append_yields_its_value_and_not_a_copy_of_the_list() {
    let steps = "
               keep: {type: memory, depends_on: list, fanout: map, operation: append, key: k, value_js: outputs.list}
               all: {type: memory, depends_on: keep, operation: get, key: k}";
    let ran = with_list("[1, 2]", steps).run(&[]);
    assert_eq!([&ran.step("keep")["output"], &ran.step("all")["output"]], [&json!([1, 2]); 2]);
}
