package debezium

import "testing"

func TestNames(t *testing.T) {
	topic := Names{Prefix: "1p", delimiter: "."}.Topic("my-db", "é😀 x")
	if topic != "1p.my-db.____x" {
		t.Errorf("the topic is %s", topic)
	}
	for mode, want := range map[string]string{"none": "1p.a-b_c", "avro": "_1p.a_b_c", "avro_unicode": "_u0031p.a_u002db_u005fc"} {
		if got := (Names{adjustment: Adjustment(mode)}).SchemaName("1p.a-b_c"); got != want {
			t.Errorf("%s gives %s, not %s", mode, got, want)
		}
	}
}
