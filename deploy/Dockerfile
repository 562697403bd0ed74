# From the root of the repository: docker build -f deploy/Dockerfile -t hookline .
ARG GO_IMAGE=golang:1.26-alpine

FROM ${GO_IMAGE} AS build
ENV CGO_ENABLED=0 GOWORK=off
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY pkg pkg
COPY proto proto
COPY services services
ARG VERSION=dev
RUN go build -trimpath -ldflags "-s -w -X main.release=${VERSION}" -o /hookline ./services/hookline

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /hookline /usr/local/bin/
USER 65532:65532
ENTRYPOINT ["hookline"]
