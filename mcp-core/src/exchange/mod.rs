//! The state of requests in flight: the caller, each call's share of the limits, the client's
//! session, and the messages that wait to be sent.
//!
//! The engine creates this state, and a handler reaches it through its `Context`. Nothing here
//! knows which `Service` answers.

mod admission;
mod before_reply;
mod caller;
mod endpoint;
mod handshake;
mod outbox;
mod quota;
mod request;
mod session;
pub(crate) mod session_id;
mod shared_session;
mod throttle;
mod whereabouts;

pub use self::{
    caller::Caller,
    endpoint::Budget,
    outbox::{Outgoing, Role},
    quota::{Quota, Share},
};
pub(crate) use self::{
    endpoint::{Endpoint, EndpointKind},
    handshake::Handshake,
    outbox::{Outbox, UNCOUNTED_BYTES},
    quota::{Evict, Full},
    request::{Exchange, ReplyRoute, Running},
    session::{Session, UpstreamGuard, subscription_cost},
    shared_session::{SettingsChange, SharedSession},
    whereabouts::Open,
};
