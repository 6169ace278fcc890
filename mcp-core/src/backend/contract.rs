//! Tests that any [`Store`] and any [`Bus`] must pass.
//!
//! Each test takes two handles on the same database, as two replicas would have. Keys and messages
//! are random, so the database need not be empty.
//!
//! ```
//! use mcp_core::{Runtime, backend::{MemoryStore, contract}};
//!
//! async fn memory_keeps_the_contract(runtime: impl Runtime + Clone) {
//!     let memory = MemoryStore::new(runtime.clone());
//!     contract::check_store(&runtime, &memory, &memory.clone()).await.unwrap();
//!     contract::check_bus(&runtime, &memory, &memory.clone()).await.unwrap();
//! }
//! ```

use std::{io, time::Duration};

use futures_util::StreamExt;

use super::{Bus, Store, with_timeout};
use crate::util::{BoxStream, Runtime};

const LONG: Duration = Duration::from_secs(60);
const SHORT: Duration = Duration::from_millis(200);
const ROUNDS: u32 = 50;

fn require(holds: bool, rule: &str) -> io::Result<()> {
    holds.then_some(()).ok_or_else(|| io::Error::other(format!("broken contract: {rule}")))
}

/// Returns bytes that are not UTF-8, and more of them than a Postgres notification can hold.
fn awkward_bytes() -> Vec<u8> {
    (0..=u8::MAX).cycle().take(1 << 20).collect()
}

/// Checks that a store follows the rules of [`Store`].
///
/// # Errors
///
/// Returns an error that names the first broken rule, or the store's own error.
pub async fn check_store(
    runtime: &dyn Runtime,
    one: &dyn Store,
    other: &dyn Store,
) -> io::Result<()> {
    let unique = runtime.random_id()?;
    let key = |name: &str| format!("contract:{unique}:{name}");
    let (plain, awkward) = (key("a"), key("A \"é\" '%*\n"));
    let bytes = awkward_bytes();

    require(one.get(&plain).await?.is_none(), "a new key has no record")?;
    require(
        !one.compare_and_set(&plain, Some(b""), b"1", LONG).await?,
        "a missing record is not an empty one",
    )?;
    require(one.compare_and_set(&plain, None, b"1", LONG).await?, "a record can be made")?;
    require(other.get(&plain).await? == Some(b"1".into()), "another handle reads it at once")?;
    require(other.get(&key("A")).await?.is_none(), "keys differ by case")?;
    require(!other.compare_and_set(&plain, None, b"2", LONG).await?, "a record is made only once")?;
    require(!other.compare_and_set(&plain, Some(b"0"), b"2", LONG).await?, "`old` has to match")?;
    require(one.get(&plain).await? == Some(b"1".into()), "a refused write changes nothing")?;
    require(
        other.compare_and_set(&plain, Some(b"1"), b"1", LONG).await?,
        "a record can be written as it is",
    )?;
    require(
        other.compare_and_set(&plain, Some(b"1"), b"2", LONG).await?
            && one.get(&plain).await? == Some(b"2".into()),
        "a record can be replaced",
    )?;
    require(
        one.compare_and_set(&awkward, None, &bytes, LONG).await?
            && other.get(&awkward).await?.as_ref() == Some(&bytes),
        "any text is a key, and any bytes are a record",
    )?;

    let (prolonged, shortened) = (key("prolonged"), key("shortened"));
    one.compare_and_set(&prolonged, None, b"1", SHORT * 2).await?;
    one.compare_and_set(&prolonged, Some(b"1"), b"2", LONG).await?;
    one.compare_and_set(&shortened, None, b"1", LONG).await?;
    one.compare_and_set(&shortened, Some(b"1"), b"2", SHORT).await?;
    runtime.sleep(SHORT * 3).await;
    require(other.get(&prolonged).await?.is_some(), "a write sets a new life")?;
    require(other.get(&shortened).await?.is_none(), "a record expires")?;
    require(
        !other.compare_and_set(&shortened, Some(b"2"), b"3", LONG).await?
            && other.compare_and_set(&shortened, None, b"3", LONG).await?,
        "an expired record counts as missing",
    )?;

    // A time in microseconds is this large.
    let (counter, start) = (key("counter"), 1 << 52);
    for (store, from, expected) in
        [(one, 0, 0), (other, 0, 3), (one, 0, 6), (other, 2, 6), (one, 20, 20), (other, 0, 23)]
    {
        let number = store.advance(&counter, start + from..=start + from + 4, 3, LONG).await?;
        require(number == start + expected, "a number advances only while it is in the range")?;
    }

    for round in 0..ROUNDS {
        let contested = key(&round.to_string());
        let made = concurrently(
            one.compare_and_set(&contested, None, b"1", LONG),
            other.compare_and_set(&contested, None, b"2", LONG),
        )
        .await?;
        let old: &[u8] = if made.0 { b"1" } else { b"2" };
        let replaced = concurrently(
            one.compare_and_set(&contested, Some(old), b"3", LONG),
            other.compare_and_set(&contested, Some(old), b"4", LONG),
        )
        .await?;
        require(
            made.0 != made.1 && replaced.0 != replaced.1,
            "of two writes that expect the same record, exactly one succeeds",
        )?;
    }
    Ok(())
}

/// Runs two writes concurrently, and returns whether each succeeded.
async fn concurrently<F: Future<Output = io::Result<bool>> + Unpin>(
    mut one: F,
    mut other: F,
) -> io::Result<(bool, bool)> {
    Ok(match crate::util::unless(&mut one, &mut other).await {
        Ok(first) => (first?, other.await?),
        Err(second) => (one.await?, second?),
    })
}

/// Checks that a bus follows the rules of [`Bus`]. Nothing else may publish on it meanwhile.
///
/// # Errors
///
/// Returns an error that names the first broken rule, or the bus's own error.
pub async fn check_bus(runtime: &dyn Runtime, one: &dyn Bus, other: &dyn Bus) -> io::Result<()> {
    let next = async |stream: &mut BoxStream<'static, Vec<u8>>| {
        with_timeout(runtime, async { Ok(stream.next().await) }).await.ok().flatten()
    };
    let unique = runtime.random_id()?;
    let mut messages: Vec<Vec<u8>> =
        (0..ROUNDS).map(|index| format!("{unique} {}", index / 2).into()).collect();
    messages.push(awkward_bytes());

    one.publish(b"nobody listens").await?;
    drop(other.subscribe().await?);
    let mut streams = [one.subscribe().await?, other.subscribe().await?, other.subscribe().await?];
    for message in &messages {
        one.publish(message).await?;
    }
    for message in &messages {
        for stream in &mut streams {
            let rule = "each subscriber gets all that is published after it has subscribed, whole, once and in order";
            require(next(stream).await.as_ref() == Some(message), rule)?;
        }
    }

    let mut addressed = other.subscribe_as(&unique).await?;
    one.publish_to(&unique, b"for one").await?;
    let rule = "a subscriber with an address gets its own messages, and those for all";
    require(next(&mut addressed).await == Some(b"for one".into()), rule)?;
    one.publish(b"for all").await?;
    require(next(&mut addressed).await == Some(b"for all".into()), rule)?;
    Ok(())
}
