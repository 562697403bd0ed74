package web

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/a-h/templ"

	"github.com/hookline-dev/hookline/pkg/problem"
	"github.com/hookline-dev/hookline/services/registry/internal/access"
	"github.com/hookline-dev/hookline/services/registry/internal/database"
	"github.com/hookline-dev/hookline/services/registry/internal/view"
)

const maxFormBytes = 512 << 10

// Request is a request for a page, and the means to answer it.
type Request struct {
	*http.Request
	*view.Frame

	Writer http.ResponseWriter
	// Form is the body of a POST, and else the query.
	Form view.Form

	status int
	// repeated means that [Once] has answered from its store.
	repeated bool
}

// read fills in the form, and refuses what is not text.
func (r *Request) read() error {
	if !database.IsText(r.URL.Path) {
		return access.ErrNoRoute
	}
	r.Body = http.MaxBytesReader(r.Writer, r.Body, maxFormBytes)
	err := r.ParseForm()
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return problem.TooLarge("a form may be at most %d KiB", maxFormBytes>>10)
	}
	if err != nil {
		return problem.New(http.StatusBadRequest, "invalid_form", "the form or the address is malformed")
	}
	for _, values := range r.Request.Form {
		if slices.ContainsFunc(values, func(v string) bool { return !database.IsText(v) }) {
			return problem.Invalid("", "fields must be valid UTF-8 without the NUL character")
		}
	}
	if r.Form.Values = r.Query; r.Method == http.MethodPost {
		r.Form.Values = r.PostForm
	}
	return nil
}

// ID returns the id in the path.
func (r *Request) ID() string { return r.PathValue("id") }

// Show answers with a page. If the form was refused, the status is its problem's.
func (r *Request) Show(page templ.Component) error {
	if p := r.Form.Problem; p != nil {
		return r.Render(p.Status, page)
	}
	return r.Render(http.StatusOK, page)
}

// Render answers with a page and a status.
func (r *Request) Render(status int, page templ.Component) error {
	var html bytes.Buffer
	// A page that says that time ran out must still be drawn.
	if err := page.Render(context.WithoutCancel(r.Context()), &html); err != nil {
		return err
	}
	r.write(status, "text/html; charset=utf-8", html.Bytes())
	return nil
}

// Raw answers with someone else's bytes, exactly, as text that no browser will run.
func (r *Request) Raw(content []byte) error {
	r.write(http.StatusOK, "text/plain; charset=utf-8", content)
	return nil
}

func (r *Request) write(status int, contentType string, body []byte) {
	r.status = status
	r.Writer.Header().Set("Content-Type", contentType)
	r.Writer.WriteHeader(status)
	_, _ = r.Writer.Write(body) // It fails only if the browser has gone.
}

// Redirect leads to a page of the site, which shows the notice if there is one.
func (r *Request) Redirect(notice Notice, segments ...string) error {
	address := view.Path(r.Context(), segments...)
	if notice != "" {
		address += "?" + view.NoticeParameter + "=" + string(notice)
	}
	return r.RedirectTo(address)
}

// RedirectTo leads to any address.
func (r *Request) RedirectTo(address string) error {
	r.status = http.StatusSeeOther
	http.Redirect(r.Writer, r.Request, address, r.status)
	return nil
}

// Blame puts a problem on the form, to be shown with what was typed, and returns any other error.
// There is no form to go back to if its subject is gone.
func (r *Request) Blame(err error) error {
	p := problem.From(err)
	if p == nil || p.Status == http.StatusNotFound {
		return err
	}
	r.Form.Problem = p
	return nil
}

// Retry shows a form again with the problem in err.
func (r *Request) Retry(err error, form Handler) error {
	if err := r.Blame(err); err != nil {
		return err
	}
	return form(r)
}
