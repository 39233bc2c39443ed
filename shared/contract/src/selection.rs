//! Which files belong to a stream: the source's root, its globs, and the names that stay hidden.

use globset::GlobBuilder;
use percent_encoding::percent_decode_str;
use regex::{Regex, RegexSet};

use crate::{Location, Options, Refusal};

const GLOB_CHARACTERS: [char; 4] = ['*', '?', '[', '{'];

/// A pattern over paths. A matched folder takes in all below it.
#[derive(Clone, Debug)]
pub struct Glob(RegexSet);

impl Glob {
    pub fn new(pattern: &str) -> Result<Self, Refusal> {
        let folder = pattern.trim_end_matches('/');
        Self::any_of(pattern, &[folder.into(), format!("{folder}/**")], true)
    }

    /// Auto Loader's default globber: `*` spans folders, and the last name is only a prefix.
    fn loose(pattern: &str) -> Result<Self, Refusal> {
        Self::any_of(pattern, &[format!("{}*", pattern.trim_end_matches('*'))], false)
    }

    fn any_of(written: &str, patterns: &[String], strict: bool) -> Result<Self, Refusal> {
        let refuse = |error: globset::Error| {
            Refusal::new(
                format!("`{written}` is not a glob: {}", error.kind()),
                "write `\\[` or `\\{` for the character",
            )
        };
        let mut expressions = Vec::new();
        for pattern in patterns {
            let glob = GlobBuilder::new(pattern).literal_separator(strict).backslash_escape(true).build();
            expressions.push(over_characters(glob.map_err(refuse)?.regex()));
        }
        let too_large = |_| Refusal::new(format!("the glob `{written}` is too large"), "use fewer wildcards");
        RegexSet::new(expressions).map(Self).map_err(too_large)
    }

    pub fn matches(&self, path: &str) -> bool {
        self.0.is_match(path)
    }
}

/// globset matches bytes, so that neither `?` nor `[é]` would match `é`. This turns its `\xc3\xa9` back into `é`.
fn over_characters(over_bytes: &str) -> String {
    let decode =
        |part: &str| percent_decode_str(&part.replace('%', "%25").replace(r"\x", "%")).decode_utf8_lossy().into_owned();
    let parts: Vec<String> = over_bytes.trim_start_matches("(?-u)").split(r"\\").map(decode).collect();
    format!("(?s){}", parts.join(r"\\"))
}

/// A file's *key* is its path below `root`.
#[derive(Clone, Debug)]
pub struct Selection {
    /// The source as the contract gives it, globs included. It is part of the stream's identity.
    pub path: Location,
    /// The deepest folder that holds every file.
    pub root: Location,
    /// What every key starts with, to narrow a listing.
    pub key_prefix: String,
    pub name_filter: Option<String>,
    single_file: bool,
    loose: bool,
    keys: Option<Glob>,
    names: Option<Glob>,
    hidden: Option<Regex>,
    modified_ms: (Option<i64>, Option<i64>),
}

impl Selection {
    pub fn new(path: Location, options: &Options) -> Result<Self, Refusal> {
        let segments = path.segments();
        // A folder that really has brackets in its name is not a pattern.
        let exists = |depth: usize| matches!(path.ancestor(segments.len() - depth), Location::Local(p) if p.exists());
        let mut plain = (0..segments.len())
            .find(|&at| segments[at].contains(GLOB_CHARACTERS) && !exists(at + 1))
            .unwrap_or(segments.len());
        // An empty prefix is the bucket itself, so the empty name in `s3://bucket//*` belongs to the pattern.
        if plain == 2 && segments[1].is_empty() {
            plain = 1;
        }
        let pattern = segments[plain..].join("/");
        let keys = match pattern.as_str() {
            "" => None,
            pattern if options.strict_globber => Some(Glob::new(pattern)?),
            pattern => Some(Glob::loose(pattern)?),
        };
        let mut selection = Self {
            root: path.ancestor(segments.len() - plain),
            key_prefix: literal_ends(&pattern).0.into(),
            name_filter: options.path_glob_filter.clone(),
            single_file: false,
            loose: !options.strict_globber,
            keys,
            names: options.path_glob_filter.as_deref().map(Glob::new).transpose()?,
            hidden: options.hidden_names.clone(),
            modified_ms: (options.modified_after_ms, options.modified_before_ms),
            path,
        };
        if matches!(&selection.path, Location::Local(path) if path.is_file()) {
            selection.narrow_to_file();
        }
        Ok(selection)
    }

    /// Takes `path` to name one file rather than a folder.
    pub fn narrow_to_file(&mut self) {
        self.root = self.path.ancestor(1);
        self.key_prefix = self.path.segments().pop().unwrap_or_default();
        self.single_file = true;
    }

    /// Whether the globs choose this key. A chosen key may still be hidden.
    pub fn matches(&self, key: &str) -> bool {
        let name = key.rsplit('/').next().unwrap_or(key);
        self.covers(key) && self.names.as_ref().is_none_or(|names| names.matches(name))
    }

    fn covers(&self, key: &str) -> bool {
        if self.single_file { key == self.key_prefix } else { self.keys.as_ref().is_none_or(|keys| keys.matches(key)) }
    }

    pub fn is_hidden(&self, key: &str) -> bool {
        let marker = key.is_empty() || key.ends_with('/') || key.ends_with("_$folder$");
        marker || self.hidden.as_ref().is_some_and(|hidden| key.split('/').any(|name| hidden.is_match(name)))
    }

    pub fn admits_time(&self, modified_ms: i64) -> bool {
        let (after, before) = self.modified_ms;
        after.is_none_or(|after| modified_ms > after) && before.is_none_or(|before| modified_ms < before)
    }

    /// Whether a listing would take in files with this name ending that are written below `place`.
    pub(crate) fn would_see(&self, place: &Location, ending: &str) -> bool {
        self.root.path_to(place).is_some_and(|path| {
            let key = format!("{path}/file{ending}");
            let key = key.trim_start_matches('/');
            !self.is_hidden(key) && if ending.is_empty() { self.covers(key) } else { self.matches(key) }
        })
    }

    /// The same selection as if its wildcards crossed folders, for comparing it with a source whose do.
    pub fn loosened(&self, loose: bool) -> Self {
        Self { loose: self.loose || loose, ..self.clone() }
    }

    /// Whether some file could belong to this source and to another one. Doubt counts as yes.
    pub fn may_overlap(&self, other: &Location, other_filter: Option<&str>) -> bool {
        let (ours, theirs) = (self.path.segments(), other.segments());
        // A name that is no glob by itself opens a `{` or `[` that a later name closes.
        let spans_folders = |name: &str| {
            name.contains(GLOB_CHARACTERS) && (self.loose || name.contains("**") || Glob::new(name).is_err())
        };
        let paths_differ = ours
            .iter()
            .zip(&theirs)
            .take_while(|(a, b)| !spans_folders(a) && !spans_folders(b))
            .any(|(a, b)| cannot_both_match(a, b));
        let names_differ = self.name_filter.as_deref().zip(other_filter).is_some_and(|(a, b)| cannot_both_match(a, b));
        !paths_differ && !names_differ
    }
}

/// The plain text before a pattern's first wildcard, and after its last.
fn literal_ends(pattern: &str) -> (&str, &str) {
    let special = ['*', '?', '[', ']', '{', '}', '\\'];
    (pattern.split(special).next().unwrap_or(""), pattern.rsplit(special).next().unwrap_or(""))
}

fn cannot_both_match(a: &str, b: &str) -> bool {
    let misses =
        |pattern: &str, name: &str| pattern != name && Glob::new(pattern).is_ok_and(|glob| !glob.matches(name));
    let is_pattern = |text: &str| text.contains(GLOB_CHARACTERS) || text.contains('\\');
    match (is_pattern(a), is_pattern(b)) {
        // The slash in a filter such as `**/a` or `a/` stands for nothing in a name.
        _ if a.contains('/') || b.contains('/') => false,
        (false, false) => a != b,
        (true, false) => misses(a, b),
        (false, true) => misses(b, a),
        (true, true) => {
            let ((a_start, a_end), (b_start, b_end)) = (literal_ends(a), literal_ends(b));
            !(a_start.starts_with(b_start) || b_start.starts_with(a_start))
                || !(a_end.ends_with(b_end) || b_end.ends_with(a_end))
        }
    }
}
