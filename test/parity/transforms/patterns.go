package transforms

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"testing"

	"github.com/millrace-cdc/millrace/internal/java"
)

func regexJudge(pattern string) (judge, error) {
	regex, err := java.CompileRegex(pattern)
	return func(t *testing.T, input, answer json.RawMessage) (string, string, error) {
		text := decode[[2]string](t, input)
		matches, matchErr := regex.Matches(text[0])
		replaced, err := regex.ReplaceFirst(text[0], text[1])
		theirs := decode[[2]any](t, answer)
		return fmt.Sprintf("%v %q", matches, replaced), fmt.Sprintf("%v %q", theirs[0], theirs[1]), cmp.Or(matchErr, err)
	}, err
}

func dateJudge(pattern string) (judge, error) {
	date, err := java.CompileDatePattern(pattern)
	return func(t *testing.T, input, answer json.RawMessage) (string, string, error) {
		if input[0] != '"' {
			return string(date.Append(nil, decode[int64](t, input))), decode[string](t, answer), nil
		}
		millis, err := date.Parse(decode[string](t, input))
		return strconv.FormatInt(millis, 10), string(answer), err
	}, err
}

// decode returns the zero T for no text.
func decode[T any](t *testing.T, text json.RawMessage) (v T) {
	if text != nil {
		must(t, json.Unmarshal(text, &v))
	}
	return v
}
