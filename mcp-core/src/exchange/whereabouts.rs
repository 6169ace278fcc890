//! Records which replica has a call or an input request of a session, so that the client's
//! cancellation or answer can go to that replica alone.

use std::{future::pending, time::Duration};

use super::SharedSession;
use crate::{backend::digest_key, protocol::RequestId};

/// Most calls end sooner than this, and so cost no write.
const CALL_DELAY: Duration = Duration::from_millis(50);
/// How long a replica that finds no record waits for one that is about to be written.
const LOOKUP_PAUSE: Duration = Duration::from_millis(100);
const LIFE: Duration = Duration::from_secs(60);

/// The client and the server each number their own requests.
#[derive(Clone, Copy, PartialEq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Open {
    Call,
    InputRequest,
}

impl SharedSession {
    fn whereabouts_key(&self, kind: Open, id: &RequestId) -> String {
        digest_key("at", &(self.backend.server_name(), &self.name, kind, id))
    }

    /// Says that this replica has the request, until the future is dropped.
    pub async fn claim<T>(&self, kind: Open, id: &RequestId) -> T {
        let backend = &self.backend;
        let Some(address) = backend.address() else { return pending().await };
        if kind == Open::Call {
            backend.runtime().sleep(CALL_DELAY).await;
        }
        let key = self.whereabouts_key(kind, id);
        loop {
            let write = |record: &mut Option<String>| {
                *record = Some(address.to_owned());
                Ok(Some(LIFE))
            };
            let _without_it_all_are_told = backend.if_available(backend.update(&key, write)).await;
            backend.runtime().sleep(LIFE / 2).await;
        }
    }

    /// Returns the address of the replica that has the request, if that is known.
    pub(super) async fn locate(&self, kind: Open, id: &RequestId) -> Option<String> {
        let (backend, key) = (&self.backend, self.whereabouts_key(kind, id));
        let read = || backend.if_available(backend.update(&key, |_| Ok(None)));
        if let found @ Some(_) = read().await? {
            return found;
        }
        backend.runtime().sleep(LOOKUP_PAUSE).await;
        read().await?
    }
}
