QUEUE     ?= channel
SCENARIO  ?= burst
SCHEDULES ?= 200
SEED      ?= 1
PKG       ?= ./...
VERSION   ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)

RELEASE_FLAGS := -trimpath -ldflags '-s -w -X main.version=$(VERSION)'
PLATFORMS     := linux-amd64 linux-arm64 darwin-amd64 darwin-arm64
# Most packages start servers of their own, so two at a time fill a small machine.
TEST_FLAGS    ?= -p 2 -timeout 30m

# These go by exclusion, so that a new package is tested without being named here.
NOT_PRODUCT := -e ^coupond/test/ -e ^coupond/cmd/devstack -e ^coupond/cmd/couponbench
PRODUCT      = $(shell go list ./... | grep -v $(NOT_PRODUCT))
HARNESSES    = $(filter-out coupond/test/chaos,$(shell go list ./... | grep $(NOT_PRODUCT)))

# test-quick leaves out the packages that need Kafka or a browser, or wait out leases.
SLOW_PACKAGES := coupond/queue/kafka coupond/internal/api/console coupond/internal/cluster
QUICK_SUITES  := ./test/e2e ./test/upgrade
QUICK_TESTS   := \
	TestFieldThousandUsersRaceForThirtyThroughTwoInstances \
	TestIssuanceIsUsableStraightAfterItsWin \
	TestTotalIsRaisedAndLoweredOnEveryInstanceAtOnce \
	TestUserActsOnlyAsTheirToken \
	TestFieldRedisComesBackEmpty \
	TestDataFolderIsTakenOver

LINT_VERSION := 2.12.2
LINT_HOME    := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/coupond-testbed/golangci-lint-$(LINT_VERSION)
LINT         := $(LINT_HOME)/bin/golangci-lint

.PHONY: help build run run-stack test test-quick lint burst chaos bench dist

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-11s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build bin/coupond
	go build -ldflags '-X main.version=$(VERSION)' -o bin/coupond ./cmd/coupond

run: build ## Serve in embedded mode, which needs only Go [ARGS=]
	bin/coupond serve $(ARGS)

run-stack: ## Serve on a throwaway Redis and MySQL [QUEUE=channel|pool|kafka] [ARGS=]
	go build -o bin/devstack ./cmd/devstack
	bin/devstack --queue=$(QUEUE) run -- $(ARGS)

# The chaos tests run alone: they hold claims to 3 s, which a starved process misses.
test: ## Run every test, installing the servers that are missing
	go run ./cmd/devstack install
	go test $(TEST_FLAGS) -race $(PRODUCT)
	go test $(TEST_FLAGS) $(HARNESSES)
	go test $(TEST_FLAGS) ./test/chaos

# -run passes over a name that matches nothing, so each name is looked up first.
test-quick: ## Run the fast packages and a few end-to-end tests, in under a minute
	@listed=$$(go test -list . $(QUICK_SUITES)) || { echo "$$listed"; exit 1; }; \
	for name in $(QUICK_TESTS); do \
		echo "$$listed" | grep -qx $$name || { echo "QUICK_TESTS names $$name, which is not a test"; exit 1; }; \
	done
	go test $(TEST_FLAGS) $(filter-out $(SLOW_PACKAGES),$(PRODUCT))
	go test $(TEST_FLAGS) $(QUICK_SUITES) -run '^($(subst $() ,|,$(QUICK_TESTS)))$$'

lint: $(LINT) ## Run go vet and golangci-lint [PKG=./...]
	go vet $(PKG)
	$(LINT) run $(PKG)

burst: ## Run k6 on a throwaway stack and check the rows [QUEUE=] [SCENARIO=burst|retry-storm|full-queue] [RATE= DURATION= STOCK= USERS=]
	go build -o bin/devstack ./cmd/devstack
	bin/devstack --queue=$(QUEUE) burst --scenario=$(SCENARIO) -- $(ARGS)

chaos: ## Check the promises under seeded faults [SCHEDULES=200] [SEED=1] [ARGS=-workers=7]
	go test ./test/chaos -run TestSchedules -timeout 0 -v -args -schedules=$(SCHEDULES) -seed=$(SEED) $(ARGS)

bench: ## Run the benchmarks [ARGS=--help]
	go run ./cmd/couponbench $(ARGS)

dist: ## Build static binaries for Linux and macOS in dist/, with checksums [VERSION=]
	rm -rf dist
	for platform in $(PLATFORMS); do \
		CGO_ENABLED=0 GOOS=$${platform%-*} GOARCH=$${platform#*-} \
			go build $(RELEASE_FLAGS) -o dist/coupond-$$platform ./cmd/coupond || exit 1; \
	done
	cd dist && $(if $(shell command -v sha256sum),sha256sum,shasum -a 256) coupond-* > SHA256SUMS

# conda-forge's build saves compiling the linter, which takes minutes.
$(LINT):
	{ command -v micromamba >/dev/null && micromamba create --yes --quiet --prefix $(LINT_HOME) \
		--override-channels --channel conda-forge golangci-lint=$(LINT_VERSION); } || \
	GOBIN=$(LINT_HOME)/bin go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(LINT_VERSION)
