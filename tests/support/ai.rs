//! A small change to review, and ways to run Visor on it with the fake model.

use visor_testkit::FakeModel;

use super::{Project, RunOutput};

/// A configuration with one reviewer, the step `review`.
pub const REVIEW: &str = "
steps:
  review: {type: ai, schema: code-review, prompt: Find defects.}
";

/// Creates a project whose branch changes line 40 of `src/pay.py`. If `config` is empty, the project has no
/// configuration file.
pub fn changed_project(config: &str) -> Project {
    let project = if config.is_empty() { Project::new() } else { Project::with_config(config) };
    let source = |line: &str| format!("{}{line}\n", "pass\n".repeat(39));
    project.repo.write("src/pay.py", source("charge(once)")).write("src/refund.py", "def refund():\n");
    project.repo.commit("Add payments");
    project.repo.branch("feature").write("src/pay.py", source("charge(twice)")).commit("Charge again");
    project
}

/// Runs the binary with `--output json`, `args` and the variables `env`.
pub fn run_with_env(project: &Project, env: &[(String, String)], args: &[&str]) -> RunOutput {
    let visor = project.visor(&[&["--output", "json"], args].concat());
    env.iter().fold(visor, |visor, (name, value)| visor.env(name, value)).run()
}

/// Runs the binary with `--output json` and `args`, and sends its model requests to `model`.
pub fn run_with_model(project: &Project, model: &FakeModel, args: &[&str]) -> RunOutput {
    run_with_env(project, &model.env(), args)
}
