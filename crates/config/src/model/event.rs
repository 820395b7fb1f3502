//! The events that start a run.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr, VariantArray, VariantNames};

/// What started a run. A step's `on` lists the events for which it runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[derive(Display, EnumString, IntoStaticStr, VariantArray, VariantNames)]
#[strum(serialize_all = "snake_case", parse_err_ty = UnknownEvent, parse_err_fn = unknown_event)]
pub enum Event {
    /// A pull request was opened.
    PrOpened,
    /// A pull request got new commits.
    PrUpdated,
    /// A pull request was closed or merged.
    PrClosed,
    /// An issue was opened.
    IssueOpened,
    /// Someone commented on an issue or a pull request.
    IssueComment,
    /// Someone started the run by hand.
    Manual,
    /// A schedule came due.
    Schedule,
    /// A webhook arrived.
    WebhookReceived,
    /// A Slack message arrived.
    SlackMessage,
    /// A Telegram message arrived.
    TelegramMessage,
    /// An email arrived.
    EmailMessage,
    /// A WhatsApp message arrived.
    WhatsappMessage,
    /// A Teams message arrived.
    TeamsMessage,
}

impl Event {
    /// Lists every event.
    pub fn all() -> impl Iterator<Item = Self> {
        <Self as VariantArray>::VARIANTS.iter().copied()
    }

    /// Returns the event's name as it is written in a step's `on`.
    pub fn as_str(self) -> &'static str {
        self.into()
    }

    /// True if the event comes from a chat service. Such events load, but never occur in this version.
    pub fn is_chat(self) -> bool {
        use Event::*;
        matches!(self, SlackMessage | TelegramMessage | EmailMessage | WhatsappMessage | TeamsMessage)
    }
}

/// The error of parsing a name that is not an [`Event`].
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("unknown event `{0}`; expected one of: {names}", names = <Event as VariantNames>::VARIANTS.join(", "))]
pub struct UnknownEvent(pub String);

fn unknown_event(name: &str) -> UnknownEvent {
    UnknownEvent(name.into())
}
