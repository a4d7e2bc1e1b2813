package embedded

import (
	"reflect"
	"regexp"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// mostPartitions is how many Apache Kafka's controller makes in one request.
const mostPartitions = 10_000

var topicName = regexp.MustCompile(`^[a-zA-Z0-9._-]{1,249}$`)

// correct has a call answered as Apache Kafka would, where kfake differs.
func correct(c *call, makesEveryTopic bool) {
	switch request := c.request.(type) {
	case *kmsg.ProduceRequest, *kmsg.FetchRequest, *kmsg.ApiVersionsRequest:
		// These answers need nothing, and with metadata they are the bulk of the traffic.
		return
	case *kmsg.MetadataRequest:
		for _, topic := range request.Topics {
			// These versions cannot ask for a topic to be made, and Apache Kafka makes it.
			if (request.Version < 4 || makesEveryTopic && !c.byRunner) && topic.Topic != nil {
				c.store.create(*topic.Topic)
			}
		}
		return
	case *kmsg.CreateTopicsRequest:
		refuseBadTopics(c, request)
	case *kmsg.OffsetFetchRequest:
		amend(c, func(response *kmsg.OffsetFetchResponse) { answerForUnknownGroups(request, response) })
	case *kmsg.CreatePartitionsRequest:
		for i, topic := range request.Topics {
			// kfake refuses to shrink a topic, but takes its present size, and any larger one.
			if topic.Count > mostPartitions || topic.Count == c.store.partitions(topic.Topic) {
				request.Topics[i].Count = 0
			}
		}
	}
	correctConfigs(c)
	amend(c, func(response kmsg.Response) { emptyNullArrays(reflect.ValueOf(response)) })
}

func refuseBadTopics(c *call, request *kmsg.CreateTopicsRequest) {
	refusals := map[string]*kerr.Error{}
	for i, topic := range request.Topics {
		switch {
		case !topicName.MatchString(topic.Topic) || topic.Topic == "." || topic.Topic == "..":
			refusals[topic.Topic] = kerr.InvalidTopicException
		case topic.NumPartitions > mostPartitions:
			refusals[topic.Topic] = kerr.PolicyViolation
		default:
			continue
		}
		// kfake makes no topic without partitions.
		request.Topics[i].NumPartitions = 0
	}
	amend(c, func(response *kmsg.CreateTopicsResponse) {
		for i, topic := range response.Topics {
			if refusal := refusals[topic.Topic]; refusal != nil {
				response.Topics[i].ErrorCode, response.Topics[i].ErrorMessage = refusal.Code, &refusal.Description
			}
		}
	})
}

// answerForUnknownGroups says that they have committed nothing. kfake says that they do not exist, and clients throw.
func answerForUnknownGroups(request *kmsg.OffsetFetchRequest, response *kmsg.OffsetFetchResponse) {
	// Version 1 has no error code, so there the sign is an answer without topics.
	if request.Version < 8 && len(response.Topics) == 0 && (response.ErrorCode == 0 || response.ErrorCode == kerr.GroupIDNotFound.Code) {
		response.ErrorCode = 0
		for _, asked := range request.Topics {
			topic := kmsg.OffsetFetchResponseTopic{Topic: asked.Topic}
			for _, index := range asked.Partitions {
				topic.Partitions = append(topic.Partitions, kmsg.OffsetFetchResponseTopicPartition{Partition: index, Offset: -1, LeaderEpoch: -1, Metadata: new("")})
			}
			response.Topics = append(response.Topics, topic)
		}
	}
	for i := range response.Groups {
		group := &response.Groups[i]
		if group.ErrorCode != kerr.GroupIDNotFound.Code {
			continue
		}
		group.ErrorCode = 0
		for _, asked := range request.Groups[i].Topics {
			topic := kmsg.OffsetFetchResponseGroupTopic{Topic: asked.Topic, TopicID: asked.TopicID}
			for _, index := range asked.Partitions {
				topic.Partitions = append(topic.Partitions, kmsg.OffsetFetchResponseGroupTopicPartition{Partition: index, Offset: -1, LeaderEpoch: -1, Metadata: new("")})
			}
			group.Topics = append(group.Topics, topic)
		}
	}
}

// emptyNullArrays gives every null array no items instead. The protocol allows null in places
// where Apache Kafka never sends it, and the Java client throws on it there.
func emptyNullArrays(value reflect.Value) {
	switch value.Kind() {
	case reflect.Pointer:
		emptyNullArrays(value.Elem())
	case reflect.Struct:
		for _, field := range value.Fields() {
			if field.CanSet() {
				emptyNullArrays(field)
			}
		}
	case reflect.Slice:
		if value.Type().Elem().Kind() == reflect.Uint8 {
			return
		}
		if value.IsNil() {
			value.Set(reflect.MakeSlice(value.Type(), 0, 0))
		}
		for i := range value.Len() {
			emptyNullArrays(value.Index(i))
		}
	default:
	}
}
