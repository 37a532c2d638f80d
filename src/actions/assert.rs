//! `assert`

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Query, Scope};
use crate::model::fault::{Fault, Result};
use crate::operations::context::Reader;
use crate::operations::output::Output;

/// Fails unless a condition is true.
#[derive(Deserialize, JsonSchema)]
pub struct Assert {
    /// A bare boolean expression, as in `when`.
    #[schemars(with = "crate::model::Value")]
    that: bool,
    /// The error message if it is false.
    message: Option<String>,
    /// The next step to suggest then.
    hint: Option<String>,
}

impl Query for Assert {
    const NAME: &str = "assert";
    const SCOPE: Scope = Scope::Local;
    type Outputs = ();

    async fn read(&self, _: &Reader<'_>) -> Result<Output> {
        if self.that {
            return Ok(Output::new("true"));
        }
        Err(Fault {
            hint: self.hint.clone(),
            ..Fault::new(self.message.as_deref().unwrap_or("the assertion is false"))
        })
    }
}
