"""Request -> Transport -> Response, and what that needs: DNS, TLS, proxies, content codings, cookies and credentials."""
