#include "symbols/address_space.h"

#include <fcntl.h>

#include "base/clock.h"
#include "base/target_file.h"
#include "base/text.h"
#include "clr/libraries.h"
#include "symbols/method_desc.h"

#define MAX_MAPPINGS 100000
#define MAX_MODULES 100000
#define LAYOUT_CHECKS 200
#define MAX_SEARCHES 2000
#define ASSUME_LOADED_AFTER SECOND
#define ASSUMED_METHOD_SIZE (8 * KIB)

struct mapping {
	uint64_t start, end, offset;
	uint64_t since;
	struct image *image; /* NULL for generated code */
};

struct managed_module {
	const struct module *module;
	uint64_t assembly_id;
	char *path;
};

struct address_space {
	struct images *images;
	pid_t pid;
	int root;
	VEC(struct mapping) mappings; /* a later one hides what it overlaps */
	uint64_t remaps;
	struct map used_images; /* keys only */
	struct process_memory memory;
	struct methods methods;
	struct process_lines lines;
	struct map modules, collectible;
	bool is_dotnet, awaiting_rundown, may_miss_images;
	uint64_t names_trusted_until;
	/* The process's start time. A file that has changed since is not the one that it loaded. */
	time_t started;
	/* check_layout() counts the methods that it has compared, and notes any mismatch. */
	unsigned layout_confirmations;
	bool layout_refuted;
	struct map searched_addresses; /* those that recover_method() has tried */
};

static bool is_generated(const char *path)
{
	return !*path || text_starts(path, JIT_MEMFD) || text_starts(path, "//anon") ||
	       text_starts(path, "[anon:");
}

static bool same_contents(const struct mapping *a, const struct mapping *b)
{
	return a->image == b->image && (!a->image || a->start - a->offset == b->start - b->offset);
}

static void use_image(struct address_space *space, struct image *image)
{
	bool added = false;

	if (image)
		map_intern(&space->used_images, &image, sizeof(image), 0, &added);
	if (added)
		image->users++;
}

/*
 * Marks the process as .NET, and opens its memory. Other processes' memory is never read, so they
 * use no descriptors for it.
 */
static void note_runtime(struct address_space *space)
{
	struct proc_stat stat;

	if (space->is_dotnet)
		return;
	space->is_dotnet = true;
	process_memory_open(&space->memory, space->pid);
	process_lines_read_program(&space->lines, space->pid);
	if (proc_stat(space->pid, &stat))
		space->started = (clock_read(CLOCK_REALTIME) - proc_age(&stat)) / SECOND;
}

void address_space_map(struct address_space *space, uint64_t time,
		       const struct proc_mapping *reported)
{
	struct mapping mapping = { .start = reported->start,
				   .end = reported->end,
				   .offset = reported->offset,
				   .since = time };
	struct mapping *neighbour = NULL;
	bool replaces = false;
	size_t kept = 0;

	if (!is_generated(reported->path))
		mapping.image = images_open(space->images, space->pid, space->root, reported);
	use_image(space, mapping.image);
	if (text_starts(reported->path, JIT_MEMFD) || strstr(reported->path, "/libcoreclr.so"))
		note_runtime(space);
	if (text_starts(reported->path, JIT_MEMFD))
		process_memory_note_code(&space->memory, reported->start);
	vec_each(old, &space->mappings) {
		if (old->start <= mapping.end && mapping.start <= old->end &&
		    same_contents(old, &mapping))
			neighbour = old;
		else if (old->start < mapping.end && mapping.start < old->end)
			replaces = true;
	}
	/* Merge with a neighbour, as the JIT's memory grows by a few pages at a time. */
	if (neighbour && !replaces) {
		neighbour->offset -= neighbour->start - MIN(neighbour->start, mapping.start);
		neighbour->start = MIN(neighbour->start, mapping.start);
		neighbour->end = MAX(neighbour->end, mapping.end);
		neighbour->since = MIN(neighbour->since, time);
		return;
	}
	space->remaps += replaces;
	/*
	 * Drop the mappings that were wholly replaced before any time that can still be looked up.
	 */
	for (size_t i = 0; i < space->mappings.len; i++) {
		const struct mapping *old = &space->mappings.at[i];
		bool hidden = false;
		for (size_t j = i + 1; replaces && !hidden && old->start < mapping.end &&
				       mapping.start < old->end && j < space->mappings.len;
		     j++) {
			const struct mapping *later = &space->mappings.at[j];
			hidden = later->start <= old->start && later->end >= old->end &&
				 later->since > old->since && later->since < space->methods.horizon;
		}
		if (!hidden)
			space->mappings.at[kept++] = *old;
	}
	space->mappings.len = kept;
	if (kept < MAX_MAPPINGS)
		vec_push(&space->mappings, mapping);
}

void address_space_add_view(struct address_space *space, struct memfd_view view)
{
	process_memory_add_view(&space->memory, view);
}

struct snapshot {
	struct address_space *space;
	uint64_t time;
};

static void add_present_mapping(void *context, const struct proc_mapping *mapping)
{
	const struct snapshot *snapshot = context;

	if (mapping->executable)
		address_space_map(snapshot->space, snapshot->time, mapping);
}

void address_space_read_mappings(struct address_space *space, uint64_t time)
{
	proc_mappings(space->pid, add_present_mapping, &(struct snapshot){ space, time });
}

static struct address_space *empty_space(struct images *images, pid_t pid)
{
	struct address_space *space = xcalloc(1, sizeof(*space));

	space->images = images;
	space->pid = pid;
	space->root = proc_open_root(pid);
	space->memory.mem = space->memory.memfd = -1;
	space->lines = (struct process_lines){ .images = images,
					       .memory = &space->memory,
					       .root = &space->root };
	return space;
}

struct address_space *address_space_new(struct images *images, pid_t pid)
{
	struct address_space *space = empty_space(images, pid);

	address_space_read_mappings(space, 0);
	return space;
}

struct address_space *address_space_fork(const struct address_space *parent, pid_t pid)
{
	struct address_space *space = empty_space(parent->images, pid);

	if (space->root < 0)
		space->root = fcntl(parent->root, F_DUPFD_CLOEXEC, 0);
	vec_each(mapping, &parent->mappings) {
		vec_push(&space->mappings, *mapping);
		use_image(space, mapping->image);
	}
	return space;
}

static void forget_module(struct address_space *space, struct managed_module *module)
{
	free(module->path);
	map_remove(&space->modules, module);
}

void address_space_free(struct address_space *space)
{
	map_each(void, entry, &space->used_images)
		images_release(space->images, *(struct image *const *)map_key(entry));
	map_clear(&space->used_images);
	close_if_open(&space->root);
	vec_free(&space->mappings);
	process_memory_close(&space->memory);
	methods_deinit(&space->methods);
	process_lines_deinit(&space->lines);
	map_each(struct managed_module, module, &space->modules)
		forget_module(space, module);
	map_clear(&space->searched_addresses);
	map_clear(&space->collectible);
	free(space);
}

void address_space_exec(struct address_space *space, uint64_t time)
{
	methods_unload_all(&space->methods, time);
	address_space_trust_names_until(space, MIN(space->names_trusted_until, time));
	process_memory_close(&space->memory);
	space->is_dotnet = false;
	/* A container gets its root between the fork and the exec. */
	int root = proc_open_root(space->pid);
	if (root >= 0) {
		close_if_open(&space->root);
		space->root = root;
	}
}

void address_space_may_miss_images(struct address_space *space)
{
	space->may_miss_images = true;
}

void address_space_advance(struct address_space *space, uint64_t time)
{
	methods_advance(&space->methods, time);
}

uint64_t address_space_epoch(const struct address_space *space)
{
	return space->remaps + space->methods.changes + space->lines.changes;
}

void address_space_await_rundown(struct address_space *space, bool waiting)
{
	note_runtime(space);
	space->awaiting_rundown = waiting;
}

void address_space_trust_names_until(struct address_space *space, uint64_t time)
{
	space->names_trusted_until = time;
}

/*
 * Returns the mapping that contained `address` at `time`, or NULL. Sets `*current` to false if a
 * later mapping has taken the address.
 */
static const struct mapping *find_mapping(const struct address_space *space, uint64_t address,
					  uint64_t time, bool *current)
{
	const struct mapping *best = NULL;

	*current = true;
	vec_each(mapping, &space->mappings) {
		if (address < mapping->start || address >= mapping->end)
			continue;
		if (mapping->since > time)
			*current = false;
		else if (!best || mapping->since >= best->since)
			best = mapping;
	}
	return best;
}

bool address_space_is_mapped(const struct address_space *space, uint64_t address, uint64_t time)
{
	bool current;
	return find_mapping(space, address, time, &current);
}

static struct image_code locate(struct address_space *space, const struct mapping *mapping,
				uint64_t address)
{
	return image_locate(space->images, mapping->image, space->root,
			    address - mapping->start + mapping->offset);
}

static uint64_t precompiled_size(struct address_space *space, uint64_t entry)
{
	bool current;
	const struct mapping *mapping = find_mapping(space, entry, NEVER, &current);
	struct image_code code = mapping && mapping->image ? locate(space, mapping, entry) :
							     (struct image_code){ 0 };
	const struct pe_function *function =
		code.assembly ? pe_function_at(&code.assembly->pe, code.address) : NULL;

	if (function)
		return function->end - code.address;
	/*
	 * Without the image, guess a size. A method is reported before it first runs, so the
	 * nearest one below an address is the right one.
	 */
	return !mapping && space->may_miss_images ? ASSUMED_METHOD_SIZE : 0;
}

/* Checks that method_desc_identify() agrees with the runtime's event for `method`. */
static void check_layout(struct address_space *space, const struct method *method)
{
	struct method read = { .id = method->id };

	if (space->layout_confirmations >= LAYOUT_CHECKS || !(method->token & 0xffffff) ||
	    method->dynamic || !method_desc_identify(&space->memory, &read))
		return;
	space->layout_confirmations++;
	space->layout_refuted |= read.token != method->token || read.module_id != method->module_id;
}

/*
 * Identifies the method at `address` from the runtime's MethodDesc, when no event has described it.
 * Returns NULL on failure, or unless check_layout() has confirmed the layout.
 */
static struct method *recover_method(struct address_space *space, uint64_t address)
{
	struct method method = { .unloaded = NEVER, .code_version = UINT64_MAX, .jitted = true };
	struct stat st;

	if (space->layout_refuted || !space->layout_confirmations ||
	    map_count(&space->searched_addresses) >= MAX_SEARCHES ||
	    map_find_id(&space->searched_addresses, address) ||
	    methods_ever_at(&space->methods, address))
		return NULL;
	map_intern_id(&space->searched_addresses, address, 0);
	if (!method_desc_locate(&space->memory, address, &method) ||
	    !method_desc_identify(&space->memory, &method))
		return NULL;
	const struct managed_module *module = map_find_id(&space->modules, method.module_id);
	auto_close int located = module ? target_file_locate(space->root, module->path) : -1;
	if (!module || !target_file_is_regular(located, &st) || st.st_ctime > space->started)
		return NULL;
	auto_close_target_file int fd = target_file_open(located, module->path);
	method.name = method_desc_name(fd, method.token);
	return method.name ? methods_add(&space->methods, &method) : NULL;
}

void address_space_add_method(struct address_space *space, struct method *method)
{
	const struct managed_module *module = map_find_id(&space->modules, method->module_id);

	method->module = module ? module->module : NULL;
	method->size = method->size ?: precompiled_size(space, method->start);
	if (method->unloaded != NEVER) {
		methods_unload(&space->methods, method);
		return;
	}
	check_layout(space, method);
	process_lines_add_method(&space->lines, method);
	struct method *kept = methods_add(&space->methods, method);
	/*
	 * Read the unwind codes now. By the time they are needed, the code may have been replaced
	 * or the process may have exited.
	 */
	if (kept && (kept->loaded || kept->dynamic))
		method_read_parts(kept, &space->memory);
}

const struct methods *address_space_methods(const struct address_space *space)
{
	return &space->methods;
}

struct process_lines *address_space_lines(struct address_space *space)
{
	return &space->lines;
}

void address_space_add_module(struct address_space *space, uint64_t module_id, uint64_t assembly_id,
			      const char *path)
{
	auto_free char *name = assembly_name_of(path);

	if (map_count(&space->modules) >= MAX_MODULES)
		forget_module(space, map_first(&space->modules));
	struct managed_module *module = map_intern_id(&space->modules, module_id, sizeof(*module));
	free(module->path);
	*module = (struct managed_module){ frames_assembly(space->images->frames, name),
					   assembly_id, xstrdup(path) };
}

void address_space_add_collectible(struct address_space *space, uint64_t assembly_id)
{
	if (map_count(&space->collectible) >= MAX_MODULES)
		map_remove(&space->collectible, map_first(&space->collectible));
	map_intern_id(&space->collectible, assembly_id, 0);
}

static void describe_method(struct address_space *space, struct method *method, uint64_t time,
			    bool final, struct code *code)
{
	struct frames *frames = space->images->frames;
	const struct managed_module *module = map_find_id(&space->modules, method->module_id);
	/* Such a method can be unloaded, and its successor's event may not have arrived yet. */
	bool transient = method->dynamic ||
			 (module && map_find_id(&space->collectible, module->assembly_id));
	/*
	 * Assume that a long-lived one is still loaded. Most stacks of a web service pass through
	 * such a method, and would otherwise all be deferred.
	 */
	bool assumed_loaded = transient && method->unloaded == NEVER &&
			      time > method->known_since + ASSUME_LOADED_AFTER;

	transient &= !assumed_loaded;
	if (!method->module && module)
		method->module = module->module;
	if (!method->module && code->image.assembly)
		method->module = image_assembly_module(space->images, code->image.assembly);
	code->kind = CODE_MANAGED;
	code->method = method;
	code->resolved = final || (method->module && !transient);
	if (!code->resolved)
		return;
	if (!method->frame)
		method->frame = frames_intern(
			frames, method->module ?: frames_assembly(frames, "[managed]"), 0,
			method->name);
	if (method->is_state_machine)
		frames_set_state_machine(method->frame->function);
	code->frame = method->frame;
	code->since = MAX(code->since, assumed_loaded ? method->known_since + ASSUME_LOADED_AFTER :
							method->loaded);
	method->assumed_loaded |= assumed_loaded;
	code->cacheable &= method->unloaded == NEVER;
	method->cached |= code->cacheable;
	code->provisional = transient;
}

static const struct location *unknown_generated(const struct address_space *space)
{
	struct frames *frames = space->images->frames;

	return frames_intern(frames,
			     space->is_dotnet ?
				     frames_assembly(frames, "[managed]") :
				     frames_module(frames, MODULE_NATIVE, "[anonymous]", ""),
			     0, NULL);
}

static void describe_generated(struct address_space *space, uint64_t address, uint64_t time,
			       struct code *code)
{
	struct frames *frames = space->images->frames;

	if (time < space->names_trusted_until && !space->methods.was_full) {
		code->kind = CODE_STUB;
		code->frame = frames_intern(frames,
					    frames_module(frames, MODULE_RUNTIME, "[runtime]", ""),
					    0, "[stub]");
		code->cacheable &= !methods_ever_at(&space->methods, address);

		if (code->cacheable)
			methods_mark_absent(&space->methods, address);
		return;
	}
	code->kind = CODE_UNKNOWN;
	code->cacheable = false;
	code->frame = unknown_generated(space);
}

void address_space_retract(struct address_space *space, location_list *frames, uint64_t time)
{
	for (size_t i = 0; map_count(&space->methods.late_unloads) && i < frames->len; i++) {
		if (!methods_mistook(&space->methods, frames->at[i], time))
			continue;
		frames->len = i;
		vec_push(frames, unknown_generated(space));
		vec_push(frames, space->images->frames->cut);
		return;
	}
}

struct code address_space_look_up(struct address_space *space, uint64_t address, uint64_t time,
				  bool final)
{
	struct frames *frames = space->images->frames;
	struct code code = { .resolved = final };
	const struct mapping *mapping = find_mapping(space, address, time, &code.cacheable);

	if (mapping && mapping->image) {
		code.image = locate(space, mapping, address);
		code.bias = address - code.image.address;
	}
	code.since = mapping ? mapping->since : 0;
	if (code.image.elf) {
		code.kind = CODE_NATIVE;
		code.frame = code.image.frame;
		code.resolved = true;
		return code;
	}
	struct method *method = methods_find(&space->methods, address, time);
	if (!method && final && mapping && !mapping->image && time >= space->names_trusted_until)
		method = recover_method(space, address);
	/* A precompiled method is never reported as unloaded, but its image can be replaced. */
	if (method && (method->jitted ? !code.image.assembly :
					!mapping || method->known_since >= mapping->since)) {
		describe_method(space, method, time, final, &code);
	} else if (code.image.assembly) {
		code.kind = pe_function_at(&code.image.assembly->pe, code.image.address) ?
				    CODE_MANAGED :
				    CODE_STUB;
		if (final || !space->awaiting_rundown) {
			code.frame = image_name_precompiled(space->images, &code.image);
			code.resolved |= code.frame->function->name != NULL;
			code.cacheable &= code.frame->function->name != NULL;
		}
	} else if (code.image.frame) {
		code.kind = CODE_UNKNOWN;
		code.frame = code.image.frame;
	} else if (final && mapping) {
		describe_generated(space, address, time, &code);
	} else if (final) {
		code.cacheable = false;
		code.frame = frames_intern(
			frames, frames_module(frames, MODULE_NATIVE, "[unknown]", ""), 0, NULL);
	}
	return code;
}

const struct location *address_space_place(struct address_space *space, const struct code *code,
					   uint64_t address, bool is_call)
{
	if (code->kind == CODE_MANAGED && !code->image.assembly)
		return process_lines_of_jitted(&space->lines, code->method,
					       (struct code_place){ address - 1, is_call });
	if (code->kind == CODE_MANAGED || code->kind == CODE_NATIVE)
		return process_lines_of_image(
			&space->lines, &code->image, code->frame,
			(struct code_place){ address - 1 - code->bias, is_call });
	return code->frame;
}

bool address_space_read_code(struct address_space *space, const struct code *code, uint64_t address,
			     void *out, size_t len)
{
	if (code->image.elf)
		return elf_file_read(code->image.elf, address - code->bias, out, len);
	if (code->image.assembly)
		return pe_read(&code->image.assembly->pe, address - code->bias, out, len);
	return process_memory_read(&space->memory, address, out, len);
}

static bool precompiled_part(const struct code *code, uint64_t address, struct method_part *ret)
{
	struct assembly_image *assembly = code->image.assembly;
	const struct pe_function *function = pe_function_at(&assembly->pe, address - code->bias);

	if (!function)
		return false;
	ret->start = code->bias + function->begin;
	ret->end = code->bias + function->end;
	ret->is_funclet = code->method ? code->method->start != ret->start :
					 ready_to_run_body(&assembly->tables, &assembly->pe,
							   function) != function;
	if (pe_read(&assembly->pe, function->unwind_info, ret->unwind, sizeof(ret->unwind)))
		return true;
	/* They may lie at the very end of their section. */
	return pe_read(&assembly->pe, function->unwind_info, ret->unwind, 4) &&
	       pe_read(&assembly->pe, function->unwind_info, ret->unwind,
		       MIN(4 + 2UL * ret->unwind[2], sizeof(ret->unwind)));
}

bool address_space_method_part(struct address_space *space, const struct code *code,
			       uint64_t address, struct method_part *ret)
{
	if (code->image.assembly)
		return precompiled_part(code, address, ret);
	if (!code->method)
		return false;
	method_read_parts(code->method, &space->memory);
	vec_each(part, &code->method->parts) {
		if (address >= part->start && address < part->end) {
			*ret = *part;
			return true;
		}
	}
	return false;
}
