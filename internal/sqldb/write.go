package sqldb

// Writer is the sink's part of a connection.
type Writer interface{}
