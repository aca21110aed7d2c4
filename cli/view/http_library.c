#include "cli/view/http_library.h"

#include <dlfcn.h>

bool http_library_load(struct http_library *http, struct error *error)
{
    void *library = dlopen("libmicrohttpd.so.12", RTLD_NOW);
#define LOAD(name) (http->name = dlsym(library, "MHD_" #name))
    return (library && LOAD(start_daemon) && LOAD(stop_daemon) && LOAD(get_connection_info) &&
            LOAD(get_connection_values) && LOAD(lookup_connection_value) &&
            LOAD(create_response_from_buffer) && LOAD(add_response_header) &&
            LOAD(queue_response) && LOAD(destroy_response)) ||
           fail(error, "the viewer needs libmicrohttpd: %s", dlerror());
}
