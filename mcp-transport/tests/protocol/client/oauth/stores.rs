//! Logins that outlast a client.

use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::Duration,
};

use futures_util::future::join_all;
use mcp_core::async_trait;
use mcp_transport::connect::{FileStore, Http, OAuth, TokenStore};
use serde_json::{Value, json};
use tokio::sync::{Notify, RwLock};

use super::mock::*;

/// One record, whose saves can be held up or made to fail.
#[derive(Default)]
struct Slot {
    key: Mutex<String>,
    record: Mutex<Option<String>>,
    is_saving: Notify,
    gate: RwLock<()>,
    is_full: AtomicBool,
}

#[async_trait]
impl TokenStore for Slot {
    async fn load(&self, _: &str) -> io::Result<Option<String>> {
        Ok(self.record.lock().unwrap().clone())
    }

    async fn save(&self, _: &str, record: &str) -> io::Result<()> {
        self.is_saving.notify_waiters();
        let _open = self.gate.read().await;
        if self.is_full.load(SeqCst) {
            return Err(io::Error::other("the disk is full"));
        }
        *self.record.lock().unwrap() = Some(record.to_owned());
        Ok(())
    }

    async fn remove(&self, key: &str) -> io::Result<()> {
        *self.key.lock().unwrap() = key.to_owned();
        Ok(())
    }
}

fn in_folder(folder: &Path) -> OAuth {
    user().store(FileStore::new(folder.join("tokens")))
}

fn record_in(folder: &Path) -> PathBuf {
    let mut files = fs::read_dir(folder.join("tokens")).unwrap().map(|file| file.unwrap().path());
    files.find(|file| file.extension().is_some_and(|it| it == "json")).unwrap()
}

#[tokio::test]
async fn a_refresh_is_saved_before_any_call_goes_on_even_if_its_own_is_dropped() {
    let (mock, slot) = (Mock::start().await, Arc::<Slot>::default());
    let client = mock.connect(user().store(slot.clone())).await;
    mock.script().access.clear();
    let gate = slot.gate.write().await;
    tokio::select! {
        biased;
        () = slot.is_saving.notified() => {}
        outcome = call(&client, "read") => panic!("{outcome}"),
    }
    let (before, mut later) = (mock.seen.count("/mcp"), Box::pin(call(&client, "read")));
    // The dropped call's cancellation, and the later call.
    let both_have_come = async {
        while mock.seen.count("/mcp") < before + 2 {
            tokio::task::yield_now().await;
        }
    };
    tokio::select! { () = soon(both_have_come) => {}, outcome = &mut later => panic!("{outcome}") }
    assert!(!mock.sent("/mcp", "authorization").contains(&"Bearer access-2".to_owned()));
    drop(gate);
    assert_eq!(later.await, "done");
    assert_has(slot.record.lock().unwrap().as_ref().unwrap(), "refresh-2");
    assert_eq!(mock.grants(), ["authorization_code", "refresh_token"]);
}

#[tokio::test]
async fn closing_waits_for_a_refresh_to_be_saved() {
    let (mock, slot) = (Mock::start().await, Arc::<Slot>::default());
    // It has no session, whose end would take a request too.
    let client = mock.connect(user().store(slot.clone())).await;
    mock.script().access.clear();
    let gate = slot.gate.write().await;
    let calling = tokio::spawn(said(client.call_tool("read", ())));
    soon(slot.is_saving.notified()).await;
    let mut closing = Box::pin(client.close());
    tokio::time::pause();
    assert!(tokio::time::timeout(Duration::from_secs(3), &mut closing).await.is_err());
    tokio::time::resume();
    drop(gate);
    soon(closing).await;
    assert_has(slot.record.lock().unwrap().as_ref().unwrap(), "refresh-2");
    assert_eq!(calling.await.unwrap(), "the client has been closed");
}

#[tokio::test]
async fn a_failed_save_is_reported_and_loses_no_token() {
    let (mock, slot) = (Mock::start().await, Arc::<Slot>::default());
    let client = mock.connect(user().store(slot.clone())).await;
    for (is_full, words) in [(true, "the disk is full"), (false, "done")] {
        slot.is_full.store(is_full, SeqCst);
        mock.script().access.clear();
        assert_has(call(&client, "read").await, words);
    }
    assert_eq!(mock.sent("/token", "refresh_token"), ["-", "refresh-1", "refresh-2"]);
}

#[tokio::test]
async fn clients_that_share_a_folder_share_one_login_and_one_refresh() {
    let (mock, folder) = (Mock::start().await, tempfile::tempdir().unwrap());
    let clients = join_all((0..4).map(|_| mock.connect(in_folder(folder.path())))).await;
    mock.script().access.clear();
    assert_eq!(join_all(clients.iter().map(|client| call(client, "read"))).await, ["done"; 4]);
    assert_eq!(mock.grants(), ["authorization_code", "refresh_token"]);

    let other = Mock::start().await;
    other.connect(in_folder(folder.path())).await;
    assert_eq!(other.sent("/mcp", "authorization")[0], "-");

    for _ in 0..2 {
        mock.server(in_folder(folder.path())).log_out().await.unwrap();
    }
    mock.connect(in_folder(folder.path())).await;
    mock.connect(in_folder(folder.path()).scopes(["more"])).await;
    assert_eq!(mock.sent("/authorize", "scope"), ["-", "-", "more"]);
}

#[tokio::test]
async fn format_1_is_read_and_written() {
    let (mock, slot) = (Mock::start().await, Arc::<Slot>::default());
    let fixture = include_str!("login-v1.json").replace("ORIGIN", &mock.origin);
    *slot.record.lock().unwrap() = Some(fixture.clone());
    mock.script().refresh.insert("refresh-0".into(), String::new());
    mock.change("/token", json!({ "expires_in": null }));
    mock.connect(user().store(slot.clone())).await;
    assert_eq!(mock.sent("/token", "client_secret"), ["secret-0"]);
    assert_eq!(mock.sent("/mcp", "authorization")[0], "Bearer access-1");
    let mut expected: Value = fixture.parse().unwrap();
    expected["login"]["tokens"] =
        json!({ "access": "access-1", "refresh": "refresh-1", "renew_at": null });
    assert_eq!(slot.record.lock().unwrap().as_ref().unwrap().parse::<Value>().unwrap(), expected);

    // The SHA-256 of `["http://localhost/mcp","user",null]`.
    Http::new("HTTP://localhost:80/mcp#x")
        .oauth(user().store(slot.clone()))
        .log_out()
        .await
        .unwrap();
    assert_eq!(
        *slot.key.lock().unwrap(),
        "0b77bdee14a20f5c896d06434972d445869ecd38ef7906f14e731c06590b4b85"
    );
}

#[tokio::test]
async fn format_2_is_read_and_written_for_a_login_with_a_dpop_key() {
    const THUMBPRINT: &str = "CYWk7leFXcK5f4Z4KqS96lzKqWguM_3YJLRk5zzDz-c";
    let (mock, slot) = (Mock::start().await, Arc::<Slot>::default());
    let saved = || slot.record.lock().unwrap().as_ref().unwrap().parse::<Value>().unwrap();
    let fixture = include_str!("login-v2.json").replace("ORIGIN", &mock.origin);
    *slot.record.lock().unwrap() = Some(fixture.clone());
    mock.script().refresh.insert("refresh-0".into(), String::new());
    mock.change("/token", json!({ "expires_in": null }));
    let client = mock.connect(user().store(slot.clone())).await;
    assert_eq!(mock.sent("/token", "key"), [THUMBPRINT]);
    assert_eq!(mock.sent("/mcp", "authorization")[0], "DPoP access-1");
    let mut expected: Value = fixture.parse().unwrap();
    let dpop = expected["login"]["tokens"]["dpop"].take();
    expected["login"]["tokens"] =
        json!({ "access": "access-1", "refresh": "refresh-1", "renew_at": null, "dpop": dpop });
    assert_eq!(saved(), expected);

    // The next login needs no DPoP.
    mock.script().access.clear();
    mock.script().refresh.clear();
    assert_eq!(call(&client, "read").await, "done");
    assert_eq!((&saved()["version"], saved()["login"]["tokens"].get("dpop")), (&json!(1), None));
}

#[tokio::test]
async fn a_record_that_cannot_be_read_is_left_alone() {
    let (mock, folder) = (Mock::start().await, tempfile::tempdir().unwrap());
    mock.connect(in_folder(folder.path())).await;
    let file = record_in(folder.path());
    for (text, words) in [
        (r#"{"version":3}"#, "has format 3, and this program reads up to format 2"),
        (&include_str!("login-v2.json").replace("MIGH", "MIGI"), "is damaged"),
        (r#"{"version":1,"login":"hunter2"}"#, "is damaged; log out"),
        ("", "is damaged"),
    ] {
        fs::write(&file, text).unwrap();
        assert_has(mock.refusal(in_folder(folder.path())).await, words);
        assert_eq!(fs::read_to_string(&file).unwrap(), text);
    }
    let outside = FileStore::new(folder.path().join("tokens")).save("../x", "").await;
    assert_eq!(outside.unwrap_err().kind(), io::ErrorKind::InvalidInput);
}

#[cfg(unix)]
#[tokio::test]
async fn files_are_private_and_replaced_whole() {
    use std::os::unix::fs::PermissionsExt;

    let (mock, folder) = (Mock::start().await, tempfile::tempdir().unwrap());
    let client = mock.connect(in_folder(folder.path())).await;
    let (file, tokens) = (record_in(folder.path()), folder.path().join("tokens"));
    let earlier = fs::File::open(&file).unwrap();
    mock.script().access.clear();
    assert_eq!(call(&client, "read").await, "done");
    assert_has(io::read_to_string(earlier).unwrap(), "access-1");
    assert_has(fs::read_to_string(&file).unwrap(), "access-2");

    let mode = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    let modes: Vec<_> =
        fs::read_dir(&tokens).unwrap().map(|it| mode(&it.unwrap().path())).collect();
    assert_eq!((mode(&tokens), modes), (0o700, vec![0o600; 2]));
    for (path, mode, words) in [(&file, 0o640, "chmod 600"), (&tokens, 0o777, "chmod 700")] {
        fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
        assert_has(mock.refusal(in_folder(folder.path())).await, words);
    }
}
