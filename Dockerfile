FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked --bin fitstream

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 1000 --create-home --home-dir /data fitstream
COPY --from=build /source/target/release/fitstream /usr/local/bin/
USER fitstream
WORKDIR /data
ENTRYPOINT ["fitstream"]
CMD ["--help"]
