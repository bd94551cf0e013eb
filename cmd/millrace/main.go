// Command millrace runs Kafka Connect pipelines.
package main

import "github.com/millrace-cdc/millrace"

func main() { millrace.Main() }
