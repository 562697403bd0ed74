package dispatcher

import (
	"context"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/hookline-dev/hookline/services/dispatcher/internal/send"
)

func observeCertificates(sender *send.Sender) error {
	_, err := otel.Meter("github.com/hookline-dev/hookline/services/dispatcher").Int64ObservableGauge(
		"hookline.platform_certificate.expiry", metric.WithUnit("s"),
		metric.WithDescription("When the platform's client certificate expires, in Unix time."),
		metric.WithInt64Callback(func(_ context.Context, o metric.Int64Observer) error {
			for which, expiry := range sender.CertificateExpiries() {
				o.Observe(expiry.Unix(), metric.WithAttributes(attribute.String("certificate", which)))
			}
			return nil
		}))
	return err
}
