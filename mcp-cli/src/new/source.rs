//! Where a new project gets Tenon from.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use anyhow::Result;
use toml_edit::{DocumentMut, InlineTable};
use url::Url;

use crate::{files, mistake};

const VERSION: &str = env!("CARGO_PKG_VERSION");

pub enum Source {
    Checkout(PathBuf),
    Git {
        url: String,
        commit: Option<String>,
    },
    /// The published crates, of this program's version.
    Registry,
}

impl Source {
    pub fn checkout(folder: &Path) -> Result<Self> {
        if !folder.join("mcp-core").join("Cargo.toml").is_file() {
            let folder = folder.display();
            return Err(mistake(format!("{folder} is no checkout of Tenon: it has no `mcp-core`")));
        }
        Ok(Self::Checkout(dunce::canonicalize(folder)?))
    }

    pub fn git(url: &str) -> Result<Self> {
        let advice = "`--tenon-git` takes a URL such as https://HOST/PATH or ssh://git@HOST/PATH";
        Url::parse(url).map_err(|_| mistake(advice))?;
        Ok(Self::Git { url: url.to_owned(), commit: None })
    }

    pub fn of_this_program() -> Result<Self> {
        if let Some(git) = installed_from_git() {
            return Ok(git);
        }
        // Cargo names the folder of an unpacked package after it.
        let built_in = Path::new(env!("CARGO_MANIFEST_DIR"));
        if built_in.ends_with(format!("{}-{VERSION}", env!("CARGO_PKG_NAME"))) {
            return Ok(Self::Registry);
        }
        let checkout = built_in.parent().unwrap_or(built_in);
        Self::checkout(checkout).map_err(|_| {
            mistake(format!(
                "this `tenon` was built from {}, which is gone; give `--tenon-path` or `--tenon-git`",
                checkout.display()
            ))
        })
    }

    /// Returns the dependency on the crate in the checkout's `folder`.
    pub fn dependency(&self, folder: &str) -> Result<InlineTable> {
        Ok(match self {
            Self::Checkout(checkout) => {
                InlineTable::from_iter([("path", files::as_text(&checkout.join(folder))?)])
            }
            Self::Git { url, commit } => {
                let commit = commit.as_ref().map(|commit| ("rev", commit));
                [("git", url)].into_iter().chain(commit).collect()
            }
            Self::Registry => InlineTable::from_iter([("version", VERSION)]),
        })
    }
}

/// Reads the record that `cargo install` keeps beside `bin`. Its keys look like
/// `tenon-mcp-cli 0.2.0 (git+URL?branch=main#COMMIT)`.
fn installed_from_git() -> Option<Source> {
    let program = dunce::canonicalize(env::current_exe().ok()?).ok()?;
    let record = fs::read_to_string(program.parent()?.with_file_name(".crates.toml")).ok()?;
    let record: DocumentMut = record.parse().ok()?;
    let start = format!("{} {VERSION} (git+", env!("CARGO_PKG_NAME"));
    let mut installed = record.get("v1")?.as_table()?.iter();
    let source = installed.find_map(|(key, _)| key.strip_prefix(&start)?.strip_suffix(')'))?;
    let mut url = Url::parse(source).ok()?;
    let commit = url.fragment().map(String::from);
    url.set_fragment(None);
    url.set_query(None);
    // A token must not end up in a file that is committed.
    if url.scheme().starts_with("http") {
        url.set_password(None).and(url.set_username("")).ok()?;
    }
    Some(Source::Git { url: url.into(), commit })
}
