//! A place on a disk or in S3, spelled one way so that two places can be compared.

use std::fmt;
use std::path::{Component, Path, PathBuf};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use crate::{Origin, Refusal};

const ESCAPED_IN_URLS: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_').remove(b'~').remove(b'=');

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Location {
    /// An absolute path, with the links of its existing part resolved.
    Local(PathBuf),
    /// A raw key prefix, with no closing slash.
    S3 { bucket: String, prefix: String },
}

impl Location {
    /// Reads a path or URL as a user wrote it, applying the origin's mounts and folder.
    pub fn parse(text: &str, origin: &Origin) -> Result<Self, Refusal> {
        let text = unmount(text.strip_prefix("dbfs:").unwrap_or(text), &origin.mounts)?;
        let path = match text.split_once("://") {
            Some(("s3" | "s3a" | "s3n", rest)) => {
                let (bucket, prefix) = rest.split_once('/').unwrap_or((rest, ""));
                if bucket.is_empty() || bucket.contains(['*', '?', '[', '{']) {
                    return Err(Refusal::new(format!("`{text}` names no single bucket"), "write s3://bucket/prefix"));
                }
                return Ok(Self::S3 { bucket: bucket.into(), prefix: prefix.trim_end_matches('/').into() });
            }
            Some(("file", path)) => percent_decode_str(path).decode_utf8_lossy().into_owned(),
            Some((scheme, _)) => {
                return Err(Refusal::new(format!("{scheme}:// is not supported"), "use a local path or an s3:// URL"));
            }
            None if text.is_empty() => return Err(Refusal::new("a path is empty", "give a path or an s3:// URL")),
            None => text,
        };
        let Some(folder) = &origin.folder else {
            return Err(Refusal::new(
                format!("`{path}` is not on S3, and a deployed stream has no disk"),
                "use an s3:// URL, or map the prefix with the module's `mounts`",
            ));
        };
        Ok(Self::Local(resolve(&folder.join(path))))
    }

    pub fn join(&self, name: &str) -> Self {
        match self {
            Self::Local(path) => Self::Local(path.join(name)),
            Self::S3 { bucket, prefix } if prefix.is_empty() => {
                Self::S3 { bucket: bucket.clone(), prefix: name.into() }
            }
            Self::S3 { bucket, prefix } => Self::S3 { bucket: bucket.clone(), prefix: format!("{prefix}/{name}") },
        }
    }

    /// The percent-encoded URL, with no closing slash.
    pub fn url(&self) -> String {
        let url = match self {
            Self::Local(path) => format!("file://{}", utf8_percent_encode(&path.to_string_lossy(), ESCAPED_IN_URLS)),
            Self::S3 { bucket, prefix } => format!("s3://{bucket}/{}", utf8_percent_encode(prefix, ESCAPED_IN_URLS)),
        };
        url.strip_suffix('/').map(String::from).unwrap_or(url)
    }

    /// The URL of a file below this place, as `files` and `_metadata.file_path` show it.
    pub fn url_of(&self, key: &str) -> String {
        format!("{}/{}", self.url(), utf8_percent_encode(key, ESCAPED_IN_URLS))
    }

    /// The inverse of [`Self::url_of`].
    pub fn key_of(&self, url: &str) -> Option<String> {
        let rest = url.strip_prefix(&self.url())?.strip_prefix('/')?;
        Some(percent_decode_str(rest).decode_utf8_lossy().into_owned())
    }

    /// The path from here down to `other`: empty if they are equal, `None` if `other` lies outside.
    pub fn path_to(&self, other: &Self) -> Option<String> {
        if self == other { Some(String::new()) } else { self.key_of(&other.url()) }
    }

    /// The names along the path, starting with the bucket or an empty name for the local root.
    pub(crate) fn segments(&self) -> Vec<String> {
        let text = self.to_string();
        text.trim_start_matches("s3://").trim_end_matches('/').split('/').map(String::from).collect()
    }

    /// This place without its last `count` names.
    pub(crate) fn ancestor(&self, count: usize) -> Self {
        match self {
            Self::Local(path) => Self::Local(path.ancestors().nth(count).unwrap_or(Path::new("/")).into()),
            Self::S3 { bucket, prefix } => {
                let names: Vec<&str> = prefix.split('/').collect();
                Self::S3 { bucket: bucket.clone(), prefix: names[..names.len().saturating_sub(count)].join("/") }
            }
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Local(path) => write!(out, "{}", path.display()),
            Self::S3 { bucket, prefix } => write!(out, "s3://{bucket}/{prefix}"),
        }
    }
}

/// Replaces the longest mount prefix that ends on a folder boundary.
fn unmount(text: &str, mounts: &str) -> Result<String, Refusal> {
    let mut best: Option<(&str, &str)> = None;
    for mount in mounts.split(',').map(str::trim).filter(|mount| !mount.is_empty()) {
        let Some((prefix, place)) = mount.split_once('=') else {
            return Err(Refusal::new(format!("the mount `{mount}` has no `=`"), "write /Volumes/main=s3://bucket"));
        };
        let Some(rest) = text.strip_prefix(prefix.trim_end_matches('/')) else { continue };
        if (rest.is_empty() || rest.starts_with('/')) && best.is_none_or(|(_, other)| rest.len() < other.len()) {
            best = Some((place.trim_end_matches('/'), rest));
        }
    }
    Ok(best.map_or_else(|| text.into(), |(place, rest)| format!("{place}{rest}")))
}

/// Resolves links name by name, so that a place has one spelling before and after it is created.
fn resolve(path: &Path) -> PathBuf {
    let mut resolved = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => drop(resolved.pop()),
            name => {
                resolved.push(name);
                resolved = resolved.canonicalize().unwrap_or(resolved);
            }
        }
    }
    resolved
}
