//! Tries out an edited text of a file, by loading the configurations that use the file with that text.

use std::sync::Arc;

use serde_json::Value;

use super::{KeepReason, compare::check_same};
use crate::{
    Config, LoadError, Strictness,
    build::{BuildOutput, build},
    parse_yaml,
    source::{Document, Opener},
};

/// Reloads the file that is being migrated with each proposed text, without writing it to disk.
pub(super) struct Trial<'a> {
    /// Each load uses a clone of this opener, so a remote parent is downloaded only once.
    opener: Opener<'a>,
    file: Arc<Document>,
    /// The repository's configuration, which may use the file. `None` if there is none, or it is the file.
    top: Option<Arc<Document>>,
}

impl<'a> Trial<'a> {
    pub fn new(mut opener: Opener<'a>, file: &Arc<Document>) -> Self {
        let top = opener.discover().ok().flatten().filter(|top| top.name != file.name);
        Self { opener, file: file.clone(), top }
    }

    /// Loads the file with `text`: first alone, then as a part of the repository's configuration.
    /// Validation errors are ignored, because a file that others extend need not be complete.
    pub fn load(&self, text: &str) -> Result<Vec<Config>, LoadError> {
        let with_text = |text: &str| Document::new(&self.file.name, text, self.file.base.clone());
        let edited = with_text(text);
        let alone = match parse_yaml(text) {
            Ok(Value::Array(workflows)) => workflows.iter().map(|it| with_text(&it.to_string())).collect(),
            _ => vec![edited.clone()],
        };
        let mut configs = Vec::new();
        for document in &alone {
            let BuildOutput { config, notes, .. } = self.build(document, &edited);
            configs.push(config.ok_or_else(|| LoadError { diagnostics: notes.finish(Strictness::Run) })?);
        }
        configs.extend(self.top.as_ref().and_then(|top| self.build(top, &edited).config));
        Ok(configs)
    }

    /// Checks that the file, with `text`, loads to configurations that behave like those in `before`.
    pub fn check(&self, before: &[Config], text: &str) -> Result<(), KeepReason> {
        match self.load(text) {
            Ok(after) if after.len() == before.len() => {
                before.iter().zip(&after).try_for_each(|(before, after)| check_same(before, after))
            }
            _ => Err(KeepReason::WouldNotLoad),
        }
    }

    /// True if the repository's configuration extends, imports or runs the file.
    pub fn is_part_of_top(&self) -> bool {
        self.top.as_ref().is_some_and(|top| self.build(top, &self.file).used_files.contains(&self.file.name))
    }

    fn build(&self, root: &Arc<Document>, edited: &Arc<Document>) -> BuildOutput {
        let mut opener = self.opener.clone();
        opener.replacement = Some(edited.clone());
        build(opener, Strictness::Run, root, None)
    }
}
