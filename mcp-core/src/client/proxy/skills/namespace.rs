//! The URIs under which a host's proxy serves the skills of each server.
//!
//! A skill is identified by its server and its URI, but a caller sees only one server. So the name
//! of the server becomes the first segment of the skill's path, which the extension leaves free:
//! `skill://pdf/SKILL.md` of `docs` is `skill://docs/pdf/SKILL.md`. A skill with another scheme,
//! such as `git://repo/pdf/SKILL.md`, is `skill://docs+git/repo/pdf/SKILL.md`.

use std::{collections::HashSet, sync::Arc};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::{
    client::{
        Host, Result,
        host::{Lists, Member, ServerTags},
        listed::Listed,
        skill_entries::SKILLS_CAPABILITY,
    },
    protocol::RpcError,
    skills::{
        SkillInfo, SkillResources,
        uri::{SCHEME, unescape},
    },
    util::{excerpt, join},
};

/// What is escaped in a server's name, so that it is a URI's authority and has no `+`.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

/// Returns the proxy's URI for what `member` serves at `own`.
pub(super) fn merged_uri(member: &Member, own: &str) -> String {
    let server = utf8_percent_encode(&member.name, ESCAPED);
    match own.split_once("://").unwrap_or(("skill", own)) {
        ("skill", path) => format!("{SCHEME}{server}/{path}"),
        (scheme, path) => {
            format!("{SCHEME}{server}+{}/{path}", utf8_percent_encode(scheme, ESCAPED))
        }
    }
}

/// Gives an entry of `member` the proxy's URIs. The files do not change, so their digests stay.
pub(super) fn merged_entry(member: &Member, mut skill: SkillInfo) -> SkillInfo {
    skill.uri = merged_uri(member, &skill.uri);
    if let SkillResources::Listed(files) = &mut skill.resources {
        for file in files {
            file.uri = merged_uri(member, &file.uri);
        }
    }
    skill
}

/// Returns the servers that declare the extension, once each has started or had its time to.
pub(super) async fn skill_servers(host: &Host) -> Vec<&Arc<Member>> {
    let mut servers = Vec::new();
    for member in &host.0.members {
        if has_skills(member).await {
            servers.push(member);
        }
    }
    servers
}

pub(super) async fn has_skills(member: &Member) -> bool {
    member.started(|lists| lists.capabilities.has(SKILLS_CAPABILITY)).await
}

/// The server that a request is for, with that server's own URI for what the request names.
pub(in crate::client::proxy) struct Destination<'a> {
    pub member: &'a Arc<Member>,
    pub uri: String,
    /// False if the caller has used the server's own URI, which the reply then keeps too.
    pub is_merged: bool,
}

impl<'a> Destination<'a> {
    /// Returns `None` if `uri` is not for a server that has skills.
    pub(super) async fn of(host: &'a Host, uri: &str) -> Result<Option<Self>> {
        match Self::of_merged(host, uri).await {
            Some(destination) => Ok(Some(destination)),
            None => Self::of_own(host, uri).await,
        }
    }

    async fn of_merged(host: &'a Host, uri: &str) -> Option<Self> {
        let (authority, path) = split(uri)?;
        let (server, scheme) = authority.split_once('+').unwrap_or((authority, "skill"));
        let server = unescape(server);
        let mut members = host.0.members.iter();
        // A client that normalizes URIs sends the authority in lower case.
        let member = (members.clone().find(|member| member.name == server))
            .or_else(|| members.find(|member| member.name.eq_ignore_ascii_case(&server)))?;
        let uri = format!("{}://{path}", unescape(scheme));
        has_skills(member).await.then_some(Self { member, uri, is_merged: true })
    }

    /// A tool's result or a skill's text can name a skill by its server's own URI. That works
    /// unless several servers could have it.
    async fn of_own(host: &'a Host, uri: &str) -> Result<Option<Self>> {
        let Some((authority, _)) = split(uri) else { return Ok(None) };
        let has_authority = |lists: &Lists| {
            let resources = lists.resources.iter().map(|resource| &resource.uri);
            let templates = lists.templates.iter().map(|template| &template.uri_template);
            let mut authorities = resources.chain(templates).filter_map(|uri| split(uri));
            authorities.any(|(own, _)| own.contains('{') || own.eq_ignore_ascii_case(authority))
        };
        let with_skills = skill_servers(host).await;
        let mut candidates = Vec::new();
        for member in &host.0.members {
            if member.started(has_authority).await {
                candidates.push(member);
            }
        }
        let to = |member| Some(Self { member, uri: uri.to_owned(), is_merged: false });
        // The resources of a server without the extension keep their URIs, so it comes first.
        let is_plain =
            |member: &&Arc<Member>| !with_skills.iter().any(|it| Arc::ptr_eq(it, member));
        if let Some(plain) = candidates.iter().copied().find(is_plain) {
            return Ok(if candidates.iter().all(is_plain) { None } else { to(plain) });
        }
        // A server need not list its skills' files among its resources.
        let candidates = if candidates.is_empty() { with_skills } else { candidates };
        match candidates[..] {
            [] => Ok(None),
            [member] => Ok(to(member)),
            _ => {
                let merged =
                    |member: &&Arc<Member>| format!("`{}`", excerpt(&merged_uri(member, uri)));
                let choices = join(candidates.iter().map(merged), "or");
                let mut error = RpcError::resource_not_found(uri);
                error.message += &format!(" Several servers could have it. Ask for {choices}.");
                Err(error.into())
            }
        }
    }
}

/// Splits a `skill://` URI into its authority and its path.
fn split(uri: &str) -> Option<(&str, &str)> {
    let (scheme, rest) = uri.split_at_checked(SCHEME.len())?;
    scheme.eq_ignore_ascii_case(SCHEME).then(|| rest.split_once('/').unwrap_or((rest, "")))
}

/// Returns the host's resources or templates, with the files of skills at the proxy's URIs.
pub(in crate::client::proxy) async fn items_by_uri<T: Listed>(
    host: &Host,
    list: fn(&Lists) -> &Vec<T>,
    tags: ServerTags,
) -> Vec<T> {
    let mut items = host.items_by_uri(list, tags).await;
    if skill_servers(host).await.is_empty() {
        return items;
    }
    // The host has kept only the first of those with the same URI, so they are collected again.
    let is_skill_uri = |item: &T| split(item.key()).is_some();
    items.retain(|item| !is_skill_uri(item));
    let mut taken = HashSet::new();
    for member in &host.0.members {
        let own = |lists: &Lists| {
            Vec::from_iter(list(lists).iter().filter(|it| is_skill_uri(it)).cloned())
        };
        let is_merged = has_skills(member).await;
        for mut item in member.started(own).await {
            if is_merged {
                *item.key_mut() = merged_uri(member, item.key());
            } else if Destination::of_merged(host, item.key()).await.is_some() {
                // No server can list a file among the skills of another.
                continue;
            }
            if taken.insert(item.key().to_owned()) {
                items.push(tags.apply(item, member));
            }
        }
    }
    items
}
