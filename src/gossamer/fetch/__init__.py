"""One HTTP exchange: DNS, connections, proxies, content codings, cookies and credentials."""
