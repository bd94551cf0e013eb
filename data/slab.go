package data

// Blocks double from a small start, so that a quiet stream holds little, up to a
// size at which allocation costs next to nothing per record.
const (
	minBlock      = 64
	maxValueBlock = 1 << 10
	maxByteBlock  = 32 << 10
	// maxChained blocks may keep each other alive. The rest of the last one is wasted.
	maxChained = 32
)

// Slab carves the slices that values need from larger blocks. It never reuses
// memory: the garbage collector frees a block with the last value in it.
// The zero Slab is ready for use by one goroutine. A nil *Slab allocates each slice.
type Slab struct {
	values     []Value
	bytes      []byte
	valueBlock int
	byteBlock  int
	chained    int // the blocks of values since the last cut
}

// NextRecord must be called between records by whoever keeps a slab for nested values. A record
// that straddles two blocks ties the newer to the older, and that chain would keep all alive.
func (s *Slab) NextRecord() {
	if s.chained >= maxChained {
		s.values, s.chained = nil, 0
	}
}

// Values returns n null values to fill in.
func (s *Slab) Values(n int) []Value {
	if s == nil {
		return make([]Value, n)
	}
	if n > len(s.values) {
		s.chained++
	}
	return carve(&s.values, &s.valueBlock, maxValueBlock, n)
}

// Clone returns a copy of values, with room to append so many more.
func (s *Slab) Clone(values []Value, more int) []Value {
	return append(s.Values(len(values) + more)[:0], values...)
}

// Bytes returns n zero bytes to fill in.
func (s *Slab) Bytes(n int) []byte {
	if s == nil {
		return make([]byte, n)
	}
	return carve(&s.bytes, &s.byteBlock, maxByteBlock, n)
}

// Copy returns a copy of b, for bytes whose buffer will be reused.
func (s *Slab) Copy(b []byte) []byte {
	c := s.Bytes(len(b))
	copy(c, b)
	return c
}

func carve[T any](free *[]T, block *int, maxBlock, n int) []T {
	if n > len(*free) || *free == nil {
		if n > maxBlock/4 {
			return make([]T, n)
		}
		*block = min(max(2**block, 2*n, minBlock), maxBlock)
		*free = make([]T, *block)
	}
	carved := (*free)[:n:n]
	*free = (*free)[n:]
	return carved
}
