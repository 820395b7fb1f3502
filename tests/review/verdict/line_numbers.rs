//! Line numbers refer to the pull request's head, although the job checks out GitHub's trial merge.

use super::*;

const STEPS: &str = r#"
  lint:
    type: command
    findings: gcc
    fail_if: output.issues.length > 0
    exec: |
      grep -rn old_call src | sed -E 's|^([^:]+:[0-9]+):.*|\1:1: error: Old call [X1]|'
  script:
    type: command
    exec: |
      grep -rn 'old_call(new)' src | sed -E 's|^([^:]+):([0-9]+):.*|{"file": "\1", "line": \2, "message": "Old call"}|'
"#;

fn module(lines: &[&str]) -> String {
    let numbered =
        |range: std::ops::Range<u32>| range.map(|n| format!("value_{n} = {n}\n")).collect::<String>();
    format!("{}{}\n{}", numbered(0..20), lines.join("\n"), numbered(20..40))
}

#[test]
fn a_programs_finding_is_neither_lost_nor_moved_when_the_base_has_moved() {
    let original = module(&["old_call(debt)"]);
    let gained = |repo: &Repo| _ = repo.write(PAY, format!("import os\nold_call(theirs)\n{original}"));
    let lost = |repo: &Repo| _ = repo.write(PAY, original.replacen("value_0 = 0\n", "", 1));
    let renamed =
        |repo: &Repo| _ = repo.remove(PAY).write("src/billing.py", format!("import os\n{original}"));
    for on_main in [&gained as &dyn Fn(&Repo), &lost, &renamed] {
        let github = FakeGitHub::start();
        github.repo().write(PAY, &original);
        let site = Site::on(github, &STEPS[1..])
            .with_pull(MEMBER, |repo| _ = repo.write(PAY, module(&["old_call(debt)", "old_call(new)"])));
        on_main(site.github.repo());
        site.github.repo().commit("Move on");
        site.pushing().succeeds();

        for step in ["lint", "script"] {
            let run = site.check(&format!("Visor: {step}"));
            let places: Vec<_> = run.annotations.iter().map(|note| (note.path.as_str(), note.line)).collect();
            assert_eq!(places, [(PAY, 22)], "{step}");
        }
        assert_eq!(site.conclusion("lint"), "failure");
    }
}
