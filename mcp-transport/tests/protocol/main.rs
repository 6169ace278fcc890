//! What a client sees on the wire, with the server in the same process.

mod messages;
mod spec;
mod support;
