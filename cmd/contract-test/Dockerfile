# From the module's root: docker build -f cmd/contract-test/Dockerfile -t contract-test .
FROM --platform=$BUILDPLATFORM golang:1.27 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION=dev
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -o /contract-test \
    -ldflags "-s -w -X example.com/contract-test/runner/contracttest.version=$VERSION" ./cmd/contract-test

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /contract-test /contract-test
ENV PATH=/
USER 65532:65532
WORKDIR /work
ENTRYPOINT ["/contract-test"]
