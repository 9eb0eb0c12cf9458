FROM python:3.14-slim AS build
RUN python -m venv /opt/mapledger
ENV PATH=/opt/mapledger/bin:$PATH PIP_NO_CACHE_DIR=1
WORKDIR /source
# The libraries come first, so that a change to mapledger does not install them again.
COPY requirements.txt ./
RUN pip install -r requirements.txt
COPY pyproject.toml README.md LICENSE ./
COPY services services
COPY api api
COPY worker worker
COPY migrations migrations
RUN pip install --no-deps . && pip check

FROM python:3.14-slim
# OpenMP, so that numba has the thread pool that it is tested with.
RUN apt-get update && apt-get install -y --no-install-recommends libgomp1 && rm -rf /var/lib/apt/lists/*
# A new volume takes its owner from the folder that it is mounted on.
RUN useradd --uid 10001 --create-home mapledger \
    && install -d -o mapledger -g mapledger -m 700 /var/lib/mapledger /var/lib/mapledger-blobs /var/cache/mapledger
COPY --from=build /opt/mapledger /opt/mapledger
ENV PATH=/opt/mapledger/bin:$PATH MAPLEDGER_DATA_DIR=/var/lib/mapledger XDG_CACHE_HOME=/var/cache/mapledger
USER 10001
EXPOSE 8000
CMD ["mapledger", "serve", "--host", "0.0.0.0", "--port", "8000"]
