package qlik_test

import (
	"testing"

	parity "github.com/millrace-cdc/millrace/test/parity/transforms"
)

func TestSameAnswersAsRecordedFromJava(t *testing.T) { parity.CheckGolden(t, "testdata/java.json.gz") }
