/* The members of a JSON object, which may be NULL or no object. One of another type is absent. */
#ifndef CLI_DEBUG_MEMBERS_H
#define CLI_DEBUG_MEMBERS_H

#include <json-c/json.h>
#include <stdbool.h>
#include <stdint.h>

static inline json_object *typed_member(json_object *object, const char *key, json_type type)
{
    json_object *member = json_object_object_get(object, key);
    return json_object_is_type(member, type) ? member : NULL;
}

static inline const char *text_member(json_object *object, const char *key)
{
    return json_object_get_string(typed_member(object, key, json_type_string));
}

static inline int64_t integer_member(json_object *object, const char *key, int64_t otherwise)
{
    json_object *member = typed_member(object, key, json_type_int);
    return member ? json_object_get_int64(member) : otherwise;
}

static inline bool flag_member(json_object *object, const char *key, bool otherwise)
{
    json_object *member = typed_member(object, key, json_type_boolean);
    return member ? json_object_get_boolean(member) : otherwise;
}

#endif
