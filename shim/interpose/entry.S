// The code that cannot be written in C++: a dlopen that preserves its caller's return address, calls
// with an unknown signature, and a change of stack. thunks.h describes the frame and checks these
// offsets.

#include "shim/interpose/thunk_layout.h"

.macro FUNCTION name, visibility
    .globl \name
.ifnb \visibility
    .\visibility \name
.endif
    .type \name, @function
    .balign 16
\name:
    .cfi_startproc
.endm

.macro END name
    .cfi_endproc
    .size \name, . - \name
.endm

.macro PUSH_FRAME
    push %rbp
    .cfi_def_cfa_offset 16
    .cfi_offset %rbp, -16
    mov %rsp, %rbp
    .cfi_def_cfa_register %rbp
.endm

.macro POP_FRAME
    leave
    .cfi_def_cfa %rsp, 8
    .cfi_restore %rbp
.endm

.macro LOAD_ARGUMENTS frame
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7
    movups FRAME_VECTORS + 16 * \n(\frame), %xmm\n
    .endr
    mov 0(\frame), %rdi
    mov 8(\frame), %rsi
    mov 16(\frame), %rdx
    mov 24(\frame), %rcx
    mov 32(\frame), %r8
    mov 40(\frame), %r9
    mov FRAME_VECTOR_COUNT(\frame), %rax
.endm

    .text

// glibc takes RPATH, RUNPATH and $ORIGIN from the return address, so the real dlopen must be
// reached by a jump.
FUNCTION dlopen
    endbr64
    PUSH_FRAME
    push %rdi
    push %rsi
    mov 8(%rbp), %rdx
    call tfguard_before_dlopen
    pop %rsi
    pop %rdi
    POP_FRAME
    jmp *%rax
END dlopen

// tfguard_call_on_stack(data, function, top)
FUNCTION tfguard_call_on_stack, hidden
    PUSH_FRAME
    mov %rdx, %rsp
    call *%rsi
    POP_FRAME
    ret
END tfguard_call_on_stack

// Each thunk only puts its own number in a register that carries no argument, and then jumps.
FUNCTION tfguard_thunks, hidden
    .set number, 0
    .rept THUNK_COUNT
    endbr64
    mov $number, %r11d
    jmp tfguard_thunk_body
    .balign THUNK_BYTES
    .set number, number + 1
    .endr
END tfguard_thunks

FUNCTION tfguard_thunk_body, hidden
    PUSH_FRAME
    sub $(FRAME_BYTES), %rsp
    and $-16, %rsp
    mov %rdi, 0(%rsp)
    mov %rsi, 8(%rsp)
    mov %rdx, 16(%rsp)
    mov %rcx, 24(%rsp)
    mov %r8, 32(%rsp)
    mov %r9, 40(%rsp)
    mov %rax, FRAME_VECTOR_COUNT(%rsp)
    lea 16(%rbp), %rax
    mov %rax, FRAME_STACK(%rsp)
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7
    movups %xmm\n, FRAME_VECTORS + 16 * \n(%rsp)
    .endr

    mov %r11d, %edi
    mov %rsp, %rsi
    call tfguard_on_call
    test %rax, %rax
    jnz .Ljump_to_target

    mov FRAME_RESULTS(%rsp), %rax
    mov FRAME_RESULTS + 8(%rsp), %rdx
    movups FRAME_RESULTS + 16(%rsp), %xmm0
    movups FRAME_RESULTS + 32(%rsp), %xmm1
    .cfi_remember_state
    POP_FRAME
    ret

.Ljump_to_target:
    .cfi_restore_state
    mov %rax, %r11
    LOAD_ARGUMENTS %rsp
    POP_FRAME
    jmp *%r11
END tfguard_thunk_body

// tfguard_call_with(function, frame, stack_arguments)
FUNCTION tfguard_call_with, hidden
    PUSH_FRAME
    push %rsi
    sub $(STACK_ARGUMENT_BYTES + 8), %rsp
    .set offset, 0
    .rept STACK_ARGUMENT_BYTES >> 4
    movups offset(%rdx), %xmm0
    movups %xmm0, offset(%rsp)
    .set offset, offset + 16
    .endr

    mov %rdi, %r11
    mov %rsi, %r10
    LOAD_ARGUMENTS %r10
    call *%r11
    .globl tfguard_call_with_return
    .hidden tfguard_call_with_return
tfguard_call_with_return:

    mov -8(%rbp), %r10
    mov %rax, FRAME_RESULTS(%r10)
    mov %rdx, FRAME_RESULTS + 8(%r10)
    movups %xmm0, FRAME_RESULTS + 16(%r10)
    movups %xmm1, FRAME_RESULTS + 32(%r10)
    POP_FRAME
    ret
END tfguard_call_with

    .section .note.GNU-stack, "", @progbits
