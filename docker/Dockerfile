# From the repository's root: docker build -f docker/Dockerfile -t ragsplice .

# Not the slim image, which lacks the C++ compiler that the vector index needs.
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry,sharing=locked \
    --mount=type=cache,target=/source/target,sharing=locked \
    cargo build --profile dist --locked --no-default-features --bin ragsplice \
    && install --strip target/dist/ragsplice /usr/local/bin/ragsplice

FROM debian:bookworm-slim
# More languages for OCR, such as "tesseract-ocr-deu tesseract-ocr-chi-sim".
ARG OCR_PACKAGES=""
# A new volume takes its owner from the folder that it covers.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates libstdc++6 tesseract-ocr $OCR_PACKAGES \
    && rm -rf /var/lib/apt/lists/* \
    && groupadd --gid 10001 ragsplice \
    && useradd --uid 10001 --gid 10001 --home-dir /data --no-create-home --shell /usr/sbin/nologin ragsplice \
    && install --directory --owner 10001 --group 10001 /data /models
COPY --from=build /usr/local/bin/ragsplice /usr/local/bin/ragsplice
COPY LICENSE /usr/share/doc/ragsplice/LICENSE

USER 10001:10001
WORKDIR /data
ENV RAGSPLICE_LISTEN=0.0.0.0:8787
ENV RAGSPLICE_DATA_DIR=/data
ENV RAGSPLICE_MODEL_DIR=/models
EXPOSE 8787
HEALTHCHECK --interval=10s --timeout=5s --start-period=120s CMD ["ragsplice", "health"]
ENTRYPOINT ["ragsplice"]
CMD ["serve"]
