//! Runs one stage on the real engine, and gathers what happened.

use std::sync::Arc;

use serde_json::json;
use visor::{
    Config, ConfigFiles, Event, GithubProvider, LogReporter, PlanError, Policy, ProgramPlace, Redactor,
    RunInput, RunOptions, RunRequest, RunResult, Secrets,
};
use visor_steps::GitCheckout;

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
    pub redactor: Redactor,
}

impl Setting<'_> {
    pub async fn run(self, github: &Arc<Recorder>) -> Result<Happened, PlanError> {
        let Self { runner, suite, config, case, stage } = self;
        let (scene, redactor) = (&stage.scene, Redactor::for_environment(&runner.env));
        let mut engine = visor::engine(runner.evaluator.clone(), redactor.clone());
        engine.register("github", GithubProvider::new(github.clone()));
        engine.register("git-checkout", GitCheckout::with_cache(runner.clones.path().to_owned()));
        let mocks = Mocks::install(&mut engine, stage, &runner.options.unmocked);

        let mut input = RunInput::in_folder(&runner.dir, scene.subject.clone());
        let files = input.code.clone();
        input.code = scene.subject.change.new_side(input.code);
        let request = RunRequest {
            plan: setup::plan(config, case, stage)?,
            trigger: scene.trigger.clone(),
            input,
            env: runner.env.with(&stage.env),
            policy: Policy {
                config: ConfigFiles::Trusted(files),
                programs: ProgramPlace::InPlace,
                secrets: self.secrets(),
            },
            options: RunOptions {
                inputs: stage.inputs.clone(),
                variables: scene.variables.clone(),
                ..RunOptions::default()
            },
        };
        let mut prepared = request.prepare(engine).cancel_on(&runner.cancel);
        if runner.options.debug {
            prepared = prepared.reporter(LogReporter);
        }
        let is_about_pull = matches!(scene.event, Event::PrOpened | Event::PrUpdated | Event::PrClosed);
        let result = if suite.defaults.publishes_on_github() && (is_about_pull || !stage.is_in_flow()) {
            let config = prepared.run.plan.config();
            let (reporter, _publication) = github.reporter(config, scene, &runner.evaluator, &runner.cancel);
            prepared.reporter(reporter).start().await
        } else {
            prepared.start().await
        };
        let (record, mut calls) = (mocks.take_record(), github.take_calls());
        let answer = record.get(ASSISTANT).and_then(|trace| trace.history.last()?["text"].as_str());
        if let Some(text) =
            answer.filter(|text| scene.event == Event::IssueComment && !text.trim().is_empty())
            && calls.iter().all(|call| call.name != CREATE_COMMENT)
        {
            calls.push(Call { name: CREATE_COMMENT, args: json!({"body": text}) });
        }
        Ok(Happened { record, calls, result, redactor })
    }

    /// Steps get the user's keys for models and GitHub only if real providers were asked for.
    fn secrets(self) -> Secrets {
        let provider = self.suite.defaults.ai_provider.as_deref().unwrap_or(setup::MOCK_PROVIDER);
        if self.runner.options.unmocked.includes_any() || provider != setup::MOCK_PROVIDER {
            return Secrets::All;
        }
        Secrets::NoServiceKeys { except: self.stage.env.iter().map(|(name, _)| name.clone()).collect() }
    }
}
