package console

import (
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/hookline-dev/hookline/services/registry/internal/sessions"
	"github.com/hookline-dev/hookline/services/registry/internal/web"
)

const (
	cookieName = "hookline_console"
	signInPath = Path + "/sign-in"
)

// TicketPath returns the address that signs in with the configured ticket.
func TicketPath(ticket string) string { return signInPath + "?ticket=" + url.QueryEscape(ticket) }

func (c console) admit(r *web.Request) (err error) {
	r.Session, err = c.Sessions.Console(r.Context(), tokenOf(r))
	return err
}

func tokenOf(r *web.Request) string {
	cookie, err := r.Cookie(cookieName)
	if err != nil {
		return ""
	}
	return cookie.Value
}

// askSignIn leads to the form, which leads back to the page that was asked for.
func askSignIn(r *web.Request, err error) error {
	switch {
	case !errors.Is(err, sessions.ErrEnded):
		return err
	case r.Method == http.MethodPost:
		return r.RedirectTo(signInPath)
	default:
		return r.RedirectTo(signInPath + "?next=" + url.QueryEscape(r.URL.RequestURI()))
	}
}

func (c console) showSignIn(r *web.Request) error {
	if !r.Form.Has("ticket") {
		return r.Show(signInPage(r.Form))
	}
	token, err := c.Sessions.Redeem(r.Context(), r.Form.Get("ticket"))
	return enter(r, token, err)
}

func (c console) signIn(r *web.Request) error {
	token, err := c.Sessions.SignIn(r.Context(), r.Form.Text("key"))
	return enter(r, token, err)
}

func enter(r *web.Request, token string, err error) error {
	if err != nil {
		return r.Retry(err, func(r *web.Request) error {
			r.Form.Del("key")
			r.Form.Problem = r.Form.Problem.At("key")
			return r.Show(signInPage(r.Form))
		})
	}
	setCookie(r, token, 0)
	// Anyone can write a link to the form, so it leads nowhere but into the console.
	if next := r.Form.Get("next"); strings.HasPrefix(next, Path+"/") && !strings.Contains(next, "..") {
		return r.RedirectTo(next)
	}
	return r.Redirect("", overviewTab)
}

func (c console) signOut(r *web.Request) error {
	if err := c.Sessions.SignOut(r.Context(), tokenOf(r)); err != nil {
		return err
	}
	setCookie(r, "", -1)
	return r.RedirectTo(signInPath)
}

// setCookie chooses Lax so that a link in an alert opens signed in. No GET changes anything.
func setCookie(r *web.Request, token string, maxAge int) {
	http.SetCookie(r.Writer, &http.Cookie{ //nolint:gosec // Secure would lock out an installation without TLS, such as dev.
		Name: cookieName, Value: token, Path: Path, MaxAge: maxAge, HttpOnly: true, SameSite: http.SameSiteLaxMode,
		Secure: strings.HasPrefix(r.Header.Get("Origin"), "https:"),
	})
}
