FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags=-s -o /out/millrace ./cmd/millrace && mkdir /out/data

FROM gcr.io/distroless/static-debian12:nonroot
COPY --from=build /out/millrace /usr/bin/millrace
COPY --from=build --chown=65532:65532 /out/data /var/lib/millrace
USER 65532:65532
WORKDIR /var/lib/millrace
# Beyond loopback the worker asks for CONNECT_MILLRACE_AUTH.
ENV CONNECT_REST_HOST_NAME=0.0.0.0
EXPOSE 8083
ENTRYPOINT ["/usr/bin/millrace"]
CMD ["distributed", "--env"]
