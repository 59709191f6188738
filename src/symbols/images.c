#include "symbols/images.h"

#include <errno.h>
#include <fcntl.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/target_file.h"
#include "base/text.h"

#define DELETED " (deleted)"
#define VDSO "[vdso]"
#define MAX_OPEN_IMAGES 20000
#define UNUSED_TIME (10 * SECOND)

void images_init(struct images *images, struct frames *frames, const directory_list *directories)
{
	*images = (struct images){ .frames = frames,
				   .directories = directories,
				   .lines.frames = frames };
}

static void close_image(struct images *images, struct image *image)
{
	if (image->assemblies)
		read_cache_clear(&images->cache);
	while (image->assemblies) {
		struct assembly_image *assembly = image->assemblies;
		image->assemblies = assembly->next;
		map_each(struct il_map *, map, &assembly->il_maps)
			il_map_free(*map);
		map_clear(&assembly->il_maps);
		ready_to_run_close(&assembly->tables);
		pe_close(&assembly->pe);
		free(assembly);
	}
	runtime_code_free(image->runtime);
	debug_file_close(&image->debug);
	elf_file_free(image->elf);
	target_file_close(&image->fd);
	free(image->path);
	map_remove(&images->by_identity, image);
}

void images_release(struct images *images, struct image *image)
{
	if (--image->users)
		return;
	image->released_at = clock_now();
	images->released++;
}

void images_trim(struct images *images)
{
	uint64_t now = clock_now();

	if (!images->released)
		return;
	images->released = 0;
	map_each(struct image, image, &images->by_identity) {
		if (!image->users && now - image->released_at > UNUSED_TIME)
			close_image(images, image);
		else
			images->released += !image->users;
	}
}

void images_deinit(struct images *images)
{
	map_each(struct image, image, &images->by_identity)
		close_image(images, image);
	lines_deinit(&images->lines);
	kallsyms_deinit(&images->kernel);
}

/*
 * Returns an O_PATH descriptor of a mapped file, or -1. By now the path may name another file, and
 * the address another mapping, so check the inode. The device cannot be compared: overlayfs and
 * btrfs report different ones in different places.
 */
static int locate_mapped(pid_t pid, int root, const struct proc_mapping *mapping, struct stat *st)
{
	auto_close int by_name = target_file_locate_cached(root, mapping->path);
	bool is_uncached = by_name < 0 && errno == EAGAIN;

	if (target_file_is_regular(by_name, st) && st->st_ino == mapping->inode)
		return take_fd(&by_name);
	/* This reaches deleted files too, and looks into no directory, but needs privilege. */
	auto_free char *name = xasprintf("map_files/%lx-%lx", mapping->start, mapping->end);
	auto_free char *path = xasprintf("/proc/%d/%s", pid, name);
	auto_close int by_address = open(path, O_PATH | O_CLOEXEC);
	auto_free char *target = proc_link(pid, name);
	if (target_file_is_regular(by_address, st) &&
	    (st->st_ino == mapping->inode || strcmp(target ?: "", mapping->path) == 0))
		return take_fd(&by_address);
	if (!is_uncached)
		return -1;
	by_name = target_file_locate(root, mapping->path);
	return target_file_is_regular(by_name, st) && st->st_ino == mapping->inode ?
		       take_fd(&by_name) :
		       -1;
}

struct image *images_open(struct images *images, pid_t pid, int root,
			  const struct proc_mapping *mapping)
{
	struct stat st = { 0 };
	bool is_file = *mapping->path == '/' && map_count(&images->by_identity) < MAX_OPEN_IMAGES;
	auto_close int fd = is_file ? locate_mapped(pid, root, mapping, &st) : -1;
	int path_len = (int)(strlen(mapping->path) -
			     (text_ends(mapping->path, DELETED) ? strlen(DELETED) : 0));
	bool added;

	if (fd < 0)
		st = (struct stat){ 0 };
	auto_free char *key =
		xasprintf("%lx %lx %lx %lx.%lx %.*s", st.st_dev, st.st_ino, st.st_size,
			  st.st_mtim.tv_sec, st.st_mtim.tv_nsec, path_len, mapping->path);
	struct image *image =
		map_intern(&images->by_identity, key, strlen(key), sizeof(*image), &added);
	if (added) {
		image->fd = take_fd(&fd);
		image->path = xstrndup(mapping->path, path_len);
	}
	return image;
}

enum module_kind module_kind_of(const char *path)
{
	static const char *const runtime[] = {
		"libcoreclr.so", "libclrjit.so",  "libclrgc",
		"libSystem.",	 "libhostfxr.so", "libhostpolicy.so"
	};
	const char *name = text_basename(path);

	for (size_t i = 0; i < ARRAY_SIZE(runtime); i++) {
		if (text_starts(name, runtime[i]))
			return MODULE_RUNTIME;
	}
	return text_ends(name, ".dll") ? MODULE_MANAGED : MODULE_NATIVE;
}

static void parse(struct images *images, struct image *image, int root)
{
	auto_close int located = image->fd;

	image->fd = target_file_open(located, image->path);
	if (strcmp(image->path, VDSO) == 0)
		image->elf = elf_file_open_vdso();
	else if (image->fd >= 0)
		image->elf = elf_file_open(image->fd);
	const char *build_id = image->elf ? elf_file_build_id(image->elf) : "";
	enum module_kind kind = module_kind_of(image->path);
	if (image->elf)
		image->runtime = runtime_code_open(image->elf, image->path);
	image->module = frames_module(
		images->frames, kind,
		kind == MODULE_MANAGED ? text_basename(image->path) : image->path, build_id);
	if (image->elf && !elf_file_has_symbols(image->elf)) {
		struct debug_query query = { .path = image->path,
					     .build_id = build_id,
					     .places = { root, true, images->directories, NULL } };
		query.link = elf_file_debug_link(image->elf, &query.link_crc);
		debug_file_find(&query, &image->debug);
	}
	log_debug(DEBUG_SYMBOLS, "%s %s%s%s", image->path,
		  !image->elf ? (image->fd < 0 ? "cannot be opened" : "is not an ELF file") :
		  elf_file_has_symbols(image->elf) ? "has a symbol table" :
		  image->debug.elf		   ? "has a debug file" :
						     "is stripped, and has no debug file",
		  *build_id ? "; its build id is " : "", build_id);
}

static const struct location *name_native(struct images *images, struct image *image,
					  uint64_t address)
{
	if (elf_file_is_plt(image->elf, address))
		return frames_intern(images->frames, image->module, 0, "[PLT stub]");
	/* Of the libraries, only the dynamic loader ever runs its entry point. */
	if (text_starts(image->module->name, "ld-linux") &&
	    elf_file_is_bare_entry(image->elf, address))
		return frames_intern(images->frames, image->module, 0, ENTRY_NAME);
	uint64_t start = elf_file_function_start(image->elf, address);
	auto_free char *name = elf_file_symbol(image->debug.elf ?: image->elf, address, &start);
	const struct location *frame = frames_intern(images->frames, image->module, start, name);
	if (image->runtime && !frame->function->work)
		runtime_code_describe(image->runtime, images->frames, frame->function);
	return frame;
}

static struct assembly_image *find_assembly(struct images *images, struct image *image,
					    uint64_t offset)
{
	struct pe_file pe;

	for (struct assembly_image *assembly = image->assemblies; assembly;
	     assembly = assembly->next) {
		if (!image->elf || (offset >= assembly->pe.start && offset < assembly->pe.end))
			return assembly;
	}
	if (image->fd < 0 ||
	    !(image->elf ? pe_open_around(&pe, image->fd, offset) : pe_open(&pe, image->fd, 0)))
		return NULL;
	struct assembly_image *assembly = xcalloc(1, sizeof(*assembly));
	assembly->pe = pe;
	assembly->pe.cache = &images->cache;
	assembly->file_module = image->module;
	assembly->path = image->path;
	assembly->next = image->assemblies;
	image->assemblies = assembly;
	return assembly;
}

struct image_code image_locate(struct images *images, struct image *image, int root,
			       uint64_t offset)
{
	struct image_code code = { 0 };
	uint32_t rva;

	if (!image->module)
		parse(images, image, root);
	if (image->elf && elf_file_address(image->elf, offset, &code.address)) {
		code.elf = image->elf;
		code.with_lines = image->debug.elf ?: image->elf;
		code.frame = name_native(images, image, code.address);
		return code;
	}
	struct assembly_image *assembly = find_assembly(images, image, offset);
	if (assembly && pe_rva(&assembly->pe, offset, &rva))
		return (struct image_code){ .address = rva, .assembly = assembly };
	code.frame = frames_intern(images->frames, image->module, 0, NULL);
	return code;
}

const struct module *image_assembly_module(struct images *images, struct assembly_image *assembly)
{
	if (!assembly->module) {
		ready_to_run_open(&assembly->tables, &assembly->pe);
		const char *name = ready_to_run_assembly(&assembly->tables);
		assembly->module =
			*name ? frames_assembly(images->frames, name) : assembly->file_module;
	}
	return assembly->module;
}

const struct location *image_name_precompiled(struct images *images, const struct image_code *code)
{
	struct assembly_image *assembly = code->assembly;
	const struct pe_function *function = pe_function_at(&assembly->pe, code->address);

	const struct module *module = image_assembly_module(images, assembly);
	if (!function) /* the only code between methods is thunks for calls to other images */
		return frames_intern(images->frames, module, 0, "[import stub]");
	function = ready_to_run_body(&assembly->tables, &assembly->pe, function);
	bool is_state_machine = false;
	auto_free char *name = ready_to_run_name(
		&assembly->tables, function - assembly->pe.functions.at, &is_state_machine);
	const struct location *frame =
		frames_intern(images->frames, module, name ? 0 : function->begin, name);
	if (is_state_machine)
		frames_set_state_machine(frame->function);
	return frame;
}
