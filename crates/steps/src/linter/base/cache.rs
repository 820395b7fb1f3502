//! Keeps what a linter found in a commit, so that the base is not linted again in each run.

use std::collections::BTreeSet;
use std::fmt::Write as _;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use regex::regex;
use sha2::{Digest, Sha256};
use visor_change::{BaseCommit, Repository};
use visor_config::{CommandStep, LinterFindings};
use visor_engine::Job;
use visor_findings::linter::FindingOutline;
use visor_host::Environment;

/// The name of the cache's folder. The version in it must change whenever the format of the entries does.
const FOLDER: &str = "linters-v1";
/// An entry expires, because its key cannot cover all that a linter reads, such as a database of advisories.
const LIFETIME: Duration = Duration::from_secs(24 * 60 * 60);
/// The files and folders that package managers touch whenever they install something.
const INSTALL_RECORDS: [&str; 6] = [
    "node_modules/.package-lock.json",
    "node_modules/.modules.yaml",
    "node_modules/.yarn-state.yml",
    "node_modules/.yarn-integrity",
    ".venv/bin",
    "venv/bin",
];
/// Only the first words of a command are looked for on `PATH`. The rest of a long one is a list of files.
const MAX_WORDS: usize = 200;

/// The cache's entry for one command in one commit.
#[derive(Clone)]
pub(super) struct BaseCache {
    folder: PathBuf,
    key: String,
}

impl BaseCache {
    /// Returns the entry for the step's command in `base`, or `None` if the run has no cache. A template that
    /// cannot be rendered gives `None` too, and then fails the command with a message.
    pub async fn of(
        job: &Job,
        step: &CommandStep,
        settings: &LinterFindings,
        base: &BaseCommit,
    ) -> Option<Self> {
        let (folder, context) = (job.cache()?.join(FOLDER), job.context());
        let script = job.evaluator().render_shell(&step.exec, &context).await.ok()?;
        let stdin = job.render("stdin", step.stdin.as_deref().unwrap_or_default(), &context).await.ok()?;
        let dir = step.working_directory.as_deref().unwrap_or_default();
        let dir = job.start_dir().join(job.render("working_directory", dir, &context).await.ok()?.trim());
        let env = job.env().clone();
        let configured = job.config().env.keys().chain(job.step().env.keys()).map(String::as_str);
        let named = regex!(r"\$\{?[A-Za-z_][0-9A-Za-z_]*").find_iter(&script);
        let names = configured.chain(named.map(|name| name.as_str().trim_start_matches(['$', '{'])));
        let variables: Vec<_> = names.map(|name| (name, env.get(name))).collect();
        let mut key =
            format!("{:?}", (env!("CARGO_PKG_VERSION"), &base.id, &script, stdin, &dir, settings, variables));
        let repository = base.repository.clone();
        let versions = move || installed_versions(&script, &dir, &env, &repository);
        key += &tokio::task::spawn_blocking(versions).await.ok()?;
        Some(Self { folder, key: hex::encode(Sha256::digest(key)) })
    }

    pub fn read(&self) -> Option<Vec<FindingOutline>> {
        let file = Some(self.folder.join(&self.key)).filter(|file| !is_expired(file))?;
        serde_json::from_slice(&fs::read(file).ok()?).ok()
    }

    /// Stores the entry, and removes those that have expired.
    pub fn write(&self, findings: &[FindingOutline]) -> io::Result<()> {
        fs::create_dir_all(&self.folder)?;
        let entries = fs::read_dir(&self.folder)?.flatten().map(|entry| entry.path());
        // Another run may be removing the same entry.
        entries.filter(|file| is_expired(file)).for_each(|file| _ = fs::remove_file(file));
        let file = tempfile::NamedTempFile::new_in(&self.folder)?;
        fs::write(&file, serde_json::to_vec(findings)?)?;
        file.persist(self.folder.join(&self.key))?;
        Ok(())
    }
}

fn is_expired(file: &Path) -> bool {
    let written = fs::metadata(file).and_then(|file| file.modified());
    written.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > LIFETIME))
}

/// Returns a text that changes when a package of the project is installed anew, or a program or an ignored file that
/// `script` names. A new version of a linter, or of its settings, finds more in old code, and that must not look new.
fn installed_versions(script: &str, dir: &Path, env: &Environment, repository: &Repository) -> String {
    let words = regex!(r"[0-9A-Za-z_./-]+").find_iter(script).map(|word| word.as_str()).take(MAX_WORDS);
    let words: BTreeSet<_> = words.collect();
    // Any other relative path leads to a file of the repository, which the commit already stands for.
    let ignored =
        words.iter().map(|word| dir.join(word)).filter(|file| file.is_file() && repository.ignores(file));
    let names = words.iter().filter(|word| word.starts_with('/') || !word.contains('/'));
    let programs = names.filter_map(|name| env.find_program(name, dir));
    let records = dir.ancestors().flat_map(|dir| INSTALL_RECORDS.map(|record| dir.join(record)));
    let mut text = String::new();
    for path in programs.chain(ignored).chain(records) {
        if let Ok(file) = fs::metadata(&path) {
            _ = write!(text, "{:?}", (path, file.len(), file.modified().ok()));
        }
    }
    text
}
