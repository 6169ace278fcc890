//! Where the macros are used, and what names mean there.

use mcp_core::{prelude::*, serde_json::json};

use crate::support::Served;

macro_rules! declare {
    (
        $(#[$doc:meta])* $visibility:vis $function:ident, $holder:ident as $name:literal,
        $state:ty, $argument:ident: $ty:ty = $default:expr, $most:literal, $uri:literal
    ) => {
        $(#[$doc])*
        #[tool(name = $name)]
        $visibility async fn $function(
            state: $state,
            #[arg(default = $default, max_length = $most)] $argument: $ty,
        ) -> String {
            format!("{}{}", $argument, **state)
        }

        #[tool]
        struct $holder {
            #[arg(default = $default)]
            $argument: $ty,
        }

        impl $holder {
            fn run(self) -> $ty {
                self.$argument
            }
        }

        struct Block;

        #[server]
        impl Block {
            #[resource($uri)]
            fn $function($argument: $ty) -> $ty {
                $argument
            }
        }
    };
}

declare! {
    /// From a macro.
    pub(crate) made, Made as "renamed", &State<u8>, word: String = "none", 4, "word://{word}"
}

#[test]
fn inside_macro_rules() {
    let served = Served::new(Router::new().tool::<made>().tool::<Made>().merge(Block));
    assert_eq!(served.tool("renamed")["description"], "From a macro.");
    assert_eq!(served.tool("renamed")["inputSchema"]["properties"]["word"]["maxLength"], 4);
    assert_eq!(served.call("renamed", "{}"), "none7");
    assert_eq!(served.call("made", "{}"), "none");
    let read = served.request("resources/read", &json!({ "uri": "word://hi" }));
    assert_eq!(read["contents"][0]["text"], "hi");
}

#[tool]
fn r#match(r#type: u8, _unused: bool, input: u8, cx: u8, this: u8) -> u8 {
    r#type + input + cx + this
}

#[resource("kind://{type}")]
fn r#loop(r#type: String) -> String {
    r#type
}

#[test]
fn raw_identifiers_and_common_names() {
    let served = Served::new(Router::new().tool::<r#match>().resource::<r#loop>());
    let arguments = r#"{"type":1,"unused":true,"input":2,"cx":3,"this":4}"#;
    assert_eq!(served.call("match", arguments), "10");
    let read = served.request("resources/read", &json!({ "uri": "kind://a" }));
    assert_eq!(read["contents"][0]["text"], "a");
}

/// No name of the prelude has its usual meaning here, and the library goes by another.
#[allow(dead_code, non_snake_case)]
pub mod shadowed {
    pub use ::mcp_core as tenon;

    struct Result;
    struct Option;
    struct Box;
    struct String;
    struct Vec;
    struct Arc;
    struct Router;
    trait Clone {}
    trait Send {}
    fn Ok() {}
    mod core {}

    /// Has the name of something that the server lends.
    #[tenon::data(crate = tenon)]
    #[derive(Debug)]
    pub struct Context {
        #[arg(default = 1)]
        depth: u8,
    }

    /// A struct.
    #[tenon::tool(crate = tenon)]
    #[derive(Debug)]
    pub struct Deep {
        context: Context,
    }

    impl Deep {
        fn run(self) -> u8 {
            self.context.depth
        }
    }

    /// A function.
    #[tenon::tool(crate = crate::names::shadowed::tenon)]
    pub async fn length(text: &str, more: ::core::option::Option<&[u8]>) -> usize {
        text.len() + more.map_or(0, <[u8]>::len)
    }

    /// A server.
    #[derive(Debug)]
    pub struct Block(pub u8);

    #[tenon::server(crate = tenon)]
    impl Block {
        #[tenon::tool]
        fn sum(&self, state: &tenon::State<u8>) -> u8 {
            self.0 + **state
        }
    }
}

#[test]
fn shadowed_names_and_another_path_to_the_library() {
    use shadowed::{Block, Deep, length};
    let served = Served::new(Router::new().tool::<Deep>().tool::<length>().merge(Block(1)));
    assert_eq!(served.call("deep", r#"{"context":{}}"#), "1");
    assert_eq!(served.call("length", r#"{"text":"ab","more":[1]}"#), "3");
    assert_eq!(served.call("sum", "{}"), "8");
}

#[test]
fn inside_a_function() {
    #[data]
    struct Local(u8);

    #[tool]
    async fn local(value: Local) -> u8 {
        value.0
    }

    assert_eq!(Served::new(Router::new().tool::<local>()).call("local", r#"{"value":3}"#), "3");
}

struct Conditional;

#[server]
impl Conditional {
    #[cfg(false)]
    #[tool]
    fn mode(argument: Missing) -> Missing {}

    #[tool]
    #[cfg(true)]
    fn mode(
        #[cfg(false)] gone: Missing,
        #[cfg(false)] lent: &Missing,
        #[cfg(true)] kept: u8,
    ) -> u8 {
        kept
    }

    #[tool]
    #[cfg(false)]
    fn absent() {}

    #[cfg_attr(true, tool(name = "chosen"))]
    #[cfg_attr(false, tool(name = "other"))]
    fn optional(#[arg(default = 4)] number: u8) -> u8 {
        number
    }
}

#[tool]
struct Fields {
    #[cfg(false)]
    #[arg(default = Missing)]
    gone: Missing,
    kept: u8,
}

impl Fields {
    fn run(self) -> u8 {
        self.kept
    }
}

#[tool]
#[cfg(false)]
fn absent(argument: Missing) {}

#[test]
fn conditional_compilation() {
    let served = Served::new(Router::new().tool::<Fields>().merge(Conditional));
    assert_eq!(served.call("mode", r#"{"kept":1}"#), "1");
    assert_eq!(served.call("fields", r#"{"kept":2}"#), "2");
    assert_eq!(served.call("chosen", "{}"), "4");
    assert!(served.tool("absent").is_null() && served.tool("other").is_null());
}
