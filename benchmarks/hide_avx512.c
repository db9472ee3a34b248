/* Hide AVX-512 and VNNI from one process, so that its libraries select their AVX2 kernels.
 * Needs x86-64 Linux with the cpuid_fault flag.
 *
 * gcc -O2 -shared -fPIC benchmarks/hide_avx512.c -o hide_avx512.so
 * LD_PRELOAD=./hide_avx512.so python benchmarks/int8_throughput.py
 */
#define _GNU_SOURCE
#include <asm/prctl.h>
#include <cpuid.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#define CPUID_OPCODE 0xa20f
#define CPUID_OPCODE_LENGTH 2
#define EXTENDED_FEATURES_LEAF 7
/* The AVX-512 and AMX feature bits of subleaf 0. */
#define HIDDEN_EBX_BITS 0xdc230000u
#define HIDDEN_ECX_BITS 0x5842u
#define HIDDEN_EDX_BITS 0x3c0010cu

/* While it is disabled, the CPUID instruction raises SIGSEGV. */
static long set_cpuid_enabled(int is_enabled) { return syscall(SYS_arch_prctl, ARCH_SET_CPUID, is_enabled); }

static void emulate_cpuid(int signal_number, siginfo_t *info, void *context) {
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    if (info->si_code != SI_KERNEL || *(unsigned short *)registers[REG_RIP] != CPUID_OPCODE) {
        signal(signal_number, SIG_DFL); /* A real segmentation fault. */
        return;
    }
    unsigned leaf = registers[REG_RAX], subleaf = registers[REG_RCX];
    unsigned eax, ebx, ecx, edx;
    set_cpuid_enabled(1);
    __cpuid_count(leaf, subleaf, eax, ebx, ecx, edx);
    set_cpuid_enabled(0);
    if (leaf == EXTENDED_FEATURES_LEAF && subleaf == 0) {
        ebx &= ~HIDDEN_EBX_BITS;
        ecx &= ~HIDDEN_ECX_BITS;
        edx &= ~HIDDEN_EDX_BITS;
    } else if (leaf == EXTENDED_FEATURES_LEAF && subleaf == 1) {
        eax = edx = 0; /* AVX-VNNI and bfloat16. */
    }
    registers[REG_RAX] = eax;
    registers[REG_RBX] = ebx;
    registers[REG_RCX] = ecx;
    registers[REG_RDX] = edx;
    registers[REG_RIP] += CPUID_OPCODE_LENGTH;
}

__attribute__((constructor)) static void install_handler(void) {
    struct sigaction action = {.sa_sigaction = emulate_cpuid, .sa_flags = SA_SIGINFO};
    if (sigaction(SIGSEGV, &action, NULL) || set_cpuid_enabled(0)) abort();
}
