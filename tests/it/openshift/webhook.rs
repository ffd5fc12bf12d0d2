//! An admission webhook on loopback, for one system's objects. It can change a write, or hold it.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpListener,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
        mpsc,
    },
    thread,
};

use k8s_openapi::ByteString;
use rustls::{ServerConfig, ServerConnection, StreamOwned, crypto::aws_lc_rs, pki_types::PrivateKeyDer};
use serde_json::{Value, json};

use super::Shop;
use crate::support::{DEADLINE, eventually};

/// `mutate` gets each `resource` that is written, and returns a JSON patch.
pub fn install(shop: &Shop, resource: &str, mutate: impl Fn(&Value) -> Vec<Value> + Send + Sync + 'static) {
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let key = PrivateKeyDer::Pkcs8(identity.signing_key.serialize_der().into());
    let tls = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into());
    let tls = tls.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let tls = Arc::new(tls.with_single_cert(vec![identity.cert.der().clone()], key).unwrap());
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://{}/", listener.local_addr().unwrap());

    let probed = Arc::new(AtomicBool::new(false));
    let answer = Arc::new({
        let probed = probed.clone();
        move |object: &Value| {
            probed.store(true, Ordering::SeqCst);
            if object["kind"] == "ConfigMap" { Vec::new() } else { mutate(object) }
        }
    });
    thread::spawn(move || {
        for socket in listener.incoming() {
            let stream = StreamOwned::new(ServerConnection::new(tls.clone()).unwrap(), socket.unwrap());
            let answer = answer.clone();
            thread::spawn(move || serve(stream, &*answer));
        }
    });

    let labels = json!({"fractald/system": shop.system});
    shop.cluster.create(&json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "MutatingWebhookConfiguration",
        "metadata": {"name": shop.system},
        "webhooks": [{
            "name": "test.example.com",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "timeoutSeconds": 30,
            "clientConfig": {"url": url, "caBundle": ByteString(identity.cert.pem().into())},
            "objectSelector": {"matchLabels": labels},
            "rules": [{
                "apiGroups": ["*"],
                "apiVersions": ["v1"],
                "operations": ["CREATE", "UPDATE"],
                "resources": [resource, "configmaps"],
            }],
        }],
    }));
    let probe = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "probe", "labels": labels}});
    let try_it = || shop.cluster.try_kubectl(&["create", "--dry-run=server", "-f", "-"], &probe.to_string());
    eventually("the webhook called", try_it, |_| probed.load(Ordering::SeqCst));
}

fn serve(stream: impl Read + Write, answer: &dyn Fn(&Value) -> Vec<Value>) -> Option<()> {
    let mut stream = BufReader::new(stream);
    let head: Vec<String> = stream.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.strip_prefix("Content-Length: "))?.parse().ok()?;
    let mut body = vec![0; length];
    stream.read_exact(&mut body).ok()?;
    let mut review: Value = serde_json::from_slice(&body).ok()?;
    let request = review["request"].take();
    let patch = ByteString(json!(answer(&request["object"])).to_string().into());
    review["response"] = json!({"uid": request["uid"], "allowed": true, "patchType": "JSONPatch", "patch": patch});
    let body = review.to_string();
    let head = format!("Content-Type: application/json\r\nContent-Length: {}\r\nConnection: close", body.len());
    write!(stream.get_mut(), "HTTP/1.1 200 OK\r\n{head}\r\n\r\n{body}").and_then(|()| stream.get_mut().flush()).ok()
}

/// Holds the first write of a resource inside the API server, until it is dropped.
pub struct Gate {
    arrived: mpsc::Receiver<Value>,
    _open: mpsc::Sender<()>,
}

impl Gate {
    pub fn before(shop: &Shop, resource: &str) -> Self {
        let ((arrive, arrived), (open, opened)) = (mpsc::channel(), mpsc::channel::<()>());
        let opened = Mutex::new(opened);
        install(shop, resource, move |object| {
            let _ = arrive.send(object.clone());
            let _ = opened.lock().unwrap().recv();
            Vec::new()
        });
        Self { arrived, _open: open }
    }

    /// The object that is being held.
    pub fn wait(&self) -> Value {
        self.arrived.recv_timeout(DEADLINE).expect("no write reached the gate")
    }
}
