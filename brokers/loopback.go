package brokers

import (
	"context"
	"net"
	"slices"
	"time"
)

// AllLoopback reports whether every host:port is on this machine.
func AllLoopback(ctx context.Context, addresses []string) bool {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	for _, address := range addresses {
		host, _, _ := net.SplitHostPort(address)
		if host == "" {
			continue
		}
		ips, err := net.DefaultResolver.LookupIP(ctx, "ip", host)
		if err != nil || slices.ContainsFunc(ips, func(ip net.IP) bool { return !ip.IsLoopback() && !ip.IsUnspecified() }) {
			return false
		}
	}
	return true
}
