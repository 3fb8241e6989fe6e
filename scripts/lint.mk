# The linters. Each check of a C file leaves a stamp, so only what has changed is checked again.

files_in = $(sort $(shell find $(wildcard $(1)) -type f \( $(2) \)))
CODE_FILES = $(call files_in,$(LAYERS) tests examples,-name '*.[ch]' -o -name '*.cc')
SHELL_SCRIPTS = $(shell grep -rlE '^.!.*\b(ba)?sh$$' .ci scripts packaging examples tests) packaging/bash/sonde

.PHONY: lint format run-lint lint-format lint-layers lint-manuals lint-orderings lint-shell

lint:
	@$(INSTALL_PACKAGES) build cmocka targets format lint
	+@$(MAKE_AFRESH) --keep-going --output-sync run-lint

format:
	@$(INSTALL_PACKAGES) format
	@clang-format -i $(CODE_FILES)

run-lint: lint-format lint-layers lint-manuals lint-orderings lint-shell \
	$(patsubst %,$(BUILD)/lint/%.tidy,$(filter-out %.h,$(CODE_FILES)))

lint-format:
	@clang-format --dry-run --Werror $(CODE_FILES)

lint-layers:
	@CPUS='$(CPUS)' scripts/check-layers $(LAYERS)
	@CPUS='$(CPUS)' scripts/check-portable $(LAYERS)
	@$(foreach cpu,$(CPUS),scripts/check-tags $(addprefix --exclude-dir=,$(filter-out $(cpu),$(CPUS))) $(LAYERS) &&) true

MANUALS := $(wildcard man/*.[1-9])

# Which other pages are installed is the machine's business.
lint-manuals:
	@mandoc -Tlint -Wwarning $(MANUALS) </dev/null
	@! mandoc -Tlint $(MANUALS) </dev/null 2>/dev/null | grep -v 'referenced manual not found'

# Probe code names the ordering of every atomic access.
lint-orderings:
	@! grep -rnE '\batomic_(load|store|exchange|fetch_[a-z]+|compare_exchange_[a-z]+)\(' \
		lang/abi lang/image lang/runtime

lint-shell:
	@shellcheck $(SHELL_SCRIPTS)

# The compiler's warnings are the build's business.
TIDY_FLAGS = $(filter-out -W%,$(SOURCE_FLAGS))
$(BUILD)/lint/%.cc.tidy: TIDY_FLAGS = -std=gnu++20 -fsized-deallocation -I.

# A file in a processor's folder is checked for that processor, whichever this machine has. Debian's
# cross packages have the C library's headers, and those of the other libraries are alike everywhere.
TIDY_CPU = $(filter $(filter-out $(CPU),$(CPUS)),$(subst /, ,$*))
TIDY_TARGET = $(foreach cpu,$(TIDY_CPU),--target=$(cpu)-linux-gnu -UCPU -DCPU=$(cpu) \
	-isystem /usr/$(cpu)-linux-gnu/include -idirafter /usr/include/$(CPU)-linux-gnu)

# With its default budget for each function, the path analysis takes several times as long.
ANALYZER_BUDGET := -Xclang -analyzer-config -Xclang max-nodes=20000

# clang-tidy counts aloud the warnings that it hides in system headers; only failures are shown.
$(BUILD)/lint/%.tidy: % .clang-tidy
	@mkdir -p $(@D)
	@clang $(TIDY_FLAGS) $(TIDY_TARGET) -MM -MP -MT $@ -MF $@.d $<
	@clang-tidy --quiet $< -- $(TIDY_FLAGS) $(TIDY_TARGET) $(ANALYZER_BUDGET) >$@ 2>&1 || { cat $@; false; }
