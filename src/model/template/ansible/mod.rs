//! Ansible's filters and tests, and Python's methods. Each gives what Ansible gives, or fails with a hint.
//!
//! No fault here quotes a value, which may be a secret.

mod addresses;
mod call;
mod collections;
mod jinja;
mod json;
mod methods;
pub mod names;
pub mod patterns;
mod predicates;
mod text;
mod version;
mod yaml;

use call::{Call, Definition};
pub use jinja::Quoted;
use minijinja::value::{Rest, ValueOrKwargs};
use minijinja::{Environment, State};

use super::context;

const FILTERS: [&[Definition]; 5] =
    [text::FILTERS, patterns::FILTERS, collections::FILTERS, json::FILTERS, yaml::FILTERS];

const TESTS: [&[Definition]; 3] = [predicates::TESTS, patterns::TESTS, version::TESTS];

const BUILTIN: &str = "ansible.builtin.";
const UTILS: &str = "ansible.utils.";

fn add_each(
    definitions: impl IntoIterator<Item = &'static Definition>,
    collection: &str,
    mut add: impl FnMut(String, &'static Definition),
) {
    for definition in definitions {
        add(definition.0.to_owned(), definition);
        add(format!("{collection}{}", definition.0), definition);
    }
}

pub fn add_to(environment: &mut Environment<'static>) {
    let mut add_filter = |name: String, definition: &'static Definition| {
        environment.add_filter(name, move |state: &State, arguments: Rest<ValueOrKwargs>| {
            Call::make(state, definition, &arguments.into_values()).map(context)
        });
    };
    add_each(FILTERS.into_iter().flatten(), BUILTIN, &mut add_filter);
    add_each(addresses::FILTERS, UTILS, &mut add_filter);
    add_each(TESTS.into_iter().flatten(), BUILTIN, |name, definition| {
        environment.add_test(name, move |state: &State, arguments: Rest<ValueOrKwargs>| {
            Call::make(state, definition, &arguments.into_values()).map(|result| result == true)
        });
    });
    jinja::add_to(environment);
    predicates::add_results_to(environment);
    environment.set_unknown_method_callback(methods::call);
}
