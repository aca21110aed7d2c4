/* libmicrohttpd. With its TLS library it takes longer to load than most commands take to run, so
 * only the viewer loads it. */
#ifndef CLI_VIEW_HTTP_LIBRARY_H
#define CLI_VIEW_HTTP_LIBRARY_H

#include <microhttpd.h>

#include "store/base/error.h"

struct http_library {
    __typeof__(&MHD_start_daemon) start_daemon;
    __typeof__(&MHD_stop_daemon) stop_daemon;
    __typeof__(&MHD_get_connection_info) get_connection_info;
    __typeof__(&MHD_get_connection_values) get_connection_values;
    __typeof__(&MHD_lookup_connection_value) lookup_connection_value;
    __typeof__(&MHD_create_response_from_buffer) create_response_from_buffer;
    __typeof__(&MHD_add_response_header) add_response_header;
    __typeof__(&MHD_queue_response) queue_response;
    __typeof__(&MHD_destroy_response) destroy_response;
};

/* It stays loaded. */
bool http_library_load(struct http_library *http, struct error *error);

#endif
