//! Tool arguments, for the libraries that take them as one struct.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::Order;

#[derive(Deserialize, JsonSchema)]
pub struct Addends {
    pub a: f64,
    pub b: f64,
}

#[derive(Deserialize, JsonSchema)]
pub struct Echo {
    pub text: String,
}

#[derive(Deserialize, JsonSchema)]
pub struct OrderArgument {
    pub order: Order,
}
