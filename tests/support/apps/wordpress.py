"""Debian's WordPress on MariaDB, with its default theme. It sends no request and no mail."""

import getpass
import json
import os
import subprocess
import tempfile
from collections.abc import Callable
from contextlib import contextmanager
from pathlib import Path

from support.apps.serving import PASSWORD, USER, App, backend, front, prose, run, titles
from support.outside import installed, program, skip_for_lack_of, succeeds
from support.program import wait_for
from support.server import free_port

_CODE = "/usr/share/wordpress"
# Debian's wp-config.php reads /etc, so this takes its place.
_START = """<?php
define('ABSPATH', '/usr/share/wordpress/');
define('DB_NAME', 'blog');
define('DB_USER', 'root');
define('DB_PASSWORD', '');
define('DB_HOST', 'localhost:' . __DIR__ . '/socket');
define('DB_CHARSET', 'utf8mb4');
define('WP_HOME', getenv('BLOG_URL'));
define('WP_SITEURL', WP_HOME);
define('WP_HTTP_BLOCK_EXTERNAL', true);
define('DISABLE_WP_CRON', true);
define('AUTOMATIC_UPDATER_DISABLED', true);
error_reporting(E_ERROR);
function wp_mail() { return true; }
$table_prefix = 'wp_';
require ABSPATH . 'wp-settings.php';
add_filter('pre_http_request', fn() => new WP_Error('offline'));
"""
_ROUTER = """<?php
$path = parse_url($_SERVER['REQUEST_URI'], PHP_URL_PATH);
if (preg_match('~^/wp-admin|[.]php$~', $path)) { http_response_code(403); exit; }
if (is_file($_SERVER['DOCUMENT_ROOT'] . $path)) return false;
$_SERVER['PHP_SELF'] = $_SERVER['SCRIPT_NAME'] = '/index.php';
unset($_SERVER['PATH_INFO']);
define('WP_USE_THEMES', true);
require __DIR__ . '/start.php';
wp();
require ABSPATH . WPINC . '/template-loader.php';
"""
_INSTALL = """
require ABSPATH . 'wp-admin/includes/upgrade.php';
wp_install('Blog', $given['user'], 'reader@example.org', true, '', $given['password']);
update_option('permalink_structure', '/%postname%/');
update_option('show_avatars', 0);
"""
_FILL = """
flush_rewrite_rules(false);
foreach ($given as $post) {
    $id = wp_insert_post($post + ['post_status' => 'publish', 'post_author' => 1]);
    wp_insert_comment(['comment_post_ID' => $id, 'comment_author' => 'Ada', 'comment_content' => $post['comment']]);
}
"""


class Blog(App):
    """The posts are wanted. Each has one comment."""

    php: Callable[..., str]  # runs code inside WordPress, with its second argument as $given

    def edit(self, url, content):
        code = "wp_update_post(['ID' => url_to_postid($given[0]), 'post_content' => $given[1]]);"
        self.php(code, [url, content])


@contextmanager
def wordpress(posts=20):
    php, port = program("php"), free_port()
    installed(f"{_CODE}/wp-content/themes/twentytwentythree", "wordpress-theme-twentytwentythree")
    if not succeeds("php", "--ri", "mysqli"):
        skip_for_lack_of("PHP's extension mysqli", "php-mysql")
    with (
        tempfile.TemporaryDirectory(prefix="gossamer-blog-") as name,
        _database(folder := Path(name)),
        front(lambda *request: answer(*request), kind=Blog) as app,
    ):
        env = os.environ | {"BLOG_URL": app.url}
        (folder / "start.php").write_text(_START)
        (folder / "router.php").write_text(_ROUTER)

        def in_wordpress(code, given=None, first=""):
            start = f"$given = json_decode(fgets(STDIN), true); {first} require 'start.php';"
            return run(php, "-r", start + code, input=json.dumps(given), env=env, cwd=folder)

        account = {"user": USER, "password": PASSWORD}
        in_wordpress(_INSTALL, account, first="define('WP_INSTALLING', true);")
        in_wordpress(_FILL, [_post(number, title) for number, title in enumerate(titles(posts))])
        app.php, app.seed = in_wordpress, f"{app.url}/"
        app.wanted = [f"{app.url}/{title.lower().replace(' ', '-')}/" for title in titles(posts)]
        command = [php, "-d", "opcache.enable_cli=1", "-S", f"127.0.0.1:{port}", "-t", _CODE]
        with backend([*command, folder / "router.php"], port, folder, env=env) as answer:
            yield app


def _post(number, title):
    return {
        "post_title": title,
        "post_content": f"<p>{prose(title)}</p><p>{prose(title + ' more')}</p>",
        "post_date": f"2024-{number % 12 + 1:02}-{number // 12 % 28 + 1:02} 12:00:00",
        "comment": prose(title + " comment", 2),
    }


@contextmanager
def _database(folder):
    """It listens only on a socket in the folder."""
    (folder / "data/blog").mkdir(parents=True)
    options = (
        f"--no-defaults --datadir={folder}/data --socket={folder}/socket --user={getpass.getuser()}"
        " --skip-networking --skip-grant-tables --skip-innodb --default-storage-engine=MyISAM"
    )
    with (folder / "database.log").open("w") as log:
        process = subprocess.Popen([program("mariadbd"), *options.split()], stdout=log, stderr=log)
    try:
        wait_for(lambda: (folder / "socket").exists() or process.poll() is not None)
        assert process.poll() is None, (folder / "database.log").read_text()
        yield
    finally:
        process.kill()
        process.wait()
