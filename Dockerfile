# Some wheels in this image are under the GPL or the LGPL. Before you pass it on, read
# docs/dependencies.md, which the image holds as /usr/share/doc/shotrank/dependencies.md.
FROM python:3.14-slim

# Add "neural" for embeddings, and "transcribe" for speech and on-screen text:
# docker compose build --build-arg EXTRAS=s3,neural
ARG EXTRAS=s3

COPY pyproject.toml README.md /src/
COPY migrations /src/migrations
COPY shared /src/shared
COPY workers /src/workers
RUN pip install --no-cache-dir "/src[${EXTRAS}]" \
    && rm -r /src \
    && useradd --uid 1000 --create-home shotrank \
    && install -d -o shotrank -g shotrank /data
COPY docs/dependencies.md /usr/share/doc/shotrank/

USER shotrank
ENV SHOTRANK_HOME=/data XDG_CACHE_HOME=/data/cache NUMBA_CACHE_DIR=/data/cache/numba
VOLUME /data
ENTRYPOINT ["shotrank"]
CMD ["worker"]
