//! Changes made by hand, and the quiet in between.

use super::*;

#[test]
fn a_vm_resized_by_hand_is_put_back() {
    let (dc, vm) = Datacenter::with_billing(NO_CYCLES);
    dc.vcenter.by_hand(&vm, "resize&cpus=2&memoryMiB=8192");
    dc.site.wait_for_drift("vm cpus: wanted 4, found 2, repaired");
    dc.site.wait_for_phase("billing", "Ready");

    assert_eq!(dc.vcenter.vm(&vm).summary(), AS_DECLARED);
    let mut drift = dc.site.drift();
    drift.sort();
    assert_eq!(drift, ["vm cpus: wanted 4, found 2, repaired", "vm memory: wanted 16Gi, found 8Gi, repaired"]);
    assert_eq!(dc.site.get("drift")["items"][0]["by"], "admin");
    assert_eq!((dc.vcenter.calls("ShutdownGuest"), dc.vcenter.calls("PowerOffVM_Task")), (1, 0));
}

#[test]
fn power_and_vlan_are_put_back() {
    let (dc, vm) = Datacenter::with_billing(NO_CYCLES);
    let network = dc.vcenter.only_port_group();
    dc.vcenter.by_hand(&vm, "poweroff");
    dc.vcenter.order(&format!("portgroup?name={}&action=setvlan&vlan=999", network.name));
    dc.site.wait_for_drift("vm power: wanted on, found off, repaired");
    dc.site.wait_for_drift("net vlan: wanted 120, found 999, repaired");

    assert_eq!(dc.vcenter.vm(&vm).summary(), AS_DECLARED);
    let repaired = dc.vcenter.only_port_group();
    assert_eq!((repaired.name, repaired.vlan), (network.name, 120));
}

#[test]
fn drift_stays_drift_when_a_consumer_gets_an_address_that_is_of_no_use_to_it() {
    let (mut dc, vm) = Datacenter::with_billing(QUICK_CYCLES);
    let address = || dc.site.status("billing")["components"]["vm"]["outputs"]["privateIp"].take();
    let first = eventually("an address", address, Value::is_string);
    dc.agent.stop();
    dc.site.cli("pause billing net --reason cabling").ok();
    dc.vcenter.order(&format!("portgroup?name={}&action=setvlan&vlan=999", dc.vcenter.only_port_group().name));
    dc.agent.restart();
    dc.wait_for("net", "Drifted", "on hold (putting back vlan)");

    dc.vcenter.by_hand(&vm, "readdress");
    eventually("another address", address, |now| now.is_string() && *now != first);
    dc.agent.wait_for_cycles(2);
    dc.wait_for("net", "Drifted", "on hold (putting back vlan)");
}

#[test]
fn quiet_cycles_and_a_restart_write_nothing() {
    let (mut dc, vm) = Datacenter::with_billing(QUICK_CYCLES);
    dc.assert_no_writes_for_cycles(10, |dc| dc.vcenter.by_hand(&vm, "snapshot"));

    let before = dc.vcenter.writes();
    dc.agent.restart();
    dc.agent.wait_for_cycles(10);
    dc.site.wait_for_phase("billing", "Ready");
    assert_eq!(dc.vcenter.writes(), before);
    assert_eq!(dc.site.drift(), [""; 0]);

    // It was quiet by choice: the new process is in charge.
    dc.vcenter.by_hand(&vm, "poweroff");
    dc.vcenter.wait_for_vm(&vm, AS_DECLARED);
}

#[test]
fn the_pause_marker_holds_a_repair() {
    let (dc, vm) = Datacenter::with_billing(QUICK_CYCLES);
    dc.assert_no_writes_for_cycles(3, |dc| {
        dc.vcenter.by_hand(&vm, "set&key=fractald.paused&value=true");
        dc.vcenter.by_hand(&vm, "poweroff");
        dc.wait_for("vm", "Drifted", "has the pause marker");
    });
    dc.vcenter.by_hand(&vm, "set&key=fractald.paused&value=");
    dc.vcenter.wait_for_vm(&vm, AS_DECLARED);
}

#[test]
fn a_vanished_vm_is_not_made_again() {
    let (dc, vm) = Datacenter::with_billing(QUICK_CYCLES);
    dc.assert_no_writes_for_cycles(5, |dc| {
        dc.vcenter.by_hand(&vm, "destroy");
        dc.wait_for("vm", "Failed", "has vanished");
    });
    assert_eq!(dc.vcenter.vms(), []);
}
