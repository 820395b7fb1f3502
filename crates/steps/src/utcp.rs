//! The `utcp` step: calls one tool from a "manual", the Universal Tool Calling Protocol's list of tools.

use std::time::Duration;

use async_trait::async_trait;
use visor_engine::{Job, Provider, StepError, StepOutput};
use visor_tools::utcp;
use visor_tools::web::Web;

use crate::tool_step;

pub struct Utcp(pub Web);

#[async_trait]
impl Provider for Utcp {
    async fn run(&self, job: &Job) -> Result<StepOutput, StepError> {
        let step = crate::step_keys!(job, Utcp)?;
        let args = tool_step::arguments(job, &step.call).await?;
        let result = utcp::call(&self.0, &step.source, &step.call.method, args, job).await?;
        Ok(tool_step::output(job, result).await?)
    }

    fn time_limit(&self, asked: Option<Duration>) -> Option<Duration> {
        asked.or(Some(utcp::DEFAULT_TIME_LIMIT))
    }
}
