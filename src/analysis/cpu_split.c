#include "analysis/cpu_split.h"

#include "analysis/attribution.h"
#include "analysis/runtime_frames.h"

static const char *const names[CPU_PARTS][2] = {
	{ "user", "your code" },  { "libraries", "libraries" },	  { "gc", "GC" },
	{ "jit", "JIT" },	  { "runtime", "other runtime" }, { "kernel", "kernel" },
	{ "unknown", "unknown" },
};

const char *cpu_part_key(enum cpu_part part)
{
	return names[part][0];
}

const char *cpu_part_title(enum cpu_part part)
{
	return names[part][1];
}

static enum cpu_part part_of(struct stack stack, const char *thread_name)
{
	enum runtime_work work = runtime_work_of(stack, thread_name);
	const struct function *leaf = stack_function(stack, 0);

	if (leaf->kind == MODULE_KERNEL)
		return PART_KERNEL;
	if (work)
		return work == WORK_GC ? PART_GC : work == WORK_JIT ? PART_JIT : PART_RUNTIME;
	if (leaf->kind == MODULE_MARKER || (!leaf->name && !leaf->offset))
		return PART_UNKNOWN;
	/* Native code is the user's only if it has lines, or is a program such as a Native AOT app.
	 */
	if (function_is_user_code(leaf) || stack.frames[0]->document ||
	    (module_is_users_native_code(leaf->module) && !strstr(leaf->module->name, ".so")))
		return PART_USER;
	return PART_LIBRARIES;
}

void cpu_split_add(struct cpu_split *split, const struct sample *sample)
{
	const struct function *leaf = stack_function(sample->stack, 0);

	split->ns[part_of(sample->stack, sample->thread ? sample->thread->name : "")] +=
		sample->weight;
	split->total_ns += sample->weight;
	split->folded_ns += function_is_folded(leaf) ? sample->weight : 0;
	if (leaf->name || !*leaf->module->build_id)
		return;
	split->bare_ns += sample->weight;
	votes_add(&split->bare_modules, leaf->module, sample->weight);
}
