"""One router a file, in the order of the docs. `bitnear_server.routing` shows how to write one."""

from bitnear_server.routes import (
    collection_routes,
    console_routes,
    file_routes,
    job_routes,
    measure_routes,
    probe_routes,
    row_routes,
    search_routes,
    study_routes,
)

ROUTERS = (
    search_routes.router,
    collection_routes.router,
    row_routes.router,
    file_routes.router,
    job_routes.router,
    measure_routes.router,
    study_routes.router,
    console_routes.router,
    probe_routes.router,
)
