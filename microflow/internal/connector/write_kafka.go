package connector

import (
	"cmp"
	"context"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/microflow/microflow/microflow/internal/operator"
	"github.com/microflow/microflow/microflow/internal/record"
	"github.com/microflow/microflow/microflow/internal/stream"
)

var writeKafkaSpec = operator.Spec{
	Name: "write_kafka",
	Role: operator.RoleSink,
	Doc: "Writes each record to a Kafka topic as a JSON object, exactly once for a reader with `isolation.level=read_committed`. " +
		"The message's key is the vertex's `key`, which chooses the partition as Kafka's Java client would. Records without a key all go to one partition, in order. " +
		"A topic that does not exist is created with the broker's defaults.\n\n" +
		"A transaction takes whatever has arrived, and commits the count of records with it as an offset of the group `microflow.FLOW.VERTEX`, " +
		"which is also the transactional id. So two flows of one name must not write to one cluster.",
	Settings: slices.Concat([]operator.Setting{{Name: "topic", Doc: "The topic."}}, kafkaAccessSettings),
	Example:  operator.Example{Vertex: "key: pump\nwrite_kafka:\n  topic: alerts", NeedsService: true},
	Build: func(s *operator.Setup) operator.Definition {
		access := checkKafkaAccess(s)
		return operator.Definition{
			Topic: access.topic, Meaning: access.topic,
			OpenSink: func(ctx context.Context, env operator.Environment) (operator.Sink, error) {
				return openKafkaSink(ctx, env, access, s.Key)
			},
		}
	},
}

// kafkaSink numbers its records, and skips those that a transaction has committed.
type kafkaSink struct {
	env     operator.Environment
	key     []record.Field
	out     *transactor
	leading bool
	// place counts the records given, and held those that were committed before Lead.
	place, held sentPlace
	batch       []*kgo.Record
	bytes       int
	err         error
}

// sentPlace is how many records have been sent.
type sentPlace struct {
	// Series tells this count from that of a flow that was started over.
	Series uint64 `json:"series,string"`
	Number int64  `json:"number"`
	Sum    uint32 `json:"sum"`
}

func openKafkaSink(ctx context.Context, env operator.Environment, access kafkaAccess, key []string) (*kafkaSink, error) {
	s := &kafkaSink{env: env, key: record.Fields(key), place: sentPlace{Series: env.Generation}}
	_, err := env.Place("", &s.place)
	if err == nil {
		s.out, err = openTransactor(ctx, &env, access)
	}
	return s, err
}

func (s *kafkaSink) Lead(ctx context.Context, _ bool) (err error) {
	if s.held, err = s.out.claim(ctx); err != nil {
		return err
	}
	if s.held.Series != s.place.Series {
		if s.held = (sentPlace{}); s.place.Number > 0 {
			s.env.Notify(fmt.Sprintf("warning: the group %s has no count of the records sent, as after a week's pause; going on from the checkpoint, "+
				"which repeats its last moments if the run before was killed", s.out.owner))
		}
	}
	s.leading = true
	s.out.start(max(s.held.Number, s.place.Number))
	// A stale copy may have taken the id from the owner, but must not go on to use it.
	return cmp.Or(s.env.Owns(ctx), s.check())
}

func (s *kafkaSink) check() error {
	if s.place.Number == s.held.Number && s.place.Sum != s.held.Sum {
		return stream.ErrDiverged
	}
	return nil
}

func (s *kafkaSink) Behind() bool { return s.place.Number < s.held.Number }

func (s *kafkaSink) Write(r *record.Record) error {
	const flushBytes = 256 << 10
	both := r.AppendJSON(nil)
	message, size := &kgo.Record{}, len(both)
	both, keyed := record.AppendPlainKey(both, s.key, r)
	if message.Value = both[:size]; keyed {
		message.Key = both[size:]
	}
	silent := !s.leading || s.Behind()
	if s.place.Number, s.place.Sum = s.place.Number+1, crc32.Update(s.place.Sum, castagnoli, message.Value); silent {
		s.err = cmp.Or(s.err, s.check())
	} else if s.batch, s.bytes = append(s.batch, message), s.bytes+len(both); s.bytes >= flushBytes {
		s.err = s.Flush()
	}
	return nil
}

func (s *kafkaSink) Flush() error {
	if s.err == nil {
		s.err = s.out.send(s.batch, s.bytes, s.place)
	}
	s.batch, s.bytes = s.batch[:0], 0
	return s.err
}

func (s *kafkaSink) End() error {
	if s.Behind() {
		return stream.ErrDiverged
	}
	return nil
}

func (s *kafkaSink) Place() (any, func(context.Context) error) {
	place := s.place
	return place, func(ctx context.Context) error { return s.out.await(ctx, place.Number) }
}

func (s *kafkaSink) Close() error {
	s.out.close()
	return nil
}
