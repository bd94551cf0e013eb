package rest

import (
	"strings"

	"github.com/millrace-cdc/millrace/test/rest/filestream"
)

const (
	sourceConfig = `"connector.class":"` + filestream.SourceClass + `","file":"DIR/in.txt","topic":"lines"`
	sinkConfig   = `"connector.class":"FileStreamSink","file":"DIR/out.txt","topics":"lines"`
	sourceAt     = `{"offsets":[{"partition":{"filename":"DIR/in.txt"},"offset":`
	sinkAt       = `{"offsets":[{"partition":{"kafka_topic":"lines","kafka_partition":0},"offset":`
	validate     = "PUT /connector-plugins/FileStreamSourceConnector/config/validate"

	taskRunning = `{"id":0,"state":"RUNNING"`
	taskPaused  = `{"id":0,"state":"PAUSED"`
	taskFailed  = `{"id":0,"state":"FAILED"`
)

func connectorIs(state string) string { return `"connector":{"state":"` + state + `"` }

func stopped(name string) string {
	return `{"name":"` + name + `","initial_state":"STOPPED","config":{` + sourceConfig + `}}`
}

// script is the calls that both workers get, in order. DIR stands for a folder that holds in.txt, of three lines.
func script() []call {
	var calls []call
	for _, part := range [][]call{emptyWorker(), unknownConnector(), badRequests(), sourceLife(), sinkLife(), failedTask(), plugins(), loggers(), oddNames()} {
		calls = append(calls, part...)
	}
	return calls
}

func emptyWorker() []call {
	return []call{
		{request: "GET /", await: []string{`"kafka_cluster_id":"`}},
		{request: "GET /health"},
		{request: "GET /connectors"},
		{request: "GET /connectors/"},
		{request: "HEAD /connectors"},
		{request: "GET /connectors?expand=status"},
		{request: "GET /nowhere", differs: errorType},
		{request: "GET /connectors/a/b/c/d/e", differs: errorType},
		{request: "DELETE /connectors", differs: errorType},
		{request: "POST /", differs: errorType},
		{request: "GET /connectors/a/pause", differs: errorType},
		{request: "GET /connectors/a/tasks-config", differs: errorType},
	}
}

func unknownConnector() []call {
	return []call{
		{request: "GET /connectors/none"},
		{request: "GET /connectors/none/config"},
		{request: "GET /connectors/none/status"},
		{request: "GET /connectors/none/tasks"},
		{request: "GET /connectors/none/tasks/0/status"},
		{request: "GET /connectors/none/topics"},
		{request: "PUT /connectors/none/topics/reset"},
		{request: "GET /connectors/none/offsets"},
		{request: "PATCH /connectors/none/offsets", body: sourceAt + `null}]}`},
		{request: "DELETE /connectors/none/offsets"},
		{request: "PATCH /connectors/none/config", body: `{"topic":"x"}`},
		{request: "PUT /connectors/none/pause", differs: wording},
		{request: "PUT /connectors/none/resume", differs: wording},
		{request: "PUT /connectors/none/stop", differs: instead(500, 404)},
		{request: "POST /connectors/none/restart", differs: instead(500, 404)},
		{request: "POST /connectors/none/restart?includeTasks=true", differs: wording},
		{request: "POST /connectors/none/tasks/0/restart", differs: instead(500, 404)},
		{request: "DELETE /connectors/none"},
	}
}

func badRequests() []call {
	create := func(body string) call { return call{request: "POST /connectors", body: body, differs: wording} }
	malformed := func(body string) call {
		return call{request: "POST /connectors", body: body, differs: instead(500, 400)}
	}
	return []call{
		create(`{"name":"bad","config":{}}`),
		create(`{"name":"bad","config":{"connector.class":"com.example.Missing"}}`),
		create(`{"name":"bad","config":{"connector.class":"FileStreamSource"}}`),
		create(`{"name":"bad","config":{` + sourceConfig + `,"tasks.max":"0"}}`),
		create(`{"name":"bad","config":{` + sourceConfig + `,"tasks.max":"many","errors.tolerance":"some"}}`),
		create(`{"name":"bad","config":{` + sourceConfig + `,"name":"other"}}`),
		create(`{"name":"bad","config":{` + sourceConfig + `,"value.converter":"com.example.Missing"}}`),
		create(`{"name":"bad","config":{` + sourceConfig + `,"transforms":"a"}}`),
		create(`{"name":"bad","config":{"connector.class":"FileStreamSink"}}`),
		create(`{"name":"bad","config":{` + sinkConfig + `,"topics.regex":"l.*"}}`),
		create(`{"name":"","config":{` + sourceConfig + `}}`),
		create(`{"name":"a\u0007b","config":{` + sourceConfig + `}}`),
		create(`{"config":{` + sourceConfig + `}}`),
		malformed(`{"name":"bad","initial_state":"FLYING","config":{` + sourceConfig + `}}`),
		malformed(`{"name":"extra","initial_state":"STOPPED","tasks":[],"type":"source","config":{` + sourceConfig + `}}`),
		malformed(`{"name":"bad","config":{"topic":["a"]}}`),
		malformed(`{"name":"bad"}`),
		malformed(`{"name":`),
		malformed(`[]`),
		malformed(`null`),
		malformed(`{"name":"bad","config":` + strings.Repeat(`{"a":`, 2000)),
		{request: "POST /connectors", body: stopped("bad"), contentType: "application/x-www-form-urlencoded", differs: wording},
		{request: "PUT /connectors/bad/config", body: `{` + sourceConfig + `}`, contentType: "text/plain", differs: wording},
		{request: "PUT /connectors/bad/config", body: `{` + sourceConfig + `,"name":"other"}`, differs: wording},
		{request: "PUT /connectors/bad/config", body: stopped("bad"), differs: instead(500, 400)},
		{request: "GET /connectors"},
	}
}

func sourceLife() []call {
	const at = " /connectors/source"
	return []call{
		{request: "POST /connectors", body: `{"name":" source ","config":{` + sourceConfig + `,"tasks.max":1,"errors.log.enable":true}}`},
		{request: "GET" + at + "/status", await: []string{connectorIs("RUNNING"), taskRunning}},
		{request: "POST /connectors", body: `{"name":"source","config":{` + sourceConfig + `}}`},
		{request: "GET" + at},
		{request: "GET" + at + "/"},
		{request: "GET" + at + "/config"},
		{request: "GET" + at + "/tasks"},
		{request: "GET" + at + "/tasks/0/status"},
		{request: "GET" + at + "/tasks/1/status"},
		{request: "GET" + at + "/tasks/first/status", differs: errorType},
		{request: "GET /connectors?expand=status"},
		{request: "GET /connectors?expand=info"},
		{request: "GET /connectors?expand=status&expand=info"},
		{request: "GET /connectors?expand=nothing"},
		{request: "GET" + at + "/offsets", await: []string{`"position":14`}},
		{request: "GET" + at + "/topics"},
		{request: "PUT" + at + "/topics/reset"},
		{request: "GET" + at + "/topics"},
		{request: "PATCH" + at + "/offsets", body: sourceAt + `{"position":4}}]}`, differs: wording},
		{request: "DELETE" + at + "/offsets", differs: wording},

		{request: "PUT" + at + "/config", body: `{` + sourceConfig + `,"errors.log.enable":"false"}`},
		{request: "PATCH" + at + "/config", body: `{"errors.log.enable":null,"tasks.max":2}`},
		{request: "PATCH" + at + "/config", body: `{"topic":null}`, differs: wording},
		{request: "PUT" + at + "/config", body: `{` + sourceConfig + `,"tasks.max":"-1"}`, differs: wording},
		{request: "GET" + at + "/config"},
		{request: "GET" + at + "/status", await: []string{connectorIs("RUNNING"), taskRunning}},

		{request: "POST" + at + "/restart"},
		{request: "POST" + at + "/restart?forward=false&includeTasks=false"},
		{request: "GET" + at + "/status", await: []string{connectorIs("RUNNING"), taskRunning}},
		{request: "POST" + at + "/restart?onlyFailed=true&includeTasks=true"},
		{request: "POST" + at + "/restart?includeTasks=true"},
		{request: "GET" + at + "/status", await: []string{connectorIs("RUNNING"), taskRunning}},
		{request: "POST" + at + "/tasks/0/restart"},

		{request: "PUT" + at + "/pause"},
		{request: "GET" + at + "/status", await: []string{connectorIs("PAUSED"), taskPaused}},
		{request: "PUT" + at + "/pause"},
		{request: "PUT" + at + "/resume"},
		{request: "GET" + at + "/status", await: []string{connectorIs("RUNNING"), taskRunning}},
		{request: "PUT" + at + "/stop"},
		{request: "GET" + at + "/status", await: []string{connectorIs("STOPPED"), `"tasks":[]`}},
		{request: "GET" + at},
		{request: "GET" + at + "/tasks"},

		{request: "PATCH" + at + "/offsets", body: sourceAt + `{"position":4}}]}`},
		{request: "GET" + at + "/offsets"},
		{request: "PATCH" + at + "/offsets", body: sourceAt + `{"position":-4}}]}`, differs: instead(500, 400)},
		{request: "PATCH" + at + "/offsets", body: sourceAt + `{"position":{"deep":1}}}]}`, differs: instead(500, 400)},
		{request: "PATCH" + at + "/offsets", body: `{"offsets":[]}`, differs: wording},
		{request: "PATCH" + at + "/offsets", body: `{}`, differs: wording},
		{request: "PATCH" + at + "/offsets", body: sourceAt + `null}]}`},
		{request: "GET" + at + "/offsets"},
		{request: "PATCH" + at + "/offsets", body: sourceAt + `{"position":8}}]}`},
		{request: "DELETE" + at + "/offsets"},
		{request: "GET" + at + "/offsets"},
		{request: "DELETE" + at},
		{request: "GET" + at + "/status"},
	}
}

func sinkLife() []call {
	const at = " /connectors/sink"
	return []call{
		{request: "PUT" + at + "/config", body: `{` + sinkConfig + `}`},
		{request: "GET" + at + "/status", await: []string{connectorIs("RUNNING"), taskRunning}},
		{request: "GET" + at + "/tasks"},
		{request: "GET" + at + "/offsets", await: []string{`"kafka_offset":3`}},
		{request: "GET" + at + "/topics"},
		{request: "PUT" + at + "/stop"},
		{request: "GET" + at + "/status", await: []string{connectorIs("STOPPED"), `"tasks":[]`}},
		{request: "PATCH" + at + "/offsets", body: sinkAt + `{"kafka_offset":"1"}}]}`},
		{request: "GET" + at + "/offsets"},
		{request: "PATCH" + at + "/offsets", body: sinkAt + `{"offset":1}}]}`, differs: wording},
		{request: "PATCH" + at + "/offsets", body: sourceAt + `{"kafka_offset":1}}]}`, differs: wording},
		{request: "PATCH" + at + "/offsets", body: sinkAt + `null}]}`},
		{request: "GET" + at + "/offsets"},
		{request: "DELETE" + at + "/offsets"},
		{request: "DELETE" + at + "/offsets"},
		{request: "PUT" + at + "/config", body: `{` + sinkConfig + `,"tasks.max":"2"}`},
		{request: "GET" + at + "/status", await: []string{connectorIs("STOPPED")}},
		{request: "PUT" + at + "/resume"},
		{request: "GET" + at + "/status", await: []string{connectorIs("RUNNING"), taskRunning, `{"id":1,"state":"RUNNING"`}},
		{request: "GET" + at},
		{request: "DELETE" + at},
		{request: "POST /connectors", body: `{"name":"sink","initial_state":"paused","config":{` + sinkConfig + `}}`, differs: pausedTasks},
		{request: "GET" + at + "/status", await: []string{connectorIs("PAUSED")}, differs: pausedTasks},
		{request: "DELETE" + at},
	}
}

func failedTask() []call {
	const at = " /connectors/failing"
	return []call{
		{request: "PUT" + at + "/config", body: `{"connector.class":"FileStreamSink","file":"DIR/no/such/folder","topics":"lines"}`},
		{request: "GET" + at + "/status", await: []string{connectorIs("RUNNING"), taskFailed}, differs: trace},
		{request: "GET" + at + "/tasks/0/status", differs: trace},
		{request: "GET /health", differs: wording},
		{request: "POST" + at + "/restart?onlyFailed=true", differs: trace},
		{request: "POST" + at + "/restart?onlyFailed=true&includeTasks=true", differs: trace},
		{request: "POST" + at + "/tasks/7/restart", differs: instead(204, 404)},
		{request: "DELETE" + at},
	}
}

func oddNames() (calls []call) {
	for _, name := range [][2]string{
		{"a b", "a%20b"}, {"a+b", "a+b"}, {"größe-日本", "gr%C3%B6%C3%9Fe-%E6%97%A5%E6%9C%AC"},
		{"a?b#c", "a%3Fb%23c"}, {"<b>&", "%3Cb%3E%26"}, {"a;b,c", "a%3Bb%2Cc"},
	} {
		calls = append(calls,
			call{request: "POST /connectors", body: stopped(name[0])},
			call{request: "GET /connectors/" + name[1]},
			call{request: "DELETE /connectors/" + name[1]})
	}
	// Java makes these, and then cannot reach them.
	for _, name := range [][2]string{{"a/b", "a%2Fb"}, {"100%", "100%25"}} {
		calls = append(calls,
			call{request: "POST /connectors", body: stopped(name[0])},
			call{request: "GET /connectors/" + name[1], differs: instead(400, 200)},
			call{request: "DELETE /connectors/" + name[1], differs: instead(400, 204)})
	}
	return calls
}

func plugins() []call {
	return []call{
		{request: "GET /connector-plugins", differs: pluginList},
		{request: "GET /connector-plugins?connectorsOnly=false", differs: pluginList},
		{request: "GET /connector-plugins/FileStreamSource/config", differs: definitions},
		{request: "GET /connector-plugins/" + filestream.SinkClass + "/config", differs: definitions},
		{request: "GET /connector-plugins/org.apache.kafka.connect.transforms.RegexRouter/config", differs: definitions},
		{request: "GET /connector-plugins/org.apache.kafka.connect.transforms.HoistField$Value/config", differs: definitions},
		{request: "GET /connector-plugins/TopicNameMatches/config", differs: definitions},
		{request: "GET /connector-plugins/JsonConverter/config", differs: definitions},
		{request: "GET /connector-plugins/Missing/config", differs: wording},
		{request: validate, body: `{"name":"v",` + sourceConfig + `}`, differs: validation},
		{request: validate, body: `{"connector.class":"FileStreamSource"}`, differs: validation},
		{request: validate, body: `{"name":"v",` + sourceConfig + `,"tasks.max":"0"}`, differs: validation},
		{request: validate, body: `{"name":"v",` + sourceConfig + `,"transforms":"r","transforms.r.type":"org.apache.kafka.connect.transforms.RegexRouter","transforms.r.regex":"a"}`, differs: validation},
		{request: validate, body: `{"name":"v",` + sinkConfig + `}`, differs: wording},
		{request: validate, body: `{}`, differs: instead(500, 400)},
		{request: "PUT /connector-plugins/Missing/config/validate", body: `{"connector.class":"Missing"}`, differs: instead(500, 400)},
		{request: "GET /connectors"},
	}
}

func loggers() []call {
	const at = " /admin/loggers/com.example"
	return []call{
		{request: "PUT /admin/loggers/root?scope=cluster", body: `{"level":"ERROR"}`},
		{request: "GET /admin/loggers", differs: loggerList},
		{request: "GET /admin/loggers/root"},
		{request: "GET" + at},
		{request: "PUT" + at + ".inner", body: `{"level":"trace"}`},
		{request: "GET" + at + ".inner"},
		{request: "PUT" + at, body: `{"level":"DEBUG"}`},
		{request: "GET" + at + ".inner"},
		{request: "PUT" + at + "?scope=cluster", body: `{"level":"ERROR"}`},
		{request: "GET" + at},
		{request: "PUT" + at + "?scope=elsewhere", body: `{"level":"FATAL"}`},
		{request: "PUT" + at, body: `{"level":"LOUD"}`, differs: wording},
		{request: "PUT" + at, body: `{}`, differs: wording},
	}
}
