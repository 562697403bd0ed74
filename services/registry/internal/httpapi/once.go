package httpapi

import (
	"bytes"
	"context"
	"io"
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/hookline-dev/hookline/pkg/strictjson"
	"github.com/hookline-dev/hookline/services/registry/internal/idempotency"
	"github.com/hookline-dev/hookline/services/registry/internal/webhooks"
)

const rotatePath = "/v1/webhooks/:id/rotate"

// once serves a request that has an Idempotency-Key, or repeats the first answer.
func (s *server) once(c echo.Context, next echo.HandlerFunc) error {
	r := c.Request()
	body, err := readBody(c, maxBodyBytes, errBodyTooLarge)
	if err != nil {
		return err
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	request := append([]byte(r.URL.RequestURI()+" "), bytes.TrimSpace(strictjson.TrimBOM(body))...)

	first, err := s.Idempotency.Do(r.Context(), callerOf(c), r.Header.Get(idempotency.Header), request,
		func(ctx context.Context) idempotency.Answer {
			copied := &copyingWriter{ResponseWriter: c.Response().Writer}
			c.Response().Writer = copied
			c.SetRequest(r.WithContext(ctx))
			if err := next(c); err != nil {
				c.Error(err)
			}
			return idempotency.Answer{Status: c.Response().Status, Body: copied.body}
		})
	if first == nil {
		return err
	}
	contentType := problemType
	if first.Status < http.StatusBadRequest {
		contentType = echo.MIMEApplicationJSON
		// The first request may have committed its change and failed to publish it.
		err := s.Feed.Flush(r.Context())
		if c.Path() == rotatePath {
			err = webhooks.UnlessRotated(err)
		}
		if err != nil {
			return err
		}
	}
	c.Response().Header().Set("Idempotent-Replayed", "true")
	return c.Blob(first.Status, contentType, first.Body)
}

type copyingWriter struct {
	http.ResponseWriter
	body []byte
}

func (w *copyingWriter) Write(p []byte) (int, error) {
	w.body = append(w.body, p...)
	return w.ResponseWriter.Write(p)
}
