/*
 * symbol_server.h - fetch debug files and PDBs into a cache. Only a report does this, never a
 * recording.
 *
 * A symbol server has Microsoft's layout of keys, and so has the cache. The servers of
 * DEBUGINFOD_URLS are asked through libdebuginfod, which keeps a cache of its own.
 */
#pragma once

#include "base/http.h"

#define MAX_DOWNLOAD_BYTES (2048 * MIB)

struct symbol_server {
	const char *url;
	bool has_failed; /* It is not asked again. */
};

/* Set `list` and `warn`, and zero the rest. */
struct symbol_servers {
	VEC(struct symbol_server) list;
	void (*warn)(const char *text);
	struct http *http;
	struct debuginfod *debuginfod;
	bool lacks_debuginfod;
};

/* These two return a key, which the caller frees, or NULL if an argument cannot be part of one. */
char *symbol_key_of_debug_file(const char *build_id);
char *symbol_key_of_pdb(const char *name, const char *id);

/*
 * Returns the path of the file with this key in the cache, which the caller frees, or NULL if no
 * server has it. `checksum` is a PDB's, or "". `servers` and `key` may be NULL.
 */
char *symbol_servers_fetch(struct symbol_servers *servers, const char *key, const char *checksum);
/* The same for a debug file from DEBUGINFOD_URLS. */
char *symbol_servers_ask_debuginfod(struct symbol_servers *servers, const char *build_id);
void symbol_servers_deinit(struct symbol_servers *servers);
