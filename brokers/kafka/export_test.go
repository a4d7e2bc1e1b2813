package kafka

import "time"

// SetPatience is for specs that wait for the adapter to give up.
func SetPatience(broker *Broker, silence, failover time.Duration) {
	broker.cluster.silencePatience, broker.cluster.failoverPatience = silence, failover
}
