# `ebbtide serve`. This file has not been built or run: see docs/service.md.

FROM rust:1-slim-bookworm AS rust

FROM python:3.13-bookworm AS build
COPY --from=rust /usr/local/cargo /usr/local/cargo
COPY --from=rust /usr/local/rustup /usr/local/rustup
ENV CARGO_HOME=/usr/local/cargo RUSTUP_HOME=/usr/local/rustup PATH=/usr/local/cargo/bin:$PATH
COPY . /source
# Add the embed extra for --embedder local.
ARG EXTRAS=serve
RUN python -m venv /opt/ebbtide && /opt/ebbtide/bin/pip install --no-cache-dir "/source[$EXTRAS]"

FROM python:3.13-slim-bookworm
COPY --from=build /opt/ebbtide /opt/ebbtide
RUN useradd --create-home ebbtide
USER ebbtide
# Empty is an error, so a container that was given no server stores nothing on its own disk.
ENV PATH=/opt/ebbtide/bin:$PATH EBBTIDE_URL=""
EXPOSE 8750
HEALTHCHECK CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8750/health')"]
ENTRYPOINT ["ebbtide"]
CMD ["serve", "--host", "0.0.0.0", "--workers", "2"]
