package settings

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // containers and gateways often have no zone files

	"github.com/microflow/microflow/microflow/internal/spelling"
)

// Value returns a scalar's text, and whether the node is a scalar.
func (n *Node) Value() (string, bool) {
	switch n.Kind {
	case Scalar:
		return n.Text, true
	case Empty:
		n.Failf("%s has no value; give it one after the colon", n.Name)
	case List, Map:
		n.Failf("%s must be a single value; if it starts with a bracket or a brace, put it in single quotes", n.Name)
	default:
		return "", false
	}
	n.Kind = Broken
	return "", false
}

// String returns a scalar's text, or the fallback.
func (n *Node) String(fallback string) string {
	if text, ok := n.Value(); ok {
		return text
	}
	return fallback
}

// Names returns the distinct scalars of a list.
func (n *Node) Names() []*Node {
	var names []*Node
	seen := map[string]bool{}
	for _, item := range n.Elements() {
		text, ok := item.Value()
		switch {
		case !ok:
		case seen[text]:
			item.Failf("%s lists %q twice; remove one", n.Name, text)
		default:
			seen[text] = true
			names = append(names, item)
		}
	}
	return names
}

// Strings returns the texts of Names.
func (n *Node) Strings() []string {
	var texts []string
	for _, item := range n.Names() {
		texts = append(texts, item.Text)
	}
	return texts
}

// Choice returns one of the given words, or the fallback.
func (n *Node) Choice(fallback string, choices ...string) string {
	text, ok := n.Value()
	if !ok {
		return fallback
	}
	if !slices.Contains(choices, text) {
		n.Failf("%s cannot be %q; %s", n.Name, text, spelling.Hint(text, choices))
		return fallback
	}
	return text
}

// Int returns a whole number from lowest to highest, or the fallback.
func (n *Node) Int(fallback, lowest, highest int64) int64 {
	text, ok := n.Value()
	if !ok {
		return fallback
	}
	value, err := strconv.ParseInt(strings.ReplaceAll(text, "_", ""), 10, 64)
	if err != nil || value < lowest || value > highest {
		n.Failf("%s must be a whole number from %d to %d, not %q", n.Name, lowest, highest, text)
		return fallback
	}
	return value
}

// Float returns a finite number, or the fallback.
func (n *Node) Float(fallback float64) float64 {
	text, ok := n.Value()
	if !ok {
		return fallback
	}
	value, err := strconv.ParseFloat(strings.ReplaceAll(text, "_", ""), 64)
	if err != nil || math.IsNaN(value) || math.IsInf(value, 0) {
		n.Failf("%s must be a number such as 2.5, not %q", n.Name, text)
		return fallback
	}
	return value
}

// NonNegative is Float for a number that is at least zero.
func (n *Node) NonNegative(fallback float64) float64 {
	value := n.Float(fallback)
	if value < 0 {
		n.Failf("%s must not be negative", n.Name)
		return fallback
	}
	return value
}

// Positive is Float for a number above zero.
func (n *Node) Positive(fallback float64) float64 {
	value := n.Float(math.NaN())
	if value <= 0 {
		n.Failf("%s must be above zero", n.Name)
	}
	if value > 0 {
		return value
	}
	return fallback
}

const (
	day         = 24 * time.Hour
	maxDuration = 3660 * day
)

var leadingDays = regexp.MustCompile(`^(\d{1,5})d`)

// Duration returns a length of time of at least lowest, or the fallback.
// It takes Go's units, and d for 24 hours.
func (n *Node) Duration(fallback, lowest time.Duration) time.Duration {
	text, ok := n.Value()
	if !ok {
		return fallback
	}
	var days int
	rest, negative := strings.CutPrefix(strings.ReplaceAll(text, " ", ""), "-")
	if match := leadingDays.FindStringSubmatch(rest); match != nil {
		days, _ = strconv.Atoi(match[1])
		rest = "0s" + rest[len(match[0]):]
	}
	value, err := time.ParseDuration(rest)
	total := value + time.Duration(days)*day
	tooLong := value.Abs() > maxDuration || total > maxDuration
	if negative {
		total = -total
	}
	switch {
	case err != nil:
		fix := ""
		if _, err := strconv.ParseFloat(text, 64); err == nil {
			fix = n.Rewritten(text + "s")
		}
		n.FailWith(fix, "%s must be a length of time with a unit, such as 500ms, 10s, 5m, 1h30m or 7d, not %q", n.Name, text)
	case tooLong:
		n.Failf("%s may be at most %dd", n.Name, maxDuration/day)
	case total < lowest:
		n.Failf("%s must be at least %v, not %s", n.Name, lowest, text)
	default:
		return total
	}
	return fallback
}

// Zone returns a named time zone, or UTC.
func (n *Node) Zone() *time.Location {
	zone, err := LoadZone(n.String("UTC"))
	if err != nil {
		n.Failf("%s: %v", n.Name, err)
		return time.UTC
	}
	return zone
}

// LoadZone finds a zone by its IANA name. It refuses the host's own.
func LoadZone(name string) (*time.Location, error) {
	if name == "Local" || name == "localtime" {
		return nil, errors.New("the host's time zone would make results depend on the node; name a zone such as Europe/Berlin")
	}
	zone, err := time.LoadLocation(name)
	if err != nil {
		return nil, errors.New("there is no time zone " + strconv.Quote(name) + "; use a name such as UTC, Europe/Berlin or America/Chicago")
	}
	return zone, nil
}

var validName = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_-]{0,63}$`)

// CheckName reports a name that could not be part of a topic's or a file's.
func (n *Node) CheckName(what, name string) {
	if err := CheckName(what, name); err != nil {
		n.Failf("%v", err)
	}
}

// CheckName returns an error for a name that could not be part of a topic's or a file's.
func CheckName(what, name string) error {
	if validName.MatchString(name) {
		return nil
	}
	return fmt.Errorf("%q cannot name %s, since names become those of topics and files; "+
		"use up to 64 ASCII letters, digits, _ and -, and no - at the start", name, what)
}
