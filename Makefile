WEIR_CACHE ?= $(HOME)/.cache/weir
export WEIR_CACHE
VENV := $(WEIR_CACHE)/venv/bin

# Writers that `make bench` leaves out, such as WITHOUT=hudi-rs,spark.
WITHOUT ?=
# More arguments for the benchmark or for pytest.
ARGS ?=

.PHONY: dist demo test race interop trino bench lint

demo:
	go run ./examples/demo

test:
	go test -timeout 20m ./...
	go -C beam test -timeout 20m ./...

# The race detector needs a C compiler.
race:
	CGO_ENABLED=1 go test -race -timeout 40m ./...

interop:
	scripts/install python hudi s3a postgres minio azurite kafka debezium mysql readers iceberg
	$(VENV)/pytest interop --ignore interop/test_trino.py $(ARGS)

# Trino is too large for CI. It needs Java 24 or later: set TRINO_JAVA if `java` is older.
trino:
	scripts/install python minio readers trino
	$(VENV)/pytest interop/test_trino.py $(ARGS)

bench:
	scripts/install python $(if $(findstring spark,$(WITHOUT)),,hudi) $(if $(findstring hudi-rs,$(WITHOUT)),,hudi-rs)
	go run ./bench -writers all -without '$(WITHOUT)' $(ARGS)

lint:
	scripts/install python golangci-lint
	$(WEIR_CACHE)/bin/golangci-lint run
	cd beam && $(WEIR_CACHE)/bin/golangci-lint run
	$(VENV)/ruff check
	$(VENV)/ruff format --check
	$(VENV)/mypy

# A release archive of the command. Set GOOS and GOARCH for another system.
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
RELEASE = weir-$(VERSION)-$(shell go env GOOS)-$(shell go env GOARCH)

dist:
	mkdir -p dist/$(RELEASE)
	CGO_ENABLED=0 go build -trimpath -ldflags '-s -w -X main.version=$(VERSION)' -o dist/$(RELEASE)/ ./cmd/weir
	cp -R $(wildcard README.md LICENSE NOTICE) docs dist/$(RELEASE)/
	tar -C dist -czf dist/$(RELEASE).tar.gz $(RELEASE)
