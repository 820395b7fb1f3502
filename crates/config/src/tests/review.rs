//! The settings of reviews and their cost, and the fingerprint.

use super::*;

#[test]
fn a_steps_review_keys_win_over_the_top_levels_which_reach_workflows_too() {
    let config = Project::with_files(
        "imports: w.yaml
review: {ignore: 'vendor/**', verify: false, cache: false}
steps:
  plain: {prompt: p}
  own: {prompt: p, review: {verify: true, split: no, cache: }}",
        &[("w.yaml", "id: w\nreview: {merge: false}\nsteps: {inner: {prompt: p}}")],
    )
    .config();
    let top = ReviewConfig {
        ignore: vec!["vendor/**".into()],
        verify: false,
        cache: false,
        ..ReviewConfig::default()
    };
    assert_eq!(ai(&config, "plain").review, top);
    assert_eq!(ai(&config, "own").review, ReviewConfig { verify: true, split: false, ..top.clone() });
    assert_eq!(ai(&config.workflows["w"], "inner").review, ReviewConfig { merge: false, ..top });
}

#[test]
fn rules_add_up_through_extends_workflows_and_steps() {
    let texts = |review: &ReviewConfig| Vec::from_iter(review.rules.iter().map(|rule| rule.text.clone()));
    let others = [
        ("base.yaml", "review: {rules: [{paths: a, text: base}]}"),
        ("w.yaml", "id: w\nreview: {rules: {paths: a, text: child}}\nsteps: {inner: {prompt: p}}"),
    ];
    let with = |rules: &str| {
        let steps =
            "steps: {plain: {prompt: p}, own: {prompt: p, review: {rules: [{paths: b, text: step}]}}}";
        let yaml = format!("extends: base.yaml\nimports: w.yaml\nreview: {{rules: {rules}}}\n{steps}");
        Project::with_files(&yaml, &others).config()
    };
    let config = with("[{paths: [a, '!b'], text: top}]");
    assert_eq!(config.review.rules[1], PathRule { paths: vec!["a".into(), "!b".into()], text: "top".into() });
    assert_eq!(texts(&ai(&config, "plain").review), ["base", "top"]);
    assert_eq!(texts(&ai(&config, "own").review), ["base", "top", "step"]);
    assert_eq!(texts(&ai(&config.workflows["w"], "inner").review), ["base", "top", "child"]);
    for nothing in ["null", "[]"] {
        assert_eq!(texts(&ai(&with(nothing), "own").review), ["step"]);
    }
}

#[test]
fn a_mistake_in_a_rule_is_shown_in_the_file_that_wrote_it() {
    Project::with_files(
        "extends: base.yaml
review:
  rules:
    - {paths: [a, '[b'], text: t}
    - {paths: a}
steps:
  a: {prompt: p, review: {rules: [{paths: [], text: t}]}}",
        &[("base.yaml", "review:\n  rules:\n    - {paths: a, text: t}\n    - {paths: a, text: ' '}")],
    )
    .assert_run_says(&[
        "Error base.yaml:4:24: the `text` of a rule is empty",
        "Error visor.yaml:5:19: error parsing glob '[b'",
        "Error visor.yaml:6:7: `review.rules[3]` is invalid: `text` is missing",
        "Error visor.yaml:8:36: the `paths` of a rule is empty",
    ]);
}

#[test]
fn budgets_prices_and_linter_formats_are_read() {
    let config = Project::with(
        "budget: {tokens: 2_000_000, usd: '2.5'}
prices: {small: {input: 0.1, output: 4}}
steps:
  a: {prompt: p, ai: {max_input_tokens: 9000, price: {input: 1, cached_input: 0.25, output: 2}}}
  b: {type: command, exec: x, findings: sarif}
  c: {type: command, exec: x, findings: {format: gcc, filter: diff_context}}",
    )
    .config();
    assert_eq!(config.budget, Budget { tokens: Some(2_000_000), usd: Some(2.5) });
    assert_eq!(
        config.prices["small"],
        Price { input: 0.1, cache_write: None, cached_input: None, output: 4.0 }
    );
    let options = &ai(&config, "a").ai;
    assert_eq!(options.max_input_tokens, Some(Templated::Value(9000)));
    assert_eq!(options.price.unwrap().cached_input, Some(0.25));
    let findings = |name: &str| match &config.steps[name].kind {
        StepKind::Command(step) => step.findings.clone().map(|findings| (findings.format, findings.filter)),
        _ => None,
    };
    assert_eq!(findings("b"), Some((LinterFormat::Sarif, LinterFilter::Added)));
    assert_eq!(findings("c"), Some((LinterFormat::Gcc, LinterFilter::DiffContext)));
}

#[test]
fn a_mistake_in_what_bounds_or_selects_a_review_stops_the_run() {
    Project::with(
        "budget: {usd: $5}
prices: {m: {input: 1}}
review: {ignore: ['[a']}
steps:
  a: {prompt: p, ai: {price: {input: 1, output: -1}}}
  b: {type: command, exec: x, findings: sarrif}",
    )
    .assert_run_says(&[
        "Error visor.yaml:2:15: `budget.usd` is invalid: expected a number, found `$5`",
        "Error visor.yaml:3:10: `prices.m` is invalid: `output` is missing",
        "Error visor.yaml:4:19: error parsing glob '[a'",
        "Error visor.yaml:6:49: `steps.a.ai.price.output` is invalid: expected 0 or more",
        "Error visor.yaml:7:41: `steps.b.findings` is invalid: unknown value `sarrif`; did you mean `sarif`?",
    ]);
}

#[test]
fn the_fingerprint_follows_every_file_but_not_comments_or_layout() {
    let files = [
        ("visor.yaml", "extends: base.yaml\nimports: w.yaml"),
        ("base.yaml", "steps: {a: {prompt: p.liquid, schema: s.json, template: {file: t.liquid}}}"),
        ("w.yaml", "id: w\nsteps: {b: {type: noop}}"),
        ("p.liquid", "Review."),
        ("s.json", "{}"),
        ("t.liquid", "Done."),
    ];
    let with = |path: &str, text: &str| {
        Project::new(&files.map(|file| if file.0 == path { (path, text) } else { file })).config().fingerprint
    };
    let original = Project::new(&files).config().fingerprint;
    assert_eq!(original.len(), 64);
    assert_eq!(with("visor.yaml", "# Ours\r\nextends:   'base.yaml'\r\nimports: w.yaml\r\n"), original);
    for (path, text) in [
        ("visor.yaml", "extends: base.yaml\nimports: w.yaml\nai_model: m"),
        ("w.yaml", "id: w\nsteps: {c: {type: noop}}"),
        ("p.liquid", "Review well."),
        ("s.json", r#"{"type": "object"}"#),
        ("t.liquid", "Finished."),
    ] {
        assert_ne!(with(path, text), original, "{path}");
    }
}
