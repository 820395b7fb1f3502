//! A benchmark of Visor's own cost in a review, with a fake model that answers at once.

use std::time::Duration;

use serde_json::json;
use visor_testkit::{FakeModel, Repo};

use crate::change::git_diff;
use crate::engine::passed_steps;
use crate::measure::{measure, visor};
use crate::report::{BenchmarkReport, PerformanceTarget, SizeResult};

pub fn one_step() -> BenchmarkReport {
    let rows = [300, 3_000].map(|files| {
        let (repo, model) = (Repo::new(), FakeModel::start());
        repo.write(
            "visor.yaml",
            "version: '1.0'\nsteps:\n  review: {type: ai, schema: code-review, prompt: Find defects.}",
        );
        repo.change_widely(files);
        model.always(json!({ "issues": [] }));
        let mut command = visor(repo.path(), &["--no-cache", "--output", "json"]);
        let measured = measure(5, command.envs(model.env()), |printed| {
            let coverage = passed_steps(printed)[0]["coverage"].take();
            let reviewed = coverage.as_array().unwrap().iter().filter(|file| file["status"] == "reviewed");
            assert_eq!(reviewed.count(), files);
        });
        SizeResult::new(files, "file", measured, git_diff(5, &repo, files))
    });
    BenchmarkReport {
        work: "Has a model on loopback review a change, in one step",
        floor: "`git diff`",
        targets: vec![
            PerformanceTarget::wall(&rows[1], Duration::from_secs(3)),
            PerformanceTarget::megabytes(&rows[1], 150.0),
        ],
        rows,
    }
}
