// Command custom is a build of Millrace with two connectors of its own.
package main

import (
	"github.com/millrace-cdc/millrace"
	"github.com/millrace-cdc/millrace/test/rest/filestream"
)

func main() { millrace.Main(filestream.Types()...) }
