//! The skills extension: instructions for a model, as folders that each have a `SKILL.md`.
//!
//! With the feature `skills`, a server merges a `Skills`, and a client has `Client::skills`. A proxy
//! passes skills on without the feature.

// The server's side is written as another crate could write it: of the lower layers, it uses only
// public items.

mod entry;
#[cfg(feature = "skills")]
mod folder;
#[cfg(feature = "skills")]
pub(crate) mod frontmatter;
#[cfg(any(feature = "client", feature = "skills"))]
pub(crate) mod results;
#[cfg(feature = "skills")]
mod serve;
#[cfg(any(feature = "client", feature = "skills"))]
pub(crate) mod uri;

#[cfg(feature = "skills")]
pub use mcp_macros::include_skills;

pub use self::entry::{SkillInfo, SkillResource, SkillResources};
#[cfg(feature = "skills")]
pub use self::serve::Skills;

/// The extension's key in a server's `capabilities.extensions`.
pub const EXTENSION: &str = "io.modelcontextprotocol/skills";

pub(crate) const LIST_SKILLS: &str = "skills/list";
pub(crate) const GET_SKILL: &str = "skills/get";
pub(crate) const READ_DIRECTORY: &str = "resources/directory/read";

/// The MIME type that marks a resource as a directory.
pub(crate) const DIRECTORY: &str = "inode/directory";
