//! Typed parameters.

use indexmap::IndexSet;
use serde::Serialize;

use super::reader::Reader;
use crate::inventory::Inventory;
use crate::model::duration::HumanDuration;
use crate::model::fault::{Fault, Location, Result};
use crate::model::secrets::names;
use crate::model::yaml::Node;
use crate::model::{Value, shell, text};

/// Names that templates already have.
pub const BUILT_IN_NAMES: [&str; 6] = ["inventory_hostname", "hostvars", "groups", "cluster", "steps", "item"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    String,
    Int,
    Bool,
    Duration,
    Host,
    Hosts,
    Enum,
    Path,
    /// Any value, as it is. It lets one runbook hand a list or a step's result to another.
    Data,
}

const KINDS: [Kind; 9] =
    [Kind::String, Kind::Int, Kind::Bool, Kind::Duration, Kind::Host, Kind::Hosts, Kind::Enum, Kind::Path, Kind::Data];
pub(super) const KIND_NAMES: [&str; 9] = ["string", "int", "bool", "duration", "host", "hosts", "enum", "path", "data"];

impl Kind {
    pub fn name(self) -> &'static str {
        KIND_NAMES[self as usize]
    }
}

#[derive(Debug, Serialize)]
pub struct Param {
    #[serde(rename = "type")]
    pub kind: Kind,
    pub description: String,
    pub default: Option<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub values: Vec<String>,
    /// Comes only from `-e` or a prompt, never from the inventory.
    pub explicit: bool,
    pub secret: bool,
    /// For `hosts`: each must be named, so that a group or a pattern cannot widen a destructive choice.
    pub by_name: bool,
    /// With `by_name`: an etcd member's ID or address may stand in place of a name.
    pub allow_members: bool,
    #[serde(skip)]
    pub place: Location,
}

impl Param {
    pub(super) fn read(name: &str, place: &Location, body: &Node, faults: &mut Vec<Fault>) -> Option<Self> {
        let mut reader = Reader::new(body, "a parameter, as in `node: {type: host}`,", faults)?;
        if !shell::is_variable_name(name) || BUILT_IN_NAMES.contains(&name) {
            let hint = format!("use letters, digits and `_`, and none of: {}", BUILT_IN_NAMES.join(", "));
            reader.fault(place, format!("a parameter cannot be named `{name}`"), hint);
        }
        let kind = reader.scalar("type").map_or(Kind::String, |node| {
            let word = node.text().unwrap_or_default();
            KINDS.into_iter().find(|kind| kind.name() == word).unwrap_or_else(|| {
                reader.faults.push(Fault::unknown("type", word, KIND_NAMES).at(&node.place));
                Kind::String
            })
        });
        let values = reader.list("values").or_else(|| reader.list("choices")).unwrap_or_default();
        let default = reader.entry("default").map(|(_, node)| node);
        let usual_value = default.and_then(Node::text).unwrap_or_default().into();
        let param = Self {
            kind,
            description: reader.text("description").unwrap_or_default(),
            default: default.map(Node::value),
            values: values.iter().filter_map(Node::text).map(str::to_owned).collect(),
            explicit: reader.flag("explicit").unwrap_or(false),
            secret: reader
                .flag("secret")
                .unwrap_or(matches!(kind, Kind::String | Kind::Data) && names::is_secret(name, &usual_value)),
            by_name: reader.flag("by_name").unwrap_or(false),
            allow_members: reader.flag("allow_members").unwrap_or(false),
            place: place.clone(),
        };
        if (kind == Kind::Enum) == param.values.is_empty() {
            reader.fault(place, "`type: enum` and `values` go together", "write `{type: enum, values: [a, b]}`");
        }
        if let Some((node, Err(fault))) =
            default.filter(|node| !node.is_null()).map(|node| (node, param.convert(&node.value(), None)))
        {
            reader.faults.push(fault.within(format!("the default of `{name}`")).at(&node.place));
        }
        reader.reject_other_keys("key");
        Some(param)
    }

    /// The default, typed. `default: null` makes a parameter optional.
    pub fn fallback(&self, inventory: Option<&Inventory>) -> Option<Result<Value>> {
        self.default
            .as_ref()
            .map(|value| if value.is_null() { Ok(Value::Null) } else { self.convert(value, inventory) })
    }

    /// Gives a value this parameter's type. Hosts are checked if there is an inventory.
    pub fn convert(&self, value: &Value, inventory: Option<&Inventory>) -> Result<Value> {
        let word = match value {
            _ if self.kind == Kind::Data => return Ok(value.clone()),
            Value::Null if self.default == Some(Value::Null) => return Ok(Value::Null),
            Value::String(word) => word.clone(),
            Value::Bool(_) | Value::Number(_) => value.to_string(),
            Value::Array(items) if self.kind == Kind::Hosts && items.iter().all(Value::is_string) => {
                items.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(",")
            }
            _ => {
                return Err(
                    Fault::new(format!("expected a value of type {}", self.kind.name())).hint("give a single value")
                );
            }
        };
        if word.trim().is_empty() && (self.default.is_none() || self.kind == Kind::Host) {
            return Err(Fault::new("it is empty")
                .hint("give it a value; if that came from a shell variable, check that it is set"));
        }
        let wrong = |wanted: &str| Fault::new(format!("`{word}` is not {wanted}")).hint(format!("give {wanted}"));
        Ok(match self.kind {
            Kind::String | Kind::Data => word.into(),
            Kind::Path => text::expand_home(&word).to_string_lossy().into(),
            Kind::Int => word.trim().parse::<i64>().map_err(|_| wrong("a whole number"))?.into(),
            Kind::Bool => text::boolean(&word).ok_or_else(|| wrong("true or false"))?.into(),
            Kind::Duration => word.parse::<HumanDuration>()?.to_string().into(),
            Kind::Enum if self.values.contains(&word) => word.into(),
            Kind::Enum => return Err(Fault::unknown("choice", &word, &self.values)),
            Kind::Host => inventory
                .map_or(Ok(()), |inventory| inventory.vars(word.trim()).map(drop))
                .map(|()| word.trim())?
                .into(),
            Kind::Hosts => match inventory {
                Some(inventory) if !self.by_name => {
                    Fault::all(inventory.unknown_names(&word)).and_then(|()| inventory.select(&word))?.into()
                }
                _ => {
                    let names: IndexSet<&str> =
                        word.split(',').map(str::trim).filter(|name| !name.is_empty()).collect();
                    let hosts = names.iter().filter(|name| !self.allow_members || !may_name_a_member(name));
                    Fault::all(hosts.filter_map(|name| inventory?.vars(name).err()))?;
                    if names.is_empty() && self.default.is_none() {
                        return Err(wrong("a host"));
                    }
                    names.into_iter().collect()
                }
            },
        })
    }
}

/// Only the live cluster knows whether it does. A short or plain word is more likely a slip for a host's name.
fn may_name_a_member(word: &str) -> bool {
    let is_id = word.len() >= 12 && word.chars().all(|digit| digit.is_ascii_hexdigit());
    is_id || word.contains(['.', ':'])
}
