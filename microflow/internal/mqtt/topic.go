package mqtt

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
)

// maxTopicBytes is the protocol's limit.
const maxTopicBytes = 65535

// CheckTopic returns an error for one that a broker would hang up on.
func CheckTopic(topic string) error {
	switch {
	case topic == "" || len(topic) > maxTopicBytes:
		return fmt.Errorf("a topic must have from 1 to %d bytes", maxTopicBytes)
	case strings.ContainsFunc(topic, func(c rune) bool { return unicode.IsControl(c) || c&0xfffe == 0xfffe || c >= 0xfdd0 && c <= 0xfdef }):
		return errors.New("a topic cannot have control characters")
	}
	return nil
}

// CheckFilter returns an error for one that cannot be subscribed to.
func CheckFilter(filter string) error {
	levels := strings.Split(filter, "/")
	for i, level := range levels {
		if strings.ContainsAny(level, "+#") && level != "+" && (level != "#" || i < len(levels)-1) {
			return errors.New("a + must be a whole level, and a # the whole last one, as in plant/+/pump/#")
		}
	}
	return CheckTopic(filter)
}

// Levels returns those of a filter that a topic is held against, which leaves out the start of a shared subscription.
func Levels(filter string) []string {
	levels := strings.Split(filter, "/")
	if len(levels) > 2 && levels[0] == "$share" {
		return levels[2:]
	}
	return levels
}

// Matches reports whether the levels of a filter take in those of a topic.
func Matches(filter, topic []string) bool {
	for i, level := range filter {
		switch {
		case (level == "#" || level == "+") && i == 0 && strings.HasPrefix(topic[0], "$"):
			return false
		case level == "#":
			return true
		case i == len(topic) || level != "+" && level != topic[i]:
			return false
		}
	}
	return len(filter) == len(topic)
}
