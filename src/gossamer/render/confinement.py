"""What a browser may touch: its environment, its user and its sandbox."""

import os
import stat
import tempfile
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from gossamer import log, platform
from gossamer.scratch import temporary_folder

_NOBODY = 65534  # the user and the group
_LAUNCHER = Path(__file__).parent / "scripts" / "unprivileged.sh"
# What a browser needs to find its libraries, fonts and sandbox, and the user's language and time.
_INHERITED = (
    *("PATH", "HOME", "LD_LIBRARY_PATH", "FONTCONFIG_FILE", "FONTCONFIG_PATH"),
    *("CHROME_DEVEL_SANDBOX", "LANG", "LANGUAGE", "LC_ALL", "LC_CTYPE", "LC_MESSAGES", "TZ"),
)
SANDBOX_REMEDY = "on Debian, install chromium-sandbox, and in a container, allow user namespaces"
_USER_REMEDY = "install util-linux, and the browser where every user can run it"


class Confinement(NamedTuple):
    """One way to start a browser."""

    as_nobody: bool
    has_sandbox: bool

    def launch_options(self, path: str, folder: Path) -> dict[str, Any]:
        """Playwright's options. The browser gets a part of `folder` for its files."""
        (own := folder / "own").mkdir(mode=0o700, exist_ok=True)
        environment = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        environment["TMPDIR"] = str(own)
        if os.geteuid() == 0 and (self.as_nobody or self.has_sandbox):
            environment |= {"BROWSER": path, "NOBODY": str(_NOBODY)}
            path = str(_LAUNCHER)
            if self.as_nobody:
                os.chown(own, _NOBODY, _NOBODY)
                folder.chmod(0o711)
                environment["HOME"] = str(own)
            else:
                environment["STAYS_ROOT"] = "1"
        return {"executable_path": path, "env": environment, "chromium_sandbox": self.has_sandbox}

    def warn_of_gaps(self) -> None:
        gaps = {} if self.has_sandbox else {"without its sandbox": SANDBOX_REMEDY}
        if not self.as_nobody and _is_real_root():
            gaps["as root"] = _USER_REMEDY
        # Each worker starts browsers of its own, and one warning does for them all.
        if gaps and platform.is_first_among_siblings(
            f"browser-{self.as_nobody}-{self.has_sandbox}"
        ):
            log.warn(
                f"gossamer: this system can run the browser only {' and '.join(gaps)}, so render"
                f" only sites that you trust; {'; '.join(gaps.values())}"
            )


def confinements() -> list[Confinement]:
    """The ways to try, safest first. Root is often in a container that allows no sandbox."""
    if os.geteuid() != 0:
        return [Confinement(as_nobody=False, has_sandbox=True)]
    return [
        Confinement(as_nobody=as_nobody, has_sandbox=has_sandbox)
        for has_sandbox in (True, False)
        for as_nobody in (True, False)
    ]


def new_folder() -> AbstractContextManager[Path]:
    """A temporary folder that the browser's user can reach, which root's $TMPDIR may not be."""
    parent = Path(tempfile.gettempdir()).resolve()
    is_open = all(one.stat().st_mode & stat.S_IXOTH for one in (parent, *parent.parents))
    if os.geteuid() == 0 and not is_open:
        parent = Path("/tmp")
    return temporary_folder(parent)


def blames_sandbox(error: Exception) -> bool:
    """Playwright's message has the browser's flags as well as its output."""
    return "sandbox" in str(error).lower().replace("--no-sandbox", "").replace("sandboxedif", "")


def _is_real_root() -> bool:
    """The root of a rootless container is an ordinary user outside it."""
    with suppress(OSError):
        if Path("/proc/self/uid_map").read_text().split()[:2] != ["0", "0"]:
            return False
    return os.geteuid() == 0
