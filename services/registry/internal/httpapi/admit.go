package httpapi

import (
	"context"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/egress"
	"github.com/hookline-dev/hookline/pkg/problem"
	"github.com/hookline-dev/hookline/pkg/strictjson"
	"github.com/hookline-dev/hookline/services/registry/internal/access"
	"github.com/hookline-dev/hookline/services/registry/internal/database"
	"github.com/hookline-dev/hookline/services/registry/internal/idempotency"
)

const (
	readTimeout = 15 * time.Second
	// ChangeTimeout is the longest that a request takes: a change may wait for a URL check.
	ChangeTimeout = 90 * time.Second

	callerKey = "caller"
)

func callerOf(c echo.Context) access.Caller {
	caller, _ := c.Get(callerKey).(access.Caller)
	return caller
}

// admit stands before every operation. Publishing, which is the hot path, gets no more than the check of its key.
func (s *server) admit(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		r, ok := s.routes[routeKey{c.Request().Method, c.Path()}]
		if !ok {
			return next(c)
		}
		if r.audience != forProducers {
			s.control(c, r, next)
			return nil
		}
		caller, err := s.authenticate(c.Request())
		if err == nil {
			err = caller.MayPublish()
		}
		if err == nil {
			err = checkTarget(c.Request().URL, r)
		}
		if err != nil {
			return err
		}
		return next(c)
	}
}

// Handling returns how long a request may take, and at what level it is logged.
func Handling(method string) (time.Duration, slog.Level) {
	if method == http.MethodGet {
		return readTimeout, slog.LevelDebug
	}
	return ChangeTimeout, slog.LevelInfo
}

// control answers a request that does not publish, and logs it.
func (s *server) control(c echo.Context, r route, next echo.HandlerFunc) {
	began, method := time.Now(), c.Request().Method
	timeout, level := Handling(method)
	ctx, cancel := context.WithTimeout(c.Request().Context(), timeout)
	defer cancel()
	c.SetRequest(c.Request().WithContext(ctx))
	c.Response().Header().Set(echo.HeaderCacheControl, "no-store")

	err := s.identify(c, r)
	switch {
	case err != nil:
	case method == http.MethodPost && c.Request().Header.Get(idempotency.Header) != "":
		err = s.once(c, next)
	default:
		err = next(c)
	}
	if err != nil {
		c.Error(err)
	}
	caller := callerOf(c)
	s.Log.LogAttrs(ctx, level, "request", slog.String("method", method), slog.String("route", c.Path()),
		slog.Int("status", c.Response().Status), slog.String("keyId", caller.KeyID), slog.String("tenant", caller.Tenant),
		slog.Duration("duration", time.Since(began)))
}

// identify sets the caller. It turns away those for whom the route does not exist before
// anything can tell them more; the application makes the finer checks.
func (s *server) identify(c echo.Context, r route) error {
	request := c.Request()
	caller, err := s.authenticate(request)
	if err != nil {
		return err
	}
	if caller.IsPlatform() {
		caller.Actor = request.Header.Get(access.ActorHeader)
		if err := database.CheckText(access.ActorHeader, caller.Actor, database.MaxNameBytes); err != nil {
			return err
		}
	}
	switch r.audience {
	case forTenants:
		caller, err = s.actForTenant(request, caller)
	case forOperatorsByTenant:
		// The tenant need not exist: that may be why its messages are dead letters.
		if err = caller.MayInspect(); err == nil {
			caller, err = forNamedTenant(request, caller)
		}
	case forAnyKey:
	default:
		err = caller.MayInspect()
	}
	c.Set(callerKey, caller)
	if err != nil {
		return err
	}
	return checkTarget(request.URL, r)
}

func (s *server) authenticate(r *http.Request) (access.Caller, error) {
	scheme, key, _ := strings.Cut(r.Header.Get(echo.HeaderAuthorization), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return access.Caller{}, problem.New(http.StatusUnauthorized, "unauthorized", `must be "Bearer" and a key`).At(echo.HeaderAuthorization)
	}
	return s.Keys.Authenticate(r.Context(), strings.TrimSpace(key))
}

func forNamedTenant(r *http.Request, caller access.Caller) (access.Caller, error) {
	return caller.For(r.Header.Get(access.TenantHeader), r.Header.Get(access.ModeHeader))
}

func (s *server) actForTenant(r *http.Request, caller access.Caller) (access.Caller, error) {
	caller, err := forNamedTenant(r, caller)
	if err == nil {
		err = caller.MayRead()
	}
	if err == nil && caller.Tenant != "" && caller.Role != api.RoleTenant {
		err = s.Tenants.Usable(r.Context(), caller.Tenant)
	}
	return caller, err
}

// checkTarget refuses what PostgreSQL could not look up, and a misspelt filter, which would else match everything.
func checkTarget(target *url.URL, r route) error {
	if !database.IsText(target.Path) {
		return access.ErrNoRoute
	}
	if target.RawQuery == "" {
		return nil
	}
	query, err := url.ParseQuery(target.RawQuery)
	if err != nil {
		return problem.New(http.StatusBadRequest, "invalid_query", "the query is malformed: check its semicolons and percent escapes")
	}
	for name, values := range query {
		if !slices.Contains(r.query, name) {
			return strictjson.Unknown(name)
		}
		if len(values) > 1 {
			return problem.Invalid(name, "is given twice")
		}
		if err := database.CheckText(name, values[0], egress.MaxURLBytes); err != nil {
			return err
		}
	}
	return nil
}
