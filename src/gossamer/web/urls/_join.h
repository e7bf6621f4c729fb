/* Joins the links that need no escaping and no URL parser, which are nearly all. */
#include <string.h>

#define LONGEST_JOINED 8192
#define NEEDS_PARSER 0
#define NOT_HTTP (-1)

typedef struct {
    const char *url; /* as `resolve` gave it */
    Py_ssize_t scheme, origin, directory; /* where each ends: at "//", before "/" and after "/" */
} Base;

static inline int begins(const char *at, const char *word) {
    while (*word && *at == *word) at++, word++;
    return !*word;
}

static inline int is_letter(char c) { return (unsigned)((c | 32) - 'a') < 26; }

/* All strings here end in a NUL. Returns 0 unless the URL has a path. */
static inline int read_base(const char *url, Base *base) {
    base->url = url;
    base->scheme = begins(url, "https://") ? 6 : begins(url, "http://") ? 5 : 0;
    if (!base->scheme) return 0;
    base->origin = base->scheme + 2 + strcspn(url + base->scheme + 2, "/");
    if (!url[base->origin]) return 0;
    base->directory = base->origin + strcspn(url + base->origin, "?#");
    while (url[base->directory - 1] != '/') base->directory--;
    return 1;
}

/* The end of an ASCII name that is no IP address or punycode and has no port; or NULL. */
static inline const char *end_of_plain_name(const char *at) {
    const char *label = at;
    for (;; at++) {
        if (at == label && begins(at, "xn--")) return NULL;
        if (*at == '.' && at > label) label = at + 1;
        else if (!((*at >= 'a' && *at <= 'z') || (*at >= '0' && *at <= '9') || *at == '-')) break;
    }
    return (*at == '/' || *at == '?' || !*at) && *label >= 'a' && *label <= 'z' ? at : NULL;
}

/* Whether a path and query have nothing to escape, and no segment that starts with a dot. */
static inline int is_plain_target(const char *at, const char *end) {
    static const char ESCAPED[128] = {
        ['"'] = 1, ['#'] = 1, ['<'] = 1, ['>'] = 1, ['\\'] = 1, ['^'] = 1, ['`'] = 1, ['{'] = 1,
        ['|'] = 1, ['}'] = 1, [127] = 1,
    };
    int starts_segment = 1, in_query = 0;
    for (; at < end; starts_segment = *at++ == '/') {
        if (*at <= ' ' || ESCAPED[*at & 127] || (in_query && *at == '\'')) return 0;
        if (starts_segment && !in_query && (*at == '.' || begins(at, "%2e") || begins(at, "%2E")))
            return 0;
        in_query |= *at == '?';
    }
    return 1;
}

/* Writes the URL to `out`, and returns its length, NEEDS_PARSER or NOT_HTTP. `href` is ASCII. */
static inline Py_ssize_t join_link(const Base *base, const char *href, Py_ssize_t size, char *out) {
    const char *end = href + size, *target = href, *start = base->url;
    Py_ssize_t kept = 0, done;
    if (size > base->origin && !memcmp(href, start, base->origin + 1)) {
        kept = base->origin;
        href = target = href + kept;
    } else if (begins(href, "//") || begins(href, "http://") || begins(href, "https://")) {
        kept = *href == '/' ? base->scheme : 0;
        if (!(target = end_of_plain_name(strchr(href, '/') + 2))) return NEEDS_PARSER;
    } else if (*href == '/') {
        kept = base->origin;
    } else {
        const char *mark = href + strcspn(href, ":/?");
        if (*mark == ':') {
            while (is_letter(*target)) target++;
            return target == mark && mark > href && (*href | 32) != 'h' ? NOT_HTTP : NEEDS_PARSER;
        }
        if (!size || *href == '?') return NEEDS_PARSER;
        kept = base->directory;
        href += begins(href, "./") ? 2 : 0;
        for (; begins(href, "../"); href += 3)
            if (kept > base->origin + 1)
                do kept--; while (start[kept - 1] != '/');
        target = href;
    }
    if (kept + size >= LONGEST_JOINED || !is_plain_target(target, end)) return NEEDS_PARSER;
    memcpy(out, start, kept);
    memcpy(out + kept, href, target - href);
    done = kept + (target - href);
    if (target > href && *target != '/') out[done++] = '/';
    memcpy(out + done, target, end - target);
    return done + (end - target);
}
