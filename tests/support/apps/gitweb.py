"""Debian's gitweb, run as a CGI program on a small repository. Its pages say nofollow."""

import os
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from support.apps.serving import front, prose, run
from support.outside import installed, program, skip_for_lack_of, succeeds


@contextmanager
def gitweb(commits=3):
    """The page of each commit is wanted."""
    program("git")
    # Debian ships the script with git, but not the module that it runs on.
    script = installed("/usr/share/gitweb/gitweb.cgi", "gitweb")
    if not succeeds("perl", "-MCGI", "-e", "1"):
        skip_for_lack_of("Perl's CGI module", "libcgi-pm-perl")
    with tempfile.TemporaryDirectory(prefix="gossamer-gitweb-") as name:
        (repository := Path(name, "notes")).mkdir()
        (config := Path(name, "gitweb.conf")).write_text(f"$projectroot = '{name}';\n")
        env = {"PATH": os.environ["PATH"], "GITWEB_CONFIG": str(config)}

        def git(*words):
            author = ["-c", "user.name=Owner", "-c", "user.email=owner@example.org"]
            return run("git", *author, *words, cwd=repository, env=env)

        git("init", "--initial-branch", "main")
        for number in range(commits):
            (repository / f"chapter-{number % 2}.txt").write_text(prose(number) + "\n")
            git("add", ".")
            git("commit", "-m", f"Write draft {number}", "-m", prose(f"message {number}", 2))
        git("clone", "--bare", ".", "../notes.git")

        def answer(method, target, headers, body):
            path, _, query = target.partition("?")
            if path != "/gitweb.cgi":
                return 404, [], b""
            request = {
                "GATEWAY_INTERFACE": "CGI/1.1",
                "REQUEST_METHOD": method,
                "SCRIPT_NAME": path,
                "QUERY_STRING": query,
                "HTTP_HOST": headers["Host"],
            }
            output = subprocess.run(
                ["perl", script], env=env | request, input=body, capture_output=True
            )
            head, _, content = output.stdout.partition(b"\r\n\r\n")
            fields = dict(line.split(": ", 1) for line in head.decode().splitlines())
            return int(fields.pop("Status", "200")[:3]), fields.items(), content

        with front(answer) as app:
            app.seed = f"{app.url}/gitweb.cgi?p=notes.git;a=summary"
            app.wanted = [
                f"{app.url}/gitweb.cgi?p=notes.git;a=commit;h={commit}"
                for commit in git("rev-list", "main").split()
            ]
            yield app
