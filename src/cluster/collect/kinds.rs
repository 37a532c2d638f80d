//! Reads which kinds of objects an API server stores, and lists them.

use futures::{StreamExt, stream};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroupList, APIResourceList};
use serde::de::DeserializeOwned;

use crate::cluster::api::each_item;
use crate::decide::objects::Object;
use crate::decide::objects::kind::{DEFINITIONS, Kind, Kinds};
use crate::model::Value;
use crate::model::fault::{Fault, Result};
use crate::transport::kube::ApiServer;

const PARALLEL_REQUESTS: usize = 4;
/// A definition or a Helm release can have a megabyte.
const PAGE_ITEMS: usize = 100;

pub async fn list<T: DeserializeOwned>(server: &ApiServer, path: &str) -> Result<Vec<T>> {
    list_as(server, path, std::convert::identity).await
}

/// A collection that the server does not have is an error, and never an empty list.
async fn list_as<T: DeserializeOwned, U>(server: &ApiServer, path: &str, convert: impl Fn(T) -> U) -> Result<Vec<U>> {
    let mut items = Vec::new();
    let found = each_item(path, PAGE_ITEMS, async |path| server.get(path).await, |item| items.push(convert(item)));
    found.await?.ok_or_else(|| Fault::new(format!("the API server does not serve {path}")))?;
    Ok(items)
}

pub async fn read(server: &ApiServer) -> Result<Kinds> {
    let definitions: Vec<Value> = list(server, DEFINITIONS).await?;
    let services: Vec<Value> = list(server, "/apis/apiregistration.k8s.io/v1/apiservices").await?;
    let mut kinds = Kinds::new(&definitions, &services);
    let groups = server.get("/apis").await?.object::<APIGroupList>()?.unwrap_or_default().groups;
    let mut versions = vec!["v1".to_owned()];
    for group in groups.into_iter().filter(|group| kinds.is_built_in_group(&group.name)) {
        versions.extend(group.preferred_version.into_iter().chain(group.versions).map(|it| it.group_version));
    }
    versions.dedup();
    for version in versions {
        let resources = server.get(&Kind::base_path(&version)).await?.object::<APIResourceList>()?;
        kinds.add_built_in(&version, resources.unwrap_or_default().resources);
    }
    Ok(kinds)
}

/// The list of each of these kinds, in one namespace or in all. Each item is converted as its page arrives.
pub async fn list_each<'a, T: DeserializeOwned, U>(
    server: &ApiServer,
    kinds: impl Iterator<Item = &'a Kind>,
    namespace: Option<&str>,
    convert: impl Fn(&Kind, T) -> U,
) -> Vec<(&'a Kind, Result<Vec<U>>)> {
    let of_kind =
        async |kind: &'a Kind| (kind, list_as(server, &kind.collection(namespace), |item| convert(kind, item)).await);
    stream::iter(kinds).map(of_kind).buffered(PARALLEL_REQUESTS).collect().await
}

pub async fn get(server: &ApiServer, kind: &Kind, namespace: &str, name: &str) -> Result<Option<Object>> {
    let found = server.get(&kind.path(namespace, name)).await?.object()?;
    Ok(found.map(|value| Object::new(kind, value)))
}
