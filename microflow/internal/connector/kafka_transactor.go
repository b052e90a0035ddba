package connector

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/microflow/microflow/microflow/internal/log"
	"github.com/microflow/microflow/microflow/internal/log/kafka"
	"github.com/microflow/microflow/microflow/internal/operator"
)

// transactor commits records to a topic in the background, each transaction with the count so far.
type transactor struct {
	kafkaAccess
	client *kgo.Client
	// ctx ends with the first error, or with close.
	ctx    context.Context
	fail   context.CancelCauseFunc
	worker sync.WaitGroup

	mu sync.Mutex
	// queue has the records up to place that no transaction has taken.
	queue     []*kgo.Record
	bytes     int
	place     sentPlace
	committed int64
	// changed is closed, and replaced, whenever the fields above change.
	changed chan struct{}
}

func openTransactor(ctx context.Context, env *operator.Environment, access kafkaAccess) (*transactor, error) {
	byKey := kgo.StickyKeyPartitioner(nil)
	client, err := access.connect(ctx, env,
		kgo.TransactionalID(access.owner), kgo.TransactionTimeout(30*time.Second), kgo.ConcurrentTransactionsBackoff(time.Millisecond),
		kgo.DefaultProduceTopic(access.topic), kgo.ProducerLinger(0), kgo.ProducerBatchMaxBytes(1<<20), kgo.UnknownTopicRetries(50),
		kgo.RecordPartitioner(kgo.BasicConsistentPartitioner(func(topic string) func(*kgo.Record, int) int {
			hashed := byKey.ForTopic(topic)
			return func(r *kgo.Record, partitions int) int {
				if r.Key == nil {
					return 0
				}
				return hashed.Partition(r, partitions)
			}
		})))
	if err != nil {
		return nil, err
	}
	t := &transactor{kafkaAccess: access, client: client, changed: make(chan struct{})}
	if err = t.prepare(ctx); err != nil {
		client.Close()
		return nil, fmt.Errorf("topic %s: %w", t.topic, err)
	}
	t.ctx, t.fail = context.WithCancelCause(ctx)
	return t, nil
}

// prepare makes the topic if need be, and the connections that a take-over would otherwise wait for.
func (t *transactor) prepare(ctx context.Context) error {
	admin := kadm.NewClient(t.client)
	_, err := t.partitions(ctx, t.client)
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		if _, err = admin.CreateTopic(ctx, -1, -1, nil, t.topic); err != nil && !errors.Is(err, kerr.TopicAlreadyExists) {
			return fmt.Errorf("cannot create it: %w; have it made", err)
		}
	} else if err != nil && !kerr.IsRetriable(err) {
		return err
	}
	_, _ = admin.FetchOffsets(ctx, t.owner)
	_ = t.client.EnsureProduceConnectionIsOpen(ctx, -1)
	return nil
}

// claim fences every other copy, which aborts its open transaction, and only then reads what was committed.
func (t *transactor) claim(ctx context.Context) (held sentPlace, err error) {
	err = kafka.Retry(ctx, kerr.IsRetriable, func(ctx context.Context) error {
		_, _, err := t.client.ProducerID(ctx)
		return err
	})
	if err != nil {
		return held, fmt.Errorf("cannot take the transactional id %s: %w; the cluster must allow transactions, "+
			"which on one broker takes transaction.state.log.replication.factor=1 and transaction.state.log.min.isr=1", t.owner, err)
	}
	err = kafka.Retry(ctx, kerr.IsRetriable, func(ctx context.Context) error {
		offsets, err := kadm.NewClient(t.client).FetchOffsets(kadm.RequireStable(ctx), t.owner)
		if offset, ok := offsets.Lookup(t.topic, 0); ok && offset.Err == nil {
			held.Number = offset.At
			_, _ = fmt.Sscanf(offset.Metadata, metadataFormat, &held.Series, &held.Sum) // or else it is of no series
		}
		if errors.Is(err, kerr.GroupIDNotFound) {
			return nil
		}
		return cmp.Or(err, offsets.Error())
	})
	return held, err
}

// metadataFormat has the version, the series and the checksum.
const metadataFormat = "1:%x:%x"

func (t *transactor) start(committed int64) {
	t.update(func() { t.committed = committed })
	t.worker.Go(func() {
		for t.until(t.ctx, func() bool { return len(t.queue) > 0 }) == nil {
			var records []*kgo.Record
			var place sentPlace
			t.update(func() { records, place, t.queue, t.bytes = t.queue, t.place, nil, 0 })
			if err := t.commit(records, place); err != nil {
				t.fail(t.explain(err))
				return
			}
			t.update(func() { t.committed = place.Number })
		}
	})
}

func (t *transactor) explain(err error) error {
	// After any of these, claiming the id again shows what was committed.
	for _, lost := range []error{
		kerr.ProducerFenced, kerr.InvalidProducerEpoch, kerr.InvalidTxnState, kerr.InvalidProducerIDMapping, kerr.TransactionAbortable, kerr.UnknownProducerID,
	} {
		if errors.Is(err, lost) || kafka.IsOutage(err) {
			return lostClaim{fmt.Errorf("a transaction of %s failed: %w", t.owner, err)}
		}
	}
	return fmt.Errorf("topic %s: %w", t.topic, err)
}

// lostClaim is a log.ErrFenced in its own words.
type lostClaim struct{ error }

func (lostClaim) Is(target error) bool { return target == log.ErrFenced }

func (t *transactor) commit(records []*kgo.Record, place sentPlace) error {
	if err := t.client.BeginTransaction(); err != nil {
		return err
	}
	if err := t.client.ProduceSync(t.ctx, records...).FirstErr(); err != nil {
		return err
	}
	// The count is tried again for as long as an outage lasts, as the records are.
	for pause := time.Millisecond; ; pause = min(2*pause, time.Second) {
		switch err := t.addCount(place); {
		case err == nil:
			return t.client.EndTransaction(t.ctx, kgo.TryCommit)
		case !kerr.IsRetriable(err) && !errors.Is(err, kerr.ConcurrentTransactions) && !kafka.IsOutage(err):
			return err
		}
		select {
		case <-time.After(pause):
		case <-t.ctx.Done():
			return t.ctx.Err()
		}
	}
}

// addCount puts the place in the open transaction. The client does this only for a group that it has joined.
func (t *transactor) addCount(place sentPlace) error {
	id, epoch, err := t.client.ProducerID(t.ctx)
	if err != nil {
		return err
	}
	add := kmsg.NewPtrAddOffsetsToTxnRequest()
	add.TransactionalID, add.ProducerID, add.ProducerEpoch, add.Group = t.owner, id, epoch, t.owner
	if added, err := add.RequestWith(t.ctx, t.client); err != nil {
		return err
	} else if added.ErrorCode != 0 {
		return kerr.ErrorForCode(added.ErrorCode)
	}
	count := kmsg.NewTxnOffsetCommitRequestTopicPartition()
	count.Offset, count.Metadata = place.Number, new(fmt.Sprintf(metadataFormat, place.Series, place.Sum))
	commit := kmsg.NewPtrTxnOffsetCommitRequest()
	commit.TransactionalID, commit.ProducerID, commit.ProducerEpoch, commit.Group = t.owner, id, epoch, t.owner
	commit.Topics = []kmsg.TxnOffsetCommitRequestTopic{{Topic: t.topic, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{count}}}
	response, err := commit.RequestWith(t.ctx, t.client)
	if err != nil || len(response.Topics) == 0 || len(response.Topics[0].Partitions) == 0 {
		return cmp.Or(err, error(kerr.UnknownTopicOrPartition))
	}
	return kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode)
}

// send queues the records up to a place, and waits only while the queue is full.
func (t *transactor) send(records []*kgo.Record, bytes int, place sentPlace) error {
	const fullBytes, fullRecords = 4 << 20, 20_000
	if len(records) == 0 {
		return context.Cause(t.ctx)
	}
	t.update(func() { t.queue, t.bytes, t.place = append(t.queue, records...), t.bytes+bytes, place })
	return cmp.Or(context.Cause(t.ctx), t.until(t.ctx, func() bool { return t.bytes < fullBytes && len(t.queue) < fullRecords }))
}

func (t *transactor) await(ctx context.Context, number int64) error {
	return t.until(ctx, func() bool { return t.committed >= number })
}

func (t *transactor) update(change func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change()
	close(t.changed)
	t.changed = make(chan struct{})
}

func (t *transactor) until(ctx context.Context, condition func() bool) error {
	for {
		t.mu.Lock()
		met, changed := condition(), t.changed
		t.mu.Unlock()
		if met {
			return nil
		}
		select {
		case <-changed:
		case <-t.ctx.Done():
			return context.Cause(t.ctx)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (t *transactor) close() {
	t.fail(nil)
	t.client.Close()
	t.worker.Wait()
}
