//! Documents become tools, whose calls reach an API on loopback.

mod bodies;
mod credentials;
mod documents;
mod parameters;
mod results;
mod schemas;
mod support;
