//! The arguments of a Python linter that no Makefile runs: those of its hooks, and the code to check.

use crate::commands::init::detect::commands::{arguments_of, is_among, split_script};
use crate::commands::init::detect::recipes::OwnCall;
use crate::commands::init::detect::{DetectedLinters, some_of};
use crate::commands::init::files::{
    Folders, OwnFiles, ancestors, folders_above, is_inside, join, outermost, relative, split,
};
use crate::commands::init::pins::{HOOKS, hooks_for, strings};
use crate::commands::init::step::shell_word;

/// Modules that belong to tools, whose packages the project may not have installed.
const TOOL_MODULES: [&str; 3] = ["setup", "conftest", "noxfile"];

/// Returns the runs of `command` by the nearest pre-commit hooks, and notes what cannot be copied.
pub fn hook_calls(files: &OwnFiles, dir: &str, command: &str, found: &mut DetectedLinters) -> Vec<OwnCall> {
    let program = command.split(' ').next().unwrap_or_default();
    let mut nearest = ancestors(dir).map(|home| (home, hooks_for(files, home, program)));
    let (home, hooks) = nearest.find(|(_, hooks)| !hooks.is_empty()).unwrap_or_default();
    let mut calls = Vec::new();
    for (hook, _) in hooks {
        let entry = split_script(hook["entry"].as_str().unwrap_or_default());
        let mut args = entry.iter().find_map(|words| arguments_of(words, command)).unwrap_or_default();
        args.extend(strings(&hook["args"]).iter().map(|it| shell_word(it)));
        // A path would mean another file in another folder.
        let fits = home == dir || !args.iter().any(|it| regex::regex!("/|config|rcfile").is_match(it));
        let lost = ["files", "exclude"].into_iter().filter(|key| !hook[key].is_null());
        for key in lost.chain((!fits).then_some("args")) {
            let path = join(home, HOOKS);
            found
                .notes
                .insert(format!("The steps for `{program}` do not follow its hook's `{key}` in {path}."));
        }
        calls.extend(fits.then(|| OwnCall { dir: dir.into(), args, is_partial: true }));
    }
    calls
}

/// Returns the arguments that name a project's own packages and modules. A bare `.` would take in its tests
/// and examples, whose modules often share names, which mypy refuses.
pub fn own_code(files: &OwnFiles, dir: &str, tool: &str, found: &mut DetectedLinters) -> String {
    let mut code = files.projects_with(|name| name.ends_with(".py"));
    code.retain(|it| {
        is_inside(it, dir) && !relative(dir, it).split('/').any(|it| is_among(it, "test tests docs"))
    });
    let packages = files.projects_with(|name| name == "__init__.py");
    let roots = code.iter().filter_map(|folder| {
        let inside = || ancestors(folder).take_while(|it| *it != dir);
        let source = inside().filter(|it| split(it).1 == "src").last();
        source.or_else(|| {
            inside().find(|it| packages.contains(it) && !folders_above(it).any(|it| packages.contains(it)))
        })
    });
    let roots: Folders = outermost(&roots.collect());
    if roots.is_empty() {
        return ".".into();
    }
    code.retain(|it| *it != dir && !ancestors(it).any(|it| roots.contains(it)));
    if !code.is_empty() {
        let folders = some_of(&Vec::from_iter(outermost(&code)));
        found.notes.insert(format!("{tool} is not given these folders, which are no packages: {folders}."));
    }
    let roots: Vec<_> = roots.into_iter().map(|root| relative(dir, root)).collect();
    // A package hides the module of its name.
    let hidden = roots.iter().copied().filter(|root| files.has(dir, &format!("{root}.py")));
    let skipped = TOOL_MODULES
        .into_iter()
        .chain(hidden)
        .map(|it| format!(" ! -name {}", shell_word(&format!("{it}.py"))));
    // The modules are listed in each run, since they come and go. A name with a space is no module's.
    let modules = format!("$(find . -maxdepth 1 -name '*.py' ! -name '* *'{})", skipped.collect::<String>());
    roots.into_iter().map(shell_word).chain([modules]).collect::<Vec<_>>().join(" ")
}
