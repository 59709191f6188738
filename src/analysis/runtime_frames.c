#include "analysis/runtime_frames.h"

#include "base/text.h"

static const char *const labels[WORKS] = {
	[WORK_GC] = "[GC]",
	[WORK_ALLOCATION] = "[allocation]",
	[WORK_JIT] = "[JIT]",
	[WORK_TYPE_LOADING] = "[type loading]",
	[WORK_METHOD_PREPARATION] = "[method preparation]",
	[WORK_ASSEMBLY_LOADING] = "[assembly loading]",
	[WORK_EXCEPTIONS] = "[exceptions]",
	[WORK_LOCKS] = "[locks]",
	[WORK_PGO_COUNTERS] = "[PGO counters]",
	[WORK_START_UP] = "[start-up]",
	[WORK_THREAD_START] = "[thread start]",
	[WORK_TRACING] = "[tracing]",
};

static enum runtime_work work_of_thread(const char *name)
{
	if (text_starts(name, ".NET BGC") || text_starts(name, ".NET Server GC"))
		return WORK_GC;
	if (text_starts(name, ".NET Tiered"))
		return WORK_JIT;
	return text_starts(name, ".NET EventPipe") ? WORK_TRACING : WORK_UNMARKED;
}

/* Some of the runtime's work begins in managed code, which then tells what it calls the runtime
 * for. */
static enum runtime_work work_of_caller(const struct function *caller)
{
	static const struct {
		const char *prefix;
		enum runtime_work work;
	} callers[] = {
		{ "System.Runtime.EH.", WORK_EXCEPTIONS },
		{ "System.Runtime.StackFrameIterator.", WORK_EXCEPTIONS },
		{ "System.Diagnostics.Tracing.", WORK_TRACING },
	};

	for (size_t i = 0; caller->name && i < ARRAY_SIZE(callers); i++) {
		if (text_starts(caller->name, callers[i].prefix))
			return callers[i].work;
	}
	return WORK_UNMARKED;
}

/* Returns the index of the first managed frame from `start` outwards, or the stack's depth. */
static uint32_t next_managed(struct stack stack, uint32_t start)
{
	while (start < stack.depth && stack_function(stack, start)->kind != MODULE_MANAGED)
		start++;
	return start;
}

/* Returns the work of the frames below the index `end`, where none of them is marked. */
static enum runtime_work work_from_outside(struct stack stack, uint32_t end,
					   const char *thread_name)
{
	return end < stack.depth ? work_of_caller(stack_function(stack, end)) :
				   work_of_thread(thread_name);
}

/* Older traces have no marks, but the JIT compiler has always had a library of its own. */
static enum runtime_work work_of_function(const struct function *function)
{
	if (function->work || function->kind != MODULE_RUNTIME)
		return function->work;
	return text_starts(function->module->name, "libclrjit")	 ? WORK_JIT :
	       text_starts(function->module->name, "libSystem.") ? WORK_NONE :
								   WORK_UNMARKED;
}

enum runtime_work runtime_work_of(struct stack stack, const char *thread_name)
{
	uint32_t end = next_managed(stack, 0);
	bool is_in_runtime = false;

	for (uint32_t i = 0; i < end; i++) {
		enum runtime_work work = work_of_function(stack_function(stack, i));
		if (work > WORK_UNMARKED)
			return work;
		is_in_runtime |= work;
	}
	return is_in_runtime ? work_from_outside(stack, end, thread_name) : WORK_NONE;
}

static const struct location *label_of(struct runtime_frames *f, enum runtime_work work)
{
	if (!f->labels[work]) {
		f->labels[work] = frames_intern(
			f->frames, frames_module(f->frames, MODULE_RUNTIME, "[runtime]", ""), 0,
			labels[work]);
		frames_set_work(f->frames, f->labels[work]->function, work);
	}
	return f->labels[work];
}

static const struct location *named_frame(struct runtime_frames *f, const struct function *function)
{
	const struct location **frame = vec_slot(&f->named, function->index);

	if (!*frame) {
		*frame = frames_intern(f->frames, function->module, function->offset,
				       function->alias);
		frames_set_work(f->frames, (*frame)->function, function->work);
	}
	return *frame;
}

static bool is_foldable(const struct function *function)
{
	return function->work && !function->name;
}

/* Appends `frame`, unless it is among those from `first` on. Then it drops the frames after that.
 */
static void put_once(location_list *out, size_t first, const struct location *frame)
{
	while (first < out->len && out->at[first] != frame)
		first++;
	out->len = first;
	vec_push(out, frame);
}

/* The fold runs from the root to the leaf, and `out` is reversed afterwards. */
struct fold {
	struct runtime_frames *folder;
	struct stack stack;
	location_list *out;
	uint32_t self, folded_self;
};

/* Folds the frames from `start` to before `end`, none of which is managed. */
static void fold_native(struct fold *f, uint32_t start, uint32_t end, enum runtime_work outside)
{
	size_t first = f->out->len;
	bool is_explained = outside > WORK_UNMARKED, has_label = false;

	for (uint32_t i = start; i < end && !is_explained; i++) {
		const struct function *function = stack_function(f->stack, i);
		is_explained = function->work > WORK_UNMARKED ||
			       (is_foldable(function) && function->alias);
	}
	for (uint32_t i = end; i-- > start;) {
		const struct function *function = stack_function(f->stack, i);
		enum runtime_work work =
			function->work == WORK_UNMARKED && !has_label ? outside : function->work;
		if (!is_explained || !is_foldable(function))
			vec_push(f->out, f->stack.frames[i]);
		else if (function->alias)
			put_once(f->out, first, named_frame(f->folder, function));
		if (is_explained && is_foldable(function) && work > WORK_UNMARKED)
			put_once(f->out, first, label_of(f->folder, work));
		has_label |= work > WORK_UNMARKED;
		if (!is_foldable(function))
			first = f->out->len;
		if (i == f->self)
			f->folded_self = f->out->len;
	}
}

/* Outside the outermost managed frame, from `start` on, the host and the runtime only start the
 * thread. */
static void fold_root(struct fold *f, uint32_t start)
{
	uint32_t end = start;

	for (uint32_t i = start; i < f->stack.depth; i++) {
		const struct function *function = stack_function(f->stack, i);
		/* The program that hosts the runtime is stripped too. */
		if (is_foldable(function) ||
		    (end == i && i > start && !function->name && function->kind == MODULE_NATIVE &&
		     !text_starts(function->module->name, "lib")))
			end = i + 1;
	}
	for (uint32_t i = f->stack.depth; i-- > end;)
		vec_push(f->out, f->stack.frames[i]);
	if (end > start)
		vec_push(f->out, label_of(f->folder, WORK_THREAD_START));
	f->folded_self = f->out->len;
}

struct stack runtime_frames_fold(struct runtime_frames *folder, struct stack stack,
				 const char *thread_name, uint32_t *self)
{
	struct fold f = { .folder = folder, .stack = stack, .out = &folder->folded, .self = *self };
	uint32_t end = stack.depth;

	if (!folder->frames->has_runtime_work || !stack.depth)
		return stack;
	f.out->len = 0;
	while (end && stack_function(stack, end - 1)->kind != MODULE_MANAGED)
		end--;
	/* A stack that is cut does not show what its outermost frames are part of. */
	if (end && stack_function(stack, stack.depth - 1)->kind != MODULE_MARKER)
		fold_root(&f, end);
	else
		end = stack.depth;
	while (end) {
		uint32_t start = end;
		while (start && stack_function(stack, start - 1)->kind != MODULE_MANAGED)
			start--;
		if (start < end)
			fold_native(&f, start, end,
				    work_from_outside(stack, end, start ? "" : thread_name));
		for (end = start; end && stack_function(stack, end - 1)->kind == MODULE_MANAGED;
		     end--) {
			vec_push(f.out, stack.frames[end - 1]);
			f.folded_self = end - 1 == f.self ? f.out->len : f.folded_self;
		}
	}
	for (size_t i = 0, last = f.out->len - 1; i < f.out->len / 2; i++) {
		const struct location *frame = f.out->at[i];
		f.out->at[i] = f.out->at[last - i];
		f.out->at[last - i] = frame;
	}
	*self = f.out->len - MAX(MIN(f.folded_self, f.out->len), 1);
	return stack_of(f.out);
}

void runtime_frames_deinit(struct runtime_frames *folder)
{
	vec_free(&folder->named);
	vec_free(&folder->folded);
}
