/*
 * ecma.h - the few tables of ECMA-335 metadata that it takes to name a method, and those of a
 * portable PDB.
 *
 * Names are spelt as in the runtime's events, so that clr/method_name.h can format both.
 */
#pragma once

#include "base/buf.h"
#include "base/cursor.h"

#define ECMA_TABLES 56
#define ECMA_MAX_COLUMNS 9
#define ECMA_MAX_NESTING 24
#define ECMA_METHOD_DEF 0x06

enum element_type {
	ELEMENT_POINTER = 0x0f,
	ELEMENT_BYREF = 0x10,
	ELEMENT_VALUE_TYPE = 0x11,
	ELEMENT_CLASS = 0x12,
	ELEMENT_TYPE_PARAMETER = 0x13,
	ELEMENT_ARRAY = 0x14,
	ELEMENT_GENERIC = 0x15,
	ELEMENT_FUNCTION_POINTER = 0x1b,
	ELEMENT_VECTOR = 0x1d,
	ELEMENT_METHOD_PARAMETER = 0x1e,
	ELEMENT_REQUIRED_MODIFIER = 0x1f,
	ELEMENT_OPTIONAL_MODIFIER = 0x20,
	ELEMENT_PINNED = 0x45,
	/* ReadyToRun adds these. */
	ELEMENT_CANON = 0x3e,
	ELEMENT_OTHER_MODULE = 0x3f,
};

struct ecma_table {
	struct cursor data;
	uint32_t rows;
	uint8_t offsets[ECMA_MAX_COLUMNS + 1]; /* each column's offset, then the row's size */
	uint8_t columns;
};

/* An assembly's parsed metadata. It borrows the bytes given to ecma_open(). */
struct ecma {
	struct cursor strings, blobs, guids;
	struct cursor pdb_id; /* empty unless it is a PDB */
	struct ecma_table tables[ECMA_TABLES];
};

bool ecma_open(struct ecma *ecma, struct cursor metadata);
/* Reads a compressed unsigned integer, as signatures have them. */
uint32_t ecma_read_number(struct cursor *c);

/* Returns the value of a cell, or 0 if the row, which counts from 1, does not exist. */
uint32_t ecma_cell(const struct ecma *ecma, unsigned table, uint32_t row, unsigned column);
/* Returns the blob at this offset of its heap. The cursor has failed if there is none. */
struct cursor ecma_blob(const struct ecma *ecma, uint32_t offset);

const char *ecma_assembly_name(const struct ecma *ecma);
uint32_t ecma_method_count(const struct ecma *ecma);
/* Returns the token of the first reference to a member of this name, or 0. */
uint32_t ecma_find_member(const struct ecma *ecma, const char *name);

/* Appends "Namespace.Outer+Inner" for a row of the TypeDef table. */
void ecma_put_type(const struct ecma *ecma, uint32_t row, struct buf *out);

/* In these functions, `method` is a row of the MethodDef table, counted from 1. */
const char *ecma_method_name(const struct ecma *ecma, uint32_t method);
struct cursor ecma_method_signature(const struct ecma *ecma, uint32_t method);
/* Whether the method, or its type, has an attribute of this name, in any namespace. */
bool ecma_has_attribute(const struct ecma *ecma, uint32_t method, const char *name);
/* Appends "Namespace.Outer+Inner". */
void ecma_put_declaring_type(const struct ecma *ecma, uint32_t method, struct buf *out);
/* Appends "void  (int32,class System.String)". */
void ecma_put_signature(const struct ecma *ecma, uint32_t method, struct buf *out);
/*
 * Reads a type and appends "List`1[System.Int32]", unless `out` is NULL. Fails `c` on a type from
 * another module.
 */
void ecma_put_instance(const struct ecma *ecma, struct cursor *c, struct buf *out);

/* Steps over a type, or over a local variable, in a signature. */
void ecma_skip_type(struct cursor *c);
/* Returns the bytes of a method's return type, without leading modifiers. They may have failed. */
struct cursor ecma_return_type(struct cursor method_signature);
/* Returns the signature that a method's header names: empty for the token 0, and failed for a bad
 * one. */
struct cursor ecma_locals(const struct ecma *ecma, uint32_t token);
