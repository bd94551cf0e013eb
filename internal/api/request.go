package api

import (
	"errors"
	"io"
	"mime"
	"net/http"
	"strings"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/config"
)

// maxBodyBytes is about the most that a distributed worker could keep in a Kafka record.
const maxBodyBytes = 1 << 20

// readObject reads a request's body, which must be a JSON object.
func readObject(r *http.Request) (data.Value, error) {
	if header := r.Header.Get("Content-Type"); header != "" {
		if media, _, _ := mime.ParseMediaType(header); media != "application/json" {
			return data.Value{}, errorf(http.StatusUnsupportedMediaType, "%w: send the header Content-Type: application/json", httpError(http.StatusUnsupportedMediaType))
		}
	}
	text, err := io.ReadAll(r.Body)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return data.Value{}, errorf(http.StatusRequestEntityTooLarge, "the body is larger than the limit of %d bytes", maxBodyBytes)
	} else if err != nil {
		return data.Value{}, errorf(http.StatusBadRequest, "the body did not arrive whole within %s", readTimeout)
	}
	body, err := data.ParseJSON(text)
	if err != nil && len(text) > 0 {
		return body, errorf(http.StatusBadRequest, "the body cannot be read: %w", err)
	}
	if body.Kind() != data.KindMap {
		return body, errorf(http.StatusBadRequest, "the body must be a JSON object")
	}
	return body, nil
}

// readConfig reads a body that is a connector's config. Options that are null are listed apart.
func readConfig(r *http.Request) (options map[string]string, nulls []string, err error) {
	body, err := readObject(r)
	if err != nil {
		return nil, nil, err
	}
	if nested, _ := body.Get("config"); nested.Kind() == data.KindMap {
		return nil, nil, errorf(http.StatusBadRequest, `the body must be the config itself: send what is inside "config"`)
	}
	if options, nulls, err = config.FromJSON(body); err != nil {
		return nil, nil, badRequest(err)
	}
	return options, nulls, nil
}

// flag reads a query parameter as Java does: any text but "true" is false.
func flag(r *http.Request, name string, byDefault bool) bool {
	if query := r.URL.Query(); query.Has(name) {
		return strings.EqualFold(query.Get(name), "true")
	}
	return byDefault
}
