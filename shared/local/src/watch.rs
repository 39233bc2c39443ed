//! File-system notifications, as a hint that a listing is worth making now.

use std::path::PathBuf;
use std::sync::Arc;

use landfall_contract::Selection;
use notify::{Event, RecommendedWatcher, RecursiveMode, Watcher};
use tokio::sync::Notify;

pub struct Watch {
    changed: Arc<Notify>,
    _watcher: RecommendedWatcher,
}

impl Watch {
    pub fn new(root: PathBuf, selection: Selection) -> Result<Self, notify::Error> {
        let changed = Arc::new(Notify::new());
        let (signal, folder) = (changed.clone(), root.clone());
        let mut watcher = notify::recommended_watcher(move |event: notify::Result<Event>| {
            // The run's own reads raise events too, and so does a table in a hidden folder of the source.
            let visible = |path: &PathBuf| {
                path.strip_prefix(&folder).is_ok_and(|key| !selection.is_hidden(&key.to_string_lossy()))
            };
            if event.map_or(true, |event| {
                event.need_rescan() || (!event.kind.is_access() && event.paths.iter().any(visible))
            }) {
                signal.notify_one();
            }
        })?;
        watcher.watch(&root, RecursiveMode::Recursive)?;
        Ok(Self { changed, _watcher: watcher })
    }

    /// Returns once something has changed since the last call returned.
    pub async fn changed(&self) {
        self.changed.notified().await;
    }
}
