package runner

import (
	"cmp"
	"context"
	"io"
	"maps"
	"slices"

	"example.com/contract-test/runner/history"
	"example.com/contract-test/runner/internal/standin"
	"example.com/contract-test/scenarios/contract"
)

// startStandIns listens for each distinct dependency, and tells a launched service where.
func (r *run) startStandIns(ctx context.Context) (stopAll func(), err error) {
	var all contract.Dependencies
	for _, o := range r.operations {
		all = append(all, o.plan.Dependencies...)
	}
	var started []io.Closer
	stopAll = func() {
		for _, each := range started {
			_ = each.Close()
		}
	}
	var authority *standin.Authority
	if slices.ContainsFunc(all, func(d contract.Dependency) bool { return d.TLS }) {
		if authority, err = standin.NewAuthority(); err != nil {
			return stopAll, stop(history.SetupFailed, "", "the stand-in's certificate cannot be made: %v", err)
		}
		started = append(started, authority)
		maps.Copy(r.Settings.Env, authority.Env)
	}
	servers := map[string]*standin.Server{}
	for _, dependency := range all {
		name := dependency.Listener()
		if servers[name] == nil {
			if servers[name], err = r.startStandIn(ctx, dependency, all, authority); err != nil {
				return stopAll, err
			}
			started = append(started, servers[name])
		}
		value := servers[name].Value(dependency)
		if dependency.Env != "" {
			r.Settings.Env[dependency.Env] = value
		}
		r.Settings.Placeholders["dependency"] = cmp.Or(r.Settings.Placeholders["dependency"], value)
	}
	return stopAll, nil
}

func (r *run) startStandIn(ctx context.Context, dependency contract.Dependency, all contract.Dependencies, authority *standin.Authority) (*standin.Server, error) {
	if dependency.Type != contract.HTTP && dependency.Upstream != "" {
		if err := standin.Reach(ctx, dependency.Upstream); err != nil {
			return nil, stop(history.SetupFailed, "start that server before the run, or correct upstream", "%v", err)
		}
	}
	dependency.SideCalls = nil
	for _, other := range all {
		if other.Listener() == dependency.Listener() {
			dependency.SideCalls = append(dependency.SideCalls, other.SideCalls...)
		}
	}
	server, err := standin.Start(dependency, authority, func(call standin.Call) standin.Ruling { return r.rule(call, dependency) })
	if err != nil {
		return nil, stop(history.SetupFailed, "free the port, or change the dependency's", "%v", err)
	}
	return server, nil
}
