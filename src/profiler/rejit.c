#include "profiler/rejit.h"

#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>

#include "base/map.h"
#include "instrument/method_pattern.h"
#include "profiler/inlining_gate.h"
#include "profiler/module.h"
#include "profiler/probes.h"
#include "symbols/il_map.h"

#define PROBING_EVENTS (ENABLE_REJIT | MONITOR_MODULE_LOADS | MONITOR_JIT_COMPILATION)

#define INDEX_BITS 12

struct rewritten_method {
	struct method_id id;
	struct rewritten_method *next; /* in its chain of `by_id` */
	uint32_t index;		       /* in the shared memory */
	struct il_rewritten il;
};

typedef VEC(struct method_id) method_list;

static struct object *info;

/*
 * This lock is held while the probes change, which includes calls of the runtime. It also keeps a
 * collectible module from being unloaded while its metadata is read.
 */
static pthread_mutex_t change_lock = PTHREAD_MUTEX_INITIALIZER;
static jmp_buf out_of_memory_exit;
static struct probes_memory *shared; /* NULL while there are no probes */
static method_pattern_list patterns;
static module_id loading_module;
static bool has_shut_down;

/* The JIT's callbacks take only this lock and the gate's. Nothing waits or fails while it holds
 * this one. */
static pthread_mutex_t list_lock = PTHREAD_MUTEX_INITIALIZER;
static struct rewritten_method *methods; /* It has room for MAX_PROBED_METHODS. */
static size_t method_count;
static struct rewritten_method
	*by_id[1 << INDEX_BITS]; /* The JIT asks at each inlining decision. */
static method_list inliners; /* the callers that were recompiled, and have no probes themselves */

/* dntrace itself would exit. Here, the change that is under way is given up instead. */
_Noreturn void out_of_memory(void)
{
	longjmp(out_of_memory_exit, 1);
}

static uint32_t share_text(const char *text)
{
	size_t size = MIN(strlen(text), 4 * KIB),
	       offset = 2UL + atomic_fetch_add(&shared->text_size, size + 1);

	/* The first byte is the empty string, and the second stands for all that finds no room. */
	if (offset + size >= sizeof(shared->text))
		return 1;
	memcpy(shared->text + offset, text, size);
	return offset;
}

static uint32_t share_failure(const char *what, hresult result)
{
	char text[128];

	snprintf(text, sizeof(text), "%s (0x%08X)", what, (uint32_t)result);
	return share_text(text);
}

/* What the rewriting of one module needs. */
struct module_change {
	struct loaded_module module;
	struct object *emit; /* NULL until a method needs it */
	hresult status;
	struct il_probes probes;
	uint32_t assembly_name;
};

static void describe(struct module_change *change, uint32_t row, struct probed_method *out)
{
	const struct ecma *ecma = &change->module.ecma;
	auto_vec struct buf type = { 0 };
	auto_vec struct buf signature = { 0 };

	ecma_put_declaring_type(ecma, row, &type);
	ecma_put_signature(ecma, row, &signature);
	change->assembly_name = change->assembly_name ?: share_text(ecma_assembly_name(ecma));
	out->assembly = change->assembly_name;
	out->type = share_text(buf_string(&type));
	out->name = share_text(ecma_method_name(ecma, row));
	out->signature = share_text(buf_string(&signature));
	out->returns_early = module_method_returns_early(&change->module, row);
	out->is_described = true;
}

static const char *rewrite_parsed(struct module_change *change, uint32_t row, uint64_t key,
				  const struct il_method *method, struct il_rewritten *out)
{
	const struct ecma *ecma = &change->module.ecma;
	auto_vec struct buf signature = { 0 };
	struct il_locals locals;
	const char *refusal =
		il_extend_locals(ecma_method_signature(ecma, row),
				 ecma_locals(ecma, method->locals_token), &signature, &locals);

	if (refusal)
		return refusal;
	if (!change->emit && change->status >= 0) {
		change->status = CALL(info, GetModuleMetaData, change->module.id, OPEN_FOR_WRITING,
				      &(struct guid)METADATA_EMIT, &change->emit);
		if (change->status >= 0)
			change->status = probes_for_module(change->emit, &change->probes);
	}
	if (change->status < 0 ||
	    CALL(change->emit, GetTokenFromSig, signature.at, signature.len, &locals.token) < 0)
		return "its module's metadata cannot be added to";
	change->probes.key = key;
	return il_add_probes(method, &locals, &change->probes, out);
}

static const char *rewrite(struct module_change *change, uint32_t row, uint64_t key,
			   struct il_rewritten *out)
{
	const uint8_t *body;
	uint32_t size;
	struct il_method method;

	if (CALL(info, GetILFunctionBody, change->module.id, METHOD_TOKEN + row, &body, &size) < 0)
		return "its IL is not available";

	const char *refusal = il_method_parse(cursor_over(body, size), &method) ?:
				      rewrite_parsed(change, row, key, &method, out);

	vec_free(&method.clauses);
	return refusal;
}

static struct rewritten_method **chain_of(module_id module, token method)
{
	return &by_id[hash_to_bits(module + method, INDEX_BITS)];
}

static void on_match(void *context, uint32_t row, const char *name)
{
	struct module_change *change = context;
	struct rewritten_method method = { .id = { change->module.id, METHOD_TOKEN + row },
					   .index = shared->method_count++ };

	if (method.index >= MAX_PROBED_METHODS || method_count == MAX_PROBED_METHODS)
		return;
	describe(change, row, &shared->methods[method.index]);

	const char *refusal =
		module_refusal(&change->module, row, name) ?:
			rewrite(change, row, probes_key(method.index, name), &method.il);

	if (refusal) {
		shared->methods[method.index].refusal = share_text(refusal);
		il_rewritten_deinit(&method.il);
		return;
	}
	pthread_mutex_lock(&list_lock);
	struct rewritten_method **chain = chain_of(method.id.module, method.id.method);

	method.next = *chain;
	*chain = &methods[method_count++];
	**chain = method;
	pthread_mutex_unlock(&list_lock);
}

static struct rewritten_method *find_method(module_id module, token method)
{
	struct rewritten_method *at = *chain_of(module, method);

	while (at && (at->id.method != method || at->id.module != module))
		at = at->next;
	return at;
}

static void rewrite_module(module_id module)
{
	struct module_change change = { 0 };

	/* A module that loads as the probes start may be both listed and announced. */
	for (size_t i = 0; i < method_count; i++) {
		if (methods[i].id.module == module)
			return;
	}
	if (module_open(info, module, &change.module))
		method_patterns_search(&patterns, &change.module.ecma, on_match, &change);
	if (change.emit)
		CALL(change.emit, Release);
}

static void check(hresult result, const char *failure)
{
	if (result < 0)
		shared->failure = share_failure(failure, result);
}

static void request(const method_list *list, bool reverts)
{
	auto_free module_id *modules = xcalloc(list->len, sizeof(*modules));
	auto_free token *tokens = xcalloc(list->len, sizeof(*tokens));

	for (size_t i = 0; i < list->len; i++) {
		modules[i] = list->at[i].module;
		tokens[i] = list->at[i].method;
	}
	if (list->len && reverts)
		check(CALL(info, RequestRevert, list->len, modules, tokens, NULL),
		      "the runtime refuses to revert the methods");
	/* Without the callbacks for inliners, a method that is also an inliner would get no new IL.
	 */
	if (list->len && !reverts)
		check(CALL(info, RequestReJITWithInliners,
			   REJIT_BLOCK_INLINING | REJIT_INLINING_CALLBACKS, list->len, modules,
			   tokens),
		      "the runtime refuses to recompile methods");
}

/* The runtime finds the callers that have inlined a method, but not in a module that is still
 * loading. */
static void list_precompiled_inliners(module_id module, method_list *out)
{
	for (size_t i = 0; i < method_count; i++) {
		struct object *found = NULL;
		struct method_id inliner;
		uint32_t count;
		int is_incomplete;

		if (CALL(info, EnumNgenModuleMethodsInliningThisMethod, module,
			 methods[i].id.module, methods[i].id.method, &is_incomplete, &found) < 0 ||
		    !found)
			continue;
		while (CALL(found, NextMethods, 1, &inliner, &count) == S_OK) {
			if (!find_method(inliner.module, inliner.method))
				vec_push(out, inliner);
		}
		CALL(found, Release);
	}
}

/* Makes the request for the methods from the index `first` on, and for `others`. */
static void request_from(size_t first, method_list *others, bool reverts)
{
	for (size_t i = first; i < method_count; i++)
		vec_push(others, methods[i].id);
	request(others, reverts);
}

/* No compilation can have inlined a method of a module that is still loading, so this needs no
 * gate. */
static void add_to_loading_module(void)
{
	auto_vec method_list list = { 0 };
	size_t first = method_count;

	rewrite_module(loading_module);
	list_precompiled_inliners(loading_module, &list);
	request_from(first, &list, false);
}

static void rewrite_loaded_modules(void)
{
	struct object *modules;
	module_id module;
	uint32_t count;

	if (CALL(info, EnumModules, &modules) < 0)
		return;
	while (CALL(modules, NextModules, 1, &module, &count) == S_OK)
		rewrite_module(module);
	CALL(modules, Release);
}

static void request_all(void)
{
	auto_vec method_list list = { 0 };

	request_from(0, &list, false);
}

static void start(void)
{
	const char *end = shared->patterns + sizeof(shared->patterns);

	for (const char *at = shared->patterns; at < end && *at; at += strnlen(at, end - at) + 1) {
		auto_free char *text = xstrndup(at, end - at);

		method_patterns_add(&patterns, text);
	}
	methods = xcalloc(MAX_PROBED_METHODS, sizeof(*methods));
	probes_start(shared);
	inlining_gate_reset();
	check(CALL(info, SetEventMask, PROBING_EVENTS),
	      "the runtime does not allow methods to be recompiled");
}

/*
 * The runtime reverts only the methods that it is told to. A caller that had inlined a method has
 * to be among them, to get back its optimized code. If there is no memory for this, the probes
 * stay, silent.
 */
static void revert(void)
{
	pthread_mutex_lock(&list_lock);

	auto_vec method_list list = inliners;

	inliners = (method_list){ 0 };
	pthread_mutex_unlock(&list_lock);
	request_from(0, &list, true);
}

/* Call it with `change_lock`. */
static void change_probes(void (*change)(void))
{
	if (!shared || has_shut_down)
		return;
	if (setjmp(out_of_memory_exit))
		shared->failure = share_text("the process has run out of memory");
	else
		change();
}

void rejit_init(struct object *runtime)
{
	info = runtime;
}

void rejit_start(struct probes_memory *memory, bool has_modules)
{
	pthread_mutex_lock(&change_lock);
	shared = memory;
	shared->processes++;
	change_probes(start);
	if (has_modules && methods)
		change_probes(rewrite_loaded_modules);

	/* With too many methods dntrace will give up, so the process is spared the work. */
	bool has_work = method_count && memory->method_count <= MAX_PROBED_METHODS;

	/* The gate waits for compilations, and one of those may need this lock to load a module. */
	pthread_mutex_unlock(&change_lock);
	if (!has_work)
		return;

	bool is_closed = inlining_gate_close();

	pthread_mutex_lock(&change_lock);
	if (is_closed)
		change_probes(request_all);
	else
		shared->failure =
			share_text("the process compiles methods without a pause; try again later");
	inlining_gate_open();
	pthread_mutex_unlock(&change_lock);
}

void rejit_stop(void)
{
	probes_stop();
	pthread_mutex_lock(&change_lock);
	change_probes(revert);
	if (shared && !has_shut_down)
		CALL(info, SetEventMask, ENABLE_REJIT);
	pthread_mutex_lock(&list_lock);
	while (method_count)
		il_rewritten_deinit(&methods[--method_count].il);
	memset(by_id, 0, sizeof(by_id));
	free(methods);
	methods = NULL;
	vec_free(&inliners);
	shared = NULL;
	pthread_mutex_unlock(&list_lock);
	method_patterns_deinit(&patterns);
	pthread_mutex_unlock(&change_lock);
}

static hresult on_module_loaded(struct object *self, module_id module, hresult status)
{
	pthread_mutex_lock(&change_lock);
	loading_module = module;
	if (status >= 0 && methods)
		change_probes(add_to_loading_module);
	pthread_mutex_unlock(&change_lock);
	return S_OK;
}

static hresult on_module_unloading(struct object *self, module_id module)
{
	pthread_mutex_lock(&change_lock);
	pthread_mutex_unlock(&change_lock);
	return S_OK;
}

static hresult on_shutdown(struct object *self)
{
	pthread_mutex_lock(&change_lock);
	has_shut_down = true;
	pthread_mutex_unlock(&change_lock);
	return S_OK;
}

/* This cannot use vec_push(), as it is not inside change_probes(). */
static void note_inliner(struct method_id id)
{
	if (inliners.len == inliners.cap) {
		size_t room = 2 * inliners.cap + 64;
		void *larger = realloc(inliners.at, room * sizeof(id));

		if (!larger)
			return;
		inliners.at = larger;
		inliners.cap = room;
	}
	inliners.at[inliners.len++] = id;
}

/* The runtime asks for this at the method's next call. A method that gets no new IL keeps its own.
 */
static hresult on_parameters(struct object *self, module_id module, token method_token,
			     struct object *control)
{
	pthread_mutex_lock(&list_lock);

	const struct rewritten_method *method = find_method(module, method_token);

	if (method) {
		hresult result = CALL(control, SetILInstrumentedCodeMap, method->il.map.len,
				      method->il.map.at);

		result = result < 0 ? result :
				      CALL(control, SetILFunctionBody, method->il.body.len,
					   method->il.body.at);
		if (result < 0)
			shared->methods[method->index].refusal =
				share_failure("its new IL was not accepted", result);
	} else {
		note_inliner((struct method_id){ module, method_token });
	}
	pthread_mutex_unlock(&list_lock);
	return S_OK;
}

static hresult on_error(struct object *self, module_id module, token method_token,
			function_id function, hresult status)
{
	pthread_mutex_lock(&list_lock);

	const struct rewritten_method *method = find_method(module, method_token);

	if (method)
		shared->methods[method->index].refusal =
			share_failure("its recompilation has failed", status);
	else if (method_count)
		shared->missed_inliners++;
	pthread_mutex_unlock(&list_lock);
	return S_OK;
}

/* An inlined copy of a method would have its old IL. */
static hresult on_inlining(struct object *self, function_id caller, function_id callee,
			   int *allowed)
{
	struct method_id id = { 0 };
	class_id class;

	CALL(info, GetFunctionInfo, callee, &class, &id.module, &id.method);
	pthread_mutex_lock(&list_lock);
	*allowed = !find_method(id.module, id.method);
	pthread_mutex_unlock(&list_lock);
	*allowed = *allowed && inlining_gate_pass();
	return S_OK;
}

static hresult on_compiled(struct object *self)
{
	inlining_gate_leave();
	return S_OK;
}

void fill_in_rejit_callbacks(any_function table[CALLBACK_METHODS])
{
	table[ModuleLoadFinished] = (any_function)on_module_loaded;
	table[ModuleUnloadStarted] = (any_function)on_module_unloading;
	table[Shutdown] = (any_function)on_shutdown;
	table[JITInlining] = (any_function)on_inlining;
	table[JITCompilationFinished] = (any_function)on_compiled;
	table[ReJITCompilationFinished] = (any_function)on_compiled;
	table[DynamicMethodJITCompilationFinished] = (any_function)on_compiled;
	table[GetReJITParameters] = (any_function)on_parameters;
	table[ReJITError] = (any_function)on_error;
}
