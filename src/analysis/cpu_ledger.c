#include "analysis/cpu_ledger.h"

#include "model/processes.h"

void cpu_ledger_add(struct cpu_ledger *ledger, const struct model *model,
		    const struct record *record, uint64_t from)
{
	enum builtin_event builtin = record->schema->builtin;

	if (builtin != BUILTIN_SAMPLE && builtin != BUILTIN_CPU_TIME)
		return;
	const struct process *process = model_find_process(model, record->pid);
	if (!process)
		return;
	struct cpu_account *account = vec_slot(&ledger->accounts, process->index);
	if (builtin == BUILTIN_SAMPLE) {
		account->pending_ns += cursor_peek(record_payload(record), 0, sizeof(uint64_t));
		return;
	}
	uint64_t interval = record_number(record, "IntervalNs");
	ledger->has_kernel_time = true;
	if (interval && interval <= record->time - from) {
		account->kernel_ns += record_number(record, "CpuNs");
		account->sampled_ns += account->pending_ns;
	} else {
		account->unchecked_ns += account->pending_ns;
	}
	account->pending_ns = 0;
}

void cpu_ledger_deinit(struct cpu_ledger *ledger)
{
	vec_free(&ledger->accounts);
}
