//! Carries a conversation to an answer: runs the model's tool calls, and has it correct a reply that does
//! not fit.

use std::time::{Duration, Instant};

use serde_json::Value;
use visor_config::Price;

use crate::conversation::{ToolResult, Turn};
use crate::models::Caller;
use crate::size::{BYTES_PER_TOKEN, fitting_start, sent_size};
use crate::{Activity, AiError, AnswerSchema, Cause, Conversation, Models, Route, ToolCall, ToolHost, mock};

/// How often a model is asked to put a reply right.
const MAX_CORRECTIONS: u32 = 2;
const MAX_CALLS_PER_ROUND: usize = 16;
/// The time kept back from tool rounds for the answer, if the limit is long enough to spare it.
const TIME_TO_ANSWER: Duration = Duration::from_secs(90);
/// The bytes of a request that are kept back from tool results, for our notes and a correction.
const ROOM_TO_ANSWER: usize = 1000;
/// The most that a wire format puts around one result, with the note that it was cut.
const RESULT_FRAME: usize = 250;
const ANSWER_NOW: &str = "No tool calls are left. Give your answer now, from what you have seen.";

/// How to get an answer to the last turn of a conversation.
#[derive(Clone, Copy)]
pub struct Question<'a> {
    /// The models to ask.
    pub route: &'a Route,
    /// The shape of the answer; free text without one.
    pub schema: Option<&'a AnswerSchema>,
    /// The tools on offer.
    pub tools: Option<&'a dyn ToolHost>,
    /// How many rounds of tool calls are run before the model must answer.
    pub max_rounds: u32,
    /// The longest reply, in tokens.
    pub max_tokens: Option<u32>,
    /// Said after the first answer; the reply to it is the answer that counts.
    pub follow_up: Option<&'a str>,
    /// The limit on all of it, retries and waits included.
    pub timeout: Duration,
    /// When that time began to run, if it is shared with earlier questions.
    pub started: Option<Instant>,
    /// No longer request is sent: tool results are cut to fit, and anything else is [`Cause::TooLong`].
    pub max_input_tokens: Option<u32>,
    /// What the route's first model costs, whatever the run's prices say.
    pub price: Option<Price>,
}

impl Question<'_> {
    /// The longest request, in bytes.
    pub fn max_input_bytes(&self) -> usize {
        self.max_input_tokens.map_or(usize::MAX, |tokens| (tokens as usize).saturating_mul(BYTES_PER_TOKEN))
    }
}

/// A whole reply.
#[derive(Clone, Debug, PartialEq)]
pub struct Answer {
    /// The reply as written, trimmed.
    pub text: String,
    /// The value in it, valid for the question's schema if it had one.
    pub json: Option<Value>,
}

impl Models {
    /// Adds turns to `conversation` until the model has answered. What that took is added to `activity`.
    pub async fn ask(
        &self,
        question: &Question<'_>,
        conversation: &mut Conversation,
        activity: &mut Activity,
    ) -> Result<Answer, AiError> {
        if question.route.is_mock() {
            return Ok(mock::answer(question.schema, conversation, activity));
        }
        let now = Instant::now();
        let mut dialogue = Dialogue {
            caller: Caller::new(self, question),
            question,
            conversation,
            activity,
            rounds: 0,
            is_full: false,
            started: question.started.unwrap_or(now),
        };
        let ended = match question.timeout.checked_sub(now - dialogue.started) {
            Some(left) => tokio::time::timeout(left, dialogue.run()).await.ok(),
            None => None,
        };
        dialogue.activity.duration += now.elapsed();
        ended.unwrap_or_else(|| Err(dialogue.caller.give_up(Cause::Timeout(question.timeout), 1)))
    }
}

struct Dialogue<'a> {
    caller: Caller<'a>,
    question: &'a Question<'a>,
    conversation: &'a mut Conversation,
    activity: &'a mut Activity,
    rounds: u32,
    /// Whether tool results have used up the input limit.
    is_full: bool,
    started: Instant,
}

impl Dialogue<'_> {
    async fn run(&mut self) -> Result<Answer, AiError> {
        let answer = self.answer().await?;
        let Some(follow_up) = self.question.follow_up else { return Ok(answer) };
        self.conversation
            .say(None, format!("{follow_up}\n\nThen give your whole answer again, in the same form."));
        self.answer().await
    }

    async fn answer(&mut self) -> Result<Answer, AiError> {
        let mut corrections = 0;
        loop {
            let must_answer = self.must_answer();
            let turn = self.caller.next_turn(self.conversation, must_answer, self.activity).await?;
            let (text, calls) = match &turn {
                Turn::Model { text, calls, .. } => (text.trim().to_owned(), calls.clone()),
                _ => Default::default(),
            };
            self.conversation.turns.push(turn);

            let fault = if calls.is_empty() {
                match self.question.schema.map(|schema| schema.parse(&text)).transpose() {
                    Ok(json) => return Ok(Answer { text, json }),
                    Err(problem) => {
                        let request = "Reply again with your whole answer: one JSON value that fits the \
                            schema, and nothing else.";
                        self.conversation
                            .say(None, format!("That reply cannot be used: {problem}.\n{request}"));
                        Cause::Invalid(problem)
                    }
                }
            } else if let Some(tools) = self.question.tools.filter(|_| !must_answer) {
                self.run_round(tools, calls).await;
                continue;
            } else {
                let refusals = calls.into_iter().map(|call| result(call, Err(ANSWER_NOW.into())));
                self.conversation.turns.push(Turn::Results(refusals.collect()));
                Cause::NoAnswer
            };
            corrections += 1;
            if corrections > MAX_CORRECTIONS {
                return Err(self.caller.give_up(fault, corrections));
            }
            self.activity.setbacks.push(fault.to_string());
        }
    }

    fn must_answer(&self) -> bool {
        let limit = self.question.timeout;
        let is_late = self.started.elapsed() > limit - TIME_TO_ANSWER.min(limit / 4);
        self.rounds >= self.question.max_rounds || is_late || self.is_full
    }

    async fn run_round(&mut self, tools: &dyn ToolHost, calls: Vec<ToolCall>) {
        let mut results = Vec::new();
        for (index, call) in calls.into_iter().enumerate() {
            let outcome = if index < MAX_CALLS_PER_ROUND {
                tracing::debug!(tool = call.name, arguments = %call.arguments, "model calls a tool");
                self.activity.tool_calls.push(call.clone());
                tools.call(&call.name, &call.arguments).await
            } else {
                Err(format!("at most {MAX_CALLS_PER_ROUND} calls are run in one round"))
            };
            results.push(result(call, outcome));
        }
        self.cut_to_fit(&mut results);
        self.rounds += 1;
        if let Some(last) = results.last_mut().filter(|_| self.must_answer()) {
            last.text = format!("{}\n\n({ANSWER_NOW})", last.text);
        }
        self.conversation.turns.push(Turn::Results(results));
    }

    fn cut_to_fit(&mut self, results: &mut [ToolResult]) {
        let turn = match self.conversation.turns.last() {
            Some(Turn::Model { raw: Some(raw), .. }) => raw.content.to_string().len(),
            _ => 0,
        };
        let mut room =
            self.caller.room().saturating_sub(turn + ROOM_TO_ANSWER + results.len() * RESULT_FRAME);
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

fn result(call: ToolCall, outcome: Result<String, String>) -> ToolResult {
    let is_error = outcome.is_err();
    ToolResult { call, text: outcome.unwrap_or_else(|problem| format!("Error: {problem}")), is_error }
}
