//! `Skills`: the extension's side in a server, as one `Router`.

use std::{borrow::Cow, collections::BTreeMap, fmt, sync::Arc};

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::json;

use super::{
    EXTENSION, GET_SKILL, LIST_SKILLS, READ_DIRECTORY, SkillInfo,
    folder::{File, Folder, as_text, inside},
    results, uri,
};
use crate::{
    protocol::{
        Result,
        model::{ReadResourceResult, ResourceContents, ResourceInfo},
    },
    schema::Arguments,
    server::{Resource, ResourceSpec, Router},
    service::Context,
    util::{BuildError, Object},
};

/// A folder of skills, which a server offers with [`merge`](crate::ServerBuilder::merge).
///
/// `mcp_transport::skills::from_dir` reads one from disk, and
/// [`include_skills!`](super::include_skills) builds one into the program. The files stay in memory,
/// so their digests always match what is served.
///
/// ```
/// use mcp_core::{prelude::*, skills::Skills};
///
/// let text = "---\nname: refunds\ndescription: Refund an order.\n---\nAsk for the receipt first.";
/// let skills = Skills::from_files([("refunds/SKILL.md", text.as_bytes())])?;
/// Server::builder("shop", "1").merge(skills).build()?;
/// # Ok::<(), Error>(())
/// ```
///
/// Each file is a resource, such as `skill://refunds/SKILL.md`. A caller sees a skill only if it
/// can read all of that skill's files.
#[must_use]
pub struct Skills {
    index: Index,
    /// The files as resources. Only these get scopes and tags, since a server that declares the
    /// extension must answer its methods for every caller.
    files: Router,
}

/// What the extension's methods answer from.
#[derive(Default)]
struct Index {
    /// Sorted by URI.
    skills: Vec<SkillInfo>,
    /// Each file, by its unescaped URI.
    files: BTreeMap<String, ResourceInfo>,
}

impl Skills {
    /// The limit on the files of one folder.
    pub const MAX_FILES: usize = 20_000;
    /// The limit on the total size of one folder's files.
    pub const MAX_BYTES: u64 = 256 << 20;

    /// Takes the files of a folder, each as its path, with `/` between the names, and its bytes.
    ///
    /// Every folder with a `SKILL.md` is a skill, at any depth. Files outside those folders are left
    /// out, and so are files and folders whose name starts with a dot.
    ///
    /// # Errors
    ///
    /// If a `SKILL.md` has a bad frontmatter; the error names the file and the line. Also if there
    /// is no skill, a path is absolute or has `..`, or a skill or the folder is over its limits.
    pub fn from_files(
        files: impl IntoIterator<Item = (impl Into<String>, impl Into<Cow<'static, [u8]>>)>,
    ) -> Result<Self, BuildError> {
        let folder =
            Folder::of(files.into_iter().map(|(path, bytes)| (path.into(), bytes.into())))?;
        let keyed = |file: &File| (uri::unescape(&file.info.uri).into_owned(), file.info.clone());
        let mut index = Index::default();
        index.extend(folder.skills, folder.files.iter().map(keyed));
        Ok(Self {
            index,
            files: folder.files.into_iter().fold(Router::new(), Router::with_resource),
        })
    }

    /// Adds the skills of another folder, since a server takes only one `Skills`. Each of the two
    /// keeps the scopes, tags and conditions that it has so far.
    ///
    /// # Errors
    ///
    /// If one of them has a file inside the directory of a skill of the other.
    pub fn merge(mut self, other: Self) -> Result<Self, BuildError> {
        let (ours, theirs) = (&self.index, &other.index);
        if let Some(skill) = ours.overlap(theirs).or_else(|| theirs.overlap(ours)) {
            let cause = "both folders have files in this skill's directory";
            return Err(BuildError::new(format!("`{}`", skill.root()), cause));
        }
        self.index.extend(other.index.skills, other.index.files);
        Ok(Self { index: self.index, files: Router::new().merge(self.files).merge(other.files) })
    }

    /// Requires `scope` for these skills. They are not listed for a caller who lacks it.
    pub fn scope(self, scope: impl Into<String>) -> Self {
        Self { files: self.files.scope(scope), ..self }
    }

    /// Adds a tag to these skills. See [`Selection`](crate::Selection).
    pub fn tag(self, tag: impl Into<String>) -> Self {
        Self { files: self.files.tag(tag), ..self }
    }

    /// Shows these skills only where `condition` holds.
    pub fn visible_if(self, condition: impl Fn(&Context) -> bool + Send + Sync + 'static) -> Self {
        Self { files: self.files.visible_if(condition), ..self }
    }

    /// Returns the entry of each skill, sorted by URI.
    pub fn entries(&self) -> &[SkillInfo] {
        &self.index.skills
    }
}

#[derive(Deserialize)]
struct ListParams {
    cursor: Option<String>,
}

#[derive(Deserialize)]
struct UriParams {
    uri: String,
    cursor: Option<String>,
}

impl From<Skills> for Router {
    fn from(Skills { index, files }: Skills) -> Self {
        fn handler<P>(
            index: &Arc<Index>,
            answer: fn(&Index, P, &Context) -> Result<Object>,
        ) -> impl Fn(P, Context) -> std::future::Ready<Result<Object>> + use<P> {
            let index = index.clone();
            move |params, cx| std::future::ready(answer(&index, params, &cx))
        }
        let index = Arc::new(index);
        Self::new()
            .merge(files)
            .read_only_methods()
            .extension(EXTENSION, json!({ "directoryRead": true }))
            .method_with::<_, _, (Context,)>(LIST_SKILLS, handler(&index, Index::list))
            .method_with::<_, _, (Context,)>(GET_SKILL, handler(&index, Index::get))
            .method_with::<_, _, (Context,)>(READ_DIRECTORY, handler(&index, Index::read_directory))
    }
}

impl Index {
    fn extend(
        &mut self,
        skills: Vec<SkillInfo>,
        files: impl IntoIterator<Item = (String, ResourceInfo)>,
    ) {
        self.skills.extend(skills);
        self.skills.sort_by(|one, other| one.uri.cmp(&other.uri));
        self.files.extend(files);
    }

    /// Returns a skill in whose directory `other` has a file, which that skill's entry would lack.
    fn overlap(&self, other: &Self) -> Option<&SkillInfo> {
        let has_files = |root: &str| inside(&other.files, &uri::unescape(root)).next().is_some();
        self.skills.iter().find(|skill| has_files(skill.root()))
    }

    fn list(&self, params: ListParams, cx: &Context) -> Result<Object> {
        let is_listed = |skill: &SkillInfo| skill.is_readable(|uri| cx.can_read_resource(uri));
        Ok(results::list(self.skills.iter(), is_listed, params.cursor.as_deref(), cx.revision())?)
    }

    fn get(&self, params: UriParams, cx: &Context) -> Result<Object> {
        let skill = (self.files.get(&*uri::unescape(&params.uri)))
            .and_then(|file| self.skills.binary_search_by(|it| it.uri.cmp(&file.uri)).ok())
            .map(|position| &self.skills[position])
            .filter(|skill| skill.is_readable(|uri| cx.can_read_resource(uri)))
            .ok_or_else(|| SkillInfo::not_found(&params.uri))?;
        let mut result = results::only("skill", json!(skill));
        results::add_cache_hint(&mut result, cx.revision());
        Ok(result)
    }

    fn read_directory(&self, params: UriParams, cx: &Context) -> Result<Object> {
        let asked = uri::unescape(params.uri.strip_suffix('/').unwrap_or(&params.uri));
        let path = asked.strip_prefix(uri::SCHEME);
        let directory = uri::of_path(path.ok_or_else(|| SkillInfo::no_directory(&params.uri))?);
        let files = inside(&self.files, &asked).map(|(_, file)| file);
        let readable = files.filter(|file| cx.can_read_resource(&file.uri)).cloned();
        Ok(results::directory(&directory, readable, params.cursor.as_deref())?)
    }
}

#[async_trait]
impl Resource for File {
    fn spec(&self) -> ResourceSpec {
        self.info.clone().into()
    }

    async fn read(&self, _: &str, _: Arguments, _: &Context) -> Result<Option<ReadResourceResult>> {
        // The server fills in the URI and the MIME type.
        let contents = match as_text(&self.bytes) {
            Some(text) => ResourceContents::new("").with_text(text),
            None => ResourceContents::new("").with_bytes(&self.bytes),
        };
        Ok(Some(ReadResourceResult::new([contents])))
    }
}

impl fmt::Debug for Skills {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.entries().iter().map(|skill| &skill.uri)).finish()
    }
}
