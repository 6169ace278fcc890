//! The quirks of hosts. `docs/hosts.md` says how the hosts with a version were run.

use super::{Quirk, Remedy::*, checks};
use crate::protocol::check_name;

const REPORTED: Option<&str> = None;
const CODEX: Option<&str> = Some("0.177.3");
const GEMINI: Option<&str> = Some("0.72.0");
const INSPECTOR: Option<&str> = Some("2.19.0");
const OPENCODE: Option<&str> = Some("1.19.5");
const TYPESCRIPT_SDK: Option<&str> = Some("1.32.3");

pub(super) static QUIRKS: &[Quirk] = &[
    Quirk {
        host: "Gemini CLI",
        version: GEMINI,
        reason: "Gemini CLI parses a result's first text into `structuredContent`, and fails the call if that is no object",
        remedy: StructureText("gemini-cli-mcp-client"),
    },
    Quirk {
        host: "Gemini CLI",
        version: GEMINI,
        reason: "Gemini CLI adds `wait_for_previous` to each schema, and passes it on",
        remedy: IgnoreArgument(|key, _| key == "wait_for_previous"),
    },
    Quirk {
        host: "n8n",
        version: REPORTED,
        reason: "n8n adds the fields of its own workflow to each call",
        remedy: IgnoreArgument(checks::is_from_n8n),
    },
    Quirk {
        host: "Cursor",
        version: REPORTED,
        reason: "Cursor gives a tool without arguments the argument `random_string`",
        remedy: IgnoreArgument(|key, _| key == "random_string"),
    },
    Quirk {
        host: "Codex",
        version: CODEX,
        reason: "With full access and no approvals, Codex accepts a form without fields by itself. So a confirmation has a field",
        remedy: ForAllClients,
    },
    Quirk {
        host: "Inspector",
        version: INSPECTOR,
        reason: "The Inspector takes `structuredContent: null` for a missing result. So a result that can be null is wrapped",
        remedy: ForAllClients,
    },
    Quirk {
        host: "opencode",
        version: OPENCODE,
        reason: "it refuses `$1`, `$2` and so on as its arguments, with which opencode fetches each prompt. Make them plain strings",
        remedy: WarnOfPlaceholders,
    },
    Quirk {
        host: "Anthropic and OpenAI",
        version: REPORTED,
        reason: "its name is not 1 to 128 of the characters A-Z, a-z, 0-9, `_`, `-` and `.`. Anthropic and OpenAI refuse others",
        remedy: Warn(|tool| check_name(&tool.info.name).is_err()),
    },
    Quirk {
        host: "Anthropic and OpenAI",
        version: REPORTED,
        reason: "its name has a `.`, which the APIs of Anthropic and OpenAI refuse. Claude Code, Codex and opencode rename it, and other hosts fail",
        remedy: Warn(|tool| tool.info.name.contains('.')),
    },
    Quirk {
        host: "Cursor and Claude",
        version: REPORTED,
        reason: "its name is over 40 characters. Cursor and Claude put the server's name before it, and refuse the whole above 60 or 64",
        remedy: Warn(|tool| tool.info.name.len() > 40),
    },
    Quirk {
        host: "Claude Code",
        version: REPORTED,
        reason: "its description is over 2,048 characters, where Claude Code cuts it off",
        remedy: Warn(checks::has_long_description),
    },
    Quirk {
        host: "Claude",
        version: REPORTED,
        reason: "the key `{}` is outside `[a-zA-Z0-9_.-]{1,64}`, so Claude refuses the tool",
        remedy: WarnOfEach(checks::unusual_keys),
    },
    Quirk {
        host: "TypeScript clients",
        version: REPORTED,
        reason: "its `inputSchema` lacks `\"type\": \"object\"`, so TypeScript clients refuse the whole list",
        remedy: Warn(|tool| tool.info.input_schema["type"] != "object"),
    },
    Quirk {
        host: "TypeScript clients",
        version: REPORTED,
        reason: "its `outputSchema` is not that of an object, so TypeScript clients refuse the whole list",
        remedy: Warn(checks::has_unwrapped_output),
    },
    Quirk {
        host: "TypeScript clients",
        version: TYPESCRIPT_SDK,
        reason: "the pattern `{}` is not JavaScript's. TypeScript clients throw on it, and can lose the whole list",
        remedy: WarnOfEach(checks::foreign_patterns),
    },
    Quirk {
        host: "OpenAI and LM Studio",
        version: REPORTED,
        reason: "its `inputSchema` has no `properties`, not even empty ones. OpenAI and LM Studio refuse that",
        remedy: Warn(|tool| !tool.root_has(&["properties"])),
    },
    Quirk {
        host: "Anthropic and OpenAI",
        version: REPORTED,
        reason: "its `inputSchema` has `oneOf`, `anyOf` or `allOf` at the root. Anthropic and OpenAI refuse that",
        remedy: Warn(|tool| tool.root_has(&["oneOf", "anyOf", "allOf"])),
    },
    Quirk {
        host: "VS Code and Gemini",
        version: REPORTED,
        reason: "its `inputSchema` names a dialect in `$schema`, and hosts such as VS Code and Gemini disagree on which they accept",
        remedy: Warn(|tool| tool.root_has(&["$schema"])),
    },
    Quirk {
        host: "Gemini, VS Code and Copilot CLI",
        version: REPORTED,
        reason: "its arguments need `$ref`, as a recursive type does. Gemini, VS Code and Copilot CLI fail on that",
        remedy: Warn(|tool| tool.arguments_use("$ref")),
    },
    Quirk {
        host: "Gemini and OpenAI",
        version: REPORTED,
        reason: "an argument has no type. Gemini and OpenAI's strict mode refuse that",
        remedy: Warn(|tool| tool.any_argument(checks::lacks_type)),
    },
    Quirk {
        host: "Gemini",
        version: REPORTED,
        reason: "an argument can be null. Gemini fails on that; leave it out of `required`, or out of its list, instead",
        remedy: Warn(|tool| tool.any_argument(checks::is_nullable)),
    },
    Quirk {
        host: "Gemini",
        version: REPORTED,
        reason: "an argument has a list of types. Gemini refuses that, and takes `anyOf`",
        remedy: Warn(|tool| tool.any_argument(checks::has_several_types)),
    },
    Quirk {
        host: "Gemini",
        version: REPORTED,
        reason: "its arguments use `const`. Gemini refuses that, and takes `enum`",
        remedy: Warn(|tool| tool.arguments_use("const")),
    },
    Quirk {
        host: "Gemini",
        version: REPORTED,
        reason: "an `enum` has the value `\"\"`. Gemini refuses that",
        remedy: Warn(|tool| tool.any_argument(checks::has_empty_choice)),
    },
    Quirk {
        host: "VS Code",
        version: REPORTED,
        reason: "an array has no `items` that is an object. VS Code throws on that",
        remedy: Warn(|tool| tool.any_argument(checks::lacks_items)),
    },
    Quirk {
        host: "Codex",
        version: CODEX,
        reason: "an argument is a tuple. Codex drops `prefixItems`, so the model does not see which item comes where; use named fields",
        remedy: Warn(|tool| tool.arguments_use("prefixItems")),
    },
    Quirk {
        host: "Codex",
        version: CODEX,
        reason: "its arguments use `patternProperties`. Codex drops that, so the model sees neither keys nor values",
        remedy: Warn(|tool| tool.arguments_use("patternProperties")),
    },
    Quirk {
        host: "n8n and Gemini CLI",
        version: REPORTED,
        reason: "its arguments have `additionalProperties: false`, and n8n and Gemini CLI add arguments of their own",
        remedy: Warn(|tool| tool.any_argument(checks::is_closed)),
    },
    Quirk {
        host: "OpenAI",
        version: REPORTED,
        reason: "an argument has the `format` `{}`, which OpenAI's strict mode refuses",
        remedy: WarnOfEach(checks::rare_formats),
    },
    Quirk {
        host: "Anthropic",
        version: REPORTED,
        reason: "its arguments have a bound or value beyond 2^53. Hosts in JavaScript round it, and Anthropic can refuse what results",
        remedy: Warn(|tool| tool.any_argument(checks::has_inexact_number)),
    },
    Quirk {
        host: "Claude Code, Gemini CLI and opencode",
        version: Some("2.1.358, 0.72.0 and 1.19.5"),
        reason: "an integer has no upper bound, as a `u64` has none. Claude Code, Gemini CLI and opencode round one beyond 2^53; give it a maximum, or send an id as a string with `#[arg(as_string)]`",
        remedy: Warn(|tool| tool.any_argument(checks::is_unbounded_natural)),
    },
    Quirk {
        host: "Claude Code",
        version: REPORTED,
        reason: "a property's schema is `true` or `false`, and no object. Claude Code drops the server",
        remedy: Warn(|tool| tool.any_schema(checks::has_boolean_property)),
    },
    Quirk {
        host: "Hosts that use Ajv",
        version: REPORTED,
        reason: "a number has a `format` such as `uint32`. Hosts that use Ajv warn for each such field",
        remedy: Warn(|tool| tool.any_schema(checks::is_formatted_number)),
    },
    Quirk {
        host: "Clients over HTTP",
        version: REPORTED,
        reason: "{}. Clients over HTTP leave the tool out",
        remedy: WarnOfEach(checks::invalid_headers),
    },
];
