version: "2"

run:
  build-tags: [integration]

linters:
  default: standard
  enable: [depguard, errorlint, gocritic, misspell, nolintlint, revive, unconvert, unparam]
  settings:
    depguard:
      rules:
        public:
          files: ["${config-path}/data/**", "${config-path}/plugin/**", "!$test"]
          deny:
            - pkg: github.com/millrace-cdc/millrace/internal
              desc: the public packages import nothing internal
        plugins:
          files:
            - "**/internal/{source,sink,transform,convert,sqldb,java}/**"
            - "!$test"
          deny:
            - pkg: github.com/millrace-cdc/millrace/internal/worker
              desc: plugins reach the host through package plugin
            - pkg: github.com/twmb/franz-go/pkg/kgo
              desc: plugins use no Kafka client
            - pkg: github.com/twmb/franz-go/pkg/kadm
              desc: plugins use no Kafka client
        worker:
          files: ["**/internal/worker/**", "!$test"]
          deny:
            - pkg: github.com/millrace-cdc/millrace/internal/source
              desc: the worker knows no plugin by name
            - pkg: github.com/millrace-cdc/millrace/internal/sink
              desc: the worker knows no plugin by name
            - pkg: github.com/millrace-cdc/millrace/internal/transform
              desc: the worker knows no plugin by name
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/millrace-cdc/millrace]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
