/* An ELF file: its segments, symbols and call frame information. */
#include "symbols/elf.h"

#include "fuzz.h"
#include "unwind/rule.h"

#define PLACES 32

/*
 * libelf 0.188 itself leaks the bytes of sections in some malformed files. Only the slow unwinder
 * sees through its frames. A handle that we fail to close still shows, as it comes from
 * elf_begin().
 */
const char *__asan_default_options(void) /* NOLINT(bugprone-reserved-identifier,cert-dcl*) */
{
	return "fast_unwind_on_malloc=0";
}

const char *__lsan_default_suppressions(void) /* NOLINT(bugprone-reserved-identifier,cert-dcl*) */
{
	return "leak:elf_strptr\nleak:elf_getdata\nleak:dwelf_elf_gnu_";
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct elf_file *file = elf_file_open(file_with(data, size));
	uint64_t address;
	uint32_t crc;

	if (!file)
		return 0;
	elf_file_debug_link(file, &crc);
	for (size_t offset = 0; offset < size; offset += size / PLACES + 1) {
		if (!elf_file_address(file, offset, &address))
			continue;
		uint64_t start = elf_file_function_start(file, address);
		free(elf_file_symbol(file, address, &start));
		elf_file_is_plt(file, address);
		elf_file_is_bare_entry(file, address);
		rule_from_cfi(file, address);
		rule_from_path_to_return(file, address);
	}
	elf_file_free(file);
	return 0;
}
