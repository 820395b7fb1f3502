//! The second stage: sends the planned requests side by side, and has the findings in each reply checked.

pub(crate) mod cache;
pub(crate) mod client;
pub(crate) mod reply;

use std::sync::Arc;

use futures::{StreamExt, stream};
use parking_lot::Mutex;
use visor_ai::{AiError, Conversation, ModelAnswer, ModelFailure};

use crate::anchor::AnchorInput;
use crate::candidates::Candidates;
use crate::plan::RequestBuilder;
use crate::prompt::PromptContext;
use crate::{ClientReply, ModelClient, PlannedRequest, ReviewKind, ReviewTask, blocking, verify};

/// After this many failed requests in a row, the vendor is assumed to be down and the rest are not sent.
const MAX_FAILURES_IN_A_ROW: usize = 4;

/// The result of one request.
pub(crate) struct PartResult {
    /// The indices of the changed files that the request showed.
    pub files: Vec<usize>,
    pub result: Result<PartAnswer, Arc<AiError>>,
}

pub(crate) struct PartAnswer {
    pub answer: ModelAnswer,
    pub candidates: Candidates,
    /// The conversation, if it holds the whole change, so that a later step can continue it.
    pub conversation: Option<Conversation>,
}

/// Sends the requests of one review.
pub(crate) struct RequestSender<'a> {
    builder: RequestBuilder<'a>,
    client: &'a ModelClient<'a>,
    failures_in_a_row: Mutex<Vec<Arc<AiError>>>,
}

impl<'a> RequestSender<'a> {
    pub fn new(builder: RequestBuilder<'a>, client: &'a ModelClient<'a>) -> Self {
        Self { builder, client, failures_in_a_row: Mutex::default() }
    }

    /// Sends `requests`, several at a time, and returns the results in their order.
    pub async fn send_all(&self, requests: Vec<PlannedRequest>) -> Vec<PartResult> {
        let is_whole = requests.len() == 1;
        let mut sends = Vec::new();
        for (index, request) in requests.into_iter().enumerate() {
            sends.push(async move { (index, self.send(request, is_whole).await) });
        }
        let concurrency = self.builder.task.concurrency.max(1);
        let mut results: Vec<_> = stream::iter(sends).buffer_unordered(concurrency).collect().await;
        results.sort_by_key(|(index, _)| *index);
        results.into_iter().flat_map(|(_, results)| results).collect()
    }

    /// Sends one request. As long as the model finds a request too long, it is split and sent in parts.
    async fn send(&self, request: PlannedRequest, mut is_whole: bool) -> Vec<PartResult> {
        let task = self.builder.task;
        let mut pending = vec![request];
        let mut results = Vec::new();
        while let Some(request) = pending.pop() {
            let files = request.part.files();
            if let Some(error) = self.failures_in_a_row.lock().get(MAX_FAILURES_IN_A_ROW - 1) {
                results.push(PartResult { files, result: Err(error.clone()) });
                continue;
            }
            let mut conversation = Conversation::new(&task.system_prompt);
            let message = format!("{}{}", request.instructions, request.earlier_findings);
            let result = match self.client.ask(&mut conversation, Some(&request.context), &message).await {
                Ok(reply) => {
                    self.failures_in_a_row.lock().clear();
                    let candidates =
                        check_reply(task, self.client, &reply, Some(&request.context), files.clone()).await;
                    Ok(PartAnswer {
                        answer: reply.answer,
                        candidates,
                        conversation: is_whole.then_some(conversation),
                    })
                }
                Err(error) => {
                    if matches!(error.cause(), Some(ModelFailure::TooLong(_)))
                        && let Some(smaller) = self.builder.split(&request)
                    {
                        pending.extend(smaller.into_iter().rev());
                        is_whole = false;
                        continue;
                    }
                    let error = Arc::new(error);
                    self.failures_in_a_row.lock().push(error.clone());
                    Err(error)
                }
            };
            results.push(PartResult { files, result });
        }
        results
    }
}

/// Reads the findings in `reply`, and takes them through the anchor and verify stages. The model was shown
/// `context`, which holds the changed files with the indices `files`.
pub(crate) async fn check_reply(
    task: &ReviewTask,
    client: &ModelClient<'_>,
    reply: &ClientReply,
    context: Option<&PromptContext>,
    files: Vec<usize>,
) -> Candidates {
    let (ReviewKind::Findings, Some(json)) = (task.kind, &reply.answer.json) else {
        return Candidates::default();
    };
    let mut candidates =
        Candidates { kept: reply::findings(json, &task.subject.change), dropped: Vec::new() };
    let input = AnchorInput {
        change: task.subject.change.clone(),
        code: task.code.clone(),
        redactor: task.redactor.clone(),
        files,
        texts: Vec::new(),
    };
    if task.settings.anchor && !candidates.kept.is_empty() {
        // The earlier findings are left out of these texts, because they quote code that is gone.
        let mut texts = reply.tool_outputs.clone();
        texts.extend(context.map(|context| context.text.to_string()));
        texts.push(task.instructions.clone());
        let input = AnchorInput { texts, ..input.clone() };
        candidates = blocking(move || input.anchor(candidates)).await;
    }
    // Without a context, the code was in the step's own prompt or not shown at all, so a verifier cannot see
    // it.
    if task.settings.verify
        && let Some(context) = context
    {
        candidates = verify::verify(task, client, context, &input, candidates).await;
    }
    candidates
}
