#include "load/declared_frames.h"

#include "base/text.h"
#include "nettrace/format.h"
#include "trace/builtin_events.h"

#define ENTRY_COST (MAP_ENTRY_COST + 2 * sizeof(uint64_t))
#define RECENT_BITS 14

struct recent_frame {
	uint64_t address;
	const struct location *frame;
};

void declared_frames_init(struct declared_frames *d, const struct load_params *params,
			  struct images *images)
{
	*d = (struct declared_frames){ .images = images,
				       .places = { -1, false, params->symbol_directories,
						   params->symbol_servers },
				       .keeps_offsets = params->keeps_offsets,
				       .recent = xcalloc(1 << RECENT_BITS, sizeof(*d->recent)) };
}

bool declared_frames_takes(const struct schema *schema)
{
	if (strcmp(schema->provider, SYSTEM_PROVIDER) == 0)
		return schema->id == SYSTEM_SYMBOL;
	return strcmp(schema->provider, DNTRACE_PROVIDER) == 0 &&
	       (schema->id == FILE_EVENT_MODULE ||
		(schema->id >= FILE_EVENT_FUNCTION && schema->id <= FILE_EVENT_LOCATION));
}

/* Returns what `map` has for `key`, or NULL. */
static void *pointer_at(const struct map *map, uint64_t key)
{
	void **slot = map_find_id(map, key);

	return slot ? *slot : NULL;
}

static void set_pointer(struct map *map, uint64_t key, const void *pointer)
{
	*(const void **)map_intern_id(map, key, sizeof(pointer)) = pointer;
}

static struct recent_frame *recent_slot(const struct declared_frames *d, uint64_t address)
{
	return &d->recent[hash_to_bits(address, RECENT_BITS)];
}

static const struct location *set_frame(struct declared_frames *d, uint64_t address,
					const struct location *frame)
{
	recent_slot(d, address)->frame = NULL;
	set_pointer(&d->frames, address, frame);
	return frame;
}

/* Returns the debug file of a native module, or NULL. */
static struct elf_file *debug_file_of(struct declared_frames *d, const struct module *module)
{
	bool added;

	if (!*module->build_id)
		return NULL;
	struct debug_file *file = map_intern(&d->debug_files, &module->index, sizeof(module->index),
					     sizeof(*file), &added);
	if (added)
		debug_file_find(&(struct debug_query){ .path = module->path,
						       .build_id = module->build_id,
						       .places = d->places },
				file);
	return file->elf;
}

/* Interns the function at `address`. `name` is NULL if the trace has no symbol for it. */
static const struct location *define_function(struct declared_frames *d, uint64_t address,
					      const char *name)
{
	struct frames *table = d->images->frames;
	const struct module *module = pointer_at(&d->modules, address - address % MODULE_SPAN);
	uint64_t offset = address % MODULE_SPAN < NAMED_HALF ? address % MODULE_SPAN : 0;

	if (!module)
		return set_frame(d, address, frames_marker(table, "[unknown]"));
	struct elf_file *debug = name || !offset ? NULL : debug_file_of(d, module);
	auto_free char *found = debug ? elf_file_symbol(debug, offset, &offset) : NULL;
	return set_frame(d, address, frames_intern(table, module, offset, name ?: found));
}

static const struct location *frame_at(struct declared_frames *d, uint64_t address)
{
	return pointer_at(&d->frames, address) ?: define_function(d, address, NULL);
}

static void add_module(struct declared_frames *d, struct cursor c)
{
	uint64_t address = cursor_varint(&c), kind = cursor_varint(&c);
	auto_free char *path = text_read_wide(&c);
	auto_free char *build_id = text_read_wide(&c);

	set_pointer(&d->modules, address,
		    frames_module(d->images->frames, kind < MODULE_KINDS ? kind : MODULE_NATIVE,
				  path, build_id));
}

static void add_symbol(struct declared_frames *d, struct cursor c)
{
	cursor_varint(&c); /* the symbol's id, then its mapping's id */
	cursor_varint(&c);
	uint64_t address = cursor_varint(&c);
	cursor_varint(&c);
	struct cursor text = cursor_split(&c, cursor_u16(&c));
	auto_free char *name = xstrndup((const char *)text.data, text.len);
	define_function(d, address, name);
}

static void add_function(struct declared_frames *d, struct cursor c)
{
	const struct function *function = frame_at(d, cursor_varint(&c))->function;
	uint64_t work = cursor_varint(&c);

	frames_set_work(d->images->frames, function, MIN(work, WORKS));
	if (cursor_varint(&c))
		frames_set_state_machine(function);
	auto_free char *alias = text_read_wide(&c);
	frames_set_alias(d->images->frames, function, alias);
}

static void add_pdb(struct declared_frames *d, struct cursor c)
{
	uint64_t number = cursor_varint(&c);
	auto_free char *id = text_read_wide(&c);
	auto_free char *name = text_read_wide(&c);
	auto_free char *assembly = text_read_wide(&c);
	auto_free char *checksum = text_read_wide(&c);
	bool was_found = cursor_varint(&c);
	auto_free char *problem = text_read_wide(&c);
	/* The name is looked for in directories, so it must not lead out of them. */
	struct pdb_reference *pdb =
		frames_pdb(d->images->frames, &(struct pdb_reference){ .id = id,
								       .name = text_basename(name),
								       .assembly = assembly,
								       .checksum = checksum });

	set_pointer(&d->pdbs, number, pdb);
	if (!pdb)
		return;
	pdb->is_found |= was_found;
	if (*problem && !pdb->is_found && !pdb->problem)
		pdb->problem = xstrdup(problem);
}

static void add_document(struct declared_frames *d, struct cursor c)
{
	uint64_t number = cursor_varint(&c);
	const struct pdb_reference *pdb = pointer_at(&d->pdbs, cursor_varint(&c));
	auto_free char *path = text_read_wide(&c);
	auto_free char *hash = text_read_wide(&c);

	set_pointer(&d->documents, number,
		    frames_document(d->images->frames,
				    &(struct document){ .path = path, .hash = hash, .pdb = pdb }));
}

static const struct location *find_line(struct declared_frames *d, struct location place,
					struct pdb_reference *pdb)
{
	struct lines *lines = &d->images->lines;

	if (place.document || !place.offset)
		return frames_location(lines->frames, &place);
	if (pdb)
		return lines_of_managed(
			lines, &(struct pdb_query){ .reference = pdb, .places = d->places }, place);
	return lines_of_native(lines, debug_file_of(d, place.function->module), place);
}

static void add_location(struct declared_frames *d, struct cursor c)
{
	uint64_t address = cursor_varint(&c), own = address - cursor_varint(&c);
	struct location place = { .function = frame_at(d, own)->function };

	place.document = pointer_at(&d->documents, cursor_varint(&c));
	place.line = cursor_varint(&c);
	struct pdb_reference *pdb = pointer_at(&d->pdbs, cursor_varint(&c));
	place.pdb = pdb;
	place.token = cursor_varint(&c);
	place.offset = cursor_varint(&c);
	place.inlined = cursor_varint(&c);
	/* A symbol that was found just now may begin before the function of the unwind tables. */
	if (!pdb && place.offset && own % MODULE_SPAN < NAMED_HALF)
		place.offset += own % MODULE_SPAN - place.function->offset;
	const struct location *frame = find_line(d, place, pdb);
	set_frame(d, address, d->keeps_offsets ? frame : location_by_line(frame));
}

void declared_frames_add(struct declared_frames *d, const struct record *record)
{
	struct cursor c = record_payload(record);

	switch (record->schema->id) {
	case FILE_EVENT_MODULE:
		add_module(d, c);
		break;
	case FILE_EVENT_FUNCTION:
		add_function(d, c);
		break;
	case FILE_EVENT_PDB:
		add_pdb(d, c);
		break;
	case FILE_EVENT_DOCUMENT:
		add_document(d, c);
		break;
	case FILE_EVENT_LOCATION:
		add_location(d, c);
		break;
	default:
		add_symbol(d, c);
	}
}

struct stack declared_frames_stack(struct declared_frames *d, const struct nettrace_stack *stack)
{
	uint32_t depth = MIN(stack->depth, MAX_STACK_DEPTH);

	for (uint32_t i = 0; i < depth && !stack->frames[i]; i++) {
		uint64_t address = stack->addresses[i];
		struct recent_frame *recent = recent_slot(d, address);
		if (recent->address != address || !recent->frame) {
			const struct location *frame = frame_at(d, address);
			*recent = (struct recent_frame){ address, frame };
		}
		stack->frames[i] = recent->frame;
	}
	return (struct stack){ stack->frames, depth };
}

size_t declared_frames_size(const struct declared_frames *d)
{
	return ENTRY_COST * (map_count(&d->frames) + map_count(&d->modules) + map_count(&d->pdbs) +
			     map_count(&d->documents));
}

void declared_frames_deinit(struct declared_frames *d)
{
	map_each(struct debug_file, file, &d->debug_files)
		debug_file_close(file);
	map_clear(&d->debug_files);
	map_clear(&d->modules);
	map_clear(&d->frames);
	map_clear(&d->pdbs);
	map_clear(&d->documents);
	free(d->recent);
}
