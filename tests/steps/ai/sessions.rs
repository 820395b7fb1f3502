//! Steps that continue another step's conversation with `reuse_ai_session`.

use super::*;

#[test]
fn a_later_step_sees_an_appended_turn_but_not_a_cloned_one() {
    for (mode, is_shared) in [("clone", false), ("append", true)] {
        let project = changed_project(&format!(
            "
steps:
  first: {{type: ai, schema: code-review, prompt: FirstQuestion, review: {{verify: false}}}}
  second: {{type: ai, prompt: SecondQuestion, depends_on: [first], reuse_ai_session: true, session_mode: {mode}}}
  third: {{type: ai, prompt: ThirdQuestion, depends_on: [second], reuse_ai_session: first}}
"
        ));
        let model = FakeModel::start();
        model.reply(finding("warning")).reply("SecondAnswer").reply("ThirdAnswer");
        assert_eq!(run_with_model(&project, &model, &[]).exits(0).step("third")["content"], "ThirdAnswer");

        let requests = model.requests();
        assert!(requests[1].shows("FirstQuestion") && requests[1].shows("charged twice"));
        assert_eq!(requests[2].text().matches("charge(twice)").count(), 1, "the change is sent once");
        assert_eq!((requests[2].shows("SecondAnswer"), requests[2].schema()), (is_shared, None), "{mode}");
    }
}

#[test]
fn a_step_in_a_loop_continues_its_own_conversation() {
    let project = Project::with_config(
        "
steps:
  draft:
    type: ai
    prompt: Improve it.
    reuse_ai_session: self
    on_success: {goto_js: \"return attempt < 3 ? 'draft' : null\"}
",
    );
    let model = FakeModel::start();
    model.reply("DraftOne").reply("DraftTwo");
    run_with_model(&project, &model, &[]).exits(0);
    let drafts_seen: Vec<_> =
        model.requests().iter().map(|request| request.text().matches("Draft").count()).collect();
    assert_eq!(drafts_seen, [0, 1, 2]);
}

#[test]
fn each_item_continues_its_own_conversation_and_a_source_without_one_starts_afresh() {
    let project = Project::with_config(
        r#"
steps:
  names: {type: command, exec: "echo '[\"Ann\", \"Bob\"]'", forEach: true}
  greet: {type: ai, prompt: "Greet {{ outputs.names }}", depends_on: [names], reuse_ai_session: true}
  again: {type: ai, prompt: Again, depends_on: [greet], reuse_ai_session: true}
"#,
    );
    let model = FakeModel::start();
    run_with_model(&project, &model, &[]).exits(0);
    let seen: Vec<_> =
        model.requests().iter().map(|it| (it.shows("Greet Ann"), it.shows("Greet Bob"))).collect();
    assert_eq!(seen, [(true, false), (false, true), (true, false), (false, true)]);
}
