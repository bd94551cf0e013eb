package main

import (
	"bytes"
	"strings"

	"github.com/millrace-cdc/millrace/test/rig"
)

// transforms is jdbc-source with a chain of four. The difference in CPU time between the two is the chain's cost.
func transforms(b *bench) scenario {
	const class = "org.apache.kafka.connect.transforms."
	edits := strings.NewReplacer(
		`"field":"customer"`, `"field":"customer_id"`, `"customer":`, `"customer_id":`,
		`"field":"placed"}`, `"field":"placed"},{"type":"string","optional":true,"field":"origin"}`,
	)
	return b.tableRead(tableRead{
		options: rig.Props{
			"transforms":                    "stamp,rename,mask,route",
			"transforms.stamp.type":         class + "InsertField$Value",
			"transforms.stamp.static.field": "origin",
			"transforms.stamp.static.value": "shop",
			"transforms.rename.type":        class + "ReplaceField$Value",
			"transforms.rename.renames":     "customer:customer_id",
			"transforms.mask.type":          class + "MaskField$Value",
			"transforms.mask.fields":        "sku",
			"transforms.route.type":         class + "RegexRouter",
			"transforms.route.regex":        "(.*)_orders",
			"transforms.route.replacement":  "$1_clean",
		},
		topicSuffix: "_clean",
		value: func(o order) []byte {
			o.sku = ""
			return append(bytes.TrimSuffix([]byte(edits.Replace(string(o.json()))), []byte("}}")), `,"origin":"shop"}}`...)
		},
	})
}
