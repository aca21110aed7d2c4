// Never run: the tests write trace for it by hand. Words stand for what older assemblers lack.
        .macro function name
        .globl \name
        .type \name, %function
\name:
        .endm

        function _start
        nop
        bl leaf
after_leaf:
        b.ne _start
        bl system_call
after_system_call:
        bl newest
after_newest:
        b _start
        .size _start, . - _start

        function leaf
        nop
in_leaf:
        nop
        ret
        .size leaf, . - leaf

        function system_call
        svc #0
after_svc:
        ret
        .size system_call, . - system_call

        function newest
        .inst 0x74c00040 // cbeq w0, w0, .+8
        nop
        .inst 0x5500001f // retaasppc
        .size newest, . - newest

        function handler
        nop
        eret
        .size handler, . - handler

        function a32
        .inst 0xe320f000 // nop
        .inst 0xeafffffe // b .
        .size a32, . - a32
