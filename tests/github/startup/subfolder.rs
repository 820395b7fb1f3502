//! Workflows that give `actions/checkout` a `path`.

use std::fs;

use visor_testkit::Repo;

use crate::support::action::site::*;

#[test]
fn the_checkout_is_found_below_the_workspace_and_beside_another_repository() {
    let site = Site::new(&linter_after(r#"pwd -P > "$SHARED/dir""#, "lint", ""));
    let workspace = site.shared("workspace");
    let (checkout, tools) =
        (site.github.checkout(&site.github.pull_request(PULL, "opened").commit), Repo::new());
    tools.write("visor.yaml", format!("version: '1.0'\nsteps:\n{}", linter("shared", ""))).commit("Start");
    fs::create_dir_all(workspace.join("src")).unwrap();
    fs::rename(checkout.path(), workspace.join("src/app")).unwrap();
    fs::rename(tools.path(), workspace.join("ci")).unwrap();

    let job = || site.opening().env("GITHUB_WORKSPACE", workspace.to_str().unwrap());
    job().succeeds().ran(&["lint"]);
    assert!(site.read_shared("dir").ends_with("/src/app\n"));
    for (path, step) in
        [("src/app/.visor.yaml", "lint"), (".visor.yaml", "lint"), ("ci/visor.yaml", "shared")]
    {
        job().input("config-path", path).succeeds().ran(&[step]);
    }

    fs::remove_dir_all(workspace.join("src")).unwrap();
    job().succeeds().ran(&["lint"]);
    assert_eq!(site.model.requests().len(), 0);
}
