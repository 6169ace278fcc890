//! For each type that a server sends: its required members, and the parts that can be repaired.

use serde::de::DeserializeOwned;

use super::{
    Lenient, Outline,
    Part::{self, Block, IsError, List, Object, Text},
};
use crate::{protocol::model::*, util::json::reason};

const ICONS: (&str, Part) = ("icons", List(&Object(&outline::<Icon>(r#"{"src":""}"#, &[]))));
const ANNOTATIONS: (&str, Part) = ("annotations", Object(&outline::<Annotations>("{}", &[])));
const CONTENTS: Part =
    Object(&outline::<ResourceContents>(r#"{"uri":"","text":"","blob":""}"#, &[]));

const fn outline<T: DeserializeOwned>(
    required: &'static str,
    parts: &'static [(&'static str, Part)],
) -> Outline {
    Outline {
        check: |json| serde_json::from_str::<T>(json).map(drop).map_err(|error| reason(&error)),
        required,
        defaults: &[],
        parts,
    }
}

macro_rules! outlines {
    ($($name:ty: $required:literal, $parts:expr $(, defaults $defaults:expr)?;)*) => {$(
        impl Lenient for $name {
            const OUTLINE: &'static Outline = &{
                let outline = outline::<Self>($required, const { &$parts });
                $(let outline = Outline { defaults: &$defaults, ..outline };)?
                outline
            };
        }
    )*};
}

outlines! {
    Implementation: r#"{"name":"","version":""}"#, [ICONS], defaults ["name", "version"];
    InitializeResult: r#"{"protocolVersion":"","capabilities":{},"serverInfo":{"name":""}}"#,
        [("serverInfo", Object(Implementation::OUTLINE))],
        defaults ["capabilities", "serverInfo"];
    DiscoverResult: r#"{"supportedVersions":[],"capabilities":{}}"#,
        [("supportedVersions", List(&Text))],
        defaults ["capabilities"];

    ToolInfo: r#"{"name":"","inputSchema":{}}"#,
        [ICONS, ("annotations", Object(&outline::<ToolAnnotations>("{}", &[])))];
    PromptInfo: r#"{"name":""}"#, [ICONS, ("arguments", List(&Object(PromptArgument::OUTLINE)))];
    PromptArgument: r#"{"name":""}"#, [];
    ResourceInfo: r#"{"uri":"","name":""}"#, [ICONS, ANNOTATIONS];
    ResourceTemplateInfo: r#"{"uriTemplate":"","name":""}"#, [ICONS, ANNOTATIONS];

    CallToolResult: r#"{"content":[]}"#, [("content", List(&Block)), ("isError", IsError)];
    GetPromptResult: r#"{"messages":[]}"#, [("messages", List(&Object(PromptMessage::OUTLINE)))];
    PromptMessage: r#"{"role":"user","content":{"type":""}}"#, [("content", Block)];
    ReadResourceResult: r#"{"contents":[]}"#, [("contents", List(&CONTENTS))];
    CompleteResult: r#"{"completion":{"values":[]}}"#, [("completion", Object(Completion::OUTLINE))];
    Completion: r#"{"values":[]}"#, [("values", List(&Text))];
    EmptyResult: "{}", [];

    // Without its input requests a task would be polled for ever.
    TaskInfo: r#"{"taskId":"","status":"working","createdAt":"","lastUpdatedAt":"","inputRequests":{}}"#,
        [],
        defaults ["createdAt", "lastUpdatedAt"];
    InputRequiredResult: r#"{"inputRequests":{},"requestState":""}"#, [];
    ProgressParams: r#"{"progressToken":0,"progress":0}"#, [];
    LogParams: r#"{"level":"info","data":null}"#, [], defaults ["level"];
}

// The items of a page are read one by one, so these are only for its other members.
outlines! {
    ListToolsResult: r#"{"tools":[]}"#, [];
    ListPromptsResult: r#"{"prompts":[]}"#, [];
    ListResourcesResult: r#"{"resources":[]}"#, [];
    ListResourceTemplatesResult: r#"{"resourceTemplates":[]}"#, [];
}

/// The outline of a content block whose `type` is `kind`.
pub(super) fn block_outline(kind: &str) -> Outline {
    let required = match kind {
        "text" => r#"{"type":"text","text":""}"#,
        "image" => r#"{"type":"image","data":"","mimeType":""}"#,
        "audio" => r#"{"type":"audio","data":"","mimeType":""}"#,
        "resource_link" => r#"{"type":"resource_link","uri":"","name":""}"#,
        "resource" => r#"{"type":"resource","resource":{"uri":""}}"#,
        _ => r#"{"type":""}"#,
    };
    outline::<Content>(required, &[ANNOTATIONS, ICONS, ("resource", CONTENTS)])
}
