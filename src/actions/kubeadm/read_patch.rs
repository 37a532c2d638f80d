//! `kubeadm.read_patch`

use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::actions::{Query, Scope};
use crate::decide::reconfigure::patch::{Patch, certificate_name};
use crate::local::file::read_text;
use crate::model::fault::{Fault, Result};
use crate::model::{Value, yaml};
use crate::operations::context::Reader;
use crate::operations::output::Output;

/// Reads and checks a patch for `kubeadm.reconfigure` and `kubeadm.update_config`.
#[derive(Deserialize, JsonSchema)]
pub struct ReadPatch {
    /// A file on this machine, with part of a ClusterConfiguration.
    file: Option<String>,
    /// More names for the API servers' certificates, separated by commas.
    add_san: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Outputs {
    /// The file's content, with the names added.
    patch: Value,
}

fn read_file(path: &str) -> Result<Value> {
    let document = yaml::parse(path, &read_text(Path::new(path))?)?.value();
    let patch = Patch::parse(&document).and_then(|patch| patch.require_shared());
    patch.map(|()| document).map_err(|fault| fault.within(path))
}

impl Query for ReadPatch {
    const NAME: &str = "kubeadm.read_patch";
    const SCOPE: Scope = Scope::Local;
    type Outputs = Outputs;

    async fn read(&self, _: &Reader<'_>) -> Result<Output<Outputs>> {
        let mut patch = self.file.as_deref().map_or(Ok(json!({})), read_file)?;
        for name in self.add_san.iter().flat_map(|names| names.split(',')).filter(|name| !name.trim().is_empty()) {
            let name = certificate_name(name).map_err(|fault| fault.within("add_san"))?;
            let list = &mut patch["apiServer"]["certSANs"];
            *list = list.as_array().into_iter().flatten().cloned().chain([name.into()]).collect();
        }
        if Patch::parse(&patch)?.is_empty() {
            return Err(Fault::new("no change is given").hint("add -e patch=FILE or -e add_san=NAME"));
        }
        Ok(Output::new("the patch is valid").with(Outputs { patch }))
    }
}
