//! The forms that users are shown.

use mcp_core::prelude::*;

#[data]
pub struct Name {
    pub name: String,
}

#[data]
pub struct Color {
    pub color: String,
}

#[data]
pub struct Background {
    pub context: String,
}

#[data]
pub struct Approval {
    pub ok: bool,
}

#[data]
pub struct Account {
    /// What you would like to be called.
    username: String,
    /// Where you can be reached.
    #[schemars(email)]
    email: String,
}

#[data]
pub struct Defaults {
    #[arg(default = "John Doe")]
    name: String,
    #[arg(default = 30)]
    age: u8,
    #[arg(default = 95.5)]
    score: f64,
    #[arg(default = Status::Active)]
    status: Status,
    #[arg(default = true)]
    verified: bool,
}

#[data]
#[serde(rename_all = "lowercase")]
enum Status {
    Active,
    Inactive,
    Pending,
}

#[data]
#[serde(rename_all = "camelCase")]
pub struct Choices {
    untitled_single: Untitled,
    titled_single: Titled,
    #[schemars(extend("enumNames" = ["Option One", "Option Two", "Option Three"]))]
    legacy_enum: Legacy,
    untitled_multi: Vec<Untitled>,
    titled_multi: Vec<Titled>,
}

#[data]
#[serde(rename_all = "lowercase")]
enum Untitled {
    Option1,
    Option2,
    Option3,
}

// A variant's doc comment is its title in a form.
#[data]
#[serde(rename_all = "lowercase")]
enum Titled {
    /// First Option
    Value1,
    /// Second Option
    Value2,
    /// Third Option
    Value3,
}

#[data]
#[serde(rename_all = "lowercase")]
enum Legacy {
    Opt1,
    Opt2,
    Opt3,
}
