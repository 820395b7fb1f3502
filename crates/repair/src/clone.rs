//! Makes the temporary clone, and puts it on the right branch before the agent gets it.

use std::path::PathBuf;

use visor_change::OwnedDir;
use visor_host::Git;

use crate::access::GithubConnection;
use crate::{Error, GithubAddress, RepairOutcome, RepairRequest};

pub(crate) struct TemporaryClone {
    pub path: PathBuf,
    /// Git with the GitHub token. It must not be used once the agent, which could add hooks, has started.
    pub git: Git,
}

impl TemporaryClone {
    /// Clones the repository at `address`, on its default branch. The folder lasts as long as `outcome` does.
    pub async fn make(
        address: &GithubAddress,
        access: &GithubConnection,
        request: &RepairRequest,
        outcome: &mut RepairOutcome,
    ) -> Result<Self, Error> {
        let parent = request.clones_dir();
        if !parent.is_dir() {
            return Err(Error::Failed(format!(
                "cannot make a folder in {}, which is no folder; name another with --tmp-dir",
                parent.display()
            )));
        }
        let name = format!("revisor-{}", std::process::id());
        let folder = OwnedDir::create(&parent, &name, request.options.keep).map_err(Error::failed)?;
        let path = outcome.folder.insert(folder).path().join(&address.repo);
        outcome.summary.temp_path = path.to_string_lossy().into_owned();
        tracing::info!("cloning {}", address.repository());
        let (git, url) = (&access.git, access.git_url(&address.repository()));
        git.run(&["clone", "--quiet", "--origin=origin", "--", &url, &outcome.summary.temp_path]).await?;
        Ok(Self { git: git.at(&path), path })
    }

    pub async fn switch_to(&self, remote: &str, reference: &str, branch: &str) -> Result<(), Error> {
        self.git.run(&["fetch", "--quiet", "--", remote, reference]).await?;
        self.git.run(&["checkout", "--quiet", "-B", branch, "FETCH_HEAD"]).await?;
        Ok(())
    }

    pub async fn head(&self) -> Result<String, Error> {
        Ok(self.git.run(&["rev-parse", "--verify", "HEAD"]).await?)
    }
}
