//! `RemoteSkill`: a server's skill, whose files are verified as they are read.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use super::{
    Client, ClientError, Result,
    skill_entries::{DIRECTORY_CAPABILITY, SKILLS_CAPABILITY, read_entry},
};
use crate::{
    backend::Topic,
    protocol::{Method, Params, Request, model::*},
    skills::{
        GET_SKILL, READ_DIRECTORY, SkillInfo, SkillResource, SkillResources,
        frontmatter::Frontmatter, results, uri,
    },
    util::{excerpt, lock},
};

impl Client {
    /// Lists the server's skills, and fetches none of their files. An invalid entry is logged and
    /// left out. A server that does not declare the extension is not asked, and has no skills.
    ///
    /// # Errors
    ///
    /// If a page cannot be fetched, or the list is over `Limits::list_bytes`.
    pub async fn skills(&self) -> Result<Vec<RemoteSkill>> {
        if !self.server_info().await?.capabilities.has(SKILLS_CAPABILITY) {
            return Ok(Vec::new());
        }
        let entries = self.skill_entries().await?;
        Ok(entries.into_iter().map(|info| RemoteSkill::new(self, info)).collect())
    }

    /// Fetches the current entry of the skill whose `SKILL.md` is at `uri`, even an unlisted one.
    ///
    /// # Errors
    ///
    /// If the server does not declare the extension, has no such skill, or sends an invalid entry.
    pub async fn skill(&self, uri: &str) -> Result<RemoteSkill> {
        self.require(SKILLS_CAPABILITY, "the skills extension").await?;
        let result: Value = self.request(GET_SKILL, json!({ "uri": uri })).repeatable().await?;
        let info = read_entry(&result["skill"])?;
        if uri::unescape(&info.uri) != uri::unescape(uri) {
            let (asked, sent) = (excerpt(uri), excerpt(&info.uri));
            let message =
                format!("the server was asked for the skill `{asked}`, and sent `{sent}`");
            return Err(ClientError::invalid_response(message));
        }
        Ok(RemoteSkill::new(self, info))
    }

    /// Lists the files and directories that are directly in the directory at `uri`.
    ///
    /// This is the server's present view. It adds no file to a [`RemoteSkill`].
    ///
    /// # Errors
    ///
    /// If the server does not declare `directoryRead`, or has no such directory.
    pub async fn read_directory(&self, uri: &str) -> Result<Vec<ResourceInfo>> {
        self.require(DIRECTORY_CAPABILITY, "`directoryRead`").await?;
        self.all_pages(READ_DIRECTORY, results::only("uri", uri.into()), "resources").await
    }

    async fn require(&self, capability: &[&str], what: &str) -> Result<()> {
        let is_declared = self.server_info().await?.capabilities.has(capability);
        let refusal = || ClientError::invalid_input(format!("the server does not declare {what}"));
        is_declared.then_some(()).ok_or_else(refusal)
    }
}

/// A skill's entry, with the server that has sent it. All reads go to that server, and are verified
/// against that entry.
///
/// A match shows that a file is what the entry describes, not that it can be trusted. If the skill
/// changes, reads fail with [`ClientError::Unverified`], and [`Client::skill`] gets the new entry.
#[derive(Debug, Clone)]
pub struct RemoteSkill {
    client: Client,
    info: Arc<SkillInfo>,
    /// The size of each file that has been read of a dynamic skill, if such a skill is allowed.
    dynamic_sizes: Option<Arc<Mutex<HashMap<String, u64>>>>,
}

impl RemoteSkill {
    fn new(client: &Client, info: SkillInfo) -> Self {
        Self { client: client.clone(), info: Arc::new(info), dynamic_sizes: None }
    }

    /// Returns the entry: the skill's name, its description and its files.
    pub fn info(&self) -> &SkillInfo {
        &self.info
    }

    /// Allows reading the skill even if it is [dynamic](SkillResources::Dynamic). Then only its
    /// frontmatter and the limits on a skill are checked. By default such a skill is refused.
    #[must_use]
    pub fn allow_dynamic(mut self) -> Self {
        self.dynamic_sizes.get_or_insert_default();
        self
    }

    /// Fetches `SKILL.md`, and returns its whole text, without a BOM.
    ///
    /// # Errors
    ///
    /// As [`read`](Self::read).
    pub async fn load(&self) -> Result<String> {
        let bytes = self.read("SKILL.md").await?;
        // The check of the frontmatter has found the bytes to be UTF-8.
        let text = String::from_utf8_lossy(&bytes);
        Ok(text.strip_prefix('\u{feff}').unwrap_or(&text).to_owned())
    }

    /// Fetches one of the skill's files, by its URI or by a path such as `references/GUIDE.md`.
    ///
    /// # Errors
    ///
    /// [`ClientError::Unverified`] if the entry does not list the file, or if its size, its digest
    /// or the frontmatter of `SKILL.md` differs from the entry. Also if the skill is dynamic, or is
    /// over the specification's limits. Otherwise as [`Client::read_resource`].
    pub async fn read(&self, path: &str) -> Result<Vec<u8>> {
        self.info.check_limits().map_err(|cause| self.unverified(cause))?;
        let (uri, listed) = self.resolve(path)?;
        let request =
            Request::new(0, Method::ReadResource, Params::of(&ReadResourceParams::new(&uri)));
        let mut may_be_stale = self.client.core().current_cache().recall(&request).is_ok();
        loop {
            let result = self.client.read_resource(&uri).repeatable().await?;
            let bytes = bytes_of(result, &uri)?;
            let Err(cause) = self.verify(&uri, listed, &bytes) else { return Ok(bytes) };
            // A cached copy may be older than the entry, and then the file must be fetched again.
            self.client.core().cache.invalidate(&Topic::Resource(uri.clone()));
            if !std::mem::take(&mut may_be_stale) {
                return Err(self.unverified(cause));
            }
        }
    }

    /// Returns the URI of `path`, and what the entry says of that file unless the skill is dynamic.
    fn resolve(&self, path: &str) -> Result<(String, Option<&SkillResource>)> {
        let root = self.info.root();
        let relative = match uri::below(root, path) {
            Some(escaped) => uri::unescape(escaped),
            None => path.trim_start_matches("./").into(),
        };
        let unlisted = || self.unverified(format!("`{}` is not one of its files", excerpt(path)));
        match &self.info.resources {
            SkillResources::Listed(files) => {
                let is_asked = |file: &&SkillResource| {
                    uri::below(root, &file.uri).is_some_and(|own| uri::unescape(own) == relative)
                };
                let file = files.iter().find(is_asked).ok_or_else(unlisted)?;
                Ok((file.uri.clone(), Some(file)))
            }
            SkillResources::Dynamic if self.dynamic_sizes.is_none() => Err(self.unverified(
                "it is dynamic, so its files have no digests; `allow_dynamic` accepts that"
                    .to_owned(),
            )),
            SkillResources::Dynamic if uri::stays_inside(&relative) => {
                Ok((format!("{root}/{}", uri::escape(&relative)), None))
            }
            SkillResources::Dynamic => Err(unlisted()),
        }
    }

    /// Applies the specification's section "Integrity and Verification".
    fn verify(
        &self,
        uri: &str,
        listed: Option<&SkillResource>,
        bytes: &[u8],
    ) -> Result<(), String> {
        let (file, size) = (excerpt(uri), bytes.len() as u64);
        match listed {
            Some(listed) if listed.size != size => {
                return Err(format!(
                    "`{file}` has {size} bytes, and its entry says {}",
                    listed.size
                ));
            }
            Some(listed) if listed.digest != SkillResource::of(uri, bytes).digest => {
                return Err(format!("`{file}` does not have the digest in its entry"));
            }
            Some(_) => {}
            None => self.count_dynamic(uri, size)?,
        }
        if uri != self.info.uri {
            return Ok(());
        }
        match Frontmatter::of(bytes).and_then(|own| own.difference(&self.info.frontmatter)) {
            Ok(None) => Ok(()),
            Ok(Some(field)) => {
                Err(format!("its frontmatter differs from its entry in `{}`", excerpt(&field)))
            }
            Err(fault) => Err(format!("`SKILL.md`, {fault}")),
        }
    }

    /// Applies the limits on a skill to what has been read, since a dynamic entry has no sizes.
    fn count_dynamic(&self, uri: &str, size: u64) -> Result<(), String> {
        let Some(sizes) = &self.dynamic_sizes else { return Ok(()) };
        let mut sizes = lock(sizes);
        sizes.remove(uri);
        let (files, bytes) = (SkillInfo::MAX_FILES, SkillInfo::MAX_BYTES);
        if sizes.len() >= files || sizes.values().sum::<u64>() + size > bytes {
            return Err(format!("it is over a skill's limit of {files} files or {bytes} bytes"));
        }
        sizes.insert(uri.to_owned(), size);
        Ok(())
    }

    fn unverified(&self, cause: String) -> ClientError {
        let message = format!("the skill `{}` cannot be used: {cause}", excerpt(&self.info.uri));
        ClientError::Unverified { message }
    }
}

/// Returns the raw bytes of the file at `uri`, which are what its digest covers.
fn bytes_of(result: ReadResourceResult, uri: &str) -> Result<Vec<u8>> {
    let is_asked = |part: &ResourceContents| uri::unescape(&part.uri) == uri::unescape(uri);
    let bytes = result.contents.into_iter().find(is_asked).and_then(|part| match part.text {
        Some(text) => Some(text.into_bytes()),
        None => BASE64_STANDARD.decode(part.blob?).ok(),
    });
    bytes.ok_or_else(|| {
        let message = format!("the server has sent no text or Base64 for `{}`", excerpt(uri));
        ClientError::invalid_response(message)
    })
}
