FROM golang:1.27 AS build
WORKDIR /src
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags='-s -w' -o /belay ./cmd/belay

FROM debian:stable-slim
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates git && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 belay
COPY --from=build /belay /usr/local/bin/belay
USER belay
WORKDIR /project
ENTRYPOINT ["belay"]
