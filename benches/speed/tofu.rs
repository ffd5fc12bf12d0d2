//! OpenTofu with its Kubernetes provider, and objects as that provider's typed resources.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Value, json};

use crate::{
    peers::Objects,
    support::{lab::tools, site::run},
};

const PROVIDER: &str = "registry.terraform.io/hashicorp/kubernetes";

pub struct Tofu {
    directory: tempfile::TempDir,
    kubeconfig: PathBuf,
    parallelism: usize,
    schemas: Value,
}

fn snake(name: &str) -> String {
    regex::Regex::new("([a-z])([A-Z])").unwrap().replace_all(name, "${1}_$2").to_lowercase()
}

/// Text stays text.
fn literal(value: &Value) -> Value {
    serde_json::from_str(&value.to_string().replace("${", "$${").replace("%{", "%%{")).unwrap()
}

/// The provider writes a field in snake case, and a list of blocks in the singular.
fn block(object: &Value, schema: &Value) -> Value {
    let field = |(name, value): (&String, &Value)| {
        let name = snake(name);
        let names = [Some(name.as_str()), name.strip_suffix('s')];
        let known = names.into_iter().flatten().find_map(|name| {
            let inner = &schema["block_types"][name]["block"];
            let written = match value {
                _ if schema["attributes"][name].is_object() => literal(value),
                _ if inner.is_null() => return None,
                Value::Array(items) => items.iter().map(|item| block(item, inner)).collect(),
                _ => block(value, inner),
            };
            Some((name.to_owned(), written))
        });
        known.unwrap_or_else(|| panic!("the provider has no `{name}`"))
    };
    object.as_object().unwrap().iter().map(field).collect()
}

impl Tofu {
    pub fn new(kubeconfig: &Path, parallelism: usize) -> Self {
        let (directory, kubeconfig) = (tempfile::tempdir().unwrap(), kubeconfig.to_owned());
        let mut tofu = Self { directory, kubeconfig, parallelism, schemas: Value::Null };
        tofu.write(&[]);
        tofu.run(&["init", &format!("-plugin-dir={}", tools().join("tofu/plugins").display())]);
        let mut all: Value = serde_json::from_str(&tofu.run(&["providers", "schema", "-json"])).unwrap();
        tofu.schemas = all["provider_schemas"][PROVIDER]["resource_schemas"].take();
        tofu
    }

    fn run(&self, arguments: &[&str]) -> String {
        let mut command = Command::new(tools().join("tofu/bin/tofu"));
        command.current_dir(&self.directory).env_clear().env("HOME", self.directory.path());
        run(command.args(arguments), b"").ok()
    }

    pub fn write(&self, systems: &[Objects]) {
        let mut config = json!({
            "terraform": {"required_providers": {"kubernetes": {"source": PROVIDER}}},
            "provider": {"kubernetes": {"config_path": self.kubeconfig}},
        });
        for (number, objects) in systems.iter().enumerate() {
            for (index, object) in objects.iter().enumerate() {
                let (kind, mut resource) = self.resource(object.clone());
                if index > 0 {
                    resource["depends_on"] = json!([format!("kubernetes_namespace_v1.o{number}_0")]);
                }
                config["resource"][kind][format!("o{number}_{index}")] = resource;
            }
        }
        std::fs::write(self.directory.path().join("main.tf.json"), config.to_string()).unwrap();
    }

    fn resource(&self, mut object: Value) -> (String, Value) {
        let fields = object.as_object_mut().unwrap();
        fields.remove("apiVersion");
        let kind = format!("kubernetes_{}_v1", snake(fields.remove("kind").unwrap().as_str().unwrap()));
        for value in fields.get_mut("data").into_iter().flat_map(|data| data.as_object_mut().unwrap().values_mut()) {
            *value = String::from_utf8(STANDARD.decode(value.as_str().unwrap()).unwrap()).unwrap().into();
        }
        // The provider would write `false` where a container leaves this to its pod, which pod security refuses.
        let containers = object.pointer_mut("/spec/template/spec/containers").and_then(Value::as_array_mut);
        containers.into_iter().flatten().for_each(|it| it["securityContext"]["runAsNonRoot"] = true.into());
        let schema = &self.schemas[&kind]["block"];
        let mut resource = block(&object, schema);
        // It is timed until its last write, so it need not wait for pods or volumes.
        for wait in
            ["wait_for_rollout", "wait_until_bound"].into_iter().filter(|it| schema["attributes"][it].is_object())
        {
            resource[wait] = false.into();
        }
        (kind, resource)
    }

    pub fn apply(&self) {
        self.run(&["apply", "-auto-approve", "-no-color", &format!("-parallelism={}", self.parallelism)]);
    }
}
