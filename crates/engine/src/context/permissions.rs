//! The JavaScript helpers and the filters that ask about the author's permission level in the repository.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use serde_json::Value;
use visor_expr::{Data, Filter};

use crate::{Author, Job};

/// The permission levels that a configuration can name, highest first.
const LEVELS: [&str; 7] =
    ["OWNER", "MEMBER", "COLLABORATOR", "CONTRIBUTOR", "FIRST_TIME_CONTRIBUTOR", "FIRST_TIMER", "NONE"];

/// Each helper's name in JavaScript, its name as a filter, and what it tests.
pub(super) const HELPERS: [(&str, &str, LevelTest); 6] = [
    ("hasMinPermission", "has_min_permission", LevelTest::AtLeastArgument),
    ("isOwner", "is_owner", LevelTest::AtLeast("OWNER")),
    ("isMember", "is_member", LevelTest::AtLeast("MEMBER")),
    ("isCollaborator", "is_collaborator", LevelTest::AtLeast("COLLABORATOR")),
    ("isContributor", "is_contributor", LevelTest::AtLeast("CONTRIBUTOR")),
    ("isFirstTimer", "is_first_timer", LevelTest::OneOf(["FIRST_TIME_CONTRIBUTOR", "FIRST_TIMER"])),
];

#[derive(Clone, Copy)]
pub(super) enum LevelTest {
    AtLeastArgument,
    AtLeast(&'static str),
    OneOf([&'static str; 2]),
}

#[derive(Debug, thiserror::Error)]
#[error("`{level}` is not a permission level; use one of {}", LEVELS.join(", "))]
struct UnknownLevel {
    level: String,
}

impl LevelTest {
    /// Tests the `author`'s level. An author whose level is not known passes no test.
    fn check(self, author: Option<&str>, arguments: &[Value]) -> Result<Value, UnknownLevel> {
        let rank = |level: &str| LEVELS.iter().position(|known| known.eq_ignore_ascii_case(level.trim()));
        let author = author.and_then(rank);
        let lowest = match self {
            Self::AtLeastArgument => arguments.first().and_then(Value::as_str).unwrap_or_default(),
            Self::AtLeast(level) => level,
            Self::OneOf(levels) => return Ok(author.is_some_and(|it| levels.contains(&LEVELS[it])).into()),
        };
        let lowest = rank(lowest).ok_or_else(|| UnknownLevel { level: lowest.to_owned() })?;
        Ok(author.is_some_and(|author| author <= lowest).into())
    }
}

pub(super) fn author_level(job: &Job) -> Option<&str> {
    match &job.trigger().author {
        Author::Local => Some(LEVELS[0]),
        Author::Association(level) => Some(level),
        Author::Unknown => None,
    }
}

pub(super) fn helper(job: &Job, name: &str) -> Option<Data> {
    let (.., test) = HELPERS.into_iter().find(|(known, ..)| *known == name)?;
    let job = job.clone();
    Some(Data::function(move |arguments| {
        let answer = test.check(author_level(&job), arguments);
        job.signals.named_unknown_level.fetch_or(answer.is_err(), Ordering::Relaxed);
        Ok(Some(answer.map_err(|error| error.to_string())?))
    }))
}

/// Returns the filter called `name`. It tests the level that is its input, or the author's if that is empty.
pub(super) fn filter(job: &Job, name: &str) -> Option<Filter> {
    let (.., test) = HELPERS.into_iter().find(|(_, known, _)| *known == name)?;
    let job = job.clone();
    Some(Arc::new(move |input, arguments, _| {
        let level = input.as_str().filter(|level| !level.is_empty()).or(author_level(&job));
        test.check(level, arguments).map_err(|error| error.to_string())
    }))
}
