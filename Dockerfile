ARG BASE=python:3.11-slim

FROM ${BASE} AS build
WORKDIR /source
COPY . .
RUN python -m pip install --quiet --constraint requirements.lock uv
RUN python -m uv build --wheel --build-constraints requirements.lock
RUN python -m uv venv /opt/eqclass
# The lock also pins the test tools, but as a constraint it installs none of them.
# Bytecode is compiled now, since a read-only root cannot cache it.
RUN python -m uv pip install --python /opt/eqclass --compile-bytecode --constraints requirements.lock dist/*.whl

FROM ${BASE}
COPY --from=build /opt/eqclass /opt/eqclass
ENV PATH=/opt/eqclass/bin:$PATH
# Numeric, so that runAsNonRoot can be verified.
USER 65532:65532
ENTRYPOINT ["eqclass"]
# Every port stays on loopback, which suits a sidecar of kube-scheduler.
CMD ["serve"]
