package mongokafka

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/source/mongodb"
	"github.com/millrace-cdc/millrace/internal/source/mongodb/bsonjson"
	"github.com/millrace-cdc/millrace/plugin"
)

// The members of a partition and of an offset, all of them strings.
const (
	partitionKey = "ns"
	tokenKey     = "_id"
	copyKey      = "copy"
	heartbeatKey = "HEARTBEAT"
)

// partitionNames returns the name that Java stores the offset under, and the one that its earliest releases used.
func partitionNames(uri mongodb.URI, text string, scope mongodb.Namespace, given string) []string {
	if given != "" {
		return []string{given}
	}
	scheme := "mongodb://"
	if uri.SRV {
		scheme = "mongodb+srv://"
	}
	return []string{
		scheme + strings.Join(slices.Sorted(slices.Values(uri.Hosts)), ",") + "/" + scope.String(),
		text + "/" + scope.Database + "." + scope.Collection,
	}
}

func partitionOf(name string) data.Value {
	return data.Map([]data.Value{data.String(partitionKey), data.String(name)})
}

// resume returns the partition to store offsets under, and where to start.
func (s *source) resume(stored plugin.Positions) (partition data.Value, from mongodb.Position, err error) {
	for _, name := range s.partitions {
		if offset := stored.Offset(partitionOf(name)); !offset.IsNull() {
			if from, err = readOffset(offset); err != nil {
				return partition, from, plugin.Fatal(fmt.Errorf("the stored offset cannot be used, since %w: correct it, or %s", err, mongodb.ResetOffsets))
			}
			from.Copying, from.Time = from.Copying && s.copies, s.startAt
			return partitionOf(name), from, nil
		}
	}
	// An early partition holds the whole connection string.
	shown, login := plugin.Positions{}, regexp.MustCompile(`//.*@|\?.*`)
	for id, p := range stored {
		name, _ := p.Partition.Get(partitionKey)
		if login.MatchString(name.Text()) {
			p.Partition = partitionOf(login.ReplaceAllString(name.Text(), plugin.Mask))
		}
		shown[id] = p
	}
	err = mongodb.RefuseOrphans(shown, "connection.uri, database and collection, or set offset.partition.name to that ns")
	return partitionOf(s.partitions[0]), mongodb.Position{Copying: s.copies, Time: s.startAt}, err
}

func readOffset(offset data.Value) (at mongodb.Position, err error) {
	text, _ := offset.Get(tokenKey)
	progress, _ := offset.Get(mongodb.ProgressKey)
	_, at.Copying = offset.Get(copyKey)
	token, err := bsonjson.ParseDocument(nil, text.Bytes())
	switch {
	case err == nil && token.Lookup("_data").Type != 0:
		at.Token, at.Progress = token, progress.Text()
	case !at.Copying: // during a copy Java stores a document's id there
		return at, errors.New(`its _id is not a resume token as JSON text, such as "{\"_data\": \"82…\"}"`)
	}
	return at, nil
}

// CheckPosition implements plugin.PositionChecker.
func (s *source) CheckPosition(p plugin.Position) error {
	if p.Offset.IsNull() {
		return nil
	}
	if name, _ := p.Partition.Get(partitionKey); !slices.Contains(s.partitions, name.Text()) {
		return fmt.Errorf(`this connector's partition is {"ns": %q}`, s.partitions[0])
	}
	_, err := readOffset(p.Offset)
	return err
}

func tokenText(token bson.Raw) data.Value {
	text, _ := bsonjson.Relaxed.AppendDocument(nil, token) // the server or the parser made it
	return data.StringOf(text)
}

func offsetOf(at mongodb.Position, heartbeat bool) data.Value {
	pairs := []data.Value{data.String(tokenKey), tokenText(at.Token)}
	if at.Copying {
		pairs = append(pairs, data.String(copyKey), data.String("true"), data.String(mongodb.ProgressKey), data.String(at.Progress))
	}
	if heartbeat {
		pairs = append(pairs, data.String(heartbeatKey), data.String("true"))
	}
	return data.Map(pairs)
}
