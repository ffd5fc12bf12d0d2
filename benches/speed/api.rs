//! Requests over connections that stay open, where starting a program would be most of the time.

use reqwest::{Certificate, Client, ClientBuilder, Identity, Method, header::AUTHORIZATION};
use serde_json::Value;

use crate::support::{Site, block_on, kube::Cluster};

#[derive(Clone)]
pub struct Api {
    http: Client,
    base: String,
}

fn yaml(path: &std::path::Path) -> Value {
    serde_saphyr::from_str(&std::fs::read_to_string(path).unwrap()).unwrap()
}

fn trusting(ca: &[u8]) -> ClientBuilder {
    Client::builder().no_proxy().tls_certs_only(Certificate::from_pem_bundle(ca).unwrap())
}

impl Api {
    /// `identity` is a certificate and its key, in PEM.
    pub fn of_site(site: &Site, identity: Option<&str>) -> Self {
        let mut builder = trusting(yaml(&site.path("data/admin.yaml"))["ca"].as_str().unwrap().as_bytes());
        if let Some(pem) = identity {
            builder = builder.identity(Identity::from_pem(pem.as_bytes()).unwrap());
        }
        Self { http: block_on(async { builder.build().unwrap() }), base: format!("{}/api/v1/", site.url) }
    }

    pub fn admin(site: &Site) -> Self {
        let admin = yaml(&site.path("data/admin.yaml"));
        Self::of_site(site, Some(&["certificate", "key"].map(|part| admin[part].as_str().unwrap()).concat()))
    }

    pub fn of_cluster(cluster: &Cluster) -> Self {
        let config = yaml(&cluster.kubeconfig());
        let ca = std::fs::read(config["clusters"][0]["cluster"]["certificate-authority"].as_str().unwrap()).unwrap();
        let token = format!("Bearer {}", config["users"][0]["user"]["token"].as_str().unwrap());
        let builder = trusting(&ca).default_headers([(AUTHORIZATION, token.parse().unwrap())].into_iter().collect());
        Self { http: block_on(async { builder.build().unwrap() }), base: format!("https://{}/", cluster.address()) }
    }

    pub async fn send(&self, method: Method, path: &str, body: Option<&Value>) -> Result<Value, String> {
        let mut request = self.http.request(method.clone(), format!("{}{path}", self.base));
        if let Some(body) = body {
            let format = if method == Method::PATCH { "application/merge-patch+json" } else { "application/json" };
            request = request.header("content-type", format).body(body.to_string());
        }
        let response = request.send().await.map_err(|cause| cause.to_string())?;
        let (status, text) = (response.status(), response.text().await.map_err(|cause| cause.to_string())?);
        if status.is_success() { Ok(serde_json::from_str(&text).unwrap_or_default()) } else { Err(text) }
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        block_on(self.send(Method::GET, path, None)).unwrap()
    }

    #[track_caller]
    pub fn post(&self, path: &str, body: &Value) -> Value {
        block_on(self.send(Method::POST, path, Some(body))).unwrap()
    }

    #[track_caller]
    pub fn patch(&self, path: &str, body: &Value) -> Value {
        block_on(self.send(Method::PATCH, path, Some(body))).unwrap()
    }
}
