//! A deployment, as the manifest that the Terraform module writes describes it.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use aws_config::SdkConfig;
use aws_sdk_lambda::primitives::Blob;
use aws_sdk_lambda::types::InvocationType;
use aws_sdk_sqs::types::QueueAttributeName;
use landfall_contract::{Contract, Origin, Refusal, nearest};
use landfall_state::wake::{Deployed, Function, Wake, Waker};
use landfall_state::{Ledger, StateError, SystemEnvironment};
use serde::Deserialize;

use crate::dynamo::failed;
use crate::events::DelayedWake;
use crate::s3::fetch;
use crate::{Dynamo, Map, Probe, S3Source, describe, s3_client, workers};

const MANIFEST_SETTING: &str = "LANDFALL_MANIFEST";

#[derive(Deserialize)]
pub(crate) struct Manifest {
    version: u32,
    pub name: String,
    pub state_table: String,
    pub queue_url: String,
    pub queue_arn: String,
    pub dead_letter_queue_urls: Vec<String>,
    mounts: String,
    warehouse: String,
    streams: BTreeMap<String, String>,
    pub buckets: BTreeMap<String, Route>,
    workers: Option<workers::Settings>,
}

/// How a bucket's events reach the queue.
#[derive(Deserialize)]
pub(crate) struct Route {
    /// `None` if they go through EventBridge.
    pub topic_arn: Option<String>,
}

pub struct Deployment {
    pub config: SdkConfig,
    pub(crate) manifest: Manifest,
    /// A contract that is refused affects no other.
    pub(crate) contracts: BTreeMap<String, Result<Arc<Contract>, Refusal>>,
    pub(crate) s3: aws_sdk_s3::Client,
    pub(crate) lambda: aws_sdk_lambda::Client,
    pub(crate) sqs: aws_sdk_sqs::Client,
    pub(crate) dynamo: aws_sdk_dynamodb::Client,
}

impl Deployment {
    /// The deployment that this function belongs to.
    pub async fn of_function() -> Result<Self, Refusal> {
        let url = std::env::var(MANIFEST_SETTING)
            .map_err(|_| Refusal::new(format!("{MANIFEST_SETTING} is not set"), "deploy with the Terraform module"))?;
        Self::load(crate::load_config().await, &url).await
    }

    pub async fn find(config: SdkConfig, name: &str) -> Result<Self, Refusal> {
        let fix = "give the module's `name`, with the account and region that it was applied in";
        let refusal = |cause: String| Refusal::new(format!("the deployment `{name}` cannot be found: {cause}"), fix);
        let request = aws_sdk_lambda::Client::new(&config)
            .get_function_configuration()
            .function_name(format!("{name}-scheduler"));
        let settings = request
            .send()
            .await
            .map_err(|error| refusal(describe(&error)))?
            .environment
            .and_then(|environment| environment.variables);
        Self::load(
            config,
            settings
                .unwrap_or_default()
                .get(MANIFEST_SETTING)
                .ok_or_else(|| refusal("its scheduler has no manifest".into()))?,
        )
        .await
    }

    async fn load(config: SdkConfig, url: &str) -> Result<Self, Refusal> {
        let refusal = |cause: String| {
            Refusal::new(
                format!("the manifest {url} cannot be read: {cause}"),
                "run `terraform apply` with this version's module",
            )
        };
        let (s3, (bucket, key)) =
            (s3_client(&config), url.trim_start_matches("s3://").split_once('/').unwrap_or_default());
        let bytes = fetch(&s3, bucket, key).await.map_err(refusal)?.into_bytes();
        let manifest: Manifest = serde_json::from_slice(&bytes).map_err(|error| refusal(error.to_string()))?;
        if manifest.version != 1 {
            return Err(refusal("it is from a newer landfall".into()));
        }
        let parse = |yaml: &String| {
            Contract::parse(Origin {
                yaml: yaml.clone(),
                mounts: manifest.mounts.clone(),
                warehouse: manifest.warehouse.clone(),
                ..Origin::default()
            })
        };
        let parsed: BTreeMap<_, _> =
            manifest.streams.iter().map(|(label, yaml)| (label.clone(), parse(yaml).map(Arc::new))).collect();
        let contracts = parsed
            .iter()
            .map(|(label, contract)| {
                (label.clone(), contract.clone().and_then(|contract| check_others(label, contract, &parsed)))
            })
            .collect();
        let (lambda, sqs, dynamo) = (
            aws_sdk_lambda::Client::new(&config),
            aws_sdk_sqs::Client::new(&config),
            aws_sdk_dynamodb::Client::new(&config),
        );
        Ok(Self { config, manifest, contracts, s3, lambda, sqs, dynamo })
    }

    pub fn name(&self) -> &str {
        &self.manifest.name
    }

    pub fn labels(&self) -> impl Iterator<Item = &str> {
        self.contracts.keys().map(String::as_str)
    }

    pub fn contract(&self, label: &str) -> Result<Arc<Contract>, Refusal> {
        self.contracts.get(label).cloned().unwrap_or_else(|| {
            let nearest = nearest(label, self.labels()).unwrap_or_default();
            Err(Refusal::new(
                format!("the deployment `{}` has no stream `{label}`", self.name()),
                format!("give a key of the module's `contracts`; the nearest is `{nearest}`"),
            ))
        })
    }

    pub fn ledger(&self, contract: &Contract) -> Ledger {
        let state = Dynamo::new(self.dynamo.clone(), &self.manifest.state_table, &contract.stream_url());
        Ledger { state: Arc::new(state), environment: Arc::new(SystemEnvironment) }
    }

    pub fn source(&self, contract: &Contract) -> S3Source {
        S3Source::new(self.s3.clone(), contract.source.clone())
    }

    pub fn deployed<'a>(&'a self, label: &'a str, contract: &'a Contract, ledger: &'a Ledger) -> Deployed<'a> {
        Deployed { label, contract, ledger, waker: self }
    }

    pub fn workers(&self) -> Option<Map> {
        self.manifest.workers.clone().map(|settings| Map { client: aws_sdk_sfn::Client::new(&self.config), settings })
    }

    /// Refuses a source that no event or listing would ever show a file of.
    pub async fn check_source(&self, contract: &Contract) -> Result<(), Refusal> {
        let path = &contract.source.path;
        match self.source(contract).probe().await {
            Ok(Probe::NoBucket) => {
                Err(Refusal::new(format!("the bucket of {path} does not exist"), "correct source.path"))
            }
            Ok(Probe::Object) => Err(Refusal::new(
                format!("{path} is one object"),
                "give its folder as source.path, and its name as pathGlobFilter",
            )),
            Ok(Probe::Folder) | Err(_) => Ok(()),
        }
    }

    /// About how many messages wait in the queue, and in the dead-letter queues.
    pub async fn queue_sizes(&self) -> Result<(u64, u64), StateError> {
        let size = async |url: &String| {
            let name = QueueAttributeName::ApproximateNumberOfMessages;
            let reply = self
                .sqs
                .get_queue_attributes()
                .queue_url(url)
                .attribute_names(name.clone())
                .send()
                .await
                .map_err(failed)?;
            Ok::<u64, StateError>(
                reply.attributes().and_then(|attributes| attributes.get(&name)?.parse().ok()).unwrap_or(0),
            )
        };
        let dead = futures::future::try_join_all(self.manifest.dead_letter_queue_urls.iter().map(size)).await?;
        Ok((size(&self.manifest.queue_url).await?, dead.iter().sum()))
    }

    pub(crate) fn function_name(&self, function: &str) -> String {
        format!("{}-{function}", self.name())
    }
}

fn check_others(
    label: &str,
    contract: Arc<Contract>,
    all: &BTreeMap<String, Result<Arc<Contract>, Refusal>>,
) -> Result<Arc<Contract>, Refusal> {
    for (other_label, other) in
        all.iter().filter(|(other, _)| *other != label).filter_map(|(label, other)| Some((label, other.as_ref().ok()?)))
    {
        if other.stream_url() == contract.stream_url() {
            return Err(Refusal::new(
                format!("`{label}` and `{other_label}` have the same table and name"),
                "give each contract its own `name`",
            ));
        }
        let overlaps =
            |a: &Contract, b: &Contract| a.source.may_overlap(&b.source.path, b.source.name_filter.as_deref());
        if contract.options.clean_mode.is_some() && (overlaps(&contract, other) || overlaps(other, &contract)) {
            return Err(Refusal::new(
                format!("cleanSource in `{label}` would remove files that `{other_label}` also reads"),
                "turn it off, and expire the files with a lifecycle rule",
            ));
        }
    }
    Ok(contract)
}

/// A wake-up that is due now is an asynchronous invocation. A later one waits in the queue, and file-arrival passes it on.
#[async_trait]
impl Waker for Deployment {
    async fn wake(&self, function: Function, wake: Wake, delay_seconds: u32) -> Result<(), StateError> {
        if delay_seconds > 0 {
            let body = serde_json::to_string(&DelayedWake { landfall: function, wake }).map_err(failed)?;
            let request = self
                .sqs
                .send_message()
                .queue_url(&self.manifest.queue_url)
                .message_body(body)
                .delay_seconds(delay_seconds as i32);
            return request.send().await.map(drop).map_err(failed);
        }
        let name = self.function_name(if function == Function::Scheduler { "scheduler" } else { "backfill" });
        let request = self.lambda.invoke().function_name(name).invocation_type(InvocationType::Event);
        request.payload(Blob::new(serde_json::to_vec(&wake).map_err(failed)?)).send().await.map(drop).map_err(failed)
    }
}
