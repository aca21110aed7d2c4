/* The part of QEMU's plugin interface that is used here; Debian ships no header. */
#ifndef PTREC_QEMU_H
#define PTREC_QEMU_H

#include <stddef.h>
#include <stdint.h>

struct tb; /* a translation block */
struct insn;
enum { INLINE_ADD };

/* QEMU passes eight system call arguments; a callback may ignore the later ones. */
typedef void syscall_callback(uint64_t id, unsigned vcpu, int64_t number, uint64_t, uint64_t);

void qemu_plugin_register_vcpu_init_cb(uint64_t, void (*)(uint64_t, unsigned));
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t, void (*)(uint64_t, struct tb *));
void qemu_plugin_register_vcpu_tb_exec_cb(struct tb *, void (*)(unsigned, void *), int, void *);
void qemu_plugin_register_vcpu_insn_exec_inline(struct insn *, int operation, void *, uint64_t);
void qemu_plugin_register_vcpu_syscall_cb(uint64_t, syscall_callback *);
void qemu_plugin_register_atexit_cb(uint64_t, void (*)(uint64_t, void *), void *);
size_t qemu_plugin_tb_n_insns(const struct tb *);
struct insn *qemu_plugin_tb_get_insn(const struct tb *, size_t);
const void *qemu_plugin_insn_data(const struct insn *);
size_t qemu_plugin_insn_size(const struct insn *);
uint64_t qemu_plugin_insn_vaddr(const struct insn *);

/* A 64-bit guest's memory is at the same addresses in QEMU's process. */
static inline const void *guest_memory(uint64_t address)
{
    return (const void *)address; // NOLINT(performance-no-int-to-ptr)
}

#endif
