//! Renders a runbook's vars when a template reads them, with the names that this template sees.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use minijinja::value::{Enumerator, Object};

use crate::model::fault::Result;
use crate::model::locked;
use crate::model::template::{self, Context};
use crate::model::traced::Traced;
use crate::model::yaml::Node;
use crate::spec::vars::{DEEPEST, Vars, too_deep};

/// `names`, the vars beside them, and the host's variables below both.
pub fn scope(vars: &Arc<Vars>, names: Context, host: Option<Context>) -> Context {
    if vars.is_empty() {
        return template::with_host(names, host);
    }
    Scope { vars: vars.clone(), names, host, depth: 0, rendered: Arc::default() }.context()
}

/// It wraps the other names, because a merged mapping would take a var's fault for an undefined name.
#[derive(Clone, Debug)]
struct Scope {
    vars: Arc<Vars>,
    names: Context,
    host: Option<Context>,
    depth: usize,
    /// Without it, vars that each read the next one twice would take exponential time.
    rendered: Arc<Mutex<HashMap<String, Traced>>>,
}

impl Scope {
    fn context(self) -> Context {
        let host = self.host.clone();
        template::with_host(Context::from_object(self), host)
    }

    fn value_of(&self, name: &str, var: &Node) -> Result<Traced> {
        if let Some(known) = locked(&self.rendered).get(name) {
            return Ok(known.clone());
        }
        // `validate` cannot see every cycle that `set` can hide.
        if self.depth >= DEEPEST {
            return Err(too_deep(name).at(&var.place));
        }
        let inner = Self { depth: self.depth + 1, ..self.clone() }.context();
        let value = template::render(&var.value(), &inner).map_err(|fault| fault.at(&var.place))?;
        locked(&self.rendered).insert(name.to_owned(), value.clone());
        Ok(value)
    }
}

impl Object for Scope {
    fn get_value(self: &Arc<Self>, key: &Context) -> Option<Context> {
        if let Some(value) = self.names.get_item(key).ok().filter(|value| !value.is_undefined()) {
            return Some(value);
        }
        let name = key.as_str()?;
        Some(match self.value_of(name, self.vars.get(name)?) {
            // If the var holds a secret, this tells the template that it has read one.
            Ok(value) => value.context(),
            Err(fault) => template::raise(fault).into(),
        })
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        let names = self.names.try_iter().into_iter().flatten();
        Enumerator::Values(names.chain(self.vars.names().map(Context::from)).collect())
    }
}
