package kafka

import (
	"context"
	"errors"
	"net"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

func TestAnOutageIsOutlastedAndARefusalIsNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		back := time.Now().Add(time.Hour)
		err := outlast(t.Context(), func(context.Context) error {
			if time.Now().Before(back) {
				return &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}
			}
			return kerr.UnknownTopicOrPartition
		})
		if !errors.Is(err, kerr.UnknownTopicOrPartition) || time.Now().Before(back) {
			t.Errorf("got %v, %v before the broker was back", err, time.Until(back))
		}
	})
}
