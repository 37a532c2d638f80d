//! A container as `docker inspect` tells it, and the request that makes its like from another image.

use serde::Deserialize;

use crate::model::{Fields, Value};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Container {
    pub id: String,
    /// The image's ID.
    pub image: String,
    pub state: State,
    /// Left untyped, so that settings which a later Docker brings are carried over too.
    config: Fields,
    host_config: Fields,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct State {
    pub status: String,
    pub running: bool,
}

impl Container {
    pub fn image_name(&self) -> &str {
        self.config.get("Image").and_then(Value::as_str).unwrap_or_default()
    }

    /// The addresses that it forwards to.
    pub fn control_planes(&self) -> Vec<&str> {
        let variables = self.config.get("Env").and_then(Value::as_array).into_iter().flatten();
        variables.filter_map(|it| it.as_str()?.strip_prefix("CP_HOSTS=")).flat_map(|list| list.split(',')).collect()
    }

    /// As `docker update --restart` takes it.
    pub fn restart_policy(&self) -> String {
        let policy = self.host_config.get("RestartPolicy").cloned().unwrap_or_default();
        match (policy["Name"].as_str().unwrap_or_default(), policy["MaximumRetryCount"].as_u64()) {
            ("", _) => "no".to_owned(),
            ("on-failure", Some(tries @ 1..)) => format!("on-failure:{tries}"),
            (name, _) => name.to_owned(),
        }
    }

    /// Leaves out what it only inherited from its image: RKE recreates a container whose variables are not the new
    /// image's.
    pub fn copy_with_image(&self, image: &str, inherited: &Value) -> Value {
        let mut config = self.config.clone();
        if let Some(variables) = config.get_mut("Env").and_then(Value::as_array_mut) {
            variables.retain(|variable| !inherited["Env"].as_array().is_some_and(|all| all.contains(variable)));
        }
        if let Some(labels) = config.get_mut("Labels").and_then(Value::as_object_mut) {
            labels.retain(|name, value| inherited["Labels"][name] != *value);
        }
        config.extend([("Image".to_owned(), image.into()), ("HostConfig".to_owned(), self.host_config.clone().into())]);
        config.into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn its_own_settings_are_kept_and_the_old_images_are_not() {
        let host_config = json!({"NetworkMode": "host", "Novel": 1, "RestartPolicy": {"Name": "always"}});
        let container: Container = serde_json::from_value(json!({
            "Id": "c", "Image": "i", "State": {"Status": "running", "Running": true}, "HostConfig": host_config,
            "Config": {"Image": "a:1", "Env": ["CP_HOSTS=x,y", "NGINX=1"], "Labels": {"own": "1", "vendor": "v"}},
        }))
        .unwrap();
        assert_eq!(
            container.copy_with_image("a:2", &json!({"Env": ["NGINX=1"], "Labels": {"vendor": "v"}})),
            json!({"Image": "a:2", "Env": ["CP_HOSTS=x,y"], "Labels": {"own": "1"}, "HostConfig": host_config})
        );
        assert_eq!((container.control_planes(), container.restart_policy().as_str()), (vec!["x", "y"], "always"));
    }
}
