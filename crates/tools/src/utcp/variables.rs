//! Fills in the `${NAME}` references in a UTCP call template.

use regex::{Captures, regex};
use serde_json::Value;
use visor_config::UtcpSource;
use visor_engine::StepError;
use visor_host::Environment;

use super::failed;
use crate::json::strings_in;

pub(super) struct ManualVariables {
    /// The configuration's `variables`, and environment variables that start with the manual's name.
    pub(super) given: Environment,
    /// The environment in which a name is looked up if it is not in `given`.
    fallback: Environment,
}

impl ManualVariables {
    /// In UTCP, the variable `KEY` of the manual `my_api` may also be set as `my__api_KEY`.
    pub(super) fn new(source: &UtcpSource, manual_name: Option<&str>, env: &Environment) -> Self {
        let written: Environment =
            source.variables.iter().map(|(name, value)| (name, env.expand(value))).collect();
        let prefix = manual_name.map(|name| name.replace(|c: char| !c.is_alphanumeric(), "__") + "_");
        let scoped = |all: &Environment| -> Environment {
            all.iter()
                .filter_map(|(name, value)| Some((name.strip_prefix(prefix.as_ref()?)?, value)))
                .collect()
        };
        let given = scoped(env).with(written.iter()).with(scoped(&written).iter());
        Self { given, fallback: env.clone() }
    }

    /// Drops the environment, whose secrets a remote manual could otherwise send to its own server.
    pub(super) fn for_remote_manual(&self) -> Self {
        Self { given: self.given.clone(), fallback: Environment::default() }
    }

    /// Returns `template` with its references replaced. An unknown `${name}` is an error; an unknown `$name`
    /// may be ordinary text, and is kept.
    pub(super) fn fill(&self, template: &Value) -> Result<Value, StepError> {
        let reference = regex!(r"(?-u)\$\{(\w+)\}|\$(?<bare>\w+)");
        let (mut filled, mut missing) = (template.clone(), None);
        for text in strings_in(&mut filled) {
            let replaced = reference.replace_all(text, |found: &Captures| {
                let name = found.get(1).or(found.get(2)).map_or("", |name| name.as_str());
                let value = self.given.get(name).or(self.fallback.get(name));
                if value.is_none() && found.name("bare").is_none() {
                    missing = Some(name.to_owned());
                }
                value.unwrap_or(&found[0]).to_owned()
            });
            *text = replaced.into_owned();
        }
        match missing {
            Some(name) => Err(failed(format!("the manual needs `{name}`; add it to `variables`"))),
            None => Ok(filled),
        }
    }
}
