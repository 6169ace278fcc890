//! Where a token that says who the client or its user is comes from.

use std::{
    fmt, io,
    path::{Path, PathBuf},
    sync::Arc,
};

use mcp_core::BoxFuture;
use tokio::{fs::File, io::AsyncReadExt, time::timeout};

use super::{Result, code_flow::LOGIN_TIMEOUT, failed};

const MAX_BYTES: usize = 64 << 10;

/// The source of a workload's JWT, or of a user's ID token.
///
/// Such tokens are short-lived, so the client reads the source anew for each grant, and stores
/// nothing of it. A token can have up to 64 KiB. Space around it is ignored.
///
/// ```
/// use mcp_transport::connect::{Assertion, OAuth};
///
/// let assertion = Assertion::file("/var/run/secrets/tokens/mcp");
/// let oauth = OAuth::workload(assertion).issuer("https://login.example.com");
/// ```
#[derive(Clone)]
#[must_use]
pub struct Assertion(Source);

#[derive(Clone)]
enum Source {
    File(PathBuf),
    Callback(Arc<dyn Fn() -> BoxFuture<'static, mcp_core::Result<String>> + Send + Sync>),
}

impl Assertion {
    /// Reads the token from a file that the platform keeps current, as Kubernetes does.
    pub fn file(path: impl Into<PathBuf>) -> Self {
        Self(Source::File(path.into()))
    }

    /// Calls `get` for the token. It has five minutes, and an error from it fails the grant.
    pub fn from_fn<F>(get: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = mcp_core::Result<String>> + Send + 'static,
    {
        Self(Source::Callback(Arc::new(move || Box::pin(get()))))
    }

    pub(super) async fn read(&self) -> Result<String> {
        let reading = async {
            match &self.0 {
                Source::File(path) => {
                    read_start(path).await.map_err(|error| format!("{path:?}: {error}"))
                }
                Source::Callback(get) => {
                    get().await.map(String::into_bytes).map_err(|error| error.to_string())
                }
            }
        };
        let bytes = timeout(LOGIN_TIMEOUT, reading)
            .await
            .unwrap_or_else(|_| Err(format!("it did not come within {LOGIN_TIMEOUT:?}")))
            .map_err(|cause| failed(format!("the assertion cannot be read: {cause}")))?;
        if bytes.len() > MAX_BYTES {
            return Err(failed(format!("the assertion has more than {MAX_BYTES} bytes")));
        }
        let text = str::from_utf8(&bytes).map_err(|_| failed("the assertion is not UTF-8"))?;
        match text.trim_start_matches('\u{feff}').trim() {
            "" => Err(failed("the assertion is empty")),
            token => Ok(token.to_owned()),
        }
    }
}

/// Reads just enough to tell whether the file is too long.
async fn read_start(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path).await?.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes).await?;
    Ok(bytes)
}

impl fmt::Debug for Assertion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Assertion").finish_non_exhaustive()
    }
}
