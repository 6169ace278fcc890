//! Lets `#[derive(ShowError)]` look inside a transparent variant.

use std::error::Error;

/// Is called as a method, so that it also reaches the error in a `Box` or an `anyhow::Error`.
pub trait AsDynError {
    fn as_dyn_error(&self) -> &(dyn Error + 'static);
}

impl<E: Error + 'static> AsDynError for E {
    fn as_dyn_error(&self) -> &(dyn Error + 'static) {
        self
    }
}

impl AsDynError for dyn Error + Send + Sync {
    fn as_dyn_error(&self) -> &(dyn Error + 'static) {
        self
    }
}
