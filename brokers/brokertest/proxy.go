package brokertest

import (
	"io"
	"net"
	"sync"
)

// Proxy stands on loopback between an adapter and its broker, so that a spec can break the line.
// The zero value is ready.
type Proxy struct {
	mutex       sync.Mutex
	routes      map[string]string
	open        []io.Closer
	cut, frozen bool
}

// Route gives a loopback address that leads to the target host:port.
func (p *Proxy) Route(target string) string {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if address, found := p.routes[target]; found {
		return address
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		panic(err)
	}
	if p.routes == nil {
		p.routes = map[string]string{}
	}
	p.routes[target], p.open = listener.Addr().String(), append(p.open, listener)
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			go p.relay(near, target)
		}
	}()
	return p.routes[target]
}

func (p *Proxy) relay(near net.Conn, target string) {
	defer near.Close()
	far, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	defer far.Close()
	p.mutex.Lock()
	cut := p.cut
	p.open = append(p.open, near, far)
	p.mutex.Unlock()
	if cut {
		return
	}
	go func() {
		_, _ = io.Copy(valve{p, far}, near)
		far.Close()
	}()
	_, _ = io.Copy(valve{p, near}, far)
}

// valve swallows what is written while the proxy is frozen.
type valve struct {
	proxy *Proxy
	to    io.Writer
}

func (v valve) Write(data []byte) (int, error) {
	v.proxy.mutex.Lock()
	frozen := v.proxy.frozen
	v.proxy.mutex.Unlock()
	if frozen {
		return len(data), nil
	}
	return v.to.Write(data)
}

// Freeze keeps every connection open but lets nothing through, as a pulled cable does.
func (p *Proxy) Freeze() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.frozen = true
}

// Cut drops every connection and refuses new ones, as a broker that has died does.
func (p *Proxy) Cut() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.cut = true
	for _, open := range p.open {
		open.Close()
	}
	p.open = nil
}
