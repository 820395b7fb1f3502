//! The temporary clone, until the agent gets it.

use std::path::PathBuf;

use visor_change::OwnedDir;

use crate::access::Access;
use crate::git::Git;
use crate::{Error, Host, Options, Outcome, Target};

pub(crate) struct Checkout {
    pub path: PathBuf,
    /// Signed in, and so only for use before the agent starts.
    pub git: Git,
}

/// The folder in which clones are made.
pub(crate) fn parent(options: &Options, host: &Host) -> PathBuf {
    host.dir.join(options.tmp_dir.as_deref().unwrap_or(host.env.temp_dir()))
}

impl Checkout {
    /// Clones the target's repository, on its default branch. `outcome` owns the folder.
    pub async fn make(
        target: &Target,
        access: &Access,
        options: &Options,
        host: &Host,
        outcome: &mut Outcome,
    ) -> Result<Self, Error> {
        let parent = parent(options, host);
        if !parent.is_dir() {
            return Err(Error::Failed(format!(
                "cannot make a folder in {}, which is no folder; name another with --tmp-dir",
                parent.display()
            )));
        }
        let name = format!("revisor-{}", std::process::id());
        let folder = OwnedDir::create(&parent, &name, options.keep).map_err(Error::failed)?;
        let path = outcome.folder.insert(folder).path().join(&target.repo);
        outcome.summary.temp_path = path.to_string_lossy().into_owned();
        tracing::info!("cloning {}", target.repository());
        let (git, url) = (access.signed_in_git(host), access.git_url(&target.repository()));
        git.run(&["clone", "--quiet", "--origin=origin", "--", &url, &outcome.summary.temp_path]).await?;
        Ok(Self { git: git.at(&path), path })
    }

    /// Fetches `reference` from `remote`, and switches to it as `branch`.
    pub async fn switch_to(&self, remote: &str, reference: &str, branch: &str) -> Result<(), Error> {
        self.git.run(&["fetch", "--quiet", "--", remote, reference]).await?;
        self.git.run(&["checkout", "--quiet", "-B", branch, "FETCH_HEAD"]).await.map(drop)
    }

    pub async fn head(&self) -> Result<String, Error> {
        self.git.run(&["rev-parse", "--verify", "HEAD"]).await
    }
}
