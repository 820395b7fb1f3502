//! Tools and script functions in a job.

use crate::support::action::site::*;

#[test]
fn a_script_labels_the_pull_request_and_goes_on_if_labels_are_switched_off() {
    let site = Site::new(
        "  tag: { type: script, content: 'github({op: `labels.add`, values: [`big`]})', fail_if: '!output.success' }",
    );
    site.opening().input("add-labels", "false").succeeds();
    assert_eq!((site.github.labels(PULL).len(), &*site.conclusion("tag")), (0, "failure"));
    site.opening().succeeds();
    assert_eq!(site.github.labels(PULL), ["big"]);
    assert_eq!(site.conclusion("tag"), "success");
}

#[test]
fn a_job_with_secrets_starts_no_server_and_no_shell_for_a_fork() {
    let site = Site::forked(
        "  call: { type: mcp, command: no-such-server, method: x }
  shell: { type: script, enable_bash: true, content: 'bash(`true`)' }
  fix: { type: ai, prompt: Fix., ai: { allowEdit: true } }
  ask:
    { type: ai, schema: code-review, prompt: Look., ai: { allowBash: true, mcpServers: { it: { command: no-such-server } } } }",
    );
    site.job(site.github.pull_request_target(PULL, "opened")).succeeds();
    let conclusions = ["call", "shell", "fix", "ask"].map(|step| site.conclusion(step));
    assert_eq!(conclusions, ["neutral", "neutral", "neutral", "success"]);
    assert_eq!(site.model.requests()[0].tools(), ["search", "read", "list"]);
}
