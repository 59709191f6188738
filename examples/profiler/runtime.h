/*
 * runtime.h - as much of the runtime's profiling interfaces as this example uses.
 *
 * A COM object is a pointer to a table of functions, each of which takes the object first. So all
 * that C needs to know of a method is its place in the table, and its parameters. A later version
 * of an interface only appends to the table of the one before. dotnet/runtime's corprof.idl has the
 * rest.
 */
#pragma once

#include <stdint.h>
#include <uchar.h>

typedef int32_t hresult; /* negative for a failure */
typedef uintptr_t module_id, class_id, function_id, object_id, rejit_id;
typedef uint32_t token;

#define S_OK 0
#define E_NOINTERFACE ((hresult)0x80004002)
#define E_INVALIDARG ((hresult)0x80070057)
#define CLASS_E_CLASSNOTAVAILABLE ((hresult)0x80040111)

struct guid {
	uint32_t a;
	uint16_t b, c;
	uint8_t d[8];
};

typedef void (*any_function)(void);

struct object {
	const any_function *table;
};

#define CALL(object, method, ...) ((method##_type *)(object)->table[method])(object, ##__VA_ARGS__)
#define METHOD(place, name, ...) \
	enum { name = (place) }; \
	typedef hresult name##_type(struct object *self, ##__VA_ARGS__)

/* IUnknown, with which every table starts */
METHOD(0, QueryInterface, const struct guid *interface, struct object **ret);
METHOD(2, Release);

/* ICorProfilerInfo10: what we may ask of the runtime */
#define INFO_10                                                        \
	{                                                              \
		0x2f1b5152, 0xc869, 0x40c9,                            \
		{                                                      \
			0xaa, 0x5f, 0x3a, 0xbe, 0x02, 0x6b, 0xd7, 0x20 \
		}                                                      \
	}
typedef uintptr_t id_mapper(function_id function, void *context, int *wants_hooks);
struct counter; /* any value of the size of a pointer would do */
typedef void hook(struct counter *mapped_id, uintptr_t call);
METHOD(3, GetClassFromObject, object_id object, class_id *ret);
METHOD(14, GetClassIDInfo, class_id class, module_id *module, token *type);
METHOD(15, GetFunctionInfo, function_id function, class_id *class, module_id *module,
       token *method);
METHOD(16, SetEventMask, uint32_t events);
METHOD(20, GetModuleInfo, module_id module, const uint8_t **base, uint32_t room, uint32_t *len,
       char16_t *path, uintptr_t *assembly);
METHOD(21, GetModuleMetaData, module_id module, uint32_t flags, const struct guid *interface,
       struct object **ret);
METHOD(58, RequestProfilerDetach, uint32_t expected_ms);
METHOD(59, SetFunctionIDMapper2, id_mapper *mapper, void *context);
METHOD(62, SetEnterLeaveFunctionHooks3WithInfo, hook *enter, hook *leave, hook *tail_call);
METHOD(66, EnumModules, struct object **ret);
METHOD(96, RequestReJITWithInliners, uint32_t flags, uint32_t count, module_id *modules,
       token *methods);

/* For SetEventMask. Only the first four may be asked for after an attach. */
#define MONITOR_MODULE_LOADS 0x4U
#define MONITOR_JIT_COMPILATION 0x20U
#define MONITOR_EXCEPTIONS 0x40U
#define ENABLE_REJIT 0x40000U
#define MONITOR_ENTER_LEAVE 0x1000U
#define ENABLE_FRAME_INFO 0x8000000U
#define DISABLE_PRECOMPILED_CODE 0x80000000U

#define REJIT_BLOCK_INLINING 1U

/* ICorProfilerModuleEnum */
METHOD(7, NextModules, uint32_t room, module_id *modules, uint32_t *count);

/* IMetaDataImport: the names in one module */
#define METADATA_IMPORT                                                \
	{                                                              \
		0x7dac8207, 0xd3ae, 0x4c75,                            \
		{                                                      \
			0x9b, 0x67, 0x92, 0x80, 0x1a, 0x49, 0x7d, 0x44 \
		}                                                      \
	}
METHOD(3, CloseEnum, void *position);
METHOD(9, FindTypeDefByName, const char16_t *name, token outer, token *ret);
METHOD(12, GetTypeDefProps, token type, char16_t *name, uint32_t room, uint32_t *len,
       uint32_t *flags, token *base);
METHOD(19, EnumMethodsWithName, void **position, token type, const char16_t *name, token *methods,
       uint32_t room, uint32_t *count);
METHOD(30, GetMethodProps, token method, token *type, char16_t *name, uint32_t room, uint32_t *len,
       uint32_t *attributes, const uint8_t **signature, uint32_t *signature_len, uint32_t *rva,
       uint32_t *flags);
METHOD(62, GetNestedClassProps, token type, token *outer);

/* IClassFactory, and ICorProfilerCallback4: what the runtime calls in us */
#define CLASS_FACTORY                                \
	{                                            \
		1, 0, 0,                             \
		{                                    \
			0xc0, 0, 0, 0, 0, 0, 0, 0x46 \
		}                                    \
	}
#define CALLBACK_VERSIONS                                                       \
	{                                                                       \
		{ 0, 0, 0, { 0xc0, 0, 0, 0, 0, 0, 0, 0x46 } },                  \
			{ 0x176fbed1,                                           \
			  0xa55c,                                               \
			  0x4796,                                               \
			  { 0x98, 0xca, 0xa9, 0xda, 0x0e, 0xf8, 0x83, 0xe7 } }, \
			{ 0x8a8cc829,                                           \
			  0xccf2,                                               \
			  0x49fe,                                               \
			  { 0xbb, 0xae, 0x0f, 0x02, 0x22, 0x28, 0x07, 0x1a } }, \
			{ 0x4fd2ed52,                                           \
			  0x7731,                                               \
			  0x4b8d,                                               \
			  { 0x94, 0x69, 0x03, 0xd2, 0xcc, 0x30, 0x86, 0xc5 } }, \
		{                                                               \
			0x7b63b2e3, 0x107d, 0x4d48,                             \
			{                                                       \
				0xb2, 0xf6, 0xf6, 0x1e, 0x22, 0x94, 0x70, 0xd2  \
			}                                                       \
		}                                                               \
	}
enum {
	CreateInstance = 3,
	FACTORY_METHODS = 5,

	Initialize = 3,
	Shutdown = 4,
	ModuleLoadFinished = 14,
	JITCompilationFinished = 24,
	JITInlining = 28,
	ExceptionThrown = 54,
	InitializeForAttach = 80,
	ProfilerAttachComplete = 81,
	ProfilerDetachSucceeded = 82,
	ReJITCompilationStarted = 83,
	GetReJITParameters = 84,
	ReJITCompilationFinished = 85,
	ReJITError = 86,
	CALLBACK_METHODS = 89,
};
