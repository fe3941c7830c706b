"""One router a file, in the order of the docs. `bitnear_server.routing` shows how to write one."""

from bitnear_server.routes import choosing, collections, console, files, jobs, measures, probes, search, vectors

ROUTERS = (
    search.router,
    collections.router,
    vectors.router,
    files.router,
    jobs.router,
    measures.router,
    choosing.router,
    console.router,
    probes.router,
)
