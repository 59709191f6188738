#include "symbols/symbol_server.h"

#include <ctype.h>
#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/stat.h>

#include "base/log.h"
#include "base/text.h"

#define HEX "0123456789abcdef"
#define ELF_ID_LENGTH 40

struct debuginfod {
	debuginfod_client *client;
	__typeof__(debuginfod_begin) *begin;
	__typeof__(debuginfod_find_debuginfo) *find_debuginfo;
	__typeof__(debuginfod_end) *end;
};

static bool is_hex(const char *text)
{
	return *text && !text[strspn(text, HEX)];
}

char *symbol_key_of_debug_file(const char *build_id)
{
	int padding = ELF_ID_LENGTH - (int)MIN(strlen(build_id), ELF_ID_LENGTH);

	return is_hex(build_id) ?
		       xasprintf("_.debug/elf-buildid-sym-%s%.*d/_.debug", build_id, padding, 0) :
		       NULL;
}

/* The name comes from a trace, and becomes part of a URL and of a path. */
char *symbol_key_of_pdb(const char *name, const char *id)
{
	auto_free char *lower = xstrdup(name);

	for (char *at = lower; *at; at++) {
		if (!isalnum((unsigned char)*at) && (at == lower || !strchr("._-+", *at)))
			return NULL;
		*at = (char)tolower((unsigned char)*at);
	}
	return *lower && is_hex(id) ? xasprintf("%s/%sFFFFFFFF/%s", lower, id, lower) : NULL;
}

static void give_up(struct symbol_servers *servers, struct error *err)
{
	auto_free char *why = error_text(err);
	auto_free char *text = xasprintf("No symbols are fetched: %s.", why);

	servers->warn(text);
	error_free(err);
}

static char *cache_path(const char *key)
{
	const char *base = getenv("XDG_CACHE_HOME");

	return base && *base ? xasprintf("%s/dntrace/symbols/%s", base, key) :
			       xasprintf("%s/.cache/dntrace/symbols/%s", getenv("HOME") ?: "", key);
}

static void make_parents(char *path)
{
	for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = '\0';
		mkdir(path, 0700);
	}
}

/* Sets `*found` if the server has the file. Only a whole file gets its name in the cache. */
static struct error *download(struct symbol_servers *servers, const struct symbol_server *server,
			      const char *key, const char *checksum, char *path, bool *found)
{
	auto_free char *url =
		xasprintf("%s%s%s", server->url, text_ends(server->url, "/") ? "" : "/", key);
	auto_free char *temporary = xasprintf("%s.XXXXXX", path);
	auto_free char *header = *checksum && !strpbrk(checksum, "\r\n") ?
					 xasprintf("SymbolChecksum: %s", checksum) :
					 NULL;
	long status = 0;

	if (!servers->http)
		TRY(http_open(&servers->http));
	make_parents(path);
	auto_close int fd = mkostemp(temporary, O_CLOEXEC);
	if (fd < 0)
		return error_errno(errno, "cannot write to the cache at %s", path);
	struct error *err =
		http_download(servers->http, url, header, fd, MAX_DOWNLOAD_BYTES, &status);
	log_debug(DEBUG_SYMBOLS, "the symbol server answers %ld for %s", status, key);
	*found = !err && status == 200 && rename(temporary, path) == 0;
	unlink(temporary);
	if (!err && status != 200 && status != 404)
		err = error_new("it answers with status %ld", status);
	/* A URL may hold a password, so the message gives only its place. */
	return err ? error_wrap(err, "symbol server number %td has failed",
				server - servers->list.at + 1) :
		     NULL;
}

char *symbol_servers_fetch(struct symbol_servers *servers, const char *key, const char *checksum)
{
	if (!servers || !servers->list.len || !key)
		return NULL;
	char *path = cache_path(key);
	bool found = access(path, R_OK) == 0;
	vec_each(server, &servers->list) {
		struct error *err = found || server->has_failed ?
					    NULL :
					    download(servers, server, key, checksum, path, &found);
		server->has_failed |= err != NULL;
		if (err)
			give_up(servers, err);
	}
	if (found)
		return path;
	free(path);
	return NULL;
}

#define FIND(name) (library->name = dlsym(handle, "debuginfod_" #name))

/* The library is loaded on first use, because it depends on libcurl and all that that needs. */
static struct debuginfod *load_debuginfod(void)
{
	void *handle = getauxval(AT_BASE) ? dlopen("libdebuginfod.so.1", RTLD_NOW) : NULL;
	struct debuginfod *library = xcalloc(1, sizeof(*library));

	if (handle && FIND(begin) && FIND(find_debuginfo) && FIND(end) &&
	    (library->client = library->begin()))
		return library;
	free(library);
	return NULL;
}

char *symbol_servers_ask_debuginfod(struct symbol_servers *servers, const char *build_id)
{
	char *path = NULL;

	if (!servers || servers->lacks_debuginfod || !*(getenv(DEBUGINFOD_URLS_ENV_VAR) ?: "") ||
	    !is_hex(build_id))
		return NULL;
	servers->debuginfod = servers->debuginfod ?: load_debuginfod();
	if (!servers->debuginfod) {
		servers->lacks_debuginfod = true;
		give_up(servers,
			error_new("DEBUGINFOD_URLS needs libdebuginfod (Debian: libdebuginfod1)"));
		return NULL;
	}
	auto_close int fd = servers->debuginfod->find_debuginfo(
		servers->debuginfod->client, (const unsigned char *)build_id, 0, &path);
	if (fd < 0 && fd != -ENOENT) {
		servers->lacks_debuginfod = true;
		give_up(servers, error_errno(-fd, "the servers of DEBUGINFOD_URLS have failed"));
	}
	return fd < 0 ? NULL : path;
}

void symbol_servers_deinit(struct symbol_servers *servers)
{
	if (servers->debuginfod)
		servers->debuginfod->end(servers->debuginfod->client);
	free(servers->debuginfod);
	http_close(servers->http);
	vec_free(&servers->list);
}
