//! `visor validate`, and what a run does with a configuration that has mistakes or remote parents.

use serde_json::json;

use crate::support::Project;
use crate::support::files_server::FilesServer;

#[test]
fn the_built_in_configuration_is_valid_and_draws_no_warning() {
    let ran = Project::new().visor(&["validate"]).run().exits(0).prints("built-in").prints("security");
    assert_eq!(ran.stderr, "");
}

#[test]
fn every_mistake_is_shown_with_its_line_in_the_file_that_holds_it() {
    let project = Project::with_config(
        "extends: org/base.yaml\nsteps:\n  test:\n    type: command\n    exec: make test\n    depends_on: [bild]\n",
    );
    project.repo.write("org/base.yaml", "steps:\n  build:\n    type: comand\n");
    project
        .visor(&["validate"])
        .run()
        .exits(1)
        .logs("--> org/base.yaml:3:11")
        .logs("did you mean `command`?")
        .logs("7 |     depends_on: [bild]")
        .logs("did you mean `build`?");
}

#[test]
fn editors_get_positions_as_json() {
    let project = Project::with_config("steps:\n  a: {type: command, exec: make, timeout: 60}\n");
    let document = project.visor(&["validate", "--output", "json"]).run().exits(0).json();
    assert_eq!(document["valid"], true);
    assert_eq!(
        document["diagnostics"],
        json!([{
            "severity": "warning",
            "message": "`steps.a.timeout` is in milliseconds, so this allows only 60 ms",
            "help": "for 60 seconds, write 60000",
            "file": "visor.yaml",
            "line": 3,
            "column": 43,
            "endColumn": 45,
            "key": "steps.a.timeout",
        }])
    );
}

#[test]
fn a_syntax_error_fails_validation_but_only_its_own_step_in_a_run() {
    for broken in
        ["type: log, message: '{% if x %}'", "type: noop, if: 'a ==='", "type: noop, fail_if: 'a ==='"]
    {
        let project = Project::with_config(&format!(
            "steps:\n  broken: {{{broken}}}\n  sound: {{type: command, exec: 'echo ran >> $TRACE'}}\n"
        ));
        project.visor(&["validate"]).run().exits(1).logs("error: invalid").traces(&[]);
        let ran = project.run(&[]).logs("warning: invalid").traces(&["ran"]).exits(1);
        assert_eq!(ran.step("broken")["status"], "failed", "{broken}");
    }
}

#[test]
fn a_missing_file_fails_the_step_that_names_it() {
    for key in ["template: {file: absent.liquid}", "schema: ./absent.json"] {
        let project = Project::with_config(&format!("steps:\n  a: {{type: script, content: '1', {key}}}\n"));
        project.run(&[]).exits(1).prints("was not found");
    }
}

#[test]
fn nothing_runs_when_the_configuration_is_invalid() {
    let project = Project::with_config(
        "steps:\n  a: {type: command, exec: 'echo ran >> $TRACE'}\n  b: {type: noop, depends_on: b}\n",
    );
    project.run(&[]).exits(1).traces(&[]).logs("dependency cycle: b → b");
}

#[test]
fn a_file_outside_the_repository_brings_its_own_parents() {
    let project = Project::new();
    let config = project.scratch("team.yaml");
    std::fs::write(&config, "\u{feff}version: 1\r\nextends: base.yaml\r\n").unwrap();
    std::fs::write(project.scratch("base.yaml"), "steps: {a: {type: command, exec: 'echo ran >> $TRACE'}}")
        .unwrap();
    project.run(&["--config", config.to_str().unwrap()]).exits(0).traces(&["ran"]);
}

/// A project that extends a URL under `/org/`, which redirects to a configuration at `target`.
fn redirected_to(target: &str) -> (Project, FilesServer, String) {
    let server = FilesServer::start();
    server.redirect("/org/moved.yaml", target);
    server.serve(target, "steps: {remote: {type: command, exec: 'echo remote >> $TRACE'}}");
    let org = format!("{}/org/", server.url());
    (Project::with_config(&format!("extends: {org}moved.yaml\n")), server, org)
}

#[test]
fn a_remote_parent_runs_only_once_it_is_allowed() {
    let (project, server, org) = redirected_to("/org/base.yaml");
    project.run(&[]).exits(1).logs("--allowed-remote-patterns");
    project.run(&["--allowed-remote-patterns", &org, "--no-remote-extends"]).exits(1);
    assert!(server.requests().is_empty());
    project.run(&["--allowed-remote-patterns", &org]).exits(0).traces(&["remote"]);
}

#[test]
fn a_redirect_that_leaves_the_allowlist_is_not_followed() {
    let (project, server, org) = redirected_to("/other/base.yaml");
    project.run(&["--allowed-remote-patterns", &org]).exits(1).traces(&[]).logs("not an allowed URL");
    assert_eq!(server.requests(), ["/org/moved.yaml"]);
}
