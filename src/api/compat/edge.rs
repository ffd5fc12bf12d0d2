//! What the gate needs to know of these clients: their credential, what their paths name, and their errors.

use std::sync::Arc;

use axum::{
    Extension, Json,
    body::to_bytes,
    extract::Request,
    http::{
        HeaderMap, StatusCode,
        header::{CONTENT_LENGTH, CONTENT_TYPE},
    },
    middleware::Next,
    response::{IntoResponse, Response},
};
use serde_json::{Value, json};

use super::wire::SystemId;
use crate::{
    control::Proof,
    model::api::{Kind, Reason, Refusal},
};

const ROOTS: [&str; 5] = ["blueprints", "livesystems", "environments", "accounts", "organizations"];
const NOT_SUPPORTED: &str = "NotSupported";
/// The most that is read of an error that is no [`Refusal`].
const REJECTION_BYTES: usize = 32 << 10;

/// A refusal, with the `reasonCode` that clients know it by if that is not its reason.
pub struct Failure {
    pub refusal: Refusal,
    code: Option<Code>,
}

#[derive(Clone)]
struct Code(String);

impl Failure {
    pub fn unsupported(message: impl Into<String>) -> Self {
        Self { refusal: Reason::Invalid.because(message), code: Some(Code(NOT_SUPPORTED.to_owned())) }
    }

    /// Of a request whose path names a document of this kind.
    pub fn about(kind: Kind, refusal: Refusal) -> Self {
        Self { code: (refusal.reason == Reason::NotFound).then(|| Code::absent(kind)), refusal }
    }

    /// The body refers to what does not exist. A 404 would be taken to be about the path.
    pub fn dangling(kind: Kind, message: String) -> Self {
        Self { refusal: Reason::Invalid.because(message), code: Some(Code::absent(kind)) }
    }

    pub fn code(&self) -> &str {
        self.code.as_ref().map_or(self.refusal.reason.as_str(), |code| &code.0)
    }
}

impl Code {
    fn absent(kind: Kind) -> Self {
        Self(format!("{}DoesNotExist", if kind == Kind::Fractal { "Blueprint" } else { kind.as_str() }))
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        Self { refusal, code: None }
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (self.code.map(Extension), self.refusal).into_response()
    }
}

/// `None` if the request has neither header. No error repeats one, since the two may have been swapped.
pub fn proof(headers: &HeaderMap) -> Option<Result<Proof, Refusal>> {
    let [id, secret] = ["x-clientid", "x-clientsecret"].map(|name| headers.get(name));
    id.or(secret)?;
    let [id, secret] = [id, secret].map(|value| Some(value?.to_str().ok()?.trim().to_owned()));
    let claim = id.and_then(|id| id.try_into().ok()).zip(secret);
    Some(claim.map(|(account, secret)| Proof::Client(account, secret.into())).ok_or_else(|| {
        Reason::Unauthenticated
            .because("send a service account's `GROUP/NAME` as `X-ClientID`, and its secret as `X-ClientSecret`")
    }))
}

/// What a request is about, for the record of its refusal.
pub fn subject(path: &str, body: &Value) -> Option<(Kind, String)> {
    match Vec::from_iter(path.split('/').skip(1))[..] {
        ["blueprints", _, _, group, name, version] => Some((Kind::Fractal, format!("{group}/{name}@{version}"))),
        ["livesystems", _, _, group, name, ..] => Some((Kind::LiveSystem, format!("{group}/{name}"))),
        ["livesystems", ..] => {
            let id = SystemId::parse(body["liveSystemId"].as_str()?).ok()?;
            Some((Kind::LiveSystem, id.full_name()))
        }
        ["environments", _, _, name, ..] => Some((Kind::Environment, name.to_owned())),
        ["accounts" | "organizations", _, "resourcegroups", name] => Some((Kind::ResourceGroup, name.to_owned())),
        _ => None,
    }
}

/// Makes every error under their paths `{reasonCode, message}`, whichever layer it comes from.
pub async fn in_their_shape(request: Request, next: Next) -> Response {
    let is_theirs = request.uri().path().split('/').nth(1).is_some_and(|root| ROOTS.contains(&root));
    let response = next.run(request).await;
    if !is_theirs || response.status().is_success() {
        return response;
    }
    let (mut parts, body) = response.into_parts();
    let (code, message) = match (parts.extensions.get::<Code>(), parts.extensions.get::<Arc<Refusal>>()) {
        (Some(Code(code)), Some(refusal)) => (code.clone(), in_one_text(refusal)),
        // They take a 404 for "there is none", or even for success.
        _ if parts.status == StatusCode::NOT_FOUND => {
            parts.status = StatusCode::UNPROCESSABLE_ENTITY;
            (NOT_SUPPORTED.to_owned(), "fractald does not serve this route of Fractal Cloud's".to_owned())
        }
        (_, Some(refusal)) => (refusal.reason.to_string(), in_one_text(refusal)),
        (_, None) => {
            let body = to_bytes(body, REJECTION_BYTES).await.unwrap_or_default();
            let error: Value = serde_json::from_slice(&body).unwrap_or_default();
            let message = error["detail"].as_str().unwrap_or(parts.status.as_str());
            (error["reason"].as_str().unwrap_or(Reason::Invalid.as_str()).to_owned(), message.to_owned())
        }
    };
    parts.headers.remove(CONTENT_TYPE);
    parts.headers.remove(CONTENT_LENGTH);
    (parts, Json(json!({"reasonCode": code, "message": message}))).into_response()
}

fn in_one_text(refusal: &Refusal) -> String {
    refusal.causes().join("\n")
}
