//! Every changed line is reviewed, or the result says that it was not.

use std::collections::HashSet;

use visor_testkit::LINES_CHANGED_PER_FILE;

use super::*;

const SMALL: &str = "ai: {max_input_tokens: 8000}";
const SMALL_BYTES: usize = 8000 * 3;

/// How many of the lines that `change_widely` adds and removes are in `requests`.
fn lines_shown(requests: &[ModelRequest]) -> usize {
    let texts: Vec<_> = requests.iter().map(ModelRequest::text).collect();
    let lines = texts.iter().flat_map(|text| text.lines());
    lines
        .filter(|line| line.contains("+    total = new_") || line.contains("-    total = old_"))
        .collect::<HashSet<_>>()
        .len()
}

#[test]
fn every_line_of_3000_files_reaches_the_model_and_no_request_is_over_the_limit() {
    let model = reviewer(Vec::new());
    let step = run_with_model(&wide(&format!("max_ai_concurrency: 2{REVIEW}"), 3000), &model, &[])
        .exits(0)
        .step("review");
    let requests = model.requests();
    let largest = requests.iter().map(size).max().unwrap();
    println!("3,000 files: {} requests, the largest of {largest} bytes", requests.len());
    assert_eq!(lines_shown(&requests), 3000 * 2 * LINES_CHANGED_PER_FILE);
    assert_eq!(covered(&step, "reviewed").len(), 3000);
    assert!(largest <= 100_000 * 3 && model.most_in_flight() <= 2);
}

#[test]
fn parts_are_asked_about_side_by_side() {
    let model = FakeModel::start();
    model
        .reply(json!({ "issues": [] }))
        .always(ModelReply::After(4, Box::new(json!({ "issues": [] }).into())));
    run_with_model(&wide(&format!("max_ai_concurrency: 3{}", review_with(SMALL)), 60), &model, &[]).exits(0);
    assert_eq!(model.most_in_flight(), 3);
}

#[test]
fn one_huge_file_long_guidance_and_tool_results_stay_within_the_limit() {
    let project = Project::with_config(&review_with(SMALL));
    project.repo.write("AGENTS.md", "Keep \"money\" in cents.\n".repeat(5000)).commit("Guide");
    let lines: String = (0..4000).map(|number| format!("call(\"{number}\")\n")).collect();
    project.repo.branch("feature").write("big.py", lines).write("blob.py", "語".repeat(30_000));
    let model = FakeModel::start();
    model.respond(|request| match request.body["tool_choice"] == "none" {
        true => json!({ "issues": [] }).into(),
        false => ModelReply::Calls(vec![("read".into(), json!({ "path": "big.py" })); 3]),
    });
    run_with_model(&project, &model, &[]).exits(0);

    let requests = model.requests();
    assert!(requests.iter().all(|request| size(request) <= SMALL_BYTES && request.shows("in cents")));
    let firsts: String =
        requests.iter().map(ModelRequest::text).filter(|text| !text.contains("no room")).collect();
    assert_eq!((firsts.matches(" +call(").count(), firsts.matches('語').count()), (4000, 30_000));
}

#[test]
fn a_part_that_the_provider_finds_too_long_is_split_again() {
    let (project, model) = (wide(REVIEW, 60), FakeModel::start());
    model.respond(|request| match size(request) > 20_000 {
        true => ModelReply::error(400, "maximum context length exceeded"),
        false => answer(request, &[]),
    });
    let step = run_with_model(&project, &model, &[]).exits(0).step("review");
    let accepted: Vec<_> = model.requests().into_iter().filter(|request| size(request) <= 20_000).collect();
    assert_eq!((lines_shown(&accepted), covered(&step, "reviewed").len()), (360, 60));
}

#[test]
fn a_provider_that_takes_nothing_is_not_asked_about_every_file() {
    let project = wide(&review_with(SMALL), 300);
    for reply in [ModelReply::error(400, "maximum context length exceeded"), ModelReply::error(401, "No")] {
        let model = FakeModel::start();
        model.always(reply);
        assert_eq!(
            covered(&run_with_model(&project, &model, &[]).exits(1).step("review"), "failed").len(),
            300
        );
        assert!(model.requests().len() < 30, "{}", model.requests().len());
    }
}

#[test]
fn a_failed_part_fails_the_step_and_the_findings_of_the_others_stay() {
    let model = FakeModel::start();
    model.respond(|request| match request.shows("new_59_0(") {
        true => ModelReply::Refusal,
        false => answer(request, &[issue("src/area_0/module_0.py", 12, "new_0_0(order")]),
    });
    let step = run_with_model(&wide(&review_with(SMALL), 60), &model, &[]).exits(1).step("review");
    assert_eq!(places(&step["issues"]), ["src/area_0/module_0.py:12"]);
    assert!(covered(&step, "failed").contains(&"src/area_1/module_59.py".to_owned()));
    assert!(
        covered(&step, "reviewed").len() > 40 && step["error"].as_str().unwrap().contains("incomplete"),
        "{step}"
    );
}

#[test]
fn a_limit_that_leaves_no_room_is_named_and_splitting_can_be_switched_off() {
    let model = reviewer(Vec::new());
    run_with_model(&changed_project(&review_with("ai: {max_input_tokens: 900}")), &model, &[])
        .exits(1)
        .prints("leaves no room");
    run_with_model(&wide(&review_with("review: {split: false}"), 300), &model, &[]).exits(0);
    assert_eq!((model.requests().len(), lines_shown(&model.requests())), (1, 1800));
}

#[test]
fn the_overview_of_a_large_change_is_built_from_its_parts() {
    let project = wide(&review_with(SMALL).replace("code-review", "overview"), 60);
    let model = FakeModel::start();
    model.respond(|request| {
        let summaries = request.text().matches("One part.").count();
        json!({ "text": if summaries == 0 { "One part.".to_owned() } else { format!("{summaries} parts.") } })
            .into()
    });
    let step = run_with_model(&project, &model, &[]).exits(0).step("review");
    assert_eq!(step["content"], format!("{} parts.", model.requests().len() - 1));
    assert_eq!(lines_shown(&model.requests()), 360);
}

#[test]
fn skipped_files_are_listed_with_their_reasons_and_a_change_cannot_mark_old_code_as_generated() {
    let project = Project::with_config(&format!("review: {{ignore: [vendor/, '*.snap']}}{REVIEW}"));
    let body = |last: &str| format!("{}{last}\n", "pass\n".repeat(30));
    let header = "# Code generated by protoc. DO NOT EDIT.\n";
    let repo = &project.repo;
    repo.write("api/.gitattributes", "*.gen.ts linguist-generated\nown.gen.ts -linguist-generated\n");
    repo.write("old_pb.py", header.to_owned() + &body("a")).write("auth.py", body("a")).commit("Start");
    repo.branch("feature").write("old_pb.py", header.to_owned() + &body("hidden"));
    repo.write("auth.py", header.to_owned() + &body("backdoor"))
        .write(".gitattributes", "* linguist-generated\n");
    repo.write("new_pb.py", format!("{header}hidden")).write("logo.png", b"\0").write("api/own.gen.ts", "x");
    for path in ["api/v1/a.gen.ts", "web/yarn.lock", "vendor/a/b.c", "ui/a.snap"] {
        repo.write(path, "hidden\n");
    }
    let model = reviewer(Vec::new());
    let step = run_with_model(&project, &model, &[]).exits(0).step("review");
    let listed = ["reviewed", "generated", "marked_generated", "lock_file", "ignored", "binary"]
        .map(|word| covered(&step, word).join(" "));
    let expected = [
        ".gitattributes api/own.gen.ts auth.py",
        "api/v1/a.gen.ts old_pb.py",
        "new_pb.py",
        "web/yarn.lock",
        "ui/a.snap vendor/a/b.c",
        "logo.png",
    ];
    assert_eq!(listed, expected);
    assert!(model.was_shown("+backdoor") && !model.was_shown("+hidden"));
}

#[test]
fn a_change_with_nothing_to_read_costs_nothing() {
    let (project, model) = (Project::with_config(REVIEW), FakeModel::start());
    project.repo.write("Cargo.lock", "version = 4\n");
    assert_eq!(
        covered(&run_with_model(&project, &model, &[]).exits(0).step("review"), "lock_file"),
        ["Cargo.lock"]
    );
    assert!(model.requests().is_empty());
}

#[test]
fn a_mention_of_a_generated_mark_and_an_exception_to_ignore_are_reviewed() {
    let project = Project::with_config(&review_with("review: {ignore: [vendor/, '!vendor/ours.py']}"));
    for (path, text) in [
        ("detect.py", "# Detects files marked @generated and skips them"),
        ("detect.go", "// Skips what says: Code generated, DO NOT EDIT"),
        ("made.go", "// Code generated by protoc. DO NOT EDIT."),
        ("made.rs", "// This file is automatically @generated by a tool."),
        ("made.cs", "// <auto-generated />"),
        ("vendor/ours.py", "a = 1"),
        ("vendor/theirs.py", "a = 1"),
    ] {
        project.repo.write(path, format!("{text}\n"));
    }
    let step = run_with_model(&project, &reviewer(Vec::new()), &[]).exits(0).step("review");
    assert_eq!(covered(&step, "marked_generated"), ["made.cs", "made.go", "made.rs"]);
    assert_eq!(covered(&step, "ignored"), ["vendor/theirs.py"]);
}
