"""Starts the Django shop of django_shop/, and looks into its database."""

import sqlite3
import sys
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

from support.apps.serving import PASSWORD, USER, App, backend, front
from support.server import free_port

PRODUCTS, ORDERS = 60, 20


class Shop(App):
    """The products are wanted. The orders are private, and the same user may enter the admin."""

    database: Path
    initial_rows: set

    @property
    def private(self):
        return [f"{self.url}/account/orders/{number + 1}/" for number in range(ORDERS)]

    @property
    def admin_pages(self):
        pages = f"{self.url}/admin/django_shop/product"
        return [f"{pages}/{number + 1}/change/" for number in range(PRODUCTS)]

    def changes(self):
        """The rows that were added, changed or deleted since the start, but for sessions."""
        return sorted(self.rows() ^ self.initial_rows)

    def rows(self):
        with closing(sqlite3.connect(self.database)) as db:
            return {line for line in db.iterdump() if '"django_session"' not in line}

    def end_sessions(self):
        with closing(sqlite3.connect(self.database)) as db, db:
            db.execute("DELETE FROM django_session")


@contextmanager
def shop(*, session_requests=None):
    port = free_port()
    with tempfile.TemporaryDirectory(prefix="gossamer-shop-") as name:
        database = Path(name, "shop.sqlite")
        command = [sys.executable, "-m", "support.apps.django_shop", database, port]
        with (
            backend(command, port, Path(name), cwd=Path(__file__).parents[2]) as answer,
            front(
                answer,
                kind=Shop,
                session_requests=session_requests,
                end_sessions=lambda: app.end_sessions(),
            ) as app,
        ):
            app.database = database
            app.initial_rows = app.rows()
            app.seed = f"{app.url}/"
            app.wanted = [f"{app.url}/products/{number + 1}/" for number in range(PRODUCTS)]
            app.login_url = f"{app.url}/login/"
            app.login_fields = {"username": USER, "password": PASSWORD}
            yield app
