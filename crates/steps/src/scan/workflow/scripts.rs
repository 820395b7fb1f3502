//! Finds the scripts in a workflow: each step's `run`, and the `script` of `actions/github-script`.
//!
//! It follows indentation rather than parsing YAML, because a diff may show only part of the file.

use std::collections::{BTreeMap, HashMap};

use regex::regex;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ScriptLanguage {
    Shell,
    JavaScript,
}

pub(super) struct WorkflowScript {
    pub first_line: u32,
    pub text: String,
    pub language: ScriptLanguage,
    /// False if the diff does not show the key or the action that the lines belong to, so that they may not be a
    /// script.
    pub certain: bool,
    /// For an input named `script`, the first line of its step, if the diff shows the step's `with`.
    step: Option<u32>,
}

/// A key whose value holds the current line.
struct OpenKey<'a> {
    column: usize,
    name: &'a str,
    /// The first known line of the mapping that has this key.
    mapping: u32,
}

pub(super) fn scripts(lines: &BTreeMap<u32, &str>) -> Vec<WorkflowScript> {
    let key_pattern = regex!(r#"^( *(?:- +)*)["']?([A-Za-z0-9_-]+)["']? *:(?:[ \t]+|$)"#);
    let mut scripts: Vec<WorkflowScript> = Vec::new();
    // Whether each step that has `uses` names `actions/github-script`, by the step's first line.
    let mut runs_javascript: HashMap<u32, bool> = HashMap::new();
    let mut keys: Vec<OpenKey> = Vec::new();
    // Within a multi-line value: the column of its key, and whether the value is a script.
    let mut scalar: Option<(usize, bool)> = None;
    let mut previous = 0;
    for (&number, &line) in lines {
        if std::mem::replace(&mut previous, number) + 1 != number {
            keys.clear();
            scalar = None;
        }
        let content = line.trim_start();
        let indent = line.len() - content.len();
        if let Some((column, is_script)) = scalar
            && (content.is_empty() || indent > column)
        {
            if is_script && let Some(script) = scripts.last_mut() {
                script.text.extend(["\n", line]);
            }
            continue;
        }
        scalar = None;
        let mut push = |text: &str, language, certain, step| {
            scripts.push(WorkflowScript { first_line: number, text: text.into(), language, certain, step });
        };
        if content.starts_with('-') {
            // A new item of a list starts a new mapping.
            keys.retain(|key| key.column <= indent);
        }
        if let Some(key) = key_pattern.captures(line) {
            let (column, name) = (key[1].len(), key.get(2).map_or("", |name| name.as_str()));
            let value = &line[key[0].len()..];
            let mapping =
                keys.iter().find(|key| key.column == column).map_or(number, |sibling| sibling.mapping);
            keys.retain(|key| key.column < column);
            let parent = keys.last();
            let is_under = |wanted: &str| parent.is_none_or(|parent| parent.name == wanted);
            let is_script = (name == "run" && is_under("steps")) || (name == "script" && is_under("with"));
            match name {
                "run" if is_script => push(without_comment(value), ScriptLanguage::Shell, true, None),
                "script" if is_script => {
                    push(
                        without_comment(value),
                        ScriptLanguage::JavaScript,
                        false,
                        parent.map(|with| with.mapping),
                    );
                }
                "with" => {
                    if let Some(script) = inline_value(value, "script") {
                        push(script, ScriptLanguage::JavaScript, false, Some(mapping));
                    }
                }
                "uses" => {
                    runs_javascript.insert(mapping, is_github_script(without_comment(value)));
                }
                _ => {}
            }
            if is_script || value.starts_with(['|', '>']) {
                scalar = Some((column, is_script));
            }
            keys.push(OpenKey { column, name, mapping });
        } else if content.strip_prefix('-').is_some_and(|item| item.trim_start().starts_with('{')) {
            if let Some(script) = inline_value(content, "script").filter(|_| is_github_script(content)) {
                push(script, ScriptLanguage::JavaScript, true, None);
            } else if let Some(script) = inline_value(content, "run").filter(|_| !content.contains("uses:")) {
                push(script, ScriptLanguage::Shell, true, None);
            }
        } else if keys.is_empty() && !content.starts_with('#') {
            push(line, ScriptLanguage::Shell, false, None);
        }
    }
    // A step's `uses` may follow its `with`, so only now is it known whose input each `script` is.
    scripts.retain_mut(|script| {
        let is_code = script.step.and_then(|step| runs_javascript.get(&step));
        script.certain |= is_code.is_some();
        is_code != Some(&false)
    });
    scripts
}

fn is_github_script(uses: &str) -> bool {
    uses.to_ascii_lowercase().contains("actions/github-script@")
}

/// Returns the quoted value of `key` in a mapping that is written on one line, as `{ name: x, run: "…" }`.
fn inline_value<'a>(mapping: &'a str, key: &str) -> Option<&'a str> {
    let field = regex!(r#"[{,] *([a-z-]+): +("(?:[^"\\]|\\.)*"|'(?:[^']|'')*')"#);
    let wanted = field.captures_iter(mapping).find(|field| &field[1] == key)?;
    wanted.get(2).map(|value| value.as_str())
}

fn without_comment(value: &str) -> &str {
    if value.starts_with(['"', '\'']) { value } else { value.split(" #").next().unwrap_or(value) }
}
