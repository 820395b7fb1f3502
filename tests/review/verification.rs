//! A model's findings are checked against the code, and then verified by a second request.

use super::*;

fn reasons(step: &Value) -> Vec<&str> {
    step["dropped"].as_array().unwrap().iter().map(|dropped| dropped["reason"].as_str().unwrap()).collect()
}

#[test]
fn invented_files_and_quotes_are_dropped_and_a_wrong_line_is_corrected() {
    let issues = json!({ "issues": [
        issue("src/ghost.py", 1, "pass"),
        issue("src/pay.py", 40, "eval(request.body)"),
        issue("src/pay.py", 400, ""),
        issue("src/pay.py", 7, "charge(twice)"),
    ]});
    let model = reviewer(Vec::new());
    model.reply(issues.clone());
    let step = run_with_model(&changed_project(REVIEW), &model, &[]).exits(0).step("review");
    assert_eq!(places(&step["issues"]), ["src/pay.py:40"]);
    assert_ne!(step["issues"][0]["unverified"], true);
    assert_eq!(places(&step["dropped"]), ["src/ghost.py:1", "src/pay.py:40", "src/pay.py:400"]);
    assert_eq!(reasons(&step)[0], "The file does not exist.");
    assert!(!model.was_shown("ghost"), "what was dropped is not paid for again");

    let model = FakeModel::start();
    model.reply(issues);
    let step =
        run_with_model(&changed_project(&review_with("review: {anchor: false, verify: false}")), &model, &[])
            .step("review");
    assert_eq!((places(&step["issues"]).len(), model.requests().len()), (4, 1));
}

#[test]
fn only_a_disproof_with_a_reason_and_a_quote_drops_a_finding_and_the_verifier_starts_afresh() {
    let model = FakeModel::start();
    model.reply(ModelReply::call("read", json!({ "path": "src/refund.py" })));
    model
        .reply(json!({ "issues": (1..=4).map(|line| issue("src/pay.py", line, "pass")).collect::<Value>() }));
    model.reply(json!({ "verdicts": [
        { "claim": 1, "reason": "Line 2 handles it.", "evidence": "40 +charge(twice)", "disproved": true },
        { "claim": 2, "reason": "It holds.", "disproved": false },
        { "claim": 3, "reason": " ", "evidence": "charge(twice)", "disproved": true },
    ]}));
    let step = run_with_model(&changed_project(REVIEW), &model, &[]).exits(0).step("review");
    assert_eq!(reasons(&step), ["Disproved: Line 2 handles it."]);
    assert_eq!([0, 1, 2].map(|index| step["issues"][index]["unverified"] == true), [false, true, true]);
    let verification = &model.requests()[2];
    assert!(verification.shows("40 +charge(twice)") && !verification.shows("def refund"));
}

#[test]
fn findings_stay_unverified_when_verification_fails_or_answers_something_else() {
    let findings = json!({ "issues": [issue("src/pay.py", 40, "charge(twice)")] });
    for reply in [findings.clone().into(), ModelReply::Refusal, ModelReply::error(401, "No")] {
        let model = FakeModel::start();
        model.reply(findings.clone()).always(reply);
        let step = run_with_model(&changed_project(REVIEW), &model, &[]).exits(0).step("review");
        assert_eq!((&step["issues"][0]["unverified"], model.requests().len()), (&json!(true), 2));
    }
}

#[test]
fn findings_are_verified_in_batches() {
    let model = reviewer((1..=39).map(|line| issue("src/pay.py", line, "pass")).collect());
    let step = run_with_model(&changed_project(REVIEW), &model, &[]).exits(0).step("review");
    assert_eq!((places(&step["issues"]).len(), model.requests().len()), (39, 3));
    assert!(step["issues"].as_array().unwrap().iter().all(|issue| issue["unverified"] != true));
}

#[test]
fn a_line_that_is_no_line_is_corrected_without_asking_again() {
    for line in [json!(0), json!(-1), json!(null), json!("3")] {
        let mut finding = issue("src/area_0/module_7.py", 0, "new_7_0(order");
        finding["line"] = line;
        let model = reviewer(vec![finding]);
        let step = run_with_model(&wide(REVIEW, 10), &model, &[]).exits(0).step("review");
        assert_eq!(places(&step["issues"]), ["src/area_0/module_7.py:12"]);
        assert_eq!(model.requests().iter().filter(|it| !is_verification(it)).count(), 1);
    }
}
