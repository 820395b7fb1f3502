//! A benchmark of loading and validating a configuration.

use std::time::Duration;

use serde_json::Value;
use visor_config::DEFAULT_CONFIG;
use visor_testkit::Repo;

use crate::measure::{measure, program, visor};
use crate::report::{BenchmarkReport, PerformanceTarget, SizeResult};

const RUNS: usize = 51;

pub fn validate_default() -> BenchmarkReport {
    let rows = [1, 10].map(|copies| {
        let (repo, (text, steps)) = (Repo::new(), default_config(copies));
        repo.write("visor.yaml", text);
        let measured = measure(RUNS, &visor(repo.path(), &["validate"]), |printed| {
            assert!(printed.starts_with("Valid") && printed.contains(&format!(" {steps} steps")));
        });
        let floor = measure(RUNS, &program("cat", repo.path(), &["visor.yaml"]), |_| {});
        SizeResult::new(steps, "step", measured, floor.wall)
    });
    BenchmarkReport {
        work: "Validates the default configuration, and one with ten copies of its steps",
        floor: "`cat` of the file",
        targets: vec![PerformanceTarget::wall(&rows[0], Duration::from_millis(30))],
        rows,
    }
}

/// Returns the default configuration with each step in it `copies` times, and its number of steps.
fn default_config(copies: usize) -> (String, usize) {
    let mut config: Value = serde_yaml::from_str(DEFAULT_CONFIG).unwrap();
    let steps = config["steps"].as_object_mut().unwrap();
    for (name, step) in steps.clone() {
        steps.extend((1..copies).map(|copy| (format!("{name}-{copy}"), step.clone())));
    }
    let count = steps.len();
    (if copies == 1 { DEFAULT_CONFIG.to_owned() } else { serde_yaml::to_string(&config).unwrap() }, count)
}
