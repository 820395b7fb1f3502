//! Finding the configuration, and the prompts, templates and schemas that it names.

use std::{fs, path::Path};

use super::*;

const NOOP: &str = "version: '1.0'\nsteps: {a: {type: noop}}";

fn write(root: &Path, path: &str, text: &str) {
    fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
    fs::write(root.join(path), text).unwrap();
}

fn origin(project: &Project, source: Source) -> String {
    project
        .load(source, Strictness::Run)
        .map_or_else(|error| error.to_string(), |loaded| loaded.origin.to_string())
}

#[test]
fn discovery_tries_the_root_then_the_working_directory_and_skips_folders() {
    let repo = tempfile::tempdir().unwrap();
    let root = repo.path();
    write(root, "visor.yaml/inside", "");
    write(root, "a/visor.yaml", NOOP);
    write(root, "a/b/.visor.yml", NOOP);
    let mut project = Project(Loader::on_disk(root, &root.join("a/b"), Environment::default()));
    assert_eq!(origin(&project, Source::Discover), "a/b/.visor.yml");
    write(root, ".visor.yaml", NOOP);
    assert_eq!(origin(&project, Source::Discover), ".visor.yaml");
    project.0.env = Environment::default().with([("VISOR_STRICT_CONFIG_NAME", "true")]);
    assert!(origin(&project, Source::Discover).contains("rename `.visor.yaml` to `visor.yaml`"));
}

#[test]
fn a_broken_file_is_never_replaced_by_the_default() {
    Project::new(&[("visor.yaml", "# nothing yet\n"), (".visor.yaml", NOOP)]).assert_run_says(&[
        "Error visor.yaml: expected a mapping with `steps`, found nothing",
        "Warning visor.yaml: `.visor.yaml` is not read",
    ]);
    Project::new(&[("visor.yaml", &"#".repeat(limits::FILE_BYTES + 1))])
        .assert_run_says(&["Error cannot load the configuration: `visor.yaml` is past the limit of 5 MB"]);
}

#[test]
fn only_the_named_file_may_lie_outside_the_repository() {
    let top = tempfile::tempdir().unwrap();
    let root = top.path().join("repo");
    write(top.path(), "common/team.yaml", "extends: base.yaml");
    write(top.path(), "common/base.yaml", NOOP);
    write(&root, "sub/own.yaml", "extends: link.yaml");
    std::os::unix::fs::symlink(top.path().join("common/base.yaml"), root.join("sub/link.yaml")).unwrap();
    let project = Project(Loader::on_disk(&root, &root.join("sub"), Environment::default()));
    let named = |path: &str| origin(&project, Source::Path(path.into()));
    assert!(named("../../common/team.yaml").ends_with("/common/team.yaml"));
    assert!(named("own.yaml").contains("`link.yaml` lies outside the repository"));
    assert_eq!(named("absent.yaml"), "error: configuration file not found: absent.yaml");
}

#[test]
fn a_prompt_is_a_file_only_if_it_looks_like_one() {
    let mut project = Project::with_files(
        "steps:
  here: {prompt: checks/a.liquid}
  beside: {prompt: ./b.j2}
  word: {prompt: Summarise.}
  sentence: {prompt: Review checks/a.liquid}",
        &[
            ("sub/checks/a.liquid", "from the working directory"),
            ("checks/a.liquid", "no"),
            ("b.j2", "from beside"),
        ],
    );
    project.0.dir = "sub".into();
    let config = project.config();
    assert_eq!(
        ["here", "beside", "word", "sentence"].map(|name| prompt(&config, name)),
        ["from the working directory", "from beside", "Summarise.", "Review checks/a.liquid"]
    );
    assert_eq!(ai(&config, "beside").prompt.syntax, Syntax::Jinja);
}

#[test]
fn a_missing_file_fails_validation_but_only_its_own_step_in_a_run() {
    let project = Project::with("steps:\n  a: {prompt: p/absent.liquid}");
    let message = "the prompt file cannot be used: `p/absent.liquid` was not found";
    project.assert_validate_says(&[&format!("Error visor.yaml:3:15: {message}")]);
    project.assert_run_says(&[&format!("Warning visor.yaml:3:15: {message}")]);
    assert_eq!(ai(&project.config(), "a").prompt.text.as_ref().unwrap_err().to_string(), message);
}

#[test]
fn schemas_resolve_in_every_form() {
    let config = Project::with_files(
        r#"steps:
  built-in: {type: noop, schema: overview}
  plain: {type: noop, schema: plain}
  label: {type: noop, schema: text}
  inline: {type: noop, schema: {type: array}}
  string: {type: noop, schema: '{"type": "array"}'}
  liquid: {type: noop, schema: '{"enum": {{ inputs.x | json }} }'}
  file: {type: noop, schema: ./s.json}
  named: {type: noop, schema: audit}"#,
        &[
            ("s.json", "\u{feff}{}"),
            ("output/audit/schema.json", "{}"),
            ("output/audit/template.liquid", "t"),
        ],
    )
    .config();
    let schemas = config.steps.values().flat_map(|step| &step.schema);
    assert_eq!(
        schemas
            .map(|it| (
                it.name.as_str(),
                matches!(it.definition, SchemaDefinition::Json(_)),
                it.validate,
                it.template.is_some()
            ))
            .collect::<Vec<_>>(),
        [
            ("overview", true, true, true),
            ("plain", true, false, false),
            ("text", false, false, false),
            ("custom", true, true, false),
            ("custom", true, true, false),
            ("custom", false, true, false),
            ("./s.json", true, true, false),
            ("audit", true, true, true),
        ]
    );
}
