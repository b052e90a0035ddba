package record

import "strconv"

// AppendJSON appends the record's fields, in order, as a JSON object.
func (r *Record) AppendJSON(dst []byte) []byte {
	dst = append(dst, '{')
	for i := range r.Values {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = r.Values[i].AppendJSON(append(dst, r.Shape.keys[i]...))
	}
	return append(dst, '}')
}

// AppendJSON appends the value as JSON.
func (v Value) AppendJSON(dst []byte) []byte {
	switch {
	case v.kind == KindText:
		return appendQuoted(dst, v.text)
	case v.text != "":
		return append(dst, v.text...)
	case v.kind == KindInt:
		return strconv.AppendInt(dst, v.Int(), 10)
	case v.kind == KindFloat:
		return appendFloat(dst, v.Float())
	case v.kind == KindBool:
		return strconv.AppendBool(dst, v.IsTrue())
	}
	return append(dst, "null"...)
}

func appendQuoted(dst []byte, s string) []byte {
	const hex = "0123456789abcdef"
	dst = append(dst, '"')
	start := 0
	for i := range len(s) {
		c := s[i]
		if c >= ' ' && c != '"' && c != '\\' {
			continue
		}
		dst = append(dst, s[start:i]...)
		start = i + 1
		switch c {
		case '"', '\\':
			dst = append(dst, '\\', c)
		case '\n':
			dst = append(dst, `\n`...)
		case '\r':
			dst = append(dst, `\r`...)
		case '\t':
			dst = append(dst, `\t`...)
		default:
			dst = append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		}
	}
	return append(append(dst, s[start:]...), '"')
}
