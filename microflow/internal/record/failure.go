package record

// FailureShape is the shape of the records on an errors output.
var FailureShape = NewShape("vertex", "cause", "origin", "text")

// Failure describes input that a vertex could not read or compute.
// The texts are cut short so that it always fits in MaxBytes.
func Failure(vertex string, cause error, root *Root, text string) Record {
	const maxCause, maxText = 2 << 10, 128 << 10
	return Record{
		Shape: FailureShape,
		Values: []Value{
			Text(vertex), Text(Shorten(cause.Error(), maxCause)), Text(root.Origin()), Text(Shorten(text, maxText)),
		},
		Time:     root.At,
		Position: Position{Root: *root},
	}
}

// DescribeFailure returns the origin and cause of a record made by Failure.
func DescribeFailure(r *Record) string {
	return r.Values[2].String() + ": " + r.Values[1].String()
}

// Shorten cuts s to about limit bytes, at the start of a character.
func Shorten(s string, limit int) string {
	for i := range s {
		if i >= limit {
			return s[:i] + "…"
		}
	}
	return s
}
