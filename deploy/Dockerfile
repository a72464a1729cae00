# An image that takes the command lines of the official storm image. Build it from the top of the repository:
#   docker build -f deploy/Dockerfile -t gale .
FROM golang:1.26-bookworm AS build
# Java topologies run with the classes of this release.
ARG STORM_VERSION=2.8.3
WORKDIR /src
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags='-s -w' -o /out/gale ./cmd/gale
RUN /out/gale runtime install "storm@$STORM_VERSION" -c gale.runtime.dir=/out && mv "/out/storm@$STORM_VERSION" /out/storm

FROM debian:bookworm-slim
RUN apt-get update \
	&& apt-get install -y --no-install-recommends ca-certificates curl openjdk-17-jre-headless procps python3 python3-venv \
	&& rm -rf /var/lib/apt/lists/*

# Workers end with their container, so the supervisor stops them in an orderly way first.
ENV STORM_CONF_DIR=/conf \
	STORM_DATA_DIR=/data \
	STORM_LOG_DIR=/logs \
	STORM_HOME=/apache-storm \
	PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/apache-storm/bin \
	LANG=C.UTF-8 \
	GALE_CONF_GALE_SUPERVISOR_STOP_WORKERS=true

COPY --from=build /out/storm /apache-storm
COPY --from=build /out/gale /usr/local/bin/gale
COPY deploy/docker-entrypoint.sh /docker-entrypoint.sh
RUN groupadd --gid 1000 storm \
	&& useradd --uid 1000 --gid storm --create-home storm \
	&& chmod -R a+rX /apache-storm \
	&& install -d -o storm -g storm /conf /data /logs /apache-storm /apache-storm/bin /apache-storm/extlib \
	&& ln -s /usr/local/bin/gale /apache-storm/bin/storm

WORKDIR /apache-storm
ENTRYPOINT ["/docker-entrypoint.sh"]
CMD ["gale", "help"]
