.PHONY: run demo test chaos chaos-reviews chaos-landings eval bench lint messages

# Agents inherit serve's environment, and a `make` that one of them runs must not join this one.
OUTSIDE_MAKE = exec env -u MAKEFLAGS -u MAKELEVEL -u MAKEOVERRIDES -u MFLAGS \
	-u MAKE_TERMERR -u MAKE_TERMOUT -u ARGS

run:
	@bash .ci/setup run
	@$(OUTSIDE_MAKE) .venv/bin/orca-web serve $(ARGS)

demo:
	@bash .ci/setup demo
	@$(OUTSIDE_MAKE) .venv/bin/python -m tests.demo $(ARGS)

test:
	@bash .ci/setup test
	@$(OUTSIDE_MAKE) bash .ci/test

chaos:
	@bash .ci/setup chaos
	@$(OUTSIDE_MAKE) .venv/bin/python -m tests.chaos $(ARGS)

chaos-reviews:
	@bash .ci/setup test
	@$(OUTSIDE_MAKE) .venv/bin/python -m tests.chaos.reviews $(ARGS)

chaos-landings:
	@bash .ci/setup test
	@$(OUTSIDE_MAKE) .venv/bin/python -m tests.chaos.landings $(ARGS)

eval:
	@bash .ci/setup test
	@$(OUTSIDE_MAKE) .venv/bin/python -m tests.eval $(ARGS)

bench:
	@bash .ci/setup bench
	@$(OUTSIDE_MAKE) .venv/bin/python -m tests.benchmarks $(ARGS)

lint:
	@bash .ci/setup lint
	@$(OUTSIDE_MAKE) bash .ci/lint

messages:
	@bash .ci/setup run
	@$(OUTSIDE_MAKE) bash .ci/messages
