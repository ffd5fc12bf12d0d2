//! Slow clones, and what happens in the middle of them.

use super::*;

/// With `billing`'s clone running for this many seconds more.
fn cloning(seconds: u32) -> Datacenter {
    let dc = Datacenter::start(NO_CYCLES);
    dc.vcenter.order(&format!("clone-delay?ms={}", seconds * 1000));
    dc.site.apply(&billing());
    dc.vcenter.wait_for_calls("CloneVM_Task", 1);
    dc
}

#[track_caller]
fn assert_converges_with_one_clone(dc: &Datacenter) {
    dc.site.wait_for_phase("billing", "Ready");
    assert_eq!(dc.vcenter.only_vm().summary(), AS_DECLARED);
    assert_eq!(["CloneVM_Task", "AddDVPortgroup_Task", "PowerOnVM_Task"].map(|m| dc.vcenter.calls(m)), [1, 1, 1]);
}

#[test]
fn killing_the_agent_during_a_clone_leaves_one_vm() {
    let mut dc = cloning(5);
    dc.agent.restart();
    assert_converges_with_one_clone(&dc);
}

#[test]
fn a_clone_that_shows_neither_a_task_nor_a_vm_is_adopted_when_it_appears() {
    let mut dc = Datacenter::start(NO_CYCLES);
    dc.vcenter.order("clone-delay?ms=8000&hidden");
    dc.site.apply(&billing());
    dc.vcenter.wait_for_calls("CloneVM_Task", 1);
    dc.agent.restart();
    dc.site.wait_for_phase("billing", "Ready");
    assert_eq!(dc.vcenter.only_vm().summary(), AS_DECLARED);
}

#[test]
fn a_name_that_stays_taken_by_nothing_visible_is_an_error_and_makes_no_second_vm() {
    let mut dc = Datacenter::start(QUICK_CYCLES);
    dc.vcenter.order("clone-delay?ms=3600000&hidden");
    dc.site.apply(&lone_vm("billing", ""));
    dc.vcenter.wait_for_calls("CloneVM_Task", 1);
    dc.agent.kill();
    // So a clone under any other name would show at once.
    dc.vcenter.order("clone-delay?ms=0");
    dc.agent.restart();

    dc.wait_for("vm", "Failed", "already exists");
    assert!(dc.vcenter.calls("CloneVM_Task") >= 3, "the first refusal only makes it look again");
    assert_eq!(dc.vcenter.vms(), []);
}

#[test]
fn a_slow_power_on_is_started_once_even_across_a_restart() {
    let mut dc = Datacenter::start(QUICK_CYCLES);
    dc.vcenter.order("task-delay?method=PowerOnVM_Task&ms=3600000");
    dc.site.apply(&billing());
    dc.wait_for("vm", "Progressing", "waiting for vCenter to power on VM");
    dc.agent.wait_for_cycles(3);
    dc.agent.restart();
    dc.wait_for("vm", "Progressing", "waiting for vCenter's task VirtualMachine.powerOn");
    dc.agent.wait_for_cycles(3);
    assert_eq!(dc.vcenter.calls("PowerOnVM_Task"), 1);
}

#[test]
fn killing_the_server_during_a_clone_leaves_one_vm() {
    let mut dc = cloning(5);
    dc.site.restart_server();
    assert_converges_with_one_clone(&dc);
}

#[test]
fn a_restarted_agent_follows_its_clone_and_starts_others_meanwhile() {
    let mut dc = cloning(3600);
    dc.agent.kill();
    dc.vcenter.order("clone-delay?ms=0");
    dc.site.apply(&lone_vm("ledger", ""));
    dc.agent.restart();

    dc.site.wait_for_phase("ledger", "Ready");
    let message = dc.wait_for("vm", "Progressing", "waiting for vCenter to clone VM billing-vm-");
    assert!(message.ends_with("(1%)"), "{message}");
    assert_eq!(dc.vcenter.calls("CloneVM_Task"), 2);
}

#[test]
fn deleting_during_a_clone_leaves_nothing_even_across_a_restart() {
    let mut dc = cloning(5);
    dc.agent.kill();
    // None, unless this test has stalled for longer than the clone takes.
    let starts = dc.vcenter.calls("PowerOnVM_Task");
    dc.delete_billing();
    dc.agent.restart();

    dc.wait_until_no_system_is_left();
    assert_eq!((dc.vcenter.vms(), dc.vcenter.port_groups()), (vec![], vec![]));
    // The VM did appear and was destroyed, so none can still be on its way.
    assert_eq!(["CloneVM_Task", "PowerOnVM_Task", "Destroy_Task"].map(|m| dc.vcenter.calls(m)), [1, starts, 2]);
}
