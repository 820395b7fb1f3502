//! Whose files are whose, in folders that several users share.

use std::fs::Metadata;

/// The id of this process's user, if the file belongs to another. On Windows each user has a temporary
/// folder of their own, so the question does not arise.
pub fn own_id_if_foreign(file: &Metadata) -> Option<u32> {
    cfg_select! {
        unix => {
            let own = rustix::process::geteuid().as_raw();
            (std::os::unix::fs::MetadataExt::uid(file) != own).then_some(own)
        }
        windows => {
            _ = file;
            None
        }
    }
}
