#include "instrument/results.h"

#include "base/file.h"
#include "base/map.h"
#include "clr/method_name.h"

#define MAX_TEXT (4 * KIB)

static char *read_text(const struct probes_memory *memory, uint32_t offset)
{
	if (offset == 1 || offset >= sizeof(memory->text))
		return xstrdup("?");
	return xstrndup(memory->text + offset, MIN(sizeof(memory->text) - offset, MAX_TEXT));
}

/* This uses the descriptor, because reading a page through the mapping would allocate it. */
static void add_counters(struct probe_results *results, struct method_result *result, int fd,
			 uint32_t method)
{
	struct histogram *durations = &result->durations;
	uint64_t entered = 0, ended = 0;

	for (uint32_t shard = 0; shard < probes_shard_count(method); shard++) {
		struct probe_counters counters;
		uint64_t sum = durations->sum, max = durations->max;

		if (!file_read_at(fd, &counters, sizeof(counters),
				  offsetof(struct probes_memory, counters) +
					  (probes_first_shard(method) + shard) * sizeof(counters)))
			continue;
		for (uint32_t i = 0; i < LATENCY_BUCKETS; i++) {
			uint64_t count = counters.buckets[i],
				 middle = (latency_bucket_start(i) + latency_bucket_start(i + 1)) /
					  2;

			if (count)
				histogram_add_bucket(durations, latency_bucket_start(i),
						     MIN(middle, counters.max_ns), count);
			ended += count;
		}
		durations->sum = sum + counters.total_ns;
		durations->max = MAX(max, counters.max_ns);
		entered += counters.entered;
		result->exceptions += counters.exceptions;
		result->slow_calls += counters.slow_calls;
		results->slow_calls += counters.slow_calls;
		results->unreported_slow_calls += counters.unreported_slow_calls;
	}
	result->unfinished += entered - MIN(ended, entered);
}

/* A readable name leaves a closure's class out, so that its constructor would pass for its owner's.
 */
static char *readable_name(const char *type, const char *name, const char *signature)
{
	return *name == '.' && strstr(type, "+<") ? xasprintf("%s.%s()", type, name) :
						    clr_method_name(type, name, signature);
}

/* `known` maps a method's full description to its place in the results, plus 1. */
static struct method_result *result_for(struct probe_results *results, struct map *known,
					const struct probes_memory *memory,
					const struct probed_method *method,
					method_pattern_list *patterns)
{
	auto_free char *assembly = read_text(memory, method->assembly);
	auto_free char *type = read_text(memory, method->type);
	auto_free char *name = read_text(memory, method->name);
	auto_free char *signature = read_text(memory, method->signature);
	auto_free char *full_name = xasprintf("%s.%s", type, name);
	auto_free char *key = xasprintf("%s!%s %s", assembly, full_name, signature);
	size_t *place = map_intern_text(known, key, sizeof(*place));

	if (!*place) {
		method_patterns_match(patterns, assembly, full_name);
		vec_push(&results->methods,
			 (struct method_result){ .assembly = xstrdup(assembly),
						 .name = readable_name(type, name, signature),
						 .returns_early = method->returns_early });
		*place = results->methods.len;
	}
	return &results->methods.at[*place - 1];
}

static int by_total_time(const void *a, const void *b)
{
	const struct method_result *x = a, *y = b;

	return COMPARE(y->durations.sum, x->durations.sum)   ?:
		       COMPARE(y->unfinished, x->unfinished) ?:
							       strcmp(x->name, y->name);
}

void probe_results_read(const struct probes_memory *memory, int fd, method_pattern_list *patterns,
			struct probe_results *ret)
{
	uint32_t matched = memory->method_count, count = MIN(matched, MAX_PROBED_METHODS),
		 failure = memory->failure;
	struct map known = { 0 };

	*ret = (struct probe_results){ .left_out = matched - count,
				       .processes = memory->processes,
				       .missed_inliners = memory->missed_inliners,
				       .failure = failure ? read_text(memory, failure) : NULL };
	for (uint32_t i = 0; i < count; i++) {
		const struct probed_method *method = &memory->methods[i];

		if (!method->is_described)
			continue;

		struct method_result *result = result_for(ret, &known, memory, method, patterns);

		if (method->refusal && !result->refusal)
			result->refusal = read_text(memory, method->refusal);
		add_counters(ret, result, fd, i);
	}
	map_clear(&known);
	vec_sort(&ret->methods, by_total_time);
	vec_each(result, &ret->methods) {
		ret->refused += result->refusal != NULL;
		ret->probed += !result->refusal;
		ret->called += !result->refusal && (result->durations.count || result->unfinished);
	}
}

void probe_results_deinit(struct probe_results *results)
{
	vec_each(result, &results->methods) {
		free(result->assembly);
		free(result->name);
		free(result->refusal);
		histogram_deinit(&result->durations);
	}
	vec_free(&results->methods);
	free(results->failure);
}
