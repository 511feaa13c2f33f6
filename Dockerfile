# `sayso serve`. docs/docker.md says how to run it.

# constraints.txt holds the versions that were tested on this Python.
FROM python:3.11-slim-trixie AS build
WORKDIR /build
COPY . .
RUN python -m venv --without-pip /opt/sayso \
    && python -m pip --python /opt/sayso/bin/python install --no-cache-dir \
        --constraint constraints.txt ".[serve,postgres,notify]"

FROM python:3.11-slim-trixie
# Root owns the code, so the server cannot change it.
COPY --from=build /opt/sayso /opt/sayso
# Without SAYSO_DB, the audit log is a SQLite file in this folder.
RUN install -d -o 10001 -g 10001 -m 700 /var/lib/sayso
WORKDIR /var/lib/sayso
ENV PATH=/opt/sayso/bin:$PATH HOME=/var/lib/sayso
# A number, which an orchestrator can tell from root without reading the image.
USER 10001:10001
EXPOSE 8700
# The image has no curl, and urllib would send this through any HTTP_PROXY.
HEALTHCHECK --interval=15s --timeout=10s --start-period=60s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8700, timeout=5); c.request('GET', '/healthz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["sayso", "serve", "--host", "0.0.0.0", "--port", "8700"]
