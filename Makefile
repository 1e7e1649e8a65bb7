# Needs Python 3.11 or newer and Rust. Everything else goes into .venv.
PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
PIP := "$(BIN)/python" -m pip install --quiet
BIOME := npx --yes @biomejs/biome@2.6.12
# Tests mostly wait for processes and clocks, so more of them can run than there are cores.
TEST_WORKERS ?= 4
RUST_SOURCES := $(wildcard Cargo.*) cronlite_core/Cargo.toml $(shell find cronlite_core/src -type f)

.PHONY: help build demo test test-rust test-python test-oldest test-installers lint lint-rust \
	lint-python lint-web lint-deb test-guest test-chaos soak bench wheel deb clean \
	test-oldest-sqlite test-migration test-slurm test-firefox

help: ## List these targets
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' Makefile | expand -t 18

build: .venv/.built ## Build cronlite into .venv

demo: build ## Run an example pipeline in a scratch folder, and show its history
	PATH="$(BIN):$$PATH" examples/demo/run.sh

test: test-rust test-python ## Run all tests; the summary says what was skipped, and why

test-rust:
	cargo test --workspace --locked

test-python: build .venv/.test .venv/.warehouse
	"$(BIN)/pytest" --numprocesses=$(TEST_WORKERS) --dist=worksteal $(PYTEST_FLAGS)

# The tests that lean most on each dependency. `make test-oldest OLDEST_TESTS=tests` runs them all.
OLDEST_TESTS ?= tests/api/test_routes.py tests/api/test_access.py tests/cli/test_frame.py \
	tests/alerts/test_delivery.py::test_a_url_is_retried_and_its_secrets_stay_in_the_settings \
	tests/engine/test_calendars.py tests/engine/test_zones.py \
	tests/jobs/test_job.py tests/jobs/test_reference.py \
	tests/jobs/test_job_files.py::test_an_export_gives_the_same_jobs_from_any_folder

test-oldest: build .venv/.test .venv/.oldest ## Test with every dependency at its lower bound
	PYTHONPATH="$(CURDIR)/.venv/oldest" "$(BIN)/pytest" --numprocesses=$(TEST_WORKERS) $(OLDEST_TESTS)

test-oldest-sqlite: build .venv/.test ## Test the store, scheduler and reports on SQLite 3.34.1 (root)
	"$(BIN)/python" -m tests.store.oldest_sqlite -m pytest --numprocesses=2 --dist=worksteal \
		tests/scheduler tests/reports tests/store/test_migration.py tests/agent/test_stored_formats.py

test-migration: build .venv/.test ## Migrate 200 stores that 0.1.0 simulated, and compare them (slow)
	CRONLITE_OLD_STORES=200 "$(BIN)/pytest" --numprocesses=2 tests/store/test_first_release.py

test-installers: build .venv/.test .venv/.installers ## Try pip, pipx and uv on each of PYTHONS (slow)
	PYTHONS="$(PYTHONS)" "$(BIN)/pytest" -v tests/packaging/installers.py

test-firefox: build .venv/.test .venv/.firefox ## Try the web page in Debian's firefox-esr
	"$(BIN)/pytest" -v tests/web/firefox.py

test-guest: build .venv/.test ## Try memory and slice limits on Debian's kernel under qemu (root, slow)
	"$(BIN)/pytest" -v tests/systemd/memory.py

test-slurm: build .venv/.test ## Try `via` on a Slurm cluster of two nodes, in containers (root, slow)
	"$(BIN)/pytest" -v tests/cluster/slurm.py

test-chaos: build .venv/.test ## Audit the history after 200 rounds of faults, also under systemd (root, slow)
	CRONLITE_ROUNDS=200 "$(BIN)/pytest" -rP tests/test_chaos.py tests/systemd/test_chaos.py

soak: build .venv/.test ## Do 100,000 runs, also under systemd, and check that nothing grows (root, slow)
	"$(BIN)/pytest" -s benches/run_soak.py

lint: lint-python lint-web lint-rust ## Check style, types and the direction of imports

lint-python: build .venv/.lint
	"$(BIN)/ruff" check
	"$(BIN)/ruff" format --check
	"$(BIN)/mypy"
	"$(BIN)/lint-imports" --no-logo

lint-web:
	$(BIOME) ci

lint-rust: .venv/.created
	set -e; for crate in cronlite_core cronlite_core/benches cronlite_core/fuzz; do \
		cargo fmt --manifest-path $$crate/Cargo.toml --check; \
		PYO3_PYTHON="$(BIN)/python" cargo clippy --manifest-path $$crate/Cargo.toml --target-dir target \
			--locked --all-targets --all-features -- -D warnings; \
	done

lint-deb: deb ## Check the Debian package with lintian
	lintian --allow-root --profile debian --fail-on error,warning dist/*.deb

bench: build .venv/.test .venv/.bench ## Measure speed and memory beside other schedulers
	cargo bench --locked --manifest-path cronlite_core/benches/Cargo.toml
	env -u PYTHONDONTWRITEBYTECODE "$(BIN)/pytest" benches $(PYTEST_FLAGS)

wheel: .venv/.created ## Build a wheel in dist/
	rm -f dist/*.whl
	"$(BIN)/maturin" build --release --interpreter "$(BIN)/python" --out dist

deb: wheel ## Build a Debian package in dist/
	rm -f dist/*.deb
	packaging/deb/build.sh "$(BIN)/python" dist/*.whl dist

clean: ## Remove all that was built
	rm -rf .venv build dist target python/cronlite/*.so

.venv/.created:
	test -x "$(BIN)/python" || $(PYTHON) -m venv .venv
	$(PIP) 'pip>=25.1' 'maturin>=1.9,<2'
	touch $@

.venv/.built: .venv/.created pyproject.toml $(RUST_SOURCES)
	VIRTUAL_ENV="$(CURDIR)/.venv" "$(BIN)/maturin" develop --release
	touch $@

.venv/.test: .venv/.created pyproject.toml
	$(PIP) --group test
	if pkg-config --exists libsystemd 2>/dev/null; then $(PIP) systemd-python; fi
	touch $@

# dbt gets a virtualenv of its own, as it would from a user.
.venv/.warehouse: .venv/.created examples/warehouse/requirements.txt
	$(PYTHON) -m venv --without-pip .venv/warehouse
	"$(BIN)/pip" --python .venv/warehouse install --quiet --no-compile -r examples/warehouse/requirements.txt
	touch $@

.venv/.oldest: .venv/.created pyproject.toml
	rm -rf .venv/oldest
	$(PIP) --target .venv/oldest --no-warn-conflicts $$("$(BIN)/python" -m tests.packaging.oldest)
	touch $@

.venv/.lint .venv/.bench .venv/.installers .venv/.firefox: .venv/.%: .venv/.created pyproject.toml
	$(PIP) --group $*
	touch $@
