#include "trace/patch/code.h"

#include "base/unshare.h"
#include "trace/patch/journal.h"

enum {
    STUB_ALIGNMENT = 16,
    SMALLEST_REGION = 64 << 10,
    ROOM_FOR_A_HOOK = 1024,
    ROOM_FOR_A_CASE = 512
};

enum { SHARED_CODE_ROOM = 32 << 20, SHARED_CODE_AT_FIRST = 192 << 10 };

// Executable memory that sonde has mapped. It is filled from the start, and only the stubs of
// unloaded libraries are ever written over.
struct code_region {
    struct range range;
    struct assembler unwritten;
    uint64_t promised; // bytes kept for twins
    VECTOR(struct stub_place {
        struct range code;
        uint64_t site;
        const struct image *image;
        uint64_t partner;  // where its twin starts, once it has one; or a twin's stub
        uint32_t promised; // for its twin, until that is emitted
        bool is_twin;
        bool may_be_absent; // a twin that the parent may have been given just after the fork
    })
    stubs; // and twins, by address
};

static void release(struct process_code *code)
{
    vector_each(region, &code->regions) {
        asm_deinit(&(*region)->unwritten);
        vector_deinit(&(*region)->stubs);
        free(*region);
    }
    vector_deinit(&code->regions);
    if (code->native)
        native_destroy(code->native);
    *code = (struct process_code){0};
}

READABLE_DATA(process, struct process_code, code_of, own_code, release(data))

bool code_is_all_written(const struct process *process)
{
    return !vector_find(region, &own_code(process)->regions, (*region)->unwritten.bytes.count);
}

static struct code_region *inherit_region(const struct process *child, const struct process *parent,
                                          const struct code_region *original)
{
    struct code_region *region = memory_copy(original, sizeof *region);
    size_t index = 0;
    region->unwritten = (struct assembler){.origin = original->unwritten.origin};
    vector_unshare(&region->stubs);
    vector_each(stub, &region->stubs) {
        while (parent->images.items[index] != stub->image)
            index = (index + 1) % parent->images.count;
        stub->image = child->images.items[index];
        stub->may_be_absent = stub->is_twin;
    }
    return region;
}

void code_inherit(struct process *child, const struct process *parent)
{
    const struct process_code *original = own_code(parent);
    struct process_code *code = own_code(child);
    code->native = native_copy(original->native);
    code->park = original->park;
    vector_each(region, &original->regions) {
        vector_push(&code->regions, inherit_region(child, parent, *region));
        if (*region == original->shared)
            code->shared = vector_last(&code->regions);
    }
}

void code_disown(struct process *process)
{
    release(own_code(process));
}

bool code_is_shared(const struct process *process, uint64_t address)
{
    return range_contains(own_code(process)->shared->range, address);
}

static struct code_region *add_region(struct process *process, struct range range)
{
    const struct code_region region = {range, .unwritten.origin = range.start};
    vector_push(&own_code(process)->regions, memory_copy(&region, sizeof region));
    return vector_last(&own_code(process)->regions);
}

// It is in the journal from before the mapping is made.
static struct code_region *map_region(struct mapper *mapper, struct range near, size_t size)
{
    struct range range;
    if (!mapper_find_room(mapper, size, near, &range))
        return NULL;
    journal_note_code(mapper->process, range);
    if (journal_update(mapper->process, mapper->error) && mapper_map(mapper, range, -1, 0))
        return add_region(mapper->process, range);
    if (!mapper->locks_memory) // else its first page may be there
        journal_note_code(mapper->process, (struct range){range.start, range.start});
    return NULL;
}

static struct code_region *map_one_region(struct process *process, struct range near, size_t size,
                                          struct error *error)
{
    SCOPED(mapper_end) struct mapper mapper = {0};
    return mapper_begin(&mapper, process, error) ? map_region(&mapper, near, size) : NULL;
}

static bool map_shared_code(struct mapper *mapper)
{
    struct process *process = mapper->process;
    struct process_code *code = own_code(process);
    if (!mapper_find_claim(mapper, CLAIM_SHARED_CODE, SHARED_CODE_ROOM))
        return false;
    const uint64_t start = mapper_of(process)->claims[CLAIM_SHARED_CODE].start;
    code->shared = add_region(process, (struct range){start, start + SHARED_CODE_AT_FIRST});
    journal_note_code(process, code->shared->range);
    if (!journal_update(process, mapper->error) || !mapper_map(mapper, code->shared->range, -1, 0))
        return false;
    code->native =
        native_create(process->tracer->engine, mapper_of(process)->claims[CLAIM_GLOBALS].start,
                      mapper_of(process)->claims[CLAIM_ARENA].start);
    park_emit(&code->shared->unwritten, code->native);
    code->park = (struct range){start, asm_here(&code->shared->unwritten)};
    return true;
}

bool code_extend_shared(struct process *process, uint64_t end, struct error *error)
{
    const struct range room = mapper_of(process)->claims[CLAIM_SHARED_CODE];
    struct range *range = &own_code(process)->shared->range;
    const struct range before = *range;
    SCOPED(mapper_end) struct mapper mapper = {0};
    if (end > room.end)
        return error_set(error, "the script and its probes are too large for native code");
    if (end <= before.end)
        return true;
    range->end = min_u64(align_up(end + (end - room.start) / 2, LARGEST_PAGE_SIZE), room.end);
    journal_note_code(process, *range);
    if (mapper_begin(&mapper, process, error) && journal_update(process, error) &&
        mapper_extend(&mapper, before, range->end))
        return true;
    journal_note_code(process, *range = before);
    return false;
}

static struct stub_environment environment_of(const struct process *process, bool is_twin)
{
    const struct process_code *code = own_code(process);
    return (struct stub_environment){
        .native = code->native,
        .gate =
            mapper_of(process)->claims[CLAIM_GLOBALS].start + offsetof(struct engine_signals, gate),
        .park = is_twin ? code->park.start : 0,
    };
}

// What cannot be written is kept for another try.
static bool flush(const struct process *process, struct code_region *region)
{
    struct assembler *as = &region->unwritten;
    if (as->bytes.count &&
        !process_write_code(process, as->origin, as->bytes.items, as->bytes.count))
        return false;
    as->origin = asm_here(as);
    asm_deinit(as);
    return true;
}

static struct range append(const struct process *process, struct code_region *region,
                           const struct image *image, const struct patch *patch, bool is_twin)
{
    const struct stub_environment environment = environment_of(process, is_twin);
    struct assembler *as = &region->unwritten;
    asm_align(as, STUB_ALIGNMENT);
    const uint64_t start = asm_here(as);
    stub_emit(as, &environment, patch, NULL);
    vector_push(&region->stubs,
                {{start, asm_here(as)}, patch->site.start, image, .is_twin = is_twin});
    return vector_last(&region->stubs).code;
}

static size_t twin_size(const struct patch *patch)
{
    return patch->stub.end - patch->stub.start + stub_twin_excess(patch) + STUB_ALIGNMENT;
}

// Leaves the region as it was unless there is room in it for the stub and its twin.
static bool try_stub(const struct process *process, struct code_region *region,
                     const struct image *image, struct patch *patch)
{
    struct assembler *as = &region->unwritten;
    const size_t before = as->bytes.count;
    patch->stub = append(process, region, image, patch, false);
    if (!as->out_of_reach &&
        asm_here(as) + region->promised + twin_size(patch) <= region->range.end) {
        region->promised += vector_last(&region->stubs).promised = twin_size(patch);
        return true;
    }
    patch->stub = (struct range){0, 0};
    as->bytes.count = before;
    as->out_of_reach = false;
    region->stubs.count--;
    return false;
}

static bool needs_stub(const struct patch *patch)
{
    return !patch->is_installed && patch_is_jump(patch) && !patch->stub.start;
}

static size_t room_for(const struct patch *patch)
{
    size_t room = max_u64(patch->hook_count, 1) * ROOM_FOR_A_HOOK;
    for (size_t i = 0; i < patch->hook_count; i++)
        room += (size_t)patch->hooks[i].hook.case_count * ROOM_FOR_A_CASE;
    return room;
}

static size_t estimate_room(const struct image *image)
{
    size_t room = 0;
    vector_each(patch, &image->plans.next.patches)
        room += needs_stub(patch) ? room_for(patch) : 0;
    return image->is_gone ? 0 : room;
}

// Neighbours share a region, and each is at least half as large as those before it.
static size_t region_size_for(const struct process *process, const struct image *image)
{
    size_t room = 0;
    process_each_image(other, process)
        if (mapper_is_near(other->reach, image->reach))
            room += estimate_room(other);
    size_t earlier = 0;
    vector_each(region, &own_code(process)->regions)
        if (mapper_is_near((*region)->range, image->reach) && *region != own_code(process)->shared)
            earlier += (*region)->range.end - (*region)->range.start;
    return align_up(max_u64(max_u64(room, earlier / 2), SMALLEST_REGION), LARGEST_PAGE_SIZE);
}

static struct code_region *newest_region_near(const struct process_code *code,
                                              const struct image *image)
{
    for (size_t i = code->regions.count; i-- > 0;) {
        struct code_region *region = code->regions.items[i];
        if (region != code->shared && mapper_is_near(region->range, image->reach))
            return region;
    }
    return NULL;
}

size_t code_room_lacking(const struct process *process, const struct image *image)
{
    return estimate_room(image) && !newest_region_near(own_code(process), image)
               ? region_size_for(process, image)
               : 0;
}

bool code_map(struct mapper *mapper)
{
    if (!map_shared_code(mapper))
        return false;
    process_each_image(image, mapper->process) {
        const size_t size = code_room_lacking(mapper->process, image);
        if (size && !map_region(mapper, image->reach, size))
            return false;
    }
    return true;
}

bool code_make_room(struct process *process, const struct image *image, struct error *error)
{
    const struct code_region *region = newest_region_near(own_code(process), image);
    const size_t left =
        region ? region->range.end - asm_here(&region->unwritten) - region->promised : 0;
    return estimate_room(image) <= left ||
           map_one_region(process, image->reach, region_size_for(process, image), error);
}

static void prepare_hooks(struct process_code *code, const struct patch *patch)
{
    for (size_t i = 0; code->native && i < patch->hook_count; i++)
        native_prepare(code->native, &code->shared->unwritten, &patch->hooks[i].hook);
}

static struct code_region *find_room_near(struct process *process, const struct image *image,
                                          struct patch *patch)
{
    vector_each(region, &own_code(process)->regions)
        if (*region != own_code(process)->shared &&
            mapper_is_near((*region)->range, image->reach) &&
            try_stub(process, *region, image, patch))
            return *region;
    return NULL;
}

static bool emit_stubs(struct process *process, const struct image *image, struct error *error)
{
    struct process_code *code = own_code(process);
    struct code_region *region = newest_region_near(code, image);
    vector_each(patch, &image->plans.next.patches) {
        if (!needs_stub(patch))
            continue;
        if (process->tracer->is_cancelled)
            return error_set(error, "interrupted");
        prepare_hooks(code, patch);
        if (region && try_stub(process, region, image, patch))
            continue;
        region = find_room_near(process, image, patch);
        if (region)
            continue;
        region = map_one_region(process, image->reach, region_size_for(process, image), error);
        if (!region)
            return false;
        if (!try_stub(process, region, image, patch))
            return error_set(error, "an instruction of %s is too far from its data to be moved",
                             module_name(image->module));
    }
    return true;
}

static bool write_code(void *process, uint64_t address, const void *bytes, size_t size)
{
    return process_write_code(process, address, bytes, size);
}

// Shared code that has outgrown its mapping waits until the process is held.
static bool write_regions(const struct process *process, struct error *error)
{
    const struct process_code *code = own_code(process);
    vector_each(region, &code->regions)
        if (asm_here(&(*region)->unwritten) <= (*region)->range.end && !flush(process, *region))
            return error_set_errno(error, "its memory cannot be written");
    return true;
}

void code_emit_ahead(struct process *process, const struct image *image, size_t first, size_t count)
{
    struct error ignored; // code_emit will fail in the same way
    struct code_region *region = newest_region_near(own_code(process), image);
    const size_t end = min_u64(first + count, image->plans.next.patches.count);
    for (size_t i = first; region && i < end; i++) {
        struct patch *patch = &image->plans.next.patches.items[i];
        if (needs_stub(patch)) {
            prepare_hooks(own_code(process), patch);
            try_stub(process, region, image, patch);
        }
    }
    write_regions(process, &ignored);
}

bool code_emit(struct process *process, struct error *error)
{
    struct process_code *code = own_code(process);
    if (!code->native && process->tracer->program)
        return true;
    // Before there is a program, there are stubs but no shared code.
    if (code->native)
        native_catch_up(code->native, &code->shared->unwritten);
    process_each_image(image, process)
        if (!image->is_gone && !emit_stubs(process, image, error))
            return false;
    if (!code->native)
        return write_regions(process, error);
    if (!code_extend_shared(process, asm_here(&code->shared->unwritten), error) ||
        !write_regions(process, error))
        return false;
    return native_link(code->native, (struct code_writer){write_code, process}) ||
           error_set_errno(error, "its memory cannot be written");
}

// A region is filled again from the end of its last stub that is still needed.
static void forget_stubs(struct code_region *region, const struct image *image)
{
    size_t kept = 0;
    vector_each(stub, &region->stubs) {
        if (stub->image == image)
            region->promised -= stub->promised;
        else
            region->stubs.items[kept++] = *stub;
    }
    if (kept == region->stubs.count)
        return;
    region->stubs.count = kept;
    if (!region->unwritten.bytes.count)
        region->unwritten.origin =
            kept ? vector_last(&region->stubs).code.end : region->range.start;
}

void code_forget_image(struct process *process, const struct image *image)
{
    vector_each(region, &own_code(process)->regions)
        forget_stubs(*region, image);
}

static struct code_region *region_at(const struct process *process, uint64_t address)
{
    const struct process_code *code = own_code(process);
    vector_each(region, &code->regions)
        if (range_contains((*region)->range, address))
            return *region;
    return NULL;
}

bool code_contains(const struct process *process, uint64_t address)
{
    return region_at(process, address) != NULL;
}

static struct stub_place *place_at(const struct process *process, uint64_t address)
{
    const struct code_region *region = region_at(process, address);
    return region ? vector_find_holder(&region->stubs, code, address) : NULL;
}

// NULL for a stub that no installed patch leads to.
static const struct patch *patch_owning(const struct process *process,
                                        const struct stub_place *place)
{
    const struct patch *patch = place ? images_patch_at(process, place->site) : NULL;
    return patch && patch->stub.start == (place->is_twin ? place->partner : place->code.start)
               ? patch
               : NULL;
}

// A stub's layout is rarely needed, so it is found by emitting the stub again instead of being
// kept. `twin` is where the twin starts, if that is meant; or 0.
static stub_layout lay_out(const struct process *process, const struct patch *patch, uint64_t twin)
{
    const struct stub_environment environment = environment_of(process, twin != 0);
    SCOPED(asm_deinit) struct assembler as = {.origin = twin ?: patch->stub.start};
    stub_layout layout = {0};
    stub_emit(&as, &environment, patch, &layout);
    return layout;
}

// The address must be in the code that was laid out.
static size_t segment_index(const stub_layout *layout, uint64_t address)
{
    size_t index = 0;
    while (index + 1 < layout->count && !range_contains(layout->items[index].range, address))
        index++;
    return index;
}

const struct patch *code_segment_at(const struct process *process, uint64_t address,
                                    struct stub_segment *segment)
{
    const struct stub_place *place = place_at(process, address);
    const struct patch *patch = patch_owning(process, place);
    if (!patch)
        return NULL;
    SCOPED_VECTOR stub_layout layout =
        lay_out(process, patch, place->is_twin ? place->code.start : 0);
    *segment = layout.items[segment_index(&layout, address)];
    return patch;
}

static bool write_twin_again(const struct process *process, const struct patch *patch,
                             struct stub_place *twin)
{
    const struct stub_environment environment = environment_of(process, true);
    SCOPED(asm_deinit) struct assembler as = {.origin = twin->code.start};
    stub_emit(&as, &environment, patch, NULL);
    twin->may_be_absent = !process_write_code(process, as.origin, as.bytes.items, as.bytes.count);
    return !twin->may_be_absent;
}

// Returns where it starts, or 0 if it cannot be written.
static uint64_t provide_twin(const struct process *process, const struct patch *patch)
{
    struct code_region *region = region_at(process, patch->stub.start);
    struct stub_place *stub = place_at(process, patch->stub.start);
    uint64_t start = stub->partner;
    if (start) {
        struct stub_place *twin = place_at(process, start);
        return !twin->may_be_absent || write_twin_again(process, patch, twin) ? start : 0;
    }
    region->promised -= stub->promised;
    stub->promised = 0;
    start = append(process, region, stub->image, patch, true).start; // which moves the places
    vector_last(&region->stubs).partner = patch->stub.start;
    place_at(process, patch->stub.start)->partner = start;
    return flush(process, region) ? start : 0;
}

bool code_move_to_twin(struct process *process, uint64_t *address)
{
    const uint64_t from = *address;
    const struct stub_place *place = place_at(process, from);
    const struct patch *patch = patch_owning(process, place);
    if (!patch || place->is_twin)
        return patch != NULL;
    const uint64_t start = provide_twin(process, patch);
    if (!start)
        return false;
    SCOPED_VECTOR stub_layout stub = lay_out(process, patch, 0);
    SCOPED_VECTOR stub_layout twin = lay_out(process, patch, start);
    const size_t index = segment_index(&stub, from);
    *address = twin.items[index].range.start + (from - stub.items[index].range.start);
    return true;
}

uint64_t code_resume_address(const struct process *process, const struct patch *patch,
                             uint64_t original, bool hooks_have_run)
{
    size_t instruction;
    if (!patch_find_instruction(patch, original, &instruction))
        return original;
    SCOPED_VECTOR stub_layout layout = lay_out(process, patch, 0);
    vector_each(segment, &layout)
        if (segment->instruction == instruction && segment->kind != SEGMENT_REWIND &&
            (!hooks_have_run || segment->kind == SEGMENT_INSTRUCTION))
            return segment->range.start;
    return original;
}

uint64_t code_back_from_island(const struct process *process, uint64_t address)
{
    const struct image *image = images_at(process, address);
    if (!image || !image->plans.installed.patches.count)
        return address;
    const uint64_t reach =
        2 * (uint64_t)(SHORT_BRANCH_REACH + SHORT_JUMP_LENGTH); // by way of a hop
    for (uint64_t at = address - reach; at <= address + reach; at++) {
        const struct patch *patch = plan_patch_at(&image->plans.installed, at);
        if (patch && (patch_island(patch) == address || patch_hop(patch) == address))
            return patch->site.start;
    }
    return address;
}
