//! The nested argument of `price_order`, and its structured result.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Deserialize, JsonSchema)]
pub struct Order {
    customer: Customer,
    #[schemars(length(min = 1, max = 100))]
    items: Vec<Item>,
}

#[derive(Deserialize, JsonSchema)]
struct Customer {
    #[schemars(length(min = 1, max = 64))]
    name: String,
}

#[derive(Deserialize, JsonSchema)]
struct Item {
    #[schemars(length(min = 1, max = 32))]
    sku: String,
    #[schemars(range(min = 1, max = 1000))]
    quantity: u32,
    #[schemars(range(min = 0))]
    unit_price: f64,
}

#[derive(Serialize, JsonSchema)]
pub struct Quote {
    customer: String,
    units: u32,
    total: f64,
}

impl Order {
    /// The schema's constraints, for the libraries that do not enforce them.
    pub fn check(&self) -> Result<(), &'static str> {
        let valid = (1..=64).contains(&self.customer.name.chars().count())
            && (1..=100).contains(&self.items.len())
            && self.items.iter().all(Item::is_valid);
        valid.then_some(()).ok_or("the order is out of bounds")
    }

    pub fn price(self) -> Quote {
        Quote {
            customer: self.customer.name,
            units: self.items.iter().map(|item| item.quantity).sum(),
            total: self.items.iter().map(Item::cost).sum(),
        }
    }
}

impl Item {
    fn is_valid(&self) -> bool {
        (1..=32).contains(&self.sku.chars().count())
            && (1..=1000).contains(&self.quantity)
            && self.unit_price >= 0.0
    }

    fn cost(&self) -> f64 {
        f64::from(self.quantity) * self.unit_price
    }
}
