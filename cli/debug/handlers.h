/* The handlers of requests, by their files. */
#ifndef CLI_DEBUG_HANDLERS_H
#define CLI_DEBUG_HANDLERS_H

#include "cli/debug/session.h"

/* launch.c */
request_handler handle_initialize, handle_launch, handle_configuration_done, handle_terminate,
    handle_disconnect;
/* `source` and `working_folder` may be NULL. */
bool open_session_store(struct session *session, const char *path, const char *source,
                        const char *working_folder, struct error *error);
void close_session_store(struct session *session);

/* breakpoints.c */
request_handler handle_set_breakpoints, handle_set_function_breakpoints,
    handle_set_instruction_breakpoints, handle_set_exception_breakpoints;
/* After the launch: tells the editor what has become of those that it set before. */
void resolve_breakpoints(struct session *session);
/* They stay, and wait for a store. */
void detach_breakpoints(struct session *session);
void release_breakpoints(struct session *session);
/* The ID, and the protocol's reason for a stop there. */
uint64_t breakpoint_id(const struct breakpoint *breakpoint, const char **reason);

/* movement.c */
request_handler handle_continue, handle_reverse_continue, handle_next, handle_step_in,
    handle_step_out, handle_step_back, handle_pause, handle_restart_frame, handle_evaluate,
    handle_exception_info;
/* Once the session is both launched and configured. */
void begin_session(struct session *session);

/* frames.c */
request_handler handle_threads, handle_stack_trace;

/* variables.c */
request_handler handle_scopes, handle_variables, handle_watch;

/* code.c */
request_handler handle_source, handle_disassemble;

#endif
