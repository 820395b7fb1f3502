//! Checks who owns a file, for folders such as `/tmp` that several users share.

use std::fs::Metadata;

/// Returns the id of this process's user if `file` belongs to someone else. On Windows each user has their
/// own temporary folder, so it always returns `None`.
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
