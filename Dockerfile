FROM python:3.11-slim AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/eqclass \
    && /opt/eqclass/bin/pip install --no-cache-dir --constraint requirements.lock .

FROM python:3.11-slim
COPY --from=build /opt/eqclass /opt/eqclass
ENV PATH=/opt/eqclass/bin:$PATH
# Numeric, so that runAsNonRoot can be verified.
USER 65532:65532
ENTRYPOINT ["eqclass"]
# Every port stays on loopback, which suits a sidecar of kube-scheduler.
CMD ["serve"]
