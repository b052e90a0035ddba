package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/microflow/microflow/microflow/internal/log"
)

// Create implements log.Log.
func (l *Log) Create(ctx context.Context, names ...string) error {
	partitions := map[string]int{}
	for _, name := range names {
		topic, index := log.SplitPartition(name)
		partitions[topic] = max(partitions[topic], int(index)+1)
	}
	// Asking first lets a user who may not create topics run on ones made for them.
	existing, err := l.admin.ListTopics(ctx, slices.Collect(maps.Keys(partitions))...)
	if err != nil {
		return fmt.Errorf("cannot look up topics: %w", err)
	}
	missing := map[int][]string{}
	for topic, count := range partitions {
		if !existing.Has(topic) {
			missing[count] = append(missing[count], topic)
		} else if n := len(existing[topic].Partitions); n > 0 && n < count {
			return fmt.Errorf("the topic %s needs %d partitions; delete it, or have them added", topic, count)
		}
	}
	for count, topics := range missing {
		err = cmp.Or(err, l.create(ctx, count, topics))
	}
	return err
}

// create gives a topic up to three replicas. Where there are three, a write counts once two hold it.
func (l *Log) create(ctx context.Context, partitions int, topics []string) error {
	replicas := max(1, min(3, l.brokers))
	configs := map[string]*string{
		"cleanup.policy": new("delete"), "retention.ms": new("-1"), "retention.bytes": new("-1"),
		"segment.bytes":       new("67108864"), // a trim frees only whole segments
		"max.message.bytes":   new("1048588"),  // Kafka's default, which a broker may have lowered
		"min.insync.replicas": new(strconv.Itoa(max(1, replicas-1))),
	}
	responses, err := l.admin.CreateTopics(ctx, int32(partitions), int16(replicas), configs, topics...)
	if err != nil {
		return fmt.Errorf("cannot create topics: %w", err)
	}
	for _, r := range responses.Sorted() {
		if r.Err != nil && !errors.Is(r.Err, kerr.TopicAlreadyExists) {
			return fmt.Errorf("cannot create the topic %s: %w %s; have it made with %d partition(s) and retention.ms=-1", r.Topic, r.Err, r.ErrMessage, partitions)
		}
	}
	return nil
}

// Bounds implements log.Log.
func (l *Log) Bounds(ctx context.Context, topic string) (first, next int64, err error) {
	err = outlast(ctx, func(ctx context.Context) (err error) {
		if first, err = l.listOffset(ctx, topic, -2); err == nil {
			next, err = l.listOffset(ctx, topic, -1)
		}
		return err
	})
	return first, next, err
}

// listOffset asks for the earliest (-2) or latest (-1) offset. It does without
// kadm, whose cached metadata can be from before the topic was made.
func (l *Log) listOffset(ctx context.Context, name string, which int64) (int64, error) {
	topic, index := log.SplitPartition(name)
	partition := kmsg.NewListOffsetsRequestTopicPartition()
	partition.Partition, partition.Timestamp = index, which
	request := kmsg.NewPtrListOffsetsRequest()
	request.Topics = []kmsg.ListOffsetsRequestTopic{{Topic: topic, Partitions: []kmsg.ListOffsetsRequestTopicPartition{partition}}}
	response, err := request.RequestWith(ctx, l.client)
	if err != nil {
		return 0, err
	}
	if len(response.Topics) == 0 || len(response.Topics[0].Partitions) == 0 {
		return 0, kerr.UnknownTopicOrPartition
	}
	found := response.Topics[0].Partitions[0]
	return found.Offset, kerr.ErrorForCode(found.ErrorCode)
}

// Trim implements log.Log.
func (l *Log) Trim(ctx context.Context, name string, before int64) error {
	var offsets kadm.Offsets
	topic, partition := log.SplitPartition(name)
	offsets.AddOffset(topic, partition, before, -1)
	err := outlast(ctx, func(ctx context.Context) error {
		responses, err := l.admin.DeleteRecords(ctx, offsets)
		return cmp.Or(err, responses.Error())
	})
	if errors.Is(err, kerr.OffsetOutOfRange) {
		if first, _, unknown := l.Bounds(ctx, name); unknown == nil && before <= first {
			return nil
		}
	}
	return err
}
