/* An assembly: its sections, functions, ReadyToRun tables and metadata. */
#include "fuzz.h"
#include "symbols/method_desc.h"
#include "symbols/pe_debug.h"
#include "symbols/ready_to_run.h"

#define NAMES 64

static void read_debug_directory(const struct pe_file *pe)
{
	auto_pe_debug struct pe_debug debug = { 0 };
	auto_vec struct buf embedded = { 0 };

	pe_debug_read(pe, &debug);
	pe_debug_extract(pe, &debug, 64 * MIB, &embedded);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	int fd = file_with(data, size);
	struct ready_to_run image;
	struct pe_file pe;
	uint32_t rva;

	free(method_desc_name(fd, 0x06000001 + size % NAMES));
	if (!pe_open(&pe, fd, 0) && !pe_open_around(&pe, fd, size - size / 4))
		return 0;
	ready_to_run_open(&image, &pe);
	ready_to_run_assembly(&image);
	read_debug_directory(&pe);
	pe_rva(&pe, size / 2, &rva);
	for (size_t i = 0; i < MIN(pe.functions.len, NAMES); i++) {
		const struct pe_function *function = pe_function_at(&pe, pe.functions.at[i].begin);
		bool is_state_machine;

		if (!function)
			continue;

		size_t index = ready_to_run_body(&image, &pe, function) - pe.functions.at;

		free(ready_to_run_name(&image, index, &is_state_machine));
		il_map_free(ready_to_run_il_map(&image, &pe, index));
	}
	ready_to_run_close(&image);
	pe_close(&pe);
	return 0;
}
