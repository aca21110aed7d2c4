# Symbols as assemblers and linkers leave them. Each function is 16 bytes long.
        .macro function name, binding=globl, type=function
        .\binding \name
        .type \name, @\type
        .size \name, 16
\name:
        .endm
        .macro body
        .fill 15, 1, 0x90
        ret
        .endm

        .text
        function _IO_puts
        function __GI_puts, local
        function puts, weak
        body

        function bcmp, weak
        function memcmp
        body

        function resolver, local
        function memcpy, globl, gnu_indirect_function
        body

        function with_label
        .fill 8, 1, 0x90
label:  .fill 8, 1, 0x90

        .globl sizeless
sizeless:
        body

        function outer
        .fill 4, 1, 0x90
        .type inner, @function
        .size inner, 4
inner:  .fill 12, 1, 0x90

        function outer.cold.1, local
        body
        function orphan.cold, local
        body
        function _ZN5space5Thing6methodEPKci
        body
        function _ZN4core3fmt5write17h0123456789abcdefE
        body
        function swapcontext
        body
        function __switch_to
        body
        function __x86_return_thunk
        body
        function _setjmp
        body
