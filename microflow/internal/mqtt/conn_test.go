package mqtt

import (
	"bufio"
	"bytes"
	"io"
	"net"
	"strings"
	"testing"
)

func TestFilters(t *testing.T) {
	for _, c := range []struct {
		filter, topic string
		want          bool
	}{
		{"a/+/c", "a/b/c", true}, {"a/+", "a/b/c", false}, {"a/+", "a/", true}, {"a/#", "a", true}, {"a/b", "a", false},
		{"a/+/c", "a/b/#", true}, {"+/b", "a/c/#", false}, {"#", "$SYS/x", false}, {"$SYS/#", "$SYS/x", true}, {"$share/g/a/+", "a/b", true},
	} {
		if Overlap(Levels(c.filter), strings.Split(c.topic, "/")) != c.want || CheckFilter(c.filter) != nil {
			t.Errorf("%+v", c)
		}
	}
	for _, filter := range []string{"", "a+", "#/a", "a\x00"} {
		if CheckFilter(filter) == nil {
			t.Errorf("%q is taken", filter)
		}
	}
}

func TestABrokerThatIsOlderOrNoneIsToldApart(t *testing.T) {
	for answer, want := range map[string]string{"\x20\x02\x00\x01": WrongVersion.Error(), "": ErrHungUp.Error(), "HTTP/1.1 400": "not answer as an MQTT broker"} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		go func() {
			if conn, err := listener.Accept(); err == nil {
				_, _ = conn.Read(make([]byte, 1024))
				_, _ = io.WriteString(conn, answer)
				_ = conn.Close()
			}
		}()
		if _, err := Dial(t.Context(), Config{Address: listener.Addr().String(), Version: V5, ClientID: "c"}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v", answer, err)
		}
		_ = listener.Close()
	}
}

// FuzzRead checks that no bytes from a broker give more than the limit, or an answer without its code.
func FuzzRead(f *testing.F) {
	f.Add([]byte("\x32\x0c\x00\x01t\x00\x07\x00abcdef\x40\x02\x00\x01\xe0\x00"), true)
	f.Add([]byte("\x20\x02\x01\x00\x90\x03\x00\x01\x01\x30\xff\xff\xff\x7f\x00\x01t"), false)
	socket, _ := net.Pipe()
	f.Fuzz(func(t *testing.T, input []byte, isV5 bool) {
		c := &Conn{socket: socket, dialect: map[bool]dialect{false: version3{}, true: version5{}}[isV5], maxPayload: 4}
		in := bufio.NewReader(bytes.NewReader(input))
		for p, err := c.read(in); err == nil; p, err = c.read(in) {
			if len(p.Payload) > c.maxPayload || len(p.Codes) == 0 && (p.Kind == connected || p.Kind == disconnected || p.Kind == Published) {
				t.Fatalf("got %+v", p)
			}
		}
	})
}
