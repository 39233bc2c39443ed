//! Deletes or moves one object. The copy and the delete are both conditional on its ETag.

use aws_sdk_s3::operation::head_object::HeadObjectOutput;
use aws_sdk_s3::types::{CompletedMultipartUpload, CompletedPart};
use futures::{StreamExt, TryStreamExt};
use landfall_state::{Removal, Removed, SourceError};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::s3::{S3Source, failure, place, quoted, version};

/// One CopyObject takes at most 5 GB, and is slow well before that.
const PART_BYTES: u64 = 256 << 20;
const MAX_PARTS: u64 = 10_000;
const PARTS_IN_FLIGHT: usize = 8;
const ESCAPED_IN_COPY_SOURCE: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/');

pub(crate) async fn remove(source: &S3Source, removal: &Removal<'_>) -> Result<Removed, SourceError> {
    let (bucket, key) = source.place(removal.key);
    let destinations: Vec<_> = removal
        .move_to
        .into_iter()
        .flat_map(|folder| removal.destination_keys().map(|key| (place(folder, &key), folder.url_of(&key))))
        .collect();
    let mut taken = Vec::new();
    for ((bucket, key), _) in &destinations {
        taken.push(found(source.head(bucket, key).await)?);
    }
    // The same bytes uploaded again have the same ETag, and only the time tells them apart.
    let is_named = |object: &HeadObjectOutput| {
        version(object.content_length, object.last_modified, object.e_tag()) == *removal.version
    };
    let Some(object) = found(source.head(&bucket, &key).await)? else {
        return Ok(Removed::Gone(taken.iter().rposition(Option::is_some).map(|at| destinations[at].1.clone())));
    };
    if !is_named(&object) {
        return Ok(Removed::OtherContent);
    }
    let moved = async {
        let mut url = None;
        if let [first, second] = &destinations[..] {
            // A copy from an earlier try is no older than the object. An earlier file of that name is.
            let is_ours =
                |copy: &HeadObjectOutput| copy.e_tag == object.e_tag && copy.last_modified >= object.last_modified;
            let ((to, to_url), there) =
                if taken[0].as_ref().is_none_or(is_ours) { (first, &taken[0]) } else { (second, &taken[1]) };
            if !there.as_ref().is_some_and(is_ours) {
                copy(source, (&bucket, &key), &object, to).await?;
            }
            if source.head(&to.0, &to.1).await.ok().is_none_or(|copy| copy.content_length != object.content_length) {
                return Err(SourceError::Unavailable("its copy is not at the destination".into()));
            }
            if !is_named(&source.head(&bucket, &key).await?) {
                return Err(SourceError::Changed);
            }
            url = Some(to_url.clone());
        }
        found(
            source
                .client
                .delete_object()
                .bucket(&bucket)
                .key(&key)
                .if_match(quoted(&removal.version.etag))
                .send()
                .await
                .map_err(failure),
        )?;
        Ok(Removed::Gone(url))
    };
    match moved.await {
        // The condition that failed may have been the destination's.
        Err(SourceError::Changed)
            if found(source.head(&bucket, &key).await)?.is_some_and(|object| is_named(&object)) =>
        {
            Err(SourceError::Unavailable("its name at the destination was taken meanwhile".into()))
        }
        Err(SourceError::Changed) => Ok(Removed::OtherContent),
        outcome => outcome,
    }
}

fn found<T>(result: Result<T, SourceError>) -> Result<Option<T>, SourceError> {
    match result {
        Err(SourceError::Missing) => Ok(None),
        result => result.map(Some),
    }
}

/// The SDK turns an error inside a 200, which copies and completions can give, into an error.
async fn copy(
    source: &S3Source,
    from: (&str, &str),
    object: &HeadObjectOutput,
    (bucket, key): &(String, String),
) -> Result<(), SourceError> {
    let (client, size, etag) =
        (&source.client, object.content_length.unwrap_or(0) as u64, object.e_tag().unwrap_or_default());
    let from = format!("{}/{}", from.0, utf8_percent_encode(from.1, ESCAPED_IN_COPY_SOURCE));
    if size <= PART_BYTES {
        let request = client
            .copy_object()
            .bucket(bucket)
            .key(key)
            .copy_source(from)
            .copy_source_if_match(etag)
            .if_none_match("*");
        return request.send().await.map(drop).map_err(failure);
    }
    let create = client.create_multipart_upload().bucket(bucket).key(key).set_metadata(object.metadata.clone());
    let create =
        create.set_content_type(object.content_type.clone()).set_content_encoding(object.content_encoding.clone());
    let upload_id = create.send().await.map_err(failure)?.upload_id.unwrap_or_default();
    let part_bytes = PART_BYTES.max(size.div_ceil(MAX_PARTS));
    let copy_part = |part: u64| {
        let (number, range) =
            (part as i32 + 1, format!("bytes={}-{}", part * part_bytes, size.min((part + 1) * part_bytes) - 1));
        let request = client.upload_part_copy().bucket(bucket).key(key).upload_id(&upload_id).part_number(number);
        let request = request.copy_source(&from).copy_source_if_match(etag).copy_source_range(range);
        async move {
            let copied = request.send().await.map_err(failure)?.copy_part_result;
            Ok::<_, SourceError>(
                CompletedPart::builder().part_number(number).set_e_tag(copied.and_then(|part| part.e_tag)).build(),
            )
        }
    };
    let complete = async {
        let parts = futures::stream::iter(0..size.div_ceil(part_bytes))
            .map(copy_part)
            .buffered(PARTS_IN_FLIGHT)
            .try_collect()
            .await?;
        let request =
            client.complete_multipart_upload().bucket(bucket).key(key).upload_id(&upload_id).if_none_match("*");
        request
            .multipart_upload(CompletedMultipartUpload::builder().set_parts(Some(parts)).build())
            .send()
            .await
            .map(drop)
            .map_err(failure)
    };
    let completed = complete.await;
    if completed.is_err() {
        // Parts that stay are billed, but the copy's own error is the one to report.
        let _ = client.abort_multipart_upload().bucket(bucket).key(key).upload_id(&upload_id).send().await;
    }
    completed
}
