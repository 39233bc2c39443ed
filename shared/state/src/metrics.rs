//! Log lines in CloudWatch's embedded metric format. They hold counts and ids, never a data value.

use serde_json::{Value, json};

use crate::Backlog;

/// One JSON line that is both a log entry and a set of metrics.
pub fn line(
    deployment: &str,
    stream: &str,
    event: &str,
    now_ms: i64,
    metrics: &[(&str, u64)],
    details: Value,
) -> String {
    let unit = |name: &str| match name {
        _ if name.contains("Bytes") => "Bytes",
        _ if name.ends_with("Seconds") => "Seconds",
        _ => "Count",
    };
    let definitions: Vec<Value> = metrics.iter().map(|(name, _)| json!({"Name": name, "Unit": unit(name)})).collect();
    let directive = json!({"Namespace": "landfall", "Dimensions": [["Deployment", "Stream"]], "Metrics": definitions});
    let mut line = json!({"event": event, "Deployment": deployment, "Stream": stream});
    for (name, value) in details.as_object().into_iter().flatten() {
        line[name] = value.clone();
    }
    for (name, value) in metrics {
        line[name] = (*value).into();
    }
    line["_aws"] = json!({"Timestamp": now_ms, "CloudWatchMetrics": [directive]});
    line.to_string()
}

impl Backlog {
    pub fn oldest_age_seconds(&self, now_ms: i64) -> Option<u64> {
        self.oldest_discovered_ms.map(|oldest_ms| (now_ms - oldest_ms).max(0) as u64 / 1000)
    }

    pub fn metrics(&self, now_ms: i64) -> [(&'static str, u64); 3] {
        let age = self.oldest_age_seconds(now_ms).unwrap_or(0);
        [("numFilesOutstanding", self.files), ("numBytesOutstanding", self.bytes), ("oldestPendingAgeSeconds", age)]
    }
}
