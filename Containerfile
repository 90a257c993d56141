# Targets: small (the default), models, mathlib and test. See docs/container.md.

# Debian 12 or later.
ARG BASE=docker.io/library/debian:12-slim
# The target to which `mathlib` adds Mathlib: core, or models.
ARG MATHLIB_ON=core

FROM ${BASE} AS core
RUN apt-get update \
    && apt-get install -y --no-install-recommends bubblewrap ca-certificates python3-venv tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 1000 --home-dir /var/lib/ragsolver --no-create-home ragsolver \
    && install -d -o ragsolver -g ragsolver /var/lib/ragsolver /work
# Builds write to this home. At run time, `entrypoint` links its contents into a writable one.
ENV PATH=/opt/ragsolver/venv/bin:$PATH RAGSOLVER_HOME=/opt/ragsolver/home \
    PIP_NO_CACHE_DIR=1 PYTHONSAFEPATH=1 LANG=C.UTF-8
WORKDIR /opt/ragsolver/source

# The slow layers come first, and each copies only the files that it depends on.
COPY .python-version pyproject.toml constraints.txt ./
COPY bin/python bin/
RUN "$(bin/python /opt/ragsolver/python)" -m venv /opt/ragsolver/venv
RUN python -c 'import tomllib; print(*tomllib.load(open("pyproject.toml", "rb"))["project"]["dependencies"], sep="\n")' \
    | pip install --constraint constraints.txt --requirement /dev/stdin

# `ragsolver setup` would also start the sandbox, which a build is not allowed to do.
COPY configs/pins.toml configs/
COPY ragsolver/__init__.py ragsolver/errors.py ragsolver/records.py ragsolver/settings.py \
    ragsolver/version.py ragsolver/
COPY ragsolver/support ragsolver/support
COPY ragsolver/lean/__init__.py ragsolver/lean/toolchain.py ragsolver/lean/
COPY ragsolver/lean/worker ragsolver/lean/worker
RUN PYTHONPATH=. python -c 'from ragsolver import Settings; from ragsolver.lean import toolchain; \
toolchain.find_toolchain(Settings.from_environment()).build_worker()' \
    && rm -rf "$RAGSOLVER_HOME/conda"

COPY . .
# lean-interact makes a directory inside its own package when it is first imported.
RUN pip install --no-deps . \
    && python -c 'import lean_interact' \
    && install deploy/entrypoint /opt/ragsolver/entrypoint
WORKDIR /work
ENV RAGSOLVER_HOME=/var/lib/ragsolver HOME=/var/lib/ragsolver LOGNAME=ragsolver
USER 1000:1000
ENTRYPOINT ["/opt/ragsolver/entrypoint", "ragsolver"]
CMD ["--help"]

FROM core AS test
USER root
RUN pip install --constraint /opt/ragsolver/source/constraints.txt hypothesis pytest
USER 1000:1000
ENTRYPOINT ["/opt/ragsolver/entrypoint", "pytest", "-p", "no:cacheprovider"]

FROM core AS models
# The image may run on another processor than the one that builds it.
ARG CMAKE_ARGS=-DGGML_NATIVE=off
USER root
# Mesa drives AMD and Intel GPUs. NVIDIA's driver is mounted by its toolkit, and needs EGL and Xext.
RUN apt-get update \
    && apt-get install -y --no-install-recommends g++ libegl1 libxext6 make mesa-vulkan-drivers \
    && rm -rf /var/lib/apt/lists/* \
    && HOME=/root RAGSOLVER_HOME=/opt/ragsolver/home ragsolver setup models --no-download \
    && rm -rf /opt/ragsolver/home/conda
ENV NVIDIA_DRIVER_CAPABILITIES=compute,graphics,utility
USER 1000:1000

FROM ${MATHLIB_ON} AS mathlib
USER root
RUN apt-get update \
    && apt-get install -y --no-install-recommends curl git \
    && HOME=/root RAGSOLVER_HOME=/opt/ragsolver/home python -c \
        'import os; from ragsolver import Settings; from ragsolver.lean import native, project, toolchain; \
settings = Settings.from_environment(); root = project.install_mathlib(settings); \
native.build_native_library(project.read_project(settings, root), toolchain.find_toolchain(settings)); \
os.symlink(root, "/opt/ragsolver/mathlib")' \
    && rm -rf /var/lib/apt/lists/* /root/.cache
ENV RAGSOLVER_PROJECT=/opt/ragsolver/mathlib
USER 1000:1000

FROM core AS small
