//! The forms that a handler's signature can take.

use std::{fmt::Display, path::Path};

use mcp_core::{prelude::*, serde_json::json};

use crate::support::{Served, at_once};

/// Joins things.
///
///     Indented.
#[doc = concat!("Made", " up.")]
#[tool]
#[must_use]
pub fn join(
    /// The first
    /// of them.
    mut first: String,
    words: &[String],
    path: &Path,
    last: Option<&str>,
    _: &Context,
    absent: Option<&State<bool>>,
) -> String {
    first.extend([&words.concat(), path.to_str().unwrap_or("?"), last.unwrap_or("-")]);
    format!("{first}{}", absent.is_some())
}

#[test]
fn borrowed_arguments_and_doc_comments() {
    let served = Served::new(Router::new().tool::<join>());
    let tool = served.tool("join");
    assert_eq!(tool["description"], "Joins things.\n\n    Indented.\nMade up.");
    assert_eq!(tool["inputSchema"]["properties"]["first"]["description"], "The first\nof them.");
    let arguments = r#"{"first":"a","words":["b","c"],"path":"/d"}"#;
    assert_eq!(served.call("join", arguments), "abc/d-false");
}

struct Shelf {
    label: String,
}

#[server]
impl Shelf {
    const MOST: u8 = 9;

    #[tool]
    async fn label(&self) -> &str {
        &self.label
    }

    #[tool]
    fn longer<'a>(&'a self, a: &'a str) -> &'a str {
        if a.len() > self.label.len() { a } else { &self.label }
    }

    #[tool]
    async fn take(#[arg(default = Self::MOST, min = -1, max = Self::MOST)] count: u8) -> u8 {
        count
    }
}

#[test]
fn methods_borrow_from_self_and_use_its_constants() {
    let served = Served::new(Shelf { label: "top".into() });
    assert_eq!(served.call("label", "{}"), "top");
    assert_eq!(served.call("longer", r#"{"a":"bottom"}"#), "bottom");
    assert_eq!(served.call("take", "{}"), "9");
    assert_eq!(served.tool("take")["inputSchema"]["properties"]["count"]["maximum"], 9);
}

#[tool]
async fn add(state: &State<u8>, #[arg(max = 5)] more: u8) -> u8 {
    **state + more
}

#[test]
fn functions_stay_callable() {
    assert_eq!(at_once(add(&State::new(1), 2)), 3);
    let shelf = Shelf { label: "top".into() };
    assert_eq!((at_once(shelf.label()), shelf.longer("a")), ("top", "top"));
}

struct Generic<T, const N: usize>(T);

#[server(include(more))]
impl<T, const N: usize> Generic<T, N>
where
    T: Display + Send + Sync + 'static,
{
    #[tool]
    async fn show(&self, suffix: String) -> String {
        format!("{}{suffix}", self.0).repeat(N)
    }
}

#[server(part = more)]
impl<T: Display + Send + Sync + 'static, const N: usize> Generic<T, N> {
    #[prompt]
    fn ask(&self, state: &State<T>) -> String {
        format!("{} or {}?", self.0, **state)
    }
}

#[test]
fn generic_servers() {
    let served = Served::new(Generic::<u8, 2>(1));
    assert_eq!(served.call("show", r#"{"suffix":"!"}"#), "1!1!");
    let prompt = served.request("prompts/get", &json!({ "name": "ask" }));
    assert_eq!(prompt["messages"][0]["content"]["text"], "1 or 7?");
}

macro_rules! runs {
    ($($name:ident { $($run:tt)* })*) => {
        $(
            #[tool]
            struct $name {
                n: u8,
            }

            #[allow(clippy::unused_async)]
            impl $name { $($run)* }
        )*

        #[test]
        fn every_form_of_run() {
            let served = Served::new(Router::new()$(.tool::<$name>())*);
            $(assert_eq!(served.call(&stringify!($name).to_lowercase(), r#"{"n":1}"#), "8");)*
        }
    };
}

runs! {
    Owned { async fn run(self) -> u8 { self.n + 7 } }
    Mutable { async fn run(mut self, state: &State<u8>) -> u8 { self.n += **state; self.n } }
    Borrowed { async fn run(&self, _: &Context, state: &State<u8>) -> Result<u8> { Ok(self.n + **state) } }
    Plain { fn run(self, state: &State<u8>) -> String { (self.n + **state).to_string() } }
    Viewed { fn run(&self, state: &State<u8>) -> Json<u8> { Json(self.n + **state) } }
    Widest {
        async fn run(self, a: &State<u8>, _: &Context, _: &Caller, _: &Cancellation, _: &Caller, _: &Caller) -> u8 {
            self.n + **a
        }
    }
}
