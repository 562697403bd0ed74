// Package traceparent carries a trace inside each event, since one message holds the events of many traces.
package traceparent

import (
	"context"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
)

// Header is the W3C name.
const Header = "traceparent"

// Resume returns ctx with the trace that value names. A malformed value is ignored.
func Resume(ctx context.Context, value string) context.Context {
	if value == "" {
		return ctx
	}
	return propagation.TraceContext{}.Extract(ctx, new(carrier(value)))
}

// Of returns the value that names ctx's span, or "".
func Of(ctx context.Context) string {
	if !trace.SpanContextFromContext(ctx).IsValid() {
		return ""
	}
	var c carrier
	propagation.TraceContext{}.Inject(ctx, &c)
	return string(c)
}

type carrier string

func (c *carrier) Get(key string) string {
	if key != Header {
		return ""
	}
	return string(*c)
}

func (c *carrier) Set(key, value string) {
	if key == Header {
		*c = carrier(value)
	}
}

func (*carrier) Keys() []string { return []string{Header} }
