//! Signing in, recognising Visor's own comments, and finding the address of GitHub's API.

use std::collections::HashSet;

use visor_testkit::{FakeGitHub, Operation};

use crate::support::Project;
use crate::support::action::app::{APP_KEY, as_app};
use crate::support::action::job::Job;
use crate::support::action::site::*;

fn linted() -> Site {
    let site = Site::new(&linter_after(r#"env > "$SHARED/env""#, "lint", ""));
    site.report("lint", &[warning(4, "Unused name")]);
    site
}

fn count(site: &Site, operation: Operation) -> usize {
    site.github.requests().iter().filter(|request| request.operation == operation).count()
}

#[test]
fn an_app_finds_its_installation_speaks_as_itself_and_keeps_its_key() {
    let site = linted();
    let job = as_app(site.opening()).input("debug", "true").succeeds();
    let comment = site.shows("lint", "Unused name");
    assert_eq!([comment.author, site.check("Visor: lint").author], [FakeGitHub::APP_BOT; 2]);
    assert_eq!(count(&site, Operation::CreateToken), 1);
    let (token, key) = (site.github.requests().pop().unwrap().token, APP_KEY.lines().nth(1).unwrap());
    assert_has(&site.read_shared("env"), &[&format!("GITHUB_TOKEN={token}"), &format!("GH_TOKEN={token}")]);
    assert_lacks(&site.read_shared("env"), &[key]);
    assert_lacks(&job.log(), &[key, &token]);
}

#[test]
fn an_installation_id_saves_the_lookup_and_the_key_may_be_a_file() {
    let site = linted();
    std::fs::write(site.shared("app.pem"), APP_KEY.replace('\n', "\r\n")).unwrap();
    let job = as_app(site.opening()).input("private-key", site.shared("app.pem").to_str().unwrap());
    job.input("installation-id", FakeGitHub::INSTALLATION_ID).succeeds();
    assert_eq!(site.comment_with("Unused name").author, FakeGitHub::APP_BOT);
    assert_eq!(count(&site, Operation::GetInstallation), 0);
}

#[test]
fn a_token_that_is_about_to_expire_is_renewed_before_it_is_refused() {
    let site = linted();
    site.github.set_rules(|rules| rules.token_lifetime = 30);
    as_app(site.opening()).succeeds();
    site.shows("lint", "Unused name");
    let requests = site.github.requests();
    let writes = requests.iter().filter(|request| request.is_write && request.token.starts_with("ghs_"));
    assert!(writes.map(|request| &request.token).collect::<HashSet<_>>().len() > 1);
    assert!(requests.iter().all(|request| request.status != 401));
}

#[test]
fn a_revoked_token_is_replaced() {
    let site = linted();
    site.github.set_rules(|rules| rules.token_uses = 3);
    as_app(site.opening()).succeeds();
    site.shows("lint", "Unused name");
    assert!(count(&site, Operation::CreateToken) > 1);
}

#[test]
fn credentials_that_do_not_work_fail_the_job_without_falling_back() {
    let site = linted();
    as_app(site.opening()).input("app-id", "1").fails("401").ran(&[]);
    as_app(site.opening()).input("installation-id", "78").fails("404").ran(&[]);
    as_app(site.opening()).input("private-key", "not a key").fails("key").ran(&[]);
    site.opening().input("github-token", "ghs_revoked").fails("Bad credentials").ran(&[]);
    site.opening().input("github-token", "").fails("github-token").ran(&[]);
    assert_eq!(site.replies(PULL), []);
}

#[test]
fn every_kind_of_token_finds_its_comment_again_with_nothing_else_to_learn_its_name_from() {
    let cases = [
        (FakeGitHub::JOB_TOKEN, FakeGitHub::ACTIONS_BOT, false),
        (FakeGitHub::APP_TOKEN, FakeGitHub::APP_BOT, true),
        (FakeGitHub::APP_TOKEN, FakeGitHub::APP_BOT, false),
        (FakeGitHub::PERSONAL_TOKEN, OWNER, false),
    ];
    for (token, login, graphql) in cases {
        let site = linted();
        site.github.set_rules(|rules| rules.graphql = graphql);
        let run = |job: Job| {
            job.input("github-token", token)
                .input("create-check", "false")
                .input("add-reactions", "false")
                .succeeds();
            site.github.comments(PULL)
        };
        let first = run(site.opening());
        let second = run(site.report("lint", &[warning(6, "Shadowed name")]).pushing());
        assert_eq!((second.len(), second[0].id, second[0].author.as_str()), (1, first[0].id, login));
        assert_has(&second[0].body, &["Shadowed name"]);
    }
}

#[test]
fn a_personal_token_comments_and_says_why_there_are_no_check_runs() {
    let site = linted();
    site.opening().input("github-token", FakeGitHub::PERSONAL_TOKEN).succeeds();
    assert_has(&site.github.comments(PULL)[0].body, &["Unused name", "personal tokens"]);
}

#[test]
fn enterprise_server_keeps_its_path_prefix_across_pages_and_sign_in() {
    let site = Site::on(FakeGitHub::start_enterprise(), &linter("lint", "")).with_pull(MEMBER, add_discounts);
    (0..120).for_each(|n| _ = site.github.comment(PULL, MEMBER, &format!("Remark {n}")));
    as_app(site.report("lint", &[warning(4, "Unused name")]).opening()).succeeds();
    as_app(site.pushing()).env("GITHUB_API_URL", "").succeeds();
    assert_has(
        &site.shows("lint", "Unused name").body,
        &[&format!("{}/acme/widgets/blob/", site.github.url())],
    );
}

#[test]
fn a_proxy_carries_the_requests_unless_no_proxy_names_the_host() {
    let (site, origin) = (linted(), FakeGitHub::start());
    // The fake serves a proxy's requests as its own, so the origin must see none.
    site.opening().env("GITHUB_API_URL", &origin.url()).env("HTTP_PROXY", &site.github.url()).succeeds();
    site.shows("lint", "Unused name");
    site.opening().env("HTTP_PROXY", &origin.url()).env("NO_PROXY", "127.0.0.1").succeeds();
    assert_eq!(origin.requests().len(), 0);
}

#[test]
fn a_local_run_gives_its_steps_an_apps_token_and_only_warns_if_there_is_none() {
    let github = FakeGitHub::start();
    let steps = "steps:\n  show: { type: command, exec: 'echo \"token=$GH_TOKEN\" | tee \"$TRACE\"' }";
    let project = Project::with_config(steps);
    let run = |app_id| {
        let visor = project.visor(&["--github-app-id", app_id]).env("GITHUB_APP_PRIVATE_KEY", &*APP_KEY);
        github.env().into_iter().fold(visor, |visor, (name, value)| visor.env(name, value)).run().exits(0)
    };
    let signed_in = run(FakeGitHub::APP_ID);
    assert_has(&signed_in.trace[0], &["token=ghs_minted"]);
    assert_lacks(&format!("{}{}", signed_in.stdout, signed_in.stderr), &["ghs_minted"]);
    assert_eq!(run("1").logs("signing in failed").logs("401").trace.last().unwrap(), "token=");
}

#[test]
fn graphql_names_the_app_behind_a_token_so_that_its_comment_is_edited_at_once() {
    let site = linted();
    let run = |job: Job| {
        let job = job.input("create-check", "false").input("add-reactions", "false");
        job.input("github-token", FakeGitHub::APP_TOKEN).succeeds();
    };
    run(site.opening());
    run(site.pushing());
    assert_eq!([Operation::Graphql, Operation::CreateComment].map(|it| count(&site, it)), [1, 1]);
}
