//! Joins the raw JSON client to the engine, with no I/O between them.

use std::{
    future::poll_fn,
    io,
    sync::{Arc, Mutex},
    time::{Duration, SystemTime},
};

use mcp_core::{BoxFuture, Caller, IntoService, Limits, Runtime, engine::Connection};

pub use crate::peer::*;

pub struct Wire {
    connection: Arc<Connection>,
    /// Output that was taken from the connection and not read yet, the last message first.
    unread: Mutex<Vec<Vec<u8>>>,
}

impl Wire {
    pub fn to(server: impl IntoService) -> Self {
        let service = server.into_service().unwrap();
        let (limits, caller) = (Limits::default(), Caller::anonymous());
        let connection = Connection::duplex(service, Tokio, limits, Arc::default(), caller, true);
        Self { connection: Arc::new(connection), unread: Mutex::default() }
    }

    pub async fn send(&self, frame: Vec<u8>) {
        self.connection.receive(&frame, &mut |job| drop(tokio::spawn(job)));
    }

    pub async fn receive(&self) -> Option<Vec<u8>> {
        if self.unread.lock().unwrap().is_empty() {
            let output = poll_fn(|cx| self.connection.poll_output(cx.waker())).await?;
            self.unread.lock().unwrap().extend(output.into_iter().rev().map(|sent| sent.bytes));
        }
        self.unread.lock().unwrap().pop()
    }

    pub async fn end_input(&self) {
        self.connection.end_input();
        self.connection.wind_down().await;
    }

    pub async fn served(self) {
        self.connection.idle().await;
    }
}

pub struct Tokio;

impl Runtime for Tokio {
    fn now(&self) -> SystemTime {
        SystemTime::now()
    }

    fn fill_random(&self, bytes: &mut [u8]) -> io::Result<()> {
        getrandom::fill(bytes).map_err(io::Error::other)
    }

    fn sleep(&self, duration: Duration) -> BoxFuture<'static, ()> {
        Box::pin(tokio::time::sleep(duration))
    }

    fn spawn(&self, future: BoxFuture<'static, ()>) {
        tokio::spawn(future);
    }

    fn spawn_blocking(&self, work: Box<dyn FnOnce() + Send>) {
        tokio::task::spawn_blocking(work);
    }
}
