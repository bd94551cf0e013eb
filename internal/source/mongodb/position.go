package mongodb

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/millrace-cdc/millrace/internal/java"
	"github.com/millrace-cdc/millrace/plugin"
)

// Position is how far a capture has come. The zero Position streams from now.
type Position struct {
	// Token is the resume token after which the stream continues. Each position that a [Consumer] seals has one.
	Token bson.Raw
	// Time is where the stream starts if there is no Token.
	Time bson.Timestamp
	// Copying says that existing documents are still to be copied.
	Copying bool
	// Progress says which of them are done, as text for an offset's [ProgressKey]. Empty means none.
	Progress string
}

// ProgressKey is the member of an offset that holds [Position.Progress]. The Java connectors pass over it.
const ProgressKey = "millrace_copy_progress"

func (p Position) equal(other Position) bool {
	return bytes.Equal(p.Token, other.Token) && p.Copying == other.Copying && p.Progress == other.Progress
}

// ClusterTime returns the position's place in the oplog.
func (p Position) ClusterTime() bson.Timestamp {
	// A token's data is a key in hex that starts with a type byte and the time.
	const timestampType, length = 0x82, 9
	digits := text(field(p.Token, "_data"))
	var key [length]byte
	if n, _ := hex.Decode(key[:], digits[:min(len(digits), 2*length)]); n < length || key[0] != timestampType {
		return p.Time
	}
	return bson.Timestamp{T: binary.BigEndian.Uint32(key[1:]), I: binary.BigEndian.Uint32(key[5:])}
}

// TokenOf returns the resume token with the given _data.
func TokenOf(data string) bson.Raw {
	return bson.Raw(bsoncore.NewDocumentBuilder().AppendString("_data", data).Build())
}

func wallClock(t bson.Timestamp) time.Time { return time.Unix(int64(t.T), 0).UTC() }

// ResetOffsets words the way to make a connector start afresh.
const ResetOffsets = "stop the connector and reset its offsets (PUT /connectors/NAME/stop, then DELETE /connectors/NAME/offsets)"

// RefuseOrphans is for a connector that found no offset of its own. If others are
// stored, an edit of the named options has cut it off from them, and a fresh start
// would miss the changes since.
func RefuseOrphans(stored plugin.Positions, options string) error {
	var partitions []string
	for _, p := range stored {
		partitions = append(partitions, string(java.AppendText(nil, nil, p.Partition)))
	}
	if len(partitions) == 0 {
		return nil
	}
	slices.Sort(partitions)
	return plugin.Fatal(fmt.Errorf("the connector's offsets are stored under %s, which its config no longer names, and starting afresh would miss changes: restore %s, or %s",
		strings.Join(partitions, " and "), options, ResetOffsets))
}
