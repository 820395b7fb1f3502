//! Follows the scripts of a `package.json` to the linters that they run.

use std::collections::HashSet;

use regex::regex;
use serde_json::{Map, Value};

use super::tools::{LinterCall, NodeTool};
use crate::commands::init::detect::commands::{Words, is_among, split_script, unquoted};

/// The names of scripts that check code. Only those of the first list may run a program that we do not know.
const MAIN_NAMES: &str = "lint typecheck type-check check";
const OTHER_NAMES: &str =
    "check-types check:types types:check lint:types lint:tsc tsc test:types test:lint test:eslint eslint";
/// Commands that write the generated types which a type checker needs, into a folder that git ignores.
const PREPARATIONS: [&str; 5] =
    ["svelte-kit sync", "astro sync", "nuxt prepare", "next typegen", "react-router typegen"];
/// How deep scripts may call each other.
const MAX_DEPTH: usize = 16;

/// What the checking scripts of one package do.
#[derive(Default)]
pub struct PackageScripts {
    pub calls: Vec<LinterCall>,
    /// The scripts that run only programs which we do not know, and which seem to change nothing.
    pub opaque: Vec<String>,
    /// The programs that the scripts run, but that get no step.
    pub left_out: Vec<String>,
    /// True if a script has the workspace's members run their own `lint` scripts.
    pub delegates_lint: bool,
    /// True if a script has them check their own types.
    pub delegates_types: bool,
}

struct ScriptReader<'a> {
    scripts: &'a Map<String, Value>,
    dir: &'a str,
    visited: HashSet<&'a str>,
    /// The commands of the script being read that are no linter we know.
    unknown: Vec<Words>,
    delegates: bool,
    found: PackageScripts,
}

impl PackageScripts {
    pub fn of(manifest: &Value, dir: &str) -> Self {
        let Some(scripts) = manifest["scripts"].as_object() else { return Self::default() };
        let (visited, found) = (HashSet::new(), Self::default());
        let mut reader = ScriptReader { scripts, dir, visited, unknown: Vec::new(), delegates: false, found };
        let parts = scripts.keys().map(String::as_str);
        let parts = parts.filter(|name| !scripts.contains_key("lint") && name.starts_with("lint:"));
        let parts = parts.filter(|name| !regex!("fix|write|watch|staged").is_match(name));
        for name in MAIN_NAMES.split(' ').chain(OTHER_NAMES.split(' ')).chain(parts) {
            reader.read_entry_point(name);
        }
        // Small packages often lint only as a part of their tests.
        if reader.found.opaque.is_empty() && reader.found.calls.iter().all(|call| call.tool.checks_types) {
            let known = reader.found.calls.len();
            ["pretest", "test", "posttest"].into_iter().for_each(|name| reader.read(name, &[], 0));
            let in_tests = reader.found.calls.split_off(known);
            reader.found.calls.extend(in_tests.into_iter().filter(|call| !call.tool.checks_types));
        }
        reader.found
    }
}

impl ScriptReader<'_> {
    fn read_entry_point(&mut self, name: &str) {
        let known = self.found.calls.len();
        self.read(name, &[], 0);
        let (unknown, delegates) = (std::mem::take(&mut self.unknown), std::mem::take(&mut self.delegates));
        *if name == "lint" { &mut self.found.delegates_lint } else { &mut self.found.delegates_types } |=
            delegates;
        if !is_among(name, MAIN_NAMES) || unknown.is_empty() {
            return;
        }
        // The script as a whole may run only if we saw all that it does.
        let text = self.scripts.get(name).and_then(Value::as_str).unwrap_or_default();
        let calls_others = split_script(text).len() != unknown.len();
        let has_hooks =
            ["pre", "post"].iter().any(|hook| self.scripts.contains_key(&format!("{hook}{name}")));
        if self.found.calls.len() == known
            && !calls_others
            && !has_hooks
            && unknown.iter().all(|it| only_reads(it))
        {
            self.found.opaque.push(name.into());
        } else {
            let program =
                |words: &Words| words[..words.len().min(if words[0] == "node" { 2 } else { 1 })].join(" ");
            self.found.left_out.extend(unknown.iter().map(program));
        }
    }

    /// Reads one script, to which its caller adds the arguments `extra`.
    fn read(&mut self, name: &str, extra: &[String], depth: usize) {
        let Some((name, Value::String(text))) = self.scripts.get_key_value(name) else { return };
        if depth > MAX_DEPTH || !self.visited.insert(name) {
            return;
        }
        let mut commands = split_script(text);
        let is_alone = commands.len() == 1 && extra.is_empty();
        commands.last_mut().into_iter().for_each(|last| last.extend_from_slice(extra));
        let (mut dir, mut preparations) = (self.dir.to_owned(), Vec::new());
        for words in commands {
            let (variables, command) = without_launchers(&words);
            let Some((program, args)) = command.split_first() else { continue };
            let program = program.rsplit('/').next().unwrap_or_default();
            if program == "cd" {
                let Some(Ok(next)) = args.first().map(|to| visor_host::join_path(&dir, &unquoted(to))) else {
                    return;
                };
                dir = next;
            } else if PREPARATIONS.contains(&command.join(" ").as_str()) {
                preparations.push(command.join(" "));
            } else if let Some(tool) = NodeTool::for_command(program, args) {
                let has_hook =
                    ["pre", "post"].iter().any(|hook| self.scripts.contains_key(&format!("{hook}{name}")));
                let script = (is_alone && !has_hook).then(|| name.clone());
                let (dir, preparations) = (dir.clone(), preparations.clone());
                self.found.calls.push(LinterCall {
                    tool,
                    dir,
                    variables,
                    preparations,
                    args: args.to_vec(),
                    script,
                });
            } else if runs_members_scripts(program, args)
                || dir != self.dir && is_among(program, "npm pnpm yarn bun")
            {
                self.delegates = true;
            } else if let Some((names, extra)) = self.called_scripts(program, args) {
                names.iter().for_each(|name| self.read(name, extra, depth + 1));
            } else if !is_among(program, "echo printf true exit") {
                self.unknown.push(command.to_vec());
            }
        }
    }

    /// If the command runs other scripts of this package, returns their names and the arguments for them.
    fn called_scripts<'w>(&self, program: &str, args: &'w [String]) -> Option<(Vec<String>, &'w [String])> {
        if is_among(program, "run-s run-p npm-run-all npm-run-all2 concurrently") {
            let patterns: Vec<_> = args.iter().map(|word| unquoted(word)).collect();
            let prefix = regex!("^(?:npm|pnpm|yarn|bun)(?::| run | )");
            let is_named = |name: &&String| {
                patterns.iter().map(|it| prefix.replace(it, "")).any(|pattern| {
                    match pattern.split_once('*') {
                        Some((start, _)) => name.starts_with(start),
                        None => **name == pattern,
                    }
                })
            };
            return Some((self.scripts.keys().filter(is_named).cloned().collect(), &[]));
        }
        let at = args.iter().position(|word| !word.starts_with('-') && !is_among(word, "run run-script"))?;
        let name = unquoted(&args[at]);
        let extra = &args[at + 1..];
        let extra = if extra.first().is_some_and(|word| word == "--") { &extra[1..] } else { extra };
        let is_runner = is_among(program, "npm pnpm yarn bun") || program == "node" && args[0] == "--run";
        (is_runner && self.scripts.contains_key(&name)).then(|| (vec![name], extra))
    }
}

/// Splits a command into the variables that it sets, and the program that it is really about.
fn without_launchers(words: &[String]) -> (Words, &[String]) {
    let (mut variables, mut rest) = (Words::new(), words);
    while let Some((first, after)) = rest.split_first() {
        let second = after.first().map_or("", String::as_str);
        rest = match first.as_str() {
            word if regex!(r"^\w+=").is_match(word) => {
                variables.push(word.into());
                after
            }
            "cross-env" | "env" | "npx" | "bunx" | "--" | "--no-install" | "--yes" | "-y" => after,
            "pnpm" | "yarn" | "npm" if second == "exec" => &after[1..],
            "pnpm" | "yarn" | "bun"
                if NodeTool::for_command(second, after.get(1..).unwrap_or_default()).is_some() =>
            {
                after
            }
            _ => break,
        };
    }
    (variables, rest)
}

fn runs_members_scripts(program: &str, args: &[String]) -> bool {
    let selects = regex!(
        r"^(?:-r|-F|-C|-ws?|--recursive|--filter|--dir|--prefix|--cwd|(?:--)?workspaces?|recursive)(?:=|$)"
    );
    is_among(program, "turbo nx lerna wsrun moon")
        || is_among(program, "npm pnpm yarn bun") && args.iter().any(|word| selects.is_match(word))
}

/// True if nothing suggests that a command rewrites files, keeps running, builds, or tests. Wrappers of ESLint
/// are ruled out too, because some fix by default.
fn only_reads(words: &[String]) -> bool {
    let program = regex!(
        r"(?x) \b(?:fix|format|fmt|write|watch|staged|build|generate|clean|serve|dev|jest|vitest|mocha|nodemon)\b
        | ^(?:prettier|oxfmt|dprint|next|ng|expo|gts|vue-cli-service|npm|pnpm|yarn|bun|rm|git)\b | --test\b"
    );
    let option = regex!(r"(?i)^(?:-[wi]$|--(?:.*-)?(?:fix|autofix|write|watch|apply|update|in-place))");
    !program.is_match(&words[..words.len().min(2)].join(" "))
        && !words.iter().any(|word| option.is_match(word))
}
