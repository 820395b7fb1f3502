//! Benchmarks of reading a change from git and scanning it.

use std::time::Duration;

use visor_testkit::Repo;

use crate::engine::passed_steps;
use crate::measure::{measure, program, shell, visor};
use crate::report::{BenchmarkReport, PerformanceTarget, SizeResult};

/// Returns the wall time of `git diff` on a branch that changes `files` files.
pub fn git_diff(times: usize, repo: &Repo, files: usize) -> Duration {
    let check = |printed: &str| assert_eq!(printed.matches("diff --git").count(), files);
    measure(times, &program("git", repo.path(), &["diff", "main"]), check).wall
}

pub fn scan() -> BenchmarkReport {
    let rows = [(3_000, 9), (30_000, 3)].map(|(files, times)| {
        let repo = Repo::new();
        // The rule matches one line of the last file, which shows that the scan got there.
        let rule = format!("{{id: last, pattern: 'new_{}_0\\(', message: The last file}}", files - 1);
        repo.write("visor.yaml", format!("version: '1.0'\nsteps:\n  scan: {{type: scan, rules: [{rule}]}}"));
        repo.change_widely(files);
        let measured = measure(times, &visor(repo.path(), &["--output", "json"]), |printed| {
            assert_eq!(passed_steps(printed)[0]["issues"].as_array().unwrap().len(), 1);
        });
        SizeResult::new(files, "file", measured, git_diff(times, &repo, files))
    });
    BenchmarkReport {
        work: "Reads a branch's change and scans it",
        floor: "`git diff`",
        targets: vec![PerformanceTarget::ratio(&rows[0], 3.0)],
        rows,
    }
}

pub fn many_findings() -> BenchmarkReport {
    let rows = [5_000, 50_000].map(|count| {
        let repo = Repo::new();
        let rule = "{id: todo, pattern: TODO, message: Left to do}";
        repo.write("visor.yaml", format!("version: '1.0'\nsteps:\n  scan: {{type: scan, rules: [{rule}]}}"));
        repo.commit("Start");
        // A `visor-disable` marker covers five lines, so one per ten lines suppresses half the findings.
        let marker = |line: usize| if line % 10 == 5 { "visor-disable" } else { "" };
        let text: String = (0..count).map(|line| format!("x{line} = 0  # TODO {}\n", marker(line))).collect();
        repo.branch("feature").write("notes.py", text).commit("Add notes");
        let measured = measure(5, &visor(repo.path(), &[]), |printed| {
            assert_eq!(printed.matches("scan/todo").count(), count / 2);
        });
        SizeResult::new(count, "finding", measured, shell(5, repo.path(), "git diff main | grep TODO"))
    });
    BenchmarkReport {
        work: "Scans one file with a finding on every line, suppresses half, and prints the rest",
        floor: "`git diff` through `grep`",
        targets: Vec::new(),
        rows,
    }
}
