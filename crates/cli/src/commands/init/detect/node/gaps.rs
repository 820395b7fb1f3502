//! Where the steps for Node cannot count on a tool, or leave code unchecked.

use super::NodeProjects;
use crate::commands::init::detect::{DetectedLinters, some_of};
use crate::commands::init::files::ancestors;
use crate::commands::init::linters::{Installer, WhenMissing};
use crate::commands::init::setup::depends_on;
use crate::commands::init::step::LinterStep;

impl NodeProjects<'_> {
    /// Settings may be there only for an editor, so a tool that the project neither lists nor runs may be missing.
    pub(super) fn relax_if_unlisted(&self, step: &mut LinterStep) {
        let Installer::NodePackage(Some(name)) = step.linter.installer else { return };
        let packages = ancestors(&step.dir).filter_map(|dir| self.packages.get(dir));
        let is_run = packages.flat_map(|it| &it.scripts.calls).any(|call| call.tool.linter == step.linter);
        if !is_run && !depends_on(self.files, &step.dir, name) {
            step.linter.when_missing = WhenMissing::DependsOnMachine;
            step.linter.advice = "add it to the project's packages";
        }
    }

    pub(super) fn note_gaps(&self, found: &mut DetectedLinters) {
        let is_in_member = |step: &LinterStep| self.packages.get(&*step.dir).is_some_and(|it| it.is_member);
        if found.steps.iter().any(is_in_member) {
            let note =
                "Some steps run in one member of a workspace: copy them for a member that is added later.";
            found.notes.insert(note.into());
        }
        let is_skipped = |dir: &&str| {
            !self.packages.contains_key(dir)
                && !regex::regex!("(?i)(?:^|/)_*(?:test|fixture|template|e2e|spec)").is_match(dir)
                && self.files.document(dir, "package.json")["scripts"]["lint"].is_string()
        };
        let skipped: Vec<_> =
            self.files.folders_with(|name| name == "package.json").into_iter().filter(is_skipped).collect();
        if !skipped.is_empty() {
            let names = some_of(&skipped);
            found
                .notes
                .insert(format!("Examples and playgrounds got no step for their `lint` script: {names}."));
        }
    }
}
