package main

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/valyala/fastjson"
)

// observer reads a topic from outside, checks every record, and times the gaps between new ones.
type observer struct {
	client *kgo.Client
	keys   int64
	// repeats says that the topic is microflow's own, whose readers drop records that they have seen.
	repeats bool
	counts  []int64
	done    chan struct{}

	mu sync.Mutex
	// next is the row that is due, last when the one before came, and longest the longest wait since take.
	next    int64
	last    time.Time
	longest time.Duration
	err     error
	// waits has the gaps since take that are longer than the source's own.
	waits []wait
}

type wait struct{ from, to time.Time }

func observe(brokers, topic string, keys int64, repeats bool) (*observer, error) {
	client, err := kgo.NewClient(kgo.SeedBrokers(brokers), kgo.ConsumeTopics(topic), kgo.ConsumeResetOffset(kgo.NewOffset().AtEnd()),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.MetadataMinAge(100*time.Millisecond))
	if err != nil {
		return nil, err
	}
	o := &observer{client: client, keys: keys, repeats: repeats, counts: make([]int64, keys), done: make(chan struct{})}
	go func() {
		defer close(o.done)
		var parser fastjson.Parser
		for fetches := client.PollFetches(context.Background()); !fetches.IsClientClosed(); fetches = client.PollFetches(context.Background()) {
			now := time.Now()
			o.mu.Lock()
			fetches.EachRecord(func(r *kgo.Record) {
				if value, err := parser.ParseBytes(r.Value); r.Value != nil && o.err == nil {
					o.err = cmp.Or(err, o.see(value.GetInt64("row"), value.GetInt64("count"), now))
				}
			})
			o.mu.Unlock()
		}
	}()
	return o, nil
}

func (o *observer) see(row, count int64, now time.Time) error {
	for ; o.last.IsZero() && o.next < row; o.next++ { // those before it began to read
		o.counts[keyOf(o.next, o.keys)]++
	}
	if row < o.next && o.repeats {
		return nil
	}
	key := keyOf(row, o.keys)
	if o.counts[key]++; row != o.next || count != o.counts[key] {
		return fmt.Errorf("got row %d with the count %d, want row %d with %d", row, count, o.next, o.counts[key])
	}
	if !o.last.IsZero() {
		o.longest = max(o.longest, now.Sub(o.last))
	}
	if now.Sub(o.last) > 2*time.Millisecond {
		o.waits = append(o.waits, wait{o.last, now})
	}
	o.next, o.last = row+1, now
	return nil
}

// take returns the longest gap since the call before, the one that is still open included, and the rows so far.
func (o *observer) take() (longest time.Duration, rows int64, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	longest, o.longest, o.waits = max(o.longest, time.Since(o.last)), 0, nil
	return longest, o.next, o.err
}

// around returns the longest gap since take, in milliseconds, that comes within a tenth of a second of a moment.
func (o *observer) around(moment time.Time) (longest float64) {
	const reach = 100 * time.Millisecond
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, w := range o.waits {
		if w.to.After(moment.Add(-reach)) && w.from.Before(moment.Add(reach)) {
			longest = max(longest, w.to.Sub(w.from).Seconds()*1000)
		}
	}
	return longest
}

func (o *observer) close() {
	o.client.Close()
	<-o.done
}
