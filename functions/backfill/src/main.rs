//! Lists a stream's source, and records the files that the events missed.

use lambda_runtime::{Error, LambdaEvent, service_fn};
use landfall_aws::Deployment;
use landfall_state::wake::Wake;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    landfall_aws::start_function_logs();
    let deployment = &Deployment::of_function().await?;
    let handle = |event: LambdaEvent<Wake>| async move {
        deployment.handle_backfill(&event.payload, event.context.deadline as i64).await
    };
    lambda_runtime::run(service_fn(handle)).await
}
