//! Waits until a source file changes.
//!
//! An event only prompts a look at the files, and what counts is that they differ from the last
//! look. So an editor's swap files, ignored files and several saves in a row start no extra build.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, SystemTime},
};

use anyhow::{Context, Result, ensure};
use ignore::{DirEntry, WalkBuilder};
use notify::{RecommendedWatcher, RecursiveMode, Watcher as _};
use tokio::sync::Notify;

use crate::{files, mistake};

/// An editor saves a file in several steps, and a formatter may follow.
const SETTLE_TIME: Duration = Duration::from_millis(100);
const MOST_ENTRIES: usize = 50_000;
const GENERATED_FOLDERS: [&str; 4] = ["target", "node_modules", "__pycache__", "venv"];
/// Without a build to tell code from data, a server that writes a file would restart itself.
const CODE_EXTENSIONS: [&str; 25] = [
    "c", "cjs", "cpp", "cs", "css", "ex", "go", "h", "html", "java", "js", "jsx", "kt", "lua",
    "mjs", "mts", "php", "py", "rb", "rs", "sh", "swift", "toml", "ts", "tsx",
];

/// Where a server's source is.
pub enum Sources {
    /// A Cargo package. Any of its files may be built into the server.
    Package(PathBuf),
    /// A file of the command, and the code in its folder.
    Script(PathBuf),
    /// The code in this folder.
    Folder(PathBuf),
}

/// Which files at a path are watched, and what a change to one means.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rule {
    /// Those that git does not ignore prompt a build, which tells whether the server has changed.
    Build,
    /// Code that git does not ignore restarts the server.
    Code,
    /// Any file restarts the server.
    Any,
}

pub struct Change {
    pub needs_restart: bool,
}

type Stamps = BTreeMap<(Rule, PathBuf), (Option<SystemTime>, u64)>;

pub struct Watcher {
    roots: BTreeSet<(Rule, PathBuf)>,
    /// Cargo's output, wherever it is configured to go.
    target_folder: Option<PathBuf>,
    stamps: Stamps,
    events: RecommendedWatcher,
    woken: Arc<Notify>,
}

impl Watcher {
    pub fn new(sources: Sources, extra: &[PathBuf]) -> Result<Self> {
        let mut roots = BTreeSet::from_iter(match sources {
            Sources::Package(folder) => vec![(Rule::Build, folder)],
            Sources::Folder(folder) => vec![(Rule::Code, folder)],
            Sources::Script(file) => {
                vec![(Rule::Code, file.parent().unwrap_or(&file).into()), (Rule::Any, file)]
            }
        });
        // With `--watch` the user has said where the code is, which a host's folder may not be.
        if !extra.is_empty() {
            roots.retain(|(rule, _)| *rule != Rule::Code);
        }
        for path in extra {
            if !path.exists() {
                return Err(mistake(format!("cannot watch {}: it does not exist", path.display())));
            }
            roots.insert((Rule::Any, files::absolute(path)?));
        }
        let woken = Arc::new(Notify::new());
        let wake = woken.clone();
        let events = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
            // Looking at the files is an access too.
            if !event.is_ok_and(|event| event.kind.is_access()) {
                wake.notify_one();
            }
        })?;
        let mut watcher = Self { roots, target_folder: None, stamps: Stamps::new(), events, woken };
        watcher.stamps = watcher.look()?;
        Ok(watcher)
    }

    pub fn add_workspace(&mut self, root: &Path, target_folder: &Path) {
        self.target_folder = Some(target_folder.into());
        self.add_packages(["Cargo.toml", "Cargo.lock"].map(|name| root.join(name)));
    }

    /// Their files count as changed, since a build has read them while nobody watched.
    pub fn add_packages(&mut self, folders: impl IntoIterator<Item = PathBuf>) {
        for folder in folders {
            if self.roots.insert((Rule::Build, folder)) {
                self.woken.notify_one();
            }
        }
    }

    /// Waits until the files differ from what they were when this last returned.
    pub async fn changed(&mut self) -> Result<Change> {
        loop {
            self.woken.notified().await;
            tokio::time::sleep(SETTLE_TIME).await;
            let now = tokio::task::block_in_place(|| self.look())?;
            let before = std::mem::replace(&mut self.stamps, now);
            if before != self.stamps {
                let restarts = |(key, _): &(&(Rule, PathBuf), _)| key.0 != Rule::Build;
                let is_same =
                    before.iter().filter(restarts).eq(self.stamps.iter().filter(restarts));
                return Ok(Change { needs_restart: !is_same });
            }
        }
    }

    /// Stamps the files, and watches each folder before it is read. Watching a whole tree would
    /// include `target`, which has more folders than a system allows.
    fn look(&mut self) -> Result<Stamps> {
        let mut stamps = Stamps::new();
        for (rule, root) in self.roots.clone() {
            // An editor replaces a file, so its folder is watched.
            if let Some(folder) = root.parent().filter(|_| !root.is_dir()) {
                self.watch(folder)?;
            }
            for (count, entry) in self.walk(rule, &root).enumerate() {
                ensure!(
                    count < MOST_ENTRIES,
                    "{} has over {MOST_ENTRIES} files; name those of the server with `--watch`",
                    root.display()
                );
                let Ok(metadata) = entry.metadata() else { continue };
                if metadata.is_dir() {
                    self.watch(entry.path())?;
                } else if rule != Rule::Code || is_code(entry.path()) {
                    let stamp = (metadata.modified().ok(), metadata.len());
                    stamps.insert((rule, entry.into_path()), stamp);
                }
            }
        }
        Ok(stamps)
    }

    fn walk(&self, rule: Rule, root: &Path) -> impl Iterator<Item = DirEntry> + use<> {
        let target_folder = self.target_folder.clone();
        let is_generated = move |entry: &DirEntry| {
            let has_the_name = GENERATED_FOLDERS.iter().any(|name| entry.file_name() == *name);
            (has_the_name && !entry.path().join("mod.rs").exists())
                || Some(entry.path()) == target_folder.as_deref()
        };
        let mut walk = WalkBuilder::new(root);
        walk.standard_filters(rule != Rule::Any).hidden(true).follow_links(true);
        // A home folder's own repository may ignore everything below it.
        walk.parents(false).require_git(false);
        walk.filter_entry(move |entry| !is_generated(entry)).build().flatten()
    }

    fn watch(&mut self, folder: &Path) -> Result<()> {
        match self.events.watch(folder, RecursiveMode::NonRecursive) {
            Err(_) if folder.read_dir().is_err() => Ok(()),
            watched => watched.with_context(|| format!("cannot watch {}", folder.display())),
        }
    }
}

fn is_code(file: &Path) -> bool {
    file.extension().is_some_and(|found| CODE_EXTENSIONS.iter().any(|code| found == *code))
}
