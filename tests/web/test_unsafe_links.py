import pytest

from gossamer.web.rules.admin_areas import areas_around
from gossamer.web.rules.unsafe_links import changes_something, logs_out

SITE = "https://example.org"


def cases(text):
    """Each line is a path, and perhaps an anchor after a space."""
    return [(SITE + line.partition(" ")[0], line.partition(" ")[2]) for line in text.split("\n")]


LOGOUTS = """/logout
/accounts/logout/?next=/
/users/sign_out
/logout.php
/Account/LogOff
/index.php?title=Special:UserLogout&returnto=A
/wiki/Special:UserLogout
/start?do=logout&id=a
/login.php?action=logout
/ucp.php?mode=logout
/index.php?route=account/logout
/?logout
/index.php?main_page=logoff
/konto/abmelden
/d%C3%A9connexion
/wiki/logout Log out
/help/logout
/docs/log-out Log out
/bye Log out of your account
/session/x7 Sign out (alice)"""
CHANGES = """/cart/add/3/
/cart/add/blue-shirt
/basket?add=3
/shop/?add-to-cart=12
/orders/7/delete/
/blog/7/delete
/account/delete
/delete.php?id=4
/index.php?title=A&action=delete
/newsletter?action=unsubscribe
/unsubscribe/ab12
/items?remove=3
/cart/change?line=1&quantity=0
/tags/delete/7
/x?csrf_token=1f
/go?item=3 Add to cart"""
CHANGES_FOR_A_USER = """/notes/shopping/delete
/post/5/like
/post/delete/my-slug
/docs/report.pdf/delete Delete
/admin/pages/5/delete/
/x?n=5 Delete
/x/k3f Delete
/x/k3f Revoke key
/orders/7/refund-order
/x/k3f Delete this spreadsheet
/x/k3f Löschen
/docs/budget-plan/delete Delete
/docs/budget-plan/delete
/docs/budget-plan/delete Move it away
/docs/budget-plan/delete-page Delete
/help/tickets/printer/delete Delete
/posts/2024/05/hello/delete Delete
/posts/hello/publish Publish
/shop/12/buy Buy now
/shop/blue-shirt/buy
/projects/7/delete-milestone
/deleteInvoice.php?id=4
/invoices/7/confirm_delete
/repo?action=delete_stale_branches
/notes?remove=shopping
/mail?id=4&action=archive
/account/close Close my account
/newsletter/leave Leave the list
/newsletter/optout
/checkout/confirm Confirm
/buy/12
/buy?item=oar Buy
/vote?id=3&dir=up
/follow/ann Follow
/empty-trash
/subscriptions/5/pause
/x/k3f Remove from list
/x/k3f Delete all drafts
/u?e=ann Unsubscribe from this list
/docs/budget-plan/delete-page Delete page
/servers/web/restart"""
ARTICLES = """/docs/how-to-log-out Log out
/help/logout How to log out
/blog/why-we-log-out
/wiki/Logout Logout
/index.php?title=Logout Logout
/search?q=logout
/login?next=/logout
/wiki/Delete_key Delete key
/wiki/Delete Delete
/index.php?title=Delete Delete
/sql-delete.html DELETE
/15/sql-delete.html DELETE
/c3ref/delete.html delete
/docs/api/delete/ Deleting records
/refund-policy Refund policy
/people/del-rio
/kb/remove-stains Remove stains
/issues/12 Remove the old parser
/how-to-delete-your-account Delete your account
/static/icons/delete.svg
/en/blog/archive Archive
/help/delete-account Delete account
/help/unsubscribe How to unsubscribe
/2020/05/delete-account/
/archive/2020
/t/delete-account/1234
/t/unsubscribe/55
/questions/123/delete-file
/questions/tagged/logout
/tag/delete/page/2
/tags/logout/page/2
/watch?v=1
/products?remove_filter=red
/cart/
/orders/5/ Cancel
/join Join
/buy/houses Houses for sale
/block/12 Block 12
/mail/trash Trash
/products/clear-varnish Clear varnish
/wiki/clone Clone
/help/unsubscribe-from-our-emails Unsubscribe from our emails
/help/log-out-of-your-account Log out of your account
/catalog/outdoor"""


@pytest.mark.parametrize(("url", "anchor"), cases(LOGOUTS))
def test_a_link_that_logs_out_is_known(url, anchor):
    assert logs_out(url, anchor)


@pytest.mark.parametrize(("url", "anchor"), cases(CHANGES))
def test_a_link_that_changes_something_is_known(url, anchor):
    assert changes_something(url, anchor) and changes_something(url, anchor, as_user=True)


@pytest.mark.parametrize(("url", "anchor"), cases(CHANGES_FOR_A_USER))
def test_a_user_needs_less_evidence(url, anchor):
    assert changes_something(url, anchor, as_user=True)


@pytest.mark.parametrize(("url", "anchor"), cases(ARTICLES))
def test_a_page_about_such_things_is_safe(url, anchor):
    assert not logs_out(url, anchor) and not changes_something(url, anchor, as_user=True)
    assert not changes_something(url, anchor)


@pytest.mark.parametrize("path", ["/products/purge", "/api/users/delete"])
def test_a_guest_needs_more_evidence(path):
    assert not changes_something(SITE + path)


@pytest.mark.parametrize(
    ("path", "area"),
    [
        ("/admin/", "/admin"),
        ("/-/admin/users", "/-/admin"),
        ("/testadmin/boats/settings", "/testadmin/boats/settings"),
        ("/ann/boats/settings/actions/runners", "/ann/boats/settings"),
        ("/ann/docs/settings/hooks", "/ann/docs/settings"),
        ("/docs/budget/settings", "/docs/budget/settings"),
        ("/wp-admin/options.php", "/wp-admin"),
        ("/Account/UserSettings.aspx", "/Account/UserSettings"),
        ("/wiki/Special:Preferences", "/wiki/Special:Preferences"),
        ("/index.php?title=Special:Preferences", "/index?title=Special:Preferences"),
        ("/doku.php?id=start&do=admin", "/doku?do=admin"),
        ("/konto/einstellungen", "/konto/einstellungen"),
        ("/#/settings/keys", "/settings"),
    ],
)
def test_settings_and_administration_are_known(path, area):
    assert f"example.org{area}" in areas_around(SITE + path)


@pytest.mark.parametrize(
    "path",
    [
        "/docs/admin/backups/",
        "/en/manual/ref/settings.html",
        "/wiki/Settings",
        "/wiki/Help:Preferences",
        "/author/admin/",
        "/forge_admin/boats",
        "/blog/camera-settings",
        "/tags/admin",
        "/repo/src/settings.py",
        "/search?q=admin",
        "/typesetting",
    ],
)
def test_a_page_that_only_has_such_a_name_is_in_no_area(path):
    assert not areas_around(SITE + path)
