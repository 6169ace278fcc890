//! The names of a host's tools and prompts.
//!
//! The APIs of Anthropic and OpenAI refuse a whole request for one tool whose name does not match
//! `[a-zA-Z0-9_-]{1,64}`. Any other name is "fitted": shortened, rewritten, and ended with a hash
//! of the server's name and its own, so that it does not depend on what else the host has.

use std::{cmp::Reverse, collections::HashSet};

use sha2::{Digest, Sha256};

const LONGEST_NAME: usize = 64;
/// How much of a server's name a fitted name keeps, so that there is room for the item's own.
const LONGEST_STEM: usize = 24;

/// How the items of one server are named.
pub(in crate::client) struct Naming {
    server: String,
    /// The prefix of this server's full names, such as `notes__`. No other server has the same.
    pub prefix: String,
    fitted_prefix: String,
}

impl Naming {
    /// `servers` are the names of all servers of the host.
    pub fn new(server: &str, servers: &[String]) -> Self {
        let own = stem(server);
        // If two servers have the same stem, neither gets it, so that their order does not matter.
        let is_distinct = own.contains(|character: char| character.is_ascii_alphanumeric())
            && servers.iter().all(|other| other == server || stem(other) != own);
        let mut fitted = fit(server);
        fitted.truncate(LONGEST_STEM);
        Self {
            server: server.to_owned(),
            prefix: format!("{}__", if is_distinct { &own } else { server }),
            fitted_prefix: fitted + "__",
        }
    }

    /// Returns `server__name`, whatever its length and its characters.
    pub fn full(&self, own_name: &str) -> String {
        format!("{}{own_name}", self.prefix)
    }

    /// Returns the name under which an item is listed, unless another item has the better claim.
    pub fn merged(&self, own_name: &str) -> String {
        let full = self.full(own_name);
        if full.len() <= LONGEST_NAME && full.chars().all(is_allowed) {
            full
        } else {
            self.fitted(own_name)
        }
    }

    fn fitted(&self, own_name: &str) -> String {
        let length = (self.server.len() as u64).to_be_bytes();
        let hash = Sha256::new().chain_update(length).chain_update(&self.server);
        let hash = hash.chain_update(own_name).finalize();
        let suffix = format!("_{:08x}", u32::from_be_bytes([hash[0], hash[1], hash[2], hash[3]]));
        let mut name = self.fitted_prefix.clone() + &fit(own_name);
        name.truncate(LONGEST_NAME - suffix.len());
        name + &suffix
    }

    /// Returns true if `name` could belong to one of this server's items.
    pub fn may_own(&self, name: &str) -> bool {
        name.starts_with(&self.prefix) || name.starts_with(&self.fitted_prefix)
    }
}

/// One item's claim to a merged name.
pub(super) struct Claim<'a> {
    pub naming: &'a Naming,
    pub own_name: &'a str,
    pub name: &'a str,
}

impl Claim<'_> {
    /// Of two claims to one name, the lower rank wins. So server `a` cannot take over the tool `c`
    /// of server `a__b` by listing `b__c`, nor take over a fitted name by imitating its hash.
    pub fn rank(&self) -> impl Ord + use<> {
        let is_full = self.name.strip_prefix(&self.naming.prefix) == Some(self.own_name);
        let server = &self.naming.server;
        (is_full, Reverse(server.len()), server.clone(), self.own_name.to_owned())
    }
}

/// Returns a name for each claim: the one that it wants, or else a fitted one if that is free.
pub(super) fn settle(claims: &[Claim<'_>]) -> Vec<Option<String>> {
    let mut order: Vec<usize> = (0..claims.len()).collect();
    order.sort_by_cached_key(|index| claims[*index].rank());
    let (mut names, mut taken) = (vec![None; claims.len()], HashSet::new());
    let mut grant = |index: usize, name: String| {
        names[index] = taken.insert(name.clone()).then_some(name);
        names[index].is_some()
    };
    order.retain(|index| !grant(*index, claims[*index].name.to_owned()));
    for index in order {
        grant(index, claims[index].naming.fitted(claims[index].own_name));
    }
    names
}

fn is_allowed(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '-')
}

fn fit(name: &str) -> String {
    name.replace(|character| !is_allowed(character), "_")
}

/// Replaces the characters of a server's name that the specification forbids in a tool's name.
fn stem(server: &str) -> String {
    server.replace(|character| !is_allowed(character) && character != '.', "_")
}
