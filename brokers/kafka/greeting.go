package kafka

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const greetingTimeout = 3 * time.Second

// greeting is what a listener gives away before anyone signs in.
type greeting struct {
	speaksTLS, asksCertificate, speaksKafka bool
	mechanisms                              []string
}

// greet speaks to the address itself, since sarama keeps the offered mechanisms to itself.
func (p *pool) greet(ctx context.Context, address string, secure *tls.Config, timeout time.Duration) (found greeting) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	socket, err := p.dial(ctx, "tcp", address)
	if err != nil {
		return found
	}
	defer socket.Close()
	defer context.AfterFunc(ctx, func() { socket.Close() })()
	stream := socket
	if secure != nil {
		config := (&credentials{tls: secure}).tlsFor(address)
		config.GetClientCertificate = func(request *tls.CertificateRequestInfo) (*tls.Certificate, error) {
			found.speaksTLS, found.asksCertificate = true, true
			if secure.GetClientCertificate == nil {
				return &tls.Certificate{}, nil
			}
			return secure.GetClientCertificate(request)
		}
		secured := tls.Client(socket, config)
		if secured.HandshakeContext(ctx) != nil {
			return found
		}
		found.speaksTLS, stream = true, secured
	}
	if exchange(stream, &kmsg.ApiVersionsRequest{}, &kmsg.ApiVersionsResponse{}) != nil {
		return found
	}
	found.speaksKafka = true
	// Asked for a mechanism that it lacks, a broker lists those that it has.
	offer := &kmsg.SASLHandshakeResponse{Version: 1}
	if exchange(stream, &kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "NONE"}, offer) == nil {
		found.mechanisms = offer.SupportedMechanisms
	}
	return found
}

func exchange(stream net.Conn, request kmsg.Request, response kmsg.Response) error {
	const largestAnswer = 64 << 10
	if _, err := stream.Write(kmsg.NewRequestFormatter(kmsg.FormatterClientID("contract-test")).AppendRequest(nil, request, 0)); err != nil {
		return err
	}
	var head struct{ Size, Correlation uint32 }
	if err := binary.Read(stream, binary.BigEndian, &head); err != nil {
		return err
	}
	if head.Size < 4 || head.Size > largestAnswer || head.Correlation != 0 {
		return errors.New("not a Kafka response")
	}
	body := make([]byte, head.Size-4)
	if _, err := io.ReadFull(stream, body); err != nil {
		return err
	}
	return response.ReadFrom(body)
}
