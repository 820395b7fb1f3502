//! Runs one stage on the real engine, and gathers what happened.

use std::sync::Arc;

use serde_json::json;
use visor::{Config, Environment, Event, GithubProvider, LogReporter, Masker, Reporter, Run, RunResult};
use visor_engine::PlanError;

use crate::github::{CREATE_COMMENT, Call, Recorder};
use crate::mock::Mocks;
use crate::record::Record;
use crate::suite::{Case, Stage, Suite};
use crate::{Runner, setup};

/// The step whose answer to a comment counts as posted, whether or not a front end is there to post it.
const ASSISTANT: &str = "comment-assistant";

/// A stage with all that surrounds it.
#[derive(Clone, Copy)]
pub(crate) struct Setting<'a> {
    pub runner: &'a Runner,
    pub suite: &'a Suite,
    pub config: &'a Config,
    pub case: &'a Case,
    pub stage: &'a Stage,
}

/// What came of a stage.
pub(crate) struct Happened {
    pub record: Record,
    pub calls: Vec<Call>,
    pub result: RunResult,
    /// Knows the secrets of this run too.
    pub masker: Masker,
}

impl Setting<'_> {
    pub async fn run(self, github: &Arc<Recorder>) -> Result<Happened, PlanError> {
        let Self { runner, suite, config, case, stage } = self;
        let (scene, masker) = (&stage.scene, Masker::for_environment(&runner.env));
        let mut engine = visor::engine(runner.evaluator.clone(), masker.clone());
        engine.register("github", GithubProvider::new(github.clone()));
        let mocks = Mocks::install(&mut engine, stage, &runner.options.unmocked);

        let mut run = Run::new(setup::plan(config, case, stage)?, &runner.dir, self.env());
        run.code = scene.subject.change.new_side(run.code);
        (run.trigger, run.subject) = (scene.trigger.clone(), scene.subject.clone().into());
        (run.inputs, run.variables) = (stage.inputs.clone(), scene.variables.clone());

        let mut reporters: Vec<Box<dyn Reporter>> = Vec::new();
        if runner.options.debug {
            reporters.push(Box::new(LogReporter));
        }
        let is_about_pull = matches!(scene.event, Event::PrOpened | Event::PrUpdated | Event::PrClosed);
        let publishes = suite.defaults.publishes_on_github() && (is_about_pull || !stage.is_in_flow());
        let (reporter, _publication) = publishes
            .then(|| github.reporter(run.plan.config(), scene, &runner.evaluator, &runner.cancel))
            .unzip();
        reporters.extend(reporter.map(|reporter| Box::new(reporter) as _));

        let result = engine.run(run, reporters, &runner.cancel).await;
        let (record, mut calls) = (mocks.take_record(), github.take_calls());
        let answer = record.get(ASSISTANT).and_then(|trace| trace.history.last()?["text"].as_str());
        if let Some(text) =
            answer.filter(|text| scene.event == Event::IssueComment && !text.trim().is_empty())
            && calls.iter().all(|call| call.name != CREATE_COMMENT)
        {
            calls.push(Call { name: CREATE_COMMENT, args: json!({"body": text}) });
        }
        Ok(Happened { record, calls, result, masker })
    }

    /// The variables that steps start from. A command gets no key with which to reach a model or GitHub unasked.
    fn env(self) -> Environment {
        const SERVICES: [&str; 7] =
            ["ANTHROPIC_", "AWS_BEDROCK_", "CLAUDE_", "GH_", "GITHUB_", "GOOGLE_", "OPENAI_"];
        let is_asked_for = self.runner.options.unmocked.includes_any()
            || self.suite.defaults.ai_provider.as_ref().is_some_and(|name| name != setup::MOCK_PROVIDER);
        let is_key =
            |name: &str| Environment::is_secret_name(name) && SERVICES.iter().any(|it| name.starts_with(it));
        self.runner.env.without(|name| !is_asked_for && is_key(name)).with(&self.stage.env)
    }
}
