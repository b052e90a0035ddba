package record

import "encoding/binary"

// AppendStamp appends a record's event time and position; see docs/formats.md.
func AppendStamp(dst []byte, r *Record) []byte {
	dst = AppendRoot(dst, &r.Root)
	dst = binary.AppendVarint(dst, r.Time-r.Root.At) // usually small; wraps around and back if not
	return append(binary.AppendUvarint(dst, uint64(len(r.Path))), r.Path...)
}

// AppendRoot appends a root.
func AppendRoot(dst []byte, root *Root) []byte {
	vertex := uint64(root.Vertex) << 1
	if root.Timer {
		vertex |= 1
	}
	dst = binary.BigEndian.AppendUint64(dst, uint64(root.At))
	dst = binary.AppendUvarint(binary.AppendUvarint(dst, vertex), root.Number)
	return append(binary.AppendUvarint(dst, uint64(len(root.Name))), root.Name...)
}

// Cutter takes values off the front of some bytes. Once they run short it is
// Damaged, and gives zeros.
type Cutter struct {
	Rest    []byte
	Damaged bool
}

// Bytes takes n bytes.
func (c *Cutter) Bytes(n uint64) []byte {
	if n > uint64(len(c.Rest)) {
		c.Rest, c.Damaged = nil, true
		return nil
	}
	taken := c.Rest[:n]
	c.Rest = c.Rest[n:]
	return taken
}

// Uint64 takes eight bytes.
func (c *Cutter) Uint64() uint64 {
	if b := c.Bytes(8); b != nil {
		return binary.BigEndian.Uint64(b)
	}
	return 0
}

// Uvarint takes a number of variable length.
func (c *Cutter) Uvarint() uint64 {
	value, n := binary.Uvarint(c.Rest)
	if n <= 0 {
		c.Rest, c.Damaged = nil, true
		return 0
	}
	c.Rest = c.Rest[n:]
	return value
}

// Stamp takes what AppendStamp wrote.
func (c *Cutter) Stamp(r *Record) {
	c.Root(&r.Root)
	zigzag := c.Uvarint()
	r.Time = r.Root.At + (int64(zigzag>>1) ^ -int64(zigzag&1))
	r.Path = append([]byte(nil), c.Bytes(c.Uvarint())...)
}

// Root takes what AppendRoot wrote. It allocates only if the name differs from the one in root.
func (c *Cutter) Root(root *Root) {
	root.At = int64(c.Uint64())
	vertex := c.Uvarint()
	root.Vertex, root.Timer, root.Number = uint32(vertex>>1), vertex&1 == 1, c.Uvarint()
	if name := c.Bytes(c.Uvarint()); string(name) != root.Name {
		root.Name = string(name)
	}
}
