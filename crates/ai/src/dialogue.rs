//! The loop that leads to an answer: it runs the model's tool calls, and asks again if a reply is invalid.

use std::time::{Duration, Instant};

use async_trait::async_trait;

use crate::conversation::{ChatTurn, ToolResult};
use crate::{
    AiError, AskOptions, Conversation, ModelActivity, ModelAnswer, ModelFailure, ModelTools, ToolCall,
    ToolOutput, fitting_start, sent_size,
};

/// How many times a model is asked to correct an invalid reply.
const MAX_CORRECTIONS: u32 = 2;
const MAX_CALLS_PER_ROUND: usize = 16;
/// Tool calls stop this long before the time limit, so that the model can still answer.
const TIME_TO_ANSWER: Duration = Duration::from_secs(90);
/// Tool results leave this many bytes of a request free, for our own messages and a correction.
const ROOM_TO_ANSWER: usize = 1000;
/// The most bytes that are added around one tool result, including the note that it was cut.
const RESULT_FRAME: usize = 250;
const ANSWER_NOW: &str = "No tool calls are left. Give your answer now, from what you have seen.";

/// Gets a model's turns one at a time, from an API or from a program.
#[async_trait]
pub(crate) trait TurnSource: Send {
    /// Returns the model's next turn, which has text or tool calls. If `must_answer`, calls are forbidden.
    async fn next_turn(
        &mut self,
        conversation: &Conversation,
        must_answer: bool,
        activity: &mut ModelActivity,
    ) -> Result<ChatTurn, AiError>;

    /// Returns how many bytes longer than the last request the next one may be.
    fn room(&self) -> usize {
        usize::MAX
    }

    /// Returns the error that ends the question. It names `cause`, and any model that failed before.
    fn give_up(&mut self, cause: ModelFailure, attempts: u32) -> AiError;
}

/// Takes turns from `source` until there is a valid answer, or the time limit has passed.
pub(crate) async fn run(
    source: &mut dyn TurnSource,
    options: &AskOptions<'_>,
    conversation: &mut Conversation,
    activity: &mut ModelActivity,
) -> Result<ModelAnswer, AiError> {
    let now = Instant::now();
    let started = options.started.unwrap_or(now);
    let mut dialogue =
        Dialogue { source, options, conversation, activity, rounds: 0, is_full: false, started };
    let result = match options.timeout.checked_sub(now - started) {
        Some(left) => tokio::time::timeout(left, dialogue.run()).await.ok(),
        None => None,
    };
    dialogue.activity.duration += now.elapsed();
    result.unwrap_or_else(|| Err(dialogue.source.give_up(ModelFailure::Timeout(options.timeout), 1)))
}

struct Dialogue<'a> {
    source: &'a mut dyn TurnSource,
    options: &'a AskOptions<'a>,
    conversation: &'a mut Conversation,
    activity: &'a mut ModelActivity,
    rounds: u32,
    /// True once tool results have used up the input limit.
    is_full: bool,
    started: Instant,
}

impl Dialogue<'_> {
    async fn run(&mut self) -> Result<ModelAnswer, AiError> {
        let answer = self.answer().await?;
        let Some(follow_up) = self.options.follow_up else { return Ok(answer) };
        self.conversation
            .say(None, format!("{follow_up}\n\nThen give your whole answer again, in the same form."));
        self.answer().await
    }

    async fn answer(&mut self) -> Result<ModelAnswer, AiError> {
        let mut corrections = 0;
        loop {
            let must_answer = self.must_answer();
            let turn = self.source.next_turn(self.conversation, must_answer, self.activity).await?;
            let (text, calls) = match &turn {
                ChatTurn::Model { text, calls, .. } => (text.trim().to_owned(), calls.clone()),
                _ => Default::default(),
            };
            self.conversation.turns.push(turn);

            let fault = if calls.is_empty() {
                match self.options.schema.map(|schema| schema.parse(&text)).transpose() {
                    Ok(json) => return Ok(ModelAnswer { text, json }),
                    Err(problem) => {
                        let request = "Reply again with your whole answer: one JSON value that fits the \
                            schema, and nothing else.";
                        self.conversation
                            .say(None, format!("That reply cannot be used: {problem}.\n{request}"));
                        ModelFailure::Invalid(problem)
                    }
                }
            } else if !must_answer && let Some(tools) = self.options.tools {
                self.run_round(tools, calls).await;
                continue;
            } else {
                let refusals = calls.into_iter().map(|call| result(call, ToolOutput::error(ANSWER_NOW)));
                self.conversation.turns.push(ChatTurn::Results(refusals.collect()));
                ModelFailure::NoAnswer
            };
            corrections += 1;
            if corrections > MAX_CORRECTIONS {
                return Err(self.source.give_up(fault, corrections));
            }
            self.activity.recovered_errors.push(fault.to_string());
        }
    }

    fn must_answer(&self) -> bool {
        let limit = self.options.timeout;
        let is_late = self.started.elapsed() > limit - TIME_TO_ANSWER.min(limit / 4);
        self.rounds >= self.options.max_rounds || is_late || self.is_full
    }

    async fn run_round(&mut self, tools: &dyn ModelTools, calls: Vec<ToolCall>) {
        let mut results = Vec::new();
        for (index, call) in calls.into_iter().enumerate() {
            let outcome = if index < MAX_CALLS_PER_ROUND {
                tracing::debug!(tool = call.name, arguments = %call.arguments, "model calls a tool");
                self.activity.tool_calls.push(call.clone());
                tools.call(&call.name, &call.arguments).await
            } else {
                ToolOutput::error(format!("at most {MAX_CALLS_PER_ROUND} calls are run in one round"))
            };
            results.push(result(call, outcome));
        }
        self.cut_to_fit(&mut results);
        self.rounds += 1;
        if self.must_answer()
            && let Some(last) = results.last_mut()
        {
            last.text = format!("{}\n\n({ANSWER_NOW})", last.text);
        }
        self.conversation.turns.push(ChatTurn::Results(results));
    }

    fn cut_to_fit(&mut self, results: &mut [ToolResult]) {
        let turn = match self.conversation.turns.last() {
            Some(ChatTurn::Model { raw: Some(raw), .. }) => raw.content.to_string().len(),
            _ => 0,
        };
        let mut room =
            self.source.room().saturating_sub(turn + ROOM_TO_ANSWER + results.len() * RESULT_FRAME);
        for result in results {
            let start = fitting_start(&result.text, room);
            room -= sent_size(start);
            if start.len() < result.text.len() {
                result.text = format!("{start}\n(There is no room for the rest.)");
                self.is_full = true;
            }
        }
        self.is_full |= room < ROOM_TO_ANSWER;
    }
}

fn result(call: ToolCall, ToolOutput { text, is_error }: ToolOutput) -> ToolResult {
    ToolResult { call, text: if is_error { format!("Error: {text}") } else { text }, is_error }
}
