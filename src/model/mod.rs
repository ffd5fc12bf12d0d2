//! Documents, names, status and wire types. No I/O, and no knowledge of any other module.

pub mod access;
pub mod adoption;
pub mod alert;
pub mod api;
pub mod approval;
pub mod audit;
pub mod backup;
pub mod ca;
pub mod clock;
pub mod compatibility;
pub mod conditions;
pub mod debt;
pub mod decode;
pub mod decommission;
pub mod documents;
pub mod drift;
pub mod environment;
pub mod escrow;
pub mod feed;
pub mod finding;
pub mod fractal;
pub mod fractal_test;
pub mod group;
pub mod history;
pub mod intent;
pub mod keyword;
pub mod labels;
pub mod limits;
pub mod link;
pub mod maintenance;
pub mod names;
pub mod offer;
pub mod outline;
pub mod page;
mod parameter;
pub mod peer;
pub mod period;
pub mod policy;
pub mod problem;
pub mod protocol;
pub mod quantity;
pub mod report;
pub mod rollout;
#[cfg(test)]
pub mod sabotage;
pub mod secret;
pub mod selector;
pub mod signin;
pub mod source;
pub mod status;
pub mod strategy;
pub mod system;
pub mod tags;
pub mod template;
pub mod webhook;

/// A JSON object. Its keys are sorted, so whatever is shown, hashed or stored has one order.
pub type Object = serde_json::Map<String, serde_json::Value>;

/// The JSON form of one of our own types.
pub fn json(value: impl serde::Serialize) -> serde_json::Value {
    serde_json::to_value(value).expect("our types have string keys and infallible serializers")
}

/// SHA-256, in hexadecimal.
pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, bytes.as_ref()))
}

/// A list that grants everything when it is left out. An empty value could mean all or none, so it is refused.
fn grant<'de, D: serde::Deserializer<'de>, T: serde::Deserialize<'de>>(list: D) -> Result<Option<Vec<T>>, D::Error> {
    serde::Deserialize::deserialize(list).map(Some)
}

pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
