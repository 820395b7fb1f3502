//! Reads the body of an HTTP response without letting the server exhaust memory.

use futures::{Stream, TryStreamExt};

/// Collects the chunks of an HTTP body, such as reqwest's `bytes_stream()`. Returns `None` as soon as the
/// body exceeds `limit` bytes.
pub async fn read_body<B: AsRef<[u8]>, E>(
    chunks: impl Stream<Item = Result<B, E>>,
    limit: usize,
) -> Result<Option<Vec<u8>>, E> {
    let mut chunks = std::pin::pin!(chunks);
    let mut body = Vec::new();
    while let Some(chunk) = chunks.try_next().await? {
        if body.len() + chunk.as_ref().len() > limit {
            return Ok(None);
        }
        body.extend_from_slice(chunk.as_ref());
    }
    Ok(Some(body))
}
