package rig

// ClusterProps returns the config of one worker of the named cluster, on a port of its own.
func (k *Kafka) ClusterProps(t T, group string) Props {
	t.Helper()
	props := k.WorkerProps(t).With(Props{"group.id": group})
	delete(props, "offset.storage.file.filename")
	for _, kind := range []string{"config", "offset", "status"} {
		props[kind+".storage.topic"], props[kind+".storage.replication.factor"] = group+"-"+kind, "1"
	}
	return props
}

// StartMillraceMember starts a distributed Millrace worker.
func StartMillraceMember(t T, config WorkerConfig) *Worker {
	t.Helper()
	return config.start(t, "millrace", Millrace(t, "distributed"))
}

// StartJavaMember starts a distributed Java worker.
func StartJavaMember(t T, config WorkerConfig) *Worker {
	t.Helper()
	config.Worker = Props{"plugin.discovery": "service_load"}.With(config.Worker)
	return config.start(t, "the Java worker", config.JVM.Command(t, "org.apache.kafka.connect.cli.ConnectDistributed"))
}
