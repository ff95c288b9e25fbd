//! A response's body, with a bound.

use reqwest::Response;

/// Reads until the response ends or `body` is longer than `limit`. What came before a failure stays in `body`.
/// The runtime and the server use it too.
#[doc(hidden)]
pub async fn read_body(mut response: Response, limit: usize, body: &mut Vec<u8>) -> reqwest::Result<()> {
    while body.len() <= limit
        && let Some(bytes) = response.chunk().await?
    {
        body.extend_from_slice(&bytes);
    }
    Ok(())
}
