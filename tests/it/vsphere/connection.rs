//! Sessions, the password, certificates and paging.

use rustls::pki_types::{CertificateDer, pem::PemObject};
use serde_json::json;

use super::*;

#[test]
fn one_session_is_renewed_on_expiry_and_closed_on_exit() {
    let (mut dc, vm) = Datacenter::with_billing(NO_CYCLES);
    assert_eq!((dc.vcenter.calls("Login"), dc.vcenter.sessions()), (1, 1));

    dc.vcenter.order("expire-sessions");
    dc.vcenter.by_hand(&vm, "poweroff");
    dc.vcenter.wait_for_vm(&vm, AS_DECLARED);
    assert_eq!((dc.vcenter.calls("Login"), dc.vcenter.sessions()), (2, 1));

    assert!(dc.agent.stop().success());
    dc.vcenter.wait_for_sessions(0);
    // `SessionIsActive` and `TerminateSession` would need the Sessions privileges.
    let calls = dc.vcenter.all_calls();
    assert!(!calls.keys().any(|method| method.contains("Session")), "{calls:?}");
}

#[test]
fn tags_take_one_rest_session_which_shares_the_care_for_the_password() {
    let mut dc = Datacenter::start(QUICK_CYCLES);
    let tagged = |name| system(name, "vm: {type: NetworkAndCompute.VirtualMachine, tags: {team: shop}}");
    dc.site
        .apply_until_ready(&[tagged("billing"), tagged("ledger").split("---\n").last().unwrap().into()].join("---\n"));
    dc.agent.wait_for_cycles(3);
    assert_eq!((dc.vcenter.calls("RestLogin"), dc.vcenter.sessions()), (1, 2));

    dc.vcenter.order("expire-sessions");
    dc.vcenter.wait_for_sessions(2);
    dc.agent.wait_for_cycles(3);
    assert_eq!((dc.vcenter.calls("Login"), dc.vcenter.calls("RestLogin")), (2, 2));

    dc.vcenter.set_password("another");
    dc.vcenter.order("expire-sessions?rest");
    dc.wait_for("vm", "Failed", "refused the login of user");
    dc.agent.wait_for_cycles(5);
    assert_eq!(dc.vcenter.calls("RestLogin"), 3);

    std::fs::write(dc.vcenter.lab.path("next"), "another").unwrap();
    std::fs::rename(dc.vcenter.lab.path("next"), dc.vcenter.lab.path("vcenter-password")).unwrap();
    dc.site.wait_for_phase("billing", "Ready");
    assert!(dc.agent.stop().success());
    dc.vcenter.wait_for_sessions(0);
    assert_eq!(dc.vcenter.calls("RestLogin"), 4);
}

#[test]
fn a_wrong_password_is_tried_once_and_a_corrected_one_at_once() {
    const NEW: &str = "rotated <&\"> in vCenter";
    let (dc, _) = Datacenter::with_billing(QUICK_CYCLES);
    let old = dc.vcenter.lab.read("vcenter-password");
    dc.vcenter.set_password(NEW);
    dc.vcenter.order("expire-sessions");
    dc.site.wait_for_description("billing", "refused the login of user; correct the password in");
    dc.site.apply(&lone_vm("ledger", ""));
    dc.site.wait_for_description("ledger", "refused the login of user");
    assert_eq!(dc.vcenter.calls("Login"), 2);
    dc.site.assert_nowhere(&old);

    // Renamed into place, so that the agent cannot read half of it.
    std::fs::write(dc.vcenter.lab.path("next"), format!("\u{feff}{NEW}\r\n")).unwrap();
    std::fs::rename(dc.vcenter.lab.path("next"), dc.vcenter.lab.path("vcenter-password")).unwrap();
    dc.site.wait_for_phase("billing", "Ready");
    dc.site.wait_for_phase("ledger", "Ready");
    assert_eq!(dc.vcenter.calls("Login"), 3);
    for secret in [&old, NEW, &NEW[NEW.len() - 12..]] {
        dc.site.assert_nowhere(secret);
    }
}

/// As `openssl x509 -fingerprint -sha256` prints it.
fn thumbprint(vcenter: &Vcenter, file: &str) -> String {
    let certificate = CertificateDer::from_pem_file(vcenter.lab.path(file)).unwrap();
    let hash = aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, &certificate);
    hash.as_ref().iter().map(|byte| format!("{byte:02X}")).collect::<Vec<_>>().join(":")
}

#[test]
fn a_thumbprint_stands_in_for_the_ca() {
    let vcenter = Vcenter::start();
    let pinned = json!({"caFile": null, "thumbprint": thumbprint(&vcenter, "vcenter.pem"), "url": vcenter.address()});
    let dc = Datacenter::with_config(&vcenter.agent_config_with(pinned), vcenter);
    dc.site.apply_until_ready(&billing());
    assert_eq!(dc.vcenter.only_vm().summary(), AS_DECLARED);
}

fn assert_distrusted(vcenter: Vcenter, changes: Value, cause: &str) {
    let dc = Datacenter::with_config(&vcenter.agent_config_with(changes), vcenter);
    dc.site.apply(&billing());
    dc.wait_for("net", "Failed", &format!("is not trusted: {cause}"));
    assert_eq!((dc.vcenter.calls("RetrieveServiceContent"), dc.vcenter.calls("Login")), (0, 0));
}

#[test]
fn nothing_is_sent_to_a_server_with_another_thumbprint() {
    let vcenter = Vcenter::start();
    let actual = thumbprint(&vcenter, "vcenter.pem").replace(':', "").to_lowercase();
    let pinned = json!({"caFile": null, "thumbprint": thumbprint(&vcenter, "vcenter-ca.pem")});
    assert_distrusted(vcenter, pinned, &format!("its SHA-256 is {actual}"));
}

#[test]
fn nothing_is_sent_to_a_server_of_another_ca() {
    let (vcenter, other) = (Vcenter::start(), Vcenter::start());
    let changes = json!({"caFile": other.lab.path("vcenter-ca.pem")});
    assert_distrusted(vcenter, changes, "it was not issued by a CA in `caFile`");
}

#[test]
fn replies_in_pages_are_read_to_the_end() {
    let vcenter = Vcenter::with_flags(&["-page", "2", "-vms", "5"]);
    let mut dc = Datacenter::with_config(&format!("{QUICK_CYCLES}\n{}", vcenter.agent_config()), vcenter);
    dc.site.apply_until_ready(&billing());
    let before = dc.vcenter.writes();
    dc.agent.restart();
    dc.agent.wait_for_cycles(3);

    dc.site.wait_for_phase("billing", "Ready");
    assert_eq!(dc.vcenter.writes(), before);
    assert!(dc.vcenter.calls("ContinueRetrievePropertiesEx") > 0);
}
