use super::*;
use crate::ModelFallback;

/// Each target as `provider model url`; or the error.
fn route(choice: &ModelChoice, variables: &str) -> String {
    let pairs = variables.split(' ').filter_map(|pair| pair.split_once('='));
    let env = pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
    let describe = |target: &ModelEndpoint| format!("{:?} {} {}", target.api, target.model, target.base_url);
    match (EndpointResolver { choice, env: &env }).endpoints() {
        Ok(endpoints) => endpoints.iter().map(describe).collect::<Vec<_>>().join(", "),
        Err(error) => error.to_string(),
    }
}

fn named(provider: &str) -> ModelChoice {
    ModelChoice { provider: Some(provider.into()), ..ModelChoice::default() }
}

#[test]
fn the_environment_picks_the_provider_its_address_and_its_model() {
    let cases = [
        (
            "GOOGLE_API_KEY=k ANTHROPIC_API_KEY=k OPENAI_API_KEY=k",
            "Gemini gemini-3.8-flash https://generativelanguage.",
        ),
        (
            "GOOGLE_API_KEY=k CLAUDE_CODE_API_KEY=k",
            "Anthropic claude-sonnet-5-5 https://api.anthropic.com/v1",
        ),
        (
            "GOOGLE_API_KEY= ANTHROPIC_API_KEY=\n OPENAI_API_KEY=k\n",
            "Responses gpt-6.1-sol https://api.openai.com/v1",
        ),
        ("GOOGLE_API_KEY=k OPENAI_API_KEY=k FORCE_PROVIDER=openai MODEL_NAME=m", "Responses m "),
        ("OPENAI_API_KEY=k OPENAI_API_URL=https://api.openai.com/v1/", "Responses "),
        (
            "OPENAI_API_KEY=k OPENAI_API_URL= LLM_BASE_URL=http://localhost/v1",
            "Chat gpt-6.1-sol http://localhost/v1",
        ),
        (
            "ANTHROPIC_AUTH_TOKEN=k ANTHROPIC_BASE_URL=http://localhost",
            "Anthropic claude-sonnet-5-5 http://localhost/v1",
        ),
        (
            "AWS_ACCESS_KEY_ID=i AWS_SECRET_ACCESS_KEY=s AWS_REGION=eu-west-1",
            "Bedrock global.anthropic.claude-sonnet-5-5 https://bedrock-runtime.eu-west-1.amazonaws.com/",
        ),
        ("AWS_ACCESS_KEY_ID=i AWS_SECRET_ACCESS_KEY=s", "no model key is set"),
        ("OPENAI_API_KEY= OPENAI_API_URL=http://localhost/v1", "no model key is set"),
        ("AWS_BEDROCK_API_KEY=k", "bedrock needs a region"),
        ("OPENAI_API_KEY=k OPENAI_API_URL=localhost:11434", "OPENAI_API_URL is not a URL"),
        ("OPENAI_API_KEY=“k”", "the key for openai holds"),
    ];
    for (variables, expected) in cases {
        let found = route(&ModelChoice::default(), variables);
        assert!(found.starts_with(expected), "{variables}: {found}");
    }
}

#[test]
fn a_named_provider_without_its_key_does_not_fall_over_to_another() {
    assert!(route(&named("anthropic"), "OPENAI_API_KEY=k").ends_with("no key. Set ANTHROPIC_API_KEY"));
    assert!(route(&named("opnai"), "OPENAI_API_KEY=k").starts_with("there is no provider `opnai`"));
}

#[test]
fn a_key_in_the_config_goes_only_to_a_named_provider() {
    let choice = ModelChoice { api_key: Some(Secret::new("mine")), ..ModelChoice::default() };
    assert!(route(&choice, "").contains("needs `ai.provider`"));

    let env: Environment = [("GOOGLE_API_KEY".to_owned(), "theirs".to_owned())].into_iter().collect();
    let key = |choice: ModelChoice| {
        choice.connect(&env, &crate::ModelPool::new(None)).unwrap().secrets()[0].expose().to_owned()
    };
    assert_eq!(key(ModelChoice { provider: Some("google".into()), ..choice.clone() }), "mine");
    assert_eq!(key(choice), "theirs");
}

#[test]
fn the_strategy_limits_the_fallbacks() {
    let cases = [
        (FallbackScope::Any, "first second gpt-6.1-sol"),
        (FallbackScope::SameProvider, "first second"),
        (FallbackScope::SameModel, "first first"),
    ];
    for (strategy, expected) in cases {
        let providers = vec![entry(Vendor::Anthropic, None), entry(Vendor::OpenAi, None)];
        let fallback =
            ModelFallback { strategy, providers, models: vec!["second".into()], ..ModelFallback::default() };
        let choice = ModelChoice { fallback, ..ModelChoice::default() };
        let found = route(&choice, "GOOGLE_API_KEY=k OPENAI_API_KEY=k MODEL_NAME=first");
        let models: Vec<_> = found.split(", ").filter_map(|target| target.split(' ').nth(1)).collect();
        assert_eq!(models.join(" "), expected);
    }
}
