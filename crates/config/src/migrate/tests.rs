//! Tests of `migrate`: each gives a file's text, and checks the new text or the reason why it is unchanged.

use std::sync::Arc;

use visor_host::{Environment, MemoryFiles};

use super::{Migration, migrate};
use crate::{Loader, parse_yaml};

/// Migrates the first of `files`.
fn migrated(files: &[(&str, &str)]) -> Migration {
    let loader =
        Loader::new(Arc::new(files.iter().copied().collect::<MemoryFiles>()), Environment::default());
    migrate(&loader, Some(files[0].0)).unwrap_or_else(|error| panic!("{error}\n{}", files[0].1)).unwrap()
}

#[track_caller]
fn assert_becomes(before: &str, after: &str) {
    let migration = migrated(&[("visor.yaml", before)]);
    assert_eq!((migration.after.as_str(), &migration.left[..]), (after, &[][..]));
}

#[track_caller]
fn assert_left(files: &[(&str, &str)], line: usize, reason: &str) {
    let migration = migrated(files);
    assert_eq!(migration.after, migration.before);
    let [left] = &migration.left[..] else { panic!("{:#?}", migration.left) };
    assert!(left.line == Some(line) && left.message.contains(reason), "{left}");
}

#[test]
fn a_condition_keeps_its_message_its_quotes_and_its_comments() {
    assert_becomes(
        "steps:\n  a:\n    type: noop\n    failure_conditions: # one\n      # two\n      bad:\n        condition: >- # three\n          x # y\n        message: 'It''s # bad' # four\n        severity: error\n        # five\n\n    # six\n    tags: [b]\n",
        "steps:\n  a:\n    type: noop\n    # one\n    # two\n    # three\n    # four\n    # five\n    fail_if: |\n      // It's # bad\n      x # y\n\n    # six\n    tags: [b]\n",
    );
    assert_becomes(
        "failure_conditions:\n  bad: 'x > 1'  # why\nsteps: {a: {type: noop}}",
        "fail_if: 'x > 1'  # why\nsteps: {a: {type: noop}}",
    );
    assert_becomes(
        "failure_conditions:\n  bad:\n    condition: x\n    message:\n# next\nsteps: {a: {type: !!str logger, message: m}}",
        "fail_if: x\n# next\nsteps: {a: {type: !!str log, message: m}}",
    );
    assert_becomes(
        r#"{"steps":{"a":{"failure_conditions":{"b":{"condition":"x","message":"é"}},"type":"noop"}}}"#,
        r#"{"steps":{"a":{"fail_if": "// é\nx","type":"noop"}}}"#,
    );
}

#[test]
fn a_condition_that_fail_if_cannot_express_is_left() {
    for (block, reason) in [
        ("{a: {condition: x, severity: warning}}", "the severity `warning`"),
        ("{a: {condition: x, halt_execution: true}}", "halts the run"),
        (r#"{a: {condition: x, message: "one\ntwo"}}"#, "not one line"),
        ("{a: {condition: x, owner: me}}", "no place for `owner`"),
        ("{a: {message: x}}", "is invalid"),
        ("{a: x, b: y}", "on its own"),
        ("{}", "no entry"),
        ("&shared {a: x}", "an anchor or an alias"),
        ("{a: x}\n    fail_if: y", "`fail_if` is set too"),
        ("{a: x}\n  next: {type: noop, depends_on: s}", "`next` runs although"),
        ("{a: x}\n  last: {type: noop, if: totalIssues > 0}", "`last` runs although"),
        ("{a: x}\nfailure_conditions: {a: {condition: y, severity: info}}", "tested by other conditions"),
    ] {
        let text = format!("steps:\n  s:\n    type: noop\n    failure_conditions: {block}\n");
        let migration = migrated(&[("visor.yaml", &text)]);
        let left = &migration.left[0];
        assert!(migration.after == text && left.line == Some(4) && left.message.contains(reason), "{left}");
    }
}

#[test]
fn a_top_level_condition_is_left_where_steps_treat_it_differently() {
    for (rest, reason) in [
        ("steps: {a: {type: noop, on_fail: {retry: {max: 1}}}}", "the `on_fail` of `a`"),
        ("steps: {a: {type: noop, continue_on_failure: true}}", "the `continue_on_failure` of `a`"),
        ("extends: default", "would be tested by other conditions"),
    ] {
        assert_left(&[("visor.yaml", &format!("failure_conditions: {{bad: x}}\n{rest}"))], 1, reason);
    }
}

#[test]
fn both_spellings_together_are_left() {
    let both = "steps: {a: {type: noop}}\nchecks: {b: {type: noop}}\n";
    assert_left(&[("visor.yaml", both)], 2, "`steps` is set too");
    let both = "steps:\n  a: {prompt: p, schema: plain,\n    output_schema: {type: object}}\n";
    assert_left(&[("visor.yaml", both)], 3, "`schema` is set too");
}

#[test]
fn what_an_anchor_holds_is_rewritten_once_unless_it_is_also_data() {
    let text = "x: &base {type: logger, message: m}\nsteps:\n  a: *base\n  b: {<<: *base, message: n}\n";
    assert_becomes(text, &text.replace("logger", "log"));
    let also_data = format!("{text}  c: {{type: memory, operation: set, key: k, value: *base}}\n");
    assert_left(&[("visor.yaml", &also_data)], 1, "would change the step `c`");
}

#[test]
fn only_the_args_of_an_mcp_server_are_renamed() {
    let text = "steps:\n  a: {type: mcp, command: c, method: m, args: [x], methodArgs: {args: 1}}\n  \
                b: {type: workflow, workflow: w, args: {checks: 1}}\n  c: {type: mcp, url: 'http://localhost', args: []}\n";
    assert_becomes(text, &text.replace("args: [x]", "command_args: [x]"));
}

#[test]
fn a_rename_that_would_change_a_merge_is_left_in_parent_and_child() {
    let parent = ("base.yaml", "steps:\n  a: {type: mcp, command: c, method: m, args: [x]}\n");
    let child = ("visor.yaml", "extends: base.yaml\nsteps:\n  a: {args: [y]}\n");
    assert_left(&[parent, child], 2, "would change the step `a`");

    let migration = migrated(&[child, parent]);
    assert_eq!((migration.rewritten, &migration.others[..]), (1, &["base.yaml".to_owned()][..]));
    assert_eq!(migrated(&[parent, ("visor.yaml", &migration.after)]).rewritten, 1);

    let child = ("visor.yaml", "extends: default\nsteps:\n  security:\n    output_schema: {type: object}\n");
    assert_left(&[child], 4, "would change the step `security`");
}

#[test]
fn workflows_are_rewritten_in_lists_in_tools_and_in_overrides() {
    let flows =
        "- id: one\n  checks: {a: {type: logger, message: m}}\n- id: two\n  checks: {b: {type: noop}}\n";
    let top = "imports: [flows.yaml]\ntools:\n  t: {steps: {a: {type: logger, message: m}}}\nsteps:\n  \
               w: {type: workflow, workflow: one, workflow_overrides: {a: {type: webhook, url: u}}}\n";
    let migration = migrated(&[("flows.yaml", flows), ("visor.yaml", top)]);
    assert_eq!(migration.after, flows.replace("checks", "steps").replace("logger", "log"));
    let migration = migrated(&[("visor.yaml", top), ("flows.yaml", flows)]);
    let expected = top.replace("logger", "log").replace("webhook", "http").replace("workflow_over", "over");
    assert_eq!((migration.after, migration.others), (expected, vec!["flows.yaml".to_owned()]));
}

/// A YAML value for generated tests. A word written `old|new` has two spellings.
enum Tree {
    Word(&'static str),
    Map(Vec<(&'static str, Tree)>),
}

fn map<const N: usize>(words: [(&'static str, &'static str); N]) -> Tree {
    Tree::Map(words.into_iter().map(|(key, word)| (key, Tree::Word(word))).collect())
}

fn with(tree: Tree, key: &'static str, value: Tree) -> Tree {
    let Tree::Map(entries) = tree else { panic!("not a mapping") };
    Tree::Map(entries.into_iter().chain([(key, value)]).collect())
}

/// Returns a configuration with every old spelling, and with data that only looks like old spellings.
fn every_rename() -> Tree {
    let ai = map([("custom_prompt|system_prompt", "é😀 checks"), ("maxIterations|max_iterations", "3")]);
    let steps = vec![
        ("log", map([("type", "logger|log"), ("message", "logger")])),
        ("checks", map([("type", "webhook|http"), ("url", "webhook")])),
        ("ask", with(map([("prompt", "include")]), "ai", ai)),
        ("é😀", map([("prompt", "p"), ("ai_custom_prompt|ai_system_prompt", "custom_prompt")])),
        ("shaped", with(map([("type", "noop")]), "output_schema|schema", map([("type", "object")]))),
        ("tool", map([("type", "mcp"), ("command", "c"), ("method", "m"), ("args|command_args", "args")])),
        (
            "flow",
            with(
                map([("type", "workflow"), ("workflow", "w")]),
                "workflow_inputs|args",
                map([("type", "logger")]),
            ),
        ),
    ];
    let top = with(map([("include|extends", "base.yaml")]), "env", map([("checks", "webhook")]));
    with(top, "checks|steps", Tree::Map(steps))
}

/// Writes a tree as YAML in a random layout. The same seed gives the same layout.
struct Writer {
    random: fastrand::Rng,
    is_new: bool,
    text: String,
    comments: usize,
}

impl Writer {
    fn write(tree: &Tree, seed: u64, is_new: bool) -> String {
        let mut writer =
            Self { random: fastrand::Rng::with_seed(seed), is_new, text: String::new(), comments: 0 };
        writer.pick(&["", "", "\u{feff}"]);
        writer.pick(&["", "", "---", "# checks: é😀"]);
        writer.value(tree, 0, false);
        writer.pick(&["", "\n", "\n\n# include: end"]);
        if writer.random.bool() { writer.text.replace('\n', "\r\n") } else { writer.text }
    }

    fn pick(&mut self, choices: &[&str]) {
        self.text += choices[self.random.usize(..choices.len())];
    }

    fn word(&mut self, word: &str) {
        let (old, new) = word.split_once('|').unwrap_or((word, word));
        let quote = ["", "", "'", "\""][self.random.usize(..4)];
        self.text += &format!("{quote}{}{quote}", if self.is_new { new } else { old });
    }

    fn new_line(&mut self, indent: usize) {
        self.comments += 1;
        let comment = format!("# <{}> type: logger 'é😀", self.comments);
        let own_line = format!("\n{}{comment}", " ".repeat(self.random.usize(..indent + 3)));
        // A tab may not open a line.
        let tab = if self.text.contains('\n') { "\t" } else { "" };
        self.pick(&["", "", "", "  ", "\n", &format!(" {comment}"), &format!(" {tab}{comment}"), &own_line]);
        self.text += &format!("\n{}", " ".repeat(indent));
    }

    fn value(&mut self, tree: &Tree, indent: usize, in_flow: bool) {
        let entries = match tree {
            Tree::Word(word) => return self.word(word),
            Tree::Map(entries) => entries,
        };
        let is_flow = in_flow || indent > 0 && self.random.u8(..4) == 0;
        let mut entries: Vec<_> = entries.iter().collect();
        self.random.shuffle(&mut entries);
        let deeper = indent + self.random.usize(1..5);
        for (index, (key, value)) in entries.into_iter().enumerate() {
            if is_flow {
                self.pick(if index == 0 { &["{", "{ "] } else { &[",", ", "] });
            }
            if !is_flow || self.random.u8(..4) == 0 {
                self.new_line(indent);
            }
            self.word(key);
            self.pick(&[": ", ": ", " : ", ":   "]);
            if !self.text.contains("failure_conditions") {
                let anchor = format!("&a{} ", self.random.u64(..));
                self.pick(&["", "", "", &anchor]);
            }
            self.value(value, deeper, is_flow);
        }
        if is_flow {
            self.pick(&["}", " }", ", }"]);
        }
    }
}

#[test]
fn in_any_layout_only_the_old_words_change() {
    let tree = every_rename();
    for seed in 0..200 {
        let (old, new) = (Writer::write(&tree, seed, false), Writer::write(&tree, seed, true));
        let migration = migrated(&[("visor.yaml", &old), ("base.yaml", "version: '1.0'")]);
        assert_eq!((&migration.after, migration.rewritten), (&new, 10), "seed {seed}: {:#?}", migration.left);
        assert_eq!(migrated(&[("visor.yaml", &new), ("base.yaml", "")]).rewritten, 0, "seed {seed}");
    }
}

#[test]
fn in_any_layout_a_condition_becomes_a_fail_if_and_no_comment_is_lost() {
    for seed in 0..300 {
        let (entry, expected) = match seed % 3 {
            0 => (Tree::Word("x > 1"), "x > 1"),
            1 => (map([("condition", "x > 1"), ("halt_execution", "false")]), "x > 1"),
            _ => (map([("condition", "x > 1"), ("message", "é😀"), ("severity", "error")]), "// é😀\nx > 1"),
        };
        let step =
            with(map([("type", "noop"), ("group", "g")]), "failure_conditions", with(map([]), "bad", entry));
        let old = Writer::write(&with(map([]), "steps", with(map([]), "a", step)), seed, false);
        let Migration { after, left, .. } = migrated(&[("visor.yaml", &old)]);
        assert_eq!(left, [], "seed {seed}:\n{old}");

        let step = &parse_yaml(&after).unwrap()["steps"]["a"];
        assert_eq!(step["fail_if"].as_str().unwrap().trim_end(), expected, "seed {seed}:\n{after}");
        let comments = |text: &str| -> Vec<String> {
            text.lines().filter_map(|line| Some(line[line.find('#')?..].trim_end().into())).collect()
        };
        assert_eq!(comments(&after), comments(&old), "seed {seed}:\n{old}\n{after}");
        let bare_breaks = after.matches('\n').count() - after.matches("\r\n").count();
        assert_eq!(bare_breaks == 0, old.contains('\r'), "seed {seed}");
    }
}
