//! Deletes or moves one local file: rename, hash, unlink.
//!
//! Invariant: only a file that was renamed aside, where no uploader can replace it, and then found to hold the expected
//! bytes, is unlinked. The name aside follows from the intent, so a repeat finds what a crash left there.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use landfall_contract::Location;
use landfall_state::{BLOCK_BYTES, ContentHash, Removal, Removed};

use crate::directory::version_of;

const OWN_PREFIX: &str = ".landfall-";

pub(crate) fn is_own(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(OWN_PREFIX.as_bytes()))
}

pub(crate) fn remove(path: &Path, removal: &Removal) -> io::Result<Removed> {
    let aside = path.with_file_name(format!(
        "{OWN_PREFIX}{}-{:032x}",
        removal.intent,
        ContentHash::of_block(removal.key.as_bytes())
    ));
    let destinations = match removal.move_to {
        Some(place @ Location::Local(folder)) => {
            removal.destination_keys().map(|key| (folder.join(&key), place.url_of(&key))).to_vec()
        }
        Some(other) => return Err(io::Error::other(format!("{other} is not a local folder"))),
        None => Vec::new(),
    };
    // The second name is used only when the first is taken, so the last that exists is where a repeat finds the file.
    let moved_url = || destinations.iter().rev().find(|(path, _)| path.exists()).map(|(_, url)| url.clone());
    if !aside.try_exists()? {
        match fs::metadata(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Removed::Gone(moved_url())),
            Ok(metadata) if version_of(&metadata) != *removal.version => return Ok(Removed::OtherContent),
            metadata => metadata.and_then(|_| fs::rename(path, &aside))?,
        }
    }
    let finish = || {
        let same_bytes = removal.hash.map_or(Ok(true), |hash| hash_of(&aside).map(|found| found == *hash))?;
        if !same_bytes || version_of(&fs::metadata(&aside)?) != *removal.version {
            return Ok(false);
        }
        if let [(first, _), (second, _)] = &destinations[..] {
            copy_without_replacing(&aside, first, second)?;
        }
        fs::remove_file(&aside).map(|()| true)
    };
    match finish() {
        Ok(true) => Ok(Removed::Gone(moved_url())),
        kept => {
            // If an upload has taken the path meanwhile, this content gets a name of its own and is found as a new file.
            let spare = path.with_file_name(Path::new(&removal.destination_keys()[1]).file_name().unwrap_or_default());
            copy_without_replacing(&aside, path, &spare)?;
            fs::remove_file(&aside)?;
            kept.map(|_| Removed::OtherContent)
        }
    }
}

fn hash_of(path: &Path) -> io::Result<ContentHash> {
    let (file, mut block, mut blocks) = (File::open(path)?, Vec::new(), Vec::new());
    while (&file).take(BLOCK_BYTES).read_to_end(&mut block)? > 0 {
        blocks.push(ContentHash::of_block(&block));
        block.clear();
    }
    Ok(ContentHash::of_blocks(blocks))
}

/// Makes the content durable at `first`, or at `second` if that is taken.
fn copy_without_replacing(from: &Path, first: &Path, second: &Path) -> io::Result<()> {
    let folder = first.parent().unwrap_or(first);
    fs::create_dir_all(folder)?;
    let place = |to: &Path| match fs::hard_link(from, to) {
        // A link cannot cross file systems, and some have none.
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => {
            let copy = tempfile::Builder::new().prefix(OWN_PREFIX).tempfile_in(folder)?;
            fs::copy(from, copy.path())?;
            copy.as_file().set_modified(fs::metadata(from)?.modified()?)?;
            copy.as_file().sync_all()?;
            copy.persist_noclobber(to).map(drop).map_err(|error| error.error)
        }
        linked => linked,
    };
    let taken =
        |result: &io::Result<()>| result.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::AlreadyExists);
    // What a crash left there has the same bytes and the same time. An earlier file of that name has its own time.
    let is_ours = |to: &Path| {
        io::Result::Ok(
            version_of(&fs::metadata(to)?) == version_of(&fs::metadata(from)?) && hash_of(to)? == hash_of(from)?,
        )
    };
    let place_once = |to: &Path| match place(to) {
        placed if taken(&placed) && is_ours(to)? => Ok(()),
        placed => placed,
    };
    match place_once(first) {
        placed if taken(&placed) => place_once(second)?,
        placed => placed?,
    }
    File::open(folder)?.sync_all()
}
