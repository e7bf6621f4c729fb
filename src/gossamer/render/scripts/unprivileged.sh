#!/bin/sh
# Root starts $BROWSER through this script, as Playwright cannot change a browser's user.
# Every step is an exec, so the browser keeps this process and its pipes.
set -e
as_nobody="setpriv --reuid=$NOBODY --regid=$NOBODY --clear-groups"
# Chromium refuses to start its sandbox while its own user id is 0.
renumbered="unshare --map-user=$NOBODY --map-group=$NOBODY"

if [ -n "$STAYS_ROOT" ]; then
    $renumbered true || { echo "the sandbox needs user namespaces" >&2; exit 1; }
    exec $renumbered "$BROWSER" "$@"
fi

# Playwright's profile is root's. Of two such flags, the last one counts.
set -- "$@" "--user-data-dir=$HOME/profile"
cd "$HOME"
if $as_nobody test -x "$BROWSER"; then
    exec $as_nobody "$BROWSER" "$@"
fi

# The browser lies below a closed folder such as /root. Its own folder, and nothing else from
# there, is mounted where it can be reached, in a namespace that only the browser sees.
real=$(readlink -f "$BROWSER")
$as_nobody mkdir -p "$HOME/program"
cd "${real%/*}"
exec $as_nobody unshare --map-root-user --mount sh -ec '
    mount --no-canonicalize --bind . "$HOME/program"
    cd "$HOME"
    exec $0 "$@"' "$renumbered" "$HOME/program/${real##*/}" "$@"
