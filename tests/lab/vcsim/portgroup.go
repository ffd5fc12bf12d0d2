// Distributed port groups by vCenter's rules.

package main

import (
	"slices"
	"strconv"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"
)

// networkOf returns the network that a NIC's backing names, or nil if there is none such.
func networkOf(card *types.VirtualEthernetCard) *mo.Network {
	switch backing := card.Backing.(type) {
	case *types.VirtualEthernetCardDistributedVirtualPortBackingInfo:
		ref := moref{Type: "DistributedVirtualPortgroup", Value: backing.Port.PortgroupKey}
		if group, ok := simulator.Map.Get(ref).(*portgroup); ok && switchOf(group).Uuid == backing.Port.SwitchUuid {
			return &group.Network
		}
	case *types.VirtualEthernetCardNetworkBackingInfo:
		for _, network := range all[*mo.Network]("Network") {
			if network.Name == backing.DeviceName {
				return network
			}
		}
	}
	return nil
}

func switchOf(group *portgroup) *simulator.DistributedVirtualSwitch {
	return simulator.Map.Get(*group.Config.DistributedVirtualSwitch).(*simulator.DistributedVirtualSwitch)
}

// settlePortgroups keeps up what the simulator leaves empty: each one's VMs and configVersion.
func settlePortgroups() {
	users := map[moref][]moref{}
	for _, vm := range all[*virtualMachine]("VirtualMachine") {
		for _, network := range vm.Network {
			if list := users[network]; len(list) == 0 || list[len(list)-1] != vm.Self {
				users[network] = append(list, vm.Self)
			}
		}
	}
	for _, group := range all[*portgroup]("DistributedVirtualPortgroup") {
		if !slices.Equal(group.Vm, users[group.Self]) {
			set(group, props{"vm": users[group.Self]})
		}
		if group.Config.ConfigVersion == "" {
			set(group, props{"config.configVersion": "0"})
		}
	}
}

func vlanOf(setting types.BaseDVPortSetting) int32 {
	if vmware, ok := setting.(*types.VMwareDVSPortSetting); ok {
		if vlan, ok := vmware.Vlan.(*types.VmwareDistributedVirtualSwitchVlanIdSpec); ok {
			return vlan.VlanId
		}
	}
	return 0
}

func checkVlan(spec types.DVPortgroupConfigSpec) *fault {
	if vlan := vlanOf(spec.DefaultPortConfig); vlan < 0 || vlan > 4094 {
		return invalidArgument("spec.defaultPortConfig.vlan.vlanId")
	}
	return nil
}

func checkPortgroupName(dvs *simulator.DistributedVirtualSwitch, name string) *fault {
	if name == "" || len([]rune(name)) > 80 {
		return invalidArgument("spec.name")
	}
	if holder := simulator.Map.FindByName(name, dvs.Portgroup); holder != nil {
		return duplicateName(name, holder.Reference())
	}
	return nil
}

func (l *lab) addPortgroups(ctx *simulator.Context, dvs *simulator.DistributedVirtualSwitch, specs ...types.DVPortgroupConfigSpec) *fault {
	for _, spec := range specs {
		if f := checkPortgroupName(dvs, spec.Name); f != nil {
			return f
		}
		if f := checkVlan(spec); f != nil {
			return f
		}
	}
	_, f := l.step(func() soap.HasFault {
		return dvs.AddDVPortgroupTask(ctx, &types.AddDVPortgroup_Task{This: dvs.Self, Spec: specs})
	})
	return f
}

// reconfigurePortgroup leaves alone what the spec leaves unset, which the simulator would erase.
func reconfigurePortgroup(group *portgroup, spec types.DVPortgroupConfigSpec) *fault {
	if spec.ConfigVersion != group.Config.ConfigVersion {
		return concurrentAccess()
	}
	if f := checkVlan(spec); f != nil {
		return f
	}
	version, _ := strconv.Atoi(spec.ConfigVersion)
	changes := props{"config.configVersion": strconv.Itoa(version + 1)}
	if spec.Name != "" && spec.Name != group.Name {
		if f := checkPortgroupName(switchOf(group), spec.Name); f != nil {
			return f
		}
		group.Name, group.Entity().Name = spec.Name, spec.Name
		changes["name"], changes["config.name"] = spec.Name, spec.Name
	}
	if spec.Description != "" {
		changes["config.description"] = spec.Description
	}
	if spec.NumPorts != 0 {
		changes["config.numPorts"] = spec.NumPorts
	}
	if spec.Type != "" {
		changes["config.type"] = spec.Type
	}
	if spec.AutoExpand != nil {
		changes["config.autoExpand"] = *spec.AutoExpand
	}
	if spec.Policy != nil {
		changes["config.policy"] = spec.Policy
	}
	if setting, ok := spec.DefaultPortConfig.(*types.VMwareDVSPortSetting); ok {
		if old, ok := group.Config.DefaultPortConfig.(*types.VMwareDVSPortSetting); ok && setting.Vlan == nil {
			setting.Vlan = old.Vlan
		}
		changes["config.defaultPortConfig"] = setting
	}
	set(group, changes)
	return nil
}

func (l *lab) destroyPortgroup(ctx *simulator.Context, group *portgroup) *fault {
	if len(group.Vm) > 0 {
		return refuse(&types.ResourceInUse{Type: group.Self.Type, Name: group.Name}, "The resource '%s' is in use.", group.Name)
	}
	if _, f := l.step(func() soap.HasFault { return group.DestroyTask(ctx, &types.Destroy_Task{This: group.Self}) }); f != nil {
		return f
	}
	forget := func(networks *[]moref) {
		*networks = slices.DeleteFunc(slices.Clone(*networks), func(ref moref) bool { return ref == group.Self })
	}
	for _, entity := range simulator.Map.All("") {
		switch entity := entity.(type) {
		case *simulator.HostSystem:
			forget(&entity.Network)
		case *simulator.ClusterComputeResource:
			forget(&entity.Network)
		case *mo.ComputeResource:
			forget(&entity.Network)
		}
	}
	return nil
}
