"""The web page: static files that read the HTTP API, and the login that lets them."""
