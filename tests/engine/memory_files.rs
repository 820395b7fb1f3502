//! Memory files: shared by concurrent runs and workflows, and written by an earlier release.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Project, wait_until};

const RUNS: usize = 6;

fn project(format: &str, steps: &str) -> Project {
    Project::with_config(&format!(
        "memory: {{storage: file, file: m.{format}, format: {format}}}\nsteps:\n{steps}"
    ))
}

/// Returns the values that a new run reads from the memory file.
fn stored(project: &Project, format: &str) -> Value {
    let read = "{type: script, content: \"[{...memory.getAll(), other: memory.getAll('other, space')}]\"}";
    let config = format!(
        "version: '1.0'\nmemory: {{storage: file, file: m.{format}, format: {format}}}\nsteps: {{read: {read}}}"
    );
    fs::write(project.scratch("read.yaml"), config).unwrap();
    project.run(&["--config", project.scratch("read.yaml").to_str().unwrap()]).exits(0).step("read")["output"]
        [0]
    .clone()
}

#[test]
fn overlapping_runs_lose_no_update() {
    let steps = r#"
  wait: {type: command, exec: 'echo >> "$TRACE"; until [ -e "$TRACE.go" ]; do sleep 0.01; done'}
  count: {type: memory, depends_on: wait, operation: increment, key: runs}
  script:
    type: script
    depends_on: count
    content: |
      memory.set('by hand', (memory.get('by hand') ?? 0) + 1);
      memory.set(`run ${outputs.count}`, true);
      memory.delete(`stale ${outputs.count}`);
  list: {type: script, depends_on: wait, forEach: true, content: '[1, 2, 3]'}
  each: {type: script, depends_on: list, fanout: map, content: "memory.append('items', outputs.list); 1"}
  hook: {type: noop, depends_on: wait, on_success: {run_js: "memory.increment('hooks'); return []"}}
"#;
    for (format, before) in [
        ("json", r#"{"default": {"stale 1": 1, "stale 2": 1}}"#),
        ("csv", "namespace,key,value,type\ndefault,stale 1,1,number\ndefault,stale 2,1,number\n"),
    ] {
        let project = project(format, steps);
        project.repo.write(format!("m.{format}"), before).commit("Remember");
        let runs = [(); RUNS].map(|()| project.visor(&[]).spawn());
        wait_until(|| fs::read(project.scratch("trace")).unwrap().len() == RUNS);
        fs::write(project.scratch("trace.go"), "").unwrap();
        for run in runs {
            run.wait().exits(0);
        }

        let stored = stored(&project, format);
        assert_eq!([&stored["runs"], &stored["by hand"], &stored["hooks"]], [&json!(RUNS); 3], "{stored}");
        assert_eq!(stored["items"].as_array().unwrap().len(), 3 * RUNS);
        assert!((1..=RUNS).all(|run| stored[format!("run {run}")] == true), "{stored}");
        assert!(!stored.to_string().contains("stale"), "{stored}");
        assert_eq!(project.repo.git(&["status", "--short"]).trim(), format!("M m.{format}"));
    }
}

#[test]
fn a_workflow_and_its_child_share_a_file() {
    let count = "{type: memory, operation: increment, key: runs";
    let steps = format!(
        "  first: {count}}}\n  child: {{type: workflow, depends_on: first, config: child.yaml}}\n  last: {count}, depends_on: child}}"
    );
    let project = project("json", &steps);
    let child =
        format!("version: '1.0'\nmemory: {{storage: file, file: m.json}}\nsteps:\n  count: {count}}}");
    project.repo.write("child.yaml", child);
    assert_eq!(project.run(&[]).exits(0).step("last")["output"], 3);
}

#[test]
fn a_script_lets_others_use_the_file_while_it_waits_for_a_tool() {
    let steps = r#"
  outer:
    type: script
    enable_bash: true
    content: |
      memory.increment('runs');
      bash({command: 'cd "$VISOR_ORIGINAL_WORKDIR" && "$VISOR" --check inner'});
      return memory.increment('runs');
  inner: {type: memory, operation: increment, key: runs}
"#;
    let project = project("json", steps);
    let visor = project.visor(&["-o", "json", "--check", "outer"]).env("VISOR", env!("CARGO_BIN_EXE_visor"));
    assert_eq!(visor.run().exits(0).step("outer")["output"], 3);
}

/// The files in `memory_files` were written by the binary of commit f7f77ae.
#[test]
fn files_of_an_earlier_release_open_whole_and_keep_their_layout() {
    for (format, written) in
        [("json", include_str!("memory_files/memory.json")), ("csv", include_str!("memory_files/memory.csv"))]
    {
        let project = project(format, "  count: {type: memory, operation: increment, key: runs}");
        let file = format!("m.{format}");
        project.repo.write(&file, written);
        let expected = json!({
            "runs": 41, "ratio": 0.5, "on": true, "none": null, "text": " é, \"quoted\"\nline ",
            "empty": [], "one": ["x"], "many": [1, {"a": [2]}], "other": {"k": {"b": "c"}},
        });
        assert_eq!(stored(&project, format), expected);
        project.run(&[]).exits(0);
        assert_eq!(project.repo.read(&file), written.replace("41", "42"));
    }
}
