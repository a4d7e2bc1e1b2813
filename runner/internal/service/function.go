package service

import "context"

// Func is a service inside this process. It runs until its context ends.
type Func func(ctx context.Context, env map[string]string) error

// Start implements Service.
func (f Func) Start(settings Settings) (Instance, error) {
	ctx, cancel := context.WithCancel(context.Background())
	g := &goroutine{cancel: cancel, exited: make(chan struct{})}
	go func() {
		defer close(g.exited)
		g.err = f(ctx, settings.Env)
	}()
	return g, nil
}

type goroutine struct {
	cancel context.CancelFunc
	exited chan struct{}
	err    error
}

func (g *goroutine) Exited() <-chan struct{} { return g.exited }

func (g *goroutine) Exit() string {
	if g.err == nil {
		return "it returned"
	}
	return g.err.Error()
}

// Stop gives up on a function that ignores its context, since a goroutine cannot be killed.
func (g *goroutine) Stop() {
	g.cancel()
	patience, cancel := context.WithTimeout(context.Background(), gracePeriod)
	defer cancel()
	select {
	case <-g.exited:
	case <-patience.Done():
	}
}

func (g *goroutine) Kill() { g.Stop() }
