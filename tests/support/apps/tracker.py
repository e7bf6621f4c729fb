"""Trac, a bug tracker with a wiki, as PyPI ships it."""

import sys
import tempfile
from contextlib import contextmanager, redirect_stdout
from io import StringIO
from pathlib import Path

from support.apps.serving import backend, front, prose, titles
from support.server import free_port


@contextmanager
def tracker(tickets=30, pages=10):
    """The tickets and the wiki pages are wanted. Trac adds its own manual to the wiki."""
    port = free_port()
    with tempfile.TemporaryDirectory(prefix="gossamer-tracker-") as name:
        project = Path(name, "project")
        _create(str(project), tickets, pages)
        options = f"--single-env --hostname 127.0.0.1 --port {port}".split()
        command = [Path(sys.executable).with_name("tracd"), *options, project]
        with backend(command, port, Path(name)) as answer, front(answer) as app:
            app.seed = f"{app.url}/"
            app.wanted = [f"{app.url}/ticket/{number + 1}" for number in range(tickets)]
            app.wanted += [f"{app.url}/wiki/{page}" for page in _page_names(pages)]
            yield app


def _page_names(count):
    return [title.title().replace(" ", "") for title in titles(count)]


def _create(project, tickets, pages):
    from trac.admin.console import TracAdmin
    from trac.env import Environment
    from trac.ticket.model import Ticket
    from trac.wiki.model import WikiPage

    with redirect_stdout(StringIO()):
        TracAdmin(project).onecmd("initenv Project sqlite:db/trac.db")
    env, names = Environment(project), _page_names(pages)
    for number, summary in enumerate(titles(tickets)):
        ticket = Ticket(env)
        ticket.populate(
            {
                "summary": summary,
                "description": f"{prose(summary)} See wiki:{names[number % pages]}.",
                "reporter": "owner",
                "status": "new",
                "component": f"component{number % 2 + 1}",
                "milestone": f"milestone{number % 4 + 1}",
            }
        )
        ticket.insert()
        ticket.save_changes("reader", prose(f"comment {number}", 2))
    texts = {name: f"= {name} =\n{prose(name, 10)}" for name in names}
    texts["WikiStart"] = prose("start") + "".join(f"\n * wiki:{name}" for name in names)
    for name, text in texts.items():
        page = WikiPage(env, name)
        page.text = text
        page.save("owner", "")
