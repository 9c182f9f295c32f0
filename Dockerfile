FROM python:3.12-slim AS build
RUN python -m venv /opt/adjudica
WORKDIR /source
COPY requirements.txt .
RUN /opt/adjudica/bin/pip install --no-cache-dir -r requirements.txt
COPY . .
RUN /opt/adjudica/bin/pip install --no-cache-dir --no-deps .

FROM python:3.12-slim
# A new volume takes its owner and mode from this folder.
RUN useradd --uid 10001 --create-home adjudica && install -d -o adjudica -g adjudica -m 700 /data
COPY --from=build /opt/adjudica /opt/adjudica
ENV PATH=/opt/adjudica/bin:$PATH ADJUDICA_HOME=/data PYTHONUNBUFFERED=1
# In a container, localhost is the container. Presets for local models name the machine that runs it.
ENV ADJUDICA_MODEL_HOST=host.docker.internal
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=10s --start-period=60s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000); c.request('GET', '/health/'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["adjudica"]
CMD ["serve", "--host", "0.0.0.0"]
