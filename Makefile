# `demo`, `test`, `lifecycle` and `soak` install what they need, and use sudo for the lab unless you are root.
.PHONY: docs picture demo test lifecycle lifecycle-large lifecycle-small lint soak bench dist down setup

SUDO := $(shell [ "$$(id -u)" = 0 ] || echo sudo)
# On Debian only root has /usr/sbin in PATH, and the lab's nft and runc are there.
export PATH := $(PATH):/usr/sbin:$(HOME)/.cargo/bin
# Only the tests run as root; the build stays yours.
AS_ROOT := $(if $(SUDO),--config 'target."cfg(unix)".runner = "sudo -E env PATH=$(PATH)"')
LAB_TESTS := cargo test --locked $(AS_ROOT) --test lab -- --include-ignored --test-threads 1
LAB_DIR ?= /var/tmp/runbook-lab
SECOND_LAB := env LAB_CACHE=$(LAB_DIR) LAB_DIR=$(LAB_DIR)-2 LAB_NAME=runbook-lab-2 LAB_NET=10.78.2

demo: setup
	cargo build --locked
	$(SUDO) env "PATH=$$PATH" tests/lab/demo target/debug/runbook

# The lab's hosts are built meanwhile. If that fails, the test that needs them tries again and says why.
test: setup
	$(SUDO) $(SECOND_LAB) "PATH=$$PATH" tests/lab/bin/lab prepare & \
	  cargo test --locked --no-fail-fast $(AS_ROOT) -- --include-ignored --skip slow_ --skip lifecycle::; \
	  status=$$?; wait; exit $$status

# Carries out every shipped runbook on a real cluster. Much of that is waiting, so two labs run side by side.
lifecycle: setup
	$(MAKE) -j2 -k lifecycle-large lifecycle-small

lifecycle-large:
	$(LAB_TESTS) --skip slow_ --skip lifecycle::small_ lifecycle::

lifecycle-small:
	$(SECOND_LAB) $(LAB_TESTS) lifecycle::small_

# The soak takes up runs that this version has started.
RELEASED := 761d8f1
target/released/target/debug/runbook:
	mkdir -p target/released
	git archive $(RELEASED) | tar -x -C target/released
	cd target/released && cargo build --locked --target-dir target

soak: setup target/released/target/debug/runbook
	RUNBOOK_RELEASED=$(CURDIR)/target/released/target/debug/runbook \
	  cargo test --locked $(AS_ROOT) --test lab -- --ignored --nocapture slow_ --skip bastion
	tests/install cargo test --locked $(AS_ROOT) --test lab -- --ignored --nocapture bastion

bench: setup
	cargo build --locked --release
	$(SUDO) env "PATH=$$PATH" tests/bench/run target/release/runbook $(PARTS)

dist: setup
	cargo build --locked --release
	.ci/dist target/release/runbook target/dist

lint: setup
	cargo fmt --check
	cargo clippy --locked --all-targets -- -D warnings
	grep -rlE '^(#!/bin/(ba)?sh|# shellcheck shell)' .ci src tests | xargs shellcheck -x

docs:
	cargo run -q --locked -- actions > docs/actions.md
	cargo run -q --locked -- actions --internal > docs/internal-actions.md
	cargo run -q --locked -- schema > docs/runbook.schema.json
	UPDATE_DOCS=1 cargo test -q --locked --test cli each_page_has

# Records real runs on the lab, for the README and for the snapshots of the terminal's output.
picture: setup
	RECORD_TO=$(CURDIR) cargo test --locked $(AS_ROOT) --test lab -- --ignored recording::
	INSTA_UPDATE=always cargo test --locked --lib screen_snapshots

down:
	$(SUDO) $(SECOND_LAB) tests/lab/bin/lab destroy
	$(SUDO) tests/lab/bin/lab destroy

setup:
	tests/lab/setup
