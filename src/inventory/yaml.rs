//! The YAML inventory format.

use indexmap::IndexMap;

use super::{Inventory, host_pattern, literal, rke};
use crate::model::Fields;
use crate::model::fault::{Fault, Result};
use crate::model::yaml::{self, Node};

pub(super) fn read(inventory: &mut Inventory, file: &str, text: &str) -> Result<()> {
    let root = yaml::parse(file, text)?;
    root.entries().ok_or_else(|| not_a_mapping(&root, "an inventory"))?;
    if let Some(nodes) = rke::nodes(&root) {
        return rke::read(inventory, &root, nodes);
    }
    named(&root, "an inventory")?.into_iter().try_for_each(|(name, (_, body))| read_group(inventory, name, body))
}

/// A mapping's entries by name. As in Ansible, the last of two equal keys wins, and a lone word is an empty entry.
fn named<'a>(node: &'a Node, what: &str) -> Result<IndexMap<&'a str, (&'a Node, Option<&'a Node>)>> {
    match (node.entries(), node.text()) {
        (Some(entries), _) => {
            Ok(entries.into_iter().map(|(key, value)| (key.text().unwrap_or_default(), (key, Some(value)))).collect())
        }
        (None, Some(word)) => Ok([(word, (node, None))].into()),
        _ => Err(not_a_mapping(node, what)),
    }
}

fn not_a_mapping(node: &Node, what: &str) -> Fault {
    Fault::new(format!("{what} must be a mapping"))
        .hint("write `name:` on each line, with no dash before it")
        .at(&node.place)
}

pub(super) fn variables(node: Option<&Node>) -> Result<Fields> {
    let Some(node) = node else { return Ok(Fields::new()) };
    let entries = node.entries().ok_or_else(|| not_a_mapping(node, "variables"))?;
    Ok(entries
        .into_iter()
        .map(|(key, value)| (key.text().unwrap_or_default().to_owned(), value.value_with(literal::yaml_1_1)))
        .collect())
}

fn read_group(inventory: &mut Inventory, group: &str, body: Option<&Node>) -> Result<()> {
    if let Some(body) = body.filter(|body| body.entries().is_none()) {
        tracing::warn!("{}: the group `{group}` is skipped: it is not a mapping", body.place);
        return Ok(());
    }
    inventory.group(group);
    let Some(body) = body else { return Ok(()) };
    for (section, (key, content)) in named(body, "a group")? {
        let content = content.ok_or_else(|| not_a_mapping(body, "a group"))?;
        match section {
            "vars" => inventory.group(group).vars.extend(variables(Some(content))?),
            "hosts" => {
                for (definition, (key, vars)) in named(content, "`hosts`")? {
                    let (hosts, port) = host_pattern::expand(definition).map_err(|fault| fault.at(&key.place))?;
                    let vars = variables(vars)?;
                    hosts.iter().for_each(|host| inventory.add_host(group, host, port, &vars));
                }
            }
            "children" => {
                for (child, (key, body)) in named(content, "`children`")? {
                    read_group(inventory, child, body)?;
                    inventory.add_child(group, child).map_err(|fault| fault.at(&key.place))?;
                }
            }
            _ => tracing::warn!("{}: `{section}` is skipped: a group has only hosts, children and vars", key.place),
        }
    }
    Ok(())
}
