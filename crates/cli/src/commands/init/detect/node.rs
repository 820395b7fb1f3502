//! The steps for JavaScript and TypeScript: what a package's scripts run, or else what it has settings for.

mod gaps;
mod packages;
mod scripts;
mod split;
mod steps;
mod tools;

use std::collections::BTreeMap;

use self::packages::{NodePackage, settings_files};
use self::split::SharedRun;
use self::tools::{ESLINT, LinterCall, NodeTool, TOOLS, TSC, TSGO};
use super::DetectedLinters;
use crate::commands::init::files::{
    Folders, OwnFiles, ancestors, folders_above, is_inside, is_sample, relative,
};
use crate::commands::init::linters::OXLINT;
use crate::commands::init::setup::depends_on;

const JAVASCRIPT: [&str; 4] = ["js", "cjs", "mjs", "jsx"];
const TYPESCRIPT: [&str; 4] = ["ts", "cts", "mts", "tsx"];

struct NodeProjects<'a> {
    files: &'a OwnFiles,
    packages: BTreeMap<&'a str, NodePackage>,
    /// For each package, the nearest packages below it.
    children: BTreeMap<&'a str, Vec<&'a str>>,
    /// For each package, the code that is in no package below it and in no sample.
    own_code: BTreeMap<&'a str, Vec<&'a str>>,
}

pub fn detect(files: &OwnFiles, found: &mut DetectedLinters) {
    let projects = NodeProjects::of(files);
    let start = found.steps.len();
    for tool in TOOLS {
        for dir in projects.packages.keys() {
            projects.add_steps(tool, dir, found);
        }
    }
    // Our own rules would overlap with a project's own, wherever in the package those apply.
    let linted = found.steps[start..]
        .iter()
        .filter(|step| !TOOLS.iter().any(|it| it.checks_types && it.linter == step.linter));
    let linted: Vec<_> = linted.map(|step| step.dir.clone()).collect();
    let (linted, around): (Folders, Folders) =
        (linted.iter().map(String::as_str).collect(), linted.iter().flat_map(|dir| ancestors(dir)).collect());
    let mut covered = linted.clone();
    for (&dir, package) in &projects.packages {
        found
            .left_out
            .extend(package.scripts.left_out.iter().map(|program| format!("`{program}` (in package.json)")));
        for name in &package.scripts.opaque {
            // Such a script most likely wraps the linter that already has a step, and prints another format.
            if name == "lint" && linted.contains(dir) {
                found.left_out.insert("the script `lint` (its linter is run directly)".into());
            } else {
                found.steps.push(projects.script_step(dir, name));
                covered.insert(dir);
            }
        }
    }
    let around: Folders = around.into_iter().chain(covered.iter().flat_map(|dir| ancestors(dir))).collect();
    for &dir in projects.packages.keys() {
        let is_bare = !around.contains(dir) && !ancestors(dir).any(|dir| covered.contains(dir));
        if is_bare && files.has(dir, "package.json") && projects.has_code(dir, &JAVASCRIPT) {
            found.steps.push(projects.starter_step(dir));
            covered.insert(dir);
        }
    }
    found.steps[start..].iter_mut().for_each(|step| projects.relax_if_unlisted(step));
    projects.note_gaps(found);
}

impl<'a> NodeProjects<'a> {
    fn of(files: &'a OwnFiles) -> Self {
        let packages = packages::packages(files);
        let (mut children, mut own_code) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::<_, Vec<_>>::new());
        let holder = |path| folders_above(path).find(|dir| packages.contains_key(dir));
        for &dir in packages.keys() {
            children.entry(dir).or_default();
            holder(dir).into_iter().for_each(|parent| children.entry(parent).or_default().push(dir));
            own_code.insert(dir, Vec::new());
        }
        for path in
            files.paths().filter(|path| has_extension(path, &JAVASCRIPT) || has_extension(path, &TYPESCRIPT))
        {
            if let Some(dir) = holder(path)
                && !is_sample(folders_above(relative(dir, path)).next().unwrap_or_default())
            {
                own_code.entry(dir).or_default().push(path);
            }
        }
        Self { files, packages, children, own_code }
    }

    fn has_code(&self, dir: &str, extensions: &[&str]) -> bool {
        self.own_code[dir].iter().any(|path| has_extension(path, extensions))
    }

    /// Yields the packages that hold `dir`, the nearest first.
    fn holders(&self, dir: &'a str) -> impl Iterator<Item = (&'a str, &NodePackage)> {
        folders_above(dir).filter_map(|dir| Some((dir, self.packages.get(dir)?)))
    }

    fn has_settings(&self, tool: &NodeTool, dir: &str) -> bool {
        let in_manifest =
            tool.linter == ESLINT.linter && !self.packages[dir].manifest["eslintConfig"].is_null();
        // oxlint needs no settings, so a project that depends on it uses it.
        let is_listed =
            tool.linter == OXLINT && !self.packages[dir].manifest["devDependencies"]["oxlint"].is_null();
        in_manifest || is_listed || !settings_files(self.files, dir, tool).is_empty()
    }

    /// Returns the runs of `tool` that belong to the package in `dir`.
    fn calls(&self, tool: &'static NodeTool, dir: &'a str) -> Vec<LinterCall> {
        let package = &self.packages[dir];
        let uses =
            |package: &NodePackage| package.scripts.calls.iter().any(|it| it.tool.linter == tool.linter);
        let scripted = package.scripts.calls.iter().filter(|call| call.tool.linter == tool.linter);
        let scripted: Vec<_> = scripted.cloned().collect();
        // A workspace that lints its members itself never runs their scripts, which may be out of date.
        let is_overruled = !tool.checks_types
            && package.is_member
            && !self.has_settings(tool, dir)
            && self.holders(dir).any(|(_, above)| uses(above) && !above.scripts.delegates_lint);
        match () {
            () if is_overruled => Vec::new(),
            () if !scripted.is_empty() || !self.has_settings(tool, dir) => scripted,
            () if tool.checks_types => self.compiler_call(dir).into_iter().collect(),
            // These settings only amend those above, which the linter finds itself.
            () if self.amends_settings(tool, dir) => Vec::new(),
            () => vec![self.plain_call(tool, dir)],
        }
    }

    fn amends_settings(&self, tool: &NodeTool, dir: &'a str) -> bool {
        let stands_alone = self.files.names_starting_with(dir, "eslint.config.").next().is_some();
        !stands_alone && self.holders(dir).any(|(above, _)| self.has_settings(tool, above))
    }

    fn plain_call(&self, tool: &'static NodeTool, dir: &str) -> LinterCall {
        let mut call = LinterCall::new(tool, dir, tool.default_args);
        if tool.linter == ESLINT.linter {
            let skipped = self.files.foreign_folders_with(|name| has_extension(name, &JAVASCRIPT));
            let skipped = skipped.into_iter().filter(|name| *name != "node_modules");
            call.args.extend(skipped.flat_map(|name| ["--ignore-pattern".into(), format!("'**/{name}/**'")]));
        }
        call
    }

    /// Returns a run of `tsc` for a `tsconfig.json` that no script uses, unless scripts check the types.
    fn compiler_call(&self, dir: &'a str) -> Option<LinterCall> {
        let checks = |it: &NodePackage| {
            it.scripts.delegates_types
                || it.scripts.opaque.iter().any(|name| name.starts_with("type"))
                || it.scripts.calls.iter().any(|call| call.tool.checks_types)
        };
        let package = &self.packages[dir];
        if checks(package) || package.is_member && self.holders(dir).any(|(_, above)| checks(above)) {
            return None;
        }
        let settings = self.files.text(dir, "tsconfig.json");
        let is_native = depends_on(self.files, dir, "@typescript/native-preview")
            && !depends_on(self.files, dir, "typescript");
        let compiler = if is_native { &TSGO } else { &TSC };
        let members_check = self.children[dir].iter().any(|child| self.files.has(child, "tsconfig.json"));
        // Plain `tsc` would check nothing, and pass, if the file only refers to other projects.
        if settings.contains("\"references\"") {
            return (!members_check).then(|| LinterCall::new(compiler, dir, "--build"));
        }
        let has_code = |dir| {
            self.has_code(dir, &TYPESCRIPT) || settings.contains("checkJs") && self.has_code(dir, &JAVASCRIPT)
        };
        // Where the members have their own, this file is mostly the base that they extend.
        let is_project = match members_check {
            true => has_code(dir) && regex::regex!(r#""(?:include|files)""#).is_match(&settings),
            false => has_code(dir) || self.children[dir].iter().any(|child| has_code(child)),
        };
        is_project.then(|| LinterCall::new(compiler, dir, ""))
    }

    fn add_steps(&self, tool: &'static NodeTool, dir: &'a str, found: &mut DetectedLinters) {
        let mut calls = self.calls(tool, dir);
        let children = &self.children[dir];
        let (apart, sharing): (Vec<&str>, Vec<&str>) =
            children.iter().partition(|it| !self.calls(tool, it).is_empty());
        if tool.is_compiler() {
            calls.iter_mut().for_each(|call| call.move_up_to(dir));
            let leaves_members =
                self.packages[dir].scripts.delegates_types || self.packages[dir].scripts.calls.is_empty();
            let skipped = if leaves_members { &apart[..] } else { &[] };
            for together in calls.chunk_by(|a, b| a.dir == b.dir) {
                found.steps.push(self.step(together, dir, dir, skipped));
            }
            return;
        }
        let members: Vec<_> = sharing.into_iter().filter(|child| self.packages[child].is_member).collect();
        for call in &calls {
            let can_split =
                tool.linter == ESLINT.linter && call.dir == dir && !(members.is_empty() && apart.is_empty());
            let Some(run) = SharedRun::of(call).filter(|_| can_split) else {
                found.steps.push(self.step(std::slice::from_ref(call), dir, dir, &[]));
                continue;
            };
            let split_off: Vec<_> = members.iter().chain(&apart).copied().collect();
            let ignored: Vec<_> = split_off.iter().map(|it| relative(dir, it).to_owned()).collect();
            let own = self
                .own_code
                .iter()
                .filter(|(it, _)| is_inside(it, dir) && !ancestors(it).any(|it| split_off.contains(&it)));
            let own = own.flat_map(|(_, paths)| paths).map(|path| relative(dir, path));
            let rest = run.for_rest(&ignored, own).map(|part| (part, dir, &split_off[..]));
            let parts =
                members.iter().filter_map(|it| Some((run.for_member(relative(dir, it))?, *it, &[][..])));
            for (part, scope, skipped) in rest.into_iter().chain(parts) {
                let mut step = self.step(&[part], dir, scope, skipped);
                step.is_strict = call.is_strict();
                found.steps.push(step);
            }
        }
    }
}

fn has_extension(path: &str, extensions: &[&str]) -> bool {
    path.rsplit_once('.').is_some_and(|(_, extension)| extensions.contains(&extension))
}
