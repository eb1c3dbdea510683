# Build from the repository's root, as `make image` does.
FROM python:3.11-slim AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /src
COPY requirements.lock ./
RUN pip install --constraint requirements.lock uv
COPY pyproject.toml README.md ./
COPY services services
RUN uv venv /opt/corral \
    && uv pip install --python /opt/corral --no-cache --compile-bytecode \
        --constraints requirements.lock --build-constraints requirements.lock .

FROM python:3.11-slim
ARG VERSION=dev
LABEL org.opencontainers.image.title=corral org.opencontainers.image.version=$VERSION
# A named volume takes its owner from the folder that it is mounted on.
RUN useradd --uid 10001 --user-group --home-dir /tmp corral \
    && install -d -o corral -g corral /var/lib/corral /secrets /keys
COPY --from=build /opt/corral /opt/corral
ENV PATH=/opt/corral/bin:$PATH HOME=/tmp PYTHONUNBUFFERED=1
USER 10001:10001
WORKDIR /var/lib/corral
EXPOSE 8080 50051 9100
CMD ["corral", "serve"]
