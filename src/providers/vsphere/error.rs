//! What can go wrong with a call, and how it is put to people. Pure.

use super::xml::{Element, MoRef};
use crate::{agent::provider::Fault, model::problem::printable};

pub type Result<T, E = Error> = std::result::Result<T, E>;

pub const STOP_BY_HAND: &str = "the agent never cuts a VM's power, so stop it by hand, and the agent will do the rest";

#[derive(Clone, Debug, PartialEq)]
pub enum Error {
    /// The request may have arrived and taken effect, but no usable answer came back.
    Unanswered(String),
    /// vCenter's own answer.
    Method(MethodFault),
    /// Already in words. No request took effect.
    Plain(Fault),
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        Self::Plain(fault)
    }
}

impl Error {
    pub fn refused(message: String) -> Self {
        Fault::Refused(message).into()
    }

    pub fn is(&self, kind: &str) -> bool {
        matches!(self, Self::Method(fault) if fault.kind == kind)
    }

    /// An answer without something that the API promises.
    pub fn lacking(what: &str) -> Self {
        Self::Unanswered(format!("vCenter's answer lacks {what}"))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct MethodFault {
    /// Its vim25 type, such as `InvalidLogin`.
    pub kind: String,
    pub message: String,
    /// For `NoPermission`: each missing privilege, and where it is missing.
    pub privileges: Vec<(String, Option<MoRef>)>,
}

impl MethodFault {
    /// From a SOAP `Fault`.
    pub fn of_call(fault: &Element) -> Self {
        Self::new(fault.items_at("detail").first(), fault.text_at("faultstring"))
    }

    /// From a `LocalizedMethodFault`, as in a task or a `missingSet`.
    pub fn localized(fault: &Element) -> Self {
        Self::new(fault.at("fault"), fault.text_at("localizedMessage"))
    }

    fn new(detail: Option<&Element>, summary: &str) -> Self {
        const LONGEST: usize = 600;
        let nothing = Element::new("UnknownFault");
        let detail = detail.unwrap_or(&nothing);
        let kind = if detail.subtype.is_empty() { detail.name.trim_end_matches("Fault") } else { &detail.subtype };

        // The summary is often generic, with the real cause among the further messages.
        let mut sentences = vec![summary];
        sentences.extend(detail.all("faultMessage").map(|more| more.text_at("message")));
        sentences.iter_mut().for_each(|sentence| *sentence = sentence.trim().trim_end_matches('.'));
        sentences.retain(|sentence| !sentence.is_empty());
        sentences.dedup();

        // vCenter 7.0 U3 and later list everything that is missing; earlier ones name the first.
        let mut privileges = Vec::new();
        for missing in detail.all("missingPrivileges") {
            privileges.extend(missing.all("privilegeIds").map(|id| (id.text.clone(), missing.reference_at("entity"))));
        }
        if privileges.is_empty() {
            privileges.extend(detail.all("privilegeId").map(|id| (id.text.clone(), detail.reference_at("object"))));
        }
        Self { kind: kind.to_owned(), message: sentences.join(". ").chars().take(LONGEST).collect(), privileges }
    }

    /// Someone else acted between our look and our call, so another look may be all that is needed.
    pub fn is_race(&self) -> bool {
        matches!(
            self.kind.as_str(),
            "ConcurrentAccess" | "DuplicateName" | "InvalidPowerState" | "ManagedObjectNotFound" | "TaskInProgress"
        )
    }

    /// The cause, and the fix where we know one. `name` says what people call an object.
    pub fn explain(&self, user: &str, name: impl Fn(&MoRef) -> String) -> String {
        let Self { kind, message, privileges } = self;
        let missing = |(privilege, object): &(String, Option<MoRef>)| match object {
            Some(object) => format!("{privilege} on {}", name(object)),
            None => privilege.clone(),
        };
        printable(&if kind == "NoPermission" && !privileges.is_empty() {
            let missing: Vec<_> = privileges.iter().map(missing).collect();
            format!("vCenter user {user} lacks the privilege {}; grant it in vCenter", missing.join(", and "))
        } else if kind == "ToolsUnavailable" {
            format!("VMware Tools is not running in it; {STOP_BY_HAND}")
        } else if message.is_empty() {
            format!("vCenter answered {kind}")
        } else {
            format!("{message} ({kind})")
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn explained(xml: &str) -> String {
        MethodFault::of_call(&Element::parse(xml).unwrap()).explain("svc", |object| format!("[{}]", object.id))
    }

    #[test]
    fn every_missing_privilege_is_named_with_its_object() {
        let fault = r#"<Fault><faultstring>Denied.</faultstring><detail><NoPermissionFault>
            <object type="Folder">f</object><privilegeId>A</privilegeId>
            <missingPrivileges><entity type="Folder">f</entity><privilegeIds>A</privilegeIds></missingPrivileges>
            <missingPrivileges><entity type="Datastore">d</entity><privilegeIds>B</privilegeIds></missingPrivileges>
            </NoPermissionFault></detail></Fault>"#;
        assert_eq!(
            explained(fault),
            "vCenter user svc lacks the privilege A on [f], and B on [d]; grant it in vCenter"
        );
    }

    #[test]
    fn the_detailed_cause_is_kept_and_made_printable() {
        let fault = r#"<Fault><faultstring>Cannot start.</faultstring><detail><F xsi:type="GenericVmConfigFault">
            <faultMessage><message>No swap&#10;space.</message></faultMessage></F></detail></Fault>"#;
        assert_eq!(explained(fault), r"Cannot start. No swap\nspace (GenericVmConfigFault)");
    }
}
