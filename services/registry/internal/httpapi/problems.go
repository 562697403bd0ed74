package httpapi

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"

	"github.com/labstack/echo/v4"

	"github.com/hookline-dev/hookline/pkg/problem"
	"github.com/hookline-dev/hookline/services/registry/internal/access"
	"github.com/hookline-dev/hookline/services/registry/internal/database"
)

const problemType = "application/problem+json"

// WriteProblem answers with a problem document.
func WriteProblem(w http.ResponseWriter, p *problem.Error) {
	w.Header().Set(echo.HeaderContentType, problemType)
	switch p.Status {
	case http.StatusUnauthorized:
		w.Header().Set(echo.HeaderWWWAuthenticate, "Bearer")
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		w.Header().Set(echo.HeaderRetryAfter, "1")
	}
	w.WriteHeader(p.Status)
	_ = json.NewEncoder(w).Encode(p.Document()) // It fails only if the caller has gone.
}

func (s *server) answerError(err error, c echo.Context) {
	if !c.Response().Committed {
		WriteProblem(c.Response(), s.explain(c, err))
	}
}

// explain returns what the caller may know of an error, and logs the rest.
func (s *server) explain(c echo.Context, err error) *problem.Error {
	if p := problem.From(err); p != nil {
		return p
	}
	if refusal, ok := errors.AsType[*echo.HTTPError](err); ok {
		return explainRouting(c, refusal)
	}
	if database.Unavailable(err) {
		// The monitor logs an outage once.
		s.Log.DebugContext(c.Request().Context(), "the database is unavailable", "route", c.Path(), "error", err)
		return problem.Unavailable("the database did not answer; a change may still take effect")
	}
	s.Log.ErrorContext(c.Request().Context(), "a request failed", "route", c.Path(), "error", err)
	return problem.New(http.StatusInternalServerError, "internal", "Hookline failed; its log has the cause")
}

// badParameter finds the name in the only form that the generated server gives it.
var badParameter = regexp.MustCompile(`^Invalid format for parameter (\w+)`)

func explainRouting(c echo.Context, refusal *echo.HTTPError) *problem.Error {
	match := badParameter.FindStringSubmatch(fmt.Sprint(refusal.Message))
	switch {
	case refusal.Code == http.StatusMethodNotAllowed:
		return problem.New(refusal.Code, "method_not_allowed", "this path takes only %s", c.Response().Header().Get(echo.HeaderAllow))
	case match == nil || !c.QueryParams().Has(match[1]):
		return access.ErrNoRoute
	case match[1] == "limit":
		return problem.Invalid(match[1], "must be a whole number")
	case match[1] == "since" || match[1] == "until":
		return problem.Invalid(match[1], "must be an RFC 3339 time such as 2026-11-03T10:15:42Z, with any + written as %%2B")
	default:
		return problem.Invalid(match[1], "is malformed")
	}
}
