#include "symbols/stripped_image.h"

#include <gelf.h>

#include "base/cursor.h"

/* The runtime's largest section, the code of a single-file host, has about 8 MiB. */
#define MAX_SECTION_BYTES (32 * MIB)
#define MAX_FUNCTIONS 200000
enum { X86_CALL = 0xe8, X86_JUMP = 0xe9, X86_MODRM_MASK = 0xc7, X86_RIP_RELATIVE = 0x05 };
/* B and BL differ in the highest bit. */
enum { ARM64_BRANCH_MASK = 0x7c000000, ARM64_BRANCH = 0x14000000 };

struct call {
	uint32_t ends[2]; /* the caller and the callee */
};

typedef VEC(struct call) call_list;

static bool find_section(struct elf_file *file, const char *name, GElf_Shdr *header)
{
	Elf *elf = elf_file_handle(file);
	size_t names = 0;

	elf_getshdrstrndx(elf, &names);
	for (Elf_Scn *section = NULL;
	     (section = elf_nextscn(elf, section)) && gelf_getshdr(section, header);) {
		if (strcmp(elf_strptr(elf, names, header->sh_name) ?: "", name) == 0)
			return header->sh_size <= MAX_SECTION_BYTES;
	}
	return false;
}

uint64_t stripped_image_section(struct elf_file *elf, const char *name, uint64_t *size)
{
	GElf_Shdr header;
	bool found = find_section(elf, name, &header);

	*size = found ? header.sh_size : 0;
	return found ? header.sh_addr : 0;
}

/* Returns the section's address. `out` stays empty if it cannot be read. */
static uint64_t load_section(struct elf_file *elf, const char *name, struct buf *out)
{
	GElf_Shdr header;

	if (!find_section(elf, name, &header))
		return 0;
	if (!elf_file_read_at(elf, header.sh_offset, buf_extend(out, header.sh_size),
			      header.sh_size))
		out->len = 0;
	return header.sh_addr;
}

bool stripped_image_mentions(struct elf_file *elf, const char *symbol)
{
	auto_vec struct buf names = { 0 };

	load_section(elf, ".dynstr", &names);
	return names.len && memmem(names.at, names.len, symbol, strlen(symbol) + 1);
}

static void load_pointers(struct stripped_image *image)
{
	auto_vec struct buf bytes = { 0 };

	load_section(image->elf, ".rela.dyn", &bytes);
	for (struct cursor c = cursor_over(bytes.at, bytes.len);
	     cursor_left(&c) >= sizeof(Elf64_Rela);) {
		uint64_t place = cursor_u64(&c), type = cursor_u64(&c), target = cursor_u64(&c);
		if (type == R_X86_64_RELATIVE || type == R_AARCH64_RELATIVE)
			vec_push(&image->pointers, (struct relocation){ place, target });
	}
	vec_sort(&image->pointers, compare_leading_u64);
}

uint32_t stripped_image_function(const struct stripped_image *image, uint64_t address)
{
	size_t count = address - image->text_address < image->text.len ?
			       count_at_most(image->starts, image->count, sizeof(*image->starts),
					     address) :
			       0;

	return count && image->starts[count - 1] == address ? count - 1 : NO_FUNCTION;
}

struct cursor stripped_image_code(const struct stripped_image *image, uint32_t function)
{
	uint64_t start = image->starts[function] - image->text_address;
	uint64_t end = function + 1 < image->count ?
			       image->starts[function + 1] - image->text_address :
			       UINT64_MAX;

	end = MIN(end, image->text.len);
	return start < end ? cursor_over(image->text.at + start, end - start) :
			     cursor_over(NULL, 0);
}

static void add_call(const struct stripped_image *image, uint32_t caller, uint64_t target,
		     call_list *calls)
{
	uint32_t callee = stripped_image_function(image, target);

	if (callee != NO_FUNCTION && callee != caller)
		vec_push(calls, (struct call){ { caller, callee } });
}

/*
 * The code is not decoded. Four bytes that lead exactly to the start of a function, or into one
 * small section, are hardly ever anything but a call or a read.
 */
static void scan_x86_64(struct stripped_image *image, uint32_t function, uint64_t watched,
			uint64_t watched_size, call_list *calls)
{
	struct cursor code = stripped_image_code(image, function);

	for (size_t i = 0; i + 5 <= code.len; i++) {
		uint8_t byte = code.data[i];
		bool is_call = byte == X86_CALL || byte == X86_JUMP;
		int32_t distance;
		if (!is_call && (byte & X86_MODRM_MASK) != X86_RIP_RELATIVE)
			continue;
		memcpy(&distance, code.data + i + 1, sizeof(distance));
		uint64_t target = image->starts[function] + i + 5 + distance;
		if (is_call)
			add_call(image, function, target, calls);
		else if (target - watched < watched_size)
			vec_push(&image->references, (struct reference){ function, target });
	}
}

static void scan_arm64(const struct stripped_image *image, uint32_t function, call_list *calls)
{
	for (struct cursor code = stripped_image_code(image, function); cursor_left(&code) >= 4;) {
		uint64_t address = image->starts[function] + code.pos;
		uint32_t word = cursor_u32(&code);
		if ((word & ARM64_BRANCH_MASK) == ARM64_BRANCH)
			add_call(image, function, address + ((int32_t)(word << 6) >> 4), calls);
	}
}

/* Lists the other end of the calls for each function at the end `own`. */
static void index_calls(const call_list *calls, uint32_t count, int own, struct call_lists *ret)
{
	ret->first = xcalloc(count + 2UL, sizeof(*ret->first));
	ret->functions = xcalloc(calls->len + 1, sizeof(*ret->functions));
	vec_each(call, calls)
		ret->first[call->ends[own] + 2]++;
	for (uint32_t i = 0; i < count; i++)
		ret->first[i + 2] += ret->first[i + 1];
	vec_each(call, calls)
		ret->functions[ret->first[call->ends[own] + 1]++] = call->ends[!own];
}

void stripped_image_open(struct stripped_image *image, struct elf_file *elf,
			 const char *watched_section)
{
	auto_vec call_list calls = { 0 };
	uint64_t watched_size,
		watched = stripped_image_section(elf, watched_section, &watched_size);
	GElf_Ehdr header = { 0 };

	*image = (struct stripped_image){ .elf = elf };
	size_t count = elf_file_functions(elf, &image->starts);
	image->count = count <= MAX_FUNCTIONS ? count : 0;
	image->text_address = load_section(elf, ".text", &image->text);
	image->strings[0].address = load_section(elf, ".rodata", &image->strings[0].bytes);
	image->strings[1].address =
		load_section(elf, "__tracepoints_strings", &image->strings[1].bytes);
	load_pointers(image);
	gelf_getehdr(elf_file_handle(elf), &header);
	/* A table that is out of order would have us scan the same code many times. */
	for (uint32_t i = 0; i < image->count && (!i || image->starts[i - 1] <= image->starts[i]);
	     i++) {
		if (header.e_machine == EM_X86_64)
			scan_x86_64(image, i, watched, watched_size, &calls);
		else
			scan_arm64(image, i, &calls);
	}
	index_calls(&calls, image->count, 0, &image->callees);
	index_calls(&calls, image->count, 1, &image->callers);
}

uint64_t stripped_image_pointer(const struct stripped_image *image, uint64_t place)
{
	size_t count = vec_count_at_most(&image->pointers, place);

	return count && image->pointers.at[count - 1].place == place ?
		       image->pointers.at[count - 1].target :
		       0;
}

const char *stripped_image_string(const struct stripped_image *image, uint64_t address)
{
	for (size_t i = 0; i < ARRAY_SIZE(image->strings); i++) {
		const struct loaded_section *section = &image->strings[i];
		struct cursor c = cursor_at(cursor_over(section->bytes.at, section->bytes.len),
					    address - section->address);
		if (!c.failed)
			return cursor_string(&c);
	}
	return "";
}

void stripped_image_close(struct stripped_image *image)
{
	for (size_t i = 0; i < ARRAY_SIZE(image->strings); i++)
		vec_free(&image->strings[i].bytes);
	vec_free(&image->text);
	vec_free(&image->pointers);
	vec_free(&image->references);
	free(image->callees.first);
	free(image->callees.functions);
	free(image->callers.first);
	free(image->callers.functions);
}
