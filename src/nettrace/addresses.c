#include "nettrace/addresses.h"

#include "base/text.h"
#include "nettrace/format.h"

/* The symbols of a function that a process has been told of. */
enum { HAS_OWN_SYMBOL = 1, HAS_SPAN_SYMBOL = 2 };

/* What has been declared to readers for one process. */
struct declared {
	VEC(uint32_t) mapping_ids; /* by module index */
	VEC(uint8_t) symbols;	   /* by function index */
	uint64_t serial;	   /* distinguishes it from an earlier process with the same pid */
};

struct declarer {
	struct addresses *all;
	struct derived *out;
	struct buf *payload;
	struct declared *process;
	const struct record *at;
};

static uint64_t module_address(const struct module *module)
{
	return MODULE_BASE + module->index * MODULE_SPAN;
}

static void declare_module(const struct declarer *d, const struct module *module)
{
	buf_varint(d->payload, module_address(module));
	buf_varint(d->payload, module->kind);
	text_to_wide(d->payload, module->path);
	text_to_wide(d->payload, module->build_id);
	derived_put(d->out, DERIVED_MODULE, d->at, 0);
	if (!*module->build_id)
		return;
	/* With this, PerfView can fetch the symbols that we did not have. */
	auto_free char *json = xasprintf("{\"type\":\"ELF\",\"debug_link\":\"\",\"build_id\":\"%"
					 "s\",\"p_vaddr\":\"0x0\",\"p_offset\":\"0x0\"}",
					 module->build_id);
	buf_varint(d->payload, module->index + 1);
	derived_put_string(d->payload, json);
	derived_put_string(d->payload, "");
	derived_put(d->out, DERIVED_MAPPING_METADATA, d->at, 0);
}

static uint32_t mapping_id(const struct declarer *d, const struct module *module)
{
	struct module_addresses *state = vec_slot(&d->all->modules, module->index);
	uint32_t *id = vec_slot(&d->process->mapping_ids, module->index);

	if (!state->is_declared)
		declare_module(d, module);
	state->is_declared = true;
	if (!*id) {
		*id = ++d->all->next_id;
		buf_varint(d->payload, *id);
		buf_varint(d->payload, module_address(module));
		buf_varint(d->payload, module_address(module) + MODULE_SPAN - 1);
		buf_varint(d->payload, 0);
		derived_put_string(d->payload, module->path);
		buf_varint(d->payload, *module->build_id ? module->index + 1 : 0);
		derived_put(d->out, DERIVED_MAPPING, d->at, 0);
	}
	return *id;
}

/* The end is inclusive to TraceEvent 3.2 and exclusive to 3.1, so the last address stays unused. */
static void declare_symbol(const struct declarer *d, const struct function *function,
			   uint64_t address, uint64_t length)
{
	uint32_t mapping = mapping_id(d, function->module);

	if (!function->name)
		return;
	buf_varint(d->payload, ++d->all->next_id);
	buf_varint(d->payload, mapping);
	buf_varint(d->payload, address);
	buf_varint(d->payload, address + length - 1);
	derived_put_string(d->payload, function->name);
	derived_put(d->out, DERIVED_SYMBOL, d->at, 0);
}

/* A module has two million spans. The limit on the names of one recording allows about as many. */
static uint64_t take_span(const struct declarer *d, const struct module *module)
{
	uint32_t span = vec_slot(&d->all->modules, module->index)->spans++;

	return module_address(module) + NAMED_HALF + span * FUNCTION_SPAN % NAMED_HALF;
}

static struct function_addresses *declare_function(const struct declarer *d,
						   const struct function *function)
{
	struct function_addresses *addresses = vec_slot(&d->all->functions, function->index);
	uint8_t *symbols = vec_slot(&d->process->symbols, function->index);
	bool is_new = !addresses->own;

	if (*symbols & HAS_OWN_SYMBOL)
		return addresses;
	if (is_new && function->name && (!function->offset || function->offset >= NAMED_HALF))
		addresses->own = addresses->span = take_span(d, function->module);
	else if (is_new)
		addresses->own = module_address(function->module) + function->offset % NAMED_HALF;
	bool is_in_span = addresses->own == addresses->span;
	*symbols = HAS_OWN_SYMBOL | (is_in_span || !function->name ? HAS_SPAN_SYMBOL : 0);
	declare_symbol(d, function, addresses->own, is_in_span ? FUNCTION_SPAN : 2);
	if (is_new && (function->work || function->is_state_machine)) {
		buf_varint(d->payload, addresses->own);
		buf_varint(d->payload, function->work);
		buf_varint(d->payload, function->is_state_machine);
		text_to_wide(d->payload, function->alias ?: "");
		derived_put(d->out, DERIVED_FUNCTION, d->at, 0);
	}
	return addresses;
}

/* These two return the number by which the file refers to it, or 0 for NULL. */
static uint32_t declare_pdb(const struct declarer *d, const struct pdb_reference *pdb)
{
	if (pdb && !*vec_slot(&d->all->has_pdb, pdb->index)) {
		d->all->has_pdb.at[pdb->index] = true;
		buf_varint(d->payload, pdb->index + 1);
		text_to_wide(d->payload, pdb->id);
		text_to_wide(d->payload, pdb->name);
		text_to_wide(d->payload, pdb->assembly);
		text_to_wide(d->payload, pdb->checksum);
		buf_varint(d->payload, pdb->is_found);
		text_to_wide(d->payload, pdb->problem ?: "");
		derived_put(d->out, DERIVED_PDB, d->at, 0);
	}
	return pdb ? pdb->index + 1 : 0;
}

static uint32_t declare_document(const struct declarer *d, const struct document *document)
{
	if (document && !*vec_slot(&d->all->has_document, document->index)) {
		uint32_t pdb = declare_pdb(d, document->pdb);
		d->all->has_document.at[document->index] = true;
		buf_varint(d->payload, document->index + 1);
		buf_varint(d->payload, pdb);
		text_to_wide(d->payload, document->path);
		text_to_wide(d->payload, document->hash);
		derived_put(d->out, DERIVED_DOCUMENT, d->at, 0);
	}
	return document ? document->index + 1 : 0;
}

/* Returns the address for a new location, which is its function's own if it can have none. */
static uint64_t place_location(const struct location *location, struct function_addresses *function)
{
	/* A reader may still look up a function without a name, so it keeps its place in the image.
	 */
	if (!location->function->name)
		return function->own % MODULE_SPAN + location->offset < NAMED_HALF &&
				       location->offset ?
			       function->own + location->offset - 1 :
			       function->own;
	return function->used + 2 < FUNCTION_SPAN ? function->span + ++function->used :
						    function->own;
}

static uint64_t declare_location(const struct declarer *d, const struct location *location)
{
	struct function_addresses *function = declare_function(d, location->function);
	uint8_t *symbols = &d->process->symbols.at[location->function->index];

	if (!location->index)
		return function->own;
	if (!(*symbols & HAS_SPAN_SYMBOL)) {
		function->span = function->span ?: take_span(d, location->function->module);
		declare_symbol(d, location->function, function->span, FUNCTION_SPAN);
		*symbols |= HAS_SPAN_SYMBOL;
	}
	uint64_t *address = vec_slot(&d->all->locations, location->index);
	if (*address || (*address = place_location(location, function)) == function->own)
		return *address;
	uint32_t document = declare_document(d, location->document),
		 pdb = declare_pdb(d, location->pdb);
	const uint64_t fields[] = {
		*address, *address - function->own, document,	      location->line,
		pdb,	  location->token,	    location->offset, location->inlined
	};
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		buf_varint(d->payload, fields[i]);
	derived_put(d->out, DERIVED_LOCATION, d->at, 0);
	return *address;
}

/* Returns 0 unless the process knows the frame already. */
static uint64_t known_address(const struct addresses *all, const struct declared *process,
			      const struct location *frame)
{
	uint32_t function = frame->function->index;
	uint8_t symbols = function < process->symbols.len ? process->symbols.at[function] : 0;

	if (!frame->index)
		return symbols ? all->functions.at[function].own : 0;
	return symbols & HAS_SPAN_SYMBOL && frame->index < all->locations.len ?
		       all->locations.at[frame->index] :
		       0;
}

uint32_t addresses_stack_id(struct addresses *all, struct derived *out, struct stack stack,
			    const struct record *at)
{
	if (!stack.depth)
		return 0;
	struct declared *process = map_intern_id(&all->processes, at->pid, sizeof(*process));
	if (!process->serial)
		process->serial = ++all->next_id;
	uint32_t *id = encoder_stack_slot(out->encoder, process->serial, stack);
	if (!*id) {
		const struct declarer d = { all, out, &out->payload, process, at };
		uint64_t *addresses = vec_reserve(&all->stack, stack.depth);
		for (uint32_t i = 0; i < stack.depth; i++)
			addresses[i] = known_address(all, process, stack.frames[i]) ?:
					       declare_location(&d, stack.frames[i]);
		*id = encoder_define_stack(out->encoder, addresses, stack.depth);
	}
	return *id;
}

static void forget(struct addresses *all, struct declared *process)
{
	vec_free(&process->mapping_ids);
	vec_free(&process->symbols);
	map_remove(&all->processes, process);
}

void addresses_forget_process(struct addresses *all, uint32_t pid)
{
	forget(all, map_intern_id(&all->processes, pid, sizeof(struct declared)));
}

void addresses_deinit(struct addresses *all)
{
	map_each(struct declared, process, &all->processes)
		forget(all, process);
	map_clear(&all->processes);
	vec_free(&all->modules);
	vec_free(&all->functions);
	vec_free(&all->locations);
	vec_free(&all->has_pdb);
	vec_free(&all->has_document);
	vec_free(&all->stack);
}
