#include "report/self_check.h"

#include "analysis/self_check.h"

static void print_difference(FILE *out, const char *title, uint64_t ns, uint64_t total,
			     const char *cause)
{
	fprintf(out, "%s: %s", title, format_time(ns).text);
	if (total)
		fprintf(out, " (%.0f%%)", percent(ns, total));
	fprintf(out, ". The likely cause is\n  %s.\n", cause);
}

static void print_cpu(FILE *out, const struct cpu_check *cpu)
{
	fprintf(out, "CPU time: the kernel counted %s", format_time(cpu->kernel_ns).text);
	if (cpu->is_compared)
		fprintf(out, ", and the samples of that time stand for %s",
			format_time(cpu->sampled_ns).text);
	fputs(".\n", out);
	if (cpu->unexplained_cause)
		print_difference(out, "Unexplained CPU time, which has no samples",
				 cpu->unexplained_ns, cpu->kernel_ns, cpu->unexplained_cause);
	if (cpu->excess_cause)
		print_difference(out, "Sampled time beyond the kernel's count", cpu->excess_ns,
				 cpu->kernel_ns, cpu->excess_cause);
}

void self_check_print(FILE *out, const struct analysis *analysis)
{
	struct self_check check = self_check_of(analysis);

	if (check.cpu.has_kernel_time)
		print_cpu(out, &check.cpu);
	if (check.running.cause)
		print_difference(out, "Running time beyond what the CPUs can do",
				 check.running.excess_ns, check.running.capacity_ns,
				 check.running.cause);
	if (check.states.cause)
		print_difference(out, "Unexplained thread time, which has no known state",
				 check.states.unexplained_ns, check.states.lifetime_ns,
				 check.states.cause);
	if (check.states.excess_ns)
		print_difference(out, "Thread time beyond the threads' lifetimes",
				 check.states.excess_ns, check.states.lifetime_ns,
				 "records that are out of order");
}

/* Begins the object `key` and returns true if the check is made. Otherwise it writes null. */
static bool begin_check(struct json *json, const char *key, bool is_made)
{
	if (is_made)
		json_begin_object(json, key);
	else
		json_text(json, key, NULL);
	return is_made;
}

void self_check_json(struct json *json, const struct analysis *analysis)
{
	struct self_check check = self_check_of(analysis);

	json_begin_object(json, "checks");
	if (begin_check(json, "cpu", check.cpu.has_kernel_time)) {
		json_milliseconds(json, "kernel_ms", check.cpu.kernel_ns);
		if (check.cpu.is_compared) {
			json_milliseconds(json, "sampled_ms", check.cpu.sampled_ns);
			json_milliseconds(json, "unexplained_ms", check.cpu.unexplained_ns);
			json_milliseconds(json, "excess_ms", check.cpu.excess_ns);
			json_milliseconds(json, "unchecked_ms", check.cpu.unchecked_ns);
			json_text(json, "cause",
				  check.cpu.unexplained_cause ?: check.cpu.excess_cause);
		}
		json_end_object(json);
	}
	if (begin_check(json, "running", check.running.is_made)) {
		json_milliseconds(json, "running_ms", check.running.running_ns);
		json_milliseconds(json, "capacity_ms", check.running.capacity_ns);
		json_milliseconds(json, "excess_ms", check.running.excess_ns);
		json_text(json, "cause", check.running.cause);
		json_end_object(json);
	}
	if (begin_check(json, "states", check.states.is_made)) {
		json_milliseconds(json, "lifetime_ms", check.states.lifetime_ns);
		json_milliseconds(json, "states_ms", check.states.states_ns);
		json_milliseconds(json, "unexplained_ms", check.states.unexplained_ns);
		json_milliseconds(json, "excess_ms", check.states.excess_ns);
		json_text(json, "cause", check.states.cause);
		json_end_object(json);
	}
	json_end_object(json);
}

char *self_check_remark(const struct analysis *analysis, enum view view)
{
	if (view != VIEW_CPU || filter_needs_request(&analysis->config.filter))
		return NULL;
	struct self_check check = self_check_of(analysis);
	return cpu_check_warning(&check.cpu);
}

void self_check_json_unexplained(struct json *json, const struct analysis *analysis, enum view view)
{
	struct self_check check = self_check_of(analysis);

	if (view == VIEW_CPU && check.cpu.is_compared &&
	    !filter_needs_request(&analysis->config.filter))
		json_milliseconds(json, "unexplained", check.cpu.unexplained_ns);
}
