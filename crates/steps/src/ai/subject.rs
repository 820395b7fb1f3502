//! The `<context>` of a prompt: the pull request, local change or issue, and its thread.

use serde_json::Value;
use visor_ai::{Redactor, fitting_start, sent_size};
use visor_change::{ChangedFile, Patch};
use visor_engine::{Comment, Job, LogLevel, Subject, SubjectKind, Trigger};

use super::diff;
use super::tags::{Document, escape_code};

const CUT: &str = "\n(The rest is left out.)\n";
/// The tags and the date of a comment.
const COMMENT_FRAME: usize = 110;

/// What one request shows of a change.
pub(super) struct View<'a> {
    pub files: Vec<&'a ChangedFile>,
    /// Their diff; or, with no files, the summaries of the change's parts. Redacted and escaped, as is `guidance`.
    pub text: String,
    pub guidance: String,
    /// The most bytes of the description, and of the thread.
    pub prose_room: usize,
}

/// The whole subject.
pub(super) fn context(job: &Job, subject: &Subject, redact: &Redactor) -> String {
    let gaps = gaps(job, subject);
    if !gaps.is_empty() && (job.has_code_context() || job.step().role == visor_config::Role::Reviewer) {
        job.log(LogLevel::Warn, &format!("The model is not shown the whole change. {gaps}"));
    }
    let files = &subject.change.files;
    let shown = |file| format!("{}\n{}", diff::heading(file), diff::numbered(file, None, redact));
    let text = if job.has_code_context() { files.iter().map(shown).collect() } else { String::new() };
    let text = escape_code(&text).into_owned();
    let view = View { files: files.iter().collect(), text, guidance: String::new(), prose_room: usize::MAX };
    context_of(job, subject, &view, redact)
}

/// The same text for every step that has this view. What the parts of a change share comes first.
pub(super) fn context_of(job: &Job, subject: &Subject, view: &View, redact: &Redactor) -> String {
    let mut document = Document::new(redact);
    document.section("context", |document| {
        document.field("current_date", chrono::Utc::now().format("%Y-%m-%d"));
        if subject.kind == SubjectKind::Issue {
            document.section("issue", |document| {
                issue(document, subject, &job.trigger().payload["issue"]);
                thread(document, subject, job.trigger(), usize::MAX);
            });
            return;
        }
        if !view.guidance.is_empty() {
            document.section("repository_guidance", |document| document.line(&view.guidance));
        }
        document.section("pull_request", |document| {
            // What a part shows must not change with the other parts, or no cached reply would outlive an edit.
            let is_part = (1..subject.change.files.len()).contains(&view.files.len());
            metadata(document, subject, is_part);
            if !(is_part && is_local(subject)) {
                document.field("description", shortened(&redact(&subject.body), view.prose_room));
            }
            files_summary(document, &view.files);
            let others = if is_part { "The change has other files too. " } else { "" };
            document.field("not_shown", others.to_owned() + &gaps(job, subject));
            if view.files.is_empty() && !view.text.is_empty() {
                document.section("part_summaries", |document| document.line(&view.text));
            } else if !view.text.is_empty() {
                document.section("full_diff", |document| {
                    document.line(format_args!("{}\n{}", diff::LEGEND, view.text))
                });
            }
            thread(document, subject, job.trigger(), view.prose_room);
        });
    });
    document.finish()
}

/// A context without its first field, so that a cached reply outlives midnight.
pub(super) fn without_date(context: &str) -> &str {
    context.split_once("</current_date>").map_or(context, |(_, rest)| rest)
}

/// `text` within `room` bytes of a request, saying so if it was cut.
pub(super) fn shortened(text: &str, room: usize) -> String {
    match room.checked_sub(sent_size(CUT)) {
        _ if sent_size(text) <= room => text.to_owned(),
        Some(room) => format!("{}{CUT}", fitting_start(text, room)),
        None => String::new(),
    }
}

/// Sentences on what is missing from the change.
fn gaps(job: &Job, subject: &Subject) -> String {
    if !job.has_code_context() {
        return "Code context is off, so the changed files are named and their diff is left out.".to_owned();
    }
    let files = subject.change.files.iter();
    let unavailable = files.filter(|file| matches!(file.patch, Patch::Unavailable(_))).count();
    let gaps = [
        subject.unreadable.clone(),
        subject.change.omitted.clone(),
        (unavailable > 0).then(|| format!("The changes to {unavailable} of the files could not be fetched")),
    ];
    let sentences = gaps.into_iter().flatten().map(|gap| format!("{}.", gap.trim_end_matches('.')));
    sentences.collect::<Vec<_>>().join(" ")
}

/// A local change's title and description only state its size.
fn is_local(subject: &Subject) -> bool {
    subject.number == 0
}

fn metadata(document: &mut Document, subject: &Subject, is_part: bool) {
    let change = &subject.change;
    document.section("metadata", |document| {
        if !(is_part && is_local(subject)) {
            heading(document, subject);
        }
        document.field("base_branch", &subject.base);
        // Prompts know the branch with the change by this name.
        document.field("target_branch", &subject.head);
        if is_part {
            return;
        }
        document.field("total_additions", subject.additions());
        document.field("total_deletions", subject.deletions());
        document.field("files_changed_count", change.files.len());
    });
}

fn files_summary(document: &mut Document, files: &[&ChangedFile]) {
    document.section("files_summary", |document| {
        for file in files {
            document.section("file", |document| {
                document.field("filename", &file.path);
                document.field("status", file.status.as_str());
                document.field("additions", file.additions);
                document.field("deletions", file.deletions);
            });
        }
    });
}

fn issue(document: &mut Document, subject: &Subject, payload: &Value) {
    let names = |list: &str, field: &str| {
        let entries = payload[list].as_array().into_iter().flatten();
        entries.filter_map(|entry| entry[field].as_str()).collect::<Vec<_>>().join(", ")
    };
    document.section("metadata", |document| {
        heading(document, subject);
        for name in ["state", "created_at", "updated_at"] {
            document.field(name, payload[name].as_str().unwrap_or_default());
        }
        document.field("comments_count", subject.comments.len());
    });
    document.field("description", &subject.body);
    document.field("labels", names("labels", "name"));
    document.field("assignees", names("assignees", "login"));
    document.field("milestone", payload["milestone"]["title"].as_str().unwrap_or_default());
}

fn heading(document: &mut Document, subject: &Subject) {
    if subject.number > 0 {
        document.field("number", subject.number);
    }
    document.field("title", &subject.title);
    document.field("author", &subject.author);
}

/// The comment that caused the run, after the latest others that fit in `room` bytes.
fn thread(document: &mut Document, subject: &Subject, trigger: &Trigger, mut room: usize) {
    let is_trigger = |comment: &Comment| {
        trigger
            .comment
            .as_ref()
            .is_some_and(|asked| asked.author == comment.author && asked.body == comment.body)
    };
    let fits = |comment: &&Comment| {
        let left = room.checked_sub(COMMENT_FRAME + sent_size(&comment.author) + sent_size(&comment.body));
        left.map(|left| room = left).is_some()
    };
    let history: Vec<_> = subject.comments.iter().rev().filter(|it| !is_trigger(it)).filter(fits).collect();
    if !history.is_empty() {
        document.section("comment_history", |document| {
            history.into_iter().rev().for_each(|earlier| comment(document, "comment", earlier));
        });
    }
    let message = trigger.message.clone().map(|body| Comment { body, ..Comment::default() });
    if let Some(asked) = trigger.comment.as_ref().or(message.as_ref()) {
        comment(document, "triggering_comment", asked);
    }
}

fn comment(document: &mut Document, tag: &str, comment: &Comment) {
    document.section(tag, |document| {
        document.field("author", &comment.author);
        document.field("created_at", &comment.created_at);
        document.field("body", &comment.body);
    });
}
