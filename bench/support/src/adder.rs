//! Adds on another task, so that a handler has something real to await.

use tokio::sync::{mpsc, oneshot};

#[derive(Clone)]
pub struct Adder(mpsc::UnboundedSender<(f64, f64, oneshot::Sender<f64>)>);

impl Adder {
    /// Starts the task on the current tokio runtime.
    pub fn spawn() -> Self {
        let (sender, mut jobs) = mpsc::unbounded_channel();
        let adder = Self(sender);
        tokio::spawn(async move {
            while let Some((a, b, reply)) = jobs.recv().await {
                // A cancelled call no longer listens.
                let _ = reply.send(a + b);
            }
        });
        adder
    }

    pub async fn add(&self, a: f64, b: f64) -> f64 {
        let (reply, sum) = oneshot::channel();
        self.0.send((a, b, reply)).expect("the adder is running");
        sum.await.expect("the adder answers every job")
    }
}
