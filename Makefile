# Each target first installs what it lacks. docs/contribute.md describes them.

CARGO := tests/setup/cargo
TARGET := $(abspath $(or $(CARGO_TARGET_DIR),target))

BUILD_PACKAGES := build-essential ca-certificates curl libclang-dev libkrb5-dev libpq-dev pkg-config
DATABASE_PACKAGES := postgresql mariadb-server-core mariadb-client-core
SECURITY_PACKAGES := faketime krb5-admin-server krb5-kdc krb5-user openssl slapd
SAMBA_PACKAGES := iproute2 ldb-tools samba samba-ad-provision samba-dsdb-modules samba-vfs-modules socat
JAVA_PACKAGES := default-jdk-headless maven
PACKAGING_PACKAGES := binutils dpkg-dev python3-venv rpm
# zig links against the glibc of RHEL 8.
TRIPLE := $(shell uname -m)-unknown-linux-gnu
PORTABLE := $(TARGET)/$(TRIPLE)/release/ladle

SOURCES = find . \( -name .git -o -name target -o -name '.*_cache' \) -prune -o -type f
SHELL_SCRIPTS = $(shell $(SOURCES) -exec awk '/^.!.*[ \/](ba)?sh$$|^. shellcheck shell=/ { print FILENAME } { nextfile }' {} +)
PYTHON_FILES = $(shell $(SOURCES) -name '*.py' -print)

JAVA_FILES = $(shell $(SOURCES) -name '*.java' -print)
BRIDGE := ladle-bridge.jar
JAVASCRIPT := tests/setup/javascript

# Tests spend nearly half their time waiting for servers, locks and retries.
export RUST_TEST_THREADS ?= $(shell echo $$((2 * $$(nproc))))
INTEGRATION := $(CARGO) test --locked --test integration --
# These tests kill NameNodes and count the containers of one NodeManager, so they take turns.
CLUSTER := $(INTEGRATION) cluster:: --test-threads 1
NOT_QUICK = $(shell grep '^[a-z]' tests/not-quick.txt)

.PHONY: demo bridge quick-tools test-tools quick test test-stores test-cluster test-directory test-databases test-all lint reference faults faults-changes fuzz portable \
  packages test-packages compare bench bench-server bench-merges bench-iceberg bench-changes bench-scaling

demo:
	@tests/setup/packages $(BUILD_PACKAGES) sqlite3
	$(CARGO) build --locked
	tests/demo "$(TARGET)/debug/ladle"

bridge:
	@tests/setup/packages $(JAVA_PACKAGES)
	src/bridge/java/build "$(TARGET)/$(BRIDGE)"

quick-tools:
	@tests/setup/packages $(BUILD_PACKAGES) $(DATABASE_PACKAGES) $(SECURITY_PACKAGES) lzop pgbouncer prometheus python3-venv sqlite3 strace tzdata
	@tests/setup/venv tests/requirements.txt >/dev/null

test-tools: quick-tools
	@tests/setup/weed >/dev/null
	@tests/setup/packages $(JAVA_PACKAGES) chromium chromium-driver fonts-dejavu-core npm
	@tests/setup/node tests/services/azurite/package.json >/dev/null
	@for pom in tests/services/hadoop tests/services/hbase-server tests/services/accumulo-server tests/bench/sqoop1 \
	  tests/services/spark tests/services/iceberg-rest tests/integration/bridge src/bridge/java; do tests/setup/jars $$pom/pom.xml >/dev/null || exit; done
	@tests/setup/venv tests/services/spark/requirements.txt >/dev/null
	@tests/setup/jars tests/services/hive-server/pom.xml 3 >/dev/null
	@tests/setup/jars tests/services/hive-server/pom.xml 4 >/dev/null
	@tests/setup/jars tests/services/hive-server/pom.xml 4,cluster >/dev/null
	@tests/setup/jars tests/services/hadoop/pom.xml cluster >/dev/null

quick: quick-tools
	$(CARGO) test --locked --lib
	$(INTEGRATION) $(addprefix --skip ,$(NOT_QUICK))

test: test-tools
	$(CARGO) test --locked --no-fail-fast -- --skip cluster::
	tests/other-databases main-paths
	$(CLUSTER)

test-stores: test-tools
	$(INTEGRATION) --include-ignored hive:: cells:: iceberg::catalogs::

test-cluster: test-tools
	$(CLUSTER) --include-ignored

test-databases: test-tools
	tests/other-databases $(or $(SERVERS),all)

test-directory: quick-tools
	@tests/setup/packages $(SAMBA_PACKAGES)
	$(INTEGRATION) --include-ignored security::active_directory::

test-all: test-tools
	@tests/setup/packages $(SAMBA_PACKAGES)
	$(CARGO) test --locked --no-fail-fast -- --include-ignored --skip cluster:: --skip packages::
	tests/other-databases all
	$(CLUSTER) --include-ignored

lint:
	@tests/setup/packages $(BUILD_PACKAGES) $(JAVA_PACKAGES) cppcheck npm python3-venv shellcheck
	$(CARGO) fmt --check
	$(CARGO) clippy --locked --all-targets -- -D warnings
	shellcheck $(SHELL_SCRIPTS)
	cppcheck --quiet --error-exitcode=1 --enable=warning,style tests/services/hadoop/loopback.c
	jars=$$(tests/setup/jars tests/setup/checkstyle/pom.xml) && \
	  java -cp "$$jars/*" com.puppycrawl.tools.checkstyle.Main -c tests/setup/checkstyle/rules.xml $(JAVA_FILES)
	tools=$$(tests/setup/venv tests/requirements.txt)/bin && \
	  "$$tools/ruff" check && "$$tools/ruff" format --check $(PYTHON_FILES) && "$$tools/mypy" $(PYTHON_FILES)
	export NODE_PATH=$$(tests/setup/node $(JAVASCRIPT)/package.json)/node_modules && \
	  "$$NODE_PATH/.bin/eslint" -c $(JAVASCRIPT)/eslint.config.cjs src && "$$NODE_PATH/.bin/tsc" -p $(JAVASCRIPT)

reference:
	@tests/setup/packages $(BUILD_PACKAGES)
	$(CARGO) run --locked -- generate "$(TARGET)/generated"
	cp -r "$(TARGET)/generated/reference" docs

faults:
	@tests/setup/packages $(BUILD_PACKAGES) $(DATABASE_PACKAGES) $(JAVA_PACKAGES) python3-venv strace
	@tests/setup/weed >/dev/null
	$(if $(SEEDS),,LADLE_TEST_LOCK_SEEDS=100000 $(CARGO) test --locked --lib folders::simulation)
	FAULT_SEEDS=$(or $(SEEDS),1-625) $(INTEGRATION) faults:: --skip faults::changes --nocapture --test-threads 1
	$(MAKE) faults-changes

faults-changes: quick-tools
	CHANGE_SEEDS=$(or $(SEEDS),1-500) $(INTEGRATION) faults::changes --nocapture
	CHANGE_SEEDS=$(or $(SEEDS),1-500) TEST_POSTGRESQL=18 TEST_MYSQL=8.4 $(INTEGRATION) faults::changes --nocapture

fuzz:
	@tests/setup/packages $(BUILD_PACKAGES) $(DATABASE_PACKAGES) python3-venv sqlite3 tzdata
	FUZZ_ROUNDS=$(or $(ROUNDS),20000) $(CARGO) test --locked --lib fuzzing
	ROUND_TRIP_SEEDS=$(or $(SEEDS),1-450) $(CARGO) test --locked --test integration round_trips::

portable:
	@tests/setup/packages $(BUILD_PACKAGES) python3-venv
	zig=$$(tests/setup/venv packaging/requirements.txt)/bin && \
	  PATH="$$zig:$$PATH" $(CARGO) zigbuild --locked --release --target $(TRIPLE).2.28

packages: portable bridge
	@tests/setup/packages $(PACKAGING_PACKAGES)
	packaging/build "$(PORTABLE)" "$(TARGET)/$(BRIDGE)" "$(TARGET)/packages"

test-packages: packages
	@tests/setup/packages $(DATABASE_PACKAGES) $(SECURITY_PACKAGES) $(JAVA_PACKAGES) \
	  debootstrap lintian rpmlint systemd-container
	packaging/build "$(PORTABLE)" "$(TARGET)/$(BRIDGE)" "$(TARGET)/packages/next" 2
	PACKAGES="$(TARGET)/packages" $(CARGO) test --locked --test integration packages:: -- --ignored --test-threads 1

compare:
	@tests/setup/packages $(BUILD_PACKAGES) $(DATABASE_PACKAGES) $(JAVA_PACKAGES) python3-venv tzdata
	$(CARGO) build --locked
	@readers=$$(tests/setup/venv tests/requirements.txt) && \
	  "$$readers/bin/python" tests/bench/compare.py "$(TARGET)/debug/ladle" "$(TARGET)/compared" $(SEEDS)

bench: portable bridge
	@tests/setup/packages $(BUILD_PACKAGES) $(DATABASE_PACKAGES) $(SECURITY_PACKAGES) python3-venv time
	@peers=$$(tests/setup/venv tests/bench/requirements.txt) && \
	  LADLE_BRIDGE_JAR="$(TARGET)/$(BRIDGE)" "$$peers/bin/python" tests/bench/race.py "$(PORTABLE)" \
	  --chart "$(TARGET)/race.svg" $(if $(SCALE),--scale $(SCALE)) $(if $(ROUNDS),--rounds $(ROUNDS)) \
	  $(if $(WORKLOADS),--workloads $(WORKLOADS)) $(if $(CONTENDERS),--contenders $(CONTENDERS))

bench-server: portable
	@tests/setup/packages $(BUILD_PACKAGES) postgresql python3
	python3 tests/bench/server.py "$(PORTABLE)" $(if $(POLL_MS),--poll-ms $(POLL_MS))

bench-merges: portable
	@tests/setup/packages $(BUILD_PACKAGES) python3 time
	python3 tests/bench/merges.py "$(PORTABLE)" $(if $(ROUNDS),--rounds $(ROUNDS))

bench-iceberg: portable
	@tests/setup/packages $(BUILD_PACKAGES) $(JAVA_PACKAGES) postgresql python3-venv time
	@peers=$$(tests/setup/venv tests/bench/requirements.txt) && \
	  "$$peers/bin/python" tests/bench/iceberg_tables.py "$(PORTABLE)" $(if $(SCALE),--scale $(SCALE)) $(if $(ROUNDS),--rounds $(ROUNDS))

bench-changes: portable
	@tests/setup/packages $(BUILD_PACKAGES) $(DATABASE_PACKAGES) $(JAVA_PACKAGES) mariadb-client python3-venv time
	@peers=$$(tests/setup/venv tests/bench/requirements.txt) && \
	  "$$peers/bin/python" tests/bench/change_capture.py "$(PORTABLE)" $(if $(ROUNDS),--rounds $(ROUNDS)) \
	  $(if $(WORKLOADS),--workloads $(WORKLOADS))

bench-scaling: portable
	@tests/setup/packages $(BUILD_PACKAGES) $(DATABASE_PACKAGES) $(SECURITY_PACKAGES) $(JAVA_PACKAGES) python3-venv time
	@peers=$$(tests/setup/venv tests/bench/requirements.txt) && \
	  "$$peers/bin/python" tests/bench/scaling.py "$(PORTABLE)" \
	  $(if $(ROUNDS),--rounds $(ROUNDS)) $(if $(SPLITS),--splits $(SPLITS))
