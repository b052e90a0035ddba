package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/microflow/microflow/microflow/internal/control"
	"github.com/microflow/microflow/microflow/internal/log"
)

// empty drops what some topics hold now, provided that a check then passes.
// The check comes second so that a copy which stands still in between drops nothing newer.
func empty(ctx context.Context, store log.Log, topics []string, check func(context.Context) error) error {
	ends := map[string]int64{}
	for _, topic := range topics {
		first, next, err := store.Bounds(ctx, topic)
		if err != nil {
			return fmt.Errorf("topic %s: %w", topic, err)
		} else if first < next {
			ends[topic] = next
		}
	}
	if len(ends) == 0 {
		return nil
	}
	if err := check(ctx); err != nil {
		return err
	}
	for topic, end := range ends {
		if err := store.Trim(ctx, topic, end); err != nil {
			return fmt.Errorf("topic %s: %w", topic, err)
		}
	}
	return nil
}

// sweep empties the topics that only earlier generations used, once nothing needs them.
func sweep(ctx context.Context, store log.Log, client *control.Client) error {
	look := func() (generation uint64, topics []string, known bool) {
		client.View(func(f *control.Flow) {
			if topics, known = f.Sweepable(); f.Current != nil {
				generation = f.Current.ID
			}
		})
		return generation, topics, known
	}
	generation, topics, known := look()
	if !known {
		return nil
	}
	var err error
	if len(topics) > 0 {
		err = store.Create(ctx, topics...) // it also opens those of an embedded log
	}
	if err == nil {
		err = empty(ctx, store, topics, func(ctx context.Context) error {
			err := client.Send(ctx, control.Message{Kind: control.Alive})
			if now, _, known := look(); now != generation || !known {
				return log.ErrFenced
			}
			return err
		})
	}
	if errors.Is(err, log.ErrFenced) {
		return nil
	} else if err != nil {
		return err
	}
	return client.Send(ctx, control.Message{Kind: control.Sweep, Generation: generation})
}
