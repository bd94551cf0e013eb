// Package rest tests the REST API from outside: against Kafka Connect's replies,
// with another party's client, and across restarts of the real program.
package rest
