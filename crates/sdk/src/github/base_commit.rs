//! Finds the commit that `filter: new` compares a change with.

use visor_change::BaseCommit;

use super::{GithubCheckout, GithubReadError, Topic};

impl GithubCheckout {
    /// Fetches the commit that holds what programs see, but for the change of `topic`. `seen` is the commit that
    /// they see. Returns `None` if `topic` has no change, as for an issue.
    pub async fn base_commit(
        &self,
        topic: &Topic,
        seen: &str,
    ) -> Result<Option<BaseCommit>, GithubReadError> {
        let Some((base, head)) = topic.base_and_head() else { return Ok(None) };
        let id = match &self.parents(seen).await[..] {
            // A trial merge also holds what the base branch has gained since, which the change did not cause.
            [merged_into, merged] if merged == head => merged_into.clone(),
            _ => self.quick_merge_base(base, head).await?,
        };
        Ok(Some(BaseCommit { repository: self.with_commit(&id).await?, id }))
    }
}
