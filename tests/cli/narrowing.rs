//! The flags that narrow a run and its verdict: paths, `--fail-on` and `--no-ai`.

use serde_json::json;
use visor_testkit::FakeModel;

use crate::support::ai::{changed_project, run_with_model};
use crate::support::{Project, RunOutput, fake_token};

/// A project whose linter reports every line of every `.txt` file, as in `error: reason`.
fn linted(top_level: &str, keys: &str) -> Project {
    let exec = json!("cd {{ repositoryRoot }}; grep -rn '' . --include='*.txt' | sed 's/:/: /2'");
    let step =
        format!("lint: {{type: command, exec: {exec}, findings: {{format: gcc, filter: all}}, {keys}}}");
    Project::with_config(&format!("{top_level}\nsteps:\n  {step}\n"))
}

fn files_with_findings(ran: &RunOutput, step: &str) -> String {
    let issues = ran.step(step)["issues"].as_array().unwrap().clone();
    let files = issues.iter().filter(|it| it["id"].is_string()).map(|it| it["file"].as_str().unwrap());
    files.collect::<Vec<_>>().join(" ")
}

#[test]
fn paths_limit_the_change_and_the_findings() {
    let project = linted("", "");
    project.repo.write("gone.md", "x\n").commit("Add");
    for path in ["a.txt", "src/b.txt", "src/deep/[id],c.txt", "src2/d.txt", "test/e.txt"] {
        project.repo.write(path, "warning: odd\n");
    }
    project.repo.remove("gone.md");
    std::os::unix::fs::symlink("src", project.repo.path().join("link")).unwrap();
    let absolute = project.repo.path().join("a.txt");
    for (args, expected) in [
        (&["src"][..], "src/b.txt src/deep/[id],c.txt"),
        (&["./a.txt", "-q", "src2/"], "a.txt src2/d.txt"),
        (&["src/deep/[id],c.txt"], "src/deep/[id],c.txt"),
        (&[absolute.to_str().unwrap()], "a.txt"),
        (&["--", "test"], "test/e.txt"),
        (&["src/*.txt"], "src/b.txt"),
        (&["*b.txt"], "src/b.txt"),
        (&["link/b.txt"], "src/b.txt"),
        (&["gone.md"], ""),
    ] {
        let ran = project.run(args).exits(0).logs("limited to some paths");
        assert_eq!(files_with_findings(&ran, "lint"), expected, "{args:?}");
    }
    let below = project.visor(&["-o", "json", ".", "../a.txt"]).dir(project.repo.path().join("src2")).run();
    assert_eq!(files_with_findings(&below, "lint"), "a.txt src2/d.txt");

    project.run(&["a.txt", "scr"]).exits(1).logs("scr is no file or folder");
    project.run(&["a.txt"]).logs("`lint` also has 4 findings outside the given paths");
    project.run(&["scr"]).exits(1).logs("scr is no file or folder");
    project.visor(&["--staged", "test"]).run().exits(0).prints("No file at the given paths has changed");
    project.run(&["../other.txt"]).exits(1).logs("is outside the repository");
    project.visor(&["valdate"]).run().exits(1).logs("validate");
}

#[test]
fn paths_limit_what_is_scanned_and_what_a_model_is_sent() {
    let project = changed_project("");
    project.repo.write("leak.py", fake_token(1)).commit("Leak");
    project.repo.write("leak.py", "elsewhere()\n");
    let model = FakeModel::start();
    model.respond(crate::support::action::site::review_reply);
    run_with_model(&project, &model, &["src"]).exits(0);
    let sent: String = model.requests().iter().map(|request| request.body.to_string()).collect();
    assert!(sent.contains("charge(twice)") && !sent.contains("elsewhere()"));
    project.visor(&["review", "src"]).run().exits(0);
    project.visor(&["review", "leak.py"]).run().exits(1).prints("scan/github-token");
}

#[test]
fn fail_on_sets_the_least_severity_that_fails() {
    const LEVELS: [&str; 5] = ["info", "Warning", "error", "critical", "none"];
    for top_level in ["", "extends: default"] {
        let project = linted(top_level, "");
        for (failing, severity) in (1..).zip(["info", "warning", "error"]) {
            project.repo.write("a.txt", format!("{severity}: odd\n"));
            let fails = LEVELS.map(|level| project.run(&["--fail-on", level]).code == Some(1));
            assert_eq!(fails, [0, 1, 2, 3, 4].map(|index| index < failing), "{severity} with {top_level:?}");
        }
    }
    let project = linted("extends: default", "");
    project.repo.write("a.txt", "warning: odd\n");
    let ran =
        project.run(&["--fail-on", "warning"]).logs("fail on findings of the severity `warning` or worse");
    assert_eq!(ran.step("lint")["verdict"], "failed");
    project.repo.write("a.py", fake_token(1));
    project.run(&["--fail-on", "critical"]).exits(1);
    assert_eq!(files_with_findings(&project.run(&["--fail-on", "none"]).exits(0), "scan"), "a.py");
    project.run(&["--fail-on", "high"]).exits(1).logs("use critical, error, warning, info or none");
}

#[test]
fn fail_on_excuses_neither_a_broken_step_nor_a_steps_own_rule() {
    let project = linted("", "fail_if: output.issues.length > 0");
    project.repo.write("a.txt", "warning: odd\n");
    project.run(&["--fail-on", "none"]).exits(1);
    Project::with_config("steps: {a: {type: command, exec: 'false'}}").run(&["--fail-on", "none"]).exits(1);
    // A failure that the configuration allows is no finding.
    let tolerated =
        Project::with_config("steps: {a: {type: command, exec: 'false', continue_on_failure: true}}");
    tolerated.run(&["--fail-on", "info"]).exits(0);
}

#[test]
fn no_ai_asks_no_model_and_opens_no_gate() {
    let project = changed_project(
        "extends: default
steps:
  own: {type: ai, prompt: Hello}
  hooked: {type: command, exec: 'true', on_success: {run: [late]}}
  late: {type: ai, prompt: Hello, on: []}
  approve: {type: command, if: totalIssues === 0, exec: echo approved >> $TRACE}",
    );
    let model = FakeModel::start();
    let ran = run_with_model(&project, &model, &["--no-ai"]).exits(0).traces(&[]);
    assert_eq!(ran.step("scan")["verdict"], "passed");
    assert_eq!(ran.step("own")["skipMessage"], "not reviewed: models are switched off for this run");
    assert!(model.requests().is_empty());
    assert!(run_with_model(&project, &model, &["--no-ai", "--dry-run"]).json()["estimate"].is_null());
}

#[test]
fn visor_review_says_when_it_ignores_the_repositorys_configuration() {
    let project = linted("", "");
    project.visor(&["review"]).run().exits(0).logs("ignores visor.yaml");
    for (project, args) in
        [(&project, &["review", "--config", "visor.yaml"][..]), (&Project::new(), &["review"])]
    {
        assert!(!project.visor(args).run().stderr.contains("ignores"));
    }
}
