GOLANGCI_LINT_VERSION := 2.12.2
RUFF_VERSION := 0.17.8
MYPY_VERSION := 2.5.0
ESLINT_VERSION := 9.39.5
ESLINT_PACKAGES := eslint@$(ESLINT_VERSION) @eslint/js@$(ESLINT_VERSION) eslint-plugin-jsdoc@50.8.0 globals@17.15.1

LINTER := .cache/golangci-lint-$(GOLANGCI_LINT_VERSION)
# A shared cache would replay findings with the paths of another checkout.
export GOLANGCI_LINT_CACHE := $(CURDIR)/.cache/golangci-lint
PYTHON_TOOLS := .cache/ruff-$(RUFF_VERSION)-mypy-$(MYPY_VERSION)
ESLINT := .cache/eslint-$(ESLINT_VERSION)
PYTHON_SOURCES = $(shell find . \( -name '.?*' -o -name testdata -o -name 'test_*' -o -path ./internal/python \) -prune -o -name '*.py' -print)

.PHONY: build dist fuzz test-release run test test-unit test-race test-javahost test-java test-integration test-all test-corpus test-extended test-connectors test-takeovers test-security chaos soak bench bench-nexmark bench-quick bench-growth bench-scale bench-stall bench-state bench-tenfold lint

build:
	CGO_ENABLED=0 go build -o bin/gale ./cmd/gale

PLATFORMS := linux/amd64 linux/arm64 darwin/amd64 darwin/arm64

dist:
	rm -rf dist
	deploy/dist.sh dist $(PLATFORMS)

# TEXT is one path, or else several with spaces between. It reaches the shell as
# data, and the workers, which run in folders of their own, as absolute paths.
run: export GALE_TEXT = $(or $(value TEXT),README.md docs)
run: build
	@set -f; if [ -e "$$GALE_TEXT" ]; then set -- "$$GALE_TEXT"; else set -- $$GALE_TEXT; fi; \
	for path do \
		[ -e "$$path" ] || { echo "TEXT: no such file or folder: $$path" >&2; exit 1; }; \
		case $$path in /*) ;; *) path=$$PWD/$$path ;; esac; \
		shift; set -- "$$@" "$$path"; \
	done; \
	exec bin/gale dev ./examples/wordcount "$$@"

# CONTRIBUTING.md describes the tiers of tests.
UNITS = $$(go list ./... | grep -v /integration)

# Go's test cache cannot see the programs that integration tests build, hence -count. make lint runs go vet.
TEST := go test -vet=off -race -count=1 -timeout 60m

# A cluster spends about half of its time waiting, so more run at once than there are cores.
CLUSTERS = $(shell expr $$(getconf _NPROCESSORS_ONLN) + 1)

# The slowest packages mostly wait, so they go first, and more run at once than there are cores.
test-unit:
	CGO_ENABLED=0 go test -vet=off -p $(shell expr $(CLUSTERS) + 2) ./connector/kafka ./worker $(UNITS)

# The race detector allocates and changes the timing, so the tests that count allocations or stress a protocol run again without it.
test-race:
	go test -vet=off -race -timeout 30m $(UNITS)
	CGO_ENABLED=0 go test -vet=off -run '^Test.*(Alloc|Stress)' $$(grep -rlE --include '*_test.go' '^func Test.*(Alloc|Stress)' . | xargs -n 1 dirname | sort -u)

test-javahost:
	CGO_ENABLED=0 go run ./javahost/build test

test-integration:
	$(TEST) -parallel $(CLUSTERS) ./integration/...

# Each tier runs alone, since clusters would starve the other tests.
test:
	$(MAKE) test-race
	$(MAKE) test-javahost
	$(MAKE) test-integration

test-all:
	$(MAKE) -j 1 test test-extended test-java test-connectors test-takeovers test-security test-release chaos soak fuzz $(if $(CORPUS),test-corpus)

test-corpus: export GALE_CORPUS = $(abspath $(CORPUS))
test-corpus:
	go test -count=1 -tags corpus -run '^TestRealFiles$$' ./internal/conf

# These would take make test past half an hour on two cores.
EXTENDED := BesideRealStorm|StormsUIShowsARunningTopology|FiguresAndUpdatesOfStormsWorkers|ExactlyOnceInABucket|MakeRunWithOnlyGo
EXTENDED := $(EXTENDED)|UITellsStatesAndNamesApart|UIThroughAFailover|LookingIntoAWorkerInChromium
EXTENDED := $(EXTENDED)|JavaTopologiesUnderDev|DoctorPlanAndAutoscaling|JStormsClientSeesTheTasksOfComponentHosts|PoisonTupleBecomesADeadLetterAndCountsNowhere
EXTENDED := $(EXTENDED)|OperatorsEqualThoseOfGo|ListsAndMapsAreExactThroughCrashesAndRescaling|StreamparseConfigDecidesWhatIsInstalledAndRun|JobsAgreeWithASequentialComputation

test-extended:
	GALE_SLOW_TESTS=1 $(TEST) -run '^Test($(EXTENDED))$$' ./integration ./integration/jvm ./integration/python ./integration/bench/nexmark

test-java:
	GALE_SLOW_TESTS=1 $(TEST) -run '^TestHost' ./integration/jvm

test-connectors:
	GALE_SLOW_TESTS=1 $(TEST) ./integration/connectors

test-release: dist
	GALE_SLOW_TESTS=1 $(TEST) ./integration/release
	go -C deploy/schemas test -vet=off -count=1 ./...

test-takeovers:
	GALE_SLOW_TESTS=1 $(TEST) -run '^TestTake[oO]ver|^TestEveryTransactional|^TestHealthSeesTheProgressOfJStorm' ./integration ./integration/jvm

SEEDS := 1 2 3 4 5
FAULTS := 100
DURATION := 1h
# One cluster at a time, since recoveries are timed.
CHAOS := GALE_SLOW_TESTS=1 go test ./integration/chaos -v -count=1 -parallel 1 -timeout 0 -run

chaos:
	GALE_CHAOS_SEEDS='$(SEEDS)' GALE_CHAOS_FAULTS='$(FAULTS)' $(CHAOS) '^TestChaos|^TestPlanted'

soak:
	GALE_SOAK='$(DURATION)' $(CHAOS) '^TestSoak'

test-security:
	GALE_SLOW_TESTS=1 $(TEST) -run '^Test(Security|Plugins)' ./integration/jvm

FUZZTIME := 1m

fuzz:
	@grep -r --include '*_test.go' -o '^func Fuzz[A-Za-z]*' . | while IFS=': ' read -r file _ name; do \
		echo "$$name"; go test -run '^$$' -fuzz "^$$name$$" -fuzztime $(FUZZTIME) "$$(dirname "$$file")" || exit; \
	done

BENCH := go test ./integration/bench -run '^$$' -benchtime 1x -timeout 2h -bench

bench:
	rm -f .cache/bench/peers.jsonl
	$(BENCH) Peers
	go run ./integration/bench/report .cache/bench/peers.jsonl docs/performance.md docs/performance.svg
	$(MAKE) bench-nexmark

bench-nexmark:
	rm -f .cache/bench/nexmark.jsonl
	$(BENCH) Nexmark
	go run ./integration/bench/report -nexmark .cache/bench/nexmark.jsonl docs/performance.md

bench-quick:
	@$(BENCH) Shapes

bench-scale:
	go test ./integration/scale -v -run '^$$' -timeout 1h -bench Scale

bench-tenfold:
	go test ./integration/limits -v -run '^$$' -bench Tenfold

bench-stall:
	@$(BENCH) Stall

bench-growth:
	@go test ./worker -run '^$$' -benchtime 60000000x -bench Growth

bench-state:
	@CGO_ENABLED=0 go test ./worker -run '^$$' -benchtime 1x -timeout 1h -bench LargeState

# The checks see the code as it ships, and so share their compiled packages with the programs that the tests build.
lint: export CGO_ENABLED = 0
lint: $(LINTER)/bin/golangci-lint $(PYTHON_TOOLS)/installed $(ESLINT)/installed
	$< run
	go vet ./...
	cd deploy/schemas && $(abspath $<) run
	.ci/apidiff
	go run ./javahost/build lint
	$(PYTHON_TOOLS)/bin/ruff check --no-cache .
	$(PYTHON_TOOLS)/bin/ruff format --no-cache --check --exclude '*.md' .
	$(PYTHON_TOOLS)/bin/mypy --cache-dir .cache/mypy --ignore-missing-imports $(filter-out %/app.py,$(PYTHON_SOURCES))
	for app in $(filter %/app.py,$(PYTHON_SOURCES)); do $(PYTHON_TOOLS)/bin/mypy --cache-dir .cache/mypy --strict internal/python/path $$app || exit; done
	NODE_PATH="$$PWD/$(ESLINT)/node_modules" $(ESLINT)/node_modules/.bin/eslint ui/internal/pages/static

# The linter takes minutes to compile, so conda-forge's build is used where micromamba can fetch it.
$(LINTER)/bin/golangci-lint:
	if command -v micromamba >/dev/null; then \
		micromamba create --yes --quiet --prefix "$$PWD/$(LINTER)" --channel conda-forge --no-deps golangci-lint=$(GOLANGCI_LINT_VERSION); \
	else \
		GOBIN="$$PWD/$(@D)" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(GOLANGCI_LINT_VERSION); \
	fi

$(PYTHON_TOOLS)/installed:
	python3 -m venv --clear $(PYTHON_TOOLS)
	$(PYTHON_TOOLS)/bin/pip install --quiet ruff==$(RUFF_VERSION) mypy==$(MYPY_VERSION)
	touch $@

$(ESLINT)/installed:
	mkdir -p $(ESLINT)
	npm install --prefix $(ESLINT) --ignore-scripts --no-save --no-package-lock --no-audit --no-fund --loglevel error $(ESLINT_PACKAGES)
	touch $@
