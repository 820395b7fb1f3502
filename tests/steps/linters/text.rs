//! Text formats and patterns, as the manual offers them.

use serde_json::{Value, json};

use super::{found, project};
use crate::support::Project;

const MANUAL: &str = include_str!("../../../docs/linters.md");

/// For each pattern of the manual, what its linter prints, and the line, severity and rule of each finding.
const SAMPLES: [(&str, &str, &[&str]); 9] = [
    (
        "black",
        "would reformat a.c\nerror: cannot format a.c: Cannot parse: 2:4: x y\n\nOh no!\n1 file would be reformatted.",
        &["0 warning lint", "2 error lint"],
    ),
    (
        "brakeman",
        "a.c\t2\tSQL Injection\tGeneral\tPossible injection near line 2\tHigh",
        &["2 error SQL Injection"],
    ),
    (
        "eslint-compact",
        "a.c: line 1, col 5, Warning - Unused (twice). (no-unused-vars)\n\n1 problem",
        &["1 warning no-unused-vars"],
    ),
    (
        "isort",
        "ERROR: a.c Imports are incorrectly sorted and/or formatted.\nSkipped 1 files",
        &["0 error lint"],
    ),
    ("protolint", "[a.c:2:3] Field name must be lower case", &["2 warning lint"]),
    (
        "puppet-lint",
        "a.c - WARNING: tab on line 1\na.c - ERROR: odd quotes on line 2 (check: quotes)",
        &["1 warning lint", "2 error quotes"],
    ),
    (
        "scalastyle",
        "error file=a.c message=Too long\nwarning file=a.c message=Odd name line=2 column=7\nFound 1 errors",
        &["0 error lint", "2 warning lint"],
    ),
    (
        "tslint",
        "ERROR: (semicolon) a.c[1, 9]: Missing\na.c[2, 1]: Odd",
        &["1 error semicolon", "2 warning lint"],
    ),
    (
        "typos",
        "error: `a` should be `b`\n  --> a.c:1:1\n  |\n1 | a\n  | ^\nerror: `c` should be `d`\n  ╭▸ a.c:2:1\n  │\n2 │ c",
        &["1 error lint", "2 error lint"],
    ),
];

#[test]
fn each_pattern_of_the_manual_reads_its_linter() {
    let section = MANUAL.split_once("\n## Patterns\n").unwrap().1;
    let example = section.split("```").nth(1).unwrap().trim_start_matches("yaml");
    let mut config: Value = serde_yaml::from_str(example).unwrap();
    let steps = config["steps"].as_object_mut().unwrap();
    assert_eq!(steps.keys().collect::<Vec<_>>(), SAMPLES.map(|(name, ..)| name));
    assert_eq!(MANUAL.matches("| [A pattern](#patterns) |").count(), SAMPLES.len());
    steps.iter_mut().for_each(|(name, step)| step["exec"] = format!("cat {name}.txt; exit 1").into());

    let project = Project::with_config(&serde_yaml::to_string(&config).unwrap());
    project.repo.write("a.c", "1\n2\n");
    for (name, printed, _) in SAMPLES {
        project.repo.write(format!("{name}.txt"), printed);
    }
    let ran = project.run(&[]).exits(0);
    for (name, _, expected) in SAMPLES {
        let describe = |it: &Value| {
            assert_eq!(it["file"], "a.c");
            let text = format!("{} {} {}", it["line"], it["severity"], it["ruleId"]);
            text.replace('"', "").replace(&format!("{name}/"), "")
        };
        let step = ran.step(name);
        assert_eq!(step["issues"].as_array().unwrap().iter().map(describe).collect::<Vec<_>>(), expected);
    }
}

#[test]
fn a_line_that_is_not_read_fails_the_step_whatever_the_exit_code() {
    for code in [0, 1] {
        let exec = format!("echo 'a.c(1,1): warning C1: read'; echo 'a.c:2:1: missed'; exit {code}");
        let project = project(&exec, "msvc");
        project.repo.write("a.c", "1\n2\n");
        let ran = project.run(&[]).exits(1);
        let error = "cannot read the output as `findings.format: msvc`: line 2: this line looks like a finding, \
                     but does not fit; use the format `gcc`, or check the linter's options: a.c:2:1: missed";
        assert_eq!(ran.step("lint")["error"], json!(error));
        assert!(found(&ran).contains(&"a.c:1 lint/C1".to_owned()));
    }
}

#[test]
fn a_linter_that_fails_in_unknown_words_is_quoted_from_its_first_line() {
    let ran = project("echo '> lint'; echo 'Odd one'; seq 100; exit 1", "stylish").run(&[]).exits(1);
    ran.prints("line 2: no line of the command's output fits, and this is the first: Odd one");
}

#[test]
fn a_mistake_in_a_pattern_points_at_the_yaml() {
    for (findings, message) in [
        ("{pattern: '(?<file>'}", "it is not a regular expression: unclosed group"),
        ("{pattern: '(?<file>.+)'}", "it needs a group named `message`"),
        ("{pattern: '(.+): (?<message>.+)'}", "it needs a group named `file`"),
        ("{pattern: '(?<file>.+):(?<lien>.+):(?<message>.+)'}", "the group name `lien` is unknown"),
        ("{format: gcc, pattern: '(?<file>.+):(?<message>.+)'}", "it has both `format` and `pattern`"),
        ("{filter: all}", "it needs `format` or `pattern`"),
    ] {
        let ran = project("true", findings).visor(&["validate"]).run();
        let said = ran.stdout + &ran.stderr;
        assert!(ran.code != Some(0) && said.contains(message) && said.contains("visor.yaml:"), "{said}");
    }
}
