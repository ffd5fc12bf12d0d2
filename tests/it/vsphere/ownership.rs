//! What is ours, what only looks like it, and where the agent may write.

use super::*;
use crate::support::vcenter::TEMPLATE;

fn name_in(message: &str) -> &str {
    message.split(' ').find(|word| word.starts_with("billing-")).expect("a resource's name")
}

#[test]
fn other_peoples_resources_of_the_same_name_are_untouched() {
    let dc = Datacenter::start(QUICK_CYCLES);
    // A refusal holds the agent back, and tells us the name that it wants.
    dc.vcenter.fail("AddDVPortgroup_Task", "NoPermission");
    dc.vcenter.fail("CloneVM_Task", "NoPermission");
    dc.site.apply(&billing());

    let network = name_in(&dc.wait_for("net", "Failed", "cannot create port group")).to_owned();
    dc.vcenter.order(&format!("portgroup?name={network}&action=create&vlan=7"));
    dc.wait_for("net", "Failed", &format!("its name is taken by port group {network}"));
    dc.assert_no_writes_for_cycles(3, |dc| dc.vcenter.mend("AddDVPortgroup_Task"));
    assert_eq!(dc.vcenter.only_port_group().vlan, 7);
    dc.vcenter.order(&format!("portgroup?name={network}&action=destroy"));

    let vm = name_in(&dc.wait_for("vm", "Failed", "cannot clone VM")).to_owned();
    dc.vcenter.by_hand(TEMPLATE, &format!("clone&to={vm}&folder=fractald"));
    let theirs = dc.vcenter.only_vm();
    dc.wait_for("vm", "Failed", &format!("its name is taken by VM {vm}"));
    dc.assert_no_writes_for_cycles(3, |dc| dc.vcenter.mend("CloneVM_Task"));

    dc.delete_billing();
    dc.wait_until_no_system_is_left();
    assert_eq!(dc.vcenter.only_vm(), theirs);
}

#[test]
fn a_clone_made_by_hand_is_reported_and_untouched() {
    let dc = Datacenter::start(QUICK_CYCLES);
    dc.site.apply_until_ready(&lone_vm("billing", ""));
    let vm = dc.vcenter.only_vm();
    dc.assert_no_writes_for_cycles(3, |dc| dc.vcenter.by_hand(&vm.name, "clone&to=safety-copy&folder=backups"));
    let copy = dc.vcenter.vm("safety-copy");
    assert_eq!(copy.extra_config, vm.extra_config);
    let listed =
        |table: &String| table.lines().any(|row| row.contains("VM safety-copy") && row.matches("copy").count() > 1);
    let table = eventually("the copy reported", || dc.site.cli("get drift").ok(), listed);
    assert!(!table.contains(&vm.name), "{table}");

    dc.delete_billing();
    dc.wait_until_no_system_is_left();
    assert_eq!(dc.vcenter.only_vm(), copy);
}

#[test]
fn a_renamed_vm_is_still_ours_after_a_restart() {
    let (mut dc, vm) = Datacenter::with_billing(QUICK_CYCLES);
    dc.agent.kill();
    dc.vcenter.by_hand(&vm, "rename&to=Accounts <%26> (do not touch)");
    dc.vcenter.by_hand(&dc.vcenter.only_vm().moid, "poweroff");
    dc.agent.restart();

    dc.site.wait_for_drift("vm power: wanted on, found off, repaired");
    let vm = dc.vcenter.only_vm();
    assert_eq!((vm.name.as_str(), vm.summary().as_str()), ("Accounts <&> (do not touch)", AS_DECLARED));
    assert_eq!(dc.site.status("billing")["components"]["vm"]["outputs"]["name"], vm.name);
}

#[test]
fn a_vm_outside_the_agents_folder_is_neither_changed_nor_replaced() {
    let (dc, vm) = Datacenter::with_billing(QUICK_CYCLES);
    dc.assert_no_writes_for_cycles(3, |dc| {
        dc.vcenter.by_hand(&vm, "move&folder=quarantine");
        dc.vcenter.by_hand(&vm, "poweroff");
        dc.wait_for("vm", "Failed", "is outside folder fractald");
        dc.delete_billing();
        dc.site.wait_for_phase("billing", "Deleting");
    });
    assert_eq!(dc.vcenter.only_vm().folder, "quarantine");

    dc.vcenter.by_hand(&vm, "move&folder=fractald/retired");
    dc.wait_until_no_system_is_left();
    assert_eq!(dc.vcenter.vms(), []);
}
