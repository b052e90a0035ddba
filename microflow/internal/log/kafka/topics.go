package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Create implements log.Log. A topic has up to three replicas, and where there
// are three, a write counts once two hold it.
func (l *Log) Create(ctx context.Context, topics ...string) error {
	replicas := max(1, min(3, l.brokers))
	configs := map[string]*string{
		"cleanup.policy": new("delete"), "retention.ms": new("-1"), "retention.bytes": new("-1"),
		"max.message.bytes":   new("1048588"), // Kafka's default, which a broker may have lowered
		"min.insync.replicas": new(strconv.Itoa(max(1, replicas-1))),
	}
	// Asking first lets a user who may not create topics run on ones made for them.
	existing, err := l.admin.ListTopics(ctx, topics...)
	if err != nil {
		return fmt.Errorf("cannot look up topics: %w", err)
	}
	missing := slices.DeleteFunc(slices.Clone(topics), func(topic string) bool { return existing.Has(topic) })
	if len(missing) == 0 {
		return nil
	}
	responses, err := l.admin.CreateTopics(ctx, 1, int16(replicas), configs, missing...)
	if err != nil {
		return fmt.Errorf("cannot create topics: %w", err)
	}
	for _, r := range responses.Sorted() {
		if r.Err != nil && !errors.Is(r.Err, kerr.TopicAlreadyExists) {
			return fmt.Errorf("cannot create the topic %s: %w %s; have it made with one partition and retention.ms=-1", r.Topic, r.Err, r.ErrMessage)
		}
	}
	return nil
}

// Bounds implements log.Log.
func (l *Log) Bounds(ctx context.Context, topic string) (first, next int64, err error) {
	err = retry(ctx, kerr.IsRetriable, func(ctx context.Context) (err error) {
		if first, err = l.listOffset(ctx, topic, -2); err == nil {
			next, err = l.listOffset(ctx, topic, -1)
		}
		return err
	})
	return first, next, err
}

// listOffset asks for the earliest (-2) or latest (-1) offset. It does without
// kadm, whose cached metadata can be from before the topic was made.
func (l *Log) listOffset(ctx context.Context, topic string, which int64) (int64, error) {
	partition := kmsg.NewListOffsetsRequestTopicPartition()
	partition.Timestamp = which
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
func (l *Log) Trim(ctx context.Context, topic string, before int64) error {
	var offsets kadm.Offsets
	offsets.AddOffset(topic, 0, before, -1)
	return retry(ctx, kerr.IsRetriable, func(ctx context.Context) error {
		responses, err := l.admin.DeleteRecords(ctx, offsets)
		return cmp.Or(err, responses.Error())
	})
}
