package table

import (
	"bufio"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
)

const chunkBytes = 64 << 10

// decode undoes gzip and UTF-16, and drops a byte order mark.
func decode(in io.Reader) (*bufio.Reader, error) {
	text := bufio.NewReaderSize(in, chunkBytes)
	start, err := text.Peek(2)
	if string(start) == "\x1f\x8b" {
		unzipped, zipErr := gzip.NewReader(text)
		if zipErr != nil {
			return nil, fmt.Errorf("damaged gzip data: %w; unpack the file by hand to see what is left", zipErr)
		}
		text = bufio.NewReaderSize(unzipped, chunkBytes)
		start, err = text.Peek(2)
	}
	if errors.Is(err, io.EOF) {
		return text, nil
	} else if err != nil {
		return nil, err
	}

	utf16 := func(order unicode.Endianness) (*bufio.Reader, error) {
		return bufio.NewReaderSize(unicode.UTF16(order, unicode.UseBOM).NewDecoder().Reader(text), chunkBytes), nil
	}
	switch {
	case string(start) == "\xff\xfe" || start[0] != 0 && start[1] == 0:
		return utf16(unicode.LittleEndian)
	case string(start) == "\xfe\xff" || start[0] == 0 && start[1] != 0:
		return utf16(unicode.BigEndian)
	case startsWith(text, "\xef\xbb\xbf"):
		_, err = text.Discard(3)
	case startsWith(text, "PK\x03\x04") || startsWith(text, "\xd0\xcf\x11\xe0"):
		err = errors.New("this is a workbook or an archive, not text; save the sheet as CSV")
	case startsWith(text, "PAR1\x15") || start[0] == 0:
		err = errors.New("this is a binary file; export it as CSV or JSON Lines")
	}
	return text, err
}

// startsWith looks ahead no further than it must, since the input may be live.
func startsWith(text *bufio.Reader, prefix string) bool {
	for n := 1; n <= len(prefix); n++ {
		if start, _ := text.Peek(n); string(start) != prefix[:n] {
			return false
		}
	}
	return true
}

// asUTF8 reads a line that is not UTF-8 as Windows-1252, which covers Latin-1.
// It decides line by line, so that the result does not depend on how input arrives.
func asUTF8(line string) string {
	if utf8.ValidString(line) {
		return line
	}
	converted, _ := charmap.Windows1252.NewDecoder().String(line) // takes every byte
	return converted
}
