# Build from the repository's root, as `make image` does.
# BASE is any Debian image with Python 3.11 or later and its venv module.
ARG BASE=python:3.11-slim

FROM $BASE AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /src
COPY requirements.lock ./
RUN python3 -m venv /opt/uv && /opt/uv/bin/pip install --constraint requirements.lock uv
COPY pyproject.toml README.md ./
COPY services services
RUN /opt/uv/bin/uv venv --python python3 /opt/corral \
    && /opt/uv/bin/uv pip install --python /opt/corral --no-cache --compile-bytecode \
        --constraints requirements.lock --build-constraints requirements.lock .

FROM $BASE
ARG VERSION=dev
LABEL org.opencontainers.image.title=corral org.opencontainers.image.version=$VERSION
# A named volume takes its owner from the folder that it is mounted on. OpenShift's users are in group 0.
RUN useradd --uid 10001 --user-group --home-dir /tmp corral \
    && install -d -o corral -g 0 -m 770 /var/lib/corral \
    && install -d -o corral -g corral /secrets /keys
# For MCP servers: see Dockerfile.tools.
COPY --from=build /opt/uv/bin/uv /opt/uv/bin/uvx /usr/local/bin/
COPY --from=build /opt/corral /opt/corral
ENV PATH=/opt/corral/bin:$PATH HOME=/tmp PYTHONUNBUFFERED=1
USER 10001:10001
WORKDIR /var/lib/corral
EXPOSE 8080 50051 9100
CMD ["corral", "serve"]
