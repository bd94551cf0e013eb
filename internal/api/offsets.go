package api

import (
	"encoding/json"
	"net/http"
	"slices"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/plugin"
)

type position struct {
	Partition map[string]any `json:"partition"`
	Offset    map[string]any `json:"offset"`
}

type message struct {
	Message string `json:"message"`
}

// members turns a flat map into what encoding/json writes. Null stays nil.
func members(flat data.Value) map[string]any {
	if flat.IsNull() {
		return nil
	}
	object := map[string]any{}
	for pair := range slices.Chunk(flat.Items(), 2) {
		object[pair[0].Text()] = scalar(pair[1])
	}
	return object
}

func scalar(v data.Value) any {
	switch kind := v.Kind(); {
	case v.IsNull():
		return nil
	case kind == data.KindBool:
		return v.Bool()
	case kind == data.KindNumber:
		return json.Number(v.Text())
	case kind.IsInt():
		return v.Int()
	case kind.IsFloat():
		return v.Float()
	case kind == data.KindBytes:
		return v.Bytes()
	default:
		return v.Text()
	}
}

func (s *service) getOffsets(r *http.Request) (reply, error) {
	stored, err := s.worker.Positions(r.Context(), r.PathValue("name"))
	positions := make([]position, len(stored))
	for i, p := range stored {
		positions[i] = position{members(p.Partition), members(p.Offset)}
	}
	return reply{code: http.StatusOK, body: map[string][]position{"offsets": positions}}, err
}

func (s *service) alterOffsets(r *http.Request) (reply, error) {
	body, err := readObject(r)
	if err != nil {
		return reply{}, err
	}
	malformed := errorf(http.StatusBadRequest, `the body must be {"offsets":[{"partition":{...},"offset":{...}}]} with at least one item; an offset of null forgets its partition`)
	list, _ := body.Get("offsets")
	if list.Kind() != data.KindArray || len(list.Items()) == 0 {
		return reply{}, malformed
	}
	var positions []plugin.Position
	for _, item := range list.Items() {
		// A member that is missing, perhaps misspelt, is not taken for null, which would erase a position.
		partition, hasPartition := item.Get("partition")
		offset, hasOffset := item.Get("offset")
		if !hasPartition || !hasOffset {
			return reply{}, malformed
		}
		positions = append(positions, plugin.Position{Partition: partition, Offset: offset})
	}
	err = s.worker.AlterPositions(r.Context(), r.PathValue("name"), positions)
	return reply{code: http.StatusOK, body: message{"The offsets for this connector have been altered successfully"}}, err
}

func (s *service) resetOffsets(r *http.Request) (reply, error) {
	err := s.worker.ResetPositions(r.Context(), r.PathValue("name"))
	return reply{code: http.StatusOK, body: message{"The offsets for this connector have been reset successfully"}}, err
}
