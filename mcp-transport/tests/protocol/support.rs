//! Joins the raw JSON client of the core's tests to a transport.

use std::io;

use mcp_core::{IntoService, Revision};
use mcp_transport::{
    Driver, Transport,
    memory::{self, MemoryTransport},
};
use tokio::task::JoinHandle;

pub use crate::peer::*;

impl Peer {
    /// Connects, and sends nothing.
    pub fn connect(driver: &Driver, revision: Revision) -> Self {
        Self::over(revision, |theirs| driver.serve(theirs, std::future::pending()))
    }

    /// A peer whose frames go wherever `serve` takes them.
    pub fn over<S>(revision: Revision, serve: impl FnOnce(MemoryTransport) -> S) -> Self
    where
        S: Future<Output = io::Result<()>> + Send + 'static,
    {
        Self::new(Wire::over(serve), revision)
    }
}

/// Our end of a pair of channels, and the task that serves the other.
pub struct Wire {
    ours: MemoryTransport,
    serving: JoinHandle<io::Result<()>>,
}

impl Wire {
    pub fn to(server: impl IntoService) -> Self {
        Self::over(|theirs| Driver::new(server).unwrap().serve(theirs, std::future::pending()))
    }

    fn over<S>(serve: impl FnOnce(MemoryTransport) -> S) -> Self
    where
        S: Future<Output = io::Result<()>> + Send + 'static,
    {
        let (ours, theirs) = memory::pair();
        Self { ours, serving: tokio::spawn(serve(theirs)) }
    }

    pub async fn send(&self, frame: Vec<u8>) {
        self.ours.send(vec![frame.into()]).await.unwrap();
    }

    pub async fn receive(&self) -> Option<Vec<u8>> {
        self.ours.receive(usize::MAX).await.unwrap().map(Vec::from)
    }

    pub async fn end_input(&self) {
        self.ours.close().await.unwrap();
    }

    pub async fn served(self) {
        self.serving.await.unwrap().unwrap();
    }
}
