//! The YAML inventory format.

use indexmap::IndexMap;

use super::spelling::Spellings;
use super::{Inventory, Owner, host_pattern, rke, script};
use crate::model::fault::{Fault, Location, Result};
use crate::model::literal;
use crate::model::yaml::{self, Content, Node, Tag};
use crate::model::{Fields, Value, template};

/// Ansible's JSON for a value that is encrypted, and for one that is never to be rendered.
pub const VAULTED: &str = "__ansible_vault";
pub const UNSAFE: &str = "__ansible_unsafe";

/// A document, with the rules by which Ansible types it.
pub(super) struct Typed {
    pub root: Node,
    plain: fn(&str) -> Value,
}

impl Typed {
    pub fn parse(file: &str, text: &str) -> Result<Self> {
        let Ok(json) = serde_json::from_str::<Value>(text) else {
            return Ok(Self { root: yaml::parse(file, text)?, plain: literal::yaml_1_1 });
        };
        // JSON has a few escapes that YAML lacks.
        let root = yaml::parse(file, text).or_else(|fault| yaml::parse(file, &json.to_string()).or(Err(fault)))?;
        Ok(Self { root, plain: |word| serde_json::from_str(word).unwrap_or(word.into()) })
    }

    pub fn variables<'a>(
        &self,
        spellings: &mut Spellings,
        node: Option<&'a Node>,
    ) -> Result<Vec<(&'a str, Value, &'a Location)>> {
        let is_empty_list = |node: &Node| matches!(&node.content, Content::List(items) if items.is_empty());
        let Some(node) = node.filter(|node| !is_empty_list(node)) else { return Ok(Vec::new()) };
        let entries = node.entries().ok_or_else(|| not_a_mapping(node, "variables"))?;
        for (key, value) in &entries {
            spellings.note_yaml(key.text().unwrap_or_default(), value, self.plain);
        }
        Ok(entries
            .into_iter()
            .map(|(key, it)| (key.text().unwrap_or_default(), self.value(it, false), &key.place))
            .collect())
    }

    fn value(&self, node: &Node, is_unsafe: bool) -> Value {
        let is_unsafe = is_unsafe || node.tag == Some(Tag::Unsafe);
        match &node.content {
            Content::Scalar { text, .. } if node.tag == Some(Tag::Vault) => Value::from_iter([(VAULTED, &**text)]),
            Content::Scalar { text, .. } if is_unsafe && template::is_template(text) => {
                Value::from_iter([(UNSAFE, &**text)])
            }
            Content::Scalar { .. } => node.value_with(self.plain),
            Content::List(items) => items.iter().map(|item| self.value(item, is_unsafe)).collect(),
            Content::Map(_) => (node.entries().unwrap_or_default().into_iter())
                .map(|(key, item)| (key.text().unwrap_or_default(), self.value(item, is_unsafe)))
                .collect(),
        }
    }

    fn read_group(&self, inventory: &mut Inventory, group: &str, body: Option<&Node>) -> Result<()> {
        if let Some(body) = body.filter(|body| body.entries().is_none()) {
            tracing::warn!("{}: the group `{group}` is skipped: it is not a mapping", body.place);
            return Ok(());
        }
        inventory.group(group);
        let Some(body) = body else { return Ok(()) };
        for (section, (key, content)) in named(body, "a group")? {
            let content = content.ok_or_else(|| not_a_mapping(body, "a group"))?;
            match section {
                "vars" => {
                    for (name, value, place) in self.variables(&mut inventory.spellings, Some(content))? {
                        inventory.set(Owner::Group(group), name, value, place);
                    }
                }
                "hosts" => {
                    for (definition, (key, vars)) in named(content, "`hosts`")? {
                        self.read_hosts(inventory, group, definition, &key.place, vars)
                            .map_err(|it| it.at(&key.place))?;
                    }
                }
                "children" => {
                    for (child, (key, body)) in named(content, "`children`")? {
                        self.read_group(inventory, child, body)?;
                        inventory.add_child(group, child).map_err(|fault| fault.at(&key.place))?;
                    }
                }
                _ => tracing::warn!("{}: `{section}` is skipped: a group has only hosts, children and vars", key.place),
            }
        }
        Ok(())
    }

    fn read_hosts(
        &self,
        inventory: &mut Inventory,
        group: &str,
        definition: &str,
        place: &Location,
        vars: Option<&Node>,
    ) -> Result<()> {
        let (hosts, port) = host_pattern::expand(definition)?;
        let vars = self.variables(&mut inventory.spellings, vars)?;
        for host in &hosts {
            inventory.add_host(group, host, port, &Fields::new(), place)?;
            inventory.count_variables(vars.len())?;
            vars.iter().for_each(|(name, value, place)| inventory.set(Owner::Host(host), name, value.clone(), place));
        }
        Ok(())
    }
}

pub(super) fn read(inventory: &mut Inventory, file: &str, text: &str) -> Result<()> {
    let document = Typed::parse(file, text)?;
    let root = &document.root;
    root.entries().ok_or_else(|| not_a_mapping(root, "an inventory"))?;
    if let Some(nodes) = rke::nodes(root) {
        return rke::read(inventory, root, nodes);
    }
    if let Some(plugin) = root.get("plugin").filter(|plugin| plugin.text().is_some() && !plugin.is_null()) {
        return Err(Fault::new("inventory plugins are not supported").hint(script::THROUGH_ANSIBLE).at(&plugin.place));
    }
    if root.get("_meta").is_some_and(|meta| meta.get("hostvars").is_some()) {
        return script::read(inventory, file, text);
    }
    named(root, "an inventory")?
        .into_iter()
        .try_for_each(|(name, (_, body))| document.read_group(inventory, name, body))
}

/// A mapping's entries by name. As in Ansible, the last of two equal keys wins, and plain text is one empty entry.
fn named<'a>(node: &'a Node, what: &str) -> Result<IndexMap<&'a str, (&'a Node, Option<&'a Node>)>> {
    match (node.entries(), node.text()) {
        (Some(entries), _) => {
            Ok(entries.into_iter().map(|(key, value)| (key.text().unwrap_or_default(), (key, Some(value)))).collect())
        }
        (None, Some(words)) => {
            if words.contains(char::is_whitespace) {
                tracing::warn!("{}: `{words}` is one name, as in Ansible; write `name:` on each line", node.place);
            }
            Ok([(words, (node, None))].into())
        }
        (None, None) => Err(not_a_mapping(node, what)),
    }
}

fn not_a_mapping(node: &Node, what: &str) -> Fault {
    Fault::new(format!("{what} must be a mapping"))
        .hint("write `name:` on each line, with no dash before it")
        .at(&node.place)
}
