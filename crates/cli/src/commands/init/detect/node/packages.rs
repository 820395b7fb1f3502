//! Finds the Node packages of a repository, and the workspaces that they are members of.

use std::collections::BTreeMap;

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use serde_json::Value;

use super::scripts::PackageScripts;
use super::tools::{ESLINT, NodeTool, TOOLS};
use crate::commands::init::files::{Folders, OwnFiles, ancestors, folders_above, is_sample, relative, split};

pub struct NodePackage {
    pub manifest: Value,
    pub scripts: PackageScripts,
    /// True if a workspace above it lists it.
    pub is_member: bool,
}

/// Returns the packages by their folders. A folder with a linter's settings counts, if no package holds it.
pub fn packages(files: &OwnFiles) -> BTreeMap<&str, NodePackage> {
    let all = files.folders_with(|name| name == "package.json");
    let workspaces: BTreeMap<_, _> =
        all.iter().filter_map(|dir| Some((*dir, members(files, dir)?))).collect();
    let mut packages = BTreeMap::new();
    for &dir in &all {
        let lists =
            |root| workspaces.get(root).is_some_and(|it| it.matched(relative(root, dir), true).is_ignore());
        let is_member = folders_above(dir).any(lists);
        // A member may well be called `template-engine` or `examples`.
        let is_real = !is_sample(dir) || is_member && !is_sample(&format!("{}/member", split(dir).0));
        if is_real {
            let manifest = files.document(dir, "package.json");
            packages.insert(
                dir,
                NodePackage { scripts: PackageScripts::of(&manifest, dir), manifest, is_member },
            );
        }
    }
    let is_settings =
        |name: &str| TOOLS.iter().flat_map(|tool| tool.settings).any(|start| name.starts_with(start));
    let configured: Folders = files.projects_with(is_settings);
    for dir in configured {
        let is_held = ancestors(dir).any(|dir| packages.contains_key(dir));
        if !is_held || !settings_files(files, dir, &ESLINT).is_empty() {
            let bare =
                NodePackage { manifest: Value::Null, scripts: PackageScripts::default(), is_member: false };
            packages.entry(dir).or_insert(bare);
        }
    }
    packages
}

/// Returns the names of the files in `dir` that hold settings for `tool`.
pub fn settings_files<'a>(files: &'a OwnFiles, dir: &str, tool: &NodeTool) -> Vec<&'a str> {
    tool.settings.iter().flat_map(|start| files.names_starting_with(dir, start)).collect()
}

/// Returns a matcher for the folders of a pnpm, npm, Yarn or Bun workspace, if `dir` is the root of one.
fn members(files: &OwnFiles, dir: &str) -> Option<Gitignore> {
    let (pnpm, npm) = (files.document(dir, "pnpm-workspace.yaml"), files.document(dir, "package.json"));
    let lists = [&pnpm["packages"], &npm["workspaces"], &npm["workspaces"]["packages"]];
    let mut globs = GitignoreBuilder::new("");
    for glob in lists.into_iter().find_map(Value::as_array)?.iter().filter_map(Value::as_str) {
        let (sign, glob) = glob.strip_prefix('!').map_or(("", glob), |rest| ("!", rest));
        // A glob that is not valid matches no member.
        _ = globs.add_line(None, &format!("{sign}/{}", glob.trim_start_matches("./")));
    }
    globs.build().ok()
}
