package dbz

import (
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/debezium"
	"github.com/millrace-cdc/millrace/internal/java"
	"github.com/millrace-cdc/millrace/internal/source/mongodb"
	"github.com/millrace-cdc/millrace/plugin"
)

// The members of a partition and of an offset.
const (
	serverKey     = "server_id"
	replicaSetKey = "rs"
	secondsKey    = "sec"
	ordinalKey    = "ord"
	tokenKey      = "resume_token"
	snapshotKey   = "initsync"
)

// form is the way in which a release of Debezium writes offsets. The form that
// was found is kept, so that the release that wrote it can take over again.
type form struct {
	partition data.Value
	// hexToken writes the token's data alone, in place of the whole token in base64.
	hexToken bool
	// foreign are the keys and values that mean nothing here.
	foreign []data.Value
}

// offset is a stored offset. Its value is null if there is none.
type offset struct {
	form
	value data.Value
	at    mongodb.Position
}

// partitionOf returns the partition of Debezium 2.6 and later, or with a replica set's name the earlier one.
func (s *source) partitionOf(replicaSet string) data.Value {
	members := []data.Value{data.String(serverKey), data.String(s.Prefix)}
	if replicaSet != "" {
		members = append(members, data.String(replicaSetKey), data.String(replicaSet))
	}
	return data.Map(java.HashMapOrder(members, 16))
}

// findOffset looks under each partition that a release of Debezium has used, the newest first.
func (s *source) findOffset(stored plugin.Positions, replicaSet string, listShards func() ([]string, error)) (offset, error) {
	for _, name := range []string{"", cmp.Or(s.connection.URI.ReplicaSet, "cluster"), replicaSet} {
		if partition := s.partitionOf(name); !stored.Offset(partition).IsNull() {
			return parseOffset(plugin.Position{Partition: partition, Offset: stored.Offset(partition)})
		}
	}
	fresh := offset{form: form{partition: s.partitionOf("")}}
	if len(stored) == 0 || replicaSet != "" {
		return fresh, mongodb.RefuseOrphans(stored, "topic.prefix and the replica set")
	}

	shards, err := listShards()
	if err != nil {
		return fresh, err
	}
	for _, shard := range shards {
		p := plugin.Position{Partition: s.partitionOf(shard)}
		if p.Offset = stored.Offset(p.Partition); p.Offset.IsNull() {
			return fresh, mongodb.RefuseOrphans(stored, "topic.prefix")
		}
		ofShard, err := parseOffset(p)
		if err != nil {
			return fresh, err
		}
		// One shard's token need not be in the router's stream, but its time is.
		if at := ofShard.at.ClusterTime(); fresh.value.IsNull() || at.Before(fresh.at.Time) {
			fresh.value, fresh.at.Time = p.Offset, at
		}
		fresh.at.Copying = fresh.at.Copying || ofShard.at.Copying
	}
	if !s.mergeShardOffsets {
		return fresh, plugin.Fatal(fmt.Errorf("the stored offsets are one for each shard, as Debezium kept them before 2.6: set %s=true to resume from the oldest, which may repeat changes", mergeKey))
	}
	return fresh, nil
}

func parseOffset(p plugin.Position) (offset, error) {
	o := offset{form: form{partition: p.Partition}, value: p.Offset}
	_, o.hexToken = p.Partition.Get(replicaSetKey)
	var err error
	for member := range slices.Chunk(p.Offset.Items(), 2) {
		switch key, value := member[0].Text(), member[1]; {
		case value.IsNull(), key == "lsid", key == "txnNumber", debezium.IsTransactionKey(key):
		case key == secondsKey:
			o.at.Time.T, err = count(key, value)
		case key == ordinalKey:
			o.at.Time.I, err = count(key, value)
		case key == tokenKey:
			o.at.Token, o.hexToken, err = parseToken(value.Text())
		case key == snapshotKey:
			o.at.Copying = value.Bool() || value.Text() == "true"
		case key == mongodb.ProgressKey:
			o.at.Progress = value.Text()
		default:
			o.foreign = append(o.foreign, member...)
		}
		if err != nil {
			break
		}
	}
	if err == nil && o.at.Token == nil && o.at.Time.T == 0 && !o.at.Copying {
		err = errors.New("it has neither a resume_token nor a time in sec")
	}
	if err != nil {
		return o, plugin.Fatal(fmt.Errorf("the offset is not one of this connector: %w; correct it, or %s", err, mongodb.ResetOffsets))
	}
	return o, nil
}

// count reads sec or ord. Java writes -1 where it has only a token.
func count(key string, v data.Value) (uint32, error) {
	if v.Kind().IsInt() {
		return uint32(max(v.Int(), 0)), nil
	}
	n, err := strconv.ParseInt(v.Text(), 10, 32)
	if err != nil {
		return 0, fmt.Errorf("%s is not a whole number", key)
	}
	return uint32(max(n, 0)), nil
}

// parseToken tries base64 first. Hex can pass for it, but does not then give a valid document.
func parseToken(text string) (token bson.Raw, isHex bool, err error) {
	if token, err = base64.StdEncoding.DecodeString(text); err == nil && token.Validate() == nil && !token.Lookup("_data").IsZero() {
		return token, false, nil
	}
	if _, err := hex.DecodeString(text); err != nil || text == "" {
		return nil, false, errors.New("resume_token is neither a token in base64 nor its data in hex")
	}
	return mongodb.TokenOf(text), true, nil
}

// CheckPosition implements plugin.PositionChecker.
func (*source) CheckPosition(p plugin.Position) error {
	if server, _ := p.Partition.Get(serverKey); server.Kind() != data.KindString {
		return errors.New(`the partition must be {"server_id": TOPIC_PREFIX}`)
	}
	if p.Offset.IsNull() {
		return nil
	}
	_, err := parseOffset(p)
	return err
}

// position writes at. Java goes by the token, and takes initsync for a snapshot to do again.
func (f form) position(at mongodb.Position, transactions *debezium.Transactions) plugin.Position {
	token, isText := at.Token.Lookup("_data").StringValueOK()
	if !f.hexToken || !isText {
		token = base64.StdEncoding.EncodeToString(at.Token)
	}
	when := at.ClusterTime()
	members := []data.Value{
		data.String(secondsKey), data.Int64(int64(when.T)), data.String(ordinalKey), data.Int64(int64(when.I)), data.String(tokenKey), data.String(token),
	}
	if at.Copying {
		members = append(members, data.String(snapshotKey), data.Bool(true))
	}
	if at.Progress != "" {
		members = append(members, data.String(mongodb.ProgressKey), data.String(at.Progress))
	}
	if transactions != nil {
		members = transactions.AppendOffset(members, false)
	}
	return plugin.Position{Partition: f.partition, Offset: data.Map(append(members, f.foreign...))}
}
