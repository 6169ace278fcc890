//! Passes skills on. A host's proxy merges those of its servers, and keeps their files apart.

mod namespace;

pub(super) use self::namespace::{Destination, items_by_uri};

use std::time::Duration;

use futures_util::future::join_all;
use serde_json::{Value, json};

use self::namespace::{has_skills, merged_entry, merged_uri, skill_servers};
use super::ProxyCore;
use crate::{
    client::{
        ClientError, Host, Result,
        call::{Callee, in_time},
        host::Member,
        skill_entries::{DIRECTORY_CAPABILITY, read_entry},
    },
    protocol::{Method, Reply, Request, RpcError, model::*},
    service::Context,
    skills::{GET_SKILL, LIST_SKILLS, READ_DIRECTORY, SkillInfo, results, uri},
    util::Object,
};

/// How long a merged list waits for one server's skills, so that one that hangs costs no other.
const TIME_TO_LIST: Duration = Duration::from_secs(5);

/// Returns true if `request` may be about a skill.
pub(super) fn concerns(request: &Request) -> bool {
    matches!(&*request.method, LIST_SKILLS | GET_SKILL | READ_DIRECTORY)
        || request.is(Method::ReadResource)
}

/// Declares the extension for a host, one of whose servers may come up with skills at any time.
pub(super) fn declare(capabilities: ServerCapabilities) -> ServerCapabilities {
    capabilities.with(DIRECTORY_CAPABILITY, true)
}

impl ProxyCore {
    pub(super) async fn forward_skills(&self, request: Request, cx: &Context) -> Result<Reply> {
        let is_cacheable = matches!(&*request.method, LIST_SKILLS | GET_SKILL);
        let mut reply = match &self.upstream {
            Callee::Client(_) => self.forward(request, cx).await?,
            Callee::Host(host) if request.method == LIST_SKILLS => list(host, &request, cx).await?,
            Callee::Host(host) => self.forward_by_uri(host, request, cx).await?,
        };
        // A server on a handshake revision sends no hint.
        if is_cacheable && let Some(EmptyResult { extra, .. }) = reply.get_mut() {
            results::add_cache_hint(extra, cx.revision());
        }
        Ok(reply)
    }

    async fn forward_by_uri(&self, host: &Host, request: Request, cx: &Context) -> Result<Reply> {
        let asked: String = request.params.require("uri")?;
        let method = request.method.clone();
        let is_read = request.is(Method::ReadResource);
        let not_found = || match &*method {
            GET_SKILL => SkillInfo::not_found(&asked),
            READ_DIRECTORY => SkillInfo::no_directory(&asked),
            _ => RpcError::resource_not_found(&asked),
        };
        let destination = match Destination::of(host, &asked).await {
            Ok(Some(to)) if is_read || has_skills(to.member).await => to,
            Ok(_) if is_read => return self.forward(request, cx).await,
            Ok(_) => return Err(not_found().into()),
            Err(ClientError::Protocol(error)) if !is_read => {
                return Err(RpcError::invalid_params(error.message).into());
            }
            Err(error) => return Err(error),
        };
        let Destination { member, ref uri, is_merged } = destination;
        // A `..` would be resolved differently with and without the segment that the proxy adds.
        let has_dots = uri::unescape(uri).split('/').any(|name| name == "..");
        if is_merged
            && (has_dots || !uri.starts_with(uri::SCHEME) && !is_in_a_skill(member, uri).await?)
        {
            return Err(not_found().into());
        }
        // The proxy has declared `directoryRead`, also for the level that it has added itself.
        if method == READ_DIRECTORY
            && (uri.ends_with("://")
                || !member.started(|lists| lists.capabilities.has(DIRECTORY_CAPABILITY)).await)
        {
            let cursor: Option<String> = request.params.get("cursor")?;
            return directory_from_entries(&destination, cursor.as_deref()).await;
        }
        let outcome = self.forward_to(Some(&destination), request, cx).await;
        if !is_merged {
            return outcome;
        }
        match outcome {
            Ok(reply) => with_merged_uris(reply, &method, member, &asked),
            // The server's error names the server's own URI.
            Err(ClientError::Protocol(mut error)) => {
                if let Some(named) = error.data.as_mut().and_then(|data| data.get_mut("uri")) {
                    *named = asked.into();
                }
                Err(error.into())
            }
            Err(error) => Err(error),
        }
    }
}

async fn entries(member: &Member) -> Result<Vec<SkillInfo>> {
    in_time(&member.client, Some(TIME_TO_LIST), member.client.skill_entries()).await
}

async fn list(host: &Host, request: &Request, cx: &Context) -> Result<Reply> {
    let cursor: Option<String> = request.params.get("cursor")?;
    let servers = skill_servers(host).await;
    let lists = join_all(Vec::from_iter(servers.iter().map(|member| entries(member)))).await;
    let mut skills = Vec::new();
    for (member, list) in servers.into_iter().zip(lists) {
        match list {
            Ok(list) => skills.extend(list.into_iter().map(|skill| merged_entry(member, skill))),
            Err(error) => {
                let (server, error) = (&member.name, error.to_string());
                tracing::warn!(server, method = LIST_SKILLS, error, "left out a list");
            }
        }
    }
    skills.sort_by(|one, other| one.uri.cmp(&other.uri));
    Ok(reply(results::list(skills.iter(), |_| true, cursor.as_deref(), cx.revision())?))
}

/// Returns true if `uri` is in a listed skill of `member`. Without this check, a merged URI with
/// another scheme would be a second name for any of that server's resources.
async fn is_in_a_skill(member: &Member, uri: &str) -> Result<bool> {
    let uri = uri::unescape(uri);
    let is_in = |skill: &SkillInfo| {
        let root = uri::unescape(skill.root());
        uri == root || uri::below(&root, &uri).is_some_and(uri::stays_inside)
    };
    Ok(entries(member).await?.iter().any(is_in))
}

async fn directory_from_entries(to: &Destination<'_>, cursor: Option<&str>) -> Result<Reply> {
    let shown = |uri: &str| if to.is_merged { merged_uri(to.member, uri) } else { uri.to_owned() };
    let skills = entries(to.member).await?;
    let files = skills.iter().flat_map(SkillInfo::files).map(|file| {
        let name = uri::unescape(file.uri.rsplit('/').next().unwrap_or_default());
        let info = ResourceInfo::new(shown(&file.uri), name);
        ResourceInfo { size: file.size.try_into().ok(), ..info }
    });
    Ok(reply(results::directory(shown(&to.uri).trim_end_matches('/'), files, cursor)?))
}

/// Puts the proxy's URIs into a reply of `member`.
fn with_merged_uris(mut reply: Reply, method: &str, member: &Member, asked: &str) -> Result<Reply> {
    if let Some(ReadResourceResult { contents, .. }) = reply.get_mut() {
        for part in contents {
            let merged = merged_uri(member, &part.uri);
            let is_asked = uri::unescape(&merged).eq_ignore_ascii_case(&uri::unescape(asked));
            part.uri = if is_asked { asked.to_owned() } else { merged };
        }
    } else if let Some(EmptyResult { extra, .. }) = reply.get_mut() {
        if method == GET_SKILL {
            let skill = read_entry(extra.get("skill").unwrap_or(&Value::Null))?;
            extra.insert("skill".to_owned(), json!(merged_entry(member, skill)));
        } else if let Some(Value::Array(children)) = extra.get_mut("resources") {
            for child in children {
                if let Some(Value::String(uri)) = child.get_mut("uri") {
                    *uri = merged_uri(member, uri);
                }
            }
        }
    }
    Ok(reply)
}

fn reply(result: Object) -> Reply {
    EmptyResult { extra: result, ..EmptyResult::new() }.into()
}
