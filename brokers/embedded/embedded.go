// Package embedded starts a Kafka-compatible broker inside this process. It keeps a bounded amount of records in memory.
package embedded

import (
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// ClusterID is the name by which an embedded broker introduces itself to clients.
const ClusterID = "contract-test-embedded"

// runnerID is the client id by which the broker tells contract-test from a service.
const runnerID = "contract-test"

// Options says how to start a Server. The zero value is one node on a free loopback port.
type Options struct {
	// Listen is the host:port to bind. Further nodes take the following ports.
	Listen string
	// Advertise is the host or host:port that clients are told to use, if it differs from Listen.
	Advertise string
	// Topics gives the number of partitions, by name, of topics that exist from the start.
	// Any other topic is made, with one partition, when a client asks for it.
	Topics map[string]int32
	Nodes  int
	// MakesEveryTopic also makes one for a client that only looks it up, as librdkafka's consumer does.
	MakesEveryTopic bool
}

// Server is a running broker.
type Server struct {
	store           *store
	nodes           []*listener
	placeholders    placeholders
	retention       *retention
	makesEveryTopic bool
	// started is closed once the fields are set. kfake accepts connections before that.
	started chan struct{}
}

// Start returns once the broker accepts connections.
func Start(options Options) (*Server, error) {
	server := &Server{makesEveryTopic: options.MakesEveryTopic, started: make(chan struct{})}
	settings := []kfake.Opt{
		kfake.ClusterID(ClusterID),
		kfake.NumBrokers(max(options.Nodes, 1)),
		kfake.AllowAutoTopicCreation(),
		kfake.DefaultNumPartitions(1),
		kfake.GroupMinSessionTimeout(time.Millisecond),
		kfake.GroupMaxSessionTimeout(24 * time.Hour),
		kfake.BrokerConfigs(brokerConfigs),
		kfake.ListenFn(func(string, string) (net.Listener, error) {
			node, err := listen(options, len(server.nodes))
			if err != nil {
				return nil, err
			}
			node.handle, server.nodes = server.handle, append(server.nodes, node)
			return node, nil
		}),
	}
	for name, partitions := range options.Topics {
		settings = append(settings, kfake.SeedTopics(partitions, name))
		server.placeholders.topics.Store(name, true)
	}
	cluster, err := kfake.NewCluster(settings...)
	if err != nil {
		return nil, fmt.Errorf("cannot start the embedded broker: %w", err)
	}
	server.store = &store{cluster: cluster}
	server.retention = newRetention(server.store)
	// kfake would play along and then refuse the password, where Apache Kafka says that it has no SASL.
	cluster.ControlKey(kmsg.SASLHandshake.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		return &kmsg.SASLHandshakeResponse{Version: request.GetVersion(), ErrorCode: kerr.IllegalSaslState.Code}, nil, true
	})
	close(server.started)
	return server, nil
}

func (s *Server) handle(c *call) {
	<-s.started
	c.store = s.store
	s.placeholders.handle(c)
	correct(c, s.makesEveryTopic)
	s.retention.handle(c)
}

// NewPartition gives a channel that is closed when a partition that the runner has not read next gets its first record.
func (s *Server) NewPartition() <-chan struct{} { return s.retention.nextPartition() }

// Address is the host:port at which programs on this machine reach the broker.
func (s *Server) Address() string { return s.nodes[0].local.String() }

// Advertised is the host:port that clients are told to use.
func (s *Server) Advertised() string { return s.nodes[0].advertised.String() }

// Close stops the broker and drops its connections. It may be called more than once.
func (s *Server) Close() error {
	s.store.close()
	return nil
}

// endpoint is a net.Addr whose host may be a name.
type endpoint struct {
	host string
	port int
}

func (endpoint) Network() string  { return "tcp" }
func (e endpoint) String() string { return net.JoinHostPort(e.host, strconv.Itoa(e.port)) }

// parseEndpoint reads host or host:port, and moves a stated port on to that of the given node.
func parseEndpoint(text string, node int) (endpoint, error) {
	host, portText, err := net.SplitHostPort(text)
	if err != nil {
		host, portText = strings.Trim(text, "[]"), "0"
	}
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil || strings.ContainsAny(host, "/ ,") {
		return endpoint{}, errors.New("write it as host:port, such as localhost:9092")
	}
	if port == 0 {
		return endpoint{host: host}, nil
	}
	return endpoint{host, int(port) + node}, nil
}
