//! Asks about each part of a change, side by side, and checks the findings of each.

use std::sync::{Arc, Mutex};

use futures::{StreamExt, stream};
use visor_ai::{AiError, Answer, BYTES_PER_TOKEN, Cause, Conversation, sent_size};
use visor_change::{Change, ChangedFile, FileStatus};
use visor_config::Review;
use visor_engine::{Failure, Subject};
use visor_findings::{Dropped, Finding};

use super::anchor::Seen;
use super::base::Guidance;
use super::earlier::Earlier;
use super::parts::{self, Part, Piece};
use super::{blocking, reply, verify};
use crate::ai::asker::{Asker, Reply, Turn};
use crate::ai::subject::{self, View};
use crate::lock;

/// How many parts are asked about at once, unless `max_ai_concurrency` says.
const DEFAULT_CONCURRENCY: usize = 4;
/// After this many failed parts in a row, the provider is taken to be down and the rest are not sent.
const MAX_FAILURES_IN_A_ROW: usize = 4;

pub(super) struct Requests<'a> {
    pub asker: &'a Asker<'a>,
    pub subject: &'a Subject,
    pub change: &'a Arc<Change>,
    pub settings: &'a Review,
    pub system: &'a str,
    pub guidance: Guidance,
    pub earlier: &'a Earlier,
    pub failures_in_a_row: Mutex<Vec<Arc<AiError>>>,
}

/// What became of one part.
pub(super) struct Ended {
    pub files: Vec<usize>,
    pub result: Result<Answered, Arc<AiError>>,
}

pub(super) struct Answered {
    pub answer: Answer,
    pub findings: Vec<Finding>,
    pub dropped: Vec<Dropped>,
    /// Kept only if it is about the whole change.
    pub conversation: Option<Conversation>,
}

impl Requests<'_> {
    /// Parts that each leave room for `request`.
    pub fn pack(&self, pieces: Vec<Piece>, request: &str) -> Result<Vec<Part>, Failure> {
        if !self.settings.split {
            return Ok(vec![Part { pieces, room: usize::MAX }]);
        }
        let earlier = sent_size(&self.earlier.section(self.asker, |_| true));
        let overhead = self.asker.overhead() + sent_size(self.system) + sent_size(request) + earlier;
        let room = parts::context_room(self.asker.question.max_input_bytes(), overhead).ok_or_else(|| {
            let problem = format!(
                "the prompt, the schema and the tools take about {} tokens, which leaves no room for the \
                 change. Raise the limit, or shorten the prompt",
                overhead / BYTES_PER_TOKEN
            );
            self.asker.job.broken("ai.max_input_tokens", &problem)
        })?;
        Ok(parts::pack(pieces, room, self.frame(room)))
    }

    /// The most that a context of `room` bytes holds besides its pieces.
    fn frame(&self, room: usize) -> usize {
        const TAGS: usize = 300;
        sent_size(&self.context(&Part { pieces: Vec::new(), room }, false))
            + self.guidance.size_in(room)
            + TAGS
    }

    fn context(&self, part: &Part, with_guidance: bool) -> Arc<str> {
        let files: Vec<&ChangedFile> =
            part.files().into_iter().map(|index| &self.change.files[index]).collect();
        let paths: Vec<&str> = files.iter().map(|file| file.path.as_str()).collect();
        let guidance = if with_guidance { self.guidance.for_files(&paths, part.room) } else { String::new() };
        let view = View { files, text: part.text(), guidance, prose_room: part.room / 8 };
        subject::context_of(self.asker.job, self.subject, &view, &self.asker.redact).into()
    }

    /// The earlier findings in these files, and those whose file is gone, as their code may have moved here.
    fn earlier_findings_for(&self, files: &[usize]) -> String {
        self.earlier.section(self.asker, |path| {
            let is_there = |file: &ChangedFile| file.path == path && file.status != FileStatus::Removed;
            self.change.files.iter().position(is_there).is_none_or(|index| files.contains(&index))
        })
    }

    /// Puts `request` to each of `parts`. The results are in their order.
    pub async fn ask(&self, parts: Vec<Part>, request: &str) -> Vec<Ended> {
        let is_whole = parts.len() == 1;
        let concurrency = self.asker.job.top_config().max_ai_concurrency.unwrap_or(DEFAULT_CONCURRENCY);
        let asks: Vec<_> = (parts.into_iter().enumerate())
            .map(|(index, part)| async move { (index, self.ask_part(part, request, is_whole).await) })
            .collect();
        let mut ended: Vec<_> = stream::iter(asks).buffer_unordered(concurrency.max(1)).collect().await;
        ended.sort_by_key(|(index, _)| *index);
        ended.into_iter().flat_map(|(_, ended)| ended).collect()
    }

    /// Splits the part for as long as the provider finds it too long.
    async fn ask_part(&self, part: Part, request: &str, mut is_whole: bool) -> Vec<Ended> {
        let (mut pending, mut ended) = (vec![part], Vec::new());
        while let Some(part) = pending.pop() {
            let files = part.files();
            if let Some(error) = lock(&self.failures_in_a_row).get(MAX_FAILURES_IN_A_ROW - 1) {
                ended.push(Ended { files, result: Err(error.clone()) });
                continue;
            }
            let (context, mut conversation) = (self.context(&part, true), Conversation::new(self.system));
            let turn = Turn { context: Some(&context), request, schema: None };
            // The earlier findings quote code that is gone, so they are no part of what quotes are checked against.
            let with_earlier = &format!("{request}{}", self.earlier_findings_for(&files));
            let result = match self.asker.ask(&mut conversation, Turn { request: with_earlier, ..turn }).await
            {
                Ok(reply) => {
                    lock(&self.failures_in_a_row).clear();
                    let answered = self.check(reply, turn, files.clone()).await;
                    Ok(Answered { conversation: is_whole.then_some(conversation), ..answered })
                }
                Err(error) => {
                    if matches!(error.cause(), Some(Cause::TooLong(_)))
                        && self.settings.split
                        && let Some(smaller) = part.split(sent_size(&context), |room| self.frame(room))
                    {
                        pending.extend(smaller.into_iter().rev());
                        is_whole = false;
                        continue;
                    }
                    let error = Arc::new(error);
                    lock(&self.failures_in_a_row).push(error.clone());
                    Err(error)
                }
            };
            ended.push(Ended { files, result });
        }
        ended
    }

    /// Anchors and verifies the findings in the reply to `turn`, which showed `files`.
    pub async fn check(&self, reply: Reply, turn: Turn<'_>, files: Vec<usize>) -> Answered {
        let (job, Reply { answer, tool_outputs: mut texts }) = (self.asker.job, reply);
        let (mut findings, mut dropped) = (Vec::new(), Vec::new());
        if let Some(json) = answer.json.as_ref().filter(|_| job.step().role == visor_config::Role::Reviewer) {
            findings = reply::findings(json, self.change);
        }
        let (change, code, redact) = (self.change.clone(), job.code().clone(), self.asker.redact.clone());
        let seen = Seen { change, code, redact, files, texts: Vec::new() };
        if self.settings.anchor && !findings.is_empty() {
            texts.extend(turn.context.map(|context| context.to_string()));
            texts.push(turn.request.to_owned());
            let seen = Seen { texts, ..seen.clone() };
            (findings, dropped) = blocking(move || seen.anchor(findings)).await;
        }
        // With no context, the code came in the prompt or not at all, and the verifier would not see it.
        if self.settings.verify && turn.context.is_some() {
            let disproved;
            (findings, disproved) =
                verify::verify(self.asker, self.system, turn.context, &seen, findings).await;
            dropped.extend(disproved);
        }
        Answered { answer, findings, dropped, conversation: None }
    }
}
