//! A skill's entry, as `skills/list` and `skills/get` send it.

use serde::{Deserialize, Serialize};

use crate::{protocol::RpcError, util::Object};

/// The entry of one skill: all that a host needs to offer the skill and to verify its files.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SkillInfo {
    /// The URI of the skill's `SKILL.md`. It identifies the skill within its server.
    pub uri: String,
    /// Every field of the YAML frontmatter of `SKILL.md`.
    pub frontmatter: Object,
    /// The skill's files.
    pub resources: SkillResources,
    /// Members that this type does not know.
    #[serde(flatten)]
    pub extra: Object,
}

/// The files of a skill.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum SkillResources {
    /// The server generates the files, so they have no digests.
    Dynamic,
    /// All files, with `SKILL.md` among them.
    #[serde(untagged)]
    Listed(Vec<SkillResource>),
}

/// One file of a skill.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SkillResource {
    /// The file's URI.
    pub uri: String,
    /// `sha256:`, and the SHA-256 of the file's bytes in lower-case hex.
    pub digest: String,
    /// The file's length in bytes.
    pub size: u64,
    /// Members that this type does not know.
    #[serde(flatten)]
    pub extra: Object,
}

impl SkillInfo {
    /// The specification's limit on the files of one skill.
    pub const MAX_FILES: usize = 512;
    /// The specification's limit on the total size of one skill's files.
    pub const MAX_BYTES: u64 = 16 << 20;

    /// Returns the frontmatter's `name`. It is a label, which other skills may have too.
    pub fn name(&self) -> &str {
        self.text("name")
    }

    /// Returns the frontmatter's `description`, which tells a model when to load the skill.
    pub fn description(&self) -> &str {
        self.text("description")
    }

    fn text(&self, field: &str) -> &str {
        self.frontmatter.get(field).and_then(|value| value.as_str()).unwrap_or_default()
    }

    /// Returns the URI of the skill's directory, which has no slash at its end.
    pub fn root(&self) -> &str {
        self.uri.strip_suffix("/SKILL.md").unwrap_or(&self.uri)
    }

    /// Returns the skill's files. A dynamic skill lists none.
    pub fn files(&self) -> &[SkillResource] {
        match &self.resources {
            SkillResources::Listed(files) => files,
            SkillResources::Dynamic => &[],
        }
    }

    /// Returns true if `can_read` holds for the URI of each of the skill's files.
    pub(crate) fn is_readable(&self, can_read: impl Fn(&str) -> bool) -> bool {
        can_read(&self.uri) && self.files().iter().all(|file| can_read(&file.uri))
    }

    /// Returns the error of `skills/get` for a URI that is not that of a skill.
    pub(crate) fn not_found(uri: &str) -> RpcError {
        RpcError::invalid_params(format!("No skill is served at `{uri:.200}`."))
    }

    /// Returns the error of `resources/directory/read` for a URI that is not that of a directory.
    pub(crate) fn no_directory(uri: &str) -> RpcError {
        RpcError::invalid_params(format!("No directory is served at `{uri:.200}`."))
    }
}

#[cfg(feature = "skills")]
impl SkillInfo {
    /// Fails, with the cause, if the skill is over one of the specification's limits.
    pub(crate) fn check_limits(&self) -> Result<(), String> {
        let count = self.files().len();
        let bytes = self.files().iter().map(|file| file.size).fold(0, u64::saturating_add);
        if count > Self::MAX_FILES {
            Err(format!("it has {count} files, and a skill can have {}", Self::MAX_FILES))
        } else if bytes > Self::MAX_BYTES {
            Err(format!("its files have {bytes} bytes, and a skill can have {}", Self::MAX_BYTES))
        } else {
            Ok(())
        }
    }
}

#[cfg(feature = "skills")]
impl SkillResource {
    /// Describes the file at `uri` that holds `bytes`.
    pub(crate) fn of(uri: &str, bytes: &[u8]) -> Self {
        use sha2::{Digest, Sha256};

        let hex: String = Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect();
        Self {
            uri: uri.to_owned(),
            digest: format!("sha256:{hex}"),
            size: bytes.len() as u64,
            extra: Object::new(),
        }
    }
}
