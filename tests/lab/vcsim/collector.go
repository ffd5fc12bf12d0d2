// A property collector that pages its results.

package main

import (
	"github.com/google/uuid"
	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"
)

var pageSize int

// PropertyCollector must have this name, from which the simulator derives the managed object's
// type. The simulator makes a zero value of it for each session.
type PropertyCollector struct {
	simulator.PropertyCollector
	rests map[string]rest // by token
}

type rest struct {
	objects []types.ObjectContent
	size    int
}

func (pc *PropertyCollector) page(r rest) types.RetrieveResult {
	if len(r.objects) <= r.size {
		return types.RetrieveResult{Objects: r.objects}
	}
	if pc.rests == nil {
		pc.rests = map[string]rest{}
	}
	token := uuid.New().String()
	pc.rests[token] = rest{r.objects[r.size:], r.size}
	return types.RetrieveResult{Token: token, Objects: r.objects[:r.size]}
}

func (pc *PropertyCollector) take(token string) (rest, *soap.Fault) {
	r, ok := pc.rests[token]
	if !ok {
		f := invalidArgument("token")
		return r, simulator.Fault(f.message, f.detail)
	}
	delete(pc.rests, token)
	return r, nil
}

func (pc *PropertyCollector) RetrievePropertiesEx(ctx *simulator.Context, request *types.RetrievePropertiesEx) soap.HasFault {
	body := pc.PropertyCollector.RetrievePropertiesEx(ctx, request).(*methods.RetrievePropertiesExBody)
	if body.Fault_ != nil {
		return body
	}
	objects := body.Res.Returnval.Objects
	for _, object := range objects {
		for _, missing := range object.MissingSet {
			if invalid, ok := missing.Fault.Fault.(*types.InvalidProperty); ok {
				return &methods.RetrievePropertiesExBody{Fault_: simulator.Fault("Invalid property "+invalid.Name, invalid)}
			}
		}
	}
	size := pageSize
	if wanted := int(request.Options.MaxObjects); wanted > 0 {
		size = min(size, wanted)
	}
	if len(objects) == 0 {
		body.Res.Returnval = nil
	} else {
		*body.Res.Returnval = pc.page(rest{objects, size})
	}
	return body
}

func (pc *PropertyCollector) ContinueRetrievePropertiesEx(request *types.ContinueRetrievePropertiesEx) soap.HasFault {
	r, f := pc.take(request.Token)
	if f != nil {
		return &methods.ContinueRetrievePropertiesExBody{Fault_: f}
	}
	return &methods.ContinueRetrievePropertiesExBody{Res: &types.ContinueRetrievePropertiesExResponse{Returnval: pc.page(r)}}
}

func (pc *PropertyCollector) CancelRetrievePropertiesEx(request *types.CancelRetrievePropertiesEx) soap.HasFault {
	if _, f := pc.take(request.Token); f != nil {
		return &methods.CancelRetrievePropertiesExBody{Fault_: f}
	}
	return &methods.CancelRetrievePropertiesExBody{Res: new(types.CancelRetrievePropertiesExResponse)}
}

func (pc *PropertyCollector) CreatePropertyCollector(ctx *simulator.Context, _ *types.CreatePropertyCollector) soap.HasFault {
	ref := ctx.Session.Put(new(PropertyCollector)).Reference()
	return &methods.CreatePropertyCollectorBody{Res: &types.CreatePropertyCollectorResponse{Returnval: ref}}
}
