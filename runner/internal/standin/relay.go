package standin

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"time"

	"example.com/contract-test/runner/history"
	"example.com/contract-test/runner/internal/attribution"
)

const (
	// bufferSize is all that a relay holds of a connection, in each direction.
	bufferSize  = 32 << 10
	dialTimeout = 10 * time.Second
	// owedAnswers is how long a server gets to answer what it was sent before a cut.
	owedAnswers = 250 * time.Millisecond
)

// tlsHandshake starts a client's hello, also where that follows a greeting in plain text.
var tlsHandshake = []byte{0x16, 0x03}

// relay passes connections on to a real server, and cuts those whose bytes are ruled to fail.
type relay struct {
	upstream string
	rule     func(Call) Ruling
	listener net.Listener
	stop     context.CancelFunc
}

func startRelay(listener net.Listener, upstream string, rule func(Call) Ruling) *relay {
	ctx, stop := context.WithCancel(context.Background())
	r := &relay{upstream, rule, listener, stop}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go r.serve(ctx, client.(*net.TCPConn))
		}
	}()
	return r
}

func (r *relay) Close() error {
	r.stop()
	return r.listener.Close()
}

func dial(ctx context.Context, upstream string) (*net.TCPConn, error) {
	connection, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", upstream)
	if err != nil {
		return nil, fmt.Errorf("the dependency's upstream cannot be reached: %w", err)
	}
	return connection.(*net.TCPConn), nil
}

// Reach gives an error unless a server takes connections at a host and port.
func Reach(ctx context.Context, upstream string) error {
	connection, err := dial(ctx, upstream)
	if err != nil {
		return err
	}
	return connection.Close()
}

func (r *relay) serve(ctx context.Context, client *net.TCPConn) {
	defer client.Close()
	server, err := dial(ctx, r.upstream)
	if err != nil {
		return
	}
	defer server.Close()
	defer context.AfterFunc(ctx, func() { _, _ = client.Close(), server.Close() })()
	answered := make(chan struct{})
	go func() {
		defer close(answered)
		// The wrappers keep the kernel from splicing, which the virtual clock would not see.
		_, _ = io.CopyBuffer(struct{ io.Writer }{client}, struct{ io.Reader }{server}, make([]byte, bufferSize))
		_ = client.CloseWrite()
	}()
	// A cut ends only the sending at first. What other messages are owed on the connection still reaches them.
	r.forward(client, server, func() {
		_, _ = server.CloseWrite(), server.SetReadDeadline(time.Now().Add(owedAnswers))
		<-answered
	})
	_ = server.CloseWrite()
	<-answered
}

// forward reads until the client closes, so that what it sends after a cut is known to have failed too.
func (r *relay) forward(client io.Reader, server io.Writer, cut func()) {
	buffer, call := make([]byte, bufferSize), Call{Request: history.PlainLink}
	for {
		n, err := client.Read(buffer[call.Old:])
		if err != nil {
			return
		}
		call.Began, call.Text = time.Now(), buffer[:call.Old+n]
		if bytes.HasPrefix(call.Text[call.Old:], tlsHandshake) {
			call.Request = history.EncryptedLink
		}
		ruling := r.rule(call)
		switch {
		case call.Doomed:
		case ruling.Fail:
			call.Doomed = true
			cut()
		default:
			_, err = server.Write(call.Text[call.Old:])
			call.Doomed = err != nil
		}
		ruling.done()
		// A token may begin in one read and end in the next.
		call.Old = copy(buffer, call.Text[max(0, len(call.Text)-attribution.LongestToken):])
	}
}
