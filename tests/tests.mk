# Building and running the tests, fuzzers and benchmarks.

programs = $(patsubst %.c,$(BUILD)/%,$(wildcard $(1)))
objects = $(patsubst %.c,$(BUILD)/%.o,$(wildcard $(1)))

# Unit tests link the whole of sonde.

# A folder that is named for a processor is only for that one.
for_this_cpu = $(foreach path,$(1),$(if $(filter $(filter-out $(CPU),$(CPUS)),$(subst /, ,$(path:$(BUILD)/%=%))),,$(path)))
UNIT_TESTS := $(call for_this_cpu,$(call programs,tests/unit/*/*_test.c))

$(BUILD)/tests/unit/support.a: $(call objects,tests/unit/support/*.c tests/unit/support/$(CPU)/*.c)
	@rm -f $@
	$(AR) qcs $@ $^

$(UNIT_TESTS): %: %.o $(BUILD)/tests/unit/support.a $(BUILD)/libsonde.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS) -lcmocka

# Live tests, stress tests and benchmarks run $(BUILD)/sonde, and link only base/.

REAL_TESTS := $(call programs,tests/live/real/*_test.c)
STRESS_TESTS := $(call programs,tests/live/stress/*_test.c)
LIVE_TESTS := $(filter-out $(REAL_TESTS) $(STRESS_TESTS),$(call for_this_cpu,$(call programs,tests/live/*/*_test.c)))
BENCH := $(BUILD)/tests/bench/bench
LIVE_SUPPORT := $(call objects,tests/live/support/*.c base/*.c)

# A target is built into one directory whatever its topic, so tests know it by its name alone. Tests
# build the programs of toolchains/ for themselves. Where Go or Rust is missing, the tests of its
# targets are skipped.
TOPICS := $(filter-out %/library/ %/matrix/ %/toolchains/,$(call for_this_cpu,$(wildcard tests/targets/*/)))
in_topics = $(notdir $(wildcard $(foreach pattern,$(1),$(TOPICS:=$(pattern)))))
HAS_RUST := $(shell rustc --version 2>/dev/null)
COMPILED := *.c *.cc $(if $(shell command -v go),*.go) $(if $(HAS_RUST),*.rs)
TARGETS := $(addprefix $(BUILD)/tests/targets/,$(basename $(call in_topics,$(COMPILED))) $(call in_topics,*.py *.lua))

# The targets in matrix/ are built once for each of these, into a directory of that name.
MATRIX := gcc-O0 gcc-O2 clang-O0 clang-O2
TARGETS += $(foreach build,$(MATRIX),\
	$(addprefix $(BUILD)/tests/targets/$(build)/,$(basename $(notdir $(wildcard tests/targets/matrix/*)))))

# A program in library/ is built with each of these commands for its language.
LIBRARY_cxx_gcc_o0 := g++ -O0
LIBRARY_cxx_gcc_o2 := g++ -O2
LIBRARY_cxx_old_abi := g++ -O0 -D_GLIBCXX_USE_CXX11_ABI=0
LIBRARY_cxx_checked := g++ -O0 -D_GLIBCXX_DEBUG
LIBRARY_cxx_clang_o0 := clang++ -O0
LIBRARY_cxx_clang_o2 := clang++ -O2
LIBRARY_cxx_libcxx_o0 := clang++ -O0 -stdlib=libc++
LIBRARY_cxx_libcxx_o2 := clang++ -O2 -stdlib=libc++
ifneq ($(HAS_RUST),)
LIBRARY_rust_o0 := rustc
LIBRARY_rust_o3 := rustc -C opt-level=3
endif
ifneq ($(shell command -v go),)
LIBRARY_go_o0 := go build -gcflags=-N -ldflags=-compressdwarf=false
LIBRARY_go_o2 := go build
endif
ifdef GO_NEWEST
LIBRARY_go_newest_o0 := env -u GOROOT $(GO_NEWEST) build -gcflags=-N
LIBRARY_go_newest_pie := env -u GOROOT $(GO_NEWEST) build -buildmode=pie
endif
TARGETS += $(patsubst LIBRARY_%,$(BUILD)/tests/targets/library_%,\
	$(filter LIBRARY_cxx_% LIBRARY_rust_% LIBRARY_go_%,$(.VARIABLES)))

.PHONY: targets live-tests
targets: $(TARGETS)
live-tests: $(LIVE_TESTS) $(REAL_TESTS) $(STRESS_TESTS)

$(LIVE_TESTS) $(REAL_TESTS) $(STRESS_TESTS): %: %.o $(LIVE_SUPPORT) | $(TARGETS)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ -lcmocka

$(BUILD)/tests/live/real/stacks_test: | $(BUILD)/tests/live/real/walker

$(BUILD)/tests/live/real/walker: %: %.o $(BUILD)/libsonde.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

$(BENCH): $(call objects,tests/bench/*.c) $(LIVE_SUPPORT) | $(BUILD)/tests/targets/gaps $(BUILD)/tests/targets/hot_loop \
	$(BUILD)/tests/targets/hot_tenant $(BUILD)/tests/targets/hot_tenant_go \
	$(addprefix $(BUILD)/tests/targets/,ballast events hot_calls hot_heap hot_libraries hot_shape loading \
		lua_events.lua lua_work.lua multitude paced stopwatch)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ -lcmocka

# The code a compiler makes of a target is the point of it, so its first line has its command.
define build_target
@mkdir -p $(@D)
@OUT=$@ SRC=$< COMPILE='$(1)' GOCACHE=$(abspath $(BUILD))/go-cache \
	sh -c "$$(sed -n '1s|^// build: ||p' $<)"
endef

define topic_rules
$(BUILD)/tests/targets/%: $(1)%.c tests/targets/target.h $(wildcard $(1)*.h)
	$$(build_target)
$(BUILD)/tests/targets/%: $(1)%.cc tests/targets/target.h $(wildcard $(1)*.h)
	$$(build_target)
$(BUILD)/tests/targets/%: $(1)%.go
	$$(build_target)
$(BUILD)/tests/targets/%: $(1)%.rs
	$$(build_target)
$(BUILD)/tests/targets/%.py: $(1)%.py
	install -D $$< $$@
$(BUILD)/tests/targets/%.lua: $(1)%.lua
	install -D $$< $$@
endef
$(foreach topic,$(TOPICS),$(eval $(call topic_rules,$(topic))))

define matrix_rules
$(BUILD)/tests/targets/$(1)/%: tests/targets/matrix/%.c tests/targets/target.h
	$$(call build_target,$(subst -, -,$(1)))
$(BUILD)/tests/targets/$(1)/%: tests/targets/matrix/%.cc tests/targets/target.h
	$$(call build_target,$(subst -, -,$(subst gcc,g++,$(subst clang,clang++,$(1)))))
endef
$(foreach build,$(MATRIX),$(eval $(call matrix_rules,$(build))))

$(BUILD)/tests/targets/library_cxx_%: tests/targets/library/library_cxx.cc tests/targets/target.h
	$(call build_target,$(LIBRARY_cxx_$*))
$(BUILD)/tests/targets/library_rust_%: tests/targets/library/library_rust.rs
	$(call build_target,$(LIBRARY_rust_$*))
$(BUILD)/tests/targets/library_go_%: tests/targets/library/library_go.go
	$(call build_target,$(LIBRARY_go_$*))

# Fuzzers

FUZZERS := $(call programs,tests/fuzz/*_fuzz.c)
FUZZ_SUPPORT := $(patsubst %.c,$(BUILD)/%.o,$(filter-out %_fuzz.c,$(wildcard tests/fuzz/*.c)))
FUZZ_SECONDS ?= 600

$(FUZZERS): %: %.o $(FUZZ_SUPPORT) $(BUILD)/libsonde.a
	$(CC) $(CFLAGS) $(LDFLAGS) -fsanitize=fuzzer -o $@ $^ $(LIBS)

$(BUILD)/tests/fuzz/dwarf_fuzz: | $(filter %_o0 %_o2 %_o3,$(TARGETS))

# New inputs go to the first directory, and one that fails is kept beside the fuzzer.
$(FUZZERS:%=%.run): %.run: %
	@mkdir -p $<.corpus
	$< -max_total_time=$(FUZZ_SECONDS) -timeout=10 -artifact_prefix=$<. $<.corpus \
		$(wildcard examples tests/scripts)

# Goals. Each installs packages, and leaves the rest to a second make.

SANITIZE := -O1 -g -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all
RUN_TESTS := scripts/run-tests

.PHONY: check test test-real test-kernels test-aarch64 test-aarch64-short
.PHONY: stress stress-short bench sanitize fuzz run-unit run-fuzzers
.PHONY: $(FUZZERS:%=%.run)

# The longest suites start first, so that no processor is idle at the end.
SLOW := $(patsubst %,\%/%_test,targets timing profile times signatures requests probe_context engine)
slow_first = $(foreach suite,$(SLOW),$(filter $(suite),$(1))) $(filter-out $(SLOW),$(1))

# The quick loop: every unit and script test, and live tests on a few of the hard programs.
CHECK_PROGRAMS := plain threads fork dlopen tail_call signal_timer
CHECK_SUITES := $(addprefix $(BUILD)/tests/live/,language/scripts_test language/language_test)
TARGETS_TEST := $(BUILD)/tests/live/safety/targets_test

check:
	@scripts/packages check build cmocka
	+@$(MAKE_AFRESH) --silent TARGETS='$(addprefix $(BUILD)/tests/targets/,$(CHECK_PROGRAMS) subject arguments)' \
		$(BUILD)/sonde $(UNIT_TESTS) $(CHECK_SUITES) $(TARGETS_TEST)
	@$(RUN_TESTS) '$(TARGETS_TEST) $(CHECK_PROGRAMS)' $(call slow_first,$(CHECK_SUITES) $(UNIT_TESTS))

test:
	@$(INSTALL_PACKAGES) build cmocka targets
	+@$(MAKE_AFRESH) --silent $(BUILD)/sonde $(UNIT_TESTS) $(LIVE_TESTS)
	@$(RUN_TESTS) $(call slow_first,$(LIVE_TESTS) $(UNIT_TESTS))

test-real:
	@$(INSTALL_PACKAGES) build cmocka targets redis python lua postgres stacks browser \
		$(if $(filter 0,$(shell id -u)),peers)
	+@$(MAKE_AFRESH) --silent $(BUILD)/sonde $(REAL_TESTS)
	@$(RUN_TESTS) $(call slow_first,$(REAL_TESTS))

test-kernels:
	@$(INSTALL_PACKAGES) build cmocka targets kernels
	+@$(MAKE_AFRESH) --silent $(BUILD)/sonde $(addprefix $(BUILD)/tests/live/,cli/errors_test safety/hosts_test safety/survival_test)
	@BUILD=$(BUILD) $(RUN_TESTS) tests/kernels/run

test-aarch64 test-aarch64-short:
	@$(INSTALL_PACKAGES) build targets aarch64
	+@tests/aarch64/run $(BUILD)/aarch64 $(if $(filter %-short,$@),short,all)

stress stress-short:
	@$(INSTALL_PACKAGES) build cmocka targets redis python lua
	+@$(MAKE_AFRESH) --silent $(BUILD)/sonde $(STRESS_TESTS)
	@STRESS_ROUNDS=$(STRESS_ROUNDS) STRESS_KILLS=$(STRESS_KILLS) STRESS_SECONDS=$(STRESS_SECONDS) \
		TEST_SECONDS=86400 TEST_JOBS=1 VERBOSE=1 $(RUN_TESTS) $(STRESS_TESTS)

stress: STRESS_ROUNDS ?= 2000
stress: STRESS_KILLS ?= 500
stress: STRESS_SECONDS ?= 20
stress-short: STRESS_ROUNDS ?= 50
stress-short: STRESS_KILLS ?= 15
stress-short: STRESS_SECONDS ?= 2

# bpftrace works only for root, so no one else is asked to install it.
bench:
	@$(INSTALL_PACKAGES) build cmocka targets redis lua $(if $(filter 0,$(shell id -u)),peers)
	+@$(MAKE_AFRESH) --silent $(BUILD)/sonde $(BENCH)
	@$(BENCH)

sanitize:
	@$(INSTALL_PACKAGES) build cmocka targets
	+@$(MAKE_AFRESH) --silent BUILD=$(BUILD)/sanitize CFLAGS='$(SANITIZE)' run-unit
	+@$(MAKE_AFRESH) --silent BUILD=$(BUILD)/races CC=clang CFLAGS='-O1 -g -fsanitize=thread' \
		LAYERS='base disasm lang' run-races

fuzz:
	@$(INSTALL_PACKAGES) build fuzz targets
	+@$(MAKE_AFRESH) BUILD=$(BUILD)/fuzz CC=clang CFLAGS='$(SANITIZE) -fsanitize=fuzzer-no-link' \
		run-fuzzers

run-unit: $(UNIT_TESTS)
	@$(RUN_TESTS) $^

# ThreadSanitizer cannot start where the kernel scatters mappings very widely.
.PHONY: run-races
run-races: $(BUILD)/tests/unit/lang/ordering_test
	@$$(setarch -R true 2>/dev/null && echo setarch -R) $(RUN_TESTS) $^

run-fuzzers: $(FUZZERS:%=%.run)
