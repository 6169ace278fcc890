//! The client, the test kit, the host and the proxy, against real and scripted servers.

mod annotations;
mod apps;
mod calls;
mod challenges;
mod clock;
mod config;
mod connecting;
mod demo;
mod flaws;
mod host;
mod http;
mod http_failures;
mod isolation;
mod kit;
mod names;
#[cfg(feature = "oauth")]
mod oauth;
mod overload;
mod proxy;
mod reach;
mod restrictions;
mod resumption;
mod scripted;
#[cfg(feature = "skills")]
mod skills;
mod snapshots;
mod strictness;
