package client

import (
	"encoding/json"
	"io"
	"net/http"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/services/hookline/internal/exit"
)

// answer is the body of a successful call, both decoded and as it came.
type answer[T any] struct {
	value T
	raw   []byte
}

// read takes the results of a call of the generated client, and turns any status but 2xx into an error.
func read[T any](response *http.Response, err error) (answer[T], error) {
	var a answer[T]
	if err != nil {
		return a, exit.Errorf(exit.Unavailable, "%w", err)
	}
	defer response.Body.Close()
	if a.raw, err = io.ReadAll(response.Body); err != nil {
		return a, exit.Errorf(exit.Unavailable, "read the answer: %w", err)
	}
	if response.StatusCode/100 != 2 {
		return a, refusal(response, a.raw)
	}
	if response.StatusCode == http.StatusNoContent {
		return a, nil
	}
	if err := json.Unmarshal(a.raw, &a.value); err != nil {
		return a, exit.Errorf(exit.Failed, "%s does not answer as Hookline's API does: %w", response.Request.URL.Host, err)
	}
	return a, nil
}

func refusal(response *http.Response, body []byte) error {
	code := exit.Failed
	switch status := response.StatusCode; {
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		code = exit.Denied
	case status == http.StatusNotFound:
		code = exit.NotFound
	case status == http.StatusTooManyRequests, status >= http.StatusInternalServerError:
		code = exit.Unavailable
	case status >= http.StatusBadRequest:
		code = exit.Invalid
	}
	var problem api.Problem
	if json.Unmarshal(body, &problem) == nil && problem.Code != "" {
		return exit.Errorf(code, "%s (%s)", problem.Detail, problem.Code)
	}
	if code != exit.Unavailable {
		// Another server's 404 must not pass for "there is no such webhook".
		code = exit.Failed
	}
	return exit.Errorf(code, "%s answered %s, and not as Hookline's API does", response.Request.URL.Host, response.Status)
}

// orZero reads an optional field.
func orZero[T any](field *T) (zero T) { return api.Value(field, zero) }
