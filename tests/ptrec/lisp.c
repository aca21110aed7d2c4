/* A small Lisp that runs a fixed script: lisp ROUNDS.
 * The `etm` workload runs it and the `cc1` workload compiles it, so any edit changes both. */
#include <ctype.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum type { NUMBER, SYMBOL, PAIR, BUILTIN, CLOSURE };

struct value {
    enum type type;
    bool marked;
    struct value *next;        /* every value, for the collector */
    struct value *head, *tail; /* a closure's are its lambda and its scope */
    long number;
    char *name;
    struct value *global, *same_hash; /* of a symbol */
    struct value *(*builtin)(struct value *first, struct value *second);
};

enum { BUCKETS = 64 };

static struct value *values, *symbols[BUCKETS];
static struct value *quote, *branch, *lambda, *define, *truth;

static _Noreturn void die(const char *message)
{
    fprintf(stderr, "lisp: %s\n", message);
    exit(1);
}

static struct value *make(enum type type, struct value *head, struct value *tail)
{
    struct value *v = malloc(sizeof *v);
    if (!v)
        die("out of memory");
    *v = (struct value){.type = type, .next = values, .head = head, .tail = tail};
    return values = v;
}

static struct value *number(long n)
{
    struct value *v = make(NUMBER, NULL, NULL);
    v->number = n;
    return v;
}

static struct value *cons(struct value *head, struct value *tail)
{
    return make(PAIR, head, tail);
}

static struct value *intern(const char *name)
{
    unsigned hash = 5381;
    for (const char *c = name; *c; c++)
        hash = hash * 33 + (unsigned char)*c;
    struct value **bucket = &symbols[hash % BUCKETS];
    for (struct value *s = *bucket; s; s = s->same_hash)
        if (!strcmp(s->name, name))
            return s;
    struct value *s = make(SYMBOL, NULL, NULL);
    s->name = strdup(name);
    s->same_hash = *bucket;
    return *bucket = s;
}

static void mark(struct value *v)
{
    for (; v && !v->marked; v = v->tail) {
        v->marked = true;
        mark(v->head);
        mark(v->global);
        mark(v->same_hash);
    }
}

static void collect(void)
{
    for (int i = 0; i < BUCKETS; i++)
        mark(symbols[i]);
    for (struct value **link = &values, *v; (v = *link);) {
        if (v->marked) {
            v->marked = false;
            link = &v->next;
        } else {
            *link = v->next;
            free(v);
        }
    }
}

static struct value *expect(struct value *v, enum type type)
{
    if (!v || v->type != type)
        die("wrong type");
    return v;
}

static struct value *head(struct value *v)
{
    return expect(v, PAIR)->head;
}

static struct value *tail(struct value *v)
{
    return expect(v, PAIR)->tail;
}

static struct value *parse(const char **text);

static struct value *parse_list(const char **text)
{
    *text += strspn(*text, " ");
    if (**text == ')') {
        ++*text;
        return NULL;
    }
    struct value *first = parse(text);
    return cons(first, parse_list(text));
}

static struct value *parse(const char **text)
{
    *text += strspn(*text, " ");
    if (**text == '(') {
        ++*text;
        return parse_list(text);
    }
    char word[32];
    int length;
    if (sscanf(*text, "%31[^ ()]%n", word, &length) != 1)
        die("syntax error");
    *text += length;
    return isdigit((unsigned char)*word) ? number(strtol(word, NULL, 10)) : intern(word);
}

static void print(const struct value *v)
{
    if (!v) {
        fputs("()", stdout);
    } else if (v->type == NUMBER) {
        printf("%ld", v->number);
    } else if (v->type != PAIR) {
        fputs(v->type == SYMBOL ? v->name : "<function>", stdout);
    } else {
        for (char separator = '('; v && v->type == PAIR; v = v->tail, separator = ' ') {
            putchar(separator);
            print(v->head);
        }
        putchar(')');
    }
}

static struct value *look_up(struct value *symbol, struct value *scope)
{
    for (; scope; scope = scope->tail)
        if (scope->head->head == symbol)
            return scope->head->tail;
    return symbol->global;
}

static struct value *evaluate(struct value *form, struct value *scope);

static struct value *bind_arguments(struct value *names, struct value *forms, struct value *scope,
                                    struct value *inner)
{
    for (; names; names = tail(names), forms = tail(forms))
        inner = cons(cons(head(names), evaluate(head(forms), scope)), inner);
    return inner;
}

static struct value *apply_builtin(struct value *function, struct value *forms, struct value *scope)
{
    struct value *first = evaluate(head(forms), scope);
    return function->builtin(first, tail(forms) ? evaluate(head(tail(forms)), scope) : NULL);
}

static struct value *evaluate(struct value *form, struct value *scope)
{
    while (form && form->type == PAIR) {
        struct value *name = form->head, *rest = form->tail;
        if (name == quote)
            return head(rest);
        if (name == lambda)
            return make(CLOSURE, rest, scope);
        if (name == define) {
            expect(head(rest), SYMBOL)->global = evaluate(head(tail(rest)), scope);
            return head(rest);
        }
        if (name == branch) {
            form = head(evaluate(head(rest), scope) ? tail(rest) : tail(tail(rest)));
            continue;
        }
        struct value *function = evaluate(name, scope);
        if (!function)
            die("no such function");
        if (function->type == BUILTIN)
            return apply_builtin(function, rest, scope);
        struct value *code = expect(function, CLOSURE)->head;
        scope = bind_arguments(head(code), rest, scope, function->tail);
        form = head(tail(code));
    }
    return form && form->type == SYMBOL ? look_up(form, scope) : form;
}

#define NUMERIC(name, result)                                                       \
    static struct value *name(struct value *first, struct value *second)            \
    {                                                                               \
        long a = expect(first, NUMBER)->number, b = expect(second, NUMBER)->number; \
        return (result);                                                            \
    }

NUMERIC(add, number(a + b))
NUMERIC(subtract, number(a - b))
NUMERIC(multiply, number(b *a))
NUMERIC(modulo, b ? number(a % b) : NULL)
NUMERIC(less, a < b ? truth : NULL)
NUMERIC(equal, a == b ? truth : NULL)

static struct value *car(struct value *list, struct value *unused)
{
    (void)unused;
    return head(list);
}

static struct value *cdr(struct value *list, struct value *unused)
{
    (void)unused;
    return tail(list);
}

static void install(const char *name, struct value *(*builtin)(struct value *, struct value *))
{
    struct value *function = intern(name)->global = make(BUILTIN, NULL, NULL);
    function->builtin = builtin;
}

static const char script[] =
    "(define fib (lambda (n) (if (< n 2) n (+ (fib (- n 1)) (fib (- n 2))))))"
    "(define noise (lambda (n x) (if (= n 0) ()"
    "  (cons (% x 1000) (noise (- n 1) (% (+ (* x 1103515245) 12345) 2147483647))))))"
    "(define odd (lambda (l) (if l (cons (car l) (even (cdr l))) ())))"
    "(define even (lambda (l) (if l (odd (cdr l)) ())))"
    "(define merge (lambda (a b) (if a (if b (if (< (car a) (car b))"
    "  (cons (car a) (merge (cdr a) b)) (cons (car b) (merge a (cdr b)))) a) b)))"
    "(define sort (lambda (l) (if (cdr l) (merge (sort (odd l)) (sort (even l))) l)))"
    "(define safe (lambda (q d l) (if l (if (= q (car l)) () (if (= (+ q d) (car l)) ()"
    "  (if (= (- q d) (car l)) () (safe q (+ d 1) (cdr l))))) 1)))"
    "(define queens (lambda (n row q l) (if (= row n) 1 (if (= q n) 0"
    "  (+ (if (safe q 1 l) (queens n (+ row 1) 0 (cons q l)) 0) (queens n row (+ q 1) l))))))"
    "(fib 14) (sort (noise 200 round)) (queens 6 0 0 ()) (quote (end of round))";

int main(int argc, char **argv)
{
    quote = intern("quote");
    branch = intern("if");
    lambda = intern("lambda");
    define = intern("define");
    truth = intern("true");
    install("+", add);
    install("-", subtract);
    install("*", multiply);
    install("%", modulo);
    install("<", less);
    install("=", equal);
    install("cons", cons);
    install("car", car);
    install("cdr", cdr);
    for (long round = argc > 1 ? strtol(argv[1], NULL, 10) : 1; round > 0; round--) {
        intern("round")->global = number(round);
        for (const char *text = script; *text; collect()) {
            print(evaluate(parse(&text), NULL));
            putchar('\n');
        }
        fflush(stdout);
    }
    return 0;
}
