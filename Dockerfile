# One image for the Ray head, the workers and the watcher.
#   docker build -t birdsurvey:0.1.0-cuda .
#   docker build -t birdsurvey:0.1.0-cpu --build-arg FLAVOUR=cpu .
ARG FLAVOUR=cuda

FROM python:3.11-slim-bookworm AS base
ENV PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore
# rasterio's wheel needs libexpat.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libexpat1 \
    && rm -rf /var/lib/apt/lists/*

FROM base AS wheel
WORKDIR /source
COPY pyproject.toml README.md LICENSE ./
COPY birdsurvey birdsurvey
RUN pip wheel --no-cache-dir --no-deps --wheel-dir /wheels .

FROM base AS cpu
RUN pip install --no-cache-dir --index-url https://download.pytorch.org/whl/cpu "torch>=2.11"

# PyPI's PyTorch brings the CUDA libraries, and the node's container runtime brings the driver.
FROM base AS cuda
RUN pip install --no-cache-dir "torch>=2.11"
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility

# hadolint ignore=DL3006
FROM ${FLAVOUR}
# The chart's ray.version says the same.
ARG RAY_VERSION=2.61.0
# Into /usr/local, not a virtual environment, since KubeRay may start a login shell that resets PATH.
RUN --mount=from=wheel,source=/wheels,target=/wheels \
    pip install --no-cache-dir /wheels/*.whl "ray==${RAY_VERSION}"
# Unless Ray's head finds this file, it calls the clouds' metadata addresses for its statistics.
RUN useradd --uid 1000 --create-home birdsurvey \
    && echo "{}" > /home/birdsurvey/ray_bootstrap_config.yaml
WORKDIR /home/birdsurvey
COPY jobs jobs
# Caches go to /tmp, so that the rest can be read-only.
ENV RAY_USAGE_STATS_ENABLED=0 PYTHONUNBUFFERED=1 XDG_CACHE_HOME=/tmp/cache
USER 1000:1000
CMD ["birdsurvey", "--help"]
