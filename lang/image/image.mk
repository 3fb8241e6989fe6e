# The runtime, built a second time as a flat, position-independent image to be copied into targets.
# It ignores CFLAGS: there it has no C library, no thread-local storage and no vector registers.

IMAGE := $(BUILD)/lang/image/runtime.bin
IMAGE_SOURCES := $(filter lang/runtime/% lang/image/% lang/$(CPU)/runtime/% lang/$(CPU)/image/%,$(SOURCES))
IMAGE_FLAGS_x86_64 := -fcf-protection=none
IMAGE_FLAGS_aarch64 := -mbranch-protection=none -mno-outline-atomics -mcmodel=tiny
IMAGE_FLAGS := -std=gnu11 -fsigned-char -D_GNU_SOURCE -DCPU=$(CPU) -U_FORTIFY_SOURCE -I. $(WARNINGS) -O2 -ffreestanding -fpie \
	-fvisibility=hidden -mgeneral-regs-only -fno-stack-protector $(IMAGE_FLAGS_$(CPU)) \
	-fno-asynchronous-unwind-tables -fomit-frame-pointer -fno-strict-aliasing -ffunction-sections

OBJECTS := $(filter-out $(BUILD)/lang/image/% $(BUILD)/lang/$(CPU)/image/%,$(OBJECTS))

# One translation unit, so that the hot paths are inlined across files.
$(IMAGE:.bin=.c): $(IMAGE_SOURCES)
	@mkdir -p $(@D)
	@printf '#include "%s"\n' $(IMAGE_SOURCES) >$@

$(IMAGE:.bin=.o): $(IMAGE:.bin=.c) lang/image/image.mk
	$(CC) $(IMAGE_FLAGS) -MMD -MP -c -o $@ $<

$(IMAGE): $(IMAGE:.bin=.o) lang/image/image.ld
	$(shell $(CC) -print-prog-name=ld) --gc-sections -T lang/image/image.ld -o $(@:.bin=.elf) $<
	$(shell $(CC) -print-prog-name=objcopy) -O binary $(@:.bin=.elf) $@

$(BUILD)/lang/native/image.o: $(IMAGE)
$(BUILD)/lang/native/image.o: SOURCE_FLAGS += -Wa,-I$(dir $(IMAGE))
