//! The change as a review reads it: each file written out for the model, or set aside with a reason.

use std::collections::HashSet;
use std::sync::Arc;

use visor_ai::Redactor;
use visor_change::{Change, ChangedFile, FileStatus, Patch};
use visor_config::Review;
use visor_findings::{Covered, SkippedFor};
use visor_host::FileSource;

use super::base::{Base, Guidance};
use super::parts::Piece;
use super::skip::Skips;
use crate::ai::diff::{self, Surroundings};
use crate::ai::tags::escape_code;

/// The enclosing code that all files share, and that one may take, on top of what their patches earn.
const SHARED_ENCLOSING_BYTES: usize = 16_000;
const FILE_ENCLOSING_BYTES: usize = 2_000;
/// How many files are fetched for their enclosing code, where each costs a request.
const MAX_REMOTE_READS: usize = 50;

/// What a review is made from.
pub(super) struct Sources {
    pub change: Arc<Change>,
    pub from_fork: bool,
    pub code: Arc<dyn FileSource>,
    pub base: Option<Arc<dyn FileSource>>,
    pub settings: Review,
    pub redact: Redactor,
    /// The files to show, if the others were reviewed before.
    pub only: Option<HashSet<String>>,
}

#[derive(Default)]
pub(super) struct Material {
    pub pieces: Vec<Piece>,
    /// For each file of the change, what becomes of it if every request succeeds.
    pub statuses: Vec<Covered>,
    pub guidance: Guidance,
}

impl Sources {
    /// Blocks while it reads files. Fails on a bad glob in `review.ignore`.
    pub fn prepare(&self) -> Result<Material, globset::Error> {
        let base = Base::new(self.base.as_ref());
        let paths: Vec<&str> = self.change.files.iter().map(|file| file.path.as_str()).collect();
        let skips = Skips::new(&self.settings.ignore, &base, &paths, self.from_fork)?;
        let mut material = Material::default();
        if self.settings.guidance {
            material.guidance = Guidance::load(&base, &paths, &self.redact);
        }
        let mut reads_left = if self.code.is_remote() { MAX_REMOTE_READS } else { usize::MAX };
        for (index, file) in self.change.files.iter().enumerate() {
            let is_shown = self.only.as_ref().is_none_or(|only| only.contains(&file.path));
            let mut skipped = skips.reason(file);
            let is_edited = matches!(file.status, FileStatus::Modified | FileStatus::Renamed)
                && file.patch.text().is_some_and(|patch| !patch.is_empty());
            let mut text = None;
            if is_edited && skipped.is_none() && reads_left > 0 && (is_shown || !self.code.is_remote()) {
                reads_left -= 1;
                text = self.code.read_text(&file.path).ok();
            }
            if text.as_ref().is_some_and(|text| skips.has_old_header(file, text)) {
                skipped = Some(SkippedFor::Generated);
            }
            if is_shown && skipped != Some(SkippedFor::Ignored) {
                material.pieces.push(self.piece(index, file, skipped, text));
            }
            material.statuses.push(match (skipped, &file.patch) {
                (Some(reason), _) => Covered::Skipped { reason },
                (None, Patch::Unavailable(why)) => {
                    Covered::Failed { cause: format!("its patch is missing: {why}") }
                }
                (None, Patch::Binary) => {
                    Covered::Failed { cause: "it is named like source code, and is not text".to_owned() }
                }
                (None, _) => Covered::Reviewed,
            });
        }
        Ok(material)
    }

    fn piece(
        &self,
        index: usize,
        file: &ChangedFile,
        skipped: Option<SkippedFor>,
        text: Option<String>,
    ) -> Piece {
        let body = match skipped {
            None | Some(SkippedFor::Binary) => {
                let files = self.only.as_ref().map_or(self.change.files.len(), HashSet::len).max(1);
                let earned = file.patch.text().unwrap_or_default().len() / 2;
                let allowance = earned + (SHARED_ENCLOSING_BYTES / files).min(FILE_ENCLOSING_BYTES);
                let surroundings = text.as_deref().map(|text| Surroundings { text, allowance });
                diff::numbered(file, surroundings, &self.redact)
            }
            Some(reason) => format!("Its content is not shown ({}).\n", reason.label()),
        };
        let heading = (self.redact)(&diff::heading(file));
        Piece::of_file(index, &file.path, escape_code(&heading).into_owned(), escape_code(&body).into_owned())
    }
}

impl Material {
    /// Whether there is any code to read.
    pub fn has_code(&self) -> bool {
        self.pieces.iter().filter_map(|piece| piece.file).any(|file| self.statuses[file] == Covered::Reviewed)
    }
}
