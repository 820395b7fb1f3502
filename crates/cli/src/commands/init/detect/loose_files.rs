//! Linters for files that belong to no package: shell scripts, Dockerfiles and GitHub's workflows.

use std::collections::BTreeSet;

use regex::regex;

use super::DetectedLinters;
use super::commands::is_among;
use crate::commands::init::files::{Folders, OwnFiles, folders_above, split};
use crate::commands::init::linters::{ACTIONLINT, HADOLINT, SHELLCHECK};
use crate::commands::init::step::{LinterStep, as_glob, directly_in, shell_word, whole_folder};
use crate::commands::init::{WORKFLOW, WORKFLOWS};

/// The folders that `find` skips even if the repository has none of them yet.
const ALWAYS_SKIPPED: [&str; 5] = [".git", ".venv", "node_modules", "target", "vendor"];
/// The endings of files that are only named after a Dockerfile.
const NOT_DOCKERFILES: &str = "dockerignore md txt j2 jinja tmpl tpl template in erb json yml yaml";

pub fn detect(files: &OwnFiles, found: &mut DetectedLinters) {
    found.steps.extend([shell(files), dockerfiles(files), workflows(files)].into_iter().flatten());
}

/// Returns a `find` command that runs `linter` on the files that pass one of `tests`, in whichever tree it runs.
fn find(files: &OwnFiles, is_wanted: impl Fn(&str) -> bool, tests: &[String], linter: &str) -> String {
    let skipped: BTreeSet<_> =
        files.foreign_folders_with(is_wanted).into_iter().chain(ALWAYS_SKIPPED).collect();
    let skipped = skipped.iter().map(|name| format!("-name {name}")).collect::<Vec<_>>().join(" -o ");
    format!(
        "find . \\( {skipped} \\) -prune -o \\\n  -type f \\( {} \\) \\\n  -exec {linter} {{}} +",
        tests.join(" -o ")
    )
}

fn shell(files: &OwnFiles) -> Option<LinterStep> {
    let has_extension = |name: &str| name.ends_with(".sh") || name.ends_with(".bash");
    let is_script =
        |path: &&str| regex!(r"^#!.*[/ ](?:ba|da|k)?sh(?:\s|$)").is_match(&files.first_line(path));
    let bare = files.paths().filter(|path| !split(path).1.contains('.'));
    let (scripts, others): (Vec<_>, Vec<_>) = bare.partition(is_script);
    if scripts.is_empty() && files.folders_with(has_extension).is_empty() {
        return None;
    }
    let mut paths = vec!["*.{sh,bash}".to_owned(), ".shellcheckrc".to_owned()];
    let mut tests = vec!["-name '*.sh'".to_owned(), "-name '*.bash'".to_owned()];
    // A folder whose files without an extension are all scripts is named whole, so that new ones count too.
    let mixed: Folders = others.iter().flat_map(|path| folders_above(path)).chain([""]).collect();
    let is_for_scripts =
        |dir: &&str| regex!(r"(?i)(?:scripts?|bin|hooks|ci|hack|tools|\.husky)$").is_match(dir);
    let place = |path| folders_above(path).filter(|dir| !mixed.contains(dir)).filter(is_for_scripts).last();
    let places: BTreeSet<_> = scripts.iter().map(|path| place(path).ok_or(*path)).collect();
    for place in places {
        match place {
            Ok(dir) => {
                paths.push(whole_folder(dir));
                let below = shell_word(&format!("./{}/*", as_glob(dir)));
                tests.push(format!(
                    r"-path {below} ! -name '*.*' -exec grep -Eq '^#!.*[/ ](ba|da|k)?sh' {{}} \;"
                ));
            }
            Err(path) => {
                paths.push(directly_in(split(path).0, &as_glob(split(path).1)));
                tests.push(format!("-path {}", shell_word(&format!("./{}", as_glob(path)))));
            }
        }
    }
    Some(LinterStep::new(
        SHELLCHECK,
        "",
        find(files, has_extension, &tests, "shellcheck --format gcc"),
        paths,
    ))
}

fn dockerfiles(files: &OwnFiles) -> Option<LinterStep> {
    let is_named_so =
        |name: &str| regex!(r"^Dockerfile(?:\.|$)|^Containerfile$|\.[Dd]ockerfile$").is_match(name);
    let named: Vec<_> = files.paths().map(|path| split(path).1).filter(|name| is_named_so(name)).collect();
    let endings = || named.iter().filter_map(|name| name.rsplit('.').next());
    endings().find(|ending| !is_among(ending, NOT_DOCKERFILES))?;
    let others: BTreeSet<_> =
        endings().filter(|it| is_among(it, NOT_DOCKERFILES)).chain(["dockerignore"]).collect();
    let others: String = others.iter().flat_map(|ending| [" ! -name '*.", ending, "'"]).collect();
    let tests = [
        "-name '*[Dd]ockerfile'".into(),
        "-name Containerfile".into(),
        format!("-name 'Dockerfile.*'{others}"),
    ];
    let paths =
        ["Dockerfile*", "Containerfile", "*.{D,d}ockerfile", "/.hadolint.{yaml,yml}"].map(String::from);
    Some(LinterStep::new(
        HADOLINT,
        "",
        find(files, is_named_so, &tests, "hadolint --format sarif"),
        paths.into(),
    ))
}

fn workflows(files: &OwnFiles) -> Option<LinterStep> {
    let is_workflow =
        |path: &str| split(path).0 == WORKFLOWS && (path.ends_with(".yml") || path.ends_with(".yaml"));
    files.paths().find(|path| is_workflow(path) && *path != WORKFLOW)?;
    // actionlint prints no severity, and all that it reports is an error.
    let format = r"{{range .}}{{.Filepath}}:{{.Line}}:{{.Column}}: error: {{.Message}} [{{.Kind}}]\n{{end}}";
    let command = format!("actionlint -format '{format}' {WORKFLOWS}/*.y*ml");
    let paths = vec![format!("{WORKFLOWS}/"), ".github/actionlint.{yaml,yml}".to_owned()];
    Some(LinterStep::new(ACTIONLINT, "", command, paths))
}
