package telemetry

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetricgrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetrichttp"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/trace"
)

const (
	overGRPC = "grpc"
	overHTTP = "http/protobuf"
)

// spanExporter returns nil if traces are not exported.
func spanExporter(ctx context.Context) (trace.SpanExporter, error) {
	switch protocol, err := otlpProtocol("TRACES"); protocol {
	case overGRPC:
		return otlptracegrpc.New(ctx)
	case overHTTP:
		return otlptracehttp.New(ctx)
	default:
		return nil, err
	}
}

// metricExporter returns nil if metrics are only scraped.
func metricExporter(ctx context.Context) (metric.Exporter, error) {
	switch protocol, err := otlpProtocol("METRICS"); protocol {
	case overGRPC:
		return otlpmetricgrpc.New(ctx)
	case overHTTP:
		return otlpmetrichttp.New(ctx)
	default:
		return nil, err
	}
}

// otlpProtocol returns how a signal is exported, or "" if it is not. The specification's default is to export
// to localhost, which would fill the log of everyone without a collector, so something must ask for it.
func otlpProtocol(signal string) (string, error) {
	if strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true") {
		return "", nil
	}
	option := func(name string) string {
		return cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_"+signal+"_"+name), os.Getenv("OTEL_EXPORTER_OTLP_"+name))
	}
	variable, wanted := "OTEL_"+signal+"_EXPORTER", false
	for exporter := range strings.SplitSeq(strings.ToLower(os.Getenv(variable)), ",") {
		switch exporter = strings.TrimSpace(exporter); {
		case exporter == "":
			wanted = wanted || option("ENDPOINT") != ""
		case exporter == "otlp":
			wanted = true
		case exporter == "none", exporter == "prometheus" && signal == "METRICS":
		default:
			return "", fmt.Errorf(`%s must be "otlp" or "none", not %q`, variable, exporter)
		}
	}
	if !wanted {
		return "", nil
	}
	protocol := cmp.Or(strings.ToLower(option("PROTOCOL")), overHTTP)
	if protocol != overGRPC && protocol != overHTTP {
		return "", fmt.Errorf("OTEL_EXPORTER_OTLP_PROTOCOL must be %q or %q, not %q", overHTTP, overGRPC, protocol)
	}
	return protocol, nil
}
