//! Finds an object's path from its kind, as kubectl does.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroupList, APIResource, APIResourceList};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::cluster::Cluster;
use crate::formats::objects::escape;
use crate::model::Value;
use crate::model::fault::{Fault, Result};
use crate::model::secrets::kubernetes;

/// Names one object, or several.
#[derive(Deserialize, JsonSchema)]
pub struct Reference {
    /// A kind, or its plural or short name.
    pub kind: String,
    /// Needed only if several API groups have that kind.
    pub api_version: Option<String>,
    /// `default` unless given; a list then spans all namespaces.
    pub namespace: Option<String>,
    /// The object's name.
    pub name: Option<String>,
}

impl Reference {
    async fn collection(&self, cluster: &Cluster) -> Result<String> {
        let mut versions = vec![self.api_version.clone().unwrap_or("v1".to_owned())];
        if self.api_version.is_none() {
            let groups = cluster.get::<APIGroupList>("/apis").await?.into_iter().flat_map(|list| list.groups);
            versions.extend(groups.filter_map(|group| Some(group.preferred_version?.group_version)));
        }
        let wanted = self.kind.to_lowercase();
        let mut kinds = Vec::new();
        let is_meant = |resource: &&APIResource| {
            resource.kind.to_lowercase() == wanted
                || resource.name == wanted
                || resource.short_names.iter().flatten().any(|short| *short == wanted)
        };
        for version in versions {
            let base = if version.contains('/') { format!("/apis/{version}") } else { format!("/api/{version}") };
            // One broken aggregated API must not hide the others.
            let Ok(Some(list)) = cluster.get::<APIResourceList>(&base).await else { continue };
            if let Some(resource) = list.resources.iter().filter(|resource| !resource.name.contains('/')).find(is_meant)
            {
                let namespace = self
                    .namespace
                    .as_deref()
                    .or(self.name.as_ref().and(Some("default")))
                    .filter(|_| resource.namespaced);
                let scope = namespace.map(|namespace| format!("/namespaces/{}", escape(namespace))).unwrap_or_default();
                return Ok(format!("{base}{scope}/{}", resource.name));
            }
            kinds.extend(list.resources.into_iter().map(|resource| resource.kind));
        }
        Err(Fault::unknown("kind", &self.kind, kinds))
    }

    /// The path of the one object named. An empty name would address the whole collection.
    pub async fn path(&self, cluster: &Cluster) -> Result<String> {
        let name = self.name.as_deref().filter(|name| !matches!(*name, "" | "." | ".."));
        let name = name.ok_or_else(|| Fault::new(format!("the {} has no name", self.kind)).hint("give `name`"))?;
        Ok(format!("{}/{}", self.collection(cluster).await?, escape(name)))
    }

    /// The path that `fetch` reads: the object's, or a list's.
    pub async fn query(&self, cluster: &Cluster, selector: Option<&str>) -> Result<String> {
        match &self.name {
            Some(_) => self.path(cluster).await,
            None => Ok(format!(
                "{}?labelSelector={}",
                self.collection(cluster).await?,
                escape(selector.unwrap_or_default())
            )),
        }
    }
}

impl std::fmt::Display for Reference {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let place: Vec<&str> = self.namespace.iter().chain(&self.name).map(String::as_str).collect();
        f.write_str(format!("{} {}", self.kind, place.join("/")).trim_end())
    }
}

/// The objects at a path, without the bookkeeping that nobody reads.
pub async fn fetch(cluster: &Cluster, path: &str) -> Result<Vec<Value>> {
    let Some(mut found) = cluster.get::<Value>(path).await? else { return Ok(Vec::new()) };
    kubernetes::remember(&found);
    let is_list = path.contains('?');
    let mut objects = if is_list {
        found.get_mut("items").and_then(Value::as_array_mut).map(std::mem::take).unwrap_or_default()
    } else {
        vec![found]
    };
    for metadata in objects.iter_mut().filter_map(|object| object.get_mut("metadata")?.as_object_mut()) {
        metadata.shift_remove("managedFields");
    }
    Ok(objects)
}
