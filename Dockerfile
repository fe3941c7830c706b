# Any Debian-like image with Python 3.14 will do.
ARG BASE=python:3.14-slim

FROM ${BASE} AS build
# Comma-separated: sklearn has the demo, chem reads molecules, and arrow reads Parquet.
ARG EXTRAS=sklearn,chem,arrow
RUN python3 -m venv /opt/bitnear
COPY . /source
RUN /opt/bitnear/bin/pip install --no-cache-dir "/source[${EXTRAS}]"

FROM ${BASE}
RUN useradd --uid 10001 --user-group --home-dir /data --no-create-home bitnear \
    && install -d -o bitnear -g bitnear /data
COPY --from=build /opt/bitnear /opt/bitnear
# All that is written goes to the volume, so the root file system can be read-only. Numba keys its cache on the CPU type.
ENV PATH=/opt/bitnear/bin:$PATH \
    BITNEAR_DATA=/data \
    BITNEAR_HOST=0.0.0.0 \
    BITNEAR_PORT=8000 \
    NUMBA_CACHE_DIR=/data/.cache/numba \
    MPLCONFIGDIR=/data/.cache/matplotlib \
    TMPDIR=/data/.scratch
USER 10001:10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --start-period=5m CMD ["python3", "-c", "import http.client, os; c = http.client.HTTPConnection('127.0.0.1', int(os.environ['BITNEAR_PORT'])); c.request('GET', '/readyz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["bitnear"]
CMD ["serve"]
