//! What keeps an id, what changes it, and what a dismissal covers.

use visor_host::MemoryFiles;

use super::*;
use crate::{Dismissal, Severity, merge};

const CODE: &str = "def find(name):\n    db.run('select ' + name)\n";
const INJECTION: (&str, &str) = ("sql-injection", "The name is concatenated into SQL.");
const REWORDED: (&str, &str) = ("unsafe-query", "String concatenation lets a caller inject SQL.");
const UNCHECKED: (&str, &str) = ("lost-result", "Nothing is returned to the caller.");

fn at(line: u32, (rule, message): (&str, &str)) -> Finding {
    Finding::new("a.py", line, rule, Severity::Error, message)
}

fn run(step: &str, code: &str, mut findings: Vec<Finding>, prior: &PriorReview) -> Vec<Finding> {
    let code = MemoryFiles::from([("a.py", code)]);
    let origin = FindingOrigin {
        step,
        is_model: step != "lint",
        code: &code,
        change: None,
        redactor: &Redactor::default(),
        prior,
    };
    identify(&mut findings, &origin);
    findings.iter_mut().for_each(|finding| finding.check_name = Some(step.to_owned()));
    findings
}

fn ids(step: &str, code: &str, findings: Vec<Finding>) -> Vec<String> {
    run(step, code, findings, &PriorReview::default()).into_iter().map(|it| it.id.unwrap()).collect()
}

fn dismissing(step: &str, code: &str, finding: Finding) -> PriorReview {
    let finding = run(step, code, vec![finding], &PriorReview::default()).remove(0);
    PriorReview { dismissed: vec![Dismissal { finding, reason: None }], ..PriorReview::default() }
}

fn open(step: &str, code: &str, findings: Vec<Finding>, prior: &PriorReview) -> Vec<(u32, String)> {
    let (open, _) = prior.dismiss(run(step, code, findings, prior));
    open.into_iter().map(|finding| (finding.line, finding.message)).collect()
}

#[test]
fn an_id_survives_moved_lines_new_words_and_a_new_rule() {
    let before = ids("review", CODE, vec![at(2, INJECTION)]);
    let moved = "import db\r\nclass A:\r\n  def get(name):\r\n\t\tdb.run('select '+name)\r\n";
    assert_eq!(before, ids("review", moved, vec![at(4, REWORDED)]));
    assert_ne!(before, ids("review", &CODE.replace("select", "delete"), vec![at(2, INJECTION)]));
}

#[test]
fn a_second_problem_on_the_line_leaves_the_first_its_id() {
    let both = ids("lint", CODE, vec![at(2, UNCHECKED), at(2, INJECTION), at(2, INJECTION)]);
    assert_eq!(both[1], ids("lint", CODE, vec![at(2, INJECTION)])[0]);
    assert_eq!(both.iter().collect::<HashSet<_>>().len(), 3);
}

#[test]
fn identical_lines_have_their_own_ids_whichever_are_reported() {
    let code = [CODE, &CODE.replace("find", "count")].concat();
    let both = ids("review", &code, vec![at(2, INJECTION), at(4, INJECTION)]);
    assert_ne!(both[0], both[1]);
    assert_eq!(both[0], ids("review", CODE, vec![at(2, INJECTION)])[0]);
    assert_eq!(both[1], ids("review", &code, vec![at(4, INJECTION)])[0]);
}

#[test]
fn a_dismissal_holds_when_the_rule_is_taken_out_of_a_linters_message() {
    let prior = dismissing("lint", CODE, at(2, ("lint", "C: Style/Semicolon: Do not use semicolons.")));
    let findings = vec![at(2, ("Style/Semicolon", "Do not use semicolons.")), at(2, UNCHECKED)];
    assert_eq!(open("lint", CODE, findings, &prior), [(2, UNCHECKED.1.to_owned())]);
}

#[test]
fn a_dismissal_covers_the_reworded_problem_and_no_other_on_its_line() {
    let prior = dismissing("review", CODE, at(2, INJECTION));
    let other = [(2, UNCHECKED.1.to_owned())];
    assert_eq!(open("review", CODE, vec![at(2, UNCHECKED), at(2, REWORDED)], &prior), other);
    assert_eq!(open("review", CODE, vec![at(2, UNCHECKED)], &prior), other);
}

#[test]
fn a_dismissal_stays_with_its_line_when_a_copy_arrives_above() {
    let prior = dismissing("lint", CODE, at(2, INJECTION));
    let code = [&CODE.replace("find", "count"), CODE].concat();
    let copy = [(2, INJECTION.1.to_owned())];
    assert_eq!(open("lint", &code, vec![at(2, INJECTION), at(4, INJECTION)], &prior), copy);
    assert_eq!(open("lint", &code, vec![at(2, INJECTION)], &prior), copy);
}

#[test]
fn a_dismissal_without_code_covers_only_the_same_words() {
    let advisory = |name: &str| at(0, ("advisory", &format!("{name} has a known vulnerability")));
    let prior = dismissing("lint", CODE, advisory("lodash"));
    assert_eq!(open("lint", CODE, vec![advisory("lodash")], &prior), []);
    assert_eq!(open("lint", CODE, vec![advisory("minimist")], &prior).len(), 1);
}

#[test]
fn what_is_shown_as_one_is_dismissed_as_one() {
    let echo = ("injection", "SQL injection: name is concatenated.");
    let none = PriorReview::default();
    let mut all = run("security", CODE, vec![at(2, INJECTION)], &none);
    all.extend(run("quality", CODE, vec![at(2, UNCHECKED), at(2, echo), at(1, echo)], &none));
    assert_eq!(merge(&all).iter().map(|problem| problem.others.len()).collect::<Vec<_>>(), [1, 0, 0]);

    let prior = dismissing("security", CODE, at(2, INJECTION));
    let left = open("quality", CODE, vec![at(2, UNCHECKED), at(2, echo)], &prior);
    assert_eq!(left, [(2, UNCHECKED.1.to_owned())]);
}

#[test]
fn a_password_cannot_be_guessed_from_an_id_but_a_new_token_is_a_new_problem() {
    let known_as = |line: &str| {
        let finding = run("lint", line, vec![at(1, INJECTION)], &PriorReview::default()).remove(0);
        (finding.id, finding.anchor)
    };
    assert_eq!(known_as("password = 'hunter22'"), known_as("password = 'letmein'"));
    let token = |part: &str| format!("t = 'ghp_{}'", part.repeat(3));
    assert_ne!(known_as(&token("q8Zr3LmV0pXa")).0, known_as(&token("7Kd2Ws9TbY4n")).0);
}

#[test]
fn a_dismissal_covers_no_other_problem_on_the_same_quote_nor_its_line_in_other_surroundings() {
    let quoting = |words| Finding { evidence: Some("'select ' + name".into()), ..at(2, words) };
    let prior = dismissing("review", CODE, quoting(INJECTION));
    assert_eq!(open("review", CODE, vec![quoting(REWORDED)], &prior), []);
    assert_eq!(open("review", CODE, vec![quoting(UNCHECKED)], &prior).len(), 1);

    let exposed = "def search(request):\n    db.run('select ' + name)\n    respond()\n";
    assert_eq!(open("review", exposed, vec![quoting(INJECTION)], &prior).len(), 1);
}

#[test]
fn a_real_file_named_like_a_placeholder_is_located_even_after_storage() {
    let code = MemoryFiles::from([("system", CODE)]);
    let (redactor, prior) = (&Redactor::default(), &PriorReview::default());
    let origin = FindingOrigin { step: "review", is_model: true, code: &code, change: None, redactor, prior };
    let places = [("system", 2), ("system", 0), ("system", 40), ("webhook", 1)];
    let mut findings = places.map(|(file, line)| Finding::new(file, line, "r", Severity::Error, "m"));
    identify(&mut findings, &origin);
    let stored: Vec<Finding> = serde_json::from_value(serde_json::json!(findings)).unwrap();
    for findings in [&findings[..], &stored] {
        assert_eq!(
            findings.iter().map(Finding::path).collect::<Vec<_>>(),
            [Some("system"), None, None, None]
        );
    }
}
