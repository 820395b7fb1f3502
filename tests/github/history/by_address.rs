//! `visor review <pull request>` reviews as the Action does: with the same steps and the same dismissals.

use std::fs;

use super::*;
use crate::support::Project;

const TAGGED_REVIEWER: &str = "
  gate: {type: noop}
  deep: {type: ai, schema: code-review, tags: [slow], prompt: Find defects.}";

/// Reviews the site's pull request as someone who may only read it, and returns the findings' ids.
fn ids_found_by_address(site: &Site) -> Vec<String> {
    let home = Project::new();
    fs::write(home.scratch(".gitconfig"), site.github.git_config()).unwrap();
    let address = format!("{}#{PULL}", FakeGitHub::REPOSITORY);
    let mut visor = home.visor(&["review", &address, "--agent", "builtin", "--json"]);
    for (name, value) in site.github.env() {
        visor = visor.env(name, value);
    }
    for (name, value) in site.model.env() {
        visor = visor.env(&name, value);
    }
    let summary = visor.env("GH_TOKEN", FakeGitHub::OUTSIDER_TOKEN).run().json();
    let findings = summary["findings"].as_array().unwrap_or_else(|| panic!("{summary:#}"));
    findings.iter().map(|finding| finding["id"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_review_by_address_finds_what_the_action_finds_and_honours_its_dismissals() {
    let site = with_modules(TAGGED_REVIEWER, &[("alpha", true), ("bravo", true)]);
    let before_the_action = ids_found_by_address(&site);
    site.opening().succeeds();
    let [alpha, bravo] = ["input of alpha", "input of bravo"].map(|message| finding_id(&site, message));
    assert_eq!(before_the_action, [alpha.clone(), bravo.clone()]);

    site.says(MEMBER, &format!("/visor dismiss {alpha} by design"));
    let writes = site.writes();
    assert_eq!(ids_found_by_address(&site), [bravo]);
    assert_eq!(site.writes(), writes);
}

#[test]
fn a_review_by_address_keeps_the_open_findings_of_a_step_that_it_does_not_run() {
    let config = "\n  once: {type: ai, schema: code-review, on: [pr_opened], prompt: Find defects.}";
    let site = with_modules(config, &[("alpha", true), ("bravo", true)]);
    assert!(ids_found_by_address(&site).is_empty());
    site.opening().succeeds();
    let [alpha, bravo] = ["input of alpha", "input of bravo"].map(|message| finding_id(&site, message));
    site.says(MEMBER, &format!("/visor dismiss {alpha} by design"));
    assert_eq!(ids_found_by_address(&site), [bravo]);
}
