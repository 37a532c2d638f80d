//! One place where a template reads its context, such as `hostvars[node].ip`.

use std::fmt;

use super::{Context, raised};
use crate::model::fault::{Fault, Result};

pub const ANY_KEY: &str = "*";

#[derive(Clone, Debug)]
pub struct Lookup {
    pub root: String,
    pub keys: Vec<Key>,
    /// It stands in a branch or a loop, which a rendering may pass by.
    pub is_conditional: bool,
    /// It is the subject of a test or of `default`, which take an undefined value.
    pub is_tested: bool,
    /// It is all of a `{{ }}` whose value is turned into text.
    pub is_written: bool,
}

#[derive(Clone, Debug)]
pub enum Key {
    Constant(Context),
    Lookup(Box<Lookup>),
    Computed,
}

impl Key {
    pub fn name(&self) -> Option<&str> {
        if let Self::Constant(key) = self { key.as_str() } else { None }
    }
}

/// Dotted, with `*` for a key that is not a plain name.
impl fmt::Display for Lookup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.root)?;
        self.keys
            .iter()
            .try_for_each(|key| write!(f, ".{}", key.name().filter(|it| !it.contains('.')).unwrap_or(ANY_KEY)))
    }
}

impl Lookup {
    /// Its value, or a fault that names the part that is undefined. `None` if that takes a rendering to tell.
    pub fn resolve(&self, context: &Context) -> Result<Option<Context>> {
        let mut value = context.clone();
        let mut walked = Vec::new();
        for key in std::iter::once(&Key::Constant(self.root.as_str().into())).chain(&self.keys) {
            let key = match key {
                Key::Constant(key) => Some(key.clone()),
                Key::Lookup(lookup) => lookup.resolve(context).unwrap_or_default(),
                Key::Computed => None,
            };
            let Some(key) = key else { return Ok(None) };
            walked.push(key.to_string());
            value = match value.get_item(&key) {
                Ok(child) if !child.is_undefined() => child,
                Err(error) if raised(&error).is_some() => return Err(raised(&error).unwrap_or_default()),
                _ => {
                    let names = value.try_iter().ok().filter(|_| value.kind() == minijinja::value::ValueKind::Map);
                    let unknown =
                        Fault::unknown("name", &key.to_string(), names.into_iter().flatten().map(|it| it.to_string()));
                    return Err(Fault { message: format!("`{}` is undefined", walked.join(".")), ..unknown });
                }
            };
        }
        Ok(Some(value))
    }
}
