//! Turns runs of Node linters into steps, with the `paths` that call for each.

use super::NodeProjects;
use super::packages::settings_files;
use super::tools::{ESLINT, LinterCall, run_script};
use crate::commands::init::files::{NOT_LINTED, ancestors};
use crate::commands::init::linters::{BIOME, ESLINT_STARTER, Linter, OWN_SCRIPT, STYLELINT};
use crate::commands::init::setup::{NODE_INSTALLERS, node_install};
use crate::commands::init::step::{LinterStep, except, whole_folder};

const CODE: &str = "*.{js,jsx,cjs,mjs,ts,tsx,cts,mts,vue,svelte,astro}";
const STYLES: &str = "*.{css,scss,sass,less}";

impl NodeProjects<'_> {
    /// Returns one step for `calls`, which are of one tool and folder, and come from the package in `home`.
    /// They check `scope`, apart from the `skipped` packages.
    pub(super) fn step(&self, calls: &[LinterCall], home: &str, scope: &str, skipped: &[&str]) -> LinterStep {
        let (first, linter) = (&calls[0], calls[0].tool.linter);
        let mut paths = self.code_paths(linter, scope);
        for dir in ancestors(home).filter(|dir| *dir != scope || scope.is_empty()) {
            let names = match first.tool.checks_types {
                true => self.files.names_starting_with(dir, "tsconfig").collect(),
                false => settings_files(self.files, dir, first.tool),
            };
            paths.extend(self.files.settings_in(dir, &names));
        }
        if scope.is_empty() && first.tool.checks_types {
            paths.retain(|path| !path.starts_with("/tsconfig"));
            paths.push("tsconfig*.json".into());
        }
        if scope != home || scope.is_empty() {
            paths.extend(self.files.settings_in(home, &["package.json", ".eslintignore"]));
        }
        paths.extend(self.lock_file(home));
        paths.extend(skipped.iter().copied().map(except));

        let mut step = LinterStep::new(linter, &first.dir, "", paths);
        step.scope = scope.into();
        step.is_strict |= calls.iter().any(LinterCall::is_strict);
        step.program_dirs = self.program_dirs(&first.dir);
        // npm refuses to run a script in a package that asks for another manager.
        let can_use_npm = calls.len() == 1 && self.packages[home].manifest["devEngines"].is_null();
        step.commands = match first.through_script() {
            _ if self.is_plug_and_play(home) => {
                let program = linter.program;
                calls
                    .iter()
                    .map(|call| call.command().replacen(program, &format!("yarn run -T {program}"), 1))
                    .collect()
            }
            Some(command) if can_use_npm => vec![command],
            _ => calls.iter().map(LinterCall::command).collect(),
        };
        let mut seen = std::collections::HashSet::new();
        step.commands.retain(|command| seen.insert(command.clone()));
        step
    }

    /// Returns a step for a script whose programs we do not know.
    pub(super) fn script_step(&self, dir: &str, script: &str) -> LinterStep {
        let mut paths =
            if dir.is_empty() { vec![".".into(), "!*.md".into()] } else { self.code_paths(OWN_SCRIPT, dir) };
        paths.extend(self.lock_file(dir));
        let name = ["check", "typecheck", "type-check"].into_iter().find(|name| *name == script);
        let linter = match name {
            Some("check") => Linter { name: "check", ..OWN_SCRIPT },
            Some(_) => Linter { name: "typecheck", report: "format: msvc", ..OWN_SCRIPT },
            None => OWN_SCRIPT,
        };
        let command =
            if self.is_plug_and_play(dir) { format!("yarn run {script}") } else { run_script(script) };
        LinterStep::new(linter, dir, command, paths)
    }

    /// Returns a step that runs ESLint with our rules, for a package without a linter.
    pub(super) fn starter_step(&self, dir: &str) -> LinterStep {
        let command = include_str!("../../../../../../../defaults/init/eslint-starter.txt");
        let commands = vec![command.trim_end().replace("NOT_LINTED", &NOT_LINTED.join(","))];
        let step = self.step(&[LinterCall::new(&ESLINT, dir, "")], dir, dir, &[]);
        LinterStep { linter: ESLINT_STARTER, commands, ..step }
    }

    /// The root is named by kinds of file, since it may hold other languages too.
    fn code_paths(&self, linter: Linter, dir: &str) -> Vec<String> {
        match linter {
            _ if !dir.is_empty() => vec![whole_folder(dir), "!*.md".into()],
            BIOME => vec![CODE.into(), "*.{json,jsonc,css}".into()],
            STYLELINT => vec![STYLES.into(), "*.{vue,svelte}".into(), "*stylelint*".into()],
            _ => vec![CODE.into()],
        }
    }

    fn lock_file(&self, dir: &str) -> Vec<String> {
        self.files.settings_in(node_install(self.files, dir).0, &NODE_INSTALLERS.map(|(lock, _)| lock))
    }

    /// Returns the `node_modules/.bin` of `dir`, and those of the packages above it up to the lock file.
    fn program_dirs(&self, dir: &str) -> Vec<String> {
        let installed_in = node_install(self.files, dir).0;
        let has_modules =
            |(up, it): &(usize, &str)| *up == 0 || *it == installed_in || self.packages.contains_key(it);
        let top = ancestors(dir).filter(|it| self.packages.get(it).is_some_and(|it| it.is_member)).last();
        let reaches = |(_, it): &(usize, &str)| top.is_some() || it.len() >= installed_in.len();
        let folders = ancestors(dir).enumerate().take_while(reaches).filter(has_modules);
        folders.map(|(up, _)| format!("{}node_modules/.bin", "../".repeat(up))).collect()
    }

    /// True if Yarn installs the packages without a `node_modules`, as it does by default since version 2.
    fn is_plug_and_play(&self, dir: &str) -> bool {
        let root = node_install(self.files, dir).0;
        self.files.text(root, "yarn.lock").contains("\n__metadata:")
            && self.files.document(root, ".yarnrc.yml")["nodeLinker"]
                .as_str()
                .is_none_or(|linker| linker == "pnp")
    }
}
