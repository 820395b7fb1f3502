//! Gives a workspace its own build output, if it holds other code than the user's files do.
//!
//! Cargo, Maven and `tsc --build` take any output that is newer than its source to be up to date. If we built
//! other code into the user's folder, their next build would replay our result.

use std::fs;
use std::path::Path;

use visor_host::link;

use super::files::{LARGE_FILE, copy_file, readable_entries, tolerate_unreadable};
use crate::error::{Result, failed_to};

/// The shared folders whose content is made from the project's own code, and is not checked against it again.
const NAMES: [&str; 5] = ["target", "_build", ".svelte-kit", ".nuxt", "__pycache__"];
/// The hidden folders of `node_modules` that hold installed packages. Tools write into any other.
const PACKAGE_STORES: [&str; 5] = [".bin", ".bun", ".deno", ".pnpm", ".store"];
/// The large folders of Cargo that it makes again if it needs them.
const CARGO_SKIPPED: [&str; 4] = ["incremental", "doc", "package", "tmp"];
const CARGO_LIBRARIES: [&str; 6] = ["rlib", "rmeta", "so", "dylib", "dll", "o"];
/// Links to folders are followed, so the depth is limited in case they form a loop.
const MAX_DEPTH: usize = 32;

pub(super) fn is_build_output(dir: &Path) -> bool {
    NAMES.iter().any(|name| dir.ends_with(name)) || is_cargos(dir)
}

/// True if `dir` is a folder such as `node_modules/.tmp` or `node_modules/.prisma`.
pub(super) fn is_output_among_packages(dir: &Path) -> bool {
    let name = dir.file_name().unwrap_or_default().to_string_lossy();
    let is_among_packages = dir.parent().is_some_and(|parent| parent.ends_with("node_modules"));
    is_among_packages && name.starts_with('.') && !PACKAGE_STORES.contains(&&*name) && dir.is_dir()
}

fn is_cargos(dir: &Path) -> bool {
    dir.join(".rustc_info.json").exists()
}

/// Copies the build output in `source` to `copy`. Cargo's libraries and programs are only linked to: it
/// replaces such a file, and never writes into it.
pub(super) fn copy(source: &Path, copy: &Path) -> Result<()> {
    // Tools do without these. The first can hold gigabytes, and Python takes its own for current if the source has the
    // same size and was saved in the same second.
    if source.ends_with("node_modules/.cache") || source.ends_with("__pycache__") {
        return fs::create_dir_all(copy).map_err(failed_to("create", copy));
    }
    let is_cargos = is_cargos(source);
    let mut pending = vec![(source.to_owned(), copy.to_owned(), 0)];
    while let Some((source, copy, depth)) = pending.pop() {
        fs::create_dir_all(&copy).map_err(failed_to("create", &copy))?;
        for entry in readable_entries(&source) {
            let (from, to) = (entry.path(), copy.join(entry.file_name()));
            let Ok(file) = fs::metadata(&from) else { continue };
            if file.is_dir() {
                let is_skipped = is_cargos && depth <= 2 && CARGO_SKIPPED.iter().any(|it| from.ends_with(it));
                if !is_skipped && depth < MAX_DEPTH {
                    pending.push((from, to, depth + 1));
                }
            } else if file.is_file() {
                let is_library =
                    from.extension().is_some_and(|it| CARGO_LIBRARIES.iter().any(|own| it == *own));
                // A build script writes into the files of its `out` folder.
                let is_replaced = !from.ancestors().take(depth + 1).any(|dir| dir.ends_with("out"));
                let is_linked = is_cargos && is_replaced && (is_library || file.len() > LARGE_FILE);
                let made = if is_linked { link(&from, &to) } else { copy_file(&from, &to) };
                made.or_else(|error| tolerate_unreadable(&from, error))?;
            }
        }
    }
    Ok(())
}
