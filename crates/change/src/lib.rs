//! The change under review, read from a repository or a diff, and workspaces that hold it.
//!
//! Every function in this crate blocks, and none changes a ref or a file of the user's repository.

mod change;
mod error;
mod hunk;
mod new_side;
mod parse;
mod private_files;
mod repository;
mod source_file;
mod workspace;

pub use change::{Change, ChangedFile, FileStatus, Patch};
pub use error::ChangeError;
pub use hunk::{Hunk, Line, LineKind};
pub use private_files::PrivateFiles;
pub use repository::{
    BaseCommit, CommitSummary, History, Release, Repository, Revision, StagedFiles, WorkingTreeChange,
    trust_any_owner,
};
pub use source_file::is_source_name;
pub use workspace::{OwnedDir, Workspace, WorkspaceOptions, is_rebuildable};
