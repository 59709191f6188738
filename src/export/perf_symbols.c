#include "export/perf_symbols.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/text.h"

#define FIRST_ADDRESS (1UL << 40)
#define SYMBOL_SIZE 16
#define MAX_BATCHES 1000000

static struct error *make_directory(struct perf_symbols *s)
{
	const char *cache = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
	auto_free char *path =
		cache && *cache == '/' ? xasprintf("%s/dntrace/perf/XXXXXX", cache) :
		home && *home == '/'   ? xasprintf("%s/.cache/dntrace/perf/XXXXXX", home) :
					 xstrdup("/tmp/dntrace-perf-XXXXXX");

	for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = '\0';
		mkdir(path, 0700);
	}
	if (!mkdtemp(path))
		return error_remedy(
			error_errno(errno, "cannot make a directory for perf's symbol files, %s",
				    path),
			"set XDG_CACHE_HOME to a writable directory");
	s->directory = xstrdup(path);
	return NULL;
}

/*
 * Starts a batch for `module`. Its file gets the module's name, which perf shows. A name in
 * brackets gets a prefix, because perf gives such names a meaning of its own.
 */
static struct error *open_batch(struct perf_symbols *s, const struct module *module,
				uint64_t offset)
{
	if (!s->directory)
		TRY(make_directory(s));
	if (s->batches.len >= MAX_BATCHES)
		return error_new("over %d symbol files would be needed", MAX_BATCHES);
	auto_free char *name = text_printable(module->name);
	bool plain = *name && *name != '.' && *name != '[';
	vec_push(&s->batches,
		 (struct symbol_batch){ .path = xasprintf("%s/%zu/%s%.200s", s->directory,
							  s->batches.len, plain ? "" : "_", name),
					.start = FIRST_ADDRESS + s->batches.len * BATCH_SPAN,
					.first_offset = offset });
	return NULL;
}

struct error *perf_symbols_address(struct perf_symbols *s, const struct function *function,
				   uint64_t *ret)
{
	uint64_t *address = vec_slot(&s->addresses, function->index);

	if (!*address) {
		struct module_batches *module = vec_slot(&s->modules, function->module->index);
		uint64_t offset = SYMBOL_SIZE * ++module->used;
		if (module->open <= s->written) {
			TRY(open_batch(s, function->module, offset));
			module->open = s->batches.len;
		}
		struct symbol_batch *batch = &s->batches.at[module->open - 1];
		vec_push(&batch->functions, function);
		*address = batch->start + offset + SYMBOL_SIZE / 2;
	}
	*ret = *address;
	return NULL;
}

const struct symbol_batch *perf_symbols_batch(const struct perf_symbols *s, uint64_t address)
{
	return &s->batches.at[(address - FIRST_ADDRESS) / BATCH_SPAN];
}

static void build_elf(const struct symbol_batch *batch, struct buf *out)
{
	static const char section_names[] = "\0.text\0.symtab\0.strtab";
	auto_vec struct buf symbols = { 0 };
	auto_vec struct buf strings = { 0 };

	buf_bytes(&strings, section_names, sizeof(section_names));
	buf_bytes(&symbols, &(Elf64_Sym){ 0 }, sizeof(Elf64_Sym));
	for (size_t i = 0; i < batch->functions.len; i++) {
		const struct function *function = batch->functions.at[i];
		auto_free char *label = function_label(function);
		auto_free char *name = text_printable(function->name ?: label);
		Elf64_Sym symbol = { .st_name = strings.len,
				     .st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC),
				     .st_shndx = 1,
				     .st_value = batch->first_offset + i * SYMBOL_SIZE,
				     .st_size = SYMBOL_SIZE };
		buf_bytes(&symbols, &symbol, sizeof(symbol));
		buf_bytes(&strings, name, strlen(name) + 1);
	}
	const struct {
		Elf64_Ehdr file;
		Elf64_Phdr segment;
		Elf64_Shdr sections[4];
	} headers = {
		.file = { .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
				       EV_CURRENT },
			  .e_type = ET_DYN,
			  .e_machine = EM_X86_64,
			  .e_version = EV_CURRENT,
			  .e_phoff = sizeof(Elf64_Ehdr),
			  .e_shoff = sizeof(Elf64_Ehdr) + sizeof(Elf64_Phdr),
			  .e_ehsize = sizeof(Elf64_Ehdr),
			  .e_phentsize = sizeof(Elf64_Phdr),
			  .e_phnum = 1,
			  .e_shentsize = sizeof(Elf64_Shdr),
			  .e_shnum = 4,
			  .e_shstrndx = 3 },
		.segment = { .p_type = PT_LOAD, .p_flags = PF_R | PF_X, .p_memsz = BATCH_SPAN },
		.sections = { [1] = { .sh_name = 1,
				      .sh_type = SHT_NOBITS,
				      .sh_flags = SHF_ALLOC | SHF_EXECINSTR,
				      .sh_size = BATCH_SPAN },
			      [2] = { .sh_name = 7,
				      .sh_type = SHT_SYMTAB,
				      .sh_offset = sizeof(headers),
				      .sh_size = symbols.len,
				      .sh_link = 3,
				      .sh_info = 1,
				      .sh_entsize = sizeof(Elf64_Sym) },
			      [3] = { .sh_name = 15,
				      .sh_type = SHT_STRTAB,
				      .sh_offset = sizeof(headers) + symbols.len,
				      .sh_size = strings.len } },
	};
	buf_bytes(out, &headers, sizeof(headers));
	buf_bytes(out, symbols.at, symbols.len);
	buf_bytes(out, strings.at, strings.len);
}

struct error *perf_symbols_write(struct perf_symbols *s)
{
	for (; s->written < s->batches.len; s->written++) {
		struct symbol_batch *batch = &s->batches.at[s->written];
		auto_free char *directory = xasprintf("%s/%zu", s->directory, s->written);
		auto_vec struct buf elf = { 0 };
		build_elf(batch, &elf);
		vec_free(&batch->functions);
		mkdir(directory, 0700);
		auto_close int fd =
			open(batch->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
		errno = fd < 0 ? errno : ENOSPC; /* A short write sets no errno. */
		if (fd < 0 || write(fd, elf.at, elf.len) != (ssize_t)elf.len)
			return error_status(error_errno(errno, "cannot write %s", batch->path),
					    STATUS_TRACING);
	}
	return NULL;
}

void perf_symbols_deinit(struct perf_symbols *s)
{
	vec_each(batch, &s->batches) {
		free(batch->path);
		vec_free(&batch->functions);
	}
	vec_free(&s->batches);
	vec_free(&s->modules);
	vec_free(&s->addresses);
	free(s->directory);
}
