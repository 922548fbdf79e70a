FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH
ARG VERSION=dev
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o /out/coupond ./cmd/coupond \
    && mkdir /out/data

FROM gcr.io/distroless/static-debian12:nonroot
COPY --from=build /out/coupond /usr/local/bin/coupond
# Embedded mode keeps its store here: mount a volume on it.
COPY --from=build --chown=65532:65532 /out/data /data
# On this address coupond refuses to start without COUPOND_ADMIN_KEY.
ENV COUPOND_LISTEN=0.0.0.0:8080 COUPOND_DATA=/data
EXPOSE 8080
ENTRYPOINT ["/usr/local/bin/coupond"]
CMD ["serve"]
