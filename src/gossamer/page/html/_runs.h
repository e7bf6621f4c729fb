/* Steps over runs of ordinary bytes for the compiled readers, 16 at a time where the processor can.
 * None reads past `end`, which points at a NUL. Each may stop early: its caller goes on byte by byte. */
#include <stdint.h>
#include <string.h>

typedef const unsigned char *Cursor;

#ifdef __SSE2__
#include <emmintrin.h>
#define LOAD(at) _mm_loadu_si128((const __m128i *)(at))
#define IS(bytes, c) _mm_cmpeq_epi8(bytes, _mm_set1_epi8(c))
#define UP_TO(bytes, c) _mm_cmpeq_epi8(_mm_min_epu8(bytes, _mm_set1_epi8(c)), bytes)
#define MASK _mm_movemask_epi8
/* `matches` has the high bit set in each byte to stop at. It may look two bytes ahead. */
#define SKIP_UNTIL(matches) \
    for (; end - at >= 18; at += 16) { \
        __m128i bytes = LOAD(at); \
        int found = MASK(matches); \
        if (found) return at + __builtin_ctz(found); \
    }
/* The same for longer runs. A loop that mostly ends in its first round is rarely mispredicted. */
#define SKIP_FAR_UNTIL(matches) \
    while (end - at >= 66) { \
        uint64_t found = 0; \
        for (int shift = 0; shift < 64; shift += 16, at += 16) { \
            __m128i bytes = LOAD(at); \
            found |= (uint64_t)MASK(matches) << shift; \
        } \
        if (found) return at - 64 + __builtin_ctzll(found); \
    } \
    SKIP_UNTIL(matches)
#else
#define SKIP_UNTIL(matches)
#define SKIP_FAR_UNTIL(matches)
#endif

static inline Cursor skip_ascii(Cursor at, Cursor end) {
    SKIP_FAR_UNTIL(bytes)
    return at;
}

static inline Cursor skip_name(Cursor at, Cursor end) {
    SKIP_UNTIL(UP_TO(bytes, '>'))
    return at;
}

static inline Cursor skip_attribute_name(Cursor at, Cursor end) {
    SKIP_UNTIL(UP_TO(bytes, '>') & ~IS(bytes, '-'))
    return at;
}

/* Skips to "<", ">" or a single quote. */
static inline Cursor skip_attributes(Cursor at, Cursor end) {
    SKIP_FAR_UNTIL(IS(bytes | _mm_set1_epi8('<' ^ '>'), '>') | IS(bytes, '\''))
    return at;
}

static inline Cursor skip_to(Cursor at, Cursor end, char byte) {
    SKIP_FAR_UNTIL(IS(bytes, byte))
    return at;
}

/* Skips to "</" or "<!", as scripts are full of other uses of "<". */
static inline Cursor skip_raw_text(Cursor at, Cursor end) {
    SKIP_FAR_UNTIL(IS(bytes, '<') & (IS(LOAD(at + 1), '/') | IS(LOAD(at + 1), '!')))
    return at;
}

static inline Cursor skip_indent(Cursor at, Cursor end) {
    SKIP_UNTIL(~(IS(bytes, ' ') | IS(bytes, '\n') | IS(bytes, '\t') | IS(bytes, '\r')))
    return at;
}

/* Skips ASCII that stands for itself in a value, up to any "#". It stops near `stop`. */
static inline Cursor skip_plain_value(Cursor at, Cursor stop, Cursor end) {
    if (end - stop > 18) end = stop + 18;
    SKIP_UNTIL(bytes | UP_TO(bytes, '\r') | IS(bytes, '&') | IS(bytes, '#'))
    return at;
}

/* Skips to a digit, or to an "m" that ends a word. */
static inline Cursor skip_prose(Cursor at, Cursor end) {
    SKIP_FAR_UNTIL((UP_TO(bytes, '9') ^ UP_TO(bytes, '/')) | ((IS(bytes, 'm') | IS(bytes, 'M')) & IS(LOAD(at + 1), ' ')))
    return at;
}

/* Copies words and single spaces, and returns how many bytes. It may write 16 more than that. */
static inline size_t copy_words(Cursor start, Cursor end, unsigned char *out) {
    size_t done = 0;
#ifdef __SSE2__
    for (int after_space = out[-1] == ' '; end - start - done >= 16; done += 16) {
        __m128i bytes = LOAD(start + done);
        int spaces = MASK(IS(bytes, ' '));
        int found = MASK(IS(bytes, '<') | IS(bytes, '&') | UP_TO(bytes, 31)) | (spaces & (spaces << 1 | after_space));
        _mm_storeu_si128((__m128i *)(out + done), bytes);
        if (found) return done + __builtin_ctz(found);
        after_space = spaces >> 15;
    }
#endif
    return done;
}

/* A name of up to 8 bytes as a number, with its letters in lower case; 0 for a longer one. */
static inline uint64_t name_code(Cursor at, size_t length, Cursor end) {
    static const unsigned char masks[16] = {255, 255, 255, 255, 255, 255, 255, 255};
    uint64_t code = 0, mask;
    if (length > 8) return 0;
    if (end - at >= 8) memcpy(&code, at, 8);
    else memcpy(&code, at, length);
    memcpy(&mask, masks + 8 - length, 8);
    return (code | (code & 0x4040404040404040) >> 1) & mask;
}

/* Whether all is well-formed UTF-8. The byte at `end` must be ASCII. */
static inline int is_utf8_until(Cursor at, Cursor end) {
    while (at < end) {
        unsigned char lead = at[0];
        if (lead < 128) {
            at = at[1] < 128 ? skip_ascii(at + 1, end) : at + 1;
            continue;
        }
        int more = lead < 0xE0 ? 1 : lead < 0xF0 ? 2 : 3;
        unsigned char least = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
        unsigned char most = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
        if (lead < 0xC2 || lead > 0xF4 || at[1] < least || at[1] > most) return 0;
        for (at += 2; --more; at++)
            if ((at[0] & 0xC0) != 0x80) return 0;
    }
    return 1;
}
