//! `assert`

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Query, Scope};
use crate::model::fault::{Fault, Result};
use crate::operations::context::Reader;
use crate::operations::output::Output;

/// Fails unless a condition holds.
#[derive(Deserialize, JsonSchema)]
pub struct Assert {
    /// A bare boolean expression, as in `when`.
    #[schemars(with = "crate::model::Value")]
    that: bool,
    /// What to tell the operator if it does not hold.
    message: Option<String>,
    /// What the operator should do then.
    hint: Option<String>,
}

impl Query for Assert {
    const NAME: &str = "assert";
    const SCOPE: Scope = Scope::Local;
    type Outputs = ();

    async fn read(&self, _: &Reader<'_>) -> Result<Output> {
        if self.that {
            return Ok(Output::new("holds"));
        }
        Err(Fault {
            hint: self.hint.clone(),
            ..Fault::new(self.message.as_deref().unwrap_or("the assertion does not hold"))
        })
    }
}
