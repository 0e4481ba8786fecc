# One image for the Ray head, the workers and the watcher.
#   docker build -t birdsurvey:0.2.0-cuda .
#   docker build -t birdsurvey:0.2.0-cpu --build-arg FLAVOUR=cpu .
ARG FLAVOUR=cuda

FROM python:3.11-slim-bookworm AS base
ENV PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore
# rasterio's wheel needs libexpat.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libexpat1 \
    && rm -rf /var/lib/apt/lists/*
# Every pip below installs the versions that passed the tests.
RUN --mount=source=pyproject.toml,target=/pyproject.toml python -c "import tomllib; \
print(*tomllib.load(open('/pyproject.toml', 'rb'))['tool']['uv']['constraint-dependencies'], sep='\n')" \
    > /etc/birdsurvey-pins.txt
ENV PIP_CONSTRAINT=/etc/birdsurvey-pins.txt

FROM base AS wheel
WORKDIR /source
COPY pyproject.toml README.md LICENSE ./
COPY birdsurvey birdsurvey
RUN pip wheel --no-cache-dir --no-deps --wheel-dir /wheels .

FROM base AS cpu
# hadolint ignore=DL3013
RUN pip install --no-cache-dir --no-deps --index-url https://download.pytorch.org/whl/cpu torch

# PyPI's PyTorch brings the CUDA libraries, and the node's container runtime brings the driver.
FROM base AS cuda
# hadolint ignore=DL3013
RUN pip install --no-cache-dir torch
# GKE mounts the driver in /usr/local/nvidia, and does not register it with the linker.
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    LD_LIBRARY_PATH=/usr/local/nvidia/lib64:/usr/local/nvidia/lib \
    PATH=${PATH}:/usr/local/nvidia/bin

# hadolint ignore=DL3006
FROM ${FLAVOUR}
# Into /usr/local, not a virtual environment, since KubeRay may start a login shell that resets PATH.
RUN --mount=from=wheel,source=/wheels,target=/wheels \
    pip install --no-cache-dir /wheels/*.whl
# Unless Ray's head finds this file, it calls the clouds' metadata addresses for its statistics.
RUN useradd --uid 1000 --create-home birdsurvey \
    && echo "{}" > /home/birdsurvey/ray_bootstrap_config.yaml
WORKDIR /home/birdsurvey
COPY jobs jobs
# Caches go to /tmp, so that the rest can be read-only.
ENV RAY_USAGE_STATS_ENABLED=0 PYTHONUNBUFFERED=1 XDG_CACHE_HOME=/tmp/cache
USER 1000:1000
CMD ["birdsurvey", "--help"]
