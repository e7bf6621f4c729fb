import pytest

from gossamer.fetch.proxies import proxy_for


@pytest.mark.parametrize(
    ("no_proxy", "direct", "proxied"),
    [
        ("10.0.0.0/8", "10.1.2.3 10.0.0.1:81", "11.0.0.1 ten.example [::1]"),
        ("192.168.1.77/24", "192.168.1.1", "192.168.2.1"),
        ("::1", "[::1] [::1]:81", "[::2] 127.0.0.1"),
        ("[::1]:81,FD00:0::/8", "[::1]:81 [fd12::1]", "[::1] [fe80::1]"),
        ("*.corp", "a.corp a.b.corp:81", "acorp corp.example"),
        (".corp", "corp a.corp a.corp.", "acorp"),
        ("Wiki.CORP.", "wiki.corp a.wiki.corp", "mywiki.corp corp"),
        ("a.corp:80,10.0.0.1:81", "a.corp 10.0.0.1:81", "a.corp:81 10.0.0.1"),
        (" a.corp ,\tb.corp c.corp,,", "a.corp b.corp c.corp", "d.corp"),
        (" * ", "a.corp [::1]", ""),
        ("0.1,*,.,10.0.0.0/99,a.corp:x,[,:", "", "10.0.0.1 a.corp a.corp."),
    ],
)
def test_no_proxy_exempts_its_hosts_and_no_others(no_proxy, direct, proxied):
    proxies = {"all": "proxy.example:3128", "no": no_proxy}
    hosts = f"{direct} {proxied}".split()
    assert [host for host in hosts if not proxy_for(f"http://{host}/", proxies)] == direct.split()
