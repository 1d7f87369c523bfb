# Build from the repository's root: docker build -f deploy/Dockerfile -t flowrank .
FROM python:3.11-slim AS build
WORKDIR /source
RUN python -m venv /opt/flowrank
COPY requirements.txt requirements-kafka.txt ./
RUN /opt/flowrank/bin/pip install --no-cache-dir \
    --requirement requirements.txt --requirement requirements-kafka.txt
COPY pyproject.toml requirements-dev.txt README.md LICENSE ./
COPY leaderboard_site leaderboard_site
COPY api api
COPY console console
COPY operations operations
COPY foundation foundation
COPY boards boards
COPY scoring scoring
COPY moderation moderation
COPY templates templates
COPY clients/javascript clients/javascript
RUN /opt/flowrank/bin/pip install --no-cache-dir --no-deps . \
    && /opt/flowrank/bin/pip uninstall --yes pip

FROM python:3.11-slim
COPY --from=build /opt/flowrank /opt/flowrank
RUN useradd --uid 10001 --no-create-home --shell /usr/sbin/nologin flowrank \
    && install --directory --owner 10001 --mode 0700 /exports
ENV PATH=/opt/flowrank/bin:$PATH
USER 10001
# The only directory that a process writes to, besides the /exports of `flowrank prune`.
WORKDIR /tmp
EXPOSE 8000
ENTRYPOINT ["flowrank"]
CMD ["serve", "web", "--host", "0.0.0.0"]
