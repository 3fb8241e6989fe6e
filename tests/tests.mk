# Live tests, stress tests and benchmarks. They run $(BUILD)/sonde, and link only base/.

programs = $(patsubst %.c,$(BUILD)/%,$(wildcard $(1)))

LIVE_TESTS := $(call programs,tests/live/*_test.c)
REAL_TESTS := $(call programs,tests/live/real/*_test.c)
STRESS_TESTS := $(call programs,tests/live/stress/*_test.c)
BENCH := $(call programs,tests/bench/bench.c)
LIVE_SUPPORT := $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/live/support/*.c base/*.c))

# Where Go is missing, the tests of its targets are skipped.
TARGET_SOURCES := $(wildcard tests/targets/*.c tests/targets/*.cc) \
	$(if $(shell command -v go),$(wildcard tests/targets/*.go))
TARGETS := $(addprefix $(BUILD)/,$(basename $(TARGET_SOURCES)))

.PHONY: targets
targets: $(TARGETS)

$(LIVE_TESTS) $(REAL_TESTS) $(STRESS_TESTS) $(BENCH): %: %.o $(LIVE_SUPPORT) | $(TARGETS)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ -lcmocka

# The code a compiler makes of a target is the point of it, so its first line has its command.
define build_target
@mkdir -p $(@D)
@echo "build $@"
@OUT=$@ SRC=$< GOCACHE=$(abspath $(BUILD))/go-cache sh -c "$$(sed -n '1s|^// build: ||p' $<)"
endef

$(BUILD)/tests/targets/%: tests/targets/%.c $(wildcard tests/targets/*.h)
	$(build_target)

$(BUILD)/tests/targets/%: tests/targets/%.cc $(wildcard tests/targets/*.h)
	$(build_target)

$(BUILD)/tests/targets/%: tests/targets/%.go
	$(build_target)
