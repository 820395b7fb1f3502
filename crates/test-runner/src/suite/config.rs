//! Loads the configuration under test, and warns if the suite names steps that it does not have.

use std::collections::HashSet;

use serde_json::{Value, json};
use visor::Evaluator;
use visor_config::{Config, Key, LoadError, Loaded, Loader, Source, Step, StepKind, Strictness, YamlFile};

use super::{Stage, Suite, did_you_mean, has, holds_anchors, keys_of, warn_ignored};
use crate::mock;

impl Suite {
    /// Loads the suite file itself if it has steps, else the first entry of its `extends`. Warnings are added
    /// to the suite's.
    pub(crate) async fn load_config(
        &mut self,
        loader: &Loader,
        evaluator: &Evaluator,
    ) -> Result<Config, LoadError> {
        let source = self.source();
        self.warnings.extend(self.file.conclude()?);
        let Loaded { config, warnings, .. } = loader.load(evaluator, source, Strictness::Run).await?;
        self.warnings.extend(warnings);
        let mut names = StepNameChecker { file: &mut self.file, config: &config, hints_left: 50 };
        for case in &self.cases {
            names.check_mocks(&case.at);
            let called_tools =
                case.stages.iter().flat_map(|stage| mock::called_tools(&stage.mocks)).collect();
            case.stages.iter().for_each(|stage| names.check(stage, &called_tools));
        }
        self.warnings.extend(self.file.conclude()?);
        Ok(config)
    }

    fn source(&mut self) -> Source {
        let (folder, file, top) = (self.folder().to_owned(), &mut self.file, Key::default());
        if has(file, &top, "steps") || has(file, &top, "checks") {
            return Source::Path(self.path.to_string_lossy().into_owned());
        }
        let key = if has(file, &top, "include") { "include" } else { "extends" };
        let mut others = keys_of(file, &top);
        others.retain(|other| !["version", "tests", "name", "description", key].contains(&other.as_str()));
        others.retain(|other| !holds_anchors(other));
        let help = "a suite without `steps` tests the first entry of `extends` as it is";
        warn_ignored(file, &top, &others.iter().map(String::as_str).collect::<Vec<_>>(), help);

        let parents = file.items(&top.key(key));
        parents.iter().skip(1).for_each(|at| file.warning(at, "this entry has no effect", help.to_owned()));
        let Some(first) = parents.first() else {
            let help = "name it with `extends: ./visor.yaml`, or write its `steps` here".to_owned();
            file.error(&top.key("tests"), "the suite names no configuration to test", help);
            return Source::Default;
        };
        let parent: String = file.read(first);
        if parent == "default" {
            return Source::Default;
        }
        if parent.contains("://") {
            return Source::Text { text: json!({"extends": parent}).to_string(), name: parent };
        }
        let path = folder.join(&parent);
        if !path.exists() {
            let help = "the path starts at the suite's folder".to_owned();
            file.error(first, format!("`{parent}` was not found"), help);
        }
        Source::Path(path.to_string_lossy().into_owned())
    }
}

struct StepNameChecker<'a> {
    file: &'a mut YamlFile,
    config: &'a Config,
    /// Limits the "did you mean" hints, because each compares the name with that of every step.
    hints_left: usize,
}

impl<'a> StepNameChecker<'a> {
    fn check(&mut self, stage: &Stage, called_tools: &HashSet<&str>) {
        self.check_mocks(&stage.at);
        let expect = &stage.expect;
        let counted =
            expect.calls.iter().chain(&expect.no_calls).filter_map(|(at, it)| Some((at, it.step.as_ref()?)));
        let prompted = expect.prompts.iter().map(|(at, prompt)| (at, &prompt.step));
        let outputs = expect.outputs.iter().map(|(at, output)| (at, &output.step));
        for (at, name) in counted.chain(prompted).chain(outputs) {
            if !called_tools.contains(name.as_str()) {
                self.find_step(&at.key("step"), name);
            }
        }
    }

    fn check_mocks(&mut self, owner: &Key) {
        let at = owner.key("mocks");
        let keys = self.file.get(&at).and_then(Value::as_object).into_iter().flat_map(|mocks| mocks.keys());
        for key in keys.cloned().collect::<Vec<_>>() {
            let step = self.find_step(&at.key(&key), key.trim_end_matches("[]"));
            let Some(kind) = step.map(|step| step.kind.type_name()) else { continue };
            if !mock::MOCKABLE_TYPES.contains(&kind) {
                let message = format!("a step of type `{kind}` cannot be mocked, so this mock is ignored");
                self.file.warning(&at.key(&key), message, None);
            }
        }
    }

    /// Finds the step `name`, also inside workflows, and warns if there is none.
    fn find_step(&mut self, at: &Key, name: &str) -> Option<&'a Step> {
        let config = self.config;
        let in_workflows = || {
            let defined = config.steps.values().filter_map(|step| match &step.kind {
                StepKind::Workflow(workflow) => workflow.definition.as_ref(),
                _ => None,
            });
            let workflows: Vec<_> = config.workflows.values().chain(defined).collect();
            mock::name_suffixes(name)
                .find_map(|name| workflows.iter().find_map(|workflow| workflow.steps.get(name)))
        };
        let step = config.steps.get(name).or_else(in_workflows);
        if step.is_none() {
            self.hints_left = self.hints_left.saturating_sub(1);
            let names = config.steps.keys().map(String::as_str);
            let nearest = if self.hints_left > 0 { visor_config::nearest(name, names) } else { None };
            self.file.warning(
                at,
                format!("the configuration has no step named `{name}`"),
                nearest.map(did_you_mean),
            );
        }
        step
    }
}
