//! The kinds of objects that an API server stores.

use std::collections::BTreeSet;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIResource;

use crate::formats::objects::escape;
use crate::model::Value;
use crate::model::fault::{Fault, Result};
use crate::model::text;

pub const DEFINITIONS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
/// These only show other groups' objects once more.
const DUPLICATE_GROUPS: [&str; 2] = ["events.k8s.io", "extensions"];

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Kind {
    /// Empty for the core group.
    pub group: String,
    pub version: String,
    /// As in an object's `kind`.
    pub name: String,
    pub plural: String,
    pub short_names: Vec<String>,
    pub is_namespaced: bool,
    pub is_custom: bool,
    /// Whether objects stored in an older version can be read only through a webhook.
    pub has_conversion_webhook: bool,
}

fn string(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

impl Kind {
    /// In the version in which it is stored, which needs no conversion.
    fn of_definition(definition: &Value) -> Option<Self> {
        let spec = &definition["spec"];
        let served = spec["versions"].as_array()?.iter().filter(|version| version["served"] == true);
        Some(Self {
            group: string(&spec["group"]),
            version: string(&served.max_by_key(|version| version["storage"] == true)?["name"]),
            name: string(&spec["names"]["kind"]),
            plural: string(&spec["names"]["plural"]),
            short_names: spec["names"]["shortNames"].as_array().into_iter().flatten().map(string).collect(),
            is_namespaced: spec["scope"] == "Namespaced",
            is_custom: true,
            has_conversion_webhook: spec["conversion"]["strategy"] == "Webhook",
        })
    }

    pub fn api_version(&self) -> String {
        if self.group.is_empty() { self.version.clone() } else { format!("{}/{}", self.group, self.version) }
    }

    /// As kubectl takes it, and as its CustomResourceDefinition is named.
    pub fn full_name(&self) -> String {
        if self.group.is_empty() { self.plural.clone() } else { format!("{}.{}", self.plural, self.group) }
    }

    /// The same, but short for a built-in kind.
    pub fn label(&self) -> String {
        if self.is_custom { self.full_name() } else { self.plural.clone() }
    }

    /// The name of a built-in kind. It is empty for a custom one, which may have the same.
    pub fn built_in(&self) -> &str {
        if self.is_custom { "" } else { &self.name }
    }

    pub fn base_path(api_version: &str) -> String {
        format!("/{}/{api_version}", if api_version.contains('/') { "apis" } else { "api" })
    }

    pub fn collection(&self, namespace: Option<&str>) -> String {
        let scope =
            namespace.filter(|_| self.is_namespaced).map(|namespace| format!("/namespaces/{}", escape(namespace)));
        format!("{}{}/{}", Self::base_path(&self.api_version()), scope.unwrap_or_default(), self.plural)
    }

    pub fn path(&self, namespace: &str, name: &str) -> String {
        format!("{}/{}", self.collection(Some(namespace)), escape(name))
    }

    fn is_called(&self, word: &str) -> bool {
        let (name, group) = word.split_once('.').map_or((word, None), |(name, group)| (name, Some(group)));
        let is_name =
            self.name.eq_ignore_ascii_case(name) || self.plural == name || self.short_names.iter().any(|it| it == name);
        is_name && group.is_none_or(|group| group == self.group)
    }
}

#[derive(Default)]
pub struct Kinds {
    pub stored: Vec<Kind>,
    /// The groups that other servers provide, and that are not in this etcd.
    pub aggregated: BTreeSet<String>,
}

impl Kinds {
    pub fn new(definitions: &[Value], api_services: &[Value]) -> Self {
        let remote = api_services.iter().filter(|service| service["spec"]["service"].is_object());
        Self {
            stored: definitions.iter().filter_map(Kind::of_definition).collect(),
            aggregated: remote.map(|service| string(&service["spec"]["group"])).collect(),
        }
    }

    pub fn is_built_in_group(&self, group: &str) -> bool {
        let is_custom = self.stored.iter().any(|kind| kind.is_custom && kind.group == group);
        !is_custom && !self.aggregated.contains(group) && !DUPLICATE_GROUPS.contains(&group)
    }

    /// The first version of a kind counts, so the preferred one must come first.
    pub fn add_built_in(&mut self, api_version: &str, resources: Vec<APIResource>) {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        for resource in resources {
            let is_stored = ["create", "list"].iter().all(|verb| resource.verbs.iter().any(|own| own == verb));
            if is_stored && !self.stored.iter().any(|kind| kind.group == group && kind.plural == resource.name) {
                self.stored.push(Kind {
                    group: group.to_owned(),
                    version: version.to_owned(),
                    name: resource.kind,
                    plural: resource.name,
                    short_names: resource.short_names.unwrap_or_default(),
                    is_namespaced: resource.namespaced,
                    ..Kind::default()
                });
            }
        }
    }

    pub fn namespaced(&self) -> impl Iterator<Item = &Kind> {
        self.stored.iter().filter(|kind| kind.is_namespaced && kind.built_in() != "Event")
    }

    /// By a name that kubectl takes. A built-in kind wins over custom ones of the same name.
    pub fn find(&self, word: &str) -> Result<&Kind> {
        let word = word.to_lowercase();
        let matching: Vec<&Kind> = self.stored.iter().filter(|kind| kind.is_called(&word)).collect();
        match (matching.iter().find(|kind| !kind.is_custom), &matching[..]) {
            (Some(kind), _) | (None, [kind]) => Ok(kind),
            (None, []) => Err(Fault::unknown("kind", &word, self.stored.iter().map(|kind| kind.name.to_lowercase()))),
            (None, _) => {
                let names: Vec<String> = matching.iter().map(|kind| kind.full_name()).collect();
                Err(Fault::new(format!("several kinds are called `{word}`"))
                    .hint(format!("use one of: {}", text::list(&names))))
            }
        }
    }
}
