//! Decides how far the code under review is trusted, and from that where programs run and what they see.

use visor::Secrets;
use visor_github::PullRequest;
use visor_github::event::WebhookEvent;

const DEPENDABOT: &str = "dependabot[bot]";

/// Whether the job has secrets, and whether the code under review comes from a fork.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Trust {
    /// The repository's own code.
    Own,
    /// GitHub gave the job no secrets, so there are none to protect.
    NoSecrets,
    /// A fork's code, in a job that has secrets.
    ForkWithSecrets,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum ProgramSite {
    /// In what the workflow checked out.
    Checkout,
    /// In a copy of the commit under review, which the workflow did not check out.
    CopyOfCommit,
    Nowhere,
}

impl Trust {
    pub fn of(event: &WebhookEvent, pull: Option<&PullRequest>) -> Self {
        let Some(pull) = pull else { return Self::Own };
        let by_dependabot = event.sender.login == DEPENDABOT;
        match event.name.as_str() {
            "pull_request" if pull.is_from_fork() || by_dependabot => Self::NoSecrets,
            _ if pull.is_from_fork() => Self::ForkWithSecrets,
            "pull_request_target" if by_dependabot => Self::NoSecrets,
            _ => Self::Own,
        }
    }

    pub fn secrets(self) -> Secrets {
        if self == Self::ForkWithSecrets { Secrets::NoneForPrograms } else { Secrets::All }
    }

    /// Where steps may run programs. `checked_out` is true if the workflow checked out the reviewed code.
    pub fn site(self, checked_out: bool) -> ProgramSite {
        match self {
            _ if checked_out => ProgramSite::Checkout,
            Self::ForkWithSecrets => ProgramSite::Nowhere,
            Self::Own | Self::NoSecrets => ProgramSite::CopyOfCommit,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn trust(event: &str, sender: &str, head_repository: &str) -> Trust {
        let branch = |repository| json!({ "ref": "x", "sha": "a", "repo": { "full_name": repository } });
        let pull = json!({ "number": 1, "head": branch(head_repository), "base": branch("acme/widgets") });
        let mut event_of = WebhookEvent::parse("other", &json!({ "sender": { "login": sender } })).unwrap();
        event_of.name = event.to_owned();
        Trust::of(&event_of, Some(&serde_json::from_value(pull).unwrap()))
    }

    #[test]
    fn a_forks_code_never_runs_beside_secrets_unless_the_workflow_checked_it_out() {
        for event in ["pull_request_target", "issue_comment", "workflow_run"] {
            for sender in ["mia", DEPENDABOT] {
                let trust = trust(event, sender, "otto/widgets");
                assert_eq!(trust, Trust::ForkWithSecrets, "{event}");
                assert_eq!(
                    (trust.site(false), trust.site(true)),
                    (ProgramSite::Nowhere, ProgramSite::Checkout)
                );
            }
        }
    }

    #[test]
    fn a_command_runs_programs_on_a_branch_of_the_repository() {
        assert_eq!(trust("issue_comment", "mia", "acme/widgets").site(false), ProgramSite::CopyOfCommit);
    }

    #[test]
    fn forks_and_dependabot_get_no_secrets_on_pull_request() {
        assert_eq!(trust("pull_request", "otto", "otto/widgets"), Trust::NoSecrets);
        assert_eq!(trust("pull_request", DEPENDABOT, "acme/widgets"), Trust::NoSecrets);
    }
}
