# From the repository's root: docker build -f deploy/Dockerfile -t sidelight .
FROM python:3.11-slim-bookworm AS build
COPY . /source
RUN python -m venv /opt/sidelight \
    && /opt/sidelight/bin/pip install --no-cache-dir -c /source/constraints.txt /source

FROM python:3.11-slim-bookworm
# pg_dump and pg_restore, for `sidelight backup` and `sidelight restore`.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends postgresql-client \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --system --uid 10001 --no-create-home sidelight \
    && install -d -o sidelight -m 700 /var/lib/sidelight /var/cache/sidelight
COPY --from=build /opt/sidelight /opt/sidelight
ENV PATH=/opt/sidelight/bin:$PATH \
    SIDELIGHT_DATA_DIR=/var/lib/sidelight \
    NUMBA_CACHE_DIR=/var/cache/sidelight
USER sidelight
VOLUME ["/var/lib/sidelight", "/var/cache/sidelight"]
EXPOSE 8080 11112
ENTRYPOINT ["sidelight"]
CMD ["serve"]
