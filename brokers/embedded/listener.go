package embedded

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"strconv"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	loopback = "127.0.0.1"
	// largestRequest is Apache Kafka's default limit.
	largestRequest = 100 << 20
)

// listener is one node's socket. kfake advertises whatever Addr returns.
type listener struct {
	net.Listener
	local, advertised endpoint
}

func listen(options Options, node int) (*listener, error) {
	address := cmp.Or(options.Listen, loopback)
	if _, err := strconv.Atoi(address); err == nil {
		address = net.JoinHostPort(loopback, address)
	}
	bind, err := parseEndpoint(address, node)
	if err != nil {
		return nil, fmt.Errorf("--listen %q: %w", options.Listen, err)
	}
	advertised, err := parseEndpoint(options.Advertise, node)
	if err != nil {
		return nil, fmt.Errorf("--advertise %q: %w", options.Advertise, err)
	}
	socket, err := net.Listen("tcp", bind.String())
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with --listen", err)
	}
	bound := socket.Addr().(*net.TCPAddr)
	local := endpoint{bound.IP.String(), bound.Port}
	if bound.IP.IsUnspecified() {
		local.host = loopback
	}
	advertised = endpoint{cmp.Or(advertised.host, local.host), cmp.Or(advertised.port, local.port)}
	return &listener{socket, local, advertised}, nil
}

func (l *listener) Addr() net.Addr { return l.advertised }

func (l *listener) Accept() (net.Conn, error) {
	socket, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &kafkaOnly{Conn: socket, reader: bufio.NewReader(socket)}, nil
}

// kafkaOnly hangs up on what is not a Kafka request. kfake would read an HTTP health check or a TLS
// greeting as a length of hundreds of megabytes, and panics on a request kind that it does not know.
type kafkaOnly struct {
	net.Conn
	reader *bufio.Reader
	// unread is what is left of the request that was last checked.
	unread int
}

func (c *kafkaOnly) Read(into []byte) (int, error) {
	if c.unread == 0 {
		head, err := c.reader.Peek(6)
		if err != nil {
			return 0, err
		}
		size, kind := binary.BigEndian.Uint32(head), int16(binary.BigEndian.Uint16(head[4:]))
		if size < 8 || size > largestRequest || kmsg.RequestForKey(kind) == nil {
			return 0, errors.New("not a Kafka request")
		}
		c.unread = 4 + int(size)
	}
	n, err := c.reader.Read(into[:min(len(into), c.unread)])
	c.unread -= n
	return n, err
}
