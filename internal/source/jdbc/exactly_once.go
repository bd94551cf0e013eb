package jdbc

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"maps"
	"slices"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/plugin"
)

const (
	// aheadMember of an offset lists the hot rows that were delivered ahead of it, so that a restart
	// does not repeat them. It is written only with transactions, and Java passes over it.
	aheadMember = "millrace.ahead.v1"
	// maxRemembered bounds that list. Further hot rows wait until they rest.
	maxRemembered = 2000
	// aheadEntry is the size of the digests of one row's identity and version.
	aheadEntry = 16
)

// Replay implements plugin.Replayer.
func (s *source) Replay() plugin.Replay {
	if !s.stamped && !s.numbered {
		return plugin.Replay{Unable: "mode bulk reads all rows again at each poll"}
	}
	return plugin.Replay{}
}

// digest is never 0.
func digest(text []byte) uint64 {
	sum := sha256.Sum256(text)
	return max(binary.BigEndian.Uint64(sum[:]), 1)
}

func versionOf(values []data.Value) uint64 { return digest([]byte(data.Array(values).String())) }

// remembered returns the value of aheadMember, or "".
func (h *hotRows) remembered() string {
	if h.ahead == 0 {
		return ""
	}
	var list []byte
	for _, id := range slices.Sorted(maps.Keys(h.watched)) {
		if sent := h.watched[id].sent; sent != 0 {
			list = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(list, id), sent)
		}
	}
	return base64.StdEncoding.EncodeToString(list)
}

// recall is the reverse.
func recall(remembered string) (hotRows, error) {
	list, err := base64.StdEncoding.DecodeString(remembered)
	if err != nil || len(list)%aheadEntry != 0 {
		return hotRows{}, errors.New("has a damaged member " + aheadMember)
	}
	watched := map[uint64]watchedRow{}
	for entry := range slices.Chunk(list, aheadEntry) {
		watched[binary.BigEndian.Uint64(entry)] = watchedRow{sent: max(binary.BigEndian.Uint64(entry[8:]), 1)}
	}
	return hotRows{watched: watched, ahead: len(watched)}, nil
}
