//! The `noop` step, which exists for its dependencies, conditions and routes.

use async_trait::async_trait;
use visor_engine::{Job, Provider, StepError, StepOutput};

pub struct Noop;

#[async_trait]
impl Provider for Noop {
    async fn run(&self, _job: &Job) -> Result<StepOutput, StepError> {
        Ok(StepOutput::default())
    }
}
