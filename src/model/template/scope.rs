//! A host's variables, under their bare names and below all other names.

use std::sync::Arc;

use minijinja::Environment;
use minijinja::value::{Enumerator, Object};

use super::Context;

/// `names`, and for any other name the host's variable.
pub fn with_host(names: Context, variables: Option<Context>) -> Context {
    match variables {
        Some(variables) => Context::from_object(HostScope { names, variables }),
        None => names,
    }
}

/// A merged mapping would take a variable's fault for an undefined name.
#[derive(Debug)]
struct HostScope {
    names: Context,
    variables: Context,
}

/// A fault stays a value, for the engine to raise where it is used.
fn entry(mapping: &Context, key: &Context) -> Option<Context> {
    mapping.as_object()?.get_value(key).filter(|value| !value.is_undefined())
}

fn keys(mapping: &Context) -> impl Iterator<Item = Context> {
    mapping.try_iter().into_iter().flatten()
}

/// It reads no value, which might be a secret.
pub(super) fn is_host_variable(context: &Context, name: &str) -> bool {
    let has = |mapping: &Context| keys(mapping).any(|key| key.as_str() == Some(name));
    context.downcast_object_ref::<HostScope>().is_some_and(|scope| has(&scope.variables) && !has(&scope.names))
}

/// A host's variable must not hide a function that the source calls, such as `namespace()`.
pub(super) fn with_functions(environment: &Environment, source: &str, context: &Context) -> Context {
    let is_hidden = |name: &str| source.contains(&format!("{name}(")) && is_host_variable(context, name);
    let hidden: Vec<(&str, Context)> = environment.globals().filter(|(name, _)| is_hidden(name)).collect();
    if hidden.is_empty() { context.clone() } else { with_host(Context::from_pairs(hidden), Some(context.clone())) }
}

impl Object for HostScope {
    fn get_value(self: &Arc<Self>, key: &Context) -> Option<Context> {
        entry(&self.names, key).or_else(|| entry(&self.variables, key))
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Values(keys(&self.names).chain(keys(&self.variables)).collect())
    }
}
