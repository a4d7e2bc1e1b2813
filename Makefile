# `make demo` and `make test` need only Go. The other targets say what more they need.
LINT_VERSION := v2.16.0
LINT := $(CURDIR)/.cache/golangci-lint-$(LINT_VERSION)/golangci-lint
ACTIONLINT_VERSION := v1.7.12
ACTIONLINT := $(CURDIR)/.cache/actionlint-$(ACTIONLINT_VERSION)/actionlint
WITH := fixtures/servers/with-servers.sh
MODULES := . $(patsubst %/go.mod,%,$(wildcard fixtures/*/*/go.mod))

.PHONY: build demo test test-race test-brokers test-rabbitmq-4 test-public check-contracts lint lint-go lint-recipe accuracy bench dist kafka kafka-stop

build:
	go build -o bin/ ./cmd/contract-test ./fixtures/services/reference/reference-consumer

# `make demo FAULT=one-too-many` shows a failure; `bin/reference-consumer --list-faults` names the others.
demo: build
	bin/contract-test run --spec fixtures/contracts/orders.yaml -- bin/reference-consumer $(if $(FAULT),--fault $(FAULT))

# The tests mostly wait, so more packages run than there are cores. Vetting is left to `make lint`.
test:
	go test -vet=off -p 4 ./...

# Needs a C compiler.
test-race:
	go test -vet=off -race ./runner ./runner/internal/... ./runner/contracttest ./brokers/...

comma := ,
TAGGED_TEST = go test -count=1 -vet=off -timeout 45m -tags brokers$(if $(SHARED_DIR),$(comma)shared)

# The packages that have tests under a build tag.
tagged = $(shell grep -rl --include='*_test.go' '^//go:build.*$(1)' brokers cmd fixtures reports runner scenarios | xargs -n1 dirname | sort -u | sed 's|^|./|')

# Needs Java 25, Maven 3.10, Python 3.15, Node.js 26, Chromium, RabbitMQ, PostgreSQL and Redis.
# With SHARED_DIR it also runs the public contracts there against real brokers.
# THOROUGH=1 runs all of the large tables of cases, and not every fourth.
# Packages overlap, since they mostly wait.
test-brokers:
	$(WITH) kafka rabbitmq moto postgres redis -- env SHARED_DIR=$(abspath $(SHARED_DIR)) $(TAGGED_TEST) -p 3 ./fixtures/e2e $(call tagged,brokers)

# The RabbitMQ specs again, on version 4. Needs micromamba too.
test-rabbitmq-4:
	RABBITMQ_VERSION=4.2.5 $(WITH) kafka rabbitmq moto postgres redis -- sh -c '$(TAGGED_TEST) ./brokers/amqp && $(TAGGED_TEST) ./fixtures/e2e -ginkgo.focus RabbitMQ'

# Tests against public documents and test suites: make test-public SHARED_DIR=folder. Needs Python 3.15.
test-public: build
	@test -n "$(SHARED_DIR)" || { echo "set SHARED_DIR to the folder that holds specs/, json-schema-suite/ and timelines.tsv"; exit 2; }
	cd $(SHARED_DIR)/specs && awk -F'\t' '$$NF == "valid" { print $$1 }' MANIFEST.tsv | xargs $(CURDIR)/bin/contract-test validate >/dev/null
	SHARED_DIR=$(abspath $(SHARED_DIR)) go test -count=1 -tags shared $(filter-out ./fixtures/%,$(call tagged,shared))

# Holds the example contracts to AsyncAPI's own parser. Needs Node.js 26.
check-contracts:
	fixtures/contracts/forms/check-official.sh

$(LINT):
	GOBIN=$(dir $(LINT)) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)

$(ACTIONLINT):
	GOBIN=$(dir $(ACTIONLINT)) go install github.com/rhysd/actionlint/cmd/actionlint@$(ACTIONLINT_VERSION)

# The workflow is the first YAML block under its heading. Finding none fails too, as an empty workflow.
lint-recipe: $(ACTIONLINT)
	awk '/^## / { here = /GitHub Actions/ } inside && /^```/ { exit } inside; here && /^```yaml/ { inside = 1 }' docs/ci.md | $(ACTIONLINT) -

# Needs Python 3.15 and Node.js 26.
lint: lint-go
	fixtures/services/build.sh lint
	fixtures/services/queues/lint.sh
	fixtures/services/serializers/lint.sh
	fixtures/services/starters/build.sh lint

lint-go: $(LINT) lint-recipe
	for module in $(MODULES); do (cd $$module && go vet -tags brokers,shared ./... && $(LINT) run ./...) || exit 1; done

# Both need what test-brokers needs, and a machine that is doing nothing else.
accuracy:
	$(WITH) kafka rabbitmq moto -- go run ./fixtures/measure/accuracy

bench:
	$(WITH) kafka rabbitmq moto postgres -- go run ./fixtures/measure/bench

dist:
	cmd/contract-test/dist.sh

# One Apache Kafka node on localhost:9092. Needs Java 25 and Maven 3.10.
kafka:
	fixtures/servers/kafka/kafka.sh start

kafka-stop:
	fixtures/servers/kafka/kafka.sh stop
