//! Middleware on every revision and transport, in virtual time.

mod layers;
mod limits;
mod result_size;
mod views;
