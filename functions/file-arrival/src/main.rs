//! Records the files that a batch of S3 events announces, and wakes the scheduler.

use lambda_runtime::{Error, LambdaEvent, service_fn};
use landfall_aws::Deployment;
use serde_json::Value;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    landfall_aws::start_function_logs();
    let deployment = &Deployment::of_function().await?;
    let handle =
        |event: LambdaEvent<Value>| async move { Ok::<_, Error>(deployment.handle_arrivals(&event.payload).await) };
    lambda_runtime::run(service_fn(handle)).await
}
