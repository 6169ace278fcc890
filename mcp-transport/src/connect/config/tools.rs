//! Reads the rules that say which of a server's tools a file allows.

use jsonc_parser::ast::Value;
use mcp_core::client::ToolFilter;
use wildmatch::WildMatch;

use super::keys::{Fault, Keys, Member};

/// `tools` is Copilot CLI's key.
const INCLUDING_KEYS: [&str; 5] =
    ["includeTools", "includedTools", "enabledTools", "allowedTools", "tools"];
const EXCLUDING_KEYS: [&str; 6] = [
    "excludeTools",
    "excludedTools",
    "disabledTools",
    "disallowedTools",
    "deniedTools",
    "blockedTools",
];

/// A tool is allowed if each of these lists allows it.
#[derive(Debug, Clone, Default)]
pub(super) struct ToolRules(Vec<RuleList>);

#[derive(Debug, Clone)]
struct RuleList {
    /// The prefix that the patterns expect before a tool's name, such as `server__`.
    prefix: String,
    /// The last pattern that matches says whether a tool is allowed.
    rules: Vec<(WildMatch, bool)>,
    allows_others: bool,
}

impl ToolRules {
    /// Collects the file-wide rules that can apply to the tools of `server`.
    pub fn of_file(root: &Keys<'_>, server: &str) -> Result<Self, Fault> {
        let mut all = Self::default();
        let tools = root.get(&["tools"]).and_then(|tools| Keys::of(tools.value));
        // Gemini CLI has these in its settings and in an extension's manifest.
        let excluded = tools.as_ref().and_then(|tools| tools.get(&["exclude"]));
        for list in root.get(&["excludeTools"]).into_iter().chain(excluded) {
            for prefix in [String::new(), format!("{server}__"), format!("mcp_{server}_")] {
                all.add(prefix, patterns(list, false)?, true);
            }
        }
        // opencode names a tool `server_tool`.
        let is_replaced = |character: char| !character.is_ascii_alphanumeric() && character != '-';
        let prefix = server.replace(is_replaced, "_") + "_";
        let rules = opencode_rules(root)
            .into_iter()
            .filter(|(pattern, _)| pattern.starts_with(&prefix) || pattern.contains('*'))
            .map(|(pattern, is_allowed)| (WildMatch::new(pattern), is_allowed))
            .collect();
        all.add(prefix, rules, true);
        Ok(all)
    }

    /// Adds the lists in a server's entry. As in Gemini CLI, one that excludes wins.
    pub fn add_entry(&mut self, keys: &Keys<'_>) -> Result<(), Fault> {
        for list in keys.all(&INCLUDING_KEYS) {
            let is_everything =
                list.literal().is_ok_and(|text| text == "*") || list.names("tool")?.contains(&"*");
            if !is_everything {
                self.add(String::new(), patterns(list, true)?, false);
            }
        }
        for list in keys.all(&EXCLUDING_KEYS) {
            self.add(String::new(), patterns(list, false)?, true);
        }
        Ok(())
    }

    fn add(&mut self, prefix: String, rules: Vec<(WildMatch, bool)>, allows_others: bool) {
        if !allows_others || rules.iter().any(|(_, is_allowed)| !is_allowed) {
            self.0.push(RuleList { prefix, rules, allows_others });
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// Returns each pattern in opencode's `tools`, `permission` and `permissions`, and whether it
/// allows the tool. `ask` counts as allowed, since asking the user is the job of the host's gate.
fn opencode_rules<'a>(root: &Keys<'a>) -> Vec<(&'a str, bool)> {
    let rule = |pattern, effect: Member<'a>| {
        Some((pattern, !matches!(effect.literal().ok()?, "false" | "deny")))
    };
    let listed_rule = |keys: Keys<'a>| {
        let is_for_all = keys.get(&["resource"]).is_none_or(|it| it.literal().ok() == Some("*"));
        rule(keys.get(&["action"])?.literal().ok()?, keys.get(&["effect"])?).filter(|_| is_for_all)
    };
    let mut rules = Vec::new();
    for member in root.all(&["tools", "permission", "permissions"]) {
        match member.value {
            Value::Object(object) => {
                let members = object.properties.iter().map(Member::of);
                rules.extend(members.filter_map(|it| rule(it.key, it)));
            }
            Value::Array(list) => {
                rules.extend(list.elements.iter().filter_map(Keys::of).filter_map(listed_rule));
            }
            _ if member.key == "permission" => rules.extend(rule("*", member)),
            _ => {}
        }
    }
    rules
}

fn patterns(list: Member<'_>, is_allowed: bool) -> Result<Vec<(WildMatch, bool)>, Fault> {
    let rule = |name: &str| {
        // Variables are not expanded here, so the pattern would match no tool and exclude none.
        if name.contains("${") {
            return Err(list.fault("cannot have variables"));
        }
        // Gemini CLI treats `name(…)` as `name`.
        Ok((WildMatch::new(name.split('(').next().unwrap_or(name)), is_allowed))
    };
    list.names("tool")?.into_iter().map(rule).collect()
}

impl ToolFilter for ToolRules {
    fn allows(&self, tool: &str) -> bool {
        self.0.iter().all(|RuleList { prefix, rules, allows_others }| {
            let name = format!("{prefix}{tool}");
            let last = rules.iter().rfind(|(pattern, _)| pattern.matches(&name));
            last.map_or(*allows_others, |(_, is_allowed)| *is_allowed)
        })
    }
}
