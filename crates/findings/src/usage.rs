//! Adds up the requests, tokens and cost of using models.

use serde::{Deserialize, Serialize};

use crate::report::count;

/// The requests, tokens and cost of one step or of several.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct UsageTotal {
    pub requests: u64,
    /// All input tokens, including the cached ones.
    pub input_tokens: u64,
    pub cached_tokens: u64,
    pub output_tokens: u64,
    /// The cost in dollars. It is absent unless the price of every model that was used is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost_usd: Option<f64>,
}

impl UsageTotal {
    /// Returns the sum of `parts`, or `None` if there are none.
    pub fn sum(parts: impl IntoIterator<Item = Self>) -> Option<Self> {
        let cost = |part: &Self| part.cost_usd.or((part.input_tokens == 0).then_some(0.0));
        parts.into_iter().reduce(|a, b| Self {
            requests: a.requests.saturating_add(b.requests),
            input_tokens: a.input_tokens.saturating_add(b.input_tokens),
            cached_tokens: a.cached_tokens.saturating_add(b.cached_tokens),
            output_tokens: a.output_tokens.saturating_add(b.output_tokens),
            cost_usd: a.cost_usd.or(b.cost_usd).and(cost(&a).zip(cost(&b))).map(|(a, b)| a + b),
        })
    }

    /// Returns a sentence such as `Used 900 input tokens and 31 output tokens in 4 requests, about $0.02.`
    pub fn summary(&self) -> String {
        if self.requests == 0 && self.input_tokens == 0 {
            return "No model request was made.".to_owned();
        }
        let cached = match self.cached_tokens {
            0 => String::new(),
            tokens => format!(" ({} cached)", grouped(tokens)),
        };
        let cost = match self.cost_usd {
            Some(usd) if usd > 0.0 && usd < 0.005 => ", under $0.01".to_owned(),
            Some(usd) => format!(", about ${usd:.2}"),
            None => String::new(),
        };
        format!(
            "Used {} input tokens{cached} and {} output tokens in {}{cost}.",
            grouped(self.input_tokens),
            grouped(self.output_tokens),
            count(usize::try_from(self.requests).unwrap_or(usize::MAX), "request"),
        )
    }
}

fn grouped(number: u64) -> String {
    match number {
        0..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}
