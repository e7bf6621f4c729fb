"""Gitea, a code forge, with one private repository that has files, issues and a wiki."""

import json
import os
import pwd
import sqlite3
import tempfile
from base64 import b64encode
from contextlib import closing, contextmanager
from pathlib import Path

from support.apps.serving import PASSWORD, USER, App, backend, front, prose, run, titles
from support.outside import program
from support.server import free_port

_NOBODY = 65534
_CONFIG = """
RUN_USER = {user}
WORK_PATH = {folder}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = {url}/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
PATH = {folder}/gitea.sqlite
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
[cron.update_checker]
ENABLED = false
[queue]
TYPE = immediate
[log]
LEVEL = error
"""


class Forge(App):
    """The repository's files, issues and wiki pages are wanted."""

    database: Path
    initial_rows: set

    def changes(self):
        """The rows that were added, changed or deleted since the start."""
        return sorted(self.rows() ^ self.initial_rows, key=str)

    def rows(self):
        """A login notes its time in the user's row, and opening an issue marks it as read."""
        passed_over = {("user", name) for name in ("last_login_unix", "updated_unix")}
        passed_over.add(("issue_user", "is_read"))
        with closing(sqlite3.connect(self.database)) as db:
            db.row_factory = sqlite3.Row
            tables = db.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
            return {
                (
                    table,
                    *(pair for pair in dict(row).items() if (table, pair[0]) not in passed_over),
                )
                for (table,) in tables
                for row in db.execute(f'SELECT * FROM "{table}"')
            }


@contextmanager
def forge(issues=12, files=5, pages=2, *, private=True):
    binary, port = Path(program("gitea")).resolve(), free_port()
    with (
        tempfile.TemporaryDirectory(prefix="gossamer-forge-") as name,
        front(lambda *request: answer(*request), kind=Forge) as app,
    ):
        # Gitea refuses to run as root.
        user = pwd.getpwuid(os.getuid() or _NOBODY)
        owner = {"user": _NOBODY, "group": _NOBODY} if os.getuid() == 0 else {}
        options = {"env": {"HOME": name, "PATH": os.environ["PATH"]}, "cwd": name}
        config = Path(name, "app.ini")
        config.write_text(_CONFIG.format(user=user.pw_name, folder=name, port=port, url=app.url))
        for path in (name, config) if owner else ():
            os.chown(path, _NOBODY, _NOBODY)
        gitea = [binary, "--config", config]
        run(*gitea, "migrate", **owner, **options)
        account = f"--username {USER} --password {PASSWORD} --email reader@example.org --admin"
        run(*gitea, "admin", "user", "create", *account.split(), **owner, **options)
        with backend([*gitea, "web"], port, Path(name), **owner, **options) as answer:
            app.seed = f"{app.url}/{USER}/boats/"
            app.wanted = [app.seed + path for path in _fill(answer, issues, files, pages, private)]
            app.login_url = f"{app.url}/user/login"
            app.login_fields = {"user_name": USER, "password": PASSWORD}
            app.database = Path(name, "gitea.sqlite")
            with closing(sqlite3.connect(app.database)) as db, db:
                # Gitea writes its defaults into the row of a user who has not chosen yet.
                db.execute("UPDATE user SET language = 'en-US', diff_view_style = 'split'")
            app.initial_rows = app.rows()
            yield app


def _fill(answer, issues, files, pages, private):
    """Returns the paths of what it has made."""

    def post(path, **fields):
        login = b64encode(f"{USER}:{PASSWORD}".encode()).decode()
        headers = {"Authorization": f"Basic {login}", "Content-Type": "application/json"}
        status, _, body = answer("POST", f"/api/v1/{path}", headers, json.dumps(fields).encode())
        assert status == 201, body

    def coded(seed):
        return b64encode(prose(seed).encode()).decode()

    repository, names = f"repos/{USER}/boats", [f"notes{n}.md" for n in range(files)]
    post("user/repos", name="boats", private=private, default_branch="main")
    made = [{"operation": "create", "path": name, "content": coded(name)} for name in names]
    post(f"{repository}/contents", files=made, branch="main", message="Add the notes")
    for title in titles(issues):
        post(f"{repository}/issues", title=title, body=prose(title))
    for n in range(pages):
        post(f"{repository}/wiki/new", title=f"Page{n}", content_base64=coded(n))
    return [
        *(f"src/branch/main/{name}" for name in names),
        *(f"issues/{n + 1}" for n in range(issues)),
        *(f"wiki/Page{n}" for n in range(pages)),
    ]
