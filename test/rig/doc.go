// Package rig runs real servers and Java peers for integration tests and
// benchmarks. It needs Go and micromamba, and installs the rest on first use
// into a cache outside the source tree (MILLRACE_CACHE moves it).
//
// Every function takes a [T] and fails it, with the tail of the server's log,
// instead of returning an error. Servers listen on loopback and free ports.
// They stop when the T ends and, on Linux, when the calling process dies.
//
// Most packages share one broker and one database server, each started on
// first use. A test that restarts or reconfigures a server starts its own with
// [StartKafka] or [StartPostgres].
//
//	var servers rig.Shared
//
//	func TestMain(m *testing.M) {
//		defer servers.Close()
//		m.Run()
//	}
//
//	func TestCopy(t *testing.T) {
//		db := servers.Postgres(t).NewDatabase(t)
//		db.Exec(t, "CREATE TABLE orders (id serial PRIMARY KEY); INSERT INTO orders DEFAULT VALUES")
//		kafka := servers.Kafka(t)
//		worker := rig.StartMillraceWorker(t, rig.WorkerConfig{
//			Worker:     kafka.WorkerProps(t),
//			Connectors: []rig.Props{{"name": "orders", "connection.url": db.JDBCURL() /* ... */}},
//		})
//		rig.Eventually(t, "the row", func() error { return kafka.HasRecords("orders", 1) })
//		worker.Stop(t)
//	}
//
// [StartJavaWorker] takes the same configuration, and [Millrace] runs the
// binary with any arguments.
//
// # Java
//
// [Java] runs a main class on Kafka Connect's classpath. Class Foo is
// test/java/Foo.java, compiled alone; class foo.Bar is compiled with the rest
// of test/java/foo/*.java. Warnings are errors. Logging goes to standard error.
//
//	out := rig.Output(t, rig.Java(t, "JsonOracle", "encode"), input)
//
// Jars come from the poms in test/java/poms; see [Jars].
//
// # Python
//
//	python := rig.Python(t, "kafka-connect-py==1.0.0")
//	out := rig.Output(t, exec.Command(python, "testdata/client.py"), nil)
package rig
