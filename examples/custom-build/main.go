// Command greenhouse is Millrace with a source and a transform of its own.
package main

import "github.com/millrace-cdc/millrace"

func main() { millrace.Main(sensorType(), fahrenheitType()) }
