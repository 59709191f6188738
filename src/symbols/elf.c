#include "symbols/elf.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <gelf.h>
#include <sys/auxv.h>

#include "base/file.h"
#include "base/text.h"
#include "symbols/demangle.h"

#define MAX_TABLE_SIZE (512 * MIB)
#define MAX_ENTRY_SIZE 192

struct symbol {
	uint64_t start;
	uint32_t size;
	uint32_t rank; /* among aliases; the greatest wins */
	const char *name;
};

struct elf_file {
	Elf *elf;
	int fd;
	void *memory; /* the vDSO's bytes, which are read instead of `fd`; else NULL */
	char *build_id;
	VEC(GElf_Phdr) code;
	GElf_Phdr frame_index;
	VEC(GElf_Shdr) plts;
	Elf_Scn *symbol_section;
	bool has_symtab;

	/* Loaded on first use. */
	bool symbols_loaded, frames_loaded, lines_loaded;
	VEC(struct symbol) symbols;
	VEC(uint64_t) function_starts;
	Dwarf_CFI *cfi;
	struct dwarf_lines *lines;
};

static void read_segments(struct elf_file *file)
{
	GElf_Phdr header;

	for (int i = 0; i < UINT8_MAX && gelf_getphdr(file->elf, i, &header); i++) {
		if (header.p_type == PT_LOAD && header.p_flags & PF_X)
			vec_push(&file->code, header);
		else if (header.p_type == PT_GNU_EH_FRAME)
			file->frame_index = header;
	}
}

static void read_sections(struct elf_file *file)
{
	size_t names = 0;
	GElf_Shdr header;

	elf_getshdrstrndx(file->elf, &names);
	for (Elf_Scn *section = NULL;
	     (section = elf_nextscn(file->elf, section)) && gelf_getshdr(section, &header);) {
		const char *name = elf_strptr(file->elf, names, header.sh_name) ?: "";
		if (text_starts(name, ".plt") && file->plts.len < 8)
			vec_push(&file->plts, header);
		if ((header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM) &&
		    !file->has_symtab && header.sh_size <= MAX_TABLE_SIZE) {
			file->symbol_section = section;
			file->has_symtab = header.sh_type == SHT_SYMTAB;
		}
	}
}

static struct elf_file *create(Elf *elf, int fd, void *memory)
{
	struct elf_file *file = xcalloc(1, sizeof(*file));
	const void *id = NULL;

	file->elf = elf;
	file->fd = fd;
	file->memory = memory;
	if (!elf || elf_kind(elf) != ELF_K_ELF) {
		elf_file_free(file);
		return NULL;
	}
	ssize_t len = dwelf_elf_gnu_build_id(elf, &id);
	file->build_id = text_hex(id, len > 0 && len <= 64 ? len : 0);
	read_segments(file);
	read_sections(file);
	return file;
}

struct elf_file *elf_file_open(int fd)
{
	elf_version(EV_CURRENT);
	return create(elf_begin(fd, ELF_C_READ, NULL), fd, NULL);
}

struct elf_file *elf_file_open_vdso(void)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel gives it as a number */
	const Elf64_Ehdr *header = (const void *)getauxval(AT_SYSINFO_EHDR);

	if (!header)
		return NULL;
	size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
	void *copy = memcpy(xmalloc(size), header, size);
	elf_version(EV_CURRENT);
	return create(elf_memory(copy, size), -1, copy);
}

void elf_file_free(struct elf_file *file)
{
	if (!file)
		return;
	if (file->cfi)
		dwarf_cfi_end(file->cfi);
	dwarf_lines_free(file->lines);
	elf_end(file->elf);
	vec_free(&file->code);
	vec_free(&file->plts);
	vec_free(&file->symbols);
	vec_free(&file->function_starts);
	free(file->build_id);
	free(file->memory);
	free(file);
}

const char *elf_file_build_id(const struct elf_file *file)
{
	return file->build_id;
}

const char *elf_file_debug_link(struct elf_file *file, uint32_t *crc)
{
	return dwelf_elf_gnu_debuglink(file->elf, crc);
}

bool elf_file_has_symbols(const struct elf_file *file)
{
	return file->has_symtab;
}

bool elf_file_address(const struct elf_file *file, uint64_t offset, uint64_t *ret)
{
	vec_each(segment, &file->code) {
		if (offset - segment->p_offset < segment->p_filesz) {
			*ret = offset - segment->p_offset + segment->p_vaddr;
			return true;
		}
	}
	return false;
}

bool elf_file_read_at(const struct elf_file *file, uint64_t offset, void *out, size_t len)
{
	if (!file->memory)
		return file_read_at(file->fd, out, len, offset);
	memcpy(out, (const char *)file->memory + offset, len);
	return true;
}

bool elf_file_read(const struct elf_file *file, uint64_t address, void *out, size_t len)
{
	vec_each(segment, &file->code) {
		uint64_t offset = address - segment->p_vaddr;
		if (offset < segment->p_filesz && len <= segment->p_filesz - offset)
			return elf_file_read_at(file, segment->p_offset + offset, out, len);
	}
	return false;
}

/*
 * Loads the call frame information, and the start of each function from .eh_frame_hdr. libdw gives
 * only the range of one row of rules, not that of its function.
 */
static void load_frames(struct elf_file *file)
{
	const GElf_Phdr *index = &file->frame_index;
	auto_vec struct buf bytes = { 0 };

	if (file->frames_loaded)
		return;
	file->frames_loaded = true;
	file->cfi = dwarf_getcfi_elf(file->elf);
	if (index->p_filesz > MAX_TABLE_SIZE ||
	    !elf_file_read_at(file, index->p_offset, buf_extend(&bytes, index->p_filesz),
			      index->p_filesz))
		return;
	struct cursor c = cursor_over(bytes.at, bytes.len);
	const uint8_t usual[] = { 1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
				  DW_EH_PE_datarel | DW_EH_PE_sdata4 };
	const void *header = cursor_take(&c, 12);
	if (!header || memcmp(header, usual, sizeof(usual)) != 0)
		return;
	while (cursor_left(&c) >= 8)
		vec_push(&file->function_starts, index->p_vaddr + (int32_t)cursor_u64(&c));
}

Dwarf_Frame *elf_file_frame(struct elf_file *file, uint64_t address)
{
	Dwarf_Frame *frame = NULL;

	load_frames(file);
	return file->cfi && dwarf_cfi_addrframe(file->cfi, address, &frame) == 0 ? frame : NULL;
}

struct dwarf_lines *elf_file_lines(struct elf_file *file)
{
	if (!file->lines_loaded)
		file->lines = dwarf_lines_open(file->elf);
	file->lines_loaded = true;
	return file->lines;
}

Elf *elf_file_handle(const struct elf_file *file)
{
	return file->elf;
}

size_t elf_file_functions(struct elf_file *file, const uint64_t **starts)
{
	load_frames(file);
	*starts = file->function_starts.at;
	return file->function_starts.len;
}

uint64_t elf_file_function_start(struct elf_file *file, uint64_t address)
{
	auto_free Dwarf_Frame *frame = elf_file_frame(file, address);
	size_t count = vec_count_at_most(&file->function_starts, address);

	return frame && count ? file->function_starts.at[count - 1] : address;
}

bool elf_file_is_bare_entry(struct elf_file *file, uint64_t address)
{
	GElf_Ehdr header;

	if (!gelf_getehdr(file->elf, &header) || address - header.e_entry >= MAX_ENTRY_SIZE)
		return false;
	auto_free Dwarf_Frame *frame = elf_file_frame(file, address);
	return !frame && vec_count_at_most(&file->function_starts, address) ==
				 vec_count_at_most(&file->function_starts, header.e_entry);
}

bool elf_file_is_plt(const struct elf_file *file, uint64_t address)
{
	vec_each(section, &file->plts) {
		if (address - section->sh_addr < section->sh_size)
			return true;
	}
	return false;
}

static int compare_symbols(const void *a, const void *b)
{
	const struct symbol *x = a, *y = b;
	return COMPARE(x->start, y->start) ?: COMPARE(x->rank, y->rank) ?: strcmp(y->name, x->name);
}

/*
 * Ranks the symbols at one address, so that the familiar name wins: `read`, not `__libc_read` or
 * `__GI___read`.
 */
static uint32_t rank_alias(const GElf_Sym *symbol, const char *name)
{
	return (uint32_t)(symbol->st_size != 0) << 31 |
	       (uint32_t)(GELF_ST_BIND(symbol->st_info) != STB_LOCAL) << 30 |
	       (255 - MIN(strspn(name, "_"), 255)) << 16 | (UINT16_MAX - strnlen(name, UINT16_MAX));
}

static void load_symbols(struct elf_file *file)
{
	Elf_Data *data = file->symbol_section ? elf_getdata(file->symbol_section, NULL) : NULL;
	GElf_Shdr header;
	GElf_Sym symbol;

	file->symbols_loaded = true;
	if (!data || !gelf_getshdr(file->symbol_section, &header))
		return;
	for (int i = 0; gelf_getsym(data, i, &symbol); i++) {
		int type = GELF_ST_TYPE(symbol.st_info);
		const char *name = elf_strptr(file->elf, header.sh_link, symbol.st_name);
		if ((type == STT_FUNC || type == STT_GNU_IFUNC) && symbol.st_shndx != SHN_UNDEF &&
		    name && *name)
			vec_push(&file->symbols, (struct symbol){ .start = symbol.st_value,
								  .size = symbol.st_size,
								  .rank = rank_alias(&symbol, name),
								  .name = name });
	}
	vec_sort(&file->symbols, compare_symbols);
}

char *elf_file_symbol(struct elf_file *file, uint64_t address, uint64_t *start)
{
	if (!file->symbols_loaded)
		load_symbols(file);
	size_t count = vec_count_at_most(&file->symbols, address);
	const struct symbol *symbol = count ? &file->symbols.at[count - 1] : NULL;
	if (!symbol ||
	    (symbol->size ? address - symbol->start >= symbol->size : symbol->start != *start))
		return NULL;
	*start = symbol->start;
	auto_free char *name = xstrndup(symbol->name, strcspn(symbol->name, "@"));
	return demangle(name);
}
