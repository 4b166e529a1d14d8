"""The API's description, and its page at /docs."""

from importlib import resources
from typing import Any

from fastapi import FastAPI, Response
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.staticfiles import StaticFiles

from kinrank.service.http.keys import Access
from kinrank.service.http.route_table import RouteTable

# The routes by name, in an order in which their examples work.
SECTIONS = {
    "Set up a shelf": "put_shelf get_shelf put_items patch_items get_item",
    "Serve": "rank feedback record_impression observe merge_users",
    "Compare and swap": "put_experiment get_experiment end_experiment get_model put_model",
    "Watch": "list_shelves stats health prometheus",
    "Remove": "erase_users erase_user remove_items delete_item delete_shelf restore_shelf",
}


def add_description(app: FastAPI, table: RouteTable, has_keys: bool) -> None:
    """Call it last. Its addresses are relative, and so hold under any path that a proxy adds."""

    @table.route("GET", "/docs", Access.PUBLIC, include_in_schema=False)
    async def docs() -> Response:
        return get_swagger_ui_html(
            title="kinrank",
            openapi_url="openapi.json",
            swagger_js_url="static/docs/swagger-ui-bundle.js",
            swagger_css_url="static/docs/swagger-ui.css",
            swagger_favicon_url="static/docs/favicon.png",
        )

    description = app.openapi()
    description["servers"] = [{"url": "."}]
    description["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    description["security"] = [{"key": []}] if has_keys else []
    description["tags"] = [{"name": section} for section in SECTIONS]
    description["paths"] = _in_sections(app, description["paths"])


def add_description_files(table: RouteTable) -> None:
    folder = str(resources.files("fastapi_offline") / "static")
    table.mount("/static/docs", StaticFiles(directory=folder), Access.PUBLIC)


def _in_sections(app: FastAPI, paths: dict[str, Any]) -> dict[str, Any]:
    routes: dict[str, Any] = {getattr(route, "name", ""): route for route in app.routes}
    ordered: dict[str, Any] = {}
    for section, names in SECTIONS.items():
        for route in map(routes.__getitem__, names.split()):
            path, method = route.path_format, min(route.methods).lower()
            ordered.setdefault(path, {})[method] = paths[path][method] | {"tags": [section]}
    return ordered
