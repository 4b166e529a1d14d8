"""Serves the dashboard's page and scripts. They hold no data, which the page asks the API for."""

from importlib import resources
from pathlib import Path

from fastapi import Request, Response
from fastapi.responses import FileResponse, HTMLResponse
from fastapi.staticfiles import StaticFiles

from kinrank.service.http.keys import Access
from kinrank.service.http.route_table import RouteTable

STATIC = Path(__file__).with_name("static")
# Plotly writes style elements of its own; no script but ours may run.
_PAGE_POLICY = (
    "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; "
    "frame-ancestors 'none'"
)


def add_dashboard(table: RouteTable) -> None:
    @table.route("GET", "/", Access.PUBLIC, include_in_schema=False)
    async def dashboard(request: Request) -> Response:
        # A browser cannot send a key with a link, so the page comes anyway, and asks for one.
        status = 200 if request.scope["access"] is Access.ADMIN else 401
        page = (STATIC / "index.html").read_bytes()
        return HTMLResponse(page, status, {"Content-Security-Policy": _PAGE_POLICY})

    @table.route("GET", "/static/plotly.js", Access.PUBLIC, include_in_schema=False)
    async def chart_library() -> Response:
        return FileResponse(str(resources.files("plotly") / "package_data" / "plotly.min.js"))

    table.mount("/static", StaticFiles(directory=STATIC), Access.PUBLIC)
