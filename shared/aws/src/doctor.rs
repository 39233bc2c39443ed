//! `doctor`: tests each link between an upload and its rows, by reading the settings. It changes nothing.

use aws_sdk_s3::error::ProvideErrorMetadata;
use aws_sdk_s3::types::{ExpirationStatus, LifecycleRule, TopicConfiguration, TransitionStorageClass};
use landfall_contract::{Contract, Location, Refusal};
use landfall_state::{Control, Source};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;
use serde_json::Value;

use crate::deployment::Route;
use crate::s3::place;
use crate::{Deployment, describe, form_decode};

const APPLY: &str = "run `terraform apply`";
const ESCAPED_IN_EVENTS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'_').remove(b'.').remove(b'*');

#[derive(Debug, Serialize)]
pub struct Link {
    pub link: &'static str,
    pub ok: bool,
    pub finding: String,
    pub fix: Option<String>,
}

/// What was found, or what is broken and how to mend it.
pub type Finding = Result<String, Refusal>;

/// `table` is what opening the table and its receipts gave, which this crate cannot do.
pub async fn examine(deployment: &Deployment, contract: &Contract, table: Finding) -> Vec<Link> {
    let (bucket, prefix) = place(&contract.source.root, &contract.source.key_prefix);
    let doctor = Doctor { deployment, contract, bucket, prefix };
    let findings = [
        ("bucket", doctor.bucket().await),
        ("notification", doctor.notification().await),
        ("filter", doctor.filter().await),
        ("queue", doctor.queue().await),
        ("functions", doctor.functions().await),
        ("table", table),
        ("lifecycle", doctor.lifecycle().await),
    ];
    let link = |(link, finding): (&'static str, Finding)| match finding {
        Ok(finding) => Link { link, ok: true, finding, fix: None },
        Err(Refusal { cause, fix }) => Link { link, ok: false, finding: cause, fix: Some(fix) },
    };
    findings.map(link).into()
}

struct Doctor<'a> {
    deployment: &'a Deployment,
    contract: &'a Contract,
    bucket: String,
    /// What every key of the stream starts with.
    prefix: String,
}

fn unreadable<E: std::error::Error>(what: &str) -> impl Fn(E) -> Refusal {
    move |error| {
        Refusal::new(
            format!("{what} cannot be read: {}", describe(&error)),
            format!("see that it exists and that you may read it, then {APPLY}"),
        )
    }
}

impl Doctor<'_> {
    async fn bucket(&self) -> Finding {
        self.deployment.check_source(self.contract).await?;
        self.deployment.source(self.contract).list(&Default::default()).await.map_err(unreadable("the source"))?;
        Ok(format!("{} can be listed", self.contract.source.root))
    }

    /// `None` if the stream only lists.
    fn route(&self) -> Option<&Route> {
        self.deployment.manifest.buckets.get(&self.bucket).filter(|_| self.contract.options.use_notifications)
    }

    async fn notification(&self) -> Finding {
        let Some(route) = self.route() else { return Ok("none is needed, as the stream only lists".into()) };
        let topic = route.topic_arn.as_deref();
        let request = self.deployment.s3.get_bucket_notification_configuration().bucket(&self.bucket);
        let document = request.send().await.map_err(unreadable("the bucket's notifications"))?;
        let covers = |rule: &TopicConfiguration| {
            let mut filters =
                rule.filter().and_then(|filter| filter.key()).into_iter().flat_map(|key| key.filter_rules());
            let source = &self.contract.source;
            let pattern = source.name_filter.clone().unwrap_or_else(|| source.path.to_string());
            let leaves_out = |name: &str, value: &str| match name.eq_ignore_ascii_case("prefix") {
                true => !self.prefix.starts_with(&form_decode(value)),
                false => !pattern.ends_with(&form_decode(value)),
            };
            Some(rule.topic_arn()) == topic
                && rule.events().iter().any(|event| event.as_str() == "s3:ObjectCreated:*")
                && !filters.any(|filter| {
                    leaves_out(filter.name().map_or("", |name| name.as_str()), filter.value().unwrap_or_default())
                })
        };
        let (bucket, fix) = (
            &self.bucket,
            format!("add it to the bucket's notifications; if the bucket is in manage_notifications, {APPLY}"),
        );
        match topic {
            Some(topic) if document.topic_configurations().iter().any(covers) => {
                Ok(format!("{bucket} sends new objects to {topic}"))
            }
            Some(topic) => Err(Refusal::new(
                format!("{bucket} does not send s3:ObjectCreated:* for every file under `{}` to {topic}", self.prefix),
                fix,
            )),
            None if document.event_bridge_configuration().is_some() => {
                Ok(format!("{bucket} sends its events to EventBridge"))
            }
            None => Err(Refusal::new(format!("{bucket} does not send its events to EventBridge"), fix)),
        }
    }

    async fn filter(&self) -> Finding {
        let Some(Route { topic_arn: Some(topic) }) = self.route() else { return Ok("no SNS filter is in use".into()) };
        let sns = aws_sdk_sns::Client::new(&self.deployment.config);
        let subscriptions = sns
            .list_subscriptions_by_topic()
            .topic_arn(topic)
            .into_paginator()
            .items()
            .send()
            .try_collect()
            .await
            .map_err(unreadable("the topic"))?;
        let ours = subscriptions
            .iter()
            .find(|subscription| subscription.endpoint() == Some(&self.deployment.manifest.queue_arn));
        let arn = ours.and_then(|subscription| subscription.subscription_arn()).filter(|arn| arn.starts_with("arn:"));
        let arn =
            arn.ok_or_else(|| Refusal::new(format!("the queue has no confirmed subscription to {topic}"), APPLY))?;
        let attributes = sns
            .get_subscription_attributes()
            .subscription_arn(arn)
            .send()
            .await
            .map_err(unreadable("the subscription"))?
            .attributes
            .unwrap_or_default();
        let Some(policy) = attributes
            .get("FilterPolicy")
            .and_then(|policy| serde_json::from_str::<Value>(policy).ok())
            .filter(|policy| *policy != serde_json::json!({}))
        else {
            return Ok("the subscription lets every event through".into());
        };
        let encoded = utf8_percent_encode(&self.prefix, ESCAPED_IN_EVENTS).to_string().replace("%20", "+");
        let admits = |matcher: &Value| {
            matcher["exists"] == true
                || matcher["prefix"]
                    .as_str()
                    .is_some_and(|start| encoded.starts_with(start) || self.prefix.starts_with(start))
        };
        let on_body = attributes.get("FilterPolicyScope").is_some_and(|scope| scope == "MessageBody");
        match policy["Records"]["s3"]["object"]["key"].as_array() {
            Some(matchers) if on_body && matchers.iter().any(admits) => {
                Ok(format!("the subscription lets `{}` through", self.prefix))
            }
            _ => Err(Refusal::new(
                format!("the subscription's filter drops keys under `{}`", self.prefix),
                format!("{APPLY}, and 15 minutes later `landfall backfill`"),
            )),
        }
    }

    async fn queue(&self) -> Finding {
        let deployment = self.deployment;
        let (waiting, dead) = deployment.queue_sizes().await.map_err(unreadable("the queue"))?;
        let request =
            deployment.lambda.list_event_source_mappings().function_name(deployment.function_name("file-arrival"));
        let mappings = request
            .into_paginator()
            .items()
            .send()
            .try_collect()
            .await
            .map_err(unreadable("file-arrival's triggers"))?;
        let ours = mappings.iter().find(|mapping| mapping.event_source_arn() == Some(&deployment.manifest.queue_arn));
        match ours.and_then(|mapping| mapping.state()) {
            Some("Enabled" | "Enabling" | "Updating") => {
                Ok(format!("file-arrival polls it; {waiting} messages wait, and {dead} are dead letters"))
            }
            state => Err(Refusal::new(
                format!(
                    "file-arrival does not poll the queue: its event source mapping is {}",
                    state.unwrap_or("missing")
                ),
                APPLY,
            )),
        }
    }

    async fn functions(&self) -> Finding {
        let (deployment, lambda) = (self.deployment, &self.deployment.lambda);
        for name in ["file-arrival", "scheduler", "backfill"].map(|function| deployment.function_name(function)) {
            let function =
                lambda.get_function_configuration().function_name(&name).send().await.map_err(unreadable(&name))?;
            if function.state().is_some_and(|state| state.as_str() == "Failed") {
                return Err(Refusal::new(
                    format!("{name} has failed: {}", function.state_reason().unwrap_or_default()),
                    APPLY,
                ));
            }
            if lambda
                .get_function_concurrency()
                .function_name(&name)
                .send()
                .await
                .map_err(unreadable(&name))?
                .reserved_concurrent_executions
                == Some(0)
            {
                return Err(Refusal::new(
                    format!("{name} has a reserved concurrency of 0, so it never runs"),
                    "remove it with `aws lambda delete-function-concurrency`",
                ));
            }
        }
        match deployment.ledger(self.contract).note::<Control>().await.map_err(unreadable("the state table"))? {
            control if control.paused => Err(Refusal::new("the stream is paused", "run `landfall resume`")),
            control if control.failures > 2 => Err(Refusal::new(
                format!("the scheduler's last {} runs did not end well", control.failures),
                "`landfall status` and the scheduler's log give the error",
            )),
            _ => Ok("all three can run".into()),
        }
    }

    async fn lifecycle(&self) -> Finding {
        let contract = self.contract;
        for (what, location) in [
            ("checkpoint", &contract.checkpoint),
            ("table", &contract.target.location),
            ("evidence", &contract.evidence),
        ] {
            let Location::S3 { bucket, prefix } = location.join("") else { continue };
            let rules = match self.deployment.s3.get_bucket_lifecycle_configuration().bucket(&bucket).send().await {
                Err(error) if error.code() == Some("NoSuchLifecycleConfiguration") => continue,
                reply => reply.map_err(unreadable("the bucket's lifecycle rules"))?.rules.unwrap_or_default(),
            };
            if let Some(rule) = rules.iter().find(|rule| endangers(rule, &prefix)) {
                let cause = format!(
                    "the lifecycle rule `{}` of {bucket} expires or archives files of the {what}",
                    rule.id().unwrap_or_default()
                );
                return Err(Refusal::new(cause, format!("narrow the rule so that it leaves `{prefix}` alone")));
            }
        }
        Ok("no rule expires the checkpoint, the table or the evidence".into())
    }
}

fn endangers(rule: &LifecycleRule, prefix: &str) -> bool {
    let (filter, and) = (rule.filter(), rule.filter().and_then(|filter| filter.and()));
    #[expect(deprecated, reason = "older rules still have their prefix here")]
    let start = filter
        .and_then(|filter| filter.prefix())
        .or(and.and_then(|and| and.prefix()))
        .or(rule.prefix())
        .unwrap_or_default();
    // landfall tags nothing, so a rule that needs a tag cannot reach its files.
    let needs_tag =
        filter.is_some_and(|filter| filter.tag().is_some()) || and.is_some_and(|and| !and.tags().is_empty());
    let expires = rule
        .expiration()
        .is_some_and(|expiration| expiration.days().is_some_and(|days| days > 0) || expiration.date().is_some());
    let archives = rule.transitions().iter().any(|to| {
        matches!(to.storage_class(), Some(TransitionStorageClass::Glacier | TransitionStorageClass::DeepArchive))
    });
    *rule.status() == ExpirationStatus::Enabled
        && !needs_tag
        && (expires || archives)
        && (prefix.starts_with(start) || start.starts_with(prefix))
}
