//! Each fault shows in `describe` in plain words, and clears by itself once its cause is fixed.

use serde_json::json;

use super::*;
use crate::support::relay::Relay;

#[test]
fn a_missing_template() {
    let dc = Datacenter::start(NO_CYCLES);
    dc.site.apply(&billing().replace(TEMPLATE, "rhel9"));
    dc.site.wait_for_description("billing", "template `rhel9` was not found in datacenter DC0");
    dc.site.wait_for_phase("billing", "Failed");

    dc.vcenter.by_hand(TEMPLATE, "clone&to=rhel9");
    dc.site.wait_for_phase("billing", "Ready");
}

#[test]
fn a_missing_port_group() {
    let dc = Datacenter::start(NO_CYCLES);
    let network = system("billing", "net: {type: NetworkAndCompute.VirtualNetwork}");
    dc.site.apply(&(SETUP.replace("DC0_DVPG0", "office") + "\n---\n" + &network));
    dc.site.wait_for_description("billing", "port group `office` was not found in datacenter DC0");

    dc.vcenter.order("portgroup?name=office&action=create&vlan=7");
    dc.site.wait_for_phase("billing", "Ready");
    assert_eq!(dc.vcenter.writes(), [].into());
}

#[test]
fn a_missing_privilege() {
    let dc = Datacenter::start(NO_CYCLES);
    dc.vcenter.fail("CloneVM_Task", "NoPermission");
    dc.site.apply(&billing());
    let cause = format!("user lacks the privilege VirtualMachine.Provisioning.Clone on VM {TEMPLATE}");
    dc.site.wait_for_description("billing", &cause);

    dc.vcenter.mend("CloneVM_Task");
    dc.site.wait_for_phase("billing", "Ready");
}

#[test]
fn a_task_that_fails_late() {
    let dc = Datacenter::start(QUICK_CYCLES);
    dc.vcenter.fail("PowerOnVM_Task", "InsufficientResourcesFault");
    dc.site.apply(&billing());
    dc.site.wait_for_description("billing", "Insufficient resources");
    dc.wait_for("vm", "Failed", "cannot power on VM billing-vm-");
    // Every cycle looks at the VM, and that must not start the task again each time.
    dc.agent.wait_for_cycles(15);
    assert!(dc.vcenter.calls("PowerOnVM_Task") < 7, "{:?}", dc.vcenter.writes());
    assert_ne!(dc.site.status("billing")["components"]["vm"]["phase"], "Ready");

    dc.vcenter.mend("PowerOnVM_Task");
    dc.site.wait_for_phase("billing", "Ready");
    assert_eq!(dc.vcenter.only_vm().summary(), AS_DECLARED);
}

#[test]
fn a_disconnected_host_is_unknown_and_never_absent() {
    let (mut dc, vm) = Datacenter::with_billing(QUICK_CYCLES);
    let before = dc.vcenter.writes();
    dc.vcenter.by_hand(&vm, "rename&to=renamed");
    dc.vcenter.order("disconnect?vm=renamed&on=true");
    dc.wait_for("vm", "Unknown", "its host is disconnected");

    // A new process has never seen the VM's mark, and must not take the VM for deleted.
    dc.agent.kill();
    dc.delete_billing();
    dc.agent.restart();
    dc.agent.wait_for_cycles(5);
    dc.site.wait_for_description("billing", "its host is disconnected");
    assert_eq!(dc.vcenter.writes(), before);

    dc.vcenter.order("disconnect?vm=renamed&on=false");
    dc.wait_until_no_system_is_left();
    assert_eq!(dc.vcenter.vms(), []);
}

#[test]
fn an_unreachable_vcenter() {
    let vcenter = Vcenter::start();
    let relay = Relay::to(vcenter.address());
    relay.cut();
    let config = format!("{NO_CYCLES}\n{}", vcenter.agent_config_with(json!({"url": relay.address})));
    let dc = Datacenter::with_config(&config, vcenter);
    dc.site.apply(&billing());
    dc.site.wait_for_description("billing", "cannot reach vCenter");
    relay.restore();
    dc.site.wait_for_phase("billing", "Ready");

    // The watch comes back in its own time, and only one that has can tell of a second outage. Its first call
    // is part of opening it.
    dc.vcenter.wait_for_calls("WaitForUpdatesEx", 2);
    relay.cut();
    dc.wait_for("net", "Unknown", "cannot reach vCenter");
    dc.site.wait_for_phase("billing", "Unknown");
    dc.vcenter.by_hand(&dc.vcenter.only_vm().name, "poweroff");
    relay.restore();
    dc.site.wait_for_drift("vm power: wanted on, found off, repaired");
    assert_eq!(dc.vcenter.calls("Login"), 1);
}
