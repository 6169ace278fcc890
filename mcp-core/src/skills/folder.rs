//! Finds the skills among the files of a folder, and describes them.

use std::{borrow::Cow, collections::BTreeMap, ops::Bound};

use super::{SkillInfo, SkillResource, SkillResources, Skills, frontmatter::Frontmatter, uri};
use crate::{
    protocol::model::ResourceInfo,
    util::{BuildError, Object},
};

const SKILL_FILE: &str = "SKILL.md";
/// Each skill lists the files of the skills nested in it, so the depth bounds the size of a list.
const MAX_DEPTH: usize = 32;

pub(super) type Bytes = Cow<'static, [u8]>;

/// The skills of a folder, and the files that belong to them.
pub(super) struct Folder {
    pub skills: Vec<SkillInfo>,
    pub files: Vec<File>,
}

pub(super) struct File {
    pub info: ResourceInfo,
    pub bytes: Bytes,
}

impl Folder {
    pub fn of(files: impl Iterator<Item = (String, Bytes)>) -> Result<Self, BuildError> {
        let mut files = by_path(files)?;
        // A folder that is itself a skill is served as if it were inside another.
        if let Some(bytes) = files.get(SKILL_FILE) {
            let fields = read_fields(SKILL_FILE, bytes, None)?;
            let name = fields["name"].as_str().unwrap_or_default();
            files = files.into_iter().map(|(path, it)| (format!("{name}/{path}"), it)).collect();
        }
        let (mut skills, mut served) = (BTreeMap::new(), BTreeMap::new());
        for (path, bytes) in &files {
            let Some(root) = path.strip_suffix("/SKILL.md") else { continue };
            let frontmatter = read_fields(path, bytes, root.rsplit('/').next())?;
            let mut resources = Vec::new();
            for (path, bytes) in inside(&files, root) {
                let describe = || SkillResource::of(&uri::of_path(path), bytes);
                resources.push(served.entry(path.clone()).or_insert_with(describe).clone());
            }
            let skill = SkillInfo {
                uri: uri::of_path(path),
                frontmatter,
                resources: SkillResources::Listed(resources),
                extra: Object::new(),
            };
            skill.check_limits().map_err(|cause| BuildError::new(format!("`{root}`"), cause))?;
            skills.insert(path.clone(), skill);
        }
        let mut kept = Vec::new();
        for (path, bytes) in files {
            let name = path.rsplit('/').next().unwrap_or_default();
            if served.contains_key(&path) {
                kept.push(File { info: describe(&path, name, &bytes, skills.get(&path)), bytes });
            } else if name.eq_ignore_ascii_case(SKILL_FILE) {
                return Err(BuildError::new(format!("`{path}`"), "it must be named `SKILL.md`"));
            }
        }
        if skills.is_empty() {
            return Err(BuildError::new("no skill was found", "no file is named `SKILL.md`"));
        }
        Ok(Self { skills: skills.into_values().collect(), files: kept })
    }
}

/// Checks the paths and the limits, and leaves out hidden files such as `.env`.
fn by_path(
    files: impl Iterator<Item = (String, Bytes)>,
) -> Result<BTreeMap<String, Bytes>, BuildError> {
    let (mut by_path, mut total) = (BTreeMap::new(), 0);
    for (path, bytes) in files {
        let refuse = |cause: String| Err(BuildError::new(format!("`{path}`"), cause));
        if !uri::stays_inside(&path) || path.contains('\\') {
            return refuse("a path must be names with `/` between them, and no `..`".to_owned());
        }
        if path.split('/').any(|name| name.starts_with('.')) {
            continue;
        }
        total += bytes.len() as u64;
        if path.split('/').count() > MAX_DEPTH {
            return refuse(format!("it is more than {MAX_DEPTH} levels deep"));
        } else if by_path.contains_key(&path) {
            return refuse("it is given twice".to_owned());
        } else if by_path.len() == Skills::MAX_FILES {
            return refuse(format!("there are more than {} files", Skills::MAX_FILES));
        } else if total > Skills::MAX_BYTES {
            return refuse(format!("the files have more than {} bytes in all", Skills::MAX_BYTES));
        }
        by_path.insert(path, bytes);
    }
    Ok(by_path)
}

/// Returns the entries of `map` whose keys are below `directory`.
pub(super) fn inside<'a, T>(
    map: &'a BTreeMap<String, T>,
    directory: &str,
) -> impl Iterator<Item = (&'a String, &'a T)> + use<'a, T> {
    // `0` is the character after `/`.
    map.range((Bound::Included(format!("{directory}/")), Bound::Excluded(format!("{directory}0"))))
}

fn read_fields(path: &str, bytes: &[u8], folder: Option<&str>) -> Result<Object, BuildError> {
    let fields = Frontmatter::of(bytes).and_then(|frontmatter| frontmatter.valid_fields(folder));
    fields.map_err(|fault| BuildError::new(format!("`{path}`, line {}", fault.line), fault.cause))
}

/// Describes a file as a resource. A `SKILL.md` has the name and the description of its `skill`.
fn describe(path: &str, name: &str, bytes: &[u8], skill: Option<&SkillInfo>) -> ResourceInfo {
    let mime_type = match (mime_guess::from_path(name).first_raw(), as_text(bytes)) {
        // An extension such as `.ts` is that of a script more often than that of a video.
        (Some(guess), Some(_)) if guess.starts_with("video/") => "text/plain",
        (Some(guess), _) => guess,
        (None, Some(_)) => "text/plain",
        (None, None) => "application/octet-stream",
    };
    let mut info = ResourceInfo::new(uri::of_path(path), skill.map_or(name, SkillInfo::name));
    info.description = skill.map(|skill| skill.description().to_owned());
    info.with_mime_type(mime_type).with_size(bytes.len() as i64)
}

/// Returns a file as text, with its BOM and its line ends, unless it is binary.
pub(super) fn as_text(bytes: &[u8]) -> Option<&str> {
    str::from_utf8(bytes).ok().filter(|text| !text.contains('\0'))
}
