package httpapi

import (
	"bytes"
	"io"
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/hookline-dev/hookline/pkg/problem"
	"github.com/hookline-dev/hookline/pkg/strictjson"
)

const (
	maxBodyBytes    = 512 << 10
	maxDiscardBytes = 32 << 20
)

var errBodyTooLarge = problem.TooLarge("the body may be at most %d KiB", maxBodyBytes>>10)

// decode reads a body as JSON, whatever its content type says: curl's default is that of a form.
func decode(c echo.Context, into any) error {
	body, err := readBody(c, maxBodyBytes, errBodyTooLarge)
	if err != nil {
		return err
	}
	return strictjson.Decode(body, into)
}

// decodeOptional is decode for a body that may be left out.
func decodeOptional(c echo.Context, into any) error {
	body, err := readBody(c, maxBodyBytes, errBodyTooLarge)
	if err != nil || len(bytes.TrimSpace(strictjson.TrimBOM(body))) == 0 {
		return err
	}
	return strictjson.Decode(body, into)
}

func readBody(c echo.Context, limit int64, tooLarge error) ([]byte, error) {
	r := c.Request()
	if r.ContentLength > limit {
		if r.ContentLength <= maxDiscardBytes && r.Header.Get("Expect") == "" {
			discard(r.Body)
		}
		return nil, tooLarge
	}
	body := bytes.NewBuffer(make([]byte, 0, max(r.ContentLength, 0)+bytes.MinRead))
	size, err := body.ReadFrom(io.LimitReader(r.Body, limit+1))
	if size > limit {
		discard(r.Body)
		return nil, tooLarge
	}
	if err != nil {
		return nil, problem.New(http.StatusBadRequest, "incomplete_body", "the body did not arrive in full")
	}
	return body.Bytes(), nil
}

// discard lets a client finish sending a body that is refused. Else it would see a reset in place of the answer.
func discard(body io.Reader) { _, _ = io.CopyN(io.Discard, body, maxDiscardBytes) }

// answer returns a function that writes what the application returned: answer(c, 200)(s.Things.Get(…)).
func answer(c echo.Context, status int) func(body any, err error) error {
	return func(body any, err error) error {
		if err != nil {
			return err
		}
		return c.JSON(status, body)
	}
}

// noContent answers a deletion.
func noContent(c echo.Context, err error) error {
	if err != nil {
		return err
	}
	return c.NoContent(http.StatusNoContent)
}
