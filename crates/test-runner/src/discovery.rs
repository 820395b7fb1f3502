//! Finds the suite files that `visor test` is to run, from a path, a glob or the current directory.

use std::fs;
use std::path::{Path, PathBuf};

use globset::GlobBuilder;
use ignore::WalkBuilder;
use tracing::warn;
use visor_config::{limits, parse_yaml};

const SKIPPED_FOLDERS: [&str; 7] = [".git", "node_modules", "dist", "output", "tmp", ".schema-tmp", ".visor"];
const USUAL_NAMES: [&str; 4] =
    ["defaults/visor.tests.yaml", "defaults/visor.tests.yml", ".visor.tests.yaml", ".visor.tests.yml"];

pub struct SuiteFiles {
    /// The path of each suite, with the name that messages and reports use for it. Sorted by path.
    pub files: Vec<(PathBuf, String)>,
    /// True if a folder or a glob was searched, false if a single file was chosen.
    pub(crate) searched: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum DiscoveryError {
    #[error("no test suite was found here; write one as NAME.tests.yaml, or give its path")]
    Nothing,
    #[error("cannot open `{path}`: {cause}")]
    Unreadable { path: String, cause: std::io::Error },
    #[error("`{0}` lies outside the current directory; run `visor test` from a folder above it")]
    Outside(String),
    #[error(transparent)]
    Glob(#[from] globset::Error),
}

impl SuiteFiles {
    /// Finds the suites at `wanted`: a file, a folder or a glob. Without it, all of `dir` is searched, unless
    /// `prefers_usual` is set and `dir` has a file of `USUAL_NAMES`. `dir` must be a canonical path.
    pub fn find(dir: &Path, wanted: Option<&str>, prefers_usual: bool) -> Result<Self, DiscoveryError> {
        let Some(wanted) = wanted else {
            if prefers_usual && let Some(usual) = usual_suite(dir) {
                return Ok(Self::new(dir, vec![usual], false));
            }
            let paths = search(dir, |_| true);
            if paths.is_empty() {
                return Err(DiscoveryError::Nothing);
            }
            return Ok(Self::new(dir, paths, true));
        };
        let paths = match visor_host::real_path(dir.join(wanted)) {
            Ok(folder) if folder.is_dir() => search(&folder, |_| true),
            Ok(file) if !file.starts_with(dir) => return Err(DiscoveryError::Outside(wanted.to_owned())),
            Ok(mut file) => {
                if !is_named_as_suite(&file)
                    && let Some(usual) = file.parent().and_then(usual_suite)
                {
                    let name = name_of(&usual, dir);
                    warn!("`{wanted}` is not named *.tests.yaml, so {name} is used instead");
                    file = usual;
                }
                return Ok(Self::new(dir, vec![file], false));
            }
            Err(_) if wanted.contains(['*', '?']) => search_glob(dir, wanted)?,
            Err(cause) => return Err(DiscoveryError::Unreadable { path: wanted.to_owned(), cause }),
        };
        if paths.is_empty() {
            warn!("no test suite was found in `{wanted}`");
        }
        Ok(Self::new(dir, paths, true))
    }

    fn new(dir: &Path, paths: Vec<PathBuf>, searched: bool) -> Self {
        Self { files: paths.iter().map(|path| (path.clone(), name_of(path, dir))).collect(), searched }
    }
}

fn name_of(path: &Path, dir: &Path) -> String {
    path.strip_prefix(dir).unwrap_or(path).to_string_lossy().into_owned()
}

fn usual_suite(dir: &Path) -> Option<PathBuf> {
    USUAL_NAMES.iter().map(|name| dir.join(name)).find(|path| path.is_file())
}

fn search_glob(dir: &Path, glob: &str) -> Result<Vec<PathBuf>, DiscoveryError> {
    let fixed = &glob[..glob.find(['*', '?']).unwrap_or_default()];
    let (folder, pattern) = glob.split_at(fixed.rfind('/').map_or(0, |slash| slash + 1));
    let matcher = GlobBuilder::new(pattern).literal_separator(true).build()?.compile_matcher();
    // Nothing matches in a folder that is not there.
    let Ok(root) = visor_host::real_path(dir.join(folder)) else { return Ok(Vec::new()) };
    Ok(search(&root, |path| path.strip_prefix(&root).is_ok_and(|inside| matcher.is_match(inside))))
}

fn search(root: &Path, is_wanted: impl Fn(&Path) -> bool) -> Vec<PathBuf> {
    let walk = WalkBuilder::new(root)
        .standard_filters(false)
        .filter_entry(|entry| !SKIPPED_FOLDERS.iter().any(|name| entry.file_name() == *name))
        .build();
    let entries = walk.filter_map(|entry| entry.inspect_err(|error| warn!("not searched: {error}")).ok());
    let mut found: Vec<_> = entries
        .map(ignore::DirEntry::into_path)
        .filter(|path| path.extension().is_some_and(|extension| extension == "yaml" || extension == "yml"))
        .filter(|path| is_wanted(path) && path.is_file() && (is_named_as_suite(path) || has_cases(path)))
        .collect();
    found.sort_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    found
}

fn is_named_as_suite(path: &Path) -> bool {
    [".tests.yaml", ".tests.yml"].iter().any(|ending| path.to_string_lossy().ends_with(ending))
}

fn has_cases(path: &Path) -> bool {
    if !fs::metadata(path).is_ok_and(|file| file.len() <= limits::FILE_BYTES as u64) {
        return false;
    }
    let Ok(bytes) = fs::read(path) else { return false };
    let text = visor_host::text(&bytes);
    if !(text.contains("tests") && text.contains("cases")) {
        return false;
    }
    let tree = parse_yaml(&text).inspect_err(|error| {
        if text.lines().any(|line| line.starts_with("tests:")) {
            warn!("{} looks like a suite, but is left out as invalid YAML: {error}", path.display());
        }
    });
    tree.is_ok_and(|tree| tree["tests"]["cases"].is_array())
}
