# `make` builds build/sonde, and `make check` runs the quickest tests. Neither installs anything. Each
# of these first names and installs the Debian or Ubuntu packages that it lacks:
#   demo          trace a sample service
#   test          unit tests, and live tests on the programs of tests/targets
#   test-real     live tests on real servers
#   test-kernels  survival and permissions on Debian's kernels, with Yama on, under QEMU
#   test-aarch64  the tests cross-built for Arm, under QEMU; test-aarch64-short is what CI runs
#   stress        thousands of attaches and kills; stress-short is what CI runs
#   bench         what sonde costs, beside its peers, and which goals that meets
#   sanitize      unit tests under ASan and UBSan, and the shared memory under TSan
#   fuzz          each fuzzer for FUZZ_SECONDS
#   lint, format
#   deb           a Debian package; check-deb tries it as a new user would
# `make install`, `uninstall` and `dist` install no package. See packaging/install.mk.

BUILD ?= build
CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config

LAYERS := base disasm lang probes trace values output tools shell cli
# Each layer may have a folder for each processor, and the compiler's target chooses among them.
CPUS := x86_64 aarch64
CPU := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine 2>/dev/null || uname -m)))
ifeq ($(filter $(CPU),$(CPUS)),)
$(error $(CC) is a compiler for $(CPU), and sonde runs only on these: $(CPUS))
endif
OTHER_CPUS := $(foreach cpu,$(filter-out $(CPU),$(CPUS)),-not -path '*/$(cpu)/*')
LIBRARIES := capstone libelf libdw readline zlib libzstd liblzma libnghttp2 json-c

WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla $(WERROR)
# Library headers count as system headers, so that their warnings are not ours.
LIBRARY_FLAGS := $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags $(LIBRARIES) 2>/dev/null))
SOURCE_FLAGS := -std=gnu11 -fsigned-char -D_GNU_SOURCE -DCPU=$(CPU) -I. $(LIBRARY_FLAGS) $(WARNINGS)
LIBS := $(shell $(PKG_CONFIG) --libs $(LIBRARIES) 2>/dev/null) -liberty -pthread -ldl

SOURCES := $(sort $(shell find $(LAYERS) -name '*.c' $(OTHER_CPUS)))
OBJECTS := $(filter-out $(BUILD)/cli/main.o,$(SOURCES:%.c=$(BUILD)/%.o))

.PHONY: all clean
.DELETE_ON_ERROR:
.SECONDARY:

all: $(BUILD)/sonde

include lang/image/image.mk

$(BUILD)/output/profile/flame.o: output/profile/flame.css output/profile/flame.js
$(BUILD)/tools/requests/script.o: tools/requests/script.d
# Link-time optimisation does not see what assembly defines.
$(BUILD)/output/profile/flame.o $(BUILD)/tools/requests/script.o \
	$(BUILD)/lang/native/image.o: override CFLAGS += -fno-lto

# The names of system calls, as array initialisers.
SYSTEM_CALLS := $(BUILD)/probes/providers/system_calls.inc
SOURCE_FLAGS += -iquote $(dir $(SYSTEM_CALLS))

$(SYSTEM_CALLS):
	@mkdir -p $(@D)
	echo '#include <asm/unistd.h>' | $(CC) -E -dM -x c - | \
		sed -nE '/__NR_(syscalls|arch_specific)/d; s/^#define __NR_([a-z0-9_]+) .*/[__NR_\1] = "\1",/p' >$@

$(BUILD)/probes/providers/syscall.o $(BUILD)/lint/probes/providers/syscall.c.tidy: $(SYSTEM_CALLS)

$(BUILD)/sonde: $(BUILD)/cli/main.o $(BUILD)/libsonde.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

$(BUILD)/libsonde.a: $(OBJECTS)
	@rm -f $@
	$(AR) qcs $@ $^

$(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(SOURCE_FLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

clean:
	rm -rf $(BUILD)

# Packages

INSTALL_PACKAGES := scripts/packages install
# pkg-config is asked when this file is read, so after an installation it must be read again.
MAKE_AFRESH = $(MAKE) --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

.PHONY: missing-packages demo

# libiberty has no pkg-config file, so the compiler is asked for its header.
HAS_LIBRARIES := $(shell { $(PKG_CONFIG) --exists $(LIBRARIES) && \
	$(CC) $(CPPFLAGS) -E -include libiberty/demangle.h -x c /dev/null; } >/dev/null 2>&1 && echo yes)

ifeq ($(HAS_LIBRARIES),)
$(SOURCES:%.c=$(BUILD)/%.o): | missing-packages
endif

missing-packages:
	@scripts/packages check build

# Demo

demo:
	@$(INSTALL_PACKAGES) build
	+@$(MAKE_AFRESH) --silent $(BUILD)/sonde $(BUILD)/examples/demo/service
	@examples/demo/run $(BUILD)/sonde $(BUILD)/examples/demo/service

$(BUILD)/examples/demo/service: $(BUILD)/examples/demo/service.o
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^

include packaging/install.mk tests/tests.mk scripts/lint.mk

-include $(shell find $(BUILD) -name '*.d' -not -path '*/conda/*' -not -path '*/deb/*' -not -path '$(BUILD)/aarch64/*' -not -path '*/tests/scripts/*' 2>/dev/null)
