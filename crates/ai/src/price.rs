//! The list prices of models, and the cost of a number of tokens.

use crate::Usage;

/// What a model costs, in US dollars for a million tokens.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TokenPrice {
    pub input: f64,
    /// The price of input that is read from the vendor's cache. It defaults to `input`.
    pub cached_input: Option<f64>,
    pub output: f64,
}

/// List prices of December 2026, in US dollars for a million tokens in and out.
const LIST_PRICES: [(&str, f64, f64); 10] = [
    ("claude-fable-5-2", 8.0, 40.0),
    ("claude-haiku-5-5", 0.1, 0.5),
    ("claude-opus-5-5", 4.0, 20.0),
    ("claude-sonnet-5-5", 2.0, 10.0),
    ("gemini-3.1-pro-preview", 2.0, 12.0),
    ("gemini-3.5-flash-lite", 0.3, 2.5),
    ("gemini-3.8-flash", 0.75, 3.75),
    ("gpt-6-astra", 10.0, 50.0),
    ("gpt-6-luna", 0.1, 0.5),
    ("gpt-6.1-sol", 2.0, 10.0),
];
/// The assumed cost of reading from a vendor's cache, as a share of the input price.
const CACHE_READ_SHARE: f64 = 0.1;
/// The extra cost of writing to a vendor's cache, as a share of the input price.
const CACHE_WRITE_SURCHARGE: f64 = 0.25;

/// The list price of `model`, which may have a prefix such as Bedrock's `global.anthropic.`.
pub fn list_price(model: &str) -> Option<TokenPrice> {
    let is_named =
        |name| model.strip_suffix(name).is_some_and(|rest| rest.is_empty() || rest.ends_with(['.', '/']));
    let (_, input, output) = LIST_PRICES.into_iter().find(|(name, ..)| is_named(*name))?;
    Some(TokenPrice { input, cached_input: Some(input * CACHE_READ_SHARE), output })
}

impl Usage {
    pub fn cost_at(&self, price: TokenPrice) -> f64 {
        let fresh = self.input_tokens.saturating_sub(self.cached_tokens) as f64
            + self.cache_write_tokens as f64 * CACHE_WRITE_SURCHARGE;
        let cached = self.cached_tokens as f64 * price.cached_input.unwrap_or(price.input);
        (fresh * price.input + cached + self.output_tokens as f64 * price.output) / 1e6
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cache_reads_cost_less_and_writes_more() {
        let usage = Usage {
            input_tokens: 3_000_000,
            cached_tokens: 1_000_000,
            cache_write_tokens: 1_000_000,
            output_tokens: 100_000,
            ..Usage::default()
        };
        let cost = usage.cost_at(list_price("global.anthropic.claude-sonnet-5-5").unwrap());
        assert!((cost - (2.0 + 0.2 + 2.5 + 1.0)).abs() < 1e-9, "{cost}");
    }

    #[test]
    fn a_similar_name_has_no_price() {
        assert_eq!([list_price("gpt-6.1-sol-pro"), list_price("mygpt-6-luna")], [None, None]);
    }
}
