from libc.stdint cimport uint64_t


cdef extern from "_cpu.h" nogil:
    # As a return type, this compiles the function once per instruction set.
    ctypedef int vectorised "MDCP_VECTORISED int"
    int popcount "mdcp_popcount"(uint64_t word)
    int lowest_bit "mdcp_lowest_bit"(uint64_t word)


cdef inline bint overlaps(const uint64_t* a, const uint64_t* b, Py_ssize_t words) noexcept nogil:
    cdef Py_ssize_t w
    for w in range(words):
        if a[w] & b[w]:
            return True
    return False


cdef inline uint64_t random_bits(uint64_t* state) noexcept nogil:
    # The top 31 bits of a linear congruential generator.
    state[0] = state[0] * 6364136223846793005ULL + 1442695040888963407ULL
    return state[0] >> 33


cdef inline Py_ssize_t below(uint64_t* state, Py_ssize_t n) noexcept nogil:
    # A random integer in range(n).
    return (random_bits(state) * <uint64_t>n) >> 31
