/* The way in: the runtime asks the library for a factory, and the factory for the profiler. */
#include "corprof/com_object.h"

#include <string.h>

static any_function callbacks[CALLBACK_METHODS];
static struct object profiler = { callbacks };

/*
 * It stands for every method that we have no use for, whatever its parameters, which the calling
 * conventions allow. Both objects are static, so that includes AddRef and Release.
 */
static hresult do_nothing(void)
{
	return S_OK;
}

static hresult offer(struct object *self, const struct guid *wanted, const struct guid *known,
		     size_t count, struct object **ret)
{
	for (*ret = NULL; count--;) {
		if (memcmp(wanted, &known[count], sizeof(*wanted)) == 0)
			*ret = self;
	}
	return *ret ? S_OK : E_NOINTERFACE;
}

static hresult query_profiler(struct object *self, const struct guid *interface,
			      struct object **ret)
{
	static const struct guid versions[] = { UNKNOWN,    CALLBACK_1, CALLBACK_2,
						CALLBACK_3, CALLBACK_4, CALLBACK_5,
						CALLBACK_6, CALLBACK_7, CALLBACK_8 };
	return offer(self, interface, versions, sizeof(versions) / sizeof(*versions), ret);
}

static hresult query_factory(struct object *self, const struct guid *interface, struct object **ret)
{
	return offer(self, interface, &(struct guid)CLASS_FACTORY, 1, ret);
}

/* On loading, as a runtime may ask for a second profiler while it is calling the first. */
__attribute__((constructor)) static void fill_in_table(void)
{
	for (size_t i = 0; i < CALLBACK_METHODS; i++)
		callbacks[i] = (any_function)do_nothing;
	callbacks[QueryInterface] = (any_function)query_profiler;
	fill_in_callbacks(callbacks);
}

static hresult create_profiler(struct object *self, struct object *outer,
			       const struct guid *interface, struct object **ret)
{
	return query_profiler(&profiler, interface, ret);
}

__attribute__((visibility("default"))) hresult
DllGetClassObject(const struct guid *class, const struct guid *interface, struct object **ret)
{
	static const any_function methods[FACTORY_METHODS] = {
		(any_function)query_factory, (any_function)do_nothing,
		(any_function)do_nothing,    [CreateInstance] = (any_function)create_profiler,
		(any_function)do_nothing,
	};
	static struct object factory = { methods };

	if (memcmp(class, &profiler_class, sizeof(profiler_class)) != 0)
		return CLASS_E_CLASSNOTAVAILABLE;
	return query_factory(&factory, interface, ret);
}
