//! Merging parents.

use super::*;

#[test]
fn scalars_and_lists_are_replaced_and_mappings_merged() {
    let config = Project::with_files(
        "extends: [base.yaml, sub/two.yaml]
env: {GONE: null, B: child}
steps:
  new: {type: noop}
  a: {tags: [child], env: {Y: c}, schema: {type: array}, template: {file: t.liquid}}
  b:",
        &[
            (
                "base.yaml",
                "env: {GONE: x, A: base, B: base}\nrouting: {max_loops: 1}\nchecks:\n  b: {type: noop}\n  \
                 a: {type: command, exec: base, tags: [p, q], env: {X: p}, schema: {required: [x]}, template: {content: base}}",
            ),
            ("sub/two.yaml", "extends: three.yaml\nrouting: {max_loops: 2}"),
            ("sub/three.yaml", "steps: {a: {exec: three}}"),
            ("t.liquid", "from file"),
        ],
    )
    .config();
    assert_eq!(names(&config), ["b", "a", "new"]);
    assert_eq!(format!("{:?}", config.env), r#"{"A": "base", "B": "child"}"#);
    assert_eq!((exec(&config, "a"), config.routing.max_loops), ("three", 2));
    let a = &config.steps["a"];
    assert_eq!((&a.tags[..], a.env.len(), &a.on), (&["child".to_owned()][..], 2, &None));
    let schema = SchemaDefinition::Json(Arc::new(serde_json::json!({"type": "array"})));
    assert_eq!(a.schema.as_ref().unwrap().definition, schema);
    assert_eq!(a.template.as_ref().unwrap().text.as_deref(), Ok("from file"));
}

#[test]
fn additions_to_a_prompt_accumulate_until_a_new_prompt() {
    let config = Project::with_files(
        "extends: [left.yaml, right.yaml]\nsteps: {a: {appendPrompt: last}, b: {prompt: own, appendPrompt: last}, c: {appendPrompt: alone}}",
        &[
            ("left.yaml", "extends: org.yaml\nsteps: {a: {prompt: p/a.liquid, appendPrompt: left}}"),
            ("right.yaml", "steps: {a: {appendPrompt: right}}"),
            ("org.yaml", "steps: {a: {prompt: first, appendPrompt: dropped}, b: {prompt: first, appendPrompt: dropped}}"),
            ("p/a.liquid", "\u{feff}file\r\n"),
        ],
    )
    .config();
    assert_eq!(
        ["a", "b", "c"].map(|name| prompt(&config, name)),
        ["file\n\nleft\n\nright\n\nlast", "own\n\nlast", "alone"]
    );
}

#[test]
fn built_in_steps_can_be_adjusted_and_switched_off() {
    let project = Project::with(
        "extends: default\nsteps:\n  security: {appendPrompt: Mind the images.}\n  performance: {on: []}\n  \
         style: {type: command, exec: lint}\n  mine: {type: noop}",
    );
    project.assert_validate_says(&[]);
    let config = project.config();
    assert!(
        prompt(&config, "security").ends_with("\n\nMind the images.")
            && prompt(&config, "security").len() > 100
    );
    assert_eq!(config.steps["performance"].on, Some(vec![]));
    assert!(config.steps["security"].built_in && !config.steps["mine"].built_in);
}

#[test]
fn a_misspelt_override_is_pointed_out() {
    Project::with("extends: default\nsteps:\n  perfomance: {on: []}").assert_run_says(&[
        "Warning visor.yaml:4:3: step `perfomance` overrides no inherited step, so it is a new `ai` step; did you mean `performance`?",
    ]);
}

#[test]
fn a_mistake_is_shown_in_the_file_that_holds_it() {
    Project::with_files(
        "extends: org/base.yaml\nsteps:\n  a: {depends_on: bild}",
        &[("org/base.yaml", "steps:\n  build: {type: noop}\n  a:\n    type: noop\n    depends_on: [build]\n    on: [pr_opend]")],
    )
    .assert_run_says(&[
        "Error org/base.yaml:6:10: `steps.a.on[0]` is invalid: unknown value `pr_opend`; did you mean `pr_opened`?",
        "Error visor.yaml:4:19: unknown step `bild` in `steps.a.depends_on[0]`; did you mean `build`?",
    ]);
}

#[test]
fn every_parent_that_cannot_be_used_is_named() {
    Project::with_files(
        "extends:\n  - ./absent.yaml\n  - ../up.yaml\n  - .env.yaml\n  - loop.yaml",
        &[("loop.yaml", "extends: ./visor.yaml"), (".env.yaml", "steps: {}")],
    )
    .assert_run_says(&[
        "Error loop.yaml:1:10: `extends` failed: the files form a cycle: visor.yaml → loop.yaml → visor.yaml",
        "Error visor.yaml:3:5: `extends` failed: `./absent.yaml` was not found",
        "Error visor.yaml:4:5: `extends` failed: `../up.yaml` lies outside the repository",
        "Error visor.yaml:5:5: `extends` failed: `.env.yaml` is refused",
    ]);
}

fn chain(depth: usize, width: usize) -> Project {
    let extends = |level: usize| format!("extends: [{}]", format!("{level}.yaml,").repeat(width));
    let mut files: Vec<_> = (1..depth).map(|level| (format!("{level}.yaml"), extends(level + 1))).collect();
    files.push((format!("{depth}.yaml"), "steps: {a: {type: noop}}".into()));
    let files: Vec<_> = files.iter().map(|(name, text)| (name.as_str(), text.as_str())).collect();
    Project::with_files(&extends(1), &files)
}

#[test]
fn chains_and_diamonds_load_up_to_the_limits() {
    chain(10, 1).assert_run_says(&[]);
    chain(3, 2).assert_run_says(&[]);
    chain(11, 1).assert_run_says(&[
        "Error 10.yaml:1:11: `extends` failed: the chain of files is past the limit of 10 deep",
    ]);
    assert!(chain(10, 10).says(Strictness::Run)[0].ends_with("past the limit of 1000 files"));
}
