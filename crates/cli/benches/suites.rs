//! A benchmark of `visor test` on mocked cases.

use std::time::Duration;

use visor_testkit::Repo;

use crate::measure::{measure, program, visor};
use crate::report::{BenchmarkReport, PerformanceTarget, SizeResult};

const RUNS: usize = 5;

/// A test case for a review by the default configuration, which checks its steps, label and comments.
const CASE: &str = "
    - name: case NUMBER
      event: pr_opened
      fixture: gh.pr_open.minimal
      mocks:
        overview: {text: Change NUMBER, tags: {label: feature}}
        quality: {issues: [{file: src/search.ts, line: 2, severity: error, message: It finds nothing.}]}
      expect:
        calls:
          - {step: scan, exactly: 1}
          - {step: overview, exactly: 1}
          - {step: quality, exactly: 1}
          - {step: apply-overview-labels, exactly: 1}
          - {provider: github, op: labels.add, exactly: 1, args: {contains: [feature]}}
          - {provider: github, op: issues.createComment, exactly: 2}
        prompts: [{step: quality, matches: Change NUMBER}]
        outputs: [{step: quality, path: issues.length, equals: 1}]";

pub fn mocked_cases() -> BenchmarkReport {
    let rows = [100, 1000].map(|count| {
        let cases: String = (0..count).map(|number| CASE.replace("NUMBER", &number.to_string())).collect();
        let (repo, defaults) = (Repo::new(), "{tags: github, frontends: [github]}");
        repo.write(
            "it.tests.yaml",
            format!("extends: default\ntests:\n  defaults: {defaults}\n  cases:{cases}"),
        );
        let measured = measure(RUNS, &visor(repo.path(), &["test"]), |printed| {
            assert!(printed.ends_with(&format!("\n{count} passed, 0 failed\n")));
        });
        let floor = measure(RUNS, &program("cat", repo.path(), &["it.tests.yaml"]), |_| {});
        SizeResult::new(count, "case", measured, floor.wall)
    });
    BenchmarkReport {
        work: "Runs mocked cases of four steps of the default configuration, one at a time, with the GitHub recorder",
        floor: "`cat` of the suite",
        targets: vec![PerformanceTarget::wall(&rows[0], Duration::from_secs(2))],
        rows,
    }
}
