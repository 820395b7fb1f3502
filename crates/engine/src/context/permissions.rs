//! The helpers and filters that ask about the author's standing in the repository.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use serde_json::Value;
use visor_expr::{Data, Filter};

use crate::{Author, Job};

/// Highest first.
const LEVELS: [&str; 7] =
    ["OWNER", "MEMBER", "COLLABORATOR", "CONTRIBUTOR", "FIRST_TIME_CONTRIBUTOR", "FIRST_TIMER", "NONE"];
pub(super) const NAMES: [&str; 6] =
    ["hasMinPermission", "isOwner", "isMember", "isCollaborator", "isContributor", "isFirstTimer"];
const FILTER_NAMES: [&str; 6] =
    ["has_min_permission", "is_owner", "is_member", "is_collaborator", "is_contributor", "is_first_timer"];
fn rank(association: &str) -> Option<usize> {
    LEVELS.iter().position(|level| level.eq_ignore_ascii_case(association.trim()))
}

fn author_rank(job: &Job) -> Option<usize> {
    match &job.trigger().author {
        Author::Local => Some(0),
        Author::Association(association) => rank(association),
        Author::Unknown => None,
    }
}

fn answer(helper: &str, author: Option<usize>, arguments: &[Value]) -> Result<Value, String> {
    let at_least = |level: &str| {
        let needed = rank(level).ok_or_else(|| {
            format!("`{level}` is not a permission level; use one of {}", LEVELS.join(", "))
        })?;
        Ok(author.is_some_and(|author| author <= needed).into())
    };
    match helper {
        "hasMinPermission" => at_least(arguments.first().and_then(Value::as_str).unwrap_or_default()),
        "isFirstTimer" => Ok(author.is_some_and(|author| LEVELS[author].starts_with("FIRST_TIME")).into()),
        _ => at_least(helper.trim_start_matches("is")),
    }
}

pub(super) fn helper(job: &Job, name: &str) -> Option<Data> {
    let name = NAMES.into_iter().find(|known| *known == name)?;
    let author = author_rank(job);
    let named_unknown_level = job.named_unknown_level.clone();
    Some(Data::function(move |arguments| {
        answer(name, author, arguments)
            .map(Some)
            .inspect_err(|_| named_unknown_level.store(true, Ordering::Relaxed))
    }))
}

pub(super) fn filter(job: &Job, name: &str) -> Option<Filter> {
    let helper = NAMES[FILTER_NAMES.iter().position(|known| *known == name)?];
    let author = author_rank(job);
    Some(Arc::new(move |input, arguments, _| {
        let given = input.as_str().filter(|association| !association.is_empty());
        answer(helper, given.map_or(author, rank), arguments)
    }))
}
