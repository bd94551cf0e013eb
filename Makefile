# test and build need Go alone; the other targets also need micromamba.

LINTERS := golangci-lint=2.12.2 shellcheck=0.11.0 ruff=0.16.9
CACHE := $(or $(MILLRACE_CACHE),$(or $(XDG_CACHE_HOME),$(HOME)/.cache)/millrace)
LINT_ENV := $(CACHE)/lint-$(firstword $(shell echo $(LINTERS) | cksum))
WEB_NODE := nodejs=22
WEB_LINTERS := typescript@5.9.3 eslint@9.39.5 @eslint/js@9.39.5 globals@17.15.1
WEB_LINT_ENV := $(CACHE)/weblint-$(firstword $(shell echo $(WEB_NODE) $(WEB_LINTERS) | cksum))
WITH_NODE := PATH="$(WEB_LINT_ENV)/bin:$(WEB_LINT_ENV)/npm/node_modules/.bin:$$PATH" NODE_PATH="$(WEB_LINT_ENV)/npm/node_modules"

# Every target builds alike, so that they share Go's cache.
export CGO_ENABLED := 0
export GOFLAGS += -trimpath -ldflags=-s

# Much of an integration test is waiting for a server, so two packages overlap well.
INTEGRATION := go test -tags integration -count=1 -p 2 -timeout 15m ./test/...

.PHONY: build test lint lint-web integration faults couchbase-container sqlserver-container oracle-container golden docs bench dist conformance

build:
	go build -o millrace ./cmd/millrace

test:
	go test ./...

lint: lint-web $(LINT_ENV)/.installed
	$(LINT_ENV)/bin/golangci-lint run ./...
	cd examples/custom-build && $(LINT_ENV)/bin/golangci-lint run --config ../../.golangci.yml ./...
	$(LINT_ENV)/bin/shellcheck .ci/run packaging/deb/postinst packaging/deb/prerm $(shell find . -name '*.sh')
	$(LINT_ENV)/bin/ruff check --quiet --no-cache .

lint-web: $(WEB_LINT_ENV)/.installed
	$(WITH_NODE) tsc --project internal/console
	cd internal/console && $(WITH_NODE) eslint --max-warnings 0 web

integration:
	$(INTEGRATION)

# The long run of exactly-once under kills, freezes and broker restarts. MILLRACE_FAULT_SEED varies it.
faults:
	MILLRACE_FAULT_ROUNDS=100 go test -tags integration -count=1 -timeout 90m -v -run '^TestFaults$$' ./test/exactlyonce

# KSQL_CASES is a folder of folders of ksqlDB's query cases. FAILURES=1 lists those that fail.
KSQL_CASES ?= ../shared/ksql-cases
conformance:
	@go run ./internal/ksql/conformance $(if $(FAILURES),-failures) "$(KSQL_CASES)"

# These need Docker.
couchbase-container sqlserver-container oracle-container:
	test/$(@:-container=)/container.sh

golden:
	MILLRACE_GOLDEN=1 $(INTEGRATION)

docs:
	go test -run TestOptionReferenceIsCurrent . -rewrite-docs
	go test -run TestFunctionReferenceIsCurrent ./internal/ksql/function -rewrite-docs

# The .deb files need dpkg-deb.
DIST_TARGETS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
dist:
	packaging/dist.sh dist $(DIST_TARGETS)

# BENCH=name,name picks scenarios; docs/performance.md has the other settings.
bench:
	go run ./bench

$(LINT_ENV)/.installed:
	@command -v micromamba >/dev/null || { echo "micromamba is needed to install the linters; put it on PATH" >&2; exit 1; }
	rm -rf $(LINT_ENV)
	micromamba create --yes --quiet --prefix $(LINT_ENV) --override-channels --channel conda-forge $(LINTERS)
	touch $@

$(WEB_LINT_ENV)/.installed:
	@command -v micromamba >/dev/null || { echo "micromamba is needed to install the linters; put it on PATH" >&2; exit 1; }
	rm -rf $(WEB_LINT_ENV)
	micromamba create --yes --quiet --prefix $(WEB_LINT_ENV) --override-channels --channel conda-forge $(WEB_NODE)
	$(WITH_NODE) npm install --prefix $(WEB_LINT_ENV)/npm --ignore-scripts --no-audit --no-fund $(WEB_LINTERS)
	touch $@
