#include "query/engine/lookup.h"

#include <ctype.h>
#include <strings.h>

#include "query/engine/gaps.h"
#include "query/engine/signature.h"
#include "query/engine/text.h"
#include "store/inlined/view.h"
#include "store/unnamed.h"

enum { MAX_SUGGESTIONS = 6, MAX_COMPARED_BYTES = 128, NOT_NEAR = 1000 };

/* The place of the first ID that is not below `id`. */
static size_t place_of(const struct function_set *set, uint32_t id)
{
    return vec_count_while(known, set, *known < id);
}

bool function_set_has(const struct function_set *set, uint32_t id)
{
    size_t place = place_of(set, id);
    return place < set->count && set->data[place] == id;
}

void function_set_add(struct function_set *set, uint32_t id)
{
    if (function_set_has(set, id))
        return;
    size_t place = place_of(set, id);
    vec_reserve(set, 1);
    memmove(set->data + place + 1, set->data + place, (set->count++ - place) * sizeof id);
    set->data[place] = id;
}

bool function_name(struct store *store, uint32_t id, struct function_name *name,
                   struct error *error)
{
    *name = (struct function_name){0};
    if (!id)
        return true;
    const struct function_row *function = store_function(store, id, error);
    if (!function)
        return false;
    *name =
        (struct function_name){function->name, store_module_path(store, function->module, error)};
    return name->module;
}

static bool add_matches(struct store *store, const char *name, bool is_alias,
                        struct function_set *set, struct error *error)
{
    struct id_list ids = {0};
    bool ok = store_functions_named(store, name, is_alias, &ids, error);
    vec_each (id, &ids) {
        /* Reading the row checks that the name which matched is undamaged. */
        ok = ok && store_function(store, (uint32_t)*id, error);
        function_set_add(set, (uint32_t)*id);
    }
    vec_free(&ids);
    return ok;
}

bool functions_named(struct store *store, const char *name, struct function_set *set,
                     struct error *error)
{
    *set = (struct function_set){0};
    return add_matches(store, name, false, set, error);
}

static const char *after_brackets(const char *name)
{
    for (unsigned depth = 0; *name; name++) {
        depth += *name == '<';
        if (*name == '>' && name[-1] != '-' && !--depth)
            return name + 1;
    }
    return name;
}

/* Where the template arguments begin if the text starts with an operator that has them, or NULL. */
static const char *operator_arguments(const char *text)
{
    const char *after = text + operator_length(text);
    if (after == text)
        return NULL;
    after += *after == ' ';
    return *after == '<' ? after : NULL;
}

static void append_bare(const char *name, struct buffer *out)
{
    static const char anonymous[] = "(anonymous namespace)::";
    size_t start = out->count;
    for (unsigned depth = 0; *name; name++) {
        if (strncmp(name, anonymous, sizeof anonymous - 1) == 0) {
            name += sizeof anonymous - 2;
        } else if (!depth && *name == 'o' && operator_arguments(name)) {
            buffer_append(out, name, operator_length(name));
            name = operator_arguments(name) - 1;
        } else if (!depth && strncmp(name, "operator", 8) == 0) {
            size_t length = strncmp(name + 8, "()", 2) == 0 ? 10 : strcspn(name, "(");
            buffer_append(out, name, length);
            name += length - 1;
        } else if (!depth && strncmp(name, "::<", 3) == 0) { /* Rust's type arguments */
            name = after_brackets(name + 2) - 1;
        } else if (!depth && strncmp(name, ".(*", 3) == 0) { /* a Go method's receiver */
            size_t length = strcspn(name + 3, "[)");
            vec_push(out, '.');
            buffer_append(out, name + 3, length);
            name += strcspn(name, ")") - !strchr(name, ')');
        } else if (*name == '<' || *name == '(' || *name == '[') {
            depth++;
        } else if (depth) {
            depth -= *name == '>' || *name == ')' || *name == ']';
            if (!depth && *name == ')' && name[1] == ' ' && !strstr(name, "::"))
                break;
        } else if (*name == ' ') {
            out->count = start;
        } else {
            vec_push(out, (uint8_t)*name);
        }
    }
}

enum qualifier { KEEP_BOTH, KEEP_TYPE, KEEP_TRAIT };

/* Rust names a method `<Type as Trait>::method` or `<Type>::method`. */
static const char *name_with(enum qualifier keep, const char *name, struct buffer *out)
{
    out->count = 0;
    const char *rest = name[0] == '<' ? after_brackets(name) : name;
    if (rest > name + 1) {
        char *type = text_format("%.*s", (int)(rest - name - 2), name + 1), *trait = type;
        while (*trait && strncmp(trait, " as ", 4) != 0)
            trait += *trait == '<' ? after_brackets(trait) - trait : 1;
        bool has_trait = *trait;
        *trait = '\0';
        if (has_trait && keep == KEEP_BOTH)
            buffer_append(out, name, (size_t)(rest - name));
        else
            append_bare(has_trait && keep == KEEP_TRAIT ? trait + 4 : type, out);
        alloc_free(type);
    }
    append_bare(rest, out);
    return buffer_string(out);
}

const char *bare_name(const char *name, struct buffer *out)
{
    return name_with(KEEP_BOTH, name, out);
}

static bool ends_with_scope(const char *name, const char *tail)
{
    size_t length = strlen(name), tail_length = strlen(tail);
    if (tail_length > length || strcmp(name + length - tail_length, tail) != 0)
        return false;
    return length == tail_length || strchr(":./", name[length - tail_length - 1]);
}

/* The Levenshtein distance, ignoring case. */
static size_t edit_distance(const char *a, const char *b)
{
    size_t columns = strnlen(b, MAX_COMPARED_BYTES), row[MAX_COMPARED_BYTES + 1];
    for (size_t j = 0; j <= columns; j++)
        row[j] = j;
    for (size_t i = 0; a[i] && i < MAX_COMPARED_BYTES; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 0; j < columns; j++) {
            size_t changed = diagonal + (tolower((uint8_t)a[i]) != tolower((uint8_t)b[j]));
            diagonal = row[j + 1];
            row[j + 1] = MIN_OF(changed, MIN_OF(row[j], diagonal) + 1);
        }
    }
    return row[columns];
}

/* Only the closest matches count. A stub does only if no function matches, and an operator template
 * only if nothing else does: in release 1, an operator's symbol alone never meant one. */
enum {
    WHOLE_NAME,
    END_OF_NAME,
    BEING_A_STUB,
    BEING_AN_OPERATOR_TEMPLATE = 2 * BEING_A_STUB,
    FIRST_SUGGESTION = 2 * BEING_AN_OPERATOR_TEMPLATE,
};

static size_t handicap_of(const char *name, const char *bare)
{
    const char *symbol = strstr(bare, "operator") ? strstr(name, "operator") : NULL;
    bool is_template = symbol && symbol[strlen("operator")] != '(' && operator_arguments(symbol);
    size_t as_stub = strstr(name, "@plt") ? BEING_A_STUB : 0;
    return is_template ? as_stub + BEING_AN_OPERATOR_TEMPLATE : as_stub;
}

/* `bare_wanted` differs from `wanted` if that has parameters or template arguments. */
static size_t remoteness(const char *wanted, const char *bare_wanted, const char *name,
                         struct buffer *scratch)
{
    if (name[0] == '<' && (ends_with_scope(name_with(KEEP_TYPE, name, scratch), wanted) ||
                           ends_with_scope(name_with(KEEP_TRAIT, name, scratch), wanted)))
        return strcmp(bare_name(name, scratch), wanted) != 0 ? END_OF_NAME : WHOLE_NAME;
    const char *bare = bare_name(name, scratch);
    size_t length = strlen(wanted), handicap = handicap_of(name, bare);
    if (strcmp(bare, wanted) == 0 || (strncmp(name, wanted, length) == 0 && name[length] == '('))
        return WHOLE_NAME + handicap;
    if (ends_with_scope(bare, wanted))
        return END_OF_NAME + handicap;
    if (*bare_wanted && strpbrk(wanted, "<(") && ends_with_scope(bare, bare_wanted))
        return !signature_fits(wanted, name)    ? FIRST_SUGGESTION
               : strcmp(bare, bare_wanted) != 0 ? END_OF_NAME + handicap
                                                : WHOLE_NAME + handicap;
    const char *colon = strchr(wanted, ':') ? NULL : strrchr(bare, ':');
    size_t distance = edit_distance(colon ? colon + 1 : bare, wanted);
    if (distance <= 1 + length / 4)
        return FIRST_SUGGESTION + distance;
    return strcasestr(name, wanted) ? FIRST_SUGGESTION + MIN_OF(distance, NOT_NEAR / 2) : NOT_NEAR;
}

struct candidate {
    const char *name;
    size_t remoteness;
};

struct candidates {
    vec(struct candidate) list;
    struct arena names;
    const char *wanted, *bare_wanted;
    struct buffer scratch;
};

static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    return a->remoteness != b->remoteness ? ORDER_OF(a->remoteness, b->remoteness)
                                          : strcmp(a->name, b->name);
}

static void see_name(void *context, const char *name)
{
    struct candidates *candidates = context;
    size_t remote =
        remoteness(candidates->wanted, candidates->bare_wanted, name, &candidates->scratch);
    if (remote < NOT_NEAR)
        vec_push(&candidates->list,
                 (struct candidate){arena_text(&candidates->names, name), remote});
}

/* Among the names that contain `part`. */
static bool find_candidates(struct store *store, const char *part, struct candidates *candidates,
                            struct error *error)
{
    candidates->list.count = 0;
    bool ok = store_each_name(store, part, see_name, candidates, error);
    vec_free(&candidates->scratch);
    vec_sort(&candidates->list, compare_candidates);
    size_t kept = 0;
    vec_each (candidate, &candidates->list)
        if (!kept || compare_candidates(candidate, &candidates->list.data[kept - 1]))
            candidates->list.data[kept++] = *candidate;
    candidates->list.count = kept;
    return ok;
}

static void append_unnamed_modules(struct store *store, struct buffer *text)
{
    struct unnamed_modules unnamed = unnamed_modules_read(&store->database);
    vec_each (module, &unnamed) {
        append_text(text, module == unnamed.data ? "\nSymbols are missing for " : ", ");
        escape_terminal(text, module->path);
    }
    append_text(text, unnamed.count ? ". " HOW_TO_ADD_SYMBOLS : "");
    unnamed_modules_free(&unnamed);
}

static bool fail_with_candidates(struct store *store, const char *wanted,
                                 const struct candidates *candidates, size_t matches,
                                 struct error *error)
{
    struct buffer text = {0};
    size_t count = matches ? matches : candidates->list.count;
    if (matches) {
        append_format(&text, "'%s' could mean %zu functions; give one in full:", wanted, matches);
    } else if (!count && (strncmp(wanted, "_Z", 2) == 0 || strncmp(wanted, "_RN", 3) == 0)) {
        append_format(&text, "'%s' is a mangled name; give it as c++filt prints it", wanted);
    } else {
        uint64_t gaps;
        if (!store_count_gaps(store, &gaps, error))
            return false;
        append_format(&text, "no function named '%s' ran in the trace", wanted);
        if (gaps)
            append_format(&text, ", unless in its %s gap%s", count_text(gaps).text, plural(gaps));
        append_text(&text, count ? "; near names:" : "");
    }
    for (size_t i = 0; i < MIN_OF(count, MAX_SUGGESTIONS); i++) {
        append_text(&text, "\n  ");
        escape_terminal(&text, candidates->list.data[i].name);
    }
    if (count > MAX_SUGGESTIONS)
        append_format(&text, "\n  and %zu more", count - MAX_SUGGESTIONS);
    if (!matches)
        append_unnamed_modules(store, &text);
    error_set(error, ERROR_FAILED, "%s", buffer_string(&text));
    error->is_absence = !matches;
    vec_free(&text);
    return false;
}

/* Rust's older mangling gives all instances of a generic function one name; its newer does not. */
static bool are_instances(const struct candidate *matches, size_t count)
{
    struct buffer first = {0}, other = {0};
    bare_name(matches->name, &first);
    bool same = true;
    for (size_t i = 0; i < count; i++)
        same = same && (strstr(matches[i].name, "::<") || matches[i].name[0] == '<') &&
               !strcmp(bare_name(matches[i].name, &other), buffer_string(&first));
    vec_free(&first);
    vec_free(&other);
    return same;
}

static bool find_loosely(struct store *store, const char *wanted, struct function_set *set,
                         struct error *error)
{
    struct buffer bare = {0};
    struct candidates candidates = {.wanted = wanted, .bare_wanted = bare_name(wanted, &bare)};
    const char *plain = strpbrk(wanted, "<(") ? candidates.bare_wanted : wanted,
               *last = plain + strlen(plain);
    while (last > plain && !strchr(":.", last[-1]))
        last--;
    char *part = text_format("%.*s", (int)strcspn(last, "@"), last); /* @plt follows parameters */
    bool ok = find_candidates(store, part, &candidates, error);
    alloc_free(part);
    const struct candidate *best = candidates.list.data;
    size_t matches = 0;
    vec_each (candidate, &candidates.list)
        matches += candidate->remoteness == best->remoteness && best->remoteness < FIRST_SUGGESTION;
    if (ok && matches && (matches == 1 || are_instances(best, matches)))
        for (size_t i = 0; ok && i < matches; i++)
            ok = add_matches(store, best[i].name, false, set, error);
    else
        ok = ok && (matches || find_candidates(store, "", &candidates, error)) &&
             fail_with_candidates(store, wanted, &candidates, matches, error);
    vec_free(&bare);
    vec_free(&candidates.list);
    arena_free(&candidates.names);
    return ok;
}

bool functions_match(struct store *store, const char *name, struct function_set *set,
                     struct error *error)
{
    *set = (struct function_set){0};
    if (!*name)
        return fail(error, "the name of the function is empty");
    if (functions_named(store, name, set, error) && add_matches(store, name, true, set, error) &&
        (set->count || find_loosely(store, name, set, error)))
        return true;
    vec_free(set);
    return false;
}

bool functions_find(struct store *store, const char *name, struct function_set *set,
                    struct error *error)
{
    if (functions_match(store, name, set, error))
        return true;
    struct error other;
    struct store *view =
        store->view ? NULL : store_view_inlined(store, INLINE_WHOLE_CALLS, NULL, 0, &other);
    if (view && functions_match(view, name, set, &other))
        error_set(error, ERROR_FAILED,
                  "'%s' ran only inlined into other functions; ask about those, or about its calls "
                  "or latency",
                  name);
    vec_free(set);
    return false;
}
