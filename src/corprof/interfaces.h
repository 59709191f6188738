/*
 * interfaces.h - as much of the runtime's profiling interfaces as our library and the example use.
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
#define E_OUTOFMEMORY ((hresult)0x8007000e)
#define E_CANCEL_ACTIVATION ((hresult)0x80131375)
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

/* clang-format off */
#define UNKNOWN { 0, 0, 0, { 0xc0, 0, 0, 0, 0, 0, 0, 0x46 } }
#define CLASS_FACTORY { 1, 0, 0, { 0xc0, 0, 0, 0, 0, 0, 0, 0x46 } }
#define INFO_10 { 0x2f1b5152, 0xc869, 0x40c9, { 0xaa, 0x5f, 0x3a, 0xbe, 0x02, 0x6b, 0xd7, 0x20 } }
#define INFO_12 { 0x27b24ccd, 0x1cb1, 0x47c5, { 0x96, 0xee, 0x98, 0x19, 0x0d, 0xc3, 0x09, 0x59 } }
#define METADATA_IMPORT { 0x7dac8207, 0xd3ae, 0x4c75, { 0x9b, 0x67, 0x92, 0x80, 0x1a, 0x49, 0x7d, 0x44 } }
#define METADATA_EMIT { 0xba3fee4c, 0xecb9, 0x4e41, { 0x83, 0xb7, 0x18, 0x3f, 0xa4, 0x1c, 0xd8, 0x59 } }
#define CALLBACK_1 { 0x176fbed1, 0xa55c, 0x4796, { 0x98, 0xca, 0xa9, 0xda, 0x0e, 0xf8, 0x83, 0xe7 } }
#define CALLBACK_2 { 0x8a8cc829, 0xccf2, 0x49fe, { 0xbb, 0xae, 0x0f, 0x02, 0x22, 0x28, 0x07, 0x1a } }
#define CALLBACK_3 { 0x4fd2ed52, 0x7731, 0x4b8d, { 0x94, 0x69, 0x03, 0xd2, 0xcc, 0x30, 0x86, 0xc5 } }
#define CALLBACK_4 { 0x7b63b2e3, 0x107d, 0x4d48, { 0xb2, 0xf6, 0xf6, 0x1e, 0x22, 0x94, 0x70, 0xd2 } }
#define CALLBACK_5 { 0x8dfba405, 0x8c9f, 0x45f8, { 0xbf, 0xfa, 0x83, 0xb1, 0x4c, 0xef, 0x78, 0xb5 } }
#define CALLBACK_6 { 0xfc13df4b, 0x4448, 0x4f4f, { 0x95, 0x0c, 0xba, 0x8d, 0x19, 0xd0, 0x0c, 0x36 } }
#define CALLBACK_7 { 0xf76a2dba, 0x1d52, 0x4539, { 0x86, 0x6c, 0x2a, 0xa5, 0x18, 0xf9, 0xef, 0xc3 } }
#define CALLBACK_8 { 0x5bed9b15, 0xc079, 0x4d47, { 0xbf, 0xe2, 0x21, 0x5a, 0x14, 0x0c, 0x07, 0xe0 } }
/* clang-format on */

struct method_id {
	module_id module;
	token method;
};

/* A field of an EventPipe event, and its value. */
enum { EVENT_BOOLEAN = 3, EVENT_UINT64 = 12, EVENT_STRING = 18 };
struct event_field {
	uint32_t type, element_type;
	const char16_t *name;
};
struct event_data {
	const void *bytes;
	uint32_t size, reserved;
};
#define EVENT_INFORMATIONAL 4

/* ICorProfilerInfo12: what we may ask of the runtime */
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
METHOD(22, GetILFunctionBody, module_id module, token method, const uint8_t **body, uint32_t *size);
METHOD(58, RequestProfilerDetach, uint32_t expected_ms);
METHOD(59, SetFunctionIDMapper2, id_mapper *mapper, void *context);
METHOD(62, SetEnterLeaveFunctionHooks3WithInfo, hook *enter, hook *leave, hook *tail_call);
METHOD(66, EnumModules, struct object **ret);
METHOD(67, GetRuntimeInformation, uint16_t *instance, uint32_t *type, uint16_t *major,
       uint16_t *minor, uint16_t *build, uint16_t *revision, uint32_t room, uint32_t *len,
       char16_t *version);
METHOD(70, GetModuleInfo2, module_id module, const uint8_t **base, uint32_t room, uint32_t *len,
       char16_t *path, uintptr_t *assembly, uint32_t *flags);
METHOD(72, InitializeCurrentThread);
METHOD(74, RequestRevert, uint32_t count, module_id *modules, token *methods, hresult *results);
METHOD(83, EnumNgenModuleMethodsInliningThisMethod, module_id inliners_module, module_id module,
       token method, int *is_incomplete, struct object **ret);
METHOD(96, RequestReJITWithInliners, uint32_t flags, uint32_t count, module_id *modules,
       token *methods);

METHOD(104, EventPipeCreateProvider, const char16_t *name, uintptr_t *ret);
METHOD(106, EventPipeDefineEvent, uintptr_t provider, const char16_t *name, uint32_t id,
       uint64_t keywords, uint32_t version, uint32_t level, uint8_t opcode, int wants_stack,
       uint32_t count, const struct event_field *fields, uintptr_t *ret);
METHOD(107, EventPipeWriteEvent, uintptr_t event, uint32_t count, const struct event_data *fields,
       const struct guid *activity, const struct guid *related_activity);

/* For SetEventMask. Only the first four may be asked for after an attach. */
#define MONITOR_MODULE_LOADS 0x4U
#define MONITOR_JIT_COMPILATION 0x20U
#define MONITOR_EXCEPTIONS 0x40U
#define ENABLE_REJIT 0x40000U
#define MONITOR_ENTER_LEAVE 0x1000U
#define ENABLE_FRAME_INFO 0x8000000U
#define DISABLE_PRECOMPILED_CODE 0x80000000U

#define REJIT_BLOCK_INLINING 1U
#define REJIT_INLINING_CALLBACKS 2U
#define OPEN_FOR_WRITING 1U

/* From GetModuleInfo2 */
#define MODULE_DYNAMIC 0x4U
#define MODULE_COLLECTIBLE 0x8U
#define MODULE_FLAT_LAYOUT 0x20U

/* ICorProfilerFunctionControl: the new body of a method that is to be compiled again */
METHOD(4, SetILFunctionBody, uint32_t size, const uint8_t *body);
METHOD(5, SetILInstrumentedCodeMap, uint32_t count, const void *entries);

/* ICorProfilerModuleEnum and ICorProfilerMethodEnum */
METHOD(7, NextMethods, uint32_t room, struct method_id *methods, uint32_t *count);
METHOD(7, NextModules, uint32_t room, module_id *modules, uint32_t *count);

/* IMetaDataImport: the names in one module */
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

/* IMetaDataEmit */
METHOD(23, GetTokenFromSig, const uint8_t *signature, uint32_t size, token *ret);

/* IClassFactory, and ICorProfilerCallback8: what the runtime calls in us */
enum {
	CreateInstance = 3,
	FACTORY_METHODS = 5,

	Initialize = 3,
	Shutdown = 4,
	ModuleLoadFinished = 14,
	ModuleUnloadStarted = 15,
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
	DynamicMethodJITCompilationFinished = 93,
	CALLBACK_METHODS = 94,
};
