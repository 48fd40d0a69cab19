# docker build -f deploy/Dockerfile -t otel-cpt:0.1.0 .
ARG BASE=python:3.11-slim

FROM ${BASE} AS build
# For optional extras: --build-arg PACKAGE='.[cluster]'
ARG PACKAGE=.
# One more package. A KubeRay job needs --build-arg ALSO='ray[default]'
ARG ALSO=
WORKDIR /src
COPY pyproject.toml README.md ./
COPY otel_cpt otel_cpt
RUN python3 -m venv /opt/otel-cpt && /opt/otel-cpt/bin/pip install --no-cache-dir "${PACKAGE}" ${ALSO:+"$ALSO"}

FROM ${BASE}
RUN useradd --uid 10001 --user-group --no-create-home --shell /usr/sbin/nologin otel-cpt \
    && install -d -o otel-cpt -g otel-cpt -m 0700 /var/lib/otel-cpt
COPY --from=build /opt/otel-cpt /opt/otel-cpt
# The store is one level below the volume, whose top belongs to root under Kubernetes.
ENV PATH=/opt/otel-cpt/bin:$PATH \
    OTEL_CPT_DATA=/var/lib/otel-cpt/store
# KubeRay starts Ray from a login shell, which resets PATH.
RUN echo 'PATH=/opt/otel-cpt/bin:$PATH' > /etc/profile.d/otel-cpt.sh
USER 10001:10001
WORKDIR /var/lib/otel-cpt
VOLUME /var/lib/otel-cpt
EXPOSE 4317 4318
HEALTHCHECK --start-period=5m \
    CMD ["python3", "-c", "from urllib.request import *; build_opener(ProxyHandler({})).open('http://127.0.0.1:4318/healthz')"]
ENTRYPOINT ["otel-cpt"]
# These addresses need OTEL_CPT_SEND_TOKEN and OTEL_CPT_READ_TOKEN.
CMD ["serve", "--grpc", "0.0.0.0:4317", "--http", "0.0.0.0:4318"]
