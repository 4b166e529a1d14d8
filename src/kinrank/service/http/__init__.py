"""The HTTP API: routes, bodies, authorisation and limits."""
