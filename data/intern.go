package data

import (
	"encoding/binary"
	"runtime"
	"sync"
	"weak"
)

// interned makes equal schemas one pointer. It holds them weakly, so it is as
// large as the set in use, and no caller can observe its state.
var interned = struct {
	sync.Mutex
	schemas map[string]weak.Pointer[Schema]
	lastID  uint64
}{schemas: map[string]weak.Pointer[Schema]{}}

func intern(spec Spec) (*Schema, error) {
	var buf [256]byte
	identity := spec.appendIdentity(buf[:0])

	interned.Lock()
	defer interned.Unlock()
	if s := interned.schemas[string(identity)].Value(); s != nil {
		return s, nil
	}
	s, err := build(spec)
	if err != nil {
		return nil, err
	}
	interned.lastID++
	s.id = interned.lastID
	key := string(identity)
	interned.schemas[key] = weak.Make(s)
	runtime.AddCleanup(s, forget, key)
	return s, nil
}

func forget(key string) {
	interned.Lock()
	defer interned.Unlock()
	if interned.schemas[key].Value() == nil { // an equal schema may have taken its place
		delete(interned.schemas, key)
	}
}

func (spec *Spec) appendIdentity(dst []byte) []byte {
	version, versioned := spec.Version.Get()
	dst = append(dst, byte(spec.Type), byte(spec.Basis))
	dst = Bool(spec.Optional).AppendIdentity(dst)
	dst = Bool(versioned).AppendIdentity(dst)
	dst = binary.AppendVarint(dst, int64(version))
	dst = appendCounted(appendCounted(dst, spec.Name), spec.Doc)
	dst = spec.Default.AppendIdentity(dst)
	dst = binary.AppendUvarint(dst, uint64(len(spec.Parameters)))
	for _, p := range spec.Parameters {
		dst = appendCounted(appendCounted(dst, p.Name), p.Value)
	}
	for _, part := range [...]*Schema{spec.Key, spec.Elem} {
		if part != nil {
			dst = binary.AppendUvarint(dst, part.id)
		}
	}
	for _, f := range spec.Fields {
		dst = binary.AppendUvarint(appendCounted(dst, f.Name), f.Schema.id)
	}
	return dst
}
