# One image for a head, a worker and any onscreen command. From the repository's root:
#   docker build -f deploy/Dockerfile -t onscreen:0.2.0 .
FROM python:3.11-slim-bookworm

# Ray wants ps, and KubeRay's health probes wget. Debian drops old versions, so none is pinned.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends procps wget \
    && rm -rf /var/lib/apt/lists/*

# KubeRay submits jobs through Ray's dashboard, which is in the `default` extra.
RUN --mount=target=/source,rw pip install --no-cache-dir /source "ray[default]>=2.55,<3"

RUN useradd --create-home --uid 1000 onscreen
USER 1000
ENV HOME=/home/onscreen \
    RAY_AUTH_MODE=token \
    RAY_USAGE_STATS_ENABLED=0 \
    ORT_DISABLE_TELEMETRY=1
WORKDIR /home/onscreen

# Without this file, Ray's head asks cloud metadata services where it is.
RUN echo '{}' > ray_bootstrap_config.yaml && mkdir .cache

CMD ["onscreen", "--help"]
