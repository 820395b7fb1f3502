use quick_junit::{NonSuccessKind, SerializeError, TestCase, TestCaseStatus, TestSuite};
use serde_json::{Value, json};
use visor_findings::markdown;

use super::{CaseResult, Problem, SuiteResult, TestReport};

impl TestReport {
    /// Returns `{failures, results}`. The results are cases if one file was named, and otherwise suites.
    pub fn json(&self) -> Value {
        let suite_json = |suite: &SuiteResult| {
            let results: Value = suite.cases.iter().map(case_json).collect();
            let json = json!({"file": suite.file, "failures": suite.failures(), "results": results});
            with_errors(json, suite.errors())
        };
        match &self.suites[..] {
            [only] if !self.searched => suite_json(only),
            suites => json!({
                "failures": suites.iter().filter(|suite| suite.failures() > 0).count(),
                "results": suites.iter().map(suite_json).collect::<Value>(),
            }),
        }
    }

    pub fn junit(&self) -> Result<String, SerializeError> {
        let mut report = quick_junit::Report::new("visor");
        report.add_test_suites(self.suites.iter().map(SuiteResult::junit));
        report.to_string()
    }

    pub fn markdown(&self) -> String {
        let mut lines = vec![format!("# Visor tests\n\n{}.", self.totals())];
        for suite in self.suites.iter().filter(|suite| suite.failures() + suite.cases.len() > 0) {
            lines.push(format!("\n## {}\n", markdown::code(&suite.file)));
            lines.extend(suite.errors().iter().map(|error| format!("- ❌ {}", markdown::inline(error))));
            for case in &suite.cases {
                if let Some(reason) = &case.skipped {
                    let text = format!("{} (skipped: {reason})", case.name);
                    lines.push(format!("- ⏭️ {}", markdown::inline(&text)));
                    continue;
                }
                lines.extend(suite.list_item("", &case.name, case.passed(), &case.problems));
                for stage in &case.stages {
                    lines.extend(suite.list_item(
                        "  ",
                        &stage.name,
                        stage.problems.is_empty(),
                        &stage.problems,
                    ));
                }
            }
        }
        lines.join("\n") + "\n"
    }
}

fn case_json(case: &CaseResult) -> Value {
    let messages = |problems: &[Problem]| problems.iter().map(Problem::to_string).collect();
    let mut json = with_errors(json!({"name": case.name, "passed": case.passed()}), messages(&case.problems));
    if case.skipped.is_some() {
        json["skipped"] = true.into();
    }
    if !case.stages.is_empty() {
        let stages = case.stages.iter();
        json["stages"] =
            stages.map(|it| with_errors(json!({"name": it.name}), messages(&it.problems))).collect();
    }
    json
}

fn with_errors(mut json: Value, errors: Vec<String>) -> Value {
    if !errors.is_empty() {
        json["errors"] = errors.into();
    }
    json
}

impl SuiteResult {
    fn junit(&self) -> TestSuite {
        let mut suite = TestSuite::new(self.file.as_str());
        suite.set_time(self.duration);
        if let errors @ [_, ..] = &self.errors()[..] {
            let mut status = TestCaseStatus::non_success(NonSuccessKind::Error);
            status.set_message("the suite could not be loaded").set_description(errors.join("\n"));
            suite.add_test_case(TestCase::new(self.file.as_str(), status));
        }
        for case in &self.cases {
            let mut test = TestCase::new(case.name.as_str(), self.status_of(case));
            test.set_classname(self.file.as_str()).set_time(case.duration);
            suite.add_test_case(test);
        }
        suite
    }

    fn status_of(&self, case: &CaseResult) -> TestCaseStatus {
        if let Some(reason) = &case.skipped {
            let mut status = TestCaseStatus::skipped();
            status.set_message(reason.as_str());
            return status;
        }
        let mut problems = case.problems.iter().chain(case.stages.iter().flat_map(|stage| &stage.problems));
        let Some(first) = problems.next() else { return TestCaseStatus::success() };
        let mut lines = self.problem_lines(&case.problems);
        for stage in case.stages.iter().filter(|stage| !stage.problems.is_empty()) {
            lines.push(stage.name.clone());
            lines.extend(self.problem_lines(&stage.problems));
        }
        let mut status = TestCaseStatus::non_success(NonSuccessKind::Failure);
        status.set_message(first.to_string().lines().next().unwrap_or_default());
        status.set_description(lines.join("\n"));
        status
    }

    fn list_item(&self, indent: &str, name: &str, passed: bool, problems: &[Problem]) -> Vec<String> {
        let mut lines =
            vec![format!("{indent}- {} {}", if passed { "✅" } else { "❌" }, markdown::inline(name))];
        if !problems.is_empty() {
            let block = markdown::fenced(&self.problem_lines(problems).join("\n"), "text");
            lines.extend(block.lines().map(|line| format!("{indent}  {line}")));
        }
        lines
    }
}
